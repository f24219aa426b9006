"""A molecule as a graph with no order, whose labels look like SMILES: `[nH;R]`, `[13CH3]`, `=`.

Stereo is a handedness in ctpr's own order of atoms, not a CIP code, and every hydrogen is counted.
So a tensor gives its molecule whatever a later RDKit makes of priorities or aromaticity.
"""

import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import attrs

from ctpr.kit import Position, StructureError, quoted, sizes
from ctpr_plugins.molecules.drawing import Drawn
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
_ARGON = 18
_INDEX = "ctpr index"  # an atom's, in the molecule that the user gave


@cache
def _atom_label(*atom: int) -> str:
    element, isotope, hydrogens, charge, radicals, is_aromatic, is_in_ring = atom
    symbol = chem().Atom(element).GetSymbol()
    parts = [
        str(isotope or ""),
        symbol.lower() if is_aromatic else symbol,
        f"H{hydrogens}" if hydrogens else "",
        f"{charge:+}" if charge else "",
        f"^{radicals}" if radicals else "",
        ";R" if is_in_ring else "",
    ]
    return f"[{''.join(parts)}]"


@cache
def _link(bond_type: Any) -> str:
    if bond_type.name not in _LINKS:
        raise StructureError(f"a bond of the type {bond_type.name} cannot be stored")
    return _LINKS[bond_type.name]


def _atoms(molecule: Any) -> list[Any]:
    """Several times as fast as `GetAtoms`."""
    return list(map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms())))


def _normal(value: Any) -> Any:
    """A copy with few hydrogen atoms, whose rings and aromaticity are perceived afresh."""
    with reasons("this is no sound molecule"):
        return chem().RemoveHs(as_molecule(value))


def _as_written(molecule: Any) -> Any:
    """The molecule that its SMILES gives, with no atom maps, and no stereo that means nothing."""
    if not (atoms := _atoms(molecule)):
        return molecule
    for atom in atoms:
        atom.SetAtomMapNum(0)
    clean = from_smiles(chem().MolToSmiles(molecule), keep_hydrogens=True)
    order = json.loads(molecule.GetProp("_smilesAtomOutputOrder"))
    return chem().RenumberAtoms(clean, sorted(range(len(order)), key=order.__getitem__))


def _others(atom: Any, *first: int, but: int = -1) -> tuple[int, ...]:
    """An atom's neighbours in the order of its bonds, after any that are to come first."""
    around = [bond.GetOtherAtomIdx(atom.GetIdx()) for bond in atom.GetBonds()]
    return (*first, *(each for each in around if each != but and each not in first))


def _labelled(molecule: Any) -> Labelled:
    if molecule.HasQuery() and not _has_only_dummies(molecule):
        raise StructureError("a query atom or bond cannot be stored")
    labels, edges, centres = [], [], list[tuple[int, ...]]()
    for index, atom in enumerate(_atoms(molecule)):
        counts = atom.GetAtomicNum(), atom.GetIsotope(), atom.GetTotalNumHs()
        electrons = atom.GetFormalCharge(), atom.GetNumRadicalElectrons()
        labels.append(_atom_label(*counts, *electrons, atom.GetIsAromatic(), atom.IsInRing()))
        if atom.GetChiralTag():
            centres.append((index,))
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        ends = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        edges.append(Edge(*ends, _link(bond.GetBondType())))
        if stereo := bond.GetStereo():
            if "ATROP" in stereo.name:
                raise StructureError(f"the stereo {stereo.name} cannot be stored")
            centres.append(ends)
    clean = _as_written(molecule) if centres else molecule
    return Labelled(labels, edges, [twist for at in centres if (twist := _twist_at(clean, at))])


def _has_only_dummies(molecule: Any) -> bool:
    """Whether its queries are all `*`, which a mol block reads as one, and a SMILES as an atom."""
    parts = [*molecule.GetAtoms(), *molecule.GetBonds()]
    return all(part.GetSmarts() == "*" for part in parts if part.HasQuery())


def _twist_at(molecule: Any, centre: tuple[int, ...]) -> Twist | None:
    """The stereo of an atom, or of the bond between two."""
    if len(centre) == 1:
        atom = molecule.GetAtomWithIdx(*centre)
        if (tag := atom.GetChiralTag()) and tag.name not in _ODD_CENTRES:
            raise StructureError(f"the stereo {tag.name} cannot be stored")
        return Twist(centre, (_others(atom),), _ODD_CENTRES[tag.name]) if tag else None
    bond = molecule.GetBondBetweenAtoms(*centre)
    if (stereo := bond.GetStereo().name) not in _ODD_BONDS:
        return None
    (left, right), begin, end = bond.GetStereoAtoms(), bond.GetBeginAtom(), bond.GetEndAtom()
    arms = _others(begin, left, but=end.GetIdx()), _others(end, right, but=begin.GetIdx())
    return Twist(centre, arms, _ODD_BONDS[stereo])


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


def _radicals(molecule: Any) -> int:
    """Of the atoms up to argon, whose valences RDKit is not likely to revise."""
    atoms = _atoms(molecule)
    return sum(atom.GetNumRadicalElectrons() for atom in atoms if atom.GetAtomicNum() <= _ARGON)


def _set_twist(molecule: Any, centre: list[int], is_odd: bool) -> None:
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
class Molecules(Drawn, SpeltStructure):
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
            radicals = _radicals(molecule)
            rdkit.SanitizeMol(molecule)
            if _radicals(molecule) != radicals:
                raise ValueError("an atom lacks some of its bonds")
            for (tag, *centre), hand in placed.items():
                if tag == "twist" and all(name in number for name in centre):
                    _set_twist(molecule, [number[name] for name in centre], hand == "odd")
            rdkit.SetDoubleBondNeighborDirections(molecule)
            return from_smiles(rdkit.MolToSmiles(molecule))

    def equal(self, first: Any, second: Any) -> bool:
        texts = {chem().MolToSmiles(_as_written(_normal(each))) for each in (first, second)}
        return len(texts) == 1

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
        given = chem().Mol(as_molecule(value))
        for atom in _atoms(given):
            atom.SetIntProp(_INDEX, atom.GetIdx())
        molecule = _normal(given)
        indices = [atom.GetIntProp(_INDEX) for atom in _atoms(molecule)]
        shares = Spelling(_labelled(molecule)).shares(of_positions)
        return dict.fromkeys(range(given.GetNumAtoms()), 0.0) | dict(
            zip(indices, shares, strict=True)
        )

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        yield 0, chem().MolToSmiles(as_molecule(value))

    def examples(self) -> Any:
        from hypothesis import strategies as st

        middles = ["C", "N", "O", "[C@H](F)", "[13CH2]", "/C=C/C", "c1ccc(cc1)", "C(=O)", "C#C"]
        ends = ["C", "Cl", "[O-].[Na+]", "[CH2]", "c1ccncc1", "C1CC1", "[2H]"]
        chains = sizes(0, 4).flatmap(lambda count: st.tuples(*[st.sampled_from(middles)] * count))
        parts = st.tuples(chains, st.sampled_from(ends))
        return parts.map(lambda drawn: from_smiles("".join(["C", *drawn[0], drawn[1]])))
