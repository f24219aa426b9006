"""A wrong value is never verified."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr import testing
from ctpr_plugins.sequences.structure import Sequences
from ctpr_plugins.trees import Tree


@given(
    st.lists(testing.values("tree"), min_size=1, max_size=3),
    st.integers(1, 8),
    st.integers(1, 32),
    st.sampled_from(["box-muller", "rademacher"]),
    st.sampled_from(["tensor", "scrambled", "convolution", "hadamard"]),
    st.sampled_from([np.float32, np.float16]),
)
def test_at_starved_dimensions(trees, filler_dim, role_dim, sampler, binder, dtype):
    codec = ctpr.Codec.fit(trees, "tree", filler_dim, role_dim, sampler=sampler, binder=binder)
    results = codec.decode_batch(codec.encode_batch(trees).astype(dtype), effort=0.01)
    assert all(r.value == tree or not r.verified for r, tree in zip(results, trees, strict=True))


class Insists:
    """A decoder that proposes one value, whatever the tensor."""

    name = "insists"

    def __init__(self, value):
        self.value = value

    def decode(self, searches):
        for search in searches:
            book = search.codebook
            positions, symbols = book.number(list(book.scheme.structure.flatten(self.value)))
            search.propose(dict(zip(positions, symbols, strict=True)))


@pytest.mark.parametrize("binder", ["tensor", "scrambled", "convolution", "hadamard"])
@pytest.mark.parametrize("sampler", ["box-muller", "rademacher"])
@pytest.mark.parametrize(
    "shape", [(1, 64), (2, 64), (40, 1), (40, 2), (40, 4), (2, 3), (1, 7), (2, 8)]
)
def test_no_rival_with_nearly_the_same_tensor_is_verified(binder, sampler, shape):
    values = [list(each) for size in range(1, 8) for each in itertools.product("ab", repeat=size)]
    codec = ctpr.Codec.fit(values, "sequence", *shape, binder=binder, sampler=sampler)
    tensors = codec.encode_batch(values)
    flat = tensors.reshape(len(values), -1)
    distances = np.linalg.norm(flat[:, None] - flat, axis=2) + 9 * np.eye(len(values))
    for truth in np.argsort(distances.min(axis=1))[:20]:
        assert not codec.decode(tensors[truth], Insists(values[distances[truth].argmin()])).verified


@pytest.mark.parametrize("gap", [0, 1e-7, 1e-5])
def test_words_with_the_same_vector(gap):
    base, other = np.random.default_rng(0).normal(size=(2, 50))
    vectors = {"couch": base, "sofa": 2 * base + gap * other, "lamp": other}
    codec = ctpr.Codec.fit([list(vectors)], "sequence", vectors=vectors)
    for word in ("couch", "sofa"):
        assert not codec.decode(codec.encode(["lamp", word])).verified
    assert codec.decode(codec.encode(["lamp"])).verified


def test_words_with_close_vectors_are_told_apart():
    random = np.random.default_rng(0)
    vectors = {f"w{i}": 1 + 0.05 * random.normal(size=50) for i in range(300)}
    sentences = [list(random.choice(list(vectors), 20).tolist()) for _ in range(30)]
    codec = ctpr.Codec.fit(sentences, "sequence", vectors=vectors)
    results = codec.decode_batch(codec.encode_batch(sentences))
    assert [result.value for result in results] == sentences
    assert all(result.verified for result in results)


def test_a_labeler_that_collides():
    class Depth:
        name = "depth"

        def label(self, position):
            return str(len(position))

    tree, rival = Tree("S", ["a", "b", "c"]), Tree("S", ["b", "a", "c"])
    codec = ctpr.Codec.fit([tree], labeler=Depth())
    result = codec.decode(codec.encode(tree), Insists(rival))
    assert result.residual < 1e-5
    assert not result.verified


def test_a_structure_that_builds_another_value():
    class Forgetful(Sequences):
        def build(self, symbols):
            return super().build(symbols)[1:]

    codec = ctpr.Codec.fit([["a", "b"]], Forgetful())
    assert not codec.decode(codec.encode(["a", "b"])).verified
