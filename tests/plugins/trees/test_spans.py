import itertools
import random

import numpy as np
import pytest

import ctpr
from ctpr.kit import LimitError, StructureError, limits
from ctpr_plugins.trees import Tree
from ctpr_plugins.trees.spans import Spans, best_nested

SPANS = Spans()
TAGGED = Tree.fromstring("(S (NP (DT the) (NN tide)) (VP (VBD rose)) (. .))")
ODD = [
    "(S (S (S (VP (VP go)))))",
    "(S (NP PRP) (VP VBD (NP DT NN)) .)",
    "(S (NP-SBJ (-NONE- *T*-1)) (VP (VB go)))",
    "(NN NN)",
    "(A " * 30 + "a b" + ")" * 30,
]


def readings_of(tree, changed=()):
    placed = dict(SPANS.place(tree))
    readings = {p: (placed.get(p, "Z"), float(p in placed)) for p in SPANS.candidates(placed)}
    return readings | dict(changed)


def chosen(readings):
    return SPANS.assemble(SPANS.choose(readings))


def test_a_bracket_stands_at_its_words_and_its_height():
    placed = dict(SPANS.place(Tree.fromstring("(S (NP (PRP it)) rose)")))
    assert placed == {0: "it", 1: "rose", (0, 1): "PRP", (0, 1, 1): "NP", (0, 2): "S"}
    assert [SPANS.anchors(p) for p in [1, (0, 1, 1), (0, 2)]] == [(), (0, 0), (0, 1)]
    assert len(set(map(SPANS.kind, placed))) == 4


@pytest.mark.parametrize("text", ODD)
def test_chains_bare_words_and_traces_come_back(text):
    tree = Tree.fromstring(text)
    codec = ctpr.Codec.fit([tree], "spans", filler_dim=32, role_dim=128)
    result = codec.decode(codec.encode(tree.to_nltk()))
    assert result.verified
    assert result.value == tree == chosen(readings_of(tree))


@pytest.mark.parametrize("tree", [Tree("S", [Tree("NP")]), Tree("S", ["a", Tree("NP")])])
def test_an_empty_constituent_is_refused(tree):
    with pytest.raises(StructureError, match=r"empty.*`tree`"):
        ctpr.Codec.fit([tree], "spans")


@pytest.mark.slow
def test_the_most_words_come_back_and_one_more_is_refused():
    tree = Tree("S", [Tree("W", [f"w{n % 50}"]) for n in range(limits.MAX_WORDS)])
    codec = ctpr.Codec.fit([tree], "spans", filler_dim=64, role_dim=512)
    assert codec.decode(codec.encode(tree)).value == tree
    with pytest.raises(LimitError, match=r"300 words.*`tree`"):
        codec.encode(Tree("S", [*tree.children, "w1"]))


@pytest.mark.parametrize(
    "placed",
    [
        {},
        {0: "a"},
        {0: "a", 2: "b", (0, 2): "S"},
        {0: "a", (0, 2): "S"},
        {0: "a", 1: "b", (0, 1): "S"},
        {0: "a", 1: "b", 2: "c", (0, 2): "A", (1, 3): "B", (0, 3): "S"},
    ],
)
def test_bindings_that_make_no_tree_are_refused(placed):
    with pytest.raises(StructureError):
        SPANS.assemble(placed)


def test_the_chart_finds_what_trying_every_set_finds():
    def nested(spans):
        return not any(a < c < b < d for (a, b), (c, d) in itertools.permutations(spans, 2))

    chance = random.Random(0)
    for _ in range(50):
        spans = chance.sample(list(itertools.combinations(range(8), 2)), 7)
        gains = {span: chance.random() for span in spans}
        sets = (some for n in range(8) for some in itertools.combinations(spans, n))
        best = max(filter(nested, sets), key=lambda some: sum(map(gains.get, some)))
        assert set(best_nested(gains)) == set(best)


