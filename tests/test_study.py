"""What the experiment chapters show with none, some or all of the records."""

import ast
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import ROOT

import cl
from cl.analysis import findings, published, tables
from cl.cli.commands import main
from cl.runs import config, records
from cl.runs.experiment import experiment
from cl.runs.runner import record_path

pytest.importorskip("IPython")
from cl.book import chapter, study  # noqa: E402

PARAMETERS = {
    "profile": "",
    "methods": "",
    "seeds": "",
    "settings": {},
    "train": False,
    "data": "",
    "device": "cpu",
}


@pytest.fixture
def page(monkeypatch):
    shown = []
    monkeypatch.setattr(chapter, "display", shown.append)
    return shown


def text_of(page):
    return "\n".join(output.data for output in page)


def write(run, accuracy, folder):
    """Five tasks, each of which fell by 4 points but the last."""
    rows = [[accuracy + 4.0] * (i + 1) for i in range(4)] + [[accuracy] * 5]
    record = {"format": 1, "kind": "classification", "config": run.config}
    notes = [{"train_accuracy": 90, "validation_accuracy": 40}]
    record |= {"accuracy": rows, "tasks": notes}
    records.write(record, record_path(run.config, folder))


def show_capacity(folder, name="capacity"):
    runs = study.Study(name, **PARAMETERS, results=str(folder))
    runs.status()
    study.compare(runs.split(lambda config: config["model"]))
    runs.verdicts("capacity")


def test_without_records_there_is_a_command_and_no_table(page, tmp_path):
    show_capacity(tmp_path)
    text = text_of(page)
    assert "None of the 32 runs" in text and "cl sweep capacity --out" in text
    assert "<table" not in text and "<img" not in text


def test_the_command_makes_the_runs_that_were_asked_for(
    page, tmp_path, capsys
):
    choices = PARAMETERS | {"profile": "narrow", "results": str(tmp_path)}
    choices |= {"methods": "ewc, lwf", "seeds": "4 5"}
    runs = study.Study("capacity", **choices)
    runs.status()
    (command,) = re.findall("python -m cl (.*)", text_of(page))
    main([*shlex.split(command), "--dry-run"])
    count, *listed = capsys.readouterr().out.splitlines()
    assert count == "16 runs, 16 to do."
    assert all(re.search("narrow.*(ewc|lwf) seed=[45]", x) for x in listed)

    page.clear()
    study.Study("capacity", **choices | {"settings": {"epochs": 2}}).status()
    assert "train = True" in text_of(page) and "sweep" not in text_of(page)


def test_a_chapter_counts_its_own_part_and_its_seeds(page, tmp_path):
    for run in experiment("narrow").runs(methods=["ewc"]):
        if run.config["model"] == "base" or run.config["seed"] == 0:
            write(run, 40, tmp_path)
    runs = study.Study(
        "narrow",
        **PARAMETERS,
        results=str(tmp_path),
        only=lambda config: not (config["dropout"] or config["weight_decay"]),
    )
    runs.status()
    study.compare(runs.split(lambda config: config["model"]))
    assert "Only 6 of the 45" in text_of(page)
    assert "from 1 to 3 seeds" in text_of(page)


def test_a_change_is_over_the_methods_that_have_both_runs(page, tmp_path):
    scores = {
        ("ewc", "base"): 40,
        ("ewc", "deep"): 30,
        ("lwf", "base"): 40,
        ("lwf", "deep"): 36,
        ("mas", "base"): 90,
    }
    for run in experiment("capacity").runs(methods=["ewc", "lwf", "mas"]):
        if score := scores.get((run.config["method"], run.config["model"])):
            write(run, score, tmp_path)
    show_capacity(tmp_path)
    text = text_of(page)
    assert "Only 5 of the 32" in text and "<td>36.0 (4.0)</td>" in text
    assert "2 sequential methods changes by -7.0 points" in text
    assert "from -10.0 for EWC to -4.0 for LwF" in text


def test_with_every_record_no_claim_waits(page, tmp_path):
    for run in experiment("narrow").runs():
        write(run, 40 - 12 * (run.config["model"] == "deep"), tmp_path)
    show_capacity(tmp_path, "narrow")
    text = text_of(page)
    assert "Every run" in text and "tests wait" not in text
    assert (
        "Finetuning and EWC, on average, on wide minus that of the same "
        "methods on deep is 12.0; the claim needs more than 5.5."
    ) in text


def test_paper_means_each_sequences_own_protocol(tmp_path):
    choices = PARAMETERS | {"profile": "paper", "methods": "gem, si"}
    names = "recogseq", "order", "appendix"
    runs = study.Study(*names, **choices, results=str(tmp_path)).declared
    profiles = [{run.config["profile"] for run in runs[n]} for n in names]
    assert profiles == [{"paper-recogseq"}, {"paper"}, {"paper"}]
    choices["methods"] = "si"
    runs = study.Study(*names, **choices, results=str(tmp_path)).declared
    assert list(runs) == ["recogseq", "order"]


