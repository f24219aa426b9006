"""Which records of which files a job takes, and how they divide among workers."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import attrs

from ctpr._util import batches
from ctpr.codec import Codec
from ctpr.encoding.fitting import Census
from ctpr.encoding.symbols import flatten
from ctpr.encoding.vocabulary import check_labels
from ctpr.errors import CtprError, InputError
from ctpr.interfaces import Record
from ctpr.io.sources import Source
from ctpr.jobs.findings import Omissions, place_of
from ctpr.jobs.runners import Runner
from ctpr.jobs.selection import Selection
from ctpr.structure import Symbol

_MOST_FILES_A_TASK = 64  # so that the progress bar moves


class Item(NamedTuple):
    record: Record
    symbols: list[Symbol]
    place: str


def items(
    source: Source,
    codec: Codec,
    selection: Selection,
    fitting: bool,
    omissions: Omissions | None = None,
) -> Iterator[Item]:
    """The file's good values of any size, flattened. What the job leaves out goes in `omissions`.

    While `fitting`, the codec has no vocabulary yet, so any label will do.
    """
    for record in source.records():
        item = _checked(record, source, codec, selection, fitting)
        if isinstance(item, InputError):
            if not selection.skip_bad:
                raise item
            if omissions:
                omissions.skipped.add(item)
            continue
        if omissions and selection.wants(len(item.symbols)):
            omissions.add(item.record, item.place)
            omissions.not_stored += Counter(codec.structure.not_stored(item.record.value))
        elif omissions:
            omissions.out_of_range += 1
        yield item


def _checked(
    record: Record | InputError, source: Source, codec: Codec, selection: Selection, fitting: bool
) -> Item | InputError:
    if isinstance(record, InputError):
        return record
    try:
        symbols = flatten(codec.structure, record.value)
        book = codec.codebook()
        check_labels(symbols)
        if selection.wants(len(symbols)):
            (book.place if fitting else book.number)(symbols)
    except CtprError as error:
        return InputError(str(error), record.line, source.name)
    return Item(record, symbols, place_of(record, source.name))


@attrs.frozen
class Shard:
    """A run of the job's values, which one task reads for itself."""

    start: int
    spans: list[tuple[Source, int, int]]
    """Files, each with the range of its values that belongs here."""
    selection: Selection

    def items(self, codec: Codec) -> Iterator[Item]:
        for source, first, stop in self.spans:
            usable = items(source, codec, self.selection, fitting=False)
            wanted = (item for item in usable if self.selection.wants(len(item.symbols)))
            count = 0
            for item in islice(wanted, first, stop):
                count += 1
                yield item
            if count != stop - first:
                raise InputError("the file changed while it was being read", path=source.name)


@attrs.define
class Corpus:
    """Some files, and what a first pass over them found."""

    selection: Selection
    counts: list[tuple[Source, int]] = attrs.field(factory=list)
    """Each file, and how many values it gives to the job."""
    census: Census = attrs.field(factory=Census)
    omissions: Omissions = attrs.field(factory=Omissions)

    @property
    def count(self) -> int:
        return sum(count for _, count in self.counts)

    def shards(self, shares: int, alignment: int = 1) -> list[Shard]:
        """About this many equal runs, each starting at a multiple of the alignment."""
        length = max(1, math.ceil(self.count / (shares * alignment))) * alignment
        shards = [Shard(start, [], self.selection) for start in range(0, self.count, length)]
        done = 0
        for source, count in self.counts:
            first = 0
            while first < count:
                taken = min(count - first, length - done % length)
                shards[done // length].spans.append((source, first, first + taken))
                first, done = first + taken, done + taken
        return shards


def survey(
    sources: Sequence[Source],
    codec: Codec,
    selection: Selection,
    fitting: bool,
    runner: Runner,
    progress: Callable[[int], Any],
) -> Corpus:
    """Count each file's values and, while `fitting`, the labels of all, whatever their size."""
    step = min(math.ceil(len(sources) / runner.shares()), _MOST_FILES_A_TASK)
    whole = Corpus(selection)
    for part in runner.run(
        partial(_survey_files, selection, fitting), codec, batches(sources, step)
    ):
        whole.census.merge(part.census)
        whole.counts += part.counts
        whole.omissions.merge(part.omissions)
        progress(1)
    return whole


def _survey_files(
    selection: Selection, fitting: bool, codec: Codec, sources: Sequence[Source]
) -> Iterator[Corpus]:
    for source in sources:
        part, count = Corpus(selection), 0
        for item in items(source, codec, selection, fitting, part.omissions):
            if fitting:
                part.census.add(codec.scheme, item.symbols)
            count += selection.wants(len(item.symbols))
        part.counts.append((source, count))
        yield part
