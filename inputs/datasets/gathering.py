"""From a row for each file to a row for each sample."""

from dataclasses import replace

from .dataset import Dataset, counted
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
    return _counting_objects(with_tiles(gathered, hints, guessed_labels=guessed_labels))


def _counting_objects(listed: Dataset) -> Dataset:
    """Last of all, since a box on a slide turns out to be a tile."""
    objects = [sample for sample in listed.images if sample.object and not sample.tile]
    fields = counted(len({(sample.name, sample.scene) for sample in objects}), "field")
    note = f"Found {counted(len(objects), 'object')} in {fields}."
    return listed.noting(note) if objects else listed
