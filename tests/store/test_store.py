import copy
import json
import pickle
import shutil

import networkx as nx
import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr.errors import PluginError, StoreError, TensorError
from ctpr_plugins.trees import Tree


def edit_json(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def test_plain_zarr_reads_it(store, trees):
    opened = ctpr.Store(store)
    assert np.array_equal(
        zarr.open(store, mode="r")["tensors"][:], opened.codec.encode_batch(trees)
    )
    assert [result.value for result in opened.decode()] == trees
    assert np.array_equal(opened[-1], opened[::-1][0])
    assert opened[3:3].shape == (0, 48, 160)
    with pytest.raises(IndexError):
        opened[len(trees)]


@pytest.mark.parametrize("name", ["store", "array.npy"])
def test_float16_is_half_the_size_and_verifies(tmp_path, codec, trees, name):
    opened = ctpr.Store.create(tmp_path / name, codec, iter(trees), dtype="float16")
    assert opened[0].dtype == np.float16
    assert all(result.verified for result in ctpr.Store(tmp_path / name).decode())


def test_nearest(tmp_path, codec, trees):
    opened = ctpr.Store.create(tmp_path / "store", codec, trees)
    edited = codec.replace_label(opened[2], (0, 1, 0), "old")
    flat = opened[:].reshape(len(trees), -1)
    cosines = flat @ edited.ravel() / np.linalg.norm(flat, axis=1) / np.linalg.norm(edited)
    found = opened.nearest(edited, 3)
    assert [index for index, _ in found] == np.argsort(-cosines)[:3].tolist()
    assert found[0] == (2, pytest.approx(cosines[2], abs=1e-4))


@pytest.mark.slow
@pytest.mark.parametrize("k", [0, 3, 700])
def test_nearest_takes_a_batch_in_one_pass(tmp_path, k, monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.choice(list("abcd"), (600, 3)).tolist()  # with many copies, in three blocks
    codec = ctpr.Codec.fit(values, "sequence", 6, 10)
    opened = ctpr.Store.create(tmp_path / "store.npy", codec, values)
    queries = rng.normal(size=(300, 60))
    flat = opened[:].reshape(600, -1).astype(float)
    cosines = queries @ flat.T / np.outer(*(np.linalg.norm(x, axis=1) for x in (queries, flat)))
    passes, blocks = [], opened._blocks
    monkeypatch.setattr(opened, "_blocks", lambda: passes.append(1) or blocks())
    found = opened.nearest(queries, k)
    assert len(passes) == 1
    for row, matches in zip(cosines[-20:], found[-20:], strict=True):
        assert [at for at, _ in matches] == np.argsort(-row.round(9), kind="stable")[:k].tolist()
    assert opened.nearest(iter(queries[:2].reshape(2, 6, 10)), k) == found[:2]
    assert opened.nearest(queries[0], k) == found[0]
    assert opened.nearest([], k) == []


def test_nearest_refuses_a_bad_batch(tmp_path, codec, trees):
    opened = ctpr.Store.create(tmp_path / "store", codec, trees[:2])
    with pytest.raises(TensorError, match="tensor 1 holds NaN"):
        opened.nearest([opened[0], opened[1] * np.nan])
    for bad in (np.zeros((2, 3, 4)), trees, 5, "text"):
        with pytest.raises(TensorError):
            opened.nearest(bad)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda chunk: chunk.unlink(), "missing"),
        (lambda chunk: chunk.write_bytes(b""), "damaged"),
        (lambda chunk: chunk.write_bytes(chunk.read_bytes()[:-99]), "damaged"),
        (lambda chunk: chunk.write_bytes(b"\1\2" + chunk.read_bytes()[2:]), "checksum"),
    ],
)
def test_a_bad_chunk(store, damage, message):
    already_open = ctpr.Store(store)
    damage(store / "tensors/c/0/0/0")
    for attempt in (lambda: ctpr.Store(store)[0], lambda: already_open[0]):
        with pytest.raises(StoreError, match=message):
            attempt()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("zarr.json", lambda d: d["attributes"].update(format_version=3), "version is 3.*upgrade"),
        ("zarr.json", lambda d: d["attributes"].pop("codec"), "not a ctpr store"),
        ("tensors/zarr.json", lambda d: d.update(shape=[10**15, 48, 160]), "limit"),
        ("tensors/zarr.json", lambda d: d.update(shape=[12, 10**9, 10**9]), "claims the shape"),
        ("tensors/zarr.json", lambda d: d.update(shape=[5, 48, 160]), "claims the shape"),
        (
            "tensors/zarr.json",
            lambda d: d["chunk_grid"]["configuration"].update(chunk_shape=[10**9, 48, 160]),
            "limit",
        ),
        (
            "tensors/zarr.json",
            lambda d: d["codecs"].append({"name": "numcodecs.pickle"}),
            "not encoded",
        ),
    ],
)
def test_bad_metadata(store, file, change, message):
    edit_json(store / file, change)
    with pytest.raises(StoreError, match=message):
        ctpr.Store(store)


