"""Trees by the words that each bracket covers.

Word i stands at i. The innermost bracket over `words[start:end]` stands at (start, end), and those
above it in a unary chain at (start, end, 1), (start, end, 2), ... A root with no words, which
is what `strip_traces` leaves of a tree of traces, stands at (0, 0).
"""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import attrs

from ctpr.kit import (
    AddressedStructure,
    LimitError,
    Position,
    StructureError,
    Symbol,
    limits,
    quoted,
)
from ctpr_plugins.paths import too_deep
from ctpr_plugins.positions import BARE, checked_indices
from ctpr_plugins.trees.measures import Brackets
from ctpr_plugins.trees.structures import Trees, not_a_node
from ctpr_plugins.trees.tree import LOST_LABEL, Node, Tree, as_tree
from ctpr_plugins.words import Readings, likely_length, reach

Span = tuple[int, int]

# By height in a chain. Higher brackets are too rare to have kinds of their own.
_NARROW_KINDS = ("one word", "one word, second", "one word, higher")
_WIDE_KINDS = ("phrase", "phrase, second", "phrase, higher")

_LIKELY = 0.5  # a bracket with a better chance is more often right than wrong
# Where most words have tags, a tag needs only to stand clear of the noise in its chance.
_LIKELY_TAG = 0.1

_WORDLESS = (0, 0)

_ADVICE = "use the structure `tree`"


@attrs.frozen
class Spans(Brackets, AddressedStructure):
    """Trees in which all but the root must cover a word. One wrong bracket moves no other."""

    name = "spans"
    format = "ptb"
    own_labels = (LOST_LABEL,)

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        words, heights = 0, Counter[Span]()
        tree = as_tree(value)
        path = [(tree, 0, iter(tree.children))]
        while path:
            tree, start, unvisited = path[-1]
            for child in unvisited:
                if isinstance(child, Tree):
                    path.append((child, words, iter(child.children)))
                    break
                if not (child and isinstance(child, str)):
                    raise not_a_node(child)
                yield words, child
                words += 1
            else:
                if start == words and len(path) > 1:
                    cause = f"the constituent {quoted(tree.label)} is empty, and so has no span"
                    raise StructureError(f"{cause}; {_ADVICE}")
                yield _position((start, words), heights[start, words]), tree.label
                heights[start, words] += 1
                path.pop()
            if words > limits.MAX_WORDS:
                cause = f"the tree has more than the {limits.MAX_WORDS} words that spans allows"
                raise LimitError(f"{cause}; {_ADVICE}")
            if len(path) > limits.MAX_DEPTH + 1:
                raise too_deep()

    def candidates(self, placed: Mapping[Position, str]) -> list[Position]:
        words = [position for position in placed if isinstance(position, int)]
        brackets = (at for at in placed if isinstance(at, tuple) and at != _WORDLESS)
        above = [(at[0], at[1], _height(at) + 1) for at in brackets]
        spans = _spans(max(words, default=0) + 1)
        return [*range(reach(len(words))), *spans, *above, *[_WORDLESS] * (not words)]

    def assemble(self, placed: Mapping[Position, str]) -> Tree:
        if placed.keys() == {_WORDLESS}:
            return Tree(placed[_WORDLESS])
        words = sum(isinstance(position, int) for position in placed)
        # Each start's node so far, and where it ends. Narrow brackets are built first.
        nodes: dict[int, tuple[Node, int]] = {i: (placed.get(i, ""), i + 1) for i in range(words)}
        if not words or not all(word for word, _ in nodes.values()):
            raise StructureError("these make no tree, since a word is missing")
        brackets = (position for position in placed if isinstance(position, tuple))
        for position in sorted(brackets, key=_from_the_inside):
            start, end = position[:2]
            children, reached = [], start
            while reached < end and reached in nodes:
                child, reached = nodes.pop(reached)
                children.append(child)
            if reached != end:
                raise StructureError(f"the bracket at {position} crosses another, or has no words")
            nodes[start] = Tree(placed[position], children), end
        root, end = nodes[0]
        if end < words or not isinstance(root, Tree):
            raise StructureError("these make no tree, since no bracket covers all the words")
        return root

    def choose(self, readings: Readings) -> dict[Position, str]:
        """The brackets that do not cross, and whose chances exceed a half by the most in all."""
        if _chance(readings, _WORDLESS) > _LIKELY and not any(
            chance > _LIKELY for at, (_, chance) in readings.items() if isinstance(at, int)
        ):
            return {_WORDLESS: _label(readings, _WORDLESS)}
        words = likely_length(readings, self.word_position)
        chosen: dict[Position, str] = {i: _label(readings, i) or LOST_LABEL for i in range(words)}
        gains = _gains(readings, words)
        for span in {*best_nested(gains), (0, words), *_tagged(readings, words)}:
            chosen[span], height = _label(readings, span), 1
            while _chance(readings, above := (*span, height)) > _LIKELY:
                chosen[above], height = _label(readings, above), height + 1
        return chosen

    def kind(self, position: Position) -> str:
        if not isinstance(position, tuple):
            return "word"
        if position == _WORDLESS:
            return "no words"
        kinds = _NARROW_KINDS if position[1] - position[0] == 1 else _WIDE_KINDS
        return kinds[min(_height(position), len(kinds) - 1)]

    def word_position(self, index: int) -> int:
        return index

    def is_word(self, position: Position, symbol: Symbol) -> bool:
        return isinstance(position, int)

    def anchors(self, position: Position) -> tuple[int, ...]:
        """A bracket's first and last word."""
        has_words = isinstance(position, tuple) and position[0] < position[1]
        return (position[0], position[1] - 1) if has_words else ()

    def root_among(self, positions: Iterable[Position]) -> Position | None:
        brackets = (at for at in positions if isinstance(at, tuple))
        return max(brackets, key=_from_the_inside, default=None)

    def parse_position(self, text: str) -> Position:
        if not re.fullmatch(r"[(\[]?[0-9]{1,9}([.,:] ?[0-9]{1,9}){0,2}[)\]]?", text):
            raise StructureError(
                f"{quoted(text)} is not a position; write a word's index such as 2, a span such "
                "as 0,2, or a span and a height in its unary chain such as 0,2,1"
            )
        start, *rest = map(int, re.findall("[0-9]+", text))
        return _position((start, rest[0]), sum(rest[1:])) if rest else start

    def resolve_position(self, position: Any, label_at: Any) -> Position:
        at = checked_indices(self, position, [BARE, 2, 3])
        return _position(at[:2], _height(at)) if isinstance(at, tuple) else at

    def equal(self, first: Any, second: Any) -> bool:
        return as_tree(first) == as_tree(second)

    def scored_parts(self, value: Any) -> Iterator[tuple[Position, str]]:
        """Without heights, so that one lost bracket of a chain costs no other."""
        return ((at[:2] if isinstance(at, tuple) else at, label) for at, label in self.place(value))

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        return Trees().outline(value)

    def examples(self) -> Any:
        from ctpr_plugins.trees.strategies import trees_over_words

        return trees_over_words()


