"""`join` and `part` on tensors are the same as on values, under every role scheme."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr import testing
from ctpr.errors import StructureError, TensorError
from ctpr.kit import bindings
from ctpr_plugins.trees import Tree

SCHEMES = ["hashed", "composed", "orthogonal"]
PHRASES = testing.values("tree").filter(lambda tree: tree.children)


@pytest.mark.slow
@pytest.mark.parametrize("roles", SCHEMES)
@given(testing.labels(), st.lists(PHRASES | st.sampled_from(["a", "b"]), max_size=3))
def test_join(roles, label, children):
    whole = Tree(label, children)
    parts = [Tree(child) if isinstance(child, str) else child for child in children]
    codec = ctpr.Codec.fit([whole, *parts], "tree", 32, 160, roles=roles)
    assert np.array_equal(codec.join(label, codec.encode_batch(parts)), codec.encode(whole))


@pytest.mark.slow
@pytest.mark.parametrize("roles", SCHEMES)
@given(testing.values("tree"), st.data())
def test_part(roles, tree, data):
    nodes = [((), tree)]
    for path, node in nodes:
        if isinstance(node, Tree):
            nodes += [((*path, index), child) for index, child in enumerate(node.children)]
    path, node = data.draw(st.sampled_from(nodes))
    part = node if isinstance(node, Tree) else Tree(node)
    codec = ctpr.Codec.fit([tree, part], "tree", 32, 160, roles=roles)
    if path and node == Tree(part.label) and part.label:
        with pytest.raises(StructureError, match="tensor of the word"):
            codec.part(codec.encode(tree), path)
    else:
        assert np.array_equal(codec.part(codec.encode(tree), path), codec.encode(part))


@pytest.mark.parametrize("structure", ["tree", "binary-tree"])
def test_an_empty_constituent_is_not_taken_for_a_word(structure):
    tree = Tree.fromstring("(S (NP ) a)")
    codec = ctpr.Codec.fit([tree], structure, 16, 32)
    tensor = codec.encode(tree)
    with pytest.raises(StructureError, match=r"\(0,\) is empty.*the word 'NP'.*replace_subtree"):
        codec.part(tensor, (0,))
    words = codec.join("S", [codec.part(tensor, (1,))] * 2)
    assert np.array_equal(codec.replace_subtree(words, (0,), Tree("NP")), tensor)


@pytest.mark.parametrize("roles", ["hashed", "recursive"])
def test_a_node_is_the_join_of_its_parts(roles):
    tree = Tree("S", [Tree("A", ["a", "b"]), "c"])
    codec = ctpr.Codec.fit([tree], "binary-tree", roles=roles)
    tensor = codec.encode(tree)
    assert np.array_equal(codec.join("S", [codec.part(3 * tensor, f"{i}") for i in (0, 1)]), tensor)


def test_nested_values():
    value = {"a": [1, 2], "b": None}
    codec = ctpr.Codec.fit([value], "json")
    parts = [
        codec.part(codec.encode(value), at)
        for at, _ in bindings(codec.structure, [("", 1), ("", 2), ("", 0)])
    ]
    assert codec.decode(codec.join("[]", parts)).value == [value, "a", [1, 2]]
    with pytest.raises(StructureError, match="cannot have these children"):
        codec.join("1", parts)
    with pytest.raises(StructureError, match="string keys"):
        codec.join("{}", codec.encode_batch([1, 2]))


def test_what_cannot_be_done(codec, trees):
    with pytest.raises(StructureError, match="empty"):
        codec.part(codec.encode(trees[1]), (7,))
    small = ctpr.Codec.fit([["a", "b", "c"]], "sequence", 48, 16)
    with pytest.raises(StructureError, match="no subtrees"):
        small.join("a", [small.encode(["a"])])
    with pytest.raises(TensorError, match="does not decode"):
        codec.join("S", [np.zeros(codec.shape)])
