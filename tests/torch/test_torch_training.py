"""TPR as a network's output layer: its loss, its number types and its saved state."""

import io
import pickle

import numpy as np
import pytest

import ctpr
from ctpr.components.binders import Scrambled
from ctpr.errors import TensorError, VocabularyError

torch = pytest.importorskip("torch")

from ctpr.torch import TPR, Batch, entropy  # noqa: E402

BINDERS = ["tensor", "scrambled"]
VALUES = [["a", "b", "c", "a"], ["c"], ["b", "b"]]


def module_of(values=VALUES, binder="tensor", learnable=False, shape=(24, 32), **options):
    return TPR(ctpr.Codec.fit(values, "sequence", *shape, binder=binder, **options), learnable)


def noise(module, count=3, dtype=torch.float32):
    random = torch.Generator().manual_seed(0)
    return torch.randn(count, *module.codec.shape, generator=random).to(dtype).requires_grad_()


@pytest.mark.parametrize("options", [{}, {"binder": "scrambled"}, {"open_vocabulary": True}])
def test_logits_have_a_column_for_each_symbol_number(trees, options):
    known = trees[:6] if "open_vocabulary" in options else trees
    module = TPR(ctpr.Codec.fit(known, role_dim=600, **options))  # room for a single unbinding
    batch = module.batch(trees)
    logits = module.logits(module(batch), batch)
    assert torch.equal(logits.argmax(-1)[batch.mask], batch.symbols[batch.mask])
    assert not logits[~batch.mask].any()
    some = module.logits(module(batch), batch.roles, among=module.seen_symbols, scale=5)
    torch.testing.assert_close(2 * some, logits[..., module.seen_symbols], atol=1e-4, rtol=0)


@pytest.mark.parametrize("scores_at_once", [2**22, 10])
@pytest.mark.parametrize("binder", BINDERS)
def test_the_loss_is_the_cross_entropy_of_the_logits(binder, scores_at_once, monkeypatch):
    monkeypatch.setattr(entropy, "_SCORES_AT_ONCE", scores_at_once)
    module = module_of(binder=binder, learnable=True).double()
    batch, outputs = module.batch(VALUES), noise(module, dtype=torch.float64)
    logits = module.logits(outputs, batch, scale=2)
    unseen = ~torch.isin(torch.arange(logits.shape[-1]), module.seen_symbols)
    logits = logits.masked_fill(unseen, -torch.inf)
    expected = torch.nn.functional.cross_entropy(logits[batch.mask], batch.symbols[batch.mask])
    found, inputs = module.loss(outputs, VALUES, scale=2), (outputs, module.label_vectors)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        torch.autograd.grad(found, inputs), torch.autograd.grad(expected, inputs)
    )


def test_a_symbol_that_fit_never_saw_joins_the_rivals():
    module = module_of([["a", "b"]])
    loss = module.loss(torch.zeros(1, *module.codec.shape), [["a"]])
    assert float(loss) == pytest.approx(np.log(len(module.seen_symbols) + 1))


def test_a_large_vocabulary_keeps_no_scores_for_the_backward_pass(monkeypatch):
    monkeypatch.setattr(entropy, "_SCORES_AT_ONCE", 10_000)
    values = np.arange(1000).astype(str).reshape(50, 20).tolist()
    module, kept = module_of(values, shape=(4, 4)), {}

    def keep(tensor):
        kept[tensor.data_ptr()] = tensor.numel()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        module.loss(noise(module, 50), values)
    assert 0 < sum(kept.values()) < 1000 * 1000 / 10


def test_no_chunk_of_a_large_batch_leaves_a_node_in_the_graph(monkeypatch):
    """Such nodes pin the freed scores' memory, which then grows with the batch."""
    monkeypatch.setattr(entropy, "_SCORES_AT_ONCE", 10)
    module = module_of(learnable=True)

    def nodes(copies):
        met, waiting = set(), [module.loss(noise(module, 3 * copies), VALUES * copies).grad_fn]
        for node in waiting:
            if node is not None and node not in met:
                met.add(node)
                waiting += [earlier for earlier, _ in node.next_functions]
        return len(met)

    assert nodes(10) == nodes(1)


def test_a_loss_in_chunks_has_second_derivatives(monkeypatch):
    monkeypatch.setattr(entropy, "_SCORES_AT_ONCE", 8)
    random = torch.Generator().manual_seed(0)
    inputs = torch.randn(3, 4, 2, generator=random, dtype=torch.float64).requires_grad_()
    listed, mask = torch.tensor([[True, False, True, True], [True, True, False, True]])
    assert torch.autograd.gradgradcheck(
        lambda each: entropy.mean_cross_entropy(*each, listed, mask), inputs
    )


@pytest.mark.parametrize("transform", ["grad", "jacrev", "vmap of grad"])
def test_a_loss_in_chunks_works_under_torch_func(transform, monkeypatch):
    module = module_of(learnable=True).double()
    module.forward = module.loss
    batch, outputs = module.batch(VALUES), noise(module, dtype=torch.float64).detach()

    def loss(outputs, vectors):
        return torch.func.functional_call(module, {"label_vectors": vectors}, (outputs, batch))

    derive = (torch.func.jacrev if transform == "jacrev" else torch.func.grad)(loss, (0, 1))
    if transform == "vmap of grad":
        derive, outputs = torch.func.vmap(derive, (0, None)), torch.stack([outputs, -outputs])
    expected = derive(outputs, module.label_vectors.detach())
    monkeypatch.setattr(entropy, "_SCORES_AT_ONCE", 10)
    torch.testing.assert_close(derive(outputs, module.label_vectors.detach()), expected)


