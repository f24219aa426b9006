"""95% confidence intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from ctpr.interfaces import Array


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def proportion(hits: int, count: int) -> Estimate:
    """With Wilson's interval."""
    interval = stats.binomtest(hits, count).proportion_ci(method="wilson")
    return Estimate(hits / count, float(interval.low), float(interval.high))


def mean_share(shares: Sequence[float] | Array) -> Estimate:
    """The mean of independent numbers between 0 and 1, with Student's interval."""
    mean, count = float(np.mean(shares)), len(shares)
    if count < 2:
        return Estimate(mean, 0.0, 1.0)
    margin = float(stats.t.ppf(0.975, count - 1) * np.std(shares, ddof=1) / np.sqrt(count))
    return Estimate(mean, max(mean - margin, 0.0), min(mean + margin, 1.0))


def crossing(xs: Sequence[float], estimates: Sequence[Estimate], level: float) -> Estimate:
    """Where a rising curve, and the edges of its band, first pass a level; infinity if never."""

    def first(ys: Sequence[float]) -> float:
        index = next((i for i, y in enumerate(ys) if y > level), None)
        if not index:
            return np.inf if index is None else xs[0]
        return float(np.interp(level, ys[index - 1 : index + 1], xs[index - 1 : index + 1]))

    values, lows, highs = zip(*estimates, strict=True)
    return Estimate(first(values), first(highs), first(lows))
