"""What a network's output says of each position that might exist.

Shapes: k positions, c classes, b marks, d numbers in a filler.
"""

import math
from typing import NamedTuple

import numpy as np

from ctpr import limits
from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.model.confidence import SHARPNESS, Votes
from ctpr.decoding.model.evidence import Evidence
from ctpr.decoding.model.messages import PositionTree, pass_down, pass_up
from ctpr.decoding.search import TensorSearch
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array


class Trust(NamedTuple):
    """How far to believe a tensor. Networks trained on either loss do best near these figures."""

    sharpness: float
    """The nats that a binding of the usual strength is worth."""
    ceiling: float
    """The most nats that a position may count for the mark that opens it."""


UNAIDED = Trust(SHARPNESS, 3.0)
"""A loss may leave anything at an absent position, so what is there is weak evidence."""

WITH_WORDS = Trust(8.0, math.inf)
"""The words stop a value from growing, and they and the pairs say much that the tensor repeats."""

_ADMIT = 0.003  # the chance of existing at which a position is read
_SPARE_WIDTH = 32  # positions in a level, besides those that the tensor's energy calls for
_SPARE_LEVELS = 16  # likewise, levels
_MOST_ROWS = 2**15  # bounds memory, at a few kilobytes for each
_NEVER = 1e-30


class Readings(NamedTuple):
    scaled: Array
    """(k, d): the unbound vectors, such that a product with a filler is in nats."""
    log_norm: Array
    """(k,): what a symbol drawn by its frequency would score."""
    odds: Array
    """(k, c): how many times better than that each class does."""
    possible: Array
    """(k, b): which marks the structure allows."""


class Outlook:
    """Reads the positions that are at all likely, from the root down, and passes messages up."""

    def __init__(self, search: TensorSearch, cancel: bool, trust: Trust = UNAIDED) -> None:
        """With `cancel`, the search's best guess is kept from intruding on the readings."""
        self.search, self.grammar = search, search.lexicon.grammar
        self._votes = Votes(search, search.best if cancel else None, trust.sharpness)
        self.tree, self.readings = self._grow()
        flat = np.zeros(len(self.tree.positions))
        self.upward = pass_up(self.grammar, self.tree, self.readings.odds, flat, trust.ceiling)

    def posterior(self) -> Array:
        """(k, c): the chance that each position exists and holds each class."""
        return pass_down(self.grammar, self.tree, self.upward)

    def read(self, positions: Array, prior: Array) -> Readings:
        """`prior` (k, c) says only which rare symbols are worth scoring."""
        search, grammar = self.search, self.grammar
        scaled = self._votes.at(positions)
        possible = search.codebook.positions.successors(positions) != ROOT
        allowed = ~(~possible @ grammar.has_mark)
        evidence = Evidence(search.sound_lexicon, scaled)
        evidence.look_closer(prior * allowed)
        search.budget().spend(evidence.work + STEP_WORK)
        norm = evidence.likelihood @ grammar.frequency
        odds = evidence.likelihood * allowed / norm[:, None] + _NEVER
        return Readings(scaled, evidence.log_scale + np.log(norm), odds, possible)

    def _grow(self) -> tuple[PositionTree, Readings]:
        # The tensor's energy bounds this, and not the budget: a result is owed in any case.
        grammar, table = self.grammar, self.search.codebook.positions
        nodes = min(self._votes.most_nodes, _MOST_ROWS)
        width = _SPARE_WIDTH + int(2 * math.sqrt(nodes))
        room = min(_SPARE_LEVELS * width + 4 * nodes, _MOST_ROWS, self.search.codebook.max_bindings)
        text_limit = table.text_length + limits.MAX_POSITION_TEXT
        positions, openers, bits = np.array([ROOT]), np.array([0]), np.array([0])
        prior, count = grammar.root[None], 0
        levels: list[tuple[Array, ...]] = []
        readings = []
        while len(positions):
            readings.append(self.read(positions, prior))
            levels.append((positions, openers, bits, np.full(len(positions), len(levels))))
            belief = prior * readings[-1].odds
            belief *= (prior.sum(axis=1) / belief.sum(axis=1))[:, None]
            chances = belief @ grammar.has_mark.T
            rows, bits = np.nonzero((chances > _ADMIT) & readings[-1].possible)
            first, count = count, count + len(positions)
            if len(levels) > nodes + _SPARE_LEVELS or table.text_length > text_limit:
                break
            likeliest = np.argsort(-chances[rows, bits])[: min(width, room - count)]
            rows, bits = rows[likeliest], bits[likeliest]
            prior = grammar.to_opened(belief[rows].astype(np.float32), bits)
            openers, positions = first + rows, table.successors(positions)[rows, bits]
        whole = Readings(*map(np.concatenate, zip(*readings, strict=True)))
        numbers, openers, bits, depths = map(np.concatenate, zip(*levels, strict=True))
        return PositionTree(numbers, openers, bits, depths, whole.possible), whole
