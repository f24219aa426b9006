"""All that a release since 0.3 stored or pickled opens whole, and gives the same tensors."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import ctpr
from ctpr.experiments import Decomposition

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = [FIXTURES / f"release-0.{minor}" for minor in (3, 4)]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@cache
def unpickled(release, name):
    return pickle.loads((release / f"{name}.pickle").read_bytes())


def saved(release, name):
    """A codec, some values, their tensors and, if it decodes, their results."""
    return unpickled(release, "every_codec")[name]


def each(pattern):
    paths = [path for release in RELEASES for path in sorted(release.glob(pattern))]
    return [pytest.param(path, id=str(path.relative_to(FIXTURES))) for path in paths]


def assert_decodes(codec, tensors, values):
    results = codec.decode_batch(tensors)
    assert all(result.verified for result in results)
    assert all(map(codec.structure.equal, [result.value for result in results], values))
    return results


@pytest.mark.parametrize("path", each("codecs/*.json"))
def test_codec_files_and_pickles(path, tmp_path):
    pickled, values, tensors, results = saved(path.parents[1], path.stem)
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
    codec, values, tensors, results = saved(path.parents[1], path.stem)
    store = ctpr.Store(path)
    assert store.codec == codec
    np.testing.assert_allclose(store[:], tensors, atol=1e-3)
    if results is not None:
        assert_decodes(store.codec, store[:], values)


def test_a_pickled_store(release, monkeypatch):
    monkeypatch.chdir(release)
    np.testing.assert_allclose(unpickled(release, "store")[:], saved(release, "tree")[2], atol=1e-6)


def test_pickled_answers(release):
    answers, (codec, trees, _, _) = unpickled(release, "answers"), saved(release, "tree")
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
def test_decompositions(release, file, key, predicted):
    stored = unpickled(release, "decomposition")
    for fit in (stored[key], Decomposition.load(release / f"{file}.npz")):
        np.testing.assert_allclose(fit.predict(stored["values"]), stored[predicted], atol=1e-5)
        assert fit.read(stored["states"]) == stored["values"]
        assert fit.r2 > 0.9 and repr(fit)


def test_pickled_studies(release):
    studies = unpickled(release, "studies")
    assert studies["probe"].rows[0].labeler == "from-left" and studies["probe"].model.r2 > 0.9
    assert studies["plan"].filler_dim > 0
    samplers = [record["sampler"] for record in studies["ablation"].records()]
    assert samplers == ["box-muller", "rademacher"]
    assert all(map(repr, studies.values()))


def test_pickled_vectorizers(release):
    pytest.importorskip("sklearn")
    for vectorizer, values, rows in unpickled(release, "vectorizers"):
        np.testing.assert_allclose(vectorizer.transform(values), rows, atol=1e-6)


@pytest.mark.parametrize("path", each("head_*_module.pt"))
def test_a_head_and_its_state(path):
    torch = pytest.importorskip("torch")
    from ctpr.torch import Head

    release, name = path.parent, path.name.split("_")[1]
    codec, values, _, _ = saved(release, name)
    stored = torch.load(release / "head_state.pt")[name]
    fresh = Head(codec, 4, hidden=8).eval()
    fresh.load_state_dict(stored["state"])
    for head in (fresh, torch.load(path, weights_only=False)):
        torch.testing.assert_close(head(stored["states"], stored["words"]), stored["tensors"])
        torch.testing.assert_close(head.loss(stored["states"], values), stored["loss"])


def test_other_modules_and_their_states(release, monkeypatch):
    torch = pytest.importorskip("torch")
    from ctpr.torch import TPR, Moves

    codec, trees, _, _ = saved(release, "tree-composed")
    stored = torch.load(release / "tpr_state.pt")
    fresh = TPR(codec, learnable=True)
    fresh.load_state_dict(stored["tpr"])
    moves = Moves(fresh, [((), (0,)), ((1,), ())])
    moves.load_state_dict(stored["moves"])
    whole = torch.load(release / "tpr_module.pt", weights_only=False)
    for tpr, values, layer in ((fresh, trees, moves), whole):
        torch.testing.assert_close(tpr(values), stored["tensors"])
        torch.testing.assert_close(layer(tpr(values)), stored["moved"])

    fit, values, predicted = torch.load(release / "decomposition.pt", weights_only=False)
    torch.testing.assert_close(fit.predict(values), predicted)
    monkeypatch.chdir(release)
    np.testing.assert_allclose(
        unpickled(release, "dataset")[1], saved(release, "tree")[2][1], atol=1e-6
    )
