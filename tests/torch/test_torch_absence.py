"""`TPR.loss` for addressed structures, whose tensors must also show which positions are empty."""

import io

import pytest

import ctpr
from ctpr.kit import AddressedStructure

torch = pytest.importorskip("torch")

from ctpr.torch import TPR, entropy  # noqa: E402


class Switches(AddressedStructure):
    name = "switches"

    def place(self, value):
        return value.items()

    def candidates(self, placed):
        return range(10)

    def assemble(self, placed):
        return dict(placed)


TREES = "(S (NP (DT The) (NN rain)) (VBD fell)) (S (DT The) (NN rain) (VBD fell))"
# A structure, a value, and the same with a binding or two fewer.
CASES = {
    "key": ("record", {"name": "Mill", "area": "river"}, {"name": "Mill"}),
    "light digit": ("record", {"price": 1.25}, {"price": 1.2}),
    "element": ("set", {"a", "b", "c"}, {"a", "b"}),
    "bracket": ("spans", *ctpr.read(io.StringIO(TREES), "ptb")),
    "outside": (Switches(), {0: "on", 3: "off", 7: "on"}, {0: "on", 3: "off"}),
}


def module_of(case, learnable=False):
    structure, *values = CASES[case]
    return TPR(ctpr.Codec.fit(values, structure, 32, 64), learnable), values


def trained(module, inputs, values):
    """The outputs of a linear layer, which is trained to give the values."""
    weights = torch.zeros(inputs.shape[1], *module.codec.shape, requires_grad=True)
    optimiser, batch = torch.optim.Adam([weights], 0.005), module.batch(values)
    for _ in range(60):
        optimiser.zero_grad()
        module.loss(torch.tensordot(inputs, weights, 1), batch).backward()
        optimiser.step()
    return torch.tensordot(inputs, weights, 1)


@pytest.mark.parametrize("case", CASES)
def test_an_output_holds_what_most_values_of_its_input_have(case):
    module, (more, fewer) = module_of(case)
    inputs = torch.tensor([[1.0, 1, 0]] * 4 + [[1.0, 0, 1]] * 4)  # with a bias, which both share
    outputs = trained(module, inputs, [more, more, more, fewer, fewer, fewer, fewer, more])
    assert [result.value for result in module.codec.decode_batch(outputs[::4])] == [more, fewer]


@pytest.mark.parametrize("case", CASES)
def test_the_loss_is_the_same_for_a_batch_and_in_chunks(case, monkeypatch):
    module, values = module_of(case)
    outputs = module(values[::-1])
    expected = module.loss(outputs, values)
    assert module.loss(outputs, module.batch(values)) == expected
    monkeypatch.setattr(entropy, "_SCORES_AT_ONCE", 10)
    torch.testing.assert_close(module.loss(outputs, values), expected)


def test_a_surplus_binding_costs_its_share_of_the_squared_error():
    module, (more, fewer) = module_of("element")
    cost = module.loss(module([more]), [fewer]) - module.loss(module([fewer]), [fewer])
    assert float(cost) == pytest.approx(20 / len(fewer), abs=0.01)


def test_empty_values_teach_an_empty_output():
    module, values = module_of("element")
    assert module.loss(module(values), [set(), set()]) > 1
    assert module.loss(0 * module(values), [set(), set()]) == 0


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_number_types_mix(dtype):
    module, values = module_of("light digit", learnable=True)
    outputs = (300 * module(values)).detach()  # whose squares pass the range of float16
    with torch.autocast("cpu", torch.bfloat16):
        loss = module.loss(outputs.to(dtype), values)
    loss.backward()
    assert loss.item() == pytest.approx(module.loss(outputs, values).item(), rel=0.02)
    assert module.label_vectors.grad.isfinite().all()
