"""A walk that finds which positions are filled, and not with what. It goes a level at a time."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ctpr import limits
from ctpr.decoding.marks import FITS
from ctpr.decoding.methods.solve.attempt import FAINT, LATER_SYMBOLS, Attempt, factors
from ctpr.interfaces import Array

_FIRST_SYMBOLS = 512  # knowing more costs more than the second rounds that it saves
_INTRUSION = 1.3  # times the mean noise: more than most empty positions hold
_QUIET, _LOUD = 0.3, 0.5  # noise below which energy is a sure sign, and above which a fit is not
_HINT = 0.35  # of a filler's strength: in loud noise, the marks of so weak a fit are still tried


def scout(attempts: Sequence[Attempt], rows: int, first: bool) -> list[Array]:
    """For each tensor, the positions at and under its `starts` that its residual seems to hold.

    A position is kept if it holds energy, or if a symbol that fits has a mark that opens it.
    """
    search, count = attempts[0].search, len(attempts)
    book, table = search.codebook, search.codebook.positions
    reader = search.tables.mark_reader(rows, _FIRST_SYMBOLS if first else LATER_SYMBOLS)
    residuals = [each.residual if first else each.residual / each.shrinkage for each in attempts]
    noise = np.array([attempt.noise for attempt in attempts])
    least_energy = FAINT + _INTRUSION * noise
    least_hint = np.where(noise > _LOUD, _HINT, FITS)
    # Where no symbol fits, a later walk tries every mark if the noise allows.
    tried_marks = np.where(first | (noise > _QUIET), reader.usual, book.symbols.mark_mask)
    room = book.scheme.role_dim - np.array([len(attempt.positions) for attempt in attempts])
    text_limit = table.text_length + limits.MAX_POSITION_TEXT
    owners = np.repeat(np.arange(count), [len(attempt.starts) for attempt in attempts])
    frontier = np.concatenate([attempt.starts for attempt in attempts])
    expected = np.array([attempt.expects_starts for attempt in attempts])[owners]
    levels = []
    while len(frontier):
        signs, axes = factors(book, frontier, rows)
        unbound = _unbind(residuals, owners, axes)
        if signs is not None:
            unbound *= signs
        if not expected.all():
            kept = expected | (np.vecdot(unbound, unbound) > least_energy[owners])
            owners, frontier, unbound = owners[kept], frontier[kept], unbound[kept]
        levels.append((owners, frontier))
        if table.text_length > text_limit:
            break
        room -= np.bincount(owners, minlength=count)
        marks, strengths = reader.read(unbound)
        fits = strengths > FITS
        marks = np.where(
            fits, marks, tried_marks[owners] | marks * (strengths > least_hint[owners])
        )
        openers, frontier = table.opened(frontier, marks * (room[owners] > 0))
        owners, expected = owners[openers], fits[openers]
    owners, positions = map(np.concatenate, zip(*levels, strict=True))
    ends = np.cumsum(np.bincount(owners, minlength=count))
    return np.split(positions[np.argsort(owners, kind="stable")], ends[:-1])


def _unbind(residuals: Sequence[Array], owners: Array, axes: Array) -> Array:
    """Each axis times the residual of its owner. The owners are in order."""
    if len(residuals) == 1:
        return axes @ residuals[0]
    unbound = np.empty((len(axes), residuals[0].shape[1]), np.result_type(axes, np.float32))
    starts = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist()]
    spans = pairwise([*starts, len(owners)])
    for owner, (start, stop) in zip(owners[starts].tolist(), spans, strict=True):
        axes[start:stop].dot(residuals[owner], unbound[start:stop])
    return unbound
