import math

import numpy as np
import pytest

from ctpr.experiments.ablation import schedule
from ctpr.experiments.intervals import Estimate, crossed_mean, crossing, mean_share, proportion


def test_intervals():
    assert proportion(8, 10) == pytest.approx((0.8, 0.490, 0.943), abs=1e-3)
    assert mean_share([0.4, 0.5, 0.6]) == pytest.approx((0.5, 0.2516, 0.7484), abs=1e-4)
    curve = [Estimate(0, 0, 0), Estimate(0.2, 0.05, 0.4)]
    assert crossing([1, 2], curve, 0.1) == (1.5, 1.25, math.inf)


def test_neither_many_values_nor_many_salts_make_up_for_few_of_the_other():
    for shape in [(4, 500), (500, 4)]:
        assert crossed_mean(np.ones(shape)) == pytest.approx((1, 0.05**0.25, 1))
    assert crossed_mean(np.ones((1, 500))) == (1, 0, 1)


def test_many_of_both_narrow_an_interval():
    _, low, high = crossed_mean(np.random.default_rng(0).integers(0, 2, (200, 200)))
    assert 0.48 < low < 0.5 < high < 0.52


@pytest.mark.parametrize("design", [(None, 50), (12, 12)])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("bad", [0.02, 0.1, 0.3, 0.5, 0.98])
def test_intervals_cover_the_truth_when_some_salts_or_values_are_bad(design, axis, bad):
    random, others = np.random.default_rng(0), np.where(schedule(*design), 1, np.nan)
    sound = np.expand_dims(random.random((200, others.shape[1 - axis])) >= bad, 1 + axis)
    runs = (sound & (random.random((200, *others.shape)) < 0.98)) * others
    truth = (1 - bad) * 0.98
    means = [crossed_mean(run) for run in runs]
    differences = [crossed_mean(run - others, (-1, 1)) for run in runs]
    assert np.mean([low <= truth <= high for _, low, high in means]) >= 0.93
    assert np.mean([low <= truth - 1 <= high for _, low, high in differences]) >= 0.93
