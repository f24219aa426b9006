"""The pair counts as chances, and exact inference with them over a tree of positions.

A grammar gives the chance of a class given its opener's, and of a symbol within its class.
Sum-product then passes messages up from the leaves, and down again. Say that a node reads as NP
with or without "has a next sibling", at even odds, while the sibling's position plainly holds a VP.
Going up, the VP tells the node that it has the mark. Going down, the node tells that position that
it exists, and that a VP is what usually follows an NP.

Shapes: k positions, c classes, b marks.
"""

from collections.abc import Hashable
from itertools import pairwise
from typing import NamedTuple

import attrs
import numpy as np

from ctpr._util import lazy
from ctpr.arrays import frozen
from ctpr.encoding.fillers import FillerTable
from ctpr.encoding.pairs import PairCounts
from ctpr.interfaces import Array

TINY = 1e-15
"""Keeps divisions finite, and subnormal numbers, which are very slow, out of products."""

_NOVEL_SHARE = 1e-4  # the least chance of a symbol that was never counted, for each of its marks
_STRAY_SHARE = 0.02  # of a mark's successors, given to classes that only other marks have opened
_LEAST_CHANCE = 1e-7  # nothing is ruled out, and products of these stay within float32
_MOST_SUPPORT = 25  # nats that a position may count for or against the mark that opens it

UNEXPLORED, IMPOSSIBLE = -1, -2
"""In a table of successors: a position that has no row, and a mark that opens none."""


class Grammar:
    """Classes of seen symbols come first. Then, for each combination of marks, a novel class.

    A novel class has every label with those marks, and stands for the symbols never counted.
    """

    def __init__(self, table: FillerTable, pairs: PairCounts | None) -> None:
        numbers, counts = table.seen
        numbers, counts = numbers[counts > 0], counts[counts > 0]
        pairs = pairs or PairCounts()
        # What has no class of its own, such as a letter of a spelling, goes by its marks.
        names: list[Hashable] = [
            pairs.classes.get((label, marks), marks)
            if isinstance(label, str)
            else (bool(label), marks)
            for label, marks in table.symbols(numbers.tolist())
        ]
        index = {name: number for number, name in enumerate(dict.fromkeys(names))}
        classes = np.array([index[name] for name in names], np.intp)
        combinations = np.arange(table.mark_mask + 1)

        self.seen = numbers
        """The numbers of the counted symbols, commonest first."""
        self.seen_classes = len(index)
        self.marks = np.concatenate([np.zeros(len(index), np.intp), combinations])
        """(c,)"""
        self.marks[classes] = numbers & table.mark_mask
        self.has_mark = self.marks >> np.arange(table.mark_count)[:, None] & 1 == 1
        """(b, c)"""
        self.to_marks = np.equal.outer(self.marks, combinations).astype(np.float32)
        """(c, combinations of marks)"""
        self.class_of = np.tile(len(index) + combinations, len(table.labels)).astype(np.int16)
        """By symbol number."""
        self.class_of[numbers] = classes
        totals = np.bincount(classes, counts, len(self.marks))
        self.uncounted = np.setdiff1d(np.arange(len(table.labels)), numbers >> table.mark_count)
        """The indices of the labels that were never counted."""
        self.log_within = _novel_within(table, self.uncounted)
        """By symbol number: the log chance of the symbol, given its class."""
        self.log_within[numbers] = np.log(counts / totals[classes])

        # New symbols are taken to turn up where, and as often as, those that were seen once.
        once = np.bincount(classes, counts == 1, len(totals)) / np.maximum(totals, 1)
        to_novel = np.zeros((len(totals), len(totals)))
        to_novel[np.arange(len(totals)), len(index) + self.marks] = once
        self.frequency = _normalised(totals + totals @ to_novel)
        """(c,)"""
        self.frequency[len(index) :] += _NOVEL_SHARE
        opened, roots = _tabulate(pairs, index, table.mark_count, len(totals))
        self.root = self._smoothed(roots[None] + roots[None] @ to_novel)[0]
        """(c,): the chance of each class at the root."""
        self.transitions = frozen(
            np.array([self._smoothed(each + each @ to_novel) for each in opened], np.float32)
        ).reshape(table.mark_count, len(totals), len(totals))
        """(b, c, c): for each mark and class of opener, the chance of each class."""
        self._bits, self._openers = np.nonzero(self.has_mark)
        self._rows = self.transitions[self._bits, self._openers]
        self._columns = np.ascontiguousarray(self._rows.T)
        self._of_mark = np.equal.outer(np.arange(table.mark_count), self._bits).astype(np.float32)
        self._row_of = np.zeros(self.has_mark.shape, np.intp)
        self._row_of[self._bits, self._openers] = np.arange(len(self._bits))

    def to_opened(self, openers: Array, bits: Array) -> Array:
        """From weights (k, c) on openers' classes to weights on what the marks (k,) open."""
        return ((openers[:, self._openers] + TINY) * self._of_mark[bits]) @ self._rows

    def to_openers(self, opened: Array, bits: Array) -> Array:
        """The transpose of `to_opened`."""
        products = opened @ self._columns
        return products[np.arange(len(bits))[:, None], self._row_of[bits]] * self.has_mark[bits]

    def _smoothed(self, counts: Array) -> Array:
        """Witten and Bell's rule: the more kinds a row has met, the likelier is another."""
        usual = self.frequency
        if counts.any():
            usual = (1 - _STRAY_SHARE) * _normalised(counts.sum(axis=0)) + _STRAY_SHARE * usual
        kinds = np.maximum(np.count_nonzero(counts, axis=1), 1)[:, None]
        return np.maximum(_normalised(counts + kinds * usual), _LEAST_CHANCE).astype(np.float32)

    @lazy
    def entropy(self) -> float:
        """Of a symbol given its opener, in nats."""
        within = self.log_within[self.seen]
        inside = np.bincount(self.class_of[self.seen], -np.exp(within) * within, len(self.marks))
        rows = (self.transitions * (inside - np.log(self.transitions))).sum(axis=2)
        weights = self.has_mark * self.frequency
        return float((rows * weights).sum() / max(weights.sum(), TINY))


