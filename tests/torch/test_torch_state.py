"""Each module's state, and a Batch, as other libraries save, load, average and rebuild them."""

import copy
import hashlib
import io
import json
import pickle

import attrs
import numpy as np
import pytest

import ctpr
from ctpr.components.binders import Scrambled
from ctpr.errors import VocabularyError
from ctpr_plugins.trees import Tree

torch = pytest.importorskip("torch")

from torch.optim import swa_utils  # noqa: E402

from ctpr.torch import TPR, Batch, Head, Moves  # noqa: E402

TREES = [Tree.fromstring(text) for text in ["(S (NN Rain) (VBD fell))", "(VP (VB Go))"]]
WORDS = [tree.words() for tree in TREES]
MOVES = [((0,), ()), ((1,), ())]
INPUTS = torch.randn(2, 8, 16, generator=torch.Generator().manual_seed(0))


def fit(structure="tree", role_dim=16, **options):
    return ctpr.Codec.fit(TREES, structure, 8, role_dim, **options)


MAKERS = {
    "fixed": lambda **options: TPR(fit(**options)),
    "learnable": lambda **options: TPR(fit(**options), learnable=True),
    "spelling": lambda **options: TPR(fit(open_vocabulary=True, **options)),
    "addressed": lambda **options: TPR(fit("spans", **options), learnable=True),
    "moves": lambda **options: Moves(TPR(fit(roles="composed", **options)), MOVES),
    "head": lambda **options: Head(fit("spans", **options), 16, hidden=4),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def trained(module):
    for weight in module.state_dict().values():
        weight.normal_()
    return module


def outputs(module):
    if isinstance(module, Head):
        return module(INPUTS, WORDS), module.loss(INPUTS, TREES)
    if isinstance(module, Moves):
        return (module(INPUTS),)
    values = TREES + [Tree("S", ["new"])] * module.codec.scheme.open_vocabulary
    return module(values), module.loss(INPUTS, TREES)


def on_meta(make):
    with torch.device("meta"):
        return make()


def emptied(module):
    """As `to_empty` leaves it, with memory that is sure to be wrong."""
    for tensor in [*module.to_empty(device="cpu").parameters(), *module.buffers()]:
        tensor.data.fill_(7)
    return module


def reloaded(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def as_from_pretrained(module, state):
    """It sets each tensor as an attribute, and gives those that the state lacks bare memory."""
    for key, own in [*module.named_parameters(), *module.named_buffers()]:
        tensor = state[key].clone() if key in state else torch.full_like(own, 7, device="cpu")
        assert tensor.shape == own.shape
        if isinstance(own, torch.nn.Parameter):
            tensor = torch.nn.Parameter(tensor)
        tensor._is_hf_initialized = key in state
        path, _, name = key.rpartition(".")
        setattr(module.get_submodule(path), name, tensor)
    return module


@pytest.mark.parametrize("way", ["to_empty", "assign", "from_pretrained"])
def test_a_module_made_on_meta_loads(make, way):
    saved, module = trained(make()), on_meta(make)
    state = reloaded(saved.state_dict())
    if way == "from_pretrained":
        as_from_pretrained(module, state)._is_hf_initialized = True
    elif way == "assign":
        module.load_state_dict(state, assign=True)
    else:
        emptied(module).load_state_dict(state)
    torch.testing.assert_close(outputs(module.cpu()), outputs(saved), rtol=0, atol=0)


@pytest.mark.parametrize("way", ["to_empty", "transformers 4", "transformers 5"])
def test_a_module_made_on_meta_with_no_state_starts_as_a_new_one(make, way):
    module = on_meta(make)
    torch.manual_seed(0)
    if way == "to_empty":
        emptied(module).reset_parameters()
    elif way == "transformers 4":
        for key, own in module.state_dict().items():
            path, _, name = key.rpartition(".")
            bare = {name: torch.full(own.shape, 7.0, device="cpu")}
            module.get_submodule(path).load_state_dict(bare, strict=False, assign=True)
        module._is_hf_initialized = True
    else:
        as_from_pretrained(module, {})._is_hf_initialized = True
    torch.manual_seed(0)
    torch.testing.assert_close(outputs(module), outputs(make()))


def test_only_the_layers_that_a_checkpoint_lacks_start_afresh():
    state = {k: v for k, v in trained(MAKERS["head"]()).state_dict().items() if "label" not in k}
    head = as_from_pretrained(on_meta(MAKERS["head"]), state)
    head._is_hf_initialized = True
    torch.testing.assert_close({key: head.state_dict()[key] for key in state}, state)
    assert 0 < head.label.weight.abs().max() < 1


def test_an_assigned_state_is_not_started_afresh(make):
    saved, module = trained(make()), on_meta(make)
    module.load_state_dict(reloaded(saved.state_dict()), assign=True)
    module._is_hf_initialized = True
    torch.testing.assert_close(outputs(module), outputs(saved))


def test_weights_that_the_user_set_are_not_started_afresh():
    given, filled = MAKERS["fixed"](), as_from_pretrained(on_meta(MAKERS["fixed"]), {})
    given.label_vectors = torch.ones_like(given.label_vectors)
    filled.label_vectors.fill_(1)
    for module in (given, filled):
        module._is_hf_initialized = True
        assert module.label_vectors.eq(1).all()


def test_a_module_is_made_in_the_default_type(make):
    """That is how `from_pretrained` gives a model the type that it was saved in."""
    torch.set_default_dtype(torch.bfloat16)
    try:
        module = make()
    finally:
        torch.set_default_dtype(torch.float32)
    assert {each.dtype for each in module.state_dict().values()} == {torch.bfloat16}


def test_a_module_first_used_for_inference_still_trains():
    tpr, moves = MAKERS["learnable"]().double(), MAKERS["moves"]().double()
    with torch.inference_mode():
        moves(tpr(TREES))
    tpr.loss(moves(tpr(TREES)), TREES).backward()
    assert moves.weights.grad.any()


def assert_refused(module, other, match):
    before = copy.deepcopy(module.state_dict())
    with pytest.raises(VocabularyError, match=match):
        torch.nn.Sequential(module).load_state_dict(torch.nn.Sequential(other).state_dict(), False)
    torch.testing.assert_close(module.state_dict(), before)
    # A loader that bypasses load_state_dict compares only shapes.
    assert module.state_dict()["digest"].shape != other.state_dict()["digest"].shape


@pytest.mark.parametrize(
    "options", [{"salt": 1}, {"hasher": "shake128"}, {"sampler": "uniform"}], ids=str
)
def test_the_state_of_a_codec_with_other_vectors_is_refused(make, options):
    assert_refused(make(), trained(make(**options)), "another salt, component or setting")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("fixed", {"labeler": "fixed-width"}),
        ("fixed", {"structure": "binary-tree"}),
        ("fixed", {"binder": "scrambled"}),
        ("fixed", {"roles": "composed"}),
        ("fixed", {"roles": "orthogonal"}),
        ("fixed", {"open_vocabulary": True}),
        ("fixed", {"role_dim": 17}),
        ("addressed", {"binder": "tensor"}),
        ("head", {"binder": "tensor"}),
    ],
    ids=str,
)
def test_the_state_of_a_codec_with_another_setting_is_refused(name, options):
    assert_refused(MAKERS[name](), trained(MAKERS[name](**options)), "another salt")


