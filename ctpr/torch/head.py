"""An output layer that turns an encoder's word states into the tensor of a structure."""

from collections.abc import Iterable, Sequence
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn.functional import cross_entropy, logsigmoid, pad
from torch.utils.checkpoint import checkpoint

from ctpr.codec import Codec
from ctpr.encoding.arguments import iterate
from ctpr.errors import StructureError, TensorError
from ctpr.interfaces import Array
from ctpr.torch.candidates import NO_GROUP, ROUNDS, Candidates, Offer, Walk
from ctpr.torch.factors import factoring
from ctpr.torch.state import CodecModule, settings_of

_FIRST_LOGIT = -3.0  # most candidates are empty, so an untrained head fills each with a 5% chance
_LIKELY = 0.5  # a binding with a better chance opens the candidates that depend on it
_NEGLIGIBLE = 0.001  # far below the noise of unbinding, so not worth a role
_UNKNOWN = -100  # as the number of a label, which then costs nothing
_QUERY_LENGTH = 0.125  # a longer one lets attention settle on a word before it has found the best
_CODE_SIZE = 0.3  # so that a position's code does not drown the words' states
_MOST_KEPT = 2**16  # candidates whose hidden layer is kept for the gradient: 32 sentences of 60
# Past that, it is made this many numbers at a time, and again for the gradient. glibc gives back
# only blocks of 32 MB or more for certain, and smaller chunks took over twice the memory.
_CHUNK = 2**23


class _Words(NamedTuple):
    """All the words of a batch, as first anchors and as second: (words, 2 * hidden) each."""

    firsts: Tensor
    seconds: Tensor
    lengths: list[int]


