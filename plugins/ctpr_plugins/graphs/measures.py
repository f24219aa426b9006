"""Smatch (Cai and Knight, 2013): the F1 of triples, under the best pairing of two graphs' nodes.

The smatch library weighs the pairings and finds each improving move. Its own driver reseeds
Python's global generator from the system, so the starting points are drawn here instead.
"""

import random
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from ctpr.kit import LimitError, StructureError, require
from ctpr_plugins.graphs.penman_graphs import INSTANCE, to_tree, triples
from ctpr_plugins.graphs.values import as_graph

_RESTARTS = 4  # the library's default
_MAX_TRIPLE_PAIRS = 500 * 500  # every pair is weighed; a long sentence has some 200 triples
_UNPAIRED = -1
_NODE = "n"  # the library wants nodes named by a prefix and a number
_LIBRARY_LOCK = threading.Lock()  # it keeps one cache for the whole process

_Triple: TypeAlias = tuple[str, str, str]
"""A role, a node, and a node or a constant."""


class _Triples(NamedTuple):
    instances: list[_Triple]
    attributes: list[_Triple]
    relations: list[_Triple]

    @property
    def size(self) -> int:
        return sum(map(len, self))


def smatch_scores(pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
    """`smatch` over all the triples, or nothing if PENMAN cannot hold some gold graph.

    Args:
        pairs: Gold and predicted graphs. A prediction that is None, or whose parts are not
            concepts, roles and constants, has no triples.

    Raises:
        LimitError: A pair of graphs is too large to match.
        PluginError: The smatch library is not installed.
    """
    matched = total = 0
    for gold, predicted in pairs:
        graph = as_graph(gold)
        try:
            to_tree(graph)
        except StructureError:
            return {}
        expected = _triples_of(graph)
        found = _Triples([], [], [])
        with suppress(StructureError):  # None is no graph either
            found = _triples_of(as_graph(predicted))
        matched += _most_matches(expected, found)
        total += expected.size + found.size
    return {"smatch": 2 * matched / total} if total else {}


def _triples_of(graph: Any) -> _Triples:
    """Each triple once, since the library would count every pair of copies as a match."""
    names = {node: f"{_NODE}{index}" for index, node in enumerate(graph)}
    edges = Counter((source, role, target) for source, target, role in graph.edges(data="role"))
    if not all(isinstance(role, str) for _, role, _ in edges) or not graph.is_directed():
        raise StructureError("a PENMAN edge has a direction and a role")
    concepts: dict[Any, str] = {}
    attributes, relations = set(), set()
    for node, role, constant in triples(graph) - edges:
        if role == INSTANCE and node not in concepts:
            concepts[node] = _plain(constant)
        else:
            attributes.add((_plain(role), names[node], _plain(constant)))
    top = graph.graph.get("top", next(iter(graph), None))
    if top in graph:
        attributes.add(("top", names[top], "top"))
    for source, role, target in edges:
        if role == ":mod":  # which AMR defines as the inverse of :domain
            source, role, target = target, ":domain", source
        relations.add((_plain(role), names[source], names[target]))
    instances = [("instance", names[node], concepts.get(node, "")) for node in graph]
    return _Triples(instances, sorted(attributes), sorted(relations))


def _plain(text: str | None) -> str:
    """What the library compares: no case, quotes or closing underscores."""
    return (text or "").strip('"').lower().rstrip("_")


def _most_matches(gold: _Triples, predicted: _Triples) -> int:
    smatch = require("smatch", "graphs")
    if gold == predicted:
        return gold.size
    if gold.size * predicted.size > _MAX_TRIPLE_PAIRS:
        raise LimitError(
            f"graphs of {gold.size:,} and {predicted.size:,} triples are past Smatch's limit of "
            f"{_MAX_TRIPLE_PAIRS:,} pairs of triples"
        )
    candidates, weights = smatch.compute_pool(*gold, *predicted, _NODE, _NODE)
    best = 0
    for pairing in _starts(gold, predicted, candidates):
        best = max(best, _climb(smatch, pairing, candidates, weights, len(predicted.instances)))
        if best == min(gold.size, predicted.size):
            break
    return best


def _starts(gold: _Triples, predicted: _Triples, candidates: list[set[int]]) -> Iterator[list[int]]:
    """A pairing of nodes with equal concepts, and then some seeded random ones."""
    yield _first_free(
        [other for other in sorted(options) if predicted.instances[other][2] == concept]
        for (_, _, concept), options in zip(gold.instances, candidates, strict=True)
    )
    generator = random.Random(0)
    for _ in range(_RESTARTS):
        yield _first_free(generator.sample(sorted(each), len(each)) for each in candidates)


def _first_free(preferences: Iterable[list[int]]) -> list[int]:
    """Give each gold node the first predicted node on its list that no other has."""
    pairing: list[int] = []
    for options in preferences:
        pairing.append(next((node for node in options if node not in pairing), _UNPAIRED))
    return pairing


def _climb(
    smatch: Any, pairing: list[int], candidates: list[set[int]], weights: Any, node_count: int
) -> int:
    """The number of matched triples, once no move or swap of the pairing adds any."""
    with _LIBRARY_LOCK:
        smatch.match_triple_dict.clear()
        matches = smatch.compute_match(pairing, weights)
        while True:
            gain, pairing = smatch.get_best_gain(pairing, candidates, weights, node_count, matches)
            smatch.match_triple_dict.clear()
            if gain <= 0:
                return matches
            matches += gain
