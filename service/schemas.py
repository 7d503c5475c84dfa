"""The JSON that the service answers with. The OpenAPI description is made from these."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from ..models.cutoff import Cutoff
from ..models.ensemble import Ensemble
from ..models.explanation import Explanation
from ..models.groups import conclude_group
from ..models.local_paths import path_hider
from ..models.manifest import ClassRecall, HeldOut, Interval, Manifest
from ..models.pictures import data_url, with_heat
from ..models.prediction import Prediction
from ..system.schema import Schema
from .wording import for_client


def _only_if_any() -> Any:
    return Field(default=None, exclude_if=lambda value: value is None)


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
    """One image, scene or object: either a label with its probabilities, or an error."""

    name: str
    """The file's name, as uploaded. For a file per channel, the first one's."""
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
    scene: str | None = _only_if_any()
    """Its name, in a file of several."""
    object: str | None = _only_if_any()
    """Its label in the mask, or its id or number among the boxes."""
    xmin: int | None = _only_if_any()
    """An object's box, in pixels from 0. The maxima lie just outside it."""
    ymin: int | None = _only_if_any()
    xmax: int | None = _only_if_any()
    ymax: int | None = _only_if_any()
    channels: dict[str, str] | None = _only_if_any()
    """Each channel's file, for an image of several."""

    @classmethod
    def of(cls, prediction: Prediction, shown: Callable[[str], str], *, members: bool) -> Self:
        """`shown` gives a member's name as `/model` does."""
        votes, scores = prediction.votes.items() if members else (), prediction.members
        cast = {shown(name): Vote(label=label, scores=scores[name]) for name, label in votes}
        fields = cls.model_fields
        cells = {name: value for name, value in vars(prediction).items() if name in fields}
        if marked := prediction.object:
            cells |= {"object": marked.name, **marked.box._asdict()}
        cells |= {
            "error": prediction.error and for_client(prediction.error),
            "members": cast if members else None,
            "channels": prediction.channel_files or None,
        }
        return cls.model_validate(cells)


class ExplainedEntry(Entry):
    """One image, with pictures of it as data URLs. An object is drawn in its field instead."""

    preview: str | None = None
    heat_map: str | None = None
    """Where the networks see the label. Null too for a model with no network."""

    @classmethod
    def drawn(cls, result: Explanation | Prediction, shown: Callable[[str], str]) -> Self:
        if isinstance(result, Prediction):
            return cls.of(result, shown, members=True)
        heat, picture = result.heat, result.picture
        heat_map = None if heat is None else data_url(with_heat(picture, heat))
        entry = cls.of(result.prediction, shown, members=True)
        return entry.model_copy(update={"preview": data_url(picture), "heat_map": heat_map})


class DrawnField(Reply):
    """An image that has objects."""

    name: str
    scene: str | None
    preview: str
    """A data URL of it, with each object outlined."""
    colours: dict[str, str]
    """Of each class's outlines."""


class GroupAnswer(Reply):
    """What a model of bags says of the patient or slide whose tiles a request holds."""

    label: str
    confidence: float
    probabilities: dict[str, float]
    review: bool
    """The model is unsure, a tile failed, or its training groups had far more or fewer tiles."""
    novel: bool
    """Most tiles, or all that decided, are unlike the training set."""
    deciding: list[int]
    """The places in `predictions`, from 0, of the tiles that weighed most, in order."""

    @classmethod
    def of(cls, manifest: Manifest, tiles: Sequence[Prediction]) -> Self:
        answer = conclude_group(manifest, "", tiles)
        places = {id(tile): place for place, tile in enumerate(tiles)}
        cells = {name: value for name, value in vars(answer).items() if name in cls.model_fields}
        return cls.model_validate(cells | {"deciding": [places[id(t)] for t in answer.deciding]})


class PredictReply(Reply):
    """An entry for each image, scene or object, in upload order."""

    model: str
    predictions: list[Entry]
    group: GroupAnswer | None = _only_if_any()
    """From a model of bags, the answer for all of them together."""


class ExplainReply(Reply):
    """An entry for each image, scene or object, in upload order."""

    model: str
    predictions: list[ExplainedEntry]
    fields: list[DrawnField] | None = _only_if_any()


class MemberName(Reply):
    """One voter."""

    name: str
    kind: str


class Description(Reply):
    """The model that is being served. Its figures are those of held-out training images."""

    model: str
    classes: tuple[str, ...]
    per_class: dict[str, ClassRecall]
    """Empty for a model of format 2, which also has no interval, mean recall or warnings."""
    balanced_accuracy: float | None
    """The mean recall of the classes."""
    accuracy: float
    interval: Interval | None
    """The 95 % interval of `accuracy`."""
    warnings: tuple[str, ...]
    """What these figures rest on, and what they hide."""
    groups: int | None
    """How many groups of images were kept apart for these figures, if any."""
    grouping: str | None
    """Where those groups came from."""
    members: list[MemberName]
    images: str
    """The channels and depth that it takes."""
    held_out: HeldOut
    review_below: float
    bags: str | None
    """For a model of bags, where a group's answer comes from. Its figures then count groups."""
    cutoff: Cutoff | None
    """What decides `label`, if that is not the highest probability."""
    device: Literal["cpu", "cuda"]
    int8: list[str]
    """The networks that run in int8."""

    @classmethod
    def of(cls, model: Ensemble) -> Self:
        manifest, training = model.manifest, model.manifest.training
        shown = path_hider(manifest)
        accuracies = {shown(name): value for name, value in training.held_out.members.items()}
        held_out = training.held_out.model_copy(update={"members": accuracies})
        return cls(
            model=model.id,
            classes=manifest.classes,
            per_class=held_out.per_class,
            balanced_accuracy=held_out.balanced_accuracy,
            accuracy=held_out.accuracy,
            interval=held_out.interval,
            warnings=held_out.warnings,
            groups=training.groups,
            grouping=training.grouping if training.groups else None,
            members=[MemberName(name=shown(m.name), kind=m.kind) for m in manifest.members],
            images=manifest.preprocessing.summary(),
            held_out=held_out,
            review_below=manifest.review_below,
            bags=manifest.bags.aggregator.describe(manifest.classes) if manifest.bags else None,
            cutoff=manifest.cutoff,
            device=model.device,
            int8=[shown(name) for name in model.int8],
        )
