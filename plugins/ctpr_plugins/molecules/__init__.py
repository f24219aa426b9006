"""RDKit's molecules, and two formats for them."""

from ctpr.kit import Structure, hookimpl
from ctpr_plugins.molecules.structure import Molecules


@hookimpl
def ctpr_structures() -> list[Structure]:
    return [Molecules()]
