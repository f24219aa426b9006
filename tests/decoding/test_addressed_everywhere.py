"""An addressed structure, bundled or from outside, gets all that the others have."""

import json
import pickle
from itertools import combinations

import numpy as np
import pytest
from hypothesis import strategies as st

import ctpr
from ctpr import experiments, testing
from ctpr.decoding.results import Result
from ctpr.errors import PluginError, StructureError
from ctpr.jobs.substitutes import Substitutes, can_write
from ctpr.kit import Record
from ctpr.plugin import registry
from tests.decoding.test_addressed import Entities


class EntityLines:
    name, suffixes, structure = "entity-lines", (".ents",), "entities"

    def read(self, stream):
        for number, line in enumerate(stream, 1):
            words, kinds = json.loads(line)
            yield Record((words, {(start, end): kind for start, end, kind in kinds}), number)

    def write(self, values, stream):
        for words, kinds in values:
            print(
                json.dumps([words, sorted([*at, kind] for at, kind in kinds.items())]), file=stream
            )


@st.composite
def entities(draw):
    words = draw(st.lists(st.sampled_from("abc"), max_size=5))
    spans = list(combinations(range(len(words) + 1), 2))
    kinds = st.dictionaries(st.sampled_from(spans), st.sampled_from("PQ")) if words else st.just({})
    return words, draw(kinds)


NAMES = ["Ada", "Bo", "Cy", "Di", "Eve"]
VALUES = [
    ([], {}),
    *(([one, "met", other], {(0, 1): "PER", (2, 3): "PER"}) for one in NAMES for other in NAMES),
    (["New", "York", "Times"], {(0, 2): "LOC", (0, 3): "ORG"}),
]
CONLLU = "".join(
    f"1\t{one}\t_\tPROPN\t_\t_\t2\tnsubj\t_\t_\n2\tmet\t_\tVERB\t_\t_\t0\troot\t_\t_\n"
    f"3\t{other}\t_\tPROPN\t_\t_\t2\tobj\t_\t_\n\n"
    for one in NAMES
    for other in NAMES
)
TREES = "".join(
    f"(S (NP (N {one})) (VP (V met) (NP {other})))\n" for one in NAMES for other in NAMES
)
SMALL = ["--filler-dim", 24, "--role-dim", 96]


@pytest.fixture(params=["entities", "spans", "arcs"])
def name(request):
    return request.param


@pytest.fixture
def source(name, save, tmp_path, monkeypatch):
    """A file of the structure's values."""
    if name != "entities":
        return save("a.mrg", TREES) if name == "spans" else save("a.conllu", CONLLU)
    outside = [("structure", Entities()), ("format", EntityLines())]
    entries = (*registry.installed().entries, *(registry.Entry(*e, "outside:e") for e in outside))
    monkeypatch.setattr(registry, "discover", lambda _: registry.Registry(entries, {}))
    registry.installed.cache_clear()
    ctpr.write(VALUES, tmp_path / "a.ents")
    return tmp_path / "a.ents"


@pytest.fixture(autouse=True)
def forget_plugins():
    yield
    registry.installed.cache_clear()


@pytest.fixture
def values(source):
    return list(ctpr.read(source))


@pytest.fixture
def codec(name, values):
    return ctpr.Codec.fit(values, name, 24, 96)


@pytest.fixture
def stored(cli, name, source, tmp_path):
    path = tmp_path / "a.npy"
    told = cli("encode", source, "--structure", name, *SMALL, "-o", path).stderr
    assert "warning" not in told
    return path


def test_a_file_comes_back_through_a_store(cli, source, stored):
    assert ctpr.Store(stored).codec.scheme.binder.name == "scrambled"
    assert cli("decode", stored).stdout == source.read_text()


def test_roundtrip_and_score(cli, name, source, values):
    report = json.loads(cli("roundtrip", source, "--structure", name, *SMALL, "--json").stdout)
    assert report["exact"] == report["verified"] == len(values)
    assert [row["min_size"] for row in report["by_size"]] == [1]
    scores = json.loads(cli("score", source, source, "--structure", name, "--json").stdout)
    assert scores.pop("count") == len(values) and set(scores.values()) == {1}


