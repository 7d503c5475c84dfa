"""A recipe: the members of an ensemble, and the tree of sums that joins them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from ..system.schema import Schema

SvmRule = Literal["tuned", "paper"]


class DescriptorMember(Schema):
    """A handcrafted descriptor feeding SVMs."""

    kind: Literal["descriptor"] = "descriptor"
    descriptor: str
    svm: SvmRule = "tuned"

    @property
    def name(self) -> str:
        return self.descriptor


class FrozenMember(Schema):
    """A pretrained network, left as it is, feeding SVMs."""

    kind: Literal["frozen"] = "frozen"
    topology: str
    weights: str | None = None
    svm: SvmRule = "tuned"

    @property
    def name(self) -> str:
        return f"frozen:{self.topology}"


class CnnMember(Schema):
    """A pretrained network, fine-tuned."""

    kind: Literal["cnn"] = "cnn"
    topology: str
    weights: str | None = None
    pooling: str = "avg"
    local_pooling: str | None = None
    block: str | None = None
    tune: Literal["head", "last", "all"] = "all"
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(default=5e-4, gt=0, allow_inf_nan=False)
    batch_size: int = Field(default=32, ge=1)
    epochs: int | None = Field(default=None, ge=1)
    """None suits the number to the size of the training set."""
    augmentation: Literal["none", "turns", "paper"] = "turns"
    stain: float = Field(default=0, ge=0, le=0.3)
    """How far staining is varied in tuning."""
    crop: float = Field(default=1, gt=0, le=1)
    """The share of a tile's side that tuning sees at a time, where images are patches."""
    views: Literal[1, 2, 4, 8] = 1
    """How many mirrored and turned copies of a tile are averaged in scoring."""
    loss: Literal["cross-entropy", "weighted-cross-entropy", "kappa"] = "weighted-cross-entropy"
    two_round: bool = False

    @property
    def name(self) -> str:
        return self.topology if self.pooling == "avg" else f"{self.topology}:{self.pooling}"


class JointMember(Schema):
    """One SVM on the features of several, which can learn how they bear on each other."""

    kind: Literal["joint"] = "joint"
    parts: tuple[Annotated[DescriptorMember | FrozenMember, Field(discriminator="kind")], ...]

    @property
    def name(self) -> str:
        return "joint:" + "+".join(part.name.removeprefix("frozen:") for part in self.parts)


SvmMember = DescriptorMember | FrozenMember | JointMember
Member = SvmMember | CnnMember

KINDS = ("descriptor", "frozen", "joint", "cnn")
"""From the cheapest to the dearest."""


def ingredients(member: SvmMember) -> tuple[DescriptorMember | FrozenMember, ...]:
    return member.parts if member.kind == "joint" else (member,)


class Recipe(Schema):
    """A sum in which each part, a member or a further sum, is z-normalised and has one vote."""

    kind: Literal["sum"] = "sum"
    parts: tuple[Annotated["Member | Recipe", Field(discriminator="kind")], ...]
    prune: bool = False
    """Whether votes that clearly harm their sum, or add nothing, on held-out images are dropped."""

    @property
    def members(self) -> list[Member]:
        """Each distinct member once, in order."""
        return list(dict.fromkeys(self._leaves()))

    @property
    def networks(self) -> list[CnnMember | FrozenMember]:
        """Those inside joint members too."""
        parts = ((m,) if m.kind == "cnn" else ingredients(m) for m in self.members)
        return [part for of_member in parts for part in of_member if part.kind != "descriptor"]

    def _leaves(self) -> Iterator[Member]:
        for part in self.parts:
            yield from part._leaves() if isinstance(part, Recipe) else [part]

    def rewrite(self, change: Callable[[Member], Member | None]) -> "Recipe":
        """Replace each member, or drop it for None. Its siblings then share its vote."""
        parts = (p.rewrite(change) if isinstance(p, Recipe) else change(p) for p in self.parts)
        kept = tuple(p for p in parts if p is not None and p != Recipe(parts=()))
        return self.model_copy(update={"parts": kept})

    def with_cnn_settings(self, **settings: object) -> "Recipe":
        """Override settings of every fine-tuned member."""
        return self.rewrite(
            lambda m: CnnMember.model_validate(dict(m) | settings) if m.kind == "cnn" else m
        )

    def names(self) -> dict[Member, str]:
        """Name the members, telling namesakes apart by the settings in which they differ."""
        namesakes: dict[str, list[Member]] = defaultdict(list)
        for member in self.members:
            namesakes[member.name].append(member)
        return {member: _distinct_name(member, namesakes[member.name]) for member in self.members}


def _distinct_name(member: Member, namesakes: list[Member]) -> str:
    differences = [
        f"{key}={_file_name(member, namesakes) if key == 'weights' else value}"
        for key, value in member
        if any(getattr(other, key, None) != value for other in namesakes)
    ]
    return " ".join([member.name, *differences])


def _file_name(member: Member, namesakes: list[Member]) -> str:
    """Name a file of weights by no more of its path than it takes: folders may name the user."""
    own = Path(str(getattr(member, "weights", None))).parts
    others = {Path(str(getattr(other, "weights", None))).parts for other in namesakes} - {own}
    tails = (own[-length:] for length in range(1, len(own) + 1))
    return "/".join(next((t for t in tails if all(o[-len(t) :] != t for o in others)), own))
