"""probe."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from ctpr.cli import options as o
from ctpr.cli.groups import Offer
from ctpr.cli.terminal import print_table, progress, tell

if TYPE_CHECKING:
    from ctpr.experiments import Probe

_PROBED = Offer(
    only=("structure", "labeler", "filler_dim", "role_dim", "vectors"),
    options={
        "labeler": o.names("labelers"),
        "filler_dim": o.count("The most dimensions for a learned filler."),
        "role_dim": o.count("The most dimensions for a learned role."),
    },
)


def probe(
    paths: o.Paths,
    embeddings: Annotated[
        Path, o.option("A row for each structure, or a stack of such layers.", metavar="FILE.npy")
    ],
    output: Annotated[
        Path, o.option("Where to write the CSV and the plot.", "-o", "--output", metavar="DIR")
    ] = Path("probe"),
    *,
    coding: Annotated[o.CodecOptions, _PROBED],
    layers: Annotated[
        bool, o.flag("The first axis is layers, whatever its length.", "--layers")
    ] = False,
    save_model: Annotated[
        Path | None, o.option("Save the best labeler's decomposition.", metavar="FILE")
    ] = None,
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
    from ctpr.io.atomic import resolved
    from ctpr.io.text import STANDARD_STREAM
    from ctpr.reporting.plotting import require_matplotlib
    from ctpr.reporting.spreadsheets import write_csv

    if output.exists() and not output.is_dir():
        raise CtprError(f"{output} is not a folder")
    table, picture = output / "probe.csv", output / "probe.png"
    if save_model and (
        save_model.is_dir()
        or save_model == STANDARD_STREAM
        or resolved(save_model) in map(resolved, [output, table, picture])
    ):
        raise CtprError(f"--save-model needs a file of its own, not {save_model}")
    with inputs.open_sources(paths, reading) as sources, progress("probing", 100) as advance:
        read = [*paths, *inputs.files_read(sources), embeddings, coding.vectors]
        refuse_harm([table, picture, save_model], read)
        settings = {"structure": sources[0].format.structure, **coding.settings()}
        found = experiments.probe(
            inputs.values(sources, {"structure": settings["structure"]}, reading),
            embeddings,
            layers=layers,
            vectors=coding.vectors,
            model=bool(save_model),
            seeds=seeds,
            min_size=reading.min_size,
            max_size=reading.max_size,
            seed=seed,
            progress=lambda share: advance(100 * share),
            **settings,
        )
    if as_json:
        counts = {"count": found.count, "distinct": found.distinct, "seeds": found.seeds}
        loud = {"left_out": found.left_out, "left_out_count": len(found.left_out)}
        controls = {"shuffled": found.shuffled, "lead": found.lead, "lead_holds": found.lead_holds}
        print(json.dumps({"rows": found.records(), **counts, **loud, **controls}))
    else:
        _print(found)
    if found.model and save_model:
        found.model.save(save_model)
        tell(f"wrote {save_model}")
    try:
        require_matplotlib()
    except PluginError as error:
        write_csv(found.records(), table)
        tell(f"wrote {table}, but no plot: {error}")
    else:
        found.save(output)
        tell(f"wrote {table} and {picture}")


def _print(found: "Probe") -> None:
    best = found.rows[0]
    columns = 4 if best.layer is None else 5
    print_table(
        ["labeler", "held-out R² (95% interval)", "roles", "rare", "layer"][:columns],
        [
            [row.labeler, f"{row.r2:.3f}", row.roles, f"{row.rare:.1%}", row.layer][:columns]
            for row in sorted(found.rows, key=lambda row: row.layer or 0)
        ],
    )
    name = best.labeler if best.layer is None else f"{best.labeler} at layer {best.layer}"
    tell(f"the best is {name}; with shuffled rows it gets {found.shuffled:.3f}")
    if found.lead:
        verdict = "holds" if found.lead_holds else "does not hold"
        tell(f"its lead over the same splits is {found.lead:.3f}, which {verdict}")
