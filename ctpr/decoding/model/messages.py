"""Sum-product over a tree of positions, which is exact: up from the leaves, and down again.

Say that a node reads as NP with or without "has a next sibling", at even odds, while the sibling's
position plainly holds a VP. Going up, the VP tells the node that it has the mark. Going down, the
node tells that position that it exists, and that a VP is what usually follows an NP.

Shapes: k positions, c classes, b marks.
"""

from itertools import pairwise
from typing import NamedTuple

import attrs
import numpy as np

from ctpr.decoding.model.grammar import TINY, Grammar
from ctpr.interfaces import Array

UNEXPLORED, IMPOSSIBLE = -1, -2
"""In a table of successors: a position that has no row, and a mark that opens none."""

_MOST_SUPPORT = 25  # nats that a position may count for or against the mark that opens it


@attrs.frozen(eq=False)
class PositionTree:
    """Some positions, level by level from the root."""

    positions: Array
    """(k,): their numbers."""
    openers: Array
    """(k,): the row that opens each. The root's is 0."""
    bits: Array
    """(k,): the mark that does."""
    depths: Array
    """(k,)"""
    possible: Array
    """(k, b): which marks the structure allows, as far as is known."""

    def levels(self) -> list[slice]:
        starts = np.searchsorted(self.depths, np.arange(self.depths[-1] + 2)).tolist()
        return [slice(start, stop) for start, stop in pairwise(starts)]

    def successors(self) -> Array:
        """(k, b): the row that each mark opens, UNEXPLORED or IMPOSSIBLE."""
        rows = np.where(self.possible, UNEXPLORED, IMPOSSIBLE)
        rows[self.openers[1:], self.bits[1:]] = np.arange(1, len(rows))
        return rows


class Upward(NamedTuple):
    """What each position, with all that it opens, says."""

    inside: Array
    """(k, c): the likelihood of each class there, scaled to sum to 1."""
    support: Array
    """(k,): the log of that scale."""
    message: Array
    """(k, c): the likelihood of each class of opener, on that scale. 0 if it lacks the mark."""


def pass_up(
    grammar: Grammar,
    tree: PositionTree,
    likelihood: Array,
    log_scale: Array,
    ceiling: float = np.inf,
) -> Upward:
    """`likelihood` (k, c) times exp(`log_scale`) (k,) is the odds against an empty position.

    A position counts for at most `ceiling` nats in favour of the mark that opens it.
    """
    (k, c), b = likelihood.shape, len(grammar.has_mark)
    lacks = 1.0 - grammar.has_mark
    # Each position's factor in its opener's likelihood. The last rows stand for absent successors.
    factors = np.concatenate([np.empty((k, c)), lacks, np.ones((1, c))])
    log_factors = np.zeros(len(factors))
    successors = tree.successors()
    successors = np.where(successors == IMPOSSIBLE, k + np.arange(b), successors)
    inside, message = np.empty((k, c), np.float32), np.zeros((k, c), np.float32)
    support = log_scale.astype(np.float64)
    for level in reversed(tree.levels()):
        opened, bits = successors[level], tree.bits[level]
        joint = likelihood[level] * factors[opened].prod(axis=1)
        total = joint.sum(axis=1)
        inside[level] = joint / total[:, None] + TINY
        support[level] += np.log(total) + log_factors[opened].sum(axis=1)
        if level.start:
            support[level] = np.minimum(support[level], ceiling)
            message[level] = grammar.to_openers(inside[level], bits)
            log_factors[level] = np.maximum(support[level], 0)
            odds = np.exp(np.clip(support[level], -_MOST_SUPPORT, _MOST_SUPPORT))[:, None]
            factors[level] = (message[level] * odds + lacks[bits]) / np.maximum(odds, 1)
    return Upward(inside, support, message)


def pass_down(grammar: Grammar, tree: PositionTree, upward: Upward) -> Array:
    """(k, c): the chance that each position exists and holds each class."""
    posterior = np.empty_like(upward.inside)
    posterior[0] = grammar.root * upward.inside[0]
    posterior[0] /= posterior[0].sum()
    # An opener's belief without what this position told it.
    discount = 1 / (upward.message + ~grammar.has_mark[tree.bits] + TINY**2)
    for level in tree.levels()[1:]:
        openers, bits = posterior[tree.openers[level]] * discount[level], tree.bits[level]
        prior = grammar.to_opened(openers, bits)
        posterior[level] = prior * upward.inside[level]
    return posterior


def outside_chances(
    grammar: Grammar, tree: PositionTree, upward: Upward, posterior: Array
) -> Array:
    """(k,): the chance that each position exists, without the evidence at it and under it."""
    openers, has_mark = posterior[tree.openers], grammar.has_mark[tree.bits]
    opened = (openers * has_mark / (upward.message + TINY**2)).sum(axis=1)
    opened = opened * np.exp(-np.clip(upward.support, -_MOST_SUPPORT, _MOST_SUPPORT))
    closed = (openers * ~has_mark).sum(axis=1)
    chances = openers.sum(axis=1) * opened / (opened + closed + TINY**2)
    chances[0] = 1
    return chances
