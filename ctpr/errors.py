"""Every error that ctpr raises. All of them pickle, so that they can cross from a worker."""

import reprlib


class CtprError(Exception):
    """Base class of all ctpr's errors."""


class InputError(CtprError):
    """A file, or one record in it, cannot be used.

    A format gives the cause and the line; the reader adds the path.
    """

    def __init__(self, cause: str, line: int | None = None, path: str | None = None) -> None:
        super().__init__(cause, line, path)
        self.cause, self.line, self.path = cause, line, path

    def __str__(self) -> str:
        place = [self.path] if self.path else []
        if self.line is not None:
            place.append(f"line {self.line}")
        return f"{', '.join(place)}: {self.cause}" if place else self.cause


class StructureError(CtprError):
    """A value does not suit the structure, labeler or format that it was given to."""


class VocabularyError(CtprError):
    """A label is unknown, or its vector is unusable."""


class TensorError(CtprError):
    """An array is not a tensor that the codec can decode."""


class LimitError(CtprError):
    """Something is larger than `ctpr.limits` allows."""


class PluginError(CtprError):
    """A component is missing, ambiguous, broken or wrongly configured."""


class StoreError(CtprError):
    """A store or codec file is damaged, or a file cannot be written."""


_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80


def quoted(value: object) -> str:
    """A user's value as it should stand in a message: short, with control characters escaped."""
    return _BRIEF.repr(value)
