"""What `label` is asked to do."""

import shlex
from pathlib import Path

from ..inputs.datasets.hints import NO_HINTS, Hints
from ..models.batch.tables import encodable
from ..system.schema import Schema


class Options(Schema):
    """Each is an argument or option of that name."""

    images: tuple[Path, ...]
    output: Path
    model: Path | None = None
    members: str | None = None
    groups: str | None = None
    stack: str | None = None
    seed: int = 0
    device: str | None = None
    hints: Hints = NO_HINTS

    def train_command(self, groups: str | None, label_column: str, *, adapt: bool) -> str:
        """Give the command that reads the table's images as they are read here."""
        carried = {
            "adapt": encodable(str(self.model)) if adapt else None,
            "groups": groups,
            "stack": self.stack,
            "channels": self.hints.channels,
            "pixel-size": self.hints.pixel_size,
            "tile-size": self.hints.tile_size,
            "label-column": None if label_column in ("label", "truth") else label_column,
        }
        words = [w for name, value in carried.items() if value for w in (f"--{name}", str(value))]
        table = encodable(str(self.output))
        return shlex.join(["bioensemble", "train", table, "-o", "my-model", *words])
