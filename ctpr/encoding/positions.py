"""Numbers the positions met so far, and keeps their roles."""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import cast

import numpy as np

from ctpr import limits
from ctpr.blas import one_thread
from ctpr.components.role_schemes import Hashed
from ctpr.encoding.pipeline import SPELLING
from ctpr.encoding.roles import require_role, unit_roles
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.spelling import Letter
from ctpr.encoding.symbols import inconsistent, marks_are_consistent
from ctpr.errors import CtprError, LimitError, PluginError, StructureError, quoted
from ctpr.interfaces import Array
from ctpr.io.text import utf8
from ctpr.structure import AddressedStructure, Position, in_order

ROOT = 0
CACHE_BYTES = 320 * 2**20  # for each thread: some 300,000 positions at the default role_dim

_ENTRY_BYTES = 200  # Python's share of a position, besides its role
_BYTES_PER_CHARACTER = 8  # a path keeps about a pointer for each character of its role name
_NUMBER_BYTES = 4  # float32
_FIRST_ROWS = 64  # enough for a small value; the table of successors doubles from there
_GROWTH = 4  # the roles grow by this factor, up to the cache's size, which keeps copies few
_LATE_GROWTH = 1.25  # and by this one past it, where a single value is that large
_END = 2**62  # after a value's last position, and out of every table's range
_UNOPENED = 0  # as a successor, which the root never is
_LEAST_WEIGHT = 0.1  # a missing binding then still leaves five times what verification allows


class RoleName(str):
    """A position that a labeler has already named, having looked at its context."""


_NOWHERE = RoleName("\0nowhere")


