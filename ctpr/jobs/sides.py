"""One side of a comparison: the gold or the predicted values, each with its place."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from ctpr.codec import Result
from ctpr.errors import CtprError, InputError, LimitError, StructureError
from ctpr.interfaces import Format
from ctpr.io.sources import Source, list_sources
from ctpr.jobs.findings import Omissions
from ctpr.structure import Structure


class Entry(NamedTuple):
    value: Any
    place: str
    """Such as `gold[3]` or `gold.mrg, line 4`."""
    line: int | None = None
    path: str | None = None
    structure: Structure | None = None
    """That of the codec which decoded it."""
    unreadable: InputError | None = None
    is_blank: bool = False

    def refusal(self, cause: object) -> CtprError:
        if self.path:
            return InputError(str(cause), self.line, self.path)
        return StructureError(f"{self.place}: {cause}")

    def given_to(self, method: Any) -> Any:
        """What a structure's method makes of the value, or an error that says where it is."""
        try:
            return method(self.value)
        except (StructureError, LimitError) as error:
            raise self.refusal(error) from error


@attrs.define
class Side:
    """Values from files or from memory, read once, and only as far ahead as is asked."""

    name: str
    values: Iterable[Any] = ()
    sources: Sequence[Source] = ()
    is_predicted: bool = False
    omissions: Omissions = attrs.field(factory=Omissions)
    count: int = attrs.field(default=0, init=False)
    """How many entries have been read, apart from blank lines."""
    blanks: int = attrs.field(default=0, init=False)
    inner_blanks: int = attrs.field(default=0, init=False)
    """The blank lines that some record follows."""
    unreadable: int = attrs.field(default=0, init=False)
    first_unreadable: InputError | None = attrs.field(default=None, init=False)
    ahead: deque[Entry] = attrs.field(factory=deque, init=False)
    """Read, and not yet taken."""
    _unread: Iterator[Entry] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._unread = self._entries()

    @staticmethod
    def of(name: str, given: Any, format: str | Format | None, encoding: str | None) -> "Side":
        is_predicted = name == "predicted"
        if isinstance(given, str | os.PathLike):
            listing = list_sources(given, format, encoding)
            others = +Counter({"files of other kinds": len(listing.passed_over)})
            omissions = Omissions(not_stored=others)
            return Side(os.fspath(given), (), listing.sources, is_predicted, omissions)
        if not isinstance(given, Iterable):
            raise InputError(f"{name} must be a path or a list of values, even for one value")
        return Side(name, given, (), is_predicted)

    def peek(self, index: int = 0) -> Entry | None:
        while len(self.ahead) <= index and (entry := next(self._unread, None)):
            self.ahead.append(entry)
        return self.ahead[index] if index < len(self.ahead) else None

    def take(self, count: int) -> list[Entry]:
        return [self.ahead.popleft() for _ in range(count)]

    def counted(self) -> "Side":
        """A side with the final counts. Files are read once more, and anything else is held."""
        if self.sources and all(source.can_be_reread for source in self.sources):
            return Side(self.name, (), self.sources, self.is_predicted).drained()
        self.ahead.extend(self._unread)
        return self

    def drained(self) -> "Side":
        deque(self._unread, maxlen=0)
        return self

    def _entries(self) -> Iterator[Entry]:
        for index, value in enumerate(self.values):
            self.count += 1
            place = f"{self.name}[{index}]"
            if isinstance(value, Result):
                yield Entry(value.value, place, structure=getattr(value, "_structure", None))
            else:
                yield Entry(value, place)
        for source in self.sources:
            yield from self._entries_in(source)

    def _entries_in(self, source: Source) -> Iterator[Entry]:
        lenient = getattr(source.format, "read_predictions", None) if self.is_predicted else None
        for record in source.records(lenient):
            place = source.name + (f", line {record.line}" if record.line else "")
            entry = Entry(None, place, record.line, source.name)
            if isinstance(record, InputError):
                if not self.is_predicted:
                    raise record
                entry = entry._replace(unreadable=record)
                self.unreadable += 1
                self.first_unreadable = self.first_unreadable or record
            else:
                self.omissions.add(record, place)
                is_blank = bool(lenient) and record.value is None
                entry = entry._replace(value=record.value, is_blank=is_blank)
            if entry.is_blank:
                self.blanks += 1
            else:
                self.count, self.inner_blanks = self.count + 1, self.blanks
            yield entry
