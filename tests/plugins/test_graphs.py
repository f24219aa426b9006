import networkx as nx
import numpy as np
import pytest

import ctpr
from ctpr.encoding.symbols import flatten
from ctpr.errors import StructureError
from ctpr_plugins.graphs import Graphs


def odd_graph():
    graph = nx.MultiGraph(title="odd")
    graph.add_nodes_from([1, "1", (0, 1), "alone", "it's\n"])
    graph.add_edges_from([(1, 1), (1, "1"), (1, "1"), ((0, 1), "it's\n")])
    graph.add_edge(1, "1", "named", weight=1.0, tags={"a"}, more={"k": [None, float("inf")]})
    return graph


@pytest.mark.parametrize(
    "graph", [odd_graph(), nx.DiGraph(), nx.cycle_graph(5, nx.DiGraph), nx.karate_club_graph()]
)
def test_graphs_come_back(graph):
    codec = ctpr.Codec.fit([graph], "graph")
    result = codec.decode(codec.encode(graph))
    assert result.verified
    assert type(result.value) is type(graph)
    assert nx.utils.graphs_equal(result.value, graph)
    assert repr(list(result.value)) == repr(list(graph))


def test_bindings_grow_as_nodes_plus_edges():
    graph = nx.path_graph(3000)
    assert len(flatten(ctpr.Codec.fit([graph], "graph").structure, graph)) == 1 + 3000 + 2999


def test_the_tensor_depends_on_the_order_of_nodes_but_not_of_edges():
    graph, edges_swapped, nodes_swapped = (
        nx.empty_graph(3),
        nx.empty_graph(3),
        nx.empty_graph([2, 1, 0]),
    )
    for each, edges in [
        (graph, [(0, 1), (0, 2)]),
        (edges_swapped, [(2, 0), (0, 1)]),
        (nodes_swapped, [(0, 1), (0, 2)]),
    ]:
        each.add_edges_from(edges)
    first, same, other = ctpr.Codec.fit([graph], "graph").encode_batch(
        [graph, edges_swapped, nodes_swapped]
    )
    assert np.array_equal(first, same)
    assert not np.allclose(first, other)


def test_an_attribute_that_cannot_be_stored():
    with pytest.raises(StructureError, match="ndarray"):
        ctpr.Codec.fit([nx.Graph(features=np.ones(3))], "graph")


class Metres(np.float64):
    pass


@pytest.mark.parametrize(
    "value",
    [
        np.datetime64("2020-01-01", "ns"),
        np.datetime64("NaT", "ns"),
        np.timedelta64(3, "ns"),
        np.array(np.datetime64("2020-01-01", "ns")),
        np.zeros(1, [("a", int)])[0],
        np.str_("a\0"),
        np.ma.masked,
        Metres(1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_scalars_that_would_change_are_refused(value):
    with pytest.raises(StructureError, match="cannot be stored"):
        ctpr.Codec.fit([nx.Graph(when=[value])], "graph")


def test_other_scalars_are_kept():
    values = [np.int64(3), np.float32(0.5), np.bool_(True), np.str_("a"), np.array(2)]
    graph = Graphs().build(list(Graphs().flatten(nx.Graph(values=values))))
    assert repr(graph.graph["values"]) == "[3, 0.5, True, 'a', 2]"
