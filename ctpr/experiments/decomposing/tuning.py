"""Chooses a model's dimensions and strength on validation data."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import attrs
import numpy as np

from ctpr import limits
from ctpr.blas import one_thread
from ctpr.encoding.pipeline import checked_dim
from ctpr.experiments.decomposing.model import FILLERS, ROLES, Features, Model, Subset
from ctpr.experiments.decomposing.samples import BoundValues, Split
from ctpr.interfaces import Array

_MOST_WEIGHTS = 2**25  # of the mapping, so that a fit stays well within two gigabytes
_MOST_TENSOR_NUMBERS = 2048  # a step costs their square for each value
_MOST_TABLE_NUMBERS = 2**24  # a step holds several copies of a table
_MOST_TUNED_ON = 10_000  # values: more would hardly change what is chosen
_STEP = 4  # the factor by which a move changes a setting: the error is flat near its best
_WEAKEST = 1 / 64  # a penalty that no longer biases a pair seen once
_MOST_ROUNDS, _LAST_ROUNDS = 12, 3  # for a trial, and for the final fit
_SETTLED = 0.01  # a round that gains less than this share of the error is the last
_SAME_SHARE, _SAME_R2 = 0.001, 1e-4  # errors are alike within this share, plus this much R²


def checked_dims(role_dim: Any, filler_dim: Any, width: int) -> tuple[int | None, int | None]:
    """The bounds on the dimensions, in the order of the model's sides."""
    roles = None if role_dim is None else checked_dim("role_dim", role_dim)
    fillers = None if filler_dim is None else checked_dim("filler_dim", filler_dim)
    weights = (fillers or 1) * (roles or 1) * width
    limits.check("filler_dim × role_dim × the length of an embedding", weights, _MOST_WEIGHTS)
    return roles, fillers


def fit(
    bindings: BoundValues,
    targets: Array,
    split: Split,
    rng: np.random.Generator,
    dims: tuple[int | None, int | None] = (None, None),
    vectors: Mapping[str, Array] | None = None,
    l21: bool = False,
    smallest: bool = False,
) -> Model:
    """Climb to the best model on the validation set, and then fit it on both sets.

    Args:
        bindings: The values.
        targets: (values, width), in float32, with about unit variance.
        split: Which values serve which end. The test set is not read.
        rng: Draws new dimensions.
        dims: The most dimensions for a role and for a filler.
        vectors: Pretrained vectors. A label that has one gets a linear map of it as its filler.
        l21: Whether the penalty is L2,1 over the dimensions, or else L2.
        smallest: Whether to look for the fewest dimensions, which hardly change the score.
    """
    with one_thread:
        tuner = _Tuner(bindings, targets, split, rng, dims)
        count = len(bindings.role_names)
        roles = Features(np.ones((count, 1), np.float32), np.full(count, count > 1, np.float32))
        tuner.start((roles, _filler_features(bindings, vectors or {})), l21)
        tuner.climb()
        if smallest:
            tuner.trim(FILLERS)
            tuner.trim(ROLES)
    return refitted(tuner.best, bindings, targets, split.fitted)


def refitted(model: Model, bindings: BoundValues, targets: Array, rows: Array) -> Model:
    """With the same settings, on these values."""
    sample = Subset(bindings, rows)
    with one_thread:
        for _ in range(_LAST_ROUNDS):
            model = model.improved(sample, targets)
    return model


def r2(model: Model, bindings: BoundValues, targets: Array, split: Split) -> float:
    """One minus the test set's squared error, over that of the fitted values' mean vector."""
    sample = Subset(bindings, split.test)
    is_fitted = np.isin(np.arange(len(targets)), split.fitted)
    mean = targets.mean(axis=0, dtype=float, where=is_fitted[:, None])
    spread = sum(np.square(targets[chunk.rows] - mean).sum() for chunk in sample.chunks)
    with one_thread:
        return float(1 - model.error(sample, targets) / spread) if spread else 0.0


def _filler_features(bindings: BoundValues, vectors: Mapping[str, Array]) -> Features:
    has_vector = np.array([label in vectors for label in bindings.labels])
    shared = np.ones((len(has_vector), 1), np.float32)
    if vectors:
        zero = np.zeros_like(next(iter(vectors.values())))
        shared = np.hstack([shared, [vectors.get(label, zero) for label in bindings.labels]])
    return Features(shared, (~has_vector).astype(np.float32))


