from collections import defaultdict
from pathlib import Path

import numpy as np

from ctpr._util import counted
from ctpr.experiments.intervals import crossing, mean_share
from ctpr.experiments.paper.common import (
    ONE_PERCENT,
    Finding,
    Setting,
    error_rate,
    gamma_claim,
    mark_one_percent,
    plot_band,
)
from ctpr.experiments.paper.corpora import Sentences
from ctpr.reporting.plotting import figure

_ROLE_DIMS = (25, 50, 100)  # the authors' notebook has the last two; the first lets γ reach 2
_MAX_LENGTH, _BIN = 50, 5


def run(setting: Setting, picture: Path, text: Sentences) -> Finding:
    usable = [sentence for sentence in text.sentences if 0 < len(sentence) <= _MAX_LENGTH]
    if not usable:
        return Finding(f"no sentence has 1 to {_MAX_LENGTH} words with vectors.", [], [])
    bins: dict[int, list[int]] = defaultdict(list)
    for index in np.random.default_rng(setting.seed).permutation(len(usable)).tolist():
        if len(members := bins[(len(usable[index]) - 1) // _BIN]) < setting.pick(60, 1000):
            members.append(index)
    groups = [bins[key] for key in sorted(bins)]
    lengths = [float(np.mean([len(usable[index]) for index in group])) for group in groups]

    def error(index: int, dim: int) -> float:
        return error_rate(
            text.fillers, usable[index], setting.hashed(len(usable[index]), dim, index)
        )

    rows, claims = [], []
    with figure(picture) as axes:
        for dim, marker in zip(_ROLE_DIMS, "os^", strict=True):
            curve = [mean_share([error(index, dim) for index in group]) for group in groups]
            plot_band(axes, lengths, curve, f"role dimension {dim}", f"{marker}-")
            loads = [length / dim for length in lengths]
            claims.append(gamma_claim(crossing(loads, curve, ONE_PERCENT), f"n = {dim}", loads))
            rows += [
                {
                    "role_dim": dim,
                    "mean_length": length,
                    "sentences": len(group),
                    **e.columns("error"),
                }
                for length, group, e in zip(lengths, groups, curve, strict=True)
            ]
        axes.set(xlabel="words in the sentence", title="Sentence TPRs with pretrained fillers")
        mark_one_percent(axes)
    dim = text.fillers.shape[1]
    kind = "GloVe vectors" if "glove" in text.source.lower() else "vectors given"
    stand_in = (
        ""
        if "googlenews" in text.source.lower()
        else f" The {kind} ({dim} dimensions) stand in for the paper's 300-dimensional "
        "GoogleNews vectors, which --vectors also takes."
    )
    return Finding(
        f"{counted(sum(map(len, groups)), 'sentence')} of up to {_MAX_LENGTH} words, "
        "each with fresh roles. "
        f"Words with no vector ({1 - text.coverage:.0%} of tokens) are left out, and each word is "
        f"read as the nearest of {len(text.fillers):,}.{stand_in}",
        claims,
        rows,
    )
