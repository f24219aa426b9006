"""Redraws the figures of Haley and Smolensky (2020), and sets their claims beside measurements."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ctpr.experiments.paper import trees as on_trees
from ctpr.experiments.paper import unbinding
from ctpr.experiments.paper.section import Section, Setting, Unsuited
from ctpr.io.atomic import staged
from ctpr.io.sources import PathLike
from ctpr.reporting.plotting import require_matplotlib
from ctpr.reporting.spreadsheets import write_csv

_TREES, _TEXT = "--trees", "--sentences and --vectors"
# Each experiment's file name, title and function, and the data that it needs.
_ITEMS: list[tuple[str, str, Callable[..., None], list[str]]] = [
    ("1-orthogonal", "Exactly orthogonal roles", unbinding.orthogonal_roles, []),
    ("2-random", "Figure 2(a): fully random TPRs", unbinding.random_roles, []),
    ("3-sentences", "Figure 2(b): sentence TPRs", unbinding.sentence_tprs, [_TEXT]),
    ("4-intrusion", "Figure 2(c): maximal intrusion", unbinding.maximal_intrusion, []),
    ("5-trees", "Figure 4: the largest trees that decode", on_trees.largest_trees, [_TREES]),
    ("6-recursive", "The earlier method: recursive roles", on_trees.recursive_roles, [_TREES]),
    ("7-cryptographic", "Cryptographic against random roles", unbinding.cryptographic_roles, []),
]
ITEM_COUNT = len(_ITEMS)


def reproduce(
    folder: PathLike,
    *,
    trees: Any = None,
    sentences: PathLike | None = None,
    vectors: PathLike | None = None,
    quick: bool = False,
    seed: int = 0,
    progress: Callable[[int], Any] = lambda _: None,
) -> str:
    """Redraw the paper's figures: a PNG and a CSV for each item, and report.md.

    An item that lacks its data is skipped, and named in the report.

    Args:
        folder: Where to write.
        trees: A treebank's path, or trees.
        sentences: A file of tokenised sentences, one a line.
        vectors: A word2vec or GloVe file, for the sentences.
        quick: Whether to use small samples.
        seed: Seeds the random choices.
        progress: Called with 1 after each item.

    Returns:
        The text of report.md.

    Raises:
        InputError: A file cannot be read.
        PluginError: matplotlib is not installed.
    """
    require_matplotlib()
    setting = Setting(quick, seed)
    data: dict[str, Any] = {}
    if trees is not None:
        data[_TREES] = on_trees.load_treebank(trees, setting)
    if sentences and vectors:
        data[_TEXT] = unbinding.load_sentences(sentences, vectors)
    kind = f"A {setting.pick('quick', 'full')} run with seed {seed}."
    lines = ["# Haley and Smolensky (2020), reproduced", ""]
    lines.append(f"{kind} Brackets hold 95% confidence intervals.")
    for name, title, run, needs in _ITEMS:
        lines += ["", f"## {name[0]}. {title}", ""]
        section = Section(Path(folder) / f"{name}.png")
        try:
            if missing := [need for need in needs if need not in data]:
                raise Unsuited(f"it needs {missing[0]}")
            run(setting, section, *(data[need] for need in needs))
            write_csv(section.rows, Path(folder) / f"{name}.csv")
            lines += section.markdown()
        except Unsuited as reason:
            lines.append(f"Skipped: {reason}.")
        progress(1)
    report = "\n".join(lines) + "\n"
    with staged(Path(folder) / "report.md") as stage:
        stage.write_text(report, encoding="utf-8")
    return report
