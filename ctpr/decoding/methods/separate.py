"""Find which symbols a tensor holds, and then where each one is.

The columns of a clean tensor span exactly the fillers that it holds. So if it has fewer different
symbols than rows, one scan of the vocabulary finds them all, and solving for them splits the tensor
into one row for each symbol: the sum of the roles that it fills. Symbols then no longer intrude on
each other, and how rare a label was in `fit` does not matter.

This is at its best where `solve` is at its worst. In (S cocoa cocoa cocoa ...), the repeats drown
each other in every reading. But the tensor has only three symbols, and their marks give the shape.

Shapes: k positions, s symbols, b marks, n columns in the tensor.
"""

from typing import NamedTuple

import numpy as np
from numpy.linalg import eigh, lstsq

from ctpr.decoding.budget import STEP_WORK, Budget
from ctpr.decoding.frontier import Frontier, factors
from ctpr.decoding.search import Search
from ctpr.decoding.verify.verification import FLOAT16_ERROR
from ctpr.interfaces import Array

_SHARE = 0.05  # of the budget
_SPARE_ROWS = 8  # directions outside the span: another filler is very unlikely to miss so many
_SURE = 25  # nats: no reading counts for more, and a path a quarter as far behind is dropped


def separate(search: Search) -> None:
    """Propose the bindings of a clean tensor that has fewer different symbols than rows."""
    book, budget = search.codebook, search.budget(_SHARE)
    if not book.scheme.rows_are_independent or not len(symbols := _symbols_in(search)):
        return
    sums = lstsq(search.fillers(symbols).T, search.tensor)[0]  # (s, n)
    counts = np.maximum(np.vecdot(sums, sums), 1)
    bits = 1 << np.arange(book.symbols.mark_count)
    has_mark = (search.marks(symbols)[:, None] & bits > 0).astype(np.float32)  # (s, b)
    chosen: dict[int, int] = {}
    left, lowest, stalled = sums, np.inf, 0
    while budget and stalled < 3 and not search.solved:
        levels = _plausible_levels(search, has_mark, left, chosen, counts, budget)
        chosen = _likeliest(levels, has_mark) or {search.root: 0}
        search.propose({position: int(symbols[row]) for position, row in chosen.items()})
        _, axes = factors(book, np.array(list(chosen)))
        left = sums - np.eye(len(symbols), dtype=np.float32)[:, list(chosen.values())] @ axes
        energy = float(np.vdot(left, left))
        lowest, stalled = (energy, 0) if energy < lowest - 1 / 2 else (lowest, stalled + 1)


def _symbols_in(search: Search) -> Array:
    """The symbols whose fillers span the tensor's columns, or none if there are no such."""
    table, none = search.codebook.symbols, np.empty(0, np.intp)
    tensor = search.tensor.astype(np.float64)
    tall = tensor[: tensor.shape[1] + _SPARE_ROWS]  # more rows than this cannot raise the rank
    variances, directions = eigh(tall @ tall.T)
    rank = np.count_nonzero(variances > FLOAT16_ERROR**2 * search.energy)
    if not 0 < rank <= min(len(tall) - _SPARE_ROWS, len(table.labels) << table.mark_count):
        return none
    outside = table.signs[:, : len(tall), None] * directions[:, :_SPARE_ROWS].astype(np.float32)
    leaks = table.label_vectors[:, : len(tall)] @ np.concatenate(outside, axis=1)
    energies = np.square(leaks).reshape(-1, _SPARE_ROWS).sum(axis=1)
    symbols = np.argpartition(energies, rank - 1)[:rank]
    # A filler that is not in the span leaks about 1 / length into each of those directions.
    return symbols if energies[symbols].max() < 0.01 * _SPARE_ROWS / table.length else none


class _Level(NamedTuple):
    """A `Frontier`'s columns, and the odds (k, s) of each symbol against an empty position."""

    positions: Array
    openers: Array
    bits: Array
    log_odds: Array


def _plausible_levels(
    search: Search, has_mark: Array, left: Array, old: dict[int, int], counts: Array, budget: Budget
) -> list[_Level]:
    """Follow every mark that is plausible, since the next position will show if it was wrong.

    `left` (s, n) is what the `old` choice leaves of the sums of roles.
    """
    noise = np.maximum(np.vecdot(left, left) / left.shape[1], 1 / (2 * _SURE))
    log_prior, bits = np.log(counts / counts.sum()), 1 << np.arange(has_mark.shape[1])
    frontier, scores, levels = Frontier(search.codebook.positions), np.zeros(1), []
    room = _SURE * min(counts.sum(), left.shape[1])  # a scaled tensor has any counts
    while frontier and budget and room > 0:
        readings = factors(search.codebook, frontier.positions)[1] @ left.T
        for row, position in enumerate(frontier.positions.tolist()):
            if position in old:
                readings[row, old[position]] += 1
        log_odds = (np.clip(readings, -1, 2) - 1 / 2) / noise + log_prior
        levels.append(_Level(frontier.positions, frontier.openers, frontier.bits, log_odds))
        odds = np.exp(log_odds.astype(np.float64))
        chances = odds @ has_mark / np.maximum(odds.sum(axis=1, keepdims=True), 1)
        behind = scores[:, None] + np.log(chances + 1e-30)
        frontier.follow((behind > -_SURE / 4) @ bits)
        scores, room = behind[frontier.openers, frontier.bits], room - len(readings)
        scores -= scores.max(initial=-_SURE)
        budget.spend(STEP_WORK + len(readings) * left.size)
    return levels


def _likeliest(levels: list[_Level], has_mark: Array) -> dict[int, int]:
    """For each position of the best tree in these levels, the row of its symbol."""
    # Up: a symbol is worth its own odds, and the best that can stand where its marks lead.
    worth, (openers, bits), picks = np.empty(0), np.empty((2, 0), np.intp), []
    for level in reversed(levels):
        opened = np.full((len(level.positions), has_mark.shape[1]), -2.0 * _SURE)
        opened[openers, bits] = worth
        totals = level.log_odds + opened @ has_mark.T
        picks.append(totals.argmax(axis=1))
        worth, openers, bits = totals.max(axis=1), level.openers, level.bits
    # Down: keep the positions that the marks of those symbols reach.
    chosen: dict[int, int] = {}
    reached = np.ones((1, has_mark.shape[1]), bool)
    for level, best in zip(levels, reversed(picks), strict=True):
        exists = reached[level.openers, level.bits]
        chosen.update(zip(level.positions[exists].tolist(), best[exists].tolist(), strict=True))
        reached = (has_mark[best] > 0) & exists[:, None]
    return chosen
