"""How well plain unbinding reads a filler. γ is the bindings per role dimension at 1% error."""

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from ctpr._util import counted
from ctpr.codec import Codec
from ctpr.encoding.pipeline import embed
from ctpr.encoding.symbols import flatten
from ctpr.errors import InputError
from ctpr.experiments.intervals import Estimate, crossing, mean_share, proportion
from ctpr.experiments.paper.section import Section, Setting, Unsuited
from ctpr.interfaces import Array
from ctpr.io.files import read
from ctpr.io.sources import PathLike
from ctpr.plugin.registry import resolve
from ctpr.reporting.plotting import figure, log_scale

_ONE_PERCENT = 0.01

# For random TPRs, the settings of the authors' notebook.
_ROLE_DIM, _FILLER_DIM, _FILLERS = 500, 200, 50
_BINDINGS = range(250, 1501, 50)
_LOADS = [count / _ROLE_DIM for count in _BINDINGS]
_METHOD = f"Role dimension {_ROLE_DIM}, filler dimension {_FILLER_DIM}, {_FILLERS} fillers"
_TRIALS = (12, 200)  # quick, and full

_SENTENCE_DIMS = (25, 50, 100)  # the notebook has the last two; the first lets γ reach 2
_MAX_LENGTH, _BIN = 50, 5

_INTRUSION_DIMS, _INTRUDERS, _PROBES = range(50, 701, 50), (90, 250), 1000


class Sentences(NamedTuple):
    fillers: Array
    sentences: list[Array]
    """As rows of `fillers`, without the words that have no vector."""
    coverage: float
    source: str


def load_sentences(sentences: PathLike, vectors: PathLike) -> Sentences:
    text = list(read(sentences, "tokens:skip_blank"))
    codec = Codec.fit(text, "sequence", vectors=vectors)
    rows = {word: row for row, word in enumerate(sorted(codec.vocabulary.vectors))}
    if not rows:
        raise InputError("it has no vector for any word of the sentences", path=str(vectors))
    kept = [np.array([rows[word] for word in line if word in rows]) for line in text]
    fillers = np.array([codec.filler(word) for word in rows])
    return Sentences(fillers, kept, sum(map(len, kept)) / sum(map(len, text)), Path(vectors).name)


def orthogonal_roles(setting: Setting, section: Section) -> None:
    dim, random, exact = 64, np.random.default_rng(setting.seed), []
    words, lengths = [f"w{index}" for index in range(dim)], range(1, dim)
    with figure(section.picture) as axes:
        for kind in ("orthogonal", "hashed"):
            codec = Codec.fit([words], "sequence", dim, dim, roles=kind, salt=setting.seed)
            roles = np.array([codec.role(position) for position in range(dim)])
            errors, unused = [], []
            for length in lengths:
                value = random.choice(words, length).tolist()
                fillers = np.array([codec.filler(*s) for s in flatten(codec.structure, value)])
                found = _unbound(fillers, roles[:length], roles)
                errors.append(float(np.linalg.norm(found[:length] - fillers, axis=1).max()))
                unused.append(float(np.linalg.norm(found[length:], axis=1).max()))
                section.record(roles=kind, bindings=length, error=errors[-1], unused=unused[-1])
                if kind == "orthogonal":
                    exact.append(codec.decode(codec.encode(value), "breadth-first").value == value)
            axes.plot(lengths, errors, "-", label=f"{kind}: error at a used role")
            axes.plot(lengths, unused, "--", label=f"{kind}: an unused role")
        axes.set(xlabel="bindings", ylabel="largest norm", title=f"Unbinding at {dim}×{dim}")
        axes.legend()
    ours = [(row["error"], row["unused"]) for row in section.rows if row["roles"] == "orthogonal"]
    error, norm = np.max(ours, axis=0)
    measured = f"largest error {error:.1g}; share decoded {proportion(sum(exact), len(exact)):.2f}"
    section.claim("Unbinding is exact", measured, error < 1e-6 and all(exact))
    section.claim("An unused role gives zero", f"largest norm {norm:.1g}", norm < 1e-6)
    section.method = (
        f'Random sequences of 1 to {dim - 1} tokens at {dim}×{dim}, with `roles="orthogonal"`.'
    )


def random_roles(setting: Setting, section: Section) -> None:
    curve = _random_curve(setting, "random")
    for count, load, error in zip(_BINDINGS, _LOADS, curve, strict=True):
        section.record(bindings=count, load=load, error=error)
    gamma, at_two = _claim_gamma(section, "random roles", _LOADS, curve), curve[_LOADS.index(2)]
    section.claim("Error is below 1% at that γ", f"{at_two:.2%}", at_two.low < _ONE_PERCENT)
    with figure(section.picture) as axes:
        _plot_band(axes, _LOADS, curve, "measured", "o-")
        axes.axvline(2, color="0.4", linestyle="--", label="the paper's γ")
        _label_errors(axes, "bindings ÷ role dimension", f"Fully random TPRs: γ = {gamma:.2f}")
    trials = setting.pick(*_TRIALS)
    section.method = f"{_METHOD}, {trials} trials. γ is bindings per role dimension at 1% error."


