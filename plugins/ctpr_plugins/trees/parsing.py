"""Parses brackets, for the format `ptb` and for `Tree.fromstring`."""

import re
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Any, TextIO

import attrs

from ctpr.kit import InputError, Record, limits, numbered_lines, quoted
from ctpr_plugins.brackets import Line, blocks, is_comment
from ctpr_plugins.paths import too_deep
from ctpr_plugins.trees.spelling import (
    BARE_CLOSING,
    BARE_OPENING,
    ESCAPE,
    hide_raw_words,
    may_hold_raw_words,
    show_raw_words,
    tokens_of,
)

_ESCAPES_ADVICE = "if a backslash escapes a bracket in this file, use the format ptb:escapes"
_RAW_ADVICE = (
    "write a bracket that is a word as -LRB- or -RRB-, or give it that tag; "
    "where `()` is an empty constituent, write `( )`"
)
_SPACES_NOTE = "unusual spaces, such as U+3000, read as layout and not as part of a word"

# What treebanks put between their trees: SGML tags, comments and tree numbers.
_SGML_TAGS = "SGML tags"
_TAGS = re.compile(r"(?:<[^<>]+>\s*)+")
# CorpusSearch's two kinds of comment that run over several lines.
_COMMENT_ENDS = {"/*": "*/", "/~*": "*~/"}
_TAG_LINE = re.compile(r"<[^(]*>\s*")
# A number, or any id that a tab sets apart, directly before a tree.
_TREE_ID = re.compile(r"(?:\d[\d.:_-]*+|[^\s()]++\t)\s*+(?=\()")


@attrs.define
class Parser:
    """Reads one file."""

    make_tree: Callable[[str, list[Any]], Any]
    """`Tree`, whose own module imports this one."""
    escapes: bool
    left_out: Counter[str] = attrs.Factory(Counter)
    """What has been skipped between trees."""
    _comment_end: str = ""
    """What will close the comment that is open, if one is."""
    _comment_line: int = 0

    def read(self, stream: TextIO, blanks: bool = False) -> Iterator[Record | InputError]:
        """With `blanks`, a blank line gives a record of None, until a tree runs over two lines."""
        blank_lines: deque[int] = deque()

        def lines() -> Iterator[tuple[int, str]]:
            for number, text in numbered_lines(stream):
                if blanks and not text.strip():
                    blank_lines.append(number)
                yield number, hide_raw_words(text)

        for block in blocks(lines(), self._balance, self._is_between_trees):
            if len(block) > 1 and block[0].balance:
                blanks = False
                blank_lines.clear()
            while blank_lines and blank_lines[0] < block[0].number:
                yield Record(None, blank_lines.popleft())
            try:
                yield from self._parse(block)
            except InputError as error:
                yield self._with_advice(error, block)
        yield from (Record(None, number) for number in blank_lines)
        if self._comment_end:
            yield InputError("the comment that opens here is never closed", self._comment_line)

    def _balance(self, text: str) -> int:
        bare = ESCAPE.sub("", text) if self.escapes else text
        return bare.count("(") - bare.count(")")

    def _is_between_trees(self, text: str) -> bool:
        rest, _, _ = _cut(text, self._comment_end)
        return not rest

    def _skip(self, text: str, number: int) -> str:
        """Count any comment, tag or number at the start of the line, and return what follows it."""
        if not self._comment_end:
            self._comment_line = number
        rest, kind, self._comment_end = _cut(text, self._comment_end)
        if kind:
            self.left_out[kind] += 1
        return rest

    def _with_advice(self, error: InputError, block: list[Line]) -> InputError:
        if any(BARE_OPENING.search(line.text) or BARE_CLOSING.search(line.text) for line in block):
            return InputError(f"{error.cause}; {_RAW_ADVICE}", error.line)
        if self.escapes or not any("\\(" in line.text or "\\)" in line.text for line in block):
            return error
        return InputError(f"{error.cause}; {_ESCAPES_ADVICE}", error.line)

    def _parse(self, block: list[Line]) -> Iterator[Record | InputError]:
        if may_hold_raw_words("".join(line.text for line in block)):
            raise InputError("some brackets in this tree may be words", block[0].number)
        # Whatever closes before the last extra `)` is a piece of a damaged tree.
        extra = max(0, -sum(line.balance for line in block))
        labels: list[str] = []
        children: list[list[Any]] = []
        wants_label, start, size, has_text = False, 0, 0, False
        spaces = 0
        for number, text, *_ in block:
            if not labels:
                text = self._skip(text, number)
            if not self.escapes and "\\(" in text:
                raise InputError("a backslash stands before an opening bracket", number)
            tokens, layout_spaces = tokens_of(text, self.escapes, wants_label)
            spaces += layout_spaces
            for token in tokens:
                if token == "(":
                    if not labels:
                        start, size, has_text = number, 0, False
                    if len(labels) > limits.MAX_DEPTH + 1:
                        raise InputError(str(too_deep()), start)
                    labels.append("")
                    children.append([])
                    size += 1
                elif not labels:
                    if token == ")" and extra:
                        extra -= 1
                        if not extra:
                            yield self._with_advice(_extra_bracket(block, number), block)
                    elif _TAGS.fullmatch(token):
                        self.left_out[_SGML_TAGS] += 1
                    elif not extra:
                        raise InputError(f"{quoted(token)} stands outside any tree", number)
                elif token == ")":
                    node = self.make_tree(labels.pop(), children.pop())
                    if labels:
                        children[-1].append(node)
                    elif not extra and not has_text:
                        yield InputError("the tree is empty", start)
                    elif not extra:
                        yield _record(node, start, spaces)
                        spaces = 0
                else:
                    word = show_raw_words(token) if "\0" in token else token
                    # One object for each label saves memory, and speeds up looking it up.
                    word = sys.intern(ESCAPE.sub(r"\1", word) if self.escapes else word)
                    has_text = True
                    if wants_label:
                        labels[-1] = word
                    else:
                        children[-1].append(word)
                        size += 1
                wants_label = token == "("
                if size > limits.MAX_NODES + 1:
                    cause = f"the tree has more nodes than the limit of {limits.MAX_NODES:,}"
                    raise InputError(cause, start)
        if labels:
            raise InputError("the tree that opens here is never closed", start)
        if extra:
            raise _extra_bracket(block, block[-1].number)


def _cut(text: str, comment_end: str) -> tuple[str, str, str]:
    """The text after a comment, tag or number; which it was; and an open comment's end."""
    content = text.lstrip()
    if not comment_end:
        if content.startswith("("):
            return text, "", ""
        for start, end in _COMMENT_ENDS.items():
            if content.startswith(start):
                content, comment_end = content.removeprefix(start), end
                break
    if comment_end:
        _, closed, rest = content.partition(comment_end)
        return rest.strip(), "comments", "" if closed else comment_end
    if is_comment(content):
        return "", "comments", ""
    if match := _TAG_LINE.fullmatch(content) or _TAGS.match(content):
        return content[match.end() :], _SGML_TAGS, ""
    if match := _TREE_ID.match(content):
        return content[match.end() :], "tree numbers and ids", ""
    return text, "", ""


def is_wrapper(tree: Any) -> bool:
    return not tree.label and len(tree.children) == 1


def _record(tree: Any, line: int, layout_spaces: int) -> Record:
    notes = {_SPACES_NOTE: layout_spaces} if layout_spaces else {}
    return Record(tree.children[0] if is_wrapper(tree) else tree, line, notes=notes)


def _extra_bracket(block: list[Line], line: int) -> InputError:
    return InputError(f"a `)` too many in the tree that opens on line {block[0].number}", line)
