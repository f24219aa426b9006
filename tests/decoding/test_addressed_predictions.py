"""Hedged tensors of addressed structures: the best value, and the next best."""

import numpy as np
import pytest

import ctpr
from ctpr_plugins.trees import Tree

RECORDS = [
    {"name": "Mill", "food": "Thai"},
    {"name": "Mill", "food": "Greek"},
    {"name": "Mill", "food": "Thai", "near": {"river": True}},
    {"name": "Mill", "food": "French"},
    {"name": "Mill"},
]
TREES = [
    Tree.fromstring(text)
    for text in [
        "(S (NP (N rain)) (VP (V fell) (A hard)))",
        "(S (NP (N rain)) (VP (V fell) (N hard)))",
        "(S (N rain) (VP (V fell) (A hard)))",
    ]
]


def mixed(values, chances, structure):
    codec = ctpr.Codec.fit(values, structure, 48, 128)
    return codec, np.tensordot(np.float32(chances), codec.encode_batch(values), 1)


@pytest.mark.parametrize(
    ("values", "structure", "words"),
    [
        (RECORDS[:3], "record", None),
        ([{"a", "b"}, {"a"}, {"a", "b", "c"}], "set", None),
        (TREES, "spans", None),
        (TREES, "spans", ["rain", "fell", "hard"]),
    ],
)
def test_alternatives_come_in_the_order_of_their_chances(values, structure, words):
    codec, tensor = mixed(values, [0.47, 0.35, 0.18], structure)
    results = codec.alternatives(tensor, 5, words=words)
    found = [result.value for result in results]
    assert found[0] == codec.decode(tensor, words=words).value == values[0]
    assert found[1] == values[1] and values[2] in found
    assert all(found.count(value) == 1 for value in found)


def test_the_alternatives_of_an_encoding_start_with_its_value():
    codec = ctpr.Codec.fit(RECORDS, "record", 48, 128)
    first, *others = codec.alternatives(codec.encode(RECORDS[0]), 3)
    assert first.verified and len(others) == 2 and not any(each.verified for each in others)


def test_a_likely_key_keeps_a_value_that_is_split_three_ways():
    values = [RECORDS[0], RECORDS[1], RECORDS[3], RECORDS[4]]
    codec, tensor = mixed(values, [0.26, 0.18, 0.18, 0.38], "record")
    assert codec.decode(tensor).value == RECORDS[0]


@pytest.mark.parametrize(
    ("chances", "expected"),
    [([0.1, 0.03, 0.01], set()), ([0.01, 0, 0], set()), ([0.65, 0.4, 0.1], {"a"})],
)
def test_a_set_has_the_elements_that_are_likely(chances, expected):
    codec, tensor = mixed([{"a"}, {"b"}, {"c"}], chances, "set")
    assert codec.decode(tensor).value == expected
