import random

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr import testing
from ctpr_plugins.trees import Tree

DECODERS = ["auto", "breadth-first", "feedback", "soft"]
STRUCTURES = ["tree", "binary-tree", "sequence", "graph", "dependency", "json"]


@pytest.mark.slow
@pytest.mark.parametrize("structure", STRUCTURES)
@given(data=st.data())
def test_every_decoder_inverts_every_structure(structure, data):
    """Each value serves all the decoders. test_conformance.py has their full check."""
    value, decoders = data.draw(testing.values(structure)), [*DECODERS, "prediction"]
    small = ctpr.Codec.fit([value], structure, 8, 16)
    size = len(list(small.structure.flatten(value)))
    ample = ctpr.Codec.fit([value], structure, 96, 256 + 128 * size)
    for decoder in decoders:
        result = ample.decode(ample.encode(value), decoder)
        assert result.verified and ample.structure.equal(result.value, value), decoder

    decoder, seed = data.draw(st.sampled_from(decoders)), data.draw(st.integers(0, 99))
    noisy = small.encode(value) + np.random.default_rng(seed).normal(0, seed / 50, small.shape)
    one, other = (small.decode(noisy, decoder, effort=0.005) for _ in range(2))
    assert one.symbols == other.symbols


@pytest.mark.slow
@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("binder", ["tensor", "scrambled", "convolution", "hadamard"])
def test_every_decoder_works_with_every_binder(trees, decoder, binder):
    codec = ctpr.Codec.fit(trees, filler_dim=32, role_dim=256, binder=binder)
    results = codec.decode_batch(codec.encode_batch(trees[:5]), decoder)
    assert [result.value for result in results] == trees[:5]
    assert all(result.verified for result in results)


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_label_works_with_marks_it_was_never_seen_with(codec, decoder):
    tree = Tree("ferry", ["S", Tree("dawn", ["NP", "VP"]), Tree("heron")])
    result = codec.decode(codec.encode(tree), decoder)
    assert result.verified
    assert result.value == tree


@pytest.mark.slow
@given(testing.values("tree"), st.integers(2, 24), st.integers(6, 48))
def test_auto_is_exact_wherever_breadth_first_is(tree, filler_dim, role_dim):
    codec = ctpr.Codec.fit([tree], filler_dim=filler_dim, role_dim=role_dim)
    paper, auto = (codec.decode(codec.encode(tree), d, 0.05) for d in ("breadth-first", "auto"))
    assert auto.value == tree or paper.value != tree


def test_the_ladder_goes_past_the_papers_decoder(trees):
    codec = ctpr.Codec.fit(trees, filler_dim=16, role_dim=96)
    tensor = codec.encode(trees[-1])
    assert not codec.decode(tensor, "breadth-first").verified
    assert codec.decode(tensor).value == trees[-1]


def test_one_symbol_many_times_over():
    tree = Tree("LIST", [Tree("ITEM", [f"w{index % 9}"]) for index in range(90)])
    codec = ctpr.Codec.fit([tree])
    assert codec.decode(codec.encode(tree)).verified


@pytest.mark.parametrize("salt", range(6))
def test_whitening_uncovers_what_a_repeated_label_hides(salt):
    tokens = ["a"] * 60 + list("bcdefghij") * 2
    random.Random(0).shuffle(tokens)
    codec = ctpr.Codec.fit([tokens], "sequence", 24, 64, salt=salt)
    assert codec.decode(codec.encode(tokens), "soft", effort=0.25).verified


@pytest.mark.slow
def test_rare_labels_many_times_over():
    fitted = [Tree("S", [Tree("T1", [f"w{index}"])] * 4) for index in range(900)]
    digits = random.Random(0).choices([f"w{index}" for index in range(890, 899)], k=80)
    tree = Tree("S", [Tree("T1", [digit]) for digit in digits])
    codec = ctpr.Codec.fit(fitted)
    assert codec.decode(codec.encode(tree), "soft").verified


