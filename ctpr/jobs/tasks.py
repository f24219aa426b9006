"""The jobs. Each streams, in the order of the input."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, takewhile, tee
from pathlib import Path
from typing import Any

import attrs

from ctpr.codec import Codec
from ctpr.decoding.results import Result, built
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError
from ctpr.interfaces import Decoder
from ctpr.jobs.corpus import Corpus, Shard
from ctpr.jobs.roundtrip import Outcome, judge
from ctpr.jobs.runners import InProcess, Runner
from ctpr.store import Store, create_array
from ctpr.store.arrays import Layout, TensorFile, read_blocks
from ctpr.store.filling import Check, MissError, Pending, fill
from ctpr.structure import Symbol

_MOST_TO_DECODE_AT_ONCE = 1024

WordLists = Sequence[Sequence[str]] | None


def roundtrip(
    corpus: Corpus, codec: Codec, decoder: Decoder, effort: float, runner: Runner
) -> Iterator[tuple[str, Outcome]]:
    """Each value's place in its file, and how it came back."""
    task = partial(_roundtrip_shard, decoder, effort)
    return runner.run(task, codec, corpus.shards(runner.shares()))


def _roundtrip_shard(
    decoder: Decoder, effort: float, codec: Codec, shard: Shard
) -> Iterator[tuple[str, Outcome]]:
    ahead, behind = tee(shard.items(codec))
    tensors = (codec.encode_symbols(item.symbols) for item in ahead)
    for result, item in zip(codec.decode_stream(tensors, decoder, effort), behind, strict=True):
        yield item.place, judge(codec, item.record.value, item.symbols, result)


def encode(
    corpus: Corpus,
    codec: Codec,
    target: Path,
    dtype: str,
    overwrite: bool,
    check: Check | None,
    runner: Runner,
    progress: Callable[[int], Any],
) -> None:
    """Write the store, or raise a `StoreError` if the check finds that it would lose a value."""
    layout = Layout(corpus.count, codec.shape, dtype)
    first_file, _ = corpus.counts[0]
    with create_array(target, codec, first_file.format, layout, overwrite) as file:
        shards, misses = corpus.shards(runner.shares(), layout.chunk), []
        # To the end, even after a miss, so that no worker writes once the folder is cleared away.
        for news in runner.run(partial(_encode_shard, file, layout, check), codec, shards):
            if isinstance(news, MissError):
                misses.append(news)
            else:
                progress(news)
        if check and misses:
            raise check.refusal(misses[0], codec, dtype)


def _encode_shard(
    file: TensorFile, layout: Layout, check: Check | None, codec: Codec, shard: Shard
) -> Iterator[int | MissError]:
    """How many tensors went into each chunk, and then any miss, which stops the other shards."""
    stop = file.path.with_suffix(".missed")
    items = takewhile(lambda _: not stop.exists(), shard.items(codec))
    entries = (Pending(item.record.value, item.symbols, item.place) for item in items)
    try:
        yield from fill(file, layout, shard.start, codec, entries, check)
    except MissError as miss:
        stop.touch()
        yield miss


def decode(
    store: Store, decoder: Decoder, effort: float, runner: Runner, words: WordLists = None
) -> Generator[Result, None, None]:
    if isinstance(runner, InProcess):
        yield from store.decode(decoder, effort, words)
        return
    count = len(store)
    step = max(1, min(math.ceil(count / (2 * runner.shares())), _MOST_TO_DECODE_AT_ONCE))
    ranges = (
        (at, min(at + step, count), words and words[at : at + step]) for at in range(0, count, step)
    )
    task = partial(_decode_range, store.file, decoder, effort)
    for result, symbols in runner.run(task, store.codec, ranges):
        yield attrs.evolve(result, value=built(store.codec.structure, symbols))


def _decode_range(
    file: TensorFile,
    decoder: Decoder,
    effort: float,
    codec: Codec,
    part: tuple[int, int, WordLists],
) -> Iterator[tuple[Result, Sequence[Symbol]]]:
    """Each result without its value, which may be nested too deeply to pickle, and its symbols."""
    start, stop, words = part
    tensors = chain.from_iterable(read_blocks(file, start, stop, codec.scheme.batch_size))
    for result in codec.decode_stream(tensors, decoder, effort, words):
        symbols: Sequence[Symbol] = result.symbols
        if not result.verified and result.value is not None:  # it may have been mended
            with suppress(CtprError):
                symbols = flatten(codec.structure, result.value)
        yield attrs.evolve(result, value=None), symbols
