"""JSON text. The standard library reads the scalars, but it would recurse on the nesting."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, ClassVar, NoReturn, TextIO

import attrs

from ctpr.kit import InputError, Record, limits, numbered_lines, quoted, whole_text
from ctpr_plugins.json_values.structure import ARRAY, OBJECT, JsonValues
from ctpr_plugins.paths import CHILD, SIBLING, too_deep
from ctpr_plugins.sequences.items import listed

_SPACE = re.compile(r"[ \t\r\n\xa0\ufeff]*")  # joining files leaves byte-order marks
_SURROGATE = re.compile("[\ud800-\udfff]")
_CLOSER = {"[": "]", "{": "}"}
_ROUNDED = "exact values of numbers that were rounded to 64 bits"
_SPANS_LINES = "JSON Lines has one value a line; for values that span lines, use --format json"


@attrs.frozen
class Json:
    """One value in any layout, or several that each start on a new line."""

    name = "json"
    suffixes: ClassVar[tuple[str, ...]] = (".json",)
    structure = "json"

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        return parse(whole_text(stream))

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        for value in values:
            stream.write(one_line(listed(value)))


@attrs.frozen
class JsonLines(Json):
    """One value a line."""

    name = "jsonl"
    suffixes = (".jsonl", ".ndjson")

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        for number, line in numbered_lines(stream):
            if line.rstrip() in ("[", "{"):
                yield InputError(_SPANS_LINES, number)
            else:
                yield from parse(line, number)


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"the number {quoted(text)} is too large")
    return number


def _is_rounded(text: str, number: float) -> bool:
    """Whether the number, written out again, has another value than the text."""
    if text == repr(number) or not math.isfinite(number):
        return False
    if number == 0:  # its exponent may be past even Decimal's range
        return Decimal(text.lower().partition("e")[0]) != 0
    return Decimal(text) != Decimal(repr(number))


_DECODER = json.JSONDecoder(parse_float=_finite)


class _Parser:
    def __init__(self, text: str, first_line: int) -> None:
        self._text, self._at = text, 0
        self._line, self._counted = first_line, 0
        self._rounded = 0

    def documents(self) -> Iterator[Record]:
        """Values that each start on a line of their own."""
        while self._next():
            line = self._line_here()
            self._rounded = 0
            value = self._value()
            last_line = self._line_here()
            if self._next() and self._line_here() == last_line:
                self._fail("there is more after the value")
            yield Record(value, line, {_ROUNDED: self._rounded} if self._rounded else {})

    def _line_here(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def _fail(self, cause: str) -> NoReturn:
        column = self._at - self._text.rfind("\n", 0, self._at)
        cause += f" (column {column})"
        # Nothing tells where the next value starts, so one who skips faults must hear of the rest.
        unread = self._text[self._at :].rstrip().count("\n")
        if unread:
            cause += f"; the lines after it ({unread:,}) are not read"
        raise InputError(cause, self._line_here())

    def _next(self) -> str:
        """Skip space, and look at one character."""
        space = _SPACE.match(self._text, self._at)
        self._at = space.end() if space else self._at
        return self._text[self._at : self._at + 1]

    def _take(self, choices: str) -> str:
        if not (found := self._next()) or found not in choices:
            wanted = " or ".join(map(repr, choices))
            self._fail(f"expected {wanted}, not {repr(found) if found else 'the end of the text'}")
        self._at += 1
        return found

    def _scalar(self) -> Any:
        start = self._at
        try:
            value, self._at = _DECODER.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            self._at = error.pos
            self._fail(error.msg.lower().removesuffix(" at").replace("expecting", "expected a"))
        except ValueError as error:
            self._fail(str(error).partition(";")[0])
        if isinstance(value, float):
            self._rounded += _is_rounded(self._text[start : self._at], value)
        return value

    def _key(self, container: Any) -> Any:
        if isinstance(container, list):
            return None
        if self._next() != '"':
            self._fail("expected a key in double quotes")
        if (key := self._scalar()) in container:
            self._fail(f"the key {quoted(key)} is given twice")
        self._take(":")
        return key

    def _value(self) -> Any:
        top: list[Any] = []
        unclosed: list[Any] = [top]
        for _ in range(limits.MAX_NODES):
            key, opener = self._key(unclosed[-1]), self._next()
            value = ([] if opener == "[" else {}) if opener in _CLOSER else self._scalar()
            if key is None:
                unclosed[-1].append(value)
            else:
                unclosed[-1][key] = value
            if opener in _CLOSER:
                self._at += 1
                unclosed.append(value)
                if len(unclosed) > limits.MAX_DEPTH + 1:
                    self._fail(str(too_deep()))
                if self._next() != _CLOSER[opener]:
                    continue
            while len(unclosed) > 1:
                if self._take(",]" if type(unclosed[-1]) is list else ",}") == ",":
                    break
                unclosed.pop()
            if len(unclosed) == 1:
                return top[0]
        self._fail(f"the value has more nodes than the limit of {limits.MAX_NODES:,}")


def parse(text: str, first_line: int = 1) -> Iterator[Record | InputError]:
    """The values in a text, up to the first fault. Each record counts its rounded numbers."""
    try:
        yield from _Parser(text, first_line).documents()
    except InputError as error:
        yield error


def one_line(value: Any) -> str:
    parts: list[str] = []
    unclosed: list[tuple[str, int]] = []  # each container's label and marks
    written = [0]
    for label, marks in JsonValues().flatten(value):
        if written[-1]:
            parts.append(": " if unclosed[-1][0] == OBJECT and written[-1] % 2 else ", ")
        written[-1] += 1
        if label in (OBJECT, ARRAY) and marks & CHILD:
            parts.append(label[0])
            unclosed.append((label, marks))
            written.append(0)
            continue
        parts.append(label)
        while unclosed and not marks & SIBLING:
            label, marks = unclosed.pop()
            written.pop()
            parts.append(label[1])
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):x}", "".join(parts)) + "\n"
