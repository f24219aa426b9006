"""Decodes tensors whose words the user knows."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

import numpy as np

from ctpr._util.tensors import as_tensor
from ctpr.addressed import AddressedStructure
from ctpr.decoding.methods.addressed.guessing import result_with_words
from ctpr.decoding.methods.prediction.ranking import best_results
from ctpr.decoding.results import Result, checked_decoder, checked_effort, run_searches
from ctpr.decoding.search import Search, Tables
from ctpr.encoding.arguments import label_of
from ctpr.errors import StructureError, quoted
from ctpr.interfaces import Decoder, Structure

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


def decode(
    tables: Tables,
    tensors: Iterable[Any],
    lists: Iterable[Any],
    decoder: str | Decoder,
    effort: float,
) -> Iterator[Result]:
    """For each tensor, the best result that has its list of words."""
    scheme = tables.books.scheme
    if not scheme.is_addressed:
        for search, words in _paired(run_searches(tables, tensors, decoder, effort), lists):
            yield best_results(search, 1, checked(scheme.structure, words))[0]
        return
    checked_decoder(scheme, decoder)
    for tensor, words in _paired(tensors, lists):
        with np.errstate(all="ignore"):
            array, book = as_tensor(tensor, scheme.shape), tables.books.current()
            search = Search(array, book, tables, checked_effort(effort))
            result = result_with_words(search, checked(scheme.structure, words))
        yield result


def _paired(tensors: Iterable[Any], lists: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    for index, (tensor, words) in enumerate(zip_longest(tensors, lists, fillvalue=_MISSING)):
        if tensor is _MISSING or words is _MISSING:
            fewer = "lists of words" if words is _MISSING else "tensors"
            raise StructureError(
                f"each tensor needs a list of words, and the {fewer} end at {index}"
            )
        yield tensor, words
