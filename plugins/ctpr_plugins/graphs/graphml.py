"""The format GraphML, written so as to keep to the schema.

networkx's writer does not: it repeats edge ids and writes `True`. It also drops unused defaults.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import attrs

from ctpr.kit import InputError, Record, StructureError, quoted, whole_document
from ctpr_plugins.graphs.graphml_reader import DEFAULTS, NAMESPACE, key_of, records
from ctpr_plugins.graphs.literals import plain_scalar, to_text
from ctpr_plugins.graphs.values import EDGE_KEY, as_graph, networkx, with_plain_values
from ctpr_plugins.graphs.xml_document import Document

_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NAME_TOKEN = re.compile(r"[\w.:-]+")
_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}


@attrs.frozen
class GraphML:
    """Every graph in a GraphML document. Its ids are strings, so others are written as text."""

    name = "graphml"
    suffixes = (".graphml",)
    structure = "graph"

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        source = whole_document(stream)
        try:
            yield from records(Document(source, NAMESPACE))
        except InputError as error:
            yield error

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        writer = _Writer()
        for graph in map(as_graph, values):
            writer.add(graph)
        root = Element("graphml", xmlns=NAMESPACE)
        root.extend([*writer.keys.values(), *writer.graphs])
        for element in root.iter():
            for text in [element.text or "", *element.attrib.values()]:
                if _NOT_XML.search(text):
                    raise StructureError(f"XML cannot hold {quoted(text)}")
        indent(root)
        # A bare carriage return would be read as a line feed.
        stream.write(tostring(root).decode("ascii").replace("\r", "&#13;") + "\n")

    def nearest(self, value: Any) -> Any:
        """With text for ids, and for each attribute that is not a number or a boolean."""
        reserved = {EDGE_KEY, *DEFAULTS.values()}
        graph = with_plain_values(value, lambda each: _NOT_XML.sub(" ", str(each)), reserved)
        return networkx().relabel_nodes(graph, str)


def _typed(attributes: Mapping[Any, Any]) -> dict[str, tuple[str, str]]:
    """Each attribute's GraphML type and text."""
    typed = {}
    for name, given in attributes.items():
        value = plain_scalar(given)
        if type(value) not in _TYPES:
            raise StructureError(
                "GraphML holds only numbers, strings and booleans, "
                f"but {quoted(name)} is {quoted(given)}"
            )
        to_text(value)  # refuses an integer that is too long to print
        # JSON spells true, NaN and Infinity as GraphML's types, which are Java's, do.
        text = value if isinstance(value, str) else json.dumps(value)
        typed[str(name)] = _TYPES[type(value)], text
    if len(typed) < len(attributes):
        raise StructureError("GraphML's attribute names are text, and two would be the same")
    return typed


def _edges(graph: Any) -> Iterator[tuple[Any, Any, str | None, dict[Any, Any]]]:
    """Each edge's ends, its id if it has one that is valid and unique, and its other data."""
    if not graph.is_multigraph():
        uses = Counter(name for *_, name in graph.edges(data="id") if isinstance(name, str))
        for source, target, data in graph.edges(data=True):
            rest, name = dict(data), data.get("id")
            is_id = isinstance(name, str) and uses[name] == 1 and _NAME_TOKEN.fullmatch(name)
            yield source, target, rest.pop("id") if is_id else None, rest
        return
    uses = Counter(str(key) for *_, key in graph.edges(keys=True))
    ranks: Counter[tuple[Any, Any]] = Counter()
    for source, target, key, data in graph.edges(keys=True, data=True):
        rank, name = ranks[source, target], str(key)
        ranks[source, target] += 1
        key = key if type(plain_scalar(key)) in _TYPES else name
        if uses[name] == 1 and _NAME_TOKEN.fullmatch(name) and key_of(name) == key:
            yield source, target, name, data
        elif EDGE_KEY in data:
            raise StructureError(f"an edge's attribute named {EDGE_KEY} would be read as its key")
        else:
            yield source, target, None, data if key == rank else {**data, EDGE_KEY: key}


class _Writer:
    def __init__(self) -> None:
        self.keys: dict[tuple[str, str, str], Element] = {}
        self.graphs: list[Element] = []
        self._defaults: dict[str, dict[str, tuple[str, str]]] = {}

    def add(self, graph: Any) -> None:
        if len(set(map(str, graph))) < len(graph):
            raise StructureError("GraphML's ids are text, and two of these would be the same")
        own = dict(graph.graph)
        for scope, name in DEFAULTS.items():
            self._set_defaults(scope, own.pop(name) if isinstance(own.get(name), dict) else {})
        element = Element("graph", edgedefault="directed" if graph.is_directed() else "undirected")
        self._add_data(element, own)
        for node, data in graph.nodes(data=True):
            self._add_data(SubElement(element, "node", id=str(node)), data)
        for source, target, edge_id, data in _edges(graph):
            named = {} if edge_id is None else {"id": edge_id}
            edge = SubElement(element, "edge", named, source=str(source), target=str(target))
            self._add_data(edge, data)
        self.graphs.append(element)

    def _set_defaults(self, scope: str, defaults: Mapping[Any, Any]) -> None:
        typed = _typed(defaults)
        if not self.graphs:
            self._defaults[scope] = typed
            for name, (kind, text) in typed.items():
                SubElement(self._key(scope, name, kind), "default").text = text
        elif typed != self._defaults[scope]:
            raise StructureError(
                f"the graphs in a GraphML file share one {DEFAULTS[scope]}, and these differ; "
                "write them to separate files, or as node-link"
            )

    def _key(self, scope: str, name: str, kind: str) -> Element:
        if (scope, name, kind) not in self.keys:
            about = {"id": f"d{len(self.keys)}", "for": scope, "attr.name": name, "attr.type": kind}
            self.keys[scope, name, kind] = Element("key", about)
        return self.keys[scope, name, kind]

    def _add_data(self, element: Element, attributes: Mapping[Any, Any]) -> None:
        for name, (kind, text) in _typed(attributes).items():
            key = self._key(element.tag, name, kind)
            SubElement(element, "data", key=key.attrib["id"]).text = text
