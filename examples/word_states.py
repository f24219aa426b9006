"""A state for each word, from a frozen Hugging Face model: an encoder, a decoder, or both."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import layer_norm
from transformers import AutoModel, AutoTokenizer

LONGEST_WINDOW = 512  # in pieces; also the context of a model that states none, such as T5
RESERVED_POSITIONS = 2  # RoBERTa counts two that no piece may have
BATCH_PIECES = 1024  # every layer's states are held at once

Words = tuple[str, ...]
Owners = list[int | None]  # the word of each piece, or None for a mark such as [CLS]


class WordStates:
    """A word's state is the mean of its pieces in all layers, since the last knows least syntax."""

    def __init__(self, name: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
        model = AutoModel.from_pretrained(name).eval()
        has_two_halves = "decoder_input_ids" in inspect.signature(model.forward).parameters
        self.model = model.get_encoder() if has_two_halves else model
        self.width = self.model.config.hidden_size
        positions = getattr(model.config, "max_position_embeddings", 0) - RESERVED_POSITIONS
        limits = self.tokenizer.model_max_length, positions, LONGEST_WINDOW
        self.window = min(limit for limit in limits if limit > 0)

    def windows(self, words: Words) -> Iterator[tuple[list[int], Owners]]:
        """The sentence's pieces, in windows that fit the model and overlap by half."""
        pieces = self.pieces(words)
        if lost := set(range(len(words))) - set(pieces.word_ids()):  # a soft hyphen, say
            unknown = self.tokenizer.unk_token or self.tokenizer.eos_token
            pieces = self.pieces(unknown if at in lost else word for at, word in enumerate(words))
        ids, owners = pieces["input_ids"], pieces.word_ids()
        inner = [at for at, owner in enumerate(owners) if owner is not None]
        before, after = range(inner[0]), range(inner[-1] + 1, len(ids))
        room = self.window - len(before) - len(after)
        last = max(len(inner) - room, 0)
        for start in [*range(0, last, room // 2), last]:
            chosen = [*before, *inner[start : start + room], *after]
            yield [ids[at] for at in chosen], [owners[at] for at in chosen]

    def pieces(self, words: Iterable[str]) -> Any:
        return self.tokenizer(list(words), is_split_into_words=True, verbose=False)

    @torch.no_grad()
    def vectors(self, ids: list[list[int]]) -> Tensor:
        """(windows, pieces, width), for windows of one length."""
        pieces = torch.tensor(ids)
        output = self.model(
            input_ids=pieces, attention_mask=torch.ones_like(pieces), output_hidden_states=True
        )
        return layer_norm(torch.stack(output.hidden_states).float(), [self.width]).mean(0)

    def __call__(self, sentences: Iterable[Words]) -> dict[Words, Tensor]:
        """(words, width) for each sentence. A word's window is that in which it is most central."""
        states = {words: torch.zeros(len(words), self.width).half() for words in sentences}
        margins = {words: [-1] * len(words) for words in states}
        by_length = defaultdict(list)  # so that nothing is padded
        for words in states:
            for ids, owners in self.windows(words):
                by_length[len(ids)].append((words, ids, owners))
        for length, windows in by_length.items():
            size = BATCH_PIECES // length
            for start in range(0, len(windows), size):
                batch = windows[start : start + size]
                found = self.vectors([ids for _, ids, _ in batch])
                for (words, _, owners), vectors in zip(batch, found, strict=True):
                    for word, first, end in extents(owners):
                        if (margin := min(first, length - end)) > margins[words][word]:
                            margins[words][word] = margin
                            states[words][word] = vectors[first:end].mean(0)
        return states


def extents(owners: Owners) -> Iterator[tuple[int, int, int]]:
    """Each word in a window, with where its pieces start and end."""
    ends = {word: at + 1 for at, word in enumerate(owners) if word is not None}
    return ((word, owners.index(word), end) for word, end in ends.items())
