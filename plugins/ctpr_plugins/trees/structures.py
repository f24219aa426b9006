"""Trees as symbols."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from ctpr.kit import StructureError, Symbol, bindings, limits, quoted
from ctpr_plugins.paths import (
    CHILD,
    SIBLING,
    ChildSiblingStructure,
    Path,
    PathStructure,
    nothing_at,
    too_deep,
)
from ctpr_plugins.trees.measures import Brackets
from ctpr_plugins.trees.tree import GAP, Node, Tree, as_tree

LEFT, RIGHT = 1, 2

# A leaf is a word, so an empty constituent such as `(NP )` is given a word with no text.
NOTHING = ""


def not_a_node(node: Any) -> StructureError:
    return StructureError(f"a child must be a Tree or a word with some text, not {quoted(node)}")


class _BracketsByPath(Brackets, PathStructure):
    """What trees of any width and binary trees share."""

    format = "ptb"
    own_labels = (NOTHING,)

    def join(self, label: str, parts: Sequence[Any]) -> Tree:
        """A tree that is only a label joins as a word, since that is how `part_at` gives one."""
        trees = map(as_tree, parts)
        return Tree(label, [tree if tree.children else tree.label or tree for tree in trees])

    def part_at(self, value: Any, position: Path) -> Tree:
        if not position:
            return as_tree(value)
        node = _ancestors(as_tree(value), position)[-1].children[position[-1]]
        if isinstance(node, Tree) and node.label and not node.children:
            raise StructureError(
                f"the constituent at {quoted(position)} is empty, and alone it would have the "
                f"tensor of the word {quoted(node.label)}; replace_subtree can put one in a tree"
            )
        return node if isinstance(node, Tree) else Tree(node)

    def replace(self, value: Any, position: Path, part: Any) -> Tree:
        if not position:
            return as_tree(part)
        return _spliced(value, position, [part if isinstance(part, str) else as_tree(part)])

    def scored_parts(self, value: Any) -> Iterator[tuple[Path, str]]:
        """The labels and words that have text, unlike what an empty constituent is given."""
        placed = bindings(self, self.flatten(value))
        return ((path, label) for path, (label, _) in placed if label != NOTHING)


@attrs.frozen
class Trees(_BracketsByPath, ChildSiblingStructure):
    """Ordered trees of any width."""

    name = "tree"

    def flatten(self, value: Any) -> Iterator[Symbol]:
        tree = as_tree(value)
        yield tree.label, CHILD if tree.children else 0
        waiting = [(tree.children, 0, 1)] if tree.children else []
        while waiting:
            siblings, index, depth = waiting.pop()
            while True:
                node = siblings[index]
                index += 1
                marks = SIBLING if index < len(siblings) else 0
                if isinstance(node, Tree):
                    yield node.label, marks | CHILD
                    if depth > limits.MAX_DEPTH:
                        raise too_deep()
                    if node.children:
                        if marks:
                            waiting.append((siblings, index, depth))
                        siblings, index, depth = node.children, 0, depth + 1
                        continue
                    yield NOTHING, 0
                elif node and isinstance(node, str):
                    yield node, marks
                else:
                    raise not_a_node(node)
                if not marks:
                    break

    def build(self, symbols: Sequence[Symbol]) -> Tree:
        runs: list[list[Node]] = []  # finished runs of siblings, each from right to left
        for label, marks in reversed(symbols):
            node: Node = Tree(label, runs.pop()[::-1]) if marks & CHILD else label
            if not marks & SIBLING:
                runs.append([node] if node else [])
            elif node:
                runs[-1].append(node)
        return node if isinstance(node, Tree) else Tree(node)

    def is_word(self, position: Path, symbol: Symbol) -> bool:
        label, marks = symbol
        return not marks & CHILD and label != NOTHING and position != self.root

    def remove(self, value: Any, position: Path) -> Tree:
        return _spliced(value, position, [])

    def examples(self) -> Any:
        from ctpr_plugins.trees.strategies import trees

        return trees()


@attrs.frozen
class BinaryTrees(_BracketsByPath):
    """Trees with at most two children. A lone right child stands after a `GAP`."""

    name = "binary-tree"
    marks = ("has a left child", "has a right child")

    def step(self, position: Path, mark: int) -> Path | None:
        return (*position, int(mark == RIGHT)) if len(position) <= limits.MAX_DEPTH else None

    def flatten(self, value: Any) -> Iterator[Symbol]:
        waiting: list[tuple[Any, int]] = [(as_tree(value), 0)]
        while waiting:
            node, depth = waiting.pop()
            if not isinstance(node, Tree):
                if not (node and isinstance(node, str)):
                    raise not_a_node(node)
                yield node, 0
                continue
            if depth > limits.MAX_DEPTH:
                raise too_deep()
            match node.children:
                case ():
                    yield from [(node.label, LEFT), (NOTHING, 0)] if depth else [(node.label, 0)]
                case (Tree(label="", children=()), right):
                    yield node.label, RIGHT
                    waiting.append((right, depth + 1))
                case (_,) | (_, _):
                    yield node.label, LEFT | RIGHT * (len(node.children) - 1)
                    waiting += [(child, depth + 1) for child in reversed(node.children)]
                case _:
                    raise StructureError(
                        f"{quoted(node.label)} has {len(node.children)} children, and a binary "
                        "tree allows 2; use the structure `tree`"
                    )

    def build(self, symbols: Sequence[Symbol]) -> Tree:
        built: list[Node] = []
        for label, marks in reversed(symbols):
            left = built.pop() if marks & LEFT else NOTHING
            right = built.pop() if marks & RIGHT else NOTHING
            children = [left or GAP, right] if right else [left] if left else []
            built.append(Tree(label, children) if marks else label)
        return built[0] if isinstance(built[0], Tree) else Tree(built[0])

    def is_word(self, position: Path, symbol: Symbol) -> bool:
        label, marks = symbol
        return not marks and label != NOTHING and position != self.root

    def remove(self, value: Any, position: Path) -> Tree:
        parent = _ancestors(value, position)[-1]
        match position[-1], parent.children:
            case 0, (left, right):
                if left == GAP:
                    raise nothing_at(position)
                children = [GAP, right]  # it stays the right child
            case 1, (left, _) if left != GAP:
                children = [left]
            case _:
                children = []
        return self.replace(value, position[:-1], Tree(parent.label, children))

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        return Trees().outline(value)

    def examples(self) -> Any:
        from ctpr_plugins.trees.strategies import trees

        return trees(width=2)


def _ancestors(tree: Tree, path: Path) -> list[Tree]:
    if not path:
        raise StructureError("the root cannot be removed")
    ancestors: list[Tree] = []
    node: Node = tree
    for index in path:
        if not isinstance(node, Tree) or not 0 <= index < len(node.children):
            raise nothing_at(path)
        ancestors.append(node)
        node = node.children[index]
    return ancestors


def _spliced(tree: Tree, path: Path, nodes: list[Node]) -> Tree:
    """The tree with some nodes in place of the one at the path."""
    for parent, index in zip(reversed(_ancestors(tree, path)), reversed(path), strict=True):
        tree = Tree(parent.label, [*parent.children[:index], *nodes, *parent.children[index + 1 :]])
        nodes = [tree]
    return tree