def test_components_of_one_name_are_told_apart():
    @attrs.frozen
    class Holding(Scrambled):
        table: np.ndarray = None

    make = MAKERS["fixed"]
    for key, first, second in [
        ("labeler", "fixed-width:bits=4", "fixed-width:bits=5"),
        ("binder", Holding(table=np.zeros(2)), Holding(table=np.ones(2))),
    ]:
        assert_refused(make(**{key: first}), make(**{key: second}), "another salt")
        make(**{key: first}).load_state_dict(make(**{key: copy.deepcopy(first)}).state_dict())


def test_moves_loads_for_the_same_moves_at_any_shape():
    saved, tpr = trained(MAKERS["moves"]()), TPR(fit(role_dim=32, roles="composed"))
    assert_refused(Moves(tpr, MOVES[::-1]), saved, "other moves")
    layer = Moves(tpr, [("0", "root"), ("1", "root")])
    layer.load_state_dict(saved.state_dict())
    assert torch.equal(layer.weights, saved.weights)


def test_a_state_loads_for_the_codec_of_its_learned_fillers():
    saved = trained(MAKERS["learnable"]())
    module = TPR(saved.to_codec())
    module.load_state_dict(saved.state_dict())
    torch.testing.assert_close(outputs(module), outputs(saved))


def test_digests_stay_as_they_were_released():
    """Any change to them refuses every saved state."""
    shapes = [MAKERS[name]().digest.shape[1:] for name in ("fixed", "moves", "head")]
    assert shapes == [(9127871, 15663699), (11404413, 12359351), (2471691, 6394310)]


MEANS = [
    lambda tensors: sum(tensors) / len(tensors),
    lambda tensors: torch.stack(tensors).mean(dim=0),
    lambda tensors: sum(each.bfloat16() for each in tensors) / len(tensors),
    lambda tensors: tensors[0].half().mul_(0.99).add_(tensors[1].half(), alpha=0.01),
]


def test_the_mean_of_states_loads(make):
    states, module = [trained(make()).state_dict() for _ in range(3)], make()
    for mean in MEANS:
        averaged = {key: mean([state[key] for state in states]) for key in states[0]}
        module.load_state_dict(averaged)
        torch.testing.assert_close(module.state_dict(), averaged, check_dtype=False)


@pytest.mark.parametrize("average", [None, swa_utils.get_ema_multi_avg_fn(0.9)], ids=["swa", "ema"])
def test_a_moving_average_of_one_module_is_that_module(make, average):
    module, restored = trained(make()), make()
    averaged = swa_utils.AveragedModel(module, multi_avg_fn=average, use_buffers=True)
    for _ in range(5):
        averaged.update_parameters(module)
    restored.load_state_dict(averaged.module.state_dict())
    torch.testing.assert_close([outputs(averaged.module), outputs(restored)], [outputs(module)] * 2)


