"""What the experiment chapters share: their runs, and how they show them.

A chapter may have all of its records, some, or none. Nothing here shows an
empty table, or says of a result what it has not computed.
"""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from cl.analysis import findings, labels, tables
from cl.analysis.findings.evidence import NOT_TESTED
from cl.book import chapter, charts
from cl.book.cards import cards
from cl.data import load as load_benchmark
from cl.runs import records
from cl.runs.checking import converted
from cl.runs.config import Config, find_method, replan, run_name
from cl.runs.custom import is_file
from cl.runs.experiment import Run, available, experiment
from cl.runs.result import Result, load_folder


class Study:
    """The runs of some experiments, as a chapter's parameters choose them.

    Records come from the folder `results`, else from the package. With
    `train`, those that the folder lacks are made first. A chapter that
    shows part of an experiment picks its runs with `only`.
    """

    def __init__(
        self,
        *names: str,
        profile: str,
        methods: str,
        seeds: str | int,
        settings: dict[str, Any],
        train: bool,
        results: str,
        data: str,
        device: str,
        only: Callable[[Config], bool] = lambda config: True,
    ) -> None:
        self.profile, self.data, self.settings = profile, data, settings
        #: What a sweep needs in order to make the same runs.
        self.flags = {
            "--methods": chapter.words(methods),
            "--seeds": chapter.words(seeds),
            "--data": [data] if data else [],
        }
        train = converted("train", train, bool)
        self.folder = results or ("results" if train else "")
        self.declared: dict[str, list[Run]] = {}
        for name in [n for n in names if _has(n, methods)] or names:
            runs = chapter.chosen_runs(
                name, self._profile_of(name), methods, seeds, data, settings
            )
            self.declared[name] = [run for run in runs if only(run.config)]
        #: Each experiment's records, and all of them together.
        self.of = {
            name: list(
                map(Result, available(runs, train, results, data, device))
            )
            for name, runs in self.declared.items()
        }
        #: Every record in the folder: a claim may need another experiment's.
        self.evidence = load_folder(
            Path(self.folder).expanduser() if self.folder else records.SHIPPED
        )
        self.found = [result for runs in self.of.values() for result in runs]

    def _profile_of(self, name: str) -> str:
        """`paper` leaves alone a profile such as `paper-recogseq`."""
        own = str(experiment(name).grids[0].get("profile"))
        special = self.profile == "paper" and own.startswith("paper-")
        return "" if special else self.profile

    def split(
        self, condition: Callable[[Config], str | None]
    ) -> dict[str, list[Result]]:
        """The records by condition, less those whose condition is None.

        The conditions keep their declared order, whichever are recorded.
        """
        declared = (run for runs in self.declared.values() for run in runs)
        names = dict.fromkeys(condition(run.config) for run in declared)
        conditions = {
            name: [r for r in self.found if condition(r.config) == name]
            for name in names
            if name
        }
        return {name: runs for name, runs in conditions.items() if runs}

    def status(self) -> None:
        """Say how much is recorded, and how to make the rest."""
        wanted = {run.name for runs in self.declared.values() for run in runs}
        have = {run_name(result.config) for result in self.found}
        place = f"`{self.folder}`" if self.folder else "the book"
        if have == wanted:
            chapter.say(
                f"Every run is recorded in {place}: {len(have)} in all."
            )
            return
        count, rest = f"Only {len(have)}", "the rest"
        if not have:
            count, rest = "None", "them"
        verb = "are" if len(have) > 1 else "is"
        commands = "\n".join(
            self._command(name)
            for name, runs in self.declared.items()
            if len(self.of[name]) < len(runs)
        )
        other_way = (
            ", or use the command line and then set `results` to the same "
            f"folder:\n\n```bash\n{commands}\n```"
        )
        chapter.say(
            f"**{count} of the {len(wanted)} runs {verb} recorded in "
            f"{place}.** To make {rest}, run this notebook with `train = True`"
            # A command line cannot say all that `settings` can.
            + ("." if self.settings else other_way)
        )

    def _command(self, name: str) -> str:
        words = ["python", "-m", "cl", "sweep", name]
        profile = self._profile_of(name)
        if profile and profile != experiment(name).grids[0].get("profile"):
            words += ["--profile", profile]
        for flag, values in self.flags.items():
            words += [flag, *values] if values else []
        if name == "costs":  # Workers would slow one another down.
            words += ["--workers", "1"]
        return shlex.join([*words, "--out", self.folder or "results"])

    def verdicts(self, name: str) -> None:
        """Show the verdicts of a chapter's claims, and those that wait."""
        profile = "paper" if self.profile.startswith("paper") else None
        claims = findings.verdicts(self.evidence, profile, name)
        waits = claims.Verdict == findings.NOT_RUN
        if not waits.all():
            chapter.html(cards(claims[~waits]), verdict_caption(claims))
        show_waiting(claims)

    def show_images(self) -> None:
        """Show some images of each sequence, if `data` names a folder."""
        for runs in self.declared.values() if self.data else []:
            plan = replan(runs[0].config)
            tasks = load_benchmark(
                plan.benchmark, plan.settings, self.data
            ).train
            figure, axes = chapter.canvas(3, len(tasks), (8, 3), squeeze=False)
            for number, split in enumerate(tasks):
                axes[0, number].set_title(f"Task {number + 1}")
                images = split.sample(3, seed=0).x.permute(0, 2, 3, 1)
                for ax, image in zip(axes[:, number], images, strict=False):
                    ax.imshow(image, cmap="gray")
            for ax in axes.flat:
                ax.set_axis_off()
            caption = f"Training images of {plan.benchmark}."
            chapter.show(figure, caption, "Three images of each task.")


