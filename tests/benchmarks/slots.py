"""Text to a record on E2E: a softmax for each slot, against tensors that are decoded.

Each side trains the same small BiLSTM from scratch, at each rate, and keeps the network that is
best on the validation part. The parts share no record.
"""

import csv
import random
import re
import time
from collections import defaultdict

import numpy as np
import torch
from torch import nn

import ctpr
from ctpr.torch import TPR, Head

SHAPE = 32, 64
EMBEDDING, WIDTH, HIDDEN, DROPOUT = 64, 128, 128, 0.2
BATCH, EPOCHS, RATES = 32, 6, (0.01, 0.02)


def read_parts(path):
    """The (words, record) pairs for training, validation and testing: 70%, 10%, 20% of records."""
    groups = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            record = dict(re.findall(r"(\w[\w ]*)\[(.*?)\]", row["mr"]))
            words = re.findall(r"\w+|[^\w\s]", row["ref"].lower())
            groups[frozenset(record.items())].append((words, record))
    groups = list(groups.values())
    random.Random(0).shuffle(groups)
    first, second = int(0.7 * len(groups)), int(0.8 * len(groups))
    parts = groups[:first], groups[first:second], groups[second:]
    return [[pair for group in part for pair in group] for part in parts]


def batches(pairs):
    """The sentences and the records of batches, each of about one length."""
    pairs = sorted(pairs, key=lambda pair: len(pair[0]))
    return [[*zip(*pairs[i : i + BATCH], strict=True)] for i in range(0, len(pairs), BATCH)]


class Encoder(nn.Module):
    def __init__(self, sentences):
        super().__init__()
        known = sorted({word for words in sentences for word in words})
        self.numbers = {word: number for number, word in enumerate(known, 1)}
        self.embed, self.dropout = nn.Embedding(len(known) + 1, EMBEDDING, 0), nn.Dropout(DROPOUT)
        self.lstm = nn.LSTM(EMBEDDING, WIDTH // 2, batch_first=True, bidirectional=True)

    def forward(self, sentences):
        numbers = [torch.tensor([self.numbers.get(w, 0) for w in words]) for words in sentences]
        padded = nn.utils.rnn.pad_sequence(numbers, batch_first=True)
        return self.lstm(self.dropout(self.embed(padded)))[0]


class Pooled(nn.Sequential):
    """A hidden layer over each number's maximum in the sentence, and outputs that start at zero."""

    def __init__(self, size):
        super().__init__(nn.Linear(WIDTH, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, size))
        for weights in self[-1].parameters():
            nn.init.zeros_(weights)

    def forward(self, states, sentences):
        lengths = torch.tensor(list(map(len, sentences)))
        is_padding = torch.arange(states.shape[1]) >= lengths[:, None]
        return super().forward(states.masked_fill(is_padding[..., None], -torch.inf).amax(1))


class Softmaxes(nn.Module):
    name = "a softmax for each slot"

    def __init__(self, records):
        super().__init__()
        keys = sorted({key for record in records for key in record})
        self.slots = {k: [None, *sorted({r[k] for r in records if k in r})] for k in keys}
        self.sizes = list(map(len, self.slots.values()))
        self.layers = Pooled(sum(self.sizes))

    def by_slot(self, states, sentences):
        logits = self.layers(states, sentences).split(self.sizes, -1)
        return zip(self.slots.items(), logits, strict=True)

    def loss(self, states, sentences, records):
        return sum(
            nn.functional.cross_entropy(
                logits, torch.tensor([labels.index(record.get(key)) for record in records])
            )
            for (key, labels), logits in self.by_slot(states, sentences)
        )

    def predict(self, states, sentences):
        records = [{} for _ in sentences]
        for (key, labels), logits in self.by_slot(states, sentences):
            for record, best in zip(records, logits.argmax(-1).tolist(), strict=True):
                if best:
                    record[key] = labels[best]
        return records


class Decoded(nn.Module):
    """An output layer that gives tensors, which the codec decodes with no words."""

    def __init__(self, records):
        super().__init__()
        self.codec = ctpr.Codec.fit(records, "record", *SHAPE)

    def predict(self, states, sentences):
        return [result.value for result in self.codec.decode_batch(self(states, sentences))]


class ThroughLoss(Decoded):
    name = "TPR.loss"

    def __init__(self, records):
        super().__init__(records)
        self.tpr, self.layers = TPR(self.codec), Pooled(np.prod(SHAPE))

    def forward(self, states, sentences):
        # Each number of an encoding is small, and Adam's steps are not.
        return self.layers(states, sentences).unflatten(-1, SHAPE) / np.prod(SHAPE) ** 0.5

    def loss(self, states, sentences, records):
        return self.tpr.loss(self(states, sentences), records)


class ThroughHead(Decoded):
    name = "Head"

    def __init__(self, records):
        super().__init__(records)
        self.head = Head(self.codec, WIDTH, HIDDEN)

    def forward(self, states, sentences):
        return self.head(states, sentences)

    def loss(self, states, sentences, records):
        return self.head(states, sentences, records)


def trained(side, pairs, rate, epochs):
    """An encoder and an output layer. The rate rises for a tenth of the steps, and then falls."""
    torch.manual_seed(0)
    sentences, records = zip(*pairs, strict=True)
    network = encoder, layer = nn.ModuleList([Encoder(sentences), side(records)])
    optimiser = torch.optim.AdamW(network.parameters(), rate, (0.9, 0.98), fused=True)
    chance, steps = random.Random(0), epochs * len(batches(pairs))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 0.1, (steps - step) / 0.9) / steps
    )
    for _ in range(epochs):
        waiting = batches(chance.sample(pairs, len(pairs)))
        for sentences, records in chance.sample(waiting, len(waiting)):
            optimiser.zero_grad()
            layer.loss(encoder(sentences), sentences, records).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
    return network.eval()


@torch.no_grad()
def exact(network, pairs):
    encoder, layer = network
    return np.mean(
        [
            found == record
            for words, records in batches(pairs)
            for found, record in zip(layer.predict(encoder(words), words), records, strict=True)
        ]
    )


def report(path, epochs):
    torch.set_flush_denormal(True)  # tiny chances are slow otherwise
    training, validation, test = parts = read_parts(path)
    print("  {:,} texts to train on, {:,} to validate and {:,} to test".format(*map(len, parts)))
    for side in (Softmaxes, ThroughLoss, ThroughHead):
        start = time.process_time()
        networks = {rate: trained(side, training, rate, epochs) for rate in RATES}
        scores = {rate: float(exact(network, validation)) for rate, network in networks.items()}
        best = max(scores, key=scores.get)
        tried = ", ".join(f"{score:.3f} at {rate}" for rate, score in scores.items())
        print(
            f"  {side.name}: {exact(networks[best], test):.3f} exact (validation: {tried}); "
            f"{time.process_time() - start:.0f} s"
        )
    torch.set_flush_denormal(False)
