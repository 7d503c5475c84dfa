"""scikit-learn's own checks. They give a matrix, so each of its rows is drawn as an image."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

from bioensemble import DescriptorTransformer, EnsembleClassifier

NOT_APPLICABLE = {
    "Images have no number of columns, and a list of paths has one axis": """
        n_features_in n_features_in_after_fitting fit1d fit2d_predict1d fit2d_1feature
        transformer_general""",
    "X is never a sparse matrix or on a GPU": """
        estimator_sparse_tag estimator_sparse_array estimator_sparse_matrix array_api_input""",
    "Pixels are the readers' to judge, and a drawing hides the matrix's type, layout and sign": """
        estimators_dtypes dtype_object complex_data estimators_nan_inf readonly_memmap_input
        f_contiguous_array_estimator positive_only_tag_during_fit estimators_empty_data_messages
        classifier_data_not_an_array transformer_data_not_an_array""",
    "It wants a ValueError, and every refusal is a BioensembleError": """
        classifiers_one_label fit2d_1sample""",
}
REASONS = {f"check_{name}": why for why, names in NOT_APPLICABLE.items() for name in names.split()}


def drawn(matrix):
    """The first three values give the colour, and all of them a faint pattern."""
    rows = np.asarray(matrix, np.float32)
    return [np.resize(row, 3) + np.resize(row, (32, 32, 1)) / 10 for row in rows]


class OnRows:
    def fit(self, matrix, y=None):
        return super().fit(drawn(matrix), y)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        tags.no_validation = True  # Of the matrix, that is.
        return tags


class Classifier(OnRows, EnsembleClassifier):
    def predict(self, matrix):
        return super().predict(drawn(matrix))

    def predict_proba(self, matrix):
        return super().predict_proba(drawn(matrix))


class Transformer(OnRows, DescriptorTransformer):
    def transform(self, matrix):
        return super().transform(drawn(matrix))


def checks_of(estimator):
    """Take each check once: it repeats for other types of matrix."""
    found = {}
    for instance, check in estimator_checks_generator(estimator):
        name = check.func.__name__
        if name not in REASONS:
            label = f"{type(estimator).__name__}-{name}"
            found.setdefault(name, pytest.param(instance, check, id=label))
    return found.values()


@pytest.mark.parametrize(
    ("estimator", "check"),
    [*checks_of(Classifier(members=["col"])), *checks_of(Transformer("col"))],
)
def test_scikit_learns_check(estimator, check):
    check(estimator)
