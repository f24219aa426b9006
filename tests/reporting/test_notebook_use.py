"""Single trees and pictures, as a notebook uses them."""

import io
import pickle
import random
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import attrs
import numpy as np
import pytest

import ctpr
from ctpr.decoding.results import Result
from ctpr.errors import InputError, StructureError
from ctpr_plugins.trees import Tree

TEXT = "(S (NP rain) (VP fell))"
TREE = Tree("S", [Tree("NP", ["rain"]), Tree("VP", ["fell"])])
SVG = "{http://www.w3.org/2000/svg}"


def test_fromstring_takes_exactly_one_tree():
    assert Tree.fromstring(f"\ufeff( {TEXT}\r\n)\r\n") == TREE
    assert Tree.fromstring(r"(A \()", escapes=True) == Tree("A", ["("])
    for text, cause in [(" ", "no tree"), (TEXT * 2, "more than one"), ("(A", "never"), (1, "str")]:
        with pytest.raises(InputError, match=cause):
            Tree.fromstring(text)


def test_a_tree_takes_an_index_and_stays_one_value():
    assert (TREE[1], TREE[1, 0], TREE[-2, -1], TREE[()]) == (TREE.children[1], "fell", "rain", TREE)
    for where in [2, -3, (0, 0, 0)]:
        with pytest.raises(IndexError):
            TREE[where]
    assert Tree("A")
    assert not isinstance(TREE, Iterable)
    assert np.array([TREE, TREE]).shape == (2,)
    for use in [list, len, random.choice]:
        with pytest.raises(TypeError):
            use(TREE)


def test_text_in_place_of_a_tree_gets_advice():
    for value, advice in [(TEXT, "fromstring"), ("a.mrg", "ctpr.read"), (Path("a"), "ctpr.read")]:
        with pytest.raises(StructureError, match=advice):
            ctpr.write([value], io.StringIO(), "ptb")


def test_drawn_labels_stay_text():
    tree = Tree("<b>&", ["\0\ud800\uffff", "日本"])
    texts = ElementTree.fromstring(tree._repr_svg_().encode()).iter(f"{SVG}text")
    assert [text.text for text in texts] == ["<b>&", r"\x00\ud800\uffff", "日本"]


def test_a_huge_tree_has_a_small_picture():
    deep = TREE
    for _ in range(5000):
        deep = Tree("A" * 1000, [deep])
    for tree in [deep, Tree("A", ["b"] * 5000)]:
        assert "the first 400 nodes" in tree._repr_svg_()
        assert len(tree._repr_svg_()) < 100_000


def test_a_result_marks_its_doubts_in_the_tree():
    codec = ctpr.Codec.fit([TREE])
    result = codec.decode(codec.encode(TREE))
    assert "<p>verified</p><svg" in result._repr_html_()
    object.__setattr__(result, "confidence", (1, 1, 0.25, 1, 1))
    [mark] = ElementTree.fromstring(result._repr_html_()).iter(f"{SVG}g")
    assert list(mark.itertext()) == ["confidence 0.25", "rain"]


def test_a_result_is_pickled_as_its_fields_alone():
    codec = ctpr.Codec.fit([TREE])
    result = codec.decode(codec.encode(TREE))
    assert pickle.dumps(result) == pickle.dumps(attrs.evolve(result))
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_result_without_a_value_lists_its_symbols():
    result = Result(None, False, 2.0, (("<i>\ud800", 1), ("b", 0)), (0.1, 1.0))
    page = ElementTree.fromstring(result._repr_html_().encode())
    assert [mark.text for mark in page.iter("mark")] == [r"<i>\ud800"]
    assert "unverified" in "".join(page.itertext())
