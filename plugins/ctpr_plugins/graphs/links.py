"""A graph with no ids, for the labeler `fragments`. Its own attributes, such as `top`, go too."""

from collections.abc import Mapping
from typing import Any

from ctpr.kit import limits
from ctpr_plugins.graphs.literals import to_text
from ctpr_plugins.views import Linked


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
