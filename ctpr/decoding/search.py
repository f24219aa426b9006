"""The decoding of one tensor: decoders propose bindings, and the search checks them."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

import attrs
import numpy as np

from ctpr._util.tensors import check_finite
from ctpr.decoding.budget import STEP_WORK, WORK_AT_DEFAULT_EFFORT, Budget
from ctpr.decoding.matching import Matcher
from ctpr.decoding.model.lexicon import Lexicon
from ctpr.decoding.tables import Tables
from ctpr.decoding.verify.verification import FLOAT32_ERROR
from ctpr.encoding.codebook import Bindings, Codebook
from ctpr.encoding.positions import ROOT
from ctpr.errors import PluginError
from ctpr.interfaces import Array, Search

_SAFE_ENERGY = 1e12  # above this, or below its inverse, float32 arithmetic overflows or vanishes
_TINY = 1e-12  # keeps divisions finite
_QUIET = 1e-3  # below this, per number, what is left is rounding and need not look white
_SPACING_IN_NOISES = 7  # the nearest two fillers are then mistaken less than once in 4,000 times
_NEAREST = 0.25  # of the gap between two fillers: no other value lies as close as such a guess
_MOST_ALONG, _MOST_EXCESS = 5, 6  # standard deviations that chance seldom passes in a value


@attrs.frozen(eq=False)
class Guess:
    """A proposal, and how well it fits."""

    bindings: Bindings
    residual: float
    """The distance from the tensor to the encoding of the bindings."""
    verified: bool
    scale: float
    """The factor at which the encoding comes closest to the search's `tensor`."""
    misfit: float
    """The distance that is left at that factor."""
    cost: float
    """The nats that describe the symbols and the misfit. Many wrong symbols can fit closely."""
    confidence: tuple[float, ...] | None = None
    """For each binding, if the decoder gave it."""


