"""Turns the rows of a failed decoding into those of one well-formed tree, with none left out."""

from collections.abc import Sequence

from ctpr_plugins.dependencies.rows import BLANK, Row, faults, is_word

ROOT = "root"
UNSPECIFIED = "dep"  # Universal Dependencies' name for a relation that is not known


def clear_misplaced_ids(rows: Sequence[Row]) -> None:
    """Of rows that are not yet numbered, a range or an empty node out of place becomes a word."""
    words = empty_nodes = 0
    for index, row in enumerate(rows):
        leaves_a_word = words > 0 or index + 1 < len(rows)
        if row["id"] == f"{words}.{empty_nodes + 1}" and leaves_a_word:
            empty_nodes += 1
        elif not _is_range_of_next_words(rows, index, words):
            row["id"] = BLANK
            words, empty_nodes = words + 1, 0
        if row["id"] != BLANK:
            row["head"] = row["deprel"] = BLANK


def _is_range_of_next_words(rows: Sequence[Row], index: int, words_before: int) -> bool:
    first, _, last = rows[index]["id"].partition("-")
    if first != str(words_before + 1):
        return False
    for after in range(index + 1, len(rows)):
        if rows[after]["id"] != BLANK:
            break
        if after > index + 1 and last == str(words_before + after - index):
            return True
    return False


def renumber(rows: Sequence[Row], ids: Sequence[str]) -> None:
    """Give each row its true id, where a guess took words for tokens or tokens for words."""
    moved = {"0": "0"} | {row["id"]: new for row, new in zip(rows, ids, strict=True)}
    for row, new in zip(rows, ids, strict=True):
        row["id"], row["head"] = new, moved.get(row["head"], BLANK)
        if not is_word(row):
            row["upos"] = row["head"] = row["deprel"] = BLANK
    attach_to_one_root(rows)


def attach_to_one_root(rows: Sequence[Row]) -> None:
    """Keep every arc that can stand, and hang the other words from the likeliest root."""
    for index, column, _ in list(faults(rows)):  # heads out of range, and one arc of each cycle
        if column == "head":
            rows[index]["head"] = BLANK
    loose = [row for row in rows if is_word(row) and row["head"] in (BLANK, "0")]
    heads = {row["head"] for row in rows}
    root = max(
        loose,
        key=lambda row: (row["head"] == "0", row["deprel"].lower() == ROOT, row["id"] in heads),
    )
    for row in loose:
        row["head"] = "0" if row is root else root["id"]
    for row in filter(is_word, rows):
        row["deprel"] = fitting_relation(row["deprel"], is_root=row is root)


def fitting_relation(relation: str, is_root: bool) -> str:
    """`root` for the root alone. A treebank's own spelling of it, such as `ROOT`, stays."""
    if (relation.lower().partition(":")[0] == ROOT) == is_root:
        return relation
    return ROOT if is_root else UNSPECIFIED
