"""The members whose head is an SVM: on a descriptor, on a frozen network, or on several."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from ....features.catalog import DESCRIPTORS
from ....system.errors import RecipeError
from ...data.training_data import TrainingData
from ...runtime import Runtime
from ..base import Member, Task
from ..extractors import DescriptorExtractor, FixedExtractor, FrozenExtractor
from ..pretrained import TOPOLOGY, PretrainedMember, match_network
from .designs import SvmRule
from .task import SvmTask

if TYPE_CHECKING:
    from ...networks.frozen import FrozenNetwork


class SvmMember(Member):
    """SVMs on one extractor. A subclass supplies it, and has the field `svm`."""

    @abstractmethod
    def extractor(self, data: TrainingData, runtime: Runtime) -> FixedExtractor: ...

    def task(self, name: str, data: TrainingData, runtime: Runtime) -> Task:
        return SvmTask(self, name, data, runtime, [self.extractor(data, runtime)])


class DescriptorMember(SvmMember):
    """A handcrafted descriptor."""

    named_by: ClassVar[set[str]] = {"descriptor"}
    example = "ltp"

    kind: Literal["descriptor"] = "descriptor"
    descriptor: str
    svm: SvmRule = "tuned"
    """Whether the SVM's scaling and settings are searched for, or are those of the paper."""

    @classmethod
    def parse(cls, name: str, folder: Path) -> dict[str, Any] | None:
        return {"descriptor": name.lower()} if name.lower() in DESCRIPTORS else None

    @property
    def name(self) -> str:
        return self.descriptor

    def extractor(self, data: TrainingData, runtime: Runtime) -> FixedExtractor:
        return DescriptorExtractor(self.descriptor, data)


class FrozenMember(PretrainedMember, SvmMember):
    """A pretrained network, left as it is."""

    example = "frozen:resnet18"

    kind: Literal["frozen"] = "frozen"
    svm: SvmRule = "tuned"

    @classmethod
    def parse(cls, name: str, folder: Path) -> dict[str, Any] | None:
        return match_network(f"frozen: *{TOPOLOGY}", name, folder)

    @property
    def name(self) -> str:
        return f"frozen:{self.network_name}"

    def extractor(self, data: TrainingData, runtime: Runtime) -> FixedExtractor:
        return FrozenExtractor(self.name, (self.kind, self.fingerprint(runtime)), self._build, data)

    def _build(self, **shape: int) -> "FrozenNetwork":
        from ...networks.frozen import build_frozen

        return build_frozen(self.topology, weights=self.weights_file, **shape)


def _svm_kinds() -> dict[str, type[SvmMember]]:
    from .. import KINDS  # Which lists this module's kinds too.

    return {k.model_fields["kind"].default: k for k in KINDS if issubclass(k, SvmMember)}


def _as_its_kind(part: object) -> object:
    if not isinstance(part, dict):
        return part
    if (kind := _svm_kinds().get(str(part.get("kind")))) is None:
        raise ValueError(f"a joint member has no part of kind {part.get('kind')!r}")
    return kind.model_validate(part)


class JointMember(Member):
    """One SVM on the features of several, which can learn how they bear on each other."""

    named_by: ClassVar[set[str]] = {"parts"}
    example = "joint:resnet18+let+col"

    kind: Literal["joint"] = "joint"
    parts: tuple[Annotated[SerializeAsAny[SvmMember], BeforeValidator(_as_its_kind)], ...]

    @classmethod
    def parse(cls, name: str, folder: Path) -> dict[str, Any] | None:
        prefix, _, words = name.partition(":")
        if prefix.lower() != "joint":
            return None
        parts = dict.fromkeys(_parse_part(word.strip(), folder) for word in words.split("+"))
        if None in parts or len(parts) < 2:
            raise RecipeError(
                f"{name!r} is not a name like {cls.example}, which joins two or more frozen "
                "networks and descriptors."
            )
        return {"parts": list(parts)}

    @model_validator(mode="before")
    @classmethod
    def _pass_settings_on(cls, values: dict[str, Any]) -> dict[str, Any]:
        values = dict(values)
        if values.pop("svm", "tuned") != "tuned":
            raise RecipeError(
                "A joint member's SVM is always tuned, so svm cannot hold for it. "
                "Put svm in a table with only the members that it is for."
            )
        if files := values.pop("weights", None):
            networks = [p for p in values["parts"] if isinstance(p, PretrainedMember)]
            if isinstance(files, str) and len(networks) > 1:
                example = ", ".join(f"'{network.topology}' = 'FILE'" for network in networks)
                raise RecipeError(
                    "A joint member holds several networks, and weights does not say which one its "
                    f"file is for. Name those that have their own: weights = {{ {example} }}"
                )
            values["parts"] = [
                dict(part) | {"weights": files} if part in networks else part
                for part in values["parts"]
            ]
        return values

    @classmethod
    def setting_names(cls) -> set[str]:
        return {"svm", "weights"}

    @property
    def name(self) -> str:
        return "joint:" + "+".join(part.name.removeprefix("frozen:") for part in self.parts)

    @property
    def settings(self) -> dict[str, object]:
        files = [part.settings["weights"] for part in self.parts if "weights" in part.settings]
        return {"weights": "+".join(map(str, files)) if any(files) else None}

    @property
    def components(self) -> Sequence[Member]:
        return self.parts

    def rewrite_components(self, change: Callable[[Member], Member | None]) -> Member | None:
        kept = tuple(filter(None, map(change, self.parts)))
        return self.model_copy(update={"parts": kept}) if len(kept) > 1 else next(iter(kept), None)

    def task(self, name: str, data: TrainingData, runtime: Runtime) -> Task:
        return SvmTask(self, name, data, runtime, [p.extractor(data, runtime) for p in self.parts])


def _parse_part(word: str, folder: Path) -> SvmMember | None:
    for name in (word, f"frozen:{word}"):  # Here a network's name alone means the frozen one.
        for kind in _svm_kinds().values():
            if fields := kind.parse(name, folder):
                return kind(**fields)
    return None
