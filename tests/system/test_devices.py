import os
import tempfile

import pynvml
import pytest

from bioensemble.system import devices, gpus
from bioensemble.system.devices import choose_device
from bioensemble.system.errors import DeviceError


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    """Give a function that puts GPUs into the machine, as NVIDIA's library would list them."""

    def install(count, capability=(8, 6), driver="580.65.06"):
        answers = {
            "Init": lambda: None,
            "Shutdown": lambda: None,
            "DeviceGetCount": lambda: count,
            "DeviceGetHandleByIndex": lambda index: index,
            "DeviceGetName": lambda _: "Card",
            "DeviceGetUUID": lambda index: f"GPU-{index}",
            "DeviceGetCudaComputeCapability": lambda _: capability,
            "SystemGetDriverVersion": lambda: driver,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", answer)
        gpus.list_gpus.cache_clear()

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # So that it is put back.
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    install(0)
    devices.warn_once.cache_clear()
    yield install
    gpus.list_gpus.cache_clear()


@pytest.mark.parametrize(
    ("requested", "fault", "chosen"),
    [
        ("auto", None, "cuda"),
        ("auto", "no GPU", "cpu"),
        ("CUDA", None, "cuda"),
        ("cpu", None, "cpu"),
    ],
)
def test_a_wish_is_resolved_by_whether_cuda_works(requested, fault, chosen):
    assert choose_device(requested, lambda: fault, "torch") == chosen


def test_cuda_never_falls_back_even_when_the_environment_asks_for_it(monkeypatch):
    monkeypatch.setenv("BIOENSEMBLE_DEVICE", "cuda")
    with pytest.raises(DeviceError, match="does not work: no GPU"):
        choose_device(None, lambda: "no GPU", "torch")
    assert choose_device("cpu", lambda: "no GPU", "torch") == "cpu"


def test_an_unknown_device_is_named():
    with pytest.raises(DeviceError, match="not 'gpu'"):
        choose_device("gpu", lambda: None, "torch")


@pytest.mark.parametrize(
    ("card", "visible", "reason"),
    [
        ({"driver": "550.54.14"}, "0", "driver is 550.54.14, and CUDA 13 needs 580 or later"),
        ({"capability": (7, 0)}, "0", "the Card is too old"),
        ({}, "", "CUDA_VISIBLE_DEVICES hides every GPU"),
        ({}, "-1", "CUDA_VISIBLE_DEVICES hides every GPU"),
        ({}, "0", "torch uses the CPU: its own words."),
    ],
)
def test_a_gpu_that_goes_unused_is_explained_once(
    machine, card, visible, reason, caplog, monkeypatch
):
    machine(1, **card)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    for requested in ("cpu", "auto", "auto"):
        assert choose_device(requested, lambda: "its own words.", "torch") == "cpu"
    (message,) = caplog.messages
    assert reason in message


def test_nothing_is_said_without_a_gpu(caplog):
    assert (choose_device("auto", lambda: "no GPU", "torch"), caplog.messages) == ("cpu", [])


@pytest.mark.parametrize(
    ("visible", "expected"), [(None, ["GPU-0", "GPU-1", "GPU-2", "GPU-0"]), ("2, 1", list("2121"))]
)
def test_workers_take_the_gpus_in_turn_and_a_new_one_that_of_a_dead_one(
    machine, visible, expected, monkeypatch, tmp_path
):
    def start_worker():
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        os.environ.update({"CUDA_VISIBLE_DEVICES": visible} if visible else {})
        return gpus.take_own_gpu.__wrapped__(), os.environ["CUDA_VISIBLE_DEVICES"]

    machine(3)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    locks, taken = zip(*(start_worker() for _ in range(4)), strict=True)
    assert list(taken) == expected
    locks[1].release()
    assert start_worker()[1] == expected[1]
