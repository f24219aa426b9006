"""`decompose`, and its model, which stands in for a network's vectors, edits and reads them."""

import json
import logging
import math
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from scipy import sparse

from ctpr._util import counted
from ctpr.codec import Codec
from ctpr.encoding import codec_file
from ctpr.encoding.arguments import iterate
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.vocabulary import Vocabulary
from ctpr.errors import CtprError, InputError, StoreError, TensorError, VocabularyError, quoted
from ctpr.experiments.decomposing import reading, samples, tuning
from ctpr.experiments.decomposing.embeddings import (
    Targets,
    as_given,
    checked_embeddings,
    converted,
    empty_like,
    opened,
    pretrained,
    rows_of,
    usable_rows,
)
from ctpr.experiments.decomposing.model import FILLERS, ROLES, Model, Subset
from ctpr.experiments.decomposing.samples import BoundValues
from ctpr.interfaces import Array
from ctpr.io.atomic import staged
from ctpr.io.display import printable
from ctpr.io.sources import PathLike
from ctpr.jobs.selection import Selection
from ctpr.plugin.bugs import is_plugins_bug
from ctpr.reporting.plotting import figure

FORMAT_VERSION = 1

_NOISE_ROWS = 4096  # enough for the covariance of a usual width
_READ_AT_ONCE = 1024  # vectors, each with a score for every filler
_MOST_DRAWN = 40  # roles, whose names must stay legible
_LONGEST_NAME = 24  # characters of a role's name in a picture


@attrs.frozen(eq=False)
class Weights:
    """A vector is `mean + scale * (bias + flatten(Σ role ⊗ filler) @ mapping)`."""

    roles: Array  # (role names + 1, role dimension): the last row is for any other name
    fillers: Array  # (labels + 1, filler dimension), likewise
    mapping: Array  # (role dimension, filler dimension, width)
    bias: Array
    mean: Array  # in the shape of one embedding
    scale: Array
    # The rest serves `read`.
    reader: Array  # (role dimension × filler dimension, width)
    slot_roles: Array
    slot_uses: Array
    pairs: Array  # (3, pairs that were fitted): the role, the filler and the count


