import runpy
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr.encoding.symbols import bindings
from ctpr.errors import PluginError, StructureError, TensorError, VocabularyError
from ctpr_plugins.trees import Tree

torch = pytest.importorskip("torch")

from ctpr.torch import TPR, Moves  # noqa: E402

LABELS = st.sampled_from("abcde")
WORDS = [Tree(label) for label in "abcde"]
LEFT, RIGHT = Tree("a", ["b", Tree("c", ["d"])]), Tree("e", ["a"])


def small_trees(width):
    def nodes(children):
        return st.builds(Tree, LABELS, st.lists(children, min_size=1, max_size=width))

    return nodes(st.recursive(LABELS, nodes, max_leaves=4))


def module(structure="tree", shape=(48, 96), learnable=False, **options):
    options.setdefault("roles", "composed")
    return TPR(ctpr.Codec.fit(WORDS, structure, *shape, **options), learnable)


@pytest.fixture(scope="module")
def tpr():
    return module()


@pytest.mark.parametrize(("structure", "width"), [("tree", 4), ("binary-tree", 2)])
def test_join_is_the_encoding_of_the_joined_value(structure, width):
    tpr = module(structure)

    @given(LABELS, st.lists(small_trees(width) | st.sampled_from(WORDS), max_size=width))
    def check(label, parts):
        expected = tpr.codec.structure.join(label, parts)
        joined = tpr.join(label, tpr(parts))
        np.testing.assert_allclose(joined, tpr.codec.encode(expected), atol=1e-5)
        assert tpr.codec.decode(joined).verified

    check()


def test_join_broadcasts_over_batches(tpr):
    joined = tpr.join("a", [tpr([LEFT, RIGHT]), tpr([RIGHT])[0]])
    expected = tpr([Tree("a", [LEFT, RIGHT]), Tree("a", [RIGHT, RIGHT])])
    torch.testing.assert_close(joined, expected)


@given(small_trees(3), st.data(), st.lists(st.integers(0, 3), max_size=3).map(tuple))
def test_shift_moves_every_role_under_the_source(tpr, tree, data, target):
    structure = tpr.codec.structure
    positions = [position for position, _ in bindings(structure, structure.flatten(tree))]
    source = data.draw(st.sampled_from(positions))
    under = [position for position in positions if position[: len(source)] == source]
    moved = tpr([tree])[0] @ tpr.shift(source, target)
    torch.testing.assert_close(
        tpr.unbind(moved, tpr.roles(target + position[len(source) :] for position in under)),
        tpr.unbind(tpr([tree])[0], tpr.roles(under)),
    )


def test_a_shifted_subtree_decodes_through_the_rest(tpr):
    taken = tpr([Tree("a", [RIGHT, LEFT])])[0] @ tpr.shift("1", "root")
    assert tpr.codec.decode(taken, "breadth-first").value == LEFT


def test_gradients_reach_the_children_and_the_fillers():
    tpr = module(shape=(8, 12), learnable=True).double()
    children = tpr(WORDS[:2]).detach().requires_grad_()
    # gradcheck nudges its inputs in place, so the module sees each change to its vectors.
    assert torch.autograd.gradcheck(
        lambda tensors, _: tpr.join("c", tensors), (children, tpr.label_vectors), fast_mode=True
    )
    (gradient,) = torch.autograd.grad(tpr.join("c", children).sum(), tpr.label_vectors)
    assert gradient.any(dim=1).tolist() == [
        label in ("a", "c") for label in tpr.codec.vocabulary.labels
    ]


def test_join_and_moves_follow_to():
    tpr = module(shape=(8, 12)).to("meta")
    joined = tpr.join("a", tpr([LEFT, RIGHT]))
    assert Moves(tpr, [((0,), ())])(joined).device.type == "meta"


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"roles": "hashed"}, ctpr.CtprError, "composed"),
        ({"roles": "orthogonal"}, ctpr.CtprError, "composed"),
        ({"binder": "scrambled"}, PluginError, "scrambled"),
        ({"open_vocabulary": True}, ctpr.CtprError, "open"),
    ],
)
def test_codecs_that_no_matrix_can_move_are_refused(options, error, cause):
    with pytest.raises(error, match=cause):
        module(**options).shift((), ())
    with pytest.raises(error, match=cause):
        module(**options).join("a", [])


def test_bad_joins_are_refused(tpr):
    with pytest.raises(VocabularyError, match="'z'"):
        tpr.join("z", tpr([LEFT]))
    with pytest.raises(TensorError, match="child's shape"):
        tpr.join("a", [torch.zeros(3, 3)])
    with pytest.raises(StructureError, match="3 children"):
        module("binary-tree").join("a", tpr([LEFT] * 3))
    with pytest.raises(StructureError, match="not a position"):
        tpr.shift("left", ())


def test_moves_learns_the_one_move_that_explains_the_data(tpr):
    layer = Moves(tpr, [((), (0,)), ((), (1,)), ((0,), ()), ((1,), (0,))])
    inputs = tpr([LEFT, RIGHT])
    targets = inputs @ tpr.shift((), (1,))
    optimiser = torch.optim.SGD(layer.parameters(), 0.05)
    for _ in range(40):
        optimiser.zero_grad()
        ((layer(inputs) - targets).square().sum() + 0.01 * layer.penalty()).backward()
        optimiser.step()
    layer.prune(0.1)
    assert layer.moves == [((), (1,))]
    assert layer.penalty().item() == pytest.approx(1, abs=0.01)

    restored = Moves(tpr, layer.moves)
    restored.load_state_dict(layer.state_dict())
    torch.testing.assert_close(restored(inputs), targets, atol=0.01, rtol=0)
    layer.prune(2)
    assert not layer(inputs).any()


@pytest.mark.slow
def test_the_example_learns_a_rule_that_holds_for_longer_phrases(root, monkeypatch, capsys):
    options = ["--quick", "--role-dim", "128", "--adjectives", "6"]
    monkeypatch.setattr(sys, "argv", ["active_logical.py", *options])
    runpy.run_path(str(root / "examples/active_logical.py"), run_name="__main__")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[2:]]
    exact = {name: [float(cell.rstrip("%")) for cell in cells] for name, *cells, _ in rows}
    assert min(exact["composed+cleaning"]) >= 95
    test, long = 0, 2
    assert exact["composed"][test] > 50
    assert exact["hashed"][test] > 50
    assert exact["hashed"][long] < 20
