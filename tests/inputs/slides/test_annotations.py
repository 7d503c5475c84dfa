import json
import shutil
from collections import Counter

import pytest
import shapely

from bioensemble.inputs.checking.inspection import inspect
from bioensemble.inputs.datasets.given import read_dataset
from bioensemble.inputs.datasets.hints import Hints
from bioensemble.inputs.datasets.tiles import budget
from bioensemble.inputs.slides.annotations import Region, boxes_in, fitting_side, read_annotations
from bioensemble.inputs.slides.sizing import training_pixel_size
from bioensemble.system.errors import DataError

from ...slides import annotated_slides, damage, feature, ring, write_features


@pytest.fixture
def read(tmp_path):
    def read(*features):
        found = read_annotations(write_features(tmp_path / "a.geojson", *features), 1000, 1000)
        areas = Counter()
        for label, shape in found.regions:
            areas[label] += shape.area
        return areas, found.remarks

    return read


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return annotated_slides(tmp_path_factory.mktemp("annotated"), 2)


@pytest.fixture
def slides(written, tmp_path):
    return shutil.copytree(written, tmp_path / "slides")


def tally(source, **hints):
    listed = read_dataset(source, hints=Hints(**hints))
    stems = (image.files[0].stem[-1] for image in listed.images)
    return Counter(map(" ".join, zip(stems, listed.labels, strict=True)))


BOTH = {"0 fine": 12, "0 rough": 8, "1 fine": 12, "1 rough": 8}


def test_every_spelling_of_a_class_is_read_also_in_a_bare_list(tmp_path):
    spellings = [
        {"name": "Tumor", "colorRGB": -3670016},
        {"name": " Stroma", "color": [1, 2, 3]},
        {"names": ["Tumor", "Positive"], "color": [1, 2, 3]},
        "Fat",
    ]
    features = [
        feature(None, ring(10 * n, 0, 10 * n + 5, 5)) | {"id": "PathAnnotationObject"}
        for n in range(4)
    ]
    for each, spelling in zip(features, spellings, strict=True):
        each["properties"] = {"classification": spelling}
    (tmp_path / "a.json").write_text(json.dumps(features), "utf-8-sig")
    labels = [region.label for region in read_annotations(tmp_path / "a.json", 99, 99).regions]
    assert labels == ["Tumor", "Stroma", "Tumor: Positive", "Fat"]


def test_holes_pieces_and_crossed_lines_have_their_true_areas(read):
    areas, remarks = read(
        feature("holed", ring(0, 0, 100, 100), ring(10, 10, 30, 30)),
        feature("two", [ring(200, 0, 210, 10)], [ring(300, 0, 320, 10)], kind="MultiPolygon"),
        feature("two", ring(205, 0, 215, 10)),
        feature("bow", [[500, 0], [600, 100], [600, 0], [500, 100], [500, 0]]),
    )
    assert (areas, remarks) == ({"holed": 9600, "two": 350, "bow": 5000}, {})


def test_an_island_keeps_its_class_and_any_other_overlap_has_none(read):
    areas, remarks = read(
        feature("a", ring(0, 0, 100, 100)),
        feature("island", ring(10, 10, 30, 30)),
        feature("b", ring(90, 0, 200, 100)),
        feature("Ignore*", ring(150, 0, 160, 10)),
        feature("c", ring(500, 0, 510, 10)),
        feature("d", ring(500, 0, 510, 10)),
    )
    assert areas == {"a": 10_000 - 400 - 1000, "island": 400, "b": 11_000 - 1000 - 100}
    assert remarks["overlapping another class, with the overlap left out"] == 4
    assert remarks["inside another class, and cut out of it"] == 1


def test_what_is_not_used_is_counted(read):
    areas, remarks = read(
        feature(None, ring(0, 0, 900, 900)),
        feature("a", 5, 5, kind="Point"),
        feature("a", ring(990, 0, 1010, 10)),
        feature("b", ring(2000, 0, 2010, 10)),
        feature("c", ring(0, 0, 9, 9), objectType="cell"),
    )
    assert areas == {"a": 100}
    assert remarks == {
        "unclassified and left out": 1,
        "points or lines left out": 1,
        "partly off the slide": 1,
        "off the slide and left out": 1,
        "detections left out": 1,
    }


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("03012023_JN", {"Tumor"}),
        ("TD_01_verysmall_mIF", {"class_1", "class_2"}),
        ("objects", {"Tumor"}),
    ],
)
def test_qupaths_own_exports_load(real_data, name, classes):
    found = read_annotations(real_data / "formats" / "qupath" / f"{name}.geojson", 10**5, 10**5)
    assert {region.label for region in found.regions} == classes


def test_tiles_lie_inside_their_region_and_one_is_found_wherever_there_is_room():
    holed = shapely.box(5, 5, 305, 305) - shapely.box(150, 150, 160, 160)
    assert sorted(boxes_in(holed, 100)[:, :2].tolist()) == [
        [x, y] for x in (5, 105, 205) for y in (5, 105, 205) if (x, y) != (105, 105)
    ]
    disc = shapely.Point(500, 500).buffer(110)
    (box,) = boxes_in(disc, 100)
    assert disc.contains(shapely.box(*box))
    assert len(boxes_in(shapely.box(0, 0, 9000, 90), 100)) == 0


