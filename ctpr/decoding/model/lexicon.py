"""The fillers, laid out by class so that most of them need not be scored."""

import numpy as np

from ctpr.decoding.matching import Tier
from ctpr.decoding.model.grammar import Grammar
from ctpr.encoding.fillers import FillerTable
from ctpr.interfaces import Array

HEAD_SYMBOLS = 640  # always scored: few enough for one small product at every position
LEAST_LIKELIHOOD = 1e-12  # of a class, relative to the best, so that none is ruled out
_LOG_FLOOR = -40  # keeps subnormal numbers, which are very slow, out of later products


class Lexicon:
    """The head has the commonest symbols, and one of each seen class. The rest stand in tails."""

    def __init__(self, table: FillerTable, grammar: Grammar) -> None:
        self.table, self.grammar = table, grammar
        classes = grammar.class_of[grammar.seen].astype(np.intp)
        in_head = np.arange(len(classes)) < HEAD_SYMBOLS
        in_head[np.unique(classes, return_index=True)[1]] = True
        order = np.argsort(classes, kind="stable")
        symbols, classes, in_head = grammar.seen[order], classes[order], in_head[order]
        fillers, log_within = table.fillers(symbols), grammar.log_within[symbols]

        def tier(rows: Array) -> Tier:
            return Tier(symbols[rows], fillers[rows], log_within[rows])

        self.head = tier(in_head)
        self.head_classes = classes[in_head]
        self.head_starts = np.searchsorted(self.head_classes, np.arange(grammar.seen_classes))
        with_tails = np.unique(classes[~in_head]).tolist()
        tails = [(kind, tier(~in_head & (classes == kind))) for kind in with_tails]
        for marks in range(table.mark_mask + 1):
            tails += [(grammar.seen_classes + marks, each) for each in self._novel(marks)]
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

    def _novel(self, marks: int) -> list[Tier]:
        """Every label with these marks; and again, being likelier, those never counted."""
        table, uncounted = self.table, self.grammar.uncounted
        parts = [(np.arange(len(table.labels)), table.label_vectors)]
        if len(uncounted):
            parts.append((uncounted, table.label_vectors[uncounted]))
        tiers = []
        for labels, vectors in parts:
            symbols = labels << table.mark_count | marks
            log_prior = np.full(len(labels), -np.log(len(parts) * len(labels)), np.float32)
            tiers.append(Tier(symbols, vectors, log_prior, table.signs[marks]))
        return tiers


def softmax_parts(scores: Array) -> tuple[Array, Array, Array]:
    """Each row's best column, its score, and exp(scores - that), which overwrites the scores."""
    columns = scores.argmax(axis=1)
    top = scores[np.arange(len(scores)), columns]
    scores -= top[:, None]
    return columns, top, np.exp(np.maximum(scores, _LOG_FLOOR, out=scores), out=scores)