def show_waiting(claims: pd.DataFrame) -> None:
    """List those of `findings.verdicts` that lack records."""
    waiting = claims[claims.Verdict == findings.NOT_RUN]
    items = [f"- **{n}.** {text}" for n, text in waiting.iloc[:, :2].values]
    if items:
        chapter.say(
            "\n".join(["These tests wait for their records:\n", *items])
        )


def verdict_caption(claims: pd.DataFrame) -> str:
    """What a reader needs in order to read `findings.verdicts`."""
    text = "The survey's findings, in our words."
    judged = claims[~claims.Verdict.isin([findings.NOT_RUN, NOT_TESTED])]
    costs = judged["No."].map(findings.chapter_of) == "costs"
    if len(judged):
        text += (
            " In each plot, the green band holds the values that the claim "
            "needs."
        )
    if not costs.all():
        text += (
            " Effects are in points of test accuracy unless they say "
            "otherwise, ± a 95% interval."
        )
    if costs.any():
        text += " A ratio of timings is taken to be good to a fifth."
    if judged[~costs].Seeds.isin(["1", "2"]).any():
        text += (
            " With fewer than three seeds, the interval is borrowed from "
            "other runs' spread between seeds, and is only a guide."
        )
    return text


def show_summary(results: list[Result]) -> None:
    """Show a table of runs that belong together."""
    frame = tables.summary(results)
    chapter.table(tables.readable(frame), tables.caption(results))


def compare(conditions: tables.Conditions) -> None:
    """Show each method under each condition, and what each one changes."""
    if not conditions:
        return
    everyone = [result for runs in conditions.values() for result in runs]
    caption = f"{tables.caption(everyone)} Forgetting stands in brackets."
    seeds = tables.across(conditions, "seeds").stack()
    if seeds.min() < seeds.max():
        caption += (
            f" An entry has from {seeds.min():.0f} to {seeds.max():.0f} seeds."
        )
    chapter.table(tables.side_by_side(conditions), caption)
    if len(conditions) < 2:
        return
    accuracy = tables.across(conditions)
    forgetting = tables.across(conditions, "forgetting")
    halves = tables.across(conditions, "accuracy_ci")
    measure = "Final average test accuracy (%)"
    chapter.show(
        charts.dots(
            accuracy, measure, labels.setting(everyone), halves=halves
        ),
        "The table's accuracies. The further apart a method's markers, the "
        "more the choice matters to it.",
        f"A row for each method, with a marker for {', '.join(conditions)}.",
    )
    first, *others = conditions
    lines = []
    for other in others:
        falls = (forgetting[other] - forgetting[first]).dropna()
        gains = (accuracy[other] - accuracy[first])[falls.index]
        if len(gains):
            lines.append(f"- From *{first}* to *{other}*, ")
            lines[-1] += _change(gains, falls.mean())
    if lines:
        chapter.say("\n".join(lines))


def _change(gains: pd.Series, fall: float) -> str:
    change = (
        f"changes by {gains.mean():+z.1f} points, and forgetting by "
        f"{fall:+z.1f}."
    )
    if len(gains) == 1:
        return f"the final accuracy of {gains.index[0]} {change}"
    return (
        f"the mean final accuracy of {len(gains)} sequential methods {change} "
        f"The change in accuracy runs from {gains.min():+z.1f} for "
        f"{gains.idxmin()} to {gains.max():+z.1f} for {gains.idxmax()}."
    )


def show_curves(label: str, conditions: tables.Conditions) -> None:
    """Show accuracy over time, with buttons that choose the condition."""
    frames = {name: charts.history(runs) for name, runs in conditions.items()}
    if not frames:
        return
    chapter.slider(
        label,
        frames,
        "The average accuracy on the tasks so far, after each task.",
        "A curve for each method.",
    )


def show_fit(conditions: tables.Conditions, advice: str) -> None:
    """Show how well each run fitted its images, after advice on reading it."""
    if conditions:
        chapter.say(advice)
        everyone = [result for runs in conditions.values() for result in runs]
        chapter.table(
            tables.fit(conditions),
            "Training / validation accuracy in percent, right after learning "
            f"a task: {labels.setting(everyone)}. Joint training is scored "
            "over all classes at once here.",
        )


def _has(name: str, methods: str) -> bool:
    """Whether an experiment runs any of these methods."""
    named = [word for word in chapter.words(methods) if not is_file(word)]
    wanted = {find_method(word).name for word in named}
    own = pd.Series(grid["method"] for grid in experiment(name).grids)
    return not wanted or bool(own.explode().isin(wanted).any())
