"""The jobs. Each streams, in the order of the input."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from itertools import chain, tee
from pathlib import Path
from typing import Any

import attrs

from ctpr.codec import Codec, Result
from ctpr.decoding.results import built
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError
from ctpr.interfaces import Array, Decoder, Symbol
from ctpr.jobs.capacity import difficulty
from ctpr.jobs.corpus import Corpus, Shard
from ctpr.jobs.findings import Overloads
from ctpr.jobs.roundtrip import Outcome, judge
from ctpr.jobs.runners import InProcess, Runner
from ctpr.store import Store, create_array, fill
from ctpr.store.arrays import Layout, TensorFile, read_blocks

_MOST_TO_DECODE_AT_ONCE = 1024

WordLists = Sequence[Sequence[str]] | None


def roundtrip(
    corpus: Corpus, codec: Codec, decoder: Decoder, effort: float, runner: Runner
) -> Iterator[tuple[str, Outcome]]:
    """Each value's place in its file, and how it came back."""
    arguments = [(shard, decoder, effort) for shard in corpus.shards(runner.shares())]
    return runner.run(_roundtrip_shard, codec, arguments)


def _roundtrip_shard(
    codec: Codec, arguments: tuple[Shard, Decoder, float]
) -> Iterator[tuple[str, Outcome]]:
    shard, decoder, effort = arguments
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
    runner: Runner,
    progress: Callable[[int], Any],
) -> Overloads:
    """Write the store, and return the values that are unlikely to come back from it."""
    layout, overloads = Layout(corpus.count, codec.shape, dtype), Overloads()
    with create_array(target, codec, corpus.sources[0].format, layout, overwrite) as file:
        shards = corpus.shards(runner.shares(), layout.chunk)
        for news in runner.run(_encode_shard, codec, [(shard, file, layout) for shard in shards]):
            if isinstance(news, Overloads):
                overloads.merge(news)
            else:
                progress(news)
    return overloads


def _encode_shard(
    codec: Codec, arguments: tuple[Shard, TensorFile, Layout]
) -> Iterator[int | Overloads]:
    """How many tensors went into each chunk, and at the end the shard's overloads."""
    shard, file, layout = arguments
    overloads = Overloads()

    def tensors() -> Iterator[Array]:
        for item in shard.items(codec):
            estimate = difficulty(codec.scheme, item.symbols)
            if estimate.too_much:
                overloads.add(estimate, item.place)
            yield codec.encode_symbols(item.symbols)

    yield from fill(file, layout, shard.start, tensors())
    yield overloads


def verify(
    corpus: Corpus, store: Store, decoder: Decoder, effort: float, runner: Runner
) -> Iterator[tuple[str, Outcome]]:
    """Like `roundtrip`, from the tensors as they were stored."""
    arguments = [(shard, store.file, decoder, effort) for shard in corpus.shards(runner.shares())]
    return runner.run(_verify_shard, store.codec, arguments)


def _verify_shard(
    codec: Codec, arguments: tuple[Shard, TensorFile, Decoder, float]
) -> Iterator[tuple[str, Outcome]]:
    shard, file, decoder, effort = arguments
    end = shard.start + sum(stop - first for _, first, stop in shard.spans)
    tensors = chain.from_iterable(read_blocks(file, shard.start, end, codec.scheme.batch_size))
    results = codec.decode_stream(tensors, decoder, effort)
    for result, item in zip(results, shard.items(codec), strict=True):
        yield item.place, judge(codec, item.record.value, item.symbols, result)


def decode(
    store: Store, decoder: Decoder, effort: float, runner: Runner, words: WordLists = None
) -> Generator[Result, None, None]:
    if isinstance(runner, InProcess):
        yield from store.decode(decoder, effort, words)
        return
    count = len(store)
    step = max(1, min(-(-count // (2 * runner.shares())), _MOST_TO_DECODE_AT_ONCE))
    ranges = ((start, min(start + step, count)) for start in range(0, count, step))
    arguments = (
        (store.file, start, stop, decoder, effort, None if words is None else words[start:stop])
        for start, stop in ranges
    )
    for result, symbols in runner.run(_decode_range, store.codec, arguments):
        yield attrs.evolve(result, value=built(store.codec.structure, symbols))


def _decode_range(
    codec: Codec, arguments: tuple[TensorFile, int, int, Decoder, float, WordLists]
) -> Iterator[tuple[Result, Sequence[Symbol]]]:
    """Each result without its value, which may be nested too deeply to pickle, and its symbols."""
    file, start, stop, decoder, effort, words = arguments
    tensors = chain.from_iterable(read_blocks(file, start, stop, codec.scheme.batch_size))
    for result in codec.decode_stream(tensors, decoder, effort, words):
        symbols: Sequence[Symbol] = result.symbols
        if not result.verified and result.value is not None:  # it may have been mended
            with suppress(CtprError):
                symbols = flatten(codec.structure, result.value)
        yield attrs.evolve(result, value=None), symbols
