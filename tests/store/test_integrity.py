"""Stores give back what was written, or an error."""

import json
import os
import pickle
import shutil

import numpy as np
import pytest
import zarr

import ctpr
from ctpr.errors import StoreError
from ctpr.store import arrays


@pytest.fixture(scope="module")
def small(trees):
    return ctpr.Codec.fit(trees, filler_dim=48, role_dim=160)


@pytest.fixture(scope="module")
def salted(trees):
    return ctpr.Codec.fit(trees, filler_dim=48, role_dim=160, salt="other")


@pytest.fixture
def chunked(tmp_path, small, trees, monkeypatch):
    monkeypatch.setattr(arrays, "_CHUNK_BYTES", 1)
    return ctpr.Store.create(tmp_path / "chunked", small, trees).path


def edit(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


@pytest.mark.parametrize("source", ["chunked/tensors/c/1", "other/tensors/c/2"])
def test_a_chunk_from_elsewhere(tmp_path, chunked, salted, trees, source):
    ctpr.Store.create(tmp_path / "other", salted, trees[:3])
    shutil.copy(tmp_path / source / "0/0", chunked / "tensors/c/2/0/0")
    opened = ctpr.Store(chunked)
    assert opened.codec.decode(opened[1]).value == trees[1]
    for reader in (opened, pickle.loads(pickle.dumps(opened))):
        with pytest.raises(StoreError, match="tensor 2 is not the one"):
            reader[:]


def test_no_read_is_in_flight_after_a_damaged_chunk(chunked, monkeypatch):
    (chunked / "tensors/c/1/0/0").write_bytes(b"damaged")
    opened, asked, get = ctpr.Store(chunked), [], zarr.storage.LocalStore.get

    def spy(self, key, *arguments, **options):
        asked.append(key)
        return get(self, key, *arguments, **options)

    monkeypatch.setattr(zarr.storage.LocalStore, "get", spy)
    with pytest.raises(StoreError, match="tensor 1 is damaged"):
        opened[:]
    assert not any(key.startswith("tensors/c/2") for key in asked)


def relabel(codec):
    codec["vocabulary"]["labels"][0] = "zebra"


def lower(data):
    data["format_version"] = 1


def lower_and_strip(data):
    lower(data)
    del data["checksum"]
    data.pop("chunk_checksums", None)


@pytest.mark.parametrize(
    "change",
    [
        lambda a: relabel(a["codec"]),
        lambda a: a.update(format="json"),
        lambda a: a.update(chunk_checksums="00000000"),
        lambda a: a.pop("checksum"),
        lambda a: (lower(a), lower(a["codec"])),
        lower,
        lower_and_strip,
    ],
)
def test_edited_metadata(store, small, change):
    edit(store / "zarr.json", lambda data: change(data["attributes"]))
    for codec in (None, small):
        with pytest.raises(StoreError, match=r"checksum|claims format version 1"):
            ctpr.Store(store, codec)


def test_an_edited_byte_order(store):
    edit(
        store / "tensors/zarr.json",
        lambda d: d["codecs"][0].update(configuration={"endian": "big"}),
    )
    with pytest.raises(StoreError, match="checksum"):
        ctpr.Store(store)


@pytest.mark.parametrize("change", [relabel, lower, lower_and_strip, lambda d: d.pop("checksum")])
def test_an_edited_codec_file(tmp_path, small, trees, change):
    ctpr.Store.create(tmp_path / "a.npy", small, trees[:1])
    small.save(tmp_path / "codec.json")
    for name in ("a.codec.json", "codec.json"):
        edit(tmp_path / name, change)
    for attempt, name in [(ctpr.Store, "a.npy"), (ctpr.Codec.load, "codec.json")]:
        with pytest.raises(StoreError, match=r"checksum|claims format version 1"):
            attempt(tmp_path / name)


def test_layout_and_a_users_attributes_do_not_matter(tmp_path, store, small, trees):
    ctpr.Store.create(tmp_path / "a.npy", small, trees)
    opened = ctpr.Store(store)
    zarr.open_group(store, mode="r+").attrs["note"] = "mine"
    for path in (tmp_path / "a.codec.json", store / "zarr.json"):
        text = json.dumps(json.loads(path.read_text()), indent=3, sort_keys=True)
        path.write_text(text, "utf-8-sig", newline="\r\n")
    for each in (opened, ctpr.Store(store), ctpr.Store(tmp_path / "a.npy")):
        assert each.codec.decode(each[0]).value == trees[0]


@pytest.mark.parametrize("name", ["new", "new.npy", "store.zarr", "tensors.npy"])
def test_replaced_while_open(root, tmp_path, small, salted, trees, name):
    shutil.copytree(root / "tests/fixtures/v1", tmp_path, dirs_exist_ok=True)
    path = tmp_path / name
    if path.exists():
        opened = ctpr.Store(path, tmp_path / "codec.json" if path.is_file() else None)
    else:
        opened = ctpr.Store.create(path, small, trees)
    assert opened[0].any()
    for_a_worker = pickle.dumps(opened.file)
    ctpr.Store.create(path, salted, trees, overwrite=True)
    for file in (opened.file, pickle.loads(for_a_worker)):
        with pytest.raises(StoreError, match="while it was open"):
            file.read(0, 1)


def test_an_array_beside_anothers_codec(tmp_path, small, salted, trees):
    ctpr.Store.create(tmp_path / "a.npy", small, trees)
    ctpr.Store.create(tmp_path / "b.npy", salted, trees)
    shutil.copy(tmp_path / "b.npy", tmp_path / "a.npy")
    for codec in (None, tmp_path / "a.codec.json"):
        with pytest.raises(StoreError, match="not written with"):
            ctpr.Store(tmp_path / "a.npy", codec)
    assert next(ctpr.Store(tmp_path / "a.npy", tmp_path / "b.codec.json").decode()).verified
    salted.save(tmp_path / "a.codec.json")
    assert next(ctpr.Store(tmp_path / "a.npy").decode()).verified


def test_a_networks_output_may_replace_the_array(tmp_path, small, trees):
    path = tmp_path / "a.npy"
    opened = ctpr.Store.create(path, small, trees)
    assert np.array_equal(np.load(path), opened[:])
    np.save(path, np.load(path)[3:5])
    for codec in (None, tmp_path / "a.codec.json"):
        assert [result.value for result in ctpr.Store(path, codec).decode()] == trees[3:5]


def test_surrogates_are_kept_or_refused(tmp_path):
    joined, apart = [chr(0xD83D) + chr(0xDE00)], [chr(0xDE00) + chr(0xD83D), "\U0001f600"]
    refused, kept = (ctpr.Codec.fit([value], "sequence") for value in (joined, apart))
    assert refused != kept
    with pytest.raises(StoreError, match="surrogates"):
        refused.save(tmp_path / "codec.json")
    for name in ("store", "a.npy"):
        with pytest.raises(StoreError, match="surrogates"):
            ctpr.Store.create(tmp_path / name, refused, [joined])
        ctpr.Store.create(tmp_path / name, kept, [apart])
        assert next(ctpr.Store(tmp_path / name).decode()).value == apart
    assert sorted(os.listdir(tmp_path)) == ["a.codec.json", "a.npy", "store"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("store.zarr", None),
        ("tensors.npy", None),
        ("tensors.npy", "pairs.json"),
        ("vectors.npy", "vectors.json"),
        ("composed.npy", "composed.json"),
        ("orthogonal.npy", "orthogonal.json"),
    ],
)
def test_format_version_2_opens(root, name, codec):
    folder = root / "tests/fixtures/v2"
    opened = ctpr.Store(folder / name, codec and folder / codec)
    results, trees = list(opened.decode()), list(ctpr.read(folder / "trees.mrg"))
    assert [(result.value, result.verified) for result in results] == [(t, True) for t in trees]
    np.testing.assert_allclose(opened.codec.encode_batch(trees), opened[:], atol=1e-3)
    assert opened.format is None if codec else opened.format.startswith("ptb:")
    assert opened.codec.vocabulary.pairs is not None
    pretrained = {"rain", "snow"} if name == "vectors.npy" else set()
    assert set(opened.codec.vocabulary.vectors) == pretrained
