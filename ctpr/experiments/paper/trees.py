"""Experiments on a treebank: the largest trees that decode, and what recursive roles would need."""

import bisect
import itertools
import math
import os
import random
from collections import Counter, defaultdict
from decimal import Decimal
from typing import Any, NamedTuple

import attrs
import numpy as np

from ctpr._util import batches, counted
from ctpr.codec import Codec
from ctpr.encoding.fitting import Census, learn
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import bindings, flatten
from ctpr.experiments.intervals import Estimate, mean_share, proportion
from ctpr.experiments.paper.section import Section, Setting, Unsuited
from ctpr.experiments.sampling import Reservoir
from ctpr.io.files import read
from ctpr.jobs.roundtrip import roundtrip
from ctpr.plugin.registry import resolve
from ctpr.reporting.plotting import figure

_BIN_ENDS = (5, 10, 15, 20, 30, 40, 50, 60, 80, 100, 124, 149, 183, 225, 300)
_IN_A_BIN = (12, 100)  # quick, and full
_EFFORT = 0.25
_MAX_RECURSIVE_DIM = 5000

# The paper's own figures.
_TARGET_F1, _MAX_NODES, _MASC_DIM = 0.99, 183, 8.6e57


class Treebank(NamedTuple):
    scheme: Scheme
    bins: dict[int, Reservoir]
    """Trees by the largest size in their bin."""
    shapes: Counter[tuple[int, int]]
    """Of the trees that are no larger than the paper's: how many have each branching and depth."""


def load_treebank(trees: Any, setting: Setting) -> Treebank:
    blank, census, chance = Scheme.choose(structure="tree"), Census(), random.Random(setting.seed)
    bins = {end: Reservoir(setting.pick(*_IN_A_BIN), chance) for end in _BIN_ENDS}
    shapes: Counter[tuple[int, int]] = Counter()
    for tree in read(trees) if isinstance(trees, str | os.PathLike) else trees:
        census.add(blank, symbols := flatten(blank.structure, tree))
        if len(symbols) <= _BIN_ENDS[-1]:
            bins[_BIN_ENDS[bisect.bisect_left(_BIN_ENDS, len(symbols))]].offer(tree)
        if len(symbols) <= _MAX_NODES:
            shapes[_shape_of(blank, symbols)] += 1
    return Treebank(learn(blank, census), {end: b for end, b in bins.items() if b.kept}, shapes)


def largest_trees(setting: Setting, section: Section, treebank: Treebank) -> None:
    """For each shape of tensor, the size up to which mean F1 is at least 0.99."""
    if not treebank.bins:
        raise Unsuited(f"no tree has {_BIN_ENDS[-1]} nodes or fewer")
    filler_dims = setting.pick((25, 150), (12, 25, 50, 100, 150))
    role_dims = setting.pick((25, 200), (25, 50, 100, 200))
    scheme, ceiling = attrs.evolve(treebank.scheme, salt=str(setting.seed)), max(treebank.bins)
    sizes: dict[str, dict[tuple[int, int], Estimate]] = {"breadth-first": {}, "auto": {}}
    for d, n in itertools.product(filler_dims, role_dims):
        codec = Codec(attrs.evolve(scheme, filler_dim=d, role_dim=n))
        for decoder, grid in sizes.items():
            grid[d, n] = _largest(codec, treebank, decoder)
    if f1 := _f1_under_150(codec, treebank):  # the last shape is the paper's
        section.claim("At 150×200, F1 ≥ 0.99 under 150 nodes", f"{f1:.4f}", f1.high >= _TARGET_F1)
    with figure(section.picture, (10, 4.4), 2, sharey=True) as panels:
        for axes, (decoder, grid) in zip(panels, sizes.items(), strict=True):
            for (d, n), k in grid.items():
                section.record(decoder=decoder, filler_dim=d, role_dim=n, nodes=k, gamma=k[0] / n)
            _claim_gamma(section, decoder, {n: grid[150, n] for n in role_dims}, ceiling)
            image = _draw_grid(axes, grid, filler_dims, role_dims, ceiling)
            axes.set(xlabel="role dimension", title=decoder)
        panels[0].set_ylabel("filler dimension")
        panels[0].figure.colorbar(image, ax=panels, label="nodes up to which mean F1 ≥ 0.99")
    section.method = (
        f"Up to {setting.pick(*_IN_A_BIN)} trees from each of {counted(len(treebank.bins), 'bin')} "
        f"of size, up to {ceiling} nodes, with all {len(scheme.vocabulary):,} labels and effort "
        f"{_EFFORT}. Sizes are the upper ends of bins, and γ is that size over the role dimension."
    )


def _largest(codec: Codec, treebank: Treebank, decoder: str) -> Estimate:
    """The size up to which every bin's mean F1, and the edges of its interval, reach the target."""
    reached, still = [0, 0, 0], [True, True, True]
    for end, reservoir in treebank.bins.items():
        scores: list[float] = []
        for batch in batches(reservoir.kept, 6):
            scores += [outcome.f1 for outcome in roundtrip(codec, batch, decoder, _EFFORT)]
            # Stop once the bin has failed, even if all the rest of it were perfect.
            if mean_share(scores + [1.0] * (len(reservoir.kept) - len(scores))).high < _TARGET_F1:
                return Estimate(*reached)
        still = [ok and f1 >= _TARGET_F1 for ok, f1 in zip(still, mean_share(scores), strict=True)]
        reached = [end if ok else size for ok, size in zip(still, reached, strict=True)]
    return Estimate(*reached)


