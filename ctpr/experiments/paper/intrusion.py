"""Every other role is bound to one rival filler. docs/paper.md derives the bound."""

from pathlib import Path

import numpy as np
from scipy import stats

from ctpr._util import counted
from ctpr.experiments.intervals import mean_share
from ctpr.experiments.paper.common import Claim, Finding, Setting, plot_band, unbound
from ctpr.reporting.plotting import figure, log_scale

_ROLE_DIMS = range(50, 701, 50)
_INTRUDERS = (90, 250)
_FILLER_DIM, _PROBES = 8, 1000


def bound(role_dim: int, intruders: int) -> float:
    ratio = role_dim / intruders
    return float(np.exp(-ratio / 2) / np.sqrt(2 * np.pi * ratio))


def _errors(setting: Setting, dim: int, trial: int) -> list[float]:
    own, rival = setting.hashed(2, _FILLER_DIM, f"fillers/{trial}")
    roles = setting.hashed(_PROBES + max(_INTRUDERS), dim, f"{dim}/{trial}")
    probes, others = roles[:_PROBES], roles[_PROBES:]
    # Binding is linear, so each probe gives its own filler plus what the intruders leave there.
    found = [own + unbound(np.tile(rival, (k, 1)), others[:k], probes) for k in _INTRUDERS]
    return [float(np.mean(each @ rival > each @ own)) for each in found]


def run(setting: Setting, picture: Path) -> Finding:
    trials = setting.pick(8, 100)
    errors = np.array([[_errors(setting, dim, t) for t in range(trials)] for dim in _ROLE_DIMS])
    rows, claims = [], []
    with figure(picture) as axes:
        for index, k in enumerate(_INTRUDERS):
            curve = [mean_share(each) for each in errors[:, :, index]]
            bounds = [bound(dim, k) for dim in _ROLE_DIMS]
            plot_band(axes, _ROLE_DIMS, curve, counted(k, "intruder"), "os"[index] + "-")
            axes.plot(_ROLE_DIMS, bounds, "--", color=axes.lines[-1].get_color(), label="its bound")
            rows += [
                {
                    "intruders": k,
                    "role_dim": dim,
                    **e.columns("error"),
                    "bound": b,
                    "normal_tail": float(stats.norm.sf(np.sqrt(dim / k))),
                }
                for dim, e, b in zip(_ROLE_DIMS, curve, bounds, strict=True)
            ]
            below = sum(e.low <= b for e, b in zip(curve, bounds, strict=True))
            at = _ROLE_DIMS.index(500)
            measured = (
                f"k = {k}: within the bound at {below} of {len(curve)} dimensions; "
                f"at n = 500, {curve[at]:.4f} against {bounds[at]:.4f}"
            )
            claims.append(Claim("Error falls exponentially with n", measured, below == len(curve)))
        log_scale(axes)
        axes.set(
            xlabel="role dimension", ylabel="share of bindings misread", title="Maximal intrusion"
        )
        axes.legend()
    method = f"{trials} trials of {_PROBES:,} roles each. The bound is exp(−n/2k) / √(2πn/k)."
    return Finding(method, claims, rows)
