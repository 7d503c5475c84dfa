"""A sample, which is what gets one label, and the reader that decodes it or says why it cannot."""

import io
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...system.errors import ImageError
from .errors import RefusalError, naming
from .formats import open_file, open_vendor_slide, open_zarr_folder
from .formats.arrays import from_pillow, open_array
from .formats.glances import is_from_scanner
from .formats.zarr_folders import is_zarr_folder
from .info import Decoder, ImageInfo, Level, Scene, Selection
from .joining import open_channels, open_planes
from .limits import check_size
from .objects import Object, Tile
from .slide import Slide
from .stacks import Pixels
from .stamps import Stamp as Stamp
from .stamps import stamp_of

LARGEST_VALUE = 1e30
"""Beyond it lie only "no data" markers, and scaling in float32 would overflow."""


@dataclass(frozen=True)
class ImageReader:
    """An open image: `info` comes from its header, and `read` decodes it."""

    name: str
    info: ImageInfo
    _decoder: Decoder

    def check(self) -> None:
        """Raise the ImageError that the header alone gives cause for."""
        with naming(self.name):
            check_size(self.info.height, self.info.width, self.info.channels, self.info.planes)

    def read(self, *, stack: str | None = None) -> Pixels:
        """Read (Y, X, C) finite pixels in the source's own type. The result may be read-only.

        `stack` is a value from `parse_stack`.
        """
        self.check()
        with naming(self.name):
            return _checked(self._decoder.read(Selection(stack=stack)))

    def levels(self) -> Sequence[Level]:
        """List the resolutions at which it can be read by region, if any."""
        with naming(self.name):
            return self._decoder.levels()

    def as_slide(self) -> Slide:
        whole = Decoder(self.info, lambda part: self.read(stack=part.stack))
        with naming(self.name):
            return Slide.of(self.name, self.levels(), whole)


@dataclass(frozen=True, eq=False, slots=True)
class Joined:
    """The files of one image, by the names of its channels or planes and in their order."""

    opener: Callable[[Mapping[str, "Sample"]], AbstractContextManager[Decoder]]
    parts: Mapping[str, "Sample"]


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """An image that has not been opened."""

    name: str
    """For messages and tables. It is never opened."""
    content: Path | bytes | NDArray[Any] | Joined | Slide | ImageError = field(repr=False)
    """A file's path, an uploaded file's bytes, (Y, X[, C]) pixels, several files, the open slide
    of a tile, or a fault."""
    scene: str | None = None
    """Its name, in a file of several series, scenes or positions."""
    object: Object | None = None
    """If the sample is one object in the image. `open` gives its whole field, but a tile alone."""
    file_set: tuple[Path, ...] = field(default=(), repr=False)
    """All the files of an OME-TIFF set's image, of which `content` is one."""
    pixel_size: float | None = None
    """In micrometres, as the user gives it. A size that the file states outranks it."""
    well: str | None = None
    """That of its scene, if the file is a whole plate."""

    @property
    def whole(self) -> "Sample":
        """The image that an object lies in."""
        return replace(self, object=None)

    @property
    def tile(self) -> Tile | None:
        return self.object if isinstance(self.object, Tile) else None

    @property
    def files(self) -> tuple[Path, ...]:
        """Those that its pixels come from, without any mask."""
        if isinstance(self.content, Joined):
            return tuple(file for part in self.content.parts.values() for file in part.files)
        return self.file_set or ((self.content,) if isinstance(self.content, Path) else ())

    @staticmethod
    def of(source: "ImageSource", index: int | None = None) -> "Sample":
        """Take an image in any form. One in memory has only its `index` to be named by."""
        if isinstance(source, Sample):
            return source
        if isinstance(source, str | os.PathLike):
            return Sample(str(path := Path(source)), path)
        number = "" if index is None else f" {index}"
        name = f"array{number}"
        if isinstance(source, Image.Image):
            name = os.fsdecode(getattr(source, "filename", "") or f"image{number}")
        try:
            with naming(name):  # Decoded at once, since Pillow's images change and load lazily.
                pixels = from_pillow(source) if isinstance(source, Image.Image) else source
                return Sample(name, np.asarray(pixels))
        except ImageError as error:
            return Sample(name, error)

    @staticmethod
    def of_channels(name: str, channels: Mapping[str, "Sample"]) -> "Sample":
        """Make an image of a file for each channel. They keep these names and this order."""
        return Sample(name, Joined(open_channels, dict(channels)))

    @staticmethod
    def of_planes(name: str, planes: Mapping[str, "Sample"]) -> "Sample":
        """Make a stack of a file for each plane, in this order."""
        return Sample(name, Joined(open_planes, dict(planes)))

    def stamp(self) -> Stamp:
        """Give what tells that its files and mask are as they were, without reading them."""
        mask = self.object and self.object.mask
        stamp = stamp_of([*self.files, mask] if isinstance(mask, Path) else self.files, self.scene)
        # An answer at one pixel size does not hold for another.
        return (*stamp, *self.pixel_size.as_integer_ratio()) if stamp and self.pixel_size else stamp

    @contextmanager
    def open(self) -> Iterator[ImageReader]:
        """Read the header. Every failure, here or in the reader, is an ImageError with the name."""
        if self.tile:
            with self.open_slide() as slide:
                decoder = slide.cut(self.tile)
                yield ImageReader(slide.name, decoder.info, decoder)
            return
        name = self.name if self.scene is None else f"{self.name} (scene {self.scene})"
        with self.open_scenes() as scenes:
            with naming(self.name):
                scene = (
                    scenes[0] if isinstance(self.content, Joined) else _chosen(scenes, self.scene)
                )
            with naming(name):
                decoder = scene.open()
            yield self._reader(name, decoder)

    @contextmanager
    def open_slide(self) -> Iterator[Slide]:
        """Open the whole image to be read by region."""
        if isinstance(content := self.content, Slide):
            yield content
            return
        with ExitStack() as held:
            decoder = None
            if isinstance(content, Path) and is_from_scanner(content):
                with naming(self.name):
                    _file(content).close()
                    decoder = held.enter_context(open_vendor_slide(content))
            if decoder:
                yield self._reader(self.name, decoder).as_slide()
            else:
                yield held.enter_context(self.whole.open()).as_slide()

    def _reader(self, name: str, decoder: Decoder) -> ImageReader:
        info = replace(decoder.info, pixel_size=decoder.info.pixel_size or self.pixel_size)
        return ImageReader(name, info, decoder)

    @contextmanager
    def open_scenes(self) -> Iterator[list[Scene]]:
        """List the separate images of the file, of which most have one."""
        content = self.content
        if isinstance(content, ImageError):
            raise content
        assert not isinstance(content, Slide)
        with ExitStack() as held:
            with naming(self.name):
                if isinstance(content, np.ndarray):
                    scenes = [Scene("", lambda: open_array(content))]
                elif isinstance(content, Joined):
                    parts = {
                        name: replace(part, scene=part.scene or self.scene)
                        for name, part in content.parts.items()
                    }
                    scenes = [Scene("", lambda: held.enter_context(content.opener(parts)))]
                elif isinstance(content, Path) and is_zarr_folder(content):
                    scenes = held.enter_context(open_zarr_folder(content, self.scene))
                else:
                    file = held.enter_context(_file(content))
                    scenes = held.enter_context(open_file(file, self.scene))
            yield scenes

    def read(self, *, stack: str | None = None) -> Pixels:
        with self.open() as image:
            return image.read(stack=stack)


