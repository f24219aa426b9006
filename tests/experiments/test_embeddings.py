import pickle

import numpy as np
import pytest

from ctpr.encoding.scheme import Scheme
from ctpr.experiments import Decomposition, decompose
from ctpr.experiments.decomposing.embeddings import loud_rows
from ctpr.experiments.decomposing.samples import BoundValues

BAG = {"structure": "sequence", "labeler": "bag"}


def planted(sizes=(3,) * 500, lengths=(1,) * 30, offset=0, width=32):
    """Values, and the sums of their words' vectors."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(len(lengths), width)) * np.array(lengths)[:, None] + offset
    rows = [rng.choice(len(table), size) for size in sizes]
    return [list(map(str, row)) for row in rows], np.array([table[row].sum(0) for row in rows])


def loud(values, states):
    bindings = BoundValues.of(Scheme.choose(**BAG), values)
    groups = np.unique([" ".join(value) for value in values], return_inverse=True)[1]
    return np.flatnonzero(loud_rows([states], bindings, groups)).tolist()


def test_a_fit_is_the_same_as_without_its_loud_rows(tmp_path):
    values, states = planted()
    clean = decompose(values[1:], states[1:], **BAG)
    states[0, 5] = 100 * np.linalg.norm(states[0])
    decompose(values, states, **BAG).save(tmp_path / "fit")
    fit = Decomposition.load(tmp_path / "fit")
    assert (fit.left_out, clean.left_out) == ([0], [])
    assert pickle.loads(pickle.dumps(fit)).left_out == [0]
    assert fit.r2 == clean.r2 > 0.999
    assert np.array_equal(fit.predict(values), clean.predict(values))


@pytest.mark.parametrize("times", [[10], [1e200], [100] * 5, np.geomspace(20, 1e4, 40), [50] * 100])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-300, 0), (1, 1e9)])
def test_loud_rows_are_found_in_any_units(times, scale, offset):
    values, states = planted()
    states[: len(times), 0] = np.array(times) * np.linalg.norm(states, axis=1).mean()
    assert loud(values, states * scale + offset) == list(range(len(times)))


def test_first_states_are_loud_though_their_words_are_in_few_other_values():
    values, states = planted()
    firsts = [["only here"], *[["0"]] * 300, ["1"]]
    assert loud(firsts + values, np.vstack([np.full((302, 32), 100), states])) == list(range(302))


@pytest.mark.parametrize(
    "settings",
    [
        {"sizes": [3] * 495 + [3000] * 5},
        {"sizes": [3] * 490 + [1] * 5 + [40] * 5, "offset": 100},
        {"sizes": np.random.default_rng(0).zipf(2, 500)},
        {"lengths": [100] + [1] * 99},
        {"lengths": np.random.default_rng(0).lognormal(0, 1.5, 100)},
        {"lengths": np.random.default_rng(0).lognormal(0, 1, 5000), "sizes": [1] * 500},
        {"width": 1},
    ],
)
def test_honest_heavy_tails_lose_no_rows(settings):
    assert loud(*planted(**settings)) == []


def test_a_pretrained_vector_far_longer_than_the_rest_spoils_no_score():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(200, 16))
    values = [[str(index)] for index in range(200)]
    # A network that normalises hears no more of a word whose pieces add up to a long vector.
    vectors = {str(i): row * (1 if i % 25 else 60) for i, row in enumerate(table)}
    fit = decompose(values, table, vectors=vectors, **BAG)
    assert fit.r2 > 0.8 and fit.left_out == []
