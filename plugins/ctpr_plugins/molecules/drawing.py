"""A molecule's picture, as RDKit draws it."""

from collections.abc import Mapping
from typing import Any

from ctpr.kit import require
from ctpr_plugins.molecules.values import as_molecule, chem, reasons

_PIXELS = 640, 420
# Okabe and Ito's blue and orange, which colour-blind readers can tell apart, and which are light
# enough to read an atom's symbol on.
_RAISES, _LOWERS = (0.34, 0.71, 0.91), (0.9, 0.62, 0.0)


class Drawn:
    """Gives a structure of molecules its `picture`."""

    def picture(self, value: Any, shares: Mapping[Any, float] | None = None) -> bytes:
        drawing = require("rdkit.Chem.Draw.rdMolDraw2D", "molecules")
        molecule, canvas = chem().Mol(as_molecule(value)), drawing.MolDraw2DCairo(*_PIXELS)
        molecule.RemoveAllConformers()  # which may be in three dimensions
        options, colours = canvas.drawOptions(), {}
        options.includeMetadata = False
        if shares:
            options.useBWAtomPalette()
            options.atomHighlightsAreCircles, options.annotationFontScale = True, 0.6
            reach = max(map(abs, shares.values())) or 1.0
            for index, share in shares.items():
                full = _RAISES if share > 0 else _LOWERS
                colours[index] = tuple(1 - (1 - part) * abs(share) / reach for part in full)
                molecule.GetAtomWithIdx(index).SetProp("atomNote", f"{share:+.2g}")
        with reasons("the molecule cannot be drawn"):
            canvas.DrawMolecule(
                molecule,
                highlightAtoms=list(colours),
                highlightBonds=[],
                highlightAtomColors=colours,
            )
        canvas.FinishDrawing()
        return bytes(canvas.GetDrawingText())
