"""One tensor for each class of isomorphic graphs, which decodes."""

import json
import random
from itertools import combinations
from operator import eq

import attrs
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr.errors import LimitError
from ctpr_plugins.graphs.strategies import graphs
from ctpr_plugins.unordered import canonical
from ctpr_plugins.unordered.structure import UnorderedGraphs

STRUCTURE = UnorderedGraphs()


def renumbered(graph, seed=0):
    """With other ids, and its nodes and edges added in another order and either way round."""
    chance = random.Random(seed)
    nodes = chance.sample(list(graph), len(graph))
    new = {node: f"n{chance.random()}" for node in nodes}
    copy = type(graph)(**graph.graph)
    copy.add_nodes_from((new[node], graph.nodes[node]) for node in nodes)
    for *ends, data in chance.sample(list(graph.edges(data=True)), graph.size()):
        ends = ends if graph.is_directed() else chance.sample(ends, 2)
        copy.add_edges_from([(new[ends[0]], new[ends[1]], data)])
    return copy


def placed(graph):
    return frozenset(STRUCTURE.place(graph))


def isomorphic(first, second):
    def texts(edges):
        return sorted(repr(sorted(data.items())) for data in edges.values())

    match = (lambda a, b: texts(a) == texts(b)) if first.is_multigraph() else eq
    same_kind = type(first) is type(second) and first.graph.get("weight") == second.graph.get(
        "weight"
    )
    return same_kind and nx.is_isomorphic(first, second, node_match=eq, edge_match=match)


SMALL = graphs(st.integers(0, 4), st.sampled_from(["a", "b"]))


@given(graphs(), st.integers())
def test_renumbering_changes_nothing(graph, seed):
    assert placed(renumbered(graph, seed)) == placed(graph)


@given(SMALL, st.data())
def test_a_moved_edge_changes_the_tensor_exactly_if_networkx_says_so(graph, data):
    moved = renumbered(graph)
    if moved.size():
        source, target, *key, attributes = data.draw(st.sampled_from(edges_of(moved)))
        moved.remove_edge(source, target, *key)
        moved.add_edges_from([(source, data.draw(st.sampled_from(list(moved))), attributes)])
    assert (placed(graph) == placed(moved)) == isomorphic(graph, moved)


def edges_of(graph):
    return list(graph.edges(data=True, **({"keys": True} if graph.is_multigraph() else {})))


@given(SMALL)
def test_decoding_gives_an_isomorphic_graph(graph):
    codec = ctpr.Codec.fit([graph], STRUCTURE, 32, 96)
    result = codec.decode(codec.encode(graph))
    assert result.verified and isomorphic(result.value, graph)


@pytest.mark.slow
def test_the_atlas_keeps_its_bindings_and_all_differ():
    atlas = nx.graph_atlas_g()
    bindings = list(map(placed, atlas))
    assert bindings == [placed(renumbered(graph)) for graph in atlas]
    assert len(set(bindings)) == len(atlas)


@pytest.mark.slow
def test_the_atlas_decodes():
    atlas = nx.graph_atlas_g()[::4]
    codec = ctpr.Codec.fit(atlas[::10], STRUCTURE, 32, 64)
    for graph, result in zip(atlas, codec.decode_batch(codec.encode_batch(atlas)), strict=True):
        assert result.verified and nx.is_isomorphic(result.value, graph)


def shrikhande():
    steps = [(0, 1), (1, 0), (1, 1)]
    cells = [(x, y) for x in range(4) for y in range(4)]
    return nx.Graph(((x, y), ((x + a) % 4, (y + b) % 4)) for x, y in cells for a, b in steps)


def chang(switched):
    """The triangular graph on 8 points, switched on some edges. All are (28, 12, 6, 4)."""
    pairs, part = list(combinations(range(8), 2)), {tuple(sorted(edge)) for edge in switched}
    meet = ((a, b, bool({*a} & {*b})) for a, b in combinations(pairs, 2))
    return nx.Graph((a, b) for a, b, touch in meet if touch != ((a in part) != (b in part)))


def cycles(*lengths):
    return nx.disjoint_union_all(map(nx.cycle_graph, lengths))


def coned(graph):
    return nx.Graph([*graph.edges, *(("hub", node) for node in graph)])


ALIKE = {
    "16 nodes": [shrikhande(), nx.line_graph(nx.complete_bipartite_graph(4, 4))],
    "28 nodes": [
        chang(edges)
        for edges in ([], [(0, 1), (2, 3), (4, 5), (6, 7)], cycles(8).edges, cycles(3, 5).edges)
    ],
    "cycles": [cycles(12), cycles(6, 6), cycles(3, 9), cycles(4, 4, 4), cycles(3, 3, 6)],
    "cycles on a hub": [coned(cycles(*each)) for each in ([3, 3, 6], [3, 4, 5], [4, 4, 4], [12])],
    "complements": [nx.complement(cycles(*each)) for each in ([3, 3, 4], [5, 5], [3, 7], [10])],
    "cubic": [nx.petersen_graph(), nx.circular_ladder_graph(5), nx.circulant_graph(10, [1, 5])],
    "rigid": [nx.random_regular_graph(3, 40, seed) for seed in range(4)],
    "directed": [
        nx.DiGraph((n, (n + step) % 7) for n in range(7) for step in steps)
        for steps in ([1, 2, 4], [1, 2, 3])
    ],
}


