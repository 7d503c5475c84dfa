"""Channel files, scenes and objects over HTTP, with the routes in this process."""

import io
import re
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import tifffile
import zarr
from starlette.testclient import TestClient

from bioensemble.inputs.preprocessing import cropping
from bioensemble.models import Ensemble
from bioensemble.service import limits, routes
from bioensemble.service.batching import Scorer
from bioensemble.service.wording import for_client
from bioensemble.system.timing import Timer
from bioensemble.training import train

from ..plates import DYES, FIELDS, files_of, trained_plate
from ..slides import picture, write_ome, write_svs

BOXES = b"object;xmin;ymin;xmax;ymax\n<i>;0;0;48;48\nb;48;0;96;48\n"


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    return trained_plate(tmp_path_factory)


@pytest.fixture(scope="module")
def texture_model(tmp_path_factory, textures):
    images, labels = textures({"fine": 10, "rough": 10}, channels=1)
    return train(images, tmp_path_factory.mktemp("grey") / "model", labels=labels, members=["lbp"])


@pytest.fixture
def ask(monkeypatch):
    def ask(model, route="/predict", **fields):
        monitor = Timer()
        monitor.count = Mock()
        monkeypatch.setattr(routes, "scorer", Mock(return_value=Scorer(model, monitor)))
        files = [(field, file) for field, files in fields.items() for file in files]
        return TestClient(routes.api).post(route, files=files)

    return ask


def uploads(root, well):
    return [(path.name, (root / path).read_bytes()) for path in files_of(well)]


def tiff(*scenes):
    with tifffile.TiffWriter(content := io.BytesIO(), ome=True) as file:
        for number, pixels in enumerate(scenes):
            file.write(np.squeeze(pixels), metadata={"Name": f"site {number}"})
    return content.getvalue()


def cells(reply, *names):
    assert reply.status_code == 200, reply.text
    return [tuple(entry.get(name) for name in names) for entry in reply.json()["predictions"]]


def test_channel_files_and_masks_get_the_answers_of_predict(ask, plate):
    model = Ensemble.load(plate / "model")
    (*one, mask), (*two, other_mask) = uploads(plate, "B7"), uploads(plate, "D6")
    expected = [
        (p.object.name, *p.object.box, pytest.approx(p.probabilities, abs=1e-5))
        for p in model.predict(plate / "plate", masks=plate / "plate")
    ]
    names = "object", "xmin", "ymin", "xmax", "ymax", "probabilities"
    assert cells(ask(model, images=one + two, masks=[mask, other_mask]), *names) == expected
    untagged = [(name, content) for name, (_, content) in zip("xyz", one, strict=True)]
    by_dye = [(f"{n}{name}", content) for n, (name, content) in enumerate(one)][::-1]
    for channels in (one[::-1], untagged, by_dye):
        assert cells(ask(model, channels=channels, masks=[mask]), *names) == expected[:12]

    reply = ask(model, "/explain", channels=one, masks=[mask])
    assert [label[0] for (label,) in cells(reply, "label")] == list(FIELDS["B7"][1].lower())
    assert cells(reply, "channels")[0] == ({d: n for d, (n, _) in zip(DYES, one, strict=True)},)
    (field,) = reply.json()["fields"]
    assert (field["name"], field["preview"][:15]) == (one[0][0], "data:image/jpeg")


def test_an_error_names_the_requests_fields_and_no_option_of_a_command(ask, plate):
    model = Ensemble.load(plate / "model")
    *channels, _ = uploads(plate, "B7")
    grey = tiff(np.zeros((96, 128), np.uint8))
    tifffile.imwrite(layers := io.BytesIO(), np.zeros((2, 96, 128), np.uint8), imagej=True)
    layered = [(name, layers.getvalue()) for name, _ in channels]
    for fields, way_out in [
        ({"channels": channels}, "Send masks in the field 'masks'."),
        ({"channels": layered}, "send each in a request of its own if they are separate images."),
        ({"images": [("a", grey)], "boxes": [("b", "x,y,width,height\n1,1,9,9")]}, "xmin"),
    ]:
        error = ask(model, **fields).json()["error"]
        assert (way_out in error, "--" in error) == (True, False), error
    for needed in cropping._NEEDED.values():
        assert re.fullmatch(r"--masks\.png: Send .*'masks'\.", for_client(f"--masks.png: {needed}"))


