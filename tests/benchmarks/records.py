"""`record` and `set`, each beside plain baselines, on values that the fit has not seen."""

import math
import random
import string
import time

import numpy as np

import ctpr

WORDS = [f"word{number}" for number in range(300)]
KEYS = [f"key{number}" for number in range(200)]


def record(chance, size):
    """Half strings; the rest are integers, prices and flags."""

    def value():
        others = [
            chance.randint(-999, 999),
            round(chance.uniform(0, 100), 2),
            chance.random() < 0.5,
        ]
        return chance.choice(WORDS if chance.random() < 0.5 else others)

    return {key: value() for key in chance.sample(KEYS, size)}


def cosines(first, second):
    first, second = (np.reshape(rows, (len(rows), -1)) for rows in (first, second))
    return np.vecdot(first, second) / np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))


def vectorizers():
    from sklearn.feature_extraction import DictVectorizer

    from ctpr.sklearn import TensorVectorizer

    yield "record", TensorVectorizer("record")
    yield "json", TensorVectorizer("json")
    yield "DictVectorizer", DictVectorizer(sparse=False)


def one_key_removed(chance, count):
    fitted_on, whole, others = ([record(chance, 10) for _ in range(count)] for _ in range(3))
    less = [dict(each) for each in whole]
    for each in less:
        del each[chance.choice(list(each))]
    for name, vectorizer in vectorizers():
        # DictVectorizer would drop the strings that it has not seen under a key.
        rows = vectorizer.fit(fitted_on + whole + others).transform
        near, far = (cosines(rows(whole), rows(each)) for each in (less, others))
        print(f"  one of ten keys removed, {name}: cosine {near.mean():.3f}", end="")
        print(f" (least {near.min():.3f}; unrelated records {far.mean():.3f})")


def regression(chance, count):
    from sklearn.linear_model import RidgeCV

    for digits in (2, 15):
        amounts = np.array(
            [round(chance.uniform(-1000, 1000), digits) for _ in range(count * 5 // 4)]
        )
        fields = KEYS[:4]
        values = [
            {"amount": amount} | dict(zip(fields, record(chance, 4).values(), strict=True))
            for amount in amounts.tolist()
        ]
        for name, vectorizer in vectorizers():
            rows = vectorizer.fit(values[:count]).transform(values)
            model = RidgeCV(np.logspace(-3, 3, 7)).fit(rows[:count], 2 * amounts[:count])
            score = model.score(rows[count:], 2 * amounts[count:])
            print(f"  twice a field of up to {digits} decimals, {name}: R² {score:.4f}")


def round_trips(name, codec, values, verified):
    codec.decode(codec.encode(values[0]))  # builds the tables
    exact = sure = seconds = 0
    for value in values[1:]:
        tensor = codec.encode(value)
        start = time.process_time()
        result = codec.decode(tensor)
        seconds += time.process_time() - start
        exact += (same := codec.structure.equal(result.value, value))
        sure += result.verified
        verified[same] += result.verified
    count = len(values) - 1
    print(f"  {name}: {exact}/{count} exact, {sure} verified, {1000 * seconds / count:.1f} ms each")


def calls(chance, count, verified):
    for size in (10, 50):
        values = [
            {"name": chance.choice(WORDS), "arguments": record(chance, size)}
            for _ in range(500 + count + 1)
        ]
        for structure in ("record", "json"):  # to which new numbers are new labels
            codec = ctpr.Codec.fit(values[:500], structure, open_vocabulary=True)
            round_trips(f"calls of {size} arguments, {structure}", codec, values[500:], verified)


def word(chance):
    return "".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9)))


def outline(chance):
    ring = [[round(chance.uniform(10, 90), 6) for _ in range(2)] for _ in range(145)]
    return {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}


def configuration(chance):
    def options():
        return {word(chance): chance.choice([True, None, word(chance), [1.5]]) for _ in range(20)}

    return {word(chance): {"options": options()} for _ in range(11)}


LARGE = {  # each makes a record of about 2,500 bindings
    "GeoJSON": outline,
    "an embedding": lambda chance: {"id": 7, "v": [chance.gauss(0, 1) for _ in range(150)]},
    "unseen text": lambda chance: {"text": " ".join(word(chance) for _ in range(355))},
    "nested flags": lambda chance: {
        "a": {"b": {f"k{number}": chance.random() < 0.5 for number in range(1240)}}
    },
    "a nested configuration": configuration,
}


def capacity(chance, count, verified):
    """Each codec is fitted on one other record of the kind, and spells what that one lacks."""
    for name, make in LARGE.items():
        codec = ctpr.Codec.fit([make(chance)], "record", open_vocabulary=True)
        values = [make(chance) for _ in range(count + 1)]
        sizes = [len(codec.codebook().number(list(codec.structure.flatten(v)))[0]) for v in values]
        round_trips(f"{name}, {min(sizes):,}-{max(sizes):,} bindings", codec, values, verified)


def sets(chance, count, verified):
    labels = [f"label{number}" for number in range(40_000)]
    codec, in_order = ctpr.Codec.fit([labels], "set"), ctpr.Codec.fit([labels], "sequence")
    first, second = [], []
    for index in range(count + 1):  # from no overlap to all
        drawn, start = chance.sample(labels, 600), 300 * index // count
        first.append(set(drawn[:300]))
        second.append(set(drawn[start : start + 300]))
    overlaps = [len(a & b) / math.sqrt(len(a) * len(b)) for a, b in zip(first, second, strict=True)]
    few = math.ceil(count / 20)  # a long sequence takes seconds to decode
    for name, each, given, decoded in [
        ("set", codec, set, count),
        ("sorted sequence", in_order, sorted, few),
    ]:
        values = [list(map(given, side)) for side in (first, second)]
        round_trips(f"300 of 40,000 labels, {name}", each, values[0][: decoded + 1], verified)
        errors = np.abs(cosines(*map(each.encode_batch, values)) - overlaps)
        print(
            f"    cosine from the exact overlap: mean {errors.mean():.3f}, most {errors.max():.3f}"
        )


def report(scaled, verified):
    chance = random.Random(0)
    calls(chance, scaled(100), verified)
    sets(chance, scaled(100), verified)
    one_key_removed(chance, scaled(500))
    regression(chance, max(scaled(2000), 20))
    capacity(random.Random(0), scaled(5), verified)
