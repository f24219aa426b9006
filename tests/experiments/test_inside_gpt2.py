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

    def __init__(self):
        super().__init__()
        self.maps = torch.randn(6, WIDTH, WIDTH) / WIDTH**0.5

    def forward(self, states):
        return states + torch.einsum("bti,tij->btj", states, self.maps[: states.shape[1]]).cumsum(1)


class Tiny(torch.nn.Module):
    """What the example uses of transformers' GPT2Model, which takes many seconds to import."""

    def __init__(self):
        super().__init__()
        self.wte, self.h = torch.nn.Embedding(len(WORDS), WIDTH), [Block(), Block()]

    def forward(self, tokens, output_hidden_states=False):
        layers = [self.wte(tokens)]
        for block in self.h:
            layers.append(block(layers[-1]))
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
