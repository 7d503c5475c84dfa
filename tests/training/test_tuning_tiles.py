import errno
import io

import numpy as np
import pytest

from bioensemble.inputs.datasets.dataset import Dataset
from bioensemble.inputs.preprocessing import tiling
from bioensemble.inputs.preprocessing.plan import Preprocessing
from bioensemble.training.data.dataset import CheckedDataset, require_sound
from bioensemble.training.members.cnn import spool
from bioensemble.training.members.cnn.tiles import TileDataset

SETS = {
    "fields": ([(700, 900)] * 2, np.uint8),
    "deep fields": ([(700, 900)] * 2, np.uint16),
    "padded": ([(40, 90 + 7 * n, 3) for n in range(4)], np.uint8),
}


def tiled(name):
    (shapes, dtype), random = SETS[name], np.random.default_rng(0)
    images = [random.integers(np.iinfo(dtype).max, size=shape, dtype=dtype) for shape in shapes]
    corpus = CheckedDataset.of(require_sound(Dataset.of(images, np.arange(len(images)) % 2)))
    return TileDataset.of(corpus, corpus.fit_preprocessing())


def three_epochs(dataset):
    random = np.random.default_rng(0)
    return np.concatenate([tiles for _ in range(3) for tiles, _ in dataset.epoch(3, random)])


def counting(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(name) or real(*given))
    return calls


@pytest.mark.parametrize("name", SETS)
def test_kept_images_give_the_very_tiles_that_scoring_cuts(name):
    dataset = tiled(name)
    plan = dataset.images[0].preprocessing
    scored = {t.tobytes() for i in dataset.images for t in plan.tiling.tiles(plan.load(i.source))}
    with dataset.decoding_once() as kept:
        tiles = three_epochs(kept)
    assert {tile.tobytes() for tile in tiles} <= scored
    np.testing.assert_array_equal(tiles, three_epochs(dataset))


def test_a_field_is_decoded_once_and_only_the_tiles_drawn_are_resized(monkeypatch):
    dataset = tiled("fields")
    loads = counting(monkeypatch, Preprocessing, "load")
    resizes = counting(monkeypatch, tiling, "_resize")
    with dataset.decoding_once() as kept:
        tiles = three_epochs(kept)
    assert (len(loads), len(resizes), len(tiles)) == (2, 24, 24)


def test_images_past_the_room_on_disk_are_decoded_again_to_the_same_tiles(monkeypatch):
    dataset = tiled("fields")
    expected = three_epochs(dataset)
    monkeypatch.setattr(spool, "MOST_BYTES", 1_500_000)  # For one field of the two.
    loads = counting(monkeypatch, Preprocessing, "load")
    with dataset.decoding_once() as kept:
        np.testing.assert_array_equal(three_epochs(kept), expected)
    assert len(loads) == 1 + 3


def test_a_full_disk_only_ends_the_keeping():
    class Full(io.BytesIO):
        def write(self, content):
            if self.tell():
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content)

    kept, window = spool.Spool(Full(), room=10**6), np.full((2, 2, 1), 0.1, np.float32)
    kept.write(0, [window])
    kept.write(1, [window])
    assert (kept.count(0), kept.count(1)) == (1, 0)
    np.testing.assert_array_equal(next(kept.read(0, [0])), window)
