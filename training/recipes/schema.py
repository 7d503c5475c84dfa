"""A recipe: the members of an ensemble, and the tree of sums that joins them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Union

from pydantic import Field

from ...models.local_paths import numbered
from ...system.schema import Schema
from ..members import KINDS
from ..members.base import Member
from ..members.pretrained import PretrainedMember

if TYPE_CHECKING:
    _AnyMember = Member
else:
    _AnyMember = Union[*KINDS]


class Recipe(Schema):
    """A sum in which each part, a member or a further sum, is z-normalised and has one vote."""

    kind: Literal["sum"] = "sum"
    parts: tuple[Annotated["_AnyMember | Recipe", Field(discriminator="kind")], ...]
    prune: bool = False
    """Whether to drop votes that do harm or add nothing, and to repeat those that help."""
    aggregator: str = "mean"
    """What joins a large field's tiles. Try `"max"` where one tile is enough to show the label."""
    shrink: bool = False
    """Whether large images are shrunk for descriptors, which saves time."""

    @property
    def members(self) -> list[Member]:
        """Each distinct member once, in order."""
        return list(dict.fromkeys(self._leaves()))

    @property
    def networks(self) -> list[PretrainedMember]:
        """Those inside joint members too."""
        return [c for m in self.members for c in m.components if isinstance(c, PretrainedMember)]

    def _leaves(self) -> Iterator[Member]:
        for part in self.parts:
            yield from part._leaves() if isinstance(part, Recipe) else [part]

    def rewrite(self, change: Callable[[Member], Member | None]) -> "Recipe":
        """Replace each member, or drop it for None. Its siblings then share its vote."""
        parts = (p.rewrite(change) if isinstance(p, Recipe) else change(p) for p in self.parts)
        kept = tuple(p for p in parts if p is not None and p != Recipe(parts=()))
        return self.model_copy(update={"parts": kept})

    def rewrite_networks(self, change: Callable[[PretrainedMember], Member]) -> "Recipe":
        """Replace each of `networks`."""

        def changed(member: Member) -> Member:
            return change(member) if isinstance(member, PretrainedMember) else member

        return self.rewrite(lambda member: member.rewrite_components(changed))

    def values_of(self, setting: str) -> list[object]:
        """List the values of a setting, among the members that have it."""
        return [member.settings[setting] for member in self.members if setting in member.settings]

    def with_setting(self, setting: str, value: object) -> "Recipe":
        """Override a setting of every member that has it."""
        return self.rewrite(
            lambda m: m.model_validate(dict(m) | {setting: value}) if setting in m.settings else m
        )

    def names(self) -> dict[Member, str]:
        """Name the members, telling namesakes apart by their settings, or else by their order."""
        members = self.members
        namesakes = defaultdict(list)
        for member in members:
            namesakes[member.name].append(member.settings)
        names = [_distinct_name(member, namesakes[member.name]) for member in members]
        return dict(zip(members, numbered(names), strict=True))


def _distinct_name(member: Member, namesakes: list[dict[str, object]]) -> str:
    differences = [
        f"{key}={value}"
        for key, value in member.settings.items()
        if any(other[key] != value for other in namesakes)
    ]
    return " ".join([member.name, *differences])
