"""How often the intervals of `ablate` hold the truth.

Each setting has one large table of scores, by salt and value, whose mean is the truth. A small
ablation is then a draw of some of its rows and columns.
"""

import itertools

import attrs
import numpy as np

from ctpr.experiments import ablate
from ctpr.experiments.ablation import schedule
from ctpr.experiments.ablation_results import estimate

DESIGNS = ((None, 50), (12, 12), (30, 30))  # salts and values; the first is the default
SIDE = 60  # salts, and values, in a decoded table


@attrs.frozen
class Weak:
    """Only 256 directions, so some salts give two common roles or labels the same one."""

    name = "weak"

    def byte_count(self, dim):
        return 1

    def sample(self, raw, dim):
        return np.random.default_rng(0).standard_normal((256, dim))[raw[:, 0]]


def decoded_tables():
    """The exact and F1 tables of short sequences, from shapes that are too small up to ample."""
    random = np.random.default_rng(0)
    values = [
        random.choice(list("abcdefghij"), random.integers(6, 11)).tolist() for _ in range(500)
    ]
    found = ablate(
        values,
        structure="sequence",
        sampler=["box-muller", Weak()],
        decoder="breadth-first",
        filler_dim=8,
        role_dim=[4, 20, 128],
        salts=SIDE,
        sample=SIDE,
    )
    for row in found.rows:
        print(f"  {row.components['sampler']}, 8×{row.role_dim}: {row.exact.value:.3f} exact")
    return [[row.scores[name] for row in found.rows] for name in ("exact", "f1")]


def synthetic_tables(random, side=400):
    """Crossed probit models, and salts or values that fail outright."""
    salts, values, own = (random.normal(size=size) for size in [(side, 1), side, (side, side)])
    spreads = [(0, 2), (2, 0), (1, 1)]
    latent = [(a * salts + b * values + own) / np.sqrt(a * a + b * b + 1) for a, b in spreads]
    tables = [each < level for each in latent for level in (-2, 0, 2)]
    for share in (0.02, 0.1, 0.25, 0.35):
        sound = np.tile(np.arange(side) >= share * side, (side, 1))
        tables += [sound, sound.T]
    return [table.astype(float) for table in tables]


def covered(random, design, draws, table, first=None):
    """The share of small ablations whose interval holds the mean, or the difference of means."""
    truth, hits = table.mean() - (0 if first is None else first.mean()), 0
    untried = np.where(schedule(*design), 0, np.nan)
    for _ in range(draws):
        cells = np.ix_(*map(random.choice, table.shape, untried.shape))
        _, low, high = estimate(table[cells] + untried, None if first is None else first[cells])
        hits += low <= truth <= high
    return hits / draws


def report(draws):
    random = np.random.default_rng(0)
    families = [*decoded_tables(), synthetic_tables(random)]
    for name, tables in zip(("exact", "F1", "synthetic"), families, strict=True):
        cases = {"means": [(table,) for table in tables], "differences": itertools.pairwise(tables)}
        for kind, group in cases.items():
            shares = [[covered(random, each, draws, *case) for each in DESIGNS] for case in group]
            worst = zip(DESIGNS, np.min(shares, axis=0), strict=True)
            shown = ", ".join(f"{share:.1%} at {s or 'default'}×{v}" for (s, v), share in worst)
            print(f"  {name}, {kind}, the worst of {len(shares)}: {shown}")
