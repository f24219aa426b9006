"""Flat vectors, lists of indices, integer sequences, and advice on likely slips."""

from pathlib import Path

import numpy as np
import pytest

import ctpr
from ctpr import Codec, Store
from ctpr.errors import CtprError, StructureError, TensorError, VocabularyError
from ctpr_plugins.trees import Tree

VALUES = [[1, "1"], [0], [-7, 0, "", 2**70], ["a", "b"]]
TREE = Tree("S", [Tree("NP", ["rain"]), Tree("VP", ["fell"])])


@pytest.fixture(scope="module")
def codec():
    return Codec.fit(VALUES, "sequence", 40, 50)


def test_flat_vectors(codec):
    rows = codec.encode_batch(VALUES).reshape(len(VALUES), -1)
    assert [result.value for result in codec.decode_batch(rows)] == VALUES
    assert codec.query(rows[0], 0).label == 1
    assert codec.decode(codec.replace_label(rows[0], 1, 0)).value == [1, 0]
    assert codec.decode(codec.replace_subtree(rows[0], 0, np.int64(-7))).value == [-7, "1"]


def test_indices_and_masks(codec, tmp_path):
    store, tensors = Store.create(tmp_path / "a.npy", codec, VALUES), codec.encode_batch(VALUES)
    mask = np.array([True, False, False, True])
    for index in ([2, -1, 2], [], np.array([1]), mask, list(mask), np.int64(1), (0, 1)):
        np.testing.assert_allclose(store[index], tensors[index], atol=1e-6)
    for bad in ([True, False], [True, 1, 2, 3], [4], [0.5], (4, 1)):
        with pytest.raises(CtprError):
            store[bad]
    assert store.nearest(tensors[2].ravel(), 1)[0][0] == 2


@pytest.mark.parametrize("labeler", ["from-left", "from-right"])
def test_integers_come_back_through_a_saved_codec(tmp_path, labeler):
    Codec.fit(VALUES, "sequence", labeler=labeler, open_vocabulary=True).save(tmp_path / "c.json")
    codec, values = Codec.load(tmp_path / "c.json"), [*VALUES, [512, "512"]]
    results = codec.decode_batch(codec.encode_batch(values))
    assert [(result.value, result.verified) for result in results] == [(v, True) for v in values]


def test_arrays_of_integers():
    ids = np.arange(6).reshape(2, 3)
    codec = Codec.fit(ids, "sequence")
    tensors = codec.encode_batch(ids)
    assert [result.value for result in codec.decode_batch(tensors, words=ids)] == ids.tolist()
    assert codec.decode(tensors[0], words=[0, 99, 2]).value == [0, 99, 2]
    with pytest.raises(VocabularyError, match="label 99 is"):
        codec.encode((99,))


def test_vectors_and_files_of_integers(tmp_path):
    (tmp_path / "v.txt").write_text("1 0 1 0\n2 1 0 0\n")
    for vectors in ({1: [0, 1, 0]}, tmp_path / "v.txt"):
        assert Codec.fit([[1]], "sequence", vectors=vectors).filler(1).tolist() == [0, 1, 0]
    ctpr.write([np.array([0, 12])], tmp_path / "ids.txt", "tokens")
    assert (tmp_path / "ids.txt").read_text() == "0 12\n"


def test_a_string_is_never_taken_for_an_integer():
    codec = Codec.fit([[5]], "sequence")
    label = max(codec.vocabulary.labels)
    with pytest.raises(StructureError, match="integer 5"):
        codec.encode([label])
    with pytest.raises(StructureError, match="integer 5"):
        codec.replace_label(codec.encode([5]), 0, label)


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda c: Codec.fit("trees.mrg"), r"ctpr\.read"),
        (lambda c: Codec.fit(Path("trees.mrg")), r"ctpr\.read"),
        (lambda c: Codec.fit(TREE), r"\[value\]"),
        (lambda c: Codec.fit([TREE]).encode_batch(TREE), r"\[value\]"),
        (lambda c: Codec.fit([TREE], roles=np.eye(200)), "role scheme"),
        (lambda c: Codec.fit([TREE], 100, 100), "filler_dim="),
        (lambda c: Codec("tree"), r"Codec\.fit"),
        (lambda c: Codec.fit(["a", "b"], "sequence"), "'a'"),
        (lambda c: Codec.fit([TREE]).encode([TREE]), "tree"),
        (lambda c: c.encode(c.decode(c.encode([0]))), "Result"),
        (lambda c: c.encode([True]), "the bool True"),
        (lambda c: c.encode(np.ones(2)), "the float 1.0"),
        (lambda c: c.decode(["a"]), r"codec\.encode"),
        (lambda c: c.decode(c.encode([0]).T), "transposed"),
        (lambda c: c.decode(np.ones((2, 2000))), "decode_batch"),
        (lambda c: c.decode(np.ones(7)), "2,000"),
    ],
)
def test_a_slip_gets_advice(codec, slip, advice):
    with pytest.raises(CtprError, match=advice):
        slip(codec)


def test_one_tensor_is_no_batch(codec):
    for tensor in (codec.encode([0]), codec.encode([0]).ravel()):
        with pytest.raises(TensorError, match="use decode,"):
            codec.decode_batch(tensor)


def test_a_string_is_one_value_even_where_its_letters_would_be_values():
    with pytest.raises(CtprError, match="a list of values is needed"):
        Codec.fit("ab", "json")


@pytest.mark.parametrize("name", ["a.npy", "a.zarr"])
def test_stores_and_codec_files_mistaken(codec, tmp_path, name):
    assert ": 1 tensor of" in repr(Store.create(tmp_path / name, codec, [[0]]))
    with pytest.raises(CtprError, match=r"Store\(path\)\.codec"):
        Codec.load(tmp_path / name)
    codec.save(tmp_path / "c.json")
    with pytest.raises(CtprError, match=r"Codec\.load"):
        Store(tmp_path / "c.json")
