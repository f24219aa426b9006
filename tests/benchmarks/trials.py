"""Decodes values that a codec has not met, and prints what came back."""

import time

import numpy as np

import ctpr
from ctpr.encoding.symbols import flatten
from ctpr.jobs.roundtrip import Tally, judge


def with_noise(tensor, times, random):
    """Add Gaussian noise of this many times the tensor's RMS."""
    return tensor + random.normal(0, times * np.sqrt(np.mean(tensor**2)), tensor.shape)


class Trials:
    """One codec makes the tensors and another decodes them, so encoding fills no cache for it.

    `verified` counts the verified results, under True if they were exact and False if not.
    """

    def __init__(self, scheme, warm_up, verified):
        self.maker, self.codec = ctpr.Codec(scheme), ctpr.Codec(scheme)
        self.verified = verified
        tensors = self.maker.encode_batch(warm_up)
        self.codec.decode_batch(tensors, effort=0.1)
        # Some tables are built only when a tensor is not clean.
        self.codec.decode(with_noise(tensors[0], 1, np.random.default_rng(0)), effort=0.02)

    def run(self, name, values, distort=lambda tensor: tensor, singly=False, **options):
        """Print a row, and return the seconds that it took to decode each value."""
        if not values:
            print(f"  {name}: there are none")
            return np.nan
        tensors = [distort(self.maker.encode(value)) for value in values]
        start = time.process_time()
        if singly:
            results = [self.codec.decode(tensor, **options) for tensor in tensors]
        else:
            results = self.codec.decode_batch(tensors, **options)
        seconds = (time.process_time() - start) / len(values)
        tally = Tally()
        for value, result in zip(values, results, strict=True):
            outcome = judge(self.codec, value, flatten(self.codec.structure, value), result)
            tally.add(outcome)
            self.verified[outcome.exact] += outcome.verified
        print(
            f"  {name}: {tally.exact}/{tally.count} exact, {tally.verified} verified, "
            f"F1 {tally.summary()['f1']:.4f}, {seconds:.3g} s each"
        )
        return seconds
