"""A wrong value is never verified."""

import hashlib
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr import testing
from ctpr.decoding.verify.gaps import least_gaps
from ctpr.experiments import ablate
from ctpr.plugin.registry import installed
from ctpr_plugins.sequences.structure import Sequences
from ctpr_plugins.trees import Tree


@pytest.mark.slow
@given(
    st.lists(testing.values("tree"), min_size=1, max_size=3),
    st.integers(1, 8),
    st.integers(1, 32),
    st.sampled_from(["box-muller", "rademacher"]),
    st.sampled_from(["tensor", "scrambled", "convolution", "hadamard"]),
    st.sampled_from([np.float32, np.float16]),
)
def test_at_starved_dimensions(trees, filler_dim, role_dim, sampler, binder, dtype):
    codec = ctpr.Codec.fit(trees, "tree", filler_dim, role_dim, sampler=sampler, binder=binder)
    results = codec.decode_batch(codec.encode_batch(trees).astype(dtype), effort=0.01)
    assert all(r.value == tree or not r.verified for r, tree in zip(results, trees, strict=True))


class Insists:
    """A decoder that proposes one value, whatever the tensor."""

    name = "insists"

    def __init__(self, value):
        self.value = value

    def decode(self, searches):
        for search in searches:
            book = search.codebook
            positions, symbols = book.number(list(book.scheme.structure.flatten(self.value)))
            search.propose(dict(zip(positions, symbols, strict=True)))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("length", [4, 40])  # few fillers are each measured; many are sifted first
def test_many_words_whose_vectors_come_in_equal_pairs(length, dtype):
    rows = np.random.default_rng(0).normal(size=(2, length, 50))
    value, twins, singles = ([f"{kind}{i}" for i in range(length)] for kind in "abc")
    vectors = dict(zip(value + twins + singles, [*rows[0], *rows[0], *rows[1]], strict=True))
    codec = ctpr.Codec.fit([value, twins, singles], "sequence", vectors=vectors)
    wrong = codec.decode(codec.encode(value).astype(dtype), Insists(twins))
    assert wrong.value == twins and wrong.residual < 0.002
    assert not wrong.verified
    assert codec.decode(codec.encode(singles).astype(dtype), Insists(singles)).verified


@pytest.mark.parametrize("filler_dim", [3, 12, 31, 150])
def test_no_filler_is_nearer_than_its_least_gap(filler_dim):
    random, words = np.random.default_rng(0), [f"w{i}" for i in range(100)]
    rows = np.repeat(random.normal(size=(20, filler_dim)), 5, axis=0)
    rows += random.normal(size=rows.shape) * np.tile([0, 0, 1e-3, 0.1, 1], 20)[:, None]
    vectors = dict(zip(words, rows, strict=True))
    table = ctpr.Codec.fit([words], "sequence", vectors=vectors).codebook().symbols
    gaps = least_gaps(table)
    fillers = table.fillers(np.arange(len(gaps)))
    distances = np.linalg.norm(fillers[:, None] - fillers, axis=2) + 9 * np.eye(len(gaps))
    assert (gaps <= distances.min(axis=1)).all()
    assert gaps.any() or filler_dim == 3


@pytest.mark.parametrize("binder", ["tensor", "scrambled", "convolution", "hadamard"])
@pytest.mark.parametrize("sampler", ["box-muller", "rademacher"])
@pytest.mark.parametrize(
    "shape", [(1, 64), (2, 64), (40, 1), (40, 2), (40, 4), (2, 3), (1, 7), (2, 8)]
)
def test_no_rival_with_nearly_the_same_tensor_is_verified(binder, sampler, shape):
    values = [list(each) for size in range(1, 8) for each in itertools.product("ab", repeat=size)]
    codec = ctpr.Codec.fit(values, "sequence", *shape, binder=binder, sampler=sampler)
    tensors = codec.encode_batch(values)
    flat = tensors.reshape(len(values), -1)
    distances = np.linalg.norm(flat[:, None] - flat, axis=2) + 9 * np.eye(len(values))
    for truth in np.argsort(distances.min(axis=1))[:20]:
        assert not codec.decode(tensors[truth], Insists(values[distances[truth].argmin()])).verified


@pytest.mark.parametrize("gap", [0, 1e-7, 1e-5])
def test_words_with_the_same_vector(gap):
    base, other = np.random.default_rng(0).normal(size=(2, 50))
    vectors = {"couch": base, "sofa": 2 * base + gap * other, "lamp": other}
    codec = ctpr.Codec.fit([list(vectors)], "sequence", vectors=vectors)
    for word in ("couch", "sofa"):
        assert not codec.decode(codec.encode(["lamp", word])).verified
    assert codec.decode(codec.encode(["lamp"])).verified


def test_words_with_close_vectors_are_told_apart():
    random = np.random.default_rng(0)
    vectors = {f"w{i}": 1 + 0.05 * random.normal(size=50) for i in range(300)}
    sentences = [list(random.choice(list(vectors), 20).tolist()) for _ in range(30)]
    codec = ctpr.Codec.fit(sentences, "sequence", vectors=vectors)
    results = codec.decode_batch(codec.encode_batch(sentences))
    assert [result.value for result in results] == sentences
    assert all(result.verified for result in results)


