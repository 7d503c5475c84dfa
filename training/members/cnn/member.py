"""The member that is a pretrained network, fine-tuned."""

from pathlib import Path
from typing import Any, Literal

from ...data.training_data import TrainingData
from ...runtime import Runtime
from ..base import Task
from ..pretrained import TOPOLOGY, match_network
from .settings import CnnSettings
from .task import CnnTask


class CnnMember(CnnSettings):
    """Its last layer is its head."""

    example = "resnet18:gem"

    kind: Literal["cnn"] = "cnn"

    @classmethod
    def parse(cls, name: str, folder: Path) -> dict[str, Any] | None:
        return match_network(f"(?!frozen:){TOPOLOGY}(?:: *(?P<pooling>[^:]+))?", name, folder)

    @property
    def name(self) -> str:
        return self.network_name if self.pooling == "avg" else f"{self.network_name}:{self.pooling}"

    @property
    def held_out_fold(self) -> int:
        return self.fold

    @property
    def aliases(self) -> set[str]:
        return {self.name, self.network_name}

    def task(self, name: str, data: TrainingData, runtime: Runtime) -> Task:
        return CnnTask(self, name, data, runtime)
