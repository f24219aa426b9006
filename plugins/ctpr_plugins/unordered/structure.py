"""A networkx graph, whatever its nodes are called and in whatever order they come."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import attrs

from ctpr.kit import Position, StructureError
from ctpr_plugins.graphs.literals import canonical, from_text, to_text
from ctpr_plugins.graphs.measures import smatch_scores
from ctpr_plugins.graphs.structure import GRAPHML_ID, Graphs, is_serial
from ctpr_plugins.graphs.values import KINDS, as_graph, kind_of, new_graph
from ctpr_plugins.unordered.spelling import (
    AGAIN,
    Edge,
    Labelled,
    Spelling,
    SpeltStructure,
    Transcript,
)

_WHOLE = ("graph",)  # the position of the graph's class and its own attributes
_OWN_IDS = {"id", "name"}  # the attributes by which GraphML and networkx name a whole graph
_TOP = "top "  # before the label of the node that the graph's attribute `top` names


def _text(attributes: Mapping[Any, Any]) -> str:
    return to_text(canonical(dict(attributes))) if attributes else "{}"


def _attributes(label: str) -> dict[Any, Any]:
    """None, if a guess has put some other label here."""
    with suppress(StructureError, ValueError):
        if isinstance(found := from_text(label[label.index("{") :]), dict):
            return found
    return {}


def _is_id(name: Any, value: Any) -> bool:
    """Whether an edge's attribute is the serial id that it had in GraphML."""
    return name == "id" and isinstance(value, str) and bool(GRAPHML_ID.fullmatch(value))


def _has_top(graph: Any) -> bool:
    return "top" in graph.graph and graph.graph["top"] in graph


@attrs.frozen
class UnorderedGraphs(SpeltStructure):
    """Two graphs have one tensor exactly when they are isomorphic, attributes included."""

    name = "unordered-graph"
    format = "node-link"
    own_labels = (AGAIN, "{}", "-{}", ">{}", "<{}", "@-{}", "@>{}", *(f"{k} {{}}" for k in KINDS))

    def labelled(self, value: Any) -> Labelled:
        graph = as_graph(value)
        number = {node: index for index, node in enumerate(graph)}
        labels = [_text(attributes) for attributes in graph.nodes.values()]
        if _has_top(graph):
            top = number[graph.graph["top"]]
            labels[top] = _TOP + labels[top]
        arrow, edges = ">" if graph.is_directed() else "-", []
        for source, target, data in graph.edges(data=True):
            kept = {name: item for name, item in data.items() if not _is_id(name, item)}
            edges.append(Edge(number[source], number[target], arrow + _text(kept)))
        return Labelled(labels, edges)

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        yield from super().place(graph := as_graph(value))
        unstored = _OWN_IDS | {"top"} if _has_top(graph) else _OWN_IDS
        own = {name: item for name, item in graph.graph.items() if name not in unstored}
        yield _WHOLE, f"{kind_of(graph.is_directed(), graph.is_multigraph())} {_text(own)}"

    def candidates(self, placed: Mapping[Position, str]) -> Iterator[Position]:
        yield _WHOLE
        yield from super().candidates(placed)

    def assemble(self, placed: Mapping[Position, str]) -> Any:
        (labels, edges, _), _ = Transcript(placed).graph()
        kind = placed.get(_WHOLE, "").partition(" ")[0]
        graph = new_graph(kind if kind in KINDS else "MultiDiGraph")
        graph.graph.update(_attributes(placed.get(_WHOLE, "")))
        tops = [node for node, label in enumerate(labels) if label.startswith(_TOP)]
        ids = _new_ids(labels, bool(tops), graph.graph.get("top"))
        graph.graph.update({"top": ids[tops[0]]} if tops else {})
        graph.add_nodes_from(zip(ids, map(_attributes, labels), strict=True))
        graph.add_edges_from((ids[u], ids[v], _attributes(link)) for u, v, link in edges)
        return graph

    def equal(self, first: Any, second: Any) -> bool:
        return dict(self.place(first)) == dict(self.place(second))

    def not_stored(self, value: Any) -> dict[str, int]:
        graph = as_graph(value)
        keyed = graph.edges(keys=True) if graph.is_multigraph() else ()
        return {
            "graph names": len(_OWN_IDS & graph.graph.keys()),
            "node ids": len(graph),
            "edge ids": sum(_is_id("id", each) for *_, each in graph.edges(data="id")),
            "edge keys": sum(
                not is_serial(key, graph.number_of_edges(u, v)) for u, v, key in keyed
            ),
        }

    def shares(self, value: Any, of_positions: Mapping[Position, float]) -> dict[Any, float]:
        nodes = Spelling(self.labelled(value)).shares(of_positions)
        if not nodes:
            return {None: of_positions[_WHOLE]}
        common = of_positions[_WHOLE] / len(nodes)
        return {node: share + common for node, share in zip(value, nodes, strict=True)}

    def measures(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        return smatch_scores(pairs)

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        return Graphs().outline(value)

    def examples(self) -> Any:
        return Graphs().examples()


def _new_ids(labels: Iterable[str], has_top: bool, other_top: Any) -> list[Any]:
    """Numbers; or for a graph with a top, PENMAN's variables, which no constant may equal."""
    texts = [*labels, to_text(other_top)]
    if not has_top and other_top is None:
        return list(range(len(texts) - 1))
    stem = "v"
    while any(re.search(f"'{stem}[0-9]+'", text) for text in texts):
        stem += "v"
    return [f"{stem}{number}" for number in range(len(texts) - 1)]
