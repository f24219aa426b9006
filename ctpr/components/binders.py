"""Every binder fills the same filler_dim × role_dim numbers, so they compare at equal size."""

import attrs
import numpy as np

from ctpr.interfaces import Array

_FEW_ROLES = 4  # for so few, BLAS would spend longer repacking the tensor than multiplying
_TINY = 1e-30  # keeps an all-zero role, such as padding, from dividing by zero


def _signs(numbers: Array) -> Array:
    return np.copysign(np.float32(1), numbers)


@attrs.frozen
class TensorProduct:
    """The outer product of filler and role."""

    name = "tensor"
    plain_outer_product = True  # counts for this class alone, not for its subclasses

    def vector_dims(self, filler_dim: int, role_dim: int) -> tuple[int, int]:
        return filler_dim, role_dim

    def factors(self, roles: Array, role_dim: int) -> tuple[None, Array]:
        return None, roles

    def bind(self, fillers: Array, roles: Array) -> Array:
        return fillers.T @ roles

    def unbind(self, tensor: Array, roles: Array) -> Array:
        if len(roles) <= _FEW_ROLES:
            return (tensor @ roles[:, :, None])[:, :, 0]
        return roles @ tensor.T


@attrs.frozen
class Scrambled:
    """The outer product, with the filler's signs flipped by a pattern from the position.

    Repeats of one label then no longer add up. The role is drawn filler_dim numbers longer, and
    the signs of those numbers are the pattern.
    """

    name = "scrambled"

    def vector_dims(self, filler_dim: int, role_dim: int) -> tuple[int, int]:
        return filler_dim, role_dim + filler_dim

    def factors(self, roles: Array, role_dim: int) -> tuple[Array, Array]:
        axes = roles[:, :role_dim]
        lengths = np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), _TINY)
        return _signs(roles[:, role_dim:]), axes / lengths

    def bind(self, fillers: Array, roles: Array) -> Array:
        signs, axes = self.factors(roles, roles.shape[1] - fillers.shape[1])
        return (fillers * signs).T @ axes

    def unbind(self, tensor: Array, roles: Array) -> Array:
        signs, axes = self.factors(roles, tensor.shape[1])
        return axes @ tensor.T * signs


@attrs.frozen
class Convolution:
    """Circular convolution (Plate's HRR), undone by circular correlation."""

    name = "convolution"

    def vector_dims(self, filler_dim: int, role_dim: int) -> tuple[int, int]:
        return filler_dim * role_dim, filler_dim * role_dim

    def bind(self, fillers: Array, roles: Array) -> Array:
        spectrum = (np.fft.rfft(fillers) * self._phases(roles)).sum(axis=0)
        return np.fft.irfft(spectrum, roles.shape[1])

    def unbind(self, tensor: Array, roles: Array) -> Array:
        return np.fft.irfft(np.fft.rfft(tensor.ravel()) * self._phases(roles).conj(), tensor.size)

    def _phases(self, roles: Array) -> Array:
        # A flat spectrum makes the role unitary, so that correlation inverts it exactly.
        spectrum = np.fft.rfft(roles)
        spectrum[spectrum == 0] = 1
        return spectrum / np.abs(spectrum)


@attrs.frozen
class Hadamard:
    """The elementwise product with the role's signs (Gayler's MAP), which is its own inverse."""

    name = "hadamard"

    def vector_dims(self, filler_dim: int, role_dim: int) -> tuple[int, int]:
        return filler_dim * role_dim, filler_dim * role_dim

    def bind(self, fillers: Array, roles: Array) -> Array:
        return np.einsum("kd,kd->d", fillers, _signs(roles))

    def unbind(self, tensor: Array, roles: Array) -> Array:
        return tensor.ravel() * _signs(roles)
