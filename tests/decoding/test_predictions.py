"""Decoding what a network might put out, with and without its words."""

import pickle

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr import testing
from ctpr.decoding.methods import auto
from ctpr.decoding.model.grammar import PositionTree, pass_down, pass_up
from ctpr.errors import StructureError
from ctpr_plugins.paths import CHILD, NestedStructure
from ctpr_plugins.trees import Tree


def with_junk(codec, tree):
    """The encoding, and what a loss that ignores absent positions might leave at them."""
    elsewhere = [(3,), (4,), (5,), (3, 0), (4, 0), (0, 3), (1, 3), (0, 4)]
    return codec.encode(tree) + 2 * np.outer(codec.filler("NP", 3), sum(map(codec.role, elsewhere)))


def hedged(codec, *weighted):
    return sum(weight * codec.encode(value) for weight, value in weighted)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1e-9, 0.03, 1, 1.6, 400])
def test_what_lies_at_absent_positions_is_ignored(codec, trees, scale):
    result = codec.decode(scale * with_junk(codec, trees[1]))
    assert (result.value, result.verified) == (trees[1], False)
    assert min(result.confidence) > 0.5


def test_a_guess_is_sound(trees):
    codec = ctpr.Codec.fit(trees, filler_dim=48, role_dim=96)
    seen = {(label, marks & CHILD) for label, marks in codec.vocabulary.counts}
    random = np.random.default_rng(0)
    unsound = codec.encode(Tree("ferry", ["S", Tree("dawn", ["NP"])]))
    for _ in range(12):
        blend = hedged(
            codec, *zip(random.uniform(size=4), random.choice(trees[:9], 4), strict=True)
        )
        result = codec.decode(blend + 0.7 * unsound)
        assert {(label, marks & CHILD) for label, marks in result.symbols} <= seen


def test_a_close_fit_outweighs_the_counts(codec):
    odd = Tree("ferry", ["S", Tree("dawn", ["NP"])])
    nearly = codec.encode(odd) + 0.1 * np.outer(codec.filler("NP", 3), codec.role((0,)))
    assert codec.decode(nearly).value == odd


def sentence(random):
    def phrase():
        noun = Tree("N", [f"w{random.integers(3000) if random.random() < 0.6 else 0}"])
        return Tree("NP", [Tree("D", ["the"]), noun])

    verb = Tree("VP", [Tree("V", ["saw"]), phrase(), Tree("PP", [Tree("P", ["in"]), phrase()])])
    return Tree("S", [phrase(), verb, Tree(".", ["."])])


def mirrored(tree):
    return tree if isinstance(tree, str) else Tree(tree.label, map(mirrored, tree.children[::-1]))


@pytest.fixture(scope="module")
def bank():
    random = np.random.default_rng(0)
    trees = [sentence(random) for _ in range(2000)]
    return ctpr.Codec.fit(trees), trees


@pytest.mark.slow
@pytest.mark.parametrize("change", [lambda tree: tree, mirrored])
@pytest.mark.parametrize("damage", [0, 0.1])
def test_clear_votes_bring_back_rare_words_and_unseen_pairs(bank, change, damage):
    codec, trees = bank
    wanted = [change(tree) for tree in trees[-10:]]
    tensors = codec.encode_batch(wanted) + damage * codec.encode_batch(trees[:10])
    assert [result.value for result in codec.decode_batch(tensors, "prediction")] == wanted


def test_a_label_may_gain_a_free_mark():
    codec = ctpr.Codec.fit([["a", "b", "c"]], "sequence")
    tensor = hedged(codec, (0.8, ["c", "b", "a"]), (0.2, ["a", "b", "c"]))
    assert codec.decode(tensor).value == ["c", "b", "a"]


def test_a_prediction_is_not_sent_to_the_slow_decoder(codec, trees, monkeypatch):
    monkeypatch.setattr(auto, "persist", lambda *_, **__: pytest.fail("it was"))
    assert codec.decode(hedged(codec, (0.65, trees[0]), (0.35, trees[2]))).value == trees[0]