def earlier_state(module):
    """With the digest that ctpr 0.2 gave a TPR, and that a Head first had."""
    state = {key: each for key, each in module.state_dict().items() if key != "digest"}
    if isinstance(module, Moves):
        return state
    if isinstance(module, Head):
        key, meaning = (
            "_extra_state",
            ["spans", module._candidates.kinds, module._candidates.labels],
        )
    else:
        key, meaning = "vocabulary_digest", module.codec.vocabulary.labels
    digest = hashlib.sha256(json.dumps(meaning).encode()).digest()
    return state | {key: torch.tensor(list(digest), dtype=torch.uint8)}


def test_an_earlier_state_loads_and_so_does_a_mean_of_them(make):
    saved = trained(make())
    state = earlier_state(saved)
    for each in (state, {key: sum([tensor] * 3) / 3 for key, tensor in state.items()}):
        module = on_meta(make)
        module.load_state_dict(each, assign=True)
        torch.testing.assert_close(outputs(module.cpu()), outputs(saved), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16])
def test_an_earlier_state_of_another_vocabulary_is_refused(dtype):
    module, other = (TPR(ctpr.Codec.fit([[label]], "sequence", 8, 8)) for label in "ab")
    state = earlier_state(other)
    state["vocabulary_digest"] = state["vocabulary_digest"].to(dtype)
    with pytest.raises(VocabularyError, match="another vocabulary"):
        module.load_state_dict(state)


def test_a_whole_module_names_only_its_class_beyond_what_its_codec_does(make):
    def unpickled(value):
        named = set()

        class Noting(pickle.Unpickler):
            def find_class(self, module, name):
                named.add(f"{module}.{name}")
                return super().find_class(module, name)

        again = Noting(io.BytesIO(pickle.dumps(value))).load()
        return again, {name for name in named if name.startswith("ctpr")}

    module = trained(make())
    again, named = unpickled(module)
    _, by_codec = unpickled(getattr(module, "codec", None))
    assert named - by_codec == {f"{type(module).__module__}.{type(module).__name__}"}
    assert list(map(type, again.modules())) == list(map(type, module.modules()))
    again.load_state_dict(module.state_dict())
    torch.testing.assert_close(outputs(again), outputs(module), rtol=0, atol=0)


def test_moves_as_release_0_2_pickled_it():
    layer, old = trained(MAKERS["moves"]()), Moves.__new__(Moves)
    torch.nn.Module.__init__(old)
    old.moves, old.weights, old._buffers["shifts"] = MOVES, layer.weights, layer.shifts
    state, old = vars(old), Moves.__new__(Moves)
    old.__setstate__(state)
    old = pickle.loads(pickle.dumps(old))
    old.load_state_dict(earlier_state(layer))
    old.prune(0)
    torch.testing.assert_close(outputs(old), outputs(layer))


@pytest.mark.parametrize("name", ["fixed", "addressed"])
def test_a_batch_is_rebuilt_saved_and_collated(name):
    tpr = MAKERS[name]()
    batch = tpr.batch(TREES)
    for again in (
        type(batch)(each.detach() for each in batch),  # as transformers.Trainer does
        Batch(batch.symbols, mask=batch.mask, roles=batch.roles),
        reloaded({"labels": batch})["labels"],
        next(iter(torch.utils.data.DataLoader(TREES, 2, collate_fn=tpr.batch))),
        next(iter(torch.utils.data.DataLoader([batch], None))),
    ):
        assert type(again) is Batch
        torch.testing.assert_close(again, batch)


def test_with_transformers_itself(tmp_path):
    transformers = pytest.importorskip("transformers")

    class Model(transformers.PreTrainedModel):
        config_class = transformers.PretrainedConfig

        def __init__(self, config):
            super().__init__(config)
            self.parts = torch.nn.ModuleDict({name: MAKERS[name]() for name in config.names})
            self.post_init()

        def _init_weights(self, module):
            """Like many models', it knows none of these layers."""

    saved = trained(Model(Model.config_class(names=["learnable", "moves", "head"])))
    saved.save_pretrained(tmp_path)
    saved.parts["spelling"] = MAKERS["spelling"]()  # which the checkpoint lacks
    loaded = Model.from_pretrained(tmp_path, names=list(saved.parts))
    for name, module in saved.parts.items():
        torch.testing.assert_close(outputs(loaded.parts[name]), outputs(module))

    Model(Model.config_class(names=["addressed"])).save_pretrained(tmp_path)
    torch.use_deterministic_algorithms(True)  # which fills bare memory with NaN
    try:
        parts = Model.from_pretrained(tmp_path, names=list(MAKERS)).parts
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(0 < weight.abs().max() < 1 for weight in parts.pop("head").parameters())
    for name, module in parts.items():
        torch.testing.assert_close(module.state_dict(), MAKERS[name]().state_dict())
