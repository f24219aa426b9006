"""A store holds its values, or is not written."""

import re

import attrs
import numpy as np
import pytest

import ctpr
from ctpr.decoding.methods.auto import Auto
from ctpr.errors import StoreError
from ctpr.structure import AddressedStructure
from ctpr_plugins.sequences.structure import Sequences

LONG = [f"w{n}" for n in range(300)]
TINY = ["--format", "tokens", "--filler-dim", 12, "--role-dim", 32]
QUICK = 0.01


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@attrs.define
class Watched:
    name = "watched"
    seen: list = attrs.field(factory=list)

    def decode(self, searches):
        self.seen += searches
        Auto().decode(searches)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["store", "array.npy"])
def test_a_refusal_leaves_the_old_store(tmp_path, name):
    values = [["a"], ["a", "a"], LONG]
    codec, path = ctpr.Codec.fit(values, "sequence", 12, 32), tmp_path / name
    ctpr.Store.create(path, codec, values[:2])
    before = contents(tmp_path)
    with pytest.raises(StoreError, match=r"^index 2: .*nothing was written"):
        ctpr.Store.create(path, codec, values, overwrite=True, effort=QUICK)
    assert contents(tmp_path) == before
    store = ctpr.Store.create(path, codec, values, overwrite=True, verify=False)
    assert np.array_equal(store[2], codec.encode(LONG))


@pytest.mark.parametrize("workers", [[], pytest.param(["--workers", 2], marks=pytest.mark.slow)])
def test_the_command_names_the_line_and_a_shape_that_holds_it(cli, save, tmp_path, workers):
    path = save("a.txt", "a b\n" * 5 + " ".join(LONG) + "\n" + "b a\n" * 1100)
    command = ["encode", path, *TINY, "--effort", QUICK, "-o", tmp_path / "a"]
    told = cli(*command, *workers, status=2).stderr
    assert f"{path}, line 6: " in told
    assert list(tmp_path.iterdir()) == [path]
    cli(*command, *re.search(r"--filler-dim \d+ --role-dim \d+", told)[0].split(), "--verify")
    cli(*command, "--no-verify", "--overwrite")
    assert ctpr.Store(tmp_path / "a").shape == (1106, 12, 32)


def test_the_refusal_comes_soon(tmp_path):
    values, decoder = [LONG] + [["a"]] * 1000, Watched()
    codec = ctpr.Codec.fit(values, "sequence", 12, 32)
    with pytest.raises(StoreError, match=r"^index 0"):
        ctpr.Store.create(tmp_path / "a", codec, values, decoder=decoder, effort=QUICK)
    assert len(decoder.seen) < 50


def test_no_huge_shape_is_tried_for_the_advice(tmp_path, monkeypatch):
    value, shapes, decode = ["a", "b"] * 20_000, set(), ctpr.Codec.decode
    monkeypatch.setattr(ctpr.Codec, "decode", lambda *a: shapes.add(a[0].shape) or decode(*a))
    codec = ctpr.Codec.fit([value], "sequence", 4, 8)
    with pytest.raises(StoreError, match="written; `ctpr plan` finds"):
        ctpr.Store.create(tmp_path / "a", codec, [value], effort=QUICK)
    assert shapes == {(4, 8)}


def test_a_miss_stops_the_other_shards(cli, save, tmp_path, monkeypatch):
    encoded, encode = [], ctpr.Codec.encode_symbols
    monkeypatch.setattr("ctpr.jobs.runners.InProcess.shares", lambda _: 4)
    monkeypatch.setattr(ctpr.Codec, "encode_symbols", lambda *a: encoded.append(1) or encode(*a))
    path = save("a.txt", " ".join(LONG) + "\n" + "a\n" * 3000)
    cli("encode", path, *TINY, "--effort", QUICK, "-o", tmp_path / "a", status=2)
    assert len(encoded) < 50


def test_what_is_checked_is_what_is_stored(tmp_path, codec, trees, monkeypatch):
    checked, decode = [], ctpr.Codec.decode_batch
    monkeypatch.setattr(ctpr.Codec, "decode_batch", lambda *a: checked.extend(a[1]) or decode(*a))
    store = ctpr.Store.create(tmp_path / "a", codec, trees, dtype="float16")
    assert np.array_equal(checked, store[:])


def test_with_no_shape_in_reach_it_points_to_plan(tmp_path):
    values = [["a", "b", "c", "b"]]
    vectors = {label: [1.0, 0.0] for label in "abc"}  # which no shape tells apart
    codec = ctpr.Codec.fit(values, "sequence", role_dim=8, vectors=vectors)
    with pytest.raises(StoreError, match="written; `ctpr plan` finds"):
        ctpr.Store.create(tmp_path / "a", codec, values, effort=0.001)


@attrs.frozen
class FirstThree(AddressedStructure):
    name = "first-three"

    def place(self, value):
        return value.items()

    def candidates(self, placed):
        return range(3)

    def assemble(self, placed):
        return dict(placed)


@attrs.frozen
class Lowering(Sequences):
    name = "lowering"

    def flatten(self, value):
        return super().flatten([item.lower() for item in value])

    def equal(self, first, second):
        return first == second


@pytest.mark.parametrize(
    ("structure", "value", "cause"),
    [
        (FirstThree(), {0: "a", 77: "b"}, "never offer the position 77"),
        (Lowering(), ["A"], "lowering loses part of it"),
    ],
)
def test_a_fault_of_the_structure_is_not_blamed_on_the_shape(tmp_path, structure, value, cause):
    codec = ctpr.Codec.fit([value], structure, 32, 32)
    with pytest.raises(StoreError, match=cause) as caught:
        ctpr.Store.create(tmp_path / "a", codec, [value], effort=QUICK)
    assert "plan" not in str(caught.value)


def test_a_codec_that_does_not_decode_is_not_checked(cli, sample, tmp_path):
    cli("encode", sample, "--labeler", "fragments", "--verify", "-o", tmp_path / "a")
    assert len(ctpr.Store(tmp_path / "a")) == 12
