"""A layer that learns which subtrees to move where."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ctpr.encoding.arguments import checked_position
from ctpr.structure import Position
from ctpr.torch.algebra import shift_matrix
from ctpr.torch.module import TPR
from ctpr.torch.state import CodecModule, Constant, settings_of


class Moves(CodecModule):
    """A weighted sum of `TPR.shift` moves, with one learnable weight for each, from zero.

    It holds a role_dim × role_dim matrix for each move. `load_state_dict` raises `VocabularyError`
    for the state of other moves, or of a codec with another salt or component. The codec's shape
    and labels may differ.

    Args:
        tpr: A module whose codec has composed roles.
        moves: The (source, target) pairs of positions to choose among.

    Raises:
        CtprError: As `TPR.shift` does.

    Example:
        >>> from ctpr import Codec
        >>> tpr = TPR(Codec.fit([["a", "b"]], "json", 32, 64, roles="composed"))
        >>> layer = Moves(tpr, [((0,), ()), ((1,), ())])  # learns which child to take
        >>> loss = tpr.loss(layer(tpr([["a", "b"]])), ["b"]) + 0.01 * layer.penalty()
    """

    _other_meaning = "other moves"

    def __init__(self, tpr: TPR, moves: Iterable[tuple[Position, Position]]) -> None:
        super().__init__()
        self.moves = list(moves)
        scheme, like = tpr.codec.scheme, tpr.label_vectors
        dtype = np.float64 if like.dtype == torch.float64 else np.float32
        shifts = np.empty((len(self.moves), scheme.role_dim, scheme.role_dim), dtype)
        for index, (source, target) in enumerate(self.moves):
            shifts[index] = shift_matrix(scheme, source, target)
        self._shifts = Constant(shifts)
        self.weights = nn.Parameter(like.new_zeros(len(self.moves)))
        self._blank = self.weights.is_meta
        self._role_names = [
            [scheme.labeler.label(checked_position(scheme, position)) for position in move]
            for move in self.moves
        ]
        self._stamp(self._role_names, settings_of(scheme), self.weights)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_shifts": self._shifts.array}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if (shifts := self._buffers.pop("shifts", None)) is not None:  # pickled by ctpr 0.2
            self._shifts = Constant(shifts.cpu().double().numpy())
        elif isinstance(state["_shifts"], np.ndarray):  # 0.3 pickled the Constant itself
            self._shifts = Constant(state["_shifts"])

    @property
    def shifts(self) -> Tensor:
        """The matrix of each move: (moves, role_dim, role_dim)."""
        return self._shifts.like(self.weights)

    def reset_parameters(self) -> None:
        """Set the weights to zero: after `to_empty`, say, with no state to load."""
        nn.init.zeros_(self.weights)

    def forward(self, tensors: Tensor) -> Tensor:
        """Apply the mixture to (..., filler_dim, role_dim) tensors."""
        if not self.moves:
            return torch.zeros_like(tensors)
        return tensors @ self.matrix()

    def matrix(self) -> Tensor:
        """The whole layer, as one (role_dim, role_dim) matrix."""
        return torch.tensordot(self.weights, self.shifts, dims=1)

    def penalty(self) -> Tensor:
        """The L1 norm of the weights. Added to a loss, it favours few moves."""
        return self.weights.abs().sum()

    def prune(self, threshold: float) -> None:
        """Drop the moves whose weights are smaller in size than the threshold.

        `weights` becomes a new parameter, so make a new optimiser. To load the state afterwards,
        make the layer from the `moves` that are left.
        """
        kept = self.weights.detach().abs() >= threshold
        self.moves = list(compress(self.moves, kept.tolist()))
        self._shifts = Constant(self._shifts.array[kept.cpu().numpy()])
        self.weights = nn.Parameter(self.weights.detach()[kept])
        if hasattr(self, "digest"):
            self._role_names = list(compress(self._role_names, kept.tolist()))
            self._stamp(self._role_names, self._settings, self.weights)
