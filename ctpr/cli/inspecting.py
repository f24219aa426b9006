"""The commands that look into a store, and the list of components."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ctpr.cli import options as o
from ctpr.cli.terminal import UNVERIFIED, print_table, tell
from ctpr.errors import CtprError
from ctpr.io.display import printable

_NUMBERS_A_PASS = 2**25  # of the queries of `similar`: 128 MB


def show(
    path: o.StorePath,
    index: o.Index,
    output: Annotated[Path | None, o.output("Draw it beside its tensor.", "FILE.png")] = None,
    saved: o.CodecPath = None,
    decoder: o.Decoder = "auto",
    effort: o.Effort = 1.0,
) -> None:
    """Decode one tensor, and draw the structure."""
    from ctpr.cli.guards import refuse_harm
    from ctpr.reporting import drawing
    from ctpr.store import Store

    refuse_harm([output], [path, saved])
    store = Store(path, saved)
    result = store.codec.decode(tensor := store[index], decoder, effort)
    built = result.verified or result.value is not None
    structure = store.codec.structure
    outline = list(structure.outline(result.value)) if built else []
    if output:
        status = "verified" if result.verified else "unverified"
        picture = structure.picture(result.value) if built else None
        drawing.draw(outline, picture, tensor, f"{structure.name} {index}, {status}", output)
    else:
        for line in drawing.text_lines(outline):
            print(line)
    if not result.verified:
        tell(f"tensor {index} is {result.message}")
        raise typer.Exit(UNVERIFIED)


def query(
    path: o.StorePath,
    index: o.Index,
    position: Annotated[
        str,
        typer.Argument(
            metavar="POSITION",
            help="In a tree, `root` or a path such as 1.0. "
            "In a sequence, an index: -1 is the last. "
            "In a record, keys such as arguments.city, or . for the whole. In a set, an element.",
        ),
    ],
    as_json: o.Json = False,
    saved: o.CodecPath = None,
) -> None:
    """Read the symbol at one position of one tensor."""
    import attrs

    from ctpr.decoding.results import PLAN_ADVICE
    from ctpr.store import Store

    store = Store(path, saved)
    structure = store.codec.structure
    key = structure.parse_position(position) if structure.defines("locate") else position
    reading = store.codec.query(store[index], key)
    if reading.empty and isinstance(key, int) and position in store.codec.vocabulary:
        tell(f"{key} was taken for an integer; for the string, type '\"{key}\"'")
    if as_json:
        print(json.dumps(attrs.asdict(reading) | {"empty": reading.empty}))
    else:
        text = reading.label
        if structure.defines("locate") and not isinstance(text, str):
            text = json.dumps(text, ensure_ascii=False)
        label = "(empty)" if reading.empty else printable(str(text))
        print("\t".join([label, f"score {reading.score:.3f}", *reading.marks]))
    if not reading.verified:
        tell(f"this reading is unverified. {PLAN_ADVICE}")
        raise typer.Exit(UNVERIFIED)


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
    metric: Annotated[str, o.option("The similarity: cosine or tanimoto.")] = "cosine",
) -> None:
    """List the tensors of a store that are most like one of them, or like the values in a file.

    To find a phrase wherever it stands, encode the store with `--labeler fragments`.
    """
    from ctpr._util import batches
    from ctpr.cli import inputs
    from ctpr.codec import Codec
    from ctpr.encoding.fitting import covering
    from ctpr.store import Store

    if (index is None) == (to is None):
        raise CtprError("give either an INDEX or --to FILE")
    store = Store(path, saved)
    if index is not None:
        matches = store.nearest(store[index], k + 1, metric)
        others = [(str(at), score) for at, score in matches if at != index % len(store)]
        print_table(["index", "similarity"], others[:k], 0)
        return
    assert to is not None
    format = format or inputs.format_by_suffix(to, [store.format]) or store.format
    reading = o.InputOptions(format, encoding=encoding)
    found: list[list[tuple[int, float]]] = []
    unknown: set[str] = set()
    with inputs.open_sources([to], reading) as sources:
        values = inputs.values_for(store.codec, sources, reading)
        for batch in batches(values, _NUMBERS_A_PASS // store.codec.scheme.size):
            codec = Codec(covering(store.codec.scheme, batch, vectors))
            unknown.update(x for x in codec.vocabulary.labels if x not in store.codec.vocabulary)
            found += store.nearest(codec.encode_batch(batch), k, metric)
    if unknown:
        tell(f"labels that are new to the store: {len(unknown):,}")
    rows = [(str(n), str(at), score) for n, each in enumerate(found) for at, score in each]
    print_table(["query", "index", "similarity"], rows, 0)


def plugins() -> None:
    """List every component, and where it came from."""
    from ctpr.plugin.registry import KINDS, installed
    from ctpr.plugin.settings import full_name

    registry = installed()
    registry.check_installed()
    entries = sorted(registry.entries, key=lambda entry: list(KINDS).index(entry.kind))
    rows = [
        (e.kind, full_name(e.component), e.plugin, " ".join(getattr(e.component, "suffixes", ())))
        for e in entries
    ]
    print_table(["kind", "name and settings", "from", "suffixes"], rows, 4)
    for kind, name in dict.fromkeys((entry.kind, entry.component.name) for entry in entries):
        registry.find(kind, name)  # reports a name that two plugins claim
