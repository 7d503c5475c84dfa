"""Tables of boxes and points, and folders of masks, as rows of objects."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bioensemble.inputs.datasets.dataset import Dataset
from bioensemble.inputs.datasets.given import list_data
from bioensemble.inputs.datasets.hints import Hints
from bioensemble.inputs.datasets.objects import with_objects
from bioensemble.inputs.datasets.unlabelled import list_unlabelled
from bioensemble.inputs.images.reader import Sample
from bioensemble.system.errors import DataError, EmptyFieldError

BOXES = [(2, 4, 8, 12), (20, 10, 30, 14)]
MASKS = Hints(masks=Path("masks"))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name)


def fields(*names):
    for seed, name in enumerate(names):
        save(name, np.random.default_rng(seed).integers(255, size=(24, 32), dtype=np.uint8))


def mask(name, labels=(3, 7), shape=(24, 32)):
    pixels = np.zeros(shape, np.uint8)
    for label, (left, top, right, bottom) in zip(labels, BOXES, strict=False):
        pixels[top:bottom, left:right] = label
    save(name, pixels)


def table(columns, *rows):
    Path("table.csv").write_text("\n".join([f"path,label,{columns}", *rows]))
    return Path("table.csv")


def answers(dataset):
    """Give each row's object, or its error."""
    return [s.object.name if s.object else str(s.content) for s in dataset.images]


@pytest.mark.parametrize(
    ("columns", "places"),
    [
        ("xmin,ymin,xmax,ymax", ["2,4,8,12", "20,10,30,14"]),
        ("X_Min,Y_Min,X_Max,Y_Max", ["2.5,4.9,7.1,12", "20.0,10,30,14"]),
        ("x1,y1,x2,y2", ["8,12,2,4", "20,10,30,14"]),
        ("bbox-0,bbox-1,bbox-2,bbox-3", ["4,2,12,8", "10,20,14,30"]),
        ("X,Y,BX,BY,Width,Height", ["5,8,2,4,6,8", "25,12,20,10,10,4"]),
        ("x_center,y_center,width,height", ["5,8,6,8", "25,12,10,4"]),
        ("mask,object", ["m.png,3.0", "m.png,7"]),
    ],
)
@pytest.mark.parametrize("second", "12")
def test_each_spelling_gives_the_same_boxes(columns, places, second):
    fields("1.png", "2.png")
    mask("m.png")
    source = table(columns, f"1.png,a,{places[0]}", f"{second}.png,b,{places[1]}")
    for dataset in (list_data(source), list_unlabelled([source])):
        assert [sample.object.box for sample in dataset.images] == BOXES


@pytest.mark.parametrize(
    ("columns", "places", "message"),
    [
        ("bbox_x,bbox_y,bbox_w,bbox_h", ["1,1,5,5", "6,6,9,9"], "a corner or the centre"),
        ("bbox", ['"[1,1,5,5]"', '"[6, 6, 9, 9]"'], "a size or a second corner"),
        ("x_center,y_center,width,height", ["0.5,0.5,0.1,0.1", "0.2,0.2,0.1,0.1"], "from 0 to 1"),
        ("Centroid X µm,Centroid Y µm", ["3,3", "9,9"], "in micrometres"),
        ("x,y", ["3,3", "9,9"], "--object-size"),
    ],
)
def test_places_with_several_meanings_are_refused(columns, places, message):
    fields("1.png")
    with pytest.raises(DataError, match=message):
        list_data(table(columns, *(f"1.png,a,{place}" for place in places)))


def test_points_become_squares_or_pick_a_masks_objects_in_the_tables_order():
    fields("1.png", "2.png")
    source = table("x,y", "1.png,a,25,12", "2.png,b,5,8", "1.png,c,5,8")
    listed = list_data(source, Hints(object_size=4))
    assert [(s.object.name, s.object.box) for s in listed.images] == [
        ("1", (23, 10, 27, 14)),
        ("1", (3, 6, 7, 10)),
        ("2", (3, 6, 7, 10)),
    ]
    mask("masks/1.png")
    mask("masks/2.png", (4, 5))
    assert answers(list_data(source, MASKS)) == ["7", "4", "3"]


def test_training_passes_over_rows_that_mark_nothing_and_scoring_answers_each():
    fields("1.png", "2.png")
    rows = (
        "1.png,a,2,4,8,12",
        "1.png,b,5,5,5,5",
        "2.png,c,,,,",
        "1.png,d,9,9,3,3",
        "1.png,e,1,x,3,3",
    )
    source = table("xmin,ymin,xmax,ymax", *rows)
    assert list_data(source).labels == ("a", "d", "e")
    assert any("Left out 2" in note for note in list_data(source).notes)
    expected = "1", "no area", "marks no object", "ends before it starts", "without a number"
    for part, answer in zip(expected, answers(list_unlabelled([source])), strict=True):
        assert part in answer


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("images", "images/img_#_cp_masks.png"),
        ("images", "images/img_#_MaskNuclei.tiff"),
        ("masks", "masks/img_#.png"),
        ("masks", "masks/mask_#.tif"),
        ("masks", "masks/img_#.tif_stardist_labels.tif"),
        ("images/nuclei", "images/nuclei/img_#.tif"),
    ],
)
def test_masks_are_found_by_name_and_are_not_images(folder, name):
    fields("images/img_1.tif", "images/img_10.tif")
    mask(name.replace("#", "1"))
    mask(name.replace("#", "10"), [9])
    listed = list_unlabelled([Path("images")], hints=Hints(masks=Path(folder)))
    assert answers(listed) == ["3", "7", "9"]
    assert [Path(sample.name).stem for sample in listed.images] == ["img_1", "img_1", "img_10"]


