"""Tables as others publish or export them."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from bioensemble.inputs.datasets.given import dataset_of, read_dataset, samples_of
from bioensemble.inputs.datasets.hints import Hints
from bioensemble.inputs.datasets.label_tables import list_table
from bioensemble.inputs.datasets.tables.reading import read_frame
from bioensemble.inputs.datasets.unlabelled import list_unlabelled
from bioensemble.system.errors import DataError, ImageError

IDS = ["1", "2", "3", "4"]
FILES = [f"{name}.tif" for name in IDS]
KINDS = ["nv", "mel", "nv", "mel"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    """Each image is filled with its place among these, from 1."""
    for value, name in enumerate(names, 1):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(name, np.full((16, 16), value, np.uint8))
    return list(map(Path, names))


def saved(columns):
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    return Path("t.csv")


def labelled(columns, groups=None, **hints):
    return read_dataset(saved(columns), groups=groups, hints=Hints(**hints))


def listed(columns, groups=None, **hints):
    return list_unlabelled([saved(columns)], groups, Hints(**hints))


def values(dataset):
    return [sample.read()[0, 0].tolist() for sample in dataset.images]


@pytest.mark.parametrize(
    ("columns", "files", "classes"),
    [
        ({"filename": FILES, "diagnosis": KINDS}, "filename", "diagnosis"),
        ({"sample": IDS, "kind": KINDS, "fold": list("1122")}, "sample", "kind"),
        ({"id": IDS[::-1], "file": FILES, "class": KINDS}, "file", "class"),
        (
            {"patient_id": list("1122"), "image_id": IDS, "dx": KINDS, "dx_type": list("hhcc")},
            "image_id",
            "dx",
        ),
        ({"image": FILES, "class_id": list("0101"), "class_name": KINDS}, "image", "class_name"),
        ({"file": FILES, "predicted": list("abab"), "Treatment": KINDS}, "file", "Treatment"),
        ({"file": FILES, "path_length": [1.5, 2, 3, 4], "kind": KINDS}, "file", "kind"),
    ],
)
def test_the_one_reading_that_fits_is_taken_and_named(columns, files, classes):
    paths = make(*FILES)
    for dataset in (labelled(columns), dataset_of(pd.DataFrame(columns))):
        assert (dataset.paths, list(dataset.labels)) == (paths, KINDS)
        assert list(dataset.columns) == [name for name in columns if name not in (files, classes)]
        assert dataset.notes == (
            f"Images come from the column {files!r}.",
            f"Labels come from the column {classes!r}.",
        )


@pytest.mark.parametrize(
    "others",
    [
        {"prediction": KINDS},
        {"predicted_class": KINDS},
        {"class": KINDS, "score": [0.9, 0.8, 0.7, 0.9]},
        {"fold": list("0101")},
        {"k": list("1212")},
        {"use": ["train", "test", "train", "test"]},
        {"PatientID": list("abab")},
        {"who": ["P01", "P02", "P01", "P02"]},
        {"diagnosis": KINDS, "grade": list("1122")},
        {"treatment": KINDS, "genotype": list("aabb")},
    ],
)
def test_a_doubtful_label_is_asked_for(others):
    make(*FILES)
    name = next(iter(others))
    with pytest.raises(DataError, match=f"not clear .* '{name}' .*--label-column"):
        labelled({"file": FILES, **others})
    assert list(labelled({"file": FILES, **others}, label_column=name).labels) == others[name]


def test_a_models_classes_tell_its_column():
    make(*FILES)
    columns = {"file": FILES, "grade": list("1122"), "finding": KINDS}
    assert list(labelled(columns, precedent={"classes": ("bcc", "mel", "nv")}).labels) == KINDS


def test_a_models_column_outranks_label_but_not_truth():
    make(*FILES)
    columns, precedent = {"path": FILES, "label": KINDS[::-1], "Dx": KINDS}, {"label_column": "dx"}
    assert list(labelled(columns, precedent=precedent).labels) == KINDS
    checked = columns | {"truth": ["mel"] * len(KINDS)}
    assert set(labelled(checked, precedent=precedent).labels) == {"mel"}


def test_doubtful_paths_are_asked_for():
    make(*FILES)
    columns = {"before": FILES, "after": FILES[::-1], "label": KINDS}
    with pytest.raises(DataError, match=r"'before' and 'after' could each .* --path-column"):
        labelled(columns)
    assert values(labelled(columns, path_column="After")) == [[4], [3], [2], [1]]
    assert values(labelled(columns, path_column="after,before"))[0] == [4, 1]
    with pytest.raises(DataError, match=r"--path-column 'x' is not in t.csv. The columns are 'be"):
        labelled(columns, path_column="x")


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("a", "im/x/deep/a.tif"),
        ("7", "im/x/007.tif"),
        ("b.1", "im/x/b.1.ome.tif"),
        ("A.TIF", "im/x/deep/a.tif"),
        ("D:\\screen\\p2\\Images\\w.tif", "im/p2/Images/w.tif"),
        ("/gone/p1/Images/w", "im/p1/Images/w.tif"),
        ("s3://bucket/p2/Images/w.tif", "im/p2/Images/w.tif"),
        ("https://example.invalid/get/c%20d.tif?raw=1", "im/c d.tif"),
        ("file:///C:/data/c%20d.tif", "im/c d.tif"),
    ],
)
def test_files_are_found_at_any_depth_of_the_images_folder(written, found):
    make("im/x/deep/a.tif", "im/x/007.tif", "im/x/b.1.ome.tif", "im/c d.tif")
    make("im/p1/Images/w.tif", "im/p2/Images/w.tif")
    assert listed({"id": [written]}, images="im").paths == [Path(found)]


def test_one_file_never_stands_in_for_another():
    make("im/p1/a.tif", "im/p1/b.tif", "im/p2/a.tif")
    with pytest.raises(DataError, match=r"'a' in t.csv fits both im/p1/a.tif and im/p2/a.tif"):
        listed({"id": ["a"]}, images="im")
    assert not listed({"path": ["/x/p2/a.tif", "/x/p2/b.tif"]}, images="im").paths[1].exists()
    with pytest.raises(DataError, match=r"both fit only im/p1/b.tif"):
        listed({"path": ["p1/b.tif", "p3/b.tif"]}, images="im")


@pytest.mark.parametrize(
    ("cell", "images", "message"),
    [
        ("a", None, "None of the images .* --images"),
        ("http://example.invalid/a.tif", None, "URLs, which are never fetched"),
        ("b", "im", "None of the images in t.csv is in im"),
        ("a", "nowhere", "nowhere is not"),
    ],
)
def test_images_that_are_not_found_are_asked_for(cell, images, message):
    make("im/a.tif")
    with pytest.raises(DataError, match=message):
        listed({"id": [cell]}, images=images)


def test_the_users_columns_come_through_and_a_models_do_not():
    make(*FILES)
    own = {"Dose µM": ("0.50", "", "007", "1"), "id": tuple(IDS), "label": tuple(KINDS)}
    own |= {"scene": ("in", "out", "in", "in"), "mask": ("yes", "no", "no", "no")}
    dataset = listed(own)
    assert list(dataset.columns.items()) == list(own.items())
    assert values(dataset) == [[1], [2], [3], [4]]
    scores = {"path": FILES, "label": KINDS, "novel": "false", "p_nv": 0.5, "dx": list("aabb")}
    assert list(listed(scores).columns) == ["dx"]
    assert labelled(scores, label_column="dx").columns == {}
    with pytest.raises(DataError, match="predictions, which are never taken"):
        labelled(scores, label_column="label")


@pytest.mark.parametrize(
    "columns",
    [
        {"path_DNA": ["im/1", "im/3"], "path_Actin": ["im/2", "im/4"]},
        {"path": ["im/1", "im/3"], "path_DNA": ["im/1", "im/3"], "path_Actin": ["im/2", "im/4"]},
        {"URL_DNA": ["file:im/1.tif", "file:im/3.tif"], "URL_Actin": ["im/2.tif", "im/4.tif"]},
        {
            "Image_FileName_DNA": FILES[::2],
            "Image_PathName_DNA": "im",
            "Image_FileName_Actin": FILES[1::2],
            "Image_PathName_Actin": "im",
            "Image_FileName_IllumDNA": "DNA.npy",
            "Series_DNA": 0,
            "Frame_DNA": 0,
        },
    ],
)
def test_a_column_per_channel_gives_one_image(columns):
    make(*(f"im/{name}" for name in FILES))
    dataset = labelled(columns | {"label": ["a", "b"]})
    assert values(dataset) == [[1, 2], [3, 4]]
    assert [sample.name for sample in dataset.images] == ["im/1.tif", "im/3.tif"]
    with dataset.images[0].open() as image:
        assert image.info.channel_names == ("DNA", "Actin")
    assert len(samples_of(pd.DataFrame(columns))[1].files) == 2


def test_a_missing_channel_is_an_error_for_its_row_alone():
    make(*FILES)
    whole, lacking = listed({"path_DNA": FILES[::2], "path_Actin": ["2.tif", ""]}).images
    assert whole.read().shape == (16, 16, 2)
    with pytest.raises(ImageError, match=r"3.tif has no file for the channel Actin"):
        lacking.read()


def test_other_paths_beside_path_are_the_users_own():
    make(*FILES)
    dataset = listed({"path": ["1.tif"], "path_raw": ["2.tif"], "path_old": ["3.tif"]})
    assert (values(dataset), list(dataset.columns)) == ([[1]], ["path_raw", "path_old"])


def test_cellprofilers_objects_are_a_mask():
    make("im/1.tif", "im/out/cells.tif")
    columns = {"FileName_DNA": ["1.tif"], "ObjectsFileName_Cells": ["cells.tif"]}
    table = read_frame(columns | {"ObjectsPathName_Cells": ["C:\\out"]})
    assert list_table(table, Hints(images="im")).columns == {"mask": ("im/out/cells.tif",)}
    with pytest.raises(DataError, match=r"several masks .* --masks"):
        listed(columns | {"ObjectsFileName_Nuclei": "cells.tif"}, images="im")


def scenes_file():
    """Its scenes have two channels: 1 and 2, and 3 and 4."""
    with tifffile.TiffWriter("s.ome.tif") as file:
        for name, first in (("left", 1), ("right", 3)):
            planes = np.uint8([np.full((16, 16), first), np.full((16, 16), first + 1)])
            file.write(planes, metadata={"axes": "CYX", "Name": name})
    return "s.ome.tif"


def test_series_and_frames_count_from_zero():
    file = scenes_file()
    columns = {"FileName_A": file, "FileName_B": file, "Series_A": [1, 0], "Series_B": [1, 0]}
    dataset = pickle.loads(pickle.dumps(listed(columns | {"Frame_A": 1, "Frame_B": 0})))
    assert values(dataset) == [[4, 3], [2, 1]]
    assert [sample.scene for sample in dataset.images] == ["right", "left"]
    with pytest.raises(ImageError, match="has no series 2"):
        values(listed({"FileName_A": [file], "Series_A": 2}))
    with pytest.raises(DataError, match=r"Rows 2 and 3 .* other files or frames"):
        listed({"FileName_A": file, "Series_A": 0, "Frame_A": [0, 1]})


def test_a_column_of_scenes_counts_only_in_files_that_have_them():
    paths = [scenes_file(), "1.tif"]
    make("1.tif")
    dataset = labelled({"path": paths, "scene": ["right", "street"], "truth": ["a", "b"]})
    assert (values(dataset), dataset.labels) == ([[3, 4], [1]], ("a", "b"))


def test_a_given_pixel_size_is_for_files_that_state_none():
    make("1.tif")
    metadata = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    tifffile.imwrite("2.ome.tif", np.zeros((16, 16), np.uint8), metadata=metadata)
    samples = listed({"id": ["1", "2"]}, pixel_size=0.5).images
    for sample, size in zip(samples, (0.5, 0.25), strict=True):
        with sample.open() as image:
            assert image.info.pixel_size == size
    assert samples[0].stamp() != listed({"id": ["1"]}, pixel_size=0.6).images[0].stamp()


def test_several_columns_or_named_brackets_make_one_group():
    paths = make("d/p1/A01_a.tif", "d/p1/A01_b.tif", "d/p1/A02_a.tif", "d/p2/A01_a.tif")
    plates, wells = ("p1", "p1", "p1", "p2"), ("A01", "A01", "A02", "A01")
    columns = {"path": paths, "Metadata_Plate": plates, "well": wells, "a,b": list("xxyy")}
    by_pattern = list_unlabelled([Path("d")], r"(?P<plate>p\d{1,2})/(?P<well>A\d+)")
    for dataset in (listed(columns, "plate, Well"), by_pattern):
        assert dataset.groups == ("p1|A01", "p1|A01", "p1|A02", "p2|A01")
        assert list(dataset.take([3, 2]).group_columns.values()) == [("p2", "p1"), ("A01", "A02")]
    assert listed(columns, "a,b").groups == tuple("xxyy")
    with pytest.raises(DataError, match="'wel' is not a column"):
        listed(columns, "plate,wel")
    with pytest.raises(DataError, match="'well' has a gap"):
        listed(columns | {"well": ["A01", "", "A02", "A01"]}, "plate,well")


def test_the_commands_take_the_options(run):
    make(*(f"im/deep/{name}" for name in FILES))
    saved({"a": FILES, "b": FILES[::-1], "dx": KINDS, "grade": list("1122")})
    options = ["--images", "im", "--path-column", "b", "--label-column", "dx"]
    assert re.search(r"mel +2", run("check", "t.csv", *options)[1])
    assert "--pixel-size must be greater than 0" in run("check", "t.csv", "--pixel-size", "0")[1]
