"""Clean tensors under `spans` and `arcs`."""

import random
import time

import ctpr

SHAPE = {"filler_dim": 48, "role_dim": 192}


def round_trips(name, structure, fitted_on, values, verified):
    """The codec knows the values' labels, but has counted only the others'."""
    codec = ctpr.Codec.fit(fitted_on, structure, **SHAPE).extend(values)
    codec.decode(codec.encode(fitted_on[0]))  # builds the tables
    exact = sure = seconds = 0
    for value in values:
        tensor = codec.encode(value)
        start = time.process_time()
        result = codec.decode(tensor)
        seconds += time.process_time() - start
        same = result.value is not None and codec.structure.equal(result.value, value)
        exact += same
        sure += result.verified
        verified[same] += result.verified
    each = 1000 * seconds / max(len(values), 1)
    print(f"  {name}: {exact}/{len(values)} exact, {sure} verified, {each:.1f} ms each")


def clean_tensors(treebank, conllu, count, verified):
    """A sample of the treebank, a further one of its long trees, and the CoNLL-U in two halves."""
    trees = [tree for tree in ctpr.read(treebank) if len(tree.words()) <= 100]
    random.Random(0).shuffle(trees)
    fitted_on, held_out = trees[::2], trees[1::2]
    long = [tree for tree in held_out[count:] if len(tree.words()) > 60][:count]
    round_trips("spans, to 100 words", "spans", fitted_on, held_out[:count], verified)
    round_trips("spans, 61-100 words", "spans", fitted_on, long, verified)
    if conllu.exists():
        parses = list(ctpr.read(conllu))
        round_trips("arcs, odd sentences", "arcs", parses[1::2], parses[::2], verified)
        round_trips("arcs, even sentences", "arcs", parses[::2], parses[1::2], verified)