DISTORTIONS = {
    "noise": lambda t: t + np.random.default_rng(0).normal(0, np.sqrt(np.mean(t**2)), t.shape),
    "tenth": lambda t: t / 10,
    "half": lambda t: t / 2,
    "tenfold": lambda t: t * 10,
    "enormous": lambda t: t.astype(float) * 1e100,
    "tiny": lambda t: t * 1e-20,
    "int8": lambda t: np.round(t / np.abs(t).max() * 127).astype(np.int8),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", DISTORTIONS)
def test_a_distorted_tensor_is_guessed_but_not_verified(codec, trees, name):
    results = codec.decode_batch(map(DISTORTIONS[name], codec.encode_batch(trees)))
    assert [result.value for result in results] == trees
    assert not any(result.verified for result in results)


@pytest.mark.parametrize("salt", [0, 1, 3])
def test_feedback_keeps_what_is_under_an_unseen_symbol(trees, salt):
    tree = Tree("S", [trees[0], Tree("dawn", [trees[2]]), trees[3]])  # `dawn` was only ever a leaf
    codec = ctpr.Codec.fit(trees, salt=salt)
    assert codec.decode(codec.encode(tree) / 10, "feedback").value == tree


@pytest.mark.slow
@pytest.mark.parametrize("salt", [3, 8, 13])
def test_soft_decoding_looks_past_a_faint_position(trees, salt):
    tree = Tree("S", trees[:8])
    codec = ctpr.Codec.fit(trees * 20, "tree", 16, 32, binder="scrambled", salt=salt)
    assert codec.decode(codec.encode(tree), "soft", effort=0.1).verified


def test_float16_verifies(codec, trees):
    assert all(r.verified for r in codec.decode_batch(codec.encode_batch(trees).astype(np.float16)))


@pytest.mark.slow
@pytest.mark.parametrize("decoder", [*DECODERS, "prediction"])
@pytest.mark.parametrize("level", [0, 1e-40, 1, 3e38])
def test_any_tensor_ends_with_the_same_unverified_guess(codec, decoder, level):
    tensor = (np.random.default_rng(0).uniform(-1, 1, codec.shape) * level).astype(np.float32)
    one, other = (codec.decode(tensor, decoder, effort=0.02) for _ in range(2))
    assert not one.verified
    assert isinstance(one.value, Tree)
    assert one == other


def test_effort_bounds_the_work(trees):
    codec = ctpr.Codec.fit(trees, filler_dim=16, role_dim=96)
    assert not codec.decode(codec.encode(trees[-1]), effort=1e-4).verified
    for effort in (0, -1, float("nan"), float("inf"), "much"):
        with pytest.raises(ctpr.CtprError, match="effort"):
            codec.decode(codec.encode(trees[0]), effort=effort)


@pytest.mark.slow
def test_pairs_let_a_smaller_tensor_come_back():
    chance, phrases = random.Random(0), [[f"{a}{b}" for b in range(4)] for a in "abcdefghijklmnop"]
    values = [[word for _ in range(15) for word in chance.choice(phrases)] for _ in range(205)]
    codec = ctpr.Codec.fit(values[:200], "sequence", 4, 30)
    without = attrs.evolve(codec.scheme, vocabulary=attrs.evolve(codec.vocabulary, pairs=None))
    tensors = codec.encode_batch(values[200:])
    assert all(result.verified for result in codec.decode_batch(tensors, "soft"))
    assert not ctpr.Codec(without).decode(tensors[0], "soft", effort=0.1).verified


def test_soft_decoding_with_fillers_that_crowd_together():
    noise = np.random.default_rng(0).normal(size=(900, 32))
    vectors = {f"w{index}": 1 + row for index, row in enumerate(noise)}
    codec = ctpr.Codec.fit(
        [list(vectors)[i : i + 30] for i in range(871)], "sequence", vectors=vectors
    )
    assert codec.decode(codec.encode(list(vectors)[::-31]), "soft").verified