def sentence_tprs(setting: Setting, section: Section, text: Sentences) -> None:
    usable = [sentence for sentence in text.sentences if 0 < len(sentence) <= _MAX_LENGTH]
    if not usable:
        raise Unsuited(f"no sentence has 1 to {_MAX_LENGTH} words with vectors")
    bins: dict[int, list[int]] = defaultdict(list)
    for index in np.random.default_rng(setting.seed).permutation(len(usable)).tolist():
        bins[(len(usable[index]) - 1) // _BIN].append(index)
    groups = [bins[key][: setting.pick(60, 1000)] for key in sorted(bins)]
    lengths = [float(np.mean([len(usable[index]) for index in group])) for group in groups]

    def error_of(index: int, dim: int) -> float:
        roles = _hashed(setting, len(usable[index]), dim, index)
        return _error_rate(text.fillers, usable[index], roles)

    with figure(section.picture) as axes:
        for dim, marker in zip(_SENTENCE_DIMS, "os^", strict=True):
            curve = [mean_share([error_of(index, dim) for index in group]) for group in groups]
            _plot_band(axes, lengths, curve, f"role dimension {dim}", f"{marker}-")
            _claim_gamma(section, f"n = {dim}", [length / dim for length in lengths], curve)
            for length, group, error in zip(lengths, groups, curve, strict=True):
                section.record(role_dim=dim, mean_length=length, sentences=len(group), error=error)
        _label_errors(axes, "words in the sentence", "Sentence TPRs with pretrained fillers")
    section.method = (
        f"{counted(sum(map(len, groups)), 'sentence')} of up to {_MAX_LENGTH} words, each with "
        f"fresh roles. Words with no vector ({1 - text.coverage:.0%} of tokens) are left out, and "
        f"each word is read as the nearest of {len(text.fillers):,}."
    )
    if "googlenews" not in text.source.lower():
        kind = "GloVe vectors" if "glove" in text.source.lower() else "vectors given"
        section.method += (
            f" The {kind} ({text.fillers.shape[1]} dimensions) stand in for the paper's "
            "300-dimensional GoogleNews vectors, which --vectors also takes."
        )


def maximal_intrusion(setting: Setting, section: Section) -> None:
    """Every other role is bound to one rival filler. docs/paper.md derives the bound."""
    trials, dims = setting.pick(8, 100), _INTRUSION_DIMS
    errors = np.array([[_intrusion_errors(setting, n, t) for t in range(trials)] for n in dims])
    with figure(section.picture) as axes:
        for index, k in enumerate(_INTRUDERS):
            curve = [mean_share(each) for each in errors[:, :, index]]
            bounds = [math.exp(-n / k / 2) / math.sqrt(2 * math.pi * n / k) for n in dims]
            _plot_band(axes, dims, curve, counted(k, "intruder"), "os"[index] + "-")
            axes.plot(dims, bounds, "--", color=axes.lines[-1].get_color(), label="its bound")
            below, at = 0, dims.index(500)
            for n, error, bound in zip(dims, curve, bounds, strict=True):
                tail = float(stats.norm.sf(math.sqrt(n / k)))
                section.record(intruders=k, role_dim=n, error=error, bound=bound, normal_tail=tail)
                below += error.low <= bound
            measured = (
                f"k = {k}: within the bound at {below} of {len(dims)} dimensions; "
                f"at n = 500, {curve[at]:.4f} against {bounds[at]:.4f}"
            )
            section.claim("Error falls exponentially with n", measured, below == len(dims))
        log_scale(axes)
        _label_errors(axes, "role dimension", "Maximal intrusion", mark_one_percent=False)
    section.method = (
        f"{trials} trials of {_PROBES:,} roles each. The bound is exp(−n/2k) / √(2πn/k)."
    )


def cryptographic_roles(setting: Setting, section: Section) -> None:
    pairs, edges = setting.pick(5000, 50000), np.linspace(-4, 4, 41)
    products, gammas = [], []
    with figure(section.picture, (10, 4), 2) as (left, right):
        for kind, style in [("random", "o-"), ("cryptographic", "s--")]:
            roles = _roles(setting, kind, 2 * pairs, setting.pick(*_TRIALS))
            # Disjoint pairs, so that the products are independent.
            products.append(np.einsum("kn,kn->k", roles[0::2], roles[1::2]) * np.sqrt(_ROLE_DIM))
            density = np.histogram(products[-1], edges, density=True)[0]
            left.stairs(density, edges, label=kind, linestyle=style[1:], linewidth=1.5)
            for x, y in zip((edges[1:] + edges[:-1]) / 2, density, strict=True):
                section.record(roles=kind, quantity="density", x=x, y=y, y_low=None, y_high=None)
            curve = _random_curve(setting, kind)
            _plot_band(right, _LOADS, curve, kind, style)
            for load, error in zip(_LOADS, curve, strict=True):
                section.record(roles=kind, quantity="error", x=load, y=error)
            gammas.append(crossing(_LOADS, curve, _ONE_PERCENT))
        left.set(xlabel="dot product of two roles × √n", ylabel="density", title="Dot products")
        left.legend()
        _label_errors(right, "bindings ÷ role dimension", "Error")
    same, variance = stats.ks_2samp(*products).pvalue, float(np.var(products[1]))
    spread = Estimate(variance, *(variance * (1 + z * np.sqrt(2 / pairs)) for z in (-1.96, 1.96)))
    measured = f"n × variance of dot products {spread:.3f}; Kolmogorov-Smirnov p = {same:.2f}"
    section.claim("Hashed roles approximate random ones", measured, same > 0.01)
    ideal, hashed = gammas
    overlap = hashed.low <= ideal.high and ideal.low <= hashed.high
    measured = f"γ = {hashed:.2f}, against {ideal:.2f} for random roles"
    section.claim("They decode as well", measured, overlap)
    section.method = f"{_METHOD}; {pairs:,} pairs of roles of each kind."


@functools.lru_cache(maxsize=2)
def _random_curve(setting: Setting, kind: str) -> list[Estimate]:
    """The error at each number of bindings, with random fillers and this kind of role."""
    errors = np.zeros((setting.pick(*_TRIALS), len(_BINDINGS)))
    for trial in range(len(errors)):
        random = np.random.default_rng([setting.seed, trial, 0])
        fillers = _random_vectors(random, _FILLERS, _FILLER_DIM)
        chosen = random.integers(_FILLERS, size=_BINDINGS[-1])
        roles = _roles(setting, kind, _BINDINGS[-1], trial)
        errors[trial] = [_error_rate(fillers, chosen[:k], roles[:k]) for k in _BINDINGS]
    return [mean_share(column) for column in errors.T]


def _intrusion_errors(setting: Setting, dim: int, trial: int) -> list[float]:
    own, rival = _hashed(setting, 2, 8, f"fillers/{trial}")  # their dimension plays no part
    roles = _hashed(setting, _PROBES + max(_INTRUDERS), dim, f"{dim}/{trial}")
    probes, others = roles[:_PROBES], roles[_PROBES:]
    # Binding is linear, so each probe gives its own filler plus what the intruders leave there.
    found = [own + _unbound(np.tile(rival, (k, 1)), others[:k], probes) for k in _INTRUDERS]
    return [float(np.mean(each @ rival > each @ own)) for each in found]


def _roles(setting: Setting, kind: str, count: int, trial: int) -> Array:
    if kind == "random":
        return _random_vectors(np.random.default_rng([setting.seed, trial, 1]), count, _ROLE_DIM)
    return _hashed(setting, count, _ROLE_DIM, trial)


def _hashed(setting: Setting, count: int, dim: int, trial: object) -> Array:
    """Cryptographic vectors, independent from one trial to the next."""
    return embed(map(str, range(count)), dim, salt=f"{setting.seed}/{trial}")


def _random_vectors(random: np.random.Generator, count: int, dim: int) -> Array:
    draws = random.standard_normal((count, dim), np.float32)
    return draws / np.linalg.norm(draws, axis=1, keepdims=True)


def _unbound(fillers: Array, roles: Array, probes: Array) -> Array:
    """Bind fillers to roles, and unbind the probes."""
    binder = resolve("binder", "tensor")
    return binder.unbind(binder.bind(fillers, roles), probes)


def _error_rate(vocabulary: Array, chosen: Array, roles: Array) -> float:
    """The share of bindings whose unbinding is nearest to another filler."""
    nearest = (_unbound(vocabulary[chosen], roles, roles) @ vocabulary.T).argmax(axis=1)
    return float(np.mean(nearest != chosen))


def _claim_gamma(section: Section, where: str, loads: list[float], curve: list[Estimate]) -> float:
    """Set the curve's γ beside the paper's, and return it."""
    gamma = crossing(loads, curve, _ONE_PERCENT)
    if math.isinf(gamma.value):
        measured = f"error is below 1% as far as the data goes, so γ > {loads[-1]:.2f}"
        agrees = True if loads[-1] >= 2 else None
    elif gamma.value <= loads[0]:
        measured, agrees = f"error is above 1% from the start, so γ < {loads[0]:.2f}", False
    else:
        measured, agrees = f"γ = {gamma:.2f}", gamma.low <= 2 <= gamma.high
    section.claim("γ = 2", f"{where}: {measured}", agrees)
    return gamma.value


def _plot_band(axes: Any, xs: Sequence[float], ys: list[Estimate], label: str, style: str) -> None:
    values, lows, highs = zip(*ys, strict=True)
    [line] = axes.plot(xs, values, style, label=label, markersize=3.5)
    axes.fill_between(xs, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)


def _label_errors(axes: Any, xlabel: str, title: str, mark_one_percent: bool = True) -> None:
    if mark_one_percent:
        axes.axhline(_ONE_PERCENT, color="0.4", linestyle=":", label="1% error")
    axes.set(xlabel=xlabel, ylabel="share of bindings misread", title=title)
    axes.legend()
