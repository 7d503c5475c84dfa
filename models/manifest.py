"""`manifest.json`: everything about a saved model but its ONNX graphs."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeInt, TypeAdapter, model_validator
from pydantic_core import to_json

from ..features.catalog import DESCRIPTORS
from ..features.descriptor import Descriptor
from ..inputs.datasets.hints import Hints, Precedent
from ..inputs.preprocessing.plan import Preprocessing
from ..system.errors import ModelError
from ..system.schema import Schema
from .aggregators import AGGREGATORS
from .bags import BagRule
from .cutoff import Cutoff
from .files import MANIFEST as MANIFEST
from .files import File, bytes_of, find_files, has_hash, write_zip
from .learning_curve import LearningCurve

FORMAT_VERSION = 3

Interval = tuple[float, float]

GraphFile = Annotated[str, Field(pattern=r"^[\w-]+\.onnx$")]
"""A plain name, so that a manifest never points outside its folder."""
WeightsFile = Annotated[str, Field(pattern=r"^weights-[0-9a-f]{12}\.data$")]


class SavedDescriptor(Schema):
    """A descriptor with all its parameters, so that a new default never changes an old model."""

    name: str
    parameters: dict[str, JsonValue]

    @classmethod
    def of(cls, name: str, descriptor: Descriptor) -> Self:
        parameters = TypeAdapter(type(descriptor)).dump_python(descriptor, mode="json")
        return cls(name=name, parameters=parameters)

    def restore(self) -> Descriptor:
        if self.name not in DESCRIPTORS:
            raise ModelError(f"The descriptor {self.name!r} needs a newer bioensemble.")
        return TypeAdapter(type(DESCRIPTORS[self.name])).validate_python(self.parameters)


SavedExtractor = SavedDescriptor | GraphFile


class SavedMember(Schema):
    """Descriptors and networks make features; heads, if any, turn them into class scores."""

    name: str
    kind: str
    extractors: tuple[SavedExtractor, ...] = Field(min_length=1)
    heads: tuple[GraphFile, ...]
    """Their outputs add up. Only a very large member has more than one."""

    @property
    def files(self) -> tuple[str, ...]:
        return (*(e for e in self.extractors if isinstance(e, str)), *self.heads)


class SavedStandIn(Schema):
    """A quicker stand-in for a network, with which the model held its accuracy."""

    name: str
    graph: GraphFile


class SavedNovelty(Schema):
    """The graph maps these extractors' features to a score of unlikeness to the training set."""

    extractors: tuple[SavedExtractor, ...] = Field(min_length=1)
    graph: GraphFile
    above: float
    """The score past which an image is novel."""


class SavedStage(Schema):
    """Some of the voters, whose answer stands for the whole ensemble's where it is sure."""

    voters: tuple[NonNegativeInt, ...] = Field(min_length=1)
    """By their numbers in `Manifest.voters`, in the order of the fusion's inputs."""
    fusion: GraphFile
    stop_above: float
    """The confidence past which an image goes no further."""
    share: float = 1.0
    """Of the held-out images, those that stopped here."""


class ClassRecall(Schema):
    """The share of a class's images that were found. None stands for a share of no images."""

    images: int
    recall: float | None
    recall_interval: Interval | None


class HeldOut(Schema):
    """How the model did on training images that were kept from its members.

    A model of format 2 has no record of its classes, interval or warnings.
    """

    per_class: dict[str, ClassRecall] = Field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    images: int
    accuracy: float
    interval: Interval | None = None
    """The 95 % interval of `accuracy`."""
    balanced_accuracy: float | None = None
    """The mean recall of the classes."""
    sides: dict[str, ClassRecall] = Field(default_factory=dict, exclude_if=lambda sides: not sides)
    """A cut-off's sensitivity and specificity, by those names."""
    members: dict[str, float]
    member_images: dict[str, int] = Field(default_factory=dict)
    """For each member that held out only some of the images."""
    picked: str | None = None
    """The best member, judged on the same images as the rest."""
    unjudged_classes: tuple[str, ...]
    """Classes with no image among those."""
    reviewed: float
    """The share marked for review."""
    false_alarms: float
    """The share of all held-out training images that were marked as novel."""
    truth: Literal["labels", "teacher"] = Field(
        default="labels", exclude_if=lambda t: t == "labels"
    )
    """Whose answers count as right. A student has its teacher's, if no labels could judge it."""

    @property
    def measure(self) -> str:
        """What `accuracy` is."""
        return "Accuracy" if self.truth == "labels" else "Agreement with the teacher"

    @property
    def best_member(self) -> str:
        return self.picked or max(self.members, key=self.members.__getitem__)


