"""The best dependency tree with one root. networkx runs Edmonds's algorithm, where it is needed."""

from collections.abc import Sequence

import numpy as np

from ctpr.kit import Array, require

# Edmonds's algorithm is slow in Python. These bound its work on a tensor that is all noise.
_MOST_ROOTS = 4
_MOST_HEADS = 4


def best_heads(chances: Sequence[Sequence[float]]) -> list[int]:
    """Each word's head, from 1, or 0 for the root, such that their chances have the greatest sum.

    Only the likeliest few roots and heads are tried, so very flat chances may get a lesser tree.

    Args:
        chances: (words, 1 + words), of each word's arc from the root and from each word.
    """
    table = np.array(chances, float)
    to_root, arcs = table[:, 0], table[:, 1:]
    words = np.arange(len(arcs))
    arcs[words, words] = -1
    # What a tree with each root would gain or lose, if all other words had their likeliest heads.
    likeliest = arcs.max(axis=1)
    bounds = to_root - likeliest
    best, best_gain = words, -np.inf
    for root in np.argsort(-bounds, kind="stable")[:_MOST_ROOTS].tolist():
        if bounds[root] <= best_gain:
            break
        heads = _under(root, arcs)
        gain = bounds[root] + (arcs[words, heads] - likeliest)[words != root].sum()
        if gain > best_gain:
            best, best_gain = np.where(words == root, 0, heads + 1), gain
    return best.tolist()


def _under(root: int, arcs: Array) -> Array:
    """The index of each word's head in the best tree with this root, which heads itself."""
    heads = arcs.argmax(axis=1)
    heads[root] = root
    ancestors = heads
    for _ in range(len(heads).bit_length()):
        ancestors = ancestors[ancestors]
    # A word whose likeliest heads lead to the root keeps its own. The rest are in or under cycles.
    attached, loose = np.flatnonzero(ancestors == root), np.flatnonzero(ancestors != root)
    if not len(loose):
        return heads
    # Any loose word may hang from an attached one, so only the arcs that beat that can matter.
    heads[loose] = attached[arcs[np.ix_(loose, attached)].argmax(axis=1)]
    gains = arcs[np.ix_(loose, loose)] - arcs[loose, heads[loose]][:, None]
    networkx = require("networkx", "conllu")
    graph = networkx.DiGraph()
    for word, rivals in enumerate(np.argsort(-gains, axis=1)[:, :_MOST_HEADS].tolist()):
        graph.add_weighted_edges_from(
            (head, word, float(gains[word, head])) for head in rivals if gains[word, head] > 0
        )
    for head, word in networkx.maximum_branching(graph).edges:
        heads[loose[word]] = loose[head]
    return heads
