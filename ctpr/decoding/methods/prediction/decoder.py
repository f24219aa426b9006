"""Read a network's output as a vote at each position, and find the sound value that suits it best.

A network hedges between values, and may leave anything at positions that its target lacked. So the
guess that explains most of the tensor is often far too large. Say that the output holds (S a b),
and also a strong NP at (2,), where nothing should be. Since `b` says clearly that it has no next
sibling, this decoder stops there. Where the votes are unclear, the counts of pairs decide.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from ctpr.decoding.methods.prediction.readings import Readings
from ctpr.decoding.model.confidence import SHARPNESS, Votes, sharpness_after
from ctpr.decoding.model.messages import pass_down
from ctpr.decoding.search import TensorSearch, in_full
from ctpr.encoding.codebook import Bindings
from ctpr.interfaces import Array, Search

_MOST_PASSES = 8  # an encoding that is not crowded needs two or three


@attrs.frozen
class Prediction:
    """For a network's output. Its guess is sound: each label is used as `fit` saw it used."""

    name = "prediction"

    def decode(self, searches: Sequence[Search]) -> None:
        for search in in_full(searches):
            conclude(search, cancel=False)


def conclude(search: TensorSearch, cancel: bool) -> None:
    """Make the likeliest sound value the search's result, however closely others fit."""
    guess = search.best if cancel else None
    sharpness = max(sharpness_after(search, guess), SHARPNESS) if guess else SHARPNESS
    for _ in range(_MOST_PASSES):
        bindings, confidence = _likeliest(Readings(search, Votes(search, guess, sharpness)))
        if guess and bindings == guess.bindings:
            break
        # An encoding's bindings intrude on each other, so it reads better once they are cancelled.
        guess = search.measure(bindings)
        sharpness = sharpness_after(search, guess)
        if guess.verified or sharpness < SHARPNESS:
            break
    search.conclude(dict(zip(*bindings, strict=True)), confidence)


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
