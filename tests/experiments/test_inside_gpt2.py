import importlib.util
import re
from itertools import product
from types import SimpleNamespace

import pytest

from ctpr.experiments import decompose

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow

NOUNS, VERBS = [f"noun{letter}" for letter in "abcdefghijkl"], ["saw", "met", "hid"]
WORDS = [*NOUNS, *(f"{noun}s" for noun in NOUNS), *VERBS, "The", "the", "near", ".", "is", "are"]
WIDTH = 64


class Block(torch.nn.Module):
    """Adds a random map of each earlier token, by its place, so its states are exactly a TPR."""

    def __init__(self, in_tuple):
        super().__init__()
        self.maps, self.in_tuple = torch.randn(6, WIDTH, WIDTH) / WIDTH**0.5, in_tuple

    def forward(self, states):
        added = torch.einsum("bti,tij->btj", states, self.maps[: states.shape[1]]).cumsum(1)
        return (states + added,) if self.in_tuple else states + added


class Halved(torch.nn.Module):
    """Stands for the final norm, and keeps a TPR one."""

    def forward(self, states):
        return states / 2


class Tiny(torch.nn.Module):
    """What the example uses of transformers' GPT2Model, which takes many seconds to import."""

    def __init__(self, in_tuple=False):
        super().__init__()
        self.wte, self.h = torch.nn.Embedding(len(WORDS), WIDTH), [Block(in_tuple), Block(in_tuple)]
        self.drop, self.ln_f = torch.nn.Identity(), Halved()

    def forward(self, tokens, output_hidden_states=False):
        layers = [self.drop(self.wte(tokens))]
        for block in self.h:
            output = block(layers[-1])
            layers.append(output[0] if block.in_tuple else output)
        layers[-1] = self.ln_f(layers[-1])
        return SimpleNamespace(last_hidden_state=layers[-1], hidden_states=layers)


def tokenize(texts):
    return torch.tensor([list(map(WORDS.index, re.findall(r"\w+|\.", text))) for text in texts])


@pytest.fixture
def example(root):
    spec = importlib.util.spec_from_file_location("inside", root / "examples/inside_gpt2.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture
def network(example):
    torch.manual_seed(0)
    return example.Network(Tiny(), tokenize)


def test_a_linear_network_is_read_swapped_and_drawn(example, network, tmp_path, capsys):
    pytest.importorskip("matplotlib")
    example.clauses(network, NOUNS, VERBS, 198, 1, tmp_path)
    printed = capsys.readouterr().out
    assert re.findall(r": ([\d.]+)%$", printed, re.MULTILINE) == ["100.0"] * 4
    assert printed.count("withheld pairs") == 2
    assert (tmp_path / "probe.png").exists()


@pytest.mark.parametrize("in_tuple", [False, True])
@pytest.mark.parametrize("layer", range(3))
def test_the_state_that_is_replaced_is_that_of_the_layer(example, layer, in_tuple):
    network, values, met = example.Network(Tiny(in_tuple), tokenize), [NOUNS[:2], NOUNS[2:4]], []
    network.says_are(values, layer, lambda real: met.append(real.clone()) or real)
    assert torch.equal(met[0], network.states(example.PHRASE, values)[layer])


def test_an_edit_in_a_hook_does_what_the_other_words_would(example, network, capsys):
    values = list(map(list, product(NOUNS, NOUNS)))
    fit = decompose(values, network.states(example.PHRASE, values)[2], **example.ROLES)
    others = values[::-1]
    edited = network.says_are(values, 2, lambda real: fit.edit(real, values, others))
    before, wanted = (network.says_are(each, 2, lambda real: real) for each in (values, others))
    assert (edited == wanted).float().mean() > 0.98 > (before == wanted).float().mean() + 0.1

    example.agreement(network, NOUNS, 132, [2])
    alone, substituted, _ = re.findall(r"([\d.]+)%", capsys.readouterr().out)
    assert abs(float(alone) - float(substituted)) < 10
