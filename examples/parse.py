"""Train a parser whose output is a tensor, and score what decodes from it.

Usage: python examples/parse.py [CORPUS] [--encoder NAME] [--steps N]

A treebank gives a constituency parser, and CoNLL-U a dependency parser. The code is the same.
"""

import argparse
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import ctpr
from ctpr.kit import limits
from ctpr.torch import Head

FILLER_DIM, ROLE_DIM = 48, 192
EMBEDDING, WIDTH = 100, 400  # of a learned word vector, and of a word's state
DROPOUT, LEARNING_RATE = 0.25, 0.003
BATCH_WORDS = 400
EPOCHS, MIN_STEPS, MAX_STEPS = 20, 100, 4000  # the most is some minutes on one core
MOST_TESTED = 1000
SUFFIXES = {".mrg", ".ptb", ".conllu"}
FORMATS = {"spans": "ptb:strip_traces:strip_function_tags", "arcs": "conllu"}

Words = tuple[str, ...]


def words_of(value: Any) -> Words:
    return tuple(token["form"] for token in value) if isinstance(value, list) else (*value.words(),)


def read_corpus(corpus: Path, longest: int, share: float) -> tuple[str, list[Any], list[Any]]:
    """The structure, the values to train on, and those held out: whole files, if it has several."""
    found = [path for path in corpus.rglob("*") if SUFFIXES & {*map(str.lower, path.suffixes)}]
    files = sorted(found) or [corpus]
    structure = "arcs" if ".conllu" in files[0].name.lower() else "spans"
    groups = []
    for file in files:
        values = ctpr.read(file, FORMATS[structure])
        groups.append([value for value in values if 1 <= len(words_of(value)) <= longest])
    if sum(map(bool, groups)) == 1:
        groups = [[value] for group in groups for value in group]
    chance = random.Random(0)
    chance.shuffle(groups)
    count = max(int(share * len(groups)), 1)
    held_out = [value for group in groups[:count] for value in group]
    training = [value for group in groups[count:] for value in group]
    chance.shuffle(held_out)
    chance.shuffle(training)
    return structure, training, held_out[:MOST_TESTED]


class Learned(nn.Module):
    """A word's vector is the sum of those of its form, its ending and its case."""

    width = EMBEDDING

    def __init__(self, sentences: Sequence[Words]) -> None:
        super().__init__()
        counts = Counter(f for words in sentences for word in words for f in self.features(word))
        # What was seen once counts as unknown, so that the unknown has a trained vector too.
        common = [feature for feature, count in counts.items() if count > 1]
        self.numbers = {feature: number for number, feature in enumerate(common, 1)}
        self.embed = nn.EmbeddingBag(len(common) + 1, EMBEDDING)

    @staticmethod
    def features(word: str) -> list[Any]:
        return [word.lower(), ("ending", word[-3:]), ("capital", word[:1].isupper())]

    def forward(self, words: Words) -> Tensor:
        numbers = [[self.numbers.get(f, 0) for f in self.features(word)] for word in words]
        return self.embed(torch.tensor(numbers))


class Frozen(nn.Module):
    """A word's vector is the mean of its pieces' states in a Hugging Face model, computed once."""

    def __init__(self, states: dict[Words, Tensor]) -> None:
        super().__init__()
        self.states, self.width = states, next(iter(states.values())).shape[-1]

    def forward(self, words: Words) -> Tensor:
        return self.states[words].float()


