"""A pickled store is its codec and plain data, and those of earlier releases still load."""

import io
import os
import pickle
import shutil

import numpy as np
import pytest

import ctpr
from ctpr.errors import StoreError
from ctpr_plugins.trees import Tree

VALUES = [Tree("S", ["rain", "fell"]), Tree("S", [Tree("N", ["snow"]), "fell"])]
NAMES = ["store.zarr", "store.npy"]
MODIFIED = 10**9  # the time of store.npy when the fixtures were pickled


@pytest.fixture(scope="module")
def small():
    return ctpr.Codec.fit(VALUES, filler_dim=8, role_dim=24)


def classes_in(thing):
    found = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps(thing))).load()
    return found


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_names_the_store_and_its_codec_alone(tmp_path, small, name):
    store = ctpr.Store.create(tmp_path / name, small, VALUES, format="ptb")
    tensors = store[:]
    assert classes_in(store) - classes_in(small) == {"ctpr.store.store.Store"}
    again = pickle.loads(pickle.dumps(store))
    assert (again.path, again.format, again.codec) == (store.path, store.format, small)
    assert np.array_equal(again[:], tensors)


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_follows_its_folder_but_takes_no_other_store(tmp_path, monkeypatch, small, name):
    (tmp_path / "first").mkdir()
    monkeypatch.chdir(tmp_path / "first")
    pickled = pickle.dumps(ctpr.Store.create(name, small, VALUES))
    monkeypatch.chdir(tmp_path)
    assert np.array_equal(pickle.loads(pickled)[0], small.encode(VALUES[0]))
    monkeypatch.chdir((tmp_path / "first").rename(tmp_path / "second"))
    assert np.array_equal(pickle.loads(pickled)[0], small.encode(VALUES[0]))
    ctpr.Store.create(name, small, VALUES[1:], overwrite=True)
    with pytest.raises(StoreError, match="while it was open"):
        pickle.loads(pickled)[0]


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_the_pickles_of_earlier_releases(root, tmp_path, monkeypatch, small, release):
    monkeypatch.chdir(shutil.copytree(root / f"tests/fixtures/release-{release}", tmp_path / "a"))
    os.utime("store.npy", (MODIFIED, MODIFIED))
    stores = pickle.loads((tmp_path / "a/stores.pickle").read_bytes())
    for name, old in zip(NAMES, stores, strict=True):
        for store in (old, pickle.loads(pickle.dumps(old))):
            assert store.path.name == name and store.format.startswith("ptb")
            assert [result.value for result in store.decode()] == VALUES
            np.testing.assert_allclose(store[:], small.encode_batch(VALUES), atol=1e-6)
        if release != "0.1":  # which kept nothing to tell its file by
            ctpr.Store.create(name, small, VALUES[1:], overwrite=True)
            with pytest.raises(StoreError, match="while it was open"):
                old[0]
