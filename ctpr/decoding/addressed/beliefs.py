"""Which of some candidate positions are filled, and with what: sparse recovery.

Unbind the residual at every candidate, and add back that position's present guess. Weigh the labels
of its kind against its being empty, and cancel each binding by how sure it is. All is then read
again, with less intruding. This is approximate message passing (Donoho and others, 2009).

Shapes: k candidates, d numbers in a filler, n columns in the tensor.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ctpr.decoding.budget import STEP_WORK, Budget
from ctpr.decoding.kinds import LETTER, NEVER, OTHER
from ctpr.decoding.matching import MIN_NOISE, TINY, log_unscored_mean
from ctpr.decoding.search import Search
from ctpr.interfaces import Array

CLEAR = 100
"""A binding's energy over the noise, above which none reads faintly."""

_NEGLIGIBLE = 8  # nats behind, at which a label is not worth weighing
_MOST_ECHO = 0.9  # of the last residual that may stay; under 1, so that it dies away
_MOST_SCANNED = 256  # readings a round matched against the whole vocabulary, which is costly
_MOST_EXPONENT = 50  # the chance is nil by then, and float32 would soon overflow
_TRUST_IN_FIT = 64  # the bindings of one tensor that say as much of its labels as `fit` does
_ALWAYS_EMPTY = 0.05  # the share of a kind's candidates that may be empty, however full it seems
_SCORES_AT_ONCE = 2**22  # 16 MB
_NEARLY_EXACT = 3 / 4  # the strength at which a label that is new to its kind is believed


