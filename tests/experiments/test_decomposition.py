import json
import logging

import numpy as np
import pytest

from ctpr.errors import CtprError, InputError, StoreError, TensorError, VocabularyError
from ctpr.experiments import Decomposition, decompose
from ctpr_plugins.trees import Tree

WIDTH = 48


def sentences(count, words=12, roles=3, seed=0):
    rng = np.random.default_rng(seed)
    return [[f"w{word}" for word in row] for row in rng.integers(words, size=(count, roles))]


def network(words=12, roles=3, dim=3, width=WIDTH):
    """A planted TPR, in units of its own. With as many dimensions as words, it is a mere table."""
    rng = np.random.default_rng(1)
    fillers = np.eye(words) if dim == words else rng.normal(size=(words, dim))
    table = fillers @ rng.normal(size=(roles, dim, width))
    return lambda values: (
        5
        + 30
        * np.array(
            [sum(table[at, int(word[1:])] for at, word in enumerate(value)) for value in values]
        )
    )


VALUES, FRESH, STATES = sentences(400), sentences(50, seed=2), network()


def fitted(values=VALUES, states=None, **settings):
    states = STATES(values) if states is None else states
    return decompose(values, states, **{"structure": "sequence"} | settings)


def r2(predicted, real):
    return 1 - np.square(predicted - real).sum() / np.square(real - real.mean(axis=0)).sum()


@pytest.fixture(scope="module")
def found():
    return fitted()


def test_predictions_are_in_the_networks_units(found):
    assert type(found.r2) is float and found.r2 > 0.999
    assert r2(found.predict(FRESH), STATES(FRESH)) > 0.999
    assert found.withheld_r2 is found.table_r2 is None
    assert found.predict([]).shape == (0, WIDTH)


def test_the_fit_finds_the_planted_dimensions(found):
    assert {vector.shape for vector in found.fillers.values()} == {(3,)}
    assert (sorted(found.roles), len(found.fillers)) == (["0", "1", "2"], 12)
    assert len(fitted(filler_dim=2).fillers["w0"]) == 2


def test_an_edit_keeps_what_the_fit_does_not_explain(found):
    swapped, rest = [value[::-1] for value in FRESH], np.arange(WIDTH) * 100
    real = STATES(FRESH) + rest
    assert r2(found.edit(real, FRESH, swapped) - rest, STATES(swapped)) > 0.999
    assert np.array_equal(found.edit(real, FRESH, FRESH), real)
    assert np.array_equal(real, STATES(FRESH) + rest)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_torch_tensors_keep_their_type_and_gradient(found, dtype):
    torch = pytest.importorskip("torch")
    states = torch.tensor(STATES(FRESH), dtype=getattr(torch, dtype), requires_grad=True)
    edited = found.edit(states, FRESH, FRESH[::-1])
    assert edited.dtype == found.predict(FRESH, like=states).dtype == states.dtype
    assert found.read(edited) == FRESH[::-1]
    edited.sum().backward()
    assert (states.grad == 1).all()
    assert found.predict(FRESH, like=states.to("meta")).device.type == "meta"
    assert fitted(FRESH, states, labeler="bag").predict(FRESH).dtype == states.dtype


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_list_of_tensors_is_as_good_as_their_stack(found, dtype):
    torch = pytest.importorskip("torch")
    states = torch.tensor(STATES(FRESH), dtype=getattr(torch, dtype), requires_grad=True)
    listed, stacked = (fitted(FRESH, each, labeler="bag") for each in (list(states), states))
    assert torch.equal(listed.predict(FRESH), stacked.predict(FRESH))
    assert found.read(states.unbind()) == FRESH
    found.edit(list(states), FRESH, FRESH[::-1]).sum().backward()
    assert (states.grad == 1).all()


@pytest.mark.parametrize("rest", [(), (None,), (None, None), (np.zeros((400, 2, 3, 3)),)])
def test_a_layers_output_tuple_is_refused_by_name(found, rest):
    output = (STATES(VALUES), *rest)
    with pytest.raises(TensorError, match=r"tuple.*output\[0\]"):
        fitted(states=output)
    with pytest.raises(TensorError, match=r"tuple.*output\[0\]"):
        found.edit(output, VALUES, VALUES)


def test_further_axes_come_back():
    states = STATES(VALUES).reshape(-1, 6, 8).astype(np.float32)
    found = fitted(states=states)
    for result in (found.predict(VALUES), found.edit(states, VALUES, VALUES)):
        assert (result.shape, result.dtype) == (states.shape, states.dtype)
    assert found.read(states[:5]) == VALUES[:5]


def test_reading_sees_through_loud_noise_in_a_few_directions():
    rng = np.random.default_rng(3)
    values = [value[: 1 + index % 3] for index, value in enumerate(sentences(700))]
    noise = rng.normal(size=(700, 3)) @ rng.normal(size=(3, WIDTH)) * 30
    states = STATES(values) + noise + rng.normal(size=noise.shape)
    found = fitted(values[:600], states[:600])
    assert found.r2 < 0.8
    assert (
        np.mean([a == b for a, b in zip(found.read(states[600:]), values[600:], strict=True)])
        > 0.95
    )


