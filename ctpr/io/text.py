"""Opens text files, and reads them by lines or whole, within the limits."""

import codecs
import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any, TextIO

from ctpr import limits
from ctpr.errors import CtprError, InputError, quoted

STANDARD_STREAM = Path("-")
BYTE_ORDER_MARK = "\ufeff"

_ADVICE = "name its encoding with --encoding (encoding= in Python), such as cp1252 or utf-16"
_MAX_BYTES_PER_CHARACTER = 4


class _AssumedUtf8(TextIOWrapper):
    """Text whose encoding the user did not name."""


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def opener(path: Path) -> Any:
    return gzip.open if _is_compressed(path) else open


def name_of(path: Path) -> str:
    """What messages call a file."""
    return "standard input" if path == STANDARD_STREAM else str(path)


def format_suffix(path: Path) -> str:
    """The suffix that names the format: `.mrg` for `A.MRG.gz`."""
    return (path.with_suffix("") if _is_compressed(path) else path).suffix.lower()


@contextmanager
def open_bytes(path: Path, name: str) -> Iterator[IO[bytes]]:
    """Open a file, which may be gzipped. Faults in reading it become errors that name it."""
    try:
        if path == STANDARD_STREAM:
            yield sys.stdin.buffer
        else:
            with opener(path)(path, "rb") as stream:
                yield stream
    except InputError as error:
        raise InputError(error.cause, error.line, error.path or name) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(getattr(error, "strerror", None) or str(error), path=name) from error


@contextmanager
def open_text(path: Path, name: str, encoding: str | None = None) -> Iterator[TextIO]:
    codec = _codec_name(encoding)
    with open_bytes(path, name) as raw:
        stream = TextIOWrapper(raw, codec) if encoding else _AssumedUtf8(raw, codec)
        try:
            yield stream
        except UnicodeError:
            line = _first_undecodable_line(path, name, codec) if path.is_file() else None
            raise InputError(f"this is not {encoding or 'UTF-8'} text; {_ADVICE}", line) from None
        finally:
            stream.detach()  # the bytes are not ours to close


def _codec_name(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")
        name = codecs.lookup(encoding or "utf-8").name
    except (LookupError, ValueError):
        raise CtprError(f"no text encoding is named {quoted(encoding)}") from None
    return "utf-8-sig" if name == "utf-8" else name


def _first_undecodable_line(path: Path, name: str, codec: str) -> int | None:
    # Text is decoded in blocks, so the error itself does not know its line.
    with open_bytes(path, name) as raw, TextIOWrapper(raw, codec, errors="replace") as stream:
        try:
            return next((n for n, line in numbered_lines(stream) if "\ufffd" in line), None)
        except (InputError, UnicodeError):
            return None


def _refuse_nul(text: str, first_line: int) -> None:
    # UTF-16 without a byte-order mark is valid UTF-8, and would be misread.
    if (index := text.find("\0")) >= 0:
        line = first_line + text.count("\n", 0, index)
        raise InputError(f"a NUL character; if this is a text file, {_ADVICE}", line)


def numbered_lines(stream: TextIO) -> Iterator[tuple[int, str]]:
    """Lines without their ends, or the byte-order marks that joining files leaves."""
    number = 0
    while text := stream.readline(limits.MAX_LINE_LENGTH + 1):
        if len(text) > limits.MAX_LINE_LENGTH:
            cause = f"the line is longer than the limit of {limits.MAX_LINE_LENGTH:,} characters"
            raise InputError(cause, number + 1)
        # A stream that the user opened, such as a StringIO, may not end its lines at a CR.
        for line in text.removesuffix("\n").removesuffix("\r").split("\r"):
            number += 1
            _refuse_nul(line, number)
            yield number, line.lstrip(BYTE_ORDER_MARK)


def whole_text(stream: TextIO) -> str:
    """All of a file that holds one document."""
    text = stream.read(limits.MAX_LINE_LENGTH + 1)
    if len(text) > limits.MAX_LINE_LENGTH:
        raise InputError(
            f"the document is longer than the limit of {limits.MAX_LINE_LENGTH:,} characters"
        )
    text = text.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n").replace("\r", "\n")
    _refuse_nul(text, 1)
    return text


def whole_document(stream: TextIO) -> str | bytes:
    """All of an unread file that declares its own encoding, as XML does.

    It is bytes if ctpr opened the file and the user named no encoding, and otherwise text.
    Raises an `InputError` if it is too long.
    """
    if not isinstance(stream, _AssumedUtf8):
        return whole_text(stream)
    limit = limits.MAX_LINE_LENGTH * _MAX_BYTES_PER_CHARACTER
    content = bytes(stream.buffer.read(limit + 1))
    if len(content) > limit:
        raise InputError(f"the document is longer than the limit of {limit:,} bytes")
    return content


def utf8(text: str) -> bytes:
    """Any string as bytes, even the lone surrogates that JSON and file names can hold."""
    return text.encode("utf-8", "surrogatepass")
