"""Take GPT-2's states apart into fillers and roles, then substitute, edit and read them.

Needs `pip install transformers matplotlib`, and downloads GPT-2 small. Every score is on sentences
that no fit has seen. docs/probing.md has the results.
"""

import argparse
import random
from itertools import combinations, permutations, product
from pathlib import Path

import torch

from ctpr.experiments import decompose, probe

# Each is one token to GPT-2, as is each noun's plural, so sentences need no padding.
NOUNS = """actor artist author banker chef clerk dancer doctor driver editor farmer guard hunter
judge king lawyer manager mayor monk nurse officer owner pilot player poet priest professor queen
sailor scientist senator singer soldier student teacher tourist worker writer friend leader"""
VERBS = """attacked blamed called feared followed helped hired liked met praised saw thanked trusted
visited warned watched"""
# A value is the list of words in a template's blanks.
CLAUSE, PHRASE = "The {} {} the {}.", "The {} near the {}"
ROLES = {"structure": "sequence", "labeler": "from-left"}
BATCH = 100
PROBED = 400  # sentences: the probe makes four fits for each layer
READER_RIDGE = 1e-3  # of a coordinate's sum of squares: just enough to steady the solution


class Network:
    """GPT-2, as seen at the last token of a sentence."""

    def __init__(self, model, tokenize):
        self.model, self.tokenize = model.eval().requires_grad_(False), tokenize

    def states(self, template, values):
        """(layers, values, width), from the embedding, which is layer 0, to the last layer."""
        tokens, found = self.tokenize([template.format(*words) for words in values]), []
        for batch in tokens.split(BATCH):
            layers = self.model(batch, output_hidden_states=True).hidden_states
            found.append(torch.stack([states[:, -1] for states in layers]))
        return torch.cat(found, dim=1)

    def says_are(self, values, layer, change):
        """Whether "are" is likelier than "is" next, if `change` replaces one layer's state."""

        def hook(module, inputs, output):
            states = output[0] if isinstance(output, tuple) else output  # before transformers 5.3
            states[:, -1] = change(states[:, -1])

        tokens = self.tokenize([PHRASE.format(*words) for words in values])
        # `states` has the embeddings first, and the last block's output only after its norm.
        modules = [self.model.drop, *self.model.h[:-1], self.model.ln_f]
        with modules[layer].register_forward_hook(hook):
            final = self.model(tokens).last_hidden_state[:, -1]
        singular, plural = self.model.wte(self.tokenize([" is", " are"]))[:, 0]
        return final @ plural > final @ singular


def linear_reader(values, states):
    """Ridge regression from a state to the word in each blank. It knows nothing of ctpr."""
    blanks = [sorted(set(words)) for words in zip(*values, strict=True)]
    mean = states.mean(dim=0)
    inputs = (states - mean).double()
    gram = inputs.T @ inputs
    gram += READER_RIDGE * gram.diagonal().mean() * torch.eye(len(gram))
    solver = torch.linalg.solve(gram, inputs.T).float()
    weights = [
        solver @ torch.tensor([[float(value[at] == word) for word in words] for value in values])
        for at, words in enumerate(blanks)
    ]

    def read(states):
        best = torch.stack([((states - mean) @ each).argmax(dim=1) for each in weights], dim=1)
        return [[words[i] for words, i in zip(blanks, row, strict=True)] for row in best]

    return read


def share(found, wanted):
    return f"{sum(a == b for a, b in zip(found, wanted, strict=True)) / len(wanted):.1%}"


def clauses(network, nouns, verbs, count, layer, folder):
    """Who did what to whom, as the full stop's state holds it."""
    chance, values = random.Random(0), []
    # One order of each two nouns, so that no swapped sentence is among those fitted.
    for pair, verb in chance.sample(list(product(combinations(nouns, 2), verbs)), count):
        subject, target = chance.sample(pair, 2)
        values.append([subject, verb, target])
    layers, cut = network.states(CLAUSE, values), count * 4 // 5
    seen, unseen = values[:cut], values[cut:]
    states, real = layers[layer, :cut], layers[layer, cut:]

    fit, reader = decompose(seen, states, **ROLES), linear_reader(seen, states)
    swapped = [words[::-1] for words in unseen]
    print(f'"The S V the O." after layer {layer}: R² {fit.r2:.3f}. Of {len(unseen)} new sentences:')
    print("  the reader, on real states:", share(reader(real), unseen))
    print("  the reader, on the fit:", share(reader(fit.predict(unseen, like=real)), unseen))
    print("  the reader, after a swap:", share(reader(fit.edit(real, unseen, swapped)), swapped))
    print("  `read`, on real states:", share(fit.read(real), unseen))

    for penalty in ("l2", "l21"):
        fit = decompose(seen, states, withhold=0.2, penalty=penalty, **ROLES)
        withheld = {(int(role), word) for role, word in fit.withheld}
        novel = [words for words in unseen if withheld & set(enumerate(words))]
        right = share(reader(fit.predict(novel, like=real)), novel)
        print(f"  withheld pairs, {penalty}: R² {fit.withheld_r2:.3f}", end=", ")
        print(f"a table's {fit.table_r2:.3f}; the reader gets {right} of {len(novel)}")

    some, stack = values[:PROBED], layers[:, :PROBED]
    found = probe(some, stack, structure="sequence", labeler="bag,from-left", seeds=2)
    found.save(folder)
    print(f"  {folder / 'probe.png'} has the layers; shuffled rows get {found.shuffled.value:.3f}")


def agreement(network, nouns, count, edited_layers):
    """Whether GPT-2 itself heeds an edit."""
    chance = random.Random(0)
    values = [
        [noun + chance.choice(["", "s"]) for noun in pair]
        for pair in chance.sample(list(permutations(nouns, 2)), count)
    ]
    cut = count * 4 // 5
    seen, unseen = values[:cut], values[cut:]
    flipped = [[a + "s" if a in nouns else a[:-1], b] for a, b in unseen]
    layers = network.states(PHRASE, seen)

    def agrees(subjects, layer, change):
        said = network.says_are(unseen, layer, change).tolist()
        return share(said, [subject not in nouns for subject, _ in subjects])

    print(f'"The A near the B", then "is" or "are". Of {len(unseen)} new phrases, GPT-2 agrees')
    print("  with A, left alone:", agrees(unseen, 1, lambda real: real))
    for layer in edited_layers:
        fit = decompose(seen, layers[layer], **ROLES)
        kept = agrees(unseen, layer, lambda real, fit=fit: fit.predict(unseen, like=real))
        followed = agrees(flipped, layer, lambda real, fit=fit: fit.edit(real, unseen, flipped))
        print(f"  with A, given the fit after layer {layer}: {kept}")
        print(f"  with the other number, after an edit there: {followed}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("probe"), metavar="DIR")
    folder = parser.parse_args().output

    from transformers import AutoModel, AutoTokenizer

    name = "openai-community/gpt2"
    tokenizer = AutoTokenizer.from_pretrained(name)
    network = Network(
        AutoModel.from_pretrained(name, use_cache=False),
        lambda sentences: tokenizer(sentences, return_tensors="pt").input_ids,
    )
    clauses(network, NOUNS.split(), VERBS.split(), 1500, 6, folder)
    agreement(network, NOUNS.split(), 1000, [6, 11])


if __name__ == "__main__":
    main()
