"""Every likely way to write out a value, symbol by symbol, as the paths of a graph.

A state is the stack of positions that are open, and the number of words used. Paths that reach the
same state have the same future, so they merge. After each word only the likeliest states are kept,
which makes the work linear in the words.

Shapes: c classes, m combinations of marks.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ctpr.decoding.methods.prediction.decoder import Readings, Scores
from ctpr.encoding.positions import ROOT
from ctpr.encoding.spelling import UNKNOWN, Letter
from ctpr.interfaces import Array

_MOST_KEPT = 4096  # positions whose readings are kept, at a few kilobytes for each
_LOOK_AHEAD = 32  # positions searched for a word, after which there is taken to be one
_BEAM = 96  # states; half as many cost a parser a point of F1
_LONG = 200  # words, past which the beam narrows to an eighth, since each word's arcs are kept
_MARGIN = 12  # nats behind the best, past which a state is dropped
_MOST_STEPS = 2000  # with no word, after which the states that are left must close


class _Opening(NamedTuple):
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


class _Choices:
    """The chance of each symbol that could be written next, given the tensor and any words."""

    def __init__(self, readings: Readings, words: Sequence[str] | None) -> None:
        self._has_words, self._readings = words is not None, readings
        self._grammar, self._book = readings.grammar, readings.book
        self._structure = self._book.scheme.structure
        self._combinations = 1 << len(self._structure.marks)
        self._rows = {at: row for row, at in enumerate(readings.tree.positions.tolist())}
        self._places: dict[int, _Place] = {}
        self._holds_word: dict[int, Array] = {}
        self._demands: dict[int, tuple[int, bool]] = {}
        self.openings = lru_cache(_MOST_KEPT)(self._openings)
        self._spellings = [self._spelling(word) for word in words or ()]

    def scores(self, tops: Sequence[_Opening], word: int | None) -> tuple[Array, Array, list[int]]:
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
        barred = is_word[:, grammar.marks % self._combinations] | ~self._readings.sound.has_members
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
        log_within = np.full(len(marks), -np.log(len(table.labels)))
        return grammar.seen_classes + marks, fillers, log_within

    def _at(self, positions: list[int]) -> list[_Place]:
        if len(self._places) > _MOST_KEPT:
            self._places.clear()
        readings, unread = self._readings, set(positions).difference(self._places)
        if known := [at for at in unread if at in self._rows]:
            rows = [self._rows[at] for at in known]
            scores = Scores(*(part[rows] for part in readings.whole))
            self._keep(known, scores, readings.upward.inside[rows])
        if beyond := list(unread.difference(known)):
            scores = readings.read(np.array(beyond), np.zeros(len(beyond)))
            self._keep(beyond, scores, scores.odds)
        return [self._places[at] for at in positions]

    def _keep(self, positions: list[int], scores: Scores, inside: Array) -> None:
        impossible = (scores.successors == ROOT) @ self._grammar.has_mark
        log_inside = np.where(impossible, -np.inf, np.log(inside, dtype=np.float32))
        log_class_score = (np.log(scores.odds) + scores.log_norm[:, None]).astype(np.float32)
        places = map(_Place, scores.scaled, log_inside, log_class_score)
        self._places.update(zip(positions, places, strict=True))

    def _word_marks(self, position: int) -> Array:
        """(m,): with which marks a symbol at this position is a word."""
        if position not in self._holds_word:
            at, holds = self._book.positions.position(position), [False] * self._combinations
            if self._has_words and not isinstance(at, Letter):
                # Any label that the structure did not make up stands for all.
                label = "word" + max(self._structure.own_labels, key=len, default="")
                holds = [self._structure.is_word(at, (label, m)) for m in range(self._combinations)]
            self._holds_word[position] = np.array(holds)
        return self._holds_word[position]

    def demand(self, position: int) -> tuple[int, bool]:
        """The words that would close a position, and whether it can lead to any."""
        if position not in self._demands:
            reached, mark_count = [position], len(self._structure.marks)
            for at in reached:
                takes = self._word_marks(at).any() or len(reached) > _LOOK_AHEAD
                if takes or not self._has_words:
                    break
                successors = self._book.positions.successors(np.array([at]))[0].tolist()
                reached += [each for each in successors[:mark_count] if each != ROOT]
            self._demands[position] = int(self._word_marks(position)[0]), bool(takes)
        return self._demands[position]

    def _openings(self, position: int, kind: int) -> list[_Opening]:
        """What a class opens at a position, last first."""
        table, marks = self._book.positions, int(self._grammar.marks[kind])
        return [
            _Opening(table.successor(position, bit) or ROOT, bit, kind)
            for bit in reversed(range(marks.bit_length()))
            if marks >> bit & 1
        ]


class Arc(NamedTuple):
    source: int
    target: int
    log_chance: float
    position: int
    kind: int
    """The class that it writes there."""
    word: int | None
    """The index of the word that it writes, if it does."""


class _Stack(NamedTuple):
    top: _Opening | None
    rest: int
    """The number of the stack below."""
    needs: int
    """The words that would close all its positions."""
    takes_words: bool


class Lattice:
    def __init__(self, readings: Readings, words: Sequence[str] | None, count: int) -> None:
        """Wide enough for about `count` paths."""
        self._readings, self._choices = readings, _Choices(readings, words)
        self._word_count = len(words or ())
        self._beam = (_BEAM if self._word_count < _LONG else _BEAM // 8) + count
        # Alternatives need more, since changing one clear symbol costs over 20 nats.
        self._margin = _MARGIN if count == 1 else 3 * _MARGIN
        self._stacks = [_Stack(None, 0, 0, False)]
        self._numbers: dict[tuple[_Opening, int], int] = {}
        self.arcs: list[Arc] = []
        """Each comes after all that lead to its source."""
        self._forward = [0.0]
        states = {self._push(_Opening(ROOT, 0, 0), 0): 0}
        for word in range(self._word_count):
            states = self._advance(states, word)
        self.end = self._close(states, count)

    def _push(self, top: _Opening, rest: int) -> int:
        if (top, rest) not in self._numbers:
            below, (needs, takes) = self._stacks[rest], self._choices.demand(top.position)
            self._numbers[top, rest] = len(self._stacks)
            self._stacks.append(_Stack(top, rest, below.needs + needs, below.takes_words or takes))
        return self._numbers[top, rest]

    def _scores(self, states: dict[int, int], word: int | None) -> tuple[Array, Array, list[int]]:
        tops = (self._stacks[each].top for each in states)
        return self._choices.scores([top for top in tops if top], word)

    def _step(
        self,
        states: dict[int, int],
        targets: dict[int, int],
        scores: Array,
        floor: float,
        words_left: int,
        word: tuple[int, list[int]] | None = None,
    ) -> None:
        """Write one symbol after each state: a word (its index and classes), or else no word.

        `states` and `targets` give the node of each stack.
        """
        stacks, nodes = [self._stacks[each] for each in states], list(states.values())
        written, kinds = word or (None, range(scores.shape[1]))
        totals = (scores + np.array([self._forward[node] for node in nodes])[:, None]).ravel()
        order = np.flatnonzero(totals > floor)
        room = self._beam
        for index in order[np.argsort(-totals[order])].tolist():
            total = totals.item(index)
            if not room or total < floor:
                break
            row, column = divmod(index, len(kinds))
            top, stack, kind = stacks[row].top, stacks[row].rest, kinds[column]
            assert top is not None
            for opening in self._choices.openings(top.position, kind):
                stack = self._push(opening, stack)
            after = self._stacks[stack]
            if after.needs > words_left or (words_left and not after.takes_words):
                continue
            floor, room = max(floor, total - self._margin), room - 1
            if stack not in targets:
                targets[stack] = len(self._forward)
                self._forward.append(-math.inf)
            node = targets[stack]
            self._forward[node] = _log_add(self._forward[node], total)
            self.arcs.append(Arc(nodes[row], node, scores.item(index), top.position, kind, written))

    def _advance(self, states: dict[int, int], word: int) -> dict[int, int]:
        """The states just after a word, from those just after the one before."""
        left = self._word_count - word
        after: dict[int, int] = {}
        for _ in range(_MOST_STEPS):
            if not states:
                break
            others, own, kinds = self._scores(states, word)
            self._step(states, after, own, self._floor(after, self._beam), left - 1, (word, kinds))
            deeper: dict[int, int] = {}
            self._step(states, deeper, others, self._floor(after, self._beam), left)
            states = deeper
        return dict(heapq.nlargest(self._beam, after.items(), lambda item: self._forward[item[1]]))

    def _floor(self, rivals: dict[int, int], count: int) -> float:
        """The score below which a state cannot join these, since no step raises a score."""
        scores = heapq.nlargest(count, (self._forward[node] for node in rivals.values()))
        if not scores:
            return -math.inf
        return max(scores[0] - self._margin, scores[-1] if len(scores) == count else -math.inf)

    def _close(self, states: dict[int, int], count: int) -> list[int]:
        """Go on without words until the stacks are empty, and give the nodes where they are."""
        ends: dict[int, int] = {}
        steps = 0
        while states:
            if 0 in states:
                ends[steps] = states.pop(0)
            deeper: dict[int, int] = {}
            if states:
                scores = self._scores(states, None)[0]
                if steps > _MOST_STEPS + len(self._readings.tree.positions):
                    scores[:, self._readings.grammar.marks > 0] = -np.inf
                self._step(states, deeper, scores, self._floor(ends, count + 1), 0)
            states, steps = deeper, steps + 1
        return list(ends.values())

    def best_paths(self, count: int) -> Iterator[tuple[float, list[Arc]]]:
        """The log chance and the arcs of the likeliest paths, best first.

        Each leaves an earlier path by one arc, and then takes the best way to the end.
        """
        ahead = dict.fromkeys(self.end, 0.0)
        leaving: dict[int, list[tuple[float, Arc]]] = defaultdict(list)
        for arc in reversed(self.arcs):
            if arc.target in ahead:
                through = arc.log_chance + ahead[arc.target]
                leaving[arc.source].append((through, arc))
                ahead[arc.source] = max(through, ahead.get(arc.source, -math.inf))
        # A score, an earlier path, how many of its arcs are kept, and the arc that follows them.
        waiting: list[tuple[float, list[Arc], int, Arc]]
        waiting = [(through, [], 0, arc) for through, arc in leaving[0]]
        while waiting := heapq.nlargest(count, waiting, key=lambda each: each[0]):
            score, earlier, kept, turn = waiting.pop(0)
            path = [*earlier[:kept], turn]
            while ways := leaving.get(path[-1].target):
                (best, arc), *others = sorted(ways, reverse=True)
                waiting += [(score + worse - best, path, len(path), way) for worse, way in others]
                path.append(arc)
            yield score, path
            count -= 1

    def chances(self) -> dict[tuple[int, int], float]:
        """For each position and class, the chance of the paths that write it."""
        backward = [-math.inf] * len(self._forward)
        for node in self.end:
            backward[node] = 0.0
        for arc in reversed(self.arcs):
            through = arc.log_chance + backward[arc.target]
            backward[arc.source] = _log_add(backward[arc.source], through)
        chances: dict[tuple[int, int], float] = defaultdict(float)
        for arc in self.arcs:
            through = self._forward[arc.source] + arc.log_chance + backward[arc.target]
            chances[arc.position, arc.kind] += math.exp(through - backward[0])
        return chances


def _log_add(one: float, other: float) -> float:
    high, low = max(one, other), min(one, other)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
