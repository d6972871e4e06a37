"""Uncertainty over seeds."""

from collections.abc import Sequence
from statistics import fmean, variance

from scipy import stats


def interval(values: Sequence[float]) -> tuple[float, float | None]:
    """The mean, and half the width of its 95% interval (Student's t)."""
    if len(values) < 2:
        return fmean(values), None
    quantile = stats.t.ppf(0.975, len(values) - 1)
    return fmean(values), float(quantile * stats.sem(values))


def pooled(groups: Sequence[Sequence[float]]) -> tuple[float, int] | None:
    """The standard deviation within groups, and its degrees of freedom."""
    repeated = [group for group in groups if len(group) > 1]
    if not repeated:
        return None
    freedom = sum(len(group) - 1 for group in repeated)
    squares = sum((len(group) - 1) * variance(group) for group in repeated)
    return (squares / freedom) ** 0.5, freedom
