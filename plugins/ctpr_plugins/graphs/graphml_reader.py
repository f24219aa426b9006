"""Graphs from GraphML's elements, with a count of all that they leave out.

networkx converts the values, and yEd's drawings. Its own walk of the elements drops and merges
parts without a word, so that is done here.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

from ctpr.kit import InputError, Record, quoted
from ctpr_plugins.graphs.values import EDGE_KEY, kind_of, networkx, new_graph
from ctpr_plugins.graphs.xml_document import Document, Element

NAMESPACE = "http://graphml.graphdrawing.org/xmlns"
DEFAULTS = {"node": "node_default", "edge": "edge_default"}
"""The graph attributes in which networkx keeps defaults."""

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_DIRECTED = {"directed": True, "undirected": False}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_HINTS = ("parse.", "{http://www.w3.org/2001/XMLSchema-instance}", "yfiles.type")
# For each element, the XML attributes and the children that are read.
_READ = {
    "graphml": ((), ("key", "graph")),
    "key": (("id", "for", "attr.name", "attr.type"), ("default",)),
    "graph": (("id", "edgedefault"), ("data", "node", "edge", "hyperedge")),
    "node": (("id",), ("data", "graph")),
    "edge": (("id", "source", "target", "directed"), ("data", "graph")),
}
_KINDS = {"port": "ports", "desc": "descriptions", "data": "data on the document"}


class _Key(NamedTuple):
    name: str
    type: type


class _Edge(NamedTuple):
    ends: tuple[str, str]
    id: str | None
    attributes: dict[str, Any]


def key_of(edge_id: str) -> int | str:
    """The key in a multigraph that an edge's id stands for."""
    return int(edge_id) if _INTEGER.fullmatch(edge_id) else edge_id


def records(document: Document) -> Iterator[Record | InputError]:
    """A record or an error for each graph. A fault outside the graphs is raised."""
    root = document.root
    if root is None:
        return
    if root.tag != "graphml":
        raise InputError(f"this is not GraphML: its root element is {quoted(root.tag)}", root.line)
    reader = _Reader(root)
    shared = reader.lost + Counter(comments=document.comments)
    graphs = _children(root, "graph")
    if shared and not graphs:
        raise InputError("this GraphML has no <graph>", root.line)
    for element in graphs:
        reader.lost, reader.notes = shared.copy(), Counter()
        try:
            graph = reader.graph(element)
        except InputError as error:
            yield error
        else:
            yield Record(graph, element.line, dict(+reader.lost), dict(+reader.notes))
            shared.clear()  # counted once, with the first graph


def _children(element: Element, *tags: str) -> list[Element]:
    return [cast(Element, child) for child in element if child.tag in tags]


def _required(element: Element, name: str) -> str:
    if name not in element.attrib:
        raise InputError(f"this <{element.tag}> has no {name}", element.line)
    return element.attrib[name]


def _choice(element: Element, name: str, choices: dict[str, bool], default: bool) -> bool:
    if name not in element.attrib:
        return default
    text = element.attrib[name].strip().lower()
    if text not in choices:
        raise InputError(f"{name} is {quoted(text)}, not {' or '.join(choices)}", element.line)
    return choices[text]


def _parts(graph: Element) -> Iterator[tuple[Element, bool]]:
    """A graph and all that is nested in it, in order, each with whether it is directed."""
    waiting = [(graph, False)]
    while waiting:
        element, directed = waiting.pop()
        if element.tag == "hyperedge":
            raise InputError("a networkx graph cannot hold a hyperedge", element.line)
        if element.tag == "graph":
            directed = _choice(element, "edgedefault", _DIRECTED, directed)
        elif element.tag == "edge":
            directed = _choice(element, "directed", _BOOLEANS, directed)
        yield element, directed
        inside = _children(element, "graph", "node", "edge", "hyperedge")
        waiting += [(child, directed) for child in reversed(inside)]


