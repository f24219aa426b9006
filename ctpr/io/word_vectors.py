"""Reads pretrained vectors: GloVe or word2vec text, or word2vec binary if the suffix is .bin."""

import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np

from ctpr import limits
from ctpr.arrays import frozen, is_torch, to_numpy
from ctpr.errors import InputError, TensorError, VocabularyError, quoted
from ctpr.interfaces import Array
from ctpr.io.text import BYTE_ORDER_MARK, format_suffix, open_bytes, utf8

_MAX_WORD_BYTES = 4096
_BLOCK_BYTES = 2**20
_SAMPLE_ROWS = 20  # without a header, these vote on the dimension, so that an odd one cannot set it
_USUAL_SIZES = (1e-15, 1e6)  # far beyond trained numbers, and far within those that text bytes make
_MORE_WORDS = re.compile(rb"[^\x00-\x1f]* ")
_NOT_TEXT = (
    "this is not UTF-8 text. If it is in word2vec's binary format, its name must end in .bin; "
    "otherwise save it as UTF-8"
)


class _Row(NamedTuple):
    line: int | None
    word: bytes
    numbers: Any
    fault: str | None = None
    """What is odd about the row."""


def checked_vector(label: str, numbers: Any) -> Array:
    """In float32, so that a vector gives one filler from a text or a binary file."""
    try:
        with np.errstate(over="ignore"):
            vector = np.asarray(to_numpy(numbers), np.float32)
    except (TypeError, ValueError, TensorError):
        raise VocabularyError(f"the vector of {quoted(label)} is not made of numbers") from None
    if vector.ndim != 1:
        raise VocabularyError(f"the vector of {quoted(label)} has shape {vector.shape}")
    if not np.isfinite(vector).all():
        raise VocabularyError(f"the vector of {quoted(label)} has a NaN or an infinity")
    return vector


def unit_vector(label: str, numbers: Any) -> Array:
    vector = checked_vector(label, numbers).astype(np.float64)
    if not vector.any():
        raise VocabularyError(f"the vector of {quoted(label)} is zero")
    return frozen((vector / np.linalg.norm(vector)).astype(np.float32))


Convert: TypeAlias = Callable[[str, Any], Array]


def look_up(vectors: Any, labels: set[str], convert: Convert = unit_vector) -> dict[str, Array]:
    """The vectors, by default of unit length, of those labels that a mapping or a file has."""
    if isinstance(vectors, str | os.PathLike):
        return _read(Path(vectors), {utf8(label): label for label in labels}, convert)
    if _is_matrix(vectors):
        raise VocabularyError(
            "the vectors do not say which label each row is for. Pass a mapping from labels, such "
            "as dict(zip(words, embedding.weight)), or the path of a file"
        )
    return {label: convert(label, vectors[label]) for label in labels if label in vectors}


def _is_matrix(vectors: Any) -> bool:
    """Whether this is rows without labels, or cannot be asked for a label at all."""
    is_array = isinstance(vectors, np.ndarray) or is_torch(vectors)
    return is_array or isinstance(vectors, list | tuple) or not hasattr(vectors, "__getitem__")


def _read(path: Path, wanted: Mapping[bytes, str], convert: Convert) -> dict[str, Array]:
    rows = _binary_rows if format_suffix(path) == ".bin" else _text_rows
    with open_bytes(path, str(path)) as raw:
        return _keep(rows(raw), wanted, str(path), convert)


def _keep(
    rows: Iterator[_Row], wanted: Mapping[bytes, str], name: str, convert: Convert
) -> dict[str, Array]:
    """Odd rows are skipped with a warning, unless they are the rule or cost a label its vector."""
    kept: dict[str, Array] = {}
    doubts: dict[str, InputError] = {}  # by the label that an odd row starts with
    count, odd, skipped = 0, 0, 0
    first_skipped = None
    for line, word, numbers, fault in rows:
        count += 1
        label = wanted.get(word)
        if label is not None and label not in kept and numbers is not None:
            try:
                kept[label] = convert(label, numbers)
            except VocabularyError as error:
                raise InputError(str(error), line) from None
            continue
        if fault:
            odd += 1
            start = wanted.get(word.partition(b" ")[0])
            if start is not None:
                doubts.setdefault(start, InputError(fault, line))
        elif label is not None:
            fault = f"{quoted(label)} has a vector already"
        elif not _is_utf8(word):
            fault = f"the word {quoted(word)} is not UTF-8"
        if fault:
            skipped += 1
            first_skipped = first_skipped or InputError(fault, line, name)
    if not count:
        raise InputError("it holds no vectors")
    for label, doubt in doubts.items():
        if label not in kept:
            raise doubt
    if first_skipped:
        if odd > count - odd:
            raise first_skipped
        logging.getLogger("ctpr").warning(
            "skipped %s of %s rows of vectors. The first: %s",
            f"{skipped:,}",
            f"{count:,}",
            first_skipped,
        )
    return kept


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


