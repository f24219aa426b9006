import json
import math
import random

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import ctpr
from ctpr.errors import LimitError, StructureError, VocabularyError
from ctpr_plugins.buckets import bucket_of
from ctpr_plugins.json_values.records import Records

CALL = {
    "name": "forecast",
    "arguments": {"city": "Oslo", "days": 3, "low": -2.5, "unit": None, "hours": [6, 12, 6]},
}
RECORDS = Records()


@pytest.fixture(scope="module")
def codec():
    return ctpr.Codec.fit([CALL, ["Bergen", {"0": "a.b", "a.b": ""}]], "record", 64, 128)


@pytest.fixture(scope="module")
def tensor(codec):
    return codec.encode(CALL)


def text(value):
    """Unlike ==, this tells 1 from 1.0 and True, and 0.0 from -0.0."""
    return json.dumps(value, sort_keys=True)


def comes_back(codec, value):
    result = codec.decode(codec.encode(value))
    return result.verified and text(result.value) == text(value)


def cosine(first, second):
    return np.vdot(first, second) / np.linalg.norm(first) / np.linalg.norm(second)


def with_arguments(**changed):
    return CALL | {"arguments": CALL["arguments"] | changed}


def test_key_order_changes_nothing(codec, tensor):
    turned = {"arguments": dict(reversed(CALL["arguments"].items())), "name": "forecast"}
    assert np.array_equal(codec.encode(turned), tensor)
    assert comes_back(codec, turned)


def test_keys_that_share_a_bucket_come_back_in_any_order_and_move_no_value():
    keys = [key for key in map("k{}".format, range(5000)) if bucket_of(key, 512) == 0][:5]
    value = dict(zip(keys, range(5), strict=True))
    codec = ctpr.Codec.fit([value], "record", 64, 128)
    assert np.array_equal(codec.encode(value), codec.encode(dict(reversed(value.items()))))
    assert comes_back(codec, value)
    for key in keys:
        less = dict(RECORDS.place({k: v for k, v in value.items() if k != key}))
        values = {at: label for at, label in less.items() if "key" not in RECORDS.kind(at)}
        assert values.items() < dict(RECORDS.place(value)).items()


def test_a_missing_key_takes_away_only_its_own_bindings(codec, tensor):
    name_alone = codec.encode({"name": "forecast"}) - codec.encode({})
    assert np.allclose(
        codec.encode({"arguments": CALL["arguments"]}), tensor - name_alone, atol=1e-6
    )


def test_lists_keep_their_order(codec):
    assert not np.allclose(codec.encode(["Oslo", "Bergen"]), codec.encode(["Bergen", "Oslo"]))
    assert comes_back(codec, list(range(40, 0, -1)))
    assert comes_back(codec, [[], {}, [["Oslo"], None], {"0": [True, False]}])


@given(st.integers() | st.floats())
@example(-(10**40) - 1)
@example(5e-324)
@example(1.7976931348623157e308)
@example(0.1 + 0.2)
def test_any_number_comes_back_with_no_vocabulary(codec, number):
    assert comes_back(codec, {"days": number})


def test_types_stay_apart():
    value = [1, 1.0, True, 0, 0.0, -0.0, False, None, math.nan, -math.inf, [], {}]
    value += ["1", "0", "0.0", "true", "null", "NaN", "[]", "{}", '"0', '"', ""]
    assert comes_back(ctpr.Codec.fit([value], "record", 64, 128), value)


def test_numbers_are_close_if_they_share_digits(codec):
    twenty = codec.encode(20.0)
    near, across, far = (cosine(twenty, codec.encode(x)) for x in (20.001, 19.9, -9999.0))
    assert near > 0.95 and max(across, far) < 0.6  # half of each is its type


