"""The positions that soft decoding is considering, and what it believes of each.

Shapes: k positions, c classes, d numbers in a filler.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctpr.decoding.model.evidence import NO_FIND
from ctpr.decoding.model.grammar import Grammar
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array


class Candidates(NamedTuple):
    """A row for each position. The first four columns are as in a `PositionTree`."""

    positions: Array
    openers: Array
    bits: Array
    depths: Array
    mean: Array
    """(k, d): the filler to cancel, which counts as zero if the position does not exist."""
    variance: Array
    """(k,): of each of that filler's numbers."""
    prior: Array
    """(k, c): the chance that it exists and holds each class, by the other positions."""
    finds: Array
    """(k,): the rare symbol that last suited it best, or NO_FIND."""


def root_alone(grammar: Grammar, length: int) -> Candidates:
    """The candidates before anything is known."""
    zero = np.zeros(1, np.intp)
    mean, variance = np.zeros((1, length), np.float32), np.full(1, 1 / length, np.float32)
    prior = grammar.root[None]
    return Candidates(zero + ROOT, zero, zero, zero, mean, variance, prior, zero + NO_FIND)


def merged(old: Candidates, kept: Array, new: Sequence[Candidates]) -> Candidates:
    """The kept old rows and all the new, level by level. Openers count through them in turn."""
    whole = Candidates(*map(np.concatenate, zip(old, *new, strict=True)))
    rows = np.concatenate([np.flatnonzero(kept), np.arange(len(kept), len(whole.positions))])
    rows = rows[np.argsort(whole.depths[rows], kind="stable")]
    renumbered = np.zeros(len(whole.positions), np.intp)
    renumbered[rows] = np.arange(len(rows))
    picked = Candidates(*(column[rows] for column in whole))
    return picked._replace(openers=renumbered[picked.openers])
