"""What a recipe may set for a fine-tuned network."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field, model_validator

from ....inputs.preprocessing.tiling import SMALLEST_SIDE
from ....system.errors import RecipeError
from ...data.splits import INNER_FOLDS
from ...networks.names import BLOCKS, LOCAL_POOLINGS, NATIVE, POOLINGS
from ..pretrained import PretrainedMember, require_known

_LAYERS: dict[str, Iterable[str]] = {
    "pooling": POOLINGS,
    "local_pooling": LOCAL_POOLINGS,
    "block": BLOCKS,
}


class CnnSettings(PretrainedMember):
    pooling: str = "avg"
    """The global pooling: one of `bioensemble list poolings`."""
    local_pooling: str | None = None
    """A pooling that replaces the network's first max pooling."""
    block: str | None = None
    """An attention block before the pooling: `"a2"` or `"cbam"`."""
    tune: Literal["head", "last", "late", "all"] = "all"
    """What is trained: the last layer, also the last stage, also the last two, or everything.
    With more than three channels, `"late"` trains everything."""
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """AdamW has a decay of 0.05, a warm-up and then a cosine. Its last layer starts at zero, at
    five times the rate. SGD has a constant rate, a momentum of 0.9 and a decay of 0.0001."""
    learning_rate: float = Field(default=5e-4, gt=0, allow_inf_nan=False)
    """The highest rate of the schedule."""
    batch_size: int = Field(default=32, ge=1)
    """An epoch's batches are evened out, so they may be slightly smaller."""
    epochs: int | None = Field(default=None, ge=1)
    """By default as many, from 4 to 30, as show the network about `shown` tiles."""
    shown: int = Field(default=16_000, ge=1)
    """How many tiles it should see in all, where `epochs` is not given."""
    side: int | None = Field(default=None, ge=SMALLEST_SIDE)
    """Larger tiles are shrunk to this many pixels. It is at least 96."""
    fold: int = Field(default=0, ge=0, lt=INNER_FOLDS)
    """The inner fold that it holds out, from 0 to 4. With fewer folds, the count wraps round."""
    augmentation: Literal["none", "turns", "paper"] = "turns"
    """`"turns"` is flips and quarter turns. Use `"none"` where orientation is the label."""
    stain: float = Field(default=0, ge=0, le=0.3)
    """How far optical densities are scaled, mixed and shifted at random in tuning, up to 0.3."""
    crop: float = Field(default=1, gt=0, le=1)
    """The share of a tile's side that tuning sees, in steps of 32 pixels and at least 96. Scoring
    sees it all. It is ignored for images of mixed sizes, which may be whole objects, for tiles that
    `side` shrinks, and for networks of a fixed input or under the pooling `"native"`."""
    views: Literal[1, 2, 4, 8] = 1
    """How many mirrored and turned copies of a tile are averaged in scoring."""
    loss: Literal["cross-entropy", "weighted-cross-entropy", "kappa"] = "weighted-cross-entropy"
    """The default weighs classes by their inverse size, and smooths labels by 0.1. `"kappa"` is
    quadratic, and needs `--class-order`."""
    two_round: bool = False
    """Whether it is first tuned on the data sets of `--pretrain-on`."""

    @model_validator(mode="after")
    def _layers_exist(self) -> Self:
        for key, known in _LAYERS.items():
            if getattr(self, key) is not None:
                require_known(getattr(self, key), known, key)
        if self.block and self.pooling == NATIVE:
            raise RecipeError(
                f"The block {self.block} cannot go under the pooling {NATIVE}, which is a "
                "topology's head as it was pretrained. Choose another pooling, such as avg."
            )
        return self
