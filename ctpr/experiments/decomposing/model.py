"""The tensor product decomposition network of McCoy, Linzen, Dunbar and Smolensky (2019):

    vector ≈ bias + flatten(Σ role ⊗ filler) @ mapping

Each table of vectors is `features @ basis`. The features of a label are one that all labels share
and one of its own, so a rare label stays near the common vector. The bases are orthonormal, so a
penalty on the mapping is a ridge penalty on the vectors that the model gives to the pairs. Given
two of the three factors, the third is the solution of a linear system.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import attrs
import numpy as np
from scipy import linalg, sparse

from ctpr.experiments.decomposing.samples import BoundValues
from ctpr.interfaces import Array

ROLES, FILLERS = 0, 1
"""The two sides of a binding, which are also the first two axes of the mapping."""

_CHUNK_SYMBOLS, _LEAST_SIZE = 2**15, 8  # so at most 4,096 tensors are held at once
_ITERATIONS = 3  # of conjugate gradients: the other factors will move before more would pay
_NEGLIGIBLE = 1e-9  # a share of the largest squared length that float32 cannot resolve
_HEAVIEST = 1e3  # the most that L2,1 multiplies the penalty of a weak dimension


class Features(NamedTuple):
    shared: Array  # (rows, shared features)
    own: Array  # (rows,): the weight of the feature that a row has to itself

    def table(self, basis: Array) -> Array:
        count = self.shared.shape[1]
        return self.shared @ basis[:count] + self.own[:, None] * basis[count:]

    def transposed(self, table: Array) -> Array:
        return np.concatenate([self.shared.T @ table, self.own[:, None] * table])


class _Chunk:
    def __init__(self, bindings: BoundValues, rows: Array) -> None:
        self.rows, self._sides = rows, []
        numbers, names = (bindings.roles, bindings.fillers), (bindings.role_names, bindings.labels)
        for side in (ROLES, FILLERS):
            order = np.argsort(numbers[side], kind="stable")
            starts = np.searchsorted(numbers[side][order], np.arange(len(names[side]) + 1))
            self._sides.append((numbers[1 - side][order], bindings.owners[order], starts))

    def binder(self, side: int, others: Array) -> sparse.csc_array:
        """The matrix that takes this side's table to the tensors, given the other side's."""
        partners, owners, starts = self._sides[side]
        dim = others.shape[1]
        places = owners[:, None] * dim + np.arange(dim)
        entries = others[partners].ravel(), places.ravel(), starts * dim
        return sparse.csc_array(entries, shape=(len(self.rows) * dim, len(starts) - 1))


class Subset:
    """Some of the values, in chunks, so that memory does not grow with their number."""

    def __init__(self, bindings: BoundValues, rows: Array) -> None:
        self.rows, self._bindings = rows, bindings
        costs = np.cumsum(np.maximum(bindings.sizes[rows], _LEAST_SIZE)) // _CHUNK_SYMBOLS
        parts = np.split(rows, np.flatnonzero(np.diff(costs)) + 1)
        self.chunks = [_Chunk(bindings.take(part), part) for part in parts if len(part)]

    @cached_property
    def counts(self) -> tuple[sparse.csr_array, sparse.csc_array]:
        """Of the pairs, with a row for each role, and with a row for each filler."""
        counts = self._bindings.take(self.rows).counts()
        return counts, counts.T

    def mean_binder(self, side: int, others: Array) -> Array:
        """The matrix that takes this side's table to the mean of the tensors."""
        return (self.counts[side] @ others).T / len(self.rows)

    def tensors(self, roles: Array, fillers: Array) -> Iterator[tuple[Array, Array]]:
        """For each chunk, its values' indices and their flat tensors."""
        for chunk in self.chunks:
            yield chunk.rows, (chunk.binder(FILLERS, roles) @ fillers).reshape(len(chunk.rows), -1)


