"""SVMs on the embedding that a foundation encoder's authors published."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from ...data.training_data import TrainingData
from ...hardware import using_torch
from ...networks.names import ENCODERS, HF_HUB, LOCAL_DIR
from ...runtime import Runtime
from ..extractors import FixedExtractor, FrozenExtractor
from ..pretrained import PretrainedMember, require_known, topology_named
from .designs import SvmRule
from .member import SvmMember

if TYPE_CHECKING:
    from ...networks.encoders import EncoderDescription


class EncoderMember(PretrainedMember, SvmMember):
    """Its `topology` is a name in `ENCODERS`, a repository or a folder."""

    example = "encoder:uni"

    kind: Literal["encoder"] = "encoder"
    svm: SvmRule = "tuned"

    @classmethod
    def parse(cls, name: str, folder: Path) -> dict[str, Any] | None:
        prefix, _, encoder = map(str.strip, name.partition(":"))
        if prefix.lower() != "encoder":
            return None
        if not encoder.lower().startswith((HF_HUB, LOCAL_DIR)):
            encoder = encoder.lower().replace("_", "-")
            require_known(encoder, ENCODERS, "encoder")
        return {"topology": topology_named(encoder, folder)}

    @property
    def name(self) -> str:
        return f"encoder:{self.network_name}"

    def fingerprint(self, runtime: Runtime) -> object:
        return self._describe(runtime).fingerprint

    def licence(self, runtime: Runtime) -> str | None:
        return self._describe(runtime).licence

    def wanted_side(self, runtime: Runtime) -> int:
        return self._describe(runtime).side

    def extractor(self, data: TrainingData, runtime: Runtime) -> FixedExtractor:
        key = self.kind, self.fingerprint(runtime)  # This loads torch, with our settings.
        from ...networks.encoders import build_encoder

        build = functools.partial(build_encoder, self.topology, weights=self.weights_file)
        return FrozenExtractor(self.name, key, build, data)

    @using_torch()
    def _describe(self, runtime: Runtime) -> "EncoderDescription":
        from ...networks.encoders import describe_encoder

        key = self.kind, self.topology, self.weights
        if key not in runtime.memo:
            runtime.memo[key] = describe_encoder(self.topology, self.weights_file)
        return cast("EncoderDescription", runtime.memo[key])
