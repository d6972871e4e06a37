"""Verdicts on made-up records whose truth is known, and shipped records."""

from functools import cache

import pytest

import cl
from cl.analysis import findings
from cl.analysis.findings.evidence import Effect, Evidence, above, within
from cl.runs import declarations, records
from cl.runs.experiment import experiment, recorded_records

EXPERIMENTS = declarations.names("experiment")


@cache
def runs_of(name):
    return experiment(name).runs()


def made_up(run, level, fall=0.0, fitted=90):
    tasks = run.config["tasks"] or 200 // (
        run.config["classes_per_task"] or 20
    )
    rows = [[level + fall] * (i + 1) for i in range(tasks - 1)]
    notes = {"classes": 5, "capacity": [0.2, 0.9], "stored_bytes": 8}
    notes |= {"train_accuracy": fitted, "validation_accuracy": 40}
    return cl.Result(
        {
            "config": run.config,
            "accuracy": [*rows, [level] * tasks],
            "tasks": [notes] * tasks,
            "cost": {"train_seconds": 1, "test_seconds": 1},
        }
    )


@pytest.mark.parametrize(
    ("finding", "verdict"),
    [
        (above(0, Effect(3, 1), Effect(2, 1.9)), "holds"),
        (above(0, Effect(3, 1), Effect(2, 2.1)), "inconclusive"),
        (above(0, Effect(-9, 20), Effect(-2, 1)), "does not hold"),
        (above(0, Effect(50, None)), "inconclusive"),
        (within(2, Effect(-1, 0.5)), "holds"),
        (within(2, Effect(0, 3)), "inconclusive"),
        (within(2, Effect(-4, 1)), "does not hold"),
    ],
)
def test_the_rule(finding, verdict):
    assert finding.verdict == verdict


def test_seeds_are_paired_and_one_seed_borrows_the_main_tables_spread():
    results = [
        made_up(run, 30 + run.config["seed"] + (run.config["method"] == "mas"))
        for run in runs_of("main")
    ]
    results = [made_up(run, 35) for run in runs_of("order")] + results
    e = Evidence(results, "laptop")
    assert e.gap(e.runs("mas"), e.runs("ewc")) == Effect(1, 0)
    # 17 rows with a deviation of 1: t(34) = 2.032, for a gap of two runs.
    single = e.gap(*(e.runs(m, order="easy-to-hard") for m in ("mas", "ewc")))
    assert single.half == pytest.approx(2.032 * 2**0.5, abs=1e-3)


def test_verdicts_follow_the_records():
    levels = {"finetuning": 20, "joint": 55, "packnet": 45, "icarl": 50}
    results = [
        made_up(
            run,
            levels.get(method := run.config["method"], 40),
            fall=25.0 * (method == "finetuning"),
        )
        for run in runs_of("main")
    ]
    table = findings.verdicts(results, "laptop").set_index("No.")
    assert set(table.Verdict[["1a", "1b", "2", "3b", "4a"]]) == {"holds"}
    assert table.Verdict["3a"] == "does not hold"
    assert table.Effect["3a"] == "-5.0±0.0"
    assert table.Verdict["6"] == "inconclusive"
    assert table.Verdict["9"] == "not run"
    assert table.Profile["9"] == "narrow"
    assert "stand-in" in table.Profile["14a"]
    assert set(findings.verdicts(results, "paper").Verdict) == {"not run"}


def test_each_claim_takes_the_best_evidence_that_can_bear_it():
    results = [
        made_up(run, 30 + run.config["seed"], fitted=41 if deep else 90)
        for name in ("full-size", "main", "order", "narrow", "shift-stand-in")
        for run in runs_of(name)
        for deep in [run.config["model"] == "deep"]
    ]
    table = findings.verdicts(results).set_index("No.")
    assert [*table.Profile[["6", "16", "12"]]] == [
        "full-size",
        "laptop",
        "narrow",
    ]
    assert [*table.Seeds[["6", "12"]]] == ["1", "3"]
    # One seed borrows the deviation of narrow's 26 rows: t(52) = 2.007.
    assert table.Effect["6"] == f"0.0±{2.007 * 2**0.5:.1f}"
    assert set(table.Verdict[["8a", "9", "14a"]]) == {"not tested"}
    assert (
        "did not fit" in table.Effect["9"]
        and "stand-in" in table.Effect["14a"]
    )
    assert table.Verdict["10a"] != "not tested"


@pytest.mark.parametrize(
    ("profile", "loss", "accepted", "fair"),
    [
        ("full-size", 20.0, True, False),
        ("full-size", 3.0, True, True),
        ("full-size", 20.0, False, True),
        ("paper", 20.0, True, True),
    ],
)
def test_a_kept_fit_that_overshot_at_one_rate_tests_no_claim(
    profile, loss, accepted, fair
):
    runs = experiment("full-size").runs(profile)
    results = [made_up(run, 40) for run in runs]
    for result in results:
        if result.config["method"] == "icarl":
            kept = {"losses": [loss, 1.0], "accepted": accepted}
            result.record["trials"] = [
                {"task": 1, "phase": "plasticity", "losses": [2.2, 1.0]},
                {"task": 1, "phase": "stability"} | kept,
            ]
    verdict = findings.verdicts(results, profile).set_index("No.").Verdict
    assert verdict["4a"] == ("inconclusive" if fair else "not tested")
    assert verdict["5"] == "inconclusive"


def test_a_reason_says_when_its_own_runs_mix_precisions():
    results = [
        made_up(run, run.config["seed"] + 40) for run in runs_of("main")
    ]
    for result in results:
        odd = result.config["method"] in ("mode-imm", "packnet")
        odd &= result.config["seed"] == 0
        result.record["hardware"] = {
            "precision": "float32" if odd else "bfloat16"
        }
        result.accuracy[-1][-1] += odd
    reasons = findings.verdicts(results, "laptop").set_index("No.").Reason
    mixed = reasons.str.contains("mix bfloat16")
    assert [*mixed[["6", "5", "3b"]]] == [True, False, False]


@pytest.mark.parametrize("profile", findings.PROFILES)
def test_the_declared_experiments_cover_every_claim(profile):
    runs = [run for name in EXPERIMENTS for run in runs_of(name)]
    runs = [run for run in runs if "kind" not in run.config]
    for name in ("costs", "order", "appendix"):
        runs += experiment(name).runs(profile)
    table = findings.verdicts([made_up(run, 40) for run in runs], profile)
    assert "not run" not in set(table.Verdict)
    numbers = {int(number.rstrip("abcd")) for number in table["No."]}
    assert numbers == set(range(1, 21))


@pytest.mark.parametrize(
    "name", [name for name in EXPERIMENTS if experiment(name).shipped]
)
def test_a_shipped_experiment_has_a_current_record_of_every_run(name):
    assert len(recorded_records(runs_of(name))) == len(runs_of(name))


def test_no_shipped_record_is_outdated():
    declared = {run.name for name in EXPERIMENTS for run in runs_of(name)}
    shipped = {path.stem for path in records.SHIPPED.glob("*.json")}
    assert shipped and shipped <= declared
