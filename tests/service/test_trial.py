import pytest

from bioensemble.models.runtime import session
from bioensemble.service.trial import workers_device
from bioensemble.system.errors import DeviceError


def test_cuda_is_tried_and_refused_by_another_process(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setattr(session, "onnxruntime", None)  # This process may not call it.
    assert workers_device("auto") == "cpu"
    with pytest.raises(DeviceError, match=r"^CUDA was asked for but does not work: .+ cpu\.$"):
        workers_device("cuda")
