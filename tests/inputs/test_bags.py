"""Finding bags reads names only, so these files are empty."""

from collections import Counter

import pytest

from bioensemble.inputs.datasets.given import dataset_of, list_given
from bioensemble.inputs.grouping.bags import labelled_bags, unlabelled_bags, with_one_label_each
from bioensemble.inputs.grouping.candidates import hash_option
from bioensemble.system.errors import DataError
from bioensemble.training.data.bags import ListedBags


def files(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def table(root, **columns):
    """24 tiles, whose columns are functions of the row."""
    names = [f"{chr(97 + n)}.png" for n in range(24)]
    rows = [[name, *(str(cell(n)) for cell in columns.values())] for n, name in enumerate(names)]
    lines = map(",".join, [["path", *columns], *rows])
    (files(root, names) / "t.csv").write_text("\n".join(lines))
    return root / "t.csv"


def label(n):
    return ("well", "ill")[n // 4 % 2]


def bags_in(source):
    return with_one_label_each(labelled_bags(dataset_of(source)))


def test_a_column_of_any_name_is_found_by_having_one_label_to_a_group(tmp_path):
    source = table(tmp_path, label=label, day=lambda n: n % 5, biopsy=lambda n: n // 4)
    assert bags_in(source).grouping == "column 'biopsy'"


def test_two_such_columns_or_none_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"(?s)--groups 'biopsy'.*--groups 'core'"):
        bags_in(table(tmp_path, label=label, biopsy=lambda n: n // 4, core=lambda n: n // 2))
    with pytest.raises(DataError, match="no groups were found"):
        bags_in(table(tmp_path, label=label))


def test_patients_are_the_bags_unless_their_slides_differ_in_label(tmp_path):
    alike = table(tmp_path, label=label, slide=lambda n: n // 2, patient=lambda n: n // 4)
    assert len(set(bags_in(alike).groups)) == 6
    paired = table(tmp_path, label=label, slide=lambda n: n // 4, patient=lambda n: n // 8)
    assert len(set(labelled_bags(dataset_of(paired)).groups)) == 3
    assert len(set(bags_in(paired).groups)) == 6


def test_a_table_with_labels_of_tiles_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"(?s)have several.*p0: ill, well"):
        bags_in(table(tmp_path, label=label, patient=lambda n: f"p{n // 8}"))


def test_folders_that_are_numbered_within_each_class_stay_apart(tmp_path):
    root = files(
        tmp_path, [f"{c}/{p}/{t}.png" for c in ("ill", "well") for p in "123" for t in "ab"]
    )
    assert set(Counter(bags_in(root).groups).values()) == {2}
    found = unlabelled_bags(list_given(root), None, hash_option("^[^/]*/([^/]+)/"), finest=False)
    assert sorted(set(found.groups))[2:4] == ["ill/3", "well/1"]


def test_new_tiles_are_grouped_as_in_training_or_not_at_all(tmp_path):
    def found(option=None, trusted=None, **columns):
        listed = list_given(table(tmp_path, **columns))
        return len(set(unlabelled_bags(listed, option, trusted, finest=False).groups))

    assert found("biopsy", biopsy=lambda n: n // 4, patient=lambda n: n // 8) == 6
    assert found(None, hash_option("biopsy"), biopsy=lambda n: n // 4) == 6
    assert found("biopsy", patient=lambda n: "only") == 1
    with pytest.raises(DataError, match="Give --groups"):
        found("biopsy", day=lambda n: n % 5)


def test_only_the_largest_bags_are_thinned(tmp_path):
    source = table(tmp_path, label=lambda n: n < 2, patient=lambda n: (n >= 2) + (n >= 12))
    assert Counter(ListedBags.of(dataset_of(source), most=12).dataset.groups) == {
        "0": 2,
        "1": 5,
        "2": 5,
    }
