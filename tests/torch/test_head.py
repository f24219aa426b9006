"""Head, the output layer for addressed structures, and the example that is built on it."""

import copy
import doctest
import importlib.util
import io
import re
import sys
from itertools import combinations

import numpy as np
import pytest

import ctpr
from ctpr.errors import LimitError, PluginError, StructureError, TensorError, VocabularyError
from ctpr.kit import AddressedStructure, limits

torch = pytest.importorskip("torch")

from ctpr.torch import TPR, Head, Moves  # noqa: E402

WIDTH = 32
SENTENCES = [
    "Rain/NOUN/2/nsubj fell/VERB/0/root",
    "The/DET/2/det ferry/NOUN/3/nsubj leaves/VERB/0/root at/ADP/5/case dawn/NOUN/3/obl",
    "Go/VERB/0/root",
    "She/PRON/2/nsubj mends/VERB/0/root old/ADJ/4/amod nets/NOUN/2/obj",
]
CONLLU = "".join(
    "".join(
        "{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n".format(number, *token.split("/"))
        for number, token in enumerate(sentence.split(), 1)
    )
    + "\n"
    for sentence in SENTENCES
)
ENTITIES = [
    (["Ada", "met", "Alan", "Turing"], {(0, 1): "PER", (2, 4): "PER"}),
    (["New", "York", "University", "opened"], {(0, 2): "LOC", (0, 3): "ORG"}),
    (["Nothing", "here"], {}),
]
INTENTS = [
    (["Fly", "Oslo", "Rome"], {"intent": "book", (1, 2): "CITY", (0, 1, 2): "TRIP"}),
    (["Rain", "in", "New", "York"], {"intent": "weather", (2, 4): "CITY"}),
    (["Hello"], {}),
]
TEXTS = [["Tea", "for", "2.75"], ["Two", "cakes", "for", "Ada"], ["Nothing"]]
RECORDS = [
    {"item": "tea", "price": 2.75},
    {"item": "cake", "sizes": ["small", "large"], "buyer": {"name": "Ada", "member": True}},
    {},
]


class Entities(AddressedStructure):
    name = "entities"

    def place(self, value):
        words, names = value
        return [*enumerate(words), *names.items()]

    def candidates(self, placed):
        count = sum(isinstance(position, int) for position in placed)
        # It looks one word ahead, which Head must not follow into the next sentence.
        return [*range(count + 1), *combinations(range(count + 2), 2)]

    def assemble(self, placed):
        words = [placed[i] for i in sorted(p for p in placed if isinstance(p, int))]
        return words, {p: name for p, name in placed.items() if isinstance(p, tuple)}

    def kind(self, position):
        return "word" if isinstance(position, int) else "entity"

    def word_position(self, index):
        return index

    def anchors(self, position):
        return () if isinstance(position, int) else (position[0], position[1] - 1)


class Intents(Entities):
    """An intent has no anchor, and a route has three."""

    name = "intents"

    def candidates(self, placed):
        return [*super().candidates(placed), "intent", (0, 1, 2), (0, 2, 1)]

    def assemble(self, placed):
        words, _ = super().assemble(placed)
        return words, {at: label for at, label in placed.items() if not isinstance(at, int)}

    def kind(self, position):
        if position == "intent":
            return position
        return "route" if position in ((0, 1, 2), (0, 2, 1)) else super().kind(position)

    def anchors(self, position):
        kind = self.kind(position)
        return (
            () if kind == "intent" else position if kind == "route" else super().anchors(position)
        )