def test_unseen_keys_and_strings_need_an_open_vocabulary(codec):
    value = {"name": "translate", "arguments": {"naïve": "日本", "days": 71.25}}
    with pytest.raises(VocabularyError):
        codec.encode(value)
    opened = ctpr.Codec.fit([CALL], "record", open_vocabulary=True)
    assert comes_back(opened, value)
    tensor = opened.replace_label(opened.encode(value), "arguments.into", "Sámi")
    assert opened.query(tensor, ("arguments", "into")).label == "Sámi"


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (("arguments", "city"), "Oslo"),
        ("name", "forecast"),
        ("arguments.days", 3),
        (["arguments", "low"], -2.5),
        ("arguments.unit", None),
        ("arguments.hours", [6, 12, 6]),
        ("arguments.hours.1", 12),
        ("arguments.hours[1]", 12),
        (("arguments", "hours", np.int64(1)), 12),
        ((), CALL),
    ],
)
def test_query_gives_plain_values(codec, tensor, key, expected, exact):
    reading = codec.query(tensor, key, exact)
    assert text(reading.label) == text(expected)
    assert not reading.empty and (reading.verified or not exact) and reading.score > 0.7


@pytest.mark.parametrize("key", ["city", "name.city", ("arguments", "hours", 3), 0])
def test_an_absent_key_is_empty(codec, tensor, key):
    assert codec.query(tensor, key).empty and codec.query(tensor, key, exact=False).empty


def test_a_key_may_be_a_numeral_or_hold_a_dot(codec):
    tensor = codec.encode([{"0": "Oslo", "a.b": "Bergen"}])
    assert codec.query(tensor, "0.0").label == "Oslo"
    assert codec.query(tensor, (0, "a.b")).label == "Bergen"
    assert codec.query(tensor, (0, 0)).empty


@pytest.mark.parametrize("new", ["Bergen", None, -17, 1e-9, 2.0, True, [1, {"city": None}], {}])
@pytest.mark.parametrize("key", ["city", "hours", "name"])
def test_replace_label_sets_or_adds_a_plain_value(codec, tensor, key, new):
    edited = codec.replace_label(tensor, ("arguments", key), new)
    assert np.allclose(edited, codec.encode(with_arguments(**{key: new})), atol=1e-6)


def test_lists_grow_and_close_up(codec, tensor):
    longer = codec.replace_label(tensor, "arguments.hours.3", 18)
    shorter = codec.remove_subtree(longer, "arguments.hours.0")
    assert codec.decode(shorter).value == with_arguments(hours=[12, 6, 18])
    assert codec.decode(codec.remove_subtree(tensor, "arguments")).value == {"name": "forecast"}
    assert codec.decode(codec.part(tensor, "arguments")).value == CALL["arguments"]


@pytest.mark.parametrize(
    ("key", "new", "message"),
    [
        ("name.city", 1, "no object to hold"),
        ("arguments.hours.4", 1, "no list that reaches"),
        (("arguments", "hours", -1), 1, "indices from 0 up"),
        (("arguments", 1.5), 1, "indices from 0 up"),
        (("arguments", np.arange(2)), 1, "indices from 0 up"),
        ("name", {1: 2}, "key"),
        ("name", {"Oslo"}, "JSON"),
    ],
)
def test_bad_edits_are_refused(codec, tensor, key, new, message):
    with pytest.raises(StructureError, match=message):
        codec.replace_label(tensor, key, new)


@pytest.mark.parametrize("call", ["part", "remove_subtree"])
def test_an_absent_key_has_no_part(codec, tensor, call):
    with pytest.raises(StructureError, match="city"):
        getattr(codec, call)(tensor, "city")


def test_limits(codec):
    deep = None
    for _ in range(100):
        deep = [deep]
    assert comes_back(codec, deep)
    circular = {}
    circular["name"] = circular
    for value in ([deep], circular):
        with pytest.raises(LimitError, match="depth of a record"):
            codec.encode(value)
    assert comes_back(codec, 10**4299)
    with pytest.raises(ctpr.CtprError, match="digits"):
        codec.encode(10**4300)
    with pytest.raises(LimitError, match="paths"):
        codec.encode({"k" * 900_000: [None] * 100})


