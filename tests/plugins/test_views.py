"""Labelers that bind only the words of a tree or a parse."""

import json
import pickle

import attrs
import conllu
import numpy as np
import pytest

import ctpr
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import PluginError
from ctpr_plugins.trees import Tree, Trees

WORDS = ["the", "tide", "turned"]
TREE = Tree.fromstring("(S (NP (DT the) (NN tide)) (VP turned))")
ROWS = """1 the _ DET _ _ 2 det _ _
2 tide _ NOUN _ _ 3 nsubj _ _
3 turned _ VERB _ _ 0 root _ _
"""


def parse(rows):
    return conllu.parse(rows.replace(" ", "\t"))[0]


VALUES = dict.fromkeys(["tree", "binary-tree", "spans"], TREE)
VALUES |= dict.fromkeys(["dependency", "arcs"], parse(ROWS))
LINEAR = {
    "from-left": ["0", "1", "2"],
    "from-right": ["-3", "-2", "-1"],
    "bidirectional": ["0,2", "1,1", "2,0"],
    "wickel": ['[null, "tide"]', '["the", "turned"]', '["tide", null]'],
    "word-bag": ["", "", ""],
}
CASES = [
    *((structure, labeler, roles) for structure in VALUES for labeler, roles in LINEAR.items()),
    ("tree", "word-path", ["0.0.0", "0.1.0", "1.0"]),
    ("dependency", "parent", ["^tide", "^turned", ""]),
    ("arcs", "parent", ["^tide", "^turned", ""]),
]


def named(scheme, value):
    symbols = flatten(scheme.structure, value)
    return list(zip(scheme.role_names(symbols), [s[0] for s in symbols], strict=True))


@pytest.mark.parametrize(("structure", "labeler", "roles"), CASES)
def test_only_the_words_are_bound(structure, labeler, roles, tmp_path):
    value = VALUES[structure]
    codec = ctpr.Codec.fit([value], structure, 8, 8, labeler=labeler)
    assert sorted(named(codec.scheme, value)) == sorted(zip(roles, WORDS, strict=True))
    assert codec.structure.build(flatten(codec.structure, value)) == WORDS
    total = np.array([codec.filler(word) for word in WORDS]).T @ ctpr.embed(roles, 8)
    codec.save(tmp_path / "codec.json")
    for each in (ctpr.Codec.load(tmp_path / "codec.json"), pickle.loads(pickle.dumps(codec))):
        assert each == codec
        np.testing.assert_allclose(each.encode(value), total, atol=1e-6)
        with pytest.raises(ctpr.CtprError, match="not decoded"):
            each.decode(total)


@pytest.mark.parametrize("labeler", [*LINEAR, "word-path"])
def test_a_tree_without_words_is_all_zeros(labeler):
    codec = ctpr.Codec.fit([TREE], labeler=labeler)
    assert not codec.encode_batch([Tree.fromstring("(S (NP ))")]).any()


def test_parent_passes_over_what_is_no_word():
    rows = "1-2 t'tide _ _ _ _ _ _ _ _\n" + ROWS.replace("_ 2 det", "_ _ det")
    scheme = Scheme.choose(structure="dependency", labeler="parent")
    assert named(scheme, parse(rows)) == [("", "the"), ("^turned", "tide"), ("", "turned")]


@attrs.frozen
class Backwards(Trees):
    """An outsider's, with a setting, and with words that are read against its preorder."""

    name = "backwards"
    size: int = 1

    def words_in_preorder(self, words):
        return list(words)[::-1]


def test_an_outside_structure_keeps_its_order_and_settings(tmp_path):
    codec = ctpr.Codec.fit([TREE], Backwards(2), labeler="from-left")
    assert [word for _, word in named(codec.scheme, TREE)] == WORDS[::-1]
    codec.save(path := tmp_path / "codec.json")
    assert json.loads(path.read_text())["structure"] == "backwards:size=2"
    assert ctpr.Codec.load(path, structure=Backwards(2)) == codec
    assert ctpr.Codec.fit([TREE], codec.structure, labeler="from-left") == codec
    with pytest.raises(PluginError, match="size=2"):
        ctpr.Codec.load(path, structure=Backwards(3))


@pytest.mark.parametrize(
    ("structure", "labeler", "cause"),
    [
        ("graph", "from-left", "needs words"),
        ("pairs", "wickel", "needs words"),
        ("json", "word-path", "needs words"),
        ("dependency", "word-path", "needs paths"),
        ("tree", "pairs", "for the structure pairs"),
    ],
)
def test_what_does_not_suit_is_refused(structure, labeler, cause):
    with pytest.raises(PluginError, match=cause):
        Scheme.choose(structure=structure, labeler=labeler)


@pytest.mark.parametrize("structure", ["sequence", "tree"])
@pytest.mark.parametrize(
    ("labeler", "read", "words"),
    [
        ("from-left", {"10": "c", "0": "a", "2": "b"}, "abc"),
        ("from-right", {"-10": "a", "-1": "c", "-2": "b"}, "abc"),
        ("bidirectional", {"2,0": "c", "0,1": "stray", "0,2": "a"}, "ac"),
        ("bidirectional", {}, ""),
    ],
)
def test_restore_closes_gaps_and_drops_strays(structure, labeler, read, words):
    scheme = Scheme.choose(structure=structure, labeler=labeler)
    assert scheme.structure.build(scheme.labeler.restore(list(read.items()))) == list(words)


def test_from_the_command_line(cli, sample, tmp_path):
    store = tmp_path / "store"
    cli("encode", sample, "--labeler", "from-left", "-o", store)
    cli("similar", store, 0)
    for command in (
        ["decode", store],
        ["show", store, 0],
        ["plan", sample, "--labeler", "from-left"],
    ):
        assert "not decoded" in cli(*command, status=2).stderr
