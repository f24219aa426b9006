"""`ctpr.score` and `ctpr score`, and the bundled structures' own measures."""

import gzip
import io
import itertools
import json
import random
from pathlib import Path

import conllu
import networkx as nx
import pytest

import ctpr
from ctpr.errors import LimitError, StructureError
from ctpr.jobs.roundtrip import judge
from ctpr_plugins.graphs.penman_format import Penman
from ctpr_plugins.trees import Tree, Trees
from ctpr_plugins.trees.ptb import PennTreebank

TIDE = "(S (NP (DT the) (NN tide)) (VP (VBD rose)) (. .))"
WANT = "(w / want-01 :ARG0 (b / boy) :ARG1 (g / go-02 :ARG0 b))"


def brackets(text):
    return [record.value for record in PennTreebank().read(io.StringIO(text))]


def graphs(text):
    return [record.value for record in Penman().read(io.StringIO(text))]


def parse(*arcs):
    lines = [f"{n}\tw{n}\t_\tX\t_\t_\t{h}\t{r}\t_\t_" for n, (h, r) in enumerate(arcs, 1)]
    return conllu.parse("\n".join(lines))[0]


@pytest.mark.parametrize("tags_as_words", [False, True])
@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        (TIDE, TIDE, 1),
        (TIDE, f"(TOP {TIDE})", 1),
        (f"(ROOT {TIDE})", TIDE, 1),
        (TIDE, "( (NP (DT the) (NN tide)) (VP (VBD rose)) (. .))", 4 / 5),
        (TIDE, "(S (NP-SBJ=2 (DT the) (NN tide)) (VP (VBD rose) (. .)))", 1),
        (TIDE, "(S (NP (DT the) (NN tide)) (VP (VBD rose) (NP (-NONE- *))) (X (. .)))", 1),
        (TIDE, "(S (NP (DT the)) (VP (NN tide) (VBD rose)) (. .))", 1 / 3),
        (TIDE, "(S (NP (NP (DT the) (NN tide))) (VP (VBD rose)) (. .))", 6 / 7),
        (TIDE, "(S (NP (DT the) (NN tide)) (VP (VBZ rises)) (. .))", 1 / 3),
        (TIDE, "(S (NP (DT the) (NN tide)))", 2 / 5),
        (TIDE, "(S (NP (DT the) (NN tide)) (VP (VBD rose)) (RB up))", 2 / 3),
        (TIDE, "(S (-NONE- *))", 0),
        ("(VP (VB go) (PRT (RP up)))", "(VP (VB go) (ADVP (RP up)))", 1),
        ("(S (NP (PRP it)) (VP (VBD rose)))", "(S (VP (PRP it)) (VP (VBD rose)))", 2 / 3),
        ("(NP (NP (NN rain)))", "(NP (NP (NN rain)))", 1),
        ("(INTJ (UH oh))", "(NP (UH oh))", 0),
        (TIDE + "(CODE <p>)", TIDE.replace("VP", "X") + "(CODE <p>)", 2 / 3),
        (TIDE + "(NP (NN rain))", TIDE + "(VP (NN rain))", 3 / 4),
    ],
)
def test_bracket_f1(gold, predicted, expected, tags_as_words):
    sides = [brackets(gold), brackets(predicted)]
    if tags_as_words:
        sides = [[tree.with_tags_as_words() for tree in side] for side in sides]
    assert ctpr.score(*sides)["bracket_f1"] == pytest.approx(expected)


def test_a_wrong_tag_costs_no_bracket_even_on_punctuation():
    predicted = "(S (NP (, the) (VB tide)) (VP (NN rose)) (NN .))"
    scores = ctpr.score(brackets(TIDE), brackets(predicted))
    assert (scores["bracket_f1"], scores["exact"]) == (1, 0)


def test_all_the_gold_trees_decide_whether_words_have_tags():
    gold, predicted = "(S (NP ART N) (VP V)) (NP N)", "(S (NP ART N) (VP V)) (VP N)"
    assert ctpr.score(brackets(gold), brackets(predicted))["bracket_f1"] == 3 / 4
    stray = TIDE * 3 + "(NP (DT a) stray)"
    assert ctpr.score(brackets(stray), brackets(stray.replace("DT", "JJ")))["bracket_f1"] == 1


