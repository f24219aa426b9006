"""Samplers turn hashed bytes into directions. docs/vectors.md specifies them."""

import attrs
import numpy as np

from ctpr.interfaces import Array

_HALF_STEP = 2.0**-25  # of a 24-bit fraction: centres it in its step, so that it is never 0
_UNIFORM_BYTES = 3  # 24 bits, the precision of the float32 that a number ends as
_HIGH_AND_LOW = np.dtype([("high", ">u2"), ("low", "u1")])


def uniforms(raw: Array) -> Array:
    """Read each three bytes as a big-endian fraction in [0, 1)."""
    shape = len(raw), raw.shape[1] // _UNIFORM_BYTES
    threes = np.ndarray(shape, _HIGH_AND_LOW, np.ascontiguousarray(raw))
    return (threes["high"].astype(np.int32) << 8 | threes["low"]) * 2.0**-24


@attrs.frozen
class BoxMuller:
    """The paper's sampler: two normal numbers from each two uniform ones."""

    name = "box-muller"

    def byte_count(self, dim: int) -> int:
        return _UNIFORM_BYTES * (dim + dim % 2)

    def sample(self, raw: Array, dim: int) -> Array:
        draws = uniforms(raw)
        radius = np.sqrt(-2 * np.log(1 - draws[:, 0::2]))
        # Sines take half as long in rough order of angle, when their branches can be predicted.
        order = raw[:, _UNIFORM_BYTES :: 2 * _UNIFORM_BYTES].argsort(axis=None, kind="stable")
        radius, angle = radius.take(order), 2 * np.pi * draws.take(2 * order + 1)
        pairs = draws.reshape(-1, 2)
        pairs[:, 0][order], pairs[:, 1][order] = radius * np.cos(angle), radius * np.sin(angle)
        return draws[:, :dim]


@attrs.frozen
class InverseCdf:
    """Normal numbers, as quantiles of uniform ones."""

    name = "inverse-cdf"

    def byte_count(self, dim: int) -> int:
        return _UNIFORM_BYTES * dim

    def sample(self, raw: Array, dim: int) -> Array:
        from scipy.special import ndtri

        return ndtri(uniforms(raw) + _HALF_STEP)


@attrs.frozen
class Rademacher:
    """+1 or -1, from one bit each."""

    name = "rademacher"

    def byte_count(self, dim: int) -> int:
        return (dim + 7) // 8

    def sample(self, raw: Array, dim: int) -> Array:
        return 1.0 - 2.0 * np.unpackbits(raw, axis=1, count=dim)


@attrs.frozen
class Uniform:
    """Uniform numbers between -1 and 1."""

    name = "uniform"

    def byte_count(self, dim: int) -> int:
        return _UNIFORM_BYTES * dim

    def sample(self, raw: Array, dim: int) -> Array:
        return 2 * (uniforms(raw) + _HALF_STEP) - 1
