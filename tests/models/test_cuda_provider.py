"""ONNX Runtime's real CUDA provider, on a stand-in that counts memory and computes nothing."""

import ctypes
import os
import runpy
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from bioensemble.models.runtime.networks import Network
from bioensemble.models.runtime.session import release_gpu_memory, scoring_device
from bioensemble.system.errors import ModelError

MB = 1 << 20
TILES = np.random.default_rng(0).random((64, 1, 32, 32), np.float32)


def counter(name):
    return ctypes.c_size_t.in_dll(ctypes.CDLL("libcudnn.so.9"), name)


def network(weights=1):
    """It has so many MB of weights, and its maps take one for each tile."""
    nodes = [
        helper.make_node("Flatten", ["tiles"], ["rows"]),  # A copy, which the stand-in does make.
        helper.make_node("Conv", ["tiles", "widening"], ["maps"]),
        helper.make_node("Conv", ["maps", "heavy"], ["other"]),
    ]
    shapes = {"widening": (256, 1, 1, 1), "heavy": (weights, 256, 32, 32)}
    tables = [numpy_helper.from_array(np.ones(s, np.float32), name) for name, s in shapes.items()]
    tiles, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
        for name in ("tiles", "rows", "other")
    )
    graph = helper.make_graph(nodes, "wide", [tiles], outputs, tables)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    return Network(model.SerializeToString(), "cuda")


def score(networks, count=64):
    for each in networks:
        assert np.array_equal(each.features(TILES[:count]), TILES[:count].reshape(count, -1))


def leave_room(megabytes):
    counter("room").value = counter("held").value + megabytes * MB


def working_memory_is_shared_and_given_back():
    networks = [network() for _ in range(4)]
    idle = counter("held").value
    score(networks)
    assert 64 * MB < counter("peak").value - idle < 80 * MB
    release_gpu_memory()
    assert counter("held").value - idle < 8 * MB


def no_batch_size_is_planned_twice():
    networks, plans = [network()], []
    for _ in range(2):
        for count in range(1, 65):
            score(networks, count)
        plans.append(counter("plans").value)
    assert 2 * 7 <= plans[0] == plans[1]


def a_batch_that_does_not_fit_is_halved():
    networks = [network()]
    leave_room(12)
    score(networks)
    assert networks[0]._largest_batch == 8
    release_gpu_memory()
    leave_room(0)
    with pytest.raises(ModelError, match="for lack of memory"):
        score(networks)


def a_network_opens_where_another_has_worked():
    networks = [network()]
    score(networks)
    leave_room(0)
    networks.append(network(weights=20))
    assert networks[0]._session is not None
    score(networks)


def networks_whose_weights_do_not_fit_together_take_turns():
    leave_room(70)
    networks = [network(weights=20) for _ in range(5)]
    score(networks * 2)
    assert min(each._largest_batch for each in networks) == 16
    with pytest.raises(ModelError, match="cannot open a graph on cuda, for lack of memory"):
        network(weights=80)


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, pytestconfig):
    has_provider = "onnxruntime-gpu" in packages_distributions()["onnxruntime"]
    if not (sys.platform == "linux" and has_provider and shutil.which("cc")):
        pytest.skip("Needs Linux, onnxruntime-gpu and a C compiler")
    building = runpy.run_path(pytestconfig.rootpath / "benchmarks/stand_in/building.py")
    return building["build_stand_in"](tmp_path_factory.mktemp("cuda"))


@pytest.mark.heavy
@pytest.mark.parametrize(
    "claim",
    [
        working_memory_is_shared_and_given_back,
        no_batch_size_is_planned_twice,
        a_batch_that_does_not_fit_is_halved,
        a_network_opens_where_another_has_worked,
        networks_whose_weights_do_not_fit_together_take_turns,
    ],
)
def test_in_a_process_of_its_own(claim, stand_in):
    command = [sys.executable, "-P", __file__, claim.__name__]
    subprocess.run(command, env=os.environ | stand_in, check=True)


if __name__ == "__main__":
    assert scoring_device("auto") == "cuda"
    globals()[sys.argv[1]]()
