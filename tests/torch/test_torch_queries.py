import pytest

from ctpr import Codec, Store
from ctpr.errors import TensorError

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_nearest_takes_a_list_of_tensors_and_names_a_layers_output(tmp_path, dtype):
    values = [["a", "b"], ["b", "c"], ["c", "a"]]
    codec = Codec.fit(values, "sequence")
    store = Store.create(tmp_path / "store", codec, values)
    queries = [torch.tensor(codec.encode(each), dtype=dtype, requires_grad=True) for each in values]
    assert [index for [(index, _)] in store.nearest(queries, 1)] == [0, 1, 2]
    with pytest.raises(TensorError, match="tuple, like a layer's output"):
        store.nearest((torch.stack(queries), None))
