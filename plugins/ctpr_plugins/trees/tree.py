"""The tree value. Nothing here recurses, so depth is no danger."""

import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import StringIO
from itertools import islice
from typing import Any, TypeAlias

import attrs

from ctpr.kit import InputError, StructureError, limits, outline_svg, quoted, require
from ctpr_plugins.trees.parsing import Parser

Node: TypeAlias = "Tree | str"

WORD = -1
"""In a listing of nodes, the number of children that a word has."""

TRACE = "-NONE-"
"""The Penn Treebank's tag for an empty element."""

LOST_LABEL = "X"
"""Stands in for a label that could not be read."""

_CATEGORY = re.compile(r"[^-=]+")
_BLANK = re.compile(r"[\s\0\ud800-\udfff]")

# The Penn Treebank's tags for words, and those that OntoNotes and the Web Treebank add.
_PENN_TAGS = frozenset(
    {
        *("CC", "CD", "DT", "EX", "FW", "IN", "JJ", "JJR", "JJS", "LS", "MD", "NN", "NNP", "NNPS"),
        *("NNS", "PDT", "POS", "PRP", "PRP$", "RB", "RBR", "RBS", "RP", "SYM", "TO", "UH", "VB"),
        *("VBD", "VBG", "VBN", "VBP", "VBZ", "WDT", "WP", "WP$", "WRB", "-NONE-"),
        *("ADD", "AFX", "GW", "HYPH", "NFP", "XX"),
    }
)


@attrs.frozen(eq=False, repr=False, init=False, weakref_slot=False)
class Tree:
    """A label and its children, each a `Tree` or a word: `Tree("NP", [Tree("NN", ["rain"])])`."""

    label: str
    children: tuple[Node, ...]

    def __init__(self, label: str, children: Iterable[Node] = ()) -> None:
        # Straight to the slots, which is twice as fast as the initialiser of a frozen class.
        _set_label(self, label)
        _set_children(self, (children,) if type(children) is str else tuple(children))

    def preorder(self) -> Iterator[tuple[str, int]]:
        """Each node's label and number of children, or `WORD`."""
        waiting: list[Node] = [self]
        while waiting:
            node = waiting.pop()
            if isinstance(node, Tree):
                yield node.label, len(node.children)
                waiting += node.children[::-1]
            else:
                yield node, WORD

    @property
    def size(self) -> int:
        """The number of nodes, words included."""
        return sum(1 for _ in self.preorder())

    def words(self) -> list[str]:
        return [label for label, count in self.preorder() if count == WORD]

    def without_function_tags(self) -> "Tree":
        """A copy in which `NP-SBJ-1` and `NP=2` are `NP`. Words and tags such as `-LRB-` stay."""
        return _rebuilt(self, lambda node, children: Tree(category(node.label), children))

    def without_traces(self) -> "Tree":
        """A copy without the `-NONE-` elements, or the constituents that held nothing else.

        The root stays, so a tree that is all traces becomes its root label with no children.
        """

        def pruned(node: Tree, children: list[Node]) -> Tree | None:
            kept = [child for child in children if child != TRACE]
            emptied = len(kept) < len(node.children) and all(map(_is_gap, kept))
            return None if emptied or node.label == TRACE else Tree(node.label, kept)

        return _rebuilt(self, pruned) or Tree(self.label)

    def with_tags_as_words(self) -> "Tree":
        """A copy in which each tagged word is just its tag: `(NP (DT the))` becomes `(NP DT)`.

        The root stays, so `(NN rain)` alone becomes `(NN NN)`.
        """
        if self.is_preterminal:
            return Tree(self.label, [self.label])
        return _rebuilt(
            self,
            lambda node, children: (
                node.label if node.is_preterminal else Tree(node.label, children)
            ),
        )

    @property
    def is_preterminal(self) -> bool:
        """Whether this is a label over one word and nothing else, such as `(DT the)`."""
        return len(self.children) == 1 and isinstance(self.children[0], str) and bool(self.label)

    @staticmethod
    def fromstring(text: str, *, escapes: bool = False) -> "Tree":
        """Parse one bracketed tree, as the format `ptb` would.

        Args:
            text: Such as `"(NP (NN rain))"`.
            escapes: Whether a backslash makes a bracket part of a word, as in `ptb:escapes`.

        Raises:
            InputError: The text is malformed, or holds no tree or several.
        """
        if not isinstance(text, str):
            raise InputError(f"Tree.fromstring takes a string of brackets, not {quoted(text)}")
        trees: list[Tree] = []
        for record in Parser(Tree, escapes).read(StringIO(text, newline=None)):
            if isinstance(record, InputError):
                raise record
            if trees:
                advice = 'read several with ctpr.read(io.StringIO(text), "ptb")'
                raise InputError(f"the text holds more than one tree; {advice}", record.line)
            trees.append(record.value)
        if not trees:
            raise InputError(f"{quoted(text)} holds no tree")
        return trees[0]

    @staticmethod
    def from_nltk(tree: Any) -> "Tree":
        nodes, waiting = [], [tree]
        while waiting:
            node = waiting.pop()
            if isinstance(node, str):
                nodes.append((node, WORD))
            elif callable(getattr(node, "label", None)):
                nodes.append((node.label(), len(node)))
                waiting += reversed(node)
            else:
                raise StructureError(f"{quoted(node)} is neither an nltk.Tree nor a word")
            limits.check("the number of nodes", len(nodes), limits.MAX_NODES)
        return as_tree(assemble(nodes))

    def to_nltk(self) -> Any:
        return assemble(list(self.preorder()), require("nltk", "nltk").Tree)

    def __getitem__(self, where: int | Sequence[int]) -> Node:
        """The child with this number, or the node at this path: `tree[1]`, `tree[1, 0]`.

        Negative numbers count from the right. Raises an `IndexError` if nothing is there.
        """
        steps: Any = where if isinstance(where, tuple | list) else [where]
        node: Node = self
        for index in map(operator.index, steps):
            if not isinstance(node, Tree) or not -len(node.children) <= index < len(node.children):
                raise IndexError(f"the tree has nothing at {quoted(where)}")
            node = node.children[index]
        return node

    # A tree is one value. Python would loop over it by index, and take it for a batch of trees.
    __iter__ = None

    def _repr_svg_(self) -> str:
        return outline_svg(_outline(self))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree):
            return NotImplemented
        return list(self.preorder()) == list(other.preorder())

    def __hash__(self) -> int:
        return hash(tuple(self.preorder()))

    def __reduce__(self) -> tuple[Any, ...]:
        return assemble, (list(self.preorder()),)

    def __str__(self) -> str:
        return bracketed(self.preorder())

    def __repr__(self) -> str:
        nodes = list(islice(self.preorder(), 200))
        return f"<Tree {bracketed(nodes)}{' ...' * (len(nodes) == 200)}>"


