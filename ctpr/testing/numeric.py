"""The laws of hashers and samplers. Those of binders are many, and have their own module."""

import zlib
from operator import methodcaller

import numpy as np
from hypothesis import strategies as st

from ctpr.encoding.pipeline import embed
from ctpr.interfaces import Array, Hasher, Sampler
from ctpr.plugin.registry import resolve
from ctpr.testing.common import begin
from ctpr.testing.laws import SEEDS, law

_KEYS = st.binary(max_size=40)  # about as long as a role name
_LONG_KEY = 300  # bytes, as in a salt and then a deep path
_COMPRESSED = 0.9  # random bytes do not shrink at all, and hexadecimal digits shrink by half
_SIZES = st.integers(1, 700)  # past the 600 bytes of a default role, and so over several blocks
_SAFE_SIZE = 16  # digests of this many bytes never agree by chance
_DIMS = st.integers(1, 70)  # odd and even, and over several bytes for a sampler that reads bits
_ROWS = 5  # one of zeros, one of ones, and a few random ones

_PAIRS = 4000  # of roles, whose scaled dot products then have these standard errors:
_MEAN_ERROR = _PAIRS**-0.5
_VARIANCE_ERROR = (2 / _PAIRS) ** 0.5
_ALLOWED_ERRORS = 5  # a sound sampler strays further about once in a million tries


def check_hasher(hasher: str | Hasher) -> None:
    """Check that digests are of the right size, repeatable and mixed, or raise a `LawError`."""
    chosen = resolve("hasher", hasher)
    end = begin("hasher", chosen)

    @law(chosen, "a digest is bytes of the size asked for", _KEYS, _SIZES)
    def _sized(key: bytes, size: int) -> bool:
        digest = chosen.digest(key, size)
        return isinstance(digest, bytes) and len(digest) == size

    @law(chosen, "a digest depends on its arguments alone", _KEYS, _KEYS, _SIZES)
    def _stateless(key: bytes, other: bytes, size: int) -> bool:
        first = chosen.digest(key, size + _SAFE_SIZE)
        chosen.digest(other, size)
        return bool(chosen.digest(key, size + _SAFE_SIZE) == first)

    @law(chosen, "different data gives different digests", _KEYS, _KEYS)
    def _distinct(key: bytes, more: bytes) -> bool:
        variants = {key, key + b"\0", key + more, more + key}
        return len({chosen.digest(each, 2 * _SAFE_SIZE) for each in variants}) == len(variants)

    long_key = np.random.default_rng(0).bytes(_LONG_KEY)

    @law(chosen, "every byte of the data, such as the salt's, changes all of the digest")
    def _mixing() -> bool:
        keys = [long_key[:i] + bytes([b ^ 1]) + long_key[i + 1 :] for i, b in enumerate(long_key)]
        whole, *others = (chosen.digest(key, 8 * _SAFE_SIZE) for key in [long_key, *keys])
        parts = [slice(at, at + _SAFE_SIZE) for at in range(0, len(whole), _SAFE_SIZE)]
        return all(other[part] != whole[part] for other in others for part in parts)

    @law(chosen, "a long digest does not repeat itself, or favour some bytes")
    def _dense() -> bool:
        digest = chosen.digest(long_key, 600)
        return len(zlib.compress(digest)) > _COMPRESSED * len(digest)

    end([methodcaller("digest", key, _SAFE_SIZE) for key in (b"", b"one", b"another")])


def check_sampler(sampler: str | Sampler) -> None:
    """Check that rows are finite, repeatable and favour no direction, or raise a `LawError`."""
    chosen = resolve("sampler", sampler)
    end = begin("sampler", chosen)

    def raw(dim: int, seed: int) -> Array:
        rows = np.random.default_rng(seed).integers(
            256, size=(_ROWS, chosen.byte_count(dim)), dtype=np.uint8
        )
        rows[0], rows[1] = 0, 255
        return rows

    @law(chosen, "any bytes give one row of finite numbers each", _DIMS, SEEDS)
    def _finite(dim: int, seed: int) -> bool:
        draws = chosen.sample(raw(dim, seed), dim)
        return bool(draws.shape == (_ROWS, dim) and np.isfinite(draws).all())

    @law(chosen, "a row depends on its own bytes alone", _DIMS, SEEDS)
    def _rowwise(dim: int, seed: int) -> bool:
        together = chosen.sample(raw(dim, seed), dim)[-2:].copy()
        return np.array_equal(together, chosen.sample(raw(dim, seed)[-2:], dim))

    # Threads share a sampler, so one's result could change before it is copied.
    @law(chosen, "a later call leaves an earlier result as it was", _DIMS, SEEDS)
    def _lasting(dim: int, seed: int) -> bool:
        first = chosen.sample(raw(dim, seed), dim)
        copy = first.copy()
        chosen.sample(raw(dim, seed + 1), dim)
        return np.array_equal(first, copy)

    @law(chosen, "dot products of roles have mean 0 and variance 1/n", st.sampled_from([33, 64]))
    def _isotropic(dim: int) -> bool:
        roles = embed(map(str, range(2 * _PAIRS)), dim, sampler=chosen)
        products = np.einsum("kn,kn->k", roles[0::2], roles[1::2]) * np.sqrt(dim)
        errors = products.mean() / _MEAN_ERROR, (products.var() - 1) / _VARIANCE_ERROR
        return bool(np.abs(errors).max() < _ALLOWED_ERRORS)

    @law(chosen, "different bytes give different rows")
    def _distinct() -> bool:
        roles = embed(map(str, range(_PAIRS)), 64, sampler=chosen)
        return len({role.tobytes() for role in roles}) == _PAIRS

    end([methodcaller("sample", raw(dim, dim), dim) for dim in (7, 8)])
