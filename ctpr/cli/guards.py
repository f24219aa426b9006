"""Refuses, before any work, to write where a command would harm what it reads."""

import os
from collections.abc import Iterable
from pathlib import Path

from ctpr.encoding.codec_file import read_json
from ctpr.errors import CtprError
from ctpr.io.atomic import refuse_read_only, resolved
from ctpr.io.text import STANDARD_STREAM
from ctpr.store.npy_file import codec_beside, is_npy
from ctpr.store.zarr_store import is_store


def refuse_harm(targets: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse targets that are inputs, lie in an input store, or are stores that hold an input.

    A .npy stands for its codec file too. Writing into a plain folder is harmless, so name the
    files in it that will be read or written. A store or .npy may be encoded anew with its own
    codec as an input, since the new one keeps that codec.

    Args:
        targets: What the command will write. None and "-" are ignored.
        inputs: What it will read. None is ignored, and "-" is whatever file standard input is.

    Raises:
        CtprError: A target would harm an input or is read-only, or a path is a loop of links.
    """
    read = [file for path in inputs if path for file in _with_codec_file(path)]
    real_paths = [resolved(path) for path in read]
    named = [target for target in targets if target and target != STANDARD_STREAM]
    codec_files = [codec_beside(target) for target in named if is_npy(target)]
    for target in named:
        for written in _with_codec_file(target):
            real = resolved(written)
            refuse_read_only(written)
            stores_around = [folder for folder in real.parents if is_store(folder)]
            is_replaced_whole = is_store(real)
            renews_codec = written in codec_files and _is_codec_file(real)
            for path, real_input in zip(read, real_paths, strict=True):
                if (
                    (_same_file(real, path) and not renews_codec)
                    or real_input in stores_around
                    or (is_replaced_whole and real in real_input.parents)
                ):
                    name = "on standard input" if path == STANDARD_STREAM else path
                    raise CtprError(f"writing {target} would damage the input {name}")


def _with_codec_file(path: Path) -> list[Path]:
    return [path, codec_beside(path)] if is_npy(path) else [path]


def _same_file(target: Path, source: Path) -> bool:
    """By inode, which sees through hard links, and names that differ only in case."""
    try:
        status = os.fstat(0) if source == STANDARD_STREAM else source.stat()
        return target.is_file() and os.path.samestat(target.stat(), status)
    except OSError:
        return False


def _is_codec_file(path: Path) -> bool:
    try:
        data = read_json(path)
    except CtprError:
        return False
    return isinstance(data, dict) and {"format_version", "vocabulary"} <= data.keys()
