import csv
import json
import shutil
import sys
from collections import Counter

import numpy as np
import pytest
import shapely
from distributed import LocalCluster
from PIL import Image, ImageColor

from bioensemble.inputs.datasets.hints import Hints
from bioensemble.inputs.images.objects import Box, Tile
from bioensemble.models import Ensemble, Prediction, slide_picture
from bioensemble.models.areas import Areas
from bioensemble.models.batch import scoring
from bioensemble.models.batch.journal import Journal
from bioensemble.models.batch.regions import draft_regions
from bioensemble.models.pictures import class_colours
from bioensemble.system.errors import DataError
from bioensemble.training import train
from bioensemble.training.distillation.sources import list_sources
from bioensemble.training.evaluation.evaluate import evaluate

from ...slides import (
    CELL,
    annotated_slides,
    cells_of,
    damage,
    feature,
    picture,
    ring,
    write_features,
    write_ome,
    write_svs,
)

NEW = ["..........", "..RRRFF...", "..RRRFF..F", "..RRR....F", "..........", "RR........"]
PIXELS = picture(NEW, seed=9)
MM2 = (CELL / 1000) ** 2


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    root = tmp_path_factory.mktemp("slides")
    train(annotated_slides(root / "known", 4), root / "model", members="lbp")
    return root / "model"


@pytest.fixture(autouse=True)
def slide(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slide_picture, "_SIDE", 320)
    return write_svs(tmp_path / "new.svs", PIXELS)


def rows_of(name):
    with open(name, encoding="utf-8-sig") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def labels_in(name, scale=1):
    return {(int(r["xmin"]) / scale, int(r["ymin"]) / scale): r["label"] for r in rows_of(name)}


def test_slides_are_the_groups_and_the_tiles_size_is_stored(model):
    manifest = Ensemble.load(model).manifest
    assert manifest.training.groups == 4
    assert manifest.training.images_per_class == {"fine": 48, "rough": 32}
    assert (manifest.precedent.tile_side, manifest.precedent.pixel_size) == (CELL, 1)


