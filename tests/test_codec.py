import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr import testing
from ctpr.components.hashers import Shake256
from ctpr.encoding import positions
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import LimitError, StructureError, TensorError, VocabularyError
from ctpr.jobs.f1 import f1_score
from ctpr_plugins.trees import Tree, Trees

STRUCTURES = ["tree", "binary-tree", "sequence", "graph", "dependency", "json"]


def test_round_trip(codec, trees):
    tensors = codec.encode_batch(trees)
    assert tensors.shape == (len(trees), 150, 200)
    assert tensors.dtype == np.float32
    results = codec.decode_batch(tensors)
    assert [result.value for result in results] == trees
    assert all(result.verified and result.residual < 1e-4 for result in results)


def test_a_tensor_is_the_sum_of_its_bindings(codec, trees):
    placed = bindings(codec.structure, flatten(codec.structure, trees[0]))
    total = sum(np.outer(codec.filler(*symbol), codec.role(at)) for at, symbol in placed)
    np.testing.assert_allclose(codec.encode(trees[0]), total, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("structure", STRUCTURES)
@given(data=st.data())
def test_tensors_do_not_depend_on_batch_order_or_corpus(structure, data):
    values = data.draw(st.lists(testing.values(structure), min_size=1, max_size=3))
    together = ctpr.Codec.fit(values, structure, 9, 11).encode_batch(values)
    backward = ctpr.Codec.fit(values[::-1], structure, 9, 11)
    assert backward == ctpr.Codec.fit(values, structure, 9, 11)
    assert np.array_equal(together, backward.encode_batch(values[::-1])[::-1])
    assert np.array_equal(
        together[0], ctpr.Codec.fit(values[:1], structure, 9, 11).encode(values[0])
    )


def test_empty_batches(codec):
    assert codec.encode_batch([]).shape == (0, 150, 200)
    assert codec.decode_batch([]) == []
    with pytest.raises(ctpr.CtprError, match="no values"):
        ctpr.Codec.fit([])


def test_an_unknown_label_is_named_with_the_remedy(codec):
    with pytest.raises(VocabularyError, match=r"'zebra'.*extend.*open_vocabulary"):
        codec.encode(Tree("S", ["zebra"]))


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (np.zeros((200, 150)), r"\(200, 150\)"),
        (np.zeros((2, 150, 200)), "decode_batch"),
        (np.full((150, 200), np.nan), "NaN"),
        (np.full((150, 200), np.inf), "infinity"),
        (np.zeros((150, 200), complex), "real numbers"),
        ("text", "real numbers"),
    ],
)
def test_bad_tensors(codec, tensor, message):
    with pytest.raises(TensorError, match=message):
        codec.decode(tensor)


@pytest.mark.parametrize("change", [{"salt": 1}, {"hasher": "shake128"}])
def test_another_codec_does_not_verify(codec, trees, change):
    result = ctpr.Codec.fit(trees, **change).decode(codec.encode(trees[1]), effort=0.1)
    assert not result.verified
    assert "ctpr plan" in result.message


def test_writing_into_a_returned_vector_changes_nothing(trees):
    codec = ctpr.Codec.fit(trees)
    before = codec.encode(trees[0]).copy()
    for vector in (codec.encode(trees[0]), codec.role(()), codec.filler("S"), ctpr.embed("", 200)):
        vector[:] = 0
    assert np.array_equal(codec.encode(trees[0]), before)
    assert not codec.codebook().symbols.label_vectors.flags.writeable


def test_the_cache_of_roles_is_bounded(monkeypatch, codec, trees):
    monkeypatch.setattr(positions, "CACHE_BYTES", 20_000)
    small = ctpr.Codec.fit(trees)
    first = small.codebook()
    tensors = small.encode_batch(trees)
    assert small.codebook() is not first
    assert np.array_equal(tensors, codec.encode_batch(trees))
    assert [result.value for result in small.decode_batch(tensors)] == trees


def test_threads_share_a_codec(trees):
    codec = ctpr.Codec.fit(trees)
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda tree: codec.decode(codec.encode(tree)), trees * 6))
    assert [result.value for result in results] == trees * 6
    assert all(result.verified for result in results)


def test_codecs_and_errors_pickle(codec):
    assert pickle.loads(pickle.dumps(codec)) == codec
    error = pickle.loads(pickle.dumps(ctpr.InputError("cause", 3, "a.mrg")))
    assert str(error) == "a.mrg, line 3: cause"


