"""The symbols that a prediction may hold: those seen, and those that differ in free marks alone.

Shapes: k vectors, c classes, d numbers in a filler.
"""

from itertools import pairwise

import numpy as np

from ctpr.decoding.model.grammar import Grammar
from ctpr.decoding.model.lexicon import HEAD_SYMBOLS, LEAST_LIKELIHOOD, softmax_parts
from ctpr.encoding.fillers import FillerTable
from ctpr.interfaces import Array

_ROWS_AT_ONCE = 32  # bounds the scores in memory, whatever the vocabulary


class _Band:
    """Symbols of like frequency, class by class."""

    def __init__(self, table: FillerTable, symbols: Array, classes: Array, within: Array) -> None:
        self.symbols, self.log_within = symbols, within
        self.fillers = table.fillers(symbols)
        self.classes, self.starts = np.unique(classes, return_index=True)
        rows = pairwise([*self.starts.tolist(), len(symbols)])
        self.rows = {k: slice(*each) for k, each in zip(self.classes.tolist(), rows, strict=True)}

    def by_class(self, scaled: Array) -> tuple[Array, Array]:
        """The best score (k,), and relative to that, the likelihood of each of `classes`."""
        _, top, weights = softmax_parts(scaled @ self.fillers.T + self.log_within)
        return top, np.add.reduceat(weights, self.starts, axis=1)


class SoundSymbols:
    def __init__(self, table: FillerTable, grammar: Grammar, free_marks: int) -> None:
        seen, self._frequency = grammar.seen, grammar.frequency
        fixed = np.unique(seen & ~free_marks)[:, None]
        novel = np.setdiff1d(fixed | np.arange(table.mark_mask + 1) & free_marks, seen)
        symbols = np.concatenate([seen, novel])
        classes = grammar.class_of[symbols]
        within = grammar.log_within[symbols]
        self.has_members = np.bincount(classes, minlength=len(grammar.marks)) > 0
        """(c,)"""
        # Each band is several times the last, as labels follow Zipf's law.
        band_of = np.log2(np.arange(len(symbols)) // HEAD_SYMBOLS * 3 + 1).astype(int) // 2
        band_of[np.unique(classes, return_index=True)[1]] = 0
        order = np.argsort(classes, kind="stable")
        parts = [order[band_of[order] == band] for band in np.unique(band_of)]
        self._bands = [_Band(table, symbols[at], classes[at], within[at]) for at in parts]
        self._log_priors = [(np.log(self._frequency[classes]) + within)[at].max() for at in parts]

    def likelihood(self, scaled: Array, hope: Array) -> tuple[Array, Array]:
        """For rows of u / noise: the log of a factor (k,), and each class's likelihood without it.

        Rarer symbols are scored where one would win, if its product with the row were `hope` (k,).
        """
        log_scale, common = self._bands[0].by_class(scaled)
        likelihood = np.zeros((len(scaled), len(self._frequency)), np.float32)
        likelihood[:, self._bands[0].classes] = common
        for band, log_prior in zip(self._bands[1:], self._log_priors[1:], strict=True):
            best = log_scale + np.log(likelihood @ self._frequency)
            doubtful = np.flatnonzero(hope + log_prior > best)
            for start in range(0, len(doubtful), _ROWS_AT_ONCE):
                rows = doubtful[start : start + _ROWS_AT_ONCE]
                top, rare = band.by_class(scaled[rows])
                both = np.maximum(top, log_scale[rows])
                likelihood[rows] *= np.exp(log_scale[rows] - both)[:, None]
                likelihood[rows[:, None], band.classes] += rare * np.exp(top - both)[:, None]
                log_scale[rows] = both
        return log_scale, likelihood + LEAST_LIKELIHOOD

    def likeliest(self, scaled: Array, kind: int, count: int) -> list[tuple[float, int]]:
        """The best symbols of a class for one u / noise, each after its log chance in the class."""
        parts = [(band, band.rows[kind]) for band in self._bands if kind in band.rows]
        symbols = np.concatenate([band.symbols[at] for band, at in parts])
        if len(symbols) == 1:
            return [(0.0, int(symbols[0]))]
        scores = np.concatenate([b.fillers[at] @ scaled + b.log_within[at] for b, at in parts])
        best = np.argsort(-scores)[:count]
        scores -= scores[best[0]]
        log_chances = scores[best] - np.log(np.exp(scores).sum())
        return list(zip(log_chances.tolist(), symbols[best].tolist(), strict=True))