def test_a_slide_gets_a_row_for_each_tile_its_areas_and_a_picture(model, run):
    status, said = run("predict", model, "new.svs")
    assert status == 0
    assert labels_in("scores.csv") == cells_of(NEW)
    (row,) = rows_of("scores-groups.csv")
    trusted = Counter(r["label"] for r in rows_of("scores.csv") if r["novel"] == "false")
    assert (row["group"], row["n_fine"], row["n_rough"]) == ("new.svs", "6", "11")
    assert float(row["tissue_area"]) == pytest.approx(17 * MM2)
    assert float(row["area_rough"]) == pytest.approx(trusted["rough"] * MM2)
    assert float(row["novel_area"]) == pytest.approx((17 - trusted.total()) * MM2)
    assert "Picture of the map: scores-map.png" in said

    # The map lies under the plain slide, at half its size.
    drawn = np.asarray(Image.open("scores-map.png"), float)[62 + 192 + 16 :, 16:]
    colours = {n: ImageColor.getrgb(c) for n, c in class_colours(["fine", "rough"]).items()}
    for (x, y), name in cells_of(NEW).items():
        seen = np.median(drawn[y // 2 :, x // 2 :][4:28, 4:28], axis=(0, 1))
        assert min(colours, key=lambda n: np.abs(seen - colours[n]).sum()) == name


def test_twice_the_resolution_in_another_format_gives_the_same_map(model, run, tmp_path):
    doubled = PIXELS.repeat(2, axis=0).repeat(2, axis=1)
    write_ome(tmp_path / "fine.ome.tif", doubled, 0.5)
    run("predict", model, "new.svs", "fine.ome.tif")
    one, other = rows_of("scores-groups.csv")
    assert one | {"group": ""} == other | {"group": ""}
    assert {path.name for path in (tmp_path / "scores-maps").glob("*.png")} == {
        "new.png",
        "fine.ome.png",
    }


def test_regions_cover_the_areas_and_are_never_trained_on(model, run, tmp_path):
    assert run("predict", model, "new.svs", "-o", "new.geojson")[0] == 0
    (row,) = rows_of("new-scores-groups.csv")
    covered = Counter()
    for region in json.loads((tmp_path / "new.geojson").read_text())["features"]:
        shape = shapely.geometry.shape(region["geometry"])
        assert shape.is_valid
        assert region["properties"]["objectType"] == "annotation"
        covered[region["properties"]["classification"]["name"]] += shape.area / 1e6
    for name, column in [("fine", "area_fine"), ("rough", "area_rough"), ("Novel*", "novel_area")]:
        assert covered[name] == pytest.approx(float(row[column]))
    assert "holds a model's predictions" in run("check", "new.svs")[1]


def test_regions_have_the_keys_and_types_of_qupaths_own_exports(real_data, tmp_path):
    def form(value):
        if isinstance(value, dict):
            return {key: form(inner) for key, inner in value.items()}
        return [form(value[0])] if isinstance(value, list) else type(value)

    box = Box(0, 0, 10, 10)
    tile = Tile("", box, shape=(10, 10), pixel_size=1, cell=box, area=1)
    draft_regions(tmp_path / "map", [Prediction("s", "a", object=tile)], "a")
    theirs = real_data / "formats" / "qupath" / "TD_01_verysmall_mIF.geojson"
    assert form(json.loads((tmp_path / "map").read_text())) == form(json.loads(theirs.read_text()))


def test_novel_and_unsure_tiles_are_counted_and_merged_apart(tmp_path):
    def answer(x, y, **marks):
        box = Box(10 * x, 10 * y, 10 * x + 10, 10 * y + 10)
        tile = Tile("", box, shape=(10, 10), pixel_size=1, cell=box, area=1)
        return Prediction("s", **{"label": "a"} | marks, object=tile)

    around = [answer(x, y) for x in range(3) for y in range(3) if (x, y) != (1, 1)]
    others = answer(1, 1, novel=True), answer(5, 0, review=True), answer(6, 0, label=None)
    areas = Areas()
    for each in (*around, *others):
        areas.add(each)
    assert list(areas.cells("ab").values()) == [9, 0, 11, 1, 1, 1]
    draft_regions(tmp_path / "map", [*around, *others], "ab")
    novel, sure, unsure = json.loads((tmp_path / "map").read_text())["features"]
    assert [len(ring) for ring in sure["geometry"]["coordinates"]] == [5, 5]
    assert [f["properties"].get("name") for f in (novel, sure, unsure)] == [
        "Do not trust this label",
        None,
        "Unsure",
    ]


def test_a_damaged_tile_a_bare_slide_and_one_without_a_size_cost_only_themselves(model, run, slide):
    damage(slide, 3 * CELL, 2 * CELL)
    write_svs(slide.with_name("bare.svs"), picture(["." * 10] * 2))
    write_svs(slide.with_name("unsized.svs"), PIXELS, None)
    status, said = run("predict", model, "new.svs", "bare.svs", "unsized.svs")
    assert status == 1
    assert "Give it in micrometres with --pixel-size" in said
    failed = [row for row in rows_of("scores.csv") if row["error"] and row["object"]]
    assert [(row["xmin"], row["ymin"]) for row in failed] == [("192", "128")]
    new, bare, unsized = rows_of("scores-groups.csv")
    assert (new["images"], float(new["failed_area"])) == ("16", pytest.approx(MM2))
    assert (bare["area_fine"], bare["error"], unsized["area_fine"]) == ("0.000000", "", "")
    assert run("predict", model, "unsized.svs", "--pixel-size", 1, "-o", "given.csv")[0] == 0


def test_a_stopped_run_goes_on_from_its_last_tile(model, run, monkeypatch):
    record = Journal.record

    def stopping(self, samples, predictions):
        record(self, samples[:5], (p for _, p in zip(range(5), predictions, strict=False)))
        raise OSError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "record", stopping)
        run("predict", model, "new.svs")
    assert "unfinished run still hold: 5." in run("predict", model, "new.svs")[1]
    assert labels_in("scores.csv") == cells_of(NEW)


@pytest.mark.heavy
def test_a_cluster_shares_out_one_slide_and_gives_the_same_rows(model, run, monkeypatch):
    monkeypatch.setattr(scoring, "IMAGES_PER_TASK", 5)
    run("predict", model, "new.svs")
    options = {"processes": False, "protocol": "inproc", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        run("predict", model, "new.svs", "-o", "dask.csv", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 1 + 4
    assert rows_of("dask.csv") == rows_of("scores.csv")


def test_the_rows_of_scores_name_the_same_tiles_again(model, run):
    run("predict", model, "new.svs")
    run("predict", model, "scores.csv", "-o", "again.csv")
    assert rows_of("again.csv") == rows_of("scores.csv")


def test_a_model_of_ready_cut_tiles_scores_slides_once_their_size_is_known(
    run, save_folders, slide
):
    pixels, cells = picture(seed=1), cells_of()
    tiles = [pixels[y : y + CELL, x : x + CELL] for x, y in cells]
    known = save_folders(slide.parent / "known", tiles, cells.values())
    train(known, "unsized", members="lbp")
    train(known, "sized", members="lbp", pixel_size=1)
    status, said = run("predict", "unsized", "new.svs")
    assert status == 1
    assert "the model's training images state no pixel size" in said
    for model, *options in (["sized"], ["unsized", "--tile-size", CELL]):
        assert run("predict", model, "new.svs", *options)[0] == 0
        assert labels_in("scores.csv") == cells_of(NEW)


def test_in_python_a_slide_never_gets_one_label_unasked(model, slide):
    opened = Ensemble.load(model)
    assert len(opened.predict(slide)) == len(opened.predict([slide], tiles=True)) == 17
    for given in ([slide], iter([slide])):
        (answer,) = opened.predict(given)
        assert "is a whole slide" in answer.error
    assert opened.predict(slide, tiles=False)[0].label


def test_evaluate_takes_annotations_and_leaves_out_the_slides_trained_on(model, tmp_path):
    metrics = evaluate(model, annotated_slides(tmp_path / "test", 2, first=3), "results")
    assert (metrics.images, metrics.accuracy) == (20, 1)


def test_check_and_explain_draw_slides(model, run, tmp_path):
    status, said = run("check", model.parent / "known", "--draw", "drawn")
    assert status == 0
    assert "Found 80 tiles of 64 pixels at 1 µm (64 µm) in 4 slides." in said
    assert len(list((tmp_path / "drawn").glob("scan?.png"))) == 4
    assert "fine: 6, rough: 11" in run("explain", model, "new.svs", "-o", "why.png")[1]


def test_without_the_extra_the_message_names_it(model, run, monkeypatch, tmp_path):
    for name in ("openslide", "shapely"):
        monkeypatch.setitem(sys.modules, name, None)
    for name in ("images.formats.vendors", "slides.annotations"):
        monkeypatch.delitem(sys.modules, f"bioensemble.inputs.{name}", raising=False)
    write_ome(tmp_path / "a.ome.tif", picture())
    shutil.copy(model.parent / "known" / "scan0.geojson", "a.geojson")
    for command in (
        ["predict", model, "new.svs"],
        ["predict", model, "a.ome.tif", "-o", "map.geojson"],
        ["check", "a.ome.tif"],
    ):
        status, said = run(*command)
        assert status
        assert 'pip install "bioensemble[slides]"' in said
    assert run("predict", model, "a.ome.tif")[0] == 0


def test_a_training_slide_is_known_wherever_its_tiles_are_cut(model, tmp_path):
    shutil.copy(model.parent / "known" / "scan0.svs", "copy.svs")
    regions = feature("fine", ring(80, 80, 320, 256)), feature("rough", ring(336, 80, 576, 192))
    write_features(tmp_path / "copy.geojson", *regions)
    (tmp_path / "t.csv").write_text("path\ncopy.svs")
    with pytest.raises(DataError, match="was trained on these images"):
        evaluate(model, "t.csv", "out")


def test_a_labelled_slide_without_tissue_is_counted_as_failed(model, tmp_path):
    for name, plan in {"fine/a": ["....", ".FF.", "...."], "rough/bare": ["...."] * 3}.items():
        (tmp_path / "test" / name).parent.mkdir(parents=True)
        write_svs(tmp_path / "test" / f"{name}.svs", picture(plan, seed=20))
    metrics = evaluate(model, "test", "out", tiles=True)
    assert (metrics.images, metrics.failed) == (2, 1)


def test_a_student_gets_the_labels_of_annotations_off_the_grid(model, tmp_path):
    regions = feature("fine", ring(80, 80, 320, 256)), feature("rough", ring(336, 80, 576, 192))
    write_features(annotated_slides(tmp_path / "more", 1) / "scan0.geojson", *regions)
    manifest = Ensemble.load(model).manifest
    hints = manifest.suiting(Hints())
    grid, drawn = (s.dataset.labels for s in list_sources(["more"], None, manifest, hints))
    assert (set(grid), set(drawn)) == ({""}, {"fine", "rough"})
