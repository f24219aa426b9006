"""The molecule value, which is RDKit's. The library is imported on first use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ctpr.kit import StructureError, limits, quoted, require

MAX_ATOMS = 5000
"""Far more than a tensor holds. RDKit recurses along a chain, and a much longer one crashes it."""


def chem() -> Any:
    return require("rdkit.Chem", "molecules")


@contextmanager
def reasons(what: str) -> Iterator[None]:
    """Silence RDKit. If what is inside raises a `ValueError`, say `what`, with RDKit's reason."""
    base = require("rdkit.rdBase", "molecules")
    with base.BlockLogs(), base.CaptureErrorLog() as log:
        try:
            yield
        except (ValueError, RuntimeError) as error:
            said = re.sub(r"(?m)^\[[\d:]+\] ", "", log.messages or str(error)).strip()
            raise StructureError(f"{what}: {said.partition(chr(10))[0][:200]}") from None


def from_smiles(text: str, keep_hydrogens: bool = False) -> Any:
    """The molecule, or a `StructureError` with RDKit's reason."""
    limits.check("the length of a SMILES", len(text), 10 * MAX_ATOMS)
    options = chem().SmilesParserParams()
    options.parseName, options.removeHs = False, not keep_hydrogens
    with reasons(f"{quoted(text)} is no molecule"):
        # RDKit would drop other characters at either end without a word.
        molecule = chem().MolFromSmiles(text.strip(), options) if text.strip().isascii() else None
        if molecule is None:
            raise ValueError("a SMILES is ASCII")
    return molecule


def as_molecule(value: Any) -> Any:
    if isinstance(value, str):
        value = from_smiles(value)
    if not isinstance(value, chem().Mol):
        raise StructureError(f"{quoted(value)} is not an RDKit Mol or a SMILES string")
    limits.check("the number of atoms", value.GetNumAtoms(), MAX_ATOMS)
    return value