@pytest.mark.parametrize(
    ("stack", "shapes", "way_out"),
    [
        (None, [(2, 1)], "2 depth planes. The model takes single planes. Send one."),
        (None, [(1, 1)] * 2, "single planes, so send each in a request of its own if they are"),
        ("3", [(2, 1)], "no plane 3. The model takes that plane of each stack. Send a deeper"),
        ("3", [(4, 2)], "so the model's plane 3 could mean several. Send one time point."),
    ],
)
def test_a_refused_stack_names_no_option_of_training(
    ask, textures, tmp_path, stack, shapes, way_out
):
    images, labels = textures({"fine": 5, "rough": 5}, channels=2)
    model = train(images, tmp_path / "model", labels=labels, members=["lbp"], stack=stack)
    files = []
    for number, (depth, times) in enumerate(shapes, start=1):
        pixels = np.zeros((times, depth, 48, 48), np.uint8)
        tifffile.imwrite(content := io.BytesIO(), pixels, imagej=True, metadata={"axes": "TZYX"})
        files.append((f"a_z{number}.tif", content.getvalue()))
    error = ask(model, images=files).json()["error"]
    assert (way_out in error, "--" in error) == (True, False), error


def test_one_channel_of_several_is_refused_with_no_option_of_a_command(ask, textures, tmp_path):
    images, labels = textures({"fine": 5, "rough": 5}, channels=2)
    model = train(images, tmp_path / "model", labels=labels, members=["lbp"])
    error = ask(model, images=[("a.tif", tiff(images[0][..., 0]))]).json()["error"]
    assert ("give them together" in error, "--" in error) == (True, False), error


def test_a_field_with_a_fault_fails_alone(ask, plate):
    model = Ensemble.load(plate / "model")
    (*one, mask), (*two, _) = uploads(plate, "B7"), uploads(plate, "D6")
    for bad, cause in [
        (tiff(np.eye(20, dtype=np.uint8)), "its mask is 20 x 20"),
        (tiff(np.zeros((96, 128), np.uint8)), "has no objects"),
        (b"{", "not GeoJSON"),
    ]:
        *good, (error,) = cells(ask(model, images=one + two, masks=[mask, ("m", bad)]), "error")
        assert (good, cause in error) == ([(None,)] * 12, True)
    errors = cells(ask(model, images=one + two[:2], masks=[mask, ("m", mask[1])]), "error")
    assert (errors[:12], "RFP" in errors[12][0]) == ([(None,)] * 12, True)
    reply = ask(model, images=one + two, masks=[mask])
    assert (reply.status_code, "2 images but 1 mask" in reply.text) == (400, True)


def test_files_that_can_be_scored_alone_stay_apart_and_get_plain_entries(
    ask, texture_model, textures
):
    images, _ = textures({"fine": 1, "rough": 1}, channels=1, seed=1)
    files = [(f"a_{dye}.tif", tiff(image)) for dye, image in zip(DYES, images, strict=False)]
    reply = ask(texture_model, "/explain", images=files)
    assert cells(reply, "label") == [("fine",), ("rough",)]
    assert list(reply.json()) == ["model", "predictions"]
    assert list(ask(texture_model, images=files).json()["predictions"][0]) == [
        *("name", "label", "confidence", "probabilities", "review", "novel", "error", "members")
    ]


def test_scenes_and_a_zipped_zarr_are_scored(ask, texture_model, textures, tmp_path):
    images, _ = textures({"fine": 1, "rough": 1}, channels=1, seed=1)
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)
    group.create_array("0", data=images[1][..., 0])
    axes = [{"name": name, "type": "space"} for name in "yx"]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [{"path": "0"}]}]
    shutil.make_archive(tmp_path / "a.zarr", "zip", tmp_path, "a.zarr")
    files = [("two.tif", tiff(*images)), ("a.zarr.zip", (tmp_path / "a.zarr.zip").read_bytes())]
    assert cells(ask(texture_model, images=files), "name", "scene", "label") == [
        ("two.tif", "site 0", "fine"),
        ("two.tif", "site 1", "rough"),
        ("a.zarr.zip", None, "rough"),
    ]


