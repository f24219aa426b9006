"""Find the positions, solve for their fillers, and look those up. No vocabulary is scanned.

A clean tensor is `T = Fᵀ R`. With fewer positions than role_dim, their roles `R` give the fillers
exactly, `F = (R Rᵀ)⁻¹ R Tᵀ`, however rare or repeated the labels are. It does no harm to solve for
an empty position too, whose filler comes out as zero.

Take (S (NP rain) (X fell)), where X is rare. A first walk knows S and NP, and follows their marks.
At `rain` and at X it finds energy but no symbol that it knows, so it keeps both and stops. Solving
for these four positions leaves one binding unexplained. A second walk, on that residual, finds it
under X. Now nothing is left, and the five fillers are looked up.

A tensor that is noisy, predicted or too full leaves something to the end, and gets no proposal.

Shapes: k positions, d rows of the tensor that are read, n columns. A filler has an energy of 1.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ctpr.blas import one_thread
from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.frontier import Frontier, by_owner, factors, spans
from ctpr.decoding.matching import MIN_NOISE, TINY
from ctpr.decoding.search import Search
from ctpr.decoding.verify.verification import FLOAT16_ERROR
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

_SHARE = 0.05  # of the budget
_ROWS = 48  # enough to read marks by, or twice as many where half of the columns are in use
_COMMON, _LESS_COMMON = 512, 2048  # symbols known to a first walk, and to those that fill its gaps
_FITS = 0.62  # of a filler's strength: more than the best of those reaches by chance
_COMMONEST, _PLAINLY = 64, 0.8  # most readings fit one of these few so well that no more are tried
_HINT = 0.45  # a weak fit, which chance seldom reaches in twice the rows
_FAINT = 0.15  # the energy below which a filler is none
_QUIET = 1 / 3  # noise below which energy alone is a sure sign of a filler
_LOUD = 1 / 2  # noise above which it is so poor a sign that a weak fit must serve as a hint
_SPARE_COLUMNS = 4  # as many roles as columns would explain any tensor at all
_APART = 0.005  # a role's distance from the span of others: ten times what rounding leaves of none
_MOST_ROUNDS = 12  # which only a nearly full tensor needs
_BULK = 16  # tensors at once, a sign that enough will follow to repay importing scipy


def solve(searches: Sequence[Search]) -> None:
    """Propose the bindings of the tensors that are clean, and have fewer of them than role_dim."""
    scheme = searches[0].codebook.scheme
    if scheme.outer_binder is None or scheme.filler_dim < _ROWS / 3:  # where marks do not show
        return
    n, in_bulk = scheme.role_dim, len(searches) >= _BULK
    # A value's energy is its size, give or take an eighth.
    light = [search for search in searches if search.energy <= n / 2]
    heavy = [search for search in searches if n / 2 < search.energy <= n * 9 / 8]
    with one_thread:
        for group, rows in ((light, _ROWS), (heavy, 2 * _ROWS)):
            if exact := _find_positions([_System(search, rows, in_bulk) for search in group]):
                _look_up(exact)


class _System:
    """`T = Fᵀ R + E` for the first rows of one tensor, at the positions found so far."""

    def __init__(self, search: Search, rows: int, in_bulk: bool) -> None:
        self.search, self.budget, self._in_bulk = search, search.budget(_SHARE), in_bulk
        head = search.tensor[:rows]
        self.gain = (len(search.tensor) / len(head)) ** 0.5
        """Gives a filler's first d numbers the energy of the whole."""
        self._target = head.T  # Tᵀ
        self._n, self._intrudes = head.shape[1], not search.codebook.scheme.roles_are_orthogonal
        self.positions, self.fillers = np.empty(0, np.intp), self._target[:0]  # (k,) and (k, d)
        self.residual = self._target
        """(n, d): Eᵀ, scaled so that a missing binding unbinds as strongly as from T."""
        self.missing = search.energy
        """The energy of the missing bindings, which is about their number."""
        self.noise = self._intrudes * self.missing / self._n
        """The energy that they add to the reading of any position."""
        self.is_exact = False

    @property
    def room(self) -> int:
        """For more positions."""
        return max(self._n - _SPARE_COLUMNS * self._intrudes, 1) - len(self.positions)

    def add(self, found: Array) -> bool:
        """Solve for the known positions and those just found. True if that explains a binding."""
        if len(self.positions):
            found = _without(found, self.positions)
        if not len(found):
            return False
        self.positions = np.concatenate([self.positions, found[: self.room]])
        fillers, residual = self.fit(self._target, self._in_bulk)
        self.fillers, missing_before = fillers * self.gain, self.missing
        energy = float(np.vdot(residual.T, residual.T)) * self.gain**2
        self.is_exact = energy < FLOAT16_ERROR**2 * self.search.energy
        if self.is_exact:
            return True
        # Only this share of a missing binding lies outside the span of the roles in use.
        shown = max(1 - self._intrudes * len(self.positions) / self._n, TINY)
        self.residual, self.missing = residual / shown, energy / shown
        self.noise = self._intrudes * self.missing / (shown * self._n)
        return self.missing < missing_before - 1 / 2

    def fit(self, target: Array, in_bulk: bool) -> tuple[Array, Array]:
        """F = (R Rᵀ)⁻¹ R Tᵀ and Eᵀ = Tᵀ - Rᵀ F, for any of the rows as Tᵀ."""
        signs, roles = factors(self.search.codebook, self.positions)
        self.budget.spend(STEP_WORK + len(roles) ** 2 * self._n)
        fillers = _solve_linear(roles @ roles.T, roles @ target, in_bulk)
        residual = (target.T - fillers.T @ roles).T  # in the tensor's own order, which is faster
        return fillers if signs is None else fillers * signs[:, : target.shape[1]], residual


