"""The way in: tensors are checked, searched by a decoder, and come out as results."""

import math
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

import numpy as np

from ctpr._util import batches
from ctpr.arrays import as_tensor
from ctpr.decoding.addressed.guessing import addressed_results
from ctpr.decoding.methods.prediction.ranking import best_results
from ctpr.decoding.results import Result, result_of, result_of_symbols
from ctpr.decoding.search import Search, Tables
from ctpr.encoding.arguments import label_of
from ctpr.encoding.scheme import Scheme
from ctpr.errors import CtprError, InputError, LimitError, PluginError, StructureError, quoted
from ctpr.interfaces import Decoder
from ctpr.io.word_lists import WordLine
from ctpr.plugin.registry import resolve
from ctpr.structure import Structure

_MISSING = object()


def decode(
    tables: Tables,
    tensors: Iterable[Any],
    decoder: str | Decoder,
    effort: float,
    lists: Iterable[Any] | None,
) -> Iterator[Result]:
    """For each tensor, lazily, the best result: given lists of words, the best with those."""
    scheme = tables.books.scheme
    if lists is None:
        # Not `map`, which would take a plugin's StopIteration for the end of the tensors.
        yield from (result_of(each) for each in run_searches(tables, tensors, decoder, effort))
        return
    checked_words(scheme.structure, [])  # if it has no words, then no one list is to blame
    # Where words have addresses, they are cancelled before anything is searched for.
    searches = run_searches(tables, tensors, decoder, effort, decodes=not scheme.is_addressed)
    for index, (search, words) in enumerate(zip_longest(searches, lists, fillvalue=_MISSING)):
        if not isinstance(search, Search) or words is _MISSING:
            fewer = "lists of words" if words is _MISSING else "tensors"
            raise StructureError(
                f"each tensor needs a list of words, and the {fewer} end at {index}"
            )
        with _blaming(words, index, lists):
            [result] = _best(search, 1, checked_words(scheme.structure, words))
        yield result


def alternatives(tables: Tables, tensor: Any, count: int, words: Any) -> list[Result]:
    """The best `count` different results, in order."""
    scheme = tables.books.scheme
    known = None if words is None else checked_words(scheme.structure, words)
    [search] = run_searches(tables, [tensor], decodes=not scheme.is_addressed)
    return _best(search, count, known)


def run_searches(
    tables: Tables,
    tensors: Iterable[Any],
    decoder: str | Decoder = "auto",
    effort: float = 1.0,
    decodes: bool = True,
) -> Iterator[Search]:
    """A search for each tensor, a batch at a time. If it `decodes`, each has a best guess."""
    chosen, effort = checked_decoder(tables.books.scheme, decoder), checked_effort(effort)
    for batch in batches(tensors, tables.books.scheme.batch_size):
        book = tables.books.current()
        with np.errstate(all="ignore"):  # any tensor may come, and verification has the last word
            arrays = [as_tensor(each, book.scheme.shape) for each in batch]
            searches = [Search(array, book, tables, effort) for array in arrays]
            if decodes:
                chosen.decode(list(searches))
        if decodes and not all(search.solved or search.best for search in searches):
            raise PluginError(f"the decoder {chosen.name} proposed nothing for a tensor")
        yield from searches


def searched(tables: Tables, tensor: Any) -> Search:
    """One tensor's search, by the default decoder."""
    return next(run_searches(tables, [tensor]))


def checked_effort(effort: Any) -> float:
    if not isinstance(effort, int | float | np.number) or not 0 < float(effort) < math.inf:
        raise CtprError(f"effort must be a positive number, not {quoted(effort)}")
    return float(effort)


def checked_decoder(scheme: Scheme, decoder: str | Decoder) -> Decoder:
    """The decoder, or a `CtprError` if it cannot decode this scheme's tensors."""
    scheme.check_decodes()
    chosen: Decoder = resolve("decoder", decoder)
    if scheme.is_addressed and not getattr(chosen, "finds_addresses", False):
        raise PluginError(
            f"the decoder {chosen.name} follows marks, and {scheme.structure.name} is an addressed "
            "structure, which has none; use `auto`"
        )
    return chosen


def checked_words(structure: Structure, words: Any) -> list[str]:
    """The user's words as labels, or a `StructureError` that says what is wrong with them."""
    if not structure.has_words:
        raise StructureError(f"a {structure.name} has no words, so words= cannot be used")
    if isinstance(words, str | bytes) or not isinstance(words, Iterable):
        raise StructureError(
            f"a tensor's words must be a list of strings, not {quoted(words)}; "
            "decode_batch takes such a list for each tensor"
        )
    return [label_of(structure, word) for word in words]


def _best(search: Search, count: int, words: Sequence[str] | None) -> list[Result]:
    structure = search.codebook.scheme.structure
    if search.codebook.scheme.is_addressed:
        with np.errstate(all="ignore"):
            return addressed_results(search, count, words)
    try:
        return best_results(search, count, words)
    except StructureError:
        for label in structure.own_labels if words == [] else ():  # which may stand for no words
            if not structure.is_word(structure.root, (label, 0)):
                return [result_of_symbols(search, [(label, 0)], [1.0], words)]
        raise


@contextmanager
def _blaming(words: Any, index: int, lists: Iterable[Any]) -> Iterator[None]:
    """Say which list of words an error is about."""
    try:
        yield
    except (StructureError, LimitError) as error:
        if isinstance(words, WordLine):
            raise InputError(str(error), words.line, words.path) from None
        if isinstance(lists, Sized) and len(lists) == 1:
            raise
        raise type(error)(f"tensor {index}: {error}") from None
