"""The survey's findings, each as a test of the records.

Margins are in points of accuracy unless a claim says otherwise. They must
not follow the results. All were fixed before any run on `full-size` or
`narrow`, and when `laptop` had one seed each of finetuning and EWC.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from cl.analysis.findings.evidence import (
    Cell,
    Effect,
    Evidence,
    Finding,
    Metric,
    above,
    accuracy,
    forgetting,
    within,
)
from cl.analysis.findings.wording import compared
from cl.analysis.labels import title
from cl.analysis.stats import interval
from cl.runs.experiment import experiment
from cl.runs.result import Result

#: A gap this small counts as none; one this large, as a collapse.
CLOSE, LARGE = 3.0, 10.0

PRIOR = ["ewc", "si", "mas"]
ELEVEN = [*PRIOR, "icarl", "gem", "lwf", "ebll", "mean-imm", "mode-imm"]
ELEVEN += ["packnet", "hat"]
#: The methods that are run in every task order, and on every network.
SEVEN = ["finetuning", "icarl", "lwf", *PRIOR, "packnet"]
TWO = ["finetuning", "ewc"]

Test = Callable[[Evidence], Finding]


@dataclass(frozen=True)
class Claim:
    number: str

    text: str
    test: Test


CLAIMS: list[Claim] = []


def claim(number: str, text: str) -> Callable[[Test], Test]:
    def register(test: Test) -> Test:
        CLAIMS.append(Claim(number, text, test))
        return test

    return register


def change(
    e: Evidence,
    methods: list[str],
    metric: Metric = accuracy,
    model: str = "base",
    **setting: Any,
) -> Effect:
    """What a setting adds to these methods' mean, in the long runs."""
    changed = [e.long(m, model=model, **setting) for m in methods]
    return e.gap(changed, [e.long(m, model=model) for m in methods], metric)


def models(
    e: Evidence, methods: list[str], a: str, b: str, metric: Metric = accuracy
) -> Effect:
    """Model `a` minus model `b`, over these methods."""
    more, less = ([e.long(m, model=x) for m in methods] for x in (a, b))
    return e.gap(more, less, metric)


def exact(cell: Cell, metric: Metric) -> Effect:
    """A quantity that chance plays no part in: the largest over seeds."""
    what = compared(metric.__name__, [next(iter(cell.values())).config], [])
    return Effect(max(map(metric, cell.values()), key=abs), 0.0, what)


@claim("1a", "Finetuning forgets catastrophically (over 10 points)")
def finetuning_forgets(e: Evidence) -> Finding:
    return above(LARGE, e.gap(e.runs("finetuning"), [], forgetting))


@claim("1b", "Every method beats finetuning")
def all_beat_finetuning(e: Evidence) -> Finding:
    return above(0, *(e.gap(e.runs(m), e.runs("finetuning")) for m in ELEVEN))


@claim("2", "Joint training is an upper bound")
def joint_is_best(e: Evidence) -> Finding:
    return above(0, *(e.gap(e.runs("joint"), e.runs(m)) for m in ELEVEN))


@claim("3a", "PackNet has the best final accuracy")
def packnet_is_best(e: Evidence) -> Finding:
    rivals = [m for m in ELEVEN if m != "packnet"]
    return above(0, *(e.gap(e.runs("packnet"), e.runs(m)) for m in rivals))


@claim("3b", "PackNet forgets nothing")
def packnet_forgets_nothing(e: Evidence) -> Finding:
    return within(1e-9, exact(e.runs("packnet"), forgetting))


@claim("4a", "iCaRL comes close to PackNet (at most 3 points behind)")
def icarl_is_close(e: Evidence) -> Finding:
    return above(-CLOSE, e.gap(e.runs("icarl"), e.runs("packnet")))


@claim("4b", "iCaRL gains from a larger buffer")
def icarl_gains(e: Evidence) -> Finding:
    return above(0, e.gap(e.runs("icarl", memory=9000), e.runs("icarl")))


@claim("4c", "GEM gains under a point from a larger buffer")
def gem_does_not_gain(e: Evidence) -> Finding:
    return above(-1, e.gap(e.runs("gem"), e.runs("gem", memory=9000)))


@claim("5", "MAS is the best of EWC, SI and MAS")
def mas_is_best(e: Evidence) -> Finding:
    return above(0, *(e.gap(e.runs("mas"), e.runs(m)) for m in ("ewc", "si")))