class _Reader:
    def __init__(self, root: Element) -> None:
        self.lost: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()
        self._library = networkx().readwrite.graphml.GraphMLReader()
        self._keys: dict[tuple[str, str], _Key] = {}
        self._defaults: dict[str, dict[str, Any]] = {"graph": {}, "node": {}, "edge": {}}
        self._count_unread(root)
        for key in _children(root, "key"):
            self._declare(key)

    def _count_unread(self, element: Element) -> None:
        attributes, children = _READ[element.tag]
        for name in element.attrib:
            if name not in attributes and not name.startswith(_HINTS):
                self.lost["other XML attributes"] += 1
        for child in element:
            if child.tag not in children:
                self.lost[_KINDS.get(child.tag, "other XML elements")] += 1
        texts = [element.text, *(child.tail for child in element)]
        self.lost["text outside <data>"] += sum(1 for text in texts if text and text.strip())

    def _declare(self, element: Element) -> None:
        self._count_unread(element)
        key_id, scope = _required(element, "id"), element.get("for", "all")
        kind = self._library.python_type.get(element.get("attr.type", "string"))
        self.lost["unknown types (the values are kept as text)"] += kind is None
        key = _Key(element.get("yfiles.type", element.get("attr.name", key_id)), kind or str)
        self.lost["repeated keys"] += self._keys.get((key_id, scope), key) != key
        # networkx may give one id to a key for nodes and a key for edges.
        self._keys[key_id, scope] = self._keys[key_id, "any"] = key
        scopes = [each for each in self._defaults if scope in (each, "all")]
        for default in _children(element, "default"):
            self.lost["other defaults"] += not scopes
            values = self._values(default, key)
            for each in scopes:
                self._merge(self._defaults[each], values)

    def _values(self, element: Element, key: _Key) -> dict[str, Any]:
        """The attributes in one <data> or <default>. A drawing of yEd's gives several."""
        data = Element(f"{{{NAMESPACE}}}data", key="")
        text = element.text or ""
        data.text = (text if key.type is str else text.strip()) or None
        data.extend(element)
        self.lost["data in XML markup (but for yEd's labels, places and shapes)"] += len(data) > 0
        self.lost["other XML attributes"] += len(element.attrib.keys() - {"key"})
        owner = Element("owner")
        owner.append(data)
        try:
            values = self._library.decode_data_elements({"": key._asdict()}, owner)
        except (KeyError, ValueError):
            cause = f"{quoted(key.name)} is of type {key.type.__name__}, but is {quoted(text)}"
            raise InputError(cause, element.line) from None
        return {name: "" if value is None else value for name, value in values.items()}

    def _merge(self, attributes: dict[str, Any], more: dict[str, Any]) -> None:
        self.lost["repeated attributes"] += sum(name in attributes for name in more)
        attributes.update(more)

    def _attributes(self, element: Element) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        for data in _children(element, "data"):
            key_id = _required(data, "key")
            key = self._keys.get((key_id, element.tag)) or self._keys.get((key_id, "any"))
            if key is None:
                raise InputError(f"no <key> has the id {quoted(key_id)}", data.line)
            self._merge(attributes, self._values(data, key))
        return attributes

    def graph(self, top: Element) -> Any:
        nodes: dict[str, dict[str, Any]] = {}
        edges: list[_Edge] = []
        directed = False
        for element, is_directed in _parts(top):
            self._count_unread(element)
            attributes = self._attributes(element)
            if element is top:
                own, directed = self._defaults["graph"] | attributes, is_directed
                self.lost["graph ids"] += "id" in top.attrib
            elif element.tag == "graph":
                self.lost["nested graphs (their nodes and edges are kept)"] += 1
            elif element.tag == "node":
                node = _required(element, "id")
                self.lost["repeated nodes"] += node in nodes
                self._merge(nodes.setdefault(node, {}), attributes)
            elif edges and is_directed != directed:
                cause = "a networkx graph cannot mix directed and undirected edges"
                raise InputError(cause, element.line)
            else:
                directed = is_directed
                ends = _required(element, "source"), _required(element, "target")
                edges.append(_Edge(ends, element.get("id") or None, attributes))

        graph = self._joined(nodes, edges, directed)
        for scope, name in DEFAULTS.items():
            if self._defaults[scope]:
                graph.graph[name] = dict(self._defaults[scope])
        self._merge(graph.graph, own)
        self.notes["nodes that only an edge names"] += len(graph) - len(nodes)
        return graph

    def _joined(self, nodes: dict[str, dict[str, Any]], edges: list[_Edge], directed: bool) -> Any:
        pairs = {edge.ends if directed else frozenset(edge.ends) for edge in edges}
        graph = new_graph(kind_of(directed, multigraph=len(pairs) < len(edges)))
        graph.add_nodes_from(nodes.items())
        for ends, edge_id, attributes in edges:
            if graph.is_multigraph():
                key = key_of(edge_id) if edge_id else attributes.pop(EDGE_KEY, None)
                if key is not None and graph.has_edge(*ends, key):
                    self.lost["edge ids"] += 1
                    key = None
                graph.add_edges_from([(*ends, key, attributes)])
            else:
                if edge_id and attributes.setdefault("id", edge_id) != edge_id:
                    self.lost["edge ids"] += 1
                graph.add_edges_from([(*ends, attributes)])
        return graph
