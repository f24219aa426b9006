"""`auto` finds what any method finds, and edits act on it, in values unlike the fitted ones."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr.decoding.matching import Matcher
from ctpr.decoding.methods import auto
from ctpr.errors import TensorError
from ctpr_plugins.trees import Tree

WORDS = [f"w{number}" for number in range(2000)]
LABELS = ["S", "NP", "VP", "T0", "T1", *WORDS[:3], *WORDS[-40:]]


def sentence(chance):
    """Common words far outnumber rare ones, and each word has one tag."""

    def phrase(label):
        numbers = [min(int(chance.paretovariate(0.6)), 1999) for _ in range(chance.randint(1, 4))]
        return Tree(label, [Tree(f"T{number % 7}", [WORDS[number]]) for number in numbers])

    return Tree("S", [phrase("NP"), Tree("VP", [phrase("VP"), phrase("NP")])])


CHANCE = random.Random(0)
FITTED = [sentence(CHANCE) for _ in range(1500)] + [Tree("S", [Tree("T0", [w])]) for w in WORDS]


@pytest.fixture(scope="module")
def codecs():
    shapes = [(150, 200), (24, 64), (8, 48)]
    return {shape: ctpr.Codec.fit(FITTED, "tree", *shape) for shape in shapes}


@st.composite
def odd_trees(draw, most=50):
    """Of any shape from a flat list to a chain, with a few labels many times over."""
    chance = draw(st.randoms(use_true_random=True))
    labels = chance.sample(LABELS, draw(st.sampled_from([1, 2, 3, 30])))
    deeper = draw(st.sampled_from([0, 0.05, 0.5, 0.95, 1]))
    path = [root := []]
    for _ in range(most - 1 - draw(st.integers(0, most - 2))):
        path[-1].append(node := [])
        if chance.random() < deeper:
            path.append(node)
        elif len(path) > 1 and chance.random() < 0.3:
            path.pop()

    def built(node):
        return Tree(chance.choice(labels), map(built, node)) if node else chance.choice(labels)

    return built(root)


@given(odd_trees())
def test_any_value_of_up_to_50_bindings_is_verified(codecs, tree):
    result = codecs[150, 200].decode(codecs[150, 200].encode(tree))
    assert result.verified and result.value == tree


@pytest.mark.parametrize("binder", ["tensor", "scrambled"])
def test_one_rare_word_many_times_over(binder):
    codec = ctpr.Codec.fit([tree.words() for tree in FITTED], "sequence", binder=binder)
    values = [[WORDS[-1]] * count for count in range(36, 52)]
    results = codec.decode_batch(codec.encode_batch(values))
    assert [result.value for result in results if result.verified] == values


def test_repeats_need_no_slow_decoder_even_past_role_dim(codecs, monkeypatch):
    monkeypatch.setattr(auto, "persist", lambda *_: pytest.fail("they did"))
    chance = random.Random(1)
    for tree in Tree("S", ["w1999"] * 50), Tree("S", [sentence(chance) for _ in range(13)]):
        assert codecs[150, 200].decode(codecs[150, 200].encode(tree)).verified
    assert tree.size > 200


@pytest.mark.parametrize("damage", [0, 0.1])
@pytest.mark.parametrize(
    "shape", [(150, 200), (24, 64), pytest.param((8, 48), marks=pytest.mark.slow)]
)
@given(tree=odd_trees(24), other=odd_trees(24))
def test_auto_finds_what_any_method_finds(codecs, shape, damage, tree, other):
    codec = codecs[shape]
    tensor = codec.encode(tree) + damage * codec.encode(other)

    def finds(decoder):
        result = codec.decode(tensor, decoder, effort=0.05)
        return result.value == tree and (result.verified or damage)

    assert finds("auto") or not any(map(finds, ["breadth-first", "feedback", "soft"]))


@pytest.mark.parametrize("shape", [(150, 200), pytest.param((24, 64), marks=pytest.mark.slow)])
@given(tree=odd_trees(24), other=odd_trees(24), damage=st.sampled_from([0.1, 0.2, 0]))
def test_a_part_is_the_tensors_own_or_is_refused(codecs, shape, tree, other, damage):
    codec = codecs[shape]
    tensor = codec.encode(tree) + damage * codec.encode(other)
    try:
        whole, joined = codec.part(tensor, ()), codec.join("S", [tensor])
        same = codec.replace_label(tensor, (), tree.label)
    except TensorError:
        assert shape != (150, 200) or damage
        return
    assert np.array_equal(whole, codec.encode(tree))
    assert np.array_equal(joined, codec.encode(Tree("S", [tree])))
    assert np.linalg.norm(same - whole) <= np.linalg.norm(tensor - whole) + 1e-4


def test_an_even_hedge_is_not_edited():
    values = [["a", "x"]] * 9 + [["b", "y"]] * 9
    codec = ctpr.Codec.fit(values, "sequence")
    even = codec.encode(["a", "x"]) + codec.encode(["a", "y"])
    assert min(codec.decode(even).confidence) > 0.5  # but only by the counts
    with pytest.raises(TensorError, match="clearly"):
        codec.replace_label(even, 0, "b")


def test_a_query_gives_what_decode_has(codec, trees):
    faint = 0.2 * (0.65 * codec.encode(trees[0]) + 0.35 * codec.encode(trees[2]))
    assert codec.query(faint, (0, 1, 0)).label == "ferry"
    assert codec.query(faint, (7,)).empty


def test_roles_that_are_much_alike():
    class Sinusoids:
        name = "sinusoids"

        def vectors(self, positions, context):
            angles = np.outer(positions, 1e4 ** -np.linspace(0, 1, context.length // 2))
            return np.hstack([np.sin(angles), np.cos(angles)])

    words = ["rain", "fell", "again"]
    codec = ctpr.Codec.fit([words], "sequence", roles=Sinusoids())
    assert codec.decode(codec.encode(words)).value == words


def test_a_label_that_was_never_counted_among_near_fillers(codecs):
    codec = codecs[8, 48]
    values = [Tree("S", [Tree(word, ["w1"])]) for word in WORDS[100:130]]
    assert all(result.verified for result in codec.decode_batch(codec.encode_batch(values)))


def test_a_clean_value_needs_no_scan_of_the_vocabulary(trees, monkeypatch):
    codec = ctpr.Codec.fit(trees, binder="scrambled")
    monkeypatch.setattr(Matcher, "likeliest", lambda *_: pytest.fail("it was scanned"))
    assert all(result.verified for result in codec.decode_batch(codec.encode_batch(trees)))


def test_a_loud_output_of_few_fillers_and_roles_is_not_sent_to_soft(trees, monkeypatch):
    monkeypatch.setattr(auto, "persist", lambda *_: pytest.fail("it was"))
    codec, chance = ctpr.Codec.fit(trees, "tree", 32, 128), np.random.default_rng(0)
    for tree in trees[:4]:
        free = chance.normal(size=(32, 12)) @ chance.normal(size=(12, 128)) / 14
        left, strengths, right = np.linalg.svd(codec.encode(tree) + free, full_matrices=False)
        assert codec.decode(left[:, :16] * strengths[:16] @ right[:16]).value is not None


def test_soft_does_not_hand_a_reading_back_to_itself():
    """It would confirm the errors that it came from, and lose some values at the edge."""
    chance = random.Random(0)
    values = [chance.choices(WORDS[:30], k=50) for _ in range(6)]
    codec = ctpr.Codec.fit([WORDS[:30]], "sequence", 8, 33)
    assert all(r.verified for r in codec.decode_batch(codec.encode_batch(values), "soft", 0.3))
