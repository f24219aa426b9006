import pickle

import attrs
import numpy as np
import pytest

import ctpr
from ctpr.errors import StructureError
from ctpr_plugins.sequences import FromLeft, FromRight, Sequences


@pytest.mark.parametrize("labeler", ["from-left", "from-right"])
def test_any_length_through_a_saved_codec(tmp_path, labeler):
    values = [[], [""], ["", ""], ["a"], ["a", "", "b"], [f"w{i}" for i in range(150)]]
    codec = ctpr.Codec.fit(values, "sequence", labeler=labeler)
    codec.save(tmp_path / "codec.json")
    results = ctpr.Codec.load(tmp_path / "codec.json").decode_batch(codec.encode_batch(values))
    assert [result.value for result in results] == values
    assert all(result.verified for result in results)


def test_counting_from_the_right_aligns_the_ends():
    one, other = ["a", "x", "y", "z"], ["b", "c", "x", "y", "z"]
    left, right = (
        ctpr.Codec.fit([one, other], "sequence", labeler=n) for n in ("from-left", "from-right")
    )
    assert np.vdot(right.encode(one), right.encode(other)) == pytest.approx(3, abs=0.5)
    assert np.vdot(left.encode(one), left.encode(other)) == pytest.approx(0, abs=0.5)
    assert right.query(right.encode(one), -1).label == "z"


def test_tokens(save, cli):
    path = save("a.txt", "\ufeffa  10\xa0000\tc \r\n\r\nd")
    assert list(ctpr.read(path, "tokens")) == [["a", "10\xa0000", "c"], [], ["d"]]
    assert list(ctpr.read(path, "tokens:skip_blank")) == [["a", "10\xa0000", "c"], ["d"]]
    assert "tokens:skip_blank" in cli("roundtrip", path, "--format", "tokens").stderr
    with pytest.raises(StructureError):
        ctpr.write([["a b"]], path, "tokens")


@pytest.mark.parametrize("value", ["abc", [None], None])
def test_what_is_not_a_sequence(value):
    with pytest.raises(StructureError, match="list of strings"):
        ctpr.Codec.fit([value], "sequence")


@attrs.frozen
class Fields(Sequences):
    name = "fields"
    separator: str = ","

    def flatten(self, value):  # written with no thought of direction
        *others, last = value.split(self.separator)
        return [*((field, 1) for field in others), (last, 0)]

    def build(self, symbols):
        return self.separator.join(label for label, _ in symbols)


class Letters(Sequences):
    name = "letters"

    def __init__(self, case):
        object.__setattr__(self, "case", case)

    def flatten(self, value):
        return super().flatten(list(self.case(value)))

    def build(self, symbols):
        return "".join(super().build(symbols))


@pytest.mark.parametrize(
    ("structure", "value"), [(Fields(";"), "a;b;c"), (Letters(str.lower), "abc")]
)
def test_a_subclass_is_kept_from_either_end(structure, value):
    codec = ctpr.Codec.fit([value], structure, labeler="from-right")
    plain = ctpr.Codec.fit([list("abc")], "sequence", labeler="from-right")
    tensor = codec.encode(value)
    np.testing.assert_array_equal(tensor, plain.encode(list("abc")))
    assert isinstance(codec.structure, type(structure))
    assert codec.structure.name == structure.name
    copy = pickle.loads(pickle.dumps(codec))
    assert copy == codec
    assert copy.decode(tensor).value == value
    assert copy.query(tensor, -1).label == "c"
    left = FromLeft().adapt(codec.structure)
    assert type(left) is type(structure)
    assert list(left.flatten(value)) == [("a", 1), ("b", 1), ("c", 0)]


@pytest.mark.parametrize("structure", [Sequences(), Letters(list)])
def test_links_run_forwards_from_either_end(structure):
    turned = FromRight().adapt(structure)
    assert turned.links(["a", "b"]) == [("a", [("0", 1)]), ("b", [])]