@claim("6", "mode-IMM beats mean-IMM")
def mode_beats_mean(e: Evidence) -> Finding:
    return above(0, e.gap(e.runs("mode-imm"), e.runs("mean-imm")))


@claim("7", "LwF and EBLL are at most 3 points behind EWC, SI and MAS")
def distillation_competes(e: Evidence) -> Finding:
    prior = [e.runs(m) for m in PRIOR]
    return above(-CLOSE, *(e.gap(e.runs(m), prior) for m in ("lwf", "ebll")))


@claim("8a", "The deep model is the worst")
def deep_is_worst(e: Evidence) -> Finding:
    others = "small", "base", "wide"
    return above(0, *(models(e, TWO, x, "deep") for x in others))


@claim("8b", "The deep model is the worst for joint training too")
def deep_is_worst_jointly(e: Evidence) -> Finding:
    others = "small", "base", "wide"
    return above(0, *(models(e, ["joint"], x, "deep") for x in others))


@claim("9", "Wide beats deep by over 5.5 points, half the survey's 11")
def wide_beats_deep(e: Evidence) -> Finding:
    return above(5.5, models(e, TWO, "wide", "deep"))


@claim("10a", "The small model forgets more than the base model")
def small_forgets_more(e: Evidence) -> Finding:
    return above(0, models(e, TWO, "small", "base", forgetting))


@claim("10b", "EWC does best on the small model")
def ewc_likes_small(e: Evidence) -> Finding:
    others = "base", "wide", "deep"
    return above(0, *(models(e, ["ewc"], "small", x) for x in others))


@claim("11a", "Dropout helps finetuning, Joint, PackNet and SI")
def dropout_helps(e: Evidence) -> Finding:
    helped = "finetuning", "joint", "packnet", "si"
    return above(0, *(change(e, [m], dropout=0.5) for m in helped))


@claim("11b", "Dropout helps SI most of all")
def dropout_helps_si_most(e: Evidence) -> Finding:
    def lead(m: str) -> Effect:
        more = [e.long("si", dropout=0.5), e.long(m)]
        what = f"SI's gain from dropout minus that of {title(m)}"
        mean = e.gap(more, [e.long("si"), e.long(m, dropout=0.5)])
        return Effect(2 * mean.size, mean.half and 2 * mean.half, what)

    return above(0, *map(lead, ("finetuning", "joint", "packnet")))


@claim("12", "Dropout makes EWC and MAS forget more")
def dropout_hurts(e: Evidence) -> Finding:
    hurt = "ewc", "mas"
    return above(0, *(change(e, [m], forgetting, dropout=0.5) for m in hurt))


@claim("13a", "Weight decay helps the wide model")
def decay_helps_wide(e: Evidence) -> Finding:
    return above(0, change(e, TWO, model="wide", weight_decay=1e-4))


@claim("13b", "On base, weight decay makes EWC, SI, MAS forget more")
def decay_hurts_priors(e: Evidence) -> Finding:
    return above(0, change(e, PRIOR, forgetting, weight_decay=1e-4))


def unalike(e: Evidence, method: str) -> Cell:
    if e.profile == "paper":
        return e.runs(method, benchmark="recogseq", profile=None)
    return e.stand_in(method, "shift-stand-in")


def unbalanced(e: Evidence, method: str) -> Cell:
    if e.profile == "paper":
        return e.runs(method, benchmark="inaturalist", profile=None)
    return e.stand_in(method, "unbalanced-stand-in")


@claim("14a", "On unalike tasks LwF and EBLL fall 3 points behind")
def distillation_breaks(e: Evidence) -> Finding:
    prior = [unalike(e, m) for m in PRIOR]
    return above(
        CLOSE, *(e.gap(prior, unalike(e, m)) for m in ("lwf", "ebll"))
    )


@claim("14b", "On unalike tasks PackNet is at most 3 behind Joint")
def packnet_stays_near_joint(e: Evidence) -> Finding:
    return above(-CLOSE, e.gap(unalike(e, "packnet"), unalike(e, "joint")))


@claim("15a", "A very small task causes a passing dip for priors")
def small_task_dips(e: Evidence) -> Finding:
    def dip(result: Result) -> float:
        sizes = [task["classes"] for task in result.record["tasks"]]
        k = min(range(1, len(sizes) - 1), key=sizes.__getitem__)
        rows = result.accuracy[k - 1 : k + 2]
        before, at, after = (fmean((row or [])[:k]) for row in rows)
        return min(before, after) - at

    return above(
        0, e.gap([unbalanced(e, m) for m in PRIOR], [], dip, forgetting)
    )