ImageSource: TypeAlias = Sample | str | os.PathLike[str] | NDArray[Any] | Image.Image
"""Whatever `Sample.of` takes."""


def as_samples(sources: Iterable[ImageSource]) -> Iterator[Sample]:
    return (Sample.of(source, index) for index, source in enumerate(sources))


def declared_pixels(sample: Sample) -> int:
    """Count the pixels of all planes from the header alone, with up to three channels to a pixel.

    A file that is refused by its header has none.
    """
    try:
        with sample.open() as image:
            image.check()
    except ImageError:
        return 0
    info = image.info
    return info.height * info.width * info.planes * max(info.channels, 3) // 3


def _chosen(scenes: list[Scene], name: str | None) -> Scene:
    if name is None and len(scenes) == 1:
        return scenes[0]
    if found := next((scene for scene in scenes if scene.name == name), None):
        return found
    names = ", ".join(repr(scene.name) for scene in scenes[:3]) + ", ..." * (len(scenes) > 3)
    if name is None:
        raise RefusalError(
            f"holds {len(scenes):,} separate images ({names}), where one is expected. "
            "Give the file alone, or in a folder or a table, and each is a sample."
        )
    others = f"only {names}" if len(scenes) > 1 else "since it is one image"
    raise RefusalError(f"has no scene {name!r}, {others}.")


def _file(content: Path | bytes) -> BinaryIO:
    if isinstance(content, bytes):
        return io.BytesIO(content)
    try:
        if not stat.S_ISREG(content.stat().st_mode):  # Opening a pipe would wait for ever.
            raise RefusalError("is not a file. Give the path of an image.")
        return content.open("rb")
    except FileNotFoundError as error:
        raise RefusalError("does not exist. Check the path, and any link in it.") from error
    except (OSError, ValueError) as error:
        raise RefusalError(f"cannot be opened: {getattr(error, 'strerror', error)}.") from error


def _checked(pixels: Pixels) -> Pixels:
    if pixels.dtype.kind not in "uif":
        raise RefusalError(f"has pixels of type {pixels.dtype}. Export real numbers.")
    check_size(*pixels.shape)
    if pixels.dtype.kind == "f" and not (
        -LARGEST_VALUE < float(pixels.min()) <= float(pixels.max()) < LARGEST_VALUE
    ):
        raise RefusalError("has NaN or infinite pixels. Replace them with the background value.")
    return np.ascontiguousarray(pixels, dtype=pixels.dtype.newbyteorder("="))