class PositionTable:
    """A cache for one thread. Numbers hold for its lifetime; it is replaced once `full`.

    An address is looked up by its value. Any other position is found from the one that opens it.
    """

    def __init__(self, scheme: Scheme) -> None:
        self._scheme = scheme
        self._mark_count = scheme.mark_count
        self._mark_bits = 1 << np.arange(self._mark_count)
        self._spelling_bit = len(scheme.structure.marks)
        self._role_length = scheme.vector_dims[1]
        # A key is made for each position anyway, so the default scheme need not name it again.
        self._hashes_keys = type(scheme.roles) is Hashed
        self._positions: list[Position] = []
        self._number_of: dict[Position, int] = {}
        self._sort_keys: dict[int, tuple[int, str] | None] = {}
        """Of each address, once it has been sorted."""
        self._kinds: list[str | None] = []
        self._keys_without_roles: list[bytes] = []
        self._roles: Array = np.empty((0, self._role_length), np.float32)
        self._fingerprints = array("q")
        # For each position, the successor of each mark. Python reads it fastest as a memoryview.
        self._successors: Array = np.zeros(_FIRST_ROWS * self._mark_count, np.int32)
        self._links = self._successors.data
        self._bits_of = [
            [bit for bit in reversed(range(self._mark_count)) if marks >> bit & 1]
            for marks in range(1 << self._mark_count)
        ]
        self._lowest = {marks: bits[-1] for marks, bits in enumerate(self._bits_of) if marks}
        self._higher = {marks: bits[:-1] for marks, bits in enumerate(self._bits_of)}
        self._text_limit = 0
        self.text_length = 0
        """The length of all the role names made so far."""
        # Number 0 is never a successor. Where there is no root, it is only held in reserve.
        has_root = not (scheme.is_addressed or scheme.sees_context)
        self.numbers([scheme.structure.root if has_root else _NOWHERE])

    @property
    def full(self) -> bool:
        entries = len(self._positions) * (_NUMBER_BYTES * self._role_length + _ENTRY_BYTES)
        return entries + _BYTES_PER_CHARACTER * self.text_length > CACHE_BYTES

    def position(self, number: int) -> Position:
        """The structure's own position for a number."""
        return self._positions[number]

    def numbers(self, addresses: Iterable[Position]) -> list[int]:
        """The number of each address."""
        known = self._number_of.get
        return [self._address(at) if (n := known(at)) is None else n for at in addresses]

    def addresses(self, numbers: Iterable[int]) -> list[Position]:
        """Those of these positions that no mark opened."""
        return [self._positions[number] for number in numbers if number in self._sort_keys]

    def kinds(self, numbers: Sequence[int]) -> list[str | None]:
        """The addressed structure's kind of each position, or None for a letter."""
        kind = cast(AddressedStructure, self._scheme.structure).kind
        new = self._positions[len(self._kinds) :]
        self._kinds += [None if isinstance(at, Letter | RoleName) else kind(at) for at in new]
        return [self._kinds[number] for number in numbers]

    def spelling(self, number: int, count: int) -> list[int]:
        """The first letters of the label at a position."""
        found = [number]
        for _ in range(count):
            found.append(cast(int, self.successor(found[-1], self._spelling_bit)))
        return found[1:]

    def successor(self, number: int, bit: int) -> int | None:
        """The position that mark `1 << bit` opens, or None if the structure or labeler has none."""
        try:
            return self._links[number * self._mark_count + bit] or self._open(number, bit)
        except CtprError:
            return None

    def successors(self, numbers: Array) -> Array:
        """(len(numbers), marks): what each mark would open at each position, or 0 for nothing."""
        found = self._successors[numbers[:, None] * self._mark_count + np.arange(self._mark_count)]
        for row, bit in np.argwhere(found == _UNOPENED).tolist():
            found[row, bit] = self.successor(int(numbers[row]), bit) or _UNOPENED
        return found

    def opened(self, numbers: Array, marks: Array) -> tuple[Array, Array]:
        """All that the marks open at these positions: indices of the openers, and the positions."""
        return self.followed(numbers, marks)[::2]

    def followed(self, numbers: Array, marks: Array) -> tuple[Array, Array, Array]:
        """Like `opened`, with the index of each mark between the two."""
        openers, bits = (marks[:, None] & self._mark_bits).nonzero()
        found = self._successors[numbers[openers] * self._mark_count + bits]
        new = (found == _UNOPENED).nonzero()[0]
        if not len(new):
            return openers, bits, found
        successors = list(map(self.successor, numbers[openers[new]].tolist(), bits[new].tolist()))
        found[new] = [successor or _UNOPENED for successor in successors]
        if all(successors):
            return openers, bits, found
        exists = found != _UNOPENED
        return openers[exists], bits[exists], found[exists]

    def place(
        self, addresses: Sequence[Position], symbols: Sequence[tuple[object, int]]
    ) -> list[int]:
        """The position of each symbol of a value. This loop is much of the cost of encoding."""
        numbers: list[int] = []
        waiting = [_END, *reversed(self.numbers(addresses))]
        number = waiting.pop()
        count, lowest, higher = self._mark_count, self._lowest, self._higher
        self._text_limit = self.text_length + limits.MAX_POSITION_TEXT
        try:
            for _, marks in symbols:
                numbers.append(number)
                if not marks:
                    number = waiting.pop()
                    continue
                for bit in higher[marks]:
                    waiting.append(self._links[number * count + bit] or self._follow(number, bit))
                bit = lowest[marks]
                number = self._links[number * count + bit] or self._follow(number, bit)
        except (LookupError, TypeError, ValueError):
            # Telling the two causes apart here keeps checks out of the loop.
            if marks_are_consistent(symbols, len(addresses), count):
                raise  # the labeler's or the structure's own error
            raise inconsistent(self._scheme.structure) from None
        if number != _END:
            raise inconsistent(self._scheme.structure)
        return numbers

    def reachable(self, chosen: Mapping[int, int]) -> tuple[list[int], list[int]]:
        """Positions and symbols in preorder, with any mark that opens nothing chosen cleared."""
        numbers, symbols = [], []
        waiting = sorted(self._sort_keys.keys() & chosen.keys(), key=self._sort_key, reverse=True)
        links, count, bits_of = self._links, self._mark_count, self._bits_of
        mask = (1 << count) - 1
        while waiting:
            numbers.append(number := waiting.pop())
            symbol = chosen[number]
            for bit in bits_of[symbol & mask]:
                if (successor := links[number * count + bit]) and successor in chosen:
                    waiting.append(successor)
                else:
                    symbol ^= 1 << bit
            symbols.append(symbol)
        return numbers, symbols

    def roles(self, numbers: Sequence[int] | Array) -> Array:
        """A fresh (len(numbers), role length) array. Writing to it leaves the cache as it is."""
        if self._keys_without_roles:
            self._draw_roles()
        drawn = self._roles[: len(self._fingerprints)]  # the rest is unset memory
        return drawn.take(numbers if len(numbers) else np.empty(0, np.intp), axis=0)

    def role_of(self, position: Position) -> Array:
        """The role of any position of the structure, numbered or not."""
        return self._vectors([position], [self._key(position)])[0]

    def distinct(self, numbers: Sequence[int]) -> bool:
        """Whether no two of these share a role, as they do when a labeler or hasher collides."""
        if self._keys_without_roles:
            self._draw_roles()
        return len(set(map(self._fingerprints.__getitem__, numbers))) == len(numbers)

    def _address(self, position: Position) -> int:
        number = self._number_of[position] = self._add(position)
        self._sort_keys[number] = None
        return number

    def _sort_key(self, number: int) -> tuple[int, str]:
        key = self._sort_keys[number] = self._sort_keys[number] or in_order(self._positions[number])
        return key

    def _follow(self, number: int, bit: int) -> int:
        if self.text_length > self._text_limit:
            raise LimitError(
                "the value is too deep for its size: its role names pass the limit of "
                f"{limits.MAX_POSITION_TEXT:,} characters"
            )
        return self._open(number, bit)

    def _open(self, number: int, bit: int) -> int:
        position = self._positions[number]
        successor: Position | None
        if isinstance(position, Letter):
            spelling = bit == self._spelling_bit
            successor = Letter(position.owner, position.index + 1) if spelling else None
        elif bit == self._spelling_bit:
            successor = Letter(position, 0)
        else:
            successor = self._scheme.structure.step(position, 1 << bit)
        if successor is None:
            raise StructureError(f"a mark at position {quoted(position)} opens nothing")
        added = self._add(successor)
        self._links[number * self._mark_count + bit] = added
        return added

    def _add(self, position: Position) -> int:
        key, number = self._key(position), len(self._positions)
        self._positions.append(position)
        self._keys_without_roles.append(key)
        self.text_length += len(key)
        if (number + 1) * self._mark_count > len(self._successors):
            self._successors = np.pad(self._successors, (0, len(self._successors)))
            self._links = self._successors.data
        return number

    def _key(self, position: Position) -> bytes:
        if isinstance(position, Letter):
            return self._key(position.owner) + SPELLING + b"%d" % position.index
        if isinstance(position, RoleName):
            return utf8(position)
        label = self._scheme.labeler.label(position)
        if not isinstance(label, str):
            raise PluginError(f"the labeler {self._scheme.labeler.name} did not give a string")
        if not self._hashes_keys:
            require_role(self._scheme.roles, self._scheme.role_context, position)
        return utf8(label)

    def _vectors(self, positions: Sequence[Position], keys: Sequence[bytes]) -> Array:
        scheme = self._scheme
        if self._hashes_keys:
            return self._weighted(positions, scheme.pipeline.vectors(keys, self._role_length))
        # The letters of an open vocabulary are hashed under every scheme.
        spelt = np.array([isinstance(position, Letter | RoleName) for position in positions])
        vectors = np.empty((len(keys), self._role_length), np.float32)
        vectors[spelt] = scheme.pipeline.vectors(list(compress(keys, spelt)), self._role_length)
        if not spelt.all():
            own = list(compress(positions, ~spelt))
            with one_thread:
                vectors[~spelt] = unit_roles(scheme.roles, scheme.role_context, own)
        return self._weighted(positions, vectors)

    def _weighted(self, positions: Sequence[Position], vectors: Array) -> Array:
        if not self._scheme.has_weights:
            return vectors
        structure = cast(AddressedStructure, self._scheme.structure)
        for position, vector in zip(positions, vectors, strict=True):
            if not isinstance(position, RoleName):
                is_letter = isinstance(position, Letter)
                weight = structure.role_weight(position.owner if is_letter else position, is_letter)
                if not _LEAST_WEIGHT <= weight <= 1:
                    raise PluginError(
                        f"{structure.name} gave a weight of {weight}, not {_LEAST_WEIGHT} to 1"
                    )
                vector *= weight
        return vectors

    def _draw_roles(self) -> None:
        start, stop = len(self._fingerprints), len(self._positions)
        if stop > len(self._roles):
            most = CACHE_BYTES // (_NUMBER_BYTES * self._role_length + _ENTRY_BYTES)
            rows = max(min(_GROWTH * stop, most), int(_LATE_GROWTH * stop))
            grown = np.empty((rows, self._role_length), np.float32)
            grown[:start] = self._roles[:start]
            self._roles = grown
        self._roles[start:stop] = self._vectors(self._positions[start:], self._keys_without_roles)
        rows_as_bytes = self._roles[start:stop].view(f"V{_NUMBER_BYTES * self._role_length}")
        self._fingerprints.extend(map(hash, rows_as_bytes.ravel().tolist()))
        self._keys_without_roles = []