class Distillation(Schema):
    """What a student learnt from, and how it compares with its teacher on the held-out images."""

    teacher: str
    """That model's id."""
    labelled: int
    unlabelled: int
    agreement: float
    """The share on which they give the same label."""
    teacher_accuracy: float | None = None
    """None if there were no labels that neither was fitted to."""
    loss_interval: Interval | None = None
    """The paired 95 % interval of the teacher's accuracy less the student's."""


class Training(Schema):
    """How a model came about. Scoring needs none of it."""

    recipe: dict[str, JsonValue]
    seed: int
    images_per_class: dict[str, int]
    groups: int | None
    grouping: str
    groups_option: str | None
    """What `--groups` said, for retraining."""
    groups_found: str | None = None
    """Else a hash of the `--groups` that gives those which were found, as it may hold a name."""
    label_column: str | None = None
    channels: str | None = None
    """What `--label-column` and `--channels` said."""
    digests: str | None = Field(default=None, repr=False)
    """Short hashes of each training image, in base 64. Format 2 has none."""
    cutoff_digests: str = Field(default="", repr=False, exclude_if=lambda digests: not digests)
    """The same of the images that a cut-off was set on afterwards."""
    two_rounds: bool
    """Whether networks were tuned on other data sets first."""
    held_out: HeldOut
    votes: dict[str, int] = Field(default_factory=dict)
    """For each member whose vote was repeated."""
    shortened: tuple[str, ...]
    """Members whose tuning a time limit cut short."""
    left_out: dict[str, str]
    """Members of the recipe that are not in the model, and why."""
    versions: dict[str, str]
    licences: dict[str, str | None] = Field(default_factory=dict)
    """Of each pretrained network in the model, or None if not stated. Format 2 has no record."""
    learning_curve: LearningCurve | None = Field(default=None, exclude_if=lambda c: c is None)
    distillation: Distillation | None = Field(default=None, exclude_if=lambda d: d is None)
    adapted_from: str | None = Field(default=None, exclude_if=lambda model: model is None)
    """The id of the model that it was adapted from. The counts of images are the new lab's."""


