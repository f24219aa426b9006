"""The commands that run an experiment: plan, ablate, probe and reproduce."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ctpr._util import counted
from ctpr.cli import options as o
from ctpr.cli.terminal import print_table, progress, tell
from ctpr.errors import CtprError, PluginError

if TYPE_CHECKING:
    from ctpr.experiments import Ablation, Probe

_Folder = Annotated[Path, o.output("Where to write the CSV and the plot.", "DIR")]


@dataclass(frozen=True)
class _Planned:
    structure: o.Structure = None
    filler_dim: Annotated[int | None, o.count("Fix this, and choose only the role dimension.")] = (
        None
    )
    labeler: o.Labeler = None
    hasher: o.Hasher = None
    sampler: o.Sampler = None
    roles: o.Roles = None
    binder: Annotated[str | None, o.option("Fix this. By default, one that suits the data.")] = None
    salt: o.Salt = None
    vectors: o.Vectors = None


@dataclass(frozen=True)
class _Ablated:
    structure: o.Structure = None
    labeler: Annotated[str | None, o.names("labelers")] = None
    hasher: Annotated[str, o.names("hashers")] = "shake256"
    sampler: Annotated[str, o.names("samplers")] = "box-muller"
    roles: Annotated[str, o.names("role schemes")] = "hashed"
    binder: Annotated[str | None, o.names("binders")] = None


@dataclass(frozen=True)
class _Probed:
    structure: o.Structure = None
    filler_dim: Annotated[int | None, o.count("The most dimensions for a learned filler.")] = None
    role_dim: Annotated[int | None, o.count("The most dimensions for a learned role.")] = None
    labeler: Annotated[str | None, o.names("labelers")] = None
    vectors: o.Vectors = None


def plan(
    paths: o.Paths,
    exact: Annotated[float, o.option("The share that must come back.", metavar="SHARE")] = 0.99,
    as_json: o.Json = False,
    *,
    reading: o.InputOptions,
    coding: _Planned,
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

    with inputs.open_sources(paths, reading) as sources, progress("trials", None) as advance:
        values, settings = inputs.study(sources, reading, coding, compares=False)
        found = experiments.plan(
            values,
            exact,
            decoder=decoder,
            vectors=coding.vectors,
            effort=effort,
            seed=seed,
            progress=advance,
            **settings,
        )
    chosen = {"filler_dim": found.filler_dim, "role_dim": found.role_dim, "binder": found.binder}
    given = {name: value for name, value in vars(coding).items() if name not in chosen}
    options = _as_typed(
        chosen | given | vars(reading) | {"decoder": None if decoder == "auto" else decoder}
    )
    if as_json:
        print(json.dumps(attrs.asdict(found) | {"options": options}))
        return
    print(options)
    print(f"exact: about {found.exact:.2%} of {found.sample:,} drawn from {found.population:,}")
    print(f"each: {found.bytes:,} bytes in float32, {1000 * found.seconds:.1f} ms to decode")


def _as_typed(options: Mapping[str, Any]) -> str:
    """The options that are set, by their parameters' names, as one would type them in a shell."""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            words.append("--" + name.replace("_", "-"))
            if value is not True:
                words.append(str(value))
    return shlex.join(words)


def ablate(
    paths: o.Paths,
    output: _Folder = Path("ablation"),
    *,
    coding: _Ablated,
    decoder: Annotated[str, o.names("decoders")] = "auto",
    filler_dim: Annotated[str, o.numbers("Small by default, so that differences show.")] = "24",
    role_dim: Annotated[str, o.numbers("Every binder gets filler-dim × role-dim numbers.")] = "128",
    noise: Annotated[str, o.numbers("White noise, as a share of the tensor's RMS.")] = "0",
    salts: Annotated[
        int | None, o.count("Try each structure under all.  [default: 3 of 25]")
    ] = None,
    sample: Annotated[int, o.count("Structures to try.")] = 50,
    as_json: o.Json = False,
    reading: o.InputOptions,
    effort: o.Effort = 0.25,
    seed: o.Seed = 0,
) -> None:
    """Compare every combination of some settings, over several salts."""
    from ctpr import experiments
    from ctpr.cli import inputs
    from ctpr.cli.guards import refuse_harm
    from ctpr.experiments.ablation_results import FILES, table
    from ctpr.reporting.plotting import require_matplotlib

    require_matplotlib()
    _check_folder(output)
    with inputs.open_sources(paths, reading) as sources, progress("ablating", 100) as advance:
        refuse_harm([output / name for name in FILES], [*paths, *inputs.files_read(sources)])
        values, settings = inputs.study(sources, reading, coding, compares=True)
        found = experiments.ablate(
            values,
            decoder=decoder,
            filler_dim=o.split_numbers("--filler-dim", filler_dim, int),
            role_dim=o.split_numbers("--role-dim", role_dim, int),
            noise=o.split_numbers("--noise", noise, float),
            salts=salts,
            sample=sample,
            effort=effort,
            seed=seed,
            progress=lambda share: advance(100 * share),
            **settings,
        )
    found.run["input"] = {"paths": list(map(str, paths)), **vars(reading)}
    try:
        if as_json:
            pairs = zip(found.records(), [None, *found.differences()], strict=True)
            print(json.dumps([record | {"difference": difference} for record, difference in pairs]))
        else:
            print_table(*table(found))
            _print_differences(found)
    finally:  # a pipe that closes early must not lose the run
        found.save(output)
    tell(f"wrote {', '.join(FILES)} in {output}")


def _print_differences(found: "Ablation") -> None:
    if not (differences := found.differences()):
        return
    keys, count = found.varied, counted(len(differences), "comparison")
    print(f"\n{count} with the first row, each at 95%, with no correction for their number:")
    shown = (
        "{exact:+.2f} ({exact_low:+.2f} to {exact_high:+.2f})",
        "{f1:+.2f} ({f1_low:+.2f} to {f1_high:+.2f})",
    )
    rows = [
        [*(str(each[key]) for key in keys), *(cell.format_map(each) for cell in shown)]
        for each in differences
    ]
    print_table([*keys, "difference in exact", "difference in F1"], rows, len(keys))


def probe(
    paths: o.Paths,
    embeddings: Annotated[
        Path, o.option("A row for each structure, or a stack of such layers.", metavar="FILE.npy")
    ],
    output: _Folder = Path("probe"),
    *,
    coding: _Probed,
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
    from ctpr.io.atomic import resolved
    from ctpr.io.text import STANDARD_STREAM
    from ctpr.reporting.plotting import require_matplotlib
    from ctpr.reporting.spreadsheets import write_csv

    _check_folder(output)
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
        values, settings = inputs.study(sources, reading, coding, compares=True)
        found = experiments.probe(
            values,
            embeddings,
            layers=layers,
            vectors=coding.vectors,
            model=bool(save_model),
            seeds=seeds,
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
        _print_probe(found)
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


def _print_probe(found: "Probe") -> None:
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


def reproduce(
    output: Annotated[Path, o.output("Where to write.", "DIR")],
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
    if path.exists() and not path.is_dir():
        raise CtprError(f"{path} is not a folder")