@pytest.mark.parametrize("loudness", [2, 2.7])
def test_a_noisy_tensor_stops_soon_after_the_answer(codec, trees, loudness):
    tensor, left = codec.encode(trees[-1]), []
    tensor += np.random.default_rng(0).normal(0, loudness * tensor.std(), codec.shape)

    class Watched:
        name = "watched"

        def decode(self, searches):
            whole = searches[0].budget().left
            ctpr.plugin.registry.resolve("decoder", "auto").decode(searches)
            left.append(searches[0].budget().left / whole)

    assert codec.decode(tensor, Watched()).value == trees[-1]
    assert left[0] > 0.95


def test_a_missed_mark_is_not_taken_for_noise():
    value = ["a", "b", "a", "b", "b"]
    codec = ctpr.Codec.fit([value], "sequence")
    stop = np.outer(codec.filler("a") - codec.filler("a", 1), codec.role(2))
    noise = np.random.default_rng(0).normal(0, 0.15, codec.shape)
    assert len(codec.decode(codec.encode(value) + 0.62 * stop + noise).value) == len(value)


def test_pairs_decide_where_the_tensor_does_not():
    values = [["a", "x"]] * 5 + [["b", "y"]] * 9
    codec = ctpr.Codec.fit(values, "sequence")
    even = hedged(codec, (0.5, ["a", "x"]), (0.5, ["a", "y"]))
    assert codec.decode(even).value == ["a", "x"]
    without = attrs.evolve(codec.vocabulary, pairs=None)
    assert ctpr.Codec(attrs.evolve(codec.scheme, vocabulary=without)).decode(even).value[1] == "y"


def test_pairs_keep_a_few_hundred_classes(tmp_path):
    random = np.random.default_rng(0)
    values = [[f"w{n}" for n in random.zipf(1.2, 9)] for _ in range(1500)]
    codec = ctpr.Codec.fit(values[:1000], "sequence").extend(values[1000:])
    pairs = codec.vocabulary.pairs
    assert len(codec.vocabulary) > 2000 and len(set(pairs.classes.values())) < 330
    assert sum(pairs.counts.values()) == 9 * 1500
    codec.save(tmp_path / "codec.json")
    assert ctpr.Codec.load(tmp_path / "codec.json").vocabulary.pairs == pairs


def test_messages_give_the_exact_posterior():
    codec = ctpr.Codec.fit([["a", "b"], ["a"], ["b", "b", "a"]], "sequence")
    grammar = codec._tables.lexicon.grammar
    odds = np.random.default_rng(0).uniform(0.1, 3, (2, len(grammar.marks)))
    possible = np.array([[True], [False]])
    tree = PositionTree(np.arange(2), np.zeros(2, int), np.zeros(2, int), np.arange(2), possible)
    posterior = pass_down(grammar, tree, pass_up(grammar, tree, odds, np.zeros(2)))
    opens = grammar.has_mark[0]
    alone = grammar.root * odds[0] * ~opens
    both = (grammar.root * odds[0] * opens)[:, None] * grammar.transitions[0] * odds[1] * ~opens
    expected = np.array([alone + both.sum(axis=1), both.sum(axis=0)]) / (alone.sum() + both.sum())
    np.testing.assert_allclose(posterior, expected, atol=1e-6)


WORDS = st.lists(testing.labels().filter(bool), min_size=1, max_size=9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("structure", "options"),
    [
        ("tree", {}),
        ("tree", {"open_vocabulary": True}),
        ("binary-tree", {}),
        ("sequence", {}),
        ("sequence", {"labeler": "from-right"}),
        ("dependency", {}),
    ],
)
@given(data=st.data(), words=WORDS, scale=st.sampled_from([0, 1, 0.3]))
def test_the_result_has_the_words_whatever_the_tensor(structure, options, data, words, scale):
    value = data.draw(testing.values(structure))
    known = [value, Tree("S", [Tree("A", ["a", "b"]), Tree("B", ["c"])])]
    codec = ctpr.Codec.fit(known if "tree" in structure else [value], structure, 48, 96, **options)
    result = codec.decode(scale * codec.encode(value), effort=0.01, words=words)
    if structure == "dependency":
        assert [token["form"] for token in result.value] == words
    else:
        assert (result.value.words() if "tree" in structure else result.value) == words
    assert len(result.confidence) == len(result.symbols)
    assert all(0 <= chance <= 1 for chance in result.confidence)
    assert not result.verified or codec.structure.equal(result.value, value)


