"""The search for words and alternatives keeps little, and finds the best paths."""

import numpy as np
import pytest

import ctpr
from ctpr.decoding.methods.prediction import lattice, ranking
from ctpr_plugins.trees import Tree


@pytest.fixture
def lattices(monkeypatch):
    made = []

    def watched(*arguments):
        made.append(lattice.Lattice(*arguments))
        return made[-1]

    monkeypatch.setattr(ranking, "Lattice", watched)
    return made


@pytest.mark.slow
def test_a_long_sentence_keeps_few_arcs_and_readings(codec, trees, lattices, monkeypatch):
    monkeypatch.setattr(lattice, "_MOST_KEPT", 50)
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
