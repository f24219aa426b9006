"""In a prediction: how strongly each candidate is bound, and the values that this suggests."""

import heapq
import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from ctpr.decoding.addressed.recovery import Recovery
from ctpr.decoding.kinds import LETTER, NEVER
from ctpr.decoding.leftovers import BEYOND_CHANCE
from ctpr.encoding.fitting import ROOT_KIND
from ctpr.interfaces import Array
from ctpr.structure import Position, symbols_in_order

_HEDGED = 0.1  # the strength of a likeliest label, below which no second one is looked for
_SLIGHT = 0.3  # a reading this long is looked at, however loud the noise
_FAINT = 0.1  # the strength that other bindings' intrusions may give a label, even without noise
_MOST_LEVELS = 8  # that are opened under faint readings, for alternatives
_UNFORESEEN = 0.001  # the chance of what a tensor shows no trace of, shared out as `fit` saw it
_RIVALS = 3  # labels at a position that alternatives may take

Changes: TypeAlias = Mapping[Position, tuple[str, float]]
Choice: TypeAlias = tuple[list[tuple[str, Position]], list[float]]
"""Labels and their positions, and the confidence in each."""


class Strengths:
    """Each candidate's likeliest label, and the chance that it is filled."""

    def __init__(self, recovery: Recovery) -> None:
        self._recovery, book, beliefs = recovery, recovery.search.codebook, recovery.beliefs
        own, filled = np.zeros((2, len(beliefs.symbols)))
        is_label = beliefs.kind != LETTER
        is_filled = is_label & (beliefs.filled > 1 / 2)
        # Where nothing stands out of the noise, the commonest label wins.
        symbols = np.where(is_filled, beliefs.symbols, beliefs.kinds.commonest[beliefs.kind])
        d = beliefs.unbound.shape[1]
        chance_length = beliefs.noise * (d + math.sqrt(2 * d))
        stands_out = np.vecdot(beliefs.unbound, beliefs.unbound) > min(chance_length, _SLIGHT**2)
        for index, rows in beliefs.by_group((is_label & stands_out).nonzero()[0]):
            group, unbound = beliefs.kinds.groups[index], beliefs.unbound[rows]
            log_prior = group.log_prior[beliefs.kind[rows] - group.first_kind]
            scores = unbound @ group.fillers.T + np.float32(beliefs.noise) * log_prior
            best = group.symbols[scores.argmax(axis=1)]
            symbols[rows] = best = np.where(is_filled[rows], symbols[rows], best)
            fillers = book.symbols.fillers(best)
            filled[rows] = own[rows] = strengths = np.vecdot(unbound, fillers)
            # A network that hedges between two labels is still sure of the position.
            hedged = (strengths > _HEDGED) & (strengths < 1)
            rest = unbound[hedged] - strengths[hedged, None] * fillers[hedged]
            second = (rest @ group.fillers.T).max(1, where=log_prior[hedged] > NEVER, initial=0)
            filled[rows[hedged]] += np.maximum(second - 2 * beliefs.noise**0.5, 0)
        [rows] = (is_label & (symbols >= 0)).nonzero()
        positions = list(map(book.positions.position, beliefs.positions[rows].tolist()))
        labels = map(
            book.symbols.labels.__getitem__, (symbols[rows] >> book.symbols.mark_count).tolist()
        )
        readings: Any = zip(labels, filled[rows].clip(0, 1).tolist(), strict=True)
        self._readings: dict[Position, tuple[str, float]] = dict(
            zip(positions, readings, strict=True)
        )
        strong = own[rows].nonzero()[0].tolist()
        at_strong = map(positions.__getitem__, strong)
        self._own = dict(zip(at_strong, own[rows[strong]].clip(0, 1).tolist(), strict=True))
        self._own |= dict.fromkeys(recovery.known, 1.0)
        if book.scheme.open_vocabulary:
            self._spell()
        self._readings |= {position: (word, 1.0) for position, word in recovery.known.items()}
        self._symbols, self._is_noticed = symbols, own > _FAINT

    def noticed(self) -> dict[int, int]:
        """The numbers of the bindings that are more than intrusion."""
        positions = self._recovery.beliefs.positions[self._is_noticed]
        return dict(zip(positions.tolist(), self._symbols[self._is_noticed].tolist(), strict=True))

    def _spell(self) -> None:
        """A label to be spelt counts only if its letters were read."""
        readings, spelt = self._readings, self._recovery.placed(self._recovery.likely())
        for at in [at for at, (label, _) in readings.items() if not isinstance(label, str)]:
            chance = readings.pop(at)[1]
            if at in spelt:
                readings[at] = spelt[at], chance

    def choice(self, changes: Changes | None = None) -> Choice:
        """The structure's best well-formed value, perhaps with some readings overruled."""
        readings = {**self._readings, **changes} if changes else self._readings
        placed = self._recovery.structure.choose(readings)
        chosen = symbols_in_order(placed | self._usual_root(placed, changes or {}))
        return chosen, [
            self._own.get(at, 0.0) if self._readings.get(at, "_")[0] == label else 0.0
            for label, at in chosen
        ]

    def _usual_root(self, placed: dict[Position, str], changes: Changes) -> dict[Position, str]:
        """The root that `fit` saw most often, if the tensor has no more than a trace of one."""
        recovery = self._recovery
        counts = recovery.search.codebook.scheme.vocabulary.kinds.get(ROOT_KIND)
        root = recovery.structure.root_among(placed)
        trace = min(_FAINT + BEYOND_CHANCE * recovery.beliefs.noise**0.5, 1 / 2)
        if not counts or root is None or root in changes or self._own.get(root, 0) > trace:
            return {}
        return {root: max(sorted(counts), key=counts.__getitem__)}

    def changes(self, most: int) -> Iterator[Changes]:
        """Ways to overrule some readings, starting with those that go least against the tensor."""
        single = heapq.nsmallest(most, self._single_changes(), key=lambda change: change[0])
        waiting: list[tuple[float, tuple[int, ...]]] = [(single[0][0], (0,))] if single else []
        while waiting:
            cost, picked = heapq.heappop(waiting)
            yield dict(single[index][1:] for index in picked)
            if (later := picked[-1] + 1) < len(single):
                more = cost + single[later][0]
                heapq.heappush(waiting, (more, (*picked, later)))
                heapq.heappush(waiting, (more - single[later - 1][0], (*picked[:-1], later)))

    def _single_changes(self) -> Iterator[tuple[float, Position, tuple[str, float]]]:
        """Each with its cost: the log of how much less likely it is than the reading."""
        book, beliefs = self._recovery.search.codebook, self._recovery.beliefs
        for index, rows in beliefs.by_group(np.flatnonzero(beliefs.kind != LETTER)):
            group = beliefs.kinds.groups[index]
            prior = np.exp(group.log_prior[beliefs.kind[rows] - group.first_kind])
            prior[beliefs.filled[rows] < 1 / 2] /= len(rows)  # the empty ones share their chance
            numbers, readings = beliefs.positions[rows].tolist(), beliefs.unbound[rows]
            for number, reading, row in zip(numbers, readings, _UNFORESEEN * prior, strict=True):
                if (at := book.positions.position(number)) not in self._readings:
                    continue
                label, filled = self._readings[at]
                if self._own.get(at, 0) > (least := 3 * beliefs.noise**0.5):
                    own = np.flatnonzero(row)
                    row[own] += _mixture(reading, group.fillers[own], least)
                empty, is_filled = max(1 - row.sum(), 0) + _UNFORESEEN, filled > 1 / 2
                if is_filled:
                    yield math.log(row.max() / empty), at, (label, 0.0)
                for column in np.argsort(-row)[: _RIVALS + is_filled].tolist():
                    [(rival, _)] = book.symbols.symbols([group.symbols[column]])
                    if (
                        isinstance(rival, str)
                        and row[column]
                        and not (is_filled and rival == label)
                    ):
                        kept = row.max() if is_filled else empty
                        yield math.log(kept / row[column]), at, (rival, 1.0)


def _mixture(reading: Array, fillers: Array, least: float) -> Array:
    """How much of each filler a reading holds. Products alone would count their likenesses too."""
    picked, weights, left = list[int](), np.zeros(len(fillers)), reading
    while len(picked) <= _RIVALS and (scores := fillers @ left).max() > least:
        picked.append(int(scores.argmax()))
        weights[picked] = np.linalg.lstsq(fillers[picked].T, reading)[0]
        left = reading - weights[picked] @ fillers[picked]
    return weights.clip(0)


def widened(recovery: Recovery) -> Strengths:
    """The strengths, also at the candidates that faint readings lead to."""
    if len(recovery.beliefs.positions):
        recovery.beliefs.update()  # since the last readings were made with less cancelled
    strengths = Strengths(recovery)
    for _ in range(_MOST_LEVELS):
        if not recovery.look_under(strengths.noticed()):
            break
        strengths = Strengths(recovery)
    return strengths
