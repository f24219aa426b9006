"""Find the positions, solve for their fillers, and look those up. No vocabulary is scanned.

A clean tensor is `T = Fᵀ R`. With fewer positions than role_dim, their roles `R` give the fillers
exactly, `F = (R Rᵀ)⁻¹ R Tᵀ`, however rare or repeated the labels are. It does no harm to solve for
an empty position too, whose filler comes out as zero.

Take (S (NP rain) (X fell)), where X is rare. A first walk knows S and NP, and follows their marks.
At `rain` and at X it finds energy but no symbol that it knows, so it keeps both and stops. Solving
for these four positions leaves one binding unexplained. A second walk, on that residual, finds it
under X. Now nothing is left, and the five fillers are looked up.

A tensor that is noisy, predicted or too full leaves something to the end, and gets no proposal.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ctpr.blas import one_thread
from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.frontier import Frontier, spans
from ctpr.decoding.matching import MIN_NOISE, TINY
from ctpr.decoding.search import Search
from ctpr.decoding.verify.verification import FLOAT16_ERROR
from ctpr.encoding.codebook import Codebook
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

_SHARE = 0.05  # of the budget
_ROWS = 48  # enough to read marks by, or twice as many where half of the columns are in use
_MARKED_SYMBOLS = 512  # a first walk knows so many; later ones, whose gaps are rare, 4 times more
_FITS = 0.62  # of a filler's strength: more than the best of those reaches by chance
_SPARE_COLUMNS = 4  # as many roles as columns would explain any tensor at all
_FAINT = 0.15  # the energy below which a filler is none. A whole one has about 1.
_MOST_ROUNDS = 12  # which only a nearly full tensor needs


def solve(searches: Sequence[Search]) -> None:
    """Propose the bindings of the tensors that are clean, and have fewer of them than role_dim."""
    scheme = searches[0].codebook.scheme
    if scheme.outer_binder is None or scheme.filler_dim < _ROWS / 3:  # where marks do not show
        return
    # A value's energy is its size, give or take an eighth.
    loads = {search: search.energy / scheme.role_dim for search in searches}
    light = [search for search, load in loads.items() if load <= 1 / 2]
    heavy = [search for search, load in loads.items() if 1 / 2 < load <= 9 / 8]
    with one_thread:
        for group, rows in ((light, _ROWS), (heavy, 2 * _ROWS)):
            rows, in_bulk = min(rows, scheme.filler_dim), len(searches) >= 16
            systems, exact = [_System(search, rows, in_bulk) for search in group], []
            for number in range(_MOST_ROUNDS):
                for system, found in zip(systems, _walk(systems, number == 0), strict=True):
                    system.add(found)
                exact += [system for system in systems if system.is_exact]
                systems = [system for system in systems if not system.is_exact and system.plan()]
            _look_up(exact)


class _System:
    """One tensor's positions so far, the fillers that they imply, and what those leave.

    It reads only the first rows, scaled so that a filler's part has a length of about 1.
    """

    def __init__(self, search: Search, rows: int, in_bulk: bool) -> None:
        self._in_bulk = in_bulk
        self.search, self._book, self._budget = search, search.codebook, search.budget(_SHARE)
        self.rows, self.gain = rows, (len(search.tensor) / rows) ** 0.5
        self._head = np.multiply(search.tensor[:rows].T, self.gain, order="C")  # (role_dim, rows)
        self._intrudes = not self._book.scheme.roles_are_orthogonal
        self.positions, self.fillers, self.is_exact = np.empty(0, np.intp), self._head[:0], False
        self.residual, self._missing = self._head, search.energy
        self.noise = self._intrudes * search.energy / len(self._head)
        """The energy that the bindings still missing add to the reading of any position."""
        self.starts, self.expects_starts = np.array([ROOT]), True
        """Where the next walk begins, and whether to keep those even if they seem empty."""
        self._tried_all = self._stalled = False

    @property
    def room(self) -> int:
        """For more positions."""
        return max(len(self._head) - _SPARE_COLUMNS * self._intrudes, 1) - len(self.positions)

    def add(self, found: Array) -> None:
        """Solve for the known positions and those just found."""
        self._stalled = True
        if len(self.positions):
            found = found[~np.isin(found, self.positions)]
        if not len(found):
            return
        self.positions = np.concatenate([self.positions, found[: self.room]])
        self.fillers, self.residual = self.solved(self._head)
        left = float(np.vdot(self.residual, self.residual))
        self.is_exact = left < FLOAT16_ERROR**2 * self.search.energy
        if not self.is_exact:
            # Only this share of a missing binding lies outside the span of the roles in use.
            shown = max(1 - self._intrudes * len(self.positions) / len(self._head), TINY)
            self._stalled = not left / shown < self._missing - 1 / 2
            self.residual, self._missing = self.residual / shown, left / shown
            self.noise = self._intrudes * self._missing / (shown * len(self._head))

    def solved(self, head: Array) -> tuple[Array, Array]:
        """The fillers at the positions that come closest to some rows, and what they leave."""
        signs, axes = _factors(self._book, self.positions, head.shape[1])
        self._budget.spend(STEP_WORK + len(axes) ** 2 * len(head))
        fillers = _least_squares(axes, head, self._in_bulk)
        return fillers if signs is None else fillers * signs, head - axes.T @ fillers

    def plan(self) -> bool:
        """Drop the empty positions, and choose where to walk next. False if there is no hope."""
        if not (self._missing > _FAINT and self._budget) or (self._stalled and self._tried_all):
            return False
        # The solved fillers are clearer than the unbound ones were, so read their marks again.
        marks, strengths, _ = _read_marks(self.search, self.fillers, 4 * _MARKED_SYMBOLS)
        table, mask = self._book.positions, self._book.symbols.mark_mask
        expected = [ROOT, *table.opened(self.positions, marks * (strengths > _FITS))[1]]
        kept = np.vecdot(self.fillers, self.fillers) > 2 * _FAINT + 0.8 * self.noise
        kept |= np.isin(self.positions, expected)
        self.positions, self.fillers = self.positions[kept], self.fillers[kept]
        self.starts = np.setdiff1d(expected, self.positions)
        self._tried_all = self._stalled or not len(self.starts)
        if self._tried_all:
            opened = table.opened(self.positions, np.full(len(self.positions), mask))[1]
            self.starts = np.setdiff1d(opened, self.positions)
        self.expects_starts = not self._tried_all or len(self.starts) <= self.room / 8
        return len(self.starts) > 0


def _walk(systems: Sequence[_System], first: bool) -> list[Array]:
    """For each tensor, the positions at and under its `starts` that its residual seems to hold.

    A position is kept if it holds energy, or if a symbol that fits has a mark that opens it.
    """
    if not systems:
        return []
    search, rows, count = systems[0].search, systems[0].rows, len(systems)
    book, known = search.codebook, _MARKED_SYMBOLS * (1 if first else 4)
    noise, room = np.array([(system.noise, system.room) for system in systems]).T
    frontier = Frontier(book.positions, np.concatenate([system.starts for system in systems]))
    owners = np.repeat(np.arange(count), [len(system.starts) for system in systems])
    expected, levels = np.array([system.expects_starts for system in systems])[owners], []
    while frontier:
        signs, axes = _factors(book, frontier.positions, rows)
        unbound = np.empty((len(axes), rows), np.result_type(axes, np.float32))
        for owner, span in spans(owners):
            axes[span].dot(systems[owner].residual, unbound[span])
        if signs is not None:
            unbound *= signs
        kept = expected | (np.vecdot(unbound, unbound) > _FAINT + 1.3 * noise[owners])
        owners, frontier.positions = owners[kept], frontier.positions[kept]
        levels.append((owners, frontier.positions))
        room -= np.bincount(owners, minlength=count)
        marks, strengths, usual = _read_marks(search, unbound[kept], known)
        fits = strengths > _FITS
        # Where no symbol fits, try the marks that rare ones have. In loud noise a weak fit is a
        # hint too, and in a quiet residual energy is so sure a sign that every mark can be tried.
        tried = usual | marks * ((noise[owners] > 1 / 2) & (strengths > _FITS / 2))
        tried[(noise[owners] < 1 / 3) & (not first)] = book.symbols.mark_mask
        frontier.follow(np.where(fits, marks, tried) * (room[owners] > 0))
        owners, expected = owners[frontier.openers], fits[frontier.openers]
    owners, positions = map(np.concatenate, zip(*levels, strict=True))
    ends = np.cumsum(np.bincount(owners, minlength=count))
    return np.split(positions[np.argsort(owners, kind="stable")], ends[:-1])


def _read_marks(search: Search, unbound: Array, count: int) -> tuple[Array, Array, int]:
    """The marks and strength of each row's nearest common symbol, and the marks of rare ones."""
    heads, marks, usual = search.tables.matcher.marked(unbound.shape[1], count)
    best, strengths = np.zeros(len(unbound), np.intp), np.zeros(len(unbound), np.float32)
    rows = np.arange(len(unbound))
    # Most rows are plainly one of the few commonest, so a large batch tries those first.
    for first in (64, count)[len(rows) < 64 :]:
        scores = unbound[rows] @ heads[:, :first]
        best[rows] = columns = scores.argmax(axis=1)
        strengths[rows] = scores[np.arange(len(rows)), columns]
        rows = rows[strengths[rows] < (1 + _FITS) / 2]
    return marks[best], strengths, usual


