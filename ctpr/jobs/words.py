"""The known words of each tensor, from files of any format that has words."""

from collections.abc import Iterator, Sequence
from typing import Any

from ctpr.decoding.decode import checked_words
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import CtprError, InputError
from ctpr.interfaces import Record
from ctpr.io.sources import Source
from ctpr.io.word_lists import WordLine
from ctpr.plugin.registry import resolve
from ctpr.structure import AddressedStructure, Structure


def words_of(structure: Structure, value: Any) -> list[str]:
    """The labels of a value's words, in reading order."""
    if isinstance(structure, AddressedStructure):
        placed, words = dict(structure.place(value)), list[str]()
        while (position := structure.word_position(len(words))) in placed:
            words.append(placed[position])
        return words
    every = bindings(structure, flatten(structure, value))
    found = [symbol[0] for position, symbol in every if structure.is_word(position, symbol)]
    ranks = structure.words_in_preorder([str(rank) for rank in range(len(found))])
    return [word for _, word in sorted(zip(map(int, ranks), found, strict=True))]


def records(sources: Sequence[Source]) -> Iterator[tuple[Record, str]]:
    """Each record, with the name of its file. A bad one is raised, or the rest would shift."""
    for source in sources:
        for record in source.records():
            if isinstance(record, InputError):
                raise record
            yield record, source.name


def read_words(sources: Sequence[Source], count: int, decoded: Structure) -> list[WordLine]:
    """The words of each of `count` records, for tensors of the structure `decoded`."""
    checked_words(decoded, [])
    # The format's own structure takes all that the format reads, such as a tree that is not binary.
    structure = resolve("structure", sources[0].format.structure)
    if not structure.has_words:  # but JSON's lists, say, may be sequences
        structure = decoded
    lists = []
    for record, name in records(sources):
        try:
            words = [structure.label_to_item(label) for label in words_of(structure, record.value)]
        except CtprError as error:
            raise InputError(f"it has no words to take: {error}", record.line, name) from None
        lists.append(WordLine(words, record.line, name))
    if len(lists) != count:
        raise InputError(
            f"each tensor needs one record of words (tensors: {count:,}; "
            f"{sources[0].format.name} records: {len(lists):,})",
            path=sources[0].name if len(sources) == 1 else None,
        )
    return lists
