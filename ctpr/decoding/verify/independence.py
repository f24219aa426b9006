"""Checks that different bindings do not coincide, as they can under a weak hasher.

A CRC is linear, so with random signs and an elementwise product, "2" at position 0 is the very same
vector as "3" at position 1. No residual can then tell the two apart. Such faults show in keys that
differ little, so a few of those are bound in every way, and must be linearly independent.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from ctpr.encoding.fillers import FillerTable, mark_signs
from ctpr.encoding.pipeline import FILLER
from ctpr.encoding.positions import ROOT, PositionTable
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import first_addresses
from ctpr.interfaces import Array
from ctpr.io.text import utf8

_KEYS = 8  # symbols, and positions, in a probe
_SHAPE = 48, 48  # so large that even random signs are dependent by chance less than once in 2^30
_LEAST_EIGENVALUE = 1e-4  # of the bindings' products: 1 if orthogonal, and rounding if dependent


def bindings_are_independent(scheme: Scheme, table: FillerTable) -> bool:
    """Whether the hasher, sampler and binder keep apart the bindings of some similar keys."""
    digits = [b"%d" % digit for digit in range(_KEYS)]
    own = [
        (utf8(label), marks)
        for label, marks in table.symbols(table.seen[0][:_KEYS].tolist())
        if isinstance(label, str)
    ]
    probes = [
        ([(digit, 0) for digit in digits], digits),
        ([(digit, marks) for digit in digits[:2] for marks in range(4)], digits),
        (own, _first_keys(scheme)),
    ]
    return all(
        _independent(scheme, symbols, positions)
        for symbols, positions in probes
        if symbols and positions
    )


def _first_keys(scheme: Scheme) -> list[bytes]:
    """The different role names of the positions nearest the root."""
    table = PositionTable(scheme)
    numbers = table.numbers(islice(first_addresses(scheme.structure), _KEYS))
    for number in numbers:
        if len(numbers) < _KEYS:
            opened = table.successors(np.array([number]))[0, : len(scheme.structure.marks)]
            numbers += opened[opened != ROOT].tolist()
    labels = (scheme.labeler.label(table.position(number)) for number in numbers[:_KEYS])
    return list(map(utf8, dict.fromkeys(labels)))


def _independent(
    scheme: Scheme, symbols: Sequence[tuple[bytes, int]], positions: Sequence[bytes]
) -> bool:
    filler_length, role_length = scheme.binder.vector_dims(*_SHAPE)
    fillers = scheme.pipeline.vectors([FILLER + label for label, _ in symbols], filler_length)
    fillers *= mark_signs(scheme.pipeline, [marks for _, marks in symbols], filler_length)
    roles = scheme.pipeline.vectors(positions, role_length)
    bound: Array = np.array(
        [scheme.binder.bind(f[None], r[None]).flatten() for f in fillers for r in roles], np.float64
    )
    return bool(np.linalg.eigvalsh(bound @ bound.T)[0] > _LEAST_EIGENVALUE)
