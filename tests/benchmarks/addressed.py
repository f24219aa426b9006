"""Clean tensors under `spans` and `arcs`. Run `python tests/benchmarks/addressed.py DATA`."""

import random
import sys
import time
from pathlib import Path

import ctpr

SHAPE = {"filler_dim": 48, "role_dim": 192}


def round_trips(name, structure, fitted_on, values):
    """Print a table row. The codec knows the values' labels, but has counted only the others'."""
    codec = ctpr.Codec.fit(fitted_on, structure, **SHAPE).extend(values)
    codec.decode(codec.encode(fitted_on[0]))  # builds the tables
    exact = verified = wrong = seconds = 0
    for value in values:
        tensor = codec.encode(value)
        start = time.process_time()
        result = codec.decode(tensor)
        seconds += time.process_time() - start
        same = result.value is not None and codec.structure.equal(result.value, value)
        exact += same
        verified += result.verified
        wrong += result.verified and not same
    cells = [name, len(values), exact, verified, wrong, f"{1000 * seconds / len(values):.1f}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def clean_tensors(data, count=1000, seed=0):
    """A sample of MASC, a further one of its long trees, and all of UD in two halves."""
    print("| values | number | exact | verified | wrongly verified | ms each |")
    print("|---|---|---|---|---|---|")
    trees = [tree for tree in ctpr.read(data / "masc") if len(tree.words()) <= 100]
    random.Random(seed).shuffle(trees)
    fitted_on, held_out = trees[::2], trees[1::2]
    long = [tree for tree in held_out[count:] if len(tree.words()) > 60]
    round_trips("MASC, to 100 words", "spans", fitted_on, held_out[:count])
    round_trips("MASC, 61-100 words", "spans", fitted_on, long)
    parses = list(ctpr.read(data / "ud"))
    round_trips("UD, odd sentences", "arcs", parses[1::2], parses[::2])
    round_trips("UD, even sentences", "arcs", parses[::2], parses[1::2])


if __name__ == "__main__":
    clean_tensors(Path(sys.argv[1]))
