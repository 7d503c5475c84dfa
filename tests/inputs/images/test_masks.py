"""Masks as segmentation tools save them."""

import io
import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.measure import grid_points_in_poly

from bioensemble.inputs.images.masks import outline_of, read_mask
from bioensemble.inputs.images.objects import Box, Object
from bioensemble.system.errors import ImageError

BOXES = [Box(2, 1, 6, 4), Box(10, 8, 20, 16)]


def objects_in(mask):
    return [Object(name, box, mask) for name, box in read_mask(mask).boxes.items()]


def labelled(first, second, dtype=np.uint8):
    labels = np.zeros((16, 20), dtype)
    labels[1:4, 2:6], labels[8:, 10:] = first, second
    return labels


def tiff(pixels):
    tifffile.imwrite(content := io.BytesIO(), pixels)
    return content.getvalue()


def saved(image, kind="PNG"):
    image.save(content := io.BytesIO(), kind)
    return content.getvalue()


def paletted(labels):
    image = Image.fromarray(labels)
    image.putpalette(np.random.default_rng(0).bytes(768))
    return saved(image)


def feature(box, kind="detection", holes=(), **more):
    rings = [[[a, b], [c, b], [c, d], [a, d], [a, b]] for a, b, c, d in (box, *holes)]
    geometry = {"type": "Polygon", "coordinates": rings}
    return {"type": "Feature", "geometry": geometry, "properties": {"objectType": kind}, **more}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (tiff(labelled(3, 300, np.uint16)), "3 300"),
        (tiff(labelled(3, 7, np.float32)), "3 7"),
        (tiff(labelled(5, 4_000_000_000, np.uint32)), "5 4000000000"),
        (tiff(labelled(255, 255)), "1 2"),
        (tiff(labelled(1, 1, bool)), "1 2"),
        (tiff(255 - labelled(255, 255)), "1 2"),
        (saved(Image.fromarray(labelled(4, 9)).convert("RGB")), "4 9"),
        (paletted(labelled(4, 9)), "4 9"),
        (json.dumps([feature(box) for box in BOXES]).encode(), "1 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_kind_of_mask_gives_the_same_objects(content, names):
    found = objects_in(content)
    assert [(each.name, each.box) for each in found] == list(zip(names.split(), BOXES, strict=True))
    inside = read_mask(content).inside(found[0].name, Box(0, 0, 20, 16))
    assert np.array_equal(inside, labelled(1, 0))


def test_qupaths_detections_keep_their_ids_and_holes_and_outrank_annotations(tmp_path):
    features = [
        feature((0, 0, 20, 16), "annotation", id="region"),
        feature((2, 2, 8, 8), "cell", holes=[(4, 4, 6, 6)], id="a1"),
        {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 1]}},
    ]
    path = tmp_path / "field.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert objects_in(path) == [Object("a1", Box(2, 2, 8, 8), path)]
    mask = read_mask(path)
    assert mask.inside("a1", Box(0, 0, 20, 16)).sum() == 36 - 4
    assert [mask.at(2, 2), mask.at(4, 4)] == ["a1", None]


def test_an_outline_holds_the_objects_pixels_and_no_others():
    labels = labelled(2, 2)
    labels[8:11, 10:14] = 0
    (both,) = objects_in(tiff(labels))
    rings = outline_of(both)
    assert len(rings) == 2
    assert all(ring[0] == ring[-1] for ring in rings)
    drawn = sum(grid_points_in_poly(labels.shape, np.array(ring)[:, ::-1] - 0.5) for ring in rings)
    assert np.array_equal(drawn, labels > 0)
    assert outline_of(Object("1", BOXES[0])) == [[(2, 1), (6, 1), (6, 4), (2, 4), (2, 1)]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x93NUMPY" + bytes(100), "--save_png"),
        (b'{"name": "settings"}', "not GeoJSON"),
        (b'[{"geometry": {"type": "Polygon", "coordinates": [[[NaN, 1]]]}}]', "not GeoJSON"),
        (tiff(labelled(0.5, 0.9, np.float32)), "fractions"),
        (tiff(np.dstack([labelled(1, 2), labelled(2, 1), labelled(3, 3)])), "in colour"),
        (tiff(np.stack([labelled(1, 2)] * 5)), "a mask is one plane"),
        (tiff(np.tile(labelled(1, 2), (4, 4))), "2 values in 32 pieces"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_mask_is_refused_with_a_way_out(content, message):
    with pytest.raises(ImageError, match=message):
        objects_in(content)