class Beliefs:
    """What one tensor seems to hold at each of its candidates."""

    def __init__(self, search: Search, tensor: Array, budget: Budget) -> None:
        self._book, self._tables, self._budget = search.codebook, search.tables, budget
        self.kinds, self._binder = search.tables.kinds, search.codebook.scheme.outer_binder
        self.positions, self.symbols, self.kind = np.empty((3, 0), np.intp)
        """(k,): each candidate, its likeliest symbol, and the number of its kind."""
        self.filled, self.energies, self.log_reach = np.empty((3, 0), np.float32)
        """(k,): the chance that it holds any, the energy of a binding there, and the log chance
        of the reading that led to it."""
        self.mean = self.unbound = np.empty((0, self._book.symbols.length), np.float32)
        """(k, d): the filler to cancel, and the reading with all the others cancelled."""
        self._factors: list[Array] = []
        """The signs and axes of an outer binder, or else the roles."""
        self._log_priors = [group.log_prior for group in self.kinds.groups]
        self._log_odds = np.zeros(len(self.kinds.group_of), np.float32)
        self.start(tensor)

    def start(self, tensor: Array) -> None:
        """Take this as the tensor, with nothing yet cancelled."""
        self._tensor = self._residual = tensor
        self._measure_noise()

    def add(self, numbers: Sequence[int], log_reach: float) -> None:
        """Take some more positions as candidates."""
        roles, table = self._book.positions.roles(numbers), self._book.positions
        weights = self._book.weights(roles)
        factors = [roles]
        if self._binder:
            unit = roles / weights[:, None] if self._book.scheme.has_weights else roles
            signs, axes = self._binder.factors(unit, self._tensor.shape[1])
            factors = [axes] if signs is None else [axes, signs]
        known = self.kinds.numbers.get
        kinds = [LETTER if kind is None else known(kind, OTHER) for kind in table.kinds(numbers)]
        zeros = np.zeros((len(numbers), self.mean.shape[1]), np.float32)
        pairs = zip(self._factors, factors, strict=True)
        self._factors = list(map(np.concatenate, pairs)) if self._factors else factors
        self.positions = np.concatenate([self.positions, numbers])
        self.kind = np.concatenate([self.kind, kinds])
        self.symbols = np.concatenate([self.symbols, np.zeros(len(numbers), np.intp)])
        self.filled = np.concatenate([self.filled, zeros[:, 0]])
        self.energies = np.concatenate([self.energies, np.square(weights)])
        self.log_reach = np.concatenate([self.log_reach, zeros[:, 0] + log_reach])
        self.mean = np.concatenate([self.mean, zeros])
        self.unbound = np.concatenate([self.unbound, zeros])

    def read(self) -> Array:
        """(k, d): the residual, unbound at every candidate."""
        if not self._binder:
            return self._book.unbind(self._residual, self._factors[0])
        axes, *signs = self._factors
        left = axes @ self._residual.T
        for each in signs:
            left *= each
        if self._book.scheme.has_weights:
            left /= np.sqrt(self.energies)[:, None]
        return left

    def update(self) -> tuple[float, float]:
        """One round. Returns the energy that is left, and how far the beliefs have moved."""
        self._budget.spend(10 * STEP_WORK + 2 * len(self.positions) * self._tensor.size)
        before, was_filled = self.mean, self.filled
        self.unbound = self.read() + before
        self.mean, self.filled = np.zeros_like(before), np.zeros_like(was_filled)
        # How full each kind's candidates seemed in the last round.
        count = len(self._log_odds)
        reached = np.bincount(self.kind, np.exp(self.log_reach), count)
        share = (np.bincount(self.kind, was_filled, count) + 1) / (reached + 1)
        self._log_odds[:] = np.log(share / ((1 - share).clip(0) + _ALWAYS_EMPTY))
        # No filler matches a reading better than the reading is long.
        lengths = np.sqrt(np.vecdot(self.unbound, self.unbound))
        possible = np.flatnonzero((lengths - 1 / 2) * self.energies > -_NEGLIGIBLE * self.noise)
        variances = np.zeros_like(self._noises)
        for index, rows in self.by_group(possible):
            variances += self._weigh(index, rows)
        self._try_any_label(possible, lengths[possible])

        rows = np.flatnonzero(self.filled)
        left = self._tensor - self._bound(rows)
        # The last residual made these guesses, so a share of it stays, or it would echo back.
        echo = variances.clip(0) / self._noises
        echo = echo[:, None] / left.shape[1] if self._binder else echo.sum() / left.size
        self._residual = left + np.minimum(echo, _MOST_ECHO) * self._residual
        self._measure_noise()
        rows = np.flatnonzero(self.filled + was_filled)
        moved = self.mean[rows] - before[rows]
        return float(np.vdot(left, left)), float(self.energies[rows] @ np.vecdot(moved, moved))

    def by_group(self, rows: Array) -> Iterator[tuple[int, Array]]:
        """The index of each group of kinds, and those of these rows that it has."""
        groups = self.kinds.group_of[self.kind[rows]]
        for index in np.flatnonzero(np.bincount(groups + 1)[1:]).tolist():
            own = rows[groups == index]
            step = _SCORES_AT_ONCE // len(self.kinds.groups[index].symbols) + 1
            yield from ((index, own[start : start + step]) for start in range(0, len(own), step))

    def log_odds(self, index: int, rows: Array) -> Array:
        """(rows, symbols): the log odds of each symbol of a group against none."""
        group, kinds = self.kinds.groups[index], self.kind[rows]
        self._budget.spend(STEP_WORK + len(rows) * group.fillers.size)
        scores = self.unbound[rows] / self._noises @ group.fillers.T
        scores -= group.squares @ (1 / 2 / self._noises)
        scores *= self.energies[rows, None]
        scores += self._log_priors[index][kinds - group.first_kind]
        scores += (self._log_odds[kinds] + self.log_reach[rows])[:, None]
        return scores

    def _weigh(self, index: int, rows: Array) -> Array:
        """Update the beliefs about some rows. Returns the sum of their variances: (d,)."""
        group, scores = self.kinds.groups[index], self.log_odds(index, rows)
        top = scores.max(axis=1)
        worth = np.flatnonzero(top > -_NEGLIGIBLE)
        rows, top, scores = rows[worth], top[worth, None], scores[worth]
        self.symbols[rows] = group.symbols[scores.argmax(axis=1)]
        chances = np.exp((scores - top).clip(-_MOST_EXPONENT))
        chances /= chances.sum(axis=1, keepdims=True) + np.exp(-top.clip(max=_MOST_EXPONENT))
        means, energies = chances @ group.fillers, self.energies[rows]
        self.filled[rows], self.mean[rows] = chances.sum(axis=1), means
        if self._is_crowded:
            self._learn_prior(index, rows, chances)
        return energies @ chances @ group.squares - energies @ np.square(means)

    def _learn_prior(self, index: int, rows: Array, chances: Array) -> None:
        """A label that this tensor repeats is likely here, however rare it was in `fit`."""
        group = self.kinds.groups[index]
        kinds = group.first_kind + np.arange(len(group.log_prior))
        members = (kinds[:, None] == self.kind[rows]).astype(np.float32)
        counts = members @ chances
        # One reading of each label is left out, or it would vouch for itself.
        single = members @ np.square(chances) / (counts + TINY)
        trust = _TRUST_IN_FIT + single.sum(axis=1, keepdims=True)
        expected = (counts - single).clip(0) + trust * np.exp(group.log_prior) + TINY
        learnt = np.log(expected / expected.sum(axis=1, keepdims=True))
        self._log_priors[index] = np.where(group.log_prior > NEVER, learnt, group.log_prior)

    def _try_any_label(self, rows: Array, lengths: Array) -> None:
        """Where a binding stands out that no label of the kind explains, scan the vocabulary."""
        d, errors = self.mean.shape[1], self.unbound[rows] - self.mean[rows]
        noise = np.float32(self.noise) / self.energies[rows]
        excess = np.vecdot(errors, errors) - noise * d
        # It must be most of a filler's energy, and three standard deviations.
        odd = np.flatnonzero(excess > np.maximum(2 / 3, 3 * noise * math.sqrt(2 * d)))
        if not len(odd):
            return
        odd = odd[np.argsort(-excess[odd])[:_MOST_SCANNED]]
        rows, noise, matcher = rows[odd], noise[odd], self._tables.matcher
        scaled = self.unbound[rows] / noise[:, None]
        symbols, scores, _, work = matcher.likeliest(scaled, matcher.unseen_tiers)
        self._budget.spend(work.sum())
        # It must also fit twenty times better than the best of so many would by chance.
        luck = log_unscored_mean(lengths[odd] / noise, self._book.symbols)
        luck += math.log(20 * len(matcher.log_prior))
        fits = (scores * noise > _NEARLY_EXACT) & (scores > luck)
        self.symbols[rows[fits]], self.filled[rows[fits]] = symbols[fits], 1
        self.mean[rows[fits]] = self._book.symbols.fillers(symbols[fits])

    def _bound(self, rows: Array) -> Array:
        """The tensor of the beliefs about some rows."""
        if not self._binder:
            return self._book.bind(self.mean[rows], self._factors[0][rows])
        axes, *signs = self._factors
        fillers = self.mean[rows] * np.sqrt(self.energies[rows, None])
        for each in signs:
            fillers *= each[rows]
        return fillers.T @ axes[rows]

    def _measure_noise(self) -> None:
        """Set `noise`, the variance of a reading's numbers, and `_noises`, that of each one."""
        residual = self._residual
        by_row = np.maximum(np.vecdot(residual, residual) / residual.shape[1], MIN_NOISE)
        self.noise = float(by_row.mean())
        self._noises = np.full(self.mean.shape[1], self.noise, np.float32)
        self._is_crowded = self.energies.min(initial=1) < CLEAR * self.noise
        if self._binder and self._is_crowded:
            # A label that is much repeated makes those rows loud in which its own filler is. Keep
            # only the part of the rows' spread that n samples would not show by chance.
            by_chance = 2 / residual.shape[1] * self.noise**2 / max(float(by_row.var()), TINY)
            self._noises += max(1 - by_chance, 0) * (by_row - self.noise)
