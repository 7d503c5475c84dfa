"""From a row for each file to a row for each sample."""

from dataclasses import replace

from .dataset import Dataset
from .file_sets.joining import as_images
from .hints import Hints
from .mask_files import without_masks
from .objects import with_objects
from .tiles.cutting import with_tiles


def gather(listed: Dataset, hints: Hints, *, guessed_labels: bool = False) -> Dataset:
    """Join channels' files and part scenes, then put objects and tiles in place of their images."""
    gathered = with_objects(as_images(without_masks(listed, hints.masks), hints), hints)
    if hints.pixel_size is not None:
        sized = (replace(sample, pixel_size=hints.pixel_size) for sample in gathered.images)
        gathered = replace(gathered, images=tuple(sized))
    return with_tiles(gathered, hints, guessed_labels=guessed_labels)
