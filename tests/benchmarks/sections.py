"""The sections of docs/benchmarks.md. Each one's docstring is its heading."""

import fcntl
import gc
import importlib.util
import math
import pickle
import random
import time
from collections import Counter
from functools import cached_property

import commands
import corpora
import coverage
import decomposing
import molecules
import numpy as np
import predictions
import records
import similarity
from addressed import clean_tensors
from baselines import DenseDecoder, ProductEncoder, TorchHd
from loss_memory import loss_memory
from trials import Trials, with_noise
from words_memory import words_memory

import ctpr
from ctpr._util import batches
from ctpr.io.sources import list_sources
from ctpr.jobs.roundtrip import Report, roundtrip

# Roughly the longest first, so that processes which share them finish together.
SECTIONS = (
    *("plan", "large", "smaller", "small", "carry", "corpus", "typical", "scale", "vocabulary"),
    *("noise", "speed", "starved", "unseen", "distorted", "first", "peer", "memory"),
    *("predictions", "addressed", "fragments", "records", "molecules", "coverage"),
)
ON_REQUEST = ("workers", "parsers", "slots", "decomposing")  # for idle cores, torch or a download

CORPORA = {  # the path in the data folder, the format and the structure
    "UD": ("ud", "conllu", "dependency"),
    "AMR": ("amr", "penman", "graph"),
    "Reuters": ("reuters/sentences.txt", "tokens", "sequence"),
    "Active-Logical": ("active-logical", "jsonl", "json"),
}


