"""Slides of 4 µm a pixel, with a band of 400 µm for each kind of area."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from bioensemble.inputs.images.reader import Sample
from bioensemble.inputs.slides.morphology import dilated, eroded
from bioensemble.inputs.slides.placing import squares
from bioensemble.inputs.slides.tissue import find_tissue

SHAPE = 200, 100


def noise(level, spread, seed=0):
    level = np.atleast_1d(level)
    return level + spread * np.random.default_rng(seed).normal(size=(*SHAPE, len(level)))


def texture(level, spread):
    blobs = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=SHAPE), 2)
    return noise(level, 1) + (blobs / blobs.std())[..., None] * spread


def fat():
    """Cells of 100 µm, whose membranes are 4 µm wide."""
    pixels = noise((240, 238, 241), 1)
    pixels[::25] = pixels[:, ::25] = pixels[-1] = pixels[:, -1] = 215, 180, 205
    return pixels


def dusty():
    pixels = noise((240, 238, 241), 1)
    pixels[5::20, 5::20] = pixels[6::20, 5::20] = 120
    return pixels


def shares(bands, dtype=np.uint8, names=()):
    """Give the share of each band's tiles that count as tissue."""
    pixels = np.hstack(bands).clip(min=0)
    pixels = (pixels.clip(max=255) if dtype == np.uint8 else pixels).astype(dtype)
    with Sample("", pixels, pixel_size=4).open_slide() as slide:
        tissue = find_tissue(replace(slide, info=replace(slide.info, channel_names=names)), 25)
    filled = tissue.fills(squares(np.arange(0, pixels.shape[1], 25), np.arange(0, 200, 25), 25))
    return filled.reshape(8, len(bands), 4).mean(axis=(0, 2)).tolist()


def test_fat_and_pale_tissue_are_kept_but_not_glass_dust_or_any_fill():
    glass, stain = noise((240, 238, 241), 1), texture((170, 100, 160), 20)
    pale, grey = noise((236, 224, 235), 1), texture((150, 150, 150), 20)
    fills = [noise([level] * 3, 0) for level in (0, 255, 128, 25)]
    bands = [stain, glass, fat(), glass, pale, grey, glass, dusty(), *fills]
    assert shares(bands) == [1, 0, 1, 0, 1, 1, 0, 0, 0, 0, 0, 0]
    assert shares([257 * band for band in bands[:8]], np.uint16) == [1, 0, 1, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("names", [("Red", "Green", "Blue"), ("TL 630", "TL 530", "TL 470")])
def test_brightfield_is_known_also_when_its_channels_have_names(names):
    glass, stain = noise((240, 238, 241), 1), texture((170, 100, 160), 20)
    assert shares([stain, glass, fat(), glass], names=names) == [1, 0, 1, 0]


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 16)])
def test_grey_brightfield_has_bright_glass_at_any_depth(dtype, scale):
    assert shares([scale * texture(150, 20), scale * noise(235, 1)], dtype) == [1, 0]


@pytest.mark.parametrize("lit", [(1, 0, 0), (1, 1, 1), (1,)])
@pytest.mark.parametrize("signal", [150, 5000])
def test_a_cameras_offset_is_not_taken_for_bright_glass(lit, signal):
    glass = noise([500] * len(lit), 1)
    tissue = glass + np.array(lit) * texture(signal, signal / 5)
    assert shares([glass, tissue, glass], np.uint16) == [0, 1, 0]


def test_what_is_transparent_is_not_tissue_whatever_its_colour():
    stain = texture((170, 100, 160), 20)
    bands = [np.dstack([stain, np.full(SHAPE, alpha)]) for alpha in (255, 0)]
    assert shares(bands) == [1, 0]


@pytest.mark.parametrize("level", [(170, 100, 160), (60, 25, 60), (128,), (900, 2000), (700,) * 5])
def test_a_slide_that_is_all_tissue_loses_none(level):
    dtype = np.uint8 if max(level) < 256 else np.uint16
    assert shares([texture(level, min(level) / 5)], dtype) == [1]


@pytest.mark.parametrize("level", [(240, 238, 241), (255, 255, 255), (0, 0, 0), (100,) * 4])
def test_a_slide_without_tissue_has_none(level):
    dtype = np.uint8 if len(level) == 3 else np.uint16
    assert shares([noise(level, 2)], dtype) == [0]


@pytest.mark.parametrize(
    ("channels", "dtype", "scale"),
    [(1, np.uint8, 1), (3, np.uint8, 1), (3, np.uint16, 20), (6, np.uint16, 9), (2, "f4", 0.001)],
)
def test_in_fluorescence_a_dim_signal_in_any_one_channel_is_tissue(channels, dtype, scale):
    glass, only_last = noise([12] * channels, 1), np.eye(channels)[-1]
    bright = texture([150] * channels, 30)
    dim = glass + only_last * texture([14] * channels, 2)
    bands = [noise([0] * channels, 0), glass, bright, glass, dim]
    assert shares([scale * band for band in bands], dtype) == [0, 0, 1, 0, 1]


@pytest.mark.parametrize("radius", [0, 1, 2, 5, 8, 40])
def test_morphology_agrees_with_scipy(radius):
    plane = np.random.default_rng(0).integers(255, size=(30, 50), dtype=np.uint8)
    side = 2 * radius + 1
    assert_array_equal(dilated(plane, radius), ndimage.maximum_filter(plane, side, mode="nearest"))
    assert_array_equal(eroded(plane, radius), ndimage.minimum_filter(plane, side, mode="nearest"))