def test_trees_of_several_shapes_are_read():
    def tree(a, b, c):
        return Tree("S", [Tree("A", [a]), Tree(c, [b]) if c < "w5" else b])

    def states(values):
        return STATES([[a, c, b] if c < "w5" else [a, b] for a, b, c in values])

    found = fitted([tree(*value) for value in VALUES], states(VALUES), structure="tree")
    assert found.read(states(FRESH)) == [tree(*value) for value in FRESH]


def test_an_addressed_structure_is_read():
    def trees(values):
        return [Tree("S", [Tree("A", [a]), Tree(b, [c])]) for a, b, c in values]

    found = fitted(trees(VALUES), STATES(VALUES), structure="spans")
    assert found.read(STATES(FRESH)) == trees(FRESH)


def test_pairs_with_a_repeated_role_are_read():
    def pairs(values):
        return [[("subject", a), ("object", b), ("object", c)] for a, b, c in values]

    wide, fresh = network(dim=12), FRESH[:20]
    both = [wide(values) + wide([[a, c, b] for a, b, c in values]) for values in (VALUES, fresh)]
    found = fitted(pairs(VALUES), both[0], structure="pairs")
    assert list(found.roles) == ["subject", "object"]
    assert list(map(sorted, found.read(both[1]))) == list(map(sorted, pairs(fresh)))


def test_a_labeler_that_cannot_be_inverted_is_named():
    with pytest.raises(CtprError, match="wickel cannot be inverted"):
        fitted(VALUES[:30], labeler="wickel").read(STATES(FRESH))


@pytest.mark.slow
@pytest.mark.parametrize("penalty", ["l2", "l21"])
def test_withheld_pairs_tell_binding_from_a_table(penalty):
    values = sentences(2000, words=40, roles=6)
    bound, table = (
        fitted(values, network(40, 6, dim)(values), withhold=0.2, penalty=penalty)
        for dim in (8, 40)
    )
    assert min(bound.r2, table.r2) > 0.98
    assert bound.withheld_r2 > 0.95
    assert max(table.withheld_r2, table.table_r2, bound.table_r2) < 0.8
    assert len(bound.withheld) == 48


def test_withheld_pairs_play_no_part_in_the_fit():
    first = fitted(withhold=0.1)
    has_one = [any((str(at), w) in first.withheld for at, w in enumerate(v)) for v in VALUES]
    seen = [value for value, out in zip(VALUES, has_one, strict=True) if not out]
    assert {word for value in seen for word in value} == set(first.fillers)
    states = STATES(VALUES)
    states[has_one] = states[has_one][::-1]
    second = fitted(states=states, withhold=0.1)
    assert r2(second.predict(FRESH), first.predict(FRESH)) > 0.999
    assert second.withheld_r2 < 0 < first.withheld_r2


def test_rare_words_do_no_worse_than_under_ridge_regression():
    rng = np.random.default_rng(4)
    chances = 1 / np.arange(1, 601)
    words = rng.choice(600, (900, 5), p=chances / chances.sum())
    counts = np.eye(600)[words].sum(axis=1)
    states = counts @ rng.normal(size=(600, 16)) + 4 * rng.normal(size=(900, 16))
    values = [list(map(str, row)) for row in words]
    x, y = counts - counts[:450].mean(axis=0), states - states[:450].mean(axis=0)
    weights = np.linalg.solve(
        x[:450].T @ x[:450] + 16 * np.eye(600), x[:450].T @ y[:450]
    )  # the best
    found = fitted(values[:500], states[:500], labeler="bag")
    assert r2(found.predict(values[500:]), states[500:]) > r2(x[500:] @ weights, y[500:]) - 0.02


def test_pretrained_vectors_serve_words_that_the_fit_never_saw(tmp_path):
    rng = np.random.default_rng(5)
    table = rng.normal(size=(24, 4)) * rng.uniform(0.2, 3, (24, 1))  # whose lengths matter
    maps = rng.normal(size=(3, 4, WIDTH))
    vectors = {f"w{index}": row for index, row in enumerate(table)} | {"padding": np.zeros(4)}

    def states(values):
        return np.einsum("nrd,rdw->nw", [[vectors[w] for w in value] for value in values], maps)

    given = {word: vector for word, vector in vectors.items() if word != "w0"}
    fitted(states=states(VALUES), vectors=given).save(tmp_path / "model")
    unseen = sentences(50, words=24, seed=6)
    assert r2(Decomposition.load(tmp_path / "model").predict(unseen), states(unseen)) > 0.99
    edited = Decomposition.load(tmp_path / "model").edit(states(FRESH), FRESH, unseen)
    assert r2(edited, states(unseen)) > 0.99


def test_what_the_fit_never_saw_is_counted(found, caplog):
    with caplog.at_level(logging.WARNING, "ctpr"):
        assert np.isfinite(found.predict([["w1", "new", "other", "w2"]])).all()
    assert "2 labels, such as 'new'" in caplog.text and "1 role" in caplog.text


