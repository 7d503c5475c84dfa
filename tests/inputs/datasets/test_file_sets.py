"""Images that are saved as a file for each channel or plane."""

from pathlib import Path, PurePosixPath

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bioensemble.inputs.datasets.dataset import Dataset
from bioensemble.inputs.datasets.file_sets.joining import as_images
from bioensemble.inputs.datasets.given import list_data
from bioensemble.inputs.datasets.hints import NO_HINTS, Hints
from bioensemble.inputs.datasets.unlabelled import list_unlabelled
from bioensemble.inputs.images.reader import Sample
from bioensemble.system.errors import DataError, ImageError

from ..writers import noise, pillow, tiff_pages

ROOT, TABLE = Path("data"), Path("data/labels.csv")
PLANES = noise(12, 16, 16)
GUID = "2F18CD-EDF0-4BCD-98CF-3A07E5A582F"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(names, planes=PLANES):
    paths = [ROOT / f"{name}.png" for name in names]
    for path, plane in zip(paths, planes, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pillow(plane, "PNG"))
    return paths


def table(header, rows):
    TABLE.write_text("\n".join([header, *rows]))
    return TABLE


def two_fields(names):
    """List them in each way that there is."""
    paths = make(f"a/{name.replace('#', n)}" for n in "12" for name in names.split())
    rows = [f"{path.relative_to(ROOT)},a" for path in paths]
    return paths, [list_data(ROOT), list_unlabelled([ROOT]), list_data(table("path,label", rows))]


def channels(sample):
    try:
        with sample.open() as image:
            return " ".join(image.info.channel_names)
    except ImageError as error:
        return str(error)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("C0#_s1_w1 C0#_s1_w2", "w1 w2"),
        (f"A0#_w11#{GUID}1 A0#_w2C#{GUID}2", "w1 w2"),
        ("x#_w1DAPI_s1 x#_w2Confocal_s1", "w1 w2"),
        ("r01c0#f01p01-ch2sk1fk1fl1 r01c0#f01p01-ch10sk1fk1fl1", "ch2 ch10"),
        ("x#_c01 x#_c02", "c01 c02"),
        ("C1-x# C2-x#", "C1 C2"),
        ("x_D03f0#d0 x_D03f0#d1", "d0 d1"),
        ("B#_01_1_3_RFP_001 B#_01_2_3_GFP_001", "RFP GFP"),
        ("x#_ch1_GFP x#_ch2_DAPI", "GFP DAPI"),
        ("x_F00#L01A01Z01C01 x_F00#L01A02Z01C02", "C01 C02"),
        ("x#_red x#_green", "red green"),
        ("DAPI/# GFP/#", "DAPI GFP"),
        ("GFP_screen/x#_DAPI GFP_screen/x#_GFP", "DAPI GFP"),
        ("x#/c1 x#/c2", "c1 c2"),
    ],
)
def test_files_that_differ_in_a_channel_are_one_image(names, expected):
    paths, listings = two_fields(names)
    for found in listings:
        assert [image.name for image in found.images] == [str(paths[0]), str(paths[2])]
        assert found.relative_paths[1] == PurePosixPath(*paths[2].parts[1:])
        assert channels(found.images[1]) == expected
        assert_array_equal(found.images[1].read(), np.dstack(PLANES[2:4]))
    assert len(list_unlabelled([ROOT], hints=Hints(channels="None")).images) == 4


@pytest.mark.parametrize("names", ["x#_z9 x#_z10", "r01c0#f01p01-ch1 r01c0#f01p02-ch1"])
def test_files_that_differ_in_a_plane_are_a_stack(names):
    for found in two_fields(names)[1]:
        _, second = found.images
        assert_array_equal(second.read(stack="2")[..., 0], PLANES[3])
        with pytest.raises(ImageError, match=r"planes of a stack\. Train with --stack"):
            second.read()


def test_planes_and_channels_are_joined_together_and_a_gap_is_an_error():
    for found in two_fields("x#_Z0_ch00 x#_Z1_ch00 x#_Z2_ch00 x#_Z1_ch01")[1]:
        expected = np.dstack([PLANES[4:7].max(axis=0), PLANES[7]])
        assert_array_equal(found.images[1].read(stack="max"), expected)
    make(["a/x1_Z4_ch00"])
    first, second = list_data(ROOT).images
    assert "lacks the planes between Z2 and Z4" in channels(first)
    assert channels(second) == "ch00 ch01"


def test_channels_exported_in_false_colour_keep_their_values():
    one, two, dark = *PLANES[:2], 0 * PLANES[0]
    make(["a/x_ch00", "a/x_ch01"], [np.dstack([dark, dark, one]), np.dstack([two, dark, two])])
    assert_array_equal(list_data(ROOT).images[0].read(), np.dstack([one, two]))


