"""Asks a role scheme for roles, and checks its answers."""

import traceback
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ctpr.encoding.pipeline import NUMBERS, Pipeline
from ctpr.errors import PluginError, StructureError, quoted
from ctpr.interfaces import Array, Labeler, RoleContext, RoleScheme
from ctpr.io.text import utf8
from ctpr.structure import Position

_UNIT_ENOUGH = 1e-6  # float32's rounding: scaling such a row again would only change its last bits


@attrs.frozen(eq=False)
class RoleSource:
    """The `RoleContext` of one codec."""

    _labeler: Labeler
    _pipeline: Pipeline
    length: int
    role_dim: int
    seen: Mapping[str, int]
    cache: dict[Any, Any] = attrs.field(factory=dict)

    def label(self, position: Position) -> str:
        return self._labeler.label(position)

    def hashed(self, keys: Sequence[str]) -> Array:
        return self._pipeline.vectors([utf8(key) for key in keys], self.length)

    def numbers(self, keys: Sequence[str]) -> Array:
        return self._pipeline.draws([NUMBERS + utf8(key) for key in keys], self.length)


def require_role(roles: RoleScheme, context: RoleContext, position: Position) -> None:
    """Raise a `StructureError` if the position has no role."""
    if hasattr(roles, "has_role"):
        found = roles.has_role(position, context)
    else:
        try:
            found = bool(np.any(np.asarray(roles.vectors([position], context))))
        except LookupError as error:  # the end of a table, or a bug: only its author can tell
            *_, (frame, line) = traceback.walk_tb(error.__traceback__)
            where = f"{frame.f_code.co_filename}, line {line}"
            raise StructureError(
                f"{_lacking(roles, position)}; its `vectors` raised {quoted(error)} in {where}"
            ) from error
    if not found:
        raise StructureError(_lacking(roles, position))


def _lacking(roles: RoleScheme, position: Position) -> str:
    reason = ": the codec never saw it" if getattr(roles, "learns_positions", False) else ""
    return f"position {quoted(position)} has no {roles.name} role{reason}"


def unit_roles(roles: RoleScheme, context: RoleContext, positions: Sequence[Position]) -> Array:
    """The scheme's vectors for positions that have one, as new float32 rows of unit length."""
    vectors = np.array(roles.vectors(positions, context), np.float64)
    wanted = len(positions), context.length
    if vectors.shape != wanted:
        raise PluginError(
            f"the role scheme {roles.name} gave an array of shape {vectors.shape}, not {wanted}: "
            "a row for each position, as long as a role (role_dim, with the default binder)"
        )
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    unusable = np.flatnonzero(~np.isfinite(norms) | (norms == 0))
    if len(unusable):
        raise PluginError(
            f"the role scheme {roles.name} gave position {quoted(positions[unusable[0]])} "
            "a vector that is all zeros or is not finite"
        )
    norms[np.abs(norms - 1) < _UNIT_ENOUGH] = 1
    return (vectors / norms).astype(np.float32)
