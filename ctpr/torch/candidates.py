"""The positions at which `Head` predicts, as arrays, from what the structure says of them."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np

from ctpr import limits
from ctpr.encoding.fitting import ROOT_KIND
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import PluginError, StructureError, quoted
from ctpr.interfaces import Array
from ctpr.structure import AddressedStructure, Position

ROUNDS = 16  # of candidates that open others; a treebank's longest unary chain needs far fewer
NO_GROUP = -1


class Offer(NamedTuple):
    """Some candidates of a batch. Each field has an entry for each."""

    positions: list[Position]
    sentences: Array
    firsts: Array
    """The first anchor, counted through all the words of the batch."""
    seconds: Array
    kinds: Array
    groups: Array
    """A number that only rivals in one sentence share, or NO_GROUP."""
    rounds: Array


class Candidates:
    """Numbers the kinds and labels that can be predicted, and remembers what each position is."""

    def __init__(self, scheme: Scheme) -> None:
        structure = scheme.structure
        if not isinstance(structure, AddressedStructure):
            raise PluginError(
                f"Head needs an addressed structure, such as spans or arcs, and {structure.name} "
                "is not one. For its tensors, use TPR"
            )
        self.structure = structure
        lacks = [
            method
            for method in ("word_position", "anchors", "kind")
            if getattr(type(structure), method) is getattr(AddressedStructure, method)
        ]
        if lacks:
            raise PluginError(f"for Head, {structure.name} must define {' and '.join(lacks)}")
        self._word_kind = structure.kind(structure.word_position(0))
        kinds = scheme.vocabulary.kinds
        self.kinds = sorted(kinds.keys() - {self._word_kind, ROOT_KIND})
        if not self.kinds:
            raise PluginError(
                "Head has nothing to predict: all the labels that the codec was fitted on are of "
                f"the words' kind, {quoted(self._word_kind)}"
            )
        self.labels = [
            (number, label)
            for number, kind in enumerate(self.kinds)
            for label in sorted(kinds[kind])
        ]
        """The number of a kind, and one of its labels."""
        self._facts: dict[Position, tuple[int, int, int, int]] = {}
        self._groups: dict[Hashable, int] = {}

    def place_words(self, words: Sequence[str]) -> dict[Position, str]:
        """A sentence's bindings before anything is predicted."""
        is_list = isinstance(words, Collection) and not isinstance(words, str)
        if not (is_list and all(isinstance(word, str) for word in words)):
            raise StructureError(f"each sentence must be a list of strings, not {quoted(words)}")
        limits.check("the number of words", len(words), limits.MAX_WORDS)
        positions: Any = map(self.structure.word_position, count())
        return dict(zip(positions, words, strict=False))

    def read(self, value: Any) -> tuple[dict[Position, str], list[str]]:
        """A value's bindings, and its words."""
        gold: dict[Position, str] = {at: label for label, at in flatten(self.structure, value)}
        positions = takewhile(gold.__contains__, map(self.structure.word_position, count()))
        return gold, [gold[position] for position in positions]

    def facts(self, positions: Iterable[Position]) -> Array:
        """(positions, 4): both anchors, the kind and the group. The kind is -1 if not predicted."""
        known = self._facts
        rows = [known.get(each) or known.setdefault(each, self._ask(each)) for each in positions]
        return np.array(rows, np.int64).reshape(-1, 4)

    def _ask(self, position: Position) -> tuple[int, int, int, int]:
        anchors, kind = self.structure.anchors(position), self.structure.kind(position)
        if len(anchors) > 2 or min(anchors, default=0) < 0:
            raise PluginError(
                f"{self.structure.name} anchors {quoted(position)} at {quoted(anchors)}, "
                "but Head takes the indices of one or two words"
            )
        if not anchors or kind not in self.kinds:
            return 0, 0, -1, NO_GROUP
        group = self.structure.group(position)
        number = NO_GROUP if group is None else self._groups.setdefault(group, len(self._groups))
        return anchors[0], anchors[-1], self.kinds.index(kind), number


class Walk:
    """Offers a batch's candidates in rounds. Between them, the caller places some labels."""

    def __init__(self, candidates: Candidates, words: Iterable[Sequence[str]]) -> None:
        self._candidates = candidates
        self.words = [candidates.place_words(each) for each in words]
        self.lengths = np.array([len(each) for each in self.words], np.int64)
        self._placed = [dict(each) for each in self.words]
        self._offered = [set(each) for each in self.words]
        self._changed = set(range(len(self.words)))
        self._round = 0

    def place(self, sentence: int, position: Position, label: str) -> None:
        """Take a candidate to be filled, which may open others."""
        self._placed[sentence][position] = label
        self._changed.add(sentence)

    def offer(self) -> Offer:
        """The candidates that are new since the last round, which at last are none."""
        positions: list[Position] = []
        counts = np.zeros_like(self.lengths)
        for sentence in sorted(self._changed) if self._round < ROUNDS else ():
            offered = self._offered[sentence]
            found = self._candidates.structure.candidates(self._placed[sentence])
            new = dict.fromkeys(each for each in found if each not in offered)
            offered.update(new)
            positions += new
            counts[sentence] = len(new)
        sentences, facts = (
            np.repeat(np.arange(len(counts)), counts),
            self._candidates.facts(positions),
        )
        # A structure may look ahead, to words that the sentence does not have.
        fits = (facts[:, 2] >= 0) & (facts[:, :2].max(axis=1) < self.lengths[sentences])
        kept = np.flatnonzero(fits)
        sentences, (firsts, seconds, kinds, groups) = sentences[kept], facts[kept].T
        starts = (self.lengths.cumsum() - self.lengths)[sentences]
        groups = np.where(groups == NO_GROUP, NO_GROUP, groups * len(counts) + sentences)
        rounds = np.full(len(kept), self._round)
        self._changed, self._round = set(), self._round + 1
        positions = [positions[index] for index in kept.tolist()]
        return Offer(positions, sentences, starts + firsts, starts + seconds, kinds, groups, rounds)
