"""One slide on its way to tiles: its header and annotations, then its tissue, then its samples."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....system.errors import DataError, EmptyFieldError, ImageError
from ....system.ownership import is_unedited
from ...images.fields import title_of
from ...images.pixel_size import are_alike
from ...images.reader import Sample
from ...slides import REGIONS, needing_extra
from ...slides.placing import Cutter
from ...slides.sizing import SIDES, TileSize, no_pixel_size, of_width, training_pixel_size
from ...slides.tissue import Boxes, Tissue, find_tissue
from ..dataset import Dataset
from ..hints import Hints

if TYPE_CHECKING:
    from ...slides.annotations import Annotations, Region


class NoTissueError(EmptyFieldError):
    """A slide is all glass. Its areas are zero, and that is no fault."""


@dataclass
class Stock:
    """The tiles of one region or, without a label, of the whole slide."""

    label: str
    boxes: Boxes


@dataclass(eq=False)
class SlideRow:
    """A step that fails leaves its `fault`, and the later ones do nothing."""

    listed: Dataset
    rows: list[int]
    """One, or one for each of its boxes."""
    file: Path | None
    pixel_size: float = 0
    annotations: "Annotations | None" = None
    cutter: Cutter | None = None
    stocks: list[Stock] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)
    fault: ImageError | None = None

    @property
    def sample(self) -> Sample:
        return self.listed.images[self.rows[0]]

    @property
    def split(self) -> str:
        return self.listed.splits[self.rows[0]] if self.listed.splits else ""

    @property
    def is_annotated(self) -> bool:
        return bool(self.annotations and self.annotations.classified)

    @property
    def regions(self) -> list["Region"]:
        return self.annotations.regions if self.annotations else []

    def read_header(self) -> None:
        with self._step(), self.sample.open_slide() as slide:
            if not slide.info.pixel_size:
                raise no_pixel_size(slide.name)
            self.pixel_size = slide.info.pixel_size
            if self.file:
                self.annotations = _read(self.file, slide.info.height, slide.info.width)
                self.remarks = self.annotations.remarks.copy()

    def place(self, size: TileSize | ImageError) -> None:
        if self.fault:
            return
        with self._step(), self.sample.open_slide() as slide:
            if isinstance(size, ImageError):
                raise ImageError(f"{slide.name} {size}")
            self.cutter = cutter = Cutter.of(slide, size)
            if self.sample.object:
                return
            cutter.require_room(slide.name)
            if self.is_annotated:
                from ...slides.annotations import boxes_in

                offered = [Stock(r.label, boxes_in(r.shape, cutter.span)) for r in self.regions]
            else:
                cells, drawn = cutter.cells(), self.annotations
                offered = [Stock("", drawn.sparing_ignored(cells) if drawn else cells)]
            self._keep_tissue(offered, find_tissue(slide, cutter.span))

    def samples(self) -> dict[int, list[tuple[Sample, str]]]:
        """Give each row's samples, each with the label of its annotation if it has one."""
        images, cutter = self.listed.images, self.cutter
        if self.fault or not cutter:
            fault = self.fault or ImageError()
            return {row: [(replace(images[row], content=fault), "")] for row in self.rows}
        if self.sample.object:
            return {row: [(_boxed(images[row], cutter), "")] for row in self.rows}
        boxes = np.concatenate([stock.boxes for stock in self.stocks])
        labels = [stock.label for stock in self.stocks for _ in stock.boxes]
        order = np.lexsort(boxes.T[:2])  # Row by row, as slides are stored.
        pairs = zip(cutter.tiles(boxes[order]), order.tolist(), strict=True)
        return {self.rows[0]: [(replace(self.sample, object=t), labels[n]) for t, n in pairs]}

    def _keep_tissue(self, offered: Sequence[Stock], tissue: Tissue) -> None:
        none = np.empty((0, 4), np.int64)
        filled = tissue.fills(np.concatenate([none, *(stock.boxes for stock in offered)]))
        start = 0
        for stock in offered:
            kept = stock.boxes[filled[start : (start := start + len(stock.boxes))]]
            if len(kept):
                self.stocks.append(Stock(stock.label, kept))
            elif stock.label:
                why = "without tissue" if len(stock.boxes) else "too small for a tile"
                self.remarks[f"of the class {stock.label} {why}"] += 1
        if not self.stocks:
            where = " in its annotations" if self.is_annotated else ""
            raise NoTissueError(f"{title_of(self.sample)} has no tile with tissue{where}.")

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        try:
            yield
        except ImageError as error:  # A bare copy, whose traceback holds no pixels.
            self.fault = type(error)(str(error))


def choose_size(slides: Sequence[SlideRow], hints: Hints) -> TileSize | ImageError:
    """Follow a model, or --tile-size, or else the slides. An error lacks the slide's name."""
    model, asked = hints.precedent, hints.tile_size
    if model.tile_side and model.pixel_size:
        known = TileSize(model.tile_side, model.pixel_size)
        if not asked or are_alike(asked, known.micrometres):
            return known
        if model.scoring:
            raise DataError(f"The model's tiles are of {known}. Leave --tile-size out.")
    if model.tile_side and model.scoring:
        if asked:
            return TileSize(model.tile_side, asked / model.tile_side)
        return ImageError(
            "cannot be cut into tiles, since the model's training images state no pixel size. "
            f"Give the width of their {model.tile_side} pixels in micrometres with --tile-size, or "
            "train again with --pixel-size. To give it one label, add --no-tiles."
        )
    sound = [slide for slide in slides if not slide.fault]
    roles = slides[0].listed.roles if slides else {}
    sound = [slide for slide in sound if roles.get(slide.split) != "test"] or sound
    pixel_size = training_pixel_size([slide.pixel_size for slide in sound] or [1])
    if asked:
        return of_width(asked, pixel_size)
    if not (annotated := [slide for slide in sound if slide.regions]):
        return TileSize(SIDES[0], pixel_size)
    from ...slides.annotations import fitting_side

    scaled = ((slide.regions, pixel_size / slide.pixel_size) for slide in annotated)
    return TileSize(fitting_side(scaled), pixel_size)


def _read(file: Path, height: int, width: int) -> "Annotations":
    with needing_extra("Annotations need"):
        from ...slides.annotations import read_annotations
    if is_unedited(file, REGIONS):
        raise ImageError(
            f"{file} holds a model's predictions, which are never taken for labels. Correct them "
            "in QuPath, and export them again."
        )
    try:
        return read_annotations(file, height, width)
    except DataError as error:
        raise ImageError(str(error)) from error


def _boxed(sample: Sample, cutter: Cutter) -> Sample:
    assert sample.object
    if tile := cutter.tile_at(sample.object.name, sample.object.box):
        return replace(sample, object=tile)
    place = sample.object.box.place
    fault = (
        f"{title_of(sample)} lies outside the slide: it is at {place}, and the slide is "
        f"{cutter.width} x {cutter.height} pixels. Give its place in full-resolution pixels."
    )
    return replace(sample, content=ImageError(fault))
