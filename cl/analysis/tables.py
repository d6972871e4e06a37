"""Tables of results, a row for each setting."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import pandas as pd
from scipy.stats import spearmanr

from cl.analysis import labels, published
from cl.analysis.stats import interval
from cl.runs.result import Result

#: The runs under each condition of an experiment, such as each network.
Conditions = Mapping[str, Sequence[Result]]


def summary(results: Iterable[Result]) -> pd.DataFrame:
    """Means over seeds and the half-widths of their 95% intervals.

    Published figures stand beside them, with their forgetting converted
    from a mean over T tasks to ours, over T - 1.
    """
    rows = []
    for label, seeds in labels.by_setting(results).items():
        config, tasks = seeds[0].config, len(seeds[0].accuracy)
        row = {"method": label, "seeds": len(seeds)}
        measures: dict[str, Sequence[float | None]] = {
            "accuracy": [r.average_accuracy for r in seeds],
            "forgetting": [r.forgetting for r in seeds],
            "learned": [r.learning_accuracy for r in seeds],
            "overall": [r.overall_accuracy for r in seeds],
            "incremental": [r.incremental_accuracy for r in seeds],
            "task_given": [r.task_given_accuracy for r in seeds],
        }
        for name, values in measures.items():
            known = [value for value in values if value is not None]
            pair = (
                interval(known) if len(known) == len(seeds) else (None, None)
            )
            row[name], row[f"{name}_ci"] = pair
        row["published"] = row["published_forgetting"] = None
        for table in (published.hsu, published.van_de_ven):
            if (theirs := table(config)) is not None:
                row["published"] = theirs.accuracy
        if (theirs := published.survey(config)) is not None:
            row["published"] = theirs.accuracy
            row["published_forgetting"] = (
                theirs.forgetting * tasks / (tasks - 1)
            )
        rows.append(row)
    frame = pd.DataFrame(rows).set_index("method").astype(float)
    frame = frame.sort_values("accuracy", ascending=False)
    return frame.astype({"seeds": int}).reset_index()


def readable(frame: pd.DataFrame) -> pd.DataFrame:
    """A `summary` as text, in the survey's form: accuracy (forgetting)."""
    rows = [
        {
            "Method": row["method"],
            "Seeds": row["seeds"],
            "Accuracy (forgetting)": _ours(row),
            "When learned": _number(row["learned"]),
            "All images": _number(row["overall"]),
            "Published": _theirs(row),
        }
        for row in frame.to_dict("records")
    ]
    unused = [] if frame.published.notna().any() else ["Published"]
    if not (frame.overall - frame.accuracy).abs().max() >= 1:
        unused.append("All images")  # Tasks of like size make it the same.
    return pd.DataFrame(rows).drop(columns=unused)


def caption(results: Sequence[Result]) -> str:
    """What a reader needs in order to read a `readable` table."""
    changed = labels.unlabelled(results)
    text = (
        "Test accuracy in percent, as a mean over T = "
        f"{len(results[0].accuracy)} tasks: {labels.setting(results)}"
        f"{changed and f', with {changed}'}. Forgetting is a mean over T - 1 "
        "tasks."
    )
    if any(len(seeds) > 1 for seeds in labels.by_setting(results).values()):
        text += " ± is a 95% interval over seeds."
    else:
        text += " One seed."
    if labels.mixed_precision(results):
        text += (
            " Some runs trained in bfloat16 and others in float32, so one "
            "seed need not give one start."
        )
    if any(published.hsu(r.config) is not None for r in results):
        return f"{text} Published: {published.HSU_SOURCE}."
    if any(published.van_de_ven(r.config) is not None for r in results):
        return f"{text} Published: {published.VAN_DE_VEN_SOURCE}."
    if any(published.survey(r.config) is not None for r in results):
        source = published.SURVEY_SOURCE
        return f"{text} Published: {source}; forgetting rescaled to T - 1."
    return text


def rank_correlation(frame: pd.DataFrame) -> tuple[float, int] | None:
    """Spearman's ρ between our and published accuracies, and its count."""
    both = frame.dropna(subset="published")
    if both.published.nunique() < 3 or both.accuracy.nunique() < 2:
        return None
    return float(spearmanr(both.accuracy, both.published)[0]), len(both)


def mean_gap(frame: pd.DataFrame) -> float:
    """The mean distance between our and published accuracies, in points."""
    return float((frame.accuracy - frame.published).abs().mean())


