"""For each shape of tensor, the largest trees up to which mean F1 is at least 0.99."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ctpr._util import batches, counted
from ctpr.codec import Codec
from ctpr.experiments.intervals import Estimate, mean_share
from ctpr.experiments.paper.common import Claim, Finding, Setting
from ctpr.experiments.paper.corpora import BIN_ENDS, Treebank
from ctpr.jobs.roundtrip import roundtrip
from ctpr.reporting.plotting import figure

_TARGET = 0.99
_DECODERS = ("breadth-first", "auto")
_EFFORT = 0.25


def _largest(codec: Codec, treebank: Treebank, decoder: str) -> Estimate:
    """The size up to which every bin's mean F1, and the edges of its interval, reach the target."""
    reached, still = [0, 0, 0], [True, True, True]
    for end, reservoir in treebank.bins.items():
        scores: list[float] = []
        for batch in batches(reservoir.kept, 6):
            scores += [outcome.f1 for outcome in roundtrip(codec, batch, decoder, _EFFORT)]
            # Stop once the bin has failed, even if all the rest of it were perfect.
            if mean_share(scores + [1.0] * (len(reservoir.kept) - len(scores))).high < _TARGET:
                return Estimate(*reached)
        still = [ok and f1 >= _TARGET for ok, f1 in zip(still, mean_share(scores), strict=True)]
        reached = [end if ok else size for ok, size in zip(still, reached, strict=True)]
    return Estimate(*reached)


def _f1_under_150(codec: Codec, treebank: Treebank, decoder: str) -> Estimate | None:
    """Over all the trees of that size, from the samples of their bins."""
    bins = [reservoir for end, reservoir in treebank.bins.items() if end < 150]
    if not bins:
        return None
    weights = np.array([reservoir.offered for reservoir in bins]) / sum(r.offered for r in bins)
    scores = [[outcome.f1 for outcome in roundtrip(codec, r.kept, decoder)] for r in bins]
    mean = float(weights @ [np.mean(each) for each in scores])
    margin = 1.96 * float(np.sqrt(weights**2 @ [np.var(each) / len(each) for each in scores]))
    return Estimate(mean, mean - margin, min(mean + margin, 1))


def run(setting: Setting, picture: Path, treebank: Treebank) -> Finding:
    if not treebank.bins:
        return Finding(f"no tree has {BIN_ENDS[-1]} nodes or fewer.", [], [])
    filler_dims = setting.pick((25, 150), (12, 25, 50, 100, 150))
    role_dims = setting.pick((25, 200), (25, 50, 100, 200))
    sizes: dict[str, dict[tuple[int, int], Estimate]] = {decoder: {} for decoder in _DECODERS}
    for d in filler_dims:
        for n in role_dims:
            codec = Codec(
                attrs.evolve(treebank.scheme, filler_dim=d, role_dim=n, salt=str(setting.seed))
            )
            for decoder in _DECODERS:
                sizes[decoder][d, n] = _largest(codec, treebank, decoder)
    ceiling = max(treebank.bins)
    _draw(picture, sizes, filler_dims, role_dims, ceiling)
    claims = []
    if f1 := _f1_under_150(codec, treebank, _DECODERS[0]):  # the last shape is the paper's
        claims.append(
            Claim("At 150×200, F1 ≥ 0.99 under 150 nodes", f"{f1:.4f}", f1.high >= _TARGET)
        )
    for decoder in _DECODERS:
        widest = {n: sizes[decoder][150, n] for n in role_dims}
        gammas = {n: Estimate(*(k / n for k in size)) for n, size in widest.items()}
        measured = "; ".join(
            f"n = {n}: " + (f"at least {g.value:.2f}" if widest[n].value == ceiling else f"{g:.2f}")
            for n, g in gammas.items()
        )
        testable = [g for n, g in gammas.items() if widest[n].high < ceiling]
        if decoder == "auto":
            claims.append(Claim("(ctpr's own decoder)", f"γ with `auto`: {measured}", None))
        else:
            agrees = all(g.high >= 0.69 and g.low <= 1 for g in testable) if testable else None
            claims.append(
                Claim(
                    "With enough filler dimensions, γ is 0.69 to 1", f"at 150: {measured}", agrees
                )
            )
    return Finding(
        f"Up to {setting.pick(12, 100)} trees from each of "
        f"{counted(len(treebank.bins), 'bin')} of size, "
        f"up to {ceiling} nodes, with all {len(treebank.scheme.vocabulary):,} labels and effort "
        f"{_EFFORT}. Sizes are the upper ends of bins, and γ is that size over the role dimension.",
        claims,
        [
            {
                "decoder": decoder,
                "filler_dim": d,
                "role_dim": n,
                **size.columns("nodes"),
                "gamma": size.value / n,
            }
            for decoder, grid in sizes.items()
            for (d, n), size in grid.items()
        ],
    )


def _draw(picture: Path, sizes: Any, filler_dims: Any, role_dims: Any, ceiling: int) -> None:
    with figure(picture, (10, 4.4), 2, sharey=True) as panels:
        for axes, (decoder, grid) in zip(panels, sizes.items(), strict=True):
            nodes = np.array([[grid[d, n].value for n in role_dims] for d in filler_dims])
            image = axes.imshow(
                nodes, cmap="cividis", vmin=0, vmax=ceiling, origin="lower", aspect="auto"
            )
            for (row, column), size in np.ndenumerate(nodes):
                sign = "≥ " * bool(size == ceiling)
                text = f"{sign}{size}\nγ {sign}{size / role_dims[column]:.2f}"
                colour = "black" if size > ceiling / 2 else "white"
                axes.text(column, row, text, ha="center", va="center", color=colour)
            axes.set_xticks(range(len(role_dims)), role_dims)
            axes.set_yticks(range(len(filler_dims)), filler_dims)
            axes.set(xlabel="role dimension", title=decoder)
        panels[0].set_ylabel("filler dimension")
        panels[0].figure.colorbar(image, ax=panels, label="nodes up to which mean F1 ≥ 0.99")
