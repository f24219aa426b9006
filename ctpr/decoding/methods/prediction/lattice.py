"""Every likely way to write out a value, symbol by symbol, as the paths of a graph.

A state is the stack of positions that are open, and the number of words used. Paths that reach the
same state have the same future, so they merge. After each word only the likeliest states are kept,
which makes the work linear in the words.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctpr.decoding.methods.prediction.choices import Choices, Opening
from ctpr.encoding.positions import ROOT

_BEAM = 96  # states, which keeps a short sentence to about a tenth of a second
_MARGIN = 12  # nats behind the best, past which a state is dropped
_WIDE_MARGIN = 36  # for alternatives, since changing one clear symbol costs over 20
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
        self._choices, self._beam = choices, _BEAM + count
        self._margin = _MARGIN if count == 1 else _WIDE_MARGIN
        self._stacks = [_Stack(None, 0, 0, False)]
        self._numbers: dict[tuple[Opening, int], int] = {}
        self.arcs: list[Arc] = []
        """Each comes after all that lead to its source."""
        self._forward = [0.0]
        states = {self._push(Opening(ROOT, 0, None), 0): 0}
        for word in range(len(choices.words or ())):
            states = self._advance(states, word)
        self.end = self._close(states, count)

    def _push(self, top: Opening, rest: int) -> int:
        if (top, rest) not in self._numbers:
            below, (needs, takes) = self._stacks[rest], self._choices.appetite(top.position)
            self._numbers[top, rest] = len(self._stacks)
            self._stacks.append(_Stack(top, rest, below.needs + needs, below.takes_words or takes))
        return self._numbers[top, rest]

    def _step(
        self,
        states: dict[int, int],
        targets: dict[int, int],
        word: int | None,
        words_left: int,
        floor: float,
        closing: bool = False,
    ) -> None:
        """Write one symbol after each state: the word, or else one that is no word.

        `states` and `targets` give the node of each stack.
        """
        stacks, nodes = [self._stacks[each] for each in states], list(states.values())
        tops = [stack.top for stack in stacks if stack.top]
        scores, kinds = self._choices.scores(tops, word, closing)
        totals = (scores + np.array([self._forward[node] for node in nodes])[:, None]).ravel()
        order = np.flatnonzero(totals > floor)
        room = self._beam
        for index in order[np.argsort(-totals[order])].tolist():
            if not room or totals[index] < floor:
                break
            row, column = divmod(index, len(kinds))
            position, stack = tops[row].position, stacks[row].rest
            for opening in self._choices.openings(position, kinds[column]):
                stack = self._push(opening, stack)
            after = self._stacks[stack]
            if after.needs > words_left or (words_left and not after.takes_words):
                continue
            floor, room = max(floor, totals[index] - self._margin), room - 1
            if stack not in targets:
                targets[stack] = len(self._forward)
                self._forward.append(-math.inf)
            node = targets[stack]
            self._forward[node] = _log_add(self._forward[node], float(totals[index]))
            score = float(scores[row, column])
            self.arcs.append(Arc(nodes[row], node, score, position, kinds[column], word))

    def _advance(self, states: dict[int, int], word: int) -> dict[int, int]:
        """The states just after a word, from those just after the one before."""
        left = len(self._choices.words or ()) - word
        after: dict[int, int] = {}
        for _ in range(_MOST_STEPS):
            if not states:
                break
            self._step(states, after, word, left - 1, self._floor(after, self._beam))
            deeper: dict[int, int] = {}
            self._step(states, deeper, None, left, self._floor(after, self._beam))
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
                closing = steps > _MOST_STEPS + self._choices.size
                self._step(states, deeper, None, 0, self._floor(ends, count + 1), closing)
            states, steps = deeper, steps + 1
        return list(ends.values())

    def best_paths(self, count: int) -> list[tuple[float, list[Arc]]]:
        """The log chance and the arcs of the likeliest paths, best first."""
        # A path is its score, a tie-breaker, its last arc, and the path before that.
        paths: dict[int, list[tuple[float, int, Arc | None, object]]] = defaultdict(list)
        paths[0] = [(0.0, 0, None, None)]
        for number, arc in enumerate(self.arcs):
            for rank, path in enumerate(paths[arc.source]):
                longer = (path[0] + arc.log_chance, -number * count - rank, arc, path)
                push = heapq.heappush if len(paths[arc.target]) < count else heapq.heappushpop
                push(paths[arc.target], longer)
        ended = [path for node in self.end for path in paths[node]]
        return [(path[0], _arcs_of(path)) for path in heapq.nlargest(count, ended)]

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


def _arcs_of(path: Sequence[object] | object) -> list[Arc]:
    arcs = []
    while isinstance(path, tuple) and path[2] is not None:
        arcs.append(path[2])
        path = path[3]
    return arcs[::-1]


def _log_add(one: float, other: float) -> float:
    high, low = max(one, other), min(one, other)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
