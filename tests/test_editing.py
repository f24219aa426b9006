import networkx as nx
import numpy as np
import pytest

import ctpr
from ctpr.errors import StructureError, TensorError
from ctpr_plugins.trees import GAP, Tree


def test_query(codec, trees):
    tensor = codec.encode(trees[1])
    reading = codec.query(tensor, (0, 0))
    assert (reading.label, reading.marks, reading.verified) == ("NN", ("has a first child",), True)
    assert reading.score == pytest.approx(1, abs=1e-4)
    assert codec.query(tensor, "0.0.0").label == "Rain"
    assert codec.query(tensor, "root").label == "S"
    assert codec.query(tensor, (7,)).empty


def test_query_by_one_unbinding(codec, trees):
    tensor = codec.encode(trees[0])
    reading = codec.query(tensor, (0, 1, 0), exact=False)
    assert (reading.label, reading.verified) == ("ferry", False)
    assert reading.score == pytest.approx(
        float(codec.filler("ferry") @ tensor @ codec.role((0, 1, 0)))
    )
    assert codec.query(tensor, (7,), exact=False).empty


@pytest.mark.parametrize("position", ["a.b", [0], 3, (-1,), ("x",)])
def test_bad_positions(codec, trees, position):
    with pytest.raises(StructureError, match="not a position"):
        codec.query(codec.encode(trees[0]), position)


X = Tree("X", ["x"])
TREE = Tree("S", [Tree("A", ["a"]), Tree("B", ["b"]), "c"])
A, B, _ = TREE.children


@pytest.mark.parametrize(
    ("structure", "value", "method", "arguments", "edited"),
    [
        ("tree", TREE, "replace_label", [(0,), "B"], Tree("S", [Tree("B", ["a"]), B, "c"])),
        ("tree", TREE, "replace_subtree", [(2,), X], Tree("S", [A, B, X])),
        ("tree", TREE, "replace_subtree", [(0,), "x"], Tree("S", ["x", B, "c"])),
        ("tree", TREE, "replace_subtree", [(), X], X),
        ("tree", TREE, "remove_subtree", [(0,)], Tree("S", [B, "c"])),
        ("tree", TREE, "remove_subtree", [(2,)], Tree("S", [A, B])),
        ("tree", TREE, "remove_subtree", [(0, 0)], Tree("S", [Tree("A"), B, "c"])),
        ("binary-tree", Tree("S", [A, B]), "remove_subtree", [(0,)], Tree("S", [GAP, B])),
        ("binary-tree", Tree("S", [GAP, B]), "remove_subtree", [(1,)], Tree("S")),
        ("sequence", ["a", "b", "c"], "remove_subtree", [1], ["a", "c"]),
        ("sequence", ["a"], "remove_subtree", [0], []),
        ("sequence", ["a", "b"], "replace_subtree", [0, ["x", "y"]], ["x", "y", "b"]),
        ("json", {"a": [1, 2], "b": 3}, "remove_subtree", [(1,)], {"b": 3}),
        ("json", {"a": [1, 2]}, "replace_subtree", [(1, 0), {"c": None}], {"a": [{"c": None}, 2]}),
        ("json", [1], "replace_label", [(0,), "1.0"], [1.0]),
    ],
)
def test_an_edit_equals_the_encoding_of_the_edited_value(
    structure, value, method, arguments, edited
):
    codec = ctpr.Codec.fit([value, edited], structure)
    tensor = codec.encode(value)
    assert np.array_equal(getattr(codec, method)(tensor, *arguments), codec.encode(edited))
    assert np.array_equal(tensor, codec.encode(value))


def test_an_edit_keeps_scale_and_noise():
    codec = ctpr.Codec.fit([TREE], open_vocabulary=True)
    noise = np.random.default_rng(0).normal(0, 0.01, codec.shape)
    edited = codec.replace_label(3 * codec.encode(TREE) + noise, (2,), "new")
    np.testing.assert_allclose(
        edited, 3 * codec.encode(Tree("S", [A, B, "new"])) + noise, atol=2e-3
    )


def test_edits_that_cannot_be_made():
    codec = ctpr.Codec.fit([TREE])
    with pytest.raises(StructureError, match="empty"):
        codec.replace_label(codec.encode(TREE), (5,), "a")
    with pytest.raises(StructureError, match="root"):
        codec.remove_subtree(codec.encode(TREE), ())
    with pytest.raises(TensorError, match="does not decode"):
        codec.remove_subtree(np.random.default_rng(0).normal(0, 0.02, codec.shape), (0,))
    graphs = ctpr.Codec.fit([nx.path_graph(2)], "graph")
    with pytest.raises(StructureError, match="no subtrees"):
        graphs.remove_subtree(graphs.encode(nx.path_graph(2)), (0,))