def main_rows(results: Sequence[Result]) -> list[Result]:
    """The runs that depart least from their profile, but for their memory.

    Variants of a row, such as other task orders, would count it twice.
    """
    counts = [
        len(labels.changes(r.config).keys() - {"memory"}) for r in results
    ]
    fewest: dict[str, int] = {}
    for result, count in zip(results, counts, strict=True):
        method = result.config["method"]
        fewest[method] = min(count, fewest.get(method, count))
    return [
        result
        for result, count in zip(results, counts, strict=True)
        if count == fewest[result.config["method"]]
    ]


def costs(results: Iterable[Result]) -> pd.DataFrame:
    """What each setting took, as a mean over seeds."""
    columns = {
        "Training, s": ("train_seconds", 1),
        "Testing, s": ("test_seconds", 1),
        "Peak memory, MB": ("peak_memory_bytes", 1e6),
        "Stored, MB": ("stored_bytes", 1e6),
    }
    return pd.DataFrame(
        {"Method": label}
        | {
            title: fmean(r.record["cost"][key] for r in seeds) / unit
            for title, (key, unit) in columns.items()
        }
        for label, seeds in labels.by_setting(results).items()
        if all("cost" in result.record for result in seeds)
    )


def across(conditions: Conditions, measure: str = "accuracy") -> pd.DataFrame:
    """One column of `summary`: a row a method, and a column a condition."""
    columns = {
        name: summary(results).set_index("method")[measure]
        for name, results in conditions.items()
    }
    return pd.concat(columns, axis=1)


def side_by_side(conditions: Conditions) -> pd.DataFrame:
    """Accuracy (forgetting) as text, with the survey's where it has any."""
    columns = {}
    for name, results in conditions.items():
        frame = summary(results).set_index("method")
        columns[name] = frame.apply(_ours, axis=1)
        if frame.published.notna().any():
            columns[f"{name}, published"] = frame.apply(_theirs, axis=1)
    return _by_method(columns)


def fit(conditions: Conditions) -> pd.DataFrame:
    """Training / validation accuracy right after learning, as text."""

    def both(seeds: list[Result]) -> str:
        notes = [task for result in seeds for task in result.record["tasks"]]
        keys = "train_accuracy", "validation_accuracy"
        return " / ".join(f"{fmean(n[k] for n in notes):.0f}" for k in keys)

    return _by_method(
        {
            name: pd.Series(
                {k: both(v) for k, v in labels.by_setting(results).items()}
            )
            for name, results in conditions.items()
        }
    )


def survey(**wanted: str) -> pd.DataFrame:
    """`published.survey_rows`, each under its method's title."""
    return titled(published.survey_rows(**wanted))


def survey_learned(rows: pd.DataFrame) -> pd.Series:
    """The accuracy on a task just learned, for each row of `survey`."""
    tasks = rows.benchmark.map(published.TASKS)
    # Forgetting leaves out the last task, and accuracy does not.
    return rows.accuracy + rows.forgetting * (tasks - 1) / tasks


def titled(rows: pd.DataFrame) -> pd.DataFrame:
    """Index published rows by their method's title, and its memory."""
    names = rows.method.map(labels.title)
    if "memory" in rows:
        names += rows.memory.map(lambda k: f" ({k:,.0f})" if k > 0 else "")
    return rows.set_index(names.rename("Method"))


def gap_closed(accuracy: pd.Series) -> pd.Series:
    """Accuracies on a scale on which Finetuning is 0 and Joint is 100.

    It is empty unless both are there, and Joint is the better.
    """
    low, high = accuracy.reindex(["Finetuning", "Joint"])
    if not high > low:
        return accuracy[:0]
    return 100 * (accuracy.drop(["Finetuning", "Joint"]) - low) / (high - low)


def csv(frame: pd.DataFrame) -> str:
    """A leading quote stops a spreadsheet from running a name as a formula."""
    safe = frame.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, float_format="%.3f", lineterminator="\n")


def _by_method(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    frame = pd.concat(columns, axis=1).fillna("–")
    return frame.rename_axis("Method").reset_index()


def _ours(row: Any) -> str:
    return _pair(
        _number(row["accuracy"], row["accuracy_ci"]),
        _number(row["forgetting"], row["forgetting_ci"]),
    )


def _theirs(row: Any) -> str:
    return _pair(
        _number(row["published"]), _number(row["published_forgetting"])
    )


def _number(mean: float, half: float = float("nan")) -> str:
    text = "–" if pd.isna(mean) else f"{mean:z.1f}"
    return text if pd.isna(half) else f"{text} ± {half:.1f}"


def _pair(accuracy: str, forgetting: str) -> str:
    return accuracy if forgetting == "–" else f"{accuracy} ({forgetting})"