def _look_up(exact: Sequence[_System]) -> None:
    if not exact:
        return
    matcher, fillers = exact[0].search.tables.matcher, np.concatenate([s.fillers for s in exact])
    filled = np.vecdot(fillers, fillers) > _FAINT**2
    symbols, found = np.zeros(len(fillers), np.intp), np.ones(len(fillers), bool)
    symbols[filled], found[filled] = matcher.look_up(fillers[filled] / exact[0].gain)
    ends = np.cumsum([0, *(len(system.positions) for system in exact)]).tolist()
    for system, (start, stop) in zip(exact, pairwise(ends), strict=True):
        own, missed, real = symbols[start:stop], ~found[start:stop], filled[start:stop]
        if missed.any():  # their signs are shared with other fillers, or were misread
            whole = system.solved(system.search.tensor.T)[0][missed]
            own[missed] = matcher.likeliest(whole / MIN_NOISE, matcher.by_frequency).symbols
        if ROOT in system.positions[real]:
            positions = system.positions[real].tolist()
            system.search.propose(dict(zip(positions, own[real].tolist(), strict=True)))


def _factors(book: Codebook, positions: Array, rows: int) -> tuple[Array | None, Array]:
    """The binder's signs for a tensor's first rows, and its axes."""
    binder = book.scheme.outer_binder
    assert binder is not None
    signs, axes = binder.factors(book.positions.roles(positions), book.scheme.role_dim)
    return None if signs is None else signs[:, :rows], axes


def _least_squares(axes: Array, head: Array, in_bulk: bool) -> Array:
    """The fillers that come closest to the rows. They are of no use if two roles are the same."""
    gram, unbound = axes @ axes.T, axes @ head
    if in_bulk:
        # Cholesky is three times as fast, but scipy takes as long to import as 3,000 solves.
        from scipy.linalg.lapack import sposv

        return sposv(gram.T, unbound, lower=True, overwrite_a=True)[1]
    try:
        return np.linalg.solve(gram, unbound)
    except np.linalg.LinAlgError:
        return unbound
