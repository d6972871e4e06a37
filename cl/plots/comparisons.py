"""Figures that set several values of each method side by side."""

import textwrap
from itertools import cycle

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from cl.analysis import tables
from cl.plots.style import RC, Picture, literal


@matplotlib.rc_context(RC)
def dots(
    frame: pd.DataFrame, measure: str, title: str = "", log: bool = False
) -> Figure:
    """A line for each row of a table, with a marker for each column."""
    frame = frame.dropna(how="all").dropna(how="all", axis=1)
    figure = Picture(figsize=(7, 1.5 + 0.26 * len(frame)))
    ax, places = figure.subplots(), range(len(frame))
    ax.hlines(places, frame.min(axis=1), frame.max(axis=1), "#BBBBBB")
    for name, marker in zip(frame, cycle("osD^vP")):
        size = 10 if marker == "o" else 6  # The first shows from under others.
        ax.plot(frame[name], places, marker, ms=size, label=literal(str(name)))
    ax.set_yticks(places, [literal(str(name)) for name in frame.index])
    ax.set(xlabel=measure, ylim=(len(frame) - 0.4, -0.6))
    if log:
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:g}")
    ax.grid()
    figure.legend(loc="outside lower center", ncols=min(4, frame.shape[1]))
    figure.suptitle(literal(textwrap.fill(title, 85)))
    return figure


def published_ends(rows: pd.DataFrame, title: str) -> Figure:
    """Where each method of `tables.survey` began a task, and ended."""
    rows = rows.sort_values("accuracy", ascending=False)
    learned = tables.survey_learned(rows)
    ends = pd.DataFrame({"When learned": learned, "At the end": rows.accuracy})
    return dots(ends, "Average test accuracy (%)", title)
