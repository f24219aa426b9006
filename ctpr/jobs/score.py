"""Scores predicted values against gold ones."""

import os
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import attrs

from ctpr.codec import Result
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import CtprError, InputError, LimitError, StructureError
from ctpr.interfaces import Format, Structure, Symbol
from ctpr.io.sources import PathLike, Source, list_sources
from ctpr.io.text import STANDARD_STREAM
from ctpr.plugin.registry import resolve


def score(
    gold: PathLike | Iterable[Any],
    predicted: PathLike | Iterable[Any],
    structure: str | Structure | None = None,
    *,
    format: str | Format | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Compare predictions with the gold values in the same places, reading each once.

    Args:
        gold: Values, or the path of a file or folder.
        predicted: Likewise, or the `Result`s of decoding. None, for no value, counts as wrong.
        structure: A structure, or its name. By default, the files' own, or else `tree`.
        format: The files' format, or its name. By default, the suffixes name it.
        encoding: The files' text encoding, if it is not UTF-8.

    Returns:
        `count`; `exact`, the share of equal values; `f1`, the mean F1 over (position, label)
        pairs; and the structure's own measures, such as `bracket_f1`. Shares are from 0 to 1.

    Raises:
        InputError: The two differ in length, both are empty, or a file or record is bad.
        StructureError: A value does not suit the structure.
    """
    return compare(
        Side.of("gold", gold, format, encoding),
        Side.of("predicted", predicted, format, encoding),
        structure,
    )


class _Entry(NamedTuple):
    value: Any
    line: int | None = None
    path: str | None = None


@attrs.define
class Side:
    """The gold or the predicted values, from files or from memory."""

    name: str
    values: Iterable[Any] = ()
    sources: Sequence[Source] = ()
    count: int = 0
    """How many values have been read."""
    left_out: Counter[str] = attrs.field(factory=Counter)
    notes: Counter[str] = attrs.field(factory=Counter)

    @staticmethod
    def of(name: str, given: Any, format: str | Format | None, encoding: str | None) -> "Side":
        if isinstance(given, str | os.PathLike):
            listing = list_sources(given, format, encoding)
            others = Counter({"files of other kinds": len(listing.passed_over)})
            return Side(os.fspath(given), sources=listing.sources, left_out=+others)
        if not isinstance(given, Iterable):
            raise InputError(f"{name} must be a path or a list of values, even for one value")
        return Side(name, given)

    def entries(self) -> Iterator[_Entry]:
        for value in self.values:
            self.count += 1
            yield _Entry(value.value if isinstance(value, Result) else value)
        for source in self.sources:
            for record in source.records():
                if isinstance(record, InputError):
                    raise record
                self.count += 1
                self.left_out.update(record.not_stored)
                self.notes.update(record.notes)
                yield _Entry(record.value, record.line, source.name)

    def symbols(self, structure: Structure, entry: _Entry) -> list[Symbol]:
        """The latest entry's symbols, or an error that says where it is."""
        try:
            return flatten(structure, entry.value)
        except (StructureError, LimitError) as error:
            if entry.path:
                raise InputError(str(error), entry.line, entry.path) from error
            raise StructureError(f"{self.name}[{self.count - 1}]: {error}") from error


def compare(gold: Side, predicted: Side, structure: str | Structure | None) -> dict[str, Any]:
    """What `score` returns. Afterwards the sides tell what their readers left out."""
    sources = [*gold.sources, *predicted.sources]
    if sum(source.path == STANDARD_STREAM for source in sources) > 1:
        raise CtprError("only one of the two can be standard input")
    if structure is None:
        structure = sources[0].format.structure if sources else "tree"
    comparison = _Comparison(resolve("structure", structure), gold, predicted)
    pairs = comparison.pairs()
    measures = comparison.structure.measures(pairs)
    deque(pairs, maxlen=0)  # a structure need not read them all
    shares = {"exact": comparison.exact / gold.count, "f1": comparison.f1_sum / gold.count}
    return {"count": gold.count, **shares, **measures}


@attrs.define
class _Comparison:
    """Counts the scores that every structure has, as the pairs pass on to its own measures."""

    structure: Structure
    gold: Side
    predicted: Side
    exact: int = 0
    f1_sum: float = 0.0

    def pairs(self) -> Iterator[tuple[Any, Any]]:
        gold, predicted = self.gold, self.predicted
        for expected, found in zip_longest(gold.entries(), predicted.entries()):
            if expected is not None and found is not None:  # otherwise the rest is just counted
                self._add(expected, found)
                yield expected.value, found.value
        if gold.count != predicted.count:
            raise InputError(
                f"the numbers of structures differ: {gold.name} has {gold.count:,}, "
                f"and {predicted.name} has {predicted.count:,}"
            )
        if not gold.count:
            raise InputError(f"no structures were found in {gold.name} or {predicted.name}")

    def _add(self, expected: _Entry, found: _Entry) -> None:
        truth = self.gold.symbols(self.structure, expected)
        if found.value is None and expected.value is not None:  # None is also JSON's null
            return
        guess = self.predicted.symbols(self.structure, found)
        self.exact += bool(self.structure.equal(expected.value, found.value))
        self.f1_sum += f1_score(self.structure, truth, guess)


def f1_score(structure: Structure, truth: Sequence[Symbol], guess: Sequence[Symbol]) -> float:
    """F1 over (position, label) pairs."""
    if truth == guess:
        return 1.0
    if not guess:
        return 0.0
    expected = {position: label for position, (label, _) in bindings(structure, truth)}
    hits = sum(expected.get(at) == label for at, (label, _) in bindings(structure, guess))
    return 2 * hits / (len(truth) + len(guess))
