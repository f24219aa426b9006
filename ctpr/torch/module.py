"""Binding and unbinding as a PyTorch module."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ctpr.codec import Codec
from ctpr.encoding.symbols import flatten
from ctpr.errors import TensorError
from ctpr.interfaces import Array
from ctpr.structure import Position
from ctpr.torch.algebra import check_movable, family_marks, root_marks, shift_matrix
from ctpr.torch.batch import Batch
from ctpr.torch.entropy import mean_cross_entropy
from ctpr.torch.factors import factoring, weights_of
from ctpr.torch.state import CodecModule, Constant, settings_of

# Fillers have unit length, so an exact tensor's right symbol then leads an unrelated one by about
# e^10 = 22,000 to 1: enough for a large vocabulary, with outputs of the same size as encodings.
_SCALE = 10.0
# The cross-entropy only ever strengthens a binding. Against this much squared error, it leaves one
# that is in doubt a strength near its chance, which is how a decoder reads it.
_ERROR_WEIGHT = 20.0


class TPR(CodecModule):
    """A codec's binding and unbinding, batched and differentiable, and a loss on its tensors.

    Roles are the codec's, and fixed. `load_state_dict` raises `VocabularyError` for the state of a
    module with other labels, or whose codec had another salt, component or shape.

    Args:
        codec: The codec whose tensors the module gives.
        learnable: Whether the labels' vectors are parameters.

    Raises:
        PluginError: The codec's binder has no `factors`, or they do not describe its tensors.

    Example:
        >>> codec = Codec.fit([["a", "b"]], "sequence", 32, 64)
        >>> TPR(codec)([["b", "a"], ["a"]]).shape
        torch.Size([2, 32, 64])
    """

    label_vectors: Tensor
    _other_meaning, _old_key = "another vocabulary", "vocabulary_digest"
    _derived = "_factors", "_mark_count", "_spelling_vectors", "_signs", "_seen_symbols"

    def __init__(self, codec: Codec, learnable: bool = False) -> None:
        super().__init__()
        self.codec = codec
        vectors = torch.tensor(self._codecs_vectors(), dtype=torch.get_default_dtype())
        if learnable:
            self.label_vectors = nn.Parameter(vectors)
        else:
            self.register_buffer("label_vectors", vectors)
        self._blank = self.label_vectors.is_meta
        self._derive()

    def _derive(self) -> None:
        codec, table = self.codec, self.codec.codebook().symbols
        self._factors, self._mark_count = factoring(codec.scheme), table.mark_count
        self._spelling_vectors = Constant(table.label_vectors[len(codec.vocabulary) :])
        self._signs, self._seen_symbols = Constant(table.signs), Constant(table.seen[0])
        if not hasattr(self, "digest"):
            settings = [settings_of(codec.scheme), codec.shape]
            self._stamp(codec.vocabulary.labels, settings, self.label_vectors)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if "signs" in self._buffers:  # pickled by ctpr 0.1 or 0.2
            self._buffers = {k: v for k, v in self._buffers.items() if k == "label_vectors"}
        self._derive()

    @property
    def signs(self) -> Tensor:
        """What multiplies a label's vector, for each combination of marks."""
        return self._signs.like(self.label_vectors)

    @property
    def spelling_vectors(self) -> Tensor:
        """The fillers with which an open vocabulary spells."""
        return self._spelling_vectors.like(self.label_vectors)

    @property
    def seen_symbols(self) -> Tensor:
        """The numbers of the symbols that `fit` saw, commonest first."""
        return self._seen_symbols.like(self.label_vectors)

    def reset_parameters(self) -> None:
        """Give the labels the codec's vectors: after `to_empty`, say, with no state to load."""
        with torch.no_grad():
            self.label_vectors.copy_(torch.tensor(self._codecs_vectors(), device="cpu"))

    def forward(self, values: Batch | Iterable[Any]) -> Tensor:
        """Encode values, or a prepared batch, as (values, filler_dim, role_dim).

        Raises:
            CtprError: As `batch` does.
        """
        batch = values if isinstance(values, Batch) else self.batch(values)
        return self.bind(
            self.fillers(batch.symbols.to(self.signs.device)), batch.roles.to(self.signs)
        )

    def batch(self, values: Iterable[Any]) -> Batch:
        """Flatten and hash values once, to use them many times.

        Returns:
            Their bindings, on the module's device.

        Raises:
            StructureError: A value does not suit the codec's structure.
            VocabularyError: A label is unknown, and the vocabulary is closed.
            LimitError: A value is too large.
        """
        book, structure = self.codec.codebook(), self.codec.structure
        numbered = [book.number(flatten(structure, value)) for value in values]
        lengths = np.array([len(each.symbols) for each in numbered], np.int64)
        mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
        symbols = np.zeros(mask.shape, np.int64)
        roles = np.zeros((*mask.shape, book.scheme.vector_dims[1]), np.float32)
        for row, (positions, numbers) in enumerate(numbered):
            symbols[row, : len(numbers)] = numbers
            roles[row, : len(numbers)] = book.positions.roles(positions)
        device = self.signs.device
        return Batch(
            torch.tensor(symbols, device=device),
            self._like(roles),
            torch.tensor(mask, device=device),
        )

    def roles(self, positions: Iterable[Position]) -> Tensor:
        """The role of each position: (positions, role length).

        Raises:
            StructureError: One is not a position of the codec's structure.
        """
        roles = np.array([self.codec.role(position) for position in positions], np.float32)
        return self._like(roles.reshape(len(roles), self.codec.scheme.vector_dims[1]))

    def fillers(self, symbols: Tensor) -> Tensor:
        """The unit filler of each symbol number: (..., filler_dim)."""
        labels, marks = symbols >> self._mark_count, symbols & (len(self.signs) - 1)
        table = self.label_vectors
        if len(self.spelling_vectors):
            table = torch.cat([table, self.spelling_vectors])
        return nn.functional.normalize(table[labels], dim=-1) * self.signs[marks]

    def bind(self, fillers: Tensor, roles: Tensor) -> Tensor:
        """Bind each filler to its role, and sum.

        Args:
            fillers: (..., k, filler_dim)
            roles: (..., k, role length). A role of zeros is padding, and adds nothing.

        Returns:
            (..., filler_dim, role_dim)
        """
        fillers, roles = _in_one_dtype(fillers, roles)
        signs, axes = self._factors(self.codec.scheme, roles)
        return (fillers if signs is None else fillers * signs).mT @ axes

    def unbind(self, tensors: Tensor, roles: Tensor) -> Tensor:
        """Estimate the filler of each role.

        Args:
            tensors: (..., filler_dim, role_dim)
            roles: (..., k, role length)

        Returns:
            (..., k, filler_dim)
        """
        tensors, roles = _in_one_dtype(tensors, roles)
        signs, axes = self._factors(self.codec.scheme, roles)
        if self.codec.scheme.has_weights:
            axes = axes / weights_of(roles).square()
        return axes @ tensors.mT if signs is None else axes @ tensors.mT * signs

    def shift(self, source: Position, target: Position) -> Tensor:
        """The matrix such that `tensor @ matrix` moves all that is under one position to another.

        The rest of the value is moved too, to other roles, and marks stay as they are.

        Args:
            source: A position, or its text. Its own symbol moves with what is under it.
            target: Likewise.

        Returns:
            An orthogonal (role_dim, role_dim) matrix.

        Raises:
            PluginError: The roles are not composed, or the binder is not the plain outer product.
            CtprError: The vocabulary is open.
            StructureError: A position is bad, or the structure is addressed.
        """
        return self._like(shift_matrix(self.codec.scheme, source, target))

    def join(self, label: str, tensors: Iterable[Tensor]) -> Tensor:
        """The tensor of a new node with these children, made without decoding them.

        Where a child must gain a mark, such as "has a next sibling", its own symbol is read by one
        unbinding. Gradients pass through all but that choice.

        Args:
            label: The new node's label.
            tensors: A (..., filler_dim, role_dim) tensor for each child. Batches broadcast.

        Returns:
            (..., filler_dim, role_dim)

        Raises:
            TensorError: A tensor is not of the codec's shape.
            VocabularyError: The label is unknown.
            StructureError: The structure has no node with so many children.
            CtprError: As `shift` does.
        """
        scheme, children = self.codec.scheme, list(tensors)
        check_movable(scheme)
        root = scheme.structure.root
        marks, gained = family_marks(scheme.structure, len(children))
        numbers = self.codec.codebook().symbols.numbers([(label, marks)])
        role = self.roles([root])
        joined = self.bind(self.fillers(torch.tensor(numbers, device=role.device)), role)
        for index, (child, mark) in enumerate(zip(children, gained, strict=True)):
            self._check_shape(child, "a child's")
            marked = child + self._marking(child, role, mark) if mark else child
            joined = joined + torch.matmul(*_in_one_dtype(marked, self.shift(root, (index,))))
        return joined

    def _marking(self, tensors: Tensor, root_role: Tensor, mark: int) -> Tensor:
        """What to add to tensors so that the symbol at their root gains a mark."""
        impossible = (len(self.signs) - 1) & ~root_marks(self.codec.structure)
        numbers = np.arange(len(self.label_vectors) * len(self.signs))
        among = torch.tensor(numbers[numbers & impossible == 0], device=self.signs.device)
        with torch.no_grad():
            symbols = among[self.logits(tensors, root_role, among=among).argmax(dim=-1)]
        return self.bind(self.fillers(symbols | mark) - self.fillers(symbols), root_role)

    def logits(
        self,
        outputs: Tensor,
        roles: Batch | Tensor,
        *,
        scale: float | Tensor = _SCALE,
        among: Tensor | None = None,
    ) -> Tensor:
        """Score the symbols at each role: `scale` times the unbound vector's dot with the filler.

        Args:
            outputs: (..., filler_dim, role_dim)
            roles: (..., k, role length), or a `Batch` for its roles. Padding scores 0 throughout.
            scale: One over the temperature.
            among: The numbers of the only symbols to score, such as `seen_symbols`.

        Returns:
            (..., k, symbols). Column i is symbol number i, so `argmax(-1)` compares with
            `Batch.symbols`. With `among`, it is symbol number `among[i]`.

        Raises:
            TensorError: The outputs are not of the codec's shape.
        """
        self._check_shape(outputs)
        roles = roles.roles if isinstance(roles, Batch) else roles
        if among is None:
            labels = len(self.label_vectors) + len(self.spelling_vectors)
            among = torch.arange(labels * len(self.signs), device=self.signs.device)
        queries = scale * self.unbind(outputs, roles.to(outputs.device))
        queries, fillers = _in_one_dtype(queries, self.fillers(among))
        return queries @ fillers.T

    def loss(
        self, outputs: Tensor, values: Batch | Iterable[Any], *, scale: float | Tensor = _SCALE
    ) -> Tensor:
        """The cross-entropy of the values' symbols, under the `logits` at their own positions.

        Each symbol competes with `seen_symbols`. Where marks say which positions are filled, the
        others cost nothing. An addressed structure has no marks, so 20 times the squared distance
        from each value's encoding is added, which empties every position that the value lacks.

        Args:
            outputs: (values, filler_dim, role_dim)
            values: The right value for each output, or a `Batch` of them.
            scale: One over the temperature.

        Returns:
            The mean over all the bindings, padding aside, in nats and in float32 at least.

        Raises:
            TensorError: There is not one output of the codec's shape for each value.
            CtprError: As `batch` does.
        """
        self._check_shape(outputs)
        batch = (values if isinstance(values, Batch) else self.batch(values)).to(outputs.device)
        if outputs.shape[:-2] != batch.mask.shape[:-1]:
            raise TensorError(
                f"there must be one output for each value ({len(batch.mask):,} in all), "
                f"but the outputs' shape is {tuple(outputs.shape)}"
            )
        scheme, fillers = self.codec.scheme, self.fillers(batch.symbols)
        entropy = mean_cross_entropy(
            scale * self.unbind(outputs, batch.roles),
            fillers,
            self.fillers(self.seen_symbols),
            torch.isin(batch.symbols, self.seen_symbols),
            batch.mask,
            # A light binding has as small a share of the squared error.
            batch.roles.square().sum(dim=-1) if scheme.has_weights else None,
        )
        if not scheme.is_addressed:
            return entropy
        errors = outputs.to(entropy.dtype) - self.bind(fillers, batch.roles)
        return entropy + _ERROR_WEIGHT * errors.square().sum() / batch.mask.sum().clamp(min=1)

    def to_codec(self) -> Codec:
        """A codec whose fillers are this module's, as they are now."""
        vectors = self.label_vectors.detach().cpu().float().numpy()
        if np.array_equal(vectors, self._codecs_vectors()):
            return self.codec
        return self.codec.with_vectors(
            dict(zip(self.codec.vocabulary.labels, vectors, strict=True))
        )

    def _codecs_vectors(self) -> Array:
        return self.codec.codebook().symbols.label_vectors[: len(self.codec.vocabulary)]

    def _like(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.signs)

    def _check_shape(self, outputs: Tensor, whose: str = "the outputs'") -> None:
        if outputs.shape[-2:] != self.codec.shape:
            raise TensorError(
                f"{whose} shape is {tuple(outputs.shape)}, which does not end in the codec's "
                f"{self.codec.shape}; for flat rows, pass outputs.unflatten(-1, codec.shape)"
            )


def _in_one_dtype(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Both in the wider of their types, since a matrix product does not mix them."""
    dtype = torch.promote_types(first.dtype, second.dtype)
    return first.to(dtype), second.to(dtype)
