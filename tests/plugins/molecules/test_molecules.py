"""Every spelling of a molecule has one tensor, and that gives the molecule back."""

import json
import random
from itertools import product

import numpy as np
import pytest

import ctpr
from ctpr.errors import LimitError, StructureError
from ctpr_plugins.molecules.structure import Molecules

Chem = pytest.importorskip("rdkit.Chem")

STRUCTURE = Molecules()
SMILES = [
    "",
    "[H][H]",
    "CC(=O)[O-].[Na+].O.O",
    "[13CH3][2H]",
    "[CH3].[O]",
    "c1ccc2[nH]ccc2c1",
    "c1cc[se]c1",
    "*c1ccccc1",
    "N->[Pt](<-N)(Cl)Cl",
    "C[C@H](N)C(=O)O",
    "C[C@@H](N)C(=O)O",
    "C[S@](=O)c1ccccc1",
    "C[C@H]1CC[C@@H](C)CC1",
    "C[C@H]1CC[C@H](C)CC1",
    "C[C@H](O)[C@H](O)C",
    "C[C@H](O)[C@@H](O)C",
    "C[C@H](F)Cl.C[C@@H](F)Cl",
    "F/C=C/F",
    "F/C=C\\F",
    "FC=CF",
    "C/C=C/C=C\\C(Cl)=C(/F)Br",
    "[H]/N=C(/C)F",
    "O/N=C1/CC[C@H](C)CC1",
    "C1=C/CCCCCC/1",
    "C12C3C4C1C5C2C3C45",
    "C[C@]12CC[C@H]3[C@@H](CCc4cc(O)ccc34)[C@@H]1CC[C@@H]2O",
]


def placed(value):
    return frozenset(STRUCTURE.place(value))


def spellings(smiles):
    molecule = Chem.MolFromSmiles(smiles)
    yield molecule
    yield Chem.AddHs(molecule)
    if count := molecule.GetNumAtoms():
        yield from Chem.MolToRandomSmilesVect(molecule, 4, randomSeed=1)
        yield Chem.RenumberAtoms(molecule, random.Random(0).sample(range(count), count))
    Chem.Kekulize(kekule := Chem.Mol(molecule), clearAromaticFlags=True)
    yield kekule
    for atom in (mapped := Chem.Mol(molecule)).GetAtoms():
        atom.SetAtomMapNum(atom.GetIdx() + 1)
    yield mapped


@pytest.fixture(scope="module")
def codec():
    return ctpr.Codec.fit(SMILES, STRUCTURE, 32, 64)


@pytest.mark.parametrize("smiles", SMILES)
def test_every_spelling_gives_the_molecule_back(codec, smiles):
    tensor = codec.encode(smiles)
    assert all(np.array_equal(codec.encode(each), tensor) for each in spellings(smiles))
    result = codec.decode(tensor)
    assert result.verified and Chem.MolToSmiles(result.value) == Chem.CanonSmiles(smiles)


def test_different_molecules_differ():
    assert len(set(map(placed, SMILES))) == len(SMILES)


def test_the_64_ways_to_write_an_inositol_are_nine_molecules():
    template = "O[C{}H]1[C{}H](O)[C{}H](O)[C{}H](O)[C{}H](O)[C{}H]1O"
    assert len({placed(template.format(*hands)) for hands in product(["@", "@@"], repeat=6)}) == 9


def test_stereo_that_means_nothing_is_dropped():
    molecule = Chem.MolFromSmiles("CC(C)F")
    molecule.GetAtomWithIdx(1).SetChiralTag(Chem.ChiralType.CHI_TETRAHEDRAL_CW)
    assert placed(molecule) == placed("CC(C)F")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("C(C", "parenthes"),
        ("C C", "no molecule"),
        ("CCé", "ASCII"),
        ("FC(F)(F)(F)F", "valence"),
        ("F[Pt@SP1](Cl)(Br)I", "stereo"),
        ("C~C", "bond"),
        (Chem.MolFromSmarts("[C,N]O"), "query"),
        (5, "Mol"),
    ],
)
def test_what_cannot_be_held_is_refused(value, cause, capfd):
    with pytest.raises(StructureError, match=cause):
        placed(value)
    assert not capfd.readouterr().err


def test_a_huge_molecule_is_refused():
    with pytest.raises(LimitError):
        placed("C" * 100_000)


def test_what_does_not_come_back_is_counted():
    molecule = Chem.MolFromSmiles("[CH3:1][OH:2] methanol")
    molecule.AddConformer(Chem.Conformer(2))
    counts = {kind: count for kind, count in STRUCTURE.not_stored(molecule).items() if count}
    assert counts == {"atom maps": 2, "names": 1, "sets of coordinates": 1}


def test_a_mean_of_two_is_never_verified(codec):
    tensors = codec.encode_batch(SMILES[2:])
    for result in codec.decode_batch((tensors[:6] + tensors[-6:]) / 2, effort=0.05):
        assert not result.verified


def test_atoms_without_their_bonds_are_no_molecule():
    with pytest.raises(StructureError, match="bonds"):
        STRUCTURE.assemble({at: x for at, x in STRUCTURE.place("CCO") if at[0] == "label"})


@pytest.mark.parametrize("position", [0, (), "root"])
def test_an_atom_has_no_position_to_query(codec, position):
    with pytest.raises(StructureError, match="no order"):
        codec.query(codec.encode("F/C=C/F"), position)


def test_atoms_that_are_alike_have_equal_shares(codec):
    weights = np.random.default_rng(0).normal(size=codec.shape)
    nodes = codec.explain(Chem.AddHs(Chem.MolFromSmiles("*c1ccccc1")), weights).nodes
    assert nodes[2] == pytest.approx(nodes[6]) != nodes[4] and nodes[7] == 0


def test_golden_tensors_give_their_molecules(root):
    """Whatever a later RDKit perceives. This file is never written again."""
    folder = root / "tests/fixtures/unordered"
    codec = ctpr.Codec.load(folder / "molecules.codec.json")
    listed = json.loads((folder / "molecules.json").read_text("utf-8"))
    tensors = np.load(folder / "molecules.npy")
    for smiles, result in zip(listed, codec.decode_batch(tensors), strict=True):
        assert Chem.MolToSmiles(result.value) == Chem.CanonSmiles(smiles)
    np.testing.assert_allclose(codec.encode_batch(listed), tensors, atol=2e-3)


def test_a_tensor_from_another_view_of_aromaticity_gives_its_molecule():
    class Kekule(Molecules):
        def labelled(self, value):
            labels, edges, twists = super().labelled(value)
            links = (edge._replace(link="-="[index % 2]) for index, edge in enumerate(edges))
            return type(super().labelled(value))(
                [x.replace("c", "C") for x in labels], [*links], twists
            )

    old = ctpr.Codec.fit(["c1ccccc1"], Kekule(), 32, 64)
    new = ctpr.Codec.fit(["C1=CC=CCC1", "c1ccccc1"], STRUCTURE, 32, 64)
    assert Chem.MolToSmiles(new.decode(old.encode("c1ccccc1")).value) == "c1ccccc1"