@attrs.frozen(eq=False)
class Model:
    features: tuple[Features, Features]
    bases: tuple[Array, Array]  # for each side: (features, its dimension)
    mapping: Array  # (role dimension, filler dimension, width)
    bias: Array
    strength: float
    l21: bool

    def table(self, side: int) -> Array:
        return self.features[side].table(self.bases[side])

    def lengths(self, side: int) -> Array:
        """How much each of a side's dimensions matters, as a share of the greatest."""
        lengths = np.linalg.norm(self.mapping, axis=(1 - side, 2)) + np.finfo(np.float32).tiny
        return lengths / lengths.max()

    def error(self, sample: Subset, targets: Array) -> float:
        """The sum of the squared errors."""
        mapping, total = self.mapping.reshape(-1, len(self.bias)), 0.0
        for rows, tensors in sample.tensors(self.table(ROLES), self.table(FILLERS)):
            total += np.square(tensors @ mapping + self.bias - targets[rows]).sum(dtype=float)
        return total

    def resized(self, side: int, dim: int, rng: np.random.Generator) -> "Model":
        """Without the weakest dimensions, or with new ones that do nothing until `improved`."""
        basis, slices = self.bases[side][:, :dim], np.moveaxis(self.mapping, side, 0)[:dim]
        new = rng.standard_normal((dim - len(slices), *slices.shape[1:]), np.float32)
        slices = np.concatenate([slices, new * (slices[0].std() or 1)])
        return self._with(side, np.pad(basis, [(0, 0), (0, len(new))]), slices)

    def improved(self, sample: Subset, targets: Array, first: int = FILLERS) -> "Model":
        """After one step for each factor."""
        model = self
        for side in (first, 1 - first):
            model = model._with_best_basis(side, sample, targets)
        return model.with_best_mapping(sample, targets)

    def with_best_mapping(self, sample: Subset, targets: Array) -> "Model":
        """By ridge regression on the tensors."""
        roles, fillers = self.table(ROLES), self.table(FILLERS)
        mean = (sample.mean_binder(FILLERS, roles) @ fillers).ravel()
        gram = np.zeros((len(mean), len(mean)))
        moments, total = np.zeros((len(mean), len(self.bias))), np.zeros(len(self.bias))
        for rows, tensors in sample.tensors(roles, fillers):
            tensors -= mean
            gram += tensors.T @ tensors
            moments += tensors.T @ targets[rows]
            total += targets[rows].sum(axis=0)
        rounding = np.finfo(np.float32).eps * gram.diagonal()
        gram[np.diag_indices_from(gram)] += self._penalties().ravel() + rounding
        mapping = np.linalg.solve(gram, moments).astype(np.float32)
        bias = (total / len(sample.rows) - mean @ mapping).astype(np.float32)
        return attrs.evolve(self, mapping=mapping.reshape(self.mapping.shape), bias=bias)

    def _penalties(self) -> Array:
        """For each row of the mapping. L2,1 is a ridge that weighs more on weaker dimensions."""
        if not self.l21:
            return np.full(self.mapping.shape[:2], self.strength, np.float32)
        roles, fillers = (1 / self.lengths(side).clip(1 / _HEAVIEST) for side in (ROLES, FILLERS))
        return self.strength * (roles[:, None] + fillers) / 2

    def _with(self, side: int, basis: Array, slices: Array) -> "Model":
        bases = (basis, self.bases[FILLERS]) if side == ROLES else (self.bases[ROLES], basis)
        return attrs.evolve(self, bases=bases, mapping=np.moveaxis(slices, 0, side))

    def _with_best_basis(self, side: int, sample: Subset, targets: Array) -> "Model":
        features, others = self.features[side], self.table(1 - side)
        if len(features.own) == 1:
            return self  # the mapping can do all that its one vector could
        slices = np.moveaxis(self.mapping, side, 0)  # (dim, other dim, width)
        dim, flat = len(slices), slices.swapaxes(0, 1).reshape(-1, slices.shape[2])
        penalty = _gram(slices * np.sqrt(np.moveaxis(self._penalties(), side, 0))[..., None])
        there_and_back = [flat @ flat.T] if len(flat) < 2 * flat.shape[1] else [flat, flat.T]

        mean_binder = sample.mean_binder(side, others)
        binder_of = lru_cache(1)(lambda chunk: chunk.binder(side, others))  # often the only one

        def slope(basis: Array, with_targets: bool = False) -> Array:
            """Half the gradient of the loss. Without the targets, it is linear in the basis."""
            table = features.table(basis)
            mean, by_table = (mean_binder @ table).ravel(), np.zeros_like(table)
            for chunk in sample.chunks:
                binder = binder_of(chunk)
                by_tensor = (binder @ table).reshape(len(chunk.rows), -1) - mean
                for matrix in there_and_back:
                    by_tensor = by_tensor @ matrix
                if with_targets:
                    by_tensor -= (targets[chunk.rows] - centre) @ flat.T
                by_table += binder.T @ by_tensor.reshape(-1, dim)
            return features.transposed(by_table) + basis @ penalty

        centre = sum(targets[chunk.rows].sum(axis=0) for chunk in sample.chunks) / len(sample.rows)
        precondition = _preconditioner(features, others, sample.counts[side], slices, penalty)
        basis = self.bases[side]
        basis = basis + _solve(slope, -slope(basis, with_targets=True), precondition)
        return self._with(side, *_principal_axes(basis, slices))


