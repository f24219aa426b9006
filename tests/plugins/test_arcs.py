import itertools

import numpy as np
import pytest

import ctpr
from ctpr.kit import LimitError, StructureError, limits
from ctpr_plugins.dependencies.arcs import Arcs
from ctpr_plugins.dependencies.rows import BLANK, COLUMNS, faults, to_rows, to_sentence
from ctpr_plugins.dependencies.spanning import best_heads

ARCS = Arcs()


def rows_with(heads):
    return [
        dict.fromkeys(COLUMNS, BLANK)
        | {"id": str(n), "form": f"w{n % 50}", "upos": "X", "head": str(head)}
        | {"deprel": "obj" if head else "root"}
        for n, head in enumerate(heads, 1)
    ]


def parse(*heads):
    return to_sentence(rows_with(heads))


def test_a_relation_stands_at_its_dependent_and_head():
    placed = dict(ARCS.place(parse(2, 0)))
    tags = {(1, "upos"): "X", (2, "upos"): "X"}
    assert placed == {1: "w1", 2: "w2", (1, 2): "obj", (2, 0): "root"} | tags
    assert [ARCS.anchors(p) for p in [1, (1, "upos"), (1, 2), (2, 0)]] == [(), (0,), (0, 1), (1,)]


@pytest.mark.parametrize("heads", [(0,), (3, 4, 0, 3), (2, "_", 0)])
def test_a_parse_fills_one_position_of_each_group(heads):
    placed = dict(ARCS.place(parse(*heads)))
    groups = {ARCS.group(p) for p in ARCS.candidates(placed) if ARCS.anchors(p)}
    filled = [ARCS.group(p) for p in placed if ARCS.anchors(p)]
    assert len(filled) == len(groups) and set(filled) == groups


@pytest.mark.parametrize("heads", [(0,), (3, 4, 0, 3), (0, 0, 2), ("_", "_"), (2, "_", 0)])
def test_crossing_arcs_several_roots_and_blank_heads_come_back(heads):
    codec = ctpr.Codec.fit([parse(*heads)], "arcs", filler_dim=32, role_dim=128)
    result = codec.decode(codec.encode(parse(*heads)))
    assert result.verified
    assert result.value == parse(*heads)


def test_what_would_not_come_back_is_refused():
    first, second = rows_with([0, 1])
    with pytest.raises(StructureError, match=r"no LEMMA.*row 2.*`dependency`"):
        ctpr.Codec.fit([to_sentence([first, second | {"lemma": "be"}])], "arcs")
    token = dict.fromkeys(COLUMNS, BLANK) | {"id": "1-2"}
    with pytest.raises(StructureError, match="no multiword token"):
        ctpr.Codec.fit([to_sentence([token, first, second])], "arcs")
    assert len(dict(ARCS.place(parse(*range(limits.MAX_WORDS))))) == 3 * limits.MAX_WORDS
    with pytest.raises(LimitError, match="300 words"):
        ctpr.Codec.fit([parse(*range(limits.MAX_WORDS + 1))], "arcs")


@pytest.mark.parametrize("words", [1, 2, 4])
def test_the_best_heads_are_those_found_by_trying_every_tree(words):
    trees = [
        heads
        for heads in itertools.product(range(words + 1), repeat=words)
        if heads.count(0) == 1 and not any(faults(rows_with(heads)))
    ]
    for chances in np.random.default_rng(0).random((100, words, words + 1)):
        best = max(trees, key=lambda heads: chances[range(words), heads].sum())
        assert tuple(best_heads(chances)) == best


@pytest.mark.parametrize("structure", ["arcs", pytest.param("dependency", marks=pytest.mark.slow)])
@pytest.mark.parametrize("words", [None, ["w1", "w2", "w3", "w4"]])
def test_a_guess_has_one_root_and_no_other_word_has_its_relation(structure, words):
    parses = [parse(0, 1, 2, 3), parse(2, 0, 2, 2), parse(4, 4, 4, 0)]
    codec = ctpr.Codec.fit(parses, structure, filler_dim=16, role_dim=64)
    tensors, random = codec.encode_batch(parses), np.random.default_rng(0)
    for scale in [0, 0.3, 1, 1, 1, 2, 2]:
        blend = np.tensordot(random.dirichlet([3, 3, 3]), tensors, 1)
        noise = random.normal(0, tensors.std(), blend.shape)
        rows = to_rows(codec.decode(scale * (blend + noise), words=words).value)
        assert [row["deprel"] for row in rows if row["head"] == "0"] == ["root"]
        assert [row["deprel"] for row in rows].count("root") == 1
        assert not words or [row["form"] for row in rows] == words


def test_a_misplaced_relation_is_mended_and_a_treebanks_spelling_stays():
    readings = {1: ("a", 1), 2: ("b", 1), (1, 0): ("ROOT", 0.9), (2, 1): ("ROOT", 0.9)}
    assert [t["deprel"] for t in ARCS.assemble(ARCS.choose(readings))] == ["ROOT", "dep"]


def test_positions_as_typed():
    typed = ["3", "2,0", "2,upos", "(2, 'upos')"]
    assert list(map(ARCS.parse_position, typed)) == [3, (2, 0), (2, "upos"), (2, "upos")]
    with pytest.raises(StructureError, match="a word's number"):
        ARCS.parse_position("root")


@pytest.mark.parametrize("words", [None, ["w1", "w2", "w3"]])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_sure_prediction_of_a_cycle_or_of_two_roots_gives_a_tree(words, noise):
    parses = [parse(0, 3, 1), parse(0, 1, 2), parse(0, 1, 1), parse(0, 0, 1)]
    codec = ctpr.Codec.fit(parses, "arcs", filler_dim=32, role_dim=128)
    one, other, common, two_roots = codec.encode_batch(parses)
    added = np.random.default_rng(0).normal(0, noise * one.std(), one.shape)
    for tensor in [one + other - common, *[two_roots] * (noise > 0)]:
        rows = to_rows(codec.decode(tensor + added, words=words).value)
        assert [row["deprel"] for row in rows if row["head"] == "0"] == ["root"]
