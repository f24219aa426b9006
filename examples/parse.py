"""Train a parser whose output is a tensor, score it, save it, and parse new text with it.

    python examples/parse.py [CORPUS] [--encoder NAME] [--steps N] [--save FOLDER]
    python examples/parse.py --load FOLDER --parse FILE [-o OUTPUT]

A treebank gives a constituency parser, and CoNLL-U a dependency parser. JSON lines such as
{"text": "A cheap pub.", "record": {"price": "low"}} give one from text to records.
"""

import argparse
import json
import math
import random
import re
import string
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TextIO
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor, nn

import ctpr
from ctpr.io.atomic import staged_together
from ctpr.io.sources import formats_for, list_sources
from ctpr.jobs import words as known_words
from ctpr.jobs.substitutes import Substitutes
from ctpr.kit import limits, numbered_lines
from ctpr.plugin.registry import resolve
from ctpr.torch import Head

FILLER_DIM, ROLE_DIM = 48, 192
EMBEDDING, WIDTH = 100, 400  # of a learned word vector, and of a word's state
DROPOUT, LEARNING_RATE = 0.25, 0.003
BATCH_WORDS = 400
EPOCHS, MIN_STEPS, MAX_STEPS = 20, 100, 4000  # the most is some minutes on one core
HELD_OUT, MOST_TESTED = 0.1, 1000
PARSED_AT_ONCE = 1000  # sentences, whose states and tensors are all in memory
FORMATS = {"spans": "ptb:strip_traces:strip_function_tags", "arcs": "conllu", "record": "jsonl"}
STRUCTURES = {"ptb": "spans", "conllu": "arcs", "jsonl": "record"}
SAVED = "settings.json", "codec.json", "weights.npz"
WORD_OR_MARK = re.compile(rf"[^\s{re.escape(string.punctuation)}\u2010-\u2027]+|\S")  # curly too
BRACKETS = str.maketrans({"(": "-LRB-", ")": "-RRB-"})  # as treebanks spell them

Words = tuple[str, ...]


def words_of(value: Any) -> Words:
    """Those of a tree, a CoNLL-U sentence or a JSON line."""
    if isinstance(value, dict):
        return tuple(WORD_OR_MARK.findall(value["text"]))
    return tuple(token["form"] for token in value) if isinstance(value, list) else (*value.words(),)


def target_of(value: Any) -> Any:
    """What the parser should give for the value's words."""
    return value["record"] if isinstance(value, dict) else value


def structure_of(path: Path) -> str | None:
    return next((STRUCTURES[f.name] for f in formats_for(path) if f.name in STRUCTURES), None)


def has_text(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("text"), str)


def read_values(file: Path, structure: str, encoding: str | None) -> Iterator[Any]:
    sources = list_sources(file, FORMATS[structure], encoding).sources
    for record, name in known_words.records(sources):
        if structure == "record" and not (has_text(record.value) and "record" in record.value):
            raise ctpr.InputError(
                'a line must be {"text": "...", "record": ...}', record.line, name
            )
        yield record.value


def read_corpus(
    corpus: Path, longest: int, share: float, encoding: str | None = None
) -> tuple[str, list[Any], list[Any]]:
    """The structure, the values to train on, and those held out: whole files, if it has several."""
    found = sorted(filter(structure_of, corpus.rglob("*")))
    # JSON lines beside a treebank are its metadata.
    files = [file for file in found if structure_of(file) != "record"] or found or [corpus]
    structure = structure_of(files[0]) or "spans"
    groups, left_out = [], 0
    for file in files:
        values = list(read_values(file, structure, encoding))
        groups.append([value for value in values if 1 <= len(words_of(value)) <= longest])
        left_out += len(values) - len(groups[-1])
    if left_out:
        print(f"left out, as empty or over {longest} words: {left_out:,}", file=sys.stderr)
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


