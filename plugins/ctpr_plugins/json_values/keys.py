"""The path in a record that a user's key means."""

import re
from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeAlias

from ctpr.kit import Position, StructureError, quoted
from ctpr_plugins.json_values.structure import ARRAY, OBJECT

Path: TypeAlias = tuple[Any, ...]
LabelAt: TypeAlias = Callable[[Position], str | None]


def path_of(key: Any, parsed: Any, label_at: LabelAt) -> Path:
    """`parsed` is the key, or the literal that its text spells."""
    if isinstance(parsed, str):
        path = _split(parsed, label_at)
    else:
        path = tuple(map(checked_step, parsed if isinstance(parsed, tuple | list) else [parsed]))
    if not isinstance(key, str):
        return path
    meanings = _filled_paths(key, label_at) | ({path} if label_at(path) is not None else set())
    if len(meanings) > 1:
        choices = " or ".join(sorted(map(quoted, meanings)))
        raise StructureError(f"{quoted(key)} is ambiguous here; pass the tuple {choices}")
    return meanings.pop() if meanings else path


def checked_step(step: Any) -> str | int:
    """Python's own string or integer, since a subclass's text would give another role."""
    if isinstance(step, str):
        return str.__str__(step)
    if isinstance(step, bool) or not isinstance(step, Integral) or step < 0:
        raise StructureError(f"a path holds keys, and indices from 0 up, not {quoted(step)}")
    return int(step)


def _split(text: str, label_at: LabelAt) -> Path:
    """The path that some text means if every dot and bracket in it starts a step."""
    path: Path = ()
    for step in re.sub(r"\[(-?[0-9]+)\]", r".\1", text).removeprefix(".").split("."):
        numeral = "-?[0-9]{1,9}" if (holder := label_at(path)) == ARRAY else "[0-9]{1,9}"
        is_index = holder != OBJECT and re.fullmatch(numeral, step)
        path += (checked_step(int(step)) if is_index else step,)
    return path


def _filled_paths(text: str, label_at: LabelAt) -> set[Path]:
    """Every filled path that some text may mean, since a key may itself have dots and brackets."""
    found: set[Path] = set()
    waiting: list[tuple[Path, str]] = [((), text), ((), text.removeprefix("."))]
    while waiting:
        path, rest = waiting.pop()
        steps: list[tuple[Any, int]] = []
        if label_at(path) == OBJECT:
            steps = [(rest[: end.start()], end.start()) for end in re.finditer(r"[.[]|\Z", rest)]
        elif index := re.match(r"\[?([0-9]{1,9})\]?(?=[.[]|\Z)", rest):
            steps = [(int(index[1]), index.end())]
        for step, end in steps:
            if label_at(below := (*path, step)) is None:
                continue
            if end == len(rest):
                found.add(below)
            else:
                waiting.append((below, rest[end:].removeprefix(".")))
    return found
