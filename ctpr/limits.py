"""The sizes past which ctpr refuses its input. docs/limits.md explains them."""

from ctpr.errors import LimitError

MAX_DEPTH = 10_000
"""Levels of nesting in a value."""

MAX_NODES = 100_000
"""Bindings in one tensor."""

MAX_LABEL_LENGTH = 1_000_000
"""Characters in one label."""

MAX_LINE_LENGTH = 16_000_000
"""Characters in one line of a file that is read by lines."""

MAX_POSITION_TEXT = 64_000_000
"""Characters in all the role names of one value, which grow as nodes times depth."""

MAX_WORDS = 300
"""Words that anchor an addressed structure, whose candidates grow as their square."""

MAX_CANDIDATES = 2**18
"""Positions that an addressed structure may offer for one tensor."""

MAX_MARKS = 6
"""Marks that a structure may declare. Each one doubles the symbols to search."""

MAX_DIM = 65_536
"""Either dimension of a tensor, and the length of a role or filler."""

MAX_TENSOR_NUMBERS = 2**24
"""Numbers in one tensor."""

MAX_TABLE_NUMBERS = 2**27
"""Numbers in the fillers of a vocabulary, or in the vectors of one value."""

MAX_STORE_COUNT = 2**32
"""Tensors in one store."""


def check(what: str, size: int, limit: int) -> None:
    """Refuse a size that is past its limit."""
    if size > limit:
        raise LimitError(f"{what} is {size:,}, past the limit of {limit:,}")
