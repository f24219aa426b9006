"""Find which of a structure's candidate positions are filled, and with what: sparse recovery.

Unbind the residual at every candidate, and add back that position's present guess. Weigh the labels
of its kind against its being empty, and cancel each binding by how sure it is. The structure then
offers more candidates for what seems to be there, and all is read again with less intruding. This
is approximate message passing (Donoho, Maleki and Montanari, 2009).

Shapes: k candidates, d numbers in a filler.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import filterfalse, islice
from typing import cast

import numpy as np

from ctpr import limits
from ctpr.addressed import AddressedStructure
from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.matching import MIN_NOISE, Tier, log_unscored_mean
from ctpr.decoding.model.lexicon import softmax_parts
from ctpr.decoding.search import Search
from ctpr.encoding.codebook import AddressedCodebook, Bindings
from ctpr.errors import CtprError
from ctpr.interfaces import Array, Position

_PLAUSIBLE = 0.2  # the chance at which a binding is shown to the structure, to ask for candidates
_NEGLIGIBLE = 8  # nats behind, at which a label is not worth weighing
_PATIENCE = 12  # rounds that bring no progress and no new candidate, where the noise is loud
_LETTERS_AHEAD = 8  # or a spelling would take a round for each
_MOST_ECHO = 0.9  # of the last residual that may stay; under 1, so that it dies away
_PROGRESS = 1 / 2  # the fall in energy that counts as progress: half of a binding's
_AT_REST = 0.1  # the squared change of all the fillers, below which beliefs have settled
_MOST_SCANNED = 256  # readings a round matched against the whole vocabulary, which is costly
_MOST_EXPONENT = 50  # the chance is nil by then, and float32 would soon overflow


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
        """The variance of each number of a reading."""
        self._roles = book.positions.roles([])
        self._met, self._budget = set(known), search.budget()
        self._most = min(limits.MAX_CANDIDATES, limits.MAX_TABLE_NUMBERS // self._roles.shape[1])
        self._shown: Mapping[Position, str] | None = None

    def bar(self, positions: Iterable[Position]) -> None:
        """Never take these as candidates."""
        self._met.update(positions)

    def run(self, scale: float | None = 1.0) -> None:
        """Go on until nothing is left, or nothing changes. A scale of None is estimated."""
        self._grow()
        self.scale = scale or self._first_scale()
        self.tensor = self.tensor / np.float32(self.scale)
        self.noise = max(self.noise / self.scale**2, MIN_NOISE)
        residual, lowest, stalled = self.tensor, np.inf, 0
        while self._budget and len(self.positions):
            before = self.mean
            doubt = self._weigh(residual)
            rows = np.flatnonzero(self.filled)
            encoded = self.book.bind(self.mean[rows], self._roles[rows])
            left = self.tensor - encoded
            # The last residual made these guesses, so a share of it stays, or it would echo back.
            residual = left + min(doubt / (self.noise * left.size), _MOST_ECHO) * residual
            self.noise = max(float(np.vdot(residual, residual)) / left.size, MIN_NOISE)
            energy, moved = float(np.vdot(left, left)), float(np.square(self.mean - before).sum())
            if energy < MIN_NOISE * left.size:
                return
            grown = self._grow()
            lowest, stalled = (energy, 0) if energy < lowest - _PROGRESS else (lowest, stalled + 1)
            if stalled > _PATIENCE or (moved < _AT_REST and not grown):
                return

    def likely(self, least: float = 1 / 2) -> dict[int, int]:
        """The symbols of the positions that have over this chance of being filled."""
        rows = self.filled > least
        return dict(zip(self.positions[rows].tolist(), self.symbols[rows].tolist(), strict=True))

    def placed(self, least: float = 1 / 2) -> dict[Position, str]:
        """The same as the structure's positions and labels, with the known ones."""
        table, likely = self.book.positions, self.likely(least)
        if self.book.scheme.open_vocabulary:
            symbols, _ = self.book.read(Bindings(*table.reachable(likely)))
            return {position: label for label, position in symbols} | dict(self.known)
        labels = (cast(str, label) for label, _ in self.book.symbols.symbols(likely.values()))
        return dict(zip(map(table.position, likely), labels, strict=True)) | dict(self.known)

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

    def _weigh(self, residual: Array) -> float:
        """Read every candidate, and update the beliefs. Returns the sum of their variances."""
        left = self.book.unbind(residual, self._roles)
        self.unbound = unbound = self.mean + left
        self._budget.spend(10 * STEP_WORK + 2 * len(left) * residual.size)
        was_filled = self.filled
        self.mean, self.filled = np.zeros_like(left), np.zeros_like(was_filled)
        lengths = np.sqrt(np.vecdot(unbound, unbound))
        # No filler matches a reading better than the reading is long.
        possible = (lengths - 1 / 2) / self.noise > -_NEGLIGIBLE
        for kind, rows in self.rows.items():
            if possible[rows].any() and (tier := self.search.tables.kinds[kind]):
                # How full this kind's candidates seemed in the last round.
                share = (was_filled[rows].sum() + 1) / (len(rows) + 1)
                self._score(rows[possible[rows]], tier, math.log(share / (1 - share + 0.05)))
        self._try_any_label(lengths)
        return float(self.filled.sum() - np.vdot(self.mean, self.mean))

    def _score(self, rows: Array, tier: Tier, log_odds: float) -> None:
        scaled = self.unbound[rows] / np.float32(self.noise)
        self._budget.spend(STEP_WORK + len(rows) * tier.fillers.size)
        for block, scores in tier.products(scaled):
            scores += tier.log_prior
            empty = 1 / (2 * self.noise) - log_odds  # the score of no filler, on the same footing
            worth = np.flatnonzero(scores.max(axis=1) > empty - _NEGLIGIBLE)
            columns, top, weights = softmax_parts(scores[worth])
            totals, some = weights.sum(axis=1), rows[block][worth]
            empty_weights = np.exp(np.minimum(empty - top, _MOST_EXPONENT))
            self.filled[some] = totals / (totals + empty_weights)
            self.mean[some] = weights @ tier.fillers * (self.filled[some] / totals)[:, None]
            self.symbols[some] = tier.symbols[columns]

    def _try_any_label(self, lengths: Array) -> None:
        """Where a binding stands out that no label of the kind explains, scan the vocabulary."""
        d, errors = self.mean.shape[1], self.unbound - self.mean
        excess = np.vecdot(errors, errors) - self.noise * d
        rows = np.flatnonzero(excess > max(2 / 3, 3 * self.noise * math.sqrt(2 * d)))
        if not len(rows):
            return
        rows = rows[np.argsort(-excess[rows])[:_MOST_SCANNED]]
        matcher = self.search.tables.matcher
        scaled = self.unbound[rows] / np.float32(self.noise)
        symbols, scores, _, work = matcher.likeliest(scaled, matcher.unseen_tiers)
        self._budget.spend(work.sum())
        # It must fit nearly exactly, and far better than the best of so many would by chance.
        luck = log_unscored_mean(lengths[rows] / self.noise, self.book.symbols)
        fits = (scores * self.noise > 3 / 4) & (
            scores > luck + math.log(len(matcher.log_prior)) + 3
        )
        self.symbols[rows[fits]], self.filled[rows[fits]] = symbols[fits], 1
        self.mean[rows[fits]] = self.book.symbols.fillers(symbols[fits])

    def _grow(self) -> bool:
        """Add the candidates that the plausible bindings lead to. False if there are none."""
        table, placed, new = self.book.positions, self.placed(_PLAUSIBLE), []
        if placed != self._shown:
            self._shown = placed
            with suppress(CtprError):  # a wrong guess may pass the structure's limits
                offered = islice(self.structure.candidates(dict(placed)), limits.MAX_CANDIDATES)
                new = list(filterfalse(self._met.__contains__, offered))
        if self.book.scheme.open_vocabulary:
            for number in (n for n, symbol in self.likely(_PLAUSIBLE).items() if symbol & 1):
                letters = map(table.position, table.spelling(number, _LETTERS_AHEAD + 1)[1:])
                new += [letter for letter in letters if letter not in self._met]
        new = list(dict.fromkeys(new))[: self._most - len(self.positions)]
        if new:
            self._met.update(new)
            self._add(table.numbers(new))
        return bool(new)

    def _add(self, positions: Array) -> None:
        by_kind, kinds = defaultdict(list), self.book.positions.kinds
        for row, position in enumerate(positions.tolist(), len(self.positions)):
            by_kind[kinds[position]].append(row)
        for kind, rows in by_kind.items():
            self.rows[kind] = np.array([*self.rows.get(kind, ()), *rows], np.intp)
        self.positions = np.concatenate([self.positions, positions])
        self._roles = np.concatenate([self._roles, self.book.positions.roles(positions)])
        zeros = np.zeros((len(positions), self.mean.shape[1]), np.float32)
        self.symbols = np.concatenate([self.symbols, np.zeros_like(positions)])
        self.filled = np.concatenate([self.filled, zeros[:, 0]])
        self.mean, self.unbound = (
            np.concatenate([old, zeros]) for old in (self.mean, self.unbound)
        )
