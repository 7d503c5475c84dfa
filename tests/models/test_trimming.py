import numpy as np
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper

from bioensemble.models.runtime.trimming import open_network
from bioensemble.system.errors import ModelError


def network():
    """Its `places` fails on any tile but one of 4 x 4, which shows whether it was computed."""
    nodes = [
        helper.make_node("Add", ["tiles", "one"], ["maps"]),
        helper.make_node("AveragePool", ["maps"], ["cells"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("GlobalAveragePool", ["maps"], ["means"], doc_string="long " * 100),
        helper.make_node("Reshape", ["cells", "shape"], ["places"]),
        helper.make_node("Flatten", ["means"], ["features"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (["tiles"], ["features", "places"])
    ]
    constants = {"one": np.ones(1, np.float32), "shape": np.array([1, 2, 2, 1])}
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph, opsets = helper.make_graph(nodes, "net", *ends, weights), [helper.make_opsetid("", 20)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def test_places_is_computed_only_when_asked_for_even_once_the_file_is_gone(tmp_path):
    (file := tmp_path / "network.onnx").write_bytes(network())
    opened = open_network(file, "cpu")
    file.unlink()
    assert opened.outputs == ["features", "places"]
    assert_allclose(opened.features(np.ones((1, 1, 6, 6), np.float32)), [[2]])
    tile = np.arange(16, dtype=np.float32).reshape(1, 1, 4, 4)
    assert_allclose(opened.run({"tiles": tile}, "places").ravel(), [3.5, 5.5, 11.5, 13.5])


@pytest.mark.parametrize("content", [b"", b"\xff" * 40, b"not a graph", network()[:300]])
def test_what_is_no_graph_is_refused(content):
    with pytest.raises(ModelError, match="cannot open a graph"):
        open_network(content, "cpu")