@pytest.mark.parametrize("name", ["A01_w2_masks.png", "A01_masks.png", "A01.geojson"])
def test_a_mask_may_be_named_after_any_channel_or_none(name):
    fields("A01_w1.png", "A01_w2.png")
    Path("masks").mkdir()
    geometry = {"type": "Polygon", "coordinates": [[[2, 4], [8, 4], [8, 12]]]}
    Path("masks", name).write_text(json.dumps({"geometry": geometry, "id": 3}))
    if name.endswith("png"):
        mask(f"masks/{name}", [3])
    field = Sample.of_channels("A01_w1.png", {n: Sample.of(f"A01_w{n}.png") for n in "12"})
    assert answers(with_objects(Dataset([field]), MASKS)) == ["3"]


def test_a_class_folders_label_goes_to_its_objects_by_the_masks_of_that_folder():
    fields("data/a/1.png", "data/b/1.png", "data/b/2.png")
    mask("masks/a/1.png")
    mask("masks/b/1.png", [9])
    mask("masks/b/2.png", [])
    listed = list_data(Path("data"), MASKS)
    assert (answers(listed), listed.labels) == (["3", "7", "9"], ("a", "a", "b"))


def test_the_original_of_a_copied_image_is_not_its_mask():
    fields("data/a/1.png", "data/b/2.png")
    for number, name in enumerate("ab", start=1):
        mask(f"masks/{number}_masks.png", [number])
        Path(f"masks/{number}.png").write_bytes(Path(f"data/{name}/{number}.png").read_bytes())
    assert answers(list_data(Path("data"), MASKS)) == ["1", "2"]


def test_each_field_with_a_fault_gets_one_answer():
    fields(*(f"images/{name}.png" for name in ("a", "b", "c", "d", "e", "f", "p/g", "q/g")))
    mask("masks/a_masks.png", [5])
    mask("masks/b_masks.png", shape=(48, 64))
    mask("masks/c_masks.png", [])
    Path("masks/e_seg.npy").write_bytes(b"never opened")
    for name in ("f_MaskNuclei", "f_MaskCells", "g", "d_cp_outlines"):
        mask(f"masks/{name}.png")
    expected = "5", "is 64 x 48", "has no objects", "has no mask", "--save_png", "several masks"
    found = answers(list_unlabelled([Path("images")], hints=MASKS))
    for part, answer in zip([*expected, *["one of several images"] * 2], found, strict=True):
        assert part in answer
    with pytest.raises(DataError, match="holds a mask for no image"):
        list_unlabelled([Path("images/d.png")], hints=MASKS)


@pytest.mark.parametrize(
    ("columns", "scored", "empty", "hints"),
    [
        ("object,mask", "3,masks/1.png", ",", Hints()),
        ("object,mask", "3,masks/1.png", ",", MASKS),
        ("object,mask", "3,masks/1.png", ",masks/2.png", Hints()),
        ("object,xmin,ymin,xmax,ymax", "3,2,4,8,12", ",,,,", Hints()),
    ],
)
def test_in_scores_that_are_given_back_an_empty_field_is_empty_and_a_failed_one_fails(
    columns, scored, empty, hints
):
    fields("1.png", "2.png", "3.png")
    mask("masks/1.png")
    mask("masks/2.png", [])
    source = table(
        f"confidence,review,novel,error,{columns}",
        f"1.png,a,0.9,false,false,,{scored}",
        f"2.png,,,false,false,It is empty.,{empty}",
        f"3.png,,,true,false,It has no mask.,{',' * columns.count(',')}",
    )
    listed = list_unlabelled([source], hints=hints)
    assert answers(listed)[0] == "3"
    assert [isinstance(s.content, EmptyFieldError) for s in listed.images] == [False, True, False]
    assert "3.png failed before" in answers(listed)[2]


def test_a_mask_column_gives_objects_only_if_the_masks_are_the_images_own():
    fields("1.png", "2.png")
    mask("m1.png")
    mask("m2.png", [9])
    mask("field.png", shape=(48, 64))
    assert answers(list_data(table("mask", "1.png,a,m1.png", "2.png,b,m2.png"))) == ["3", "7", "9"]
    for columns, first, second in (("mask", "yes", "no"), ("mask,object", *["field.png,3"] * 2)):
        listed = list_data(table(columns, f"1.png,a,{first}", f"2.png,b,{second}"))
        assert [sample.object for sample in listed.images] == [None, None]
    listed = list_data(table("mask,object", "1.png,a,m1.png,3", "1.png,b,m1.png,4"))
    assert "has no object 4 among the 2" in answers(listed)[1]


def test_points_have_the_size_that_the_model_was_trained_with():
    fields("1.png", "2.png")
    source, before = table("x,y", "1.png,a,25,12", "2.png,b,5,8"), {"object_size": 4}
    assert list_data(source, Hints(precedent=before)).images[0].object.box == (23, 10, 27, 14)
    asked = Hints(object_size=2, precedent=before)
    assert list_data(source, asked).images[0].object.box == (24, 11, 26, 13)