def test_extending_keeps_earlier_tensors(trees):
    old = ctpr.Codec.fit(trees[:3])
    new = old.extend(trees[3:], vectors={"ferry": np.ones(150), "tide": np.arange(150)})
    assert set(new.vocabulary.vectors) == {"tide"}
    assert np.array_equal(old.encode(trees[0]), new.encode(trees[0]))
    assert new.decode(old.encode(trees[0])).verified
    assert new.decode(new.encode(trees[6])).value == trees[6]
    assert "tide" not in old.vocabulary


@pytest.mark.parametrize("structure", STRUCTURES)
@given(data=st.data())
@pytest.mark.slow
def test_an_open_vocabulary_spells_what_it_lacks(structure, data):
    known, new = data.draw(testing.values(structure)), data.draw(testing.values(structure))
    codec = ctpr.Codec.fit([known], structure, 64, 2048, open_vocabulary=True)
    tensor = codec.encode(new)
    for decoder in (codec, codec.extend([new])):
        result = decoder.decode(tensor)
        assert result.verified
        assert codec.structure.equal(result.value, new)


def test_an_open_vocabulary_changes_no_known_tensor(codec, trees):
    opened = ctpr.Codec.fit(trees, open_vocabulary=True)
    assert np.array_equal(opened.encode(trees[0]), codec.encode(trees[0]))


def test_orthogonal_roles(trees):
    codec = ctpr.Codec.fit(trees[:3], filler_dim=32, role_dim=40, roles="orthogonal")
    tensor = codec.encode(trees[1])
    assert np.array_equal(tensor @ codec.role(()), codec.filler("S", 1))
    assert not (tensor @ codec.role((0, 2))).any()
    assert codec.decode(tensor, "breadth-first").verified
    with pytest.raises(StructureError, match="no orthogonal role"):
        codec.encode(Tree("S", ["S"] * 5))
    with pytest.raises(LimitError, match="positions for role_dim 40"):
        ctpr.Codec.fit(trees, role_dim=40, roles="orthogonal")


@pytest.mark.parametrize(
    "options",
    [
        {"role_dim": 10**9},
        {"filler_dim": 60_000, "role_dim": 60_000},
        {"filler_dim": 300, "role_dim": 300, "binder": "convolution"},
    ],
)
def test_dimensions_past_the_limits(trees, options):
    with pytest.raises(LimitError):
        ctpr.Codec.fit(trees, **options)


def test_values_past_the_limits():
    doubling = Tree("A", ["a"])
    for _ in range(60):
        doubling = Tree("A", [doubling, doubling])
    for value in (doubling, Tree("A" * 1_000_001)):
        with pytest.raises(LimitError):
            ctpr.Codec.fit([value])


@pytest.mark.parametrize(
    "symbols", [[], [("A", 1)], [("A", 0), ("A", 0)], [("A", 9)], [("A", 2), ("A", 0)]]
)
def test_symbols_that_do_not_match_their_marks(symbols):
    with pytest.raises(StructureError):
        ctpr.Codec.fit([Tree("A")]).encode_symbols(symbols)


def test_f1_is_over_positions_and_labels():
    truth, guess = (Tree("S", words) for words in (["a", "b", "c"], ["a", "x"]))
    assert f1_score(Trees(), truth, guess) == pytest.approx(2 * 2 / (4 + 3))


def globals_in(pickled):
    found = []

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            found.append(f"{module}.{name}")
            return super().find_class(module, name)

    Noting(io.BytesIO(pickled)).load()
    return found


class Reversed(Shake256):
    """It keeps its parent's name, which no longer rebuilds it."""

    def digest(self, data, size):
        return super().digest(data, size)[::-1]


@pytest.mark.parametrize(
    "options",
    [{}, {"structure": "spans"}, {"labeler": "fragments"}, {"roles": "composed", "salt": 3}],
)
def test_a_pickle_names_only_the_codec_and_unregistered_components(trees, options):
    codec = ctpr.Codec.fit(trees[:3], filler_dim=8, role_dim=32, **options)
    assert globals_in(pickle.dumps(codec)) == ["ctpr.codec.Codec"]
    own = ctpr.Codec.fit(trees[:3], filler_dim=8, role_dim=32, hasher=Reversed(), **options)
    assert globals_in(pickle.dumps(own)) == ["ctpr.codec.Codec", f"{__name__}.Reversed"]
    for each in (codec, own):
        again = pickle.loads(pickle.dumps(each))
        assert again == each and np.array_equal(again.encode(trees[0]), each.encode(trees[0]))
