"""All that release 0.3 stored or pickled opens whole, and gives the same tensors."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import ctpr
from ctpr.experiments import Decomposition

FOLDER = Path(__file__).parent / "fixtures/release-0.3"


def unpickled(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@cache
def saved(name):
    """A codec, some values, their tensors and, if it decodes, their results."""
    return unpickled("every_codec")[name]


def each(pattern):
    return [pytest.param(path, id=path.name) for path in sorted(FOLDER.glob(pattern))]


def assert_decodes(codec, tensors, values):
    results = codec.decode_batch(tensors)
    assert all(result.verified for result in results)
    assert all(map(codec.structure.equal, [result.value for result in results], values))
    return results


@pytest.mark.parametrize("path", each("codecs/*.json"))
def test_codec_files_and_pickles(path, tmp_path):
    pickled, values, tensors, results = saved(path.stem)
    loaded = ctpr.Codec.load(path)
    loaded.save(tmp_path / "again.json")
    resaved = ctpr.Codec.load(tmp_path / "again.json")
    for codec in (pickled, loaded, resaved, pickle.loads(pickle.dumps(pickled))):
        assert codec == loaded
        np.testing.assert_allclose(codec.encode_batch(values), tensors, atol=1e-6)
        np.testing.assert_allclose(
            codec.extend(values[:0]).encode(values[0]), tensors[0], atol=1e-6
        )
    if results is not None:
        for old, new in zip(results, assert_decodes(loaded, tensors, values), strict=True):
            assert old.verified and old.symbols == new.symbols and old.message == new.message
            assert loaded.structure.equal(old.value, new.value)
            assert list(old.confidence) == list(new.confidence)


@pytest.mark.parametrize("path", each("stores/*.zarr") + each("stores/*.npy"))
def test_stores(path):
    codec, values, tensors, results = saved(path.stem)
    store = ctpr.Store(path)
    assert store.codec == codec
    np.testing.assert_allclose(store[:], tensors, atol=1e-3)
    if results is not None:
        assert_decodes(store.codec, store[:], values)


def test_a_pickled_store(monkeypatch):
    monkeypatch.chdir(FOLDER)
    np.testing.assert_allclose(unpickled("store")[:], saved("tree")[2], atol=1e-6)


def test_pickled_answers():
    answers, (codec, trees, _, _) = unpickled("answers"), saved("tree")
    assert answers["reading"].label == trees[0][0].label and answers["reading"].verified
    assert answers["record_reading"].label == 3
    for name in ("unverified", "with_words"):
        result = answers[name]
        assert result.value == trees[0] and not result.verified and result.message
        assert len(result.confidence) == len(result.symbols) == trees[0].size
    assert answers["vocabulary"].labels == codec.vocabulary.labels
    assert str(answers["error"]) == "a.mrg, line 3: bad"
    assert answers["record"].value == trees[0]


@pytest.mark.parametrize(
    ("file", "key", "predicted"),
    [
        ("decomposition", "fit", "predicted"),
        ("decomposition-vectors", "with_vectors", "predicted_with_vectors"),
    ],
)
def test_decompositions(file, key, predicted):
    stored = unpickled("decomposition")
    for fit in (stored[key], Decomposition.load(FOLDER / f"{file}.npz")):
        np.testing.assert_allclose(fit.predict(stored["values"]), stored[predicted], atol=1e-5)
        assert fit.read(stored["states"]) == stored["values"]
        assert fit.r2 > 0.9 and repr(fit)


def test_pickled_studies():
    studies = unpickled("studies")
    assert studies["probe"].rows[0].labeler == "from-left" and studies["probe"].model.r2 > 0.9
    assert studies["plan"].filler_dim > 0
    samplers = [record["sampler"] for record in studies["ablation"].records()]
    assert samplers == ["box-muller", "rademacher"]
    assert all(map(repr, studies.values()))


def test_pickled_vectorizers():
    pytest.importorskip("sklearn")
    for vectorizer, values, rows in unpickled("vectorizers"):
        np.testing.assert_allclose(vectorizer.transform(values), rows, atol=1e-6)


@pytest.mark.parametrize("name", ["spans", "arcs"])
def test_a_head_and_its_state(name):
    torch = pytest.importorskip("torch")
    from ctpr.torch import Head

    codec, values, _, _ = saved(name)
    stored = torch.load(FOLDER / "head_state.pt")[name]
    fresh = Head(codec, 4, hidden=8).eval()
    fresh.load_state_dict(stored["state"])
    for head in (fresh, torch.load(FOLDER / f"head_{name}_module.pt", weights_only=False)):
        torch.testing.assert_close(head(stored["states"], stored["words"]), stored["tensors"])
        torch.testing.assert_close(head.loss(stored["states"], values), stored["loss"])


def test_other_modules_and_their_states(monkeypatch):
    torch = pytest.importorskip("torch")
    from ctpr.torch import TPR, Moves

    codec, trees, _, _ = saved("tree-composed")
    stored = torch.load(FOLDER / "tpr_state.pt")
    fresh = TPR(codec, learnable=True)
    fresh.load_state_dict(stored["tpr"])
    moves = Moves(fresh, [((), (0,)), ((1,), ())])
    moves.load_state_dict(stored["moves"])
    whole = torch.load(FOLDER / "tpr_module.pt", weights_only=False)
    for tpr, values, layer in ((fresh, trees, moves), whole):
        torch.testing.assert_close(tpr(values), stored["tensors"])
        torch.testing.assert_close(layer(tpr(values)), stored["moved"])

    fit, values, predicted = torch.load(FOLDER / "decomposition.pt", weights_only=False)
    torch.testing.assert_close(fit.predict(values), predicted)
    monkeypatch.chdir(FOLDER)
    np.testing.assert_allclose(unpickled("dataset")[1], saved("tree")[2][1], atol=1e-6)