def lines(stream: TextIO) -> list[ctpr.Record]:
    """All but the blank lines at the end."""
    found = [ctpr.Record({"text": line}, number) for number, line in numbered_lines(stream)]
    while found and not found[-1].value["text"].strip():
        found.pop()
    return found


def read_sentences(
    path: Path, format: str | None, encoding: str | None, structure: str
) -> list[tuple[Words, Any]]:
    """The words of each line or value, and what they were read from."""
    if not format and (its_structure := structure_of(path)):
        format = FORMATS[its_structure]
    is_plain = not (format or formats_for(path) or path.is_dir())
    sentences = []
    for source in list_sources(path, "tokens" if is_plain else format, encoding).sources:
        own = resolve("structure", source.format.structure)
        for record in source.records(lines if is_plain else None):
            if isinstance(record, ctpr.InputError):
                raise record
            if has_text(value := record.value):
                words = words_of(value) if structure == "record" else value["text"].split()
            elif own.has_words:
                words = list(map(own.label_to_item, known_words.words_of(own, value)))
            else:
                raise ctpr.InputError('this has no words and no "text"', record.line, source.name)
            if len(words) > limits.MAX_WORDS:
                cause = f"{len(words):,} words are over the limit of {limits.MAX_WORDS} a sentence"
                raise ctpr.InputError(cause, record.line, source.name)
            if structure == "spans":
                words = [word.translate(BRACKETS) for word in words]
            sentences.append((tuple(words), value))
    return sentences


def features_of(word: str) -> list[str]:
    return [f"form {word.lower()}", f"ending {word[-3:]}", f"capital {word[:1].isupper()}"]


def common_features(sentences: Sequence[Words]) -> list[str]:
    """What was seen once counts as unknown, so that the unknown has a trained vector too."""
    counts = Counter(f for words in sentences for word in words for f in features_of(word))
    return [feature for feature, count in counts.items() if count > 1]


class Learned(nn.Module):
    """A word's vector is the sum of those of its form, its ending and its case."""

    width = EMBEDDING

    def __init__(self, features: Sequence[str]) -> None:
        super().__init__()
        self.numbers = {feature: number for number, feature in enumerate(features, 1)}
        self.embed = nn.EmbeddingBag(len(features) + 1, EMBEDDING)

    def forward(self, words: Words) -> Tensor:
        numbers = [[self.numbers.get(f, 0) for f in features_of(word)] for word in words]
        return self.embed(torch.tensor(numbers))


class Frozen(nn.Module):
    """A word's vector is its state in a Hugging Face model, computed beforehand."""

    def __init__(self, width: int, states: dict[Words, Tensor]) -> None:
        super().__init__()
        self.width, self.states = width, states

    def forward(self, words: Words) -> Tensor:
        return self.states[words].float()


class Encoder(nn.Module):
    """A BiLSTM over word vectors. Give it sentences of about one length, since it reads padding."""

    def __init__(self, vectors: Learned | Frozen, shortcut: bool = False) -> None:
        super().__init__()
        self.vectors, self.dropout = vectors, nn.Dropout(DROPOUT)
        self.lstm = nn.LSTM(
            vectors.width, WIDTH // 2, 2, batch_first=True, dropout=DROPOUT, bidirectional=True
        )
        self.shortcut = nn.Linear(vectors.width, WIDTH) if shortcut else None

    def forward(self, sentences: Sequence[Words]) -> Tensor:
        """(sentences, words, WIDTH)"""
        vectors = nn.utils.rnn.pad_sequence(list(map(self.vectors, sentences)), batch_first=True)
        states = self.lstm(vectors := self.dropout(vectors))[0]
        return self.dropout(states + self.shortcut(vectors) if self.shortcut else states)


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
    """Train an encoder and any output layers that work like Head, and leave them in eval mode."""
    network = nn.ModuleList([encoder, *heads]).train()
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, (0.9, 0.98), fused=True)
    # The rate rises for a twentieth of the steps, and then falls to zero.
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 0.05, (steps - step) / 0.95) / steps
    )
    pairs, waiting = [(words_of(value), target_of(value)) for value in values], []
    for _ in range(steps):
        if not waiting:
            random.shuffle(pairs)
            waiting = list(batches(pairs, lambda pair: len(pair[0])))
            random.shuffle(waiting)
        sentences, gold = zip(*waiting.pop(), strict=True)
        states = encoder(sentences)
        optimiser.zero_grad()
        sum(head(states, sentences, gold) for head in heads).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    network.eval()