def test_extend_and_verify(cli, save, source, stored, tmp_path):
    more = save("more" + source.suffix, source.read_text().replace("met", "saw"))
    ctpr.Store(stored).codec.save(saved := tmp_path / "codec.json")
    assert "saw" in cli("encode", more, "--codec", saved, "-o", tmp_path / "b", status=2).stderr
    cli("encode", more, "--codec", saved, "--extend", "--verify", "-o", tmp_path / "b")
    kinds = ctpr.Store(tmp_path / "b").codec.vocabulary.kinds
    assert any({"met", "saw"} <= labels.keys() for labels in kinds.values())


def test_show_query_and_similar(cli, codec, stored, values):
    assert "met" in cli("show", stored, 1).stdout
    [at] = [at for at, label in codec.structure.place(values[1]) if label == "met"]
    assert cli("query", stored, 1, repr(at)).stdout.startswith("met\t")
    assert len(cli("similar", stored, 1, "-k", 3).stdout.splitlines()) >= 4


@pytest.mark.slow
def test_each_bad_tensor_gets_a_record(cli, save, source, stored, values):
    tensors = np.load(stored)
    tensors[:8] += (
        np.random.default_rng(0).normal(size=(8, 24, 96)) * np.arange(8)[:, None, None] / 20
    )
    tensors[0] = 0
    np.save(stored, tensors)
    written = cli("decode", stored, "--effort", 0.05, status=1).stdout
    assert len(list(ctpr.read(save("back" + source.suffix, written)))) == len(values)


@pytest.mark.parametrize("name", ["spans", "arcs"])
def test_a_guess_with_no_value_gets_a_placeholder(codec):
    format = registry.resolve("format", codec.structure.format)
    value, note = Substitutes(codec, format).choose(Result(None, False, 1.0, []))
    assert note == "a placeholder" and can_write(format, value)


@pytest.mark.parametrize("name", ["spans", "arcs"])
def test_decode_takes_words(cli, save, stored, values):
    words = save("words.txt", "Ed saw Flo\n" * len(values))
    written = cli("decode", stored, "--words", words, status=1).stdout
    assert written.count("Flo") == len(values) and "met" not in written


@pytest.mark.slow
@pytest.mark.parametrize("name", ["arcs"])
def test_workers(cli, name, source, tmp_path):
    cli("encode", source, "--structure", name, *SMALL, "-o", tmp_path / "s", "--workers", 2)
    assert cli("decode", tmp_path / "s", "--workers", 2).stdout == source.read_text()


def test_too_small_a_shape_is_refused(cli, name, source, tmp_path):
    small = ["--structure", name, "--filler-dim", 4, "--role-dim", 8, "-o", tmp_path / "s"]
    assert "does not come back" in cli("encode", source, *small, "--effort", 0.05, status=2).stderr


def test_another_decoder_is_refused_by_name(cli, name, stored):
    told = cli("decode", stored, "--decoder", "soft", status=2).stderr
    assert "soft" in told and name in told


@pytest.mark.slow
def test_the_plan_holds(cli, name, source):
    options = cli("plan", source, "--structure", name).stdout.splitlines()[0]
    assert "--binder scrambled" in options
    cli("roundtrip", source, *options.split())


@pytest.mark.slow
def test_ablate_takes_the_structures_binder(cli, name, source, tmp_path):
    pytest.importorskip("matplotlib")
    few = ["--salts", 1, "--sample", 4, "--json", "-o", tmp_path]
    [row] = json.loads(cli("ablate", source, "--structure", name, *few).stdout)
    assert (row["binder"], row["exact"]) == ("scrambled", 1)


