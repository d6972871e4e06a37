"""Fill in the first page's table from the records."""

from sphinx.application import Sphinx

from cl.analysis import tables
from cl.runs.experiment import experiment, recorded


def fill(app: Sphinx, name: str, source: list[str]) -> None:
    if name != app.config.root_doc:
        return
    frame = tables.summary(recorded(experiment("full-size").runs()))
    shown = tables.readable(frame)
    rows = shown[["Method", "Accuracy (forgetting)", "Published"]].values
    rho, count = tables.rank_correlation(frame) or (float("nan"), 0)
    values = {
        "ROWS": "\n".join(f"| {' | '.join(row)} |" for row in rows),
        "COUNT": str(count),
        "GAP": f"{tables.mean_gap(frame):.1f}",
        "RHO": f"{rho:.2f}",
    }
    for key, value in values.items():
        source[0] = source[0].replace(f"${key}", value)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("source-read", fill)
    return {"parallel_read_safe": True}