def test_tiles_are_read_at_about_20x_and_are_as_large_as_every_class_has_room_for():
    sizes = [training_pixel_size([size]) for size in (0.2525, 0.17, 0.499, 0.65, 2)]
    assert sizes == pytest.approx([0.505, 0.51, 0.499, 0.65, 2])
    wide = [Region("a", shapely.box(0, 0, 5000, 5000))]
    narrow = [Region("b", shapely.box(0, 0, 300, 20_000))]
    assert [fitting_side([(wide, 1), (narrow, by)]) for by in (1, 2, 9)] == [224, 128, 64]


def test_a_folder_a_table_and_a_column_of_annotations_give_the_same_tiles(slides):
    (slides / "plain.csv").write_text("slide,stain\nscan0.svs,HE\nscan1.svs,HE\n")
    assert tally(slides) == tally(slides / "plain.csv") == BOTH
    (slides / "scan1.geojson").rename(slides / "other.json")
    (slides / "t.csv").write_text("path,annotations\nscan0.svs,\nscan1.svs,other.json\n")
    assert tally(slides / "t.csv") == BOTH


def test_a_slide_without_annotations_has_its_rows_label_but_not_a_patients_folder(slides):
    (slides / "scan1.geojson").unlink()
    (slides / "t.csv").write_text("path,label\nscan0.svs,\nscan1.svs,healthy\n")
    assert tally(slides / "t.csv") == {"0 fine": 12, "0 rough": 8, "1 healthy": 26}
    (slides / "t.csv").write_text("path,label\nscan0.svs,ill\nscan1.svs,healthy\n")
    assert tally(slides / "t.csv", bags=True, tile_size=64) == {"0 ill": 26, "1 healthy": 26}
    for file in list(slides.glob("scan*")):
        (folder := slides / f"patient{file.stem[-1]}").mkdir(exist_ok=True)
        file.rename(folder / file.name)
    assert tally(slides) == {"0 fine": 12, "0 rough": 8}
    assert "no label, and no classified annotation" in read_dataset(slides).notes[-1]


@pytest.mark.parametrize(("scans", "drawn"), [("svs", "Annotations"), (".", "geojson")])
def test_annotations_may_have_a_folder_of_their_own(slides, scans, drawn):
    for file in list(slides.iterdir()):
        (folder := slides / (scans if file.suffix == ".svs" else drawn)).mkdir(exist_ok=True)
        file.rename(folder / file.name)
    (slides / "t.csv").write_text(f"path\n{scans}/scan0.svs\n{scans}/scan1.svs\n")
    assert tally(slides) == tally(slides / scans) == tally(slides / "t.csv") == BOTH


def test_what_is_to_be_ignored_does_not_get_its_slides_label(slides):
    write_features(slides / "scan0.geojson", feature("Ignore*", ring(64, 64, 192, 150)))
    write_features(slides / "scan1.geojson")
    (slides / "t.csv").write_text("path,label\nscan0.svs,ill\nscan1.svs,healthy\n")
    assert tally(slides / "t.csv", tile_size=64) == {"0 ill": 26 - 4, "1 healthy": 26}


def test_classes_that_differ_only_by_case_are_refused(slides):
    write_features(slides / "scan0.geojson", feature("Fine", ring(64, 64, 576, 192)))
    with pytest.raises(DataError, match="'Fine' and 'fine' differ only by case"):
        read_dataset(slides)


def test_glass_inside_an_annotation_is_not_trained_on(slides):
    regions = feature("all", ring(0, 0, 640, 320)), feature("glass", ring(0, 320, 640, 384))
    write_features(slides / "scan0.geojson", *regions)
    assert tally(slides / "scan0.svs") == {"0 all": 26}
    assert "left out: 'glass'" in read_dataset(slides / "scan0.svs").notes[-1]


def test_a_large_region_gives_way_to_small_ones_and_to_other_slides(slides, monkeypatch):
    regions = feature("fine", ring(64, 64, 576, 192)), feature("fine", ring(64, 256, 192, 320))
    write_features(slides / "scan0.geojson", *regions)
    monkeypatch.setattr(budget, "PER_CLASS_AND_SLIDE", 5)
    monkeypatch.setattr(budget, "PER_CLASS", 0)
    assert tally(slides) == {"0 fine": 5, "1 fine": 5, "1 rough": 5}
    tops = [s.tile.box.ymin for s in read_dataset(slides).images if "scan0" in s.name]
    assert tops.count(256) == 2


def test_a_damaged_tile_is_left_out_and_patients_outrank_slides_as_groups(slides):
    damage(slides / "scan0.svs", 70, 70)
    found = inspect(read_dataset(slides))
    assert (len(found.facts), found.unreadable, len(set(found.dataset.groups))) == (39, [], 2)
    assert "Damaged tiles" in found.notes[0]
    for suffix in (".svs", ".geojson"):
        shutil.copy(slides / f"scan1{suffix}", slides / f"scan2{suffix}")
    (slides / "t.csv").write_text("path,patient\nscan0.svs,A\nscan1.svs,B\nscan2.svs,B\n")
    assert set(inspect(read_dataset(slides / "t.csv")).dataset.groups) == {"A", "B"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"features": [{"geometry"', r"scan0.geojson is damaged, or is not GeoJSON"),
        (json.dumps([feature("a", ring(0, 0, float("nan"), 9))]), "is not GeoJSON"),
        (json.dumps([feature("a", ring(900, 0, 990, 90))]), "(?s)no tile to use.*1 off the slide"),
        (json.dumps([feature(None, ring(0, 0, 300, 300))]), "(?s)no tile to use.*1 unclassified"),
    ],
)
def test_annotations_of_no_use_are_refused_with_the_cause(slides, content, message):
    (slides / "scan0.geojson").write_text(content)
    with pytest.raises(DataError, match=message):
        read_dataset(slides / "scan0.svs")
