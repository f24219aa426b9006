"""Values as numbered bindings, and which of them serve to fit, to tune and to score."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.encoding.vocabulary import check_labels
from ctpr.errors import CtprError
from ctpr.interfaces import Array
from ctpr.jobs.selection import Selection

_HELD_OUT = 0.1  # of the distinct values to score, and as many again to tune on
_FEWEST_DISTINCT = 20  # so that each held-out set has two


class BoundValues(NamedTuple):
    """The symbols of some values, end to end, each as the number of a filler and of a role."""

    labels: Sequence[str]
    role_names: Sequence[str]
    fillers: Array
    roles: Array
    sizes: Array
    """How many symbols each value has."""

    @classmethod
    def of(cls, scheme: Scheme, values: Sequence[Any]) -> "BoundValues":
        """Labels and role names are numbered as they are met."""
        labels: dict[str, int] = {}
        names: dict[str, int] = {}
        fillers, roles, sizes = [], [], []
        for value in values:
            symbols = flatten(scheme.structure, value)
            check_labels(symbols)
            fillers += [labels.setdefault(label, len(labels)) for label, _ in symbols]
            roles += [names.setdefault(at, len(names)) for at in scheme.role_names(symbols)]
            sizes.append(len(symbols))
        return cls([*labels], [*names], *(np.array(each, int) for each in (fillers, roles, sizes)))

    @property
    def owners(self) -> Array:
        """The index of each symbol's value."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    def take(self, values: Array) -> "BoundValues":
        sizes = self.sizes[values]
        shifts = np.cumsum(self.sizes)[values] - np.cumsum(sizes)
        symbols = np.repeat(shifts, sizes) + np.arange(sizes.sum())
        return self._replace(fillers=self.fillers[symbols], roles=self.roles[symbols], sizes=sizes)

    def counts(self) -> sparse.csr_array:
        """How often each pair occurs: (roles, fillers)."""
        ones, shape = np.ones(len(self.roles), np.float32), (len(self.role_names), len(self.labels))
        return sparse.csr_array((ones, (self.roles, self.fillers)), shape=shape)

    def as_table(self) -> "BoundValues":
        """With each filler-role pair as a filler of its own, and one role."""
        codes = self.roles * len(self.labels) + self.fillers
        pairs, numbers = np.unique(codes, return_inverse=True)
        return BoundValues(list(map(str, pairs)), [""], numbers, np.zeros_like(numbers), self.sizes)


class Split(NamedTuple):
    """Indices of values: to learn from, to tune on, and to score."""

    training: Array
    validation: Array
    test: Array

    @property
    def fitted(self) -> Array:
        """What the model that is scored learns from."""
        return np.concatenate([self.training, self.validation])


def select(values: Sequence[Any], structure: Any, selection: Selection) -> tuple[Array, Array]:
    """The indices of the wanted values, and for each a number that only its copies share."""
    kept, groups = [], []
    numbers: dict[Any, int] = {}
    for index, value in enumerate(values):
        symbols = tuple(map(tuple, flatten(structure, value)))
        if selection.wants(len(symbols)):
            kept.append(index)
            groups.append(numbers.setdefault(symbols, len(numbers)))
    if len(numbers) < _FEWEST_DISTINCT:
        raise CtprError(
            f"a probe needs at least {_FEWEST_DISTINCT} different structures, so that some can be "
            f"held out, and there are {len(numbers)}"
        )
    return np.array(kept), np.array(groups)


def split(groups: Array, rng: np.random.Generator) -> Split:
    """Copies of a value fall on the same side."""
    distinct, numbers = np.unique(groups, return_inverse=True)
    places, held = rng.permutation(len(distinct))[numbers], round(_HELD_OUT * len(distinct))
    return Split(
        training=np.flatnonzero(places >= 2 * held),
        validation=np.flatnonzero((places >= held) & (places < 2 * held)),
        test=np.flatnonzero(places < held),
    )


def split_withholding(
    bindings: BoundValues, groups: Array, share: float, rng: np.random.Generator
) -> tuple[Split, Array, frozenset[tuple[str, str]]]:
    """A split that lacks a share of the pairs, the values that have one, and those pairs."""
    pairs, owners = bindings.as_table().fillers, bindings.owners
    # The first value with each filler and each role is always trained on, so that all are seen.
    shuffled = np.argsort(rng.permutation(len(groups))[owners])
    firsts = [
        shuffled[np.unique(each[shuffled], return_index=True)[1]]
        for each in (bindings.fillers, bindings.roles)
    ]
    is_needed = np.isin(groups, groups[owners[np.concatenate(firsts)]])
    count = int(pairs.max()) + 1
    free = np.setdiff1d(np.arange(count), pairs[is_needed[owners]])
    wanted = max(round(share * count), 1)
    if wanted > len(free):
        raise CtprError(
            f"only {len(free):,} of the {count:,} filler-role pairs can be withheld while each "
            f"filler and role is still seen, and withhold={share} needs {wanted:,}"
        )
    is_out = np.isin(pairs, rng.choice(free, wanted, replace=False))
    has_one = np.isin(groups, groups[owners[is_out]])
    rest = np.flatnonzero(~has_one & ~is_needed)
    if (left := len(set(groups[rest]))) < _FEWEST_DISTINCT:
        raise CtprError(
            f"withhold={share} leaves only {left} different values to split, of the "
            f"{_FEWEST_DISTINCT} needed; withhold less, or give more values"
        )
    training, validation, test = (rest[each] for each in split(groups[rest], rng))
    withheld = frozenset(
        (bindings.role_names[role], bindings.labels[filler])
        for role, filler in zip(bindings.roles[is_out], bindings.fillers[is_out], strict=True)
    )
    training = np.concatenate([np.flatnonzero(is_needed), training])
    return Split(training, validation, test), np.flatnonzero(has_one), withheld