class Manifest(Schema):
    """The table of contents of a model."""

    format: Literal["bioensemble"] = "bioensemble"
    format_version: int = FORMAT_VERSION
    classes: tuple[str, ...]
    ordered: bool
    """Whether the classes are grades, in the order that the user gave."""
    preprocessing: Preprocessing
    aggregator: str = "mean"
    """The name of what joins the features of an image's tiles."""
    members: tuple[SavedMember, ...]
    fusion: GraphFile
    review_below: float
    """The confidence under which an image is marked for review."""
    novelty: SavedNovelty
    stages: tuple[SavedStage, ...] = Field(default=(), exclude_if=lambda stages: not stages)
    """Where an image may stop early, from the cheapest up. Without any, all members always run."""
    scouts: tuple[SavedMember, ...] = Field(default=(), exclude_if=lambda scouts: not scouts)
    """Heads on the members' extractors that vote in stages only."""
    bags: BagRule | None = Field(default=None, exclude_if=lambda rule: rule is None)
    """How a group's tiles give its answer. `review_below` and `held_out` are then of groups."""
    cutoff: Cutoff | None = Field(default=None, exclude_if=lambda cutoff: cutoff is None)
    """What decides the label in place of the highest probability: of a group, if there are bags."""
    int8: dict[GraphFile, SavedStandIn] = Field(default_factory=dict)
    """By the float32 graph that each may replace on a CPU."""
    float16: dict[GraphFile, SavedStandIn] = Field(default={}, exclude_if=lambda found: not found)
    """The same for a GPU."""
    weights: dict[GraphFile, WeightsFile] = Field(default_factory=dict)
    """By the network that is too large to hold them itself."""
    files: dict[GraphFile | WeightsFile, str]
    """SHA-256 of each."""
    training: Training
    earlier_id: str | None = None
    """The id that the model had in the format that it was saved in."""

    @model_validator(mode="after")
    def _every_graph_has_a_hash(self) -> Self:
        if self.used_files != set(self.files):
            raise ValueError("the files listed are not the files used")
        if any(max(stage.voters) >= len(self.voters) for stage in self.stages):
            raise ValueError("a stage has an unknown voter")
        if self.cutoff and not set(self.cutoff.positive) < set(self.classes):
            raise ValueError("the cut-off does not divide the classes")
        if self.aggregator not in AGGREGATORS:
            raise ModelError(f"The aggregator {self.aggregator!r} needs a newer bioensemble.")
        return self

    @property
    def used_files(self) -> set[str]:
        used = {self.fusion, self.novelty.graph}
        used.update(saved.graph for saved in (*self.int8.values(), *self.float16.values()))
        used.update(stage.fusion for stage in self.stages)
        used.update(head for voter in self.voters for head in voter.heads)
        used.update(extractor for extractor in self.extractors if isinstance(extractor, str))
        return used | set(self.weights.values())

    @property
    def voters(self) -> tuple[SavedMember, ...]:
        return *self.members, *self.scouts

    @property
    def extractors(self) -> list[SavedExtractor]:
        """Each descriptor and network once, however many parts of the model use it."""
        used = [*(e for m in self.voters for e in m.extractors), *self.novelty.extractors]
        return [extractor for n, extractor in enumerate(used) if extractor not in used[:n]]

    @property
    def precedent(self) -> Precedent:
        crop = self.preprocessing.crop
        precedent = Precedent(
            classes=self.classes,
            label_column=self.training.label_column,
            channels=self.training.channels,
            object_size=crop.size if crop and crop.marker == "point" else None,
            of_bags=self.bags is not None,
        )
        return self.preprocessing.sizes_in(precedent)

    def suiting(self, hints: Hints) -> Hints:
        """Have data read as the training data was, unless the user says otherwise."""
        return self.preprocessing.suiting(hints.model_copy(update={"precedent": self.precedent}))

    def files_of(self, member: SavedMember) -> list[str]:
        return [*member.files, *(self.weights[n] for n in member.files if n in self.weights)]

    @property
    def id(self) -> str:
        """A short name that changes whenever anything in the model does."""
        return self.earlier_id or _short_hash(self.model_dump_json().encode())

    @classmethod
    def read(cls, model: Path) -> Self:
        """Read it from a model's folder or zip file."""
        if (file := find_files(model, [MANIFEST]).get(MANIFEST)) is None:
            raise ModelError(
                f"{model} is not a model: it has no {MANIFEST}. Give the folder that "
                "`bioensemble train` wrote, or the file from `bioensemble export`."
            )
        return cls.parse(file, model)

    @classmethod
    def parse(cls, file: File, model: Path) -> Self:
        try:
            content = json.loads(bytes_of(file))
            if content["format"] == "bioensemble" and content["format_version"] > FORMAT_VERSION:
                raise ModelError(
                    f"{model} has format version {content['format_version']}, but this "
                    f"bioensemble reads up to {FORMAT_VERSION}. Upgrade bioensemble."
                )
            return cls.model_validate(_migrate(content))
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise ModelError(
                f"{model / MANIFEST} is damaged, or is not a bioensemble manifest."
            ) from error

    def find(self, model: Path) -> dict[str, File]:
        """Give the graphs of a folder or zip file by name, unless one is missing."""
        graphs = find_files(model, self.files)
        if missing := [name for name in self.files if name not in graphs]:
            raise _damaged(model / missing[0])
        return graphs

    def verify(self, model: Path) -> dict[str, File]:
        """The same, unless one is altered either."""
        graphs = self.find(model)
        for name, file in graphs.items():
            self.require_whole(name, file, model)
        return graphs

    def require_whole(self, name: str, file: File, model: Path = Path()) -> None:
        if not has_hash(file, self.files[name]):
            raise _damaged(file if isinstance(file, Path) else model / name)

    def as_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode()

    def export(self, graphs: dict[str, File], path: Path) -> None:
        """Write the model as one zip file."""
        write_zip({MANIFEST: self.as_bytes(), **graphs}, path)


def _damaged(file: Path) -> ModelError:
    return ModelError(f"{file} is missing or damaged. Copy the model again, or retrain it.")


def _migrate(content: dict[str, Any]) -> dict[str, Any]:
    if content["format_version"] == 2:
        content |= {"format_version": 3, "earlier_id": _short_hash(to_json(content))}
        content["preprocessing"] = content.pop("preparation")
        content["preprocessing"]["tiling"] = content["preprocessing"].pop("sizing")
        for member in content["members"]:
            member["heads"] = member.pop("svms")
    return content


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
