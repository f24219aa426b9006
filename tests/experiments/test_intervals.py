import math

import numpy as np
import pytest
from scipy import stats

from ctpr.experiments.intervals import (
    Estimate,
    crossing,
    mean_share,
    proportion,
    repeated_mean,
    repeated_proportion,
)


def test_intervals():
    assert proportion(8, 10) == pytest.approx((0.8, 0.490, 0.943), abs=1e-3)
    assert mean_share([0.4, 0.5, 0.6]) == pytest.approx((0.5, 0.2516, 0.7484), abs=1e-4)
    curve = [Estimate(0, 0, 0), Estimate(0.2, 0.05, 0.4)]
    assert crossing([1, 2], curve, 0.1) == (1.5, 1.25, math.inf)


@pytest.mark.parametrize("hits", [0, 1, 13, 20])
def test_more_salts_of_the_same_outcomes_do_not_narrow_an_interval(hits):
    once = np.array([np.arange(20) < hits], float)
    tenfold = once.repeat(10, axis=0)
    wilson = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert repeated_proportion(once) == pytest.approx((hits / 20, *wilson))
    assert repeated_proportion(tenfold) == pytest.approx(repeated_proportion(once))
    assert repeated_mean(tenfold) == pytest.approx(repeated_mean(once))
    assert repeated_mean(once).high - repeated_mean(once).low > 0.15


def test_intervals_cover_the_truth_when_values_differ_in_difficulty():
    random = np.random.default_rng(0)
    chances = random.beta(0.18, 0.02, (200, 1, 30))  # their mean is 0.9, and most are near 0 or 1
    runs = (random.random((200, 3, 30)) < chances).astype(float)
    for estimate in (repeated_proportion, repeated_mean):
        assert np.mean([low <= 0.9 <= high for _, low, high in map(estimate, runs)]) > 0.92
