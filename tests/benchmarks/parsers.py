"""Head against ordinary parsers, on the encoder, batches and training of examples/parse.py.

Each seed trains one encoder under both output layers. What takes long is kept in the folder given,
so a second run only decodes.
"""

import gc
import random
import sys
import time
from pathlib import Path

import numpy as np
import torch
from plain_parsers import Biaffine, Chart

import ctpr
from ctpr.torch import Head

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import parse as example
from word_states import WordStates

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SHAPES = (48, 192), (32, 128)
# The longest sentence, the share held out, the steps of training, the baseline and the measure.
MASC = 60, 0.1, 5000, Chart, "bracket_f1"
UD = 300, 0.15, 1200, Biaffine, "las"


def kept(path, make):
    if not path.exists():
        torch.save(make(), path)
    return torch.load(path, weights_only=False)


class Comparison:
    def __init__(self, corpus, design, folder, fraction=1.0):
        longest, share, steps, self.baseline, self.measure = design
        self.steps, self.stem = max(int(steps * fraction), 1), folder / corpus.name
        self.structure, self.training, self.gold = kept(
            self.path("values"), lambda: example.read_corpus(corpus, longest, share)
        )
        self.words = list(map(example.words_of, self.gold))
        self.codecs = [ctpr.Codec.fit(self.training, self.structure, *shape) for shape in SHAPES]

    def path(self, suffix):
        return self.stem.with_suffix(f".{suffix}")

    def outputs(self, seed):
        """The baseline, its scores for each held-out sentence, and Head's tensors in each shape."""
        sentences = [*map(example.words_of, self.training), *self.words]
        vectors = kept(self.path("states"), lambda: WordStates(ENCODER)(sentences))
        random.seed(seed)
        torch.manual_seed(seed)
        encoder = example.Encoder(example.Frozen(vectors[sentences[0]].shape[-1], vectors))
        plain = self.baseline(self.training, example.WIDTH)
        heads = [Head(codec, example.WIDTH) for codec in self.codecs]
        network = torch.nn.ModuleList([encoder, plain, heads[0]]).eval()

        def trained():
            start = time.process_time()
            example.train(encoder, [plain, heads[0]], self.training, self.steps)
            print(f"  {self.steps:,} steps of training took {time.process_time() - start:.0f} s")
            return network.state_dict()

        network.load_state_dict(kept(self.path(f"weights{seed}"), trained))
        heads[1].load_state_dict(heads[0].state_dict())  # the shape plays no part in training
        with torch.no_grad():
            states = [encoder([words]) for words in self.words]
            pairs = list(zip(states, self.words, strict=True))
            tensors = [torch.cat([head(s, [words]) for s, words in pairs]) for head in heads]
            return plain, list(map(plain.scores, states)), [each.numpy() for each in tensors]

    def score(self, parses, low=1, high=300):
        chosen = [i for i, words in enumerate(self.words) if low <= len(words) <= high]
        gold, found = [self.gold[i] for i in chosen], [parses[i] for i in chosen]
        return ctpr.score(gold, found, structure=self.structure)[self.measure]

    def row(self, name, parse, baseline_seconds=None):
        """Print the scores and the better time of two passes, and give the parses and that time."""
        times = []
        for _ in range(2):
            start = time.process_time()
            parses = parse()
            times.append(time.process_time() - start)
        ratio = f", {min(times) / baseline_seconds:.1f}× the baseline" if baseline_seconds else ""
        print(
            f"  {name}: {self.measure} {self.score(parses):.4f}, and {self.score(parses, 26):.4f} "
            f"past 25 words; {1000 * min(times) / len(parses):.2f} ms a sentence{ratio}"
        )
        return parses, min(times)

    def decoded(self, tensors, codec=None):
        results = (codec or self.codecs[0]).decode_batch(tensors, words=self.words)
        return [result.value for result in results]

    def report(self, seeds):
        print(
            f"  {self.structure}: {len(self.training):,} to train on, {len(self.gold):,} held out"
        )
        torch.set_flush_denormal(True)
        runs = [kept(self.path(f"outputs{seed}"), lambda s=seed: self.outputs(s)) for seed in seeds]
        torch.set_flush_denormal(False)
        gc.collect()
        gc.freeze()  # or every timing would include walks over the corpus
        parses = [self.report_run(seed, *run) for seed, run in zip(seeds, runs, strict=True)]
        gc.unfreeze()
        self.report_cosines("a parse and the gold one", parses[0], self.gold)
        if len(seeds) > 1:
            self.report_cosines("the two seeds' parses", parses[0], parses[-1])
            mean = np.mean([tensors[0] for _, _, tensors in runs], axis=0)
            print(f"  the mean of the seeds' tensors: {self.score(self.decoded(mean)):.4f}")

    def report_run(self, seed, plain, scores, tensors):
        def search(**options):
            pairs = zip(self.words, scores, strict=True)
            return [plain.search(words, *each, **options) for words, each in pairs]

        _, seconds = self.row(f"seed {seed}, {type(plain).__name__}", search)
        found = [
            self.row(
                "seed {}, Head at {}×{}".format(seed, *codec.shape),
                lambda each=each, codec=codec: self.decoded(each, codec),
                seconds,
            )
            for codec, each in zip(self.codecs, tensors, strict=True)
        ]
        return found[0][0]

    def report_cosines(self, name, firsts, seconds):
        codec = self.codecs[0].extend([*firsts, *seconds])
        one, other = (codec.encode_batch(each).reshape(len(each), -1) for each in (firsts, seconds))
        cosines = (one * other).sum(1) / np.linalg.norm(one, axis=1) / np.linalg.norm(other, axis=1)
        scores = [
            ctpr.score([first], [second], structure=self.structure)[self.measure]
            for first, second in zip(firsts, seconds, strict=True)
        ]
        correlation = np.corrcoef(cosines, scores)[0, 1]
        print(f"  cosine against {self.measure}, for {name}: r = {correlation:.3f}")