def test_any_readings_give_a_tree_over_the_words():
    chance = random.Random(0)
    for _ in range(100):
        readings = {p: (chance.choice(["A", ""]), chance.random()) for p in readings_of(TAGGED)}
        assert chosen(readings).words()
        readings = {p: reading for p, reading in readings.items() if isinstance(p, tuple)}
        given = {index: (word, 1.0) for index, word in enumerate(TAGGED.words())}
        assert chosen(readings | given).words() == TAGGED.words()


def test_a_gap_among_the_words_is_filled_and_a_stray_word_is_dropped():
    assert chosen(readings_of(TAGGED, {1: ("tide", 0.1), 12: ("stray", 0.6)})) == TAGGED


def test_a_doubtful_tag_stays_only_among_tags():
    assert chosen(readings_of(TAGGED, {(1, 2): ("NN", 0.3)})) == TAGGED
    bare = TAGGED.with_tags_as_words()
    assert chosen(readings_of(bare, {(1, 2): ("NP", 0.3)})) == bare


def test_predictions_decode_to_trees():
    codec = ctpr.Codec.fit([TAGGED], "spans", filler_dim=32, role_dim=128)
    tensor, words = codec.encode(TAGGED), TAGGED.words()
    noisy = tensor + np.random.default_rng(0).normal(0, 0.5 * tensor.std(), tensor.shape)
    assert codec.decode(noisy).value == codec.decode(noisy, words=words).value == TAGGED
    assert codec.decode(0 * tensor, words=words).value.words() == words
    assert codec.decode(0 * tensor).value.words()


def test_positions_as_typed():
    typed = ["3", "0,2", "(0, 2, 1)", "0.2.0"]
    assert list(map(SPANS.parse_position, typed)) == [3, (0, 2), (0, 2, 1), (0, 2)]
    with pytest.raises(StructureError, match="a span"):
        SPANS.parse_position("root")


def test_a_tree_of_traces_comes_back_as_its_root(cli, save, tmp_path):
    path = save("a.mrg", f"{TAGGED}\n(S (-NONE- *))\n")
    options = ["--structure", "spans", "--format", "ptb:strip_traces"]
    cli("encode", path, *options, "-o", tmp_path / "a.npy")
    assert cli("decode", tmp_path / "a.npy").stdout == f"{TAGGED}\n(S )\n"
    assert chosen(readings_of(Tree("S"))) == Tree("S")
    assert chosen(readings_of(TAGGED, {(0, 0): ("S", 0.9)})) == TAGGED


@pytest.mark.parametrize("words", [["a"], ["a", "b", "a"]])
def test_words_alone_get_the_commonest_root(words):
    texts = ["(TOP (S (NP a b) (NP a (NP b a))))"] * 2 + ["(NP (N a))"]
    codec = ctpr.Codec.fit(map(Tree.fromstring, texts), "spans", 32, 128)
    tensor = codec.encode_symbols([(word, index) for index, word in enumerate(words)])
    for given, scale in [(None, 1), (words, 1), (words, 0)]:
        assert codec.decode(scale * tensor, words=given).value == Tree("TOP", words)
    weak = tensor + 0.4 * (codec.encode(Tree("NP" if words[1:] else "N", words)) - tensor)
    assert codec.decode(weak, words=words).value.label != "TOP"


def test_a_bracket_stays_when_its_label_is_hedged():
    trees = [Tree.fromstring(f"(S ({label} a b) c)") for label in "ABC"]
    codec = ctpr.Codec.fit(trees, "spans", 128, 128)
    hedged = np.tensordot([0.4, 0.35, 0.25], codec.encode_batch(trees), 1)
    assert codec.decode(hedged, words=list("abc")).value == trees[0]


def test_a_lone_words_intrusion_is_no_root(trees):
    codec = ctpr.Codec.fit(trees, "spans")
    assert codec.decode(codec.encode_symbols([("The", 0)])).value == Tree("S", ["The"])
