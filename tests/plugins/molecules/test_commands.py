import json

import numpy as np
import pytest

import ctpr

Chem = pytest.importorskip("rdkit.Chem")

AMR = "(w / want-01 :ARG0 (b / boy) :ARG1 (g / go-02 :ARG0 b :polarity -))\n"
SHAPE = ["--filler-dim", 32, "--role-dim", 32]


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("name,SMILES,y\nx,C[C@H](N)O,1\ny,Oc1ccccc1,\n")


def test_what_is_left_out_is_counted_once(cli, tmp_path):
    named = Chem.MolFromSmiles("CCO ethanol")
    named.SetProp("y", "1")
    ctpr.write([named], "a.sdf")
    (tmp_path / "a.smi").write_text("CCO ethyl alcohol\n")
    for name, counts in {
        "a.csv": {"cells of other columns": 3},
        "a.smi": {"names": 1},
        "a.sdf": {"names": 1, "properties": 1, "sets of coordinates": 1},
    }.items():
        assert json.loads(cli("roundtrip", name, "--json", *SHAPE).stdout)["not_stored"] == counts


@pytest.mark.parametrize("name", ["b.smi", "b.tsv", "b.sdf"])
def test_a_table_comes_back_in_any_format(cli, name):
    cli("encode", "a.csv", "-o", "store", *SHAPE)
    cli("decode", "store", "-o", name)
    assert json.loads(cli("score", "a.csv", name, "--json").stdout)["exact"] == 1
    found = cli("similar", "store", "--to", name, "-k", 1).stdout
    assert found.split()[3:] == ["0", "0", "1.0000", "1", "1", "1.0000"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["b.csv", "b.sdf"])
def test_a_vector_that_is_no_molecules_still_has_its_record(cli, name):
    cli("encode", "a.csv", "-o", "store", *SHAPE)
    first, second = ctpr.Store("store")
    noise = np.random.default_rng(0).normal(size=first.shape).astype(first.dtype)
    np.save("odd.npy", [(first + second) / 2, noise, 0 * first, second])
    result = cli("decode", "odd.npy", "--codec", "store", "-o", name, status=1)
    assert "unverified: tensor 0" in result.stderr and "unverified: tensor 1" in result.stderr
    *_, empty, last = found = list(map(Chem.MolToSmiles, ctpr.read(name)))
    assert (len(found), empty, last) == (4, "", "Oc1ccccc1")


def test_a_table_of_tokens_is_not_taken_for_smiles(cli, tmp_path):
    (tmp_path / "a.tsv").write_text("a\tb\n")
    cli("encode", "a.tsv", "--format", "tokens", "-o", "store", *SHAPE)
    assert "1.0000" in cli("similar", "store", "--to", "a.tsv").stdout
    assert not cli("decode", "store", "--words", "a.tsv", "-o", "b.tsv").stderr
    assert (tmp_path / "b.tsv").read_text() == "a b\n"


@pytest.mark.parametrize("format", ["penman", "graphml", "node-link"])
def test_an_amr_comes_back_with_its_top_and_new_variables(cli, tmp_path, format):
    (tmp_path / "a.amr").write_text(AMR)
    ctpr.write(ctpr.read("a.amr"), "given", format)
    options = ["--format", format, "--structure", "unordered-graph", *SHAPE]
    assert "node ids" in cli("encode", "given", "-o", "store", *options).stderr
    cli("decode", "store", "--format", "penman", "-o", "b.amr")
    assert (tmp_path / "b.amr").read_text().startswith("(v")
    assert json.loads(cli("score", "a.amr", "b.amr", "--json").stdout)["smatch"] == 1
