import contextlib
import csv
import io
import random
import re
from pathlib import Path

import openpyxl
import pytest

from bioensemble.inputs.datasets.dataset import Dataset
from bioensemble.inputs.datasets.given import read_dataset
from bioensemble.inputs.datasets.tables import reading
from bioensemble.inputs.images.reader import Sample
from bioensemble.inputs.spreadsheet import escape
from bioensemble.system.errors import DataError

CLEAN = "path,label,slide\nim/é 1.png,NA,s1\nim/2.png,01,s1\nim/3.png,2+,s2\n"
ROWS = [line.split(",") for line in CLEAN.splitlines()]
EXPECTED = Dataset(
    images=tuple(Sample.of(Path("lab", row[0])) for row in ROWS[1:]),
    labels=("NA", "01", "2+"),
    columns={"slide": ("s1", "s1", "s2")},
)


@pytest.fixture(autouse=True)
def _images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lab/im").mkdir(parents=True)
    for path in EXPECTED.paths:
        path.touch()


def read(content, **options):
    path = Path("lab/labels.csv")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_dataset(path, **options)


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


SAVED = {
    "clean": CLEAN,
    "european excel": CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "bom and sep": ("sep=;\n" + CLEAN.replace(",", ";")).encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mac names": CLEAN.replace("é", "e\u0301"),
    "backslashes": CLEAN.replace("im/", ".\\im\\"),
    "title": '"Cohort" 5; label, by hand\n,,\n' + CLEAN,
    "empty rows and columns": "".join(f",{line},,\n,,,\n\n" for line in CLEAN.splitlines()),
    "spaces and case": CLEAN.replace("path,label", " Path ,LABEL\u00a0").replace(",", " , "),
    "quoted": "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "joined": CLEAN.replace("im/3", "path,label,slide\nim/3"),
    "joined in another case": CLEAN.replace("im/3", "Path,Label,Slide\nim/3"),
    "xlsx": workbook([["Notes"]], [["Cohort 5"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_saved_in_any_way_gives_the_clean_result(way):
    dataset = read(SAVED[way])
    assert (dataset.paths, dataset.labels) == (EXPECTED.paths, EXPECTED.labels)
    assert (dataset.columns, dataset.notes) == (EXPECTED.columns, ())


@pytest.mark.parametrize("way", [way for way in SAVED if isinstance(SAVED[way], str)])
def test_so_does_one_whose_columns_have_other_names(way):
    text = re.sub("path", "filename", SAVED[way], flags=re.IGNORECASE)
    dataset = read(re.sub("label", "diagnosis", text, flags=re.IGNORECASE))
    assert (dataset.paths, dataset.labels) == (EXPECTED.paths, EXPECTED.labels)
    assert dataset.columns == EXPECTED.columns


def test_rows_without_a_label_are_skipped_and_counted():
    dataset = read(CLEAN + "im/4.png,,s2\nim/5.png,#N/A,s2")
    assert (dataset.paths, dataset.labels) == (EXPECTED.paths, EXPECTED.labels)
    assert dataset.notes == ("Skipped 2 unlabelled rows, where 'label' is empty.",)


def test_a_merged_cell_counts_for_each_row_that_shows_it():
    book = openpyxl.Workbook()
    for row in [["file", "class", "slide"], *(["im/2.png", c, s] for c, s in ["a1", "  ", " 2"])]:
        book.active.append(row)
    book.active.append(["im/3.png", None, 3])
    book.active.merge_cells("B2:B4")
    book.active.merge_cells("C2:C3")
    book.save("lab/labels.xlsx")
    dataset = read_dataset(Path("lab/labels.xlsx"))
    assert (dataset.labels, dataset.columns) == (("a", "a", "a"), {"slide": ("1", "1", "2")})
    as_csv = "path,label\n" + "".join(f"im/2.png,{label}\n" for label in "a  b  ")
    assert "as merged cells do" in read(as_csv).notes[-1]


def test_numbers_in_a_workbook_are_spelt_as_excel_shows_them():
    rows = [["path", "label"], *(["im/2.png", label] for label in (1, 2.5, True))]
    assert read(workbook(rows)).labels == ("1", "2.5", "TRUE")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("im/2.png,a\nim/3.png,b", "no header row. It begins with 'im/2.png,a'"),
        ("im/2,a\nim/3,b", "no header row: it begins with the image 'im/2'"),
        ("path,label\n", "no labelled row"),
        ("path,label,Label\n", "two columns named 'Label'"),
        ("Title\n" + CLEAN + "\n,a,s2", "Row 7 .* no path"),
        (CLEAN + "im/4,5.png,a,s2", "Row 5 .* more cells than the header"),
        (CLEAN.replace("s1", '"s1', 1), "stray quotation mark"),
        (CLEAN + "im/2.png,na,s1", "'NA' and 'na' differ only by case"),
        (CLEAN.replace("im/", "C:\\im\\"), "None of the images .* would be .*C:/im/"),
        (workbook(ROWS, ROWS), r"several sheets \(Sheet1, Sheet2\)"),
        (workbook(ROWS)[:-50], "cannot be read as a workbook"),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx or CSV"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_an_unclear_table_is_refused_with_the_cause(content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_columns_are_chosen_by_name_in_any_case():
    text = "path,label,Plate,Patient ID,Fold\nim/2.png,a,x,P1,1\nim/3.png,b,y,p1,2\n"
    assert read(text, groups="patient id").groups == ("P1", "P1")
    assert read(text, groups="plate").groups == ("x", "y")
    assert read(text).column("FOLD") == ("1", "2")
    with pytest.raises(DataError, match=r"no column 'split'\. The columns are 'Plate', 'Pat"):
        read(text).column("split")


def test_scores_read_back_as_a_table_from_another_folder():
    names = ["=cmd.png", " padded.png", "a,b;-c.png"]
    rows = [["path", "label", "error"], *([name, "-ve", ""] for name in names), ["x", "", "empty"]]
    for name in names:
        Path(name).touch()
    with Path("lab/scores.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(escape, row) for row in rows)
    dataset = read_dataset(Path("lab/scores.csv"))
    assert (dataset.paths, dataset.labels) == (list(map(Path, names)), ("-ve",) * 3)
    assert "Skipped 1 row with an error and no label." in dataset.notes


def test_tables_past_the_limit_are_refused(monkeypatch):
    with pytest.raises(DataError, match="Row 100005 "):
        read(workbook([*ROWS, *[[]] * 100_000, {"XFD": "stray"}]))
    monkeypatch.setattr(reading, "MAX_ROWS", 2)
    with pytest.raises(DataError, match="past the limit of 2 rows"):
        read(CLEAN)
    monkeypatch.setattr(reading, "MAX_CELLS", 5)
    with pytest.raises(DataError, match="5 cells"):
        read("path,label,a,b\nim/2.png,a\nim/3.png,b")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", ["clean", "unicode text", "quoted", "xlsx"])
def test_a_cut_or_altered_table_gives_a_data_set_or_our_own_error(way):
    content = SAVED[way].encode() if isinstance(SAVED[way], str) else SAVED[way]
    rng = random.Random(way)
    for _ in range(50):
        place = rng.randrange(len(content))
        for changed in (content[:place], content[:place] + rng.randbytes(1) + content[place + 1 :]):
            with contextlib.suppress(DataError):
                dataset = read(changed)
                assert len(dataset.paths) == len(dataset.labels) > 0


def with_columns(**columns):
    rows = zip(["im/2.png"] * 6, "aaabbb", *columns.values(), strict=True)
    return "\n".join(map(",".join, [("path", "label", *columns), *rows]))


def test_a_split_column_divides_the_rows_as_folders_would():
    table = with_columns(Split=["train", "Test", "val", "train", "test", "training"], n="123456")
    parts = [read(table, part=part).column("n") for part in ("train", "test", "all")]
    assert parts == [tuple("1346"), tuple("25"), tuple("123456")]
    with pytest.raises(DataError, match=r"Row 3 .* 'tset' in the column 'split'"):
        read(table.replace("Test", "tset"))
    assert len(read(with_columns(split="121212"), part="train").paths) == 6


def test_zero_padded_numbers_keep_their_zeros():
    book = openpyxl.Workbook()
    book.active.append(["path", "label"])
    for row, (label, style) in enumerate([(1, "00"), (12, "000"), (123, "00"), (4, "0")], start=2):
        book.active.append(["im/2.png", label])
        book.active.cell(row, 2).number_format = style
    book.save("lab/labels.xlsx")
    assert read_dataset(Path("lab/labels.xlsx")).labels == ("01", "012", "123", "4")


def test_a_guessed_encoding_is_noted_if_labels_depend_on_it():
    table = CLEAN.replace("NA", "bénin")
    assert read(table).notes == ()
    assert read(table.encode("cp1252")).notes == (
        "lab/labels.csv was read as windows-1252. If 'bénin' looks wrong, save it as UTF-8.",
    )


SCORES = {
    "path": ["im/2.png", "im/3.png", "im/é 1.png"],
    "label": ["a", "a", "b"],
    "confidence": ["0.912345", "0.600000", "1.000000"],
    "review": ["false", "true", "false"],
    "novel": ["false", "false", "false"],
    "error": ["", "", ""],
    "group": ["s1", "s2", "s3"],
    "p_a": ["0.912345", "0.600000", "0.000000"],
    "p_b": ["0.087655", "0.400000", "1.000000"],
}
ROUNDED = SCORES | {"confidence": ["0,9", "60%", "1"], "review": ["FALSCH", "WAHR", "FALSCH"]}


def rows_of(columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def text_of(columns):
    return "\n".join(map(";".join, rows_of(columns)))


@pytest.mark.parametrize(
    ("scores", "kept"),
    [
        (SCORES, "confidence review novel error p_a p_b"),
        (SCORES, "confidence"),
        (ROUNDED, "review confidence"),
        (ROUNDED, "confidence error"),
        (ROUNDED, "novel"),
        (ROUNDED, "p_b"),
        (ROUNDED | {"P.b": SCORES["p_b"]}, "P.b"),
    ],
)
def test_predictions_are_never_taken_for_labels(scores, kept):
    columns = {name: scores[name] for name in [*kept.split(), "label", "path"]}
    for content in (text_of(columns), workbook(rows_of(columns))):
        with pytest.raises(DataError, match=r"model's predictions.* Add a column 'truth'"):
            read(content)


@pytest.mark.parametrize(
    "own",
    [
        {"confidence": ["0.9", "0.75", "1"]},
        {"review": ["TRUE", "FALSE", "FALSE"]},
        {"confidence": ["0.9", "0.5", "1"], "review": ["yes", "no", "ask"]},
        {"confidence": ["0.9", "0.5", "1"], "p_value": ["0.01", "0.2", "1"], "p_id": list("345")},
    ],
)
def test_a_table_of_ones_own_may_have_some_of_our_columns(own):
    dataset = read(text_of({"path": SCORES["path"], "label": SCORES["label"], **own}))
    assert (dataset.labels, list(dataset.columns)) == (("a", "a", "b"), list(own))


@pytest.mark.parametrize("unchecked", ["", "NA", "#N/A"])
@pytest.mark.parametrize("dropped", [None, "label"])
def test_truth_is_the_label_and_its_empty_cells_are_skipped(unchecked, dropped):
    columns = {" Truth": ["b", unchecked, "b"], **SCORES}
    columns.pop(dropped, None)
    for content in (text_of(columns), workbook(rows_of(columns))):
        dataset = read(content)
        assert [image.name for image in dataset.paths] == ["2.png", "é 1.png"]
        assert (dataset.labels, dataset.columns) == (("b", "b"), {"group": ("s1", "s3")})
        assert "Skipped 1 unlabelled row, where 'truth' is empty." in dataset.notes


def test_an_empty_truth_does_not_fall_back_on_predictions():
    with pytest.raises(DataError, match=r"'truth' of .* is empty"):
        read(text_of(SCORES | {"truth": ["", "", ""]}))