def test_a_deep_binary_tree():
    tree = Tree("NN", ["rain"])
    for _ in range(ctpr.limits.MAX_DEPTH - 1):
        tree = Tree("NP", [tree])
    assert ctpr.score([tree], [tree], "binary-tree")["bracket_f1"] == 1


def test_attachment_scores():
    gold = parse((2, "nsubj"), (0, "root"), (2, "obl:tmod"), (2, "punct"))
    wrong = parse((2, "obj"), (0, "root"), (2, "obl"), (3, "punct"))
    short = parse((2, "nsubj"), (0, "root"))
    for pair, expected in [
        ((gold, wrong), (3 / 4, 2 / 4)),
        ((gold, short), (2 / 3, 2 / 3)),
        ((short, gold), (2 / 3, 2 / 3)),
    ]:
        scores = ctpr.score(pair[:1], pair[1:], "dependency")
        assert (scores["uas"], scores["las"]) == expected


@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        (WANT, "(x / want-01 :ARG1 (y / go-02 :ARG0 (z / boy)) :ARG0 z)", 1),
        (WANT, "(w / want-01 :ARG0 (b / boy :ARG0-of (g / go-02)) :ARG1 g)", 1),
        (WANT, "(w / want-01 :ARG0 (b / girl) :ARG1 (g / go-02))", 10 / 13),
        (WANT, "(w / want-01 :ARG0 (b / boy) :ARG0 b :ARG0 b :ARG1 (g / go-02 :ARG0 b))", 1),
        ('(n / name :op1 "Ann")', "(m / name :op1 ann)", 1),
        ("(a / x :mod (b / y))", "(a / x :domain-of (b / y))", 1),
        ("(a / x :polarity -)", "(a / y)", 2 / 5),
    ],
)
def test_smatch(gold, predicted, expected):
    scores = ctpr.score(graphs(gold), graphs(predicted), "graph")
    assert scores["smatch"] == pytest.approx(expected)


def chain(length, seed):
    choose = random.Random(seed).choice
    nodes = [f"(n{n} / {choose('xyz')} :ARG{choose('01')} " for n in range(length)]
    return graphs("".join(nodes) + "-" + ")" * length)[0]


def test_smatch_is_repeatable_and_silent_and_leaves_the_global_generator(capsys):
    gold, predicted = [chain(9, seed) for seed in range(6)], [chain(8, 9 + n) for n in range(6)]
    before = random.getstate()
    scores = {ctpr.score(gold, predicted, "graph")["smatch"] for _ in range(4)}
    assert len(scores) == 1 and 0 < scores.pop() < 1
    assert random.getstate() == before
    assert tuple(capsys.readouterr()) == ("", "")


def test_smatch_refuses_huge_graphs():
    with pytest.raises(LimitError, match="Smatch's limit"):
        ctpr.score([chain(251, 0)], [chain(251, 1)], "graph")


def test_smatch_depends_on_the_gold_graphs_alone():
    [want], plain = graphs(WANT), nx.path_graph(3)
    mixed = [want, plain, want]
    assert ctpr.score(mixed, mixed, "graph") == {"count": 3, "exact": 1, "f1": 1}
    assert ctpr.score([want], [plain], "graph")["smatch"] == 0
    apart = want.copy()
    apart.add_node("z", **{":instance": "zebra"})
    assert ctpr.score([want], [apart], "graph")["smatch"] == 14 / 15


@pytest.mark.parametrize(
    ("structure", "value", "measures"),
    [
        ("tree", brackets(TIDE)[0], ["bracket_f1"]),
        ("dependency", parse((0, "root")), ["uas", "las"]),
        ("graph", graphs(WANT)[0], ["smatch"]),
        ("sequence", ["a"], []),
    ],
)
def test_no_value_is_wrong(structure, value, measures):
    scores = ctpr.score([value, value], [value, None], structure)
    assert scores == {"count": 2, "exact": 0.5, "f1": 0.5, **dict.fromkeys(measures, 2 / 3)}


def test_null_is_a_json_value():
    assert ctpr.score([None, 1], [None, None], "json")["exact"] == 0.5


def test_results_are_scored_as_they_stream(codec, trees, sample):
    results = codec.decode_stream(map(codec.encode, trees))
    assert ctpr.score(sample, results) == {"count": 12, "exact": 1, "f1": 1, "bracket_f1": 1}


