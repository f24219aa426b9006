"""The fillers, laid out by class so that most of them need not be scored."""

import copy

import numpy as np

from ctpr.decoding.matching import Tier
from ctpr.decoding.model.grammar import Grammar
from ctpr.encoding.fillers import FillerTable
from ctpr.interfaces import Array

_HEAD_SYMBOLS = 640  # always scored: few enough for one small product at every position
_LOG_FLOOR = -40  # keeps subnormal numbers, which are very slow, out of later products


class Lexicon:
    """The head has the commonest symbols, and one of each seen class. The rest stand in tails."""

    def __init__(self, table: FillerTable, grammar: Grammar) -> None:
        self.table, self.grammar = table, grammar
        classes = grammar.class_of[grammar.seen].astype(np.intp)
        in_head = np.arange(len(classes)) < _HEAD_SYMBOLS
        in_head[np.unique(classes, return_index=True)[1]] = True
        order = np.argsort(classes, kind="stable")
        symbols, classes, in_head = grammar.seen[order], classes[order], in_head[order]
        fillers, log_within = table.fillers(symbols), grammar.log_within[symbols]

        def tier(rows: slice | Array) -> Tier:
            return Tier(symbols[rows], fillers[rows], log_within[rows])

        self.head = tier(in_head)
        self.head_classes = classes[in_head]
        self.head_starts = np.searchsorted(self.head_classes, np.arange(grammar.seen_classes))
        self.members: list[list[Tier]] = []
        """Of each class, with the log chance of each symbol within it."""
        tails: list[tuple[int, Tier]] = []
        starts = np.searchsorted(classes, np.arange(grammar.seen_classes + 1)).tolist()
        for kind in range(grammar.seen_classes):
            start, stop = starts[kind], starts[kind + 1]
            self.members.append([tier(slice(start, stop))])
            middle = start + int(in_head[start:stop].sum())
            if middle < stop:
                tails.append((kind, tier(slice(middle, stop))))
        self._seen_tails = tails
        self._add_novel([self._novel(marks) for marks in range(table.mark_mask + 1)])

    def _add_novel(self, novel: list[list[Tier]]) -> None:
        grammar, tails = self.grammar, self._seen_tails.copy()
        self.members = self.members[: grammar.seen_classes] + novel
        self.has_members = np.array([bool(each) for each in self.members])
        for kind, tiers in enumerate(novel, grammar.seen_classes):
            tails += [(kind, each) for each in tiers]
        self.tails = [each for _, each in tails]
        self.tail_of = np.full(len(grammar.class_of), -1, np.int16)
        """By symbol number, or -1 for the head."""
        for index, tail in sorted(enumerate(self.tails), key=lambda each: each[1].signs is None):
            self.tail_of[tail.symbols] = index  # a seen symbol is also among the novel ones
        self.tail_of[self.head.symbols] = -1
        self.tail_classes = np.array([kind for kind, _ in tails], np.intp)
        self.tail_to_class = np.eye(len(grammar.marks), dtype=np.float32)[self.tail_classes]
        self.tail_log_mass = np.array([np.logaddexp.reduce(t.log_prior) for t in self.tails])
        squares = np.array([np.logaddexp.reduce(2 * t.log_prior) for t in self.tails])
        self.tail_log_size = 2 * self.tail_log_mass - squares
        """As a number of equally likely symbols."""

    def only_sound(self, free_marks: int) -> "Lexicon":
        """A copy with only the seen symbols, and those that differ from one in free marks alone."""
        table, seen = self.table, self.grammar.seen
        novel = []
        for marks in range(table.mark_mask + 1):
            alike = seen[(seen ^ marks) & table.mark_mask & ~free_marks == 0]
            symbols = np.setdiff1d(alike & ~table.mark_mask | marks, seen)
            even = np.full(len(symbols), -np.log(max(len(symbols), 1)), np.float32)
            novel.append([Tier(symbols, table.fillers(symbols), even)] if len(symbols) else [])
        sound = copy.copy(self)
        sound._add_novel(novel)
        return sound

    def _novel(self, marks: int) -> list[Tier]:
        """Every label with these marks; and again, being likelier, those never counted."""
        table, uncounted = self.table, self.grammar.uncounted
        parts = [(np.arange(len(table.labels)), table.label_vectors)]
        if len(uncounted):
            parts.append((uncounted, table.label_vectors[uncounted]))
        return [
            Tier(
                labels << table.mark_count | marks,
                vectors,
                np.full(len(labels), -np.log(len(parts) * len(labels)), np.float32),
                table.signs[marks],
            )
            for labels, vectors in parts
        ]

    def likeliest(self, scaled: Array, classes: Array) -> tuple[Array, Array]:
        """For each row of u / noise: the likeliest symbol of a class, and its chance within it."""
        grammar = self.grammar
        symbols = self.head.symbols[self.head_starts[classes % grammar.seen_classes]]
        chances = np.ones(len(classes))
        for kind in np.unique(classes).tolist():
            tiers = self.members[kind]
            if kind < grammar.seen_classes and len(tiers[0].symbols) == 1:
                continue
            rows = np.flatnonzero(classes == kind)
            best, total = np.full((2, len(rows)), -np.inf)
            for tier in tiers:
                for block, scores in tier.products(scaled[rows]):
                    columns, top, weights = softmax_parts(scores + tier.log_prior)
                    better = top > best[block]
                    symbols[rows[block][better]] = tier.symbols[columns[better]]
                    best[block] = np.maximum(best[block], top)
                    total[block] = np.logaddexp(total[block], top + np.log(weights.sum(axis=1)))
            chances[rows] = np.exp(best - total)
        return symbols, chances


def softmax_parts(scores: Array) -> tuple[Array, Array, Array]:
    """Each row's best column, its score, and exp(scores - that), which overwrites the scores."""
    columns = scores.argmax(axis=1)
    top = scores[np.arange(len(scores)), columns]
    scores -= top[:, None]
    return columns, top, np.exp(np.maximum(scores, _LOG_FLOOR, out=scores), out=scores)