@torch.no_grad()
def pretrained_states(name: str, sentences: Sequence[Words]) -> dict[Words, Tensor]:
    """The mean of all layers, since the last knows least syntax. Past the context, zeros."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model, states = AutoModel.from_pretrained(name).eval(), {}
    for batch in batches(sorted(set(sentences)), len):
        lists = [list(words) for words in batch]
        pieces = tokenizer(
            lists, is_split_into_words=True, padding=True, truncation=True, return_tensors="pt"
        )
        layers = torch.stack(model(**pieces, output_hidden_states=True).hidden_states).float()
        for row, vectors in enumerate(nn.functional.layer_norm(layers, layers.shape[-1:]).mean(0)):
            owners = torch.tensor([-1 if word is None else word for word in pieces.word_ids(row)])
            weights = (owners == torch.arange(len(batch[row]))[:, None]).float()
            states[batch[row]] = (nn.functional.normalize(weights, p=1) @ vectors).half()
    return states


class Encoder(nn.Module):
    """A BiLSTM over word vectors. Give it sentences of about one length, since it reads padding."""

    def __init__(self, vectors: Learned | Frozen) -> None:
        super().__init__()
        self.vectors, self.dropout = vectors, nn.Dropout(DROPOUT)
        self.lstm = nn.LSTM(
            vectors.width, WIDTH // 2, 2, batch_first=True, dropout=DROPOUT, bidirectional=True
        )

    def forward(self, sentences: Sequence[Words]) -> Tensor:
        """(sentences, words, WIDTH)"""
        vectors = nn.utils.rnn.pad_sequence(list(map(self.vectors, sentences)), batch_first=True)
        return self.dropout(self.lstm(self.dropout(vectors))[0])


def batches(items: Sequence[Any], length: Callable[[Any], int]) -> Iterator[list[Any]]:
    """Items of about one length, with about BATCH_WORDS words together."""
    batch: list[Any] = []
    for item in sorted(items, key=length):
        if batch and length(item) * (len(batch) + 1) > BATCH_WORDS:
            yield batch
            batch = []
        batch.append(item)
    yield batch


def train(encoder: Encoder, heads: Sequence[Any], values: Sequence[Any], steps: int) -> None:
    """Train an encoder and any output layers that have a `loss`, and leave them in eval mode."""
    network = nn.ModuleList([encoder, *heads]).train()
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, (0.9, 0.98), fused=True)
    # The rate rises for a twentieth of the steps, and then falls to zero.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 0.05, (steps - step) / 0.95) / steps
    )
    pairs, waiting = [(words_of(value), value) for value in values], []
    for _ in range(steps):
        if not waiting:
            random.shuffle(pairs)
            waiting = list(batches(pairs, lambda pair: len(pair[0])))
            random.shuffle(waiting)
        sentences, gold = zip(*waiting.pop(), strict=True)
        states = encoder(sentences)
        optimiser.zero_grad()
        sum(head.loss(states, gold) for head in heads).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    network.eval()


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    sample = Path(__file__).with_name("sample.mrg")
    command.add_argument("corpus", nargs="?", type=Path, default=sample, help="a file or folder")
    command.add_argument("--encoder", metavar="NAME", help="a Hugging Face model, kept frozen")
    command.add_argument("--steps", type=int, help="of training; by default, scaled to the data")
    options = command.parse_args()
    if options.steps is not None and options.steps < 1:
        command.error("--steps must be at least 1")
    try:
        structure, training, held_out = read_corpus(options.corpus, limits.MAX_WORDS, share=0.1)
        if not training or not held_out:
            command.error("the corpus needs at least two sentences")
        codec = ctpr.Codec.fit(training, structure, FILLER_DIM, ROLE_DIM)
    except ctpr.CtprError as error:
        command.error(str(error))
    print(f"{structure}: {len(training):,} sentences to train on, and {len(held_out):,} held out")

    random.seed(0)
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # tiny chances are slow otherwise
    seen, sentences = list(map(words_of, training)), list(map(words_of, held_out))
    if options.encoder:
        encoder = Encoder(Frozen(pretrained_states(options.encoder, seen + sentences)))
    else:
        encoder = Encoder(Learned(seen))
    head, start = Head(codec, WIDTH), time.perf_counter()
    steps = math.ceil(EPOCHS * sum(map(len, seen)) / BATCH_WORDS)
    steps = options.steps or min(max(steps, MIN_STEPS), MAX_STEPS)
    train(encoder, [head], training, steps)
    print(f"{steps:,} steps took {time.perf_counter() - start:.0f} s")

    with torch.no_grad():
        tensors = torch.cat([head(encoder([words]), [words]) for words in sentences])
    results = codec.decode_batch(tensors, words=sentences)
    for name, score in ctpr.score(held_out, results, structure=structure).items():
        print(f"{name}: {score:.3f}")


if __name__ == "__main__":
    main()
