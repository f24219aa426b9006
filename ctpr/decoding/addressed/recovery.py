"""The search for an addressed structure's positions, among the candidates that it offers.

In a crowded tensor a true binding may read too faintly to be believed, and hide all that it leads
to. So when candidates come slowly, the doubtful readings are followed up too, best first. What one
opens starts out as doubtful as it is, so that false trails fade and true ones recover.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import filterfalse, groupby, islice
from typing import cast

import numpy as np

from ctpr import limits
from ctpr.decoding.addressed.beliefs import CLEAR, Beliefs
from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.kinds import LETTER, NEVER
from ctpr.decoding.matching import MIN_NOISE
from ctpr.decoding.search import Search
from ctpr.encoding.codebook import Numbered
from ctpr.encoding.spelling import UNKNOWN, Letter
from ctpr.errors import CtprError
from ctpr.interfaces import Array
from ctpr.structure import AddressedStructure, Position

_PLAUSIBLE = 0.2  # the chance at which a binding is shown to the structure, to ask for candidates
_PATIENCE = 12  # rounds that bring no progress and no new candidate, where the noise is loud
_LETTERS_AHEAD = 8  # beyond twice those found, or a spelling would take a round for each
_PROGRESS = 1 / 2  # the fall in energy that counts as progress: half of a binding's
_AT_REST = 0.1  # the squared change of all the fillers, below which beliefs have settled
_CLEAN = 1.5  # times the noise that is left, which was all that troubled such readings
_RUNAWAY = 1.5  # times the tensor's energy: beliefs that leave more only make it worse
_LUCK = 4  # standard deviations by which noise may raise the strongest of the first readings

_FAINT = 9  # a binding's energy over the noise, below which even a true trail cannot be found
_SLOW_GROWTH = 0.02  # new candidates in a round, as a share of all
_FOLLOWED = 32  # doubtful readings in a round; it doubles for as long as they open fewer candidates
_MOST_FOLLOWED = 2  # candidates for each number of the tensor, past which false finds take over
_SPELLINGS = 8  # drawn in each such round, for every spelt label
_MOST_DOUBT = 14  # nats: at 2,500 bindings in 30,000 numbers, hardly a true reading has more
_DOUBT_STEP = 2  # nats: readings this close in doubt are shown to the structure together

# What Python's part costs for each binding shown to the structure, and each candidate offered.
_SHOWING_WORK, _OFFERING_WORK = STEP_WORK / 10, STEP_WORK / 100

_BARRED = -1  # as a row


class Recovery:
    """Finds one tensor's bindings. Those that are `known` are not in the tensor."""

    def __init__(self, search: Search, tensor: Array, known: Mapping[Position, str]) -> None:
        self.search, self.known, self._tensor = search, known, tensor
        self._book, self._table = search.codebook, search.codebook.positions
        self.structure = cast(AddressedStructure, self._book.scheme.structure)
        self._budget = search.budget()
        self.beliefs = Beliefs(search, tensor, self._budget)
        self._row_of: dict[int, int] = {}
        self.bar(known)
        role_length = self._book.scheme.vector_dims[1]
        self._most = min(limits.MAX_CANDIDATES, limits.MAX_TABLE_NUMBERS // role_length)
        self._shown: Mapping[int, int] | None = None
        self._followed: dict[int, list[int]] = defaultdict(list)
        """For some rows, the columns of their group that were shown though doubtful."""
        self._to_follow = _FOLLOWED
        self._first: list[Position] = []

    def bar(self, positions: Iterable[Position]) -> None:
        """Never take these as candidates."""
        self._row_of |= dict.fromkeys(self._table.numbers(positions), _BARRED)

    def run(self, scale: float | None = 1.0) -> None:
        """Go on until nothing is left, or nothing changes. A scale of None is estimated."""
        beliefs, lowest, stalled = self.beliefs, np.inf, 0
        self._grow()
        self.scale = scale or (self._first_scale() if len(beliefs.positions) else 1.0)
        beliefs.start(self._tensor / np.float32(self.scale))
        whole = beliefs.noise * self._tensor.size + 1
        while self._budget and len(beliefs.positions):
            noise = beliefs.noise
            energy, moved = beliefs.update()
            if energy < MIN_NOISE * self._tensor.size:
                return
            if energy > _RUNAWAY * whole:  # false finds have opened more, which give more
                beliefs.filled[:] = beliefs.unbound[:] = 0
                return
            grown = self._grow()
            # Where the readings were clean, another round would only say the same.
            is_clean = (
                not (beliefs.is_crowded or beliefs.is_behind) and noise < _CLEAN * beliefs.noise
            )
            if is_clean and beliefs.glance(len(beliefs.positions) - grown):
                return
            lowest, stalled = (energy, 0) if energy < lowest - _PROGRESS else (lowest, stalled + 1)
            has_stopped = stalled > _PATIENCE or (moved < _AT_REST and not grown)
            is_slow = has_stopped or grown < _SLOW_GROWTH * len(beliefs.positions)
            if not (is_slow and self._follow_doubtful()) and has_stopped:
                return

    def look_under(self, chosen: Mapping[int, int]) -> bool:
        """Read the candidates that some bindings lead to. False if none is new."""
        before = len(self.beliefs.positions)
        self._offer(chosen, 0)
        if is_new := len(self.beliefs.positions) > before:
            self.beliefs.update()
        return is_new

    def likely(self, least: float = 1 / 2) -> dict[int, int]:
        """The symbols of the positions that have over this chance of being filled."""
        rows = self.beliefs.filled > least
        positions, symbols = self.beliefs.positions[rows], self.beliefs.symbols[rows]
        return dict(zip(positions.tolist(), symbols.tolist(), strict=True))

    def placed(self, chosen: Mapping[int, int]) -> dict[Position, str]:
        """Some bindings as the structure's positions and labels, with the known ones."""
        numbered = Numbered(list(chosen), list(chosen.values()))
        if self._book.scheme.open_vocabulary:  # whose letters must follow their owners
            numbered = Numbered(*self._table.reachable(chosen))
        return {at: label for label, at in self._book.read(numbered)[0]} | dict(self.known)

    def _first_scale(self) -> float:
        """The strongest binding among the first candidates, or 1 if it might well be that."""
        beliefs, strongest = self.beliefs, 0.0
        unbound = beliefs.read()
        for index, rows in beliefs.by_group(np.arange(len(unbound))):
            group = beliefs.kinds.groups[index]
            is_own = group.log_prior[beliefs.kind[rows] - group.first_kind] > NEVER
            scores = unbound[rows] @ group.fillers.T
            strongest = max(strongest, float(scores.max(where=is_own, initial=0)))
        # A label that is new to its kind matches nothing, but its reading is still long.
        longest = math.sqrt(np.vecdot(unbound, unbound).max())
        luck = _LUCK * math.sqrt(beliefs.noise)
        if longest > 3 / 4 and strongest < 4 / 3 + luck:
            return 1.0
        return max(strongest - luck / 2, strongest / 2, MIN_NOISE)

    def _grow(self) -> int:
        """Add the candidates that the plausible bindings lead to. Returns how many are new."""
        plausible, before = self.likely(_PLAUSIBLE), len(self.beliefs.positions)
        if plausible != self._shown:
            self._shown = plausible
            self._offer(plausible, 0)
        return len(self.beliefs.positions) - before

    def _offer(self, chosen: Mapping[int, int], log_reach: float) -> None:
        """Add the candidates that some bindings lead to, with at least this log chance."""
        table, beliefs, offered = self._table, self.beliefs, list[int]()
        with suppress(CtprError):  # a wrong guess may pass the structure's limits
            candidates = list(islice(self.structure.candidates(self.placed(chosen)), self._most))
            # Most structures list their first candidates again each time, and comparing is cheap.
            repeated = len(self._first) * (candidates[: len(self._first)] == self._first)
            self._first = self._first or candidates
            offered = table.numbers(candidates[repeated:])
        if self._book.scheme.open_vocabulary:
            spelt = (table.position(number) for number, symbol in chosen.items() if symbol & 1)
            owners = Counter(at.owner if isinstance(at, Letter) else at for at in spelt)
            for number, count in zip(table.numbers(owners), owners.values(), strict=True):
                offered += table.spelling(number, _LETTERS_AHEAD + 2 * count)
        self._budget.spend(_SHOWING_WORK * len(chosen) + _OFFERING_WORK * len(offered))
        if self._followed:
            rows = [row for each in offered if (row := self._row_of.get(each, _BARRED)) != _BARRED]
            beliefs.log_reach[rows] = np.maximum(beliefs.log_reach[rows], log_reach)
        new = list(dict.fromkeys(filterfalse(self._row_of.__contains__, offered)))
        start = len(beliefs.positions)
        if new := new[: self._most - start]:
            self._row_of.update(zip(new, range(start, start + len(new)), strict=True))
            beliefs.add(new, log_reach)

    def _follow_doubtful(self) -> bool:
        """Add what the best few doubtful readings lead to. False if none is worth following."""
        if len(self.beliefs.positions) > _MOST_FOLLOWED * self._tensor.size:
            return False
        readings = sorted(self._doubtful())[: self._to_follow]
        if not readings:
            return False
        shown, before = dict(self._shown or {}), len(self.beliefs.positions)
        for step, alike in groupby(readings, lambda reading: reading[0] // _DOUBT_STEP):
            for _, row, column, symbol in alike:
                self._followed[row].append(column)
                shown[int(self.beliefs.positions[row])] = symbol
            self._offer(shown, -_DOUBT_STEP * (step + 1 / 2))
        if self._book.scheme.open_vocabulary:
            self._follow_spellings()
        is_fruitless = len(self.beliefs.positions) < before + _FOLLOWED
        self._to_follow = 2 * self._to_follow if is_fruitless else _FOLLOWED
        return True

    def _doubtful(self) -> Iterator[tuple[float, int, int, int]]:
        """Each row's best reading that was not yet shown: its doubt, row, column and symbol."""
        beliefs = self.beliefs
        clarity = beliefs.energies / beliefs.noise
        for index, rows in beliefs.by_group(np.flatnonzero((clarity > _FAINT) & (clarity < CLEAR))):
            symbols, scores = beliefs.kinds.groups[index].symbols, beliefs.log_odds(index, rows)
            doubts = np.logaddexp(0, scores.max(axis=1, keepdims=True)) - scores
            is_plausible = beliefs.filled[rows, None] > _PLAUSIBLE
            doubts[is_plausible & (symbols == beliefs.symbols[rows, None])] = np.inf
            for each in np.flatnonzero(np.isin(rows, list(self._followed))).tolist():
                doubts[each, self._followed[rows[each]]] = np.inf
            columns, least = doubts.argmin(axis=1), doubts.min(axis=1)
            fields = (least, rows, columns, symbols[columns])
            yield from zip(*(each[least < _MOST_DOUBT].tolist() for each in fields), strict=True)

    def _follow_spellings(self) -> None:
        """Add what some spellings lead to, drawn by their chances: several letters may be wrong."""
        table, beliefs = self._table, self.beliefs
        # A position that reads faintly may still hold a spelling, which its letters then show.
        letters = map(table.position, self.likely())
        spelt = table.numbers({at.owner: None for at in letters if isinstance(at, Letter)})
        [unknown] = self._book.symbols.numbers([(UNKNOWN, 1)])
        draws = [dict.fromkeys(spelt, unknown) for _ in range(_SPELLINGS)]
        random = np.random.default_rng(sum(map(len, self._followed.values())))
        for index, rows in beliefs.by_group(np.flatnonzero(beliefs.kind == LETTER)):
            symbols, scores = beliefs.kinds.groups[index].symbols, beliefs.log_odds(index, rows)
            totals = np.exp(scores - scores.max(axis=1, keepdims=True)).cumsum(axis=1)
            for draw in draws:
                columns = (totals < random.random((len(rows), 1)) * totals[:, -1:]).sum(axis=1)
                draw |= zip(
                    beliefs.positions[rows].tolist(), symbols[columns].tolist(), strict=True
                )
        for draw in draws:
            self._offer(dict(zip(*table.reachable(draw), strict=True)), -_DOUBT_STEP)
