"""Effects, their uncertainty, and the rule that makes a verdict of them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import sqrt
from statistics import fmean
from typing import Any

from scipy import stats

from cl.analysis.findings.wording import compared
from cl.analysis.stats import interval, pooled
from cl.runs import config
from cl.runs.experiment import experiment
from cl.runs.result import Result

#: The runs of one setting, by seed.
Cell = dict[int, Result]
Metric = Callable[[Result], Any]

HOLDS, FAILS = "holds", "does not hold"
INCONCLUSIVE, NOT_RUN = "inconclusive", "not run"
NOT_TESTED = "not tested"

#: A network has fitted its images if it gets this many points more of them
#: right than of its validation images.
FITTED = 5.0

#: A fit has overshot if its first epoch's loss is this many times that of
#: the same task's fit without the method.
OVERSHOT = 2.0


class Missing(Exception):
    """A claim needs a run that has no record."""


def accuracy(result: Result) -> float:
    return result.average_accuracy


def forgetting(result: Result) -> float | None:
    return result.forgetting


@dataclass(frozen=True)
class Effect:
    """An estimate, and half the width of its 95% interval if that is known."""

    size: float
    half: float | None
    #: What was measured, in words.
    what: str = field(default="the effect", compare=False)


@dataclass(frozen=True)
class Finding:
    verdict: str
    effect: Effect | None = None
    #: Why the records cannot test the claim, if they cannot.
    reason: str = ""
    #: The effect must be above the margin, or if `both_sides` within ± it.
    margin: float = 0.0
    both_sides: bool = False
    #: How many comparisons the claim makes, and how many of them pass.
    count: int = 1
    passed: int = 0

    def explained(self) -> str:
        """What was compared with what, the margin, and why that decides."""
        if (effect := self.effect) is None:
            return self.reason and f"This is no fair test: {self.reason}."
        needs = f"more than {self.margin:g}"
        if self.both_sides:
            needs = (
                f"it within ±{self.margin:g}" if self.margin > 1e-6 else "0"
            )
        size = f"{effect.size:z.1f}" + (
            f" ± {effect.half:.1f}" if effect.half else ""
        )
        why = {
            HOLDS: "the whole interval meets that",
            FAILS: "the whole interval misses that",
            INCONCLUSIVE: "the interval has values on both sides of that",
        }[self.verdict]
        if effect.half is None:
            why = "one seed gives no interval"
        text = f"{effect.what} is {size}; the claim needs {needs}"
        text += f", and {why}." if effect.half != 0 else "."
        if self.count > 1:
            tally = f"{self.passed} of {self.count} comparisons pass."
            return f"{tally} In the weakest, {text}"
        return text[0].upper() + text[1:]


def has_fitted(result: Result) -> bool:
    """Whether the first task was trained until the network overfitted."""
    first = result.record["tasks"][0]
    return first["train_accuracy"] - first["validation_accuracy"] >= FITTED


def _overshot(result: Result) -> bool:
    """Whether the search kept a fit whose loss blew up at our single rate.

    With the survey's grid of rates, that would be part of its protocol.
    """
    if result.config.get("rates"):
        return False
    fits = [t for t in result.record.get("trials", []) if t.get("losses")]
    plain = {t["task"]: t for t in fits if t["phase"] == "plasticity"}
    return any(
        fit["losses"][0] > OVERSHOT * plain[fit["task"]]["losses"][0]
        for fit in fits
        if fit.get("accepted") and fit["task"] in plain
    )


def above(margin: float, *effects: Effect) -> Finding:
    """Every effect's whole interval must lie above the margin."""
    finding = _judge(effects, lambda effect: effect.size - margin)
    return replace(finding, margin=margin)


def within(margin: float, *effects: Effect) -> Finding:
    """Every effect's whole interval must lie within ± the margin."""
    finding = _judge(effects, lambda effect: margin - abs(effect.size))
    return replace(finding, margin=margin, both_sides=True)


def _judge(
    effects: Sequence[Effect], room: Callable[[Effect], float]
) -> Finding:
    """Report the effect that is least kind to the claim."""
    against = [e for e in effects if e.half is not None and room(e) < -e.half]
    unsure = [e for e in effects if e.half is None or room(e) <= e.half]
    verdict = FAILS if against else INCONCLUSIVE if unsure else HOLDS
    weakest = min(against or unsure or effects, key=room)
    passed = len(effects) - len(unsure)
    return Finding(verdict, weakest, count=len(effects), passed=passed)


