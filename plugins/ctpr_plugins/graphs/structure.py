"""A graph as an adjacency list.

A position is () for the graph, (i,) for its i-th node, (i, j) for that node's j-th edge, and
(i, j, 0) for a parallel edge's key. Adding -1, -2, ... to any gives its attributes.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import attrs

from ctpr.kit import Structure, StructureError, Symbol, bindings, limits
from ctpr_plugins.graphs.links import canonical_graph, graph_links
from ctpr_plugins.graphs.literals import from_text, to_text
from ctpr_plugins.graphs.measures import smatch_scores
from ctpr_plugins.graphs.values import KINDS, as_graph, networkx
from ctpr_plugins.positions import checked_indices
from ctpr_plugins.views import Linked

ATTRIBUTES, PARTS, NEXT = 1, 2, 4

_EDGE, _KEY = 2, 3  # the lengths of their positions


class _Part(NamedTuple):
    """The graph, a node, an edge (labelled with its target's id) or a key."""

    label: str
    attributes: Mapping[Any, Any]
    parts: Sequence["_Part"]


def _kind(graph: Any) -> str:
    return KINDS[graph.is_directed() + 2 * graph.is_multigraph()]


def _as_parts(graph: Any) -> _Part:
    limits.check("the number of nodes and edges", len(graph) + graph.size(), limits.MAX_NODES)
    order = {node: index for index, node in enumerate(graph)}
    ids = [to_text(node) for node in graph]
    nodes = []
    for index, (node, attributes) in enumerate(graph.nodes(data=True)):
        edges = []
        # In the order of their targets, so that it does not matter when they were added.
        for target in sorted(graph.adj[node], key=order.__getitem__):
            if order[target] < index and not graph.is_directed():
                continue
            between = graph.adj[node][target]
            for rank, (key, data) in enumerate(
                between.items() if graph.is_multigraph() else [(0, between)]
            ):
                own_key = [] if (text := to_text(key)) == str(rank) else [_Part(text, {}, [])]
                edges.append(_Part(ids[order[target]], data, own_key))
        nodes.append(_Part(ids[index], attributes, edges))
    return _Part(_kind(graph), graph.graph, nodes)


def _symbols(parts: Sequence[_Part]) -> Iterator[Symbol]:
    for count, part in enumerate(parts, 1):
        labels = sorted(
            f"{to_text(key)}: {to_text(value)}" for key, value in part.attributes.items()
        )
        yield (
            part.label,
            ATTRIBUTES * bool(labels) | PARTS * bool(part.parts) | NEXT * (count < len(parts)),
        )
        yield from ((label, NEXT * (n < len(labels))) for n, label in enumerate(labels, 1))
        yield from _symbols(part.parts)  # never more than four levels


@attrs.frozen
class Graphs(Structure):
    name = "graph"
    marks = ("has attributes", "has parts", "has a next one")
    free_marks = NEXT
    root = ()
    format = "node-link"
    own_labels = KINDS

    def flatten(self, value: Any) -> Iterator[Symbol]:
        return _symbols([_as_parts(as_graph(value))])

    def step(self, position: tuple[int, ...], mark: int) -> tuple[int, ...] | None:
        if position and position[-1] < 0:
            return (*position[:-1], position[-1] - 1) if mark == NEXT else None
        if len(position) == _KEY:
            return None
        if mark == NEXT:
            return (*position[:-1], position[-1] + 1) if position else None
        return (*position, -1 if mark == ATTRIBUTES else 0)

    def resolve_position(self, position: Any, label_at: Any) -> Any:
        return checked_indices(self, position, signed=True)

    def build(self, symbols: Sequence[Symbol]) -> Any:
        kind = symbols[0][0]
        graph = getattr(networkx(), kind if kind in KINDS else "MultiDiGraph")()
        ids: dict[tuple[int, ...], Any] = {}
        attributes: dict[tuple[int, ...], dict[Any, Any]] = {(): graph.graph}
        for position, (label, _) in list(bindings(self, symbols))[1:]:
            with suppress(
                StructureError, TypeError, ValueError
            ):  # a label that does not belong here
                if position[-1] < 0:
                    attributes.setdefault(position[:-1], {}).update(from_text("{" + label + "}"))
                elif hash(parsed := from_text(label)) is not None and parsed is not None:
                    ids[position] = parsed
        graph.add_nodes_from(
            (node, attributes.get(at, {})) for at, node in ids.items() if len(at) == 1
        )
        for at, target in ids.items():
            if len(at) == _EDGE and at[:1] in ids:
                ends = [ids[at[:1]], target]
                if graph.is_multigraph():
                    ends.append(ids.get((*at, 0), graph.number_of_edges(*ends)))
                graph.add_edges_from([(*ends, attributes.get(at, {}))])
        return graph

    def links(self, value: Any) -> list[Linked]:
        return graph_links(as_graph(value))

    def canonical_for_links(self, value: Any) -> Any:
        return canonical_graph(as_graph(value))

    def scored_parts(self, value: Any) -> Iterator[Hashable]:
        """Nodes, edges and attributes, by their ids and in any order."""
        graph = as_graph(value)
        owners: list[tuple[tuple[str, ...], Any]] = [((), graph.graph)]
        owners += [((to_text(node),), data) for node, data in graph.nodes(data=True)]
        for source, target, data in graph.edges(data=True):
            ends = [to_text(source), to_text(target)]
            owners.append((tuple(ends if graph.is_directed() else sorted(ends)), data))
        yield from (owner for owner, _ in owners[1:])
        for owner, data in owners:
            yield from ((owner, to_text(key), to_text(item)) for key, item in data.items())

    def measures(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        return smatch_scores(pairs)

    def equal(self, first: Any, second: Any) -> bool:
        return bool(_described(first) == _described(second))

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        def text(name: str, attributes: Mapping[Any, Any]) -> str:
            return " ".join([name, *(f"{key}={item}" for key, item in attributes.items())])

        arrow = "→" if value.is_directed() else "—"
        yield 0, text(_kind(value), value.graph)
        edges: dict[Any, list[str]] = {node: [] for node in value}
        for source, target, attributes in value.edges(data=True):
            edges[source].append(text(f"{arrow} {target}", attributes))
        for node, attributes in value.nodes(data=True):
            yield 1, text(str(node), attributes)
            yield from ((2, edge) for edge in edges[node])

    def examples(self) -> Any:
        from ctpr_plugins.graphs.strategies import graphs

        return graphs()


def _described(graph: Any) -> Any:
    """All of a graph, with types told apart, as Python's `==` does not for 1 and True."""

    def texts(attributes: Mapping[Any, Any]) -> frozenset[str]:
        return frozenset(f"{to_text(key)}: {to_text(value)}" for key, value in attributes.items())

    order = {node: index for index, node in enumerate(graph)}
    listed = graph.edges(data=True, keys=True) if graph.is_multigraph() else graph.edges(data=True)
    edges = Counter((order[u], order[v], to_text(key), texts(data)) for u, v, *key, data in listed)
    nodes = [(to_text(node), texts(data)) for node, data in graph.nodes(data=True)]
    return _kind(graph), texts(graph.graph), nodes, edges
