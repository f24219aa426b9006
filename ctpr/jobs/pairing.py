"""Reads the gold and the predicted values of `score`, and decides which stands for which."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple

import attrs

from ctpr._util import lazy
from ctpr.decoding.results import Result
from ctpr.errors import CtprError, InputError, LimitError, StructureError, quoted
from ctpr.interfaces import Format
from ctpr.io.sources import Source, list_sources
from ctpr.jobs.findings import Omissions, place_of
from ctpr.structure import Structure

_EXCERPT = 20  # characters of each text, in the error that says they differ


class PlacedValue(NamedTuple):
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


@attrs.define(slots=False)
class Side:
    """Values from files or from memory, read once, and only as far ahead as is asked."""

    name: str
    values: Iterable[Any] = ()
    sources: Sequence[Source] = ()
    is_predicted: bool = False
    omissions: Omissions = attrs.field(factory=Omissions)
    ahead: deque[PlacedValue] = attrs.field(factory=deque)
    """Read, and not yet taken."""
    count: int = 0
    """How many have been read, apart from blank lines."""
    blanks: int = 0
    inner_blanks: int = 0
    """The blank lines that some record follows."""
    unreadable: int = 0
    first_unreadable: InputError | None = None

    @lazy
    def _unread(self) -> Iterator[PlacedValue]:
        return chain(self._in_memory(), *map(self._in_file, self.sources))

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

    def peek(self, index: int = 0) -> PlacedValue | None:
        while len(self.ahead) <= index and (entry := next(self._unread, None)):
            self.ahead.append(entry)
        return self.ahead[index] if index < len(self.ahead) else None

    def decoded_as(self) -> Structure | None:
        """If these are the results of decoding, their codec's structure."""
        index = 0
        while not self.sources and (entry := self.peek(index)):
            if entry.structure is not None or entry.value is not None:
                return entry.structure
            index += 1
        return None

    def take(self) -> PlacedValue:
        return self.ahead.popleft()

    def counted(self) -> "Side":
        """A side with the final counts. Files are read once more, and anything else is held."""
        if self.sources and all(source.can_be_reread for source in self.sources):
            return Side(self.name, (), self.sources, self.is_predicted).drained()
        self.ahead.extend(self._unread)
        return self

    def drained(self) -> "Side":
        deque(self._unread, maxlen=0)
        return self

    def _in_memory(self) -> Iterator[PlacedValue]:
        for index, value in enumerate(self.values):
            self.count += 1
            place = f"{self.name}[{index}]"
            if isinstance(value, Result):
                yield PlacedValue(value.value, place, structure=getattr(value, "_structure", None))
            else:
                yield PlacedValue(value, place)

    def _in_file(self, source: Source) -> Iterator[PlacedValue]:
        lenient = getattr(source.format, "read_predictions", None) if self.is_predicted else None
        for record in source.records(lenient):
            place = place_of(record, source.name)
            entry = PlacedValue(None, place, record.line, source.name)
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


def in_step(gold: Side, predicted: Side) -> Iterator[tuple[PlacedValue, PlacedValue]]:
    """Take the next of each side, until both end. The caller may take more in between.

    Raises:
        InputError: One side ends before the other, both are empty, or no prediction is readable.
    """
    failures = None
    while found := predicted.peek():
        if found.is_blank:
            if failures is None:
                failures = _blank_failures(gold, predicted)
            if not failures:
                predicted.take()
                continue
            failures -= 1
        if not gold.peek():
            break
        yield gold.take(), predicted.take()
    if gold.peek() or found:
        # After a bad record, the reader may have lost its place.
        raise predicted.first_unreadable or _other_counts(gold.drained(), predicted.drained())
    if not gold.count:
        raise InputError(f"no structures were found in {gold.name} or {predicted.name}")
    if predicted.first_unreadable and predicted.unreadable == predicted.count:  # the wrong format?
        raise predicted.first_unreadable


def _blank_failures(gold: Side, predicted: Side) -> int:
    """Blank lines are layout, unless they are just as many as the predictions that lack."""
    whole = predicted.counted()
    lacking = gold.counted().count - whole.count
    return lacking if whole.inner_blanks <= lacking <= whole.blanks else 0


def _other_counts(gold: Side, predicted: Side) -> InputError:
    cause = (
        f"the numbers of structures differ: {gold.name} has {gold.count:,}, "
        f"and {predicted.name} has {predicted.count:,}"
    )
    if predicted.inner_blanks and predicted.count < gold.count:
        cause += f"; counting its blank lines ({predicted.blanks:,}) does not mend that"
    return InputError(cause)


def runs_of_one_text(
    structure: Structure,
    first: tuple[PlacedValue, PlacedValue],
    gold: Side,
    predicted: Side,
    wrong_words: bool,
) -> tuple[list[PlacedValue], list[PlacedValue]]:
    """The first pair, and as many more of each side as it takes to end at one character."""
    sides, runs = (gold, predicted), ([first[0]], [first[1]])
    texts = [entry.given_to(structure.running_text) for entry in first]
    while True:
        shared = sum(takewhile(bool, map(str.__eq__, *texts)))
        texts = [text[shared:] for text in texts]
        if not any(texts):
            for side, run in zip(sides, runs, strict=True):
                for _ in run[1:]:
                    side.take()
            return runs
        behind = 1 if texts[0] else 0
        entry = sides[behind].peek(len(runs[behind]) - 1)
        if all(texts) or entry is None or entry.value is None:
            break
        runs[behind].append(entry)
        texts[behind] = entry.given_to(structure.running_text)
    if wrong_words:
        return [first[0]], [first[1]]
    one, other = (quoted(text[:_EXCERPT]) if text else "no more" for text in texts)
    cause = f"the texts differ: {runs[0][-1].place} has {one} where {runs[1][-1].place} has {other}"
    if predicted.first_unreadable:
        raise InputError(f"{cause}, perhaps because of {predicted.first_unreadable}")
    raise InputError(
        f"{cause}. To score a decoder's wrong words, use --wrong-words (wrong_words=True)"
    )