def test_an_outside_structure_with_words():
    class Terms(NestedStructure):
        name = "term"

        def split(self, value):
            return value[0], value[1:]

        def assemble(self, label, children):
            return (label, *children)

        def is_word(self, position, symbol):
            return not symbol[1] & 1

    codec = ctpr.Codec.fit([("f", ("a",), ("g", ("b",)))], Terms())
    tensor = codec.encode(("f", ("a",), ("g", ("b",))))
    assert codec.decode(tensor, words=["a", "new"]).value == ("f", ("a",), ("g", ("new",)))


def test_words_change_no_more_than_they_must(codec, trees):
    tensor, words = codec.encode(trees[-1]), trees[-1].words()
    assert codec.decode(tensor, words=words).verified
    result = codec.decode(tensor, words=[words[0], "Lotse", *words[2:]])
    assert str(result.value) == str(trees[-1]).replace("pilot", "Lotse")
    assert not result.verified and result.residual == pytest.approx(2**0.5, abs=0.2)


@pytest.mark.slow
def test_a_long_sentence_from_nothing(codec, trees):
    words = trees[-1].words() * 2
    assert codec.decode(np.zeros(codec.shape), words=words).value.words() == words


def test_bad_words(codec, trees):
    tensors = codec.encode_batch(trees[:2])
    for words, message in [
        (["a", "b"], "list of strings"),
        ([["a"]], "end at 1"),
        ([[1]], "string"),
    ]:
        with pytest.raises(StructureError, match=message):
            codec.decode_batch(tensors, words=words)
    with pytest.raises(StructureError, match="no tree was found"):
        codec.decode(tensors[0], words=[""])
    values = ctpr.Codec.fit([[1]], "json")
    with pytest.raises(StructureError, match="has no words"):
        values.decode(values.encode([1]), words=["1"])


@pytest.mark.parametrize("decoder", ["auto", "feedback", "breadth-first"])
def test_confidence_is_low_where_the_tensor_hedges(decoder):
    codec = ctpr.Codec.fit([["a", "b", "d"], ["a", "c", "d"]], "sequence", open_vocabulary=True)
    tensor = hedged(codec, (0.51, ["a", "b", "d", "new"]), (0.49, ["a", "c", "d", "new"]))
    first, doubtful, *_ = (result := codec.decode(tensor, decoder)).confidence
    assert len(result.confidence) == len(result.symbols) == 4
    assert first > 0.95 and 0.2 < doubtful < 0.8
    assert pickle.loads(pickle.dumps(result)).confidence == result.confidence
    assert codec.decode(codec.encode(["a", "d"]), decoder).confidence == (1, 1)


def test_noise_gives_no_confidence(codec):
    noise = np.random.default_rng(0).normal(size=codec.shape)
    assert np.mean(codec.decode(noise, effort=0.01).confidence) < 0.5


def test_alternatives_come_in_order(trees):
    words = [f"w{index}" for index in range(600)]  # so that some share a class
    codec = ctpr.Codec.fit([["a", word] for word in words], "sequence")
    rivals = [["a", word] for word in ("w599", "w598", "w1")]
    tensor = hedged(codec, *zip([0.45, 0.33, 0.22], rivals, strict=True))
    results = codec.alternatives(tensor, 5)
    assert [result.value for result in results[:3]] == rivals
    assert len({tuple(result.value) for result in results}) == 5
    assert results[0] == codec.decode(tensor)


def test_alternatives_of_an_exact_tensor_and_with_words(codec, trees):
    tensor, words = codec.encode(trees[0]), trees[0].words()
    for given_words in (None, words):
        results = codec.alternatives(tensor, 4, given_words)
        assert [result.verified for result in results] == [True, False, False, False]
        assert len({result.value for result in results}) == 4
    assert all(result.value.words() == words for result in results)
    with pytest.raises(ctpr.CtprError, match="count"):
        codec.alternatives(tensor, 0)


@pytest.mark.slow
def test_a_prediction_can_be_edited(codec, trees):
    edited = codec.replace_label(3 * with_junk(codec, trees[1]), (1, 0, 0), "stood")
    assert codec.decode(edited).value.words() == ["Rain", "stood", "."]
