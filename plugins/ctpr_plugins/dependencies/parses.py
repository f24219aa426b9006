"""What the structures `dependency` and `arcs` have in common, since their values are the same."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ctpr.kit import labels, sizes
from ctpr_plugins.dependencies.measures import attachment_scores, tokenised
from ctpr_plugins.dependencies.rows import BLANK, Row, is_word, new_row, to_rows, to_sentence
from ctpr_plugins.views import Linked


class Parses:
    """The members that do not depend on where a parse's columns stand."""

    def heads(self, value: Any) -> list[tuple[str, str | None]]:
        """Each word and its head's, or None. Multiword tokens and empty nodes have no place."""
        words = {row["id"]: row for row in to_rows(value) if is_word(row)}
        return [(row["form"], words.get(row["head"], {}).get("form")) for row in words.values()]

    def links(self, value: Any) -> list[Linked]:
        """A word's relation is over its tag and its dependents' relations, in the words' order.

        The tag is over the form, so that the shallowest fragments match whatever the words are.
        """
        words = list(filter(is_word, to_rows(value)))
        nodes: list[Linked] = [(f"deprel={row['deprel']}", []) for row in words]
        for index, row in enumerate(words):
            own = nodes[index][1]
            own.append((str(len(own)), len(nodes)))
            nodes += [(f"upos={row['upos']}", [("0", len(nodes) + 1)]), (row["form"], [])]
            if row["head"] not in (BLANK, "0"):
                above = nodes[int(row["head"]) - 1][1]
                above.append((str(len(above)), index))
        return nodes

    def equal(self, first: Any, second: Any) -> bool:
        return to_rows(first) == to_rows(second)

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        dependents = defaultdict(list)
        for token in value:
            if isinstance(token["id"], int):
                dependents[token["head"] or 0].append(token)
        waiting = [(0, token) for token in reversed(dependents[0])]
        while waiting:
            depth, token = waiting.pop()
            yield depth, f"{token['id']} {token['form']} {token['upos']} {token['deprel']}"
            waiting += [(depth + 1, each) for each in reversed(dependents[token["id"]])]

    # For scoring, which takes any heads at all.

    def measures(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        return attachment_scores(pairs)

    def scored_words(self, value: Any) -> list[str]:
        return [row["form"] for row in to_rows(value, any_heads=True) if is_word(row)]

    def running_text(self, value: Any) -> str:
        return "".join(word.text for word in tokenised(value))

    def concatenate(self, values: Sequence[Any]) -> Any:
        """One parse, with all the sentences' roots."""
        rows: list[Row] = []
        before = 0
        for words in map(tokenised, values):
            renumbered = {word.row["id"]: str(n) for n, word in enumerate(words, before + 1)}
            for number, word in enumerate(words, before + 1):
                if word.token_size > 1 and word.text:
                    span = f"{number}-{number + word.token_size - 1}"
                    rows.append(new_row(id=span, form=word.text))
                head = word.row["head"]
                # A head outside its own sentence must not land on a word of another.
                head = head if head in ("0", BLANK) else renumbered.get(head, "-1")
                rows.append(word.row | {"id": str(number), "head": head})
            before += len(words)
        return to_sentence(rows)

    def examples(self) -> Any:
        """Parses with crossing arcs and several roots."""
        from hypothesis import strategies as st

        @st.composite
        def sentences(draw: st.DrawFn) -> Any:
            order = draw(st.permutations(range(1, draw(sizes(1, 6)) + 1)))
            rows = [
                new_row(
                    id=str(word),
                    form=draw(labels(also=st.sampled_from(["_", "#", "10 000"]))),
                    upos=draw(st.sampled_from(["NOUN", "VERB", BLANK])),
                    head=str(draw(st.sampled_from([0, *order[: order.index(word)]]))),
                    deprel=draw(st.sampled_from(["root", "obl:tmod", BLANK])),
                )
                for word in sorted(order)
            ]
            return to_sentence(rows)

        return sentences()