def test_boxes_name_only_the_uploads(ask, texture_model, textures, tmp_path):
    images, _ = textures({"fine": 1, "rough": 1}, channels=1, seed=1)
    one, two = ("a.tif", tiff(np.hstack(images))), ("b.tif", tiff(np.hstack(images[::-1])))
    reply = ask(texture_model, images=[one], boxes=[("b.csv", BOXES)])
    assert cells(reply, "object", "label") == [("<i>", "fine"), ("b", "rough")]

    (tmp_path / "c.tif").write_bytes(one[1])
    tifffile.imwrite(tmp_path / "m.tif", np.ones((48, 96), np.uint8))
    rows = [f"{name},0,0,48,48,{tmp_path / 'm.tif'},1" for name in ("b.tif", "a.tif")]
    table = "\n".join(["path,xmin,ymin,xmax,ymax,mask,object", *rows])
    reply = ask(texture_model, images=[one, two], boxes=[("b.csv", table)])
    assert cells(reply, "xmax", "label") == [(48, "fine"), (48, "rough")]
    for bad in (table.replace("b.tif", str(tmp_path / "c.tif")), BOXES, "", "a,b\n1,2", b"\0"):
        assert ask(texture_model, images=[one, two], boxes=[("b.csv", bad)]).status_code == 400


def test_scenes_objects_and_their_pixels_count_towards_the_limits(ask, texture_model, monkeypatch):
    monkeypatch.setattr(Ensemble, "stream", None)  # Nothing may be scored.
    monkeypatch.setattr(limits, "MAX_PIXELS", 70_000)
    monkeypatch.setattr(limits, "MAX_OBJECTS", 20)
    monkeypatch.setattr(limits, "MAX_SCENES", 9)
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 1000)
    plane = np.zeros((100, 100), np.uint8)
    dots, field = plane.copy(), [("a", tiff(plane))]
    dots[10:90:10, 10:90:10] = 1
    header = "xmin,ymin,xmax,ymax\n"
    for things, fields in [
        ("10 scenes", {"images": [("a", tiff(*[plane[:8]] * 10))]}),
        ("80,000 pixels", {"images": [("a", tiff(*[plane] * 8))]}),
        ("64 objects", {"images": field, "masks": [("m", tiff(dots))]}),
        ("100,000 pixels", {"images": field, "masks": [("m", tiff(np.tile(dots, (3, 3))))]}),
        ("21 or more objects", {"images": field, "boxes": [("b", header + "0,0,9,9\n" * 99)]}),
        ("1,001 bytes", {"images": field, "masks": [("m", " " * 1001)]}),
        ("pixels", {"images": field, "boxes": [("b", header + "0,0,99,99\n1,1,99,99\n" * 4)]}),
    ]:
        reply = ask(texture_model, **fields)
        assert (reply.status_code, things in reply.text) == (413, True), reply.text


def test_masks_go_to_the_images_that_they_are_named_after(ask, plate):
    model = Ensemble.load(plate / "model")
    (*one, mask), (*two, other) = uploads(plate, "B7"), uploads(plate, "D6")

    def boxes(*masks):
        return cells(ask(model, images=one + two, masks=masks), "name", "xmin", "label")

    assert boxes(other, mask) == boxes(mask, other) == boxes(("x", mask[1]), ("y", other[1]))
    reply = ask(model, images=one + two, masks=[other, ("x", mask[1])])
    assert (reply.status_code, f"{other[0]} is named after" in reply.text) == (400, True)


def test_a_lone_box_is_never_passed_over_for_the_whole_image(ask, texture_model, textures):
    (image,), _ = textures({"fine": 1}, channels=1, seed=1)
    height, width = image.shape[:2]

    def send(box):
        table = "b.csv", f"xmin,ymin,xmax,ymax\n{box}".encode()
        return ask(texture_model, images=[("a.tif", tiff(image))], boxes=[table])

    assert cells(send(f"1,1,{width},{height}"), "object", "xmin") == [("1", 1)]
    reply = send("900,900,940,940")
    assert (reply.status_code, "outside the image" in reply.text) == (422, True)


def test_a_slide_is_refused_and_never_gets_one_label(ask, texture_model, tmp_path):
    slides = write_svs(tmp_path / "a.svs", picture()), write_ome(tmp_path / "b.tif", picture())
    reply = ask(texture_model, images=[(path.name, path.read_bytes()) for path in slides])
    assert (reply.status_code, reply.text.count("is a whole slide")) == (422, 2)
