"""Times the decoders on what a network predicts when nothing makes its output look like a tree."""

import random
import time

import ctpr

SHAPE, BINDINGS_A_WORD, HELD_OUT = (32, 128), 3, 200


def compare(treebank, steps):
    trees = ctpr.read(treebank, "ptb:strip_traces:strip_function_tags:tags_as_words")
    trees = [tree for tree in trees if 4 <= len(tree.words()) <= 12]
    random.Random(2).shuffle(trees)
    gold, training = trees[:HELD_OUT], trees[HELD_OUT:]
    codec = ctpr.Codec.fit(training, "tree", *SHAPE)
    outputs, seconds = trained_outputs(codec, training, gold, steps), {}
    codec.decode(outputs[0])
    for decoder in ("feedback", "prediction", "auto"):
        start = time.process_time()
        results = codec.decode_batch(outputs, decoder)
        seconds[decoder] = time.process_time() - start
        print(
            f"  {decoder}: bracket F1 {ctpr.score(gold, results)['bracket_f1']:.3f}, "
            f"{1000 * seconds[decoder] / len(gold):.1f} ms a tree, "
            f"{seconds[decoder] / seconds['feedback']:.1f}× feedback"
        )


def trained_outputs(codec, training, held_out, steps):
    """A BiLSTM over tags gives each word a few fillers and roles, and learns by cross-entropy."""
    import torch
    from torch import nn

    from ctpr.torch import TPR

    torch.manual_seed(0)
    tpr, chance, by_length = TPR(codec), random.Random(0), {}
    numbers = {label: number for number, label in enumerate(codec.vocabulary.labels, 1)}
    embed, lstm = nn.Embedding(len(numbers) + 1, 48), nn.LSTM(48, 96, bidirectional=True)
    linear = nn.Linear(192, BINDINGS_A_WORD * sum(SHAPE))

    def network(trees):
        tags = torch.tensor([[numbers.get(tag, 0) for tag in tree.words()] for tree in trees])
        states = lstm(embed(tags.T))[0].transpose(0, 1)
        return tpr.bind(*linear(states).reshape(len(trees), -1, sum(SHAPE)).split(SHAPE, dim=-1))

    for tree in training:
        by_length.setdefault(len(tree.words()), []).append(tree)
    optimiser = torch.optim.Adam(nn.ModuleList([embed, lstm, linear]).parameters(), 0.003)
    for _ in range(steps):
        batch = chance.choices(by_length[len(chance.choice(training).words())], k=32)
        optimiser.zero_grad()
        tpr.loss(network(batch), batch).backward()
        optimiser.step()
    return torch.cat([network([tree]) for tree in held_out]).detach().numpy()
