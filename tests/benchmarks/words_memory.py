"""The peak memory of the largest searches with words or for alternatives."""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import ctpr
from ctpr.encoding.symbols import flatten


def words_memory(scheme, trees):
    """Peak megabytes of each case, in a fresh process. `trees` need 2,000 words in all."""
    words = [word for tree in trees for word in tree.words()][:2000]
    codec = ctpr.Codec(scheme)
    tree = min(trees, key=lambda each: abs(len(flatten(scheme.structure, each)) - 47))
    cases = {
        "2,000 words from zeros": ("decode", np.zeros(codec.shape), {"words": words}),
        "300 alternatives of 47 nodes": ("alternatives", codec.encode(tree), {"count": 300}),
    }
    peaks = {}
    for name, case in cases.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            peaks[name] = pool.submit(_peak, codec, *case).result()
    return peaks


def _peak(codec, method, tensor, options):
    getattr(codec, method)(tensor, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