def _solve_linear(gram: Array, unbound: Array, in_bulk: bool) -> Array:
    """Zeros if a role is in the span of others, where the answer would be rounding's choice."""
    if in_bulk:
        # Three times as fast, but scipy takes as long to import as 3,000 solves.
        from scipy.linalg import blas, lapack

        lower, failed = lapack.spotrf(gram.T, lower=True, clean=False, overwrite_a=True)
        if not failed and lower.diagonal().min() > _APART:
            # From the right, which is faster than `spotrs`.
            half = blas.strsm(1, lower, unbound.T, side=1, lower=1, trans_a=1, overwrite_b=1)
            return blas.strsm(1, lower, half, side=1, lower=1, overwrite_b=1).T
    else:
        with suppress(np.linalg.LinAlgError):
            if np.linalg.cholesky(gram).diagonal().min() > _APART:
                return np.linalg.solve(gram, unbound)
    return np.zeros_like(unbound)


class _Start(NamedTuple):
    """Where a walk begins."""

    positions: Array
    expected: bool = True
    """Whether to keep them even if they seem empty."""
    is_last_resort: bool = False


def _find_positions(systems: Sequence[_System]) -> list[_System]:
    """Walk the residuals and solve, in turn, and give the systems that come to leave nothing."""
    starts, exact = dict.fromkeys(systems, _Start(np.array([ROOT]))), []
    for number in range(_MOST_ROUNDS):
        if not starts:
            break
        walked, starts = starts, {}
        for system, found in zip(walked, _walk(walked, is_first=number == 0), strict=True):
            advanced = system.add(found)
            is_stuck = not advanced and walked[system].is_last_resort
            if system.is_exact:
                exact.append(system)
            elif system.missing > _FAINT and system.budget and not is_stuck:
                start = _next_start(system, advanced)
                if len(start.positions):
                    starts[system] = start
    return exact


def _next_start(system: _System, advanced: bool) -> _Start:
    """Drop the empty positions, and give those that marks call for, or else all the successors."""
    book = system.search.codebook
    # The solved fillers are clearer than the unbound ones were, so read their marks again.
    marks, strengths = _read_marks(system.search, system.fillers, _LESS_COMMON)
    opened = book.positions.opened(system.positions, marks * (strengths > _FITS))[1]
    expected = np.append(ROOT, opened)
    kept = np.vecdot(system.fillers, system.fillers) > 2 * _FAINT + 0.8 * system.noise
    kept |= np.isin(system.positions, expected)
    system.positions, system.fillers = system.positions[kept], system.fillers[kept]
    if advanced and len(unvisited := _without(expected, system.positions)):
        return _Start(unvisited)
    every_mark = np.full(len(system.positions), book.symbols.mark_mask)
    beyond = _without(book.positions.opened(system.positions, every_mark)[1], system.positions)
    return _Start(beyond, expected=len(beyond) <= system.room / 8, is_last_resort=True)


def _without(positions: Array, known: Array) -> Array:
    """The others, in the same order: that of their numbers depends on what was decoded before."""
    return positions[~np.isin(positions, known)]