@pytest.mark.parametrize("name", ALIKE)
def test_graphs_that_refinement_cannot_tell_apart(name):
    found = [{placed(renumbered(graph, seed)) for seed in range(4)} for graph in ALIKE[name]]
    assert all(len(each) == 1 for each in found) and len(set.union(*found)) == len(found)


SYMMETRIC = {
    "star": nx.star_graph(2000),
    "clique": nx.complete_graph(80),
    "balanced tree": nx.balanced_tree(2, 10),
    "bipartite": nx.complete_bipartite_graph(40, 40),
    "isolated": nx.empty_graph(3000),
    "triangles": cycles(*[3] * 200),
    "hypercube": nx.hypercube_graph(6),
    "windmill": nx.windmill_graph(500, 3),
}


@pytest.mark.parametrize("name", SYMMETRIC)
def test_symmetry_takes_little_work(name, monkeypatch):
    monkeypatch.setattr(canonical, "MAX_WORK", canonical.MAX_WORK // 50)
    assert placed(renumbered(SYMMETRIC[name])) == placed(SYMMETRIC[name])


def test_a_graph_past_the_limit_of_work_is_refused(monkeypatch):
    monkeypatch.setattr(canonical, "MAX_WORK", 1000)
    with pytest.raises(LimitError, match="alike"):
        placed(nx.random_regular_graph(3, 100, 0))


@pytest.mark.slow
@pytest.mark.parametrize(
    "graph",
    [nx.star_graph(300), nx.complete_graph(20), nx.karate_club_graph(), nx.balanced_tree(3, 4)],
    ids=["star", "clique", "karate", "tree"],
)
def test_larger_graphs_decode_at_the_default_shape(graph):
    codec = ctpr.Codec.fit([graph], STRUCTURE)
    result = codec.decode(codec.encode(graph))
    assert result.verified and STRUCTURE.equal(result.value, graph)


def test_golden_tensors(root):
    """Stored tensors rest on the canonical order, so this file is never written again."""
    golden = json.loads((root / "tests/fixtures/unordered/graphs.json").read_text("utf-8"))
    assert len(golden) > 20
    for entry in golden:
        graph = nx.node_link_graph(entry["graph"], edges="edges")
        tensor = ctpr.Codec.fit([graph], STRUCTURE, 2, 4).encode(renumbered(graph))
        np.testing.assert_allclose(tensor, entry["tensor"], atol=1e-4)


def test_the_top_comes_back_with_variables_that_no_constant_equals(save, tmp_path):
    [graph] = ctpr.read(save("a.amr", "(s / see-01 :ARG0 (b / boy :name v0) :ARG1 (c / boy))"))
    codec = ctpr.Codec.fit([graph], STRUCTURE)
    ctpr.write([codec.decode(codec.encode(graph)).value], tmp_path / "b.amr")
    [back] = ctpr.read(tmp_path / "b.amr")
    assert back.nodes[back.graph["top"]][":instance"] == "see-01"
    assert ctpr.score([graph], [back], structure=STRUCTURE)["smatch"] == 1


def test_equal_attributes_and_serial_ids_change_nothing():
    first = nx.Graph([(1, 2, {"w": 0.0, "d": {"a": 1, "b": 2}, "id": "e0"})], name="first")
    second = nx.Graph([(1, 2, {"d": {"b": 2, "a": 1}, "w": -0.0, "id": "e7"})])
    assert placed(first) == placed(second) != placed(nx.Graph([(1, 2, {"w": 0.0})]))
    lost = {kind: count for kind, count in STRUCTURE.not_stored(first).items() if count}
    assert lost == {"graph names": 1, "node ids": 2, "edge ids": 1}


def test_labels_that_fit_never_counted_are_found():
    fitted = ctpr.Codec.fit([nx.empty_graph(0)], STRUCTURE, 32, 64)
    assert fitted.decode(fitted.encode(nx.petersen_graph())).verified
    named = nx.path_graph(20)
    nx.set_node_attributes(named, {node: node for node in named}, "name")
    few = ctpr.Codec.fit([named.subgraph(range(3))], STRUCTURE, 32, 64).scheme
    new = {(label, 0): 0 for _, label in STRUCTURE.place(named)}
    codec = ctpr.Codec(attrs.evolve(few, vocabulary=few.vocabulary.extended(new)))
    assert codec.decode(codec.encode(named)).verified


@pytest.mark.slow
def test_false_finds_do_not_run_away():
    named = nx.path_graph(60)
    nx.set_node_attributes(named, {node: node for node in named}, "name")
    codec = ctpr.Codec.fit([named], STRUCTURE, 24, 48)
    assert len(codec.decode(codec.encode(named)).symbols) < 1000


@pytest.mark.parametrize("options", [{"structure": STRUCTURE}, {"labeler": "fragments"}])
def test_an_explanation_names_the_graphs_own_nodes(options):
    graph = nx.path_graph("abc")
    codec = ctpr.Codec.fit([graph], **{"structure": "graph"} | options)
    nodes = codec.explain(graph, codec.encode(graph)).nodes
    assert nodes.keys() == set("abc") and nodes["a"] == pytest.approx(nodes["c"])
