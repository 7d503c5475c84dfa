import numpy as np
import pytest

from bioensemble.inputs.datasets.dataset import Dataset
from bioensemble.system.errors import DataError
from bioensemble.training.data.dataset import CheckedDataset, require_sound
from bioensemble.training.data.splits import (
    ALWAYS_TRAIN,
    in_inner_fold,
    inner_folds,
    never_held_out,
    random_folds,
    require_sound_folds,
)


def corpus(labels, groups=None, pictures=None):
    """Images with equal numbers in `pictures` are identical."""
    pictures = range(len(labels)) if pictures is None else pictures
    images = [np.random.default_rng(n).integers(255, size=(8, 8), dtype=np.uint8) for n in pictures]
    return CheckedDataset.of(require_sound(Dataset.of(images, labels, groups)))


@pytest.mark.parametrize("seed", range(30))
def test_groups_stay_whole_and_every_class_is_always_trained_on(seed):
    random = np.random.default_rng(seed)
    labels = np.r_[[0, 1] * 6, [2] * 3, random.integers(3, size=random.integers(30))]
    groups = np.r_[np.repeat([0, 1, 2], 4), random.integers(3, 8, size=len(labels) - 12)]
    data = corpus(labels, groups)
    folds = inner_folds(data, seed)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert {0, 1} <= set(folds)
    for fold in set(folds) - {ALWAYS_TRAIN}:
        assert set(data.targets[folds != fold]) == {0, 1, 2}


@pytest.mark.parametrize("animals", [(3, 3, 3), (2, 2, 2), (2, 9, 9), (3, 4, 12)])
@pytest.mark.parametrize("seed", range(4))
def test_the_fold_that_calibrates_networks_holds_every_class(animals, seed):
    groups = [f"{c}{n}" for c, count in zip("abc", animals, strict=True) for n in range(count)] * 3
    data = corpus([group[0] for group in groups], groups)
    folds = inner_folds(data, seed)
    assert set(data.targets[folds == 0]) == {0, 1, 2}
    assert set(data.targets[folds > 0]) == {0, 1, 2}


def test_folds_are_stratified():
    data = corpus("a" * 50 + "b" * 10)
    folds = inner_folds(data, 0)
    assert [np.bincount(data.targets[folds == f]).tolist() for f in range(5)] == [[10, 2]] * 5


def test_a_shared_picture_joins_two_groups():
    groups = np.repeat(range(6), 2)
    data = corpus("ab" * 6, groups, pictures=[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 11])
    assert len(set(data.units)) == 5
    for seed in range(5):
        assert len(set(inner_folds(data, seed)[np.isin(groups, [0, 5])])) == 1


def test_the_only_slide_of_a_class_is_never_held_out_and_the_user_is_told():
    data = corpus("ab" * 4 + "ccca", [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 5, 5])
    folds = inner_folds(data, 0)
    assert (folds == ALWAYS_TRAIN).tolist() == [False] * 8 + [True] * 4
    (warning,) = never_held_out(data, folds)
    assert warning.startswith("Class 'c' comes from too few groups")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("aaaa",), "at least two classes"),
        (("aaabb",), "'b' has 2"),
        (("aaabbb", None, [0, 1, 2, 3, 3, 3]), "'b' has 1"),
        (("aaabbb", "111222"), "single group: a, b"),
        (("aaabbb", None, [0, 1, 2, 3, 4, 0]), r"array 0 \(a\) = array 5 \(b\)"),
    ],
)
def test_a_set_that_cannot_be_split_is_explained(arguments, message):
    with pytest.raises(DataError, match=message):
        inner_folds(corpus(*arguments), 0)


@pytest.mark.parametrize(
    ("arguments", "folds", "message"),
    [
        (("abab", "xxyy"), "1222", "x is in folds 1, 2"),
        (("abab",), "1121", "All images of 'b' are in one fold"),
        (("abab",), "1111", "two or more folds"),
    ],
)
def test_test_folds_that_leak_or_starve_a_class_are_refused(arguments, folds, message):
    with pytest.raises(DataError, match=message):
        require_sound_folds(corpus(*arguments), list(folds))


def test_more_folds_than_groups_are_refused():
    with pytest.raises(DataError, match=r"Cannot make 5 folds.*allow 3"):
        random_folds(corpus("ab" * 6, np.repeat([1, 2, 3], 4)), 5, 0)


def test_a_fold_past_the_last_wraps_round_and_spares_what_is_always_trained_on():
    folds = np.array([0, 1, ALWAYS_TRAIN, 2, 1])
    assert in_inner_fold(folds, 4).tolist() == [False, True, False, False, True]
