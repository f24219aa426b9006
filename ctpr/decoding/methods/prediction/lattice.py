"""Every likely way to write out a value, symbol by symbol, as the paths of a graph.

A state is the stack of positions that are open, and the number of words used. Paths that reach the
same state have the same future, so they merge. After each word only the likeliest states are kept,
which makes the work linear in the words.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ctpr.decoding.methods.prediction.choices import Choices, Opening
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

_BEAM = 96  # states; half as many cost a parser a point of F1
_LONG = 200  # words, past which the beam narrows to an eighth, since each word's arcs are kept
_MARGIN = 12  # nats behind the best, past which a state is dropped
_MOST_STEPS = 2000  # with no word, after which the states that are left must close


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
    top: Opening | None
    rest: int
    """The number of the stack below."""
    needs: int
    """The words that would close all its positions."""
    takes_words: bool


class Lattice:
    def __init__(self, choices: Choices, count: int) -> None:
        """Wide enough for about `count` paths."""
        words = len(choices.words or ())
        self._choices, self._beam = choices, (_BEAM if words < _LONG else _BEAM // 8) + count
        # Alternatives need more, since changing one clear symbol costs over 20 nats.
        self._margin = _MARGIN if count == 1 else 3 * _MARGIN
        self._stacks = [_Stack(None, 0, 0, False)]
        self._numbers: dict[tuple[Opening, int], int] = {}
        self.arcs: list[Arc] = []
        """Each comes after all that lead to its source."""
        self._forward = [0.0]
        states = {self._push(Opening(ROOT, 0, 0), 0): 0}
        for word in range(words):
            states = self._advance(states, word)
        self.end = self._close(states, count)

    def _push(self, top: Opening, rest: int) -> int:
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
        left = len(self._choices.words or ()) - word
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
                scores, readings = self._scores(states, None)[0], self._choices.readings
                if steps > _MOST_STEPS + len(readings.tree.positions):
                    scores[:, readings.grammar.marks > 0] = -np.inf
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