def _gram(rows: Array) -> Array:
    rows = rows.reshape(len(rows), -1)
    return rows @ rows.T


def _preconditioner(
    features: Features, others: Array, counts: sparse.sparray, slices: Array, penalty: Array
) -> Callable[[Array], Array]:
    """The exact inverse, if no two features met in a value and each had the usual partners."""
    usual = (others.T * (counts.sum(axis=0) / counts.sum())) @ others
    curvature = slices.reshape(len(slices), -1) @ (usual @ slices).reshape(len(slices), -1).T
    jitter = 1e-5 * np.diag(penalty.diagonal() + 1e-20)  # dimensions may coincide, or be zero
    gains, axes = linalg.eigh(curvature.astype(float), penalty.astype(float) + jitter)
    uses = Features(features.shared**2, features.own**2).transposed(counts.sum(axis=1)[:, None])
    axes, scales = axes.astype(np.float32), 1 + uses * gains.clip(0).astype(np.float32)
    return lambda residual: (residual @ axes / scales) @ axes.T


def _solve(
    matrix: Callable[[Array], Array], residual: Array, precondition: Callable[[Array], Array]
) -> Array:
    """A few steps of conjugate gradients, from zero."""
    solution, direction, last = np.zeros_like(residual), np.zeros_like(residual), 1.0
    for _ in range(_ITERATIONS):
        step = precondition(residual)
        size = float(np.vdot(residual, step))
        direction = step + size / last * direction
        change = matrix(direction)
        if not (size > 0 and (bend := np.vdot(direction, change)) > 0):
            break
        solution += size / bend * direction
        residual, last = residual - size / bend * change, size
    return solution


def _principal_axes(basis: Array, slices: Array) -> tuple[Array, Array]:
    """The same product, from an orthonormal basis and orthogonal slices, strongest first."""
    # A dimension whose slice has died can grow without bound, and must not dwarf the others.
    scales = np.linalg.norm(basis, axis=0).clip(1)
    basis, slices = basis / scales, slices * scales[:, None, None]
    squares, axes = np.linalg.eigh(_gram(basis.T.astype(float)))
    kept = squares > _NEGLIGIBLE * squares[-1]
    axes, lengths = axes[:, kept], np.sqrt(squares[kept])
    flat = (axes * lengths).T @ slices.reshape(len(slices), -1)
    turn = np.linalg.eigh(_gram(flat))[1][:, ::-1]
    basis = basis @ (axes / lengths @ turn).astype(np.float32)
    return basis, (turn.T @ flat).astype(np.float32).reshape(-1, *slices.shape[1:])
