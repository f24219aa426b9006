"""Labelled bracket F1, by the conventions of Sekine and Collins's EVALB with COLLINS.prm.

A bracket is a label and the span of words under it. In `(S (NP (DT the) (NN tide)) (VP (VBD
rose)) (. .))` they are S 0-3, NP 0-2 and VP 2-3: tags are not brackets, and punctuation is no word.
Trees of intents and slots follow the scorer of the TOP data set, in which every node is a bracket.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate, compress, zip_longest
from typing import Any, NamedTuple, TypeAlias

import attrs

from ctpr.kit import StructureError, quoted
from ctpr_plugins.trees.tree import TRACE, Node, Tree, as_tree, category, count_bare_words

_PUNCTUATION = frozenset({",", ":", "``", "''", "."})
_WRAPPERS = frozenset({"TOP", "ROOT", ""})
_SAME_AS = {"PRT": "ADVP"}
_INTENT_OR_SLOT = ("IN:", "SL:")

# A tagged treebank has a stray bare word at most. One with tags as words has hardly any others.
_LEAST_BARE_SHARE = 0.1

_Bracket: TypeAlias = tuple[str, int, int]
"""A label, its first word, and the word after its last."""


class _Parse(NamedTuple):
    words: list[str]
    counted: list[bool]
    """For each word, whether it is not punctuation."""
    brackets: list[_Bracket]


class Brackets:
    """The scoring methods of a structure whose values are trees."""

    __slots__ = ()

    def measures(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """`bracket_f1` over the brackets of all the trees. A prediction of None has none."""
        # Whether a label over one word is a tag shows only in the gold trees as a whole, which can
        # be read just once. So both readings are counted.
        tagged, bare = _Matches(has_tags=True), _Matches(has_tags=False)
        trees = words = bare_words = 0
        for gold, predicted in pairs:
            expected = as_tree(gold).without_traces()
            found = Tree("") if predicted is None else as_tree(predicted).without_traces()
            tagged.add(expected, found)
            bare.add(expected, found)
            trees += 1
            words += len(expected.words())
            bare_words += count_bare_words(expected)
        chosen = bare if bare_words > _LEAST_BARE_SHARE * words else tagged
        return {"bracket_f1": chosen.f1} if trees else {}

    def scored_words(self, value: Any) -> list[str]:
        """A tree's words, without the traces that parsers leave out."""
        words = []
        waiting: list[Node] = [as_tree(value)]
        while waiting:
            node = waiting.pop()
            if not isinstance(node, Tree | str):
                raise StructureError(f"a child must be a Tree or a word, not {quoted(node)}")
            if isinstance(node, str):
                words += [node] * (node != TRACE)
            elif node.label != TRACE:
                waiting += reversed(node.children)
        return words


@attrs.define
class _Matches:
    has_tags: bool
    matched: int = 0
    brackets: int = 0
    """Gold and predicted together."""
    words_agree: bool = True

    def add(self, gold_tree: Tree, predicted_tree: Tree) -> None:
        plain = gold_tree.label.upper().startswith(_INTENT_OR_SLOT)
        gold, predicted = (_parse(t, self.has_tags, plain) for t in (gold_tree, predicted_tree))
        if gold.words == predicted.words:  # then a wrong tag must not shift the spans
            predicted = predicted._replace(counted=gold.counted)
        gold_words, expected = _without_punctuation(gold, plain)
        predicted_words, found = _without_punctuation(predicted, plain)
        differences = (one != other for one, other in zip_longest(gold_words, predicted_words))
        wrong_before = list(accumulate(differences, initial=0))
        for (_, start, end), count in (expected & found).items():
            if wrong_before[start] == wrong_before[end]:
                self.matched += count
        self.brackets += expected.total() + found.total()
        self.words_agree &= gold_words == predicted_words

    @property
    def f1(self) -> float:
        return 2 * self.matched / self.brackets if self.brackets else float(self.words_agree)


def _parse(tree: Tree, has_tags: bool, plain: bool) -> _Parse:
    """A `plain` tree has no tags, function tags or punctuation."""
    if tree.children == (tree.label,):  # a tagged word alone, after `with_tags_as_words`
        has_tags = True
    parse = _Parse([], [], [])
    waiting: list[Node | tuple[str, int]] = [tree]  # a tuple closes a label opened at a word
    while waiting:
        node = waiting.pop()
        if isinstance(node, tuple):
            parse.brackets.append((*node, len(parse.words)))
        elif isinstance(node, str):
            parse.words.append(node)
            parse.counted.append(plain or node not in _PUNCTUATION)
        elif has_tags and not plain and node.is_preterminal:
            parse.words.append(str(node.children[0]))
            parse.counted.append(node.label not in _PUNCTUATION)
        else:
            label = node.label if plain else category(node.label)
            if label not in _WRAPPERS:
                waiting.append((_SAME_AS.get(label, label), len(parse.words)))
            waiting += reversed(node.children)
    return parse


def _without_punctuation(parse: _Parse, plain: bool) -> tuple[list[str], Counter[_Bracket]]:
    """The words that count, and the brackets that still span any.

    An intent with no words, as in `[IN:STOP ]`, is a bracket too, wherever it stands.
    """
    place = list(accumulate(parse.counted, initial=0))
    spans = ((label, place[start], place[end]) for label, start, end in parse.brackets)
    brackets = Counter(
        (label, start, end) if start < end else (label, 0, 0)
        for label, start, end in spans
        if plain or start < end
    )
    return list(compress(parse.words, parse.counted)), brackets