def test_a_store_is_replaced_only_when_asked(store, codec, trees, save):
    with pytest.raises(StoreError, match="overwrite"):
        ctpr.Store.create(store, codec, trees[:1])
    assert len(ctpr.Store.create(store, codec, trees[:1], overwrite=True)) == 1
    thesis = save("work/thesis.tex", "years of it")
    for target in (thesis, thesis.parent):
        with pytest.raises(StoreError, match="not a ctpr store"):
            ctpr.Store.create(target, codec, trees, overwrite=True)
    assert thesis.read_text() == "years of it"


@pytest.mark.parametrize("name", ["store", "new", "new.npy"])
def test_a_failure_leaves_things_as_they_were(store, codec, trees, name):
    with pytest.raises(ctpr.CtprError, match="zebra"):
        ctpr.Store.create(store.parent / name, codec, [*trees, Tree("zebra")], overwrite=True)
    assert list(store.parent.iterdir()) == [store]
    assert len(ctpr.Store(store)) == len(trees)


def test_the_slower_of_two_writers_is_refused(tmp_path, codec, trees):
    class Overtaken(list):
        def __iter__(self):
            ctpr.Store.create(tmp_path / "store", codec, trees[:1])
            return super().__iter__()

    with pytest.raises(StoreError, match="exists"):
        ctpr.Store.create(tmp_path / "store", codec, Overtaken(trees))
    assert len(ctpr.Store(tmp_path / "store")) == 1
    assert len(list(tmp_path.iterdir())) == 1


