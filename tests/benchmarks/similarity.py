"""The labeler `fragments`, beside the kernels that it estimates, computed with no hashing."""

import math
import random
import re
from collections import Counter

import numpy as np

import ctpr
from ctpr.io.sources import list_sources
from ctpr_plugins.fragments import Fragments
from ctpr_plugins.trees import Tree

OVER_TAGS = "ptb:strip_traces:strip_function_tags:tags_as_words"
DEPTH = int(Fragments().depth.rstrip("+"))
SETTINGS = {  # each in 4,096 numbers
    "default labeler, 64×64": {"filler_dim": 64, "role_dim": 64},
    "fragments, 64×64": {"filler_dim": 64, "role_dim": 64, "labeler": "fragments"},
    "with no whole subtrees": {
        "filler_dim": 64, "role_dim": 64, "labeler": f"fragments:depth={DEPTH}",
    },
    "fragments, 16×256": {"filler_dim": 16, "role_dim": 256, "labeler": "fragments"},
    "the same, binder tensor": {
        "filler_dim": 16, "role_dim": 256, "labeler": "fragments", "binder": "tensor",
    },
}  # fmt: skip
GENRES = {  # those that the names of several files tell
    "letters": r"11\dC",
    "email": r"lists-|\d+\.mrg",
    "news": r"wsj_|NYT|2000\d+_",
    "jokes": r"jokes",
    "speech": r"sw2|Bed0|Bmr0",
    "travel": r"History|Intro|Wh\w+HongKong",
    "science": r"14\d\d-|journal|pmed",
    "film": r"Jurassic|pirates",
}
PENALTIES = (0.1, 0.3, 1, 3, 10)


def subtrees(tree, depths):
    """Counts of the nested tuples under each node, cut at each depth, each once a node."""

    def cut(node, depth):
        if isinstance(node, str):
            return (node,)
        return (node.label, *(cut(child, depth - 1) for child in node.children if depth))

    counts, waiting = Counter(), [tree]
    while waiting:
        node = waiting.pop()
        counts.update({cut(node, depth) for depth in depths})
        waiting += getattr(node, "children", ())
    return counts


def colours(graph):
    """The Weisfeiler-Lehman features of an AMR graph."""

    def constants(data):
        lists = {role: v if isinstance(v, list) else [v] for role, v in data.items()}
        return frozenset((role, value) for role, values in lists.items() for value in values)

    colour = {node: constants(data) for node, data in graph.nodes(data=True)}
    counts = Counter(colour.values())
    for _ in range(DEPTH):
        around = {node: Counter() for node in graph}
        for source, target, role in graph.edges(data="role"):
            around[source]["to", role, colour[target]] += 1
            around[target]["from", role, colour[source]] += 1
        colour = {node: (colour[node], frozenset(around[node].items())) for node in graph}
        counts.update(colour.values())
    return counts


def counted(features, fitted_on=None):
    """A maker of unit rows of counts, which are tf-idf weighted if given values to fit on."""
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.preprocessing import normalize

    def rows(values):
        numbers, first = {}, list(fitted_on or ())
        table = DictVectorizer().fit_transform(
            {numbers.setdefault(key, len(numbers)): n for key, n in features(value).items()}
            for value in first + values
        )
        if not first:
            return normalize(table)
        weights = TfidfTransformer(sublinear_tf=True).fit(table[: len(first)])
        return weights.transform(table[len(first) :])

    return rows


def hashed(features, size):
    """A maker of unit rows, by the hashing trick: each feature adds its count to one number."""
    from sklearn.feature_extraction import FeatureHasher
    from sklearn.preprocessing import normalize

    def rows(values):
        numbers = {}
        table = FeatureHasher(size).transform(
            {str(numbers.setdefault(key, len(numbers))): n for key, n in features(value).items()}
            for value in values
        )
        return normalize(table).toarray()

    return rows


def encoded(structure, fitted_on, settings):
    def rows(values):
        codec = ctpr.Codec.fit(fitted_on, structure, **settings).extend(values)
        flat = codec.encode_batch(values).reshape(len(values), -1)
        return flat / np.linalg.norm(flat, axis=1, keepdims=True)

    return rows


def tree_methods(fitted_on):
    return {
        "exact kernel": counted(lambda tree: subtrees(tree, [*range(DEPTH + 1), math.inf])),
        "weighted productions": counted(lambda tree: subtrees(tree, [1]), fitted_on),
        **{name: encoded("tree", fitted_on, settings) for name, settings in SETTINGS.items()},
    }