class TensorSearch:
    """Implements `ctpr.Search`, whose members are documented there.

    A decoder is given the tensor read-only, and copies of the guesses.
    """

    root = ROOT

    def __init__(self, given: Array, codebook: Codebook, tables: Tables, effort: float) -> None:
        self._codebook, self._tables, self._effort = codebook, tables, effort
        self._budget = Budget(effort * WORK_AT_DEFAULT_EFFORT)
        self._given = self._tensor = np.ascontiguousarray(given, np.float32)
        self._energy = float(np.vdot(self._tensor, self._tensor))
        if not 1 / _SAFE_ENERGY < self._energy < _SAFE_ENERGY:
            check_finite(given)
            self._given = given
            self._tensor = np.ascontiguousarray(given / (np.abs(given).max() or 1), np.float32)
            self._energy = float(np.vdot(self._tensor, self._tensor))
        # An array over a read-only buffer cannot be made writable again, as a plain view could.
        self._shown = np.asarray(self._tensor.data.toreadonly())
        self._best: Guess | None = None
        self._judged: tuple[Guess, bool] | None = None

    @property
    def tensor(self) -> Array:
        return self._shown

    @property
    def energy(self) -> float:
        """The tensor's squared norm, which is about its number of bindings."""
        return self._energy

    @property
    def effort(self) -> float:
        return self._effort

    @property
    def codebook(self) -> Codebook:
        return self._codebook

    @property
    def tables(self) -> Tables:
        return self._tables

    @property
    def matcher(self) -> Matcher:
        return self._tables.matcher

    @property
    def lexicon(self) -> Lexicon:
        return self._tables.lexicon

    @property
    def symbols(self) -> Array:
        return self.matcher.all_symbols

    def fillers(self, symbols: Sequence[int] | Array) -> Array:
        return self._codebook.symbols.fillers(symbols)

    def log_prior(self, symbols: Sequence[int] | Array) -> Array:
        return self.matcher.log_prior.take(symbols)

    def marks(self, symbols: Sequence[int] | Array) -> Array:
        return np.asarray(symbols) & self._codebook.symbols.mark_mask

    def opened(self, position: int, symbol: int) -> list[int]:
        table = self._codebook.positions
        return table.opened(np.array([position]), self.marks([symbol]))[1].tolist()

    def unbind(self, positions: Sequence[int] | Array) -> Array:
        self._spend_on(len(positions))
        return self._codebook.unbind(self._shown, self._codebook.positions.roles(positions))

    def encode(self, chosen: Mapping[int, int]) -> Array:
        self._spend_on(len(chosen))
        return self._codebook.tensor(Bindings(list(chosen), list(chosen.values())))

    def budget(self, share: float = 1.0) -> Budget:
        self._budget.spend(STEP_WORK)  # so that a loop that spends nothing still ends
        return Budget(share * self._effort * WORK_AT_DEFAULT_EFFORT, self._budget)

    def _spend_on(self, bindings: int) -> None:
        self._budget.spend(STEP_WORK + bindings * self._tensor.size)

    @property
    def best(self) -> Guess | None:
        return None if self._best is None else _copy(self._best)

    @property
    def has_guess(self) -> bool:
        return self._best is not None

    @property
    def solved(self) -> bool:
        """Whether no guess could fit better than the best one."""
        best = self._best
        return best is not None and (
            best.verified or best.misfit <= FLOAT32_ERROR * math.sqrt(self._energy)
        )

    @property
    def settled(self) -> bool:
        if self._best is None or self.solved:
            return self.solved
        if self._best.misfit / self._best.scale < _NEAREST * self.matcher.spacing:
            return True
        quiet = self._noise_left(self._best) == _QUIET
        return (quiet or self.clarity > _SPACING_IN_NOISES) and self.leaves_white_noise

    def propose(self, chosen: Mapping[int, int]) -> Guess:
        if ROOT not in chosen:
            raise PluginError("a decoder proposed no symbol for the root")
        guess = self.measure(Bindings(*self._codebook.positions.reachable(chosen)))
        if self._best is None or guess.cost < self._best.cost:
            self._best = guess
        return _copy(guess)

    def conclude(self, chosen: Mapping[int, int], confidence: Array) -> None:
        """Make a choice in preorder the best, however well others fit, unless one is verified."""
        guess = self.measure(Bindings(*self._codebook.positions.reachable(chosen)))
        if not self.solved:
            self._best = attrs.evolve(guess, confidence=tuple(confidence.tolist()))

    def distance_to(self, encoded: Array) -> float:
        """From the tensor as the user gave it."""
        return _norm(self._given - encoded)

    def measure(self, bindings: Bindings) -> Guess:
        """How well some bindings fit. They are not proposed."""
        self._spend_on(len(bindings.symbols))
        encoded = self._codebook.tensor(bindings)
        residual = self.distance_to(encoded)
        if self._given is self._tensor and self._tables.verifier.verifies(
            self._codebook, bindings, residual, math.sqrt(self._energy)
        ):
            return Guess(bindings, residual, True, 1.0, residual, -math.inf)
        overlap = float(np.vdot(self._tensor, encoded)) / max(_norm(encoded) ** 2, _TINY)
        scale = max(overlap, _TINY)
        misfit = _norm(self._tensor - scale * encoded)
        surprise = -float(self.log_prior(bindings.symbols).sum())
        cost = surprise + self._tensor.size * math.log(max(misfit, _TINY**2))
        return Guess(bindings, residual, False, scale, misfit, cost)

    @property
    def clarity(self) -> float:
        """The distance between the nearest two fillers, in noises that the best guess leaves."""
        assert self._best is not None
        return self.matcher.spacing / self._noise_left(self._best)

    @property
    def leaves_white_noise(self) -> bool:
        """Whether nothing stands out in what the best guess leaves."""
        assert self._best is not None
        if self._judged is None or self._judged[0] is not self._best:
            self._judged = self._best, self._is_white(self._best)
        return self._judged[1]

    def _noise_left(self, guess: Guess) -> float:
        return max(guess.misfit / guess.scale / math.sqrt(self._tensor.size), _QUIET)

    def _is_white(self, guess: Guess) -> bool:
        book, noise = self._codebook, self._noise_left(guess)
        fillers = book.symbols.fillers(guess.bindings.symbols)
        roles = book.positions.roles(guess.bindings.positions)
        residual = (self._tensor / guess.scale - book.bind(fillers, roles)) / noise
        left = book.unbind(residual, roles)
        # A wrong symbol leaves too much along its own filler, or too much at its position.
        along = np.einsum("kd,kd->k", left, fillers)
        # Bindings that were missed leave too much along common fillers, at every role.
        crowding = _excess(fillers @ residual) if book.scheme.rows_are_independent else 0
        if np.abs(along).max() > _MOST_ALONG or max(_excess(left), crowding) > _MOST_EXCESS:
            return False
        # A mark that was missed leaves a symbol, most often a common one, where it would lead.
        successors = book.positions.successors(np.array(guess.bindings.positions))
        beyond = np.setdiff1d(successors, guess.bindings.positions)
        if not len(beyond):
            return True
        unbound = book.unbind(residual, book.positions.roles(beyond))
        return bool((unbound @ self.matcher.seen_tiers[0].fillers.T).max() < _MOST_ALONG)


def _excess(rows: Array) -> float:
    """By how many standard deviations the longest row exceeds one of standard normal numbers."""
    length = rows.shape[1]
    return float(np.einsum("kd,kd->k", rows, rows).max() - length) / math.sqrt(2 * length)


def in_full(searches: Sequence[Search]) -> Sequence[TensorSearch]:
    """The searches as the built-in decoders know them, with the tables that they share."""
    return cast(Sequence[TensorSearch], searches)


def _copy(guess: Guess) -> Guess:
    bindings = Bindings(guess.bindings.positions.copy(), guess.bindings.symbols.copy())
    fit = guess.residual, guess.verified, guess.scale, guess.misfit, guess.cost
    return Guess(bindings, *fit, guess.confidence)  # several times as fast as `attrs.evolve`


def _norm(array: Array) -> float:
    energy = float(np.vdot(array, array))
    if energy < _SAFE_ENERGY**2:
        return math.sqrt(energy)
    return float(np.linalg.norm(array.astype(np.float64)))
