"""RDKit's molecules, and two formats for them."""

from ctpr.kit import Format, Structure, hookimpl
from ctpr_plugins.molecules.formats import Sdf, Smiles
from ctpr_plugins.molecules.structure import Molecules


@hookimpl
def ctpr_structures() -> list[Structure]:
    return [Molecules()]


@hookimpl
def ctpr_formats() -> list[Format]:
    return [Smiles(), Sdf()]
