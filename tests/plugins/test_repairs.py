import random

import networkx as nx
import numpy as np
import pytest

import ctpr
from ctpr.jobs.substitutes import can_write
from ctpr.plugin.registry import resolve
from ctpr_plugins.dependencies.rows import BLANK, COLUMNS, to_rows, to_sentence
from ctpr_plugins.dependencies.structure import Dependencies
from ctpr_plugins.graphs.structure import Graphs
from ctpr_plugins.sequences.structure import FromRight, Sequences
from ctpr_plugins.trees.tree import Tree, nearest_tree

PARSES = Dependencies()


def parse(*words):
    return to_sentence(
        [
            dict.fromkeys(COLUMNS, BLANK) | {"id": str(n), "form": form, "head": str(head)}
            for n, (form, head) in enumerate(words, 1)
        ]
    )


def arcs(sentence):
    return [(token["form"], token["head"]) for token in sentence]


@pytest.mark.parametrize(
    ("odd", "mended"),
    [
        ([("a", 0), ("b", 0), ("c", 2)], [("a", 2), ("b", 0), ("c", 2)]),
        ([("a", "_"), ("b", "_")], [("a", 0), ("b", 1)]),
        ([("upos=X", 0)], [("_", 0)]),
    ],
)
def test_an_odd_parse_comes_back_exactly_and_only_mend_changes_it(odd, mended):
    value = parse(*odd)
    codec = ctpr.Codec.fit([value], "dependency")
    result = codec.decode(codec.encode(value))
    assert result.verified
    assert result.value == value
    assert arcs(PARSES.mend(value)) == mended


def test_a_sure_prediction_has_one_root_and_a_noisy_encoding_keeps_its_own():
    two, one = parse(("a", 0), ("b", 0), ("c", 2)), parse(("a", 2), ("b", 0), ("c", 2))
    codec = ctpr.Codec.fit([two, one], "dependency")
    predicted = 0.9 * codec.encode(two) + 0.1 * codec.encode(one)
    assert arcs(codec.decode(predicted).value) == arcs(one)
    noise = np.random.default_rng(0).normal(0, 0.01, codec.shape)
    assert codec.decode(codec.encode(two) + noise).value == two


def test_mend_keeps_known_words():
    assert arcs(PARSES.mend(parse(("_", "_")), ["upos=X"])) == [("upos=X", 0)]


def test_build_repairs_what_no_parse_flattens_to():
    cycle = [("a", 3), ("head=+1", 0), ("b", 3), ("head=-1", 0), ("upos=X", 1), ("head=+9", 0)]
    assert arcs(PARSES.build(cycle)) == [("a", 0), ("b", 1), ("_", 1)]


def test_any_labels_mend_to_one_tree_with_every_row():
    labels = ["a", "head", "upos=X", "upos=", "id=1-2", "id=0.1", "id=1.1", "id=2", "id=x"]
    labels += ["head=0", "head=+1", "head=-1", "head=+7", "head=2", "deprel=root"]
    chance = random.Random(0)
    for _ in range(300):
        count, symbols = chance.randint(1, 5), []
        for row in range(count):
            columns = chance.randint(0, 3)
            symbols.append((chance.choice(labels), (columns > 0) | 2 * (row + 1 < count)))
            symbols += [(chance.choice(labels), int(n > 1)) for n in range(columns, 0, -1)]
        rows = to_rows(PARSES.mend(PARSES.build(symbols)))  # refuses cycles and bad ids
        heads = [row["head"] for row in rows if row["id"].isdecimal()]
        assert (len(rows), heads.count("0"), heads.count(BLANK)) == (count, 1, 0)
        assert not any("=" in row["form"] for row in rows)
        assert all((row["head"] == "0") == (row["deprel"] == "root") for row in rows)


class Mine(Sequences):
    name = "mine"


@pytest.mark.parametrize("structure", [Sequences(), Mine(), FromRight().adapt(Mine())])
@pytest.mark.parametrize("turn", [False, True])
def test_a_sequences_words_follow_its_symbols(structure, turn):
    structure = FromRight().adapt(structure) if turn else structure
    for value in [[], ["a", "b", "c"]]:
        words = [s[0] for s in structure.flatten(value) if structure.is_word(structure.root, s)]
        assert words == structure.words_in_preorder(value)


def test_penman_joins_pieces_and_keeps_what_it_can():
    graph = nx.MultiDiGraph(stray=1)
    graph.add_node("s", **{":instance": "see-01", ":polarity": "-", "role": ":ARG0"})
    graph.add_node("b", **{":instance": "boy"})
    graph.add_node(7)
    graph.add_edge("s", "b", role=":ARG0", weight=2)
    nearest = resolve("format", "penman").nearest(graph)
    assert list(nearest.edges(data="role")) == [("s", "b", ":ARG0"), ("s", "x1", ":mod")]
    assert nearest.nodes["s"] == {":instance": "see-01", ":polarity": "-"}


@pytest.mark.parametrize("name", ["penman", "graphml", "node-link"])
def test_each_format_can_write_its_nearest_graph(name):
    format, chance = resolve("format", name), random.Random(0)
    graph = nx.MultiDiGraph(top="a", id=(1,))
    graph.add_node("a", **{":instance": "x y", ":op": ["1", "b"], "id": None})
    graph.add_edges_from([("a", "b"), ("b", 1), ("1", (1, "\0"))], role=":mod", source={1})
    symbols = list(Graphs().flatten(graph))
    for _ in range(40):
        damaged = [(chance.choice([s, s, chance.choice(symbols)])[0], s[1]) for s in symbols]
        assert can_write(format, format.nearest(Graphs().build(damaged)))


def test_the_nearest_tree_keeps_its_shape():
    tree = Tree("", ["a b", Tree("P", ["("])])
    assert nearest_tree(tree, False) == Tree("X", ["a_b", Tree("P", ["-LRB-"])])
