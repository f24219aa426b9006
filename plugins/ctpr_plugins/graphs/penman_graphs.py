"""The networkx graph that PENMAN's triples stand for, and the tree in which they are written.

A variable is a node, and the graph's `top` names the first. A node's concept and constants are
its attributes, under `:instance` and their roles; a repeated role has a list. An edge has a `role`
in its forward form, and `inverted` if it was written the other way, as in `:ARG0-of`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from typing import Any

from ctpr.kit import StructureError, quoted, require
from ctpr_plugins.graphs.values import as_graph, networkx

INSTANCE = ":instance"

_SYMBOL = r'[^\s"()/:~#\0\ud800-\udfff][^\s"()/:~\0\ud800-\udfff]*'
_VARIABLE = re.compile(_SYMBOL)
_CONSTANT = re.compile(rf'{_SYMBOL}|"(?:[^"\\\r\n\0]|\\[^\r\n\0])*"')
_ROLE = re.compile(f":{_SYMBOL}")
_LOST_CONCEPT = "unknown"
_LOST_ROLE = ":mod"  # AMR's vaguest


def _model() -> Any:
    return require("penman.models.amr", "graphs").model


def from_triples(
    variables: Iterable[str], written: Iterable[tuple[str, str, Any]], top: str
) -> Any:
    """The graph of some triples as they were written, with none turned round."""
    model = _model()
    graph = networkx().MultiDiGraph(top=top)
    graph.add_nodes_from((variable, {INSTANCE: None}) for variable in variables)
    constants = defaultdict(list)
    for source, role, target in written:
        if role == INSTANCE or target not in graph:
            constants[source, role].append(target)
        elif model.is_role_inverted(role) and model.invert_role(forward := role[:-3]) == role:
            graph.add_edge(target, source, role=forward, inverted=True)
        else:
            graph.add_edge(source, target, role=role)
    for (source, role), values in constants.items():
        graph.nodes[source][role] = values if len(values) > 1 else values[0]
    return graph


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _constants(graph: Any, node: Any) -> list[tuple[str, Any]]:
    attributes = {INSTANCE: None, **graph.nodes[node]}
    pairs = [(role, each) for role, value in attributes.items() for each in _listed(value)]
    for role, value in [*pairs, (":", node)]:
        if not (isinstance(role, str) and role.startswith(":") and isinstance(value, str | None)):
            raise StructureError(
                f"PENMAN needs text for ids, and roles for attributes: {quoted((role, value))}"
            )
    return pairs


def _written_constants(graph: Any, node: Any) -> list[tuple[str, Any]]:
    """With `/` for the first concept only, as the notation requires."""
    pairs = _constants(graph, node)
    concepts = [value for role, value in pairs if role == INSTANCE]
    if concepts and concepts[0]:
        return [("/", concepts[0]), *pairs[1:]]
    return pairs[1:] if len(concepts) == 1 else pairs


def triples(graph: Any) -> Counter[Any]:
    edges = Counter((u, role, v) for u, v, role in graph.edges(data="role"))
    return edges + Counter((node, *pair) for node in graph for pair in _constants(graph, node))


def to_tree(graph: Any) -> tuple[Any, int]:
    """Nested (variable, branches), with each edge the way round that it was read, and the depth."""
    top = graph.graph.get("top", next(iter(graph), None))
    if top not in graph or not graph.is_directed() or graph.graph.keys() - {"top"}:
        raise StructureError(
            "PENMAN needs a directed graph with a node, and no attribute but `top`"
        )
    order = {node: index for index, node in enumerate(graph)}
    branches = _branches(graph, top)
    root: tuple[Any, list[Any]] = (top, [])
    placed, deepest = {top}, 1
    waiting = [(root, 1)]
    while waiting:
        (node, listed), depth = waiting.pop()
        listed += _written_constants(graph, node)
        nested: list[tuple[Any, int]] = []
        for role, target in sorted(branches[node], key=lambda branch: order[branch[1]]):
            if target not in placed:
                placed.add(target)
                nested.append((target := (target, []), depth + 1))
            listed.append((role, target))
        waiting += reversed(nested)
        deepest = max(deepest, depth)
    if len(placed) < len(graph):
        raise StructureError("PENMAN needs a connected graph")
    return root, deepest


def _branches(graph: Any, top: Any) -> dict[Any, list[tuple[str, Any]]]:
    """Each node's roles and targets. An edge is turned round if only that reaches its source."""
    edges = []
    for source, target, data in graph.edges(data=True):
        if not isinstance(data.get("role"), str) or data.keys() - {"role", "inverted"}:
            raise StructureError(f"a PENMAN edge has a role and nothing else, not {quoted(data)}")
        edge = (source, data["role"], target)
        edges.append(_model().invert(edge) if data.get("inverted") else edge)
    layout = networkx().DiGraph((source, target) for source, _, target in edges)
    layout.add_node(top)
    reached = networkx().descendants(layout, top) | {top}
    distance = networkx().shortest_path_length(layout.to_undirected(as_view=True), top)
    branches = defaultdict(list)
    for edge in edges:
        backward = edge[0] not in reached and distance.get(edge[0], 0) > distance.get(edge[2], 0)
        source, role, target = _model().invert(edge) if backward else edge
        branches[source].append((role, target))
    return branches


def nearest_penman(graph: Any) -> Any:
    """A connected graph with the same nodes and edges, each with a concept or a role."""
    nodes = dict(as_graph(graph).nodes(data=True)) or {"x": {}}
    unused = (f"x{number}" for number in count(1) if f"x{number}" not in nodes)
    names = {node: node if _matches(_VARIABLE, node) else next(unused) for node in nodes}
    variables = set(names.values())
    top = graph.graph.get("top")
    top = top if isinstance(top, str) and top in variables else next(iter(names.values()))
    result = networkx().MultiDiGraph(top=top)
    result.add_nodes_from(
        (names[node], _usable_constants(nodes[node], variables)) for node in nodes
    )
    for source, target, data in graph.edges(data=True):
        role = data.get("role")
        usable = _matches(_ROLE, role) and role != INSTANCE
        turned = {"inverted": True} if data.get("inverted") else {}
        result.add_edge(names[source], names[target], role=role if usable else _LOST_ROLE, **turned)
    order = {name: index for index, name in enumerate(result)}
    for part in list(networkx().weakly_connected_components(result)):
        if top not in part:
            result.add_edge(top, min(part, key=order.__getitem__), role=_LOST_ROLE)
    return result


def _usable_constants(attributes: Mapping[Any, Any], variables: set[str]) -> dict[str, Any]:
    concept = attributes.get(INSTANCE)
    kept: dict[str, Any] = {INSTANCE: concept if _matches(_CONSTANT, concept) else _LOST_CONCEPT}
    for role, value in attributes.items():
        # A constant that is spelt like a variable would read back as an edge.
        usable = [x for x in _listed(value) if _matches(_CONSTANT, x) and x not in variables]
        if usable and role != INSTANCE and _matches(_ROLE, role):
            kept[role] = usable if len(usable) > 1 else usable[0]
    return kept


def _matches(pattern: re.Pattern[str], value: Any) -> bool:
    return isinstance(value, str) and pattern.fullmatch(value) is not None
