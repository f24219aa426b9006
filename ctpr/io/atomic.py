"""Writes beside the target and renames at the end, so that a failure harms nothing."""

import errno
import glob
import os
import secrets
import shutil
import time
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, SoftFileLock

from ctpr.errors import StoreError

_NEW, _OLD, _LOCK, _UNLOCKED = "new", "old", "lock", "unlocked"

# A turn is a few renames, so whoever has had one for this long was killed.
_LONGEST_TURN_SECONDS = 10.0
_POLL_SECONDS = 0.005


@contextmanager
def staged(target: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which then takes the target's place."""
    with staged_together([target], overwrite) as [path]:
        yield path


@contextmanager
def staged_together(targets: Sequence[Path], overwrite: bool = True) -> Iterator[list[Path]]:
    """As `staged`, for files that belong together: one writer replaces all before the next does."""
    try:
        with ExitStack() as stack:
            paths, stages, writer = [], {}, secrets.token_hex(8)
            for target in targets:
                real = resolved(target)
                if target.exists() and not (target.is_file() or target.is_dir()):
                    paths.append(target)  # a pipe or device cannot be replaced
                    continue
                _sweep(real, resolved(targets[-1]))
                stages[real] = stack.enter_context(_stage_beside(real, writer))
                paths.append(stages[real] / _NEW)
                _refuse(target, overwrite)
            yield paths
            if stages:
                with _turn(next(iter(stages))):
                    for real in stages:
                        _refuse(real, overwrite)  # another writer may have finished first
                    _swap_in(stages)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(f"cannot write {targets[0]}: {error.strerror or error}") from error


def resolved(path: Path) -> Path:
    """The absolute path, with links followed. A loop of links is a `StoreError`."""
    try:
        path.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise StoreError(f"{path}: this is a loop of symbolic links") from None
    return Path(os.path.realpath(path))


def refuse_existing(target: Path) -> None:
    if target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise StoreError(f"{target} exists; replace it with --overwrite (overwrite=True in Python)")


def refuse_read_only(target: Path) -> None:
    """A rename would replace it regardless. The mode counts too, since root may write anything."""
    try:
        if not target.stat().st_mode & 0o222 or (
            not os.access(target, os.W_OK) and target.exists()
        ):
            raise StoreError(f"cannot write {target}: it is read-only")
    except OSError:
        return  # it is new, or writing will say what is wrong


def whereabouts(target: Path) -> str:
    """For the end of a message: where an unfinished write has put the old target, if one has."""
    for stage in _stages(resolved(target)):
        if os.path.lexists(stage / _OLD):
            return f"; an unfinished write moved the old one to {stage / _OLD}, so move it back"
    return ""


def refuse_displaced(target: Path) -> None:
    """Raise a `StoreError` if the target is missing because its writer was killed mid-swap."""
    if not os.path.exists(target) and (advice := whereabouts(target)):  # noqa: PTH110 (never raises)
        raise StoreError(f"{target} is missing{advice}")


def _refuse(target: Path, overwrite: bool) -> None:
    if not overwrite:
        refuse_existing(target)
    refuse_read_only(target)


def _prefix(target: Path) -> str:
    # The digest tells long names apart, and keeps the stage's own name short.
    return f".{target.name[:32]}.{zlib.crc32(os.fsencode(target.name)):08x}."


def _stage(target: Path, writer: str) -> Path:
    return target.parent / f"{_prefix(target)}{writer}.partial"


def _stages(target: Path) -> list[Path]:
    with suppress(OSError):
        return list(target.parent.glob(f"{glob.escape(_prefix(target))}*.partial"))
    return []


@contextmanager
def _stage_beside(target: Path, writer: str) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Not mkdtemp, whose private mode would shut out other accounts' Dask workers.
    stage = _stage(target, writer)
    stage.mkdir()
    try:
        with _try_lock(stage) as locked:
            if not locked:
                (stage / _UNLOCKED).touch()
            yield stage
    finally:
        _discard(stage, target)


@contextmanager
def _try_lock(stage: Path) -> Iterator[bool]:
    """Yield whether we hold the system's lock. Another may, or the file system may have none."""
    # Without locks, filelock falls back on a soft lock, which proves nothing here. Its newer
    # releases can be told to raise instead; older ones raise, or warn and change their class.
    options: Any = {"fallback_to_soft": False} if hasattr(FileLock, "fallback_to_soft") else {}
    lock = FileLock(stage / _LOCK, blocking=False, **options)
    with suppress(OSError, NotImplementedError), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*SoftFileLock")
        lock.acquire()
    try:
        yield lock.is_locked and not isinstance(lock, SoftFileLock)
    finally:
        lock.release()


@contextmanager
def _turn(target: Path) -> Iterator[None]:
    """One writer at a time. Making a folder is atomic even where there are no locks."""
    token = target.parent / f"{_prefix(target)}turn"
    deadline = time.monotonic() + _LONGEST_TURN_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            token.mkdir()
            break
        time.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        with suppress(OSError):
            token.rmdir()


def _swap_in(stages: dict[Path, Path]) -> None:
    """Give each target what is in its stage, or, after a failure, none of them."""
    *earlier, last = stages
    started = []
    try:
        for target, stage in stages.items():
            new = stage / _NEW
            started.append((target, new.exists()))
            if new.is_file() and target.is_file():
                shutil.copymode(target, new)
                if target in earlier:
                    target.rename(stage / _OLD)
            elif new.is_dir() and target.is_dir():
                target.rename(stage / _OLD)
            new.replace(target)
    except BaseException:
        swapped = [path for path, made in started if made and not (stages[path] / _NEW).exists()]
        if last not in swapped:
            for target in swapped:
                target.rename(stages[target] / _NEW)
            for target, stage in stages.items():
                _restore(stage, target)
        raise


def _restore(stage: Path, target: Path) -> None:
    old = stage / _OLD
    if old.exists() and not target.exists():
        old.rename(target)  # stopped between the two renames


def _discard(stage: Path, target: Path) -> None:
    _restore(stage, target)
    shutil.rmtree(stage, ignore_errors=True)


def _sweep(target: Path, last: Path) -> None:
    """Undo what killed writers began. A live writer holds its lock, or says that it has none.

    `last` is the last of the files that belong with the target. Its arrival completes a write.
    """
    for stage in _stages(target):
        with suppress(OSError):
            begun = (stage / _NEW).exists() or (stage / _OLD).exists()
            if begun and not (stage / _UNLOCKED).exists():
                with _try_lock(stage) as abandoned:
                    if not abandoned:
                        continue
                    writer = stage.stem.rpartition(".")[2]
                    if (stage / _OLD).is_file() and (_stage(last, writer) / _NEW).exists():
                        (stage / _OLD).replace(target)
                    _discard(stage, target)