def test_a_direct_query_is_right_where_every_position_seems_filled(codec):
    value = [[[0] * 9] * 2]
    assert codec.query(100 * codec.encode(value), (), exact=False).label == value


def test_one_of_ten_keys_removed_leaves_a_close_tensor():
    value = {f"key{n}": [f"word{n}", 37 * n, n + 0.25][n % 3] for n in range(10)}
    codec = ctpr.Codec.fit([value], "record")
    for key in value:
        less = {k: v for k, v in value.items() if k != key}
        assert cosine(codec.encode(value), codec.encode(less)) > 0.85


def test_a_linear_model_reads_unseen_numbers():
    amounts = np.array(random.Random(0).sample(range(-9999, 10_000), 500)) / 10
    values = [{"low": amount, "days": n % 7} for n, amount in enumerate(amounts.tolist())]
    rows = ctpr.Codec.fit(values[:1], "record", 24, 24).encode_batch(values).reshape(500, -1)
    seen, unseen = rows[:400].astype(float), rows[400:]
    weights = np.linalg.solve(seen.T @ seen + 0.01 * np.eye(576), seen.T @ (2 * amounts[:400]))
    assert np.mean((unseen @ weights - 2 * amounts[400:]) ** 2) < 0.01 * np.var(2 * amounts[400:])


def test_commands(cli, save, tmp_path):
    options = ("--structure", "record", "--filler-dim", 48, "--role-dim", 64)
    values, store = [CALL, [1.0, "1", {}]], tmp_path / "calls.zarr"
    source = save("calls.jsonl", "".join(text(value) + "\n" for value in values))
    cli("encode", source, "-o", store, *options)
    assert cli("decode", store).stdout.replace(" ", "") == source.read_text().replace(" ", "")
    shown = {"city": "Oslo", "low": "-2.5", "unit": "null", "hours": "[6, 12, 6]", "x": "(empty)"}
    for key, expected in shown.items():
        assert cli("query", store, 0, f"arguments.{key}").stdout.split("\t")[0] == expected
    reading = json.loads(cli("query", store, 0, "arguments.unit", "--json").stdout)
    assert reading["label"] is None and not reading["empty"]
    assert 'city: "Oslo"' in cli("show", store, 0).stdout
    table = cli("roundtrip", source, *options).stdout
    assert table.split()[-5:] == ["all", "2", "2", "2", "1.0000"]


def test_numpy_values_become_pythons_own(codec):
    given = {"days": np.int64(3), "hours": np.arange(2.0), "name": np.True_, "city": np.float32(2)}
    wider = codec.extend([given])
    back = wider.decode(wider.encode(given)).value
    assert json.dumps(back) == '{"city": 2.0, "days": 3, "hours": [0.0, 1.0], "name": true}'
    with pytest.raises(StructureError, match="datetime64"):
        wider.encode({"days": np.datetime64(0, "ns")})


class Table(list):
    """As a DataFrame does, it iterates over the names of its columns."""

    columns = ("name",)


@pytest.mark.parametrize("structure", ["record", "json"])
def test_keys_and_letters_are_not_taken_for_the_values(structure, tmp_path):
    record = {"name": "a"}
    codec = ctpr.Codec.fit([record], structure, 8, 16, open_vocabulary=True)
    mistakes = [(record, r"\[value\]"), (__file__, "ctpr.read"), (Table(["name"]), "to_dict")]
    for mistake, advice in mistakes:
        for call in (codec.extend, codec.encode_batch):
            with pytest.raises(StructureError, match=advice):
                call(mistake)
        with pytest.raises(StructureError, match=advice):
            ctpr.Store.create(tmp_path / "s.npy", codec, mistake)