class Parser(nn.Module):
    """An encoder and a Head. The settings name a pretrained `encoder`, or list word `features`."""

    def __init__(self, codec: ctpr.Codec, settings: dict[str, Any]) -> None:
        super().__init__()
        self.codec, self.settings, self.pretrained = codec, settings, None
        if name := settings.get("encoder"):
            from word_states import WordStates  # which needs transformers

            self.pretrained = WordStates(name)
            vectors = Frozen(self.pretrained.width, {})
        else:
            vectors = Learned(settings["features"])
        # A record's keys must find their words, which takes long if they see only the LSTM.
        self.encoder = Encoder(vectors, shortcut=not codec.structure.has_words)
        self.head = Head(codec, WIDTH)

    def save(self, folder: Path) -> None:
        with staged_together([folder / name for name in SAVED]) as (settings, codec, weights):
            settings.write_text(json.dumps(self.settings), encoding="utf-8")
            self.codec.save(codec)
            with weights.open("wb") as file:
                np.savez(file, **{name: each.numpy() for name, each in self.state_dict().items()})

    @classmethod
    def load(cls, folder: Path) -> "Parser":
        settings, codec, weights = (folder / name for name in SAVED)
        try:
            parser = cls(ctpr.Codec.load(codec), json.loads(settings.read_bytes()))
            with np.load(weights, allow_pickle=False) as arrays:
                parser.load_state_dict({name: torch.tensor(arrays[name]) for name in arrays})
        except (BadZipFile, EOFError, KeyError, RuntimeError, ValueError) as error:
            raise ctpr.CtprError(f"cannot load the parser in {folder}: {error}") from error
        return parser.eval()

    def prepare(self, sentences: Sequence[Words]) -> None:
        """Compute any pretrained states, before the encoder meets these sentences."""
        if self.pretrained:
            self.encoder.vectors.states = self.pretrained(sentences)

    @torch.no_grad()
    def parse(self, sentences: Sequence[Words]) -> Iterator[ctpr.Result]:
        for start in range(0, len(sentences), PARSED_AT_ONCE):
            self.prepare(some := sentences[start : start + PARSED_AT_ONCE])
            tensors = torch.cat([self.head(self.encoder([words]), [words]) for words in some])
            known = some if self.codec.structure.has_words else None
            yield from self.codec.decode_batch(tensors, words=known)


def train_and_score(
    structure: str, training: list[Any], held_out: list[Any], encoder: str | None, steps: int | None
) -> Parser:
    if not training or not held_out:
        raise ctpr.CtprError("the corpus needs at least two sentences")
    codec = ctpr.Codec.fit(map(target_of, training), structure, FILLER_DIM, ROLE_DIM)
    print(f"{structure}: {len(training):,} sentences to train on, and {len(held_out):,} held out")

    random.seed(0)
    torch.manual_seed(0)
    seen = list(map(words_of, training))
    if encoder and Path(encoder).is_dir():
        encoder = str(Path(encoder).resolve())  # so that the parser loads from anywhere
    parser = Parser(codec, {"encoder": encoder} if encoder else {"features": common_features(seen)})
    parser.prepare(seen)
    scaled = math.ceil(EPOCHS * sum(map(len, seen)) / BATCH_WORDS)
    steps, start = steps or min(max(scaled, MIN_STEPS), MAX_STEPS), time.perf_counter()
    train(parser.encoder, [parser.head], training, steps)
    print(f"{steps:,} steps took {time.perf_counter() - start:.0f} s")

    results = list(parser.parse(list(map(words_of, held_out))))
    for name, score in ctpr.score(map(target_of, held_out), results, structure=structure).items():
        print(f"{name}: {score:.3f}")
    return parser


