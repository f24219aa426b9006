"""examples/parse.py as a tool: saving, loading and parsing, and its states from tiny models."""

import importlib
import io
import json
import sys

import pytest

import ctpr

torch = pytest.importorskip("torch")

TREES = "(S (NN Rain) (VBD fell))\n(S (NP (DT The) (NN ferry)) (VBD left))\n"
ROW = "{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n".format
CONLLU = (
    ROW("1-2", "Vámonos", "_", "_", "_")
    + ROW(1, "Vamos", "VERB", 0, "root")
    + ROW(2, "nos", "PRON", 1, "obj")
    + "\n"
)
PAIRS = [
    {"id": "a", "text": "A cheap  pub.", "record": {"price": "low", "kind": "pub"}},
    {"id": "b", "text": "Any café, please", "record": {"kind": "café"}},
]
JSONL = "".join(json.dumps(pair) + "\n" for pair in PAIRS)
CORPORA = {"spans": ("mrg", TREES), "arcs": ("conllu", CONLLU), "record": ("jsonl", JSONL)}
LETTERS = "abcdefgh"
CONTEXT = 16


@pytest.fixture
def run(root, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples")
    monkeypatch.chdir(tmp_path)
    example = importlib.import_module("parse")
    monkeypatch.setattr(example, "WIDTH", 32)
    monkeypatch.setattr(example, "LEARNING_RATE", 0.02)
    monkeypatch.setattr(example, "PARSED_AT_ONCE", 2)

    def run(line, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_bytes(text.encode())
        monkeypatch.setattr(sys, "argv", ["parse.py", *line.split()])
        example.main()

    yield run
    torch.set_flush_denormal(False)


@pytest.mark.slow
@pytest.mark.parametrize("structure", ["spans", "arcs", "record"])
def test_a_loaded_parser_gives_what_it_learned(run, tmp_path, structure):
    suffix, text = CORPORA[structure]
    if suffix == "conllu":
        pytest.importorskip("conllu")
    files = {f"train_{suffix}": text * 5, f"gold_{suffix}": text * 2}
    run(f"train.{suffix} --steps 40 --save model", **files)
    run(f"--load model --parse gold.{suffix} -o out.{suffix}")
    assert ctpr.score(f"gold.{suffix}", f"out.{suffix}", structure)["exact"] == 1
    assert ("Vámonos" in (tmp_path / f"out.{suffix}").read_text("utf-8")) == (suffix == "conllu")


@pytest.mark.slow
def test_each_line_gets_one_parse(run, tmp_path, capsys):
    text = "\ufeffSnow ( new ) fell\r\n\r\nGo\r\n\r\n"
    run("train.mrg --steps 1 --save model --parse new.txt", train_mrg=TREES, new_txt=text)
    run("--load model --parse new.txt -o out.mrg")
    assert capsys.readouterr().out == (tmp_path / "out.mrg").read_text("utf-8")
    words = [" ".join(tree.words()) for tree in ctpr.read("out.mrg")]
    assert words == ["Snow -LRB- new -RRB- fell", "_", "Go"]

    run("train.jsonl --steps 1 --parse new.txt -o out.jsonl", train_jsonl=JSONL)
    found = list(ctpr.read("out.jsonl"))
    assert [line["text"] for line in found] == ["Snow ( new ) fell", "", "Go"]
    assert found[1]["record"] == {}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bad.jsonl", "bad.jsonl, line 3: a line must be"),
        ("--parse bad.jsonl", "bad.jsonl, line 3: this has no words"),
        ("--parse long.txt", "long.txt, line 2: 301 words"),
        ("--parse long.txt -o long.txt", "would change long.txt"),
        ("--parse long.txt -o no/out.mrg", "a folder that exists"),
        ("--load nowhere --parse long.txt", "codec.json"),
        ("accent.mrg --encoding ascii", "not ascii text"),
        ("--parse accent.mrg --encoding ascii", "not ascii text"),
        ("--load model", "--parse"),
        ("--load model --steps 3", "trains nothing"),
        ("--save long.txt", "long.txt"),
    ],
)
def test_a_mistake_is_named_before_any_training(run, tmp_path, capsys, line, message):
    (tmp_path / "accent.mrg").write_text("(NN café)", "utf-8")
    with pytest.raises(SystemExit, match="2"):
        run(line, bad_jsonl=JSONL + '{"utterance": "Hi"}\n', long_txt="a\n" + "a " * 301)
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out


