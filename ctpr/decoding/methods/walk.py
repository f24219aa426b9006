"""One pass down the positions, a level at a time, for many tensors at once."""

from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from ctpr import limits
from ctpr.decoding.budget import STEP_WORK, Budget
from ctpr.decoding.matching import SMALL_TIER, Matcher, Tier
from ctpr.decoding.search import TensorSearch
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

MIN_NOISE = 1e-6
"""Keeps the scores of a perfect fit within float32."""

SPARE_NODES = 16
"""Added to every bound on a value's size, since the energy of a small one says little."""

_PROBE_NODES = 16  # enough for a steady median strength
_PROBE_SHARE = 0.05  # of the budget
_UNSCALED = 0.55, 2.0  # intrusion can put the estimate of a scale of 1 anywhere in this range
_TINY = 1e-6  # keeps the scale of a zero tensor positive


class Size(NamedTuple):
    scale: float
    """The factor that the tensor seems to have been multiplied by."""
    most_nodes: int
    """A generous bound, which ends a walk that has lost its way."""

    @classmethod
    def given_scale(cls, search: TensorSearch, scale: float) -> "Size":
        # Each binding adds about 1 to the energy, and needs at least a number to itself.
        nodes = min(2 * search.energy / scale**2, search.tensor.size)
        return cls(scale, int(min(SPARE_NODES + nodes, search.codebook.max_bindings)))


class Findings(NamedTuple):
    """The positions that a walk visited in one tensor."""

    positions: Array
    symbols: Array
    strengths: Array
    """How strongly each symbol is bound, relative to the tensor's scale."""

    def choice(self) -> dict[int, int]:
        return dict(zip(self.positions.tolist(), self.symbols.tolist(), strict=True))


def estimate_sizes(searches: Sequence[TensorSearch]) -> list[Size]:
    """Judge each tensor's scale from how strongly its first few symbols are bound."""
    matcher = searches[0].matcher
    # At the true scale, the root unbinds to about unit length, plus what intrudes.
    roots = _unbind(searches, np.arange(len(searches)), np.full(len(searches), ROOT))
    probes = [
        Size(max(length, _TINY), _PROBE_NODES) for length in np.linalg.norm(roots, axis=1).tolist()
    ]
    budgets = [search.budget(_PROBE_SHARE) for search in searches]
    sizes = []
    for search, probe, found in zip(
        searches, probes, walk(searches, probes, budgets, matcher, matcher.seen_tiers), strict=True
    ):
        scale = probe.scale * max(float(np.median(found.strengths)), _TINY)
        unscaled = Size(1.0, Size.given_scale(search, min(scale, 1.0)).most_nodes)
        sizes.append(
            unscaled if _UNSCALED[0] < scale < _UNSCALED[1] else Size.given_scale(search, scale)
        )
    return sizes


def _unbind(searches: Sequence[TensorSearch], owners: Array, positions: Array) -> Array:
    """Unbind each position from the tensor that owns it."""
    book = searches[0].codebook
    roles = book.positions.roles(positions)
    starts = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist()]
    spans = zip(owners[starts].tolist(), pairwise([*starts, len(owners)]), strict=True)
    return np.concatenate([book.unbind(searches[at].tensor, roles[a:b]) for at, (a, b) in spans])


def walk(
    searches: Sequence[TensorSearch],
    sizes: Sequence[Size],
    budgets: Sequence[Budget],
    matcher: Matcher,
    tiers: Sequence[Tier],
) -> list[Findings]:
    """Unbind each position once, take the likeliest symbol, and follow its marks."""
    book, count = searches[0].codebook, len(searches)
    table = book.positions
    scales, room = map(np.array, zip(*sizes, strict=True))
    # Until something is cancelled, all the other bindings intrude, unless roles are orthogonal.
    energies = np.array([search.energy for search in searches]) / scales**2
    energies *= not book.scheme.roles_are_orthogonal
    noise = np.maximum(energies / book.scheme.size, MIN_NOISE)
    precision = (1 / (scales * noise)).astype(np.float32)
    work_left = np.array([budget.left for budget in budgets])
    text_limit = table.text_length + limits.MAX_POSITION_TEXT
    # Reading a large tier from memory is the main cost, so positions that need one wait together.
    small_tiers = len(list(takewhile(lambda tier: len(tier.symbols) <= SMALL_TIER, tiers))) or None
    waiting: list[tuple[Array, ...]] = []
    decided: list[tuple[Array, ...]] = []
    owners, frontier = np.arange(count), np.full(count, ROOT)
    while len(frontier) or waiting:
        if len(frontier):
            scaled = _unbind(searches, owners, frontier) * precision[owners, None]
            symbols, scores, doubtful, work = matcher.likeliest(scaled, tiers, small_tiers)
            room -= np.bincount(owners, minlength=count)
        else:
            owners, frontier, scaled = _by_owner(waiting)
            symbols, scores, doubtful, work = matcher.likeliest(scaled, tiers)
            waiting = []
        work_left -= np.bincount(owners, work + book.scheme.size + STEP_WORK, count)
        if doubtful.any():
            waiting.append((owners[doubtful], frontier[doubtful], scaled[doubtful]))
            owners, frontier, symbols, scores = (
                column[~doubtful] for column in (owners, frontier, symbols, scores)
            )
        decided.append((owners, frontier, symbols, scores * noise[owners]))
        going = (room > 0) & (work_left > 0) & (table.text_length <= text_limit)
        openers, frontier = table.opened(
            frontier, (symbols & book.symbols.mark_mask) * going[owners]
        )
        owners = owners[openers]
    for budget, left in zip(budgets, work_left.tolist(), strict=True):
        budget.spend(budget.left - left)
    owners, *columns = _by_owner(decided)
    spans = pairwise(np.searchsorted(owners, np.arange(count + 1)).tolist())
    return [Findings(*[column[a:b] for column in columns]) for a, b in spans]


def _by_owner(parts: Sequence[tuple[Array, ...]]) -> list[Array]:
    """Join tables whose first column is the owner, and sort them by it."""
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]
