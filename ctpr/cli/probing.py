"""probe."""

import json
from pathlib import Path
from typing import Annotated

from ctpr.cli import options as o
from ctpr.cli.groups import Offer
from ctpr.cli.terminal import print_table, progress, tell

_PROBED = Offer(
    only=("structure", "labeler", "filler_dim", "role_dim"),
    options={
        "labeler": o.names("labelers"),
        "filler_dim": o.count("The most dimensions for a learned filler."),
        "role_dim": o.count("The most dimensions for a learned role."),
    },
    defaults={"filler_dim": None, "role_dim": None},
)


def probe(
    paths: o.Paths,
    embeddings: Annotated[
        Path, o.option("A row for each structure, in order.", metavar="FILE.npy")
    ],
    output: Annotated[
        Path, o.option("Where to write the CSV and the plot.", "-o", "--output", metavar="DIR")
    ] = Path("probe"),
    *,
    coding: Annotated[o.CodecOptions, _PROBED],
    seeds: Annotated[int, o.count("Fits for each labeler, each on another split.", least=2)] = 5,
    as_json: o.Json = False,
    reading: o.InputOptions,
    seed: o.Seed = 0,
) -> None:
    """Rank labelers by how well their roles explain a network's vectors."""
    from ctpr import experiments
    from ctpr.cli import inputs
    from ctpr.cli.guards import refuse_harm
    from ctpr.errors import CtprError, PluginError
    from ctpr.reporting.plotting import require_matplotlib
    from ctpr.reporting.spreadsheets import write_csv

    if output.exists() and not output.is_dir():
        raise CtprError(f"{output} is not a folder")
    table, picture = output / "probe.csv", output / "probe.png"
    with inputs.open_sources(paths, reading) as sources, progress("probing", 100) as advance:
        refuse_harm([table, picture], [*paths, *inputs.files_read(sources), embeddings])
        settings = {"structure": sources[0].format.structure, **coding.settings()}
        found = experiments.probe(
            inputs.values(sources, {"structure": settings["structure"]}, reading),
            embeddings,
            seeds=seeds,
            min_size=reading.min_size,
            max_size=reading.max_size,
            seed=seed,
            progress=lambda share: advance(100 * share),
            **settings,
        )
    if as_json:
        counts = {"count": found.count, "distinct": found.distinct, "seeds": found.seeds}
        print(json.dumps({"rows": found.records(), **counts}))
    else:
        print_table(
            ["labeler", "held-out R² (95% interval)", "roles", "rare"],
            [[row.labeler, f"{row.r2:.3f}", row.roles, f"{row.rare:.1%}"] for row in found.rows],
        )
    try:
        require_matplotlib()
    except PluginError as error:
        write_csv(found.records(), table)
        tell(f"wrote {table}, but no plot: {error}")
    else:
        found.save(output)
        tell(f"wrote {table} and {picture}")
