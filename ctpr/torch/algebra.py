"""What moving and joining need to know about a scheme and its structure."""

from ctpr._util import counted
from ctpr.encoding.arguments import checked_position
from ctpr.encoding.scheme import Scheme
from ctpr.errors import CtprError, StructureError
from ctpr.interfaces import Array
from ctpr.structure import Position, Structure


def shift_matrix(scheme: Scheme, source: Position, target: Position) -> Array:
    """The float64 matrix that turns each role under `source` into its like under `target`."""
    check_movable(scheme)
    source, target = checked_position(scheme, source), checked_position(scheme, target)
    matrix: Array = scheme.role_matrix(source) @ scheme.role_matrix(target).T
    return matrix


def check_movable(scheme: Scheme) -> None:
    """Raise a `CtprError` unless matrices can move this scheme's subtrees."""
    if scheme.is_addressed:
        raise StructureError(
            f"the structure {scheme.structure.name} is addressed, so it has no subtrees to shift "
            "or join"
        )
    scheme.role_matrix(scheme.structure.root)  # which refuses other roles and binders
    if scheme.open_vocabulary:
        raise CtprError(
            "no matrix moves the spellings of an open vocabulary; "
            "use codec.join and codec.part, or fit without open_vocabulary"
        )


def family_marks(structure: Structure, count: int) -> tuple[int, list[int]]:
    """The marks of a root with `count` children, and those that each child gains beside the next.

    Child i stands at the path (i,), which a mark of the root or of the child before it opens.
    """
    parent, children = 0, [0] * count
    for index in range(count):
        by_parent = _mark_opening(structure, structure.root, (index,))
        by_sibling = _mark_opening(structure, (index - 1,), (index,)) if index else 0
        if by_parent:
            parent |= by_parent
        elif by_sibling:
            children[index - 1] = by_sibling
        else:
            many = counted(count, "child", "children")
            raise StructureError(f"a node of a {structure.name} cannot have {many}")
    return parent, children


def root_marks(structure: Structure) -> int:
    """All the marks that a value's first symbol may have."""
    return sum(bit for bit in _bits(structure) if structure.step(structure.root, bit) is not None)


def _mark_opening(structure: Structure, position: Position, wanted: Position) -> int:
    return next((bit for bit in _bits(structure) if structure.step(position, bit) == wanted), 0)


def _bits(structure: Structure) -> list[int]:
    return [1 << index for index in range(len(structure.marks))]
