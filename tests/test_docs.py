"""What the prose pages repeat must agree with the records and the code."""

import re

import pytest
from support import ROOT

from cl.analysis import labels, tables
from cl.methods import METHODS
from cl.runs.custom import hyperparameters
from cl.runs.experiment import experiment, recorded


@pytest.fixture(scope="module")
def main():
    return recorded(experiment("main").runs())


def rows_under(header, page):
    text = (ROOT / page).read_text(encoding="utf-8")
    table = text[text.index(header) :].partition("\n\n")[0]
    return [row.strip("| ").split(" | ") for row in table.splitlines()[2:]]


def test_the_readme_has_the_laptop_correlation(main):
    rho, _ = tables.rank_correlation(tables.summary(main))
    assert f"**{rho:.2f}**" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_readme_has_the_full_size_table():
    frame = tables.summary(recorded(experiment("full-size").runs()))
    columns = ["Method", "Accuracy (forgetting)", "Published"]
    wanted = tables.readable(frame)[columns].values.tolist()
    assert rows_under("| Method | Ours, `full-size` |", "README.md") == wanted
    rho, _ = tables.rank_correlation(frame)
    text = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    assert f"rank correlation of **{rho:.2f}**" in text
    assert f"**{tables.mean_gap(frame):.1f} points**" in text


def test_the_speed_page_has_the_full_size_times():
    runs = labels.by_setting(recorded(experiment("full-size").runs()))
    rows = rows_under("| Method | Epochs | Hours |", "book/manual/speed.md")
    assert rows
    for label, epochs, hours in rows:
        record = runs[label][0].record
        curves = [trial.get("curve", []) for trial in record["trials"]]
        assert int(epochs) == sum(map(len, curves))
        assert hours == f"{record['cost']['train_seconds'] / 3600:.1f}"


def test_the_speed_page_has_the_recorded_times(main):
    first = [result for result in main if result.config["seed"] == 0]
    wanted = [
        [
            label,
            f"{result.record['cost']['cpu_seconds'] / 60:.1f}",
            str(sum(trial["epochs"] for trial in result.record["trials"])),
            result.record["hardware"]["precision"],
        ]
        for label, (result,) in labels.by_setting(first).items()
    ]
    found = rows_under("| Method | Minutes |", "book/manual/speed.md")
    assert sorted(found) == sorted(wanted)


@pytest.mark.parametrize("method", METHODS.values())
def test_the_api_page_lists_each_hyperparameter(method):
    page = (ROOT / "book/manual/api.md").read_text(encoding="utf-8")
    entry = rf"cl\.methods\.{method.__name__}\n(?: +:members: (.*))?"
    listed = re.findall(r"\w+", re.search(entry, page)[1] or "")
    assert listed == list(hyperparameters(method()))


def test_the_advice_follows_from_the_records(main):
    """Each row of the short version in "Which method to choose"."""
    ends = tables.summary(main).set_index("method").accuracy
    assert list(ends.index[:2]) == ["Joint", "PackNet"]
    assert ends[["MAS", "LwF"]].min() > ends["Finetuning"] + 4
    assert ends.filter(regex="iCaRL|GEM|R-").max() < ends["LwF"]
    one_head = tables.summary(recorded(experiment("class-incremental").runs()))
    assert one_head.method[0] == "Joint" and "iCaRL" in one_head.method[1]
    assert (
        tables.summary(recorded(experiment("dgr").runs())).accuracy.min() > 80
    )
