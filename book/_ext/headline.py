"""Draw the headline figure from the records, into the given file."""

import sys

from cl import plots
from cl.analysis import labels
from cl.book import chapter
from cl.plots.results import mean_matrix
from cl.runs.experiment import experiment, recorded

#: A method that does nothing about forgetting, and one that does.
METHODS = {
    "packnet": "Protect its weights\n(PackNet)",
    "finetuning": "Just keep training\n(finetuning)",
}

results = recorded(experiment("full-size").runs(methods=list(METHODS)))
figure, ax = chapter.canvas(size=(5.6, 3.4))
for seeds in labels.by_setting(results).values():
    method, first = seeds[0].config["method"], mean_matrix(seeds)[:, 0]
    colour = plots.line_style(method)["color"]
    ax.plot(range(len(first)), first, "o-", color=colour, lw=2.5)
    place = {"xytext": (9, 0), "textcoords": "offset points", "va": "center"}
    end = len(first) - 1, first[-1]
    ax.annotate(METHODS[method], end, color=colour, size=11, **place)
ax.set(ylim=(0, 1.2 * first[0]), xticks=range(10))
ax.set_xlabel("New tasks learned since", size=12)
ax.set_ylabel("Accuracy on the first task (%)", size=12)
ax.set_title("Learning new tasks erases an old one", size=13, loc="left")
ax.grid(axis="y")
figure.savefig(sys.argv[1], dpi=150)
