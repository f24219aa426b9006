"""A graph as an adjacency list.

A position is () for the graph, (i,) for its i-th node, (i, j) for that node's j-th edge, and
(i, j, 0) for a parallel edge's key. Adding -1, -2, ... to any gives its attributes.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import attrs

from ctpr.kit import Structure, StructureError, Symbol, bindings, limits
from ctpr_plugins.graphs.literals import canonical, from_text, to_text
from ctpr_plugins.graphs.measures import smatch_scores
from ctpr_plugins.graphs.values import EDGE_KEY, KINDS, as_graph, kind_of, new_graph
from ctpr_plugins.positions import checked_indices
from ctpr_plugins.views import Linked

ATTRIBUTES, PARTS, NEXT = 1, 2, 4

_EDGE, _KEY = 2, 3  # the lengths of their positions
# networkx numbers parallel edges from 0, and leaves gaps where some are removed. A number past
# this, such as a year, is the user's own.
_SERIAL_KEYS = 1000
GRAPHML_ID = re.compile(r"(n[0-9]+::)*e[0-9]+")  # as igraph and yEd number edges


class _Part(NamedTuple):
    """The graph, a node, an edge (labelled with its target's id) or a key."""

    label: str
    attributes: Mapping[Any, Any]
    parts: Sequence["_Part"]


def _kind(graph: Any) -> str:
    return kind_of(graph.is_directed(), graph.is_multigraph())


def _within_limit(value: Any) -> Any:
    graph = as_graph(value)
    limits.check("the number of nodes and edges", len(graph) + graph.size(), limits.MAX_NODES)
    return graph


def _labels(attributes: Iterable[tuple[Any, Any]]) -> tuple[str, ...]:
    return tuple(sorted(f"{to_text(name)}: {to_text(value)}" for name, value in attributes))


def _as_parts(graph: Any) -> _Part:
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
            keyed = between if graph.is_multigraph() else {0: between}
            for rank, (key, data) in enumerate(keyed.items()):
                own_key = [] if (text := to_text(key)) == str(rank) else [_Part(text, {}, [])]
                edges.append(_Part(ids[order[target]], data, own_key))
        nodes.append(_Part(ids[index], attributes, edges))
    return _Part(_kind(graph), graph.graph, nodes)


def _symbols(parts: Sequence[_Part]) -> Iterator[Symbol]:
    for count, part in enumerate(parts, 1):
        labels = _labels(part.attributes.items())
        marks = ATTRIBUTES * bool(labels) | PARTS * bool(part.parts) | NEXT * (count < len(parts))
        yield part.label, marks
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
        return _symbols([_as_parts(_within_limit(value))])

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
        graph = new_graph(kind if kind in KINDS else "MultiDiGraph")
        ids: dict[tuple[int, ...], Any] = {}
        attributes: dict[tuple[int, ...], dict[Any, Any]] = {(): graph.graph}
        for position, (label, _) in list(bindings(self, symbols))[1:]:
            with suppress(StructureError, TypeError, ValueError):  # a label that is out of place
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
        """A node's label is its attributes. An edge links both its ends, by its direction and own.

        Ids and the graph's own attributes, such as `top`, are left out.
        """
        graph = _within_limit(value)
        order = {node: index for index, node in enumerate(graph)}
        # A link to itself makes a lone node count at each depth, as in Weisfeiler-Lehman.
        nodes = [(_link_label(data), [("", order[node])]) for node, data in graph.nodes(data=True)]
        forward, backward = "><" if graph.is_directed() else "--"
        for source, target, data in graph.edges(data=True):
            # GraphML's name for the edge, and the way round that PENMAN wrote it.
            layout = ("id", "inverted") if "role" in data else ("id",)
            text = _link_label({key: item for key, item in data.items() if key not in layout})
            nodes[order[source]][1].append((forward + text, order[target]))
            nodes[order[target]][1].append((backward + text, order[source]))
        return nodes

    def canonical_for_links(self, value: Any) -> Any:
        """A copy with `canonical` attributes, among which is each edge's key that has a meaning."""
        copy = _within_limit(value).copy()
        keyed = copy.edges(keys=True, data=True) if copy.is_multigraph() else ()
        for source, target, key, data in keyed:
            if not is_serial(canonical(key), copy.number_of_edges(source, target)):
                data[EDGE_KEY] = key
        for *_, data in [*copy.nodes(data=True), *copy.edges(data=True)]:
            data.update({key: canonical(item) for key, item in data.items()})
        return copy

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

    def shares(self, value: Any, of_positions: Mapping[Any, float]) -> dict[Any, float]:
        """An edge's share goes to the node that lists it, and the graph's own to all alike."""
        nodes = list(value) or [None]
        shares = dict.fromkeys(nodes, 0.0)
        for position, share in of_positions.items():
            owners = [nodes[position[0]]] if position and position[0] >= 0 else nodes
            for node in owners:
                shares[node] += share / len(owners)
        return shares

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
    order = {node: index for index, node in enumerate(graph)}
    listed = graph.edges(data=True, keys=True) if graph.is_multigraph() else graph.edges(data=True)
    edges = Counter(
        (order[u], order[v], to_text(key), _labels(data.items())) for u, v, *key, data in listed
    )
    nodes = [(to_text(node), _labels(data.items())) for node, data in graph.nodes(data=True)]
    return _kind(graph), _labels(graph.graph.items()), nodes, edges


def is_serial(key: Any, parallel: int) -> bool:
    if isinstance(key, str):
        return bool(GRAPHML_ID.fullmatch(key))
    return type(key) is int and 0 <= key < _SERIAL_KEYS + parallel


def _link_label(attributes: Mapping[Any, Any]) -> str:
    pairs = []
    for key, value in attributes.items():
        # PENMAN lists a repeated role's constants in the order that they were written.
        repeated = isinstance(key, str) and key.startswith(":") and isinstance(value, list)
        pairs += [(key, each) for each in (value if repeated else [value])]
    return ", ".join(_labels(pairs))
