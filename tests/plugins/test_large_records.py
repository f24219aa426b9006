"""What people put in records comes back at the default shape, and each field counts alike."""

import random
import string

import numpy as np
import pytest

import ctpr
from ctpr.errors import PluginError, StructureError, TensorError
from ctpr_plugins.json_values.records import Records


def word(chance):
    return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9)))


def nested(value, wrap, depth):
    for level in range(depth):
        value = wrap(level, value)
    return value


def pairs_of(items):
    while len(items) > 1:
        items = [items[start : start + 2] for start in range(0, len(items), 2)]
    return items[0]


def flags(count):
    return {"a": {"b": {f"k{number}": True for number in range(count)}}}


CLOSED = {
    "an embedding": lambda chance: {"id": 7, "v": [chance.gauss(0, 1) for _ in range(150)]},
    "deep flags": lambda chance: flags(1240),
    "different words": lambda chance: [word(chance) for _ in range(2490)],
    "one word again and again": lambda chance: pairs_of([True] * 1240),
    "deep in lists": lambda chance: nested([True] * 2400, lambda _, inner: [inner], 40),
    "deep in objects": lambda chance: nested([0] * 2400, lambda n, inner: {f"k{n}": inner}, 12),
}


def assert_comes_back(codec, value, least):
    tensor = codec.encode(value)
    assert least < len(codec.codebook().number(list(codec.structure.flatten(value)))[0]) <= 2500
    result = codec.decode(tensor)
    assert result.verified and result.value == value


@pytest.mark.slow
@pytest.mark.parametrize("name", CLOSED)
def test_any_record_of_2500_bindings(name):
    value = CLOSED[name](random.Random(0))
    assert_comes_back(ctpr.Codec.fit([value], "record"), value, 2300)


@pytest.mark.slow
def test_a_label_that_was_rare_in_fit_and_is_repeated():
    others = [[f"word{number}" for number in range(5000)]] * 40
    codec = ctpr.Codec.fit([*others, ["rare"]], "record")
    assert_comes_back(codec, ["rare"] * 2490, 2300)


@pytest.mark.slow
def test_unseen_text_and_keys():
    chance, codec = random.Random(0), ctpr.Codec.fit([{"a": 1}], "record", open_vocabulary=True)
    assert_comes_back(codec, {"text": " ".join(word(chance) for _ in range(345))}, 2300)
    options = {word(chance): chance.choice([True, None, word(chance), [1.5]]) for _ in range(220)}
    assert_comes_back(codec, {"compilerOptions": options}, 2000)


@pytest.mark.slow
@pytest.mark.parametrize("structure", ["record", "record:weighted=false"])
def test_an_outline_is_stored_whole(structure, root, tmp_path, cli):
    path = root / "tests/fixtures/cases/outline.json"
    cli("encode", path, "--structure", structure, "-o", tmp_path / "store")
    [result] = ctpr.Store(tmp_path / "store").decode()
    assert result.verified and [result.value] == list(ctpr.read(path))


@pytest.mark.parametrize("count", [300, 1000, 4000])
@pytest.mark.parametrize("shape", [(150, 200), (32, 64)])
def test_an_edit_is_right_or_refused(count, shape):
    codec = ctpr.Codec.fit([flags(count)], "record", *shape)
    tensor = codec.encode(flags(count))
    if count < 4000 and shape == (150, 200):
        edited = codec.replace_label(tensor, "a", 1)
        np.testing.assert_allclose(edited, codec.encode({"a": 1}), atol=1e-3)
    else:
        with pytest.raises(TensorError):
            codec.replace_label(tensor, "a", 1)


def test_an_edit_is_refused_where_a_part_hides_as_noise():
    """The key is known to the codec only as a value, so the decoder does not look for it."""
    codec = ctpr.Codec.fit([flags(500), "odd"], "record")
    value = {"a": {"odd": flags(500)["a"]["b"]}}
    with pytest.raises(TensorError):
        codec.replace_label(codec.encode(value), "a", 1)


def cosine(codec, first, second):
    first, second = codec.encode_batch([first, second]).reshape(2, -1)
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.mark.parametrize(
    ("first", "second"), [(1 / 3, 2 / 7), (3, 4), (123456, 987654), ("Bergen", "Madrid")]
)
def test_a_field_counts_about_the_same_however_long(first, second):
    rest = {f"field{number}": f"value{number}" for number in range(9)}
    cities = [rest | {"x": city} for city in ("Oslo", "Rome")]
    codec = ctpr.Codec.fit(cities, "record", open_vocabulary=True)
    found = cosine(codec, rest | {"x": first}, rest | {"x": second})
    assert abs(found - cosine(codec, *cities)) < 0.03


def test_a_quick_query_gives_the_right_numbers():
    chance = random.Random(0)
    value = {f"k{number}": round(chance.uniform(-99, 99), 2) for number in range(150)}
    codec = ctpr.Codec.fit([value], "record")
    tensor = codec.encode(value)
    for key in list(value)[:8]:
        assert codec.query(tensor, key, exact=False).label == value[key]


def test_a_quick_query_finds_an_unseen_element():
    codec = ctpr.Codec.fit([{"rain"}], "set", open_vocabulary=True)
    tensor = codec.encode({"rain", "hail"})
    assert codec.query(tensor, "hail", exact=False).label == "hail"
    assert codec.query(tensor, "snow", exact=False).empty


@pytest.mark.parametrize("exact", [True, False])
def test_keys_with_punctuation_as_text(exact):
    value = {".env": "a", "v1.2": {"x[0]": ["b"]}, "1,2": "c", "a.b": "d", "a": {"b": "e"}}
    codec = ctpr.Codec.fit([value], "record")
    tensor = codec.encode(value)
    for text, label in [(".env", "a"), ("v1.2.x[0][0]", "b"), (".v1.2.x[0].0", "b"), ("1,2", "c")]:
        assert codec.query(tensor, text, exact).label == label
    with pytest.raises(StructureError, match="ambiguous"):
        codec.query(tensor, "a.b", exact)
    assert codec.decode(codec.replace_label(tensor, ".env", "e")).value == value | {".env": "e"}


def test_a_series_does_not_lose_its_keys():
    series = pytest.importorskip("pandas").Series({"x": 1, "y": 2})
    for value in (series, {"inner": series}):
        with pytest.raises(StructureError, match="to_dict"):
            ctpr.Codec.fit([value], "record")


@pytest.mark.slow
def test_torch_weighs_bindings_as_the_codec_does():
    torch = pytest.importorskip("torch")
    from ctpr.torch import TPR

    values = [{"x": 1 / 3}, {"x": "word", "y": 25}]
    codec = ctpr.Codec.fit(values, "record")
    tpr, tensors = TPR(codec), torch.tensor(codec.encode_batch(values))
    torch.testing.assert_close(tpr(values), tensors)
    batch = tpr.batch(values)
    read = tpr.logits(tensors, batch, scale=1).gather(-1, batch.symbols[..., None])[batch.mask]
    assert (read - 1).abs().max() < 0.25


def test_a_weight_too_light_to_verify_is_refused():
    class Faint(Records):
        def role_weight(self, position, is_letter):
            return 0.001

    with pytest.raises(PluginError, match="weight"):
        ctpr.Codec.fit([{"x": 1}], Faint()).encode({"x": 1})
