"""Finds the bindings in a network's vectors, and the values that they make."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from ctpr.encoding.scheme import Scheme
from ctpr.errors import CtprError
from ctpr.experiments.decomposing.samples import BoundValues
from ctpr.interfaces import Array
from ctpr.plugin.bugs import rebuilt
from ctpr.structure import AddressedStructure, Position, Symbol

_SHRINKAGE = 0.05  # of the mean variance, added to each, since a covariance is only estimated
_LEAST_NOISE = 1e-3  # even an exact fit is less sure of a pair that it has not seen
_SWEEPS = 2  # over the slots; more seldom change a choice


def reader(mapping: Array, noise: Array) -> Array:
    """`mapping @ inverse(covariance)`, from rows of noise. It never holds width × width numbers."""
    _, lengths, axes = np.linalg.svd(noise / np.sqrt(len(noise)), full_matrices=False)
    floor = _SHRINKAGE * np.square(lengths).sum() / noise.shape[1] + _LEAST_NOISE
    return (mapping - (mapping @ axes.T * (lengths**2 / (lengths**2 + floor))) @ axes) / floor


def slots_of(bindings: BoundValues) -> tuple[Array, Array]:
    """A slot for each time that a role occurs in one value: its role, and how often it is used."""
    count = len(bindings.role_names)
    codes, times = np.unique(bindings.owners * count + bindings.roles, return_counts=True)
    nth = np.arange(times.sum()) - np.repeat(np.cumsum(times) - times, times)
    slots, uses = np.unique(np.repeat(codes % count, times) * times.max() + nth, return_counts=True)
    return slots // times.max(), uses / len(bindings.sizes)


class Slots:
    """Chooses the filler in each slot, from what a vector says about its tensor.

    Args:
        tables: The roles, and the fillers that the fit saw.
        overlap: `reader @ mapping.T`, the precision of what a vector says about a flat tensor.
        slots: From `slots_of`.
        counts: Of the pairs: (roles, fillers).

    0.3's pickles of a decomposition that had been read name this class.
    """

    def __init__(
        self,
        tables: tuple[Array, Array],
        overlap: Array,
        slots: tuple[Array, Array],
        counts: sparse.csr_array,
    ) -> None:
        self._roles, self._slots, self._counts = tables[0][slots[0]].astype(float), slots, counts
        self._fillers = np.vstack([tables[1], np.zeros(tables[1].shape[1])])  # the last is "empty"
        self._overlap, self._frequencies = overlap, counts.sum(axis=0) / counts.sum()
        self._mean, spread = np.zeros(len(overlap)), np.zeros_like(overlap)
        for slot, role in enumerate(self._roles):
            mean, covariance = self._moments(slot)
            self._mean += np.kron(role, mean)
            spread += np.kron(np.outer(role, role), covariance)
        self._discount = np.linalg.inv(np.eye(len(overlap)) + spread @ overlap)

    def fill(self, evidence: Array) -> Array:
        """From `vectors @ reader.T`: each slot's filler, or -1 if it is empty: (vectors, slots).

        At first each slot takes the others for Gaussian noise. Then each in turn takes the filler
        that best explains what the others' choices leave.
        """
        chosen = np.empty((len(evidence), len(self._roles)), int)
        doubtful = (evidence - self._mean @ self._overlap) @ self._discount
        overlap, left = self._overlap @ self._discount, evidence.copy()
        for slot in range(len(self._roles)):
            mean, covariance = self._moments(slot)
            own = self._unbound(self._unbound(overlap, slot).T, slot)
            # The discount took this slot's own variance for noise too.
            undone = np.linalg.inv(np.eye(len(own)) - covariance @ own)
            says = (self._unbound(doubtful, slot) + mean @ own) @ undone
            chosen[:, slot] = self._best(slot, says, own @ undone)
            left -= self._fillers[chosen[:, slot]] @ self._unbound(self._overlap, slot).T
        for slot in [*range(len(self._roles))] * _SWEEPS:
            effect, old = self._unbound(self._overlap, slot).T, self._fillers[chosen[:, slot]]
            own = self._unbound(effect, slot)
            chosen[:, slot] = self._best(slot, self._unbound(left, slot) + old @ own, own)
            left -= (self._fillers[chosen[:, slot]] - old) @ effect
        return np.where(chosen == len(self._fillers) - 1, -1, chosen)

    def _unbound(self, tensors: Array, slot: int) -> Array:
        return self._roles[slot] @ tensors.reshape(len(tensors), self._roles.shape[1], -1)

    def _prior(self, slot: int) -> Array:
        """A pair that the fit never saw stays possible."""
        role, used = self._slots[0][slot], self._slots[1][slot]
        seen = self._counts[[role]].toarray()[0] + self._frequencies
        return np.append(used * seen / seen.sum(), 1 - used)

    def _moments(self, slot: int) -> tuple[Array, Array]:
        prior = self._prior(slot)
        centred = self._fillers - (mean := prior @ self._fillers)
        return mean, (centred.T * prior) @ centred

    def _best(self, slot: int, says: Array, precision: Array) -> Array:
        costs = ((self._fillers @ precision) * self._fillers).sum(axis=1) / 2
        with np.errstate(divide="ignore"):
            return (says @ self._fillers.T - costs + np.log(self._prior(slot))).argmax(axis=1)


def check_invertible(scheme: Scheme) -> None:
    if scheme.sees_context and not hasattr(scheme.labeler, "restore"):
        raise CtprError(
            f"the labeler {scheme.labeler.name} cannot be inverted, so no values can be read; "
            "decompose with one that gives each position a role of its own"
        )


def value_of(scheme: Scheme, named: Sequence[tuple[str, str]]) -> Any:
    """The value with these (role name, label) pairs, or None if they make none."""
    try:
        if hasattr(scheme.labeler, "restore"):
            symbols = scheme.labeler.restore(named)
        elif isinstance(scheme.structure, AddressedStructure):
            symbols = _placed(scheme, scheme.structure, dict(named))
        else:
            symbols = _walked(scheme, dict(named))
        return None if symbols is None else rebuilt(scheme.structure, symbols, were_encoded=False)
    except CtprError:
        return None


def _walked(scheme: Scheme, labels: dict[str, str]) -> list[Symbol] | None:
    """Fillers carry no marks, so a mark is set where the position that it opens is filled."""
    structure, name = scheme.structure, scheme.labeler.label
    if name(structure.root) not in labels:
        return None
    symbols, waiting = [], [(structure.root, labels.pop(name(structure.root)))]
    while waiting:
        (position, label), marks = waiting.pop(), 0
        for bit in reversed(range(len(structure.marks))):
            opened = structure.step(position, 1 << bit)
            if opened is not None and name(opened) in labels:
                marks |= 1 << bit
                waiting.append((opened, labels.pop(name(opened))))
        symbols.append((label, marks))
    return symbols


def _placed(scheme: Scheme, structure: AddressedStructure, labels: dict[str, str]) -> list[Symbol]:
    placed: dict[Position, str] = {}
    while True:
        names = {scheme.labeler.label(each): each for each in structure.candidates(placed)}
        if not (found := [name for name in names if name in labels]):
            return [(label, position) for position, label in placed.items()]
        placed |= {names[name]: labels.pop(name) for name in found}
