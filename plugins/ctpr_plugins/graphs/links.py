"""A graph with no ids, for the labeler `fragments`. Its own attributes, such as `top`, go too."""

import re
from collections.abc import Mapping
from typing import Any

from ctpr.kit import limits
from ctpr_plugins.graphs.literals import canonical, to_text
from ctpr_plugins.views import Linked

# networkx numbers parallel edges from 0, and leaves gaps where some are removed. A number past
# this, such as a year, is the user's own.
_SERIAL_KEYS = 1000
_GRAPHML_ID = re.compile(r"(n[0-9]+::)*e[0-9]+")  # as igraph and yEd number edges


def canonical_graph(graph: Any) -> Any:
    """A copy with `canonical` attributes, among which is any key that says what its edge is."""
    limits.check("the number of nodes and edges", len(graph) + graph.size(), limits.MAX_NODES)
    copy = graph.copy()
    keyed = copy.edges(keys=True, data=True) if copy.is_multigraph() else ()
    for source, target, key, data in keyed:
        if not _is_serial(canonical(key), copy.number_of_edges(source, target)):
            data["networkx.key"] = key
    for *_, data in [*copy.nodes(data=True), *copy.edges(data=True)]:
        data.update({key: canonical(value) for key, value in data.items()})
    return copy


def _is_serial(key: Any, parallel: int) -> bool:
    if isinstance(key, str):
        return bool(_GRAPHML_ID.fullmatch(key))
    return type(key) is int and 0 <= key < _SERIAL_KEYS + parallel


def graph_links(graph: Any) -> list[Linked]:
    """A node's label is its attributes. An edge links both its ends, by its direction and own."""
    limits.check("the number of nodes and edges", len(graph) + graph.size(), limits.MAX_NODES)
    order = {node: index for index, node in enumerate(graph)}
    # With a link to itself a lone node counts at each depth, as in the Weisfeiler-Lehman kernel.
    nodes = [(_text(data), [("", order[node])]) for node, data in graph.nodes(data=True)]
    forward, backward = "><" if graph.is_directed() else "--"
    for source, target, data in graph.edges(data=True):
        # GraphML's name for the edge, and the way round that PENMAN wrote it.
        layout = ("id", "inverted") if "role" in data else ("id",)
        text = _text({key: value for key, value in data.items() if key not in layout})
        nodes[order[source]][1].append((forward + text, order[target]))
        nodes[order[target]][1].append((backward + text, order[source]))
    return nodes


def _text(attributes: Mapping[Any, Any]) -> str:
    texts = []
    for key, value in attributes.items():
        # PENMAN lists a repeated role's constants in the order that they were written.
        repeated = isinstance(key, str) and key.startswith(":") and isinstance(value, list)
        texts += [f"{to_text(key)}: {to_text(each)}" for each in (value if repeated else [value])]
    return ", ".join(sorted(texts))