class Evidence:
    """The records that bear on the claims, for one of `PROFILES`."""

    def __init__(self, results: Iterable[Result], profile: str) -> None:
        self.profile = profile
        #: The benchmark and the profile of each setting that was asked for.
        self.asked: set[tuple[str, str]] = set()
        #: What keeps the runs that were asked for from testing a claim.
        self.flaws: set[str] = set()
        #: The number of seeds that each of them has.
        self.seeds: list[int] = []
        #: Their runs.
        self.used: list[Result] = []
        self.cells: dict[str, Cell] = {}
        for result in results:
            cell = self.cells.setdefault(_key(result.config), {})
            cell[result.config.get("seed", 0)] = result

    def judge(self, test: Callable[["Evidence"], Finding]) -> Finding:
        """Apply a claim's test, if the runs that it asks for can bear it."""
        self.asked, self.flaws, self.seeds, self.used = set(), set(), [], []
        try:
            finding = test(self)
        except Missing:
            return Finding(NOT_RUN)
        if self.flaws:
            return Finding(NOT_TESTED, reason="; ".join(sorted(self.flaws)))
        return finding

    def runs(self, method: str, **settings: Any) -> Cell:
        """The runs of exactly this setting; by default, the main table's."""
        usual = {"benchmark": "tiny-imagenet", "profile": self.profile}
        wanted = config.plan(method=method, **usual | settings).config
        self.asked.add((wanted["benchmark"], wanted["profile"]))
        if (key := _key(wanted)) not in self.cells:
            raise Missing
        self.seeds.append(len(self.cells[key]))
        self.used += self.cells[key].values()
        if any(map(_overshot, self.cells[key].values())):
            self.flaws.add("training overshot at our one learning rate")
        return self.cells[key]

    def long(self, method: str, **settings: Any) -> Cell:
        """Runs that train long enough to judge capacity and dropout."""
        longer = "paper" if self.profile == "paper" else "narrow"
        cell = self.runs(method, profile=longer, **settings)
        if not all(map(has_fitted, cell.values())):
            self.flaws.add("a network did not fit its training images")
        return cell

    def stand_in(self, method: str, benchmark: str) -> Cell:
        """Runs on data that only stands in for the survey's."""
        self.flaws.add("the data is a stand-in")
        return self.runs(method, benchmark=benchmark, profile=None)

    def gap(
        self,
        more: Cell | list[Cell],
        less: Cell | list[Cell],
        metric: Metric = accuracy,
        like: Metric | None = None,
    ) -> Effect:
        """The mean of the cells in `more`, minus that of those in `less`.

        Three or more shared seeds give a paired interval. With fewer, the
        uncertainty is borrowed from other runs' spread between seeds: in
        `metric`, or in `like` if those runs have no such measure.
        """
        terms, configs = [], []
        for sign, side in ((1, more), (-1, less)):
            cells = side if isinstance(side, list) else [side]
            terms += [(sign / len(cells), cell) for cell in cells]
            configs.append([next(iter(c.values())).config for c in cells])
        name = metric.__name__.replace("_", " ")
        what = compared(name, *configs)
        shared = set.intersection(*(set(cell) for _, cell in terms))
        if len(shared) >= 3:
            paired = [
                sum(weight * metric(cell[seed]) for weight, cell in terms)
                for seed in shared
            ]
            return Effect(*interval(paired), what)
        size = sum(w * fmean(map(metric, cell.values())) for w, cell in terms)
        noise = self._noise(like or metric)
        scale = sqrt(sum(weight**2 / len(cell) for weight, cell in terms))
        return Effect(size, None if noise is None else noise * scale, what)

    @cached_property
    def _repeated(self) -> list[Cell]:
        """The main table's rows with several seeds; else those of `narrow`."""
        for name, profile in (("main", self.profile), ("narrow", None)):
            runs = experiment(name).runs(profile, seeds=[0])
            cells = (self.cells.get(_key(run.config), {}) for run in runs)
            if repeated := [cell for cell in cells if len(cell) > 1]:
                return repeated
        return []

    def _noise(self, metric: Metric) -> float | None:
        """Student's t times the pooled deviation between seeds."""
        groups = [list(map(metric, c.values())) for c in self._repeated]
        spread = pooled([group for group in groups if None not in group])
        if spread is None:
            return None
        deviation, freedom = spread
        return float(stats.t.ppf(0.975, freedom)) * deviation


def _key(configuration: config.Config) -> str:
    return config.run_name(configuration | {"seed": 0})