def test_descending_the_loss_gives_tensors_that_decode():
    module = module_of()
    outputs = torch.zeros(3, *module.codec.shape, requires_grad=True)
    for _ in range(30):
        outputs = outputs - torch.autograd.grad(module.loss(outputs, VALUES), outputs)[0]
    assert [each.value for each in module.codec.decode_batch(outputs, "breadth-first")] == VALUES


@pytest.mark.parametrize("shape", [(1, 24, 32), (24, 32), (3, 32, 24), (3, 768)])
def test_outputs_of_the_wrong_shape_are_refused(shape):
    with pytest.raises(TensorError, match="shape"):
        module_of().loss(torch.zeros(shape), VALUES)


@pytest.mark.parametrize("binder", BINDERS)
@pytest.mark.parametrize("own", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("given", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("autocast", [False, True])
def test_number_types_mix(binder, own, given, autocast):
    module = module_of(binder=binder, learnable=True)
    batch, outputs = module.batch(VALUES), noise(module, dtype=given)
    expected = module.loss(outputs.float(), batch)
    module.to(own)
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        loss, logits = module.loss(outputs, batch), module.logits(module(batch).to(given), batch)
    loss.backward()
    assert loss.dtype in (torch.float32, torch.float64)
    assert loss.item() == pytest.approx(expected.item(), rel=0.02)
    assert torch.equal(logits.argmax(-1)[batch.mask], batch.symbols[batch.mask])
    for gradient in (outputs.grad, module.label_vectors.grad):
        assert gradient.isfinite().all() and gradient.any()


@pytest.mark.parametrize("binder", BINDERS)
def test_it_runs_on_a_device_that_numpy_cannot_read(binder):
    module = module_of(binder=binder, learnable=True)
    batch = module.batch(VALUES).to("meta")
    assert isinstance(batch, Batch) and all(each.is_meta for each in batch)
    outputs = module.to("meta")(batch)
    (module.loss(outputs, batch) + module.logits(outputs, batch).sum()).backward()
    assert module.label_vectors.grad.is_meta


@pytest.mark.parametrize("binder", BINDERS)
def test_gradients_reach_the_roles(binder):
    module = module_of(binder=binder, shape=(3, 4)).double()
    batch = module.batch(VALUES[:1])
    fillers = module.fillers(batch.symbols)
    assert torch.autograd.gradcheck(
        lambda roles: module.unbind(module.bind(fillers, roles), roles),
        batch.roles.requires_grad_(),
    )


def test_a_subclass_keeps_its_own_numpy_factors():
    class Reversed(Scrambled):
        name = "reversed"

        def factors(self, roles, role_dim):
            signs, axes = super().factors(roles, role_dim)
            return np.flip(signs, axis=1), axes

    module = module_of(binder=Reversed())
    np.testing.assert_allclose(module(VALUES), module.codec.encode_batch(VALUES), atol=1e-5)
    assert module.loss(module(VALUES), VALUES) < 0.1


@pytest.mark.parametrize("wrap", [lambda module: module, torch.nn.Sequential])
@pytest.mark.parametrize("labels", [["a", "b", "z"], ["a"]])
@pytest.mark.parametrize("strict", [True, False])
def test_the_state_of_another_vocabulary_is_refused(wrap, labels, strict):
    module = module_of()
    before = module.label_vectors.clone()
    with pytest.raises(VocabularyError, match="another vocabulary") as caught:
        wrap(module).load_state_dict(wrap(module_of([labels])).state_dict(), strict)
    assert isinstance(caught.value, RuntimeError)
    assert torch.equal(module.label_vectors, before)


def test_a_state_loads_with_or_without_its_digest():
    trained, file = module_of(learnable=True).bfloat16(), io.BytesIO()
    torch.nn.init.normal_(trained.label_vectors)
    torch.save(trained.state_dict(), file)
    file.seek(0)
    released = {"label_vectors": trained.label_vectors.detach()}
    for state in (torch.load(file, weights_only=True), released):
        module = pickle.loads(pickle.dumps(module_of([["c", "b", "a"]])))
        module.load_state_dict(state)
        assert torch.equal(module.label_vectors, trained.label_vectors.float())
    assert list(released) == ["label_vectors"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_vectors_may_be_the_rows_of_an_embedding(dtype):
    weight = torch.nn.Embedding(3, 24).to(dtype).weight
    rows = dict(zip("abc", weight, strict=True))
    for codec in (
        ctpr.Codec.fit(VALUES, "sequence", vectors=rows),
        module_of([["a"]]).codec.extend(VALUES, vectors=rows),
        module_of().codec.with_vectors(rows),
    ):
        row = weight[1].detach().float()
        np.testing.assert_allclose(codec.filler("b"), row / row.norm(), atol=1e-6)


def test_rows_without_labels_are_refused():
    embedding = torch.nn.Embedding(3, 24)
    for vectors in (embedding, embedding.weight, np.ones((3, 24)), [[1.0] * 24] * 3):
        with pytest.raises(VocabularyError, match=r"dict\(zip"):
            module_of().codec.with_vectors(vectors)
