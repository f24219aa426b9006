"""Measures how far a guess's roles stand from others, for roles that are not pseudorandom.

Another value first differs from the guess at one of the guess's positions. If the role there is
at a distance d from the span of all the other roles, no change elsewhere can make up for the
difference, and the other value's tensor is at least d times the fillers' distance away.
"""

from collections.abc import Sequence

import numpy as np

from ctpr.encoding.codebook import Codebook
from ctpr.encoding.positions import ROOT
from ctpr.encoding.scheme import Scheme
from ctpr.interfaces import Array

_MOST_NEIGHBOURS = 512  # bounds the work for a small value in a wide tensor
_RIDGE = 1e-12  # makes dependent roles invertible, at a distance far too small to verify


def separation(book: Codebook, positions: Sequence[int]) -> float:
    """The least distance of a role of these positions from the span of the rest, and of more."""
    length = len(as_bound(book.scheme, book.positions.roles([ROOT]))[0])
    spare = min(length - len(positions), _MOST_NEIGHBOURS)
    if spare < 0:
        return 0.0
    neighbours = _neighbours(book, positions, spare + 1)
    if len(neighbours) > spare:  # they cannot all count, and a full space is nearly dependent
        neighbours = neighbours[: spare - spare // 4]
    roles = as_bound(book.scheme, book.positions.roles([*positions, *neighbours]))
    roles = roles.astype(np.float64)
    roles /= np.maximum(np.linalg.norm(roles, axis=1, keepdims=True), _RIDGE)
    inverse = np.linalg.inv(roles @ roles.T + _RIDGE * np.eye(len(roles)))
    return float(np.abs(np.diagonal(inverse)[: len(positions)]).max() ** -0.5)


def as_bound(scheme: Scheme, roles: Array) -> Array:
    """What the binder uses of each role, which may be only a part, such as its signs."""
    if scheme.outer_binder is not None:
        return scheme.outer_binder.factors(roles, scheme.role_dim)[1]
    probe = scheme.pipeline.vectors([b""], scheme.size).reshape(scheme.shape)
    return scheme.binder.unbind(probe, roles)


def _neighbours(book: Codebook, positions: Sequence[int], most: int) -> list[int]:
    """Other positions that have a role, nearest to these first."""
    found, met = list(positions), set(positions)
    for number in found:
        if len(found) >= len(positions) + most:
            break
        for bit in range(len(book.scheme.structure.marks)):
            successor = book.positions.successor(number, bit)
            if successor is not None and successor not in met:
                met.add(successor)
                found.append(successor)
    return found[len(positions) :]
