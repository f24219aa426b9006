"""Find which of a structure's candidate positions are filled, and with what: sparse recovery.

Unbind the residual at every candidate, and add back that position's present guess. Weigh the labels
of its kind against its being empty, and cancel each binding by how sure it is. The structure then
offers more candidates for what seems to be there, and all is read again with less intruding. This
is approximate message passing (Donoho, Maleki and Montanari, 2009).

In a crowded tensor a true binding may read too faintly to be believed, and hide all that it leads
to. So when candidates come slowly, the doubtful readings are followed up too, best first. What one
opens starts out as doubtful as it is, so that false trails fade and true ones recover.

Shapes: k candidates, d numbers in a filler, n columns in the tensor.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import filterfalse, groupby, islice
from typing import cast

import numpy as np

from ctpr import limits
from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.matching import MIN_NOISE, TINY, Tier, log_unscored_mean
from ctpr.decoding.model.lexicon import softmax_parts
from ctpr.decoding.search import Search
from ctpr.encoding.codebook import AddressedCodebook, Bindings
from ctpr.encoding.spelling import UNKNOWN, Letter
from ctpr.errors import CtprError
from ctpr.interfaces import Array
from ctpr.structure import AddressedStructure, Position

_PLAUSIBLE = 0.2  # the chance at which a binding is shown to the structure, to ask for candidates
_NEGLIGIBLE = 8  # nats behind, at which a label is not worth weighing
_PATIENCE = 12  # rounds that bring no progress and no new candidate, where the noise is loud
_LETTERS_AHEAD = 8  # beyond twice those found, or a spelling would take a round for each
_MOST_ECHO = 0.9  # of the last residual that may stay; under 1, so that it dies away
_PROGRESS = 1 / 2  # the fall in energy that counts as progress: half of a binding's
_AT_REST = 0.1  # the squared change of all the fillers, below which beliefs have settled
_MOST_SCANNED = 256  # readings a round matched against the whole vocabulary, which is costly
_MOST_EXPONENT = 50  # the chance is nil by then, and float32 would soon overflow
_TRUST_IN_FIT = 64  # the bindings of one tensor that say as much of its labels as `fit` does

# A binding's energy over the noise: below the first even a true trail gains too little evidence to
# be found, and above the second no true binding reads faintly.
_FAINT, _CLEAR = 9, 100
_SLOW_GROWTH = 0.02  # new candidates in a round, as a share of all
_FOLLOWED = 32  # doubtful readings in a round; it doubles for as long as they open fewer candidates
_SPELLINGS = 8  # drawn in each such round, for every spelt label
_MOST_DOUBT = 14  # nats: at 2,500 bindings in 30,000 numbers, hardly a true reading has more
_DOUBT_STEP = 2  # nats: readings this close in doubt are shown to the structure together

_BARRED = -1  # as a row


class Recovery:
    """The beliefs about one tensor's candidates. `known` bindings are not in the tensor."""

    def __init__(self, search: Search, tensor: Array, known: Mapping[Position, str]) -> None:
        self.search, self.tensor, self.known = search, tensor, known
        self.book = book = cast(AddressedCodebook, search.codebook)
        self.structure = cast(AddressedStructure, book.scheme.structure)
        self.rows: dict[str | None, Array] = {}
        """The rows of each kind."""
        self.positions, self.symbols = np.empty((2, 0), np.intp)
        """(k,): each candidate, and its likeliest symbol."""
        self.filled = np.empty(0, np.float32)
        """(k,): the chance that it holds any."""
        self.mean = self.unbound = np.empty((0, book.symbols.length), np.float32)
        """(k, d): the filler to cancel, and the reading with all the others cancelled."""
        self.noise = max(float(np.vdot(tensor, tensor)) / tensor.size, MIN_NOISE)
        """The mean variance of the numbers of a reading."""
        self._noises = np.empty(0, np.float32)
        """(d,): the variance of each."""
        self._energies, self._log_reach = np.empty((2, 0), np.float32)
        """(k,): the energy of a binding there, and the log chance of the reading that opened it."""
        self._log_priors: dict[str | None, Array] = {}
        """Of the labels of each kind, and then the log odds that a candidate has any."""
        self._log_odds: dict[str | None, float] = {}
        self._followed: dict[int, list[int]] = defaultdict(list)
        """For some rows, the columns of their tier that were shown though doubtful."""
        self._to_follow, self._random = _FOLLOWED, np.random.default_rng(0)
        self._roles = book.positions.roles([])
        self._row_of, self._budget = dict.fromkeys(known, _BARRED), search.budget()
        self._most = min(limits.MAX_CANDIDATES, limits.MAX_TABLE_NUMBERS // self._roles.shape[1])
        self._shown: Mapping[int, int] | None = None

    def bar(self, positions: Iterable[Position]) -> None:
        """Never take these as candidates."""
        self._row_of |= dict.fromkeys(positions, _BARRED)

    def run(self, scale: float | None = 1.0) -> None:
        """Go on until nothing is left, or nothing changes. A scale of None is estimated."""
        self._grow()
        self.scale = scale or self._first_scale()
        self.tensor = self.tensor / np.float32(self.scale)
        residual, lowest, stalled = self.tensor, np.inf, 0
        self._measure_noise(residual)
        while self._budget and len(self.positions):
            before = self.mean
            echo = self._weigh(residual)
            rows = np.flatnonzero(self.filled)
            left = self.tensor - self.book.bind(self.mean[rows], self._roles[rows])
            # The last residual made these guesses, so a share of it stays, or it would echo back.
            residual = left + np.minimum(echo, _MOST_ECHO) * residual
            self._measure_noise(residual)
            energy = float(np.vdot(left, left))
            moved = float(self._energies @ np.square(self.mean - before).sum(axis=1))
            if energy < MIN_NOISE * left.size:
                return
            grown = self._grow()
            lowest, stalled = (energy, 0) if energy < lowest - _PROGRESS else (lowest, stalled + 1)
            has_stopped = stalled > _PATIENCE or (moved < _AT_REST and not grown)
            is_slow = has_stopped or grown < _SLOW_GROWTH * len(self.positions)
            if not (is_slow and self._follow_doubtful()) and has_stopped:
                return

    def likely(self, least: float = 1 / 2) -> dict[int, int]:
        """The symbols of the positions that have over this chance of being filled."""
        rows = self.filled > least
        return dict(zip(self.positions[rows].tolist(), self.symbols[rows].tolist(), strict=True))

    def placed(self) -> dict[Position, str]:
        """The likely bindings as the structure's positions and labels, with the known ones."""
        return self._placed(self.likely())

    def _placed(self, chosen: Mapping[int, int]) -> dict[Position, str]:
        table = self.book.positions
        if self.book.scheme.open_vocabulary:
            symbols, _ = self.book.read(Bindings(*table.reachable(chosen)))
            return {position: label for label, position in symbols} | dict(self.known)
        labels = (cast(str, label) for label, _ in self.book.symbols.symbols(chosen.values()))
        return dict(zip(map(table.position, chosen), labels, strict=True)) | dict(self.known)

    def _first_scale(self) -> float:
        """The strongest binding among the first candidates, or 1 if it might well be that."""
        unbound, strongest = self.book.unbind(self.tensor, self._roles), 0.0
        for kind, rows in self.rows.items():
            if tier := self.search.tables.kinds[kind]:
                scores = (each.max() for _, each in tier.products(unbound[rows]))
                strongest = max(strongest, *map(float, scores))
        # A label that is new to its kind matches nothing, but its reading is still long.
        longest = math.sqrt(np.vecdot(unbound, unbound).max(initial=0))
        luck = 4 * math.sqrt(self.noise)
        if longest > 3 / 4 and strongest < 4 / 3 + luck:
            return 1.0
        return max(strongest - luck / 2, strongest / 2, MIN_NOISE)

    def _measure_noise(self, residual: Array) -> None:
        """A label that is much repeated makes those rows loud in which its own filler is."""
        by_row = np.maximum(np.vecdot(residual, residual) / residual.shape[1], MIN_NOISE)
        self.noise = float(by_row.mean())
        self._noises = np.full(self.mean.shape[1], self.noise, np.float32)
        if self.book.scheme.outer_binder and self._energies.min(initial=1) < _CLEAR * self.noise:
            # Keep only the part of the rows' spread that n samples would not show by chance.
            by_chance = 2 / residual.shape[1] * self.noise**2 / max(float(by_row.var()), TINY)
            self._noises += max(1 - by_chance, 0) * (by_row - self.noise)

    def _weigh(self, residual: Array) -> Array:
        """Read every candidate, and update the beliefs. Returns how much of each row they echo."""
        left = self.book.unbind(residual, self._roles)
        self.unbound = unbound = self.mean + left
        self._budget.spend(10 * STEP_WORK + 2 * len(left) * residual.size)
        was_filled = self.filled
        self.mean, self.filled = np.zeros_like(left), np.zeros_like(was_filled)
        lengths = np.sqrt(np.vecdot(unbound, unbound))
        # No filler matches a reading better than the reading is long.
        possible = (lengths - 1 / 2) * self._energies / self.noise > -_NEGLIGIBLE
        variances = np.zeros_like(self._noises)
        for kind, rows in self.rows.items():
            if possible[rows].any() and self.search.tables.kinds[kind]:
                # How full this kind's candidates seemed in the last round.
                share = (was_filled[rows].sum() + 1) / (np.exp(self._log_reach[rows]).sum() + 1)
                self._log_odds[kind] = math.log(share / (max(1 - share, 0) + 0.05))
                variances += self._score(kind, rows[possible[rows]])
        self._try_any_label(lengths)
        echo = np.maximum(variances, 0) / self._noises
        if self.book.scheme.outer_binder:
            return echo[:, None] / residual.shape[1]
        return echo.sum() / residual.size

    def _log_odds_of_labels(self, kind: str | None, rows: Array) -> Iterator[tuple[Array, Array]]:
        """Some rows at a time, and the log odds of each label of the kind against none."""
        tier, energies = cast(Tier, self.search.tables.kinds[kind]), self._energies[rows, None]
        self._budget.spend(STEP_WORK + len(rows) * tier.fillers.size)
        halves = tier.squares @ (1 / 2 / self._noises)
        for block, scores in tier.products(self.unbound[rows] / self._noises):
            scores -= halves
            scores *= energies[block]
            scores += self._log_priors.get(kind, tier.log_prior)
            scores += self._log_odds[kind] + self._log_reach[rows[block], None]
            yield rows[block], scores

    def _score(self, kind: str | None, rows: Array) -> Array:
        """Update the beliefs about some rows. Returns the sum of their variances: (d,)."""
        tier = cast(Tier, self.search.tables.kinds[kind])
        counts, surest = np.zeros((2, len(tier.symbols)), np.float32)
        variances = np.zeros_like(self._noises)
        for some, scores in self._log_odds_of_labels(kind, rows):
            worth = np.flatnonzero(scores.max(axis=1) > -_NEGLIGIBLE)
            columns, top, chances = softmax_parts(scores[worth])
            chances /= (chances.sum(axis=1) + np.exp(np.minimum(-top, _MOST_EXPONENT)))[:, None]
            some, means = some[worth], chances @ tier.fillers
            self.filled[some], self.mean[some] = chances.sum(axis=1), means
            self.symbols[some] = tier.symbols[columns]
            counts += chances.sum(axis=0)
            surest = np.maximum(surest, chances.max(axis=0, initial=0))
            variances += self._energies[some] @ chances @ tier.squares
            variances -= self._energies[some] @ np.square(means)
        # A label that this tensor repeats is likely here, however rare it was in `fit`.
        # Its surest reading is left out, or that would vouch for itself.
        expected = counts - surest + (_TRUST_IN_FIT + surest.sum()) * np.exp(tier.log_prior)
        self._log_priors[kind] = np.log(expected / expected.sum())
        return variances

    def _try_any_label(self, lengths: Array) -> None:
        """Where a binding stands out that no label of the kind explains, scan the vocabulary."""
        d, errors = self.mean.shape[1], self.unbound - self.mean
        noise = np.float32(self.noise) / self._energies
        excess = np.vecdot(errors, errors) - noise * d
        rows = np.flatnonzero(excess > np.maximum(2 / 3, 3 * noise * math.sqrt(2 * d)))
        if not len(rows):
            return
        rows = rows[np.argsort(-excess[rows])[:_MOST_SCANNED]]
        matcher, noise = self.search.tables.matcher, noise[rows]
        scaled = self.unbound[rows] / noise[:, None]
        symbols, scores, _, work = matcher.likeliest(scaled, matcher.unseen_tiers)
        self._budget.spend(work.sum())
        # It must fit nearly exactly, and far better than the best of so many would by chance.
        luck = log_unscored_mean(lengths[rows] / noise, self.book.symbols)
        fits = (scores * noise > 3 / 4) & (scores > luck + math.log(len(matcher.log_prior)) + 3)
        self.symbols[rows[fits]], self.filled[rows[fits]] = symbols[fits], 1
        self.mean[rows[fits]] = self.book.symbols.fillers(symbols[fits])

    def _grow(self) -> int:
        """Add the candidates that the plausible bindings lead to. Returns how many are new."""
        plausible, before = self.likely(_PLAUSIBLE), len(self.positions)
        if plausible != self._shown:
            self._shown = plausible
            self._offer(plausible, 0)
        return len(self.positions) - before

    def _follow_doubtful(self) -> bool:
        """Add what the best few doubtful readings lead to. False if none is worth following."""
        readings = sorted(self._doubtful())[: self._to_follow]
        shown, before = dict(self._shown or {}), len(self.positions)
        for step, alike in groupby(readings, lambda reading: reading[0] // _DOUBT_STEP):
            for _, row, column, symbol in alike:
                self._followed[row].append(column)
                shown[int(self.positions[row])] = symbol
            self._offer(shown, -_DOUBT_STEP * (step + 1 / 2))
        if readings and None in self._log_odds:
            self._follow_spellings()
        is_fruitless = readings and len(self.positions) < before + _FOLLOWED
        self._to_follow = 2 * self._to_follow if is_fruitless else _FOLLOWED
        return bool(readings)

    def _follow_spellings(self) -> None:
        """Add what some spellings lead to, drawn by their chances: several letters may be wrong."""
        table, symbols = self.book.positions, cast(Tier, self.search.tables.kinds[None]).symbols
        # A slot that reads faintly may still hold a spelling, which its letters then show.
        letters = map(table.position, self.likely())
        spelt = table.numbers({at.owner: None for at in letters if isinstance(at, Letter)})
        [unknown] = self.book.symbols.numbers([(UNKNOWN, 1)])
        owners = dict.fromkeys(spelt.tolist(), unknown)
        draws = [dict(owners) for _ in range(_SPELLINGS)]
        for rows, scores in self._log_odds_of_labels(None, self.rows[None]):
            totals, positions = softmax_parts(scores)[2].cumsum(axis=1), self.positions[rows]
            for draw in draws:
                drawn = totals < self._random.random((len(rows), 1)) * totals[:, -1:]
                draw |= zip(positions.tolist(), symbols[drawn.sum(axis=1)].tolist(), strict=True)
        for draw in draws:
            self._offer(dict(zip(*table.reachable(draw), strict=True)), -_DOUBT_STEP)

    def _doubtful(self) -> Iterator[tuple[float, int, int, int]]:
        """Each row's best reading that was not yet shown: its doubt, row, column and symbol."""
        clarity = self._energies / self.noise
        may_hide = (clarity > _FAINT) & (clarity < _CLEAR)
        for kind in self._log_odds if may_hide.any() else ():
            symbols, rows = cast(Tier, self.search.tables.kinds[kind]).symbols, self.rows[kind]
            for some, scores in self._log_odds_of_labels(kind, rows[may_hide[rows]]):
                doubts = np.logaddexp(0, scores.max(axis=1, keepdims=True)) - scores
                is_plausible = self.filled[some, None] > _PLAUSIBLE
                doubts[is_plausible & (symbols == self.symbols[some, None])] = np.inf
                for index in np.flatnonzero(np.isin(some, list(self._followed))).tolist():
                    doubts[index, self._followed[some[index]]] = np.inf
                columns, least = doubts.argmin(axis=1), doubts.min(axis=1)
                fields = (least, some, columns, symbols[columns])
                yield from zip(*(x[least < _MOST_DOUBT].tolist() for x in fields), strict=True)

    def _offer(self, chosen: Mapping[int, int], log_reach: float) -> None:
        """Add the candidates that some bindings lead to, with at least this log chance."""
        table, offered = self.book.positions, list[Position]()
        self._budget.spend(len(chosen) * STEP_WORK / 10)
        with suppress(CtprError):  # a wrong guess may pass the structure's limits
            offered += islice(
                self.structure.candidates(self._placed(chosen)), limits.MAX_CANDIDATES
            )
        if self.book.scheme.open_vocabulary:
            spelt = (table.position(number) for number, symbol in chosen.items() if symbol & 1)
            owners = Counter(at.owner if isinstance(at, Letter) else at for at in spelt)
            for number, count in zip(table.numbers(owners).tolist(), owners.values(), strict=True):
                letters = table.spelling(number, _LETTERS_AHEAD + 2 * count)
                offered += map(table.position, letters[1:])
        if self._followed:
            rows = [row for each in offered if (row := self._row_of.get(each, _BARRED)) != _BARRED]
            self._log_reach[rows] = np.maximum(self._log_reach[rows], log_reach)
        new = list(dict.fromkeys(filterfalse(self._row_of.__contains__, offered)))
        if new := new[: self._most - len(self.positions)]:
            self._row_of.update((each, row) for row, each in enumerate(new, len(self.positions)))
            self._add(table.numbers(new), log_reach)

    def _add(self, positions: Array, log_reach: float) -> None:
        by_kind, kinds = defaultdict(list), self.book.positions.kinds
        for row, position in enumerate(positions.tolist(), len(self.positions)):
            by_kind[kinds[position]].append(row)
        for kind, rows in by_kind.items():
            self.rows[kind] = np.concatenate([self.rows.get(kind, positions[:0]), rows])
        roles = self.book.positions.roles(positions)
        zeros = np.zeros((len(positions), self.mean.shape[1]), np.float32)
        self.positions = np.concatenate([self.positions, positions])
        self._roles = np.concatenate([self._roles, roles])
        self._energies = np.concatenate([self._energies, self.book.weights(roles) ** 2])
        self._log_reach = np.concatenate([self._log_reach, zeros[:, 0] + log_reach])
        self.symbols = np.concatenate([self.symbols, np.zeros_like(positions)])
        self.filled = np.concatenate([self.filled, zeros[:, 0]])
        self.mean, self.unbound = (
            np.concatenate([old, zeros]) for old in (self.mean, self.unbound)
        )
