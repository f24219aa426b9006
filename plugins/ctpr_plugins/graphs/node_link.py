from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import attrs

from ctpr.kit import InputError, Record, StructureError, quoted, whole_text
from ctpr_plugins.graphs.literals import plain_scalar, to_text
from ctpr_plugins.graphs.structure import Graphs
from ctpr_plugins.graphs.values import as_graph, kind_of, networkx, new_graph, with_plain_values
from ctpr_plugins.json_values.formats import one_line, parse

_KNOWN_KEYS = {"directed", "multigraph", "graph", "nodes", "edges", "links"}


@attrs.frozen
class NodeLink:
    """networkx's node-link JSON, with its edges under "edges" or "links". Several go one a line."""

    name = "node-link"
    suffixes = ()
    structure = "graph"

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        for record in parse(whole_text(stream)):
            if isinstance(record, InputError):
                yield record
                continue
            try:
                graph = _graph(record.value)
            except StructureError as error:
                yield InputError(str(error), record.line)
            else:
                others = +Counter({"other top-level keys": len(record.value.keys() - _KNOWN_KEYS)})
                yield Record(graph, record.line, {**record.not_stored, **others})

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        for graph in map(as_graph, values):
            data = networkx().node_link_data(graph, edges="edges")
            edge_ids = ["source", "target", *(["key"] if graph.is_multigraph() else [])]
            for rows, ids in [(data["nodes"], ["id"]), (data["edges"], edge_ids)]:
                for row in rows:
                    row.update({name: _listed(row[name]) for name in ids})
            line = one_line(data)
            [record] = parse(line)
            if isinstance(record, InputError):
                raise StructureError(f"node-link would not read the graph back: {record.cause}")
            if not Graphs().equal(_graph(record.value), graph):
                raise StructureError(
                    "the graph would not read back the same from node-link: an attribute may be "
                    "named id, source, target or key, or be of a type that JSON lacks"
                )
            stream.write(line)

    def nearest(self, value: Any) -> Any:
        """With text for all but numbers and booleans, and no attribute under JSON's own keys."""
        return with_plain_values(value, str, {"id", "source", "target", "key"})


def _listed(node: Any) -> Any:
    to_text(node)  # refuses deep nesting
    return [_listed(part) for part in node] if isinstance(node, tuple) else plain_scalar(node)


def _tupled(node: Any) -> Any:
    to_text(node)  # refuses deep nesting
    return tuple(map(_tupled, node)) if isinstance(node, list) else node


def _flag(data: dict[str, Any], name: str, default: bool) -> bool:
    value = data.get(name, default)
    if value not in (True, False, None):
        raise StructureError(f'"{name}" is {quoted(value)}, not true or false')
    return bool(value)


def _rows(data: dict[str, Any], name: str) -> list[dict[str, Any]]:
    rows = data[name]
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise StructureError(f'this is not a node-link graph: "{name}" is not a list of objects')
    return [dict(row) for row in rows]


def _graph(data: Any) -> Any:
    # networkx's own reader merges or makes up what is wrong, and says nothing. It also fails on
    # edges between nested ids, and on attributes that are named like its arguments.
    if not isinstance(data, dict) or "nodes" not in data or ("edges" in data) == ("links" in data):
        raise StructureError('a node-link graph is an object with "nodes", and "edges" or "links"')
    graph = new_graph(kind_of(_flag(data, "directed", False), _flag(data, "multigraph", True)))
    try:
        graph.graph.update(data.get("graph") or {})
        for index, row in enumerate(_rows(data, "nodes")):
            node = _tupled(row.pop("id", index))
            if node in graph:
                raise StructureError(f"two nodes have the same id, {quoted(node)}")
            graph.add_node(node)
            graph.nodes[node].update(row)
        for row in _rows(data, "edges" if "edges" in data else "links"):
            _add_edge(graph, row)
    except (TypeError, ValueError) as error:
        raise StructureError(f"this is not a node-link graph ({quoted(error)})") from None
    if not all(isinstance(name, str) for name in graph.graph):
        raise StructureError('"graph" has an attribute whose name is not text')
    return graph


def _add_edge(graph: Any, row: dict[str, Any]) -> None:
    if "source" not in row or "target" not in row:
        raise StructureError('an edge lacks its "source" or its "target"')
    edge = [_tupled(row.pop("source")), _tupled(row.pop("target"))]
    for end in edge:
        if end not in graph:
            raise StructureError(f"an edge names {quoted(end)}, which is not the id of a node")
    if graph.is_multigraph():
        key = _tupled(row.pop("key", None))
        edge.append(graph.new_edge_key(*edge) if key is None else key)
    if graph.has_edge(*edge):
        raise StructureError(
            'an edge is given twice; parallel edges need "multigraph": true, and different keys'
        )
    graph.add_edges_from([(*edge, row)])
