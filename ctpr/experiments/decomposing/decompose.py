"""From values and a network's vectors to a `Decomposition`."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ctpr import limits
from ctpr.encoding.arguments import iterate, label_of
from ctpr.encoding.fitting import vectors_of
from ctpr.encoding.pipeline import checked_dim
from ctpr.encoding.scheme import Scheme
from ctpr.errors import CtprError, VocabularyError, quoted
from ctpr.experiments.decomposing import outliers, reading, samples, tuning
from ctpr.experiments.decomposing.decomposition import Decomposition, Weights
from ctpr.experiments.decomposing.embeddings import Targets, checked_embeddings, empty_like, opened
from ctpr.experiments.decomposing.model import FILLERS, ROLES, Model, Sample
from ctpr.experiments.decomposing.samples import Bindings
from ctpr.interfaces import Array
from ctpr.io.word_vectors import checked_vector
from ctpr.jobs.selection import Selection
from ctpr.plugin.registry import resolve

_NOISE_ROWS = 4096  # enough for the covariance of a usual width


def decompose(
    values: Iterable[Any],
    embeddings: Any,
    *,
    structure: Any = "tree",
    labeler: Any = None,
    vectors: Any = None,
    withhold: float = 0,
    penalty: str = "l2",
    filler_dim: int | None = None,
    role_dim: int | None = None,
    seed: int = 0,
) -> Decomposition:
    """Learn fillers, roles and a linear map whose output is a network's vectors.

    A tenth of the distinct values is held out for `r2`. Another tenth chooses the dimensions and
    the strength of the penalty. Once they have served, both join the fit. A few rows far louder
    than the rest play no part, and are named in `left_out`.

    Args:
        values: The structures.
        embeddings: A row for each, in order: an array, torch tensors, or a .npy file's path.
        structure, labeler: As for `Codec.fit`. Any labeler will do.
        vectors: Pretrained vectors, in a mapping or a file. A label that has one gets a learned
            linear map of it as its filler, so all of a mapping's labels can be predicted.
            A vector far longer than the rest counts as none.
        withhold: The share of the filler-role pairs to keep out of the fit, for `withheld_r2`.
        penalty: "l2", or "l21", which drives weak dimensions of the fillers and roles to zero.
        filler_dim, role_dim: The most dimensions that the fit may choose.
        seed: Seeds the split and the fit.

    Raises:
        TensorError: The embeddings have the wrong number of rows, are not finite, or are all equal.
        CtprError: There are under 20 distinct values, the labeler refuses one, or so many pairs
            cannot be withheld.
    """
    if seed < 0:
        raise CtprError("the seed must not be negative")
    if not isinstance(withhold, Real) or not 0 <= withhold < 1:
        raise CtprError(f"withhold must be a share from 0 to under 1, not {quoted(withhold)}")
    if penalty not in ("l2", "l21"):
        raise CtprError(f'the penalty must be "l2" or "l21", not {quoted(penalty)}')
    structure = resolve("structure", structure)
    scheme = Scheme.choose(structure=structure, labeler=labeler)
    values = list(iterate(structure, values))
    name, embeddings = opened(embeddings)
    array = checked_embeddings(embeddings, len(values), name)
    dims = checked_dims(role_dim, filler_dim, array[0].size if len(array) else 0)
    _, groups = samples.select(values, structure, Selection())
    bindings = Bindings.of(scheme, values)
    is_loud = outliers.loud_rows([array], bindings, groups)
    if left_out := outliers.reported(np.flatnonzero(is_loud)):
        values, array = [values[index] for index in np.flatnonzero(~is_loud)], array[~is_loud]
        _, groups = samples.select(values, structure, Selection())
        bindings = Bindings.of(scheme, values)
    targets = Targets.of(array)
    given, rng = pretrained(scheme, vectors, bindings), np.random.default_rng(seed)
    if withhold:
        split, others, withheld = samples.split_withholding(bindings, groups, withhold, rng)
    else:
        split, withheld = samples.split(groups, rng), frozenset()
    model = tuning.fit(
        bindings, targets.array, split, rng, dims, given, penalty == "l21", smallest=True
    )
    r2, withheld_r2, table_r2 = tuning.r2(model, bindings, targets.array, split), None, None
    if withhold:
        table, scored = bindings.as_table(), split._replace(test=others)
        withheld_r2 = tuning.r2(model, bindings, targets.array, scored)
        plain = tuning.fit(table, targets.array, split, rng)
        table_r2 = tuning.r2(plain, table, targets.array, scored)
    fitted = rng.permutation(np.concatenate(split))
    model = tuning.refitted(model, bindings, targets.array, fitted)
    labels = list(dict.fromkeys([*bindings.labels, *given]))
    weights = _weights(model, bindings, targets, fitted, labels, given)
    names, like = bindings.role_names, empty_like(embeddings)
    return Decomposition(
        r2, withheld_r2, table_r2, withheld, left_out, scheme, names, labels, weights, like
    )


def checked_dims(role_dim: Any, filler_dim: Any, width: int) -> tuple[int | None, int | None]:
    """The bounds on the dimensions, in the order of the model's sides."""
    roles = None if role_dim is None else checked_dim("role_dim", role_dim)
    fillers = None if filler_dim is None else checked_dim("filler_dim", filler_dim)
    weights = (fillers or 1) * (roles or 1) * width
    limits.check("filler_dim × role_dim × the length of an embedding", weights, tuning.MOST_WEIGHTS)
    return roles, fillers