def test_a_pickle_is_never_loaded(tmp_path, codec):
    np.save(tmp_path / "a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(StoreError, match=r"a\.npy"):
        ctpr.Store(tmp_path / "a.npy", codec)


def test_a_codec_with_an_unregistered_component(tmp_path, trees):
    class Mine:
        name = "mine"

        def label(self, position):
            return f"at {position}"

    codec = ctpr.Codec.fit(trees, labeler=Mine())
    codec.save(tmp_path / "codec.json")
    with pytest.raises(PluginError, match=r"'mine'.*labeler="):
        ctpr.Codec.load(tmp_path / "codec.json")
    assert ctpr.Codec.load(tmp_path / "codec.json", labeler=Mine()) == codec


@pytest.mark.parametrize(
    "options", [{}, {"roles": "orthogonal"}, {"labeler": "fixed-width:bits=3", "salt": 4}]
)
def test_saved_codecs_are_equal_and_others_are_not(tmp_path, trees, options):
    codec = ctpr.Codec.fit(trees[:3], **options)
    codec.save(tmp_path / "codec.json")
    loaded = ctpr.Codec.load(tmp_path / "codec.json")
    assert loaded == codec != ctpr.Codec.fit(trees[:4], **options)
    assert np.array_equal(loaded.encode(trees[0]), codec.encode(trees[0]))


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from([0, 1, 10**30, "tree", "json"])
    | st.floats()
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


@st.composite
def mutated(draw, document):
    """The document with one value somewhere in it replaced or removed."""
    top = node = [copy.deepcopy(document)]
    key = 0
    while isinstance(node[key], dict | list) and node[key] and draw(st.integers(0, 9)):
        node = node[key]
        key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    if node is top or draw(st.integers(0, 4)):
        node[key] = draw(JUNK)
    else:
        del node[key]
    return top[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", ["codec.json", "store.zarr/zarr.json", "store.zarr/tensors/zarr.json"]
)
@given(data=st.data())
def test_any_damage_gives_a_value_or_an_error(root, tmp_path, file, data):
    shutil.copytree(root / "tests/fixtures/v1", tmp_path, dirs_exist_ok=True)
    path = tmp_path / file
    path.write_text(json.dumps(data.draw(mutated(json.loads(path.read_text())))))
    try:
        opened = (
            ctpr.Store(tmp_path / "tensors.npy", path)
            if file == "codec.json"
            else ctpr.Store(tmp_path / "store.zarr")
        )
        assert opened.codec.decode(opened[0], effort=0.001).residual >= 0
    except ctpr.CtprError as error:
        assert str(error)


def test_format_version_1_opens(root):
    folder = root / "tests/fixtures/v1"
    for opened, expected in [
        (ctpr.Store(folder / "store.zarr"), "store.mrg"),
        (ctpr.Store(folder / "tensors.npy", folder / "codec.json"), "tensors.mrg"),
    ]:
        results, trees = list(opened.decode()), list(ctpr.read(folder / expected))
        assert [result.value for result in results] == trees
        assert all(result.verified for result in results)
        np.testing.assert_allclose(opened.codec.encode_batch(trees), opened[:], atol=1e-6)


@pytest.mark.parametrize(
    ("structure", "view", "expected"),
    [
        ("binary-tree", Tree.words, ["Notes", "on", "the", "harbour"]),
        ("sequence", list, ["a", "b", "a"]),
        ("json", json.dumps, '{"a": [1, 1.0, "1", true]}'),
        ("dependency", lambda s: [(t["form"], t["head"]) for t in s], [("Rain", 2), ("fell", 0)]),
        ("graph", nx.to_dict_of_dicts, {"é": {2: {"k": {"w": None}}}, 2: {2: {0: {}}}}),
    ],
)
def test_format_version_1_opens_for_every_structure(root, structure, view, expected):
    [result] = ctpr.Store(root / f"tests/fixtures/v1/{structure}.zarr").decode()
    assert result.verified
    assert view(result.value) == expected


def test_a_misspelt_component_is_refused(store, tmp_path):
    opened = ctpr.Store(store)
    opened.codec.save(tmp_path / "codec.json")
    for call, arguments in [
        (ctpr.Codec.load, [tmp_path / "codec.json"]),
        (ctpr.Store, [store]),
        (ctpr.Store, [store, opened.codec]),
    ]:
        with pytest.raises(PluginError, match=r"hashr= is no component.*hasher"):
            call(*arguments, hashr=3)


def test_xarray_has_the_names_that_it_needs(store):
    assert zarr.open(store)["tensors"].metadata.dimension_names == ("tensor", "filler", "role")
    assert list(zarr.open_consolidated(store)) == ["tensors"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error:.*onsolidated")
def test_xarray_opens_it(store):
    dataset = pytest.importorskip("xarray").open_zarr(store)
    assert np.array_equal(dataset["tensors"].isel(tensor=slice(2, 5)), ctpr.Store(store)[2:5])


@pytest.mark.parametrize("name", ["store", "array.npy"])
def test_a_store_is_an_array_to_dask_and_numpy(tmp_path, codec, trees, name):
    import dask.array

    ctpr.Store.create(tmp_path / name, codec, trees, dtype="float16")
    opened, whole = ctpr.Store(tmp_path / name), codec.encode_batch(trees).astype("float16")
    lazy = dask.array.from_array(opened)
    assert lazy.dtype == opened[[]].dtype == whole.dtype
    assert np.array_equal(lazy.compute(), whole)
    assert np.array_equal(lazy[1::3, -1, [0, 2]].compute(), whole[1::3, -1, [0, 2]])
    assert dask.array.from_array(opened, "2 MiB").chunksize[1:] == codec.shape
    at = np.s_
    for index in (at[-1, 2], at[::-2, :3, 1], at[[3, 1], [0, 2]], at[0, :, [1, 2]], at[..., 0]):
        assert np.array_equal(opened[index], whole[index])
    for index in (np.array([[1, 2], [-1, 0]]), at[np.arange(12) > 8, 1], range(3), at[5:2]):
        assert np.array_equal(opened[index], whole[index])
    assert opened[0].flags.writeable


@pytest.mark.parametrize("labeler", ["from-left", "from-right"])
def test_a_string_from_version_1_is_no_integer(root, tmp_path, labeler):
    odd, fixture = "\ufdd0#5", root / "tests/fixtures/v1/sequence.zarr/zarr.json"
    data = json.loads(fixture.read_text())["attributes"]["codec"] | {"labeler": labeler}
    data["vocabulary"]["labels"] = [x.replace("b", odd) for x in data["vocabulary"]["labels"]]
    (tmp_path / "old.json").write_text(json.dumps(data))
    old = ctpr.Codec.load(tmp_path / "old.json")
    tensor = old.encode_symbols([(odd, 0)])
    old.extend([["c"]]).save(tmp_path / "new.json")
    for codec in (old, pickle.loads(pickle.dumps(old)), ctpr.Codec.load(tmp_path / "new.json")):
        result = codec.decode(tensor)
        assert (result.value, result.verified) == ([odd], True)
        assert codec.query(codec.encode(["a", odd]), -1).label == odd
    with pytest.raises(ctpr.CtprError, match="only strings"):
        old.encode([5])
    plain = ctpr.Store(fixture.parent).codec.extend([[5]])
    assert plain.decode(plain.encode([5])).value == [5]
