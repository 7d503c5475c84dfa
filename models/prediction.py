"""What a model says about one image or object."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, overload

from numpy.typing import NDArray

from ..inputs.images.objects import Object
from ..inputs.images.reader import Sample
from ..system.errors import EmptyFieldError
from .columns import channel_files, tabulate

if TYPE_CHECKING:
    import pandas  # type: ignore[import-untyped]

DO_NOT_TRUST = "Do not trust this label"
"""What a person is told of a novel image, on every page and in the terminal."""


@dataclass(frozen=True)
class Prediction:
    """Either a label with its probabilities, or the reason why there is none."""

    name: str
    """The image's path, or the group's name."""
    label: str | None = None
    """The class that it was given."""
    confidence: float | None = None
    """The probability of `label`."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """Each class's probability."""
    members: dict[str, dict[str, float]] = field(default_factory=dict, repr=False)
    """Each member's raw score for each class."""
    review: bool = False
    """Whether a person should look: the model is unsure, or could not score the image."""
    novel: bool = False
    """Whether the image is unlike the training set or only partly seen, whatever the label."""
    error: str | None = None
    """Why there is no label."""
    scene: str | None = field(default=None, repr=False)
    """Its name, in a file of several."""
    object: Object | None = field(default=None, repr=False)
    """Its `name` and `box`, if this is one object in a field."""
    channel_files: dict[str, str] = field(default_factory=dict, repr=False)
    """Each channel's file, for an image of a file per channel."""
    columns: dict[str, str] = field(default_factory=dict, repr=False, compare=False)
    """The other cells of its row, if it came from a table."""
    empty: bool = field(default=False, repr=False)
    """Whether this stands for a field without objects. `error` says so, but nothing failed."""
    deciding: tuple["Prediction", ...] = field(default=(), repr=False)
    """In the answer of a model of bags for a group, the tiles that weighed most, in order."""

    @classmethod
    def of(
        cls,
        name: str,
        classes: Sequence[str],
        probabilities: NDArray[Any],
        members: Mapping[str, NDArray[Any]],
        *,
        review: bool,
        novel: bool,
    ) -> Self:
        """Make a prediction from rows with a value for each class."""

        def by_class(row: NDArray[Any]) -> dict[str, float]:
            return dict(zip(classes, row.tolist(), strict=True))

        label, confidence = classes[int(probabilities.argmax())], float(probabilities.max())
        scores = {member: by_class(row) for member, row in members.items()}
        return cls(
            name, label, confidence, by_class(probabilities), scores, bool(review), bool(novel)
        )

    @classmethod
    def failed(cls, name: str, error: Exception | str) -> Self:
        return cls(name, review=True, error=str(error))

    @property
    def votes(self) -> dict[str, str]:
        """The class that each member scores highest."""
        return {name: likeliest(scores) for name, scores in self.members.items()}

    def about(self, sample: Sample, columns: Mapping[str, str] | None = None) -> Self:
        """Say which sample this answers for."""
        empty = isinstance(sample.content, EmptyFieldError)
        return replace(
            self,
            empty=empty,
            review=self.review and not empty,
            name=sample.name,
            scene=sample.scene,
            object=sample.object,
            channel_files=channel_files(sample),
            columns=dict(columns or {}),
        )


class Predictions(list[Prediction]):
    """A list of predictions, in the order of their images."""

    def __init__(
        self,
        predictions: Iterable[Prediction] = (),
        classes: Sequence[str] = (),
        subject: str = "path",
    ) -> None:
        super().__init__(predictions)
        self.classes, self._subject = classes, subject

    @overload
    def __getitem__(self, index: SupportsIndex) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> "Predictions": ...
    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Predictions(found, self.classes, self._subject) if isinstance(found, list) else found

    def to_pandas(self) -> "pandas.DataFrame":
        """Give a DataFrame with the columns of `scores.csv`. This needs pandas to be installed."""
        import pandas

        types, rows = tabulate(self, self.classes, self._subject)
        frame = pandas.DataFrame(rows, columns=list(types))
        dtypes = {float: "float64", bool: "bool", int: "Int64"}  # A failed row may have no box.
        return frame.astype({name: dtypes[kind] for name, kind in types.items() if kind in dtypes})


def about_each(
    predictions: Iterable[Prediction],
    samples: Iterable[Sample],
    columns: Mapping[str, Sequence[str]],
) -> Iterator[Prediction]:
    """Give each prediction its sample, and its row of the user's `columns`."""
    for row, (prediction, sample) in enumerate(zip(predictions, samples, strict=True)):
        yield prediction.about(sample, {name: cells[row] for name, cells in columns.items()})


def likeliest(scores: Mapping[str, float]) -> str:
    return max(scores, key=scores.__getitem__)
