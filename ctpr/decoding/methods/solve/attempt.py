"""One tensor's positions so far, the fillers that they imply, and what those leave unexplained."""

import numpy as np

from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.marks import FITS
from ctpr.decoding.search import TensorSearch
from ctpr.decoding.verify.verification import FLOAT16_ERROR
from ctpr.encoding.codebook import Codebook
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

FAINT = 0.15
"""The energy below which a filler is none. A whole one has about 1."""

LATER_SYMBOLS = 2048
"""How many symbols' marks are known after the first walk, whose gaps are mostly rare symbols."""

_SHARE = 0.1  # of the budget
_SPARE_COLUMNS = 4  # as many roles as columns would explain any tensor at all
_EMPTY, _EMPTY_NOISE = 0.3, 0.8  # a solved filler under this energy, and this much noise, is none
_PROGRESS = 0.5  # bindings: a round that explains fewer has stalled
_FEW_STARTS = 1 / 8  # of the spare columns: so few positions may as well all be solved for


def factors(book: Codebook, positions: Array, rows: int) -> tuple[Array | None, Array]:
    """The binder's signs for a tensor's first rows, and its axes."""
    binder = book.scheme.outer_binder
    assert binder is not None
    signs, axes = binder.factors(book.positions.roles(positions), book.scheme.role_dim)
    return None if signs is None else signs[:, :rows], axes


class Attempt:
    """Reads only a tensor's first rows, scaled so that a filler's part has a length of about 1."""

    def __init__(self, search: TensorSearch, rows: int, in_bulk: bool) -> None:
        self.search, self._book, self._rows = search, search.codebook, rows
        self._budget, self._in_bulk = search.budget(_SHARE), in_bulk
        self._orthogonal = self._book.scheme.roles_are_orthogonal
        self.gain = (len(search.tensor) / rows) ** 0.5
        self._head = np.multiply(search.tensor[:rows].T, self.gain, order="C")  # (role_dim, rows)
        self.residual, self._unexplained = self._head, search.energy
        self.positions, self.fillers = np.empty(0, np.intp), self._head[:0]
        self.spare = len(self._head)
        """The columns beyond those that the positions take up."""
        self.starts = np.array([ROOT])
        """Where the next walk begins."""
        self.expects_starts = True
        """Whether to keep those even if they seem empty."""
        self._tried_all = self._stalled = False

    @property
    def shrinkage(self) -> float:
        """How much of a binding that is still missing shows in the residual."""
        return 1.0 if self._orthogonal else self.spare / len(self._head)

    @property
    def missing(self) -> float:
        """About how many bindings are still to be found."""
        return self._unexplained / self.shrinkage

    @property
    def noise(self) -> float:
        """The energy that those add to the reading of any position."""
        return 0.0 if self._orthogonal else self.missing / self.spare

    @property
    def is_exact(self) -> bool:
        return self._unexplained < FLOAT16_ERROR**2 * self.search.energy

    def add(self, found: Array) -> bool:
        """Solve for the known positions and those just found. False if that cannot be done."""
        self._stalled = True
        if not len(found):
            return True
        if len(self.positions):
            found = np.array(list(dict.fromkeys(self.positions.tolist() + found.tolist())))
        columns, missing = len(self._head), self.missing
        positions = found[: columns if self._orthogonal else max(columns - _SPARE_COLUMNS, 1)]
        self._budget.spend(STEP_WORK + len(positions) ** 2 * columns)
        signs, axes = factors(self._book, positions, self._rows)
        fillers = _least_squares(axes, self._head, self._in_bulk)
        if fillers is None:
            return False
        self.residual = self._head - axes.T @ fillers
        self._unexplained = float(np.vdot(self.residual, self.residual))
        self.positions, self.spare = positions, columns - len(positions)
        self.fillers = fillers if signs is None else fillers * signs
        self._stalled = not (self.spare and self.missing < missing - _PROGRESS)
        return True

    def plan(self) -> bool:
        """Drop the empty positions, and choose where to walk next. False if there is no hope."""
        if not (self.spare and self.missing > FAINT and self._budget):
            return False
        if self._stalled and self._tried_all:
            return False
        # The solved fillers are clearer than the unbound ones were, so read their marks again.
        reader = self.search.tables.mark_reader(self._rows, LATER_SYMBOLS)
        marks, strengths = reader.read(self.fillers)
        expected = {ROOT, *self._opened(marks * (strengths > FITS))}
        energies = np.einsum("kd,kd->k", self.fillers, self.fillers)
        kept = energies > _EMPTY + _EMPTY_NOISE * self.noise
        kept |= [position in expected for position in self.positions.tolist()]
        self.positions, self.fillers = self.positions[kept], self.fillers[kept]
        known = set(self.positions.tolist())
        starts = expected - known
        self._tried_all = self._stalled or not starts
        if self._tried_all:
            starts = self._opened(np.full(len(known), self._book.symbols.mark_mask)) - known
        self.starts = np.array(sorted(starts), np.intp)
        self.expects_starts = not self._tried_all or len(starts) <= _FEW_STARTS * self.spare
        return bool(starts)

    def _opened(self, marks: Array) -> set[int]:
        return set(self._book.positions.opened(self.positions, marks)[1].tolist())


def _least_squares(axes: Array, head: Array, in_bulk: bool) -> Array | None:
    """The fillers that come closest to the tensor, or None if two positions share a role."""
    gram, unbound = axes @ axes.T, axes @ head
    if in_bulk:
        # Cholesky is three times as fast, but scipy takes as long to import as 3,000 solves.
        from scipy.linalg.lapack import sposv

        _, fillers, failed = sposv(gram.T, unbound, lower=True, overwrite_a=True)
        return None if failed else fillers
    try:
        return np.linalg.solve(gram, unbound)
    except np.linalg.LinAlgError:
        return None