class Additive:
    """An outsider's weak hasher: each output byte is a weighted sum of the key's bytes."""

    name = "additive"

    def digest(self, data, size):
        weights = np.random.default_rng(size).integers(256, size=(40, size))
        key = np.frombuffer(data[::-1][:39] + b"\1", np.uint8)
        return (key @ weights[: len(key)]).astype(np.uint8).tobytes()


class Xor:
    """Another: tabulation hashing of the key's bits."""

    name = "xor"

    def digest(self, data, size):
        table = np.random.default_rng(size).integers(256, size=(320, size), dtype=np.uint8)
        bits = np.unpackbits(np.frombuffer(data[::-1][:39] + b"\1", np.uint8))
        return np.bitwise_xor.reduce(table[np.flatnonzero(bits)]).tobytes()


class Tail:
    """Another, which reads only a key's last byte, so that a label can equal a position."""

    name = "tail"

    def digest(self, data, size):
        return hashlib.shake_256(data[-1:]).digest(size)


def names(kind):
    return [component.name for component in installed().components(kind)]


@pytest.mark.parametrize("binder", names("binder"))
@pytest.mark.parametrize("sampler", names("sampler"))
@pytest.mark.parametrize("hasher", [*names("hasher"), Additive(), Xor(), Tail()])
def test_verified_implies_right_for_every_pipeline(hasher, sampler, binder):
    values = [list(each) for each in itertools.product("0123", repeat=3)]
    components = {"hasher": hasher, "sampler": sampler, "binder": binder}
    codec = ctpr.Codec.fit(values, "sequence", 12, 40, **components)
    tensors = codec.encode_batch(values)
    flat = tensors.reshape(len(values), -1)
    distances = np.linalg.norm(flat[:, None] - flat, axis=2) + 9 * np.eye(len(values))
    for truth in np.argsort(distances.min(axis=1))[:3]:
        assert not codec.decode(tensors[truth], Insists(values[distances[truth].argmin()])).verified
    if hasher in ("shake256", "shake128", "blake3"):
        assert codec.decode(tensors[9], Insists(values[9])).verified


@pytest.mark.slow
@pytest.mark.parametrize("binder", ["hadamard", "convolution"])
def test_a_pipeline_whose_bindings_coincide_still_decodes(binder):
    values = [["0", "2", "0"], ["3", "1", "0"]]
    weak = {"hasher": "crc32", "sampler": "rademacher", "binder": binder}
    codec = ctpr.Codec.fit(values, "sequence", 24, 128, **weak)
    results = codec.decode_batch(codec.encode_batch(values), effort=0.01)
    assert not any(result.verified for result in results)
    right = codec.decode(codec.encode(values[0]), Insists(values[0]))
    assert right.residual == 0 and not right.verified
    assert ablate(values, structure="sequence", salts=1, **weak).rows[0].f1.value > 0


def test_a_weak_hasher_alone_still_verifies():
    codec = ctpr.Codec.fit([["a", "b"]], "sequence", hasher="crc32")
    assert codec.decode(codec.encode(["a", "b"])).verified


def test_the_promise_does_not_cover_a_label_that_the_codec_lacks():
    vectors = {"couch": [1.0, 2, 3, 4], "sofa": [2.0, 4, 6, 8]}
    narrow = ctpr.Codec.fit([["couch"]], "sequence", vectors=vectors)
    wide = narrow.extend([["sofa"]], vectors=vectors)
    assert narrow.decode(wide.encode(["sofa"])).verified
    assert not wide.decode(wide.encode(["sofa"])).verified


@pytest.mark.parametrize(("length", "verified"), [(8000, True), (11000, False)])
def test_float16_verifies_up_to_about_9000_bindings(length, verified):
    value = [f"w{index % 50}" for index in range(length)]
    codec = ctpr.Codec.fit([value], "sequence", 64, 64, binder="scrambled")
    tensor = codec.encode(value)
    assert codec.decode(tensor, Insists(value)).verified
    assert codec.decode(tensor.astype(np.float16), Insists(value)).verified == verified


def test_a_labeler_that_collides():
    class Depth:
        name = "depth"

        def label(self, position):
            return str(len(position))

    tree, rival = Tree("S", ["a", "b", "c"]), Tree("S", ["b", "a", "c"])
    codec = ctpr.Codec.fit([tree], labeler=Depth())
    result = codec.decode(codec.encode(tree), Insists(rival))
    assert result.residual < 1e-5
    assert not result.verified


def test_a_structure_that_builds_another_value():
    class Forgetful(Sequences):
        def build(self, symbols):
            return super().build(symbols)[1:]

    codec = ctpr.Codec.fit([["a", "b"]], Forgetful())
    assert not codec.decode(codec.encode(["a", "b"])).verified
