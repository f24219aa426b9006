"""Walks and solves in turn until nothing is left, and then looks the fillers up."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ctpr._util.blas import one_thread
from ctpr.decoding.methods.solve.attempt import FAINT, Attempt
from ctpr.decoding.methods.solve.scouting import scout
from ctpr.decoding.search import TensorSearch
from ctpr.encoding.positions import ROOT

_LEAST_ROWS = 20  # with fewer, neither a symbol's marks nor its signs stand out
_LIGHT_ROWS, _HEAVY_ROWS = 48, 96  # the more that intrudes, the more of a tensor must be read
_LIGHT = 0.45  # energy for each column, up to which the fewer rows will do
_FULLEST = 1.15  # energy for each column: a tensor that has more has too many bindings
_ROOT_SLACK, _ROOT_SPREAD = 0.2, 2  # how far intrusion seldom moves the energy at the root
_MOST_ROUNDS = 12  # which only a nearly full tensor needs
_BULK = 16  # tensors in a batch that suggest that many more will come


def solve(searches: Sequence[TensorSearch]) -> None:
    """Propose the bindings of the tensors that are clean, and have fewer of them than role_dim."""
    scheme = searches[0].codebook.scheme
    if scheme.outer_binder is None or scheme.filler_dim < _LEAST_ROWS:
        return
    loads = {search: search.energy / scheme.role_dim for search in searches if _seems_clean(search)}
    light = [search for search, load in loads.items() if load <= _LIGHT]
    heavy = [search for search, load in loads.items() if _LIGHT < load <= _FULLEST]
    with one_thread:
        for group, most_rows in ((light, _LIGHT_ROWS), (heavy, _HEAVY_ROWS)):
            rows = min(most_rows, scheme.filler_dim)
            attempts = [Attempt(search, rows, len(searches) >= _BULK) for search in group]
            exact = _run_rounds(attempts, rows)
            if exact:
                _look_up(exact)


def _seems_clean(search: TensorSearch) -> bool:
    """Whether the root holds one whole filler and the usual noise, as few scaled tensors do."""
    book = search.codebook
    root = book.unbind(search.tensor, book.positions.roles([ROOT]))
    noise = search.energy / book.scheme.role_dim
    return abs(float(np.vdot(root, root)) - 1 - noise) < _ROOT_SLACK + _ROOT_SPREAD * noise**0.5


def _run_rounds(attempts: list[Attempt], rows: int) -> list[Attempt]:
    """The attempts that come to explain their tensors."""
    exact = []
    for number in range(_MOST_ROUNDS):
        if not attempts:
            break
        findings = zip(attempts, scout(attempts, rows, first=number == 0), strict=True)
        attempts = [attempt for attempt, found in findings if attempt.add(found)]
        exact += [attempt for attempt in attempts if attempt.is_exact]
        attempts = [attempt for attempt in attempts if not attempt.is_exact and attempt.plan()]
    return exact


def _look_up(exact: Sequence[Attempt]) -> None:
    fillers = np.concatenate([attempt.fillers for attempt in exact])
    filled = np.vecdot(fillers, fillers) > FAINT**2
    owners = np.repeat(np.arange(len(exact)), [len(each.positions) for each in exact])[filled]
    positions = np.concatenate([attempt.positions for attempt in exact])[filled].tolist()
    symbols = exact[0].search.tables.lookup.symbols(fillers[filled] / exact[0].gain).tolist()
    spans = pairwise(np.searchsorted(owners, np.arange(len(exact) + 1)).tolist())
    for attempt, (start, stop) in zip(exact, spans, strict=True):
        chosen = dict(zip(positions[start:stop], symbols[start:stop], strict=True))
        if ROOT in chosen:
            attempt.search.propose(chosen)