class Task:
    """Some values, a head for them, and random states in place of an encoder's."""

    def __init__(self, values, words, structure, shape=(48, 192), **options):
        torch.manual_seed(0)
        self.values, self.words = values, words
        self.codec = ctpr.Codec.fit(values, structure, *shape, **options)
        self.head = Head(self.codec, WIDTH, hidden=48)
        self.states = torch.randn(len(values), max(map(len, words)), WIDTH)

    def trained(self):
        optimiser = torch.optim.Adam(self.head.parameters(), 0.02)
        for _ in range(50):
            optimiser.zero_grad()
            self.head(self.states, self.words, self.values).backward()
            optimiser.step()
        return self

    def tensors(self):
        return self.head(self.states, self.words)

    def decoded(self, tensors):
        words = self.words if self.codec.structure.has_words else None
        return self.codec.decode_batch(tensors, words=words)

    def are_right(self, results):
        pairs = zip(results, self.values, strict=True)
        return all(self.codec.structure.equal(result.value, value) for result, value in pairs)


def entities(structure=None, **options):
    return Task(ENTITIES, [words for words, _ in ENTITIES], structure or Entities(), **options)


@pytest.fixture(scope="module")
def conllu(tmp_path_factory):
    path = tmp_path_factory.mktemp("head") / "parses.conllu"
    path.write_text(CONLLU, encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def spans(trees):
    return Task(trees[:6], [tree.words() for tree in trees[:6]], "spans").trained()


@pytest.fixture(scope="module")
def arcs(conllu):
    parses = list(ctpr.read(conllu))
    return Task(parses, [[token["form"] for token in each] for each in parses], "arcs").trained()


@pytest.fixture(scope="module")
def outside():
    return entities().trained()


@pytest.fixture(scope="module")
def records():
    return Task(RECORDS, TEXTS, "record").trained()


@pytest.fixture(scope="module")
def intents():
    return Task(INTENTS, [words for words, _ in INTENTS], Intents()).trained()


@pytest.fixture(params=["spans", "arcs", "outside", "records", "intents"])
def task(request):
    return request.getfixturevalue(request.param)


def test_what_is_learned_decodes_with_the_words_and_without(task):
    tensors = task.tensors()
    assert task.are_right(task.decoded(tensors))
    assert task.are_right(task.codec.decode_batch(tensors))


def test_a_sure_head_gives_the_encoding(task):
    errors = task.tensors().detach().numpy() - task.codec.encode_batch(task.values)
    assert np.linalg.norm(errors, axis=(1, 2)).max() < 0.3  # one wrong binding would add 1


def test_an_untrained_head_gives_none_of_it(task):
    fresh = Head(task.codec, WIDTH)
    assert fresh.loss(task.states, task.values) > 20 * task.head(
        task.states, task.words, task.values
    )
    results = task.decoded(fresh(task.states, task.words))
    assert not task.are_right(results)


@pytest.mark.parametrize("options", [{"binder": "tensor"}, {"open_vocabulary": True}])
def test_other_codecs(options):
    task = entities(**options).trained()
    assert task.are_right(task.codec.decode_batch(task.tensors(), words=task.words))


def test_the_tensors_gradient_is_the_true_one():
    task = entities(shape=(8, 16))
    head, states = task.head.double(), task.states.double().requires_grad_()
    assert torch.autograd.gradcheck(lambda each: head(each, task.words), states, fast_mode=True)
    task.tensors().square().sum().backward()
    assert all(parameter.grad.any() for parameter in head.parameters())


def test_padding_and_the_rest_of_the_batch_are_ignored(task):
    padded = torch.nn.functional.pad(task.states, (0, 0, 0, 3))
    for row, words in zip(padded, task.words, strict=True):
        row[len(words) :] = torch.nan
    padded.requires_grad_()
    head = Head(task.codec, WIDTH)
    alone = [
        head(states[None, : len(words)], [words])
        for states, words in zip(task.states, task.words, strict=True)
    ]
    torch.testing.assert_close(head(padded, task.words), torch.cat(alone))
    loss = head(padded, task.words, task.values)
    torch.testing.assert_close(loss, head.loss(task.states, task.values, task.words))
    loss.backward()
    assert not padded.grad[padded.isnan()].any()
    assert padded.grad[:, 0].any(dim=-1).all()


def test_words_that_the_codec_lacks(spans):
    words = [[f"{word}-новое" for word in each] for each in spans.words]
    results = spans.codec.decode_batch(spans.head(spans.states, words), words=words)
    assert [result.value.words() for result in results] == words
    for result, tree in zip(results, spans.values, strict=True):
        brackets = {pair for pair in spans.codec.structure.flatten(tree) if type(pair[1]) is tuple}
        assert brackets == {pair for pair in result.symbols if type(pair[1]) is tuple}


def test_the_loss_takes_new_words_and_labels(outside):
    def loss(names):
        return outside.head.loss(outside.states[:1], [(["a", "b", "c", "d"], names)])

    assert loss({(0, 1): "NEW", (2, 4): "PER"}) <= loss(ENTITIES[0][1]) < 0.1
    assert loss({(0, 1): "PER", (2, 4): "PER", (1, 2): "NEW"}) > 0.5


def test_the_chances_of_a_group_add_up_to_one():
    class OneAtEachStart(Entities):
        def group(self, position):
            return position[0]

    def total(structure):
        """With one label, the tensor is a sum of known bindings, so solve for their weights."""
        words, places = ["a", "b", "c"], list(combinations(range(4), 2))
        task = Task([(words, {(0, 1): "X"})] * 2, [words] * 2, structure)
        bare = task.codec.encode((words, {}))
        parts = [(task.codec.encode((words, {place: "X"})) - bare).ravel() for place in places]
        predicted = (task.tensors()[1].detach().numpy() - bare).ravel()
        chances = np.linalg.lstsq(np.transpose(parts), predicted)[0]
        return np.bincount([start for start, _ in places], chances)

    np.testing.assert_allclose(total(OneAtEachStart()), 1, atol=0.005)
    assert total(Entities()).max() < 0.5


def test_two_words_match_through_their_product():
    """Only the factors have weights, so the label depends on whether two states are alike."""
    signs = [(1.0, 1.0), (1.0, -1.0), (-1.0, 1.0), (-1.0, -1.0)]
    values = [(["a", "b"], {(0, 2): "SAME" if a == b else "OTHER"}) for a, b in signs]
    head = Head(ctpr.Codec.fit(values, Entities(), 8, 8), 1, hidden=1)
    for weight in head.parameters():
        torch.nn.init.zeros_(weight)
    with torch.no_grad():
        head.first.weight[1] = head.second.weight[1] = 1
        head.label.weight[:, 0] = torch.tensor([-10.0, 10.0])
    states = torch.tensor(signs)[..., None]
    losses = [head.loss(state[None], values[:1]).item() for state in states]
    assert losses[0] == losses[3] and losses[1] == losses[2]
    assert abs(losses[0] - losses[1]) > 0.3


@pytest.mark.parametrize("layer", [Head, TPR, Moves])
def test_the_example_in_the_docstring(layer):
    failed, tried = doctest.testmod(sys.modules[layer.__module__])
    assert tried and not failed


def test_an_empty_batch_and_an_empty_sentence(outside):
    assert outside.head(outside.states[:0], []).shape == (0, 48, 192)
    assert not outside.head(outside.states[:1], [[]]).any()
    outside.head.loss(outside.states[:1], [([], {})]).backward()


def test_a_nan_in_a_state_shows_in_its_own_tensor(task):
    states = task.states.clone()
    states[0, 0, 0] = torch.nan
    spoilt = task.head(states, task.words).isnan().any(dim=(1, 2))
    assert spoilt[0] and not spoilt[1:].any()


def test_low_precision(task):
    with torch.autocast("cpu", torch.bfloat16):
        mixed, loss = task.tensors(), task.head.loss(task.states, task.values)
    low = copy.deepcopy(task.head).bfloat16()(task.states, task.words)
    assert mixed.dtype == low.dtype == loss.dtype == torch.float32
    for tensors in (mixed, low):
        assert task.are_right(task.decoded(tensors))


@pytest.mark.parametrize("shape", [(4, WIDTH), (2, 4, WIDTH), (3, 3, WIDTH), (3, 4, WIDTH + 1)])
def test_states_of_the_wrong_shape(outside, shape):
    for call, other in [(outside.head, outside.words), (outside.head.loss, ENTITIES)]:
        with pytest.raises(TensorError, match=rf"\(3, 4 or more, {WIDTH}\)"):
            call(torch.zeros(shape), other)


@pytest.mark.parametrize("sentence", ["Rain fell", [101, 102], None, 7, torch.tensor([1, 2])])
def test_a_sentence_that_is_no_list_of_strings(spans, sentence):
    with pytest.raises(StructureError, match="list of strings"):
        spans.head(spans.states[:1], [sentence])


def test_a_foreign_value_and_too_many_words(spans):
    with pytest.raises(StructureError):
        spans.head.loss(spans.states[:1], [7])
    count = limits.MAX_WORDS + 1
    with pytest.raises(LimitError, match="words"):
        spans.head(torch.zeros(1, count, WIDTH), [["a"] * count])


def test_structures_that_head_cannot_predict(codec):
    class FromTheEnd(Entities):
        def anchors(self, position):
            return (-1,)

    with pytest.raises(PluginError, match="tree is not one"):
        Head(codec, WIDTH)
    with pytest.raises(PluginError, match="indices of words"):
        entities(FromTheEnd()).tensors()
    with pytest.raises(PluginError, match="nothing to predict"):
        Head(ctpr.Codec.fit(ENTITIES[2:], Entities(), 16, 32), WIDTH)


@pytest.mark.slow
def test_a_set_is_learned_though_most_of_its_buckets_are_empty():
    values = [{"tea", 5}, {"cake"}, set()]
    task = Task(values, TEXTS, "set").trained()
    tensors = task.tensors().detach()
    assert [result.value for result in task.decoded(tensors[:2])] == values[:2]
    assert [result.value for result in task.decoded(tensors[2:])] == [set()]


def test_without_words_all_the_states_count(records):
    everything = [["any"] * records.states.shape[1]] * len(RECORDS)
    loss = records.head.loss(records.states, RECORDS)
    assert loss == records.head(records.states, everything, RECORDS)
    assert loss != records.head(records.states, TEXTS, RECORDS)


def test_the_order_of_later_anchors_counts():
    class Turned(Intents):
        def candidates(self, placed):
            return [*super().candidates(placed), (0, 1, 2, 3), (0, 1, 3, 2)]

        def kind(self, position):
            return "route" if position in ((0, 1, 2, 3), (0, 1, 3, 2)) else super().kind(position)

    words = list("abcd")
    task = Task([(words, {(0, 1, 2, 3): "TRIP"})], [words], Turned()).trained()
    assert task.are_right(task.decoded(task.tensors()))


def test_a_label_is_predicted_only_where_the_structure_may_hold_it():
    class NamesAreShort(Entities):
        def may_hold(self, position, label):
            return position[1] - position[0] == {"PER": 1, "LOC": 2}[label]

    words, names = list("abc"), {(0, 1): "PER", (1, 3): "LOC"}
    task = Task([(words, names)], [words], NamesAreShort())
    torch.nn.init.constant_(task.head.filled.bias, 30)
    everywhere = names | {(1, 2): "PER", (2, 3): "PER", (0, 2): "LOC"}
    expected = task.codec.encode((words, everywhere))
    np.testing.assert_allclose(task.tensors()[0].detach(), expected, atol=1e-5)


def test_a_binding_that_cannot_be_learned_is_refused(outside, records):
    def loss(task, value):
        return task.head.loss(task.states[:1], [value])

    with pytest.raises(PluginError, match=r"'PER' at \(1, 0\).*never offer"):
        loss(outside, (["a", "b"], {(1, 0): "PER"}))
    with pytest.raises(StructureError, match="anchored past the sentence's 2 words"):
        loss(outside, (["a", "b"], {(0, 3): "PER"}))
    with pytest.raises(VocabularyError, match="kind 'digit'"):
        loss(Task(RECORDS[1:], TEXTS[1:], "record"), {"item": 7})
    deep = "tea"
    for _ in range(16):
        deep = [deep]
    assert loss(records, deep[0]).isfinite()
    with pytest.raises(LimitError, match="16 rounds"):
        loss(records, deep)


def test_words_that_do_not_match_the_values(outside, records):
    with pytest.raises(StructureError, match="as many words"):
        outside.head(outside.states, outside.words[::-1], ENTITIES)
    with pytest.raises(StructureError, match="one sentence"):
        records.head(records.states, TEXTS, RECORDS[:2])


def test_chunks_give_the_same_loss_and_gradients(task, monkeypatch):
    head = Head(task.codec, WIDTH, hidden=8)

    def found():
        loss = head(task.states, task.words, task.values)
        return loss, torch.autograd.grad(loss, list(head.parameters()))

    whole = found()
    monkeypatch.setattr("ctpr.torch.head._MOST_KEPT", 5)
    monkeypatch.setattr("ctpr.torch.head._CHUNK", 23 * 8)
    torch.testing.assert_close(found(), whole)


def test_a_saved_state_loads_for_a_saved_codec_or_another_shape(spans, tmp_path):
    spans.codec.save(tmp_path / "codec.json")
    torch.save(spans.head.state_dict(), file := io.BytesIO())
    smaller = ctpr.Codec.fit(spans.values[::-1], "spans", 32, 128)
    for codec in (ctpr.Codec.load(tmp_path / "codec.json"), smaller):
        head = Head(codec, WIDTH, hidden=48)
        head.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        tensors = head(spans.states, spans.words)
        assert spans.are_right(codec.decode_batch(tensors, words=spans.words))


def test_the_state_for_other_labels_is_refused(outside):
    renamed = [(words, {at: name[::-1] for at, name in each.items()}) for words, each in ENTITIES]
    head = Head(ctpr.Codec.fit(renamed, Entities(), 48, 192), WIDTH, hidden=48)
    with pytest.raises(VocabularyError, match="other labels"):
        head.load_state_dict(outside.head.state_dict())


@pytest.fixture
def example(root, monkeypatch):
    spec = importlib.util.spec_from_file_location("parse", root / "examples/parse.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setattr(module, "WIDTH", 64)
    yield module
    torch.set_flush_denormal(False)


def test_the_example_on_the_sample_and_on_conllu(example, conllu, monkeypatch, capsys):
    def printed(*arguments):
        monkeypatch.setattr(sys, "argv", ["parse.py", *map(str, arguments)])
        example.main()
        return dict(re.findall(r"^(\w+): (.*)", capsys.readouterr().out, re.MULTILINE))

    assert printed("--steps", 2).keys() >= {"spans", "bracket_f1"}
    repeated = conllu.with_name("repeated.conllu")  # so that what is held out can be learned
    repeated.write_text(CONLLU * 5, encoding="utf-8")
    assert float(printed(repeated, "--steps", 80)["las"]) > 0.9


def test_the_example_holds_out_whole_files(example, tmp_path):
    for file in range(10):
        text = "".join(f"(S (NN file{file}) (CD {line}))\n" for line in range(3))
        (tmp_path / f"{file}.MRG").write_text(text, encoding="utf-8")
    structure, training, held_out = example.read_corpus(tmp_path, 60, 0.2)
    seen, unseen = ({tree.words()[0] for tree in each} for each in (training, held_out))
    assert (structure, len(seen), len(unseen), len(held_out)) == ("spans", 8, 2, 6)
    assert not seen & unseen
