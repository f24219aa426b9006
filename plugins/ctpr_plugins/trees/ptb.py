"""Penn Treebank brackets."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, TextIO

import attrs

from ctpr.kit import InputError, Record, StructureError, quoted
from ctpr_plugins.tallies import with_left_out
from ctpr_plugins.trees.parsing import Parser, is_wrapper
from ctpr_plugins.trees.spelling import (
    NEEDS_ESCAPE,
    RAW_WORDS,
    is_one_token,
    may_hold_raw_words,
    show_raw_words,
)
from ctpr_plugins.trees.tree import (
    TRACE,
    WORD,
    Node,
    Tree,
    as_tree,
    assemble,
    bracketed,
    category,
    count_bare_words,
    nearest_tree,
)


@attrs.frozen
class PennTreebank:
    """Bracketed trees. With `escapes`, a backslash makes a bracket part of a word.

    `strip_traces`, `strip_function_tags` and `tags_as_words` prepare each tree as it is read.
    """

    name = "ptb"
    suffixes = (".mrg", ".ptb", ".psd")
    structure = "tree"
    escapes: bool = False
    strip_function_tags: bool = False
    strip_traces: bool = False
    tags_as_words: bool = False

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        return self._read(stream, blanks=False)

    def read_predictions(self, stream: TextIO) -> Iterator[Record | InputError]:
        """Some parsers leave a line blank when they fail."""
        return self._read(stream, blanks=True)

    def _read(self, stream: TextIO, blanks: bool) -> Iterator[Record | InputError]:
        parser = Parser(Tree, self.escapes)
        items = parser.read(stream, blanks)
        prepared = (self._prepared(item) if isinstance(item, Record) else item for item in items)
        return with_left_out(prepared, parser.left_out)

    def _prepared(self, record: Record) -> Record:
        prepares = self.strip_traces or self.strip_function_tags or self.tags_as_words
        if not prepares or record.value is None:
            return record
        tree, lost, notes = record.value, Counter(record.not_stored), dict(record.notes)
        if self.strip_traces:
            whole, tree = tree, tree.without_traces()
            lost["traces"] = len(whole.words()) - len(tree.words())
            if whole.children and not tree.children:
                notes["trees that were all traces, and keep only their root"] = 1
        if self.strip_function_tags:
            labels = (label for label, count in tree.preorder() if count != WORD)
            lost["function tags"] = sum(label != category(label) for label in labels)
            tree = tree.without_function_tags()
        if self.tags_as_words:
            words, bare = len(tree.words()), count_bare_words(tree)
            # A decoder's output is read with the same settings, and `(NP PRP)` must stay.
            if 2 * bare > words:
                notes["trees whose words had no tags, and were kept"] = 1
            else:
                size, tree = tree.size, tree.with_tags_as_words()
                lost["words"] = max(size - tree.size, words - bare)
        return Record(tree, record.line, +lost, notes)

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        for value in values:
            tree = as_tree(value)
            try:
                text = self._text(tree)
            except StructureError:
                unprepared = self._unprepared(tree)
                if unprepared is None:
                    raise
                text = self._text(unprepared)
            stream.write(f"{text}\n")

    def _text(self, tree: Tree) -> str:
        nodes = []
        tag = None  # the label before, if it has this one child
        for label, count in tree.preorder():
            nodes.append((self._spelt(label, count, tag), count))
            tag = label if count == 1 else None
        if not any(label for label, _ in nodes):
            raise StructureError("a tree with no labels or words cannot be written as brackets")
        for (label, count), (word, next_count) in pairwise(nodes):
            if not label and count > 0 and next_count == WORD:
                raise StructureError(
                    f"the word {quoted(word)} would read back as a label, since it is first under "
                    "a node that has none; give the node a label or the word a tag or, if the "
                    "tree has no traces, write and read it with the format ptb:strip_traces"
                )
        # A space keeps an empty constituent from reading back as a bracket that is a word.
        text = (
            bracketed(nodes).replace("(-LRB- ()", "(-LRB- ( )").replace("(-RRB- ))", "(-RRB- ) )")
        )
        if may_hold_raw_words(text):
            text = text.replace(" ()", " ( )")
        # Reading drops one unlabelled wrapper, so a root that looks like one needs another.
        return show_raw_words(f"( {text})" if is_wrapper(tree) else text)

    def _unprepared(self, tree: Tree) -> Tree | None:
        """A tree that these settings turn into the given one, if they prepare trees at all.

        Preparing can leave what brackets cannot say, such as words under an unlabelled root.
        """
        if not all(isinstance(label, str) for label, _ in tree.preorder()):
            return None
        candidates = [_with_tags(tree)] if self.tags_as_words else []
        if self.strip_traces:
            candidates += [_with_traces(each) for each in (tree, *candidates)]
        for candidate in candidates:
            with suppress(StructureError):
                self._text(candidate)
                if self._prepared(Record(candidate)).value == tree:
                    return candidate
        return None

    def nearest(self, value: Any) -> Tree:
        """The closest tree that can be written, for a failed decoding."""
        return nearest_tree(value, self.escapes)

    def _spelt(self, label: Any, count: int, tag: Any) -> str:
        if isinstance(label, str) and "\0" not in label:
            if label.isalnum() or (not label and count != WORD):
                return label
            if count == WORD and not self.escapes and (tag, label) in RAW_WORDS:
                return RAW_WORDS[tag, label]
            text = NEEDS_ESCAPE.sub(r"\\\g<0>", label) if self.escapes else label
            before = "(" if count != WORD else "(tag " if tag is not None else " "
            if is_one_token(text, self.escapes, before):
                return text
        advice = (
            "; the format ptb:escapes can write brackets" if set(str(label)) & set("()") else ""
        )
        raise StructureError(f"the label {quoted(label)} would not read back the same{advice}")


def _with_tags(tree: Tree) -> Tree:
    """Each word under a tag of the same name, which `Tree.with_tags_as_words` undoes."""
    nodes = []
    for label, count in tree.preorder():
        nodes += [(label, 1), (label, WORD)] if count == WORD else [(label, count)]
    return as_tree(assemble(nodes))


def _with_traces(tree: Tree) -> Tree:
    """With a trace where a word would be taken for a label, or the tree would have no text."""
    trace = Tree(TRACE, ["*"])

    def traced(label: str, children: list[Node]) -> Tree:
        is_needed = not label and children and isinstance(children[0], str)
        return Tree(label, [trace, *children] if is_needed else children)

    if not (tree.label or tree.children):
        return Tree("", [trace])
    return as_tree(assemble(list(tree.preorder()), traced))
