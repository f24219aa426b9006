import io
import re

import networkx as nx
import numpy as np
import pytest

import ctpr
from ctpr.errors import StructureError, TensorError
from ctpr_plugins.sequences import Sequences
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


class Shouted(Sequences):
    name = "shouted"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"labeler": "from-right"},
        {"labeler": "from-right", "structure": Shouted()},
        {"labeler": "repr"},
        {"roles": "orthogonal"},
    ],
)
@pytest.mark.parametrize("items", [["a", 7, "c"], ["a", ""], []])
def test_an_index_means_what_it_does_in_a_list(options, items):
    options = {"structure": "sequence", "filler_dim": 48, "role_dim": 48} | options
    codec = ctpr.Codec.fit([["a", 7, "c", "x"]], **options)
    tensor = codec.encode(items)
    for index in np.arange(-len(items), len(items)):
        assert codec.query(tensor, index).label == items[index]
        assert codec.query(tensor, str(index), exact=False).label == items[index]
        changed = list(items)
        changed[index] = "x"
        for edit in (codec.replace_label, codec.replace_subtree):
            assert np.array_equal(edit(tensor, index, "x"), codec.encode(changed))
        del changed[index]
        assert np.array_equal(codec.remove_subtree(tensor, index), codec.encode(changed))
    for index in (len(items), -len(items) - 1)[: 1 if "roles" in options else 2]:
        assert codec.query(tensor, index).empty
        for edit in (codec.replace_label, codec.replace_subtree):
            with pytest.raises(StructureError, match=f"position {index} is empty"):
                edit(tensor, index, "x")


PARSE = "1\tRain\t_\tNOUN\t_\t_\t2\tnsubj\t_\t_\n2\tfell\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n"


def fitted(structure, labeler=None):
    values = {"json": {"city": "Oslo", "n": [1]}, "graph": nx.path_graph(["a", "b"])}
    values["record"] = values["json"] | {"-1": 5}
    values["arcs"] = values["dependency"] = next(iter(ctpr.read(io.StringIO(PARSE), "conllu")))
    value = values.get(structure, Tree("S", [A, B]))
    codec = ctpr.Codec.fit([value], structure, 32, 64, labeler=labeler)
    return codec, codec.encode(value)


@pytest.mark.parametrize(
    ("structure", "labeler", "positions"),
    [
        ("tree", None, [(-1,), (0.0,)]),
        ("tree", "fixed-width", [(-1,), (0, -1)]),
        ("tree", "repr", [(-1,), -1, 0]),
        ("binary-tree", "repr", [(-1,)]),
        ("json", "repr", [(3, -1)]),
        ("spans", None, [-1, (0, -1), (0, 1, -1), (0,), 1.0]),
        ("arcs", None, [-1, (-1, "upos"), (1, "UPOS")]),
        ("dependency", None, [(-1, 0), (0, -1), 0]),
        ("graph", None, [-1, 0]),
        ("record", None, [("n", -1), "n.-1", "n[-1]"]),
    ],
)
def test_what_no_value_can_fill_is_refused_and_not_empty(structure, labeler, positions):
    codec, tensor = fitted(structure, labeler)
    for at in positions:
        for call, more in [
            (codec.query, [True]),
            (codec.query, [False]),
            (codec.replace_label, ["a"]),
            (codec.remove_subtree, []),
            (codec.part, []),
        ]:
            with pytest.raises(StructureError, match=r"not a position|from 0 up"):
                call(tensor, at, *more)


@pytest.mark.parametrize(
    ("structure", "position", "label"),
    [
        ("spans", np.int64(1), "b"),
        ("spans", (0, 2, 0), "S"),
        ("arcs", (np.int64(1), "upos"), "NOUN"),
        ("dependency", (np.int64(1), 0), "fell"),
        ("record", "-1", 5),
    ],
)
def test_other_spellings_of_a_position(structure, position, label):
    codec, tensor = fitted(structure)
    assert codec.query(tensor, position).label == label
    assert codec.query(tensor, position, exact=False).label == label


@pytest.mark.parametrize(
    ("structure", "position", "label", "advice"),
    [
        ("json", (1,), "Rome", """did you mean '"Rome"'?"""),
        ("json", (3, 0), 2, "there is written '1'"),
        ("json", (3,), "1", "there is written '[]'"),
        ("dependency", (0, 1), "VERB", "there is written 'upos=NOUN'"),
        ("graph", (0,), "b c", """there is written "'a'\""""),
    ],
)
def test_a_label_in_the_wrong_form_is_told_the_right_one(structure, position, label, advice):
    codec, tensor = fitted(structure)
    with pytest.raises(StructureError, match=re.escape(advice)):
        codec.replace_label(tensor, position, label)