def test_bad_arguments(trees):
    with pytest.raises(ctpr.InputError, match="gold has 2, and predicted has 5"):
        ctpr.score([["a"]] * 2, [["a"]] * 5, "sequence")
    with pytest.raises(ctpr.InputError, match="no structures"):
        ctpr.score([], [])
    with pytest.raises(ctpr.InputError, match="a list of values"):
        ctpr.score(trees[0], trees[0])
    with pytest.raises(StructureError, match=r"predicted\[1\]: 7 is not a tree"):
        ctpr.score(trees[:2], [trees[0], 7])


def test_the_command(cli, save):
    gold = save("gold.MRG.gz", gzip.compress(f"\ufeff{TIDE}\r\n\r\n{TIDE}\r\n".encode()))
    predicted = save("predicted.mrg", TIDE + TIDE.replace("VP", "NP"))
    scores = json.loads(cli("score", gold, predicted, "--json").stdout)
    assert scores == {"count": 2, "exact": 0.5, "f1": pytest.approx(13 / 14), "bracket_f1": 5 / 6}
    table = cli("score", gold, "-", "--format", "ptb", input=predicted.read_text()).stdout
    assert table.split() == [*scores, "2", "0.5000", "0.9286", "0.8333"]


def test_the_command_prepares_gold_and_keeps_prepared_predictions(cli, save):
    gold = save("gold.mrg", "(S (NP-SBJ (PRP it)) (VP (VBD rose) (NP (-NONE- *))))")
    predicted = save("predicted.mrg", "(S (NP PRP) (VP VBD))")
    format = "ptb:strip_traces:strip_function_tags:tags_as_words"
    done = cli("score", gold, predicted, "--json", "--format", format)
    assert json.loads(done.stdout)["exact"] == 1
    assert "gold.mrg: not scored: function tags (1), traces (1), words (2)" in done.stderr


def test_the_command_refuses(cli, save, sample):
    one, broken = save("one.mrg", TIDE), save("broken.mrg", "\n(S (NP")
    for arguments, cause in [
        ((sample, one), f"sample.mrg has 12, and {one} has 1"),
        ((one, broken), "broken.mrg, line 2"),
        ((one, one, "--structure", "binary-tree"), "one.mrg, line 1"),
        (("-", "-", "--format", "ptb"), "only one"),
    ]:
        done = cli("score", *arguments, status=2)
        assert cause in done.stderr and not done.stdout


# What real parsers write.

CASES = Path(__file__).parents[1] / "fixtures" / "cases"


def case(name, suffix):
    return CASES / f"{name}.gold.{suffix}", CASES / f"{name}.pred.{suffix}"


def rows(*sentences):
    """CoNLL-U from items such as `de/2`, for a form and its head, or `1-2=du`."""
    lines = []
    for sentence in sentences:
        numbers = itertools.count(1)
        for item in sentence.split():
            if "=" in item:
                lines.append(item.replace("=", "\t") + "\t_" * 8)
            else:
                form, head = item.replace("~", " ").split("/")
                lines.append(f"{next(numbers)}\t{form}\t_\tX\t_\t_\t{head}\tdep\t_\t_")
        lines.append("")
    return "\n".join(lines) + "\n"


@pytest.fixture
def both(cli):
    """The scores of two files, which the command and the function agree on."""

    def run(gold, predicted, structure, format=None):
        options = ["--structure", structure, *(["--format", format] if format else [])]
        scores = json.loads(cli("score", gold, predicted, "--json", *options).stdout)
        assert scores == ctpr.score(gold, predicted, structure, format=format)
        return scores

    return run


@pytest.mark.parametrize("structure", ["dependency", "arcs"])
@pytest.mark.parametrize(
    ("name", "count", "expected", "warning"),
    [
        ("retokenised", 1, 5 / 7, "words differ: 1 of 1"),
        ("resegmented", 2, 5 / 6, "split or joined, and count as wrong in exact and f1: 2 of 2"),
    ],
)
def test_words_are_aligned_by_characters(both, caplog, structure, name, count, expected, warning):
    files = case(name, "conllu")
    scores = both(*files, structure)
    assert (scores["count"], scores["exact"]) == (count, 0)
    assert scores["uas"] == scores["las"] == pytest.approx(expected)
    assert warning in caplog.text
    assert ctpr.score(*map(ctpr.read, files), structure) == scores
    assert both(*files[::-1], structure)["las"] == scores["las"]


