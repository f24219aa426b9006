"""PENMAN notation, as used for AMR. penman_graphs.py says what graph a text stands for.

The penman library's parser recurses on nesting, stops silently at a stray token, and logs gaps
with no file or line. So the text is read and written here.
"""

import io
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import attrs

from ctpr.kit import InputError, Record, StructureError, limits, numbered_lines, quoted
from ctpr_plugins.brackets import Line, blocks, is_comment
from ctpr_plugins.graphs.penman_graphs import (
    INSTANCE,
    from_triples,
    nearest_penman,
    to_tree,
    triples,
)
from ctpr_plugins.graphs.values import as_graph
from ctpr_plugins.paths import too_deep
from ctpr_plugins.tallies import with_left_out

# The notation's own spaces are ASCII. Any other, such as a no-break space, is part of a symbol if
# it stands inside one. Elsewhere it is layout, as in a graph that was copied from a web page.
_OTHER_SPACE = r"[^\S \t\r\n\v\f]"
_LETTER = r'[^\s"()/:~]'
_SYMBOL = rf"{_LETTER}+(?:{_OTHER_SPACE}+(?!#){_LETTER}+)*"
_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_TOKEN = re.compile(rf"#.*|{_STRING}|[:~]{_LETTER}*|{_SYMBOL}|\S")
_ATOM = re.compile(f"{_STRING}|{_SYMBOL}")
_ALIGNMENT = re.compile(r"~([a-z]\.?)?[0-9]+(,[0-9]+)*")
_NUMBERED_ROLE = re.compile(r"(?!:ARG)(:\D*)([0-9]{1,9})")  # an ARG's number is a name, not a rank
_UMR_LINE = re.compile(r"\s*(?:Index:|Words:|s\d+\w+\s*:\s*-?\d+-)")
_UMR_DOCUMENT_HEADING = re.compile(r"\s*#\s*document level annotation:\s*$")
_UMR_CAUSE = (
    "this is UMR, whose word lines, alignments and document annotation are not PENMAN; "
    "keep only the sentence level graphs"
)
_SHALLOW = 100  # deeper graphs go on one line, since indents grow as the square of the depth
_INDENT = "    "
_MAX_TOKENS = 4 * limits.MAX_NODES  # a binding takes a few tokens at most

_Token = tuple[int, str]
"""A line's number, and a token on it."""
_Node = tuple[str, set[str]]
"""The variable after a `(`, and the roles before its `)`."""


@attrs.frozen
class Penman:
    name = "penman"
    suffixes = (".amr", ".penman")
    structure = "graph"

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        left_out: Counter[str] = Counter()
        return with_left_out(_records(stream, left_out), left_out)

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        for graph in map(as_graph, values):
            tree, depth = to_tree(graph)
            text = _formatted(tree, indented=depth < _SHALLOW)
            if not self._reads_as(text, graph):
                raise StructureError(f"the graph would not read back the same: {quoted(text)}")
            stream.write(text + "\n\n")

    def nearest(self, value: Any) -> Any:
        return nearest_penman(value)

    def _reads_as(self, text: str, graph: Any) -> bool:
        try:
            records = list(self.read(io.StringIO(text, newline=None)))
        except InputError:
            return False
        found = [triples(each.value) if isinstance(each, Record) else None for each in records]
        return found == [triples(graph)]


def _records(stream: TextIO, not_stored: Counter[str]) -> Iterator[Record | InputError]:
    previous = ""
    for block in blocks(numbered_lines(stream), _balance):
        first = block[0]
        if is_comment(first.text):
            not_stored["comments"] += len(block)
        elif _UMR_LINE.match(first.text) or _UMR_DOCUMENT_HEADING.match(previous):
            yield InputError(_UMR_CAUSE, first.number)
        else:
            try:
                yield from map(_parse, _graph_tokens(block, not_stored))
            except InputError as error:
                yield error
        previous = first.text


def _balance(text: str) -> int:
    tokens = _TOKEN.findall(text)
    return tokens.count("(") - tokens.count(")")


