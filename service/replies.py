"""The JSON that the service answers with. The OpenAPI description is made from these."""

from typing import Literal, Self

from pydantic import ConfigDict

from ..inputs.pictures import data_url, with_heat
from ..models.activation import Explanation
from ..models.ensemble import Ensemble
from ..models.manifest import HeldOut, MemberKind
from ..models.prediction import Prediction
from ..system.schema import Schema


class Reply(Schema):
    """Publishes the docstrings of its fields."""

    model_config = ConfigDict(use_attribute_docstrings=True)


class Problem(Reply):
    """The body of every reply with a status of 400 or more."""

    model: str
    error: str
    """The cause, and what to do about it."""


class Vote(Reply):
    """What one member says."""

    label: str
    scores: dict[str, float]
    """Raw, on the member's own scale."""


class Entry(Reply):
    """One image: either a label with its probabilities, or an error."""

    name: str
    """The file's name, as uploaded."""
    label: str | None
    confidence: float | None
    """The probability of the label."""
    probabilities: dict[str, float]
    review: bool
    """The model is unsure, or could not score the image."""
    novel: bool
    """The image is unlike the training set, however confident the label."""
    error: str | None
    members: dict[str, Vote] | None
    """Null unless asked for."""

    @classmethod
    def of(cls, prediction: Prediction, *, members: bool) -> "Entry":
        votes = prediction.votes.items()
        cast = {name: Vote(label=label, scores=prediction.members[name]) for name, label in votes}
        return Entry.model_validate(vars(prediction) | {"members": cast if members else None})


class ExplainedEntry(Entry):
    """One image, with pictures of it as data URLs."""

    preview: str | None = None
    heat_map: str | None = None
    """Where the networks see the label. Null too for a model with no network."""

    @classmethod
    def drawn(cls, result: Explanation | Prediction) -> Self:
        if isinstance(result, Prediction):
            return cls(**dict(Entry.of(result, members=True)))
        heat, picture = result.heat, result.picture
        return cls(
            **dict(Entry.of(result.prediction, members=True)),
            preview=data_url(picture),
            heat_map=None if heat is None else data_url(with_heat(picture, heat)),
        )


class Predictions(Reply):
    """An entry for each file, in upload order."""

    model: str
    predictions: list[Entry]


class Explanations(Reply):
    """An entry for each file, in upload order."""

    model: str
    predictions: list[ExplainedEntry]


class MemberName(Reply):
    """One voter."""

    name: str
    kind: MemberKind


class Description(Reply):
    """The model that is being served."""

    model: str
    classes: tuple[str, ...]
    members: list[MemberName]
    images: str
    """The channels and depth that it takes."""
    held_out: HeldOut
    groups: int | None
    """How many patients, slides or plates were kept apart for `held_out`, if any."""
    review_below: float
    device: Literal["cpu", "cuda"]
    int8: list[str]
    """The networks that run in int8."""

    @classmethod
    def of(cls, model: Ensemble) -> Self:
        manifest = model.manifest
        return cls(
            model=model.id,
            classes=manifest.classes,
            members=[MemberName(name=m.name, kind=m.kind) for m in manifest.members],
            images=manifest.preparation.summary(),
            held_out=manifest.training.held_out,
            groups=manifest.training.groups,
            review_below=manifest.review_below,
            device=model.device,
            int8=model.int8,
        )
