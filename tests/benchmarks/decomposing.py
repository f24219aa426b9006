"""`decompose` on a sentence encoder against ridge regression, on planted vectors, and at size."""

import multiprocessing
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import ctpr
from ctpr.experiments import decompose

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ALPHAS = np.logspace(-3, 3, 25)


def against_ridge(treebank, count):
    """Both fit the same sentences, and are scored on a tenth that neither sees."""
    found = {tuple(word.lower() for word in tree.words()) for tree in ctpr.read(treebank)}
    short = sorted(words for words in found if 4 <= len(words) <= 10)
    sentences = list(map(list, random.Random(0).sample(short, min(count, len(short)))))
    embeddings, inputs = _embedded(sentences)
    counts = np.array([[words.count(word) for word in inputs] for words in sentences], float)
    cut = len(sentences) * 9 // 10
    seen, unseen = embeddings[:cut], embeddings[cut:]

    def r2(predicted):
        return 1 - np.square(predicted - unseen).sum() / np.square(seen.mean(0) - unseen).sum()

    summed = counts @ np.array(list(inputs.values()))
    for name, features, vectors in [("counts", counts, None), ("input embeddings", summed, inputs)]:
        start = time.process_time()
        fit = decompose(sentences[:cut], seen, structure="sequence", labeler="bag", vectors=vectors)
        seconds, ours = time.process_time() - start, r2(fit.predict(sentences[cut:]))
        print(f"  {name}: R² {ours:.3f} in {seconds:.1f} s (its own r2 is {fit.r2:.3f})", end="; ")
        print(f"ridge {r2(_ridge(features[:cut], seen, features[cut:])):.3f}")


def _embedded(sentences):
    """Each sentence's embedding, and for each word the sum of its pieces' input embeddings."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    model.eval().requires_grad_(False)
    texts, pooled = list(map(" ".join, sentences)), []
    for start in range(0, len(texts), 50):
        batch = tokenizer(texts[start : start + 50], padding=True, return_tensors="pt")
        pooled.append((model(**batch).last_hidden_state * batch.attention_mask[..., None]).sum(1))
    table = model.get_input_embeddings().weight.numpy()
    words = sorted({word for words in sentences for word in words})
    pieces = tokenizer(words, add_special_tokens=False).input_ids
    inputs = {word: table[each].sum(axis=0) for word, each in zip(words, pieces, strict=True)}
    return torch.nn.functional.normalize(torch.cat(pooled)).numpy(), inputs


def _ridge(features, targets, new):
    """With the strength that does best on a ninth of the rows, refitted on all."""

    def solver(features, targets, new):
        centre, mean = features.mean(axis=0), targets.mean(axis=0)
        squares, axes = np.linalg.eigh((features - centre) @ (features - centre).T)
        left, right = (new - centre) @ (features - centre).T @ axes, axes.T @ (targets - mean)
        return lambda alpha: left / (squares + alpha) @ right + mean

    cut = len(features) * 8 // 9
    trial = solver(features[:cut], targets[:cut], features[cut:])
    alpha = min(ALPHAS, key=lambda alpha: np.square(trial(alpha) - targets[cut:]).sum())
    return solver(features, targets, new)(alpha)


def _sequences(table, count, rng):
    """Random values, and the sums of their pairs' vectors, from (roles, fillers, width)."""
    rows = rng.integers(table.shape[1], size=(count, len(table)))
    embeddings = np.zeros((count, table.shape[2]), np.float32)
    for pairs, fillers in zip(table.astype(np.float32), rows.T, strict=True):
        embeddings += pairs[fillers]
    return rows.astype(str).tolist(), embeddings


def _tpr(rng, roles, fillers, dim, width):
    return rng.normal(size=(fillers, dim)) @ rng.normal(size=(roles, dim, width))


def planted():
    rng = np.random.default_rng(0)
    tables = {"a TPR": _tpr(rng, 6, 40, 8, 64), "a table": rng.normal(size=(6, 40, 64))}
    for name, table in tables.items():
        values, embeddings = _sequences(table, 4000, rng)
        fit = decompose(values, embeddings, structure="sequence", withhold=0.2)
        print(f"  {name}, of 40 fillers and 6 roles: r2 {fit.r2:.3f}", end=", ")
        print(f"withheld_r2 {fit.withheld_r2:.3f}, table_r2 {fit.table_r2:.3f}")


def peak_memory(count):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        r2, seconds, peak = pool.submit(_large, count).result()
    print(f"  {count:,} vectors of 768: R² {r2:.3f}, {seconds:.0f} s, {peak:.0f} MB with the input")


def _large(count):
    rng = np.random.default_rng(0)
    values, embeddings = _sequences(_tpr(rng, 10, 2000, 16, 768), count, rng)
    start = time.process_time()
    r2 = decompose(values, embeddings, structure="sequence").r2
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return r2, time.process_time() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)
