"""The positions at which `Head` predicts, as arrays, from what the structure says of them."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import chain, count, filterfalse, takewhile
from typing import Any, NamedTuple

import numpy as np

from ctpr import limits
from ctpr.encoding.fitting import ROOT_KIND
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import LimitError, PluginError, StructureError, VocabularyError, quoted
from ctpr.interfaces import Array
from ctpr.io.text import utf8
from ctpr.structure import AddressedStructure, Position

ROUNDS = 16  # of candidates that open others; a treebank's longest unary chain needs far fewer
NO_GROUP = NO_ANCHOR = _NO_KIND = -1


class Offer(NamedTuple):
    """Some candidates of a batch. Each field has an entry for each."""

    positions: Array
    sentences: Array
    firsts: Array
    """The first anchor, counted through all the words of the batch, or NO_ANCHOR."""
    seconds: Array
    anchor_counts: Array
    kinds: Array
    choices: Array
    """The number of the set of labels that may stand there."""
    groups: Array
    """A number that only rivals in one sentence share, or NO_GROUP."""
    rounds: Array

    def take(self, rows: Any) -> "Offer":
        """Only these of the candidates."""
        return Offer(*(field[rows] for field in self))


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
        self._scheme = scheme
        first_word = structure.word_position(0)
        self._word_kind = None if first_word is None else structure.kind(first_word)
        kinds = scheme.vocabulary.kinds
        self.kinds = sorted(kinds.keys() - {self._word_kind, ROOT_KIND})
        if not self.kinds:
            raise PluginError(
                "Head has nothing to predict: the codec was fitted on no labels but words, or "
                f"{structure.name} gives words no `kind` of their own"
            )
        self.labels = [
            (number, label)
            for number, kind in enumerate(self.kinds)
            for label in sorted(kinds[kind])
        ]
        """The number of a kind, and one of its labels."""
        self._of_kind: dict[str, list[int]] = {}
        for number, (kind, _) in enumerate(self.labels):
            self._of_kind.setdefault(self.kinds[kind], []).append(number)
        self._choices: list[list[int]] = list(self._of_kind.values())
        self.skipped: set[Position] = set()
        """Those met so far where no known label may stand: most of a record's buckets, say."""
        self._facts: dict[Position, tuple[int, ...]] = {}
        self._codes: dict[Position, Array] = {}
        self._groups: dict[Hashable, int] = {}

    def place_words(self, words: Sequence[str]) -> dict[Position, str]:
        """A sentence's bindings before anything is predicted."""
        is_list = isinstance(words, Collection) and not isinstance(words, str)
        if not (is_list and all(isinstance(word, str) for word in words)):
            raise StructureError(f"each sentence must be a list of strings, not {quoted(words)}")
        limits.check("the number of words", len(words), limits.MAX_WORDS)
        positions: Any = map(self.structure.word_position, count())
        return dict(zip(positions, words, strict=False)) if self.structure.has_words else {}

    def read(self, value: Any) -> tuple[dict[Position, str], list[str]]:
        """A value's bindings, and its words."""
        gold: dict[Position, str] = {at: label for label, at in flatten(self.structure, value)}
        positions = takewhile(gold.__contains__, map(self.structure.word_position, count()))
        return gold, [gold[position] for position in positions]

    def facts(self, positions: Iterable[Position]) -> Array:
        """A row each: the highest anchor, then `Offer`'s fields from `firsts` to `groups`."""
        known = self._facts
        rows = [known.get(each) or known.setdefault(each, self._ask(each)) for each in positions]
        return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 7)

    def _ask(self, position: Position) -> tuple[int, ...]:
        anchors, kind = self.structure.anchors(position), self.structure.kind(position)
        if min(anchors, default=0) < 0:
            raise PluginError(
                f"{self.structure.name} anchors {quoted(position)} at {quoted(anchors)}, "
                "but Head takes the indices of words, from 0"
            )
        held = of_kind = self._of_kind.get(kind, [])
        if self.structure.defines("may_hold"):
            may_hold = self.structure.may_hold
            held = [label for label in of_kind if may_hold(position, self.labels[label][1])]
        if not held:
            self.skipped.add(position)
            return 0, 0, 0, 0, _NO_KIND, 0, NO_GROUP
        choice = kind_number = self.labels[held[0]][0]
        if len(held) < len(of_kind):
            choice = len(self._choices)
            self._choices.append(held)
        group = self.structure.group(position)
        number = NO_GROUP if group is None else self._groups.setdefault(group, len(self._groups))
        some = list(anchors) or [NO_ANCHOR]
        return max(some), some[0], some[:2][-1], len(anchors), kind_number, choice, number

    def foreign(self, choices: Array) -> Array:
        """(choices, labels): whether each label is ruled out."""
        distinct, rows = np.unique(choices, return_inverse=True)
        foreign = np.ones((len(distinct), len(self.labels)), bool)
        for row, choice in zip(foreign, distinct, strict=True):
            row[self._choices[choice]] = False
        return foreign[rows]

    def codes(self, positions: Collection[Position], length: int) -> Array:
        """(positions, length): like roles, but the same at any shape, and of variance 1."""
        known, scheme = self._codes, self._scheme
        if new := list(dict.fromkeys(each for each in positions if each not in known)):
            keys = [utf8(scheme.labeler.label(each)) for each in new]
            known.update(zip(new, scheme.pipeline.vectors(keys, length) * length**0.5, strict=True))
        return np.stack([known[each] for each in positions])


