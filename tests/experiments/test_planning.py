import json

import numpy as np
import pytest

import ctpr
from ctpr.experiments import planning
from ctpr.jobs.roundtrip import roundtrip

SENTENCES = [[f"w{(n * step) % 300}" for step in range(1, 3 + n % 40)] for n in range(1, 3001)]


@pytest.fixture
def pretend(monkeypatch):
    """Put a rule in the decoder's place. Returns the list of each (codec, value) that is tried."""

    def install(comes_back):
        tried = []

        def judge(_, codec, value, effort):
            tried.append((codec, value))
            return comes_back(codec.scheme, value)

        monkeypatch.setattr(planning._Trial, "_comes_back", judge)
        return tried

    return install


def numbers(plan):
    return plan.filler_dim * plan.role_dim


@pytest.mark.parametrize("edge", [200, 1000, 50_000])
def test_a_higher_effort_finds_the_smallest_shape(pretend, edge):
    pretend(lambda scheme, _: scheme.size >= edge)
    quick, careful = (
        planning.plan(SENTENCES[:100], structure="sequence", effort=effort) for effort in (1, 6)
    )
    assert edge <= numbers(careful) < numbers(quick) <= 1.5 * edge


def test_a_higher_effort_finds_an_edge_far_below_the_estimate(pretend):
    pretend(lambda scheme, _: scheme.size >= 100)
    plan = planning.plan([list(map(str, range(300)))], structure="sequence", effort=2)
    assert 100 <= numbers(plan) <= 120


def test_a_higher_effort_tries_other_filler_dimensions(pretend):
    pretend(lambda scheme, _: scheme.filler_dim == 6)
    assert planning.plan([["a", "b"]], structure="sequence", effort=3).filler_dim == 6


def test_easy_values_get_a_spot_check_that_finds_their_misses(pretend):
    tried = pretend(lambda scheme, value: scheme.size >= (2000 if len(value) == 7 else 0))
    plan = planning.plan(SENTENCES, structure="sequence")
    assert numbers(plan) >= 2000
    last = [value for codec, value in tried if codec is tried[-1][0]]
    assert 300 <= len(last) < plan.sample / 4


def test_every_value_is_tried_if_all_must_come_back(pretend):
    pretend(lambda scheme, value: value != ["odd"] or scheme.size >= 2000)
    assert numbers(planning.plan([*SENTENCES[:300], ["odd"]], 1, structure="sequence")) >= 2000


def test_the_sample_is_held_out_of_the_counts(pretend):
    tried = pretend(lambda *_: True)
    planning.plan([["a", f"w{n}"] for n in range(1000)], 0.9, structure="sequence")
    codec, value = tried[-1]
    vocabulary = codec.scheme.vocabulary
    assert sum(vocabulary.counts.values()) == sum(vocabulary.pairs.counts.values()) == 2 * 600
    assert {vocabulary.counts[word, 0] for _, (_, word) in tried} == {0}
    assert codec.encode(value).any()


def test_repeats_get_longer_roles_and_then_the_scrambled_binder(pretend):
    pretend(lambda *_: True)
    varied, some, many = (
        planning.plan(
            [["a"] * repeats + list(map(str, range(1000 - repeats)))], structure="sequence"
        )
        for repeats in (1, 70, 1000)
    )
    assert [plan.binder for plan in (varied, some, many)] == ["tensor", "tensor", "scrambled"]
    assert some.role_dim / some.filler_dim > 2 * varied.role_dim / varied.filler_dim


def test_large_values_get_few_trials(pretend):
    pretend(lambda scheme, _: scheme.size >= 30_000)
    trials = []
    values = [[f"w{n % 500}" for n in range(10_000)]]
    plan = planning.plan(values, structure="sequence", progress=trials.append)
    assert plan.binder == "scrambled"
    assert 30_000 <= numbers(plan) <= 45_000
    assert len(trials) <= 8


def test_it_says_when_no_size_passes(pretend):
    pretend(lambda *_: False)
    with pytest.raises(ctpr.CtprError, match="no tensor of up to"):
        planning.plan([["a", "b"]], structure="sequence")


@pytest.mark.parametrize("effort", [0, -1, float("nan"), "high"])
def test_a_bad_effort_is_refused(effort):
    with pytest.raises(ctpr.CtprError, match="effort"):
        planning.plan([["a"]], structure="sequence", effort=effort)


def test_a_labeler_that_cannot_be_decoded_is_refused():
    with pytest.raises(ctpr.CtprError, match="looks at context"):
        planning.plan([["a"]], structure="sequence", labeler="bag")


@pytest.mark.slow
def test_a_plan_holds_on_fresh_data_and_is_not_wasteful():
    random = np.random.default_rng(0)
    values = [
        [f"w{n}" for n in random.integers(200, size=random.integers(3, 14))] for _ in range(1500)
    ]
    plan = planning.plan(values[:1000], 0.9, structure="sequence")
    assert plan.bytes == 4 * plan.filler_dim * plan.role_dim

    def share(role_dim, count):
        codec = ctpr.Codec.fit(values, "sequence", plan.filler_dim, role_dim, binder=plan.binder)
        return np.mean([each.exact for each in roundtrip(codec, values[-count:], effort=0.1)])

    assert share(plan.role_dim, 100) >= 0.9
    assert share(plan.role_dim // 3, 15) < 0.9  # few, since each miss uses all of its effort


@pytest.mark.slow
def test_plan_from_the_command_line(cli, sample):
    small = [sample, "--max-size", 25]
    plan = json.loads(cli("plan", *small, "--json").stdout)
    shape = ["--filler-dim", plan["filler_dim"], "--role-dim", plan["role_dim"]]
    cli("roundtrip", *small, *shape, "--binder", plan["binder"])
    cli("plan", sample, "--exact", 99, status=2)


def test_a_filler_dimension_is_kept(cli, sample, pretend):
    pretend(lambda scheme, _: scheme.size >= 2000)
    assert json.loads(cli("plan", sample, "--json", "--filler-dim", 50).stdout)["filler_dim"] == 50
