"""95% confidence intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from ctpr.interfaces import Array


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"

    def columns(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def proportion(hits: float, count: int) -> Estimate:
    """With Wilson's interval. A trial may be part of a hit, which errs on the wide side."""
    share, z = hits / count, float(stats.norm.ppf(0.975))
    centre = (hits + z**2 / 2) / (count + z**2)
    margin = z * math.sqrt(hits * (1 - share) + z**2 / 4) / (count + z**2)
    low = centre - margin if hits > 0 else 0.0
    high = centre + margin if hits < count else 1.0
    return Estimate(share, low, high)


def mean_share(shares: Sequence[float] | Array) -> Estimate:
    """The mean of independent numbers between 0 and 1, with Student's interval."""
    mean, count = float(np.mean(shares)), len(shares)
    if count < 2:
        return Estimate(mean, 0.0, 1.0)
    margin = _student_margin(shares)
    return Estimate(mean, max(mean - margin, 0.0), min(mean + margin, 1.0))


def crossed_mean(scores: Array, bounds: tuple[float, float] | None = (0, 1)) -> Estimate:
    """The mean of a (salts, values) table, in which both the salts and the values are a sample.

    The margin is the root of a sum of squares: Student's margins for the salts' means and for the
    values' means, and one for what the sample missed. Without the last, the interval has no width
    when all score alike, though a rare salt or value may score anything within the `bounds`.
    NaN marks a pair that was not tried.
    """
    mean, (least, most) = float(np.nanmean(scores)), bounds or (-math.inf, math.inf)
    if min(scores.shape) < 2:
        return Estimate(mean, float(least), float(most))
    margins = [_student_margin(np.nanmean(scores, axis)) for axis in (0, 1)]
    missed = 1 - 0.05 ** (1 / min(scores.shape))  # the share that 1 sample in 20 has none of
    below, above = (missed * (mean - least), missed * (most - mean)) if bounds else (0, 0)
    low, high = mean - math.hypot(*margins, below), mean + math.hypot(*margins, above)
    return Estimate(mean, float(max(low, least)), float(min(high, most)))


def _student_margin(numbers: Sequence[float] | Array) -> float:
    count = len(numbers)
    return float(special.stdtrit(count - 1, 0.975) * np.std(numbers, ddof=1) / np.sqrt(count))


def crossing(xs: Sequence[float], estimates: Sequence[Estimate], level: float) -> Estimate:
    """Where a rising curve, and the edges of its band, first pass a level; infinity if never."""

    def first(ys: Sequence[float]) -> float:
        index = next((i for i, y in enumerate(ys) if y > level), None)
        if not index:
            return np.inf if index is None else xs[0]
        return float(np.interp(level, ys[index - 1 : index + 1], xs[index - 1 : index + 1]))

    values, lows, highs = zip(*estimates, strict=True)
    return Estimate(first(values), first(highs), first(lows))
