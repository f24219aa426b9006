"""The laws of binders: their algebra, their use of arrays, and every path that ctpr takes."""

from functools import partial
from importlib.util import find_spec
from operator import methodcaller

import numpy as np
from hypothesis import strategies as st

from ctpr.codec import Codec
from ctpr.decoding.methods import ctpr_decoders
from ctpr.encoding.binder_claims import claims_plain
from ctpr.encoding.pipeline import embed
from ctpr.interfaces import Array, Binder, OuterBinder
from ctpr.plugin.registry import resolve
from ctpr.testing.common import begin
from ctpr.testing.laws import SEEDS, law

Shape = tuple[int, int]

_SHAPES = st.tuples(st.integers(1, 9), st.integers(1, 9))  # small, so that examples are legible
_UNSEEN_SEEDS = st.integers(min_value=10**6)  # give vectors that no other law has shown a binder
_COUNT = 6  # bindings at once; more than the few for which a binder may have a shortcut
_ROUNDING = 1e-5  # float32 error in a few sums of numbers up to 1
_PRODUCT_ROUNDING = 1e-3  # the same, in a dot product with a whole random tensor

_LONG_ROLES = (16, 400)  # other roles then interfere by about 1 / sqrt(400) = 0.05
_INTERFERENCE = 0.3  # six times that

# Sequences of unequal length, so that a batch is padded, and a shape with room to spare for them.
# It has enough rows that a decoder might be tempted to unbind only some.
_VALUES = (["a", "b", "a", "c", "d", "b"], ["d"], ["c", "a"])
_AMPLE = (128, 96)


def check_binder(binder: str | Binder) -> None:
    """Check that a binder gives the same tensors however it is used, or raise a `LawError`.

    The laws cover `bind`, `unbind`, any `factors` and any claim of `plain_outer_product`; then
    `encode` against `encode_batch`, each built-in decoder and, if PyTorch is installed and the
    binder has factors, `ctpr.torch.TPR`.
    """
    chosen = resolve("binder", binder)
    end = begin("binder", chosen)
    _check_arrays(chosen)
    _check_algebra(chosen)
    _check_claims(chosen)
    _check_codec(chosen)
    if isinstance(chosen, OuterBinder) and find_spec("torch"):
        _check_torch(chosen)
    end([methodcaller("bind", *_vectors(chosen, shape, 0)) for shape in ((4, 9), (5, 8))])


def _vectors(binder: Binder, shape: Shape, seed: int) -> tuple[Array, Array]:
    """Fillers and roles of unit length."""
    filler_length, role_length = binder.vector_dims(*shape)
    return (
        embed([f"filler {i}" for i in range(_COUNT)], filler_length, salt=seed),
        embed([f"role {i}" for i in range(_COUNT)], role_length, salt=seed),
    )


def _tensor(shape: Shape, seed: int) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def _close(found: Array, expected: Array) -> bool:
    return found.shape == expected.shape and np.allclose(found, expected, atol=_ROUNDING)


def _check_arrays(binder: Binder) -> None:
    """Arrays belong to the caller, who goes on using them, and may be one of several threads."""

    def arguments(shape: Shape, seed: int) -> tuple[Array, Array, Array]:
        return *_vectors(binder, shape, seed), _tensor(shape, seed)

    def results(fillers: Array, roles: Array, tensor: Array) -> list[Array]:
        found = [binder.bind(fillers, roles), binder.unbind(tensor, roles)]
        if isinstance(binder, OuterBinder):
            found += [each for each in binder.factors(roles, tensor.shape[1]) if each is not None]
        return found

    @law(binder, "it leaves its arguments as they were", _SHAPES, SEEDS)
    def _harmless(shape: Shape, seed: int) -> bool:
        given = arguments(shape, seed)
        watched = [each.view() for each in given]
        for each in watched:
            each.flags.writeable = False  # two writes could undo each other
        results(*watched)
        return all(map(np.array_equal, given, arguments(shape, seed)))

    @law(binder, "a later call leaves an earlier result as it was", _SHAPES, SEEDS)
    def _lasting(shape: Shape, seed: int) -> bool:
        first = results(*arguments(shape, seed))
        copies = [each.copy() for each in first]
        results(*arguments(shape, seed + 1))
        return all(map(np.array_equal, first, copies))

    @law(binder, "it keeps no array that it is given or returns", _SHAPES, _UNSEEN_SEEDS)
    def _forgetful(shape: Shape, seed: int) -> bool:
        given = arguments(shape, seed)
        first = results(*given)
        copies = [each.copy() for each in first]
        for each in (*given, *first):
            if each.flags.writeable:
                each[...] = 0
        return all(map(np.array_equal, results(*arguments(shape, seed)), copies))


