"""An output layer that turns an encoder's word states into the tensor of a structure."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, logsigmoid

from ctpr.codec import Codec
from ctpr.errors import TensorError
from ctpr.interfaces import Array
from ctpr.torch.candidates import NO_GROUP, ROUNDS, Candidates, Offer, Walk
from ctpr.torch.factors import factoring
from ctpr.torch.state import CodecModule, settings_of

_FIRST_LOGIT = -3.0  # most candidates are empty, so an untrained head fills each with a 5% chance
_LIKELY = 0.5  # a binding with a better chance opens the candidates that depend on it
_NEGLIGIBLE = 0.001  # far below the noise of unbinding, so not worth a role
_UNKNOWN = -100  # as the number of a label, which then costs nothing


class _SmallEmbedding(nn.Embedding):
    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.normal_(self.weight, std=0.1)  # so that it does not drown the words' states

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain embedding, which `Head.__setstate__` turns back."""
        return object.__new__, (nn.Embedding,), self.__getstate__()  # type: ignore[no-untyped-call]


class Head(CodecModule):
    """An output layer for any addressed structure whose positions are anchored to words.

    From the states of a candidate's anchors, it gives the chance that the candidate is filled, and
    the chance of each label that `fit` saw at its kind of position. The tensor is the words'
    encoding, plus every such binding times its chance. `load_state_dict` raises `VocabularyError`
    for the state of a head with other labels, or whose codec had another salt or component. The
    codec's shape and words may differ.

    Args:
        codec: The codec whose tensors the head gives.
        width: The length of a word's state.
        hidden: The size of the hidden layer.

    Raises:
        PluginError: The structure has no words or anchors, or the binder has no `factors`.

    Example:
        >>> import io, ctpr
        >>> trees = ctpr.read(io.StringIO("(S (NN Rain) (VBD fell))"), "ptb")
        >>> codec = Codec.fit(trees, "spans", 32, 64)
        >>> Head(codec, 8)(torch.zeros(2, 3, 8), [["Snow", "fell", "too"], ["Go"]]).shape
        torch.Size([2, 32, 64])
    """

    _other_meaning, _old_key = "another structure or other labels", "_extra_state"
    _derived = "_candidates", "_factors", "_label_numbers", "_foreign", "_fillers"

    def __init__(self, codec: Codec, width: int, hidden: int = 256) -> None:
        super().__init__()
        self.codec, self.width = codec, width
        self._derive()
        kinds, labels = self._candidates.kinds, self._candidates.labels
        self.first = nn.Linear(width, 2 * hidden)
        self.second = nn.Linear(width, 2 * hidden)
        # All that tells apart two candidates with the same anchors, such as those of a unary chain.
        self.context = _SmallEmbedding(ROUNDS * len(kinds), hidden)
        self.filled = nn.Linear(hidden, len(kinds))
        self.label = nn.Linear(hidden, len(labels))
        meaning = [codec.structure.name, kinds, labels]
        self._stamp(meaning, settings_of(codec.scheme), self.label.weight)
        self._blank = self.label.weight.is_meta

    def _derive(self) -> None:
        scheme, table = self.codec.scheme, self.codec.codebook().symbols
        self._candidates, self._factors = Candidates(scheme), factoring(scheme)
        kinds, labels = self._candidates.kinds, self._candidates.labels
        self._label_numbers = {label: number for number, label in enumerate(labels)}
        # Constants stay in numpy: as buffers, a model built on the meta device would lose them.
        self._foreign = np.arange(len(kinds))[:, None] != [kind for kind, _ in labels]
        self._fillers = table.fillers(table.numbers((label, 0) for _, label in labels))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._derive()
        if type(self.context) is nn.Embedding:
            self.context.__class__ = _SmallEmbedding

    def reset_parameters(self) -> None:
        """Draw the weights afresh: after `to_empty`, say, with no state to load."""
        for layer in (self.first, self.second, self.context, self.filled, self.label):
            layer.reset_parameters()

    def forward(self, states: Tensor, words: Iterable[Sequence[str]]) -> Tensor:
        """The expected encoding of each sentence's value.

        Args:
            states: (batch, words, width), padded on the right with anything.
            words: The words of each sentence, which the codec need not know.

        Returns:
            (batch, filler_dim, role_dim), in float32 at least.

        Raises:
            TensorError: The states do not fit the head or the words.
            StructureError: A sentence is not a list of strings.
            LimitError: A sentence has too many words.
        """
        walk = Walk(self._candidates, words)
        anchors, book = (
            self._anchors(states, walk.lengths),
            self.codec.codebook(),
        )
        known = [book.tensor_of_any([(w, at) for at, w in each.items()]) for each in walk.words]
        # The empty sum keeps the graph whole, even if there is nothing to predict.
        zero = _wide(anchors[0][:0].sum())
        tensors = zero + _like(np.reshape(known, (-1, *self.codec.shape)), zero)
        while (offer := walk.offer()).positions:
            hidden = self._hidden(anchors, offer)
            chances = self._log_chances(hidden, offer)[0].exp()
            rows = _where(~(chances < _NEGLIGIBLE))  # which lets a NaN show in the tensor
            labels = self._label_logits(hidden[rows], offer.kinds[rows]).softmax(-1)
            fillers = chances[rows, None] * labels @ _like(self._fillers, labels)
            roles = book.positions.roles(book.positions.numbers([offer.positions[r] for r in rows]))
            counts = np.bincount(offer.sentences[rows], minlength=len(tensors))
            tensors = tensors + self._bind(fillers, _like(roles, zero), counts.tolist())

            likely = _where(chances[rows] > _LIKELY)
            for row, best in zip(rows[likely], labels[likely].argmax(-1).tolist(), strict=True):
                label = self._candidates.labels[best][1]
                walk.place(offer.sentences[row], offer.positions[row], label)
        return tensors

    def loss(self, states: Tensor, values: Iterable[Any]) -> Tensor:
        """The cross-entropy of what each candidate holds in the right value: a label, or nothing.

        Args:
            states: (batch, words, width), padded on the right with anything.
            values: The right value for each sentence. The codec need not know its words, and a
                label that is new to its kind counts only as filling its position.

        Returns:
            The nats for each word of the batch, in float32 at least.

        Raises:
            TensorError: The states do not fit the head or the values.
            StructureError: A value does not suit the codec's structure.
            LimitError: A value has too many words.
        """
        read = [self._candidates.read(value) for value in values]
        walk = Walk(self._candidates, [words for _, words in read])
        anchors = self._anchors(states, walk.lengths)
        total = _wide(anchors[0][:0].sum())
        while (offer := walk.offer()).positions:
            rows, targets, sentences = [], [], offer.sentences.tolist()
            for row, (sentence, position) in enumerate(
                zip(sentences, offer.positions, strict=True)
            ):
                if (label := read[sentence][0].get(position)) is not None:
                    walk.place(sentence, position, label)
                    rows.append(row)
                    targets.append(self._label_numbers.get((offer.kinds[row], label), _UNKNOWN))
            hidden = self._hidden(anchors, offer)
            filled, empty = self._log_chances(hidden, offer)
            logits = self._label_logits(hidden[rows], offer.kinds[rows])
            wanted = torch.tensor(targets, dtype=torch.long, device=logits.device)
            labels = cross_entropy(logits, wanted, ignore_index=_UNKNOWN, reduction="sum")
            total = total + labels - empty.sum() - (filled - empty)[rows].sum()
        return total / max(int(walk.lengths.sum()), 1)

    def _anchors(self, states: Tensor, lengths: Array) -> tuple[Tensor, Tensor]:
        """Each word of the batch as a first anchor and as a second: (words, 2 * hidden)."""
        shape, longest = tuple(states.shape), int(lengths.max(initial=0))
        if len(shape) != 3 or shape[::2] != (len(lengths), self.width) or shape[1] < longest:
            raise TensorError(
                f"the states' shape is {shape}, but must be (sentences, words, width), "
                f"which here is ({len(lengths)}, {longest} or more, {self.width})"
            )
        real = torch.as_tensor(np.arange(shape[1]) < lengths[:, None], device=states.device)
        states = states[real].to(self.first.weight.dtype)
        return self.first(states), self.second(states)

    def _hidden(self, anchors: tuple[Tensor, Tensor], offer: Offer) -> Tensor:
        """(candidates, hidden). The product lets two words match, as in a biaffine layer."""
        contexts = offer.rounds * len(self._candidates.kinds) + offer.kinds
        firsts, seconds, contexts = (
            torch.as_tensor(each, device=anchors[0].device)
            for each in (offer.firsts, offer.seconds, contexts)
        )
        first, first_factor = (each.index_select(0, firsts) for each in anchors[0].chunk(2, -1))
        second, second_factor = (each.index_select(0, seconds) for each in anchors[1].chunk(2, -1))
        return (first + second + self.context(contexts)).addcmul(first_factor, second_factor).relu()

    def _log_chances(self, hidden: Tensor, offer: Offer) -> tuple[Tensor, Tensor]:
        """That each candidate is filled, and that it is empty.

        In a group the second is 0, since the one that is filled says that its rivals are empty.
        """
        logits = _wide(self.filled(hidden))[np.arange(len(hidden)), offer.kinds]
        alone = torch.as_tensor(offer.groups == NO_GROUP, device=logits.device)
        groups = np.unique(offer.groups, return_inverse=True)[1]
        among_rivals = _log_softmax_within(logits, torch.as_tensor(groups, device=logits.device))
        logits = logits + _FIRST_LOGIT
        return logsigmoid(logits).where(alone, among_rivals), logsigmoid(-logits).where(alone, 0)

    def _label_logits(self, hidden: Tensor, kinds: Array) -> Tensor:
        """(candidates, labels), where those of other kinds have no chance."""
        foreign = torch.as_tensor(self._foreign[kinds], device=hidden.device)
        return _wide(self.label(hidden)).masked_fill(foreign, -torch.inf)

    def _bind(self, fillers: Tensor, roles: Tensor, counts: list[int]) -> Tensor:
        """A tensor for each sentence, from `counts` rows each."""
        signs, axes = self._factors(self.codec.scheme, roles)
        fillers = fillers if signs is None else fillers * signs
        parts = zip(fillers.split(counts), axes.split(counts), strict=True)
        return torch.stack([filler.T @ axis for filler, axis in parts])


def _log_softmax_within(logits: Tensor, groups: Tensor) -> Tensor:
    zeros = torch.zeros_like(logits)
    highest = zeros.scatter_reduce(0, groups, logits.detach(), "amax", include_self=False)
    shifted = logits - highest[groups]
    return shifted - zeros.index_add(0, groups, shifted.exp())[groups].log()


def _wide(scores: Tensor) -> Tensor:
    return scores.to(torch.promote_types(scores.dtype, torch.float32))


def _like(array: Array, other: Tensor) -> Tensor:
    return torch.tensor(array, dtype=other.dtype, device=other.device)


def _where(condition: Tensor) -> Array:
    return np.flatnonzero(condition.cpu().numpy())
