"""The square brackets of task-oriented parsing (TOP): `[IN:PLAY play [SL:GENRE jazz ] ]`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import attrs

from ctpr.kit import InputError, Record, StructureError, limits, numbered_lines, quoted
from ctpr_plugins.paths import too_deep
from ctpr_plugins.tallies import with_left_out
from ctpr_plugins.trees.tree import WORD, Node, Tree, as_tree, assemble, nearest_tree

_TOKEN = re.compile(r"[^\s\0]+")
_SQUARE_NAMES = str.maketrans({"[": "-LSB-", "]": "-RSB-"})


@attrs.frozen
class Top:
    """A tree a line, alone or as one of several columns with tabs between them."""

    name = "top"
    suffixes = ()
    structure = "tree"

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        left_out: Counter[str] = Counter()
        return with_left_out(_items(stream, left_out, blanks=False), left_out)

    def read_predictions(self, stream: TextIO) -> Iterator[Record | InputError]:
        """Some parsers leave a line blank when they fail."""
        left_out: Counter[str] = Counter()
        return with_left_out(_items(stream, left_out, blanks=True), left_out)

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        for value in values:
            tokens: list[str] = []
            waiting: list[Node | tuple[()]] = [as_tree(value)]  # a tuple closes a bracket
            while waiting:
                node = waiting.pop()
                if isinstance(node, Tree):
                    tokens.append(f"[{_checked(node.label, is_word=False)}")
                    waiting += [(), *reversed(node.children)]
                else:
                    tokens.append("]" if node == () else _checked(node, is_word=True))
            stream.write(" ".join(tokens) + "\n")

    def nearest(self, value: Any) -> Tree:
        """The closest tree that can be written, for a failed decoding."""
        nodes = nearest_tree(value, escapes=True).preorder()
        named = [(t.translate(_SQUARE_NAMES) if n == WORD else t, n) for t, n in nodes]
        return as_tree(assemble(named))


def _checked(text: Any, is_word: bool) -> str:
    if not (isinstance(text, str) and _TOKEN.fullmatch(text)):
        raise StructureError(f"top needs labels that have text and no spaces, not {quoted(text)}")
    if is_word and (text == "]" or text.startswith("[")):
        raise StructureError(
            f"the word {quoted(text)} would read back as a bracket; write -LSB- or -RSB-"
        )
    return text


def _items(stream: TextIO, left_out: Counter[str], blanks: bool) -> Iterator[Record | InputError]:
    is_first = True
    for number, line in numbered_lines(stream):
        if not (text := line.strip()):
            yield from [Record(None, number)] * blanks
            continue
        columns = text.split("\t")
        if len(columns) > 1 and is_first and "[" not in text:
            left_out["headers"] += 1
        else:
            try:
                yield Record(_tree_among(columns, left_out), number)
            except StructureError as error:
                yield InputError(str(error), number)
        is_first = False


def _tree_among(columns: list[str], left_out: Counter[str]) -> Tree:
    """The last column that starts with `[`, unless tabs are only the spaces within one tree."""
    trees = [column for column in columns if column.lstrip().startswith("[")]
    try:
        return _parse(" ".join(columns).split())
    except StructureError:
        if len(columns) == 1 or not trees or _opens_tree(columns[0]):
            raise
    left_out["other columns"] += len(columns) - 1
    return _parse(trees[-1].split())


def _opens_tree(column: str) -> bool:
    """Whether it starts a tree and leaves it open, as `[IN:A x` does and `[x] hi` does not."""
    return column.startswith("[") and column.count("[") > column.count("]")


def _parse(tokens: list[str]) -> Tree:
    if sum(token != "]" for token in tokens) > limits.MAX_NODES:
        raise StructureError(f"the tree has more nodes than the limit of {limits.MAX_NODES:,}")
    unclosed: list[tuple[str, list[Node]]] = []
    for count, token in enumerate(tokens, 1):
        if token == "[":
            raise StructureError("a label must follow `[` directly, as in [IN:PLAY")
        if token.startswith("["):
            unclosed.append((token[1:], []))
            if len(unclosed) > limits.MAX_DEPTH + 1:
                raise StructureError(str(too_deep()))
        elif not unclosed:
            raise StructureError(f"{quoted(token)} stands outside any tree")
        elif token != "]":
            unclosed[-1][1].append(token)
        elif len(unclosed) > 1:
            tree = Tree(*unclosed.pop())
            unclosed[-1][1].append(tree)
        elif count < len(tokens):
            raise StructureError(f"{quoted(tokens[count])} follows the end of the line's tree")
        else:
            return Tree(*unclosed.pop())
    raise StructureError("the tree is never closed; each `]` needs a space before it")
