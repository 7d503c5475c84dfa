import itertools

import numpy as np
import pytest
import torch
from sklearn.metrics import cohen_kappa_score
from torch import nn

from bioensemble.inputs.datasets.dataset import Dataset
from bioensemble.training.data.dataset import CheckedDataset, require_sound
from bioensemble.training.members.base import LeftOutError
from bioensemble.training.members.cnn import loop
from bioensemble.training.members.cnn.augmentation import crop, restain, turn, warp
from bioensemble.training.members.cnn.loop import fine_tune
from bioensemble.training.members.cnn.losses import quadratic_kappa, weighted_cross_entropy
from bioensemble.training.members.cnn.member import CnnMember
from bioensemble.training.members.cnn.tiles import TileDataset


def lesson(count, side=8):
    """Dark images of class 0 and bright ones of class 1, each of its own grey."""
    images = [np.full((side, side), n + 200 * (n % 2), np.uint8) for n in range(count)]
    corpus = CheckedDataset.of(require_sound(Dataset.of(images, np.arange(count) % 2)))
    return TileDataset.of(corpus, corpus.fit_preprocessing())


def tiny_network():
    torch.manual_seed(0)
    return nn.Sequential(nn.BatchNorm2d(1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1, 2))


@pytest.mark.parametrize(("count", "sizes"), [(33, [17, 16]), (5, [5])])
def test_an_epoch_holds_each_image_once_and_no_stray_batch(count, sizes):
    batches = list(lesson(count).epoch(32, np.random.default_rng(0)))
    assert [len(targets) for _, targets in batches] == sizes
    seen = sorted((round(t.mean()), y) for batch in batches for t, y in zip(*batch, strict=True))
    assert seen == sorted((n + 200 * (n % 2), n % 2) for n in range(count))


def test_a_large_field_gives_several_tiles_an_epoch():
    ((tiles, targets),) = lesson(2, side=900).epoch(32, np.random.default_rng(0))
    assert (tiles.shape, np.bincount(targets).tolist()) == ((8, 1, 224, 224), [4, 4])


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
@pytest.mark.parametrize("loss", ["cross-entropy", "weighted-cross-entropy", "kappa"])
def test_each_optimiser_and_loss_learns_dark_from_bright(optimizer, loss):
    network = tiny_network()
    member = CnnMember(topology="-", optimizer=optimizer, loss=loss, learning_rate=0.2, epochs=20)
    assert fine_tune(network, member, lesson(8), device="cpu", seed=0)
    assert network(torch.tensor([5.0, 205.0]).view(2, 1, 1, 1)).argmax(1).tolist() == [0, 1]
    assert network[0].running_mean.item() == pytest.approx(103.5, abs=0.5)


def test_a_schedule_too_long_for_its_seconds_is_cut():
    member = CnnMember(topology="-", epochs=10**6)
    assert not fine_tune(tiny_network(), member, lesson(4), device="cpu", seed=0, seconds=0.2)


def test_a_loss_that_is_no_number_leaves_the_member_out():
    member = CnnMember(topology="-", optimizer="sgd", learning_rate=1e30)
    with pytest.raises(LeftOutError, match="did not converge"):
        fine_tune(tiny_network(), member, lesson(8), device="cpu", seed=0)


class Cramped(nn.Module):
    """A network without batch norm, on a device that has room for so many tiles."""

    def __init__(self, room):
        super().__init__()
        torch.manual_seed(0)
        self.room, self.last = room, nn.Linear(1, 2)

    def forward(self, tiles):
        if len(tiles) > self.room:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB")
        return self.last(tiles.mean(dim=(2, 3)) / 100)


@pytest.mark.parametrize("loss", ["weighted-cross-entropy", "kappa"])
def test_running_out_of_memory_halves_the_batch_and_learns_the_same(loss, listener, monkeypatch):
    monkeypatch.setattr(loop, "_precision", lambda *_: torch.float32)
    member = CnnMember(topology="-", optimizer="sgd", loss=loss, learning_rate=0.2, epochs=5)
    roomy, cramped = Cramped(room=15), Cramped(room=4)
    for network in (roomy, cramped):
        fine_tune(network, member, lesson(15), device="cpu", seed=0, label="a", progress=listener)
    torch.testing.assert_close(cramped.state_dict(), roomy.state_dict())
    assert not torch.allclose(roomy.last.weight, Cramped(0).last.weight, atol=0.01)
    assert listener.lines == ["a was short of memory, and took each batch in 4 parts."]