def pretrained(scheme: Scheme, vectors: Any, bindings: Bindings) -> dict[str, Array]:
    """The vectors of the values' labels, and of any others that a mapping has.

    They keep their lengths and angles but for one scale, and are turned to their principal axes,
    along which the fit converges soonest.
    """
    if vectors is None:
        return {}
    keys = vectors if isinstance(vectors, Mapping) else ()
    wanted = {*bindings.labels, *(label_of(scheme.structure, key) for key in keys)}
    found = vectors_of(scheme, vectors, wanted, checked_vector)
    if len(lengths := {len(vector) for vector in found.values()}) > 1:
        raise VocabularyError(f"the vectors must have one length, not {quoted(sorted(lengths))}")
    limits.check("the size of the vectors", len(found) * sum(lengths), limits.MAX_TABLE_NUMBERS)
    found = outliers.without_loud(found)
    counts = zip(bindings.labels, np.bincount(bindings.fillers), strict=True)
    used = [(found[label], count) for label, count in counts if label in found]
    if not any(vector.any() for vector, _ in used):
        raise VocabularyError("none of the values' labels has a vector")
    rows, uses = (np.array(each, float) for each in zip(*used, strict=True))
    variances, axes = np.linalg.eigh((rows.T * uses) @ rows / uses.sum())
    turn = (axes / np.sqrt(variances.sum())).astype(np.float32)
    return {label: found[label] @ turn for label in sorted(found)}


def _weights(
    model: Model,
    bindings: Bindings,
    targets: Targets,
    fitted: Array,
    labels: Sequence[str],
    vectors: Mapping[str, Array],
) -> Weights:
    """Plain tables, in which a dimension is as long as it is important."""
    role_basis, filler_basis = model.bases
    unseen = [
        filler_basis[0] + vectors[label] @ filler_basis[1 : 1 + len(vectors[label])]
        for label in labels[len(bindings.labels) :]
    ]
    role_lengths, filler_lengths = (model.lengths(side).clip(1e-6) for side in (ROLES, FILLERS))
    roles = np.vstack([model.table(ROLES), role_basis[0]]) * role_lengths
    fillers = np.vstack([model.table(FILLERS), *unseen, filler_basis[0]]) * filler_lengths
    mapping = model.mapping / np.outer(role_lengths, filler_lengths)[..., None]
    flat, sample = mapping.reshape(-1, len(model.bias)), Sample(bindings, fitted[:_NOISE_ROWS])
    chunks = sample.tensors(roles[:-1], fillers[: len(bindings.labels)])
    noise = np.vstack([targets.array[rows] - model.bias - each @ flat for rows, each in chunks])
    seen = bindings.take(fitted)
    counts = seen.counts().tocoo()
    return Weights(
        roles,
        fillers,
        mapping,
        model.bias,
        targets.mean,
        np.array(targets.scale),
        reading.reader(flat, noise),
        *reading.slots_of(seen),
        np.array([*counts.coords, counts.data], int),
    )
