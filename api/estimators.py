"""An ensemble and the descriptors as scikit-learn estimators. X is images, not a matrix."""
# ruff: noqa: N803

import copy
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from .features import DESCRIPTORS, Descriptor, Learner
from .inputs.datasets.given import Data, Where, samples_of
from .inputs.datasets.tables.reading import is_frame
from .inputs.images.stacks import parse_stack
from .inputs.preprocessing.plan import Preprocessing
from .inputs.preprocessing.survey import survey_images
from .inputs.spelling import tidy
from .models.extraction import extract_all
from .models.prediction import Prediction
from .system.arrays import Features
from .system.calls import library_call, scoring_call
from .system.errors import DataError, ImageError, RecipeError
from .system.threads import using_threads


class _OnImages(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = tags.input_tags.string = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class EnsembleClassifier(ClassifierMixin, _OnImages):  # type: ignore[misc]
    """Trains an ensemble in `fit`, with the parameters of `bioensemble.train`.

    X has an image per row: paths, arrays or PIL images, a stack of arrays, or a DataFrame with a
    `path` column. After `fit`, `classes_` has the labels in their own type, and `model_` is the
    `Ensemble`, which is held in memory. `model_.export("my-model.zip")` saves it.

    Example:
        >>> paths = sorted(Path("my-images").glob("*/*.png"))
        >>> labels = [path.parent.name for path in paths]
        >>> classifier = bioensemble.EnsembleClassifier(preset="fast").fit(paths, labels)
    """

    preset: str | None = None
    recipe: Where | None = None
    members: Sequence[str] | None = None
    like: Where | None = None
    epochs: int | None = None
    time_limit: float | None = None
    seed: int | None = None
    class_order: Sequence[Any] | None = None
    positive: Any = None
    sensitivity: float | None = None
    specificity: float | None = None
    stack: str | None = None
    pretrain_on: Sequence[Where] | None = None
    device: str | None = None
    threads: int | None = None
    scheduler: str | None = None

    # Groups that are routed to a splitter must keep the ensemble's own splits apart as well.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    @library_call
    def fit(self, X: Data, y: ArrayLike, groups: str | Iterable[object] | None = None) -> Self:
        """Train an ensemble.

        Args:
            X: The images, one to a row.
            y: A label for each.
            groups: Each one's patient or slide, which no inner split divides.
        """
        from .training.trainer import train

        labels = validate_data(self, y=y)
        check_classification_targets(labels)
        classes, targets = np.unique(labels, return_inverse=True)
        names = _names_of(classes)
        if len(set(names)) < len(names):
            raise DataError(f"Some labels in {classes.tolist()} look alike. Spell each one way.")
        options = self.get_params()
        spelling = dict(zip(classes.tolist(), names, strict=True))  # The grade 1 is the label 1.0.
        for key in ("class_order", "positive"):
            if options[key] is not None and not isinstance(options[key], str):
                options[key] = [spelling.get(c, c) for c in np.atleast_1d(options[key]).tolist()]
        with tempfile.TemporaryDirectory() as temporary:
            folder, named = Path(temporary, "model"), [names[t] for t in targets]
            # Each row of X is a sample here, even if it is named like a channel of another.
            model = train(
                _images(X), folder, labels=named, groups=groups, channels="none", **options
            )
            self.model_ = copy.deepcopy(model)  # A copy needs no folder.
        self.classes_ = classes
        return self

    def predict_proba(self, X: Data) -> NDArray[np.float64]:
        """Give (N, classes) in the order of `classes_`, or raise the error of any bad image."""
        predictions, names = self._score(X), _names_of(self.classes_)
        rows = [[prediction.probabilities[name] for name in names] for prediction in predictions]
        table = np.reshape(rows, (-1, len(names)))
        return np.asarray(table / table.sum(axis=1, keepdims=True))  # To 1 in double precision.

    def predict(self, X: Data) -> NDArray[Any]:
        """Give each image's likeliest label, or the one that a cut-off decides."""
        predictions, names = self._score(X), list(_names_of(self.classes_))
        return np.asarray(self.classes_[[names.index(str(p.label)) for p in predictions]])

    @scoring_call
    def _score(self, X: Data) -> list[Prediction]:
        check_is_fitted(self)
        predictions = []
        with using_threads(self.threads):
            for prediction in self.model_.stream(_images(X), members=False):
                if prediction.error is not None:
                    raise ImageError(prediction.error)
                predictions.append(prediction)
        return predictions


@dataclass(eq=False, repr=False)
class DescriptorTransformer(TransformerMixin, _OnImages):  # type: ignore[misc]
    """Turns images into the features of a descriptor, given by name or as an object.

    `fit` plans brightness and size as `bioensemble.train` does, so images may have any depth, and
    lets a descriptor such as "fbsif" learn.

    Args:
        descriptor: A name of `bioensemble list descriptors`, or an object such as `Ltp()`.
        seed: For a descriptor that learns.

    Example:
        >>> features = bioensemble.DescriptorTransformer("ltp").fit_transform("my-images")
    """

    descriptor: str | Descriptor = "ltp"
    _: KW_ONLY
    stack: str | None = None
    seed: int = 0

    @library_call
    def fit(self, X: Data, y: object = None) -> Self:
        """Learn from the images. `y` is not used."""
        chosen = self.descriptor
        if isinstance(chosen, str):
            if chosen not in DESCRIPTORS:
                raise RecipeError(f"`descriptor` is one of {list(DESCRIPTORS)}, not {chosen!r}.")
            chosen = DESCRIPTORS[chosen]
        stack = parse_stack(self.stack)
        samples, facts = samples_of(_images(X), channels=1), []
        for found in survey_images(samples, stack=stack):
            if isinstance(found, ImageError):
                raise found
            facts.append(found)
        preprocessing = Preprocessing.fit(facts, stack=stack)
        if isinstance(chosen, Learner):
            chosen = chosen.fit(map(preprocessing.load, samples), seed=self.seed)
        self.preprocessing_, self.descriptor_ = preprocessing, chosen
        return self

    @scoring_call
    def transform(self, X: Data) -> Features:
        """Give (N, F), or raise the error of any bad image."""
        width = len(self.get_feature_names_out())
        samples = samples_of(_images(X), channels=self.preprocessing_.channels)
        rows = extract_all(samples, self.preprocessing_, [self.descriptor_])
        return np.array(list(rows), np.float32).reshape(-1, width)

    def fit_transform(self, X: Data, y: object = None) -> Features:
        """Fit and transform, also where X can be gone through only once."""
        samples = list(X) if isinstance(X, Iterator) else X
        return self.fit(samples).transform(samples)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Name the columns `ltp0`, `ltp1` and so on."""
        check_is_fitted(self)
        name = type(self.descriptor_).__name__.lower()
        width = sum(self.descriptor_.blocks(self.preprocessing_.channels))
        return np.array([f"{name}{column}" for column in range(width)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _images(X: Any) -> Any:
    """Refuse a matrix of features, which would pass for one grey image."""
    if getattr(X, "ndim", 0) == 2 and not is_frame(X) and np.asarray(X).dtype.kind in "biufc":
        raise DataError(
            f"X is a matrix of the shape {tuple(X.shape)}, but needs an image per row. Give paths, "
            "or a stack of the shape (N, Y, X[, C]). For one image, give [image]."
        )
    return X


def _names_of(classes: NDArray[Any]) -> list[str]:
    """Spell labels as a model does."""
    return [tidy(str(label)) for label in classes]
