import random

import numpy as np
import pytest

import ctpr
from ctpr.errors import StructureError, VocabularyError
from ctpr_plugins.buckets import bucket_of

VALUE = {"rain", "snow", 5, "7", -1}


@pytest.fixture(scope="module")
def codec():
    return ctpr.Codec.fit([VALUE, {"hail", "5", 7}], "set", 48, 64)


@pytest.mark.parametrize("value", [VALUE, set(), {5, "5"}])
def test_sets_come_back(codec, value):
    result = codec.decode(codec.encode(value))
    assert result.verified and result.value == value


def test_order_repeats_and_the_container_change_nothing(codec):
    for value in ([5, 7], (7, 5, 7), frozenset([5, 7]), np.array([7, 5]), {5: 0, 7: 0}.keys()):
        assert np.array_equal(codec.encode(value), codec.encode({5, 7}))


@pytest.mark.parametrize("exact", [True, False])
def test_query_says_whether_an_element_is_in_it(codec, exact):
    tensor = codec.encode(VALUE)
    for element in VALUE:
        assert codec.query(tensor, element, exact).label == element
    for element in ("hail", "5", 7, "never seen"):
        assert codec.query(tensor, element, exact).empty


def test_elements_that_share_a_bucket():
    crowd = [label for label in map("w{}".format, range(30_000)) if bucket_of(label, 4096) == 0]
    codec = ctpr.Codec.fit([crowd], "set", 48, 64)
    tensor = codec.encode(crowd[1:])
    assert len(crowd) > 4 and codec.decode(tensor).value == set(crowd[1:])
    for exact in (True, False):
        assert [codec.query(tensor, each, exact).label for each in crowd] == [None, *crowd[1:]]


def test_edits_take_elements(codec):
    tensor = codec.remove_subtree(codec.replace_label(codec.encode(VALUE), "rain", 7), 5)
    assert codec.decode(tensor).value == {"snow", 7, "7", -1}
    with pytest.raises(StructureError, match="'rain' is not in the set"):
        codec.replace_label(tensor, "rain", "hail")
    added = codec.replace_label(codec.encode(set()), "rain", "rain")
    assert codec.decode(added).value == {"rain"}


@pytest.mark.parametrize("value", ["rain", {1.5}, {True}, [["rain"]], {"rain": 1}, None])
def test_other_values_are_refused(codec, value):
    with pytest.raises(StructureError, match="a set"):
        codec.encode(value)


def test_unseen_elements_need_an_open_vocabulary(codec):
    with pytest.raises(VocabularyError):
        codec.encode({"sleet"})
    opened, value = ctpr.Codec.fit([VALUE], "set", open_vocabulary=True), {"sleet", 812, "rain"}
    assert opened.decode(opened.encode(value)).value == value
    assert opened.query(opened.encode(value), 812).label == 812


def test_large_sets_come_back_and_their_cosine_is_their_overlap():
    labels = [f"label{number}" for number in range(4000)]
    codec, drawn = ctpr.Codec.fit([labels], "set"), random.Random(0).sample(labels, 600)
    first = codec.encode(drawn[:300])
    assert codec.decode(first).value == set(drawn[:300])
    for start, end in [(30, 330), (150, 450), (300, 600), (200, 275)]:
        second = codec.encode(drawn[start:end])
        cosine = np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)
        overlap = (min(end, 300) - start) / np.sqrt(300 * (end - start))
        assert cosine == pytest.approx(overlap, abs=0.05)


def test_commands(cli, save, tmp_path):
    options = ("--structure", "set", "--filler-dim", 48, "--role-dim", 64)
    source, store = save("tags.jsonl", '["b", 5, "a", "b", "7"]\n[]\n'), tmp_path / "tags.zarr"
    told = cli("encode", source, "-o", store, *options).stderr
    assert "repeated elements" in told
    assert cli("decode", store).stdout.replace(" ", "") == '[5,"7","a","b"]\n[]\n'
    assert cli("decode", store, "--format", "tokens").stdout == "5 7 a b\n\n"
    for typed, expected in [("a", "a"), ("5", "5"), ('"7"', "7"), ("c", "(empty)")]:
        assert cli("query", store, 0, typed).stdout.split("\t")[0] == expected
    assert "taken for an integer" in cli("query", store, 0, "7").stderr
    assert cli("show", store, 0).stdout.split() == ["5", "7", "a", "b"]
    table = cli("roundtrip", source, *options).stdout
    assert table.split()[-5:] == ["all", "2", "2", "2", "1.0000"]


def test_a_codec_fits_on_the_empty_set(tmp_path):
    ctpr.Codec.fit([set()], "set").save(tmp_path / "codec.json")
    codec = ctpr.Codec.load(tmp_path / "codec.json")
    result = codec.decode(codec.encode(set()))
    assert result.verified and result.value == set()
    wider = codec.extend([{"a"}])
    assert wider.decode(wider.encode({"a"})).value == {"a"}
    with pytest.raises(ctpr.CtprError, match="no values"):
        ctpr.Codec.fit([], "set")


@pytest.mark.parametrize("structure", ["set", "sequence"])
def test_a_huge_value_is_refused_without_being_read(structure):
    with pytest.raises(ctpr.CtprError, match="limit of 100,000"):
        ctpr.Codec.fit([[*range(100_001), 0.5]], structure)


def test_a_long_list_of_few_elements_is_a_small_set():
    assert len(ctpr.Codec.fit([["a", "b"] * 50_001], "set").vocabulary) == 2
