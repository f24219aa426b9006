"""Lists of (role, filler) strings."""

import json
import pickle

import numpy as np
import pytest

import ctpr
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import StructureError

CLAUSE = [("subject", "doctor"), ("verb", "saw"), ("adverb", "then"), ("adverb", "then"), ("", "")]


@pytest.mark.parametrize("value", [CLAUSE, json.loads(json.dumps(CLAUSE)), CLAUSE * 3, []])
def test_the_bindings_are_the_pairs(value):
    scheme = Scheme.choose(structure="pairs")
    symbols = flatten(scheme.structure, value)
    named = list(zip(scheme.role_names(symbols), [s[0] for s in symbols], strict=True))
    assert named == list(map(tuple, value))
    assert scheme.structure.build(scheme.labeler.restore(named)) == named


def test_the_tensor_is_the_sum_in_any_order(tmp_path):
    codec = ctpr.Codec.fit([CLAUSE, []], "pairs", 8, 12)
    total = sum(np.outer(codec.filler(filler), ctpr.embed(role, 12)) for role, filler in CLAUSE)
    codec.save(tmp_path / "codec.json")
    for each in (
        codec,
        ctpr.Codec.load(tmp_path / "codec.json"),
        pickle.loads(pickle.dumps(codec)),
    ):
        forward, backward, empty = each.encode_batch([CLAUSE, CLAUSE[::-1], []])
        np.testing.assert_allclose([forward, backward], [total, total], atol=1e-6)
        assert not empty.any() and not each.encode([]).any()


@pytest.mark.parametrize(
    "value",
    [
        "ab",
        {"a": "b"},
        None,
        ["ab"],
        ("a", "b"),
        [("a",)],
        [("a", "b", "c")],
        [("a", 1)],
        [{"a", "b"}],
    ],
)
def test_anything_else_is_refused(value):
    with pytest.raises(StructureError, match="pair"):
        ctpr.Codec.fit([value], "pairs")


def test_it_does_not_decode():
    codec, by_repr = (ctpr.Codec.fit([CLAUSE], "pairs", labeler=x) for x in (None, "repr"))
    with pytest.raises(ctpr.CtprError, match="looks at context"):
        codec.decode(codec.encode(CLAUSE))
    assert not by_repr.decode(by_repr.encode(CLAUSE)).verified


@pytest.mark.slow
def test_probing_json_lines(cli, tmp_path):
    rng = np.random.default_rng(0)
    values = [[(role, str(rng.choice(list("abcdef")))) for role in "svo"] for _ in range(200)] + [
        []
    ]
    path, states = tmp_path / "pairs.jsonl", tmp_path / "states.npy"
    path.write_text("".join(f"{json.dumps(value)}\n" for value in values))
    np.save(states, ctpr.Codec.fit(values, "pairs", 4, 4).encode_batch(values).reshape(-1, 16))
    command = [
        "probe",
        path,
        "--structure",
        "pairs",
        "--embeddings",
        states,
        "-o",
        tmp_path / "out",
    ]
    best = json.loads(cli(*command, "--seeds", 2, "--json").stdout)["rows"][0]
    assert (best["labeler"], best["roles"]) == ("pairs", 3) and best["r2"] > 0.9
    path.write_text('[["s", "a"]]\n[["s", 1]]\n')
    assert "pairs.jsonl, line 2: a pair must be" in cli(*command, status=2).stderr
