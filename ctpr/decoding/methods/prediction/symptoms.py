"""Tells a network's output from an encoding that is merely too full or too noisy."""

import math

import numpy as np

from ctpr.decoding.search import TensorSearch

_CLEAR_INTRUSION = 0.1  # of a filler's energy: even all along one filler, it misleads no reading
_CLEAR_SPACING = 10  # noises between the nearest two fillers, which likewise
_POSITIONS = 24  # the guess's first in preorder, where it is likeliest to be right
_DECOYS = 64
_LOUD_SHARE, _LEAST_LOUD = 1 / 3, 2  # by chance, only one position in 65 is louder than all decoys
_UNCLEAR = 4  # noises between the nearest two fillers, at which readings often go wrong
_HEAVY_INTRUSION = 0.4  # of a filler's energy, at which a few errors can hold each other in place


def may_be_misread(search: TensorSearch) -> bool:
    """Whether an encoding could have left the same symptoms, by being hard to read."""
    guess = search.best
    assert guess is not None
    intrusion = search.energy / guess.scale**2 * search.codebook.symbols.length / search.tensor.size
    mostly_explained = guess.misfit**2 < search.energy / 2
    return search.clarity < _UNCLEAR or (mostly_explained and intrusion > _HEAVY_INTRUSION)


def is_prediction(search: TensorSearch) -> bool:
    """Whether what the best guess leaves is something that more cancelling would not explain."""
    book, guess = search.codebook, search.best
    assert guess is not None
    left = (guess.misfit / guess.scale) ** 2
    noise = math.sqrt(left / search.tensor.size)
    intrusion = noise**2 * book.symbols.length
    if intrusion < _CLEAR_INTRUSION and noise < search.matcher.spacing / _CLEAR_SPACING:
        return True
    # Noise, and bindings that were missed, reach every role alike. A network's errors gather at
    # the positions that it was trained on.
    residual = search.tensor - np.float32(guess.scale) * book.tensor(guess.bindings)
    roles = book.positions.roles(guess.bindings.positions[:_POSITIONS])
    decoys = np.random.default_rng(0).standard_normal((_DECOYS, roles.shape[1]), np.float32)
    decoys /= np.linalg.norm(decoys, axis=1, keepdims=True)
    loudness = np.linalg.norm(book.unbind(residual, np.concatenate([decoys, roles])), axis=1)
    loud = np.count_nonzero(loudness[_DECOYS:] > loudness[:_DECOYS].max())
    return bool(loud >= max(_LOUD_SHARE * len(roles), _LEAST_LOUD))