def test_probe(values, codec):
    embeddings = codec.encode_batch(values).reshape(len(values), -1)[:, :8]
    small = {"filler_dim": 2, "role_dim": 2, "seeds": 2}
    [row] = experiments.probe(values, embeddings, structure=codec.structure, **small).rows
    assert row.labeler == codec.structure.labeler and np.isfinite(row.r2.value)


def test_the_vectorizer(name, values):
    pytest.importorskip("sklearn")
    from ctpr.sklearn import TensorVectorizer

    vectorizer = pickle.loads(pickle.dumps(TensorVectorizer(name, 24, 96).fit(values[:3])))
    assert vectorizer.codec_.scheme.binder.name == "scrambled"
    rows = vectorizer.transform(values)  # with labels that it has not seen
    assert np.array_equal(rows, TensorVectorizer(name, 24, 96).fit_transform(values))
    back = vectorizer.inverse_transform(rows[:3])
    assert all(map(vectorizer.codec_.structure.equal, back, values))


def test_tpr(name, codec, values):
    torch = pytest.importorskip("torch")
    from ctpr.torch import TPR

    tpr = TPR(codec)
    batch, tensors = tpr.batch(values), tpr(values)
    assert np.allclose(tensors, codec.encode_batch(values), atol=1e-5)
    assert (tpr.logits(tensors, batch).argmax(-1) == batch.symbols)[batch.mask].all()
    assert tpr.loss(tensors, values) < 0.1 < tpr.loss(torch.zeros_like(tensors), values)
    for call in (lambda: tpr.shift(0, 1), lambda: tpr.join("met", tensors[:2])):
        with pytest.raises(StructureError, match=f"{name} is addressed"):
            call()


def test_a_notebook_says_where_a_doubtful_label_stands():
    codec = ctpr.Codec.fit(VALUES, Entities(), 24, 96)
    tensor = 0.6 * codec.encode(VALUES[-1]) + 0.4 * codec.encode((VALUES[-1][0], {(0, 2): "LOC"}))
    assert "(0, 3): ORG</mark>" in codec.decode(tensor)._repr_html_()


class Worded(Entities):
    def word_position(self, index):
        return index


class Short(Entities):
    def candidates(self, placed):
        return [at for at in super().candidates(placed) if at != (0, 2)]


class Numpy(Entities):
    def place(self, value):
        return [*zip(np.arange(len(value[0])), value[0], strict=True), *value[1].items()]

    def candidates(self, placed):
        return super().candidates({at if isinstance(at, tuple) else int(at) for at in placed})

    def assemble(self, placed):
        return super().assemble(
            {at if isinstance(at, tuple) else int(at): placed[at] for at in placed}
        )


class Ordered(Entities):
    def assemble(self, placed):
        return [placed[at] for at in placed if isinstance(at, int)], super().assemble(placed)[1]


class Trusting(Entities):
    def candidates(self, placed):
        self.words = [placed[at] for at in range(sum(isinstance(at, int) for at in placed))]
        return super().candidates(placed)


class OffByOne(Worded):
    def anchors(self, position):
        return position if isinstance(position, tuple) else ()


class Silent(Worded):
    def choose(self, readings):
        return {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("structure", "law"),
    [
        (Short, r"(?s)reaches every binding.*\(0, 2\) is never offered"),
        (Numpy, "the same repr"),
        (Ordered, "the order of `placed`"),
        (Trusting, "gaps and wrong labels"),
        (OffByOne, "anchors"),
        (Silent, "keeps the given words"),
    ],
)
def test_the_check_catches(structure, law):
    with pytest.raises(testing.LawError, match=law):
        testing.check_structure(structure(), entities())


class Sums:
    name = "sums"

    def label(self, position):
        return str(np.sum(position))


@pytest.mark.slow
def test_the_checks_take_an_outside_structure():
    testing.check_structure(Entities(), entities())
    testing.check_role_scheme("hashed", Entities())
    with pytest.raises(PluginError, match="orthogonal"):
        testing.check_role_scheme("orthogonal", Entities())
    with pytest.raises(testing.LawError, match="different role names"):
        testing.check_labeler(Sums(), Entities())