def _f1_under_150(codec: Codec, treebank: Treebank) -> Estimate | None:
    """Of the paper's decoder, over all the trees of that size, from the samples of their bins."""
    bins = [reservoir for end, reservoir in treebank.bins.items() if end < 150]
    if not bins:
        return None
    weights = np.array([reservoir.offered for reservoir in bins]) / sum(r.offered for r in bins)
    scores = [[outcome.f1 for outcome in roundtrip(codec, r.kept, "breadth-first")] for r in bins]
    mean = float(weights @ [np.mean(each) for each in scores])
    margin = 1.96 * float(np.sqrt(weights**2 @ [np.var(each) / len(each) for each in scores]))
    return Estimate(mean, mean - margin, min(mean + margin, 1))


def _claim_gamma(section: Section, decoder: str, sizes: dict[int, Estimate], ceiling: int) -> None:
    """From the size at each role dimension. One that reaches the last bin is only a lower bound."""
    gammas = {n: Estimate(*(k / n for k in size)) for n, size in sizes.items()}
    measured = "; ".join(
        f"n = {n}: " + (f"at least {g.value:.2f}" if sizes[n].value == ceiling else f"{g:.2f}")
        for n, g in gammas.items()
    )
    if decoder == "auto":
        section.claim("(ctpr's own decoder)", f"γ with `auto`: {measured}", None)
        return
    testable = [g for n, g in gammas.items() if sizes[n].high < ceiling]
    agrees = all(g.high >= 0.69 and g.low <= 1 for g in testable) if testable else None
    section.claim("With enough filler dimensions, γ is 0.69 to 1", f"at 150: {measured}", agrees)


def _draw_grid(axes: Any, grid: Any, filler_dims: Any, role_dims: Any, ceiling: int) -> Any:
    nodes = np.array([[grid[d, n].value for n in role_dims] for d in filler_dims])
    image = axes.imshow(nodes, cmap="cividis", vmin=0, vmax=ceiling, origin="lower", aspect="auto")
    for (row, column), size in np.ndenumerate(nodes):
        sign = "≥ " if size == ceiling else ""
        text = f"{sign}{size}\nγ {sign}{size / role_dims[column]:.2f}"
        colour = "black" if size > ceiling / 2 else "white"
        axes.text(column, row, text, ha="center", va="center", color=colour)
    axes.set_xticks(range(len(role_dims)), role_dims)
    axes.set_yticks(range(len(filler_dims)), filler_dims)
    return image


def recursive_roles(_: Setting, section: Section, treebank: Treebank) -> None:
    """Smolensky's (1990) roles invert exactly, and grow exponentially with depth."""
    if not treebank.shapes:
        raise Unsuited(f"no tree has {_MAX_NODES} nodes or fewer")
    if exact := _come_back(treebank):
        measured = f"{proportion(sum(exact), len(exact)):.3f} of {counted(len(exact), 'tree')}"
        section.claim("Recursive roles invert exactly", measured, all(exact))
    branching, deepest = map(max, zip(*treebank.shapes, strict=True))
    needed, total, logs = dimensions(branching, deepest), treebank.shapes.total(), []
    measured = f"{Decimal(needed):.1e}, the sum of {branching}^i for i from 0 to {deepest}"
    agrees = abs(math.log(needed) - math.log(_MASC_DIM)) < 0.01
    section.claim("MASC would need 8.6e57 dimensions", measured, agrees)
    for depth in range(deepest + 1):
        shallow = {shape: n for shape, n in treebank.shapes.items() if shape[1] <= depth}
        share, widest = sum(shallow.values()) / total, max((b for b, _ in shallow), default=1)
        logs.append(math.log10(dimensions(widest, depth)))
        section.record(depth=depth, share_of_trees=share, branching=widest, log10_role_dim=logs[-1])
    with figure(section.picture) as axes:
        axes.plot(logs, "o-", markersize=3.5, label="recursive roles")
        axes.plot([0, deepest], [math.log10(200)] * 2, "--", label="cryptographic roles (200)")
        axes.set(xlabel="depth of the deepest tree", ylabel="log₁₀ of the role dimension")
        axes.set_title("Dimensions needed")
        axes.legend()
    section.method = (
        f"Sampled trees that need at most {_MAX_RECURSIVE_DIM:,} dimensions are encoded and "
        f"decoded. The dimensions are for the {counted(total, 'tree')} of up to {_MAX_NODES} "
        "nodes, as in the paper."
    )


def dimensions(branching: int, depth: int) -> int:
    """Each depth has a space of its own, and the role space is their direct sum."""
    return sum(branching**level for level in range(depth + 1))


def _come_back(treebank: Treebank) -> list[bool]:
    """For each sampled tree whose roles are small enough, whether it is decoded exactly."""
    scheme, outcomes = treebank.scheme, []
    by_branching: dict[int, list[tuple[Any, int]]] = defaultdict(list)
    for tree in (tree for reservoir in treebank.bins.values() for tree in reservoir.kept):
        branching, depth = _shape_of(scheme, flatten(scheme.structure, tree))
        if dimensions(branching, depth) <= _MAX_RECURSIVE_DIM:
            by_branching[branching].append((tree, depth))
    for branching, group in by_branching.items():
        trees, depths = zip(*group, strict=True)
        roles = resolve("role_scheme", f"recursive:branching={branching}")
        role_dim = dimensions(branching, max(depths))
        codec = Codec(attrs.evolve(scheme, roles=roles, role_dim=role_dim))
        outcomes += [outcome.exact for outcome in roundtrip(codec, trees, "breadth-first", 1.0)]
    return outcomes


def _shape_of(scheme: Scheme, symbols: Any) -> tuple[int, int]:
    """A tree's branching, which is at least 1, and its depth."""
    paths = [path for path, _ in bindings(scheme.structure, symbols)]
    return max(path[-1] + 1 if path else 1 for path in paths), max(map(len, paths))