def clamped(logs: Array, limit: float) -> Array:
    """Within ±`limit`. On a level's few numbers, `np.clip` takes several times as long."""
    return np.minimum(np.maximum(logs, -limit), limit)


def _normalised(counts: Array) -> Array:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), TINY)


def _novel_within(table: FillerTable, uncounted: Array) -> Array:
    """Half of a novel class's chance goes to labels that were never counted, if there are any."""
    chances = np.full(len(table.labels), 1 / len(table.labels))
    chances[uncounted] += 1 / max(len(uncounted), 1)
    return np.repeat(np.log(_normalised(chances)), table.mark_mask + 1).astype(np.float32)


def _tabulate(
    pairs: PairCounts, index: dict[Hashable, int], mark_count: int, size: int
) -> tuple[Array, Array]:
    """The counts of pairs (b, c, c), and of roots (c,)."""
    opened, roots = np.zeros((mark_count, size, size)), np.zeros(size)
    for (opener, bit, kind), count in pairs.counts.items():
        if opener is None and kind in index:
            roots[index[kind]] += count
        elif opener in index and kind in index:
            opened[bit, index[opener], index[kind]] += count
    return opened, roots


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
            odds = np.exp(clamped(support[level], _MOST_SUPPORT))[:, None]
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
    opened = opened * np.exp(-clamped(upward.support, _MOST_SUPPORT))
    closed = (openers * ~has_mark).sum(axis=1)
    chances = openers.sum(axis=1) * opened / (opened + closed + TINY**2)
    chances[0] = 1
    return chances
