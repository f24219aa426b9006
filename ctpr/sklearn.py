"""A scikit-learn transformer that turns structures into rows of features."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from ctpr._util import require
from ctpr.codec import Codec
from ctpr.encoding.arguments import is_value, iterate
from ctpr.encoding.explaining import Explanation
from ctpr.encoding.fitting import covering
from ctpr.errors import StructureError, TensorError, VocabularyError, quoted
from ctpr.interfaces import Array, Binder, ContextLabeler, Hasher, Labeler, RoleScheme, Sampler
from ctpr.plugin.registry import resolve
from ctpr.structure import Structure

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

__all__ = ["TensorVectorizer"]


class TensorVectorizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns each value into its tensor, as one flat row.

    The parameters are those of `Codec.fit`. Each `X` of values may be any iterable, a pandas or
    Polars Series, or a DataFrame or array of one column.

    Attributes:
        codec_: The codec that `fit` made.
    """

    def __init__(
        self,
        structure: str | Structure = "tree",
        filler_dim: int | None = None,
        role_dim: int = 200,
        *,
        labeler: str | Labeler | ContextLabeler | None = None,
        hasher: str | Hasher = "shake256",
        sampler: str | Sampler = "box-muller",
        binder: str | Binder | None = None,
        salt: str | int | None = None,
        vectors: Any = None,
        open_vocabulary: bool = False,
        roles: str | RoleScheme = "hashed",
    ) -> None:
        self.structure = structure
        self.filler_dim = filler_dim
        self.role_dim = role_dim
        self.labeler = labeler
        self.hasher = hasher
        self.sampler = sampler
        self.binder = binder
        self.salt = salt
        self.vectors = vectors
        self.open_vocabulary = open_vocabulary
        self.roles = roles

    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Fit `codec_` to the values, and return self. The errors are those of `Codec.fit`."""
        self.codec_ = Codec.fit(self._values(X), **self.get_params(deep=False))
        return self

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> Array:
        """`fit` and then `transform`. `X` is read once, so it may be a generator."""
        values = list(self._values(X))
        # Not through `transform`, whose pandas output would lose the index of X.
        return self.fit(values)._rows(values)

    def transform(self, X: Iterable[Any]) -> Array:
        """The values' tensors, as a float32 array of shape (count, filler_dim * role_dim).

        A label that `fit` did not see gets the filler that `codec_.extend(X, vectors=vectors)`
        would give it, or is spelt out if the vocabulary is open. `codec_` does not change. The
        other errors of `Codec.encode` are raised.
        """
        check_is_fitted(self)
        return self._rows(list(self._values(X)))

    def _rows(self, values: list[Any]) -> Array:
        try:
            tensors = self.codec_.encode_batch(values)
        except VocabularyError:
            tensors = Codec(covering(self.codec_.scheme, values, self.vectors)).encode_batch(values)
        return tensors.reshape(len(values), self._width)

    def inverse_transform(self, X: Any) -> list[Any]:
        """Decode rows with `codec_`, and warn of how many are not verified.

        A row with a label that `fit` did not see is one of those, unless the vocabulary is open.

        Args:
            X: An array of shape (count, filler_dim * role_dim).

        Returns:
            The best guess for each row, or None where the symbols found make no value.

        Raises:
            TensorError: The array is of another shape, or is not finite.
            CtprError: The labeler looks at context, so nothing can be decoded.
        """
        check_is_fitted(self)
        rows = np.asarray(X)
        if rows.shape[1:] != (self._width,):
            raise TensorError(f"the rows' shape is {rows.shape}, not (count, {self._width})")
        results = self.codec_.decode_batch(rows.reshape(len(rows), *self.codec_.shape))
        unverified = sum(not result.verified for result in results)
        if unverified:
            warnings.warn(
                f"unverified rows: {unverified:,} of {len(rows):,}. Their values are best guesses. "
                "They may be noisy, need larger dimensions, or hold labels that fit did not see; "
                "codec_.decode_batch tells which rows they are",
                stacklevel=2,
            )
        return [result.value for result in results]

    def explain(self, value: Any, weights: Any) -> Explanation:
        """`Codec.explain` for the row that `transform` gives a value, whose labels may be new.

        `weights` has a number for each column, as a linear model's `coef_` does.
        """
        check_is_fitted(self)
        return Codec(covering(self.codec_.scheme, [value], self.vectors)).explain(value, weights)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """An array with a name for each column: "tensor_2_5" is the tensor's entry [2, 5]."""
        check_is_fitted(self)
        names = [f"tensor_{row}_{column}" for row, column in np.ndindex(self.codec_.shape)]
        return np.array(names, dtype=object)

    @property
    def _width(self) -> int:
        return self.codec_.filler_dim * self.codec_.role_dim

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _values(self, X: Any) -> Iterable[Any]:
        """Iterating over a path would give its letters, and over a DataFrame its column names."""
        if isinstance(X, str | os.PathLike):
            raise StructureError(
                f"{quoted(X)} is not a list of values. For a file, pass list(ctpr.read(path))"
            )
        structure = resolve("structure", self.structure)
        if hasattr(X, "columns"):
            if len(X.columns) != 1:
                raise StructureError(
                    f"the table has {len(X.columns):,} columns. Pass the one that holds the values"
                )
            X = X[X.columns[0]]
        elif isinstance(X, np.ndarray) and X.shape[1:] == (1,) and X.size:
            # A column, unless only its rows are values, as sequences of one item are.
            is_column = is_value(structure, X.item(0)) or not is_value(structure, X[0])
            X = X[:, 0].tolist() if is_column else X
        # Iterating over a Polars column of lists would give a Series for each.
        values = X.to_list() if hasattr(X, "to_list") else X
        return iterate(structure, values)
