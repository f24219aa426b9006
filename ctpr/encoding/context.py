"""Roles from labelers that see the whole value, and may give two positions one role name."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ctpr.encoding.positions import CACHE_BYTES
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import bindings
from ctpr.errors import CtprError, PluginError
from ctpr.interfaces import Array, ContextLabeler
from ctpr.io.text import utf8
from ctpr.structure import Symbol

_ENTRY_BYTES = 200  # Python's share of a role name, besides its text and its role


def position_labels(scheme: Scheme, symbols: Sequence[Symbol]) -> list[str]:
    """The role name of each symbol's position, under a labeler of either kind."""
    labeler, placed = scheme.labeler, list(bindings(scheme.structure, symbols))
    if not hasattr(labeler, "label"):
        labels = list(cast(ContextLabeler, labeler).labels(placed))
    else:
        labels = [labeler.label(position) for position, _ in placed]
    if len(labels) != len(symbols) or not all(isinstance(label, str) for label in labels):
        raise PluginError(f"the labeler {labeler.name} did not give a string for each position")
    return labels


def refuse_context(scheme: Scheme) -> None:
    """For all that needs a position to have one role of its own."""
    if scheme.sees_context:
        raise CtprError(
            f"the labeler {scheme.labeler.name} looks at context, so its tensors can be stored and "
            "compared, but not decoded, queried or edited; use the structure's own labeler for that"
        )


class LabelTable:
    """Numbers the role names met so far, and keeps their roles. It serves one thread."""

    def __init__(self, scheme: Scheme) -> None:
        self._scheme, self._length = scheme, scheme.vector_dims[1]
        self._numbers: dict[str, int] = {}
        self._roles: list[Array] = []
        self._bytes = 0

    @property
    def full(self) -> bool:
        return self._bytes > CACHE_BYTES

    def place(self, symbols: Sequence[Symbol]) -> list[int]:
        """The number of each symbol's role name."""
        labels = position_labels(self._scheme, symbols)
        new = [label for label in dict.fromkeys(labels) if label not in self._numbers]
        roles = self._scheme.pipeline.vectors(list(map(utf8, new)), self._length)
        for label, role in zip(new, roles, strict=True):
            self._numbers[label] = len(self._roles)
            self._roles.append(role)
            self._bytes += _ENTRY_BYTES + len(label) + role.nbytes
        return [self._numbers[label] for label in labels]

    def roles(self, numbers: Sequence[int] | Array) -> Array:
        """A fresh (len(numbers), role length) array."""
        return np.array([self._roles[number] for number in numbers]).reshape(-1, self._length)