class _Tuner:
    best: Model

    def __init__(
        self,
        bindings: BoundValues,
        targets: Array,
        split: Split,
        rng: np.random.Generator,
        dims: tuple[int | None, int | None],
    ) -> None:
        def sample(rows: Array, most: int) -> Subset:
            return Subset(bindings, np.sort(rng.permutation(rows)[:most]))

        self._training = sample(split.training, _MOST_TUNED_ON)
        self._validation = sample(split.validation, _MOST_TUNED_ON // _STEP)
        self._targets, self._rng, self._dims = targets, rng, dims
        self._spread = float(np.square(targets[self._validation.rows]).sum(dtype=float))
        self._least = np.inf

    def start(self, features: tuple[Features, Features], l21: bool) -> None:
        """With one dimension a side, which holds the feature that all share."""
        roles, fillers = (np.eye(sum(each.shared.shape), 1, dtype=np.float32) for each in features)
        bias = np.zeros(self._targets.shape[1], np.float32)
        mapping = self._rng.standard_normal((1, 1, len(bias)), np.float32)
        self.best = Model(features, (roles, fillers), mapping, bias, 1.0, l21)
        for side in (FILLERS, ROLES):
            if grown := self._grown(side):
                self.best = grown.improved(self._training, self._targets, side)
        self.best, self._least = self._settled(self.best, FILLERS)

    def climb(self) -> None:
        """Repeat each move in turn while it helps, and then try all again."""
        moves: list[tuple[int, Callable[[], Model | None]]] = [
            (FILLERS, partial(self._grown, FILLERS)),
            (ROLES, partial(self._grown, ROLES)),
            (FILLERS, partial(self._penalised, _STEP)),
            (FILLERS, partial(self._penalised, 1 / _STEP)),
            (ROLES, self._with_closer_roles),
        ]
        failed_on: dict[object, Model] = {}
        for _ in range(2):
            waiting = deque(moves)
            while waiting:
                side, move = waiting.popleft()
                if failed_on.get(move) is not self.best and (trial := move()):
                    model, error = self._settled(trial, side, self._least)
                    if error + self._margin < self._least:
                        self.best, self._least = model, error
                        waiting.append((side, move))
                        continue
                failed_on[move] = self.best

    def trim(self, side: int) -> None:
        """To the fewest dimensions that do as well, since they say most about unseen pairs."""
        enough = self.best.mapping.shape[side]
        too_few = enough // _STEP - 1 if enough > _STEP else 0
        while enough - too_few > max(1, enough // _STEP**2):
            dim = (too_few + enough) // 2
            model, error = self._settled(self.best.resized(side, dim, self._rng), side)
            if error <= self._least + self._margin:
                self.best, self._least, enough = model, min(error, self._least), dim
            else:
                too_few = dim

    @property
    def _margin(self) -> float:
        return _SAME_SHARE * self._least + _SAME_R2 * self._spread

    def _settled(self, model: Model, side: int, error: float = np.inf) -> tuple[Model, float]:
        """The model and its error, after rounds that begin with this side.

        They end when they gain little, or too little to catch up with the best model.
        """
        for left in reversed(range(_MOST_ROUNDS)):
            model = model.improved(self._training, self._targets, side)
            last, error = error, model.error(self._validation, self._targets)
            little = _SETTLED * error + _SAME_R2 * self._spread / _STEP
            if last - error < max(little, (error - self._least) / (left + 1)):
                break
        return model, error

    def _grown(self, side: int) -> Model | None:
        dim, other, width = np.moveaxis(self.best.mapping, side, 0).shape
        rows = len(self.best.features[side].own)
        most = min(
            self._dims[side] or rows,
            rows,
            other * width,
            min(_MOST_TENSOR_NUMBERS, _MOST_WEIGHTS // width) // other,
            _MOST_TABLE_NUMBERS // rows,
        )
        return self.best.resized(side, min(dim * _STEP, most), self._rng) if most > dim else None

    def _penalised(self, factor: float) -> Model | None:
        strength = self.best.strength * factor
        return attrs.evolve(self.best, strength=strength) if strength >= _WEAKEST else None

    def _with_closer_roles(self) -> Model | None:
        """Roles differ at a higher price, so that a filler means much the same in each."""
        roles, fillers = self.best.features
        closer = roles._replace(own=roles.own / _STEP**0.5)
        return attrs.evolve(self.best, features=(closer, fillers)) if roles.own.any() else None
