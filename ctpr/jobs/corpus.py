"""Which records of which files a job takes, and how they divide among workers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import attrs

from ctpr.codec import Codec
from ctpr.encoding.fitting import Census
from ctpr.encoding.symbols import flatten
from ctpr.encoding.vocabulary import check_labels
from ctpr.errors import CtprError, InputError
from ctpr.interfaces import Record
from ctpr.io.sources import Source
from ctpr.jobs.findings import Omissions
from ctpr.jobs.runners import Runner
from ctpr.jobs.selection import Selection
from ctpr.structure import Symbol


class Item(NamedTuple):
    record: Record
    symbols: list[Symbol]
    source: str

    @property
    def place(self) -> str:
        return (
            self.source if self.record.line is None else f"{self.source}, line {self.record.line}"
        )


def items(
    source: Source, codec: Codec, selection: Selection, fitting: bool
) -> Iterator[Item | InputError]:
    """The file's values, flattened, and with `skip_bad` the errors of those that are unusable.

    While `fitting`, the codec has no vocabulary yet, so any label will do.
    """
    for record in source.records():
        item = (
            record
            if isinstance(record, InputError)
            else _checked(record, source, codec, selection, fitting)
        )
        if isinstance(item, InputError) and not selection.skip_bad:
            raise item
        yield item


def _checked(
    record: Record, source: Source, codec: Codec, selection: Selection, fitting: bool
) -> Item | InputError:
    try:
        symbols = flatten(codec.structure, record.value)
        book = codec.codebook()
        check_labels(symbols)
        if selection.wants(len(symbols)):
            (book.place if fitting else book.number)(symbols)
    except CtprError as error:
        return InputError(str(error), record.line, source.name)
    return Item(record, symbols, source.name)


@attrs.define
class Survey:
    """What a first pass over some files found."""

    census: Census = attrs.field(factory=Census)
    counts: list[int] = attrs.field(factory=list)
    """How many values each file gives to the job."""
    omissions: Omissions = attrs.field(factory=Omissions)

    def merge(self, other: "Survey") -> None:
        self.census.merge(other.census)
        self.counts += other.counts
        self.omissions.merge(other.omissions)


def usable_items(
    source: Source, codec: Codec, selection: Selection, fitting: bool, omissions: Omissions
) -> Iterator[Item]:
    """The file's good values of any size. All that the job leaves out is added to `omissions`."""
    for item in items(source, codec, selection, fitting):
        if isinstance(item, InputError):
            omissions.skipped.add(item)
            continue
        if selection.wants(len(item.symbols)):
            omissions.add(item.record, item.place)
            omissions.not_stored += Counter(codec.structure.not_stored(item.record.value))
        else:
            omissions.out_of_range += 1
        yield item


def _survey_files(
    codec: Codec, arguments: tuple[Sequence[Source], Selection, bool]
) -> Iterator[Survey]:
    sources, selection, fitting = arguments
    for source in sources:
        survey, count = Survey(), 0
        for item in usable_items(source, codec, selection, fitting, survey.omissions):
            if fitting:
                survey.census.add(codec.scheme, item.symbols)
            count += selection.wants(len(item.symbols))
        survey.counts.append(count)
        yield survey


def survey(
    sources: Sequence[Source],
    codec: Codec,
    selection: Selection,
    fitting: bool,
    runner: Runner,
    progress: Callable[[int], Any],
) -> Survey:
    """Count each file's values and, while `fitting`, the labels of all, whatever their size."""
    step = min(-(-len(sources) // runner.shares()), 64)
    groups = [(sources[i : i + step], selection, fitting) for i in range(0, len(sources), step)]
    whole = Survey()
    for part in runner.run(_survey_files, codec, groups):
        whole.merge(part)
        progress(1)
    return whole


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
            wanted = (
                x for x in usable if isinstance(x, Item) and self.selection.wants(len(x.symbols))
            )
            count = 0
            for item in islice(wanted, first, stop):
                count += 1
                yield item
            if count != stop - first:
                raise InputError("the file changed while it was being read", path=source.name)


@attrs.frozen
class Corpus:
    sources: Sequence[Source]
    counts: Sequence[int]
    selection: Selection

    @property
    def count(self) -> int:
        return sum(self.counts)

    def shards(self, shares: int, alignment: int = 1) -> list[Shard]:
        """About this many equal runs, each starting at a multiple of the alignment."""
        length = max(1, -(-self.count // (shares * alignment))) * alignment
        shards = [Shard(start, [], self.selection) for start in range(0, self.count, length)]
        done = 0
        for source, count in zip(self.sources, self.counts, strict=True):
            first = 0
            while first < count:
                taken = min(count - first, length - done % length)
                shards[done // length].spans.append((source, first, first + taken))
                first, done = first + taken, done + taken
        return shards