def test_a_chapter_finds_the_records_of_its_data_folder(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 255, (20, 8, 8), np.uint8)
    for number, image in enumerate(pixels):
        folder = tmp_path / "data" / f"class{number % 4}"
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    own = {"benchmark": "folders", "model": "mlp", "tasks": 2, "image_size": 8}
    choices = PARAMETERS | {
        "profile": "quick",
        "methods": "finetuning",
        "seeds": 0,
        "settings": own,
        "data": str(tmp_path / "data"),
        "results": str(tmp_path / "out"),
    }
    (made,) = chapter.results_of("main", **choices | {"train": True})
    (read,) = chapter.results_of("main", **choices)
    assert read.config == made.config
    with pytest.raises(cl.Error, match="whole numbers"):
        chapter.results_of("main", **choices | {"seeds": "one"})


@pytest.mark.parametrize(
    ("name", "accuracy"),
    [
        ("inaturalist", 54.02),
        ("recogseq", 42.01),
        ("recogseq-low-rate", 51.09),
    ],
)
def test_a_real_world_run_meets_its_own_published_figure(name, accuracy):
    run = experiment(name).runs(methods=["ewc"])[0]
    assert published.survey(run.config).accuracy == accuracy


def test_published_forgetting_is_converted_by_each_sequences_length():
    rows = tables.survey(method="finetuning").set_index("benchmark")
    assert rows.forgetting["recogseq"] == pytest.approx(43.74 * 8 / 7)
    assert rows.forgetting["inaturalist"] == pytest.approx(17.02 * 10 / 9)
    stand_in = config.plan("shift-stand-in", "finetuning").config
    assert published.survey(stand_in) is None


def test_the_survey_learned_what_it_kept_and_what_it_forgot():
    rows = tables.survey(method="finetuning", benchmark="recogseq")
    # The survey's own forgetting is a mean over all eight tasks.
    gain = tables.survey_learned(rows) - rows.accuracy
    assert gain.item() == pytest.approx(43.74)


def test_the_gap_between_the_baselines():
    scores = pd.Series({"Finetuning": 20.0, "EWC": 50.0, "Joint": 60.0})
    assert tables.gap_closed(scores).to_dict() == {"EWC": 75}
    assert tables.gap_closed(scores.drop("Joint")).empty


@pytest.mark.parametrize("name", findings.CHAPTERS)
def test_a_claims_chapter_gives_its_verdict(name):
    text = (ROOT / f"notebooks/{name}.ipynb").read_text(encoding="utf-8")
    assert re.search(rf'\.verdicts\(\\"{name}\\"\)', text)


def test_a_live_control_retrains_with_the_chosen_values(page):
    pytest.importorskip("ipywidgets")
    calls = []

    def retrain(method="si", weight_decay=0.5):
        calls.append((method, weight_decay))

    chapter.live(retrain, method=["ewc", "si"], weight_decay=(0.0, 1.0, 0.25))
    method, decay, button, _ = page[0].children
    assert (method.value, decay.description) == ("si", "weight decay")
    decay.value = 0.75
    assert not calls
    button.click()
    assert calls == [("si", 0.75)]


def test_a_method_is_shown_under_the_name_of_its_class(page):
    chapter.source(cl.Network.features, cl.Network.frozen, cl.fit)
    code = text_of(page).removeprefix("```python").removesuffix("```")
    network, fit = ast.parse(code).body
    assert (network.name, fit.name) == ("Network", "fit")
    assert [part.name for part in network.body] == ["features", "frozen"]


def test_a_nested_function_and_a_module_are_shown_as_they_are(page):
    def nested():
        return 1

    chapter.source(nested)
    chapter.source(cl.errors)
    assert text_of(page).startswith("```python\ndef nested():\n    return 1")
    assert "class Diverged" in text_of(page)
    assert "In part" not in text_of(page)


def test_parameters_may_come_as_papermill_types_them(tmp_path):
    typed = {"train": "false", "settings": '{"epochs": 1}'}
    runs = study.Study("main", **PARAMETERS | typed, results=str(tmp_path))
    assert not runs.found
    assert {run.config["epochs"] for run in runs.declared["main"]} == {1}
    for wrong in ({"train": "perhaps"}, {"settings": "epochs=1"}):
        with pytest.raises(cl.Error, match="cannot be"):
            study.Study("main", **PARAMETERS | wrong, results="")


def test_a_readers_method_joins_the_books_records(tmp_path):
    (file := tmp_path / "mine.py").write_text(
        "import cl\nclass Mine(cl.Method): pass"
    )
    choices = {"methods": f"{file}:Mine", "seeds": 0, "train": True}
    runs = study.Study("digits", **PARAMETERS | choices, results=str(tmp_path))
    shipped = experiment("digits").runs(seeds=[0])
    own = cl.load_folder(tmp_path)
    assert {result.config["method"] for result in own} == {"mine"}
    assert len(runs.found) == len(shipped) + len(own)


@pytest.mark.parametrize(
    ("rows", "shown"),
    [(["finetuning", "mas"], False), (["finetuning", "packnet"], True)],
)
def test_a_method_chapter_shows_full_size_only_with_a_row_of_its_own(
    page, tmp_path, monkeypatch, rows, shown
):
    for run in experiment("full-size").runs(methods=rows):
        write(run, 12.3, tmp_path)
    for run in experiment("main").runs(methods=["packnet"], seeds=[0]):
        write(run, 45.6, tmp_path)
    monkeypatch.setattr(records, "SHIPPED", tmp_path)
    chapter.recorded_results(["finetuning", "packnet", "joint"])
    text = text_of(page)
    assert "45.6 (4.0)" in text
    assert (
        ("12.3 (4.0)" in text) == ("the survey's\nown size" in text) == shown
    )
