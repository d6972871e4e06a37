"""What the chapters use to show code, figures, tables and controls.

Everything here works in Colab and on the static page alike.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from IPython.display import HTML, Markdown, display
from matplotlib.figure import Figure
from pydantic import Json

from cl.analysis import tables
from cl.book import charts, markup
from cl.book.charts import Chart
from cl.errors import Error
from cl.plots.style import RC, Picture
from cl.runs.checking import converted
from cl.runs.custom import is_file
from cl.runs.experiment import Run, experiment, gather, recorded
from cl.runs.result import Result

#: These go last in a table, after the columns that the text discusses.
_LESSER = {"Seeds", "When learned", "First λ", "Last λ", "Fits"}
_LESSER |= {"Allowed gap", "Peak memory, MB"}


def canvas(
    rows: int = 1,
    columns: int = 1,
    size: tuple[float, float] = (7, 3.4),
    **options: Any,
) -> tuple[Figure, Any]:
    """A new figure and its axes, in the book's style."""
    matplotlib.rcParams.update(RC)
    figure = Picture(figsize=size)
    return figure, figure.subplots(rows, columns, **options)


def say(text: str) -> None:
    """Show Markdown prose that holds computed numbers."""
    display(Markdown(inspect.cleandoc(text)))


def source(*objects: Any) -> None:
    """Show the library's real code for these functions or classes."""
    parts = []
    for owner, members in groupby(objects, _owner):
        text = "\n".join(map(inspect.getsource, members))
        header = f"class {owner}:  # In part.\n"
        parts.append(header + text if owner else textwrap.dedent(text))
    code = "\n\n".join(parts)
    display(Markdown(f"```python\n{code}```"))


def show(figure: Figure | Chart, caption: str, alt: str) -> None:
    """Show a figure. `alt` describes it for a reader who cannot see it."""
    html(markup.picture(figure, alt), caption)


def table(frame: pd.DataFrame, caption: str, digits: int = 1) -> None:
    """Show a table, which scrolls sideways on a narrow screen."""
    # What the text discusses should come first, within a phone's width.
    lesser = [
        name in _LESSER or str(name).endswith(", published")
        for name in frame.columns
    ]
    body = frame.iloc[:, np.argsort(lesser, kind="stable")].to_html(
        index=False,
        border=0,
        na_rep="–",
        float_format=f"{{:.{digits}f}}".format,
    )
    body = body.replace(" ± ", "&nbsp;±&nbsp;")
    scrolling = f'<div class="cl-table" style="overflow-x:auto">{body}</div>'
    html(scrolling, caption)


def html(body: str, caption: str) -> None:
    """Show ready-made HTML as a figure."""
    display(HTML(markup.figure(body, caption)))


def slider(
    label: str,
    frames: Mapping[Any, Figure | Chart],
    caption: str,
    alt: str,
    start: int = 0,
) -> None:
    """Show one of several figures, chosen by a slider or by buttons.

    `start` is the place of the frame that shows first.
    """
    if len(frames) == 1:  # There is nothing to choose.
        show(next(iter(frames.values())), caption, alt)
        return
    html(markup.chooser(label, frames, alt, start), caption)


def live(retrain: Callable[..., Any], **choices: Any) -> None:
    """Show ipywidgets controls, and a button that calls `retrain`.

    Each keyword is one of its arguments: a list of values to choose from,
    or a (low, high, step) range. This needs a running kernel.
    """
    import ipywidgets

    options = {"manual": True, "manual_name": "Retrain"}
    controls = ipywidgets.interactive(retrain, options, **choices)
    for control in controls.kwargs_widgets:
        control.description = control.description.replace("_", " ")
        control.style.description_width = "initial"  # Else it is cut short.
    display(controls)


def results_of(
    name: str,
    *,
    profile: str,
    methods: str,
    seeds: str | int,
    train: bool,
    results: str,
    data: str,
    device: str,
    settings: dict[str, Any],
) -> list[Result]:
    """An experiment's records, as a chapter's parameters choose them.

    They come from the folder `results`, else from the package. With
    `train`, those that the folder lacks are made first.
    """
    runs = chosen_runs(name, profile, methods, seeds, data, settings)
    return list(map(Result, gather(runs, train, results, data, device)))


def chosen_runs(
    name: str,
    profile: str,
    methods: str,
    seeds: str | int,
    data: str,
    settings: dict[str, Any] | str,
) -> list[Run]:
    """An experiment's runs, from parameters as papermill passes them."""
    try:
        numbers = [int(seed) for seed in words(seeds)]
    except ValueError:
        raise Error(
            f'seeds cannot be {seeds!r}. Give whole numbers, as in "0 1 2".'
        ) from None
    given: Any = settings
    if isinstance(settings, str):
        given = converted("settings", settings or "{}", Json[dict[str, Any]])
    choose = partial(
        experiment(name).runs,
        profile or None,
        seeds=numbers,
        data=data or None,
        **given,
    )
    named = words(methods)
    # A reader's own method, named alone, joins all the others.
    everyone = choose() if named and all(map(is_file, named)) else []
    return list(
        {run.name: run for run in everyone + choose(methods=named)}.values()
    )


def make(runs: list[Run], out: str, data: str, device: str) -> list[Result]:
    """Train the runs that the folder `out` lacks, and return them all."""
    return list(map(Result, gather(runs, True, out, data, device)))


def words(parameter: str | int) -> list[str]:
    """Split a parameter at its spaces and commas."""
    return str(parameter).replace(",", " ").split()


def recorded_results(methods: list[str]) -> None:
    """Show the shipped Tiny ImageNet records of these methods.

    Those on `full-size` come first, unless they are only the baselines.
    """
    full = recorded(experiment("full-size").runs())
    full = [r for r in full if r.config["method"] in methods]
    if {r.config["method"] for r in full} - {"finetuning", "joint"}:
        say("""
            The rows of this first table are also recorded at the survey's
            own size, so they can be compared with it point for point.
        """)
        table(tables.readable(tables.summary(full)), tables.caption(full))
        say("The rest of this section is about the `laptop` profile.")
    main = recorded(experiment("main").runs(methods=methods))
    show(
        charts.history(recorded(experiment("main").runs()), methods),
        "Recorded runs, with the hyperparameter search. Tick any method to "
        "compare it, or choose one task to follow.",
        "A curve of test accuracy for each method, over the ten tasks.",
    )
    table(tables.readable(tables.summary(main)), tables.caption(main))


def main_table(memory: int = 4500) -> pd.DataFrame:
    """The `summary` of the shipped main runs at one memory size, by method."""
    runs = experiment("main").runs()
    usual = [r for r in runs if r.config.get("memory", memory) == memory]
    return tables.summary(recorded(usual)).set_index("method")


def _owner(shown: Any) -> str:
    """The name of the class that a function belongs to, if any."""
    path: str = getattr(shown, "__qualname__", "")
    owner = path.rpartition(".")[0].rpartition(".")[2]
    return "" if owner == "<locals>" else owner
