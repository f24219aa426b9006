import copy
import pickle

import nltk
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr.errors import LimitError, PluginError, StructureError
from ctpr_plugins.trees import GAP, Tree

NN = Tree("NN", ["rain"])


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("( (S (NN rain)) )", Tree("S", [NN])),
        ("( (UH oh) (NN rain) )", Tree("", [Tree("UH", ["oh"]), NN])),
        ("( ( (NN rain)))", Tree("", [NN])),
        ("(S ( (NN rain)))", Tree("S", [Tree("", [NN])])),
        ("(NP Lake Placid)", Tree("NP", ["Lake", "Placid"])),
        (r"(S (SYM \) (NN rain))", Tree("S", [Tree("SYM", ["\\"]), NN])),
        (
            r"(S (-LRB- -LRB-) (CD 1\/2))",
            Tree("S", [Tree("-LRB-", ["-LRB-"]), Tree("CD", [r"1\/2"])]),
        ),
        ("(S (NP ) (NN rain))", Tree("S", [Tree("NP"), NN])),
        ("(S\n\xa0\xa0(NN\xa0rain))", Tree("S", [NN])),
        ("(CD 10\xa0000)", Tree("CD", ["10\xa0000"])),
        ("(S\n(NN\nrain)\n\n(#\n#))", Tree("S", [NN, Tree("#", ["#"])])),
        ("*x* a header (c) *x*\n# id (1\n(NN rain)", NN),
    ],
)
def test_brackets_are_read_encoded_and_written(save, text, tree):
    path = save("a.mrg", text)
    assert list(ctpr.read(path)) == [tree]
    codec = ctpr.Codec.fit([tree])
    ctpr.write([codec.decode(codec.encode(tree)).value], path)
    assert list(ctpr.read(path)) == [tree]


def test_escapes(save):
    path = save("a.mrg", r"(S (SYM \() (NN x) (SYM \)))")
    assert [tree.words() for tree in ctpr.read(path, "ptb:escapes")] == [["(", "x", ")"]]
    for text in (path.read_text(), r"(S (SYM \)))"):
        with pytest.raises(ctpr.InputError, match=r"line 1.*ptb:escapes"):
            list(ctpr.read(save("a.mrg", text)))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("(())", "line 2: the tree is empty"),
        ("(S (A a))\n   (B b))", "line 3: a `\\)` too many.*line 2"),
        ("(S (A a)) (B b))", "line 2: a `\\)` too many"),
        ("(S (A a)\n   (B b)", "line 2: .*never closed"),
        ("(S (A a)", "line 2: .*never closed"),
        ("stray words", "line 2: 'stray' stands outside"),
    ],
)
@pytest.mark.parametrize("after", ["", "\n(NN rain)\n(NN rain)"])
def test_a_bad_tree_is_refused_or_skipped(save, caplog, bad, message, after):
    path = save("a.mrg", f"(NN rain)\n{bad}{after}")
    with pytest.raises(ctpr.InputError, match=rf"a\.mrg, {message}"):
        list(ctpr.read(path))
    assert list(ctpr.read(path, skip_bad=True)) == [NN] * (3 if after else 1)
    assert len(caplog.records) == 1


@pytest.mark.slow
def test_a_deep_chain(save, tmp_path):
    [tree] = ctpr.read(save("a.mrg", "(A " * 5000 + "x" + ")" * 5000))
    assert tree.size == 5001
    assert tree == pickle.loads(pickle.dumps(tree)) == copy.deepcopy(tree)
    assert hash(tree) == hash(copy.copy(tree))
    assert len(repr(tree)) < 1000
    assert ctpr.Codec.fit([tree], filler_dim=8, role_dim=8).encode(tree).any()
    ctpr.write([tree], tmp_path / "b.mrg")
    assert list(ctpr.read(tmp_path / "b.mrg")) == [tree]


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", ["(" * 1_000_000, "(\n" * 300_000, "(S " + "x " * 100_001 + ")"], ids=len
)
def test_text_past_the_limits(save, text):
    with pytest.raises(ctpr.InputError, match="line 1"):
        list(ctpr.read(save("a.mrg", text)))


@pytest.mark.parametrize("structure", ["tree", "binary-tree"])
def test_a_value_past_the_limit_of_nesting(structure):
    tree = NN
    for _ in range(10_002):
        tree = Tree("A", [tree])
    with pytest.raises(LimitError, match="nesting"):
        ctpr.Codec.fit([tree], structure)


@pytest.mark.parametrize(
    "tree", [Tree("a b", ["x"]), Tree("S", ["("]), Tree("S", ["a\nb"]), Tree("", ["x"]), GAP]
)
def test_what_would_not_read_back_is_not_written(tmp_path, tree):
    with pytest.raises(StructureError):
        ctpr.write([tree], tmp_path / "a.mrg")


@given(st.text("() \n\\a#\xa0", max_size=30))
def test_any_text_gives_trees_or_an_error(save, text):
    for format in ("ptb", "ptb:escapes"):
        for tree in ctpr.read(save("a.mrg", text), format, skip_bad=True):
            assert isinstance(tree, Tree)


def test_a_lone_left_child_differs_from_a_lone_right_one():
    left, right = Tree("A", ["x"]), Tree("A", [GAP, "x"])
    codec = ctpr.Codec.fit([left], "binary-tree")
    assert np.linalg.norm(codec.encode(left) - codec.encode(right)) > 1
    assert [r.value for r in codec.decode_batch(codec.encode_batch([left, right]))] == [left, right]
    with pytest.raises(StructureError, match="3 children"):
        codec.encode(Tree("A", ["x"] * 3))


def test_labelers():
    wide = Tree("S", ["x"] * 200)
    assert ctpr.Codec.fit([wide]).scheme.labeler.label((0, 1, 3)) == "101000100"
    narrow = ctpr.Codec.fit([wide], labeler="fixed-width:bits=2")
    assert narrow.scheme.labeler.label((0, 1, 3)) == "000111"
    assert narrow.decode(narrow.encode(Tree("S", ["x"] * 4))).verified
    with pytest.raises(StructureError, match="more than the 4 children"):
        narrow.encode(Tree("S", ["x"] * 5))
    with pytest.raises(PluginError, match="needs paths"):
        ctpr.Codec.fit([["a"]], "sequence", labeler="fixed-width")


def test_nltk(codec, trees):
    theirs = nltk.Tree.fromstring(str(trees[0]))
    assert trees[0].to_nltk() == theirs
    assert Tree.from_nltk(theirs) == trees[0]
    assert np.array_equal(codec.encode(theirs), codec.encode(trees[0]))


@pytest.mark.parametrize(
    "value", ["text", ["S"], Tree("S", [1]), Tree("S", [""]), Tree(1), Tree([])]
)
def test_what_is_not_a_tree(value):
    with pytest.raises(StructureError):
        ctpr.Codec.fit([value])
