"""Read a network's output as a vote at each position, and find the sound value that suits it best.

A network hedges between values, and may leave anything at positions that its target lacked. So the
guess that explains most of the tensor is often far too large. Say that the output holds (S a b),
and also a strong NP at (2,), where nothing should be. Since `b` says clearly that it has no next
sibling, this decoder stops there. Where the votes are unclear, the counts of pairs decide.
"""

import statistics
from collections.abc import Sequence

import attrs
import numpy as np

from ctpr.decoding.methods.prediction.readings import CEILING, Readings
from ctpr.decoding.model.confidence import SHARPNESS, Votes, unexplained
from ctpr.decoding.model.messages import pass_down
from ctpr.decoding.search import Search
from ctpr.encoding.codebook import Bindings
from ctpr.interfaces import Array

_CLEAR = 0.05  # of a filler's energy: a position with less left over is not hedged
_SHARPER = 5  # times, for clear votes, which then outweigh any counts
_MOST_PASSES = 8  # an encoding that is not crowded needs one or two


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


def _if_clear(search: Search, bindings: Bindings) -> tuple[Bindings, Array] | None:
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


def _likeliest(readings: Readings) -> tuple[Bindings, Array]:
    """The likeliest sound bindings, and the chance of each."""
    rows, classes = _likeliest_classes(readings)
    picked = [
        readings.sound.likeliest(readings.whole.scaled[row], kind, 1)[0]
        for row, kind in zip(rows, classes, strict=True)
    ]
    log_within, symbols = map(list, zip(*picked, strict=True))
    posterior = pass_down(readings.grammar, readings.tree, readings.upward)
    bindings = Bindings(readings.tree.positions[rows].tolist(), symbols)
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
