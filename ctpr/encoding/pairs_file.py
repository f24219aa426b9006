"""The pair counts as plain JSON data. docs/store.md gives the format."""

from collections.abc import Sequence
from typing import Any

from ctpr.encoding.pairs import COMMON_CLASSES, RARE_CLASSES, PairCounts, SymbolClass
from ctpr.structure import Symbol

_NONE = -1  # as a class: that of the root's opener, or of a symbol that was not counted


def to_data(pairs: PairCounts, symbols: Sequence[Symbol]) -> dict[str, Any]:
    """`symbols` are the rows of the vocabulary."""
    row = {symbol: index for index, symbol in enumerate(symbols)}
    kinds = list(dict.fromkeys(pairs.classes[each] for each in symbols if each in pairs.classes))
    number: dict[SymbolClass | None, int] = {None: _NONE}
    number.update((kind, index) for index, kind in enumerate(kinds))

    def described(kind: SymbolClass) -> dict[str, int]:
        if kind.label is not None:
            return {"symbol": row[kind.label, kind.marks]}
        return {"marks": kind.marks} | ({"beside": row[kind.neighbour]} if kind.neighbour else {})

    return {
        "classes": list(map(described, kinds)),
        "members": [number[pairs.classes.get(symbol)] for symbol in symbols],
        "counts": sorted(
            [number[opener], bit, number[kind], count]
            for (opener, bit, kind), count in pairs.counts.items()
        ),
    }


def from_data(data: Any, symbols: Sequence[Symbol], mark_count: int) -> PairCounts:
    """Raises `ValueError`, `TypeError` or `LookupError` if the data is not what `to_data` gives."""

    def parsed(entry: Any) -> SymbolClass:
        if "symbol" in entry:
            label, marks = symbols[entry["symbol"]]
            return SymbolClass(marks, label)
        beside = symbols[entry["beside"]] if "beside" in entry else None
        return SymbolClass(entry["marks"], None, beside)

    if len(data["classes"]) > COMMON_CLASSES + RARE_CLASSES + (1 << mark_count):
        raise ValueError("there are too many classes")
    kinds = dict(enumerate(map(parsed, data["classes"])))
    members = zip(symbols, data["members"], strict=True)
    classes = {symbol: kinds[number] for symbol, number in members if number != _NONE}
    if set(classes.values()) != set(kinds.values()) or any(
        type(kind.marks) is not int or kind.marks != marks for (_, marks), kind in classes.items()
    ):
        raise ValueError("a class does not match its symbols")
    counts = {}
    for opener, bit, kind, count in data["counts"]:
        whole = type(bit) is type(count) is int
        if not (whole and 0 <= bit < max(mark_count, 1) and 0 < count < 2**63):
            raise ValueError("a count of pairs is out of range")
        counts[None if opener == _NONE else kinds[opener], bit, kinds[kind]] = count
    return PairCounts(classes, counts)
