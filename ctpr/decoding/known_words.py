"""Decodes tensors whose words the user knows."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any

import numpy as np

from ctpr.arrays import as_tensor
from ctpr.decoding.methods.addressed.guessing import result_with_words
from ctpr.decoding.methods.prediction.ranking import best_results
from ctpr.decoding.results import (
    Result,
    checked_decoder,
    checked_effort,
    result_of_symbols,
    run_searches,
)
from ctpr.decoding.search import Search, Tables
from ctpr.encoding.arguments import label_of
from ctpr.errors import InputError, LimitError, StructureError, quoted
from ctpr.interfaces import Decoder
from ctpr.io.word_lists import WordLine
from ctpr.structure import AddressedStructure, Structure

_MISSING = object()


def checked(structure: Structure, words: Any) -> list[str]:
    """The user's words as labels, or a `StructureError` that says what is wrong with them."""
    has_none = isinstance(structure, AddressedStructure) and structure.word_position(0) is None
    if has_none or type(structure).is_word is Structure.is_word:
        raise StructureError(f"a {structure.name} has no words, so words= cannot be used")
    if isinstance(words, str | bytes) or not isinstance(words, Iterable):
        raise StructureError(
            f"a tensor's words must be a list of strings, not {quoted(words)}; "
            "decode_batch takes such a list for each tensor"
        )
    return [label_of(structure, word) for word in words]


def best(search: Search, count: int, words: Sequence[str] | None) -> list[Result]:
    """`best_results`, even for no words where only a made-up label can stand for none."""
    structure = search.codebook.scheme.structure
    try:
        return best_results(search, count, words)
    except StructureError:
        for label in structure.own_labels if words == [] else ():
            if not structure.is_word(structure.root, (label, 0)):
                return [result_of_symbols(search, [(label, 0)], [1.0], words)]
        raise


def decode(
    tables: Tables,
    tensors: Iterable[Any],
    lists: Iterable[Any],
    decoder: str | Decoder,
    effort: float,
) -> Iterator[Result]:
    """For each tensor, the best result that has its list of words."""
    scheme = tables.books.scheme
    checked(scheme.structure, [])  # if it has no words, then no one list is to blame
    if not scheme.is_addressed:
        for index, search, words in _paired(run_searches(tables, tensors, decoder, effort), lists):
            with _blaming(words, index, lists):
                [result] = best(search, 1, checked(scheme.structure, words))
            yield result
        return
    checked_decoder(scheme, decoder)
    for index, tensor, words in _paired(tensors, lists):
        with np.errstate(all="ignore"), _blaming(words, index, lists):
            array, book = as_tensor(tensor, scheme.shape), tables.books.current()
            search = Search(array, book, tables, checked_effort(effort))
            result = result_with_words(search, checked(scheme.structure, words))
        yield result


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


def _paired(tensors: Iterable[Any], lists: Iterable[Any]) -> Iterator[tuple[int, Any, Any]]:
    for index, (tensor, words) in enumerate(zip_longest(tensors, lists, fillvalue=_MISSING)):
        if tensor is _MISSING or words is _MISSING:
            fewer = "lists of words" if words is _MISSING else "tensors"
            raise StructureError(
                f"each tensor needs a list of words, and the {fewer} end at {index}"
            )
        yield index, tensor, words