def _graph_tokens(block: list[Line], not_stored: Counter[str]) -> Iterator[list[_Token]]:
    """The tokens of each graph, without its comments."""
    if sum(line.balance for line in block) < 0:
        raise InputError("a `)` too many in the graph that opens here", block[0].number)
    tokens: list[_Token] = []
    depth = start = 0
    for line in block:
        if not line.text.isascii():
            spaces = re.findall(_OTHER_SPACE, _TOKEN.sub("", line.text.strip()))
            not_stored["special spaces beside symbols"] += len(spaces)
        for token in _TOKEN.findall(line.text):
            if token.startswith("#"):
                not_stored["comments"] += 1
                continue
            if not depth:
                if token != "(":
                    raise InputError(f"{quoted(token)} stands outside any graph", line.number)
                tokens, start = [], line.number
            tokens.append((line.number, token))
            depth += (token == "(") - (token == ")")
            if depth > limits.MAX_DEPTH:
                raise InputError(str(too_deep()), start)
            if len(tokens) > _MAX_TOKENS:
                raise InputError(
                    f"the graph has more nodes than the limit of {limits.MAX_NODES:,}", start
                )
            if not depth:
                yield tokens
    if depth:
        raise InputError("the graph that opens here is never closed", start)


def _parse(tokens: list[_Token]) -> Record:
    """The graph that balanced tokens stand for."""
    start = tokens[0][0]
    rest = deque(token for token in tokens if not _ALIGNMENT.fullmatch(token[1]))
    not_stored = +Counter(alignments=len(tokens) - len(rest))
    notes: Counter[str] = Counter()
    nodes = [_open_node(rest)]
    unclosed, written = nodes.copy(), []
    while unclosed:
        (line, token), (variable, roles) = rest.popleft(), unclosed[-1]
        if token == ")":
            unclosed.pop()
            continue
        role = INSTANCE if token == "/" and not roles else token
        if not role.startswith(":"):
            raise InputError(f"expected a role or `)`, not {quoted(token)}", line)
        roles.add(role)
        target = None
        if rest[0][1] == "(":
            if role == INSTANCE:
                raise InputError(f"the concept of {quoted(variable)} is a node", line)
            nodes.append(_open_node(rest))
            unclosed.append(nodes[-1])
            target = nodes[-1][0]
        elif _ATOM.fullmatch(rest[0][1]):
            target = rest.popleft()[1]
        elif token == "/":
            notes["{place}: a `/` has no concept after it"] += 1
        else:
            notes[f"{{place}}: the role {quoted(role)} has no target"] += 1
        written.append((variable, role, target))
    graph = from_triples(_in_declared_order(nodes, start), written, top=nodes[0][0])
    return Record(graph, start, not_stored, notes)


def _open_node(rest: deque[_Token]) -> _Node:
    """Take a `(` and its variable."""
    rest.popleft()
    line, variable = rest.popleft()
    if variable.startswith('"') or not _ATOM.fullmatch(variable):
        raise InputError(f"a node has no variable before {quoted(variable)}", line)
    return variable, set()


def _in_declared_order(nodes: list[_Node], line: int) -> Iterable[str]:
    """A variable may be opened again, as in `(b)`. It is declared where it has its concept."""
    declared: dict[str, bool] = {}
    for variable, roles in nodes:
        if INSTANCE in roles and declared.pop(variable, False):
            raise InputError(f"the variable {quoted(variable)} is declared twice", line)
        declared.setdefault(variable, INSTANCE in roles)
    return declared.keys()


def _in_numeric_order(branches: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Sort each series, such as `:op1`, `:op2`, `:op10`, within the places that it has."""
    series = defaultdict(list)
    for index, (role, _) in enumerate(branches):
        match = _NUMBERED_ROLE.fullmatch(role)
        if match:
            series[match[1]].append((int(match[2]), index))
    ordered = list(branches)
    for members in series.values():
        for (_, place), (_, index) in zip(members, sorted(members), strict=True):
            ordered[place] = branches[index]
    return ordered


def _formatted(root: Any, indented: bool) -> str:
    """What `penman.format` writes, at any depth."""
    parts = []
    waiting: list[tuple[Any, int]] = [(root, 1)]  # nodes and pieces of text, with their depths
    while waiting:
        item, depth = waiting.pop()
        if not isinstance(item, tuple):
            parts.append(item)
            continue
        variable, branches = item
        pieces = [f"({variable}"]
        for index, (role, target) in enumerate(_in_numeric_order(branches)):
            pieces += ["\n" + _INDENT * depth if index and indented else " "]
            pieces += [role if role == "/" or role.startswith(":") else f":{role}"]
            pieces += [" ", target] if target else []
        waiting += [(piece, depth + 1) for piece in reversed([*pieces, ")"])]
    return "".join(parts)