def test_a_missing_or_extra_channel_is_an_error_for_that_field_alone():
    fields = {1: "12", 2: "2", 3: "12", 4: "123", 5: "13"}
    make(f"a/s{n}_w{w}" for n, found in fields.items() for w in found)
    for found in (list_data(ROOT), list_unlabelled([ROOT])):
        one, two, three, four, five = map(channels, found.images)
        assert one == three == "w1 w2"
        assert two.startswith("data/a/s2_w2.png is of an image that lacks the file of w1:")
        assert "has an extra file, of w3: the other images have the channels w1, w2" in four
        assert "lacks the file of w2 and has an extra file, of w3" in five


def test_a_merged_picture_among_files_of_channels_is_left_whole():
    make(["1_DAPI", "1_GFP", "2_DAPI", "2_GFP", "3_DAPI_GFP"], [*PLANES[:4], noise(16, 16, 3)])
    assert [image.read().shape[2] for image in list_unlabelled([ROOT]).images] == [2, 2, 3]


def test_one_field_alone_is_joined_and_two_plates_are_kept_apart():
    make(f"{plate}/A01_w{w}" for plate in "pq" for w in "13")
    assert [channels(image) for image in list_unlabelled([ROOT / "p"]).images] == ["w1 w3"]
    _, second = list_unlabelled([ROOT / "p", ROOT / "q"]).images
    assert_array_equal(second.read(), np.dstack(PLANES[2:4]))


def test_a_pattern_names_the_channel_and_finds_the_files_beside_a_listed_one():
    paths = make(f"f{n}-{name}" for n in "12" for name in ("1-lamin", "2-sox2"))
    hints = Hints(channels=r"-(\d)-(?P<channel>\w+)\.png")
    for inputs in ([ROOT], [table("path", ["f1-1-lamin.png", "f2-2-sox2.png"])]):
        _, second = list_unlabelled(inputs, hints=hints).images
        assert (channels(second), second.files) == ("lamin sox2", tuple(paths[2:]))


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(", "not a regular expression"), ("_w1", "has no brackets"), ("(q)", "finds no channel")],
)
def test_a_bad_pattern_is_explained(pattern, message):
    with pytest.raises(DataError, match=message):
        list_unlabelled(make(["x_w1"]), hints=Hints(channels=pattern))


def test_one_field_with_two_labels_is_an_error():
    make(f"{n}_ch{c}" for n in "12" for c in "12")
    rows = ["1_ch1.png,a", "1_ch2.png,a", "2_ch1.png,a", "2_ch2.png,b"]
    good, bad = map(channels, list_data(table("path,label", rows)).images)
    assert (good, "different labels" in bad) == ("ch1 ch2", True)


def test_uploads_are_joined_scene_by_scene():
    names = ["x_DAPI.tif", "x_GFP.tif"]
    files = [tiff_pages((a, {}), (b, {}), ome=True) for a, b in (PLANES[:2], PLANES[2:4])]
    listed = Dataset(list(map(Sample, names, files)), relative_paths=[*map(PurePosixPath, names)])
    _, second = as_images(listed, NO_HINTS).images
    assert (second.name, second.scene) == ("x_DAPI.tif", "Image1")
    assert_array_equal(second.read(), np.dstack([PLANES[1], PLANES[3]]))


def test_a_table_can_label_each_scene():
    ROOT.mkdir()
    (ROOT / "x.tif").write_bytes(tiff_pages(*[(plane, {}) for plane in PLANES[:3]], ome=True))
    found = list_data(table("path,scene,label", ["x.tif,Image2,a", "x.tif,Image0,b", "x.tif,9,b"]))
    assert_array_equal([image.read()[..., 0] for image in found.images[:2]], PLANES[[2, 0]])
    assert "has no scene '9'" in channels(found.images[2])


@pytest.mark.real_data
def test_real_cell_painting_files_are_two_fields_of_three_channels(real_data):
    found = list_unlabelled([real_data / "formats/nf1"], groups=r"^([A-H]\d+)_")
    assert found.groups == ("B7", "D6")
    assert [channels(image) for image in found.images] == ["DAPI GFP RFP"] * 2
    assert [image.read().shape for image in found.images] == [(904, 1224, 3)] * 2


@pytest.mark.parametrize(("column", "images"), [("Week_no", 4), ("wavelength", 2)])
def test_a_column_of_weeks_shows_that_tags_are_no_channels(column, images):
    paths = make(["m1_w1", "m1_w2", "m2_w1", "m2_w2"])
    rows = [f"{path.name},a,{path.stem[-1]}" for path in paths]
    assert len(list_data(table(f"path,label,{column}", rows)).images) == images


def test_files_of_different_groups_are_not_joined():
    listed = Dataset.of(make(["m1_c1", "m1_c2", "m2_c1", "m2_c2"]), "aaaa", list("wxyz"))
    assert as_images(listed, NO_HINTS).groups == tuple("wxyz")
