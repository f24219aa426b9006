"""similar."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctpr.cli import options as o
from ctpr.cli.terminal import print_table, tell
from ctpr.errors import CtprError

if TYPE_CHECKING:
    from ctpr.store import Store

_NUMBERS_A_PASS = 2**25  # of queries: 128 MB


def similar(
    path: o.StorePath,
    index: Annotated[
        int | None, typer.Argument(metavar="[INDEX]", help="Which tensor, counted from 0.")
    ] = None,
    k: Annotated[int, o.count("How many to list.", "-k")] = 10,
    saved: o.CodecPath = None,
    to: Annotated[
        Path | None, o.option("Search by each value in this file instead.", metavar="FILE")
    ] = None,
    format: Annotated[str | None, o.option("FILE's format. By default, the store's.")] = None,
    encoding: o.Encoding = None,
    vectors: o.Vectors = None,
) -> None:
    """List the tensors of a store that are most like one of them, or like the values in a file.

    To find a phrase wherever it stands, encode the store with `--labeler fragments`.
    """
    from ctpr.cli import inputs
    from ctpr.store import Store

    if (index is None) == (to is None):
        raise CtprError("give either an INDEX or --to FILE")
    store = Store(path, saved)
    if index is not None:
        matches = store.nearest(store[index], k + 1)
        others = [(str(at), cosine) for at, cosine in matches if at != index % len(store)]
        print_table(["index", "similarity"], others[:k], 0)
    elif to is not None:
        format = format or inputs.format_by_suffix(to, [store.format]) or store.format
        reading = o.InputOptions(format, encoding=encoding)
        found = enumerate(_matches(store, to, reading, vectors, k))
        rows = [(str(query), str(at), cosine) for query, each in found for at, cosine in each]
        print_table(["query", "index", "similarity"], rows, 0)


def _matches(
    store: "Store", file: Path, reading: o.InputOptions, vectors: Path | None, k: int
) -> Iterator[list[tuple[int, float]]]:
    from ctpr._util import batches
    from ctpr.cli import inputs
    from ctpr.codec import Codec
    from ctpr.encoding.fitting import covering

    unknown: set[str] = set()
    with inputs.open_sources([file], reading) as sources:
        values = inputs.values_for(store.codec, sources, reading)
        for batch in batches(values, _NUMBERS_A_PASS // store.codec.scheme.size):
            codec = Codec(covering(store.codec.scheme, batch, vectors))
            unknown.update(x for x in codec.vocabulary.labels if x not in store.codec.vocabulary)
            yield from store.nearest(codec.encode_batch(batch), k)
    if unknown:
        tell(f"labels that are new to the store: {len(unknown):,}")
