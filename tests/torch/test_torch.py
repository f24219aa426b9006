import numpy as np
import pytest

import ctpr

torch = pytest.importorskip("torch")

from ctpr.torch import TPR, StoreDataset  # noqa: E402

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("options", [{}, {"binder": "scrambled"}, {"open_vocabulary": True}])
def test_agrees_with_numpy(trees, device, options):
    codec = ctpr.Codec.fit(trees[:6] if "open_vocabulary" in options else trees, **options)
    module = TPR(codec).to(device)
    tensors, roles = module(trees), module.roles([(), (0, 1)])
    assert tensors.device.type == device
    np.testing.assert_allclose(tensors.cpu(), codec.encode_batch(trees), atol=1e-5)
    expected = codec.scheme.binder.unbind(codec.encode(trees[0]), roles.cpu().numpy())
    np.testing.assert_allclose(module.unbind(tensors, roles)[0].cpu(), expected, atol=1e-5)
    assert [result.value for result in codec.decode_batch(tensors[:7])] == trees[:7]


@pytest.mark.parametrize("binder", ["tensor", "scrambled"])
def test_gradients(trees, binder):
    module = TPR(ctpr.Codec.fit(trees[1:2], "tree", 3, 4, binder=binder), learnable=True).double()
    batch = module.batch(trees[1:2])

    def there_and_back(vectors):
        return module.unbind(
            torch.func.functional_call(module, {"label_vectors": vectors}, (batch,)), batch.roles
        )

    assert torch.autograd.gradcheck(
        there_and_back, module.label_vectors.detach().clone().requires_grad_()
    )


def test_learned_fillers_go_back_into_a_codec(codec, trees):
    module = TPR(codec, learnable=True)
    module(trees).sum().backward()
    torch.optim.Adam(module.parameters(), 0.03).step()
    restored = TPR(codec)
    restored.load_state_dict(module.state_dict())
    tensor = module(trees[:1])[0]
    assert not codec.decode(tensor, effort=0.01).verified
    result = restored.to_codec().decode(tensor)
    assert (result.verified, result.value) == (True, trees[0])


def test_it_follows_to(codec, trees):
    assert not list(TPR(codec).parameters())
    assert TPR(codec).to("meta")(trees[:2]).device.type == "meta"
    assert codec.decode(TPR(codec).to(torch.bfloat16)(trees[:1])[0]).value == trees[0]


def test_other_binders_are_refused(trees):
    with pytest.raises(ctpr.CtprError, match="outer-product"):
        TPR(ctpr.Codec.fit(trees, "tree", 8, 8, binder="hadamard"))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("start", "workers"), [("fork", 2), ("spawn", 1)])  # each imports torch
def test_a_dataset_with_workers(store, start, workers):
    dataset = StoreDataset(store)
    first = dataset[0]  # opens the store before the workers start
    loader = torch.utils.data.DataLoader(
        dataset, 5, num_workers=workers, multiprocessing_context=start, timeout=90
    )
    loaded = torch.cat(list(loader))
    assert torch.equal(loaded[0], first)
    assert np.array_equal(loaded, ctpr.Store(store)[:])
