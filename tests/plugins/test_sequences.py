import numpy as np
import pytest

import ctpr
from ctpr.errors import StructureError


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


@pytest.mark.parametrize("value", ["abc", [1], None])
def test_what_is_not_a_sequence(value):
    with pytest.raises(StructureError, match="list of strings"):
        ctpr.Codec.fit([value], "sequence")