@attrs.frozen(eq=False, repr=False, slots=False)
class Decomposition:
    """A tensor product representation fitted to a network's vectors. `decompose` makes one."""

    r2: float
    """One minus the held-out squared error, over that of the fitted vectors' mean."""
    withheld_r2: float | None
    """The same, on the values that have a withheld pair."""
    table_r2: float | None
    """What a plain table, with a vector for each pair, gets on those values."""
    withheld: frozenset[tuple[str, str]]
    """The (role name, label) pairs that the fit never saw."""
    left_out: list[int]
    """The indices of the rows that were far louder than the rest, and so played no part."""
    _scheme: Scheme
    _role_names: Sequence[str]
    _labels: Sequence[str]
    _weights: Weights
    _like: Any
    """An empty array or tensor of the embeddings' type."""

    def __getstate__(self) -> dict[str, Any]:
        """What the file holds, and the type of the embeddings."""
        header, arrays, scheme = self._contents()
        return {"header": header, "arrays": arrays, "codec": Codec(scheme), "like": self._like}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "header" in state:
            scheme = state["codec"].scheme
            state = vars(self._of(state["header"], state["arrays"], scheme, state["like"]))
        state = {"left_out": []} | state  # 0.3 pickled its fields, and whatever it had cached
        vars(self).update({name: state[name] for name in attrs.fields_dict(Decomposition)})

    def __repr__(self) -> str:
        roles, fillers = counted(len(self.roles), "role"), counted(len(self.fillers), "filler")
        return f"<Decomposition of {fillers} and {roles}, R² {self.r2:.3f}>"

    @cached_property
    def fillers(self) -> dict[Any, Array]:
        """The learned vector of each label."""
        items = (self._scheme.structure.label_to_item(label) for label in self._labels)
        return dict(zip(items, self._weights.fillers.copy(), strict=False))

    @cached_property
    def roles(self) -> dict[str, Array]:
        """The learned vector of each role name. Roles that act alike have a high cosine."""
        return dict(zip(self._role_names, self._weights.roles.copy(), strict=False))

    def predict(self, values: Iterable[Any], like: Any = None) -> Any:
        """The fit's vector for each value, in the network's own units.

        A label or role that the fit never saw gets the vector that rare ones lean on, with a
        warning. The result has the type and device of the fitted embeddings, or of `like`.
        """
        weights = self._weights
        vectors = weights.mean + self._bound(self._bindings(values), weights.bias)
        return converted(vectors, self._like if like is None else like)

    def edit(self, embeddings: Any, old: Iterable[Any], new: Iterable[Any]) -> Any:
        """Real vectors, with the bindings of the values `old` swapped for those of `new`.

        Whatever the fit does not explain stays as it was. A torch tensor keeps its device, type
        and gradient.

        Raises:
            VocabularyError: A binding that `new` adds has a label or role without a vector.
        """
        before, after = self._bindings(old), self._bindings(new)
        if (count := len(before.sizes)) != len(after.sizes):
            raise CtprError(f"there are {count:,} old values and {len(after.sizes):,} new ones")
        for index, role, label in self._unknown(after) - self._unknown(before):
            kind, name = ("role", role) if label in self._numbers[1] else ("label", label)
            raise VocabularyError(
                f"new value {index} has the {kind} {quoted(name)}, which the fit never saw and "
                "has no vector for; decompose values that have it"
            )
        array = self._checked(embeddings, count)
        given, change = as_given(embeddings, array), self._bound(after) - self._bound(before)
        return given + converted(change.reshape(array.shape), given)

    def read(self, embeddings: Any) -> list[Any]:
        """The likeliest value in each vector, or None where its bindings make no value.

        It is a guess: roles that are rare, or that only ever occur together, can be confused.

        Raises:
            CtprError: The labeler cannot be inverted.
        """
        reading.check_invertible(self._scheme)
        weights, array, values = self._weights, self._checked(embeddings, None), []
        names = [self._role_names[role] for role in weights.slot_roles]
        for start in range(0, len(array), _READ_AT_ONCE):
            some = array[start : start + _READ_AT_ONCE].reshape(-1, len(weights.bias))
            vectors = (some - weights.mean.ravel()) / weights.scale - weights.bias
            for row in self._slots.fill(vectors @ weights.reader.T):
                filled = np.flatnonzero(row != -1)
                named = [(names[slot], self._labels[row[slot]]) for slot in filled]
                values.append(reading.value_of(self._scheme, named))
        return values

    def plot_roles(self, path: PathLike) -> None:
        """Draw the cosines of the 40 commonest roles, in a .png, .svg or .pdf file."""
        roles, _, counts = self._weights.pairs
        drawn = np.sort(np.argsort(-np.bincount(roles, counts), kind="stable")[:_MOST_DRAWN])
        vectors = self._weights.roles[drawn]
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
        names = [printable(self._role_names[role]) or '""' for role in drawn]
        names = [n if len(n) <= _LONGEST_NAME else f"{n[: _LONGEST_NAME - 1]}…" for n in names]
        side = 3.2 + 0.15 * len(names) + 0.07 * max(map(len, names))
        with figure(Path(path), (side + 1, side)) as axes:
            image = axes.imshow(vectors @ vectors.T, "RdBu_r", vmin=-1, vmax=1)
            axes.set_xticks(range(len(names)), names, rotation=90)
            axes.set_yticks(range(len(names)), names)
            axes.set_title(f"Similarity of {len(names)} of {counted(len(self.roles), 'role')}")
            axes.figure.colorbar(image, label="cosine", shrink=0.8)

    def save(self, path: PathLike) -> None:
        """Write one file, in numpy's .npz format, whatever its name. It holds no pickle."""
        header, arrays, scheme = self._contents()
        dtype = str(self._like.dtype) if isinstance(self._like, np.ndarray) else "float32"
        text = json.dumps(header | {"codec": codec_file.to_data(scheme), "dtype": dtype})
        with staged(Path(path)) as stage, stage.open("wb") as stream:
            np.savez(stream, header=np.frombuffer(text.encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: PathLike, *, structure: Any = None, labeler: Any = None) -> "Decomposition":
        """Read what `save` wrote. Pass the structure or the labeler if it is not installed.

        Raises:
            InputError: The file cannot be opened.
            StoreError: It is damaged, or is from a later release.
        """
        try:
            with Path(path).open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if (version := header["decomposition_version"]) != FORMAT_VERSION:
                    raise StoreError(f"{path}: its format version is {version}; upgrade ctpr")
                components = {"structure": structure, "labeler": labeler}
                scheme = codec_file.from_data(header["codec"], str(path), components)
                return cls._of(header, arrays, scheme, np.empty(0, header["dtype"]))
        except OSError as error:
            raise InputError(error.strerror or str(error), path=str(path)) from None
        except (*codec_file.MALFORMED, EOFError, zipfile.BadZipFile, zlib.error) as error:
            if is_plugins_bug(error):
                raise
            raise StoreError(f"{path}: this is not a decomposition, or it is damaged") from None

    def _contents(self) -> tuple[dict[str, Any], dict[str, Any], Scheme]:
        header = {
            "decomposition_version": FORMAT_VERSION,
            "scores": [self.r2, self.withheld_r2, self.table_r2],
            "withheld": sorted(self.withheld),
            "left_out": self.left_out,
            "role_names": self._role_names,
            "labels": self._labels,
        }
        # A codec's description names the structure and the labeler, and must have some label.
        scheme = attrs.evolve(self._scheme, vocabulary=Vocabulary({("", 0): 1}))
        return header, attrs.asdict(self._weights, recurse=False), scheme

    @classmethod
    def _of(cls, header: Any, arrays: Any, scheme: Scheme, like: Any) -> "Decomposition":
        r2, withheld_r2, table_r2 = header["scores"]
        withheld = frozenset((role, label) for role, label in header["withheld"])
        weights = Weights(*(arrays[name] for name in attrs.fields_dict(Weights)))
        left_out, names, labels = header.get("left_out", []), header["role_names"], header["labels"]
        return cls(
            r2, withheld_r2, table_r2, withheld, left_out, scheme, names, labels, weights, like
        )

    @cached_property
    def _slots(self) -> reading.Slots:
        weights = self._weights
        counts = sparse.csr_array((weights.pairs[2], weights.pairs[:2]))
        overlap = weights.reader @ weights.mapping.reshape(weights.reader.shape).T.astype(float)
        tables = weights.roles, weights.fillers[: counts.shape[1]]
        slots = weights.slot_roles, weights.slot_uses
        return reading.Slots(tables, (overlap + overlap.T) / 2, slots, counts)

    @cached_property
    def _numbers(self) -> list[dict[str, int]]:
        return [
            {name: i for i, name in enumerate(each)} for each in (self._role_names, self._labels)
        ]

    def _bindings(self, values: Iterable[Any]) -> BoundValues:
        return BoundValues.of(self._scheme, list(iterate(self._scheme.structure, values)))

    def _unknown(self, bindings: BoundValues) -> Counter[tuple[int, str, str]]:
        """The (value's index, role name, label) of each binding that lacks a vector."""
        roles = (bindings.role_names[role] for role in bindings.roles)
        labels = (bindings.labels[filler] for filler in bindings.fillers)
        return Counter(
            (index, role, label)
            for index, role, label in zip(bindings.owners, roles, labels, strict=True)
            if role not in self._numbers[0] or label not in self._numbers[1]
        )

    def _bound(self, bindings: BoundValues, bias: Array | float = 0.0) -> Array:
        """What each value's bindings add to a vector, in the network's units."""
        weights = self._weights
        roles = weights.roles[_rows(bindings.role_names, self._numbers[0], "role")]
        fillers = weights.fillers[_rows(bindings.labels, self._numbers[1], "label")]
        mapping = weights.mapping.reshape(-1, len(weights.bias))
        vectors = np.empty((len(bindings.sizes), len(weights.bias)))
        for rows, tensors in Subset(bindings, np.arange(len(vectors))).tensors(roles, fillers):
            vectors[rows] = tensors @ mapping + bias
        vectors *= weights.scale
        return vectors.reshape(len(vectors), *weights.mean.shape)

    def _checked(self, embeddings: Any, count: int | None) -> Array:
        array, width = checked_embeddings(embeddings, count), len(self._weights.bias)
        if (given := int(np.prod(array.shape[1:]))) != width:
            raise TensorError(f"each embedding has {given:,} numbers, and the fit's have {width:,}")
        return array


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
    scheme = Scheme.choose(structure=structure, labeler=labeler)
    values = list(iterate(scheme.structure, values))
    name, embeddings = opened(embeddings)
    array = checked_embeddings(embeddings, len(values), name)
    dims = tuning.checked_dims(role_dim, filler_dim, math.prod(array.shape[1:]))
    kept, groups, left_out = usable_rows(scheme, values, [array], Selection())
    bindings = BoundValues.of(scheme, [values[index] for index in kept])
    targets = Targets.of(rows_of(array, kept))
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


def _weights(
    model: Model,
    bindings: BoundValues,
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
    flat, sample = mapping.reshape(-1, len(model.bias)), Subset(bindings, fitted[:_NOISE_ROWS])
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


def _rows(names: Sequence[str], known: dict[str, int], kind: str) -> list[int]:
    """Those that are new get the last row."""
    if new := [name for name in names if name not in known]:
        logging.getLogger("ctpr").warning(
            "the fit never saw %s, such as %s; each gets a common vector",
            counted(len(new), kind),
            quoted(new[0]),
        )
    return [known.get(name, -1) for name in names]