def cosines(first, second):
    product = first @ second.T
    return product.toarray() if hasattr(product, "toarray") else product


def correlation(first, second):
    """Over all pairs of two values."""
    pairs = np.triu_indices(len(first), 1)
    return np.corrcoef(first[pairs], second[pairs])[0, 1]


def over_tags(treebank):
    """Each file's name and trees."""
    paths = [source.path for source in list_sources(treebank).sources]
    return [(path.name, list(ctpr.read(path, OVER_TAGS))) for path in paths]


def search(files, count):
    """Whether an altered tree's nearest is its original, among different trees."""
    every = {str(tree): tree for _, trees in files for tree in trees}
    trees = random.Random(0).sample(list(every.values()), min(count, len(every)))
    count = len(trees)
    before = [Tree(t.label, [Tree("ADVP", ["RB"]), *t.children]) for t in trees]
    under = [
        Tree("S", [Tree("NP", ["PRP"]), Tree("VP", ["VBP", Tree("SBAR", [t])])]) for t in trees
    ]
    print(f"  {count:,} trees: found after a word; under 'I think'; r with the exact kernel")
    exact = None
    for name, method in tree_methods(trees).items():
        rows = method(trees + before + under)
        own, *altered = np.split(cosines(rows, rows[:count]), 3)
        exact = own if exact is None else exact
        found = [np.mean(each.argmax(axis=1) == np.arange(count)) for each in altered]
        print(f"    {name}: {found[0]:.3f}; {found[1]:.3f}; {correlation(own, exact):.3f}")


def genre(files, count):
    """Ridge regression, tested on other files. A quarter of the training trees pick the penalty."""
    chance, halves = random.Random(0), ([], [])
    for number, pattern in enumerate(GENRES.values()):
        own = [trees for name, trees in files if re.match(pattern, name)]
        for half, start in zip(halves, (0, 1), strict=True):
            trees = [tree for trees in own[start::2] for tree in trees]
            drawn = chance.sample(trees, min(len(trees), count // len(GENRES)))
            half += [(tree, number) for tree in drawn]
    if not halves[1]:  # another treebank
        return
    chance.shuffle(halves[0])
    trees, genres = map(list, zip(*halves[0], *halves[1], strict=True))
    genres, known = np.array(genres), len(halves[0])
    targets = np.eye(len(GENRES))[genres] - 1 / len(GENRES)

    def accuracy(kernel, penalty, fitted, end):
        weights = np.linalg.solve(
            kernel[:fitted, :fitted] + penalty * np.eye(fitted), targets[:fitted]
        )
        return np.mean((kernel[fitted:end, :fitted] @ weights).argmax(axis=1) == genres[fitted:end])

    print(f"  {len(GENRES)} genres, from {known:,} trees, on {len(trees) - known:,} of other files")
    for name, method in tree_methods(trees[:known]).items():
        rows = method(trees)
        kernel = cosines(rows, rows[:known]) + 1  # for an intercept
        best = max(PENALTIES, key=lambda penalty: accuracy(kernel, penalty, known * 3 // 4, known))
        print(f"    {name}: {accuracy(kernel, best, known, len(trees)):.3f}")


def disguised(graph, chance):
    """With other ids, and its nodes and edges in another order."""
    nodes, edges = list(graph.nodes(data=True)), list(graph.edges(data=True))
    chance.shuffle(nodes)
    chance.shuffle(edges)
    ids = {node: f"x{number}" for number, (node, _) in enumerate(nodes)}
    other = type(graph)(top=ids[graph.graph["top"]])
    other.add_nodes_from((ids[node], data) for node, data in nodes)
    other.add_edges_from((ids[source], ids[target], data) for source, target, data in edges)
    return other


def amr(path, count):
    graphs, chance = list(ctpr.read(path, "penman"))[:count], random.Random(0)
    others = [disguised(graph, chance) for graph in graphs]
    features = counted(colours)(graphs)
    exact = cosines(features, features)
    print(f"  {len(graphs):,} AMR graphs: the same tensor when renamed and shuffled; r")
    doubled = {"filler_dim": 64, "role_dim": 128, "labeler": "fragments"}
    methods = {"the hashing trick, 4,096": hashed(colours, 4096)}
    for name, settings in {**SETTINGS, "fragments, 64×128": doubled}.items():
        methods[name] = encoded("graph", graphs, settings)
    for name, method in methods.items():
        rows, again = np.split(method(graphs + others), 2)
        same = (rows == again).all(axis=1).mean()
        print(f"    {name}: {same:.3f}; {correlation(cosines(rows, rows), exact):.3f}")
