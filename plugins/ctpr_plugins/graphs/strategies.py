from typing import Any

from hypothesis import strategies as st

from ctpr.kit import labels, sizes
from ctpr_plugins.graphs.values import KINDS, networkx, new_graph

_IDS = st.integers(-2, 500) | labels(also=st.tuples(st.integers(0, 1), labels()))
_SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | labels()
_VALUES = _SCALARS | st.lists(_SCALARS, max_size=2) | st.frozensets(labels(), max_size=2)


@st.composite
def graphs(
    draw: st.DrawFn, ids: st.SearchStrategy[Any] = _IDS, values: st.SearchStrategy[Any] = _VALUES
) -> Any:
    """Graphs of every kind, with loops, parallel edges, isolated nodes and attributes."""
    attributes = st.dictionaries(st.sampled_from(["weight", "name"]), values, max_size=2)
    graph = new_graph(draw(st.sampled_from(KINDS)))
    graph.graph.update(draw(attributes))
    count = draw(sizes(0, 5))
    nodes = draw(st.lists(ids, min_size=count * 4 // 5, max_size=count, unique=True))
    graph.add_nodes_from([(node, draw(attributes)) for node in nodes])
    for _ in range(draw(st.integers(0, count + 1)) if nodes else 0):
        key = [draw(st.sampled_from([None, None, 3, "k"]))] if graph.is_multigraph() else []
        ends = draw(st.sampled_from(nodes)), draw(st.sampled_from(nodes))
        graph.add_edge(*ends, *key, **draw(attributes))
    return graph


@st.composite
def amr_graphs(draw: st.DrawFn) -> Any:
    """Connected graphs with concepts, constants and re-entrancies, as PENMAN can hold."""
    roles = st.sampled_from([":ARG0", ":mod", ":consist-of"])
    graph = networkx().MultiDiGraph(top="v0")
    for index in range(draw(st.integers(1, 5))):
        graph.add_node(f"v{index}", **{":instance": draw(st.sampled_from(["see-01", "boy"]))})
        if index:
            graph.add_edge(f"v{index - 1}", f"v{index}", role=draw(roles))
    if draw(st.booleans()):
        graph.nodes["v0"][":name"] = draw(st.sampled_from(['"a (b)"', "-", ["1", "2"]]))
    if draw(st.booleans()):
        graph.add_edge(draw(st.sampled_from(list(graph))), "v0", role=":ARG1", inverted=True)
    return graph
