"""plan, ablate and reproduce."""

import json
from pathlib import Path
from typing import Annotated

from ctpr.cli import options as o
from ctpr.cli.groups import Offer
from ctpr.cli.terminal import print_table, progress, tell

_PLANNED = Offer(
    without=("role_dim", "open_vocabulary", "saved"),
    options={
        "filler_dim": o.count("Fix this, and choose only the role dimension."),
        "binder": o.option("Fix this. By default, one that suits the data."),
    },
)

_COMPARED = ("labeler", "hasher", "sampler", "binder")
_ABLATED = Offer(
    only=("structure", "filler_dim", "role_dim", *_COMPARED, "roles"),
    options={
        "filler_dim": o.count("Small by default, so that differences show."),
        "role_dim": o.count("Every binder gets filler-dim × role-dim numbers."),
        **{kind: o.names(f"{kind}s") for kind in _COMPARED},
        "roles": o.names("role schemes"),
    },
    defaults={
        "filler_dim": 24,
        "role_dim": 128,
        "hasher": "shake256",
        "sampler": "box-muller",
        "roles": "hashed",
    },
)


def plan(
    paths: o.Paths,
    exact: Annotated[float, o.option("The share that must come back.", metavar="SHARE")] = 0.99,
    as_json: o.Json = False,
    *,
    reading: o.InputOptions,
    coding: Annotated[o.CodecOptions, _PLANNED],
    decoder: o.Decoder = "auto",
    effort: Annotated[
        float, o.option("Above 1, look longer for a smaller shape.", metavar="X")
    ] = 1.0,
    seed: o.Seed = 0,
) -> None:
    """Recommend a binder and small dimensions at which enough comes back exact."""
    import attrs

    from ctpr import experiments
    from ctpr.cli import inputs

    with (
        inputs.open_sources(paths, reading) as sources,
        progress("trials", None) as advance,
    ):
        settings = {"structure": sources[0].format.structure, **coding.settings()}
        values = inputs.values(sources, settings, reading)
        found = experiments.plan(
            values,
            exact,
            decoder=decoder,
            vectors=coding.vectors,
            min_size=reading.min_size,
            max_size=reading.max_size,
            effort=effort,
            seed=seed,
            progress=advance,
            **settings,
        )
    chosen = {"filler_dim": found.filler_dim, "role_dim": found.role_dim, "binder": found.binder}
    given = {name: value for name, value in vars(coding).items() if name not in chosen}
    options = o.as_typed(
        chosen | given | vars(reading) | {"decoder": None if decoder == "auto" else decoder}
    )
    if as_json:
        print(json.dumps(attrs.asdict(found) | {"options": options}))
        return
    print(options)
    print(f"exact: about {found.exact:.2%} of {found.sample:,} drawn from {found.population:,}")
    print(f"each: {found.bytes:,} bytes in float32, {1000 * found.seconds:.1f} ms to decode")


def ablate(
    paths: o.Paths,
    output: Annotated[
        Path, o.option("Where to write the CSV and the plot.", "-o", "--output", metavar="DIR")
    ] = Path("ablation"),
    *,
    coding: Annotated[o.CodecOptions, _ABLATED],
    decoder: Annotated[str, o.names("decoders")] = "auto",
    salts: Annotated[int, o.count("Independent sets of vectors to try.")] = 3,
    sample: Annotated[int, o.count("Structures to try.")] = 50,
    as_json: o.Json = False,
    reading: o.InputOptions,
    effort: o.Effort = 0.25,
    seed: o.Seed = 0,
) -> None:
    """Compare every combination of some components, over several salts."""
    from ctpr import experiments
    from ctpr.cli import inputs
    from ctpr.cli.guards import refuse_harm
    from ctpr.reporting.plotting import require_matplotlib

    require_matplotlib()
    _check_folder(output)
    with (
        inputs.open_sources(paths, reading) as sources,
        progress("ablating", 100) as advance,
    ):
        targets = [output / "ablation.csv", output / "ablation.png"]
        refuse_harm(targets, [*paths, *inputs.files_read(sources)])
        settings = {"structure": sources[0].format.structure, **coding.settings()}
        found = experiments.ablate(
            inputs.values(sources, {"structure": settings["structure"]}, reading),
            decoder=decoder,
            salts=salts,
            sample=sample,
            min_size=reading.min_size,
            max_size=reading.max_size,
            effort=effort,
            seed=seed,
            progress=lambda share: advance(100 * share),
            **settings,
        )
    if as_json:
        print(json.dumps(found.records()))
    else:
        kinds = found.varied or ["decoder"]
        rows = [
            [
                *map(row.components.get, kinds),
                f"{row.exact:.3f}",
                row.f1.value,
                f"{row.role_correlation:.3f}",
                f"{1000 * row.seconds:.1f}",
            ]
            for row in found.rows
        ]
        print_table(
            [*kinds, "exact (95% interval)", "F1", "role correlation", "ms"], rows, len(kinds)
        )
    found.save(output)
    tell(f"wrote {output / 'ablation.csv'} and {output / 'ablation.png'}")


def reproduce(
    output: Annotated[Path, o.option("Where to write.", "-o", "--output", metavar="DIR")],
    trees: Annotated[Path | None, o.option("A treebank, such as MASC.", metavar="PATH")] = None,
    sentences: Annotated[Path | None, o.option("Tokenised, one a line.", metavar="FILE")] = None,
    vectors: o.Vectors = None,
    quick: Annotated[bool, o.flag("Use small samples.", "--quick")] = False,
    format: o.Format = None,
    skip_bad: o.SkipBad = False,
    encoding: o.Encoding = None,
    seed: o.Seed = 0,
) -> None:
    """Redraw the paper's figures, and report its claims beside the measurements."""
    from ctpr import experiments, read
    from ctpr.cli import inputs
    from ctpr.cli.guards import refuse_harm
    from ctpr.io.sources import list_sources

    _check_folder(output)
    # Only a file that is already there can be harmed.
    figures = [path for kind in ("csv", "png") for path in output.glob(f"[1-9]-*.{kind}")]
    treebank = inputs.files_read(list_sources(trees, format).sources) if trees else []
    refuse_harm([output / "report.md", *figures], [trees, *treebank, sentences, vectors])
    values = trees and read(trees, format, encoding=encoding, skip_bad=skip_bad)
    with progress("reproducing", experiments.reproduction.ITEM_COUNT) as advance:
        report = experiments.reproduce(
            output,
            trees=values,
            sentences=sentences,
            vectors=vectors,
            quick=quick,
            seed=seed,
            progress=advance,
        )
    print(report, end="")
    tell(f"wrote {output / 'report.md'}")


def _check_folder(path: Path) -> None:
    from ctpr.errors import CtprError

    if path.exists() and not path.is_dir():
        raise CtprError(f"{path} is not a folder")
