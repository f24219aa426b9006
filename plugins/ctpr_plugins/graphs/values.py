"""The graph value, which is networkx's. The library is imported on first use."""

from collections.abc import Callable, Mapping
from typing import Any

from ctpr.kit import StructureError, quoted, require

KINDS = ("Graph", "DiGraph", "MultiGraph", "MultiDiGraph")
EDGE_KEY = "networkx.key"
"""The attribute that holds a parallel edge's key, where that has no place of its own."""


def networkx() -> Any:
    return require("networkx", "graphs")


def as_graph(value: Any) -> Any:
    if not isinstance(value, networkx().Graph):
        raise StructureError(f"{quoted(value)} is not a networkx graph")
    return value


def kind_of(directed: bool, multigraph: bool) -> str:
    return KINDS[directed + 2 * multigraph]


def new_graph(kind: str) -> Any:
    return getattr(networkx(), kind)()


def with_plain_values(graph: Any, text: Callable[[Any], str], reserved: set[str]) -> Any:
    """A copy with `text` for all but numbers and booleans, and no `reserved` names or edge keys."""

    def plain(value: Any) -> Any:
        return value if isinstance(value, int | float) else text(value)

    def kept(data: Mapping[Any, Any]) -> dict[str, Any]:
        return {text(name): plain(value) for name, value in data.items() if name not in reserved}

    copy = type(as_graph(graph))()
    copy.graph.update(kept(graph.graph))
    copy.add_nodes_from((plain(node), kept(data)) for node, data in graph.nodes(data=True))
    copy.add_edges_from((plain(u), plain(v), kept(data)) for u, v, data in graph.edges(data=True))
    return copy
