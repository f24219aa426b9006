"""A number as signed digits at decimal places: -20.5 has "-2" at 1 and "-5" at -1.

A decoder cannot try every place, so each sixth is a gate. If gate 6n is filled, it tries the five
places beyond it, and the gates 12n and 12n + 6. Zeros are left out, but for the gates on the way.
"""

from collections.abc import Mapping
from decimal import Decimal

from ctpr.kit import limits

DIGITS = {str(digit): digit for digit in range(-9, 10)}

_GATE = 6  # most numbers then need none, and a float of 17 digits needs two rounds more
_FLOAT_PLACES = range(-324, 309)  # all that the shortest text of a 64-bit float can reach
_FLOAT_DIGITS = 17  # in that text
_MOST_DIGITS = 4300  # of an integer: what Python converts to text by default

FIRST_PLACES = range(-_GATE, _GATE + 1)


def digits_of(text: str) -> dict[int, str]:
    """The label at each place that is not zero, for a finite number's JSON text."""
    negative, digits, last = Decimal(text).as_tuple()
    limits.check("the number of digits in an integer", len(digits), _MOST_DIGITS)
    return {at: "-" * negative + str(n) for at, n in enumerate(digits[::-1], int(last)) if n}


def with_gates(digits: Mapping[int, str]) -> dict[int, str]:
    """Some digits, and a zero at each empty gate on the way to them."""
    placed = dict(digits)
    for place in digits:
        gate = int(place / _GATE)
        while gate:
            placed.setdefault(gate * _GATE, "0")
            gate = int(gate / 2)
    return placed


def places_below(first: int, is_float: bool) -> range:
    """Where a number's other digits may be, given the place of its first."""
    return range(first - 1, first - _FLOAT_DIGITS if is_float else -1, -1)


def places_after(place: int) -> list[int]:
    """The places that a gate here opens."""
    if not place or place % _GATE or abs(place) > _MOST_DIGITS:
        return []
    out = 1 if place > 0 else -1
    return [*range(place + out, place + out * _GATE, out), 2 * place, 2 * place + out * _GATE]


def number_from(placed: Mapping[int, str], is_float: bool) -> int | float:
    """Invert `digits_of`, passing over any label or place that such a number cannot have."""
    places = _FLOAT_PLACES if is_float else range(_MOST_DIGITS)
    whole: int = sum(
        DIGITS.get(label, 0) * 10 ** (at - places.start)
        for at, label in placed.items()
        if at in places
    )
    return float(f"{whole}e{places.start}") if is_float else whole