def write_parses(parser: Parser, sentences: list[tuple[Words, Any]], output: Path) -> None:
    """One for each sentence, in the format of the training data."""
    structure = parser.codec.structure.name
    format = resolve("format", FORMATS[structure])
    substitutes = Substitutes(parser.codec, format)
    if blank := sum(not words for words, _ in sentences):
        print(f"empty sentences, which get a placeholder: {blank:,}", file=sys.stderr)

    def values() -> Iterator[Any]:
        results = parser.parse([words or ("_",) for words, _ in sentences])
        for (words, given), result in zip(sentences, results, strict=True):
            value, _ = substitutes.choose(result)  # the guess, or the nearest that can be written
            if structure == "record":
                line = given if has_text(given) else {"text": " ".join(words)}
                value = line | {"record": value if words else {}}
            elif structure == "arcs" and hasattr(given, "metadata"):  # it came from CoNLL-U
                value = format.with_tokens_of(value, given)
            yield value

    ctpr.write(values(), output, format)


def read_options() -> argparse.Namespace:
    command = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = command.add_argument
    add("corpus", nargs="?", type=Path, help="a file or folder; by default, a small sample")
    add("--encoder", metavar="NAME", help="a Hugging Face model, kept frozen")
    add("--steps", type=int, help="of training; by default, scaled to the data")
    add("--save", type=Path, metavar="FOLDER", help="where to keep the trained parser")
    add("--load", type=Path, metavar="FOLDER", help="a saved parser, in place of training")
    add("--parse", type=Path, metavar="FILE", help="a sentence a line, or any format with words")
    add("--format", help="that of --parse, if its suffix does not tell")
    add("--encoding", help="that of the corpus and of --parse, if it is not UTF-8")
    add("-o", "--output", type=Path, help="for the parses; by default, standard output")
    options = command.parse_args()
    if options.steps is not None and options.steps < 1:
        command.error("--steps must be at least 1")
    if options.load and (options.corpus or options.encoder or options.steps or options.save):
        command.error("--load trains nothing, so it takes no corpus, --encoder, --steps or --save")
    if (options.load or options.output or options.format) and not options.parse:
        command.error("name the text with --parse")
    if (output := options.output) and (output.is_dir() or not output.parent.is_dir()):
        command.error("--output must be a file in a folder that exists")
    kept = [folder / name for folder in (options.load, options.save) if folder for name in SAVED]
    for path in filter(None, [options.corpus, options.parse, *kept]):
        if output and output.resolve().is_relative_to(path.resolve()):
            command.error(f"--output would change {path}")
    return options


def run(options: argparse.Namespace) -> None:
    encoding = options.encoding
    if options.load:
        parser = Parser.load(options.load)
        structure = parser.codec.structure.name
    else:
        corpus = options.corpus or Path(__file__).with_name("sample.mrg")
        structure, training, held_out = read_corpus(corpus, limits.MAX_WORDS, HELD_OUT, encoding)
    # A bad file or folder should show before the training, not after it.
    sentences = options.parse and read_sentences(options.parse, options.format, encoding, structure)
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
    if not options.load:
        with redirect_stdout(sys.stderr if options.parse and not options.output else sys.stdout):
            parser = train_and_score(structure, training, held_out, options.encoder, options.steps)
    if options.save:
        parser.save(options.save)
    if options.parse:
        write_parses(parser, sentences, options.output or Path("-"))


def main() -> None:
    torch.set_flush_denormal(True)  # tiny chances are slow otherwise
    try:
        run(read_options())
    except (ctpr.CtprError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
