"""Stand-ins for the trees that brackets cannot hold."""

import re
from typing import Any

from ctpr_plugins.trees.tree import TRACE, WORD, Node, Tree, as_tree

_BLANK = re.compile(r"[\s\0\ud800-\udfff]")
LOST_LABEL = "X"


def nearest_tree(value: Any, escapes: bool) -> Tree:
    """The same shape, with no empty label, and with the treebank's names for brackets."""
    built: list[Node] = []
    for label, count in reversed(list(as_tree(value).preorder())):
        text = _BLANK.sub("_", label) or LOST_LABEL
        if not escapes:
            text = text.replace("(", "-LRB-").replace(")", "-RRB-")
        built.append(text if count == WORD else Tree(text, [built.pop() for _ in range(count)]))
    return as_tree(built[0])


def with_tags(tree: Tree) -> Tree:
    """Each word under a tag of the same name, which `Tree.with_tags_as_words` undoes."""
    built: list[Tree] = []
    for label, count in reversed(list(tree.preorder())):
        children = [label] if count == WORD else [built.pop() for _ in range(count)]
        built.append(Tree(label, children))
    return built[0]


def with_traces(tree: Tree) -> Tree:
    """With a trace where a word would be taken for a label, or the tree would have no text."""
    trace = Tree(TRACE, ["*"])
    built: list[Node] = []
    for label, count in reversed(list(tree.preorder())):
        children = [built.pop() for _ in range(count)]
        if not label and children and isinstance(children[0], str):
            children.insert(0, trace)
        built.append(label if count == WORD else Tree(label, children))
    return as_tree(built[0]) if tree.label or tree.children else Tree("", [trace])
