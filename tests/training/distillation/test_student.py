"""The student's network, its size and its loss."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from bioensemble.inputs.preprocessing.envelope import Envelope
from bioensemble.inputs.preprocessing.plan import Preprocessing
from bioensemble.inputs.preprocessing.tiling import Tiling
from bioensemble.training.distillation.lessons import Lessons
from bioensemble.training.distillation.network import Learner
from bioensemble.training.distillation.student import suiting
from bioensemble.training.distillation.tuning import Imitation
from bioensemble.training.networks.backbone import Backbone
from bioensemble.training.networks.topologies import create_network


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([(150, 150)], ("mobilenetv3_small", 150)),
        ([(150, 150), (140, 150)], ("mobilenetv3_small", 160)),
        ([(78, 78)], ("mobilenetv3_small", 128)),
        ([(28, 28)], ("mobilenetv3_small", 96)),
        ([(256, 256)], ("mobilenetv3", 160)),
        ([(1040, 1388)], ("mobilenetv3", 160)),
    ],
)
def test_the_network_and_its_side_suit_the_images(shapes, expected):
    short, long = ((min(sides), max(sides)) for sides in zip(*shapes, strict=True))
    envelope = Envelope(short_sides=short, long_sides=long, flat_frames=(), has_grey=False)
    plan = Preprocessing(channels=3, tiling=Tiling.fit(shapes), envelope=envelope)
    assert suiting(plan) == expected


def learner(channels):
    torch.manual_seed(0)
    network = create_network("mobilenetv3_small", classes=2)
    return Learner(Backbone(network, channels=channels, side=64, norm=None), outputs=5)


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_it_is_tuned_through_the_features_that_it_keeps(channels):
    network, seen = learner(channels).eval(), []
    network.head.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    tiles = 255 * torch.rand(2, channels, 64, 64)
    assert network(tiles).shape == (2, 5)
    features, places = network.stages(tiles)
    assert network.stages.blocks() == [32, 32, 48, 96]  # Means and deviations, from the stem on.
    assert places.shape == (2, 4, 4, 208)
    torch.testing.assert_close(seen[0], features, atol=4e-3, rtol=1e-3)


@pytest.mark.parametrize(("channels", "stem_learns"), [(3, False), (5, True)])
def test_a_blank_tile_spoils_no_gradient_and_only_a_widened_stem_learns(channels, stem_learns):
    network = learner(channels).train()
    torch.nn.init.normal_(network.head.layers[-1].weight)
    network(torch.zeros(2, channels, 64, 64)).square().sum().backward()
    trunk = network.backbone.network
    assert all(p.grad.isfinite().all() for p in trunk.blocks[3].parameters())
    assert (trunk.conv_stem.weight.grad is not None, trunk.bn1.training) == (stem_learns,) * 2


def test_the_loss_is_least_at_the_softened_answers_and_the_features():
    probabilities, features = np.array([[0.9, 0.1], [0.9, 0.1]]), np.array([[1.0], [-2.0]])
    course = SimpleNamespace(
        dataset=SimpleNamespace(targets=np.array([0, 1])),
        lessons=Lessons(probabilities, np.zeros(2, int), features, np.zeros(2, bool)),
        labelled=np.array([False, True]),
    )
    # The roots of 0.9 and 0.1 are as 3 to 1, and a label counts as much as the teacher.
    best = np.hstack([np.log([[3 / 4, 1 / 4], [3 / 8, 5 / 8]]), features])
    outputs = torch.tensor(best, dtype=torch.float32, requires_grad=True)
    Imitation(course, "cpu")(outputs, torch.arange(2), None).backward()
    assert outputs.grad.abs().max() < 1e-6
