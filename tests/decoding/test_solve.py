"""The first rung of `auto`, on its own, so that no later rung can cover for it."""

import random
from itertools import pairwise

import numpy as np
import pytest

import ctpr
from ctpr import testing
from ctpr.decoding.matching import Matcher
from ctpr.decoding.methods.solve import _read_marks, _solve_linear, solve
from ctpr.decoding.search import Search, Tables
from ctpr.encoding.codebook import Codebooks
from ctpr_plugins.trees import Tree

WORDS = [f"w{number}" for number in range(3000)]


class FirstRung:
    name = "first-rung"

    def decode(self, searches):
        solve(searches)
        for search in searches:
            if search.best is None:
                search.propose({search.root: 0})


def assert_solved(codec, values, dtype=np.float32):
    results = codec.decode_batch(codec.encode_batch(values).astype(dtype), FirstRung())
    assert [result.value for result in results] == values
    assert all(result.verified for result in results)


@pytest.fixture
def no_scan(monkeypatch):
    monkeypatch.setattr(Matcher, "likeliest", lambda *_: pytest.fail("the vocabulary was scanned"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "structure", ["tree", "binary-tree", "sequence", "graph", "dependency", "json"]
)
def test_it_inverts_every_structure(structure):
    testing.check_decoder(FirstRung(), structure)


@pytest.mark.parametrize(
    "options", [{}, {"binder": "scrambled"}, {"sampler": "rademacher"}, {"filler_dim": 64}]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_trees_in_bulk_and_singly(trees, options, dtype):
    codec = ctpr.Codec.fit(trees, **options)
    assert_solved(codec, trees[:8] * 2, dtype)
    assert_solved(codec, trees[:1], dtype)


def test_orthogonal_roles_may_take_every_column():
    tokens = WORDS[:30]
    assert_solved(ctpr.Codec.fit([tokens], "sequence", 64, 30, roles="orthogonal"), [tokens])


def test_unknown_words_are_spelt():
    codec = ctpr.Codec.fit([WORDS[:50]], "sequence", open_vocabulary=True)
    assert_solved(codec, [["w1", "naïve", "w2", "雨"]])


@pytest.mark.parametrize("fitted_length", [1, 3000])
def test_labels_under_new_marks_need_no_scan(no_scan, fitted_length):
    corpus = [WORDS[start : start + fitted_length] for start in range(0, 3000, fitted_length)]
    chance = random.Random(0)
    sequences = [chance.choices(WORDS, k=40) for _ in range(10)]
    assert_solved(ctpr.Codec.fit(corpus, "sequence"), sequences)


def test_a_later_round_finds_what_lies_under_a_word(no_scan):
    codec = ctpr.Codec.fit([Tree("S", [Tree("X", [word])]) for word in WORDS[:200]])
    assert_solved(codec, [Tree("S", [Tree("w1", ["w2", Tree("w3", ["S", "X"])]), "w4"])])


def test_pretrained_vectors_that_share_their_signs():
    rows = np.random.default_rng(0).uniform(0.1, 1, (20, 64))
    codec = ctpr.Codec.fit(
        [WORDS[:20]], "sequence", vectors=dict(zip(WORDS[:20], rows, strict=True))
    )
    assert_solved(codec, [WORDS[3:9]])


@pytest.mark.parametrize("case", ["noisy", "full", "zero"])
def test_what_it_cannot_solve_gets_no_proposal(case):
    codec = ctpr.Codec.fit([WORDS[:70]], "sequence", 64, 64)
    tensor = codec.encode(WORDS[: 66 if case == "full" else 20])
    tensor *= case != "zero"
    if case == "noisy":
        tensor += np.random.default_rng(0).normal(0, 0.01, codec.shape)
    books = Codebooks(codec.scheme)
    search = Search(tensor, books.current(), Tables(books), 1.0)
    solve([search])
    assert search.best is None


class NineRoles:
    name = "nine-roles"

    def label(self, position):
        return str(position % 9)


@pytest.mark.parametrize(
    ("labeler", "lengths"), [(None, range(50, 62)), (NineRoles(), [8, 9, 10, 13] * 3)]
)
def test_a_result_does_not_depend_on_its_batch(labeler, lengths):
    """On tensors at the edge of what can be solved: nearly full, barely clean, or ambiguous."""
    together, alone = (
        ctpr.Codec.fit([WORDS[:70]], "sequence", 64, 64, labeler=labeler) for _ in range(2)
    )
    chance, noise = random.Random(0), np.random.default_rng(0)
    maker = ctpr.Codec(together.scheme)
    tensors = [maker.encode(chance.choices(WORDS[:70], k=length)) for length in lengths]
    tensors += [each + noise.normal(0, 5e-4 * each.std(), each.shape) for each in tensors[:12]]
    # Halfway between two values, which tie.
    tensors += [maker.encode_batch([[a, "w0"], [b, "w0"]]).mean(0) for a, b in pairwise(WORDS[:12])]
    results = together.decode_batch(tensors, FirstRung())
    assert {result.verified for result in results} == {True, False}
    assert [alone.decode(each, FirstRung()) for each in tensors[::-1]] == results[::-1]


def test_marks_are_read_alike_in_a_batch_of_any_size():
    codec = ctpr.Codec.fit([WORDS], "sequence", 64, 64)
    books = Codebooks(codec.scheme)
    search = Search(codec.encode(["w1"]), books.current(), Tables(books), 1.0)
    # So loud that a common symbol fits plainly, though a rarer one fits better.
    unbound = np.random.default_rng(0).normal(0, 0.5, (100, 48)).astype(np.float32)
    singly = [_read_marks(search, row[None], 512)[1][0] for row in unbound]
    assert np.allclose(singly, _read_marks(search, unbound, 512)[1], atol=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_dependent_roles_are_solved_alike_in_a_batch_of_any_size(seed):
    roles = ctpr.embed(list("abcdefgh"), 64, salt=seed)
    roles[-1] = (roles[0] + roles[1]) / 2**0.5
    in_bulk, singly = (_solve_linear(roles @ roles.T, roles.copy(), bulk) for bulk in (True, False))
    assert np.allclose(in_bulk, singly, atol=1e-4)
