title: Continual Learning, Executed
author: The continual-learning-book contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, .venv, "**.ipynb_checkpoints"]
# papermill has executed the chapters by the time that they are rendered.
execute: {execute_notebooks: "off"}
bibtex_bibfiles: [book/refs.bib]
parse: {myst_enable_extensions: [dollarmath, amsmath, colon_fence, deflist]}
sphinx:
  recursive_update: true
  local_extensions:
    {main_table: book/_ext, nothebe: book/_ext, standalone: book/_ext}
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
  config:
    nb_render_markdown_format: myst
    nb_merge_streams: true
    nb_ipywidgets_js: {}
    myst_heading_anchors: 3
    autodoc_member_order: bysource
    autodoc_typehints: none
    default_role: literal
    bibtex_reference_style: author_year
    html_context: {default_mode: auto}
    html_theme_options: {navbar_persistent: []}
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [[book.js, {defer: defer}]]