def test_an_edit_towards_what_has_no_vector_is_refused(found):
    old, state = [["w1", "other", "w2"]], STATES(FRESH[:1])
    for new, message in [
        (["new", "other", "w2"], "label 'new'"),
        (["other", "w1", "w2"], "label 'other'"),
        (["w1", "other", "w2", "w3"], "role '3'"),
    ]:
        with pytest.raises(VocabularyError, match=message):
            found.edit(state, old, [new])
    beside = found.edit(state, old, [["w3", "other", "w2"]])
    assert np.allclose(beside, found.edit(state, [["w1"]], [["w3"]]), atol=1e-3)


def test_the_l21_penalty_wipes_out_weak_dimensions():
    noisy = STATES(VALUES) + 60 * np.random.default_rng(7).normal(size=(400, WIDTH))
    found = fitted(states=noisy, penalty="l21")
    assert r2(found.predict(FRESH), STATES(FRESH)) > 0.97
    assert not np.allclose(found.predict(FRESH), fitted(states=noisy).predict(FRESH))


def test_a_saved_file_does_all_that_the_fit_did(tmp_path):
    found = fitted(withhold=0.1, labeler="from-right")
    found.save(tmp_path / "fit.any")
    loaded = Decomposition.load(tmp_path / "fit.any")
    assert np.array_equal(loaded.predict(FRESH), found.predict(FRESH))
    assert loaded.read(STATES(FRESH)) == FRESH
    for name in ("r2", "withheld_r2", "table_r2", "withheld", "left_out"):
        assert getattr(loaded, name) == getattr(found, name)


def test_an_outside_labeler_is_passed_when_loading(tmp_path):
    class Spelt:
        name = "spelt"

        def label(self, position):
            return "$\\" + "i" * 20 * position

    fitted(labeler=Spelt()).save(tmp_path / "fit")
    with pytest.raises(CtprError, match="pass the object as labeler="):
        Decomposition.load(tmp_path / "fit")
    loaded = Decomposition.load(tmp_path / "fit", labeler=Spelt())
    assert loaded.read(STATES(FRESH)) == FRESH
    pytest.importorskip("matplotlib")
    loaded.plot_roles(tmp_path / "roles.png")
    assert (tmp_path / "roles.png").read_bytes().startswith(b"\x89PNG")


def test_bad_files_are_refused(found, tmp_path):
    path = tmp_path / "fit.npz"
    with pytest.raises(InputError, match=r"fit\.npz"):
        Decomposition.load(path)
    found.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    np.save(tmp_path / "array.npy", np.zeros(3))
    flipped = whole[:3000] + bytes([whole[3000] ^ 1]) + whole[3001:]
    for data in (b"", b"text", whole[:-40], flipped, (tmp_path / "array.npy").read_bytes()):
        path.write_bytes(data)
        with pytest.raises(StoreError, match="damaged"):
            Decomposition.load(path)
    header = json.loads(arrays["header"].tobytes()) | {"decomposition_version": 2}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    with pytest.raises(StoreError, match="upgrade"):
        Decomposition.load(path)


def test_values_that_all_bind_alike_explain_nothing():
    orders = [list(map(str, np.random.default_rng(seed).permutation(6))) for seed in range(60)]
    noise = np.random.default_rng(0).normal(size=(60, 4))
    assert abs(fitted(orders, noise, labeler="bag").r2) < 0.01


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"states": STATES(FRESH)}, "50 rows for 400"),
        ({"states": np.full((400, 2), np.nan)}, "row 0 .* NaN"),
        ({"states": np.ones((400, 2))}, "all the same"),
        ({"values": VALUES[:10]}, "at least 20 different"),
        ({"values": [], "states": np.zeros((0, 2))}, "at least 20 different"),
        ({"withhold": 1}, "a share from 0"),
        ({"withhold": 0.9}, "only .* can be withheld"),
        ({"withhold": 0.2, "values": VALUES[:30]}, "withhold less"),
        ({"penalty": "l1"}, "l21"),
        ({"seed": -1}, "negative"),
        ({"filler_dim": 2**13, "role_dim": 2**13}, "past the limit"),
        ({"vectors": {"other": [1.0]}}, "none of the values' labels"),
        ({"vectors": {"w0": [1.0], "w1": [1.0, 2.0]}}, "one length"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(CtprError, match=message):
        fitted(**settings)


def test_misuse_of_a_fit_is_explained(found):
    with pytest.raises(CtprError, match="50 old values and 49 new"):
        found.edit(STATES(FRESH), FRESH, FRESH[1:])
    with pytest.raises(CtprError, match="49 rows for 50"):
        found.edit(STATES(FRESH)[1:], FRESH, FRESH)
    with pytest.raises(CtprError, match="has 3 numbers, and the fit's have 48"):
        found.read(np.zeros((2, 3)))
    with pytest.raises(CtprError, match="a sequence must be a list"):
        found.predict(FRESH[0])


def test_the_values_that_gave_the_score_join_the_fit():
    values = [[f"only{index}"] for index in range(40)] * 3
    states = np.tile(np.random.default_rng(0).normal(size=(40, 4)), (3, 1))
    found = fitted(values, states)
    assert found.r2 < 0.1 and len(set(map(tuple, found.predict(values).round(9)))) == 40
