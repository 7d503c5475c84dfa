"""Objects as the models see them."""

import io

import numpy as np
import pytest
import tifffile

from bioensemble.inputs.images.masks import read_mask
from bioensemble.inputs.images.objects import Box, Object
from bioensemble.inputs.images.reader import Sample
from bioensemble.inputs.preprocessing.plan import Preprocessing
from bioensemble.inputs.preprocessing.survey import survey_images
from bioensemble.system.errors import ImageError

WHITE = np.full((300, 400), 200, np.uint8)


def tiff(pixels, pixel_size=None):
    stated = {"PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size} if pixel_size else {}
    tifffile.imwrite(content := io.BytesIO(), pixels, ome=True, metadata=stated)
    return content.getvalue()


def boxed(field, *boxes, **more):
    return [Sample("field", field, object=Object("1", Box(*box), **more)) for box in boxes]


def squares(field, *sides):
    return boxed(field, *(Box.around(200, 150, side) for side in sides))


def masked(field, labels):
    boxes = read_mask(mask := tiff(labels)).boxes.items()
    return [Sample("field", field, object=Object(name, box, mask)) for name, box in boxes]


def plan(samples, labels=None):
    return Preprocessing.fit(survey_images(samples), stack=None, labels=labels)


def width_of(image):
    """Count the columns that are not faded."""
    return int((image[..., 0] > 150).any(axis=0).sum())


@pytest.fixture(scope="module")
def touching():
    labels = np.zeros((64, 64), np.uint8)
    labels[10:42, 10:42] = np.where(np.tri(32), 1, 2)
    return labels


def test_objects_keep_their_relative_size_and_outsize_ones_their_order():
    planned = plan(squares(WHITE, *[16, 32] * 20, 280))
    assert (planned.crop.window, planned.crop.side) == (40, 40)
    images = list(planned.load_all(squares(WHITE, 3, 16, 32, 48, 280)))
    assert {image.shape for image in images} == {(40, 40, 1)}
    assert list(map(width_of, images)) == [3, 16, 32, 35, 39]


def test_a_rare_class_of_larger_objects_fits_the_window():
    samples = squares(WHITE, *[20] * 30, 38)
    assert plan(samples).crop.size == 23
    assert plan(samples, [0] * 30 + [1]).crop.size == 38


def test_an_object_at_the_border_is_centred_and_one_outside_is_refused():
    planned = plan(squares(WHITE, 16, 32))
    inner, cut_off, outside = boxed(WHITE, (50, 50, 66, 60), (-9, 290, 16, 310), (400, 0, 410, 9))
    assert np.array_equal(planned.load(cut_off) == 200, planned.load(inner) == 200)
    with pytest.raises(ImageError, match=r"field \(object 1\) lies outside .* is 400 x 300"):
        planned.load(outside)


def test_the_mask_tells_which_of_two_touching_objects_is_meant(touching):
    samples = masked(WHITE[:64, :64], touching)
    planned = plan(samples)
    lower, upper = (image[..., 0] for image in planned.load_all(samples))
    assert np.array_equal(lower[4:36, 4:36] == 200, touching[10:42, 10:42] == 1)
    assert (upper == 200).sum() == (touching == 2).sum()
    assert 0 < lower[18, 20] <= 100  # Context is dim,
    assert lower[4, 35] == 0  # and ends.


def test_a_model_takes_only_objects_of_which_as_much_is_known(touching):
    field = np.random.default_rng(0).integers(255, size=(64, 64), dtype=np.uint8)
    masks = masked(field, touching)
    boxes = boxed(field, *(sample.object.box for sample in masks))
    points = boxed(field, Box.around(26, 26, 20), is_point=True)
    assert np.array_equal(plan(boxes).load(masks[1]), plan(boxes).load(boxes[1]))
    assert np.array_equal(plan(points).load(masks[0]), plan(points).load(points[0]))
    for trained, given, message in (
        (masks, boxes[0], "as boxes, .* marked by masks"),
        (boxes, points[0], "as points, .* marked by boxes"),
        (points, field, "is given whole"),
    ):
        with pytest.raises(ImageError, match=message):
            plan(trained).load(given)
    with pytest.raises(ImageError, match="is 400 x 300 pixels, but its mask is 64 x 64"):
        plan(masks).load(masked(WHITE, touching)[0])


def test_a_model_of_crops_takes_an_object_as_the_file_cut_by_its_box():
    field = np.random.default_rng(0).integers(4096, size=(64, 64, 2), dtype=np.uint16)
    planned = plan([field[:40, :40]])
    assert "crop" not in planned.model_dump()
    ordinary, tiny = planned.load_all(boxed(field, (5, 9, 45, 44), (62, 0, 64, 3)))
    assert np.array_equal(ordinary, planned.load(field[9:44, 5:45]))
    assert np.array_equal(tiny, planned.load(field[:8, 56:]))


def test_an_object_in_finer_pixels_is_rescaled():
    planned = plan(squares(tiff(WHITE, 0.5), 16, 32))
    (fine,) = squares(tiff(WHITE, 0.25), 32)
    assert width_of(planned.load(fine)) == 16
    assert not planned.prepare(fine).unusual


def test_the_digest_covers_the_outline_and_the_surroundings(touching):
    field, other = WHITE[:64, :64], WHITE[:64, :64].copy()
    other[8, 8] = 0
    samples = [masked(*pair)[0] for pair in ((field, touching), (other, touching))]
    samples += [masked(field, touching.T)[0], masked(field.copy(), touching)[0]]
    first, *others = (facts.digest for facts in survey_images(samples))
    assert [digest == first for digest in others] == [False, False, True]