class Walk:
    """Offers a batch's candidates in rounds. Between them, the caller places some labels."""

    def __init__(self, candidates: Candidates, words: Iterable[Sequence[str]]) -> None:
        self._candidates, words = candidates, list(words)
        self.words = [candidates.place_words(each) for each in words]
        self.lengths = np.array([len(each) for each in words], np.int64)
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
            found = filterfalse(self._candidates.skipped.__contains__, found)
            new = dict.fromkeys(filterfalse(offered.__contains__, found))
            offered.update(new)
            positions += new
            counts[sentence] = len(new)
        sentences = np.repeat(np.arange(len(counts)), counts)
        facts = self._candidates.facts(positions)
        # A structure may look ahead, to words that the sentence does not have.
        kept = (facts[:, 4] != _NO_KIND) & (facts[:, 0] < self.lengths[sentences])
        sentences, (_, firsts, seconds, sizes, kinds, choices, groups) = (
            sentences[kept],
            facts[kept].T,
        )
        starts = (self.lengths.cumsum() - self.lengths)[sentences] * (sizes > 0)
        groups = np.where(groups == NO_GROUP, NO_GROUP, groups * len(counts) + sentences)
        rounds = np.full(len(sentences), self._round)
        self._changed, self._round = set(), self._round + 1
        at = np.fromiter(positions, object, len(positions))[kept]
        firsts, seconds = starts + firsts, starts + seconds
        return Offer(at, sentences, firsts, seconds, sizes, kinds, choices, groups, rounds)

    def require(self, sentence: int, gold: dict[Position, str]) -> None:
        """Refuse a value if the walk, now over, has not placed all its bindings."""
        missed = [at for at in gold if at not in self._placed[sentence]]
        if not missed:
            return
        structure, length = self._candidates.structure, self.lengths[sentence]
        # One that was offered is the cause, and may have hidden the others.
        offered = self._offered[sentence] | self._candidates.skipped
        at = next(filter(offered.__contains__, missed), missed[0])
        start = f"Head cannot learn {quoted(gold[at])} at {quoted(at)}, in value {sentence}"
        if max(structure.anchors(at), default=NO_ANCHOR) >= length:
            raise StructureError(f"{start}: it is anchored past the sentence's {length} words")
        if at in offered:
            raise VocabularyError(
                f"{start}: `fit` saw no such binding, of the kind {quoted(structure.kind(at))}. "
                "Fit the codec on this value too"
            )
        if self._round > ROUNDS:
            raise LimitError(f"{start}: it lies deeper than {ROUNDS} rounds of `candidates` reach")
        raise PluginError(f"{start}: the `candidates` of {structure.name} never offer it")