def _walk(starts: dict[_System, _Start], is_first: bool) -> list[Array]:
    """For each system, the positions at and under its start that its residual seems to hold.

    A position is kept if it holds energy, or if a symbol that fits has a mark that opens it. The
    systems share each level, and `owners` says whose each position is.
    """
    systems, count = list(starts), len(starts)
    search, book = systems[0].search, systems[0].search.codebook
    noise, room = np.array([(system.noise, system.room) for system in systems]).T
    floor, known = _FAINT + 1.3 * noise, _COMMON if is_first else _LESS_COMMON
    hint = np.where(noise > _LOUD, _HINT, _FITS)
    # Where no symbol fits, try the marks that rare ones have, or all if energy is a sure sign.
    usual = search.tables.matcher.marked(systems[0].residual.shape[1], known)[2]
    tried = np.where((noise < _QUIET) & (not is_first), book.symbols.mark_mask, usual)
    tops, expects, _ = zip(*starts.values(), strict=True)
    frontier = Frontier(book.positions, np.concatenate(tops))
    owners = np.repeat(np.arange(count), list(map(len, tops)))
    expected, levels = np.array(expects)[owners], []
    while frontier:
        unbound = _unbind(systems, owners, frontier.positions)
        kept = expected | (np.vecdot(unbound, unbound) > floor[owners])
        if np.count_nonzero(kept) < len(kept):
            owners, unbound = owners[kept], unbound[kept]
            frontier.positions = frontier.positions[kept]
        levels.append((owners, frontier.positions))
        room -= np.bincount(owners, minlength=count)
        marks, strengths = _read_marks(search, unbound, known)
        fits = strengths > _FITS
        marks = marks * (strengths > hint[owners]) | tried[owners] * ~fits
        frontier.follow(marks * (room[owners] > 0))
        owners, expected = owners[frontier.openers], fits[frontier.openers]
    owners, positions = by_owner(levels)
    return np.split(positions, np.searchsorted(owners, np.arange(1, count)))


def _unbind(systems: Sequence[_System], owners: Array, positions: Array) -> Array:
    """(k, d): E r, for each position's role and its owner's residual."""
    signs, roles = factors(systems[0].search.codebook, positions)
    first = systems[owners[0]]
    d = first.residual.shape[1]
    if owners[0] == owners[-1]:  # as for a single tensor, whose time goes mostly on calls
        unbound = roles.dot(first.residual)
    else:
        unbound = np.empty((len(roles), d), np.result_type(roles, np.float32))
        for owner, rows in spans(owners):
            roles[rows].dot(systems[owner].residual, unbound[rows])
    unbound *= first.gain
    return unbound if signs is None else unbound * signs[:, :d]


def _read_marks(search: Search, unbound: Array, count: int) -> tuple[Array, Array]:
    """The marks and strength of each row's nearest common symbol."""
    heads, marks, _ = search.tables.matcher.marked(unbound.shape[1], count)
    best, strengths = _nearest(unbound, heads[:, :_COMMONEST])
    if len(rows := (strengths < _PLAINLY).nonzero()[0]):
        best[rows], strengths[rows] = _nearest(unbound[rows], heads)
    return marks[best], strengths


def _nearest(unbound: Array, heads: Array) -> tuple[Array, Array]:
    scores = unbound @ heads
    best = scores.argmax(axis=1)
    return best, scores[np.arange(len(best)), best]


def _look_up(exact: Sequence[_System]) -> None:
    """Propose the symbols that have the solved fillers."""
    matcher, fillers = exact[0].search.tables.matcher, np.concatenate([s.fillers for s in exact])
    filled = np.vecdot(fillers, fillers) > _FAINT**2
    symbols, found = np.zeros(len(fillers), np.intp), np.ones(len(fillers), bool)
    symbols[filled], found[filled] = matcher.look_up(fillers[filled] / exact[0].gain)
    any_missed = not found.all()
    ends = np.cumsum([0, *(len(system.positions) for system in exact)]).tolist()
    for system, (start, stop) in zip(exact, pairwise(ends), strict=True):
        own, real = symbols[start:stop], filled[start:stop]
        if any_missed and (missed := ~found[start:stop]).any():  # signs were shared or misread
            # Rounding decides a tie between symbols, so it must be the same in any batch.
            whole = system.fit(system.search.tensor.T, in_bulk=False)[0][missed]
            own[missed] = matcher.likeliest(whole / MIN_NOISE, matcher.by_frequency).symbols
        chosen = dict(zip(system.positions[real].tolist(), own[real].tolist(), strict=True))
        if ROOT in chosen:
            system.search.propose(chosen)
