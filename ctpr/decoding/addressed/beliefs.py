"""Which of some candidate positions are filled, and with what: sparse recovery.

Unbind the residual at every candidate, and add back that position's present guess. Weigh the labels
of its kind against its being empty, and cancel each binding by how sure it is. All is then read
again, with less intruding. This is approximate message passing (Donoho and others, 2009).

Shapes: k candidates, d numbers in a filler, n columns in the tensor.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ctpr.decoding.addressed.candidates import Described, describe, joined
from ctpr.decoding.budget import STEP_WORK, Budget
from ctpr.decoding.kinds import NEVER
from ctpr.decoding.matching import MIN_NOISE, TINY, log_unscored_mean
from ctpr.decoding.search import Search
from ctpr.interfaces import Array

CLEAR = 100
"""A binding's energy over the noise, above which none reads faintly."""

_NEGLIGIBLE = 8  # nats behind, at which a label is not worth weighing
_MOST_ECHO = 0.9  # of the last residual that may stay; under 1, so that it dies away
_MOST_SCANNED = 256  # readings a round matched against the whole vocabulary, which is costly
_MOST_EXPONENT = 50  # the chance is nil by then, and float32 would soon overflow
_LEAST_SQUARED = 1e-18  # a smaller chance has a subnormal square, and arithmetic on those is slow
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
        self._described: Described
        self._log_priors = [group.log_prior for group in self.kinds.groups]
        self._log_odds = np.zeros(len(self.kinds.group_of), np.float32)
        self.start(tensor)

    def start(self, tensor: Array) -> None:
        """Take this as the tensor, with nothing yet cancelled."""
        self._tensor = self._residual = tensor
        self._measure_noise()

    def add(self, numbers: Sequence[int], log_reach: float) -> None:
        """Take some more positions as candidates."""
        new, zeros = describe(self._book, self.kinds, numbers), np.zeros(len(numbers), np.float32)
        self._described = joined(self._described, new) if len(self.positions) else new
        self.kind, self.energies = self._described.kinds, np.square(self._described.weights)
        self.positions = np.concatenate([self.positions, numbers])
        self.symbols = np.concatenate([self.symbols, np.zeros(len(numbers), np.intp)])
        self.filled = np.concatenate([self.filled, zeros])
        self.log_reach = np.concatenate([self.log_reach, zeros + log_reach])
        blank = np.zeros((len(numbers), self.mean.shape[1]), np.float32)
        self.mean = np.concatenate([self.mean, blank])
        self.unbound = np.concatenate([self.unbound, blank])

    def read(self, rows: slice = slice(None)) -> Array:
        """(k, d): the residual, unbound at some candidates."""
        _, weights, axes, signs = self._described
        if not self._binder:
            return self._book.unbind(self._residual, axes[rows])
        left = axes[rows] @ self._residual.T
        if signs.size:
            left *= signs[rows]
        if self._book.scheme.has_weights:
            left /= weights[rows, None]
        return left

    def glance(self, first: int) -> bool:
        """Read the candidates from this row on. True if all are plainly too faint to be filled."""
        rows = slice(first, None)
        self.unbound[rows] = unbound = self.read(rows)
        return bool(np.vecdot(unbound, unbound).max(initial=0) < 1 / 4)

    def update(self) -> tuple[float, float]:
        """One round. Returns the energy that is left, and how far the beliefs have moved."""
        self._budget.spend(10 * STEP_WORK + 2 * len(self.positions) * self._tensor.size)
        before, was_filled = self.mean, self.filled
        self.unbound = self.read()
        self.unbound += before
        self.mean = np.zeros(before.shape, np.float32)
        self.filled = np.zeros(len(before), np.float32)
        if self.is_crowded:  # how full each kind's candidates seemed in the last round
            count = len(self._log_odds)
            reached = np.bincount(self.kind, np.exp(self.log_reach), count)
            share = (np.bincount(self.kind, was_filled, count) + 1) / (reached + 1)
            self._log_odds[:] = np.log(share / (np.maximum(1 - share, 0) + _ALWAYS_EMPTY))
        # No filler matches a reading better than the reading is long.
        lengths = np.sqrt(np.vecdot(self.unbound, self.unbound))
        [possible] = ((lengths - 1 / 2) * self.energies > -_NEGLIGIBLE * self.noise).nonzero()
        variances = sum(self._weigh(*each) for each in self.by_group(possible))
        self._try_any_label(possible, lengths[possible])

        [rows] = (self.filled + was_filled).nonzero()
        left = self._tensor - self._bound(rows)
        if self.is_crowded:
            # The last residual made these guesses, so a share of it stays, or it would echo back.
            echo = np.maximum(variances, 0) / self._noises
            echo = echo[:, None] / left.shape[1] if self._binder else echo.sum() / left.size
            self._residual = left + np.minimum(echo, _MOST_ECHO) * self._residual
        else:
            self._residual = left
        self._measure_noise()
        moved = self.mean[rows] - before[rows]
        return float(np.vdot(left, left)), float(self.energies[rows] @ np.vecdot(moved, moved))

    def by_group(self, rows: Array) -> Iterator[tuple[int, Array]]:
        """The index of each group of kinds, and those of these rows that it has."""
        groups = self.kinds.group_of[self.kind[rows]]
        for index in np.bincount(groups + 1)[1:].nonzero()[0].tolist():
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

    def _weigh(self, index: int, rows: Array) -> Any:
        """Update the beliefs about some rows. Returns the sum of their variances: (d,)."""
        group, scores = self.kinds.groups[index], self.log_odds(index, rows)
        columns = scores.argmax(axis=1)
        top = scores[np.arange(len(rows)), columns]
        worth = top > -_NEGLIGIBLE
        rows, top, scores = rows[worth], top[worth, None], scores[worth]
        self.symbols[rows] = group.symbols[columns[worth]]
        scores -= top
        chances = np.exp(np.maximum(scores, -_MOST_EXPONENT, out=scores), out=scores)
        totals = chances.sum(axis=1, keepdims=True)
        wholes = totals + np.exp(-np.minimum(top, _MOST_EXPONENT))
        chances /= wholes
        self.filled[rows], self.mean[rows] = (totals / wholes)[:, 0], chances @ group.fillers
        if not self.is_crowded:
            return np.float32(0)
        self._learn_prior(index, rows, chances)
        energies = self.energies[rows]
        return energies @ chances @ group.squares - energies @ np.square(self.mean[rows])

    def _learn_prior(self, index: int, rows: Array, chances: Array) -> None:
        """A label that this tensor repeats is likely here, however rare it was in `fit`."""
        group = self.kinds.groups[index]
        kinds = group.first_kind + np.arange(len(group.log_prior))
        members = (kinds[:, None] == self.kind[rows]).astype(np.float32)
        counts = members @ chances
        # One reading of each label is left out, or it would vouch for itself.
        squares = np.square(np.maximum(chances, _LEAST_SQUARED))
        single = members @ squares / (counts + TINY)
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
        [odd] = (excess > np.maximum(2 / 3, 3 * noise * math.sqrt(2 * d))).nonzero()
        self.is_behind = len(odd) > _MOST_SCANNED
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
        _, weights, axes, signs = self._described
        if not self._binder:
            return self._book.bind(self.mean[rows], axes[rows])
        fillers = self.mean[rows] * weights[rows, None]
        if signs.size:
            fillers *= signs[rows]
        return fillers.T @ axes[rows]

    def _measure_noise(self) -> None:
        """Set `noise`, the variance of a reading's numbers, and `_noises`, that of each one."""
        residual = self._residual
        self.noise = max(float(np.vdot(residual, residual)) / residual.size, MIN_NOISE)
        self._noises = np.full(self.mean.shape[1], self.noise, np.float32)
        self.is_crowded = self.energies.min(initial=1) < CLEAR * self.noise
        if self._binder and self.is_crowded:
            by_row = np.maximum(np.vecdot(residual, residual) / residual.shape[1], MIN_NOISE)
            # A label that is much repeated makes those rows loud in which its own filler is. Keep
            # only the part of the rows' spread that n samples would not show by chance.
            by_chance = 2 / residual.shape[1] * self.noise**2 / max(float(by_row.var()), TINY)
            self._noises += max(1 - by_chance, 0) * (by_row - self.noise)
