"""What a job has to tell the user, gathered in constant memory and in parts that merge."""

from collections import Counter

import attrs

from ctpr.errors import InputError
from ctpr.interfaces import Record

MOST_SHOWN = 10  # enough to show what kind of thing is wrong
PLACE = "{place}"
"""In a record's note, this stands for its file and line."""


def place_of(record: Record | InputError, file: str) -> str:
    return file if record.line is None else f"{file}, line {record.line}"


@attrs.define
class FirstFew:
    """Counts messages, and keeps only the first few."""

    shown: list[str] = attrs.field(factory=list)
    count: int = 0

    def add(self, message: object) -> None:
        self.count += 1
        if len(self.shown) < MOST_SHOWN:
            self.shown.append(str(message))

    def merge(self, other: "FirstFew") -> None:
        self.count += other.count
        self.shown = [*self.shown, *other.shown][:MOST_SHOWN]

    @property
    def hidden(self) -> int:
        return self.count - len(self.shown)


@attrs.define
class Omissions:
    """What reading left out, or remarked on."""

    skipped: FirstFew = attrs.field(factory=FirstFew)
    not_stored: Counter[str] = attrs.field(factory=Counter)
    notes: Counter[str] = attrs.field(factory=Counter)
    placed_notes: FirstFew = attrs.field(factory=FirstFew)
    out_of_range: int = 0

    def add(self, record: Record, place: str) -> None:
        """Count a record that the job takes."""
        self.not_stored.update(record.not_stored)
        for note, count in record.notes.items():
            if PLACE in note:
                times = f" ({count:,} times)" if count > 1 else ""
                self.placed_notes.add(note.replace(PLACE, place, 1) + times)
            else:
                self.notes[note] += count

    def merge(self, other: "Omissions") -> None:
        self.skipped.merge(other.skipped)
        self.not_stored += other.not_stored
        self.notes += other.notes
        self.placed_notes.merge(other.placed_notes)
        self.out_of_range += other.out_of_range
