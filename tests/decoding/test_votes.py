"""Clear votes outweigh the counts, and the search for words keeps little."""

import numpy as np
import pytest

import ctpr
from ctpr.decoding.methods.prediction import choices, lattice, ranking
from ctpr_plugins.trees import Tree


def sentence(random):
    def phrase():
        noun = Tree("N", [f"w{random.integers(3000) if random.random() < 0.6 else 0}"])
        return Tree("NP", [Tree("D", ["the"]), noun])

    verb = Tree("VP", [Tree("V", ["saw"]), phrase(), Tree("PP", [Tree("P", ["in"]), phrase()])])
    return Tree("S", [phrase(), verb, Tree(".", ["."])])


def mirrored(tree):
    return tree if isinstance(tree, str) else Tree(tree.label, map(mirrored, tree.children[::-1]))


@pytest.fixture(scope="module")
def bank():
    random = np.random.default_rng(0)
    trees = [sentence(random) for _ in range(2000)]
    return ctpr.Codec.fit(trees), trees


@pytest.mark.parametrize("change", [lambda tree: tree, mirrored])
@pytest.mark.parametrize("damage", [0, 0.1])
def test_rare_words_and_unseen_pairs_come_back(bank, change, damage):
    codec, trees = bank
    wanted = [change(tree) for tree in trees[-10:]]
    tensors = codec.encode_batch(wanted) + damage * codec.encode_batch(trees[:10])
    assert [result.value for result in codec.decode_batch(tensors, "prediction")] == wanted


@pytest.fixture
def lattices(monkeypatch):
    made = []

    def watched(*arguments):
        made.append(lattice.Lattice(*arguments))
        return made[-1]

    monkeypatch.setattr(ranking, "Lattice", watched)
    return made


def test_a_long_sentence_keeps_few_arcs_and_readings(codec, trees, lattices, monkeypatch):
    monkeypatch.setattr(choices, "_MOST_KEPT", 50)
    words = (trees[-1].words() * 200)[:200]
    assert codec.decode(np.zeros(codec.shape), "prediction", words=words).value.words() == words
    [made] = lattices
    assert len(made.arcs) < 150 * len(words)
    assert len(made._choices._places) < 100 < len({arc.position for arc in made.arcs})


def test_the_best_paths_are_those_that_listing_all_finds(lattices):
    codec = ctpr.Codec.fit([Tree("S", [Tree("A", ["a"]), "b"]), Tree("S", ["a", "b"])])
    codec.alternatives(np.zeros(codec.shape), 4, ["a", "b"])
    made, scores = lattices[-1], {0: [0.0]}
    for arc in made.arcs:
        longer = [score + arc.log_chance for score in scores[arc.source]]
        scores[arc.target] = sorted(scores.get(arc.target, []) + longer)[-30:]
    every = sorted((score for node in made.end for score in scores[node]), reverse=True)
    found = list(made.best_paths(30))
    assert [score for score, _ in found] == pytest.approx(every[:30])
    assert len({tuple(arcs) for _, arcs in found}) == 30