@pytest.mark.parametrize("structure", ["dependency", "arcs"])
@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        (["a/0 b/1 c/1"], ["a/0 b/3 c/2"], 1 / 3),
        (["a/0 b/1 c/1"], ["a/0 b/2 c/9"], 1 / 3),
        (["a/0 b/1 c/1"], ["a/0 b/_ c/-1"], 1 / 3),
        (["a/0 b/1 c/1"], ["a/0 b/0 c/1"], 2 / 3),
        (["a/0 b/3 c/1"], ["a/0 b/3", "c/0"], 1 / 3),  # its 3 is not the next sentence's word
        (["a/0 b/1", "c/0 d/1", "e/0"], ["a/0", "b/0 c/0 d/2", "e/0"], 4 / 5),
        (["a/0 10~000/1"], ["a/0 10000/1"], 1),
        (["1-2=du de/3 le/3 pain/0"], ["du/2 pain/0"], 2 / 5),
        (["1-2=du de/3 le/3 pain/0"], ["de/3 le/3 pain/0"], 1),
        (["1-2=Du de/3 le/3 pain/0"], ["1-2=Du De/3 les/3 pain/0"], 2 / 3),
        (["1-2=du de/3 le/3 pain/0", "oui/0"], ["1-2=du de/3 le/3 pain/0 oui/3"], 3 / 4),
        (["1-2=ab a/0 b/1 3-4=cd c/1 d/1"], ["a/0 2-3=bc b/1 c/1 d/2"], 3 / 4),
    ],
)
def test_a_parsers_own_words_and_heads(both, save, structure, gold, predicted, expected):
    files = save("gold.conllu", rows(*gold)), save("found.conllu", rows(*predicted))
    assert both(*files, structure)["uas"] == pytest.approx(expected)


def test_only_gold_must_be_well_formed(cli, save, caplog):
    good, cyclic = save("a.conllu", rows("a/0 b/1 c/1")), save("b.conllu", rows("a/0 b/3 c/2"))
    assert "b.conllu, line 2: the heads form a cycle" in cli("score", cyclic, good, status=2).stderr
    values = [conllu.parse(file.read_text()) for file in (good, cyclic)]
    assert ctpr.score(*values, "arcs") == {
        "count": 1,
        "exact": 0,
        "f1": 0,
        "uas": 1 / 3,
        "las": 1 / 3,
    }
    assert "ill-formed predictions" in caplog.text and "predicted[0]: the heads" in caplog.text
    hollow = brackets(TIDE.replace("(. .)", "(X ) (. .)"))
    assert ctpr.score(brackets(TIDE), hollow, "spans")["bracket_f1"] == 1
    with pytest.raises(StructureError, match=r"predicted\[0\]: "):
        ctpr.score([["a"]], [[1.5]], "sequence")
    with pytest.raises(StructureError, match=r"predicted\[0\]: a child must be"):
        ctpr.score(brackets(TIDE), [Tree("S", [7])])


@pytest.mark.parametrize("structure", ["dependency", "arcs"])
@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("a/0 x/1 c/2", 2 / 4),
        ("a/0 B/1 c/2", 2 / 4),
        ("a/0 b/1", 6 / 7),
        ("a/0 x/1 b/1 c/3", 8 / 9),
    ],
)
def test_another_text_is_refused_or_scored_without_flattery(cli, save, structure, first, expected):
    gold = save("gold.conllu", rows("a/0 b/1 c/2", "d/0"))
    found = save("found.conllu", rows(first, "d/0"))
    refusal = cli("score", gold, found, "--structure", structure, status=2).stderr
    assert f"the texts differ: {gold}, line 1 has" in refusal and "--wrong-words" in refusal
    with pytest.raises(ctpr.InputError, match="the texts differ"):
        ctpr.score(gold, found, structure)
    with pytest.raises(ctpr.InputError, match="the texts differ"):
        ctpr.score(gold, ctpr.read(found), structure, wrong_words=False)
    done = cli("score", gold, found, "--structure", structure, "--wrong-words", "--json")
    assert json.loads(done.stdout) == ctpr.score(gold, ctpr.read(found), structure)
    assert json.loads(done.stdout)["uas"] == pytest.approx(expected)


