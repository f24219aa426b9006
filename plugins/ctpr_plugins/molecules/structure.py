"""A molecule as a graph with no order, whose labels look like SMILES: `[nH;R]`, `[13CH3]`, `=`.

Stereo is a handedness in ctpr's own order of atoms, not a CIP code, and every hydrogen is counted.
So a tensor gives its molecule whatever a later RDKit makes of priorities or aromaticity.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import attrs

from ctpr.kit import Position, StructureError, quoted
from ctpr_plugins.molecules.values import as_molecule, chem, from_smiles, reasons
from ctpr_plugins.unordered.canonical import Twist
from ctpr_plugins.unordered.spelling import (
    AGAIN,
    Edge,
    Labelled,
    Spelling,
    SpeltStructure,
    Transcript,
)

_LINKS = {
    "SINGLE": "-",
    "DOUBLE": "=",
    "TRIPLE": "#",
    "QUADRUPLE": "$",
    "AROMATIC": ":",
    "DATIVE": ">",
}
_BOND_TYPES = {link: name for name, link in _LINKS.items()}
_ATOM = re.compile(r"\[(\d*)([A-Za-z][a-z]*|\*)(?:H(\d+))?([+-]\d+)?(?:\^(\d+))?(?:;R)?\]")
_ODD_CENTRES = {"CHI_TETRAHEDRAL_CW": False, "CHI_TETRAHEDRAL_CCW": True}
_ODD_BONDS = {"STEREOZ": False, "STEREOCIS": False, "STEREOE": True, "STEREOTRANS": True}
_INDEX = "ctpr index"  # an atom's, in the molecule that the user gave


@cache
def _atom_label(
    symbol: str,
    isotope: int,
    hydrogens: int,
    charge: int,
    radicals: int,
    aromatic: bool,
    ring: bool,
) -> str:
    parts = [
        isotope or "",
        symbol.lower() if aromatic else symbol,
        f"H{hydrogens}" * bool(hydrogens),
    ]
    parts += [f"{charge:+}" * bool(charge), f"^{radicals}" * bool(radicals), ";R" * ring]
    return f"[{''.join(map(str, parts))}]"


def _atoms(molecule: Any) -> list[Any]:
    return list(
        map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
    )  # quicker than GetAtoms


def _bonds(molecule: Any) -> list[Any]:
    return list(map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())))


def _normal(value: Any, indexed: bool = False) -> Any:
    """The molecule as its SMILES would give it, with no atom maps and few hydrogen atoms."""
    molecule = chem().Mol(as_molecule(value))
    atoms = _atoms(molecule)
    for atom in atoms:
        atom.SetAtomMapNum(0)
        if indexed:
            atom.SetIntProp(_INDEX, atom.GetIdx())
    with reasons("this is no sound molecule"):
        molecule = chem().RemoveHs(molecule)  # which also perceives rings and aromaticity afresh
        bonds = _bonds(molecule)
        if odd := [b.GetStereo().name for b in bonds if "ATROP" in b.GetStereo().name]:
            raise StructureError(f"the stereo {odd[0]} cannot be stored")
        if not any(a.GetChiralTag() for a in atoms) and not any(b.GetStereo() for b in bonds):
            return molecule
        # Only this is sure to clear the stereo that means nothing.
        clean = from_smiles(chem().MolToSmiles(molecule), keep_hydrogens=True)
    order = ast.literal_eval(molecule.GetProp("_smilesAtomOutputOrder")) if indexed else []
    for atom, index in zip(_atoms(clean), order, strict=False):
        atom.SetIntProp(_INDEX, molecule.GetAtomWithIdx(index).GetIntProp(_INDEX))
    return clean


def _others(atom: Any, *first: int, but: int = -1) -> tuple[int, ...]:
    """An atom's neighbours in the order of its bonds, after any that are to come first."""
    around = [bond.GetOtherAtomIdx(atom.GetIdx()) for bond in atom.GetBonds()]
    return (*first, *(each for each in around if each != but and each not in first))


def _labelled(molecule: Any) -> Labelled:
    labels, edges, twists = [], [], []
    for index, atom in enumerate(_atoms(molecule)):
        if atom.HasQuery() and atom.GetSmarts() != "*":
            raise StructureError(f"the query atom {quoted(atom.GetSmarts())} cannot be stored")
        counts = atom.GetIsotope(), atom.GetTotalNumHs(), atom.GetFormalCharge()
        flags = atom.GetNumRadicalElectrons(), atom.GetIsAromatic(), atom.IsInRing()
        symbol = atom.GetSymbol() if atom.GetAtomicNum() else "*"
        labels.append(_atom_label(symbol, *counts, *flags))
        if tag := atom.GetChiralTag():
            if tag.name not in _ODD_CENTRES:
                raise StructureError(f"the stereo {tag.name} cannot be stored")
            twists.append(Twist((index,), (_others(atom),), _ODD_CENTRES[tag.name]))
    for bond in _bonds(molecule):
        begin, end, kind = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType().name
        if kind not in _LINKS or bond.HasQuery():
            raise StructureError(f"a bond of the type {kind}, or with a query, cannot be stored")
        edges.append(Edge(begin, end, _LINKS[kind]))
        if kind == "DOUBLE" and (stereo := bond.GetStereo().name) in _ODD_BONDS:
            left, right = bond.GetStereoAtoms()
            arms = (
                _others(bond.GetBeginAtom(), left, but=end),
                _others(bond.GetEndAtom(), right, but=begin),
            )
            twists.append(Twist((begin, end), arms, _ODD_BONDS[stereo]))
    return Labelled(labels, edges, twists)


