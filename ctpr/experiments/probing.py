"""Asks which labeler's roles explain a network's vectors."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import stats

from ctpr._old_pickles import moved_from
from ctpr.arrays import to_numpy
from ctpr.encoding.arguments import iterate
from ctpr.encoding.scheme import Scheme
from ctpr.errors import CtprError, TensorError
from ctpr.experiments.decomposing import samples, tuning
from ctpr.experiments.decomposing.decomposition import decompose
from ctpr.experiments.decomposing.embeddings import (
    Targets,
    checked_embeddings,
    empty_like,
    opened,
    pretrained,
    rows_of,
    usable_rows,
)
from ctpr.experiments.decomposing.samples import BoundValues, Split
from ctpr.experiments.intervals import Estimate
from ctpr.experiments.probing_results import TIE, Probe, ProbeRow
from ctpr.interfaces import Array
from ctpr.jobs.selection import Selection
from ctpr.plugin.registry import resolve
from ctpr.plugin.settings import full_name

__getattr__ = moved_from(__name__)

_RARE = 2  # occurrences in training, under which a label or role says little about itself


def probe(
    values: Iterable[Any],
    embeddings: Any,
    *,
    labeler: Any = None,
    structure: Any = "tree",
    layers: bool = False,
    vectors: Any = None,
    filler_dim: int | None = None,
    role_dim: int | None = None,
    seeds: int = 5,
    min_size: int | None = None,
    max_size: int | None = None,
    model: bool = False,
    seed: int = 0,
    progress: Callable[[float], Any] = lambda _: None,
) -> Probe:
    """For each labeler, learn fillers, roles and a linear map that predict some vectors.

    For example, `probe(lists, states, structure="sequence", labeler="bag,from-left").rows[0]`.

    Args:
        values: The structures.
        embeddings: A row for each, in order: an array, torch tensors, or a .npy file's path. Or a
            stack of layers, (layers, values, width), which may also be a list.
        labeler: A name, an object, a list of them, or names joined by commas.
        structure: As for `Codec.fit`.
        layers: Take the embeddings as a stack even if it has as many layers as there are values.
        vectors, filler_dim, role_dim: As for `decompose`.
        seeds: How many times to fit, each with another split and start.
        min_size, max_size: Leave out values with fewer or more nodes, together with their rows.
        model: Also fit the result's `model`, with the best labeler and layer.
        seed: Seeds the splits and the fits.
        progress: Called with each share of the work that is done.

    Returns:
        A row for each labeler and layer, best first. Copies of a value fall on the same side of a
        split. A layer whose vectors are all equal is left out, with a warning. A few rows far
        louder than the rest in any layer are left out of all, and named in `left_out`.

    Raises:
        TensorError: The embeddings have the wrong number of rows, are not finite, or are all equal.
        CtprError: There are under two seeds or 20 distinct values, or a labeler refuses a value.
    """
    if seeds < 2:
        raise CtprError("an interval needs at least two seeds")
    if seed < 0:
        raise CtprError("the seed must not be negative")
    structure = resolve("structure", structure)
    schemes = [Scheme.choose(structure=structure, labeler=each) for each in _labelers(labeler)]
    values = list(iterate(structure, values))
    stack, widest = _checked_layers(embeddings, len(values), layers)
    dims = tuning.checked_dims(role_dim, filler_dim, widest)
    selection = Selection(min_size, max_size)
    kept, groups, left_out = usable_rows(schemes[0], values, stack.values(), selection)
    values = [values[index] for index in kept]
    bound = [BoundValues.of(scheme, values) for scheme in schemes]  # any refusal comes first
    given = [pretrained(s, vectors, each) for s, each in zip(schemes, bound, strict=True)]
    splits = [samples.split(groups, np.random.default_rng([seed, index])) for index in range(seeds)]
    share = 1 / (len(stack) * len(schemes) + 1)  # the last is for the control

    def targets_of(layer: int | None) -> Array:
        return Targets.of(rows_of(stack[layer], kept)).array

    def scores_of(which: int, targets: Array) -> Array:
        scores = []
        for index, split in enumerate(splits):
            rng = np.random.default_rng([seed, index, 1])
            fit = tuning.fit(bound[which], targets, split, rng, dims, given[which])
            scores.append(tuning.r2(fit, bound[which], targets, split))
            progress(share / seeds)
        return np.array(scores)

    found: list[tuple[ProbeRow, int, Array]] = []  # with the labeler's index and the scores
    for layer in stack:
        try:
            targets = targets_of(layer)
        except TensorError:
            if not found and layer == [*stack][-1]:
                raise
            logging.getLogger("ctpr").warning("left out layer %d: its rows are all the same", layer)
            progress(share * len(schemes))
            continue
        for which, (scheme, bindings) in enumerate(zip(schemes, bound, strict=True)):
            scores, name = scores_of(which, targets), full_name(scheme.labeler)
            rare = float(np.mean([_rare_share(bindings, split) for split in splits]))
            row = ProbeRow(name, _mean(scores), len(bindings.role_names), rare, layer)
            found.append((row, which, scores))
        del targets

    (best, which, scores), *others = found = _ranked(found)
    # Nadeau and Bengio (2003): the splits overlap, so more seeds cannot remove all the doubt.
    overlap = len(splits[0].test) / len(splits[0].fitted)
    leads = (_mean(scores - each, overlap) for row, _, each in others if row.layer == best.layer)
    dealt = np.random.default_rng(seed).permutation(len(values))
    shuffled, fitted = _mean(scores_of(which, targets_of(best.layer)[dealt])), None
    if model:
        fitted = decompose(
            values,
            rows_of(stack[best.layer], kept),
            structure=structure,
            labeler=schemes[which].labeler,
            vectors=vectors,
            filler_dim=filler_dim,
            role_dim=role_dim,
            seed=seed,
        )
        unfitted = sorted([*left_out, *kept[fitted.left_out].tolist()])
        fitted = attrs.evolve(fitted, left_out=unfitted, like=empty_like(stack[best.layer]))
    rows, distinct = [row for row, _, _ in found], int(groups.max()) + 1
    return Probe(rows, len(values), distinct, seeds, shuffled, next(leads, None), fitted, left_out)


def _labelers(choice: Any) -> list[Any]:
    if isinstance(choice, str):
        choice = list(dict.fromkeys(name.strip() for name in choice.split(",") if name.strip()))
    if isinstance(choice, list | tuple) and not choice:
        raise CtprError("the list of labelers is empty")
    return list(choice) if isinstance(choice, list | tuple) else [choice]


def _checked_layers(given: Any, count: int, is_stack: bool) -> tuple[dict[int | None, Any], int]:
    """The layers by number, not copied, or plain embeddings under None; and the greatest width."""
    name, given = opened(given)
    if isinstance(given, list | tuple) and given:
        # What follows the states in a layer's output is None, a cache or a further tuple.
        is_even = all(type(each) is type(given[0]) or hasattr(each, "shape") for each in given)
        shape = (len(given), *(to_numpy(given[0], name).shape if is_even else ()))
    else:
        shape = tuple(getattr(given, "shape", ()))
    stack: dict[int | None, Any] = {None: given}
    if is_stack or (len(shape) > 2 and shape[1] == count != shape[0] > 0):
        if not (shape and shape[0]):
            raise TensorError(f"{name}: the shape must be (layers, {count}, length)")
        stack = dict(enumerate(given))
    widest = 0
    for index, layer in stack.items():
        array = checked_embeddings(
            layer, count, name if index is None else f"{name}, layer {index}"
        )
        widest = max(widest, math.prod(array.shape[1:]))
    return stack, widest


def _rare_share(bindings: BoundValues, split: Split) -> float:
    counts, test = bindings.take(split.training).counts(), bindings.take(split.test)
    fewest = np.minimum(counts.sum(axis=1)[test.roles], counts.sum(axis=0)[test.fillers])
    return float(np.sum(fewest < _RARE) / max(len(fewest), 1))


def _mean(scores: Array, overlap: float = 0) -> Estimate:
    """With Student's interval. Unlike a share, R² has no lower bound."""
    mean, count = float(np.mean(scores)), len(scores)
    error = np.std(scores, ddof=1) * math.sqrt(1 / count + overlap)
    margin = float(stats.t.ppf(0.975, count - 1) * error)
    return Estimate(mean, mean - margin, min(mean + margin, max(mean, 1.0)))


def _ranked(found: Sequence[tuple[ProbeRow, int, Array]]) -> list[tuple[ProbeRow, int, Array]]:
    """A labeler that refines another can match it, so a tie goes to the one with fewer roles."""
    waiting, ranked = sorted(found, key=lambda each: -each[0].r2.value), []
    while waiting:
        rows = [row for row, _, _ in waiting]
        tied = [row.roles for row in rows if rows[0].r2.value - row.r2.value <= TIE]
        ranked.append(waiting.pop(tied.index(min(tied))))
    return ranked