@pytest.mark.parametrize("structure", ["tree", "spans"])
@pytest.mark.parametrize("name", ["failed-parse", "blank-parse"])
def test_a_failed_parse_is_no_parse(both, cli, caplog, structure, name):
    gold, predicted = case(name, "mrg")
    scores = both(gold, predicted, structure)
    assert scores == {"count": 3, "exact": 2 / 3, "f1": 2 / 3, "bracket_f1": 0.75}
    assert f"count as wrong: 1 of 3; the first is {predicted}, line 2" in caplog.text
    piped = cli("score", gold, "-", "--format", "ptb", "--json", input=predicted.read_text())
    assert json.loads(piped.stdout) == scores == ctpr.score(ctpr.read(gold), predicted)
    cli("score", predicted, gold, status=2)


@pytest.mark.parametrize("format", ["ptb:strip_traces", "top"])
@pytest.mark.parametrize(
    ("lines", "exact"),
    [
        ("_bc", 2 / 3),
        ("ab_", 2 / 3),
        ("a_c__", 2 / 3),
        ("__c", 1 / 3),
        ("___", 0),
        ("a?c", 2 / 3),
        ("_a_b__c_", 1),
        ("a__c", None),
        ("???", None),
    ],
)
def test_blank_lines_are_failures_only_if_that_adds_up(both, cli, save, format, lines, exact):
    tree, bad = ("[IN:A {} ]", "[IN:A") if format == "top" else ("(S (X {}))", "()")

    def text(letters):
        return "".join({"_": " ", "?": bad}.get(x, tree.format(x)) + "\r\n" for x in letters)

    files = save("gold", text("abc")), save("found", text(lines))
    if exact is None:
        cli("score", *files, "--format", format, status=2)
    else:
        assert both(*files, "tree", format)["exact"] == exact


def test_blank_lines_between_indented_trees_are_layout(cli, save):
    tree = "(S\n  (X a))\n\n"
    done = cli("score", save("gold.mrg", tree * 4), save("half.mrg", tree * 2), status=2)
    assert "gold.mrg has 4, and" in done.stderr


def test_any_unreadable_prediction_is_wrong(both, save):
    gold = save("gold.amr", f"{WANT}\n\n{WANT}\n")
    found = save("found.amr", f"(a / x :ARG0 (a / y))\n\n{WANT}\n")
    assert both(gold, found, "graph")["smatch"] == 2 / 3
    nulls = save("gold.jsonl", "null\nnull\n"), save("found.jsonl", "{oops\nnull\n")
    assert both(*nulls, "json")["exact"] == 0.5


@pytest.mark.parametrize("structure", ["tree", "spans"])
def test_other_words_are_counted_but_traces_are_not(both, save, caplog, structure):
    gold = save("gold.mrg", TIDE.replace("(. .)", "(NP (-NONE- *)) (. .)") * 3)
    both(gold, save("same.mrg", TIDE * 3), structure)
    assert not caplog.text
    found = save("upper.mrg", f"{TIDE}\n{TIDE.upper()}\n{TIDE.upper()}")
    assert both(gold, found, structure)["bracket_f1"] == 1 / 3
    assert f"pairs whose words differ: 2 of 3; the first is {found}, line 2" in caplog.text


def test_a_measures_error_gives_both_places(cli, tmp_path):
    gold, found = tmp_path / "gold.amr", tmp_path / "found.amr"
    ctpr.write([*graphs(WANT), chain(251, 0)], gold)
    ctpr.write([*graphs("(a / b)"), chain(251, 1)], found)
    done = cli("score", gold, found, status=2)
    assert f"{gold}, line 6 against {found}, line 3: graphs of" in done.stderr


@pytest.mark.parametrize(
    ("structure", "value"),
    [("sequence", ["a", "b"]), ("arcs", parse((0, "root"))), ("spans", brackets(TIDE)[0])],
)
def test_results_bring_their_structure(structure, value):
    codec = ctpr.Codec.fit([value], structure)
    results = [None, codec.decode(codec.encode(value))]
    scores = ctpr.score([value] * 2, iter(results))
    assert scores == ctpr.score([value] * 2, results, structure) and scores["exact"] == 0.5


def test_a_subclass_with_values_and_measures_of_its_own():
    class Texts(Trees):
        def flatten(self, value):
            return super().flatten(Tree.fromstring(value))

        def measures(self, pairs):
            return {"same": float(all(gold == found for gold, found in list(pairs)))}

    assert ctpr.score([TIDE], [TIDE], Texts()) == {"count": 1, "exact": 1, "f1": 1, "same": 1}