_set_label, _set_children = (vars(Tree)[name].__set__ for name in ("label", "children"))

GAP = Tree("")
"""Stands in for the missing left child of a binary tree, and is written `()`."""


def category(label: str) -> str:
    """A label without its function tags and indices. One that starts with `-` or `=` has none."""
    match = _CATEGORY.match(label)
    return match.group() if match else label


def _outline(tree: Tree) -> Iterator[tuple[int, str]]:
    waiting: list[tuple[int, Node]] = [(0, tree)]
    while waiting:
        depth, node = waiting.pop()
        if isinstance(node, Tree):
            # Brackets tell an empty constituent from a word.
            yield depth, str(node.label) if node.children else f"({node.label})"
            waiting += [(depth + 1, child) for child in reversed(node.children)]
        else:
            yield depth, str(node)


def _is_gap(node: Node) -> bool:
    return isinstance(node, Tree) and not node.label and not node.children


def _rebuilt(tree: Tree, rebuild: Callable[[Tree, list[Node]], "Node | None"]) -> Any:
    """From the bottom up, replace each constituent by `rebuild(it, its new children)`.

    Where that is None, the constituent is left out.
    """
    path: list[tuple[Tree, Iterator[Node], list[Node]]] = [(tree, iter(tree.children), [])]
    while True:
        node, unvisited, children = path[-1]
        for child in unvisited:
            if isinstance(child, Tree):
                path.append((child, iter(child.children), []))
                break
            children.append(child)
        else:
            path.pop()
            replacement = rebuild(node, children)
            if not path:
                return replacement
            if replacement is not None:
                _, _, siblings = path[-1]
                siblings.append(replacement)


def assemble(preorder: list[tuple[str, int]], make: Any = Tree) -> Any:
    """Invert `Tree.preorder`."""
    built: list[Any] = []
    for label, count in reversed(preorder):
        built.append(label if count == WORD else make(label, [built.pop() for _ in range(count)]))
    return built[0]


def bracketed(preorder: Iterable[tuple[str, int]]) -> str:
    parts, unwritten = [], []
    for label, count in preorder:
        if count > 0:
            parts.append(f" ({label}")
            unwritten.append(count)
            continue
        parts.append(f" {label}" if count == WORD else f" ({label} )" if label else " ()")
        while unwritten and unwritten[-1] == 1:
            unwritten.pop()
            parts.append(")")
        if unwritten:
            unwritten[-1] -= 1
    return "".join(parts)[1:]


def as_tree(value: Any) -> Tree:
    """Accept a `Tree` or an `nltk.Tree`."""
    if isinstance(value, Tree):
        return value
    if callable(getattr(value, "label", None)):
        return Tree.from_nltk(value)
    advice = "is the structure or format the right one?"
    if isinstance(value, str | os.PathLike):
        advice += " Tree.fromstring(text) parses brackets, and ctpr.read(path) reads a file"
    raise StructureError(f"{quoted(value)} is not a tree; {advice}")


def nearest_tree(value: Any, escapes: bool) -> Tree:
    """The same shape, with no empty label, and with the treebank's names for brackets."""
    nodes = []
    for label, count in as_tree(value).preorder():
        text = _BLANK.sub("_", label) or LOST_LABEL
        nodes.append((text if escapes else text.replace("(", "-LRB-").replace(")", "-RRB-"), count))
    return as_tree(assemble(nodes))


def count_bare_words(tree: Tree) -> int:
    """How many words plainly have no tag above them.

    Such a word has a sibling, or is itself a Penn tag under a label that is not one. Shape alone
    would not do, since `(S (NP PRP) (VP VBD))` has that of a tagged tree.
    """
    count, waiting = 0, [tree]
    while waiting:
        node = waiting.pop()
        for child in node.children:
            if isinstance(child, Tree):
                waiting.append(child)
            elif len(node.children) > 1:
                count += 1
            else:
                count += category(child) in _PENN_TAGS and category(node.label) not in _PENN_TAGS
    return count
