from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, TextIO

import attrs

from ctpr.kit import InputError, Record, numbered_lines, whole_text
from ctpr_plugins.json_values.syntax import one_line, parse
from ctpr_plugins.sequences.items import listed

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