def _bound(binder: Binder, shape: Shape, fillers: Array, roles: Array) -> Array:
    return binder.bind(fillers, roles).reshape(shape)


def _check_algebra(binder: Binder) -> None:
    @law(binder, "a tensor is filler_dim × role_dim float32 numbers", _SHAPES, SEEDS)
    def _shaped(shape: Shape, seed: int) -> bool:
        return bool(_bound(binder, shape, *_vectors(binder, shape, seed)).dtype == np.float32)

    @law(binder, "binding is linear", _SHAPES, SEEDS)
    def _linear(shape: Shape, seed: int) -> bool:
        bind = partial(_bound, binder, shape)
        one, roles = _vectors(binder, shape, seed)
        other, _ = _vectors(binder, shape, seed + 1)
        whole = bind(one, roles)
        singly = np.sum([bind(one[i : i + 1], roles[i : i + 1]) for i in range(_COUNT)], axis=0)
        mixed = bind(2 * one - other, roles)
        return _close(whole, singly) and _close(mixed, 2 * whole - bind(other, roles))

    @law(binder, "unbinding is the transpose of binding", _SHAPES, SEEDS)
    def _transposed(shape: Shape, seed: int) -> bool:
        fillers, roles = _vectors(binder, shape, seed)
        tensor = _tensor(shape, seed)
        forward = float(np.vdot(tensor, _bound(binder, shape, fillers, roles)))
        unbound = binder.unbind(tensor, roles)
        return (
            unbound.shape == fillers.shape
            and abs(forward - float(np.vdot(unbound, fillers))) < _PRODUCT_ROUNDING
            and _close(binder.unbind(tensor, roles[:1]), unbound[:1])
        )

    @law(binder, "a filler comes back from its own role, and from no other", SEEDS)
    def _inverts(seed: int) -> bool:
        fillers, roles = _vectors(binder, _LONG_ROLES, seed)
        tensor = _bound(binder, _LONG_ROLES, fillers[:1], roles[:1])
        strengths = binder.unbind(tensor, roles) @ fillers[0]
        return np.allclose(strengths, np.eye(_COUNT)[0], atol=_INTERFERENCE)


def _check_claims(binder: Binder) -> None:
    if isinstance(binder, OuterBinder):
        advice = "a subclass that changes `bind` overrides `factors` too, or sets it to None"

        @law(binder, f"its factors give its tensor ({advice})", _SHAPES, SEEDS)
        def _factored(shape: Shape, seed: int) -> bool:
            fillers, roles = _vectors(binder, shape, seed)
            signs, axes = binder.factors(roles, shape[1])
            if signs is not None and signs.shape != fillers.shape:
                return False
            product = (fillers if signs is None else fillers * signs).T @ axes
            return _close(product, _bound(binder, shape, fillers, roles))

    if claims_plain(binder):

        @law(binder, "with plain_outer_product, it binds as fillers.T @ roles", _SHAPES, SEEDS)
        def _plain(shape: Shape, seed: int) -> bool:
            fillers, roles = _vectors(binder, shape, seed)
            return _close(_bound(binder, shape, fillers, roles), fillers.T @ roles)


def _codec(binder: Binder, shape: Shape) -> Codec:
    return Codec.fit(_VALUES, "sequence", *shape, binder=binder)


def _check_codec(binder: Binder) -> None:
    @law(binder, "encode and encode_batch give the same tensors", _SHAPES)
    def _batched(shape: Shape) -> bool:
        codec = _codec(binder, shape)
        return _close(np.array(list(map(codec.encode, _VALUES))), codec.encode_batch(_VALUES))

    decoders = {decoder.name: decoder for decoder in ctpr_decoders()}

    @law(binder, "each decoder inverts it, at ample dimensions", st.sampled_from(list(decoders)))
    def _decodable(name: str) -> bool:
        codec = _codec(binder, _AMPLE)
        results = codec.decode_batch(codec.encode_batch(_VALUES), decoders[name])
        return [each.value for each in results if each.verified] == list(_VALUES)


def _check_torch(binder: Binder) -> None:
    from ctpr.torch import TPR

    @law(binder, "ctpr.torch binds and unbinds as it does", _SHAPES)
    def _same(shape: Shape) -> bool:
        codec = _codec(binder, shape)
        module = TPR(codec)
        tensors, roles = module(_VALUES), module.batch(_VALUES[:1]).roles[0]
        unbound = binder.unbind(tensors[0].numpy(), roles.numpy())
        return _close(tensors.numpy(), codec.encode_batch(_VALUES)) and _close(
            module.unbind(tensors[0], roles).numpy(), unbound
        )
