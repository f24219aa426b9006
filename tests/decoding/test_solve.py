"""The first rung of `auto`, on its own, so that no later rung can cover for it."""

import random

import numpy as np
import pytest

import ctpr
from ctpr import testing
from ctpr.decoding.matching import Matcher
from ctpr.decoding.methods.solve import solve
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