@pytest.mark.parametrize("structure", ["tree", "spans"])
@pytest.mark.parametrize(
    ("gold", "predicted", "expected"),
    [
        ("[IN:A [SL:B x ] ]", "[IN:A [SL:C x ] ]", 1 / 2),
        ("[in:a [sl:b x ] ]", "[in:a x ]", 2 / 3),
        ("[IN:A x ]", "[IN:B x ]", 0),
        ("[IN:A [SL:B x . ] ]", "[IN:A [SL:B x ] . ]", 1 / 2),
        ("[IN:A [SL:B-1 x y ] ]", "[IN:A [SL:B-2 x y ] ]", 1 / 2),
        ("[IN:A x [SL:B y ] ]", "[IN:A x [SL:B y [IN:C ] ] ]", 4 / 5),
    ],
)
def test_every_intent_and_slot_is_a_bracket(both, save, structure, gold, predicted, expected):
    scores = both(save("gold", gold), save("found", predicted), structure, "top")
    assert scores["bracket_f1"] == pytest.approx(expected)


# What f1 counts.

JSON_CASES = [
    ({"city": "Oslo", "days": 3}, {"city": "Rome", "days": 4}, 0),
    ({"a": 1234.5678, "b": "x"}, {"b": "x", "a": 1234.5679}, 1 / 2),
    ({"a": 1, "b": [1, "1", 1.0]}, {"a": True, "b": [1, 1, 1]}, 1 / 4),
    ({"a": {}, "b": [], "c": None}, {"a": [], "b": []}, 2 / 5),
    ({"0": "x"}, ["x"], 0),
]


@pytest.mark.parametrize(
    ("structure", "gold", "predicted", "expected"),
    [
        ("set", {"continued", "made"}, {"made"}, 2 / 3),
        ("set", set(range(1000)), set(range(500, 1500)), 1 / 2),
        ("set", [1, 1, 2], ["1", 2], 1 / 2),
        ("set", set(), {"a"}, 0),
        ("pairs", [("a", "x"), ("a", "x"), ("b", "y")], [("b", "y"), ("a", "x")], 4 / 5),
        ("sequence", [], [""], 0),
        ("spans", *brackets("(S (NP (NN a)) b) (S (NP a) b)"), 4 / 5),
        ("tree", *brackets("(S (A )) (T (B ))"), 0),
        ("tree", *brackets("(S (A a) (B b)) (S (A a) (B c))"), 6 / 8),
        *((structure, *case) for structure in ("json", "record") for case in JSON_CASES),
    ],
)
def test_f1_is_over_the_values_own_parts(structure, gold, predicted, expected):
    scores = ctpr.score([gold], [predicted], structure)
    assert (scores["exact"], scores["f1"]) == (0, pytest.approx(expected))


def test_pairs_are_equal_in_any_order():
    pairs = [("subject", "dog"), ("verb", "bit")]
    assert ctpr.score([pairs], [pairs[::-1]], "pairs") == {"count": 1, "exact": 1, "f1": 1}


def test_a_round_trip_counts_the_same_parts():
    gold, other = {"continued", "made"}, {"made"}
    codec = ctpr.Codec.fit([gold], "set")
    outcome = judge(
        codec, gold, list(codec.structure.flatten(gold)), codec.decode(codec.encode(other))
    )
    assert outcome.f1 == pytest.approx(2 / 3)


@pytest.mark.parametrize("structure", ["tree", "binary-tree", "spans", "dependency", "arcs"])
def test_given_words_earn_nothing(tmp_path, structure):
    if structure in ("dependency", "arcs"):
        gold, other = parse((0, "root"), (1, "obj")), parse((2, "nsubj"), (0, "root"))
        path = tmp_path / "found.conllu"
        for token in other:
            token["upos"] = "Y"
    else:
        gold, other = brackets("(S (A w1) (B w2)) (T (C w1) (D w2))")
        path = tmp_path / "found.mrg"
    codec = ctpr.Codec.fit([gold, other], structure, 32, 64)
    result = codec.decode(codec.encode(other), words=["w1", "w2"])
    ctpr.write([result.value], path)
    assert ctpr.score([gold], [result])["f1"] == ctpr.score([gold], path, structure)["f1"] == 0
