"""What a user says of how their files and tables are laid out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, InstanceOf, SkipValidation, ValidationError

from ...system.errors import DataError
from ...system.progress import Progress
from ...system.schema import Schema, describe_option


class Precedent(Schema):
    """How the training data of a model at hand was read. It is followed wherever it fits."""

    classes: tuple[str, ...] = ()
    label_column: str | None = None
    channels: str | None = None
    object_size: int | None = None
    of_objects: bool = False
    of_bags: bool = False
    tile_side: int | None = None
    """Of a typical image, in pixels of `pixel_size`."""
    pixel_size: float | None = None
    longest_side: int | None = None
    """Of the images that it knows whole."""
    scoring: bool = False
    """Whether that model is to score the data, so that its sizes are binding."""


class Hints(Schema):
    """Each is an option of that name. None leaves it to be found."""

    images: Path | None = None
    """The folder that holds a table's images."""
    path_column: str | None = None
    label_column: str | None = None
    channels: str | None = None
    """A pattern whose bracket is the channel in a file's name."""
    masks: Path | None = None
    """The folder that holds a mask, or QuPath's detections, for each field."""
    object_size: int | None = Field(default=None, ge=1)
    """In pixels, for objects that are given as points."""
    pixel_size: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """In micrometres, for images that do not state it."""
    tiles: bool | None = None
    """Whether to cut every image into tiles with tissue, or none. None cuts the slides."""
    tile_size: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """In micrometres: for training, or for a model that states no pixel size."""
    bags: bool | None = None
    """Whether a label belongs to its group, so that a slide's annotations do not count."""
    progress: SkipValidation[InstanceOf[Progress] | None] = Field(default=None, exclude=True)
    """No option. Finding the tissue of many slides takes a while."""
    precedent: Precedent = Precedent()
    """No option, and outranked by all of them."""

    @property
    def reads_annotations(self) -> bool:
        return not (self.tiles is False or self.bags or self.precedent.of_bags or self.masks)

    @classmethod
    def of(cls, arguments: Mapping[str, Any], precedent: Precedent | None = None) -> Self:
        """Take them from a function's arguments."""
        given = {name: arguments.get(name) for name in cls.model_fields}
        try:
            return cls.model_validate(given | {"precedent": precedent or Precedent()})
        except ValidationError as error:
            raise DataError(describe_option(error)) from error


NO_HINTS = Hints()
