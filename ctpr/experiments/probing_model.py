"""Fits a tensor product representation to given vectors.

This is the tensor product decomposition network of McCoy, Linzen, Dunbar and Smolensky (2019):

    vector ≈ bias + flatten(Σ fillers[label] ⊗ roles[position label]) @ mapping

All four are learned by Adam, on the squared error.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ctpr.interfaces import Array

RARE = 0
"""The row of a table that is shared by all the labels that training can say little about."""

_LEAST_COUNT = 2  # labels seen once stand in for those never seen, and so train the shared row
_BATCH = 96  # structures: enough to share the cost of each numpy call
_FIRST_RATE = 0.02  # for targets of unit variance
_SLOWING, _SLOWINGS = 0.4, 5  # the rate falls at each plateau, to a hundredth in all
_STEPS_A_ROUND = 40, 400  # a round is one pass over the training set, within these bounds
_MOST_ROUNDS = 60  # bounds the time of a fit that never reaches a plateau
_LEAST_GAIN = 0.01, 2e-4  # a plateau gains less than this share of the error, plus this much R²
_OWN_PART = 0.3  # rows start alike, so that a label differs only as far as the data says
_MOMENTUM, _SQUARE_MOMENTUM, _EPSILON = 0.9, 0.99, 1e-8  # Adam's


class Bindings(NamedTuple):
    """The symbols of all the structures, end to end, as rows of the two tables."""

    fillers: Array
    roles: Array
    sizes: Array
    """How many symbols each structure has."""

    def pooled(self, training: Array) -> "Bindings":
        """Numbered anew, with `RARE` for whatever is rare in the training structures."""
        is_training = np.zeros(len(self.sizes), bool)
        is_training[training] = True
        seen = np.repeat(is_training, self.sizes)

        def renumbered(rows: Array) -> Array:
            is_common = np.bincount(rows[seen], minlength=rows.max() + 1) >= _LEAST_COUNT
            return np.asarray(np.where(is_common, np.cumsum(is_common), RARE)[rows])

        return Bindings(renumbered(self.fillers), renumbered(self.roles), self.sizes)


class Split(NamedTuple):
    """Indices of structures: to learn from, to tell when to stop, and to score."""

    training: Array
    validation: Array
    test: Array


class _Parameter:
    """An array with Adam's state. A step touches only the rows that its batch used."""

    def __init__(self, value: Array) -> None:
        self.value = value.astype(np.float32)
        self._mean, self._square = np.zeros_like(self.value), np.zeros_like(self.value)
        self._steps = 0

    def descend(self, gradient: Array, rate: float, rows: Array | slice = slice(None)) -> None:
        self._steps += 1
        mean = _MOMENTUM * self._mean[rows] + (1 - _MOMENTUM) * gradient
        square = _SQUARE_MOMENTUM * self._square[rows] + (1 - _SQUARE_MOMENTUM) * gradient**2
        self._mean[rows], self._square[rows] = mean, square
        unbiased = math.sqrt(1 - _SQUARE_MOMENTUM**self._steps) / (1 - _MOMENTUM**self._steps)
        self.value[rows] -= rate * unbiased * mean / (np.sqrt(square) + _EPSILON)

    def descend_rows(self, gradients: Array, rate: float, rows: Array) -> None:
        """Take a gradient for each use of a row, and add up those of the same row."""
        used, which = np.unique(rows, return_inverse=True)
        gradients = gradients.reshape(rows.size, -1)
        self.descend(_summing(which.ravel(), len(used)) @ gradients, rate, used)


def _summing(groups: Array, count: int) -> sparse.csc_array:
    """The (count, items) matrix that adds up the items of each group."""
    ones, starts = np.ones(len(groups), np.float32), np.arange(len(groups) + 1)
    return sparse.csc_array((ones, groups, starts), shape=(count, len(groups)))


class _Batch(NamedTuple):
    """Structures cut into strips of one width, so that a long one does not pad all the rest."""

    filler_rows: Array  # (strips, width)
    role_rows: Array  # (strips, width)
    weights: Array  # (strips, width, 1), and zero on padding
    owners: Array  # (strips,): which structure of the batch each strip belongs to


