import json
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from skimage.measure import grid_points_in_poly

from bioensemble.inputs.datasets.given import read_dataset
from bioensemble.inputs.datasets.hints import Hints
from bioensemble.inputs.images.reader import ImageReader, Sample
from bioensemble.models import Ensemble
from bioensemble.models.batch.scoring import score_files
from bioensemble.models.file_names import name_files
from bioensemble.models.pictures import class_colours
from bioensemble.system.errors import DataError
from bioensemble.system.progress import Progress
from bioensemble.training import train

from ...plates import (
    DYES,
    FIELDS,
    files_of,
    read,
    read_labels,
    trained_plate,
    write_labels,
    write_plate,
)

MANUAL = Path(__file__).parents[3] / "docs/how-to/plate.md"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return trained_plate(tmp_path_factory)


@pytest.fixture
def here(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Path()


@pytest.mark.parametrize("plate", ["synthetic", pytest.param("nf1", marks=pytest.mark.real_data)])
def test_the_manual_goes_from_channel_files_and_masks_to_counts_per_well(
    plate, run, request, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    if plate == "nf1":
        (tmp_path / "plate").symlink_to(request.getfixturevalue("real_data") / "formats/nf1")
    else:
        write_plate(tmp_path)
    truth = write_labels(tmp_path)
    table, commands = re.findall(r"```(?:text|sh)\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    assert Path("nuclei.csv").read_text().startswith(table.rsplit(",", 2)[0])
    for command in commands.replace("--preset fast", "--members col").splitlines():  # To be quick.
        status, output = run(*shlex.split(command)[1:])
        assert status == 0, output

    rows = read("scores.csv")
    found = {(row["group"], row["object"]): row["label"] for row in rows}
    assert list(found) == list(truth)
    assert np.mean([found[key] == truth[key] for key in truth]) >= (0.8 if plate == "nf1" else 1)
    counts = Counter((well, label) for (well, _), label in found.items())
    assert [[r["group"], r["n_large"], r["n_small"]] for r in read("scores-groups.csv")] == [
        [well, str(counts[well, "large"]), str(counts[well, "small"])] for well in FIELDS
    ]
    assert f"<title>B07: {counts['B7', 'large']} of " in Path("scores-plates.svg").read_text(
        "utf-8"
    )
    assert Image.open("B7.png").width > 1000

    for well in FIELDS:
        *channels, mask = files_of(well)
        labels = read_labels(mask)
        own = [row for row in rows if row["group"] == well]
        text = Path("nuclei-geojson", f"{channels[0].stem}.geojson").read_text()
        for row, feature in zip(own, json.loads(text)["features"], strict=True):
            assert [row[f"path_{dye}"] for dye in DYES] == list(map(str, channels))
            y, x = np.nonzero(labels == int(row["object"]))
            box = [int(row[name]) for name in ("xmin", "ymin", "xmax", "ymax")]
            assert box == [x.min(), y.min(), x.max() + 1, y.max() + 1]
            stated = feature["properties"]
            assert (stated["objectType"], stated["name"]) == ("detection", row["object"])
            assert stated["classification"]["name"] == row["label"]
            assert stated["measurements"]["p_large"] == float(row["p_large"])
            if feature["geometry"]["type"] == "Polygon":
                (ring,) = np.array(feature["geometry"]["coordinates"])
                assert (ring[0] == ring[-1]).all()
                shape = box[3] - box[1], box[2] - box[0]
                covered = grid_points_in_poly(shape, (ring - box[:2] - 0.5)[:, ::-1])
                assert covered.sum() == pytest.approx(len(x), rel=0.02)


def shuffled_table():
    header, *lines = Path("nuclei.csv").read_text().splitlines()
    order = np.random.default_rng(0).permutation(len(lines))
    lines = [f"{lines[n]},{'AB'[n % 2]},{lines[n][6:8]},00{n}" for n in order]
    Path("mixed.csv").write_text("\n".join([f"{header},plate,well,note", *lines]))
    return read("mixed.csv")


def test_a_shuffled_table_keeps_its_order_and_columns_and_decodes_each_field_once(
    here, run, monkeypatch
):
    given, decoded, real = shuffled_table(), Counter(), ImageReader.read
    monkeypatch.setattr(
        ImageReader, "read", lambda self, **how: decoded.update([self.name]) or real(self, **how)
    )
    assert run("predict", "model", "mixed.csv", "--groups", "plate,well")[0] == 0
    assert [decoded[str(files_of(well)[1])] for well in FIELDS] == [1, 1]
    rows = read("scores.csv")
    for row, theirs in zip(rows, given, strict=True):
        assert row["label"] == row["input_label"] == theirs.pop("label")
        assert theirs.items() <= row.items()
    wells = {(r["plate"], r["well"]): r["n_large"] for r in read("scores-groups.csv")}
    assert wells == {("A", "B7"): "5", ("B", "B7"): "4", ("A", "D6"): "2", ("B", "D6"): "1"}
    assert ">B: large<" in Path("scores-plates.svg").read_text("utf-8")

    frame = Ensemble.load("model").predict("mixed.csv").to_pandas()
    assert list(frame.columns) == [name for name in rows[0] if name != "group"]
    assert [list(frame[n]) for n in ("label", "note")] == [
        [row[n] for row in rows] for n in ("label", "note")
    ]
    assert decoded[str(files_of("B7")[1])] == 2


def test_scores_name_their_samples_well_enough_to_be_scored_and_trained_on_again(here, run):
    run("predict", "model", "plate", "--masks", "plate", "-o", "out/first.csv")
    assert run("predict", "model", "out/first.csv", "-o", "second.csv")[0] == 0
    first = read("out/first.csv")
    for one, other in zip(first, read("second.csv"), strict=True):
        assert one.items() <= other.items()
    header, *lines = Path("out/first.csv").read_text("utf-8-sig").splitlines()
    Path("out/mine.csv").write_text(f"{header},truth\n{lines[0]},x\n{lines[1]},\n{lines[20]},y")
    checked = read_dataset(Path("out/mine.csv"))
    assert [(s.object.name, s.object.mask, list(s.files)) for s in checked.images] == [
        (name, files_of(well)[3], files_of(well)[:3]) for well, name in (("B7", "1"), ("D6", "9"))
    ]


@pytest.mark.parametrize(("changed", "due"), [(None, 9), (2, 21), (3, 21)])
def test_a_stopped_run_keeps_answers_unless_a_channel_or_the_mask_has_changed(
    here, listener, changed, due
):
    class Interrupting(Progress):
        def track(self, items, *, total, label):
            yield from (next(items) for _ in range(15))
            raise KeyboardInterrupt

    def score(name, **options):
        hints = Hints(masks=Path("plate"))
        score_files(Path("model"), [Path("plate")], Path(name), hints=hints, **options)
        return Path(name).read_bytes()

    with pytest.raises(KeyboardInterrupt):
        score("s.csv", progress=Interrupting())
    if changed:
        files_of("B7")[changed].touch()
    assert score("s.csv", progress=listener) == score("whole.csv")
    assert listener.bars == [("Scoring", due)]


def test_no_stale_detections_or_map_stay_and_no_edited_ones_go(here, run):
    both = ["predict", "model", "plate", "--masks", "plate", "-o", "c.geojson"]
    one = ["predict", "model", *files_of("B7")[:3], *both[3:]]
    assert run(*both, "--groups", r"^(\w\d)_")[0] == 0
    made = sorted(Path("c-geojson").glob("*.geojson"))
    assert (len(made), len(read("c-scores.csv"))) == (2, 24)
    for path in (made[1], Path("c-scores-plates.svg")):
        path.write_bytes((ours := path.read_bytes()) + b" ")
        status, output = run(*one)
        assert (status, f"{path} has been edited" in " ".join(output.split())) == (2, True)
        path.write_bytes(ours)
    assert run(*one)[0] == 0
    assert [*here.glob("**/*.geojson"), *here.glob("*.svg")] == [Path("c.geojson")]
    status, output = run("predict", "model", "plate", "-o", "whole.geojson")
    assert (status, "--masks" in output) == (2, True)


def test_each_field_gets_a_file_name_of_its_own():
    names = [("d/1/a.tif", None), ("d/2/a.tif", None), ("d/2/A.png", None), ("d/b.czi", "../B/7")]
    fields = [Sample(name, b"", scene) for name, scene in names]
    files = name_files(Path("m-geojson"), fields, ".geojson")
    assert [file.as_posix() for file in files] == [
        f"m-geojson/{stem}.geojson" for stem in ("1_a", "2_a", "2_A (2)", "b_.._B_7")
    ]


def test_a_field_is_drawn_with_each_object_in_its_class_colour(here, run):
    status, output = run("explain", "model", "nuclei.csv", "-o", "f.png")
    assert (status, "--field" in output) == (2, True)
    status, output = run("explain", "model", "nuclei.csv", "--field", "D6", "-o", "f.png")
    assert (status, "large: 3, small: 9" in output) == (0, True)
    picture = np.asarray(Image.open("f.png").convert("RGB"), int)[:, :1100]  # Without the legend.
    large, small = (
        np.nonzero(np.abs(picture - list(bytes.fromhex(colour[1:]))).sum(axis=2) < 60)[0]
        for colour in class_colours(["large", "small"]).values()
    )
    assert large.max() < len(picture) * 0.4 < np.median(small)  # The large ones are the top row.


def test_scenes_are_named_in_scores_and_chosen_for_a_picture(here, run, folders):
    run("train", folders / "known", "-o", "textures", "--members", "lbp")
    with tifffile.TiffWriter("two.ome.tif") as file:
        for name in ("rough", "fine"):
            pixels = np.asarray(Image.open(next((folders / "new" / name).iterdir())))
            file.write(pixels, photometric="rgb", metadata={"Name": name})
    assert run("predict", "textures", "two.ome.tif")[0] == 0
    assert [(row["path"], row["scene"], row["label"]) for row in read("scores.csv")] == [
        ("two.ome.tif", name, name) for name in ("rough", "fine")
    ]
    command = ["explain", "textures", "two.ome.tif", "-o", "s.png"]
    assert "'rough', 'fine'" in " ".join(run(*command)[1].split())
    assert run(*command, "--scene", "fine")[1].splitlines()[-1].startswith("fine, ")


def test_a_reports_scores_have_the_same_columns(here):
    given = {(row["mask"], row["object"]): row for row in shuffled_table()}
    train("mixed.csv", "other", members=["col"], groups="none", report="report")
    rows = read("report/scores.csv")
    assert len(rows) == len(given)
    for row in rows:
        theirs = given[row["mask"], row["object"]]
        assert (row["path"], row["truth"]) == (theirs["path_DAPI"], theirs.pop("label"))
        assert theirs.items() <= row.items()


def test_an_image_of_channel_files_is_explained_whole(here, run, textures):
    images, labels = textures({"fine": 8, "rough": 8}, channels=2)
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path("known", label).mkdir(parents=True, exist_ok=True)
        for channel, dye in enumerate(DYES[:2]):
            Image.fromarray(image[..., channel]).save(f"known/{label}/{number}_{dye}.png")
    train("known", "two", members=["lbp"])
    status, output = run("explain", "two", *Path("known/rough").glob("9_*"), "-o", "e.png")
    assert (status, output.splitlines()[-1][:7]) == (0, "rough, ")


@pytest.mark.parametrize(("shape", "failed"), [((96, 128), 0), ((20, 20), 1)])
def test_an_empty_well_has_zero_cells_and_is_no_failure(here, run, shape, failed):
    tifffile.imwrite(files_of("D6")[3], np.zeros(shape, np.uint16))
    status, output = run("predict", "model", "plate", "--masks", "plate", "--groups", r"^(\w\d)_")
    assert (status, "Fields without objects: 1." in output) == (failed, not failed)
    well, row = read("scores-groups.csv")[1], read("scores.csv")[-1]
    assert [well[name] for name in ("group", "label", "n_large", "n_small")] == ["D6", "", "0", "0"]
    assert (well["failed"], bool(well["error"])) == (str(failed), failed)
    assert well["review"] == row["review"] == ("true" if failed else "false")
    assert ("has no objects" in row["error"]) == (not failed)


def test_detections_that_serve_as_masks_are_neither_replaced_nor_removed(here, run):
    run("predict", "model", "plate", "--masks", "plate", "-o", "c.geojson")
    before = {path: path.read_bytes() for path in Path("c-geojson").glob("*.geojson")}
    for inputs in (files_of("B7")[:3], [*files_of("B7")[:3], *files_of("D6")[:3]]):
        status, output = run("predict", "model", *inputs, "--masks", "c-geojson", "-o", "c.geojson")
        assert (status, "would replace" in output) == (2, True)
    assert len(before) == 2
    assert {path: path.read_bytes() for path in before} == before


def test_evaluate_keeps_the_users_columns_for_an_unreadable_image(here, run):
    for path in files_of("B7")[:3]:  # Unlike what the model was trained on.
        tifffile.imwrite(path, np.random.default_rng(1).integers(0, 3000, (96, 128), np.uint16))
    files_of("D6")[1].write_bytes(b"broken")
    given = {row["note"]: row["well"] for row in shuffled_table()}
    run("evaluate", "model", "mixed.csv", "-o", "measured", "--groups", "none")
    rows = read("measured/scores.csv")
    assert {row["note"]: "D6" if row["error"] else "B7" for row in rows} == given


def test_embedding_a_shuffled_table_decodes_each_field_once(here, monkeypatch):
    model, (header, *rows) = Ensemble.load("model"), Path("nuclei.csv").read_text().splitlines()
    order = np.random.default_rng(0).permutation(len(rows))
    Path("shuffled.csv").write_text("\n".join([header, *(rows[row] for row in order)]))
    reads, decode = [], ImageReader.read
    monkeypatch.setattr(ImageReader, "read", lambda r, **how: reads.append(r) or decode(r, **how))
    expected, in_order = model.embed("nuclei.csv")[order], len(reads)
    np.testing.assert_allclose(model.embed("shuffled.csv"), expected, atol=1e-6)
    assert len(reads) == 2 * in_order


def test_a_model_of_objects_is_not_retrained_on_whole_fields(here):
    fields = [files_of(well)[0] for well in FIELDS]
    with pytest.raises(DataError, match="objects in fields, but this data marks none"):
        train(fields, "model", labels=["large", "small"], like="model")


def test_embeddings_have_a_row_for_each_object_of_a_mask(here):
    model = Ensemble.load("model")
    by_masks = model.embed("plate", masks="plate")
    assert len(by_masks) == len(model.predict("plate", masks="plate"))
    assert all((by_masks == row).all(axis=1).any() for row in model.embed("nuclei.csv"))
