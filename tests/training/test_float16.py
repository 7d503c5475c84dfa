"""Mixed precision, with the CPU in a GPU's place: it rounds a graph's weights, at least."""

import pickle

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from bioensemble.models import Ensemble
from bioensemble.models.runtime import session
from bioensemble.models.runtime.networks import Network
from bioensemble.training import train
from bioensemble.training.export import int8
from bioensemble.training.graphs.float16 import halve


@pytest.fixture
def graphs(tmp_path):
    """Write the mean square of 10 times a tile, in float32 and in mixed precision."""
    nodes = [
        helper.make_node("MatMul", ["tiles", "ten"], ["product"]),
        helper.make_node("Relu", ["product"], ["maps"]),
        helper.make_node("Pow", ["maps", "two"], ["squares"]),
        helper.make_node("GlobalAveragePool", ["squares"], ["means"]),
        helper.make_node("Flatten", ["means"], ["features"]),
    ]
    values = {"ten": np.float32([[10]]), "two": np.float32(2)}
    tables = [numpy_helper.from_array(np.asarray(table), name) for name, table in values.items()]
    ends = ([helper.make_tensor_value_info(n, 1, None)] for n in ("tiles", "features"))
    graph = helper.make_graph(nodes, "squares", *ends, tables)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    onnx.save(model, tmp_path / "full")
    halve(tmp_path / "full", tmp_path / "half")
    return tmp_path / "full", tmp_path / "half"


def tiles_of(*values):
    return np.float32(values).reshape(-1, 1, 1, 1)


def test_products_are_rounded_to_float16_but_their_squares_may_pass_its_range(graphs):
    (found,) = ReferenceEvaluator(str(graphs[1])).run(None, {"tiles": tiles_of(255, 204.9)})
    assert_array_equal(found, np.float32([[2550**2], [2048**2]]))  # From 2048, steps are of 2.
    types = [table.data_type for table in onnx.load(graphs[1]).graph.initializer]
    assert sorted(types) == [TensorProto.FLOAT, TensorProto.FLOAT16]


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_tile_that_overflows_is_taken_again_in_float32(graphs):
    network, strict = Network(graphs[1]), ReferenceEvaluator(str(graphs[1]))
    network._session.run = lambda names, inputs: strict.run(
        names, {"tiles": inputs["tiles"].numpy()}
    )
    tiles = tiles_of(1, 10_000, 2)
    assert np.isinf(network.features(tiles)[1])
    network.exact = lambda: Network(graphs[0])
    assert_array_equal(network.features(tiles)[:, 0], np.float32([100, 1e10, 400]))


@pytest.fixture
def train_on_gpu(textures, tmp_path, monkeypatch):
    real = session._open
    monkeypatch.setattr(session, "_open", lambda source, _, *rest: real(source, "cpu", *rest))
    monkeypatch.setattr(session, "_cuda_fault", lambda: None)
    monkeypatch.setattr(session.OnDevice, "ortvalue_from_numpy", lambda values, _: values)
    monkeypatch.setattr("bioensemble.training.runtime.tuning_device", lambda _: "cpu")
    monkeypatch.setattr(int8, "_quantized", lambda *_: None)
    monkeypatch.setattr(int8, "FEWEST_IMAGES", 4)
    monkeypatch.setenv("BIOENSEMBLE_DEVICE", "cuda")
    images, labels = textures({"fine": 12, "rough": 12})
    return lambda: train(images, tmp_path / "model", labels=labels, members="frozen:resnet18")


@pytest.mark.heavy
def test_a_gpu_keeps_float16_where_held_out_answers_hold_and_only_a_gpu_uses_it(
    train_on_gpu, textures, tmp_path, monkeypatch
):
    def scores(model):
        return np.array([p.members["frozen:resnet18"]["fine"] for p in model.predict(images)])

    quick, (images, _) = train_on_gpu(), textures({"fine": 2, "rough": 2}, seed=1)
    exact = Ensemble.load(tmp_path / "model", float16=False)
    assert (quick.runs_on, exact.runs_on) == ("cuda, with frozen:resnet18 in float16", "cuda")
    assert 0 < np.abs(scores(quick) - scores(exact)).max() < 0.02
    assert_allclose(scores(Ensemble.load(tmp_path / "model", device="cpu")), scores(exact), 1e-4)
    assert [bool(pickle.loads(pickle.dumps(m)).float16) for m in (quick, exact)] == [True, False]
    assert quick.extractors[0].exact()._source == exact.extractors[0]._source

    def overflowing(network, output):
        halve(network, output)
        model = onnx.load(output)
        weights = next(t for t in model.graph.initializer if t.data_type == TensorProto.FLOAT16)
        weights.raw_data = np.full(weights.dims, np.inf, np.float16).tobytes()
        onnx.save(model, output)

    monkeypatch.setattr(int8, "halve", overflowing)
    monkeypatch.setattr(int8, "hash_file", lambda _: "spoilt")
    assert train_on_gpu().manifest.float16 == {}
