"""Molecules and graphs with no order: what comes back, and how well it predicts."""

import csv
import random
import time
from itertools import permutations
from operator import eq

import attrs
import numpy as np

import ctpr
from ctpr.experiments import plan

TARGETS = {"esol": "measured log solubility in mols per litre", "lipophilicity": "exp"}
SEEDS = (10, 11, 12)  # the weights of the bindings were chosen on the splits of seeds 0 to 2
RIDGE = 0.3
NUMBERS = 2048


def read(data, name):
    """The molecules that RDKit can read, and their rows."""
    from rdkit import Chem, rdBase

    with (data / "molecules" / f"{name}.csv").open(encoding="utf-8") as file, rdBase.BlockLogs():
        pairs = [(Chem.MolFromSmiles(row["smiles"].strip()), row) for row in csv.DictReader(file)]
    return zip(*(pair for pair in pairs if pair[0] is not None), strict=True)


def halves(values):
    shuffled = random.Random(SEEDS[0]).sample(list(values), len(values))
    return shuffled[::2], shuffled[1::2]


def same_smiles(first, second):
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        return Chem.CanonSmiles(Chem.MolToSmiles(first)) == Chem.CanonSmiles(
            Chem.MolToSmiles(second)
        )


def isomorphic(first, second):
    import networkx as nx

    def marked(graph):
        graph = graph.copy()
        if "top" in graph.graph:
            graph.nodes[graph.graph["top"]]["is top"] = True
        return graph

    def same_edges(one, other):
        return listed(one) == listed(other)

    def listed(parallel):
        return sorted(repr(sorted(attributes.items())) for attributes in parallel.values())

    edge_match = same_edges if first.is_multigraph() else eq
    return nx.is_isomorphic(marked(first), marked(second), eq, edge_match)


def round_trips(name, fitted, shape, values, same, verified):
    """The codec gets the values' labels, and no count of them. `same` is not ctpr's own test."""
    labels = {label for value in values for label, _ in fitted.structure.flatten(value)}
    new = {(label, 0): 0 for label in sorted(labels) if label not in fitted.vocabulary}
    vocabulary = fitted.vocabulary.extended(new)
    codec = ctpr.Codec(
        attrs.evolve(fitted.scheme, vocabulary=vocabulary, filler_dim=shape[0], role_dim=shape[1])
    )
    exact = sure = seconds = 0
    for value in values:
        tensor, start = codec.encode(value), time.process_time()
        result = codec.decode(tensor)
        seconds += time.process_time() - start
        is_same = result.value is not None and same(result.value, value)
        exact += is_same
        sure += result.verified
        verified[is_same] += result.verified
    print(
        f"  {name}, {shape[0]}×{shape[1]}: {exact}/{len(values)} exact, {sure} verified, "
        f"{1000 * seconds / len(values):.0f} ms each"
    )


def lipophilicity(data, count, verified):
    fitted_on, held_out = halves(next(read(data, "lipophilicity")))
    codec = ctpr.Codec.fit(fitted_on, "molecule")
    small = [molecule for molecule in held_out if molecule.GetNumAtoms() <= 35]
    round_trips("Lipophilicity", codec, (64, 64), held_out[:count], same_smiles, verified)
    round_trips("  to 35 atoms", codec, (32, 64), small[-count:], same_smiles, verified)


def planned(structure, values, count):
    """A codec, a shape and a sample. `plan` sees only the half that is fitted."""
    fitted_on, held_out = halves(values)
    advice = plan(fitted_on, structure=structure)
    codec = ctpr.Codec.fit(fitted_on, structure, binder=advice.binder)
    return codec, (advice.filler_dim, advice.role_dim), held_out[:count]


def bbbp(data, count, verified):
    codec, shape, sample = planned("molecule", next(read(data, "bbbp")), count)
    round_trips("BBBP at plan's shape", codec, shape, sample, same_smiles, verified)


def amrs(data, count, verified):
    graphs = list(ctpr.read(data / "amr", "penman"))
    codec, shape, sample = planned("unordered-graph", graphs, count)
    round_trips("AMR at plan's shape", codec, shape, sample, isomorphic, verified)


def atlas(verified):
    import networkx as nx

    graphs, chance, same = nx.graph_atlas_g(), random.Random(0), 0
    for graph in graphs:
        graph.graph.clear()  # its name alone would tell it from the others
    codec = ctpr.Codec.fit(graphs, "unordered-graph", 32, 64)
    tensors = codec.encode_batch(graphs)
    for graph, tensor in zip(graphs, tensors, strict=True):
        names = chance.sample(range(len(graph)), len(graph))
        other = nx.empty_graph(len(graph))
        other.add_edges_from((names[u], names[v]) for u, v in graph.edges)
        same += np.array_equal(codec.encode(other), tensor)
    different = len({tensor.tobytes() for tensor in tensors})
    print(f"  atlas: {same}/{len(graphs)} the same when renumbered, {different} different tensors")
    for fitted_on, held_out in permutations(halves(graphs)):
        fitted = ctpr.Codec.fit(fitted_on, "unordered-graph")
        round_trips("half of the atlas", fitted, codec.shape, held_out, isomorphic, verified)


def tanimoto(rows):
    dots = rows @ rows.T
    return dots / (dots.diagonal()[:, None] + dots.diagonal() - dots)


def in_unary(counts):
    """Bits whose Tanimoto similarity is the min-max similarity of the counts."""
    levels = (counts[:, counts.max(0) > level] > level for level in range(counts.max()))
    return np.hstack(list(levels))


def rmse(rows, targets):
    """Of kernel ridge regression on Tanimoto similarity, as a mean of 80/20 splits."""
    kernel, errors = tanimoto(rows.astype(np.float32)), []
    for seed in SEEDS:
        order = np.random.default_rng(seed).permutation(len(targets))
        train, test = np.split(order, [len(order) * 4 // 5])
        mean, ridge = targets[train].mean(), RIDGE * np.eye(len(train))
        weights = np.linalg.solve(kernel[np.ix_(train, train)] + ridge, targets[train] - mean)
        misses = kernel[np.ix_(test, train)] @ weights + mean - targets[test]
        errors.append(np.sqrt(np.mean(misses**2)))
    return np.mean(errors)


def prediction(data):
    """No tensor depends on what `fit` counted."""
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    morgan = GetMorganGenerator(radius=2, fpSize=NUMBERS)
    for name, column in TARGETS.items():
        molecules, rows = read(data, name)
        targets = np.array([float(row[column]) for row in rows])
        codec = ctpr.Codec.fit(molecules, "molecule", 32, NUMBERS // 32)
        start = time.process_time()
        tensors = codec.encode_batch(molecules).reshape(len(molecules), NUMBERS)
        middle = time.process_time()
        bits = np.array([morgan.GetFingerprintAsNumPy(each) for each in molecules])
        ours, theirs = middle - start, time.process_time() - middle
        counts = np.array([morgan.GetCountFingerprintAsNumPy(each) for each in molecules])
        print(
            f"  {name}: RMSE {rmse(tensors, targets):.3f}, Morgan bits {rmse(bits, targets):.3f}, "
            f"counts {rmse(in_unary(counts), targets):.3f}; encoding takes "
            f"{1000 * ours / len(molecules):.2f} ms, {ours / theirs:.0f}× Morgan's time"
        )