class _SmallEmbedding(nn.Embedding):
    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.normal_(self.weight, std=0.1)  # so that it does not drown the words' states

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain embedding, which `Head.__setstate__` turns back."""
        return object.__new__, (nn.Embedding,), self.__getstate__()  # type: ignore[no-untyped-call]


class Head(CodecModule):
    """An output layer for any addressed structure, such as a parse, a record or a set.

    From the states of a candidate's anchors, or by attention over the sentence if it has none, it
    gives the chance that the candidate is filled, and the chance of each label that `fit` saw at
    its kind of position. The tensor is the encoding of any words that the structure holds, plus
    every such binding times its chance. `load_state_dict` raises `VocabularyError` for the state of
    a head with other labels, or whose codec had another salt or component. The codec's shape and
    words may differ.

    Args:
        codec: The codec whose tensors the head gives.
        width: The length of a word's state.
        hidden: The size of the hidden layer.

    Raises:
        PluginError: The structure is not addressed, or the binder has no `factors`.

    Example:
        >>> import io, ctpr
        >>> trees = ctpr.read(io.StringIO("(S (NN Rain) (VBD fell))"), "ptb")
        >>> codec = Codec.fit(trees, "spans", 32, 64)
        >>> Head(codec, 8)(torch.zeros(2, 3, 8), [["Snow", "fell", "too"], ["Go"]]).shape
        torch.Size([2, 32, 64])
    """

    _other_meaning, _old_key = "another structure or other labels", "_extra_state"
    _derived = "_candidates", "_factors", "_label_numbers", "_fillers"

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
        labels = self._candidates.labels
        self._label_numbers = {label: number for number, label in enumerate(labels)}
        # Constants stay in numpy: as buffers, a model built on the meta device would lose them.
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

    def forward(
        self, states: Tensor, words: Iterable[Sequence[str]], values: Iterable[Any] | None = None
    ) -> Tensor:
        """The expected encoding of each sentence's value or, given the right values, their `loss`.

        Args:
            states: (batch, words, width), padded on the right with anything.
            words: The words of each sentence, which the codec need not know. A structure that
                holds no words takes only their number.
            values: To train. A wrapper such as `DistributedDataParallel` sees only this call.

        Returns:
            (batch, filler_dim, role_dim), or the loss, in float32 at least.

        Raises:
            TensorError: The states do not fit the head or the words.
            StructureError: A sentence is not a list of strings.
            LimitError: A sentence has too many words.
        """
        if values is not None:
            return self.loss(states, values, words)
        walk, book = Walk(self._candidates, words), self.codec.codebook()
        anchors = self._anchors(states, walk.lengths)
        known = [book.tensor_of_any([(w, at) for at, w in each.items()]) for each in walk.words]
        zero = self._zero(anchors)
        tensors = zero + _like(np.reshape(known, (-1, *self.codec.shape)), zero)
        while len((offer := walk.offer()).positions):
            chances = self._log_chances(anchors, offer)[0].exp()
            rows = _where(~(chances < _NEGLIGIBLE))  # which lets a NaN show in the tensor
            labels = self._label_logits(anchors, offer.take(rows)).softmax(-1)
            fillers = chances[rows, None] * labels @ _like(self._fillers, labels)
            roles = book.positions.roles(book.positions.numbers(offer.positions[rows]))
            counts = np.bincount(offer.sentences[rows], minlength=len(tensors))
            tensors = tensors + self._bind(fillers, _like(roles, zero), counts.tolist())

            likely = _where(chances[rows] > _LIKELY)
            for row, best in zip(rows[likely], labels[likely].argmax(-1).tolist(), strict=True):
                label = self._candidates.labels[best][1]
                walk.place(offer.sentences[row], offer.positions[row], label)
        return tensors

    def loss(
        self, states: Tensor, values: Iterable[Any], words: Iterable[Sequence[str]] | None = None
    ) -> Tensor:
        """The cross-entropy of what each candidate holds in the right value: a label, or nothing.

        Args:
            states: (batch, words, width), padded on the right with anything.
            values: The right value for each sentence. The codec need not know its words, and a
                label that is new to its kind counts only as filling its position.
            words: By default the values' own or, if the structure holds none, one for each state.

        Returns:
            The nats for each word of the batch, in float32 at least. While several processes
            train, all must call this, and it divides by their mean number of words, so that the
            mean of their gradients is that of the whole batch.

        Raises:
            TensorError: The states do not fit the head or the values.
            StructureError: A value does not suit the codec's structure, or its words.
            VocabularyError: `fit` saw nothing at the kind of one of a value's positions.
            LimitError: A value has too many words, or is too deep.
            PluginError: The structure never offers one of a value's positions.
        """
        read = [self._candidates.read(value) for value in iterate(self.codec.structure, values)]
        own, has_words = [each for _, each in read], self._candidates.structure.has_words
        if words is None:
            words = own if has_words or states.ndim != 3 else [[""] * states.shape[1]] * len(read)
        walk = Walk(self._candidates, words)
        if list(map(len, walk.words)) != list(map(len, own)):
            raise StructureError("each value needs one sentence, with as many words as it holds")
        anchors = self._anchors(states, walk.lengths)
        total = self._zero(anchors)
        while len((offer := walk.offer()).positions):
            rows, targets, sentences = [], [], offer.sentences.tolist()
            for row, (sentence, position) in enumerate(
                zip(sentences, offer.positions.tolist(), strict=True)
            ):
                if (label := read[sentence][0].get(position)) is not None:
                    walk.place(sentence, position, label)
                    rows.append(row)
                    targets.append(self._label_numbers.get((offer.kinds[row], label), _UNKNOWN))
            filled, empty = self._log_chances(anchors, offer)
            logits = self._label_logits(anchors, offer.take(rows))
            wanted = torch.tensor(targets, dtype=torch.long, device=logits.device)
            labels = cross_entropy(logits, wanted, ignore_index=_UNKNOWN, reduction="sum")
            total = total + labels - empty.sum() - (filled - empty)[rows].sum()
        for sentence, (gold, _) in enumerate(read):
            walk.require(sentence, gold)
        count, processes = total.new_tensor(walk.lengths.sum()), 1
        trains = self.training and torch.is_grad_enabled()
        if trains and distributed.is_available() and distributed.is_initialized():
            distributed.all_reduce(count)
            processes = distributed.get_world_size()
        return total / (count.clamp(min=1) / processes)

    def _anchors(self, states: Tensor, lengths: Array) -> _Words:
        shape, longest = tuple(states.shape), int(lengths.max(initial=0))
        if len(shape) != 3 or shape[::2] != (len(lengths), self.width) or shape[1] < longest:
            raise TensorError(
                f"the states' shape is {shape}, but must be (sentences, words, width), "
                f"which here is ({len(lengths)}, {longest} or more, {self.width})"
            )
        real = torch.as_tensor(np.arange(shape[1]) < lengths[:, None], device=states.device)
        states = states[real].to(self.first.weight.dtype)
        return _Words(self.first(states), self.second(states), lengths.tolist())

    def _zero(self, words: _Words) -> Tensor:
        """It hangs on every weight, since a process that leaves one out would stall the others."""
        none = self.context(words.firsts.new_zeros(0, dtype=torch.long))
        parts = words.firsts[:0], words.seconds[:0], self.filled(none), self.label(none)
        return _wide(torch.stack([part.sum() for part in parts]).sum())

    def _hidden(self, words: _Words, offer: Offer) -> Tensor:
        """(candidates, hidden). The product lets two words match, as in a biaffine layer."""
        is_free = offer.anchor_counts == 0
        if is_free.any() and not is_free.all():
            parts = [self._hidden(words, offer.take(rows)) for rows in (~is_free, is_free)]
            return torch.cat(parts)[np.argsort(np.argsort(is_free, kind="stable"))]
        read = self._attended if is_free.any() else self._anchored
        first, first_factor, second, second_factor = read(words, offer)
        contexts = offer.rounds * len(self._candidates.kinds) + offer.kinds
        context: Tensor = self.context(torch.as_tensor(contexts, device=first.device))
        return (first + second + context).addcmul(first_factor, second_factor).relu()

    def _anchored(self, words: _Words, offer: Offer) -> list[Tensor]:
        """The halves of the first anchor and of the second, to which any later ones are added."""
        device = words.firsts.device
        firsts, seconds = (torch.as_tensor(x, device=device) for x in (offer.firsts, offer.seconds))
        first = [half.index_select(0, firsts) for half in words.firsts.chunk(2, -1)]
        second = [half.index_select(0, seconds) for half in words.seconds.chunk(2, -1)]
        for place in range(2, offer.anchor_counts.max(initial=0)):
            rows = np.flatnonzero(offer.anchor_counts > place)
            anchors = map(self._candidates.structure.anchors, offer.positions[rows])
            later = words.seconds[offer.firsts[rows] + [each[place] - each[0] for each in anchors]]
            # A turn for each place, or their order would be lost.
            halves, index = later.roll(place, -1).chunk(2, -1), torch.as_tensor(rows, device=device)
            second = [a.index_add(0, index, b) for a, b in zip(second, halves, strict=True)]
        return first + second

    def _attended(self, words: _Words, offer: Offer) -> list[Tensor]:
        """With no anchor, the words that a position's code picks are the first, and it the second.

        This needs no weights of its own, so a head's state is the same for any structure.
        """
        codes = _like(self._candidates.codes(offer.positions, words.firsts.shape[1]), words.firsts)
        counts = np.bincount(offer.sentences, minlength=len(words.lengths)).tolist()
        queries = (codes * (_QUERY_LENGTH / codes.shape[1] ** 0.5)).split(counts)
        keys, values = words.seconds.split(words.lengths), words.firsts.split(words.lengths)
        # One more score, of 0, lets a position look at no word.
        picked = [
            pad(query @ key.T, (0, 1)).softmax(-1)[:, :-1] @ value
            for query, key, value in zip(queries, keys, values, strict=True)
        ]
        second, factor = codes.chunk(2, -1)
        return [*torch.cat(picked).chunk(2, -1), _CODE_SIZE * second, factor]

    def _filled_logits(self, words: _Words, offer: Offer) -> Tensor:
        logits = _wide(self.filled(self._hidden(words, offer)))
        return logits[np.arange(len(logits)), offer.kinds]

    def _log_chances(self, words: _Words, offer: Offer) -> tuple[Tensor, Tensor]:
        """That each candidate is filled, and that it is empty.

        In a group the second is 0, since the one that is filled says that its rivals are empty.
        """
        if (count := len(offer.positions)) <= _MOST_KEPT:
            logits = self._filled_logits(words, offer)
        else:
            size = ceil(_CHUNK / self.context.embedding_dim)
            chunks = (offer.take(slice(at, at + size)) for at in range(0, count, size))
            logits = torch.cat(
                [checkpoint(self._filled_logits, words, x, use_reentrant=False) for x in chunks]
            )
        alone = torch.as_tensor(offer.groups == NO_GROUP, device=logits.device)
        groups = np.unique(offer.groups, return_inverse=True)[1]
        among_rivals = _log_softmax_within(logits, torch.as_tensor(groups, device=logits.device))
        logits = logits + _FIRST_LOGIT
        return logsigmoid(logits).where(alone, among_rivals), logsigmoid(-logits).where(alone, 0)

    def _label_logits(self, words: _Words, offer: Offer) -> Tensor:
        """(candidates, labels), where those that cannot stand there have no chance."""
        foreign = torch.as_tensor(
            self._candidates.foreign(offer.choices), device=words.firsts.device
        )
        return _wide(self.label(self._hidden(words, offer))).masked_fill(foreign, -torch.inf)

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