def _position(span: Span, height: int) -> tuple[int, ...]:
    return (*span, height) if height else span


def _height(position: tuple[int, ...]) -> int:
    return position[2] if len(position) > 2 else 0


def _from_the_inside(position: tuple[int, ...]) -> tuple[int, int]:
    return position[1] - position[0], _height(position)


@functools.cache
def _spans_to(end: int) -> tuple[Span, ...]:
    return tuple((start, end) for start in range(end))


def _spans(words: int) -> Iterator[Span]:
    return chain.from_iterable(map(_spans_to, range(1, words + 1)))


def _label(readings: Readings, position: Position) -> str:
    return readings[position][0] if position in readings else LOST_LABEL


def _chance(readings: Readings, position: Position) -> float:
    return readings[position][1] if position in readings else 0.0


def _gains(readings: Readings, words: int) -> dict[Span, float]:
    """How far the likely brackets over each span, all together, are from an even chance."""
    gains: dict[Span, float] = {}
    for position, (_, chance) in readings.items():
        if chance > _LIKELY and isinstance(position, tuple) and 0 < position[1] <= words:
            span = position[0], position[1]
            gains[span] = gains.get(span, 0) + chance - _LIKELY
    return gains


def _tagged(readings: Readings, words: int) -> list[Span]:
    """The words that should have tags, if most do. A tag that is in doubt splits its chance."""
    chances = {(i, i + 1): _chance(readings, (i, i + 1)) for i in range(words)}
    if 2 * sum(chance > _LIKELY for chance in chances.values()) <= words:
        return []
    return [span for span, chance in chances.items() if chance > _LIKELY_TAG]


def best_nested(gains: Mapping[Span, float]) -> list[Span]:
    """Of spans with positive gains, those that do not cross and gain the most together."""
    spans = sorted(gains, key=lambda span: (span[0], -span[1]))
    return _by_chart(gains) if _any_cross(spans) else spans


def _any_cross(spans: list[Span]) -> bool:
    """For spans in the order in which they open."""
    open_ends: list[int] = []
    for start, end in spans:
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        if open_ends and open_ends[-1] < end:
            return True
        open_ends.append(end)
    return False


def _by_chart(gains: Mapping[Span, float]) -> list[Span]:
    """The CKY algorithm."""
    import numpy as np  # here, so that listing the plugins does not wait for it

    words = max(end for _, end in gains)
    # The best total within each span, by (width, start) and by (width, end), so that all the
    # splits of all the spans of one width are two slices.
    by_start, by_end = np.zeros((2, words + 1, words + 1))
    for (start, end), gain in gains.items():
        by_start[end - start, start] = by_end[end - start, end] = gain
    left_width = np.zeros(by_start.shape, int)
    for width in range(2, words + 1):
        starts = words + 1 - width
        splits = by_start[1:width, :starts] + by_end[width - 1 : 0 : -1, width:]
        left_width[width, :starts] = splits.argmax(axis=0) + 1
        by_start[width, :starts] += splits.max(axis=0)
        by_end[width, width:] = by_start[width, :starts]
    spans = [(0, words)]
    for start, end in spans:  # which grows, from the top down
        if end - start > 1:
            middle = start + int(left_width[end - start, start])
            spans += [(start, middle), (middle, end)]
    return [span for span in spans if span in gains]
