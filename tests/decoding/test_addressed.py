"""A structure that lists its candidates, written as an outside plugin would."""

import pickle
import random
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr.errors import LimitError, PluginError, StructureError
from ctpr.kit import AddressedStructure, labels


class Entities(AddressedStructure):
    """A value is (words, {(start, end): kind}). It has only what it must."""

    name = "entities"

    def place(self, value):
        words, kinds = value
        return [*enumerate(words), *kinds.items()]

    def candidates(self, placed):
        count = sum(isinstance(position, int) for position in placed)
        return [*range(count + 1), *combinations(range(count + 1), 2)]

    def assemble(self, placed):
        words = [placed[i] for i in sorted(p for p in placed if isinstance(p, int))]
        return words, {p: kind for p, kind in placed.items() if isinstance(p, tuple)}


class Kinded(Entities):
    def kind(self, position):
        return "word" if isinstance(position, int) else "entity"

    def word_position(self, index):
        return index


VALUE = (["Ada", "met", "Alan", "Turing"], {(0, 1): "PER", (2, 4): "PER"})
OTHER = (["Ada", "met", "Alan", "Turing"], {(0, 1): "PER", (2, 3): "ORG"})


@pytest.fixture(scope="module")
def small():
    return ctpr.Codec.fit([VALUE, OTHER], Kinded(), 48, 192)


def sentence(chance, length):
    words = [f"w{int(chance.paretovariate(0.4)) % 3000}" for _ in range(length)]
    spans = chance.sample(list(combinations(range(length + 1), 2)), length)
    return words, {span: chance.choice(["A", "A", "B", "C"]) for span in spans}


@pytest.mark.parametrize("structure", [Entities(), Kinded()])
@pytest.mark.parametrize("length", [0, 1, 7, 50])
def test_values_come_back(structure, length):
    chance = random.Random(length)
    value = sentence(chance, length)
    fitted = ctpr.Codec.fit([sentence(chance, 20) for _ in range(200)], structure, 48, 192)
    codec = fitted.extend([value])
    result = codec.decode(codec.encode(value))
    assert result.verified and result.value == value
    assert codec.scheme.binder.name == "scrambled"


@pytest.mark.parametrize("binder", ["tensor", "hadamard", "convolution"])
def test_other_binders(binder):
    codec = ctpr.Codec.fit([VALUE], Kinded(), 32, 96, binder=binder)
    assert codec.decode(codec.encode(VALUE)).verified


def test_the_order_of_the_pairs_changes_nothing(small):
    backwards = (VALUE[0], dict(reversed(VALUE[1].items())))
    assert np.array_equal(small.encode(VALUE), small.encode(backwards))


def test_a_label_that_is_new_to_its_kind(small):
    odd = (["PER", "met"], {(0, 2): "Ada"})
    assert small.decode(small.encode(odd)).verified
    assert small.decode(small.encode(odd), words=odd[0]).verified


@given(st.lists(labels(), max_size=4), labels())
def test_an_open_vocabulary(words, kind):
    codec = ctpr.Codec.fit([VALUE], Kinded(), 48, 192, open_vocabulary=True)
    value = (words, {(0, len(words)): kind} if words else {})
    for given_words in None, words:
        result = codec.decode(codec.encode(value), words=given_words)
        assert result.verified and result.value == value


@given(st.integers(1, 6), st.integers(1, 24), st.integers(0, 99))
def test_nothing_wrong_is_verified_at_starved_dimensions(filler_dim, role_dim, seed):
    value = sentence(random.Random(seed), 4)
    codec = ctpr.Codec.fit([value], Kinded(), filler_dim, role_dim)
    result = codec.decode(codec.encode(value), effort=0.01)
    assert result.value == value or not result.verified


@pytest.mark.parametrize("scale", [1e-20, 0.1, 0.6, 1.5, 10])
@pytest.mark.parametrize("words", [None, VALUE[0]])
def test_scale_and_noise(small, scale, words):
    noisy = small.encode(VALUE) + np.random.default_rng(0).normal(0, 0.03, small.shape)
    result = small.decode(scale * noisy, words=words)
    assert (result.value, result.verified) == (VALUE, False)


@pytest.mark.parametrize("words", [None, VALUE[0]])
def test_a_prediction_has_its_chances_as_confidence(small, words):
    result = small.decode(0.7 * small.encode(VALUE) + 0.3 * small.encode(OTHER), words=words)
    chances = {at: c for (_, at), c in zip(result.symbols, result.confidence, strict=True)}
    assert result.value == VALUE and chances[0, 1] > 0.75 > chances[2, 4] > 0.5


def test_the_words_may_be_new_or_absent_from_the_tensor(small):
    words = ["Grace", "met", "Edsger", "Dijkstra"]
    tensor = small.extend([(words, {})]).encode((words, VALUE[1]))
    assert small.decode(tensor, words=words).value == (words, VALUE[1])
    bare = small.encode(VALUE) - small.encode((VALUE[0], {}))
    assert small.decode(bare, words=words).value == (words, VALUE[1])
    assert small.decode(small.encode(VALUE), words=["Ada", "met"]).value[0] == ["Ada", "met"]


def test_queries_and_edits(small):
    tensor = small.encode(VALUE)
    assert (small.query(tensor, (2, 4)).label, small.query(tensor, "2,4").verified) == ("PER", True)
    assert small.query(tensor, (1, 2)).empty
    assert small.query(tensor, 1, exact=False).label == "met"
    edited = small.replace_label(tensor, (2, 4), "ORG")
    assert np.array_equal(edited, small.encode((VALUE[0], {(0, 1): "PER", (2, 4): "ORG"})))


def test_kinds_are_saved(small, tmp_path):
    small.save(tmp_path / "codec.json")
    loaded = ctpr.Codec.load(tmp_path / "codec.json", structure=Kinded())
    assert loaded.vocabulary.kinds["entity"] == {"PER": 3, "ORG": 1}
    assert loaded == small == pickle.loads(pickle.dumps(small))


def test_what_cannot_apply_is_refused_by_name(small):
    tensor = small.encode(VALUE)
    with pytest.raises(PluginError, match=r"soft .* entities"):
        small.decode(tensor, "soft")
    with pytest.raises(PluginError, match=r"orthogonal .* entities"):
        ctpr.Codec.fit([VALUE], Entities(), roles="orthogonal")
    with pytest.raises(StructureError, match="entities has no subtrees"):
        small.part(tensor, (0, 1))
    with pytest.raises(StructureError, match="entities has no words"):
        ctpr.Codec.fit([VALUE], Entities()).decode(np.zeros((150, 200)), words=["a"])
    with pytest.raises(LimitError, match="words"):
        small.decode(tensor, words=["Ada"] * 301)


@pytest.mark.parametrize("level", [0, 1e-40, 1, 3e38])
def test_any_tensor_gets_a_result(small, level):
    tensor = (np.random.default_rng(0).uniform(-1, 1, small.shape) * level).astype(np.float32)
    result = small.decode(tensor, effort=0.02)
    assert result.verified == (level == 0) and len(result.confidence) == len(result.symbols)
