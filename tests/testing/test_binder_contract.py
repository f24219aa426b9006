"""Outside binders get the same tensors by every path, or `check_binder` says why not."""

import pickle

import numpy as np
import pytest

import ctpr
from ctpr import testing
from ctpr.components.binders import TensorProduct

pytestmark = pytest.mark.slow

VALUES = [list("abcabd"), ["d"], list("ca")]


def fit(binder, shape=(12, 16), **options):
    return ctpr.Codec.fit(VALUES, "sequence", *shape, binder=binder, **options)


class Outer:
    """A binder that is made from its axes alone."""

    name = "outer"

    def axes(self, roles):
        return roles

    def vector_dims(self, filler_dim, role_dim):
        return filler_dim, role_dim

    def factors(self, roles, role_dim):
        return None, self.axes(roles)

    def bind(self, fillers, roles):
        return fillers.T @ self.axes(roles)

    def unbind(self, tensor, roles):
        return self.axes(roles) @ tensor.T


class Rolled(Outer):
    def axes(self, roles):
        return np.roll(roles, 1, axis=1)


class Reversed(Outer):
    def axes(self, roles):
        return roles[:, ::-1]


class Bipolar(Outer):
    """Gives padding an axis of its own."""

    def axes(self, roles):
        return np.copysign(np.float32(roles.shape[1] ** -0.5), roles)


class WholeTensors(Outer):
    """Carries filler_dim in the length of its roles, to refuse a slice of a tensor."""

    def vector_dims(self, filler_dim, role_dim):
        return filler_dim, role_dim + filler_dim

    def factors(self, roles, role_dim):
        return None, roles[:, :role_dim] / np.linalg.norm(roles[:, :role_dim], axis=1)[:, None]

    def bind(self, fillers, roles):
        return fillers.T @ self.factors(roles, roles.shape[1] - fillers.shape[1])[1]

    def unbind(self, tensor, roles):
        assert sum(tensor.shape) == roles.shape[1], "this is not a whole tensor"
        return self.factors(roles, tensor.shape[1])[1] @ tensor.T


class StaleFactors(TensorProduct):
    def bind(self, fillers, roles):
        return super().bind(fillers, np.roll(roles, 1, axis=1))

    def unbind(self, tensor, roles):
        return super().unbind(tensor, np.roll(roles, 1, axis=1))


class NoFactors(StaleFactors):
    factors = None


class FalselyPlain(Rolled):
    plain_outer_product = True


class OtherUnbinding(TensorProduct):
    def unbind(self, tensor, roles):
        return -super().unbind(tensor, roles)


class Scribbling(Outer):
    def axes(self, roles):
        roles *= -1
        return roles


class Reusing(Outer):
    def __init__(self):
        self._buffers = {}

    def bind(self, fillers, roles):
        tensor = super().bind(fillers, roles)
        buffer = self._buffers.setdefault(tensor.shape, tensor)
        buffer[:] = tensor
        return buffer


class Memoising(Outer):
    def __init__(self):
        self._known = {}

    def axes(self, roles):
        return self._known.setdefault((roles.shape, roles.tobytes()), roles)


@pytest.mark.parametrize(
    ("binder", "outer", "plain"),
    [
        (TensorProduct(), True, True),
        (type("Child", (TensorProduct,), {})(), True, False),
        (Rolled(), True, False),
        (FalselyPlain(), True, False),
        (StaleFactors(), False, False),
        (NoFactors(), False, False),
        (OtherUnbinding(), False, False),
    ],
)
def test_a_fast_path_is_taken_only_where_it_is_asked_for_and_true(binder, outer, plain):
    codec = fit(binder)
    assert (codec.scheme.outer_binder is binder) == codec.scheme.rows_are_independent == outer
    assert codec.scheme.plain_outer_product == plain
    assert np.array_equal(codec.encode_batch(VALUES), [codec.encode(each) for each in VALUES])


def test_a_pickle_holds_no_verdict_on_the_binder():
    scheme = fit("tensor").scheme
    before = pickle.dumps(scheme)
    assert scheme.outer_binder and scheme.plain_outer_product
    assert pickle.dumps(scheme) == before


@pytest.mark.parametrize("decoder", ["auto", "breadth-first", "feedback", "soft"])
def test_stale_factors_do_not_mislead_a_decoder(decoder):
    codec = fit(StaleFactors(), (128, 160))
    result = codec.decode(codec.encode(VALUES[0]), decoder)
    assert (result.verified, result.value) == (True, VALUES[0])


@pytest.mark.slow  # imports torch
@pytest.mark.parametrize("binder", [Rolled, Reversed, Bipolar, WholeTensors, NoFactors])
def test_an_unusual_binder_is_lawful(binder):
    testing.check_binder(binder())


@pytest.mark.parametrize(
    ("binder", "broken"),
    [
        (StaleFactors, "its factors give its tensor"),
        (FalselyPlain, "plain_outer_product"),
        (OtherUnbinding, "transpose"),
        (Scribbling, "leaves its arguments"),
        (Reusing, "leaves an earlier result"),
        (Memoising, "keeps no array"),
    ],
)
def test_a_faulty_binder_is_caught(binder, broken):
    with pytest.raises(testing.LawError, match=broken):
        testing.check_binder(binder())


def test_a_binder_that_writes_to_its_roles_leaves_the_cache_alone():
    codec = fit(Scribbling())
    first = codec.encode(VALUES[0])
    assert np.array_equal(codec.encode(VALUES[0]), first)
    np.testing.assert_allclose(first, -fit("tensor").encode(VALUES[0]), atol=1e-6)


@pytest.mark.parametrize("binder", [Rolled, Reversed, Bipolar, FalselyPlain, Scribbling])
def test_torch_uses_the_axes_of_the_binder(binder):
    pytest.importorskip("torch")
    from ctpr.torch import TPR

    module = TPR(codec := fit(binder()))
    batch = module.batch(VALUES)
    for _ in range(2):  # the batch outlasts its use
        np.testing.assert_allclose(module(batch), codec.encode_batch(VALUES), atol=1e-5)
    assert module([]).shape == (0, *codec.shape)


@pytest.mark.parametrize("binder", [StaleFactors, NoFactors, OtherUnbinding])
def test_torch_refuses_a_binder_without_true_factors(binder):
    pytest.importorskip("torch")
    from ctpr.torch import TPR

    with pytest.raises(ctpr.CtprError, match="no `factors` that agree"):
        TPR(fit(binder()))
