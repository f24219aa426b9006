"""The pipeline from a string to a unit vector. docs/vectors.md specifies it byte for byte."""

import io
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from ctpr import limits
from ctpr._util import counted
from ctpr.errors import CtprError, PluginError, quoted
from ctpr.interfaces import Array, Hasher, Sampler
from ctpr.io.text import utf8
from ctpr.plugin.registry import resolve

# These start a hashed key. No UTF-8 text has them, so keys of different kinds never meet.
FILLER, MARKS, SALT, SPELLING, NUMBERS = b"\xff", b"\xfe", b"\xfd", b"\xfc", b"\xfb"

_NUMBERS_AT_ONCE = 2**14  # so that a sampler's temporary arrays stay in the processor's cache


def checked_dim(name: str, dim: Any) -> int:
    if isinstance(dim, bool) or not hasattr(dim, "__index__") or dim < 1:
        raise CtprError(f"{name} must be a positive whole number, not {quoted(dim)}")
    limits.check(name, dim, limits.MAX_DIM)
    return operator.index(dim)


def salt_text(salt: str | int | None) -> str:
    return "" if salt is None else str(salt)


@attrs.frozen
class Pipeline:
    """Hashes keys and samples vectors. The components' results are copied at once."""

    hasher: Hasher
    sampler: Sampler
    salt: str = ""

    def digests(self, keys: Sequence[bytes], size: int) -> Array:
        """Hash each key to a row of `size` bytes."""
        prefix = SALT + utf8(self.salt) + SALT if self.salt else b""
        raw = io.BytesIO()
        for key in keys:
            if raw.write(self.hasher.digest(prefix + key, size)) != size:
                name = self.hasher.name
                raise PluginError(
                    f"the hasher {name} did not give {counted(size, 'byte')} as asked"
                )
        return np.frombuffer(raw.getbuffer(), np.uint8).reshape(len(keys), size)

    def draws(self, keys: Sequence[bytes], dim: int) -> Array:
        """The sampler's float64 numbers for each key: (len(keys), dim)."""
        raw = self.digests(keys, self.sampler.byte_count(dim))
        draws = np.array(self.sampler.sample(raw, dim), np.float64)
        if draws.shape != (len(raw), dim) or not np.isfinite(draws).all():
            raise PluginError(
                f"the sampler {self.sampler.name} did not give {dim} finite numbers a row"
            )
        return draws

    def vectors(self, keys: Sequence[bytes], dim: int) -> Array:
        """A float32 unit vector for each key: (len(keys), dim)."""
        vectors = np.empty((len(keys), dim), np.float32)
        rows = max(1, _NUMBERS_AT_ONCE // dim)
        for start in range(0, len(keys), rows):
            draws = self.draws(keys[start : start + rows], dim)
            if not draws[:, 0].all():
                draws[~draws.any(axis=1), 0] = 1  # all zeros has no direction
            draws /= np.linalg.norm(draws, axis=1, keepdims=True)
            vectors[start : start + rows] = draws
        return vectors


def embed(
    label: str | Iterable[str],
    dim: int,
    *,
    hasher: str | Hasher = "shake256",
    sampler: str | Sampler = "box-muller",
    salt: str | int | None = None,
) -> Array:
    """Hash a role name, or a list of them, to unit vectors, as a codec makes its roles.

    Args:
        label: A string, or an iterable of strings.
        dim: The length of each vector.
        hasher: A hasher, or the name of a registered one.
        sampler: A sampler, or the name of a registered one.
        salt: Each salt gives independent vectors.

    Returns:
        A new float32 array: (dim,) for one label, and (count, dim) for an iterable.

    Raises:
        CtprError: A label is not a string, or `dim` is not a positive whole number.
        LimitError: `dim` is over `limits.MAX_DIM`.
        PluginError: A component is unknown, or gives the wrong amount of output.

    Example:
        >>> embed(["0", "01"], 200).shape
        (2, 200)
    """
    labels = list(label) if isinstance(label, Iterable) and not isinstance(label, str) else [label]
    if not all(isinstance(each, str) for each in labels):
        raise CtprError(f"a role name must be a string, not {quoted(label)}")
    pipeline = Pipeline(resolve("hasher", hasher), resolve("sampler", sampler), salt_text(salt))
    vectors = pipeline.vectors([utf8(str(each)) for each in labels], checked_dim("dim", dim))
    return vectors[0] if isinstance(label, str) else vectors
