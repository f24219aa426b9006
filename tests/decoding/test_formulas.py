"""The decoders' formulas, each against a plain reference.

A slip in one costs only speed or capacity, which a later rung hides from a round trip.
"""

import numpy as np
import pytest
from scipy.special import hyp0f1, logsumexp

import ctpr
from ctpr.decoding.matching import log_sphere_mean
from ctpr.decoding.methods.prediction.decoder import Readings
from ctpr.decoding.methods.soft.rounds import Unbinder
from ctpr.decoding.methods.solve import _System
from ctpr.decoding.model.confidence import Votes, tempered
from ctpr.decoding.search import Search, Tables
from ctpr.encoding.codebook import Codebooks

WORDS = [f"w{number}" for number in range(48)]


def encoded(words):
    """A search of the words' tensor, and their positions and symbols."""
    codec = ctpr.Codec.fit([WORDS], "sequence", 48, 64)
    books = Codebooks(codec.scheme)
    search = Search(codec.encode(words), books.current(), Tables(books), 1.0)
    positions, symbols = search.codebook.number(list(codec.structure.flatten(words)))
    return search, np.array(positions), np.array(symbols)


@pytest.mark.parametrize("length", [48, 150])
def test_the_mean_over_the_sphere_is_the_von_mises_fisher_normaliser(length):
    strengths = np.array([0, 1, 10, 40, 200.0])
    exact = np.log(hyp0f1(length / 2, strengths**2 / 4))
    assert log_sphere_mean(strengths, length) == pytest.approx(exact, rel=0.02)


def test_a_filler_is_looked_up_though_rounding_changed_a_sign():
    search, _, symbols = encoded(WORDS)
    fillers = search.fillers(symbols).copy()
    rows, least = np.arange(len(fillers)), np.abs(fillers).argmin(axis=1)
    fillers[rows, least] *= -1
    slight = np.abs(fillers[rows, least]) < 0.003
    matched, found = search.tables.matcher.look_up(fillers[slight])
    assert slight.sum() > 10 and found.all()
    assert np.array_equal(matched, symbols[slight])


def test_a_binding_that_was_not_solved_for_shows_at_full_strength():
    search, positions, symbols = encoded(WORDS)
    system = _System(search, 48, in_bulk=False)
    system.add(positions[:40])
    unbound = search.codebook.positions.roles(positions[40:]) @ system.residual
    assert np.vecdot(unbound, search.fillers(symbols[40:])).mean() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("count", [10, 40])  # fewer and more than half of the columns
def test_soft_unbinding_steers_round_the_positions_in_doubt(count):
    search, positions, symbols = encoded(WORDS[:count])
    fillers, variance = search.fillers(symbols), np.full(count, 1 / 48)
    unbinder = Unbinder(search.codebook, search.tensor, positions, 0 * fillers, variance)
    plain = search.codebook.unbind(search.tensor, search.codebook.positions.roles(positions))
    steered, _ = unbinder.read(positions, variance)
    assert np.linalg.norm(steered - fillers) < np.linalg.norm(plain - fillers) / 4


def test_a_reading_is_normalised_by_a_symbol_drawn_at_random():
    search, positions, _ = encoded(WORDS[:5])
    reading = Readings(search, Votes(search, None)).read(positions[:4], np.ones(4))
    grammar, (symbols, _) = search.lexicon.grammar, search.codebook.symbols.seen
    prior = grammar.frequency[grammar.class_of[symbols]] * np.exp(grammar.log_within[symbols])
    scores = reading.scaled @ search.fillers(symbols).T
    assert reading.log_norm == pytest.approx(logsumexp(scores, axis=1, b=prior), abs=0.01)


def test_tempering_shrinks_good_odds_and_leaves_bad_ones():
    assert tempered(np.array([0, 0.2, 0.5, 32 / 33, 1])) == pytest.approx([0, 0.2, 0.5, 0.8, 1])