def test_a_records_text_need_not_be_tokenized(run):
    words = importlib.import_module("parse").words_of({"text": "A “café”, £20."})
    assert words == ("A", "“", "café", "”", ",", "£20", ".")


def test_only_a_parser_of_records_has_a_shortcut_past_the_lstm(run):
    example, tree = importlib.import_module("parse"), next(ctpr.read(io.StringIO(TREES), "ptb"))
    for structure, value in [("record", {"price": "low"}), ("spans", tree)]:
        parser = example.Parser(ctpr.Codec.fit([value], structure, 8, 8), {"features": ["form a"]})
        for weight in parser.encoder.lstm.parameters():
            torch.nn.init.zeros_(weight)
        assert parser.encoder([("a", "b")]).any() == (structure == "record")


@pytest.fixture(params=["bert", "roberta", "gpt2", "t5"])
def model(request, run, tmp_path):
    """The folder of a random model, whose tokenizer has a piece a letter and drops soft hyphens."""
    transformers = pytest.importorskip("transformers")
    from tokenizers import Tokenizer, models, normalizers, processors

    pieces = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", *LETTERS, *(f"##{each}" for each in LETTERS)]
    tokenizer = Tokenizer(models.WordPiece({piece: at for at, piece in enumerate(pieces)}))
    tokenizer.normalizer = normalizers.BertNormalizer()
    if request.param != "gpt2":
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    if request.param == "t5":  # whose context only its tokenizer knows
        sizes, context = sizes | {"d_ff": 8, "d_kv": 4}, {"model_max_length": CONTEXT}
    else:
        sizes, context = sizes | {"intermediate_size": 8, "max_position_embeddings": CONTEXT}, {}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(request.param, vocab_size=len(pieces), **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "tiny")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, unk_token="[UNK]", **context
    ).save_pretrained(tmp_path / "tiny")
    return "tiny"


@pytest.mark.slow
def test_each_word_gets_a_real_state(model):
    states = importlib.import_module("word_states").WordStates(model)
    long = tuple(LETTERS * 5)
    odd = [("a", "\xad", "b"), ("\xad",), ("a", "b" * 50, "c"), long]
    found = states(odd)
    for words in odd:
        assert found[words].shape == (len(words), 8)
        assert (found[words].float().norm(dim=1) > 0.5).all()

    def state(words):
        return states([words])[words].float()

    assert torch.allclose(state(odd[0]), state(("a", "unknown", "b")), atol=0.01)
    room = sum(owner is not None for owner in next(states.windows(long))[1])
    assert torch.allclose(state(long)[-1], state(long[-room:])[-1], atol=0.01)
    # The last word of the first window is in the middle of the second.
    second = long[room // 2 :][:room]
    assert torch.allclose(state(long)[room - 1], state(second)[room - 1 - room // 2], atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["t5"], indirect=True)
def test_a_parser_on_a_model_loads_from_another_folder(run, model, tmp_path, monkeypatch, capsys):
    files = {"train_mrg": TREES, "new_txt": "a \xad b\nc\n" + "d " * 20}
    run(f"train.mrg --encoder {model} --steps 2 --save model --parse new.txt -o out.mrg", **files)
    capsys.readouterr()
    monkeypatch.chdir("model")
    run("--load . --parse ../new.txt")
    assert capsys.readouterr().out == (tmp_path / "out.mrg").read_text("utf-8")
    assert [len(tree.words()) for tree in ctpr.read(tmp_path / "out.mrg")] == [3, 1, 20]