@claim("15b", "On unbalanced tasks mode-IMM has backward transfer")
def mode_imm_transfers(e: Evidence) -> Finding:
    return above(0, e.gap([], unbalanced(e, "mode-imm"), forgetting))


@claim("16", "Task order changes mean accuracy by under 2 points")
def order_hardly_matters(e: Evidence) -> Finding:
    usual, easy, hard = (
        [e.runs(m, order=order) for m in SEVEN]
        for order in ("default", "easy-to-hard", "hard-to-easy")
    )
    return within(2, e.gap(easy, usual), e.gap(hard, usual), e.gap(easy, hard))


def costed(e: Evidence, method: str) -> dict[str, Any]:
    (run,) = experiment("costs").runs(e.profile, [method])
    return next(iter(e.runs(**run.arguments).values())).record


def times(e: Evidence, more: list[str], less: list[str], key: str) -> Effect:
    """A ratio of two timings, which are taken to be good to a fifth."""
    slowest = max(costed(e, m)["cost"][key] for m in less)
    ratio = fmean(costed(e, m)["cost"][key] for m in more) / slowest
    whose = " and ".join(map(title, more))
    time = "mean time" if len(more) > 1 else "time"
    what = f"the {time} of {whose}, as a multiple of the slowest other's,"
    return Effect(ratio, ratio / 5, what)


@claim("17a", "Replay costs the most to train (ratio to the next)")
def replay_trains_slowest(e: Evidence) -> Finding:
    rest = [m for m in ELEVEN if m not in ("gem", "icarl")]
    return above(1, times(e, ["gem", "icarl"], rest, "train_seconds"))


@claim("17b", "iCaRL costs the most to test (ratio to the next)")
def icarl_tests_slowest(e: Evidence) -> Finding:
    rest = [m for m in ELEVEN if m != "icarl"]
    return above(1, times(e, ["icarl"], rest, "test_seconds"))


def growth(e: Evidence, method: str) -> Effect:
    first, *_, last = (t["stored_bytes"] for t in costed(e, method)["tasks"])
    what = f"the growth of {title(method)}'s storage, in percent,"
    return Effect(100 * (last / first - 1), 0.0, what)


@claim("17c", "Storage grows with T for IMM, EBLL and HAT (%)")
def storage_grows(e: Evidence) -> Finding:
    growing = "mean-imm", "mode-imm", "ebll", "hat"
    return above(1, *(growth(e, m) for m in growing))


@claim("17d", "Storage stays the same for LwF, EWC, SI and MAS (%)")
def storage_stays(e: Evidence) -> Finding:
    return within(1, *(growth(e, m) for m in ("lwf", *PRIOR)))


@claim("18", "GEM moves by over 3 points between 2, 5 and 15 epochs")
def gem_minds_epochs(e: Evidence) -> Finding:
    cells = [e.runs("gem", tasks=5, epochs=n) for n in (2, 5, 15)]
    cells.sort(key=lambda cell: fmean(map(accuracy, cell.values())))
    return above(CLOSE, e.gap(cells[-1], cells[0]))


@claim("19", "After two tasks, HAT's layers differ by 25% of capacity")
def hat_fills_unevenly(e: Evidence) -> Finding:
    def spread(result: Result) -> float:
        used = result.record["tasks"][1]["capacity"]
        return 100 * (max(used) - min(used))

    spreads = [spread(result) for result in e.runs("hat").values()]
    what = "the use of HAT's fullest layer minus its emptiest, in percent,"
    return above(25, Effect(*interval(spreads), what))


@claim("20a", "Over 40 tasks PackNet's old tasks keep their accuracy")
def packnet_keeps_old(e: Evidence) -> Finding:
    cell = e.runs("packnet", classes_per_task=5)
    return within(1e-9, exact(cell, forgetting))


@claim("20b", "PackNet's last ten tasks lose ground to finetuning's")
def packnet_runs_out(e: Evidence) -> Finding:
    def decline_in_learning(result: Result) -> float:
        learned = [row[-1] for row in result.accuracy if row]
        return fmean(learned[:10]) - fmean(learned[-10:])

    packnet, plain = (
        e.runs(m, classes_per_task=5) for m in ("packnet", "finetuning")
    )
    effect = e.gap(packnet, plain, decline_in_learning, accuracy)
    what = (
        "PackNet's lead over Finetuning on the first ten tasks minus its "
        "lead on the last ten, each task just after it is learned,"
    )
    return above(CLOSE, replace(effect, what=what))
