import csv
import io

import pytest

import ctpr
from ctpr.errors import InputError
from ctpr.testing import check_format

Chem = pytest.importorskip("rdkit.Chem")

STEREO = ["C[C@H](N)O", "CC(N)O", "C/C=C/F", "C/C=C\\F", "CC=CF", "C1=C/CCCCCC/1", "[2H]O.[Na+]"]


def smiles(molecules):
    return [Chem.MolToSmiles(molecule) for molecule in molecules]


def read(text, format="smiles", **options):
    return smiles(ctpr.read(io.StringIO(text), format, **options))


def sdf(*texts):
    ctpr.write(texts, stream := io.StringIO(), "sdf")
    return stream.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "CCO\nCN",
        "# mine\nCCO ethyl alcohol\n\nCN\tmethylamine, dry\n",
        "CCO smiles_1\nCN\n",
        "CCO |$;;R$| ethanol\nCN\n",
        "SMILES Name\nCCO\nCN amine\n",
        "NSC SMILES\n1 CCO\n2 CN\n",
        '"Canonical SMILES"\n"CCO"\n"CN"\n',
        '\ufeffname,Smiles\r\n"a,\r\nb",CCO \r\n,\r\n#2,CN\r\n',
        "SMILES of mine, 2024\n\nN;canonical_smiles\n1,5;CCO\n2;CN\n",
        "id\tIsomericSMILES\n\tCCO\nid\tIsomericSMILES\n2\tCN\n",
    ],
)
def test_smiles_as_users_save_them(text):
    assert read(text) == ["CCO", "CN"]


def test_several_columns_need_a_choice():
    text = "smiles,parent smiles\nCCO,CN\n"
    with pytest.raises(InputError, match=r"line 1: several columns.*smiles:column=NAME"):
        read(text)
    assert read(text, "smiles:column=Parent Smiles") == ["CN"]
    with pytest.raises(InputError, match="no header has a column named"):
        read(text, "smiles:column=mol")


@pytest.mark.parametrize(
    ("row", "cause"), [("a,C1C", "unclosed ring"), ("a,", "missing"), ('"a"b,C', "is bad")]
)
def test_a_bad_row_has_its_line_and_can_be_skipped(row, cause):
    text = f"id,smiles\n{row}\nb,CN\n"
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(text)
    assert read(text, skip_bad=True) == ["CN"]


def test_a_bad_molfile_has_its_line_and_can_be_skipped():
    first = sdf("CCO")
    text = first + sdf("CC(C)(C)C").replace(" C ", " F ") + sdf("CN")
    with pytest.raises(InputError, match=f"line {len(first.splitlines()) + 1}: .*valence"):
        read(text, "sdf")
    assert read(text, "sdf", skip_bad=True) == ["CCO", "CN"]
    with pytest.raises(InputError, match="several molecules"):
        read(text.replace("$$$$\n", ""), "sdf")


def test_blank_lines_around_molfiles_change_nothing():
    assert read(f"{sdf('CCO').lstrip()}\n\n{sdf('CN')}\n", "sdf") == ["CCO", "CN"]


@pytest.mark.parametrize("suffix", [".smi", ".csv", ".tsv", ".sdf"])
def test_stereo_is_written_as_it_is_for_other_tools_too(tmp_path, suffix):
    ctpr.write(STEREO, path := tmp_path / f"a{suffix}")
    expected = [Chem.CanonSmiles(each) for each in STEREO]
    assert smiles(ctpr.read(path)) == expected
    if suffix == ".sdf":
        assert smiles(Chem.SDMolSupplier(str(path))) == expected
    else:
        assert [row["smiles"] for row in csv.DictReader(path.read_text().splitlines())] == expected


@pytest.mark.parametrize("format", ["smiles", "sdf"])
def test_an_empty_molecule_keeps_its_place(format):
    ctpr.write([Chem.Mol(), "CN"], stream := io.StringIO(), format)
    assert read(stream.getvalue(), format) == ["", "CN"]


def test_a_table_beside_trees_is_passed_over(tmp_path):
    (tmp_path / "a.csv").write_text("smiles\nCCO\n")
    assert smiles(ctpr.read(tmp_path)) == ["CCO"]
    (tmp_path / "a.mrg").write_text("(S a)")
    assert list(map(str, ctpr.read(tmp_path))) == ["(S a)"]


@pytest.mark.slow
@pytest.mark.parametrize("format", ["smiles", "sdf"])
def test_the_laws(format):
    check_format(format)
