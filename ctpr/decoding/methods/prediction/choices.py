"""The chance of each symbol that could be written next, given the tensor and any words.

Shapes: c classes, m combinations of marks.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ctpr.decoding.methods.prediction.readings import Reading, Readings
from ctpr.encoding.positions import ROOT
from ctpr.encoding.spelling import UNKNOWN, Letter
from ctpr.interfaces import Array

_MOST_KEPT = 4096  # positions whose readings are kept, at a few kilobytes for each
_LOOK_AHEAD = 32  # positions searched for a word, after which there is taken to be one


class Opening(NamedTuple):
    """A position, with the mark and the class that opened it."""

    position: int
    bit: int
    opener: int


class _Place(NamedTuple):
    scaled: Array
    log_inside: Array
    """(c,): how well each class suits the position and all that it opens, or -inf."""
    log_class_score: Array
    """(c,): the log of the mean of exp(u·f) within each class."""


class Choices:
    def __init__(self, readings: Readings, words: Sequence[str] | None) -> None:
        self.words, self.readings = words, readings
        self._grammar, self._book = readings.grammar, readings.book
        self._structure = self._book.scheme.structure
        self._combinations = 1 << len(self._structure.marks)
        self._rows = {at: row for row, at in enumerate(readings.tree.positions.tolist())}
        self._places: dict[int, _Place] = {}
        self._holds_word: dict[int, Array] = {}
        self._demands: dict[int, tuple[int, bool]] = {}
        self.openings = lru_cache(_MOST_KEPT)(self._openings)
        self._spellings = [self._spelling(word) for word in words or ()]

    def scores(self, tops: Sequence[Opening], word: int | None) -> tuple[Array, Array, list[int]]:
        """The log chances at each top: (c,) of a class that is no word, and (m,) of any word.

        Last come the word's classes.
        """
        grammar = self._grammar
        positions, bits, openers = map(list, zip(*tops, strict=True))
        scaled, log_inside, log_class_score = map(np.array, zip(*self._at(positions), strict=True))
        prior = grammar.root if positions == [ROOT] else grammar.transitions[bits, openers]
        scores = np.log(prior) + log_inside
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
        is_word = np.array([self._word_marks(at) for at in positions])
        barred = is_word[:, grammar.marks % self._combinations] | ~self.readings.sound.has_members
        others = np.where(barred, -np.inf, scores)
        if word is None:
            return others, others[:, :0], []
        kinds, fillers, log_within = self._spellings[word]
        own = scores[:, kinds] + scaled @ fillers.T + log_within - log_class_score[:, kinds]
        return others, np.where(is_word, np.minimum(own, 0), -np.inf), kinds.tolist()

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

    def _at(self, positions: list[int]) -> list[_Place]:
        if len(self._places) > _MOST_KEPT:
            self._places.clear()
        readings, unread = self.readings, set(positions).difference(self._places)
        if known := [at for at in unread if at in self._rows]:
            rows = [self._rows[at] for at in known]
            reading = Reading(*(part[rows] for part in readings.whole))
            self._keep(known, reading, readings.upward.inside[rows])
        if beyond := list(unread.difference(known)):
            reading = readings.read(np.array(beyond), np.zeros(len(beyond)))
            self._keep(beyond, reading, reading.odds)
        return [self._places[at] for at in positions]

    def _keep(self, positions: list[int], reading: Reading, inside: Array) -> None:
        impossible = (reading.successors == ROOT) @ self._grammar.has_mark
        log_inside = np.where(impossible, -np.inf, np.log(inside, dtype=np.float32))
        log_class_score = (np.log(reading.odds) + reading.log_norm[:, None]).astype(np.float32)
        places = map(_Place, reading.scaled, log_inside, log_class_score)
        self._places.update(zip(positions, places, strict=True))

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

    def demand(self, position: int) -> tuple[int, bool]:
        """The words that would close a position, and whether it can lead to any."""
        if position not in self._demands:
            reached = [position]
            for at in reached:
                takes = self._word_marks(at).any() or len(reached) > _LOOK_AHEAD
                if takes or self.words is None:
                    break
                successors = self._book.positions.successors(np.array([at]))[0].tolist()
                reached += [
                    each for each in successors[: len(self._structure.marks)] if each != ROOT
                ]
            self._demands[position] = int(self._word_marks(position)[0]), bool(takes)
        return self._demands[position]

    def _openings(self, position: int, kind: int) -> list[Opening]:
        """What a class opens at a position, last first."""
        table, marks = self._book.positions, int(self._grammar.marks[kind])
        return [
            Opening(table.successor(position, bit) or ROOT, bit, kind)
            for bit in reversed(range(marks.bit_length()))
            if marks >> bit & 1
        ]