class Benchmark:
    def __init__(self, treebank, data, folder, fraction):
        self.treebank, self.data, self.folder, self.fraction = treebank, data, folder, fraction
        self.verified = Counter()

    @cached_property
    def trees(self):
        """The treebank's split, which the first process to need it saves for the others."""
        path = self.folder / "split.pickle"
        with (self.folder / "split.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                path.write_bytes(pickle.dumps(corpora.split(ctpr.read(self.treebank), "tree")))
        split = pickle.loads(path.read_bytes())
        gc.collect()
        gc.freeze()  # or every timing would include walks over these trees
        return split

    @cached_property
    def files(self):
        return [source.path for source in list_sources(self.treebank).sources]

    def scaled(self, count):
        return math.ceil(count * self.fraction)

    def sample(self, low, high, count):
        return self.trees.sample(low, high, self.scaled(count))

    def trials(self, *design):
        return Trials(self.trees.variant(*design), self.trees.spare, self.verified)

    def corpus(self):
        """Every tree at 150×200, fitted on them all, as `ctpr roundtrip` does"""
        trees = list(ctpr.read(self.treebank))
        scheme = ctpr.Codec.fit(trees).scheme
        gc.freeze()
        for decoder in ("auto", "breadth-first"):
            report, start = Report(), time.process_time()
            for outcome in roundtrip(ctpr.Codec(scheme), trees, decoder):
                report.add(outcome)
                self.verified[outcome.exact] += outcome.verified
            print(f"  {decoder}, {time.process_time() - start:.0f} s: {report.total.summary()}")
            for row in report.by_size():
                print("    {min_size}-{max_size}: {exact}/{count} exact, F1 {f1:.4f}".format(**row))
        gc.unfreeze()

    def small(self):
        """Long sentences in 1,024 numbers"""
        trials, trees = self.trials(8, 128), self.sample(125, 149, 200)
        trials.run("8×128, 125-149 nodes", trees)
        trials.run("the same, with the paper's decoder", trees, decoder="breadth-first")

    def typical(self):
        """A random sample in 1,024 numbers"""
        self.trials(8, 128).run("8×128, under 150 nodes", self.sample(1, 149, 2000))

    def smaller(self):
        """The trees of `small` in 768 numbers"""
        self.trials(6, 128).run("6×128, 125-149 nodes", self.sample(125, 149, 200))

    def large(self):
        """Joined trees, with the scrambled binder at 150×200"""
        trees = [self.trees.joined(3000, seed) for seed in range(self.scaled(10))]
        self.trials(150, 200, "scrambled").run("3,000 nodes", trees)

    def noise(self):
        """Gaussian noise on trees of 125-183 nodes at 150×200"""
        chance, trees = np.random.default_rng(0), self.sample(125, 183, 20)
        for times in (1, 2):
            self.trials().run(
                f"{times} × the tensor's RMS", trees, lambda t, n=times: with_noise(t, n, chance)
            )

    def distorted(self):
        """125-183 nodes at 150×200, with other trees for each row"""
        distortions = {
            "times 0.1": lambda t: t * 0.1,
            "times 10": lambda t: t * 10,
            "8 bits": lambda t: np.round(t / np.abs(t).max() * 127) * np.abs(t).max() / 127,
            "float16": lambda t: t.astype(np.float16),
        }
        trials, trees = self.trials(), self.sample(125, 183, 50 * len(distortions))
        for index, (name, distort) in enumerate(distortions.items()):
            trials.run(name, trees[index :: len(distortions)], distort)

    def starved(self):
        """Too few dimensions for trees of under 50 nodes, at effort 0.1; and giving up"""
        for shape in [(8, 32), (4, 16), (2, 64), (64, 2)]:
            self.trials(*shape).run("{}×{}".format(*shape), self.sample(1, 49, 30), effort=0.1)
        trials = self.trials()
        start = time.process_time()
        result = trials.codec.decode(np.random.default_rng(0).normal(0, 0.2, trials.codec.shape))
        print(f"  giving up on pure noise at 150×200: {time.process_time() - start:.1f} s")
        self.verified[False] += result.verified
        trials.run("3,000 nodes at 150×200, not scrambled", [self.trees.joined(3000, 0)])

    def speed(self):
        """Up to 183 nodes at 150×200: warmed on two batches, and timed on three others"""
        trees = self.sample(1, 183, 5 * 1024)
        maker, *codecs = (ctpr.Codec(self.trees.scheme) for _ in range(5))
        encoders = codecs[0], ProductEncoder(codecs[1])
        decoders = codecs[2], DenseDecoder(codecs[3])
        seconds, exact = np.zeros((2, 5, 2)), np.zeros((5, 2), int)  # ctpr's, then the baseline's
        passes = [trees[index::5] for index in range(5)]
        for index, batch in enumerate(passes):
            tensors = maker.encode_batch(batch)
            for side, encoder in enumerate(encoders):
                start = time.process_time()
                for part in batches(batch, 128):
                    last = encoder.encode_batch(part)
                seconds[0, index, side] = time.process_time() - start
                assert np.allclose(last, tensors[-len(last) :], atol=1e-4)
            found = []
            for side, decoder in enumerate(decoders):
                start = time.process_time()
                found.append(decoder.decode_batch(tensors))
                seconds[1, index, side] = time.process_time() - start
            for tree, result, dense in zip(batch, *found, strict=True):
                exact[index] += result.value == tree, dense == tree
                self.verified[result.value == tree] += result.verified
        count = sum(map(len, passes[2:]))
        for name, timed in zip(("encoding", "decoding"), seconds[:, 2:], strict=True):
            ours, theirs = 1000 * timed.sum(axis=0) / count
            each = ", ".join(f"{ratio:.2f}" for ratio in timed[:, 1] / timed[:, 0])
            print(f"  {name}: {ours:.3f} ms a tree, baseline {theirs:.3f} ms", end="")
            print(f": {theirs / ours:.2f}× (by batch: {each})")
        print("  exact, of {}: {}, baseline {}".format(count, *exact[2:].sum(axis=0)))

    def vocabulary(self):
        """Sequences of 40 random tokens at 150×200, fitted on sequences with each label once"""
        chance, seconds = random.Random(0), []
        for size in (4000, max(self.scaled(400_000), 4000)):
            labels = [f"w{number}" for number in range(size)]
            scheme = ctpr.Codec.fit(batches(labels, 40), "sequence").scheme
            warm_up, together, apart = (
                [chance.choices(labels, k=40) for _ in range(self.scaled(count))]
                for count in (20, 100, 100)
            )
            trials = Trials(scheme, warm_up, self.verified)
            batched = trials.run(f"{size:,} labels, in a batch", together)
            singly = trials.run(f"{size:,} labels, one at a time", apart, singly=True)
            seconds.append((batched, singly))
        ratios = np.divide(seconds[1], seconds[0])
        print("  {:.2f}× the time in a batch, {:.2f}× one at a time".format(*ratios))

    def predictions(self):
        """`auto` against `feedback`, on a network that gives free fillers and roles at 32×128"""
        predictions.compare(self.treebank, self.scaled(1500))

    def memory(self):
        """Peak memory of decoding with many words or alternatives, and of `TPR.loss`"""
        for name, peak in words_memory(self.trees.scheme, self.sample(30, 99, 400)).items():
            print(f"  {name}: {peak:.0f} MB")
        loss_memory()

    def first(self):
        """The first result in a new process at 150×200: the median of five"""
        commands.first_result(ctpr.Codec(self.trees.scheme), self.sample(25, 99, 5))

    def carry(self):
        """Other structures at effort 0.25, with 8 and 4 numbers a node at the 90th percentile"""
        for name in ("UD", "AMR", "Reuters"):
            path, format, structure = CORPORA[name]
            if self._has(path):
                self._carry(name, corpora.split(ctpr.read(self.data / path, format), structure))
        self._carry("generated JSON", corpora.split(corpora.orders(2000), "json"))

    def _carry(self, name, split):
        size = np.percentile([size for _, size in split.held_out], 90)
        values = split.sample(1, math.inf, self.scaled(50))
        for role_dim in (int(size), int(size / 2)):
            scheme = split.variant(8, role_dim)
            for prior, each in [("with", scheme), ("without", corpora.without_pairs(scheme))]:
                trials = Trials(each, split.spare, self.verified)
                trials.run(f"{name}, 8×{role_dim}, {prior} pairs", values, effort=0.25)

    def plan(self):
        """`ctpr plan` on each corpus"""
        commands.plan("the treebank", self.treebank)
        for name, (path, format, _) in CORPORA.items():
            if self._has(path):
                commands.plan(name, self.data / path, "--format", format)

    def _has(self, path):
        found = (self.data / path).exists()
        if not found:
            print(f"  skipped: there is no {self.data / path}")
        return found

    def unseen(self):
        """An open vocabulary at 150×200, fitted on the first half of the files"""
        middle = len(self.files) // 2
        earlier = list(ctpr.read(self.files[:middle]))
        later = [tree for tree in ctpr.read(self.files[middle:]) if tree.size < 100]
        scheme = ctpr.Codec.fit(earlier, open_vocabulary=True).scheme
        trees = random.Random(0).sample(later, min(self.scaled(1000), len(later)))
        Trials(scheme, earlier[:3], self.verified).run("the second half, under 100 nodes", trees)

    def peer(self):
        """torchhd's MAP against ctpr, both with 3,072 numbers"""
        if not importlib.util.find_spec("torchhd"):
            print("  skipped: pip install torch-hd")
            return
        trials = self.trials(24, 128)
        peer = TorchHd(trials.maker)
        for low, high in [(1, 24), (50, 99), (125, 149)]:
            # The peer has a vector only for each symbol that was counted, or added as a leaf.
            trees = list(filter(peer.knows, self.sample(low, high, 10)))
            start = time.process_time()
            exact = sum(map(peer.comes_back, trees))
            seconds = (time.process_time() - start) / max(len(trees), 1)
            print(
                f"  torchhd, {low}-{high} nodes: {exact}/{len(trees)} exact, {seconds:.3g} s each"
            )
            trials.run(f"ctpr, {low}-{high} nodes", trees)

    def scale(self):
        """The commands, on every tenth file and on ten copies of those"""
        files = self.files[::10]
        print(f"  {sum(1 for _ in ctpr.read(files)):,} trees in a copy")
        commands.scale(files)

    def workers(self):
        """Two Dask workers against one, with one BLAS thread each, on every third file"""
        commands.workers(self.files[::3])

    def addressed(self):
        """Clean tensors under `spans` and `arcs` at 48×192, fitted on the other half"""
        clean_tensors(self.treebank, self.data / "ud", self.scaled(1000), self.verified)

    def molecules(self):
        """Molecules and graphs with no order, fitted on the other half"""
        molecules.atlas(self.verified)
        if (self.data / "molecules").exists():
            molecules.prediction(self.data)
            molecules.lipophilicity(self.data, self.scaled(1000), self.verified)
            molecules.bbbp(self.data, self.scaled(500), self.verified)
        if (self.data / "amr").exists():
            molecules.amrs(self.data, self.scaled(400), self.verified)

    def fragments(self):
        """Comparing trees over tags, and graphs, in 4,096 numbers"""
        files = similarity.over_tags(self.treebank)
        similarity.search(files, self.scaled(3000))
        similarity.genre(files, self.scaled(3000))
        if (self.data / "amr").exists():
            similarity.amr(self.data / "amr", self.scaled(1562))

    def records(self):
        """Generated records and sets at 150×200"""
        records.report(self.scaled, self.verified)

    def coverage(self):
        """How often the 95% intervals of `ablate` hold the truth"""
        coverage.report(self.scaled(1000))

    def decomposing(self):
        """`decompose` on MiniLM's embeddings of sentences as a bag, and on planted vectors"""
        decomposing.against_ridge(self.treebank, self.scaled(2000))
        decomposing.planted()
        decomposing.peak_memory(self.scaled(100_000))

    def slots(self):
        """Text to a record on E2E, at 32×64"""
        import slots  # which needs torch

        slots.report(self.data / "e2e" / "devset.csv", self.scaled(slots.EPOCHS))

    def parsers(self):
        """Head against ordinary parsers. With --share, a second run only decodes"""
        import parsers  # which needs torch

        parsers.Comparison(self.treebank, parsers.MASC, self.folder, self.fraction).report([0, 1])
        if (self.data / "ud").exists():
            ud = parsers.Comparison(self.data / "ud", parsers.UD, self.folder, self.fraction)
            ud.report([0, 1])