class _Model:
    def __init__(
        self, bindings: Bindings, dims: tuple[int, int], width: int, rng: np.random.Generator
    ) -> None:
        def table(rows: Array, most: int) -> _Parameter:
            count = int(rows.max()) + 1
            dim = min(most, count)  # more dimensions than rows could express nothing more
            start = rng.normal(size=dim) / 2 + _OWN_PART * rng.normal(size=(count, dim))
            return _Parameter(start / math.sqrt(dim))

        self.fillers, self.roles = table(bindings.fillers, dims[0]), table(bindings.roles, dims[1])
        size = self.fillers.value.shape[1] * self.roles.value.shape[1]
        self.mapping = _Parameter(np.zeros((size, width)))
        self.bias = _Parameter(np.zeros(width))
        self._bindings = bindings
        self._starts = (np.cumsum(bindings.sizes) - bindings.sizes) * (bindings.sizes > 0)
        self._strip = max(math.ceil(np.quantile(bindings.sizes, 0.9)), 1)  # most fit in one strip
        self._weight = np.float32(bindings.sizes.mean() ** -0.5)  # keeps a tensor's norm near 1

    def _batch(self, structures: Array) -> _Batch:
        sizes = self._bindings.sizes[structures]
        strips = np.maximum(-(-sizes // self._strip), 1)  # an empty structure gets one of padding
        owners = np.repeat(np.arange(len(structures)), strips)
        nth_strip = np.arange(len(owners)) - (np.cumsum(strips) - strips)[owners]
        offsets = nth_strip[:, None] * self._strip + np.arange(self._strip)
        is_real = offsets < sizes[owners, None]
        symbols = self._starts[structures][owners, None] + offsets * is_real
        weights = is_real[..., None] * self._weight
        return _Batch(
            self._bindings.fillers[symbols], self._bindings.roles[symbols], weights, owners
        )

    def _forward(self, batch: _Batch, count: int) -> tuple[Array, Array, Array, Array]:
        """The batch's fillers, roles, flat tensors and predictions."""
        fillers = self.fillers.value[batch.filler_rows] * batch.weights
        roles = self.roles.value[batch.role_rows]
        tensors = (fillers.transpose(0, 2, 1) @ roles).reshape(len(batch.owners), -1)
        if len(tensors) > count:
            tensors = _summing(batch.owners, count) @ tensors
        return fillers, roles, tensors, tensors @ self.mapping.value + self.bias.value

    def step(self, structures: Array, targets: Array, rate: float) -> None:
        batch = self._batch(structures)
        fillers, roles, tensors, predictions = self._forward(batch, len(structures))
        residual = (predictions - targets[structures]) / len(structures)
        by_tensor = (residual @ self.mapping.value.T)[batch.owners]
        by_tensor = by_tensor.reshape(-1, fillers.shape[2], roles.shape[2])
        by_filler = roles @ by_tensor.transpose(0, 2, 1) * batch.weights
        self.fillers.descend_rows(by_filler, rate, batch.filler_rows)
        self.roles.descend_rows(fillers @ by_tensor, rate, batch.role_rows)
        self.mapping.descend(tensors.T @ residual, rate)
        self.bias.descend(residual.sum(axis=0), rate)

    def squared_error(self, structures: Array, targets: Array) -> float:
        total = 0.0
        for start in range(0, len(structures), _BATCH):
            some = structures[start : start + _BATCH]
            predictions = self._forward(self._batch(some), len(some))[-1]
            total += float(np.sum((predictions - targets[some]) ** 2, dtype=np.float64))
        return total


def held_out_r2(
    bindings: Bindings,
    targets: Array,
    split: Split,
    dims: tuple[int, int],
    rng: np.random.Generator,
) -> float:
    """Fit the model, and score it as it was when it did best on the validation set.

    Args:
        bindings: Pooled for this split.
        targets: (structures, width), in float32, with about unit variance.
        split: Which structures serve which end.
        dims: The most dimensions for a filler and for a role.
        rng: Draws the first tables and the batches.

    Returns:
        One minus the test set's squared error over that of the training set's mean vector.
    """
    targets = targets - targets[split.training].mean(axis=0)
    model = _Model(bindings, dims, targets.shape[1], rng)
    parameters = model.fillers, model.roles, model.mapping, model.bias
    baseline = model.squared_error(split.test, targets)  # the untrained model predicts the mean
    least = model.squared_error(split.validation, targets)
    best = [parameter.value.copy() for parameter in parameters]
    share, small_error = _LEAST_GAIN[0], _LEAST_GAIN[1] * least
    steps, slowings = int(np.clip(len(split.training) // _BATCH, *_STEPS_A_ROUND)), 0
    for _ in range(_MOST_ROUNDS):
        for structures in rng.choice(split.training, (steps, _BATCH)):
            model.step(structures, targets, _FIRST_RATE * _SLOWING**slowings)
        error = model.squared_error(split.validation, targets)
        if least - error <= share * least + small_error:
            slowings += 1
        if error < least:
            least, best = error, [parameter.value.copy() for parameter in parameters]
        if slowings > _SLOWINGS:
            break
    for parameter, value in zip(parameters, best, strict=True):
        parameter.value = value
    return 1 - model.squared_error(split.test, targets) / baseline if baseline else 0.0
