"""Molecules in pictures, searches and scikit-learn."""

import runpy
import sys
from base64 import b64encode
from io import BytesIO

import numpy as np
import pytest

import ctpr
from ctpr.errors import CtprError

Chem = pytest.importorskip("rdkit.Chem")

SMILES = ["CCO", "C[C@H](N)C(=O)O", "c1ccccc1O", "C/C=C/CCl", "CCCCCCO"]


@pytest.fixture(scope="module")
def codec():
    return ctpr.Codec.fit(SMILES, "molecule", 32, 64)


@pytest.fixture
def store(tmp_path, codec):
    return ctpr.Store.create(tmp_path / "molecules.zarr", codec, SMILES)


def pixels(png):
    return pytest.importorskip("matplotlib.image").imread(BytesIO(png))


def test_a_result_is_drawn_in_a_notebook(codec):
    result = codec.decode(codec.encode(SMILES[1]))
    picture = codec.structure.picture(result.value)
    assert picture.startswith(b"\x89PNG")
    assert b64encode(picture).decode() in result._repr_html_()


@pytest.mark.slow
def test_show_draws_the_molecule(cli, store, tmp_path):
    pytest.importorskip("matplotlib")
    cli("show", store.path, 3, "-o", tmp_path / "shown.png")
    red, green, blue = pixels((tmp_path / "shown.png").read_bytes()).T[:3]
    assert (green - np.maximum(red, blue) > 0.5).any()  # only chlorine is green


def test_an_explanation_is_coloured_by_its_sign(codec, tmp_path):
    molecule, path = Chem.MolFromSmiles("CCO"), tmp_path / "shares.png"
    for sign in 1, -1:
        explanation = codec.explain(molecule, sign * codec.encode(molecule))
        explanation.save(path)
        assert path.read_bytes() == explanation._repr_png_()
        red, _, blue = pixels(path.read_bytes()).T[:3]
        assert (sign * (blue - red)).max() > 0.5 > (sign * (red - blue)).max()
    assert not molecule.GetAtomWithIdx(0).HasProp("atomNote")
    with pytest.raises(CtprError, match=r"end in \.png"):
        explanation.save(tmp_path / "shares.svg")


def test_shares_follow_the_atoms_of_any_spelling(codec):
    weights = np.random.default_rng(0).normal(size=codec.shape)
    one, other = (codec.explain(each, weights).nodes for each in ("C/C=C/CCl", "ClC/C=C/C"))
    assert [one[index] for index in range(5)] == pytest.approx([other[4 - i] for i in range(5)])


def test_tanimoto(codec, store):
    rows = codec.encode_batch(SMILES).reshape(len(SMILES), -1).astype(float)
    queries = np.array([rows[0], 3 * rows[2], 0 * rows[0]])
    for query, matches in zip(queries, store.nearest(queries, metric="tanimoto"), strict=True):
        expected = rows @ query / (np.sum(rows**2, 1) + query @ query - rows @ query)
        assert [index for index, _ in matches] == np.argsort(-expected, kind="stable").tolist()
        assert dict(matches) == pytest.approx(dict(enumerate(expected)), abs=1e-6)
    assert store.nearest(queries[1], 1) == [(2, pytest.approx(1))]
    with pytest.raises(CtprError, match="cosine or tanimoto, not 'dice'"):
        store.nearest(rows[0], metric="dice")


def test_similar_by_tanimoto(cli, store):
    index, score = store.nearest(store[0], 2, "tanimoto")[1]
    shown = cli("similar", store.path, 0, "-k", 1, "--metric", "tanimoto").stdout.split()
    assert (int(shown[-2]), float(shown[-1])) == (index, pytest.approx(score, abs=0.01))


def test_similar_to_molecules_with_new_atoms(cli, store, save):
    queries = save("queries.smi", "Brc1ccccc1O\nCCCCCC[SeH]\n")
    done = cli("similar", store.path, "--to", queries, "-k", 1, "--metric", "tanimoto")
    assert [row.split()[:2] for row in done.stdout.splitlines()[-2:]] == [["0", "2"], ["1", "4"]]
    assert "new to the store" in done.stderr


def test_the_mean_of_two_molecules_is_not_verified(codec):
    tensors = codec.encode_batch(SMILES)
    for first, second in (0, 4), (1, 2):
        result = codec.decode((tensors[first] + tensors[second]) / 2, effort=0.1)
        assert not result.verified
        assert "unverified" in result._repr_html_()


@pytest.mark.parametrize("as_molecules", [False, True])
@pytest.mark.parametrize("container", ["list", "Series", "DataFrame"])
def test_vectorizer(container, as_molecules):
    pytest.importorskip("sklearn")
    from ctpr.sklearn import TensorVectorizer

    values = list(map(Chem.MolFromSmiles, SMILES)) if as_molecules else SMILES
    if container != "list":
        values = getattr(pytest.importorskip("pandas"), container)(values)
    vectorizer = TensorVectorizer("molecule", 32, 64)
    back = vectorizer.inverse_transform(vectorizer.fit_transform(values))
    assert list(map(Chem.MolToSmiles, back)) == list(map(Chem.CanonSmiles, SMILES))
    new, weights = "BrC#C[Se]C", np.random.default_rng(0).normal(size=2048)
    shares = vectorizer.explain(new, weights).nodes
    assert list(shares) == [0, 1, 2, 3, 4]
    assert sum(shares.values()) == pytest.approx(vectorizer.transform([new])[0] @ weights, abs=1e-3)


@pytest.mark.slow
def test_the_example(root, tmp_path, monkeypatch, capsys):
    pytest.importorskip("sklearn", "1.4")
    script = root / "examples" / "solubility.py"
    monkeypatch.setattr(sys, "argv", [script.name, "-o", str(tmp_path / "picture.png")])
    found = runpy.run_path(str(script))
    given, decoded = capsys.readouterr().out.splitlines()[-1].split(" decodes to ")
    assert given == decoded
    assert found["error"] < np.std(found["test_targets"]) / 2
    assert found["atoms"][14] > 0  # the acid's hydroxyl
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")