def _new_atom(label: str) -> Any:
    if not (parts := _ATOM.fullmatch(label)):
        raise ValueError(f"{quoted(label)} is no atom")
    isotope, symbol, hydrogens, charge, radicals = parts.groups()
    atom = chem().Atom(symbol.capitalize())
    atom.SetIsotope(int(isotope or 0))
    atom.SetIsAromatic(symbol.islower())
    atom.SetNoImplicit(True)
    atom.SetNumExplicitHs(int(hydrogens or 0))
    atom.SetFormalCharge(int(charge or 0))
    atom.SetNumRadicalElectrons(int(radicals or 0))
    return atom


def _twist(molecule: Any, centre: list[int], is_odd: bool) -> None:
    """Set the stereo of an atom or a double bond, whose atoms are in the canonical order."""
    rdkit, atoms = chem(), [molecule.GetAtomWithIdx(index) for index in centre]
    if len(centre) == 1:
        is_ccw = Twist((), (_others(atoms[0]),), is_odd).is_odd_in(range(molecule.GetNumAtoms()))
        tags = rdkit.ChiralType
        atoms[0].SetChiralTag(tags.CHI_TETRAHEDRAL_CCW if is_ccw else tags.CHI_TETRAHEDRAL_CW)
    elif bond := molecule.GetBondBetweenAtoms(*centre):
        begin, end = bond.GetBeginAtom(), bond.GetEndAtom()
        bond.SetStereoAtoms(
            min(_others(begin, but=end.GetIdx())), min(_others(end, but=begin.GetIdx()))
        )
        bond.SetStereo(rdkit.BondStereo.STEREOTRANS if is_odd else rdkit.BondStereo.STEREOCIS)


@attrs.frozen
class Molecules(SpeltStructure):
    """Takes an RDKit `Mol` or a SMILES string, and gives back a `Mol`."""

    name = "molecule"
    format = "smiles"
    own_labels = (AGAIN, "odd", "even", "<", *_BOND_TYPES)

    def labelled(self, value: Any) -> Labelled:
        return _labelled(_normal(value))

    def candidates(self, placed: Mapping[Position, str]) -> Iterator[Position]:
        yield from (transcript := Transcript(placed)).candidates()
        for spelt, _, nodes, links in transcript.whole:
            yield from (("twist", (spelt, rank)) for rank in range(nodes * (len(links) > 1)))
        for at, link in placed.items():
            if at[0] == "edge" and link == "=":
                yield "twist", at[1:3], at[3:5]

    def assemble(self, placed: Mapping[Position, str]) -> Any:
        """Bindings that disagree make no molecule: one with bonds missing would only mislead."""
        rdkit, transcript, molecule = chem(), Transcript(placed), chem().RWMol()
        (labels, edges, _), number = transcript.graph()
        if 2 * len(edges) != sum(each.nodes * len(each.links) for each in transcript.whole):
            raise StructureError("the bonds that were found do not match the atoms")
        with reasons("these make no molecule"):
            for label in labels:
                molecule.AddAtom(_new_atom(label))
            for begin, end, link in edges:
                molecule.AddBond(
                    begin, end, rdkit.BondType.names[_BOND_TYPES.get(link, "UNSPECIFIED")]
                )
            rdkit.SanitizeMol(molecule)
            for (tag, *centre), hand in placed.items():
                if tag == "twist" and all(name in number for name in centre):
                    _twist(molecule, [number[name] for name in centre], hand == "odd")
            rdkit.SetDoubleBondNeighborDirections(molecule)
            return from_smiles(rdkit.MolToSmiles(molecule))

    def equal(self, first: Any, second: Any) -> bool:
        return bool(chem().MolToSmiles(_normal(first)) == chem().MolToSmiles(_normal(second)))

    def not_stored(self, value: Any) -> dict[str, int]:
        molecule = as_molecule(value)
        return {
            "sets of coordinates": molecule.GetNumConformers(),
            "atom maps": sum(bool(atom.GetAtomMapNum()) for atom in _atoms(molecule)),
            "names": int(molecule.HasProp("_Name") and bool(molecule.GetProp("_Name"))),
            "properties": len(molecule.GetPropNames()),
            "stereo groups": len(molecule.GetStereoGroups()),
            "substance groups": len(chem().GetMolSubstanceGroups(molecule)),
        }

    def shares(self, value: Any, of_positions: Mapping[Position, float]) -> dict[Any, float]:
        """A hydrogen that is only counted at its neighbour has no share of its own."""
        molecule = _normal(value, indexed=True)
        shares = Spelling(_labelled(molecule)).shares(of_positions)
        indices = (atom.GetIntProp(_INDEX) for atom in _atoms(molecule))
        every = dict.fromkeys(range(as_molecule(value).GetNumAtoms()), 0.0)
        return every | dict(zip(indices, shares, strict=True))

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        yield 0, chem().MolToSmiles(as_molecule(value))

    def examples(self) -> Any:
        from hypothesis import strategies as st

        middles = ["C", "N", "O", "[C@H](F)", "[13CH2]", "/C=C/C", "c1ccc(cc1)", "C(=O)", "C#C"]
        ends = ["C", "Cl", "[O-].[Na+]", "[CH2]", "c1ccncc1", "C1CC1", "[2H]"]
        parts = st.tuples(st.lists(st.sampled_from(middles), max_size=4), st.sampled_from(ends))
        return parts.map(lambda drawn: from_smiles("".join(["C", *drawn[0], drawn[1]])))
