"""The usual preparation of a treebank, and which symbols of a tree are its words."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctpr.kit import bindings
from ctpr_plugins.trees import GAP, Tree
from ctpr_plugins.trees.ptb import PennTreebank
from ctpr_plugins.trees.structures import BinaryTrees, Trees

RAW = "(S (NP-SBJ-1 (-NONE- *)) (VP=2 (VB re-do) (-LRB- -LRB-) (S (NP (-NONE- *T*-1))) (X )))"


def record(text, **settings):
    [only] = PennTreebank(**settings).read(io.StringIO(text))
    return only


@pytest.mark.parametrize(
    ("method", "setting", "expected", "lost"),
    [
        (
            Tree.without_function_tags,
            "strip_function_tags",
            "(S (NP (-NONE- *)) (VP (VB re-do) (-LRB- -LRB-) (S (NP (-NONE- *T*-1))) (X )))",
            {"function tags": 2},
        ),
        (
            Tree.without_traces,
            "strip_traces",
            "(S (VP=2 (VB re-do) (-LRB- -LRB-) (X )))",
            {"traces": 2},
        ),
        (
            Tree.with_tags_as_words,
            "tags_as_words",
            "(S (NP-SBJ-1 -NONE-) (VP=2 VB -LRB- (S (NP -NONE-)) (X )))",
            {"words": 4},
        ),
    ],
)
def test_each_step_is_a_method_and_a_setting(method, setting, expected, lost):
    assert str(method(record(RAW).value)) == expected
    prepared = record(f"# a comment\n{RAW}", **{setting: True})
    assert (str(prepared.value), prepared.not_stored) == (expected, {"comments": 1, **lost})


def test_the_order_of_the_steps_makes_no_difference(trees):
    for tree in [*trees, record(RAW).value]:
        first = tree.without_traces().without_function_tags().with_tags_as_words()
        assert first == tree.with_tags_as_words().without_function_tags().without_traces()


def test_a_tree_of_traces_keeps_its_place_and_is_counted():
    prepared = record("(S (NP (-NONE- *)))", strip_traces=True, tags_as_words=True)
    assert prepared.value == Tree("S")
    assert prepared.not_stored == {"traces": 1} and sum(prepared.notes.values()) == 1
    assert Tree("S", [Tree("A", [GAP, Tree("-NONE-", ["*"])])]).without_traces() == Tree("S")


def test_a_tagged_word_alone_stays_a_tree():
    assert str(Tree("NN", ["rain"]).with_tags_as_words()) == "(NN NN)"


def test_prepared_trees_read_back_the_same(trees):
    for tree in map(Tree.with_tags_as_words, trees):
        assert record(str(tree), tags_as_words=True).value == tree


def test_no_step_recurses():
    tree = Tree("NN", ["rain"])
    for _ in range(5000):
        tree = Tree("NP-1", [tree, Tree("-NONE-", ["*"])])
    prepared = tree.without_traces().without_function_tags().with_tags_as_words()
    assert str(prepared) == "(NP " * 5000 + "NN" + ")" * 5000


@pytest.mark.parametrize("structure", [Trees(), BinaryTrees()], ids=lambda each: each.name)
@given(data=st.data())
def test_the_word_symbols_are_the_words(structure, data):
    for tree in data.draw(structure.examples()), Tree("S"), Tree("S", [Tree("NP"), "a"]):
        placed = bindings(structure, structure.flatten(tree))
        assert [s[0] for position, s in placed if structure.is_word(position, s)] == tree.words()
