"""Labelers that look at context."""

import numpy as np
import pytest

import ctpr
from ctpr import testing
from ctpr_plugins.trees import Tree

WORDS = [["the", "time", "flies"], ["time", "the", "flies"], ["flies"]]


def cosine(codec, first, second):
    one, other = codec.encode_batch([first, second])
    return np.vdot(one, other) / np.linalg.norm(one) / np.linalg.norm(other)


def clause(subject, verb, thing):
    def phrase(text):
        return Tree(
            "NP", [Tree(tag, [word]) for tag, word in zip(("DT", "NN"), text.split(), strict=True)]
        )

    return Tree("S", [phrase(subject), Tree("VP", [Tree("VBD", [verb]), phrase(thing)])])


def test_parent_finds_a_clause_wherever_it_stands():
    saw, other = clause("the cat", "saw", "a dog"), clause("the man", "ate", "a pie")
    think = Tree("S", [Tree("NP", [Tree("PRP", ["I"])]), Tree("VP", [Tree("VBP", ["think"]), saw])])
    by_parent, by_path = (ctpr.Codec.fit([think, other], labeler=x) for x in ("parent", None))
    assert cosine(by_parent, saw, think) > cosine(by_parent, saw, other)
    assert cosine(by_path, saw, think) < cosine(by_path, saw, other)


@pytest.mark.parametrize(
    ("labeler", "labels"),
    [
        ("bag", ["", "", ""]),
        ("bidirectional", ["0,2", "1,1", "2,0"]),
        ("wickel", ['[null, "time"]', '["the", "flies"]', '["time", null]']),
    ],
)
def test_the_tensor_has_no_marks(labeler, labels):
    codec = ctpr.Codec.fit(WORDS, "sequence", labeler=labeler)
    fillers = np.array([codec.filler(word) for word in WORDS[0]])
    np.testing.assert_allclose(
        codec.encode(WORDS[0]), fillers.T @ ctpr.embed(labels, 200), atol=1e-6
    )


class FirstLetter:
    """An outsider's: each position is named by the first letter of the value's first label."""

    name = "first-letter"

    def labels(self, placed):
        return [placed[0][1][0][:1]] * len(placed)


@pytest.mark.parametrize("labeler", ["bag", FirstLetter()])
def test_it_stores_and_searches_but_does_not_decode(labeler, tmp_path):
    testing.check_labeler(labeler, "sequence")
    codec = ctpr.Codec.fit(WORDS, "sequence", 16, 16, labeler=labeler)
    ctpr.Store.create(tmp_path / "store", codec, WORDS)
    store = ctpr.Store(tmp_path / "store", labeler=labeler)
    assert {index for index, _ in store.nearest(store[0], 2)} == {0, 1}
    for use in (
        lambda: list(store.decode()),
        lambda: codec.query(store[0], 0, exact=False),
        lambda: codec.replace_label(store[0], 0, "time"),
        lambda: codec.alternatives(store[0], 2),
    ):
        with pytest.raises(ctpr.CtprError, match="looks at context"):
            use()


def test_from_the_command_line(cli, sample, tmp_path):
    assert "plan" not in cli("encode", sample, "--labeler", "bag", "-o", tmp_path / "s").stderr
    cli("similar", tmp_path / "s", 0)
    for command in (
        ["decode", tmp_path / "s"],
        ["roundtrip", sample, "--labeler", "parent"],
        ["plan", sample, "--labeler", "parent"],
        ["ablate", sample, "--labeler", "parent", "-o", tmp_path / "ablation"],
    ):
        assert "looks at context" in cli(*command, status=2).stderr


@pytest.mark.parametrize("options", [{"open_vocabulary": True}, {"roles": "orthogonal"}])
def test_what_needs_positions_is_refused(options):
    with pytest.raises(ctpr.CtprError, match="looks at context"):
        ctpr.Codec.fit(WORDS, "sequence", labeler="bag", **options)


def test_the_check_catches_a_wrong_restore():
    class Forgetful(FirstLetter):
        def restore(self, named):
            return [(named[0][1] if named else "", 0)]

    with pytest.raises(testing.LawError, match="`restore` inverts it"):
        testing.check_labeler(Forgetful(), "sequence")


def test_the_check_catches_a_wrong_count():
    class Short(FirstLetter):
        def labels(self, placed):
            return super().labels(placed)[1:]

    with pytest.raises(testing.LawError, match="each position"):
        testing.check_labeler(Short(), "sequence")
