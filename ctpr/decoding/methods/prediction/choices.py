"""The chance of each symbol that could be written next, given the tensor and any words.

Shapes: c classes, m combinations of marks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctpr.decoding.methods.prediction.outlook import Outlook
from ctpr.encoding.positions import ROOT
from ctpr.encoding.spelling import UNKNOWN, Letter
from ctpr.interfaces import Array

_LOOK_AHEAD = 32  # positions searched for a word, after which there is taken to be one


class Opening(NamedTuple):
    """A position, with the mark and the class that opened it."""

    position: int
    bit: int
    opener: int | None


class _Place(NamedTuple):
    scaled: Array
    log_inside: Array
    """(c,): how well each class suits the position and all that it opens, or -inf."""
    log_class_score: Array
    """(c,): the log of the mean of exp(u·f) within each class."""


class Choices:
    def __init__(self, outlook: Outlook, words: Sequence[str] | None) -> None:
        self.words, self.size = words, len(outlook.tree.positions)
        self._outlook, self._grammar = outlook, outlook.grammar
        self._book = outlook.search.codebook
        self._structure = self._book.scheme.structure
        self._combinations = 1 << len(self._structure.marks)
        self._rows = {at: row for row, at in enumerate(outlook.tree.positions.tolist())}
        self._places: dict[int, _Place] = {}
        self._chances: dict[Opening, Array] = {}
        self._holds_word: dict[int, Array] = {}
        self._appetites: dict[int, tuple[int, bool]] = {}
        self._openings: dict[tuple[int, int], list[Opening]] = {}
        self._spellings = [self._spelling(word) for word in words or ()]

    def scaled(self, position: int) -> Array:
        """The unbound vector of a position that has been scored, in nats."""
        return self._places[position].scaled

    def scores(
        self, tops: Sequence[Opening], word: int | None, closing: bool
    ) -> tuple[Array, list[int]]:
        """The log chance of writing the word, or else any class, at each; and the classes.

        While `closing`, only what opens nothing may be written.
        """
        grammar = self._grammar
        self._read(tops)
        scores = np.array([self._log_chances(top) for top in tops])
        is_word = np.array([self._word_marks(top.position) for top in tops])
        if word is None:
            barred = is_word[:, grammar.marks % self._combinations]
            barred |= ~self._outlook.search.sound_lexicon.has_members
            barred |= closing & (grammar.marks > 0)
            return np.where(barred, -np.inf, scores), list(range(len(grammar.marks)))
        kinds, fillers, log_within = self._spellings[word]
        places = [self._places[top.position] for top in tops]
        own = np.array([place.scaled for place in places]) @ fillers.T + log_within
        own -= np.array([place.log_class_score[kinds] for place in places])
        return np.where(is_word, scores[:, kinds] + own, -np.inf), kinds.tolist()

    def _spelling(self, word: str) -> tuple[Array, Array, Array]:
        """For each combination of marks: the word's class, filler and log chance in the class."""
        grammar, table, marks = self._grammar, self._book.symbols, np.arange(self._combinations)
        if word in self._book.scheme.vocabulary:
            symbols = table.numbers([(word, 0)])[0] + marks
            return grammar.class_of[symbols], table.fillers(symbols), grammar.log_within[symbols]
        if self._book.scheme.open_vocabulary:
            fillers = table.fillers(table.numbers([(UNKNOWN, self._combinations)])[0] + marks)
        else:
            fillers = table.hashed_fillers([(word, each) for each in marks.tolist()])
        return (
            grammar.seen_classes + marks,
            fillers,
            np.full(len(marks), -np.log(len(table.labels))),
        )

    def _read(self, tops: Sequence[Opening]) -> None:
        outlook = self._outlook
        unread = {top.position: top for top in tops if top.position not in self._places}
        beyond = [top for at, top in unread.items() if at not in self._rows]
        for at in unread.keys() & self._rows.keys():
            row = self._rows[at]
            self._keep(at, [part[row] for part in outlook.readings], outlook.upward.inside[row])
        if beyond:
            positions = np.array([top.position for top in beyond])
            readings = outlook.read(positions, np.array(list(map(self._prior, beyond))))
            for row, at in enumerate(positions.tolist()):
                self._keep(at, [part[row] for part in readings], readings.odds[row])

    def _keep(self, position: int, reading: Sequence[Array], inside: Array) -> None:
        scaled, log_norm, odds, possible = reading
        log_inside = np.where(~possible @ self._grammar.has_mark, -np.inf, np.log(inside))
        self._places[position] = _Place(scaled, log_inside, np.log(odds) + log_norm)

    def _prior(self, top: Opening) -> Array:
        grammar = self._grammar
        return grammar.root if top.opener is None else grammar.transitions[top.bit, top.opener]

    def _log_chances(self, top: Opening) -> Array:
        if top not in self._chances:
            scores = np.log(self._prior(top)) + self._places[top.position].log_inside
            self._chances[top] = scores - np.log(np.exp(scores).sum())
        return self._chances[top]

    def _word_marks(self, position: int) -> Array:
        """(m,): with which marks a symbol at this position is a word."""
        if position not in self._holds_word:
            at, holds = self._book.positions.position(position), [False] * self._combinations
            if self.words is not None and not isinstance(at, Letter):
                # Any label that the structure did not make up stands for all.
                label = "word" + max(self._structure.own_labels, key=len, default="")
                holds = [self._structure.is_word(at, (label, m)) for m in range(self._combinations)]
            self._holds_word[position] = np.array(holds)
        return self._holds_word[position]

    def appetite(self, position: int) -> tuple[int, bool]:
        """The words that would close a position, and whether it can lead to any."""
        if position not in self._appetites:
            reached = [position]
            for at in reached:
                takes = self._word_marks(at).any() or len(reached) > _LOOK_AHEAD
                if takes or self.words is None:
                    break
                successors = self._book.positions.successors(np.array([at]))[0].tolist()
                reached += [
                    each for each in successors[: len(self._structure.marks)] if each != ROOT
                ]
            self._appetites[position] = int(self._word_marks(position)[0]), bool(takes)
        return self._appetites[position]

    def openings(self, position: int, kind: int) -> list[Opening]:
        """What a class opens at a position, last first."""
        if (position, kind) not in self._openings:
            table, marks = self._book.positions, int(self._grammar.marks[kind])
            self._openings[position, kind] = [
                Opening(table.successor(position, bit) or ROOT, bit, kind)
                for bit in reversed(range(marks.bit_length()))
                if marks >> bit & 1
            ]
        return self._openings[position, kind]
