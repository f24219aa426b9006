"""Smolensky's (1990) recursive roles: they invert exactly, and grow exponentially with depth."""

import math
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any

import attrs

from ctpr._util import counted
from ctpr.codec import Codec
from ctpr.encoding.symbols import flatten
from ctpr.experiments.intervals import proportion
from ctpr.experiments.paper.common import Claim, Finding, Setting
from ctpr.experiments.paper.corpora import PAPER_MAX_NODES, Treebank, shape_of
from ctpr.jobs.roundtrip import roundtrip
from ctpr.plugin.registry import resolve
from ctpr.reporting.plotting import figure

_MAX_DIM = 5000
_PAPER_DIM = 8.6e57


def dimensions(branching: int, depth: int) -> int:
    """Each depth has a space of its own, and the role space is their direct sum."""
    return sum(branching**level for level in range(depth + 1))


def _come_back(treebank: Treebank) -> list[bool]:
    """For each sampled tree whose roles are small enough, whether it is decoded exactly."""
    scheme, outcomes = treebank.scheme, []
    by_branching: dict[int, list[tuple[Any, int]]] = defaultdict(list)
    for tree in (tree for reservoir in treebank.bins.values() for tree in reservoir.kept):
        branching, depth = shape_of(scheme, flatten(scheme.structure, tree))
        if dimensions(branching, depth) <= _MAX_DIM:
            by_branching[max(branching, 1)].append((tree, depth))
    for branching, group in by_branching.items():
        trees, depths = zip(*group, strict=True)
        roles = resolve("role_scheme", f"recursive:branching={branching}")
        role_dim = dimensions(branching, max(depths))
        codec = Codec(attrs.evolve(scheme, roles=roles, role_dim=role_dim))
        outcomes += [outcome.exact for outcome in roundtrip(codec, trees, "breadth-first", 1.0)]
    return outcomes


def run(setting: Setting, picture: Path, treebank: Treebank) -> Finding:
    if not treebank.shapes:
        return Finding(f"no tree has {PAPER_MAX_NODES} nodes or fewer.", [], [])
    outcomes = _come_back(treebank)
    branching, deepest = map(max, zip(*treebank.shapes, strict=True))
    total, rows = treebank.shapes.total(), []
    for depth in range(deepest + 1):
        shallow = {shape: n for shape, n in treebank.shapes.items() if shape[1] <= depth}
        widest = max((shape[0] for shape in shallow), default=1)
        rows.append(
            {
                "depth": depth,
                "share_of_trees": sum(shallow.values()) / total,
                "branching": widest,
                "log10_role_dim": math.log10(dimensions(widest, depth)),
            }
        )
    with figure(picture) as axes:
        axes.plot(
            [row["log10_role_dim"] for row in rows], "o-", markersize=3.5, label="recursive roles"
        )
        axes.plot([0, deepest], [math.log10(200)] * 2, "--", label="cryptographic roles (200)")
        axes.set(
            xlabel="depth of the deepest tree",
            ylabel="log₁₀ of the role dimension",
            title="Dimensions needed",
        )
        axes.legend()
    needed = dimensions(branching, deepest)
    measured = f"{Decimal(needed):.1e}, the sum of {branching}^i for i from 0 to {deepest}"
    claims = [
        Claim(
            "MASC would need 8.6e57 dimensions",
            measured,
            abs(math.log(needed) - math.log(_PAPER_DIM)) < 0.01,
        )
    ]
    if outcomes:
        share = proportion(sum(outcomes), len(outcomes))
        claims.insert(
            0,
            Claim(
                "Recursive roles invert exactly",
                f"{share:.3f} of {counted(len(outcomes), 'tree')}",
                all(outcomes),
            ),
        )
    method = (
        f"Sampled trees that need at most {_MAX_DIM:,} dimensions are encoded and decoded. The "
        f"dimensions are for the {counted(total, 'tree')} of up to "
        f"{PAPER_MAX_NODES} nodes, as in the paper."
    )
    return Finding(method, claims, rows)
