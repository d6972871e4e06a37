"""Make the built site enough on its own.

It gets the script that draws charts, the library's wheel, notebooks that
install that wheel, and on each chapter a line on how to run it.
"""

import hashlib
import os
import posixpath
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import altair
import vl_convert
from docutils import nodes

RUN = """
<p class="cl-run">To run this chapter,
<a href="{up}_sources/{name}.ipynb">download its notebook</a> and
<a href="{up}book/start.html">open it in Jupyter or Colab</a>.
Terms are in the <a href="{up}book/glossary.html">glossary</a>,
and sources in the <a href="{up}book/bibliography.html">bibliography</a>.</p>
"""


def tell_how_to_run(app: Any, tree: Any, name: str) -> None:
    if name.startswith("notebooks/") and name.count("/") == 1:
        line = RUN.format(up="../", name=name)
        next(tree.findall(nodes.section)).insert(
            1, nodes.raw("", line, format="html")
        )


def finish(app: Any, error: Exception | None) -> None:
    if error:
        return
    site, root = Path(app.outdir), Path(app.srcdir).parents[1]
    version = ".".join(altair.VEGALITE_VERSION.split(".")[:2])
    script = vl_convert.javascript_bundle(vl_version=version)
    # A page that is opened from disk may load no module, so a function
    # keeps the bundle's names private instead.
    script = f'(() => {{"use strict";\n{script}\n}})();'
    (site / "_static/vega.js").write_text(script, encoding="utf-8")
    wheel = build_wheel(root, site / "_static")
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    place = f"{wheel.relative_to(site).as_posix()}#sha256={digest}"
    page = site / "book/start.html"
    text = page.read_text(encoding="utf-8")
    page.write_text(
        text.replace("https://wheel.invalid", f"../{place}"), "utf-8"
    )
    for folder in (site, site.parent / "colab"):
        for path in folder.rglob("*.ipynb"):
            home = (
                "notebooks/labs" if "labs" in path.parts[-3:] else "notebooks"
            )
            text = filled(path.read_text(encoding="utf-8"), place, home)
            path.write_text(text, encoding="utf-8")


def build_wheel(root: Path, folder: Path) -> Path:
    """From a copy, so that no stale file of an earlier build gets in."""
    with tempfile.TemporaryDirectory() as copy:
        skipped = shutil.ignore_patterns("__pycache__")
        shutil.copytree(root / "cl", Path(copy, "cl"), ignore=skipped)
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(root / name, copy)
        options = [
            "--quiet",
            "--no-deps",
            "--no-build-isolation",
            "-w",
            folder,
        ]
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", *options, copy], check=True
        )
    return next(folder.glob("*.whl"))


def filled(notebook: str, wheel: str, folder: str) -> str:
    """Name the wheel, and point links to other pages at the site.

    Without `CL_SITE`, the browser fills in the address as it downloads.
    """
    address = os.environ.get("CL_SITE", "").rstrip("/")
    notebook = notebook.replace(r"WHEEL = \"\"", rf"WHEEL = \"{wheel}\"")
    if address:
        notebook = notebook.replace(r"SITE = \"\"", rf"SITE = \"{address}/\"")

    def link(match: re.Match[str]) -> str:
        page = posixpath.normpath(f"{folder}/{match[1]}")
        return f"]({address or 'SITE'}/{page}.html"

    return re.sub(r"\]\(([\w./-]+)\.(?:md|ipynb)", link, notebook)


def setup(app: Any) -> None:
    app.connect("doctree-resolved", tell_how_to_run)
    app.connect("build-finished", finish)
