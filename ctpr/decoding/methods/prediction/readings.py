"""What a network's output says of each position that might exist.

Shapes: k positions, c classes, b marks, d numbers in a filler.
"""

import math
from typing import NamedTuple

import numpy as np

from ctpr.decoding.frontier import Frontier
from ctpr.decoding.model.confidence import SHARPNESS, Votes
from ctpr.decoding.model.grammar import TINY
from ctpr.decoding.model.messages import PositionTree, pass_up
from ctpr.decoding.search import Search
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

CEILING = 3.0
"""The most nats that a position counts for its own existence: a loss may leave anything there."""

_WORTH_READING = 0.003  # the chance of existing at which a position is read; 0.02 costs F1
_SPARE = 32  # levels, and positions in a level, besides those that the tensor's energy calls for
_MOST_ROWS = 2**15  # bounds memory, at a few kilobytes for each


class Reading(NamedTuple):
    scaled: Array
    """(k, d): the unbound vectors, such that a product with a filler is in nats."""
    log_norm: Array
    """(k,): what a symbol drawn by its frequency would score."""
    odds: Array
    """(k, c): how many times better than that each class does."""
    successors: Array
    """(k, b): the position that each mark opens, or ROOT if the structure has none."""


class Readings:
    """Reads the positions that are at all likely, from the root down, and passes messages up."""

    def __init__(self, search: Search, votes: Votes, ceiling: float = CEILING) -> None:
        self.book, self.votes = search.codebook, votes
        self.grammar, self.sound = search.lexicon.grammar, search.tables.sound_symbols
        self.tree, self.whole = self._grow()
        # Only a vote that is sharper than a network's shows by itself that its position exists.
        shown = np.maximum(self.whole.log_norm - votes.usual / 2, 0) * (votes.sharpness > SHARPNESS)
        self.upward = pass_up(self.grammar, self.tree, self.whole.odds, shown, ceiling)

    def read(self, positions: Array, chances: Array) -> Reading:
        """Rare symbols are sought only at positions whose chance of existing (k,) is fair."""
        scaled, successors = self.votes.at(positions), self.book.positions.successors(positions)
        # No filler matches better than the vector is long, nor much better than is usual.
        hope = np.minimum(np.sqrt(np.einsum("kd,kd->k", scaled, scaled)), self.votes.usual)
        log_scale, odds = self.sound.likelihood(scaled, hope * chances)
        norm = odds @ self.grammar.frequency
        odds = odds / norm[:, None]
        if not successors.all():
            odds[(successors == ROOT) @ self.grammar.has_mark] = TINY**2
        return Reading(scaled, log_scale + np.log(norm), odds, successors)

    def _grow(self) -> tuple[PositionTree, Reading]:
        # The tensor's energy bounds this, and not the budget: a result is owed in any case.
        grammar = self.grammar
        nodes = min(self.votes.most_nodes, _MOST_ROWS)
        width = _SPARE + int(2 * math.sqrt(nodes))
        room = min(_SPARE * width + 4 * nodes, _MOST_ROWS, self.book.max_bindings)
        frontier, bits = Frontier(self.book.positions), 1 << np.arange(len(grammar.has_mark))
        prior, first, count = grammar.root[None], 0, 0
        levels: list[tuple[Array, ...]] = []
        readings = []
        while frontier and len(levels) <= nodes + _SPARE:
            exists = prior.sum(axis=1)
            readings.append(reading := self.read(frontier.positions, exists))
            levels.append((frontier.positions, first + frontier.openers, frontier.bits))
            belief = prior * reading.odds
            belief *= (exists / belief.sum(axis=1))[:, None]
            chances = belief @ grammar.has_mark.T * (reading.successors != ROOT)
            first, count = count, count + len(prior)
            if chances.size > (most := min(width, room - count)):
                chances.flat[np.argsort(-chances, axis=None)[most:]] = 0
            frontier.follow((chances > _WORTH_READING) @ bits)
            prior = grammar.to_opened(belief[frontier.openers].astype(np.float32), frontier.bits)
        whole = Reading(*map(np.concatenate, zip(*readings, strict=True)))
        depths = np.repeat(np.arange(len(levels)), [len(level[0]) for level in levels])
        positions, openers, bits = map(np.concatenate, zip(*levels, strict=True))
        return PositionTree(positions, openers, bits, depths, whole.successors != ROOT), whole
