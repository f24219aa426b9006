"""Gives unordered labels places that a decoder can list: a bucket by hash, and a rank in it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache


@lru_cache(4096)  # a decoder asks again in each round
def bucket_of(label: str, buckets: int) -> int:
    """The same in every process, as Python's `hash` would not be."""
    digest = hashlib.sha256(label.encode("utf-8", "surrogatepass")).digest()
    return int.from_bytes(digest[:4], "big") % buckets


def ranked(labels: Iterable[str], buckets: int) -> Iterator[tuple[tuple[int, int], str]]:
    """Each label's (bucket, rank). Those that share a bucket stand in sorted order."""
    taken = Counter[int]()
    for label in sorted(labels):
        bucket = bucket_of(label, buckets)
        yield (bucket, taken[bucket]), label
        taken[bucket] += 1


def ranks_after(rank: int) -> range:
    """Its children in a heap, so that a crowded bucket takes a decoder few rounds."""
    return range(2 * rank + 1, 2 * rank + 3)
