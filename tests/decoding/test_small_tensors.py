"""`soft` is quick on small tensors and on hopeless ones, and a batch changes no result."""

import random

import numpy as np
import pytest

import ctpr
from ctpr.decoding.methods import auto
from ctpr.decoding.methods.soft import decoder as soft
from ctpr_plugins.trees import Tree

CHANCE = random.Random(0)


def phrase(label):
    numbers = [min(int(CHANCE.paretovariate(0.4)), 999) for _ in range(CHANCE.randint(1, 4))]
    return Tree(label, [Tree(f"T{number % 7}", [f"w{number}"]) for number in numbers])


def sentence(clauses):
    return Tree("S", [Tree("VP", [phrase("VP"), phrase("NP")]) for _ in range(clauses)])


FITTED = [sentence(CHANCE.randint(1, 6)) for _ in range(300)]
FITTED += [Tree("S", [Tree(f"T{number % 7}", [f"w{number}"])]) for number in range(1000)]
UNSEEN = [sentence(6) for _ in range(8)]


@pytest.fixture(autouse=True)
def same_draws():
    """A test's trees must not depend on which tests its process ran before."""
    CHANCE.seed(1)


@pytest.fixture
def rounds(monkeypatch):
    """The number of candidates in each round of `soft`."""
    counts, make = [], soft.Round

    def counted(search, tensor, beliefs, tactics):
        counts.append(len(beliefs.positions))
        return make(search, tensor, beliefs, tactics)

    monkeypatch.setattr(soft, "Round", counted)
    return counts


@pytest.mark.parametrize("shape", [(8, 128), (16, 64)])
def test_a_small_tensor_takes_a_few_rounds_and_nothing_slower(shape, rounds, monkeypatch):
    monkeypatch.setattr(auto, "feed_back", lambda *_: pytest.fail("it went on"))
    codec = ctpr.Codec.fit(FITTED, "tree", *shape)
    results = codec.decode_batch(codec.encode_batch(UNSEEN))
    assert [result.value for result in results if result.verified] == UNSEEN
    assert len(rounds) <= 5 * len(UNSEEN)


def test_what_is_light_or_no_encoding_gets_no_hasty_round(rounds, monkeypatch):
    monkeypatch.setattr(auto, "persist", lambda _: None)
    codec = ctpr.Codec.fit(FITTED, "tree", 8, 128)
    light = [tree for tree in FITTED if tree.size < 24][:20]
    assert all(result.verified for result in codec.decode_batch(codec.encode_batch(light)))
    codec.decode(3 * codec.encode(sentence(1)))
    assert not rounds


@pytest.mark.parametrize(("shape", "tree"), [((8, 128), FITTED[-1]), ((12, 256), UNSEEN[0])])
def test_a_sparse_or_larger_tensor_does_not_wait_for_the_grammar(shape, tree, monkeypatch):
    monkeypatch.setattr(soft, "_load", lambda *_: pytest.fail("it did"))
    codec = ctpr.Codec.fit(FITTED, "tree", *shape)
    assert codec.decode(codec.encode(tree)).verified


@pytest.mark.slow
@pytest.mark.parametrize("binder", ["tensor", "scrambled"])
def test_a_result_does_not_depend_on_its_batch(binder):
    """Noisy and overfull tensors take many rounds, over which a last bit would grow."""
    codec = ctpr.Codec.fit(FITTED, "tree", 8, 64, binder=binder)
    clean = codec.encode_batch([sentence(clauses) for clauses in (1, 2, 4, 12)])
    noisy = clean + np.random.default_rng(0).normal(0, 0.15, clean.shape)
    tensors = [*clean, *noisy, 2.5 * clean[1], (clean[1] + clean[2]) / 2]

    def outcomes(batch):
        results = ctpr.Codec(codec.scheme).decode_batch(batch, effort=0.01)
        return [(r.value, r.verified, r.residual, list(r.confidence)) for r in results]

    alone = [outcomes([tensor])[0] for tensor in tensors]
    assert {verified for _, verified, *_ in alone} == {True, False}
    assert outcomes(tensors[::-1] + tensors[:7]) == alone[::-1] + alone[:7]


@pytest.mark.slow
@pytest.mark.parametrize("clauses", [300, 800])
def test_an_overfull_tensor_is_given_up_while_its_candidates_are_few(clauses, rounds):
    codec = ctpr.Codec.fit(FITTED, "tree", 48, 100)
    tree = Tree("S", [Tree("S", [sentence(5) for _ in range(5)]) for _ in range(clauses // 25)])
    assert not codec.decode(codec.encode(tree)).verified
    assert max(rounds) < 1500
