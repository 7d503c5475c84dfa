"""The way of a GPU, with the CPU in its place."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper

from bioensemble.inputs.preprocessing.plan import Preprocessing
from bioensemble.inputs.preprocessing.tiling import Tiling
from bioensemble.models.extraction import extract, extract_all
from bioensemble.models.runtime import networks, session
from bioensemble.models.runtime.networks import Network, SharedTiles
from bioensemble.system.errors import DeviceError, ModelError

PREPROCESSING = Preprocessing(channels=1, tiling=Tiling(side=32, scale=1, whole_up_to=0))
FULL_ARENA = "BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer of size"


def flattening():
    ends = [[helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in ("tiles", "rows")]
    graph = helper.make_graph([helper.make_node("Flatten", ["tiles"], ["rows"])], "flat", *ends)
    opsets = [helper.make_opsetid("", 20)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def on_gpu(before_run=lambda size: None):
    network = Network(flattening())
    network.takes_batches, run = True, network._session.run

    def watched(outputs, inputs):
        before_run(inputs["tiles"].shape()[0])
        return run(outputs, inputs)

    network._session.run = watched
    return network


def numbered(count):
    return np.arange(1, count + 1, dtype=np.float32).reshape(-1, 1, 1, 1)


def test_any_number_of_tiles_runs_in_no_more_sizes_than_cudnn_keeps_plans_for():
    sizes = set()
    network = on_gpu(sizes.add)
    for count in range(1, 140):
        assert_array_equal(network.features(numbered(count))[:, 0], np.arange(1, count + 1))
    assert sizes == {1, 2, 4, 8, 16, 32, 64}


def test_running_out_of_memory_halves_the_batch_for_good():
    def room_for_20(size):
        sizes.append(size)
        if size > 20:
            raise RuntimeError(FULL_ARENA)

    sizes, network = [], on_gpu(room_for_20)
    for _ in range(2):
        assert_array_equal(network.features(SharedTiles(numbered(35)))[:, 0], np.arange(1, 36))
    assert sizes == [64, 32, 16, 16, 4, 16, 16, 4]


@pytest.mark.parametrize(
    ("fault", "message", "tries"), [(FULL_ARENA, "lack of memory", 3), ("GPU lost", "GPU lost", 1)]
)
def test_what_halving_cannot_mend_is_an_error(fault, message, tries):
    def fail(size):
        sizes.append(size)
        raise RuntimeError(fault)

    sizes = []
    with pytest.raises(ModelError, match=message):
        on_gpu(fail).features(numbered(4))
    assert len(sizes) == tries


def test_tiles_are_uploaded_once_for_all_networks_and_a_bad_image_shifts_no_row(monkeypatch):
    uploads = []
    monkeypatch.setattr(networks, "upload", lambda *a: uploads.append(a) or session.upload(*a))
    images = [np.full((32, 32), n, np.uint8) for n in range(70)]
    images[3] = np.zeros((32, 32), np.float32)
    batches = extract(images, PREPROCESSING, [on_gpu(), on_gpu(), on_gpu()])
    found = [[rows.mean() for rows in image.features] for batch in batches for image in batch]
    assert found == [[] if n == 3 else [n] * 3 for n in range(70)]
    assert [len(tiles) for tiles, _ in uploads] == [64, 8]


def test_even_one_core_reads_the_next_batch_while_the_gpu_has_this_one(monkeypatch):
    def images():
        yield from [np.zeros((32, 32), np.uint8)] * 100
        all_read.set()

    monkeypatch.setenv("BIOENSEMBLE_THREADS", "1")
    all_read, overlapped = threading.Event(), []
    network = on_gpu(lambda _: overlapped.append(all_read.wait(60)))
    assert len(list(extract_all(images(), PREPROCESSING, [network]))) == 100
    assert overlapped == [True, True]


def test_a_graph_for_the_gpu_never_moves_to_the_cpu_by_itself(monkeypatch):
    real = onnxruntime.InferenceSession
    monkeypatch.setattr(session, "_prepare_cuda", lambda: None)
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda source, *_, **__: real(source))
    with pytest.raises(DeviceError, match="found no GPU"):
        Network(flattening(), "cuda")


def test_networks_have_the_gpu_one_at_a_time():
    def crowd(_):
        with contextlib.suppress(threading.BrokenBarrierError):
            met.append(meeting.wait(timeout=0.2))

    met, meeting = [], threading.Barrier(2)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda _: on_gpu(crowd).features(numbered(1)), range(2)))
    assert met == []
