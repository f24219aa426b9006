"""The laws of a role scheme."""

from functools import partial
from typing import Any

import attrs
import numpy as np
from hypothesis import strategies as st

from ctpr.encoding.roles import RoleSource, require_role, unit_roles
from ctpr.encoding.scheme import Scheme
from ctpr.errors import CtprError
from ctpr.interfaces import Array, RoleScheme
from ctpr.plugin.registry import resolve
from ctpr.structure import Position, Structure
from ctpr.testing.common import begin, check_adapt
from ctpr.testing.laws import law
from ctpr.testing.strategies import first_positions

_POSITIONS = 400  # nearest the root: past the end of most tables
_MOST_AT_ONCE = 8
_CLOSE = 1e-5  # float32's rounding, with room to spare
_SAME_COSINE = 1 - 1e-6
_MOST_DEVIATIONS = 7  # of the cosine of random vectors; chance passes it once in 10^11 pairs
_MANY_ROLES = 50  # their mean squared cosine is then within a few hundredths of 1 / length
_MOST_OVERLAP = 1.4  # times that


def check_role_scheme(
    roles: str | RoleScheme, structure: str | Structure = "tree", role_dim: int = 200
) -> None:
    """Check that a role scheme tells positions apart and keeps its claims, or raise a `LawError`.

    Args:
        roles: The scheme, or its name.
        structure: One that the scheme suits.
        role_dim: A length of role that the scheme can give.
    """
    chosen = resolve("role_scheme", roles)
    end = begin("role_scheme", chosen)
    check_adapt(chosen, resolve("structure", structure))
    scheme = Scheme.choose(structure=structure, roles=chosen, role_dim=role_dim)
    near = first_positions(scheme.structure, _POSITIONS)
    if scheme.seen_positions is not None:
        scheme = attrs.evolve(
            scheme, seen_positions=[scheme.labeler.label(at) for at in near[:role_dim]]
        )
    context = scheme.role_context

    def has_role(position: Position) -> bool:
        try:
            require_role(chosen, context, position)
        except CtprError:
            return False
        return True

    def vectors(positions: list[Position]) -> Array:
        return unit_roles(chosen, context, positions)

    @law(chosen, "the root has a role, and any position has a usable vector or says it has none")
    def _total() -> bool:
        require_role(chosen, context, near[0])
        return len(vectors(list(filter(has_role, near)))) > 0

    having = list(filter(has_role, near))
    if len(having) == 1 < min(len(near), role_dim):
        law(chosen, "more than the root has a role")(lambda: _role(chosen, context, near[1]))
    table = vectors(having)
    rows = st.lists(st.sampled_from(range(len(having))), min_size=1, max_size=_MOST_AT_ONCE)

    @law(chosen, "a role depends on its position alone", rows)
    def _stateless(some: list[int]) -> bool:
        return np.allclose(vectors([having[row] for row in some]), table[some], atol=_CLOSE)

    # Each law of cosines is tried on its hardest pair.
    cosines = np.abs(table.astype(np.float64) @ table.T)
    np.fill_diagonal(cosines, 0)
    first, second = np.unravel_index(cosines.argmax(), cosines.shape)
    bounds = {"different positions get different directions": _SAME_COSINE}
    if scheme.roles_are_orthogonal:
        bounds["roles that claim to be exactly orthogonal are so"] = _CLOSE
    if getattr(chosen, "pseudorandom", False):
        chance = _MOST_DEVIATIONS / context.length**0.5
        bounds["pseudorandom roles are no more alike than chance makes them"] = chance
    for statement, bound in bounds.items():
        law(chosen, statement, st.just((having[first], having[second])))(
            lambda _, bound=bound: cosines.max() < bound
        )

    if getattr(chosen, "pseudorandom", False) and len(having) >= _MANY_ROLES:
        law(chosen, "pseudorandom roles overlap no more on the whole than chance makes them")(
            lambda: np.mean(cosines**2) * context.length < _MOST_OVERLAP
        )

    if hasattr(chosen, "matrix"):
        paths = st.sampled_from(having)

        @law(chosen, "a path's matrix puts the path in front of any position", paths, paths)
        def _composes(path: Any, rest: Any) -> bool:
            if not has_role(path + rest):
                return True
            inner, whole = vectors([rest, path + rest])
            matrix = scheme.role_matrix(path)
            moves = np.allclose(matrix @ inner, whole, atol=_CLOSE)
            return moves and np.allclose(matrix.T @ matrix, np.eye(len(matrix)), atol=_CLOSE)

    # One scheme serves many codecs, so it must not give one the roles of another's salt.
    contexts = [attrs.evolve(scheme, salt=salt).role_context for salt in ("1", "2")]
    some = having[:_MOST_AT_ONCE]
    if getattr(chosen, "pseudorandom", False):
        one, other = (unit_roles(chosen, each, some) for each in contexts)
        law(chosen, "pseudorandom roles change with the salt")(lambda: (one != other).any())
    end([partial(_role, context=each, position=at) for each in contexts for at in some])


def _role(roles: RoleScheme, context: RoleSource, position: Position) -> Array:
    require_role(roles, context, position)
    return unit_roles(roles, context, [position])