def test_without_room_for_two_tiles_tuning_fails_and_frees_the_gpu(monkeypatch):
    freed = []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: freed.append(True))
    with pytest.raises(torch.OutOfMemoryError):
        fine_tune(Cramped(room=1), CnnMember(topology="-"), lesson(8), device="cpu", seed=0)
    assert freed


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_an_overflow_in_float16_costs_one_step_unless_every_step_has_one(optimizer, monkeypatch):
    def tune(overflows):
        network, calls = Cramped(room=8), itertools.count()
        network.register_forward_hook(lambda _, __, y: y * (1e9 if overflows(next(calls)) else 1))
        member = CnnMember(topology="-", optimizer=optimizer, learning_rate=0.2, epochs=40)
        fine_tune(network, member, lesson(4), device="cpu", seed=0)
        return network(torch.tensor([5.0, 205.0]).view(2, 1, 1, 1)).argmax(1).tolist()

    monkeypatch.setattr(loop, "_precision", lambda *_: torch.float16)
    assert tune(lambda step: step in (0, 20)) == [0, 1]
    with pytest.raises(LeftOutError, match="did not converge"):
        tune(lambda step: True)


def test_steps_do_not_wait_for_the_values_of_tensors(monkeypatch):
    member, tiles = CnnMember(topology="-", stain=0.1, augmentation="paper"), lesson(8)
    batch = next(tiles.epoch(8, np.random.default_rng(0)))
    with loop.Tuner(tiny_network(), member, tiles, "cpu") as tuner, monkeypatch.context() as patch:
        waits = []
        for name in ("item", "tolist", "__bool__", "__float__"):
            patch.setattr(torch.Tensor, name, lambda _, name=name: waits.append(name))
        tuner.step(batch, done=0.5)
    assert waits == []


def test_turns_are_the_eight_symmetries_of_a_square():
    torch.manual_seed(0)
    square = np.arange(4.0).reshape(2, 2)
    found = {tuple(t.flatten().tolist()) for t in turn(torch.tensor(square).expand(200, 1, 2, 2))}
    assert found == {tuple(np.rot90(s, k).flat) for s in (square, square.T) for k in range(4)}


def test_the_papers_warp_enlarges_one_to_two_times():
    torch.manual_seed(0)
    tiles = torch.zeros(200, 1, 96, 96)
    tiles[..., 40:56, 40:56] = 1
    zoom = (warp(tiles).sum(dim=(1, 2, 3)) / 16**2).sqrt()
    assert (zoom.min().item(), zoom.max().item()) == pytest.approx((1, 2), abs=0.05)


def test_crops_keep_their_scale_and_reach_every_corner():
    torch.manual_seed(0)
    square = np.arange(9.0).reshape(3, 3)
    cuts = crop(torch.tensor(square).expand(100, 1, 3, 3), 2)
    expected = {tuple(square[y : y + 2, x : x + 2].flat) for y in (0, 1) for x in (0, 1)}
    assert {tuple(cut.flatten().tolist()) for cut in cuts} == expected


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_restaining_varies_colour_and_keeps_dark_darker_than_light(channels):
    torch.manual_seed(0)
    ramps = torch.linspace(0, 255, 16).expand(50, channels, 16, 16)
    assert torch.allclose(restain(ramps, 0), ramps, atol=1e-3)
    stained = restain(ramps, 0.15)
    assert (stained.diff(dim=3) >= 0).all()
    assert (stained.min() >= 0, stained.max() <= 255) == (True, True)
    assert stained[:, 0, 0, 8].std() > 10


def test_objects_cut_out_at_their_own_sizes_are_never_cropped_further():
    cells = [np.full((side, side), side, np.uint8) for side in range(100, 250, 10)]
    corpus = CheckedDataset.of(require_sound(Dataset.of(cells, np.arange(15) % 2)))
    assert not TileDataset.of(corpus, corpus.fit_preprocessing()).of_patches
    assert lesson(4, side=150).of_patches


def test_the_kappa_loss_of_sure_answers_is_one_minus_quadratic_kappa():
    truth, said = torch.tensor([0, 0, 1, 2, 2, 2, 3]), torch.tensor([0, 1, 1, 2, 0, 3, 3])
    loss = quadratic_kappa(50 * torch.eye(4)[said], truth, truth.bincount() / 7)
    assert 1 - loss.item() == pytest.approx(cohen_kappa_score(truth, said, weights="quadratic"))


def test_under_the_weighted_loss_repeating_a_class_changes_nothing():
    logits, rows = torch.tensor([[2.0, 0], [0.5, 0]]), torch.tensor([0, 0, 0, 1])
    even = weighted_cross_entropy(logits, torch.tensor([0, 1]), torch.tensor([0.5, 0.5]))
    uneven = weighted_cross_entropy(logits[rows], rows, torch.tensor([0.75, 0.25]))
    assert uneven.item() == pytest.approx(even.item())
