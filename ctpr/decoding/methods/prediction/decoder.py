"""Read a network's output as a vote at each position, and find the sound value that suits it best.

A network hedges between values, and may leave anything at positions that its target lacked. So the
guess that explains most of the tensor is often far too large. Say that the output holds (S a b),
and also a strong NP at (2,), where nothing should be. Since `b` says clearly that it has no next
sibling, this decoder stops there. Where the votes are unclear, the counts of pairs decide.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from ctpr.decoding.methods.prediction.outlook import Outlook
from ctpr.decoding.search import TensorSearch, in_full
from ctpr.interfaces import Search


@attrs.frozen
class Prediction:
    """For a network's output. Its guess is sound: each label is used as `fit` saw it used."""

    name = "prediction"

    def decode(self, searches: Sequence[Search]) -> None:
        for search in in_full(searches):
            conclude(search, cancel=False)


def conclude(search: TensorSearch, cancel: bool) -> None:
    """Make the likeliest sound value the search's result, however closely others fit."""
    outlook = Outlook(search, cancel)
    rows, classes = _likeliest_classes(outlook)
    symbols, within = search.sound_lexicon.likeliest(
        outlook.readings.scaled[rows], np.array(classes)
    )
    positions = outlook.tree.positions[rows].tolist()
    confidence = outlook.posterior()[rows, classes] * within
    search.conclude(dict(zip(positions, symbols.tolist(), strict=True)), confidence)


def _likeliest_classes(outlook: Outlook) -> tuple[list[int], list[int]]:
    """In preorder: the likeliest marks given the opener, and the likeliest class with them."""
    grammar, successors = outlook.grammar, outlook.tree.successors()
    allowed = ~((successors < 0) @ grammar.has_mark)
    allowed &= outlook.search.sound_lexicon.has_members
    inside = outlook.upward.inside * allowed
    rows, classes = [], []
    waiting = [(0, grammar.root)]
    while waiting:
        row, prior = waiting.pop()
        chances = prior * inside[row]
        marks = np.bincount(grammar.marks, chances).argmax()
        kind = int(np.argmax(chances * (grammar.marks == marks)))
        rows.append(row)
        classes.append(kind)
        for bit in np.flatnonzero(grammar.has_mark[:, kind])[::-1]:
            waiting.append((successors[row, bit], grammar.transitions[bit, kind]))
    return rows, classes
