"""Every label is in a table that `train` takes, and nothing in that table is lost."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

from bioensemble.inputs.datasets.given import read_dataset
from bioensemble.inputs.datasets.hints import Hints
from bioensemble.labelling.table import store
from bioensemble.system.errors import BioensembleError


def trained_on(table):
    dataset = read_dataset(table)
    return {image.files[0].name: label for image, label in zip(dataset.images, dataset.labels)}  # noqa: B905


def test_train_reads_the_labels_as_typed_and_skips_the_unsure(open_page, few):
    page = open_page(few)
    for name, label in {"a": "=SUM(1)", "b": 'é, "x";+y', "c": "-1", "d": "gone"}.items():
        page.say(f"{name}.png", label=label)
    page.say("d.png", unsure=True)
    assert trained_on(page.table) == {"a.png": "=SUM(1)", "b.png": 'é, "x";+y', "c.png": "-1"}
    assert [(row["path"], row["label"], row["unsure"]) for row in page.rows()[::3]] == [
        ("images/a.png", "'=SUM(1)", ""),
        ("images/d.png", "", "yes"),
    ]


def test_a_restart_finds_the_labels_and_the_classes_in_their_order(open_page, few):
    page = open_page(few)
    for name in ("z", "empty", "y"):
        page.post("classes", new=name)
    page.say("a.png", label="y")
    page.say("b.png", label="z")
    page.say("c.png", unsure=True)
    again = open_page(few)
    assert list(again.counts().items()) == [("z", 1), ("empty", 0), ("y", 1)]
    assert {"a.png", "b.png", "c.png"}.isdisjoint(c["title"] for c in again.batch()["cards"])


def test_a_spreadsheets_table_is_continued_with_all_that_was_typed(open_page, few, tmp_path):
    typed = [
        "Plate 7, by Zoë",
        "Notes;Path;;Label;Unsure",
        '"two\nlines";images\\a.png;#N/A;céll;ask Ann',
        ";;;;",
        "=1+1;images/b.png;-0,5;;",
        "kept;elsewhere/x.png;;other;",
    ]
    (tmp_path / "labels.csv").write_bytes("\r\n".join(typed).encode("cp1252"))
    page = open_page(few)
    assert page.counts() == {"céll": 1, "other": 1}
    page.say("a.png", label="other")
    page.say("b.png", label="céll")
    page.say("d.png", label="céll")
    lines = page.table.read_bytes().decode("cp1252").replace(";random_sample", "").split("\r\n")
    assert lines[:2] == typed[:2]
    assert [line.removesuffix(";yes").rstrip(";") for line in lines[2:-1]] == [
        '"two\nlines";images\\a.png;#N/A;other;ask Ann',
        "",
        "=1+1;images/b.png;-0,5;céll",
        "kept;elsewhere/x.png;;other",
        ";images/d.png;;céll",
    ]
    page.say("e.png", label="\u03b1")  # Which the code page lacks.
    assert set(trained_on(page.table).values()) == {"other", "céll", "\u03b1"}


def test_classes_keep_their_keys_when_a_spreadsheet_respells_them(open_page, few):
    page = open_page(few)
    for name, label in zip("abc", ["true", "02", "other"], strict=True):
        page.say(f"{name}.png", label=label)
    saved = page.table.read_bytes().replace(b",true", b",TRUE").replace(b",02", b",2")
    page.table.write_bytes(saved)
    page.say("d.png", label="02")  # From a tab that has not heard of it yet.
    assert list(open_page(few).counts().items()) == [("TRUE", 1), ("2", 2), ("other", 1)]


def test_two_sessions_and_an_editor_lose_none_of_each_others_labels(open_page, few):
    pages = open_page(few), open_page(few)
    with ThreadPoolExecutor(6) as threads:
        said = threads.map(
            lambda n: pages[n % 2].say(f"{'abcdef'[n]}.png", label=f"c{n}"), range(6)
        )
        assert [reply.status_code for reply in said] == [200] * 6
    with pages[0].table.open("a") as file:
        file.write("images/g.png,typed\n")
    pages[0].say("h.png", label="last")
    expected = {f"{name}.png": f"c{n}" for n, name in enumerate("abcdef")}
    assert trained_on(pages[0].table) == expected | {"g.png": "typed", "h.png": "last"}
    assert pages[0].get("state") == pages[1].get("state")


def test_an_undo_leaves_what_another_tab_said_and_a_stale_name_follows_a_rename(open_page, few):
    page = open_page(few)
    page.say("a.png", label="one")
    page.say("b.png", label="two")
    page.say("a.png", only_if={"label": "two"})
    page.say("b.png", only_if={"label": "two"})
    page.post("classes", old="one", new="uno")
    page.say("c.png", label="one")
    assert trained_on(page.table) == {"a.png": "uno", "c.png": "uno"}
    assert page.counts() == {"uno": 2, "two": 0}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"new": "ONE"}, "differ only by case"),
        ({"new": " "}, "needs a name"),
        ({"new": "#N/A"}, "mark for an error"),
        ({"old": "one", "new": "two"}, "already"),
        ({"old": "one"}, "is the label of 1"),
        ({"old": "three", "new": "x"}, "no class 'three'"),
    ],
)
def test_classes_that_train_would_refuse_or_lose_are_refused(open_page, few, change, message):
    page = open_page(few)
    page.say("a.png", label="one")
    page.post("classes", new="two")
    reply = page.post("classes", **change)
    assert (reply.status_code, message in reply.json()["detail"]) == (400, True)
    assert page.counts() == {"one": 1, "two": 0}


def test_a_table_that_is_locked_broken_or_gone_costs_no_label(open_page, few, monkeypatch):
    page = open_page(few)
    page.say("a.png", label="one")
    sound = page.table.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(store.os, "fsync", lambda _: os.mkdir(page.table))  # noqa: PTH102
        assert page.say("b.png", label="lost").status_code == 503
    assert page.counts() == {"one": 1}
    page.table.write_bytes(sound + b'"unclosed')
    assert "stray quotation mark" in page.say("b.png", label="two").json()["detail"]
    assert page.table.read_bytes().endswith(b'"unclosed')
    page.table.unlink()
    page.say("b.png", label="two")
    assert trained_on(page.table) == {"a.png": "one", "b.png": "two"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.xlsx", "", "name the table l.csv"),
        ("l.csv", "file,label\nimages/a.png,x", "no column 'path'"),
        ("l.csv", "path,class\nimages/a.png,x", "--label-column 'class'"),
        ("l.csv", "path,label,mask,object\nimages/a.png,x,m.png,1", "Give --masks"),
        ("l.csv", "path,label\nmoved/a.png,x", "None of the images"),
    ],
)
def test_a_table_that_cannot_be_continued_is_left_alone(open_page, few, name, text, message):
    (table := few.with_name(name)).write_text(text)
    with pytest.raises(BioensembleError, match=message):
        open_page(few, table)
    assert table.read_text() == text


def test_a_models_scores_are_no_labels_and_are_not_written_over(open_page, few):
    header = "path,label,confidence,review,novel,p_x,p_y\n"
    rows = [f"images/{name}.png,x,0.912345,false,false,0.912345,0.087655\n" for name in "ab"]
    (table := few.with_name("scores.csv")).write_text(header + "".join(rows))
    page = open_page(table, table)
    assert page.counts() == {}
    page.say("a.png", label="y")
    assert [(row["label"], row["truth"]) for row in page.rows()] == [("x", "y"), ("x", "")]
    assert trained_on(table) == {"a.png": "y"}


def test_a_tables_labels_and_columns_come_along_and_a_correction_leaves_a_trace(open_page, few):
    given = few.with_name("given.csv")
    given.write_text("file,label,patient\na,x,P1\nb,y,P2\nc,,P3\n")
    page = open_page(given, hints={"images": few})
    page.say("a.png", label="y", rechecked=True)
    page.say("c.png", label="x")
    assert [(r["label"], r["patient"], r["earlier_label"]) for r in page.rows()] == [
        ("y", "P1", "x"),
        ("y", "P2", ""),
        ("x", "P3", ""),
    ]
    assert open_page(given, hints={"images": few}).counts() == {"x": 1, "y": 2}


def test_folders_become_labels_only_when_the_person_says_so(open_page, folders):
    page = open_page(folders / "new")
    assert page.get("state")["offer"]["classes"] == ["fine", "medium", "rough"]
    assert not page.table.exists()
    page.post("offer", take=True)
    assert read_dataset(page.table).labels == read_dataset(folders / "new").labels
    assert page.post("offer", take=False).json()["classes"] == []


def noise(seed, *shape):
    return np.random.default_rng(seed).integers(40, 160, shape, np.uint8)


def masked(root):
    (root / "masks").mkdir()
    for n in range(2):
        Image.fromarray(noise(n, 64, 64)).save(root / "in" / f"f{n}.png")
        mask = np.uint8([[3, 0], [7, 9]]).repeat(32, 0).repeat(32, 1)
        Image.fromarray(mask).save(root / "masks" / f"f{n}.png")
    return root / "in", {"masks": root / "masks"}, 6


def pointed(root):
    masked(root)
    points = [f"in/f{n}.png,{x},{y}\n" for n in range(2) for x, y in [(2, 20), (40, 40)]]
    (root / "points.csv").write_text("path,x,y\n" + "".join(points))
    return root / "points.csv", {"object_size": 16}, 4


def of_files(tags):
    def make(root):
        for n, name in enumerate(f"A0{well}_{tag}.png" for well in range(1, 5) for tag in tags):
            Image.fromarray(noise(n, 32, 32)).save(root / "in" / name)
        return root / "in", {}, 4

    return make


def with_scenes(root):
    with tifffile.TiffWriter(root / "in" / "s.ome.tif") as file:
        for n in range(4):
            file.write(noise(n, 32, 32), metadata={"Name": f"scene {n}"})
    return root / "in", {}, 4


def tiled(root):
    for n in range(2):
        tissue = noise(n, 128, 128, 3) // 2 + np.uint8([120, 20, 110])
        Image.fromarray(tissue).save(root / "in" / f"slide{n}.png")
    return root / "in", {"tiles": True, "pixel_size": 1, "tile_size": 64}, 8


@pytest.mark.parametrize(
    "make", [masked, pointed, of_files(["w1", "w2"]), of_files(["z1", "z2"]), with_scenes, tiled]
)
def test_train_finds_the_very_samples_that_were_labelled(open_page, tmp_path, make):
    (tmp_path / "in").mkdir()
    images, hints, count = make(tmp_path)
    page = open_page(images, hints=hints, stack="max", prepared=True)
    pool = page.session.pool
    assert (len(pool), page.get("state")["prepared"]) == (count, count)
    page.post(
        "labels", changes=[{"id": pool.ids[row], "label": f"c{row % 2}"} for row in range(count)]
    )
    page.post("labels", changes=[{"id": pool.ids[1], "unsure": True}])

    read = read_dataset(page.table, hints=Hints(pixel_size=hints.get("pixel_size")))
    rows = [row for row in range(count) if row != 1]
    assert read.labels == tuple(f"c{row % 2}" for row in rows)
    for found, own in zip(read.images, (pool.samples[row] for row in rows), strict=True):
        assert (found.object and found.object.box) == (own.object and own.object.box)
        assert (found.object and found.object.mask) == (own.object and own.object.mask)
        assert np.array_equal(found.read(stack="max"), own.read(stack="max"))
    assert open_page(images, hints=hints, stack="max").get("state")["labelled"] == count - 1
    assert page.client.get(f"/api/pictures/{pool.ids[0]}?surroundings=true").is_success
