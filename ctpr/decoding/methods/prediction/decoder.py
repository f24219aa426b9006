"""Read a network's output as a vote at each position, and find the sound value that suits it best.

A network hedges between values, and may leave anything at positions that its target lacked. So the
guess that explains most of the tensor is often far too large. Say that the output holds (S a b),
and also a strong NP at (2,), where nothing should be. Since `b` says clearly that it has no next
sibling, this decoder stops there. Where the votes are unclear, the counts of pairs decide.

Shapes: k positions, c classes, b marks, d numbers in a filler.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from ctpr.decoding.frontier import Frontier
from ctpr.decoding.model.confidence import SHARPNESS, Votes, unexplained
from ctpr.decoding.model.grammar import TINY, PositionTree, pass_down, pass_up
from ctpr.decoding.search import Search
from ctpr.encoding.codebook import Numbered
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

CEILING = 3.0
"""The most nats that a position counts for its own existence: a loss may leave anything there."""

_WORTH_READING = 0.003  # the chance of existing at which a position is read; 0.02 costs F1
_SPARE = 32  # levels, and positions in a level, besides those that the tensor's energy calls for
_MOST_ROWS = 2**15  # bounds memory, at a few kilobytes for each
_CLEAR = 0.05  # of a filler's energy: a position with less left over is not hedged
_SHARPER = 5  # times, for clear votes, which then outweigh any counts
_MOST_PASSES = 8  # an encoding that is not crowded needs one or two


class Scores(NamedTuple):
    """What a network's output says of some positions."""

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

    def read(self, positions: Array, chances: Array) -> Scores:
        """Rare symbols are sought only at positions whose chance of existing (k,) is fair."""
        scaled, successors = self.votes.at(positions), self.book.positions.successors(positions)
        # No filler matches better than the vector is long, nor much better than is usual.
        hope = np.minimum(np.sqrt(np.einsum("kd,kd->k", scaled, scaled)), self.votes.usual)
        log_scale, odds = self.sound.likelihood(scaled, hope * chances)
        norm = odds @ self.grammar.frequency
        odds = odds / norm[:, None]
        if not successors.all():
            odds[(successors == ROOT) @ self.grammar.has_mark] = TINY**2
        return Scores(scaled, log_scale + np.log(norm), odds, successors)

    def _grow(self) -> tuple[PositionTree, Scores]:
        # The tensor's energy bounds this, and not the budget: a result is owed in any case.
        grammar = self.grammar
        nodes = min(self.votes.most_nodes, _MOST_ROWS)
        width = _SPARE + int(2 * math.sqrt(nodes))
        room = min(_SPARE * width + 4 * nodes, _MOST_ROWS, self.book.max_bindings)
        frontier, bits = Frontier(self.book.positions), 1 << np.arange(len(grammar.has_mark))
        prior, first, count = grammar.root[None], 0, 0
        levels: list[tuple[Array, ...]] = []
        scored = []
        while frontier and len(levels) <= nodes + _SPARE:
            exists = prior.sum(axis=1)
            scored.append(scores := self.read(frontier.positions, exists))
            levels.append((frontier.positions, first + frontier.openers, frontier.bits))
            belief = prior * scores.odds
            belief *= (exists / belief.sum(axis=1))[:, None]
            chances = belief @ grammar.has_mark.T * (scores.successors != ROOT)
            first, count = count, count + len(prior)
            if chances.size > (most := min(width, room - count)):
                chances.flat[np.argsort(-chances, axis=None)[most:]] = 0
            frontier.follow((chances > _WORTH_READING) @ bits)
            prior = grammar.to_opened(belief[frontier.openers].astype(np.float32), frontier.bits)
        whole = Scores(*map(np.concatenate, zip(*scored, strict=True)))
        depths = np.repeat(np.arange(len(levels)), [len(level[0]) for level in levels])
        positions, openers, bits = map(np.concatenate, zip(*levels, strict=True))
        return PositionTree(positions, openers, bits, depths, whole.successors != ROOT), whole


@attrs.frozen
class Prediction:
    """For a network's output. Its guess is sound: each label is used as `fit` saw it used."""

    name = "prediction"

    def decode(self, searches: Sequence[Search]) -> None:
        for search in searches:
            conclude(search, cancel=False)


def conclude(search: Search, cancel: bool) -> None:
    """Propose the likeliest sound value. With `cancel`, the best guess so far does not intrude."""
    votes = Votes(search, search.best if cancel else None)
    found = _likeliest(Readings(search, votes))
    bindings, confidence = _if_clear(search, found[0]) or found
    search.propose(dict(zip(*bindings, strict=True)), confidence)


def _if_clear(search: Search, bindings: Numbered) -> tuple[Numbered, Array] | None:
    """What sharper votes find once a first guess is cancelled, unless the tensor hedges."""
    found = None
    for _ in range(_MOST_PASSES):
        guess = search.measure(bindings)
        left = unexplained(search, guess)
        if left.max() < _CLEAR:
            return found
        if statistics.median_low(left.tolist()) > _CLEAR:  # a few slips leave most positions clear
            break
        votes = Votes(search, guess, _SHARPER * SHARPNESS)
        found = _likeliest(Readings(search, votes, _SHARPER * CEILING))
        if found[0] == bindings:
            break
        bindings = found[0]
    return None


def _likeliest(readings: Readings) -> tuple[Numbered, Array]:
    """The likeliest sound bindings, and the chance of each."""
    rows, classes = _likeliest_classes(readings)
    picked = [
        readings.sound.likeliest(readings.whole.scaled[row], kind, 1)[0]
        for row, kind in zip(rows, classes, strict=True)
    ]
    log_within, symbols = map(list, zip(*picked, strict=True))
    posterior = pass_down(readings.grammar, readings.tree, readings.upward)
    bindings = Numbered(readings.tree.positions[rows].tolist(), symbols)
    return bindings, posterior[rows, classes] * np.exp(log_within)


def _likeliest_classes(readings: Readings) -> tuple[list[int], list[int]]:
    """In preorder: the likeliest marks given the opener, and the likeliest class with them."""
    grammar, successors = readings.grammar, readings.tree.successors()
    allowed = ~((successors < 0) @ grammar.has_mark) & readings.sound.has_members
    inside = readings.upward.inside * allowed
    rows, classes = [], []
    waiting = [(0, grammar.root)]
    while waiting:
        row, prior = waiting.pop()
        chances = prior * inside[row]
        marks = np.bincount(grammar.marks, chances).argmax()
        kind = int((chances * (grammar.marks == marks)).argmax())
        rows.append(row)
        classes.append(kind)
        for bit in grammar.has_mark[:, kind].nonzero()[0][::-1]:
            waiting.append((successors[row, bit], grammar.transitions[bit, kind]))
    return rows, classes
