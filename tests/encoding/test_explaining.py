from itertools import product

import attrs
import numpy as np
import pytest
from hypothesis import strategies as st

import ctpr
from ctpr import testing
from ctpr.errors import CtprError, TensorError
from ctpr.plugin.registry import installed
from ctpr.testing.laws import samples
from ctpr_plugins import kit

WORDS = ["the", "cat", "saw", "the", "dog"]


def bundled(kind):
    entries = installed().entries
    return [e.component.name for e in entries if e.kind == kind and e.plugin.startswith("ctpr:")]


def explained(codec, value):
    """The explanation of some random weights, once both of its sums are checked."""
    weights = np.random.default_rng(0).normal(size=codec.shape)
    explanation = codec.explain(value, weights)
    dot = pytest.approx(np.sum(codec.encode(value) * weights), abs=1e-3)
    assert sum(explanation.bindings.values()) == dot
    assert sum(explanation.nodes.values()) == dot
    return explanation


class Terms(kit.NestedStructure):
    name = "outside-term"

    def split(self, term):
        return term[0], term[1:]

    def assemble(self, label, children):
        return (label, *children)


@pytest.mark.slow
@pytest.mark.parametrize("name", bundled("structure"))
def test_every_structure(name):
    if name == "molecule":
        pytest.importorskip("rdkit")
    values = samples(testing.values(name), 3)
    codecs = [ctpr.Codec.fit(values, name, 16, 24)]
    if name != "pairs":  # which takes no open vocabulary
        codecs.append(ctpr.Codec.fit(values[:1], name, 16, 24, open_vocabulary=True))
    for codec, value in product(codecs, values):
        explained(codec, value)


def test_an_outside_structure():
    term = ("f", ("x",), ("g", ("x",)))
    explanation = explained(ctpr.Codec.fit([term], Terms(), 16, 24), term)
    assert [label for _, label in explanation.bindings] == ["f", "x", "g", "x"]


@pytest.mark.parametrize("binder", bundled("binder"))
def test_every_binder(binder):
    explained(ctpr.Codec.fit([WORDS], "sequence", 16, 24, binder=binder), WORDS)


def test_a_spelt_label_has_the_share_of_its_letters():
    codec = ctpr.Codec.fit([WORDS], "sequence", 16, 24, open_vocabulary=True)
    assert [label for _, label in explained(codec, ["the", "emu"]).bindings] == ["the", "emu"]


@pytest.mark.parametrize("labeler", ["fragments", "wickel", "word-bag", "bidirectional"])
@pytest.mark.parametrize("structure", ["sequence", "tree"])
def test_labelers_that_look_at_context(labeler, structure, trees):
    value = trees[0] if structure == "tree" else WORDS
    explained(ctpr.Codec.fit([value], structure, 16, 24, labeler=labeler), value)


@pytest.mark.parametrize("structure", ["unordered-graph", "graph"])
def test_a_graphs_nodes_are_its_own(structure):
    nx = pytest.importorskip("networkx")
    graph = nx.DiGraph([("z", "b"), ("b", 7), (7, "z"), ("b", "b")])
    graph.add_node("alone", colour="red")
    codec = ctpr.Codec.fit([graph], structure, 16, 24)
    assert set(explained(codec, graph).nodes) == set(graph)


def test_the_share_goes_to_the_part_that_matches():
    codec = ctpr.Codec.fit([WORDS], "sequence", 150, 200)
    weights = codec.encode(WORDS) - codec.encode(["the", "dog", "saw", "the", "dog"])
    shares = codec.explain(WORDS, weights.ravel()).bindings
    assert [label for (_, label), share in shares.items() if abs(share) > 0.3] == ["cat"]


def test_refusals(tmp_path):
    codec = ctpr.Codec.fit([WORDS], "sequence", 16, 24)
    for weights in np.zeros(5), np.full(codec.shape, np.nan):
        with pytest.raises(TensorError):
            codec.explain(WORDS, weights)
    with pytest.raises(CtprError, match="no picture"):
        explained(codec, WORDS).save(tmp_path / "words.png")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_check_structure_finds_shares_that_lose_some_of_the_sum():
    with pytest.raises(AssertionError, match="`shares` keeps the sum"):
        testing.check_structure(Halving(), st.just(("f", ("x",))))


@attrs.frozen
class Halving(Terms):
    def shares(self, value, of_positions):
        return {at: share / 2 for at, share in of_positions.items()}
