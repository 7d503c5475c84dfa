"""Fake CUDA tensors hold no values and need no GPU, but refuse to mix with the CPU's."""

import pytest
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode

from bioensemble.training.networks.names import GLOBAL_POOLINGS, LOCAL_POOLINGS
from bioensemble.training.networks.pooling import build_head, build_local_pooling


def on_fake_gpu(layer):
    """Run it in training mode, on bfloat16 maps as autocast leaves them."""
    own = dict(layer.train().named_parameters()) | dict(layer.named_buffers())
    with FakeTensorMode(), torch.no_grad():
        moved = {
            name: torch.empty(t.shape, dtype=t.dtype, device="cuda") for name, t in own.items()
        }
        maps = torch.empty(4, 16, 6, 6, dtype=torch.bfloat16, device="cuda")
        output = torch.func.functional_call(layer, moved, maps)
    return output.device.type, output.dtype


@pytest.mark.parametrize("name", GLOBAL_POOLINGS)
def test_a_head_stays_on_the_gpu_and_gives_float32(name):
    assert on_fake_gpu(build_head(name, channels=16, size=6, classes=3)) == ("cuda", torch.float32)


@pytest.mark.parametrize("name", LOCAL_POOLINGS)
def test_a_local_pooling_keeps_the_device_and_type_of_its_maps(name):
    layer = build_local_pooling(name, like=nn.MaxPool2d(3, 2, 1), channels=16)
    assert on_fake_gpu(layer) == ("cuda", torch.bfloat16)
