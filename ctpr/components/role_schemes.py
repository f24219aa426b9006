"""Role schemes give positions their vectors. docs/vectors.md specifies them."""

from collections.abc import Sequence

import attrs
import numpy as np

from ctpr.interfaces import Array, RoleContext
from ctpr.structure import Position


@attrs.frozen
class Hashed:
    """The paper's roles: the hashed vector of each position's role name."""

    name = "hashed"
    pseudorandom = True

    def vectors(self, positions: Sequence[Position], context: RoleContext) -> Array:
        return context.hashed([context.label(position) for position in positions])


@attrs.frozen
class Orthogonal:
    """An axis for each position that `fit` saw."""

    name = "orthogonal"
    exactly_orthogonal = True
    learns_positions = True

    def has_role(self, position: Position, context: RoleContext) -> bool:
        return context.label(position) in context.seen

    def vectors(self, positions: Sequence[Position], context: RoleContext) -> Array:
        axes = [context.seen[context.label(position)] for position in positions]
        vectors = np.zeros((len(axes), context.length), np.float32)
        vectors[np.arange(len(axes)), axes] = 1
        return vectors