def _header(fields: Sequence[bytes]) -> tuple[int, int] | None:
    if len(fields) != 2 or not all(field.isdigit() and len(field) < 19 for field in fields):
        return None
    count, dim = map(int, fields)
    if not 0 < dim <= limits.MAX_DIM:
        raise InputError(f"the header gives {dim:,} dimensions, not 1 to {limits.MAX_DIM:,}", 1)
    return count, dim


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def _split_lines(raw: IO[bytes]) -> Iterator[tuple[int, list[bytes]]]:
    """The fields of each line that has any.

    They stay bytes, since a word may hold a no-break space, or be cut inside a character.
    """
    stream = TextIOWrapper(raw, "latin-1")  # finds line ends of every kind, and changes no byte
    try:
        lines = iter(lambda: stream.readline(limits.MAX_LINE_LENGTH + 1), "")
        for line, text in enumerate(lines, 1):
            if len(text) > limits.MAX_LINE_LENGTH:
                limit = f"{limits.MAX_LINE_LENGTH:,}"
                raise InputError(f"the line is longer than the limit of {limit} bytes", line)
            fields = text.encode("latin-1").removeprefix(utf8(BYTE_ORDER_MARK)).split()
            if not fields:
                continue
            if b"\0" in fields[-1] or not _is_utf8(fields[-1]):
                raise InputError(_NOT_TEXT, line)
            yield line, fields
    finally:
        if not raw.closed:
            stream.detach()  # the bytes are not ours to close


def _numbers_at_end(fields: list[bytes]) -> int:
    return next(i for i, field in enumerate([*fields[:0:-1], b""]) if not _is_number(field))


def _text_rows(raw: IO[bytes]) -> Iterator[_Row]:
    lines = _split_lines(raw)
    sample = list(islice(lines, _SAMPLE_ROWS))
    if not sample:
        return
    header = _header(sample[0][1])
    if header:
        promised, dim = header
        del sample[0]
    else:
        votes = Counter(filter(None, (_numbers_at_end(fields) for _, fields in sample)))
        if not votes:
            raise InputError("a row must be a word and then its numbers", sample[0][0])
        promised, dim = None, votes.most_common(1)[0][0]
    count = 0
    for line, fields in chain(sample, lines):
        count += 1
        yield _text_row(line, fields, dim)
    if promised is not None and count != promised:
        raise InputError(f"the header promises {promised:,} vectors, but there are {count:,}", 1)


def _text_row(line: int, fields: list[bytes], dim: int) -> _Row:
    word, numbers = fields[:-dim], fields[-dim:]
    if not word or not _is_number(numbers[0]):
        return _Row(line, fields[0], None, f"the row does not have a word and {dim} numbers")
    fault = None
    # A word may have spaces and end in a whole number, like "route 66". A fraction, as in
    # "web 2.0", may as well be a number too many.
    if len(word) > 1 and _is_number(word[-1]):
        is_whole = word[-1].isdigit() and any(b"." in field for field in fields)
        fault = None if is_whole else f"the row has more than a word and {dim} numbers"
    return _Row(line, b" ".join(word), numbers, fault)


def _binary_rows(raw: IO[bytes]) -> Iterator[_Row]:
    header = _header(raw.readline(64).split())
    if header is None:
        raise InputError(
            "word2vec's binary format starts with the count and the dimension. For GloVe text, use "
            "another suffix than .bin; for fastText, use its .vec file",
            1,
        )
    count, dim = header
    longest_row = _MAX_WORD_BYTES + 1 + 4 * dim
    block, start = b"", 0
    for index in range(count):
        if len(block) - start < longest_row:
            block, start = block[start:] + raw.read(_BLOCK_BYTES), 0
        row = block[start : start + longest_row]
        end = _end_of_word(row, dim)
        word = row[:end].lstrip(b"\n")
        if end < 0 or end + 1 + 4 * dim > len(row):
            shown = quoted(row.partition(b" ")[0])
            raise InputError(f"vector {index + 1:,} of {count:,} is cut short: {shown}")
        if b"\n" in word.rstrip():
            raise InputError(
                f"vector {index + 1:,} of {count:,} starts in the wrong place, at {quoted(word)}; "
                "the word before it may hold a space, or this may be a text file"
            )
        yield _Row(None, word, np.frombuffer(row, "<f4", dim, end + 1))
        start += end + 1 + 4 * dim
    if (block[start:] + raw.read(2)).strip():
        raise InputError(f"there is more after the {count:,} vectors; is it a text file?")


def _end_of_word(row: bytes, dim: int) -> int:
    """The index of the space before a binary row's numbers, or -1.

    By the format that is the first, but gensim also writes words that hold spaces. The rest of such
    a word, read as numbers, gives absurd ones.
    """
    first = row.find(b" ")
    more = _MORE_WORDS.match(row, first + 1)
    if first < 0 or not more:
        return first
    for space in re.finditer(b" ", row[: more.end()]):
        if space.end() + 4 * dim > len(row):
            break
        with np.errstate(invalid="ignore"):
            sizes = np.abs(np.frombuffer(row, "<f4", dim, space.end()))
            if ((sizes == 0) | ((sizes > _USUAL_SIZES[0]) & (sizes < _USUAL_SIZES[1]))).all():
                return space.start()
    return first
