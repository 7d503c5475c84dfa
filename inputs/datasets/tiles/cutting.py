"""From a row for each slide to a row for each of its tiles."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from ....system.errors import DataError, ImageError, itemise
from ....system.progress import SILENT
from ....system.threads import map_ahead
from ...images.fields import field_of, title_of
from ...images.reader import Sample
from ...images.scenes import glance_at
from ...slides.placing import NAME
from ...slides.recognition import Kind, is_worth_opening, kind_of
from ..dataset import Dataset, counted
from ..hints import Hints
from .annotation_files import annotation_column, find_annotations
from .budget import keep_to_budget
from .slide_rows import NoTissueError, SlideRow, choose_size

BY_SLIDE = "the slides"


def with_tiles(listed: Dataset, hints: Hints, *, guessed_labels: bool = False) -> Dataset:
    """Put its tiles in place of each slide: those in its annotations, or all with tissue.

    A box on a slide is a tile too. A slide with a fault keeps one row, whose content is the error.
    """
    if hints.tiles is False or (hints.precedent.of_objects and not hints.tiles):
        return listed
    if hints.precedent.of_objects:
        raise DataError("The model is one of objects in fields, not of tiles. Leave --tiles out.")
    column = annotation_column(listed.columns) if listed.labels else None
    cells = listed.columns[column] if column else ()
    files = find_annotations(listed.images, cells, hints) if listed.labels else {}
    fields, notes = _slides(listed.images, set(files), hints)
    listed = listed.noting(*notes)
    if not fields:
        return listed
    slides = [
        SlideRow(listed, own, files.get(own[0]))
        for rows in fields
        for own in _apart(listed.images, rows)
    ]
    _require_own_annotations(slides)
    for slide in slides:
        slide.read_header()
    left_out = _settle_labels(listed, slides, guessed_labels)
    every, slides = slides, [slide for slide in slides if slide.rows[0] not in left_out]
    size = choose_size(slides, hints)
    for slide in (hints.progress or SILENT).track(
        slides, total=len(slides), label="Finding tissue"
    ):
        slide.place(size)
    thinning = listed.labels and not (hints.bags or hints.precedent.of_bags)  # Bags thin their own.
    notes = keep_to_budget(every, scoring=hints.precedent.scoring) if thinning else []
    if left_out:
        names = list(dict.fromkeys(listed.images[row].name for row in sorted(left_out)))
        why = "with no label, and no classified annotation in a .geojson file of the same name"
        notes.append(itemise(f"Left out, {why}", names))
    tiled = _expanded(listed, slides, left_out, notes, scoring=hints.precedent.scoring)
    columns = {name: cells for name, cells in tiled.columns.items() if name != column}
    return replace(tiled, columns=columns)


def refusing_slides(sample: Sample, hints: Hints, way_out: str) -> Sample:
    """Where each image has one answer, a slide's is an error and never a label."""
    whole = hints.tiles is False or sample.object or hints.precedent.of_objects
    if whole or kind_of(sample, hints.precedent.longest_side) != "slide":
        return sample
    fault = f"{title_of(sample)} is a whole slide, which gets a label for each tile. {way_out}"
    return replace(sample, content=ImageError(fault))


def slides_as_groups(dataset: Dataset) -> Dataset:
    """Make each file a group, if some were cut into tiles and there are no other groups."""
    if dataset.groups or not any(map(_is_of_slide, dataset.images)):
        return dataset
    groups = tuple(title_of(image.whole) for image in dataset.images)
    return replace(dataset, groups=groups, grouping=BY_SLIDE)


def _is_of_slide(sample: Sample) -> bool:
    return bool(sample.tile) or isinstance(sample.content, NoTissueError)


def _slides(
    images: Sequence[Sample], annotated: set[int], hints: Hints
) -> tuple[list[list[int]], list[str]]:
    """Give the rows of each image that is to be cut, and a note on those that nearly were."""

    def is_ours(image: Sample) -> bool:
        return bool(image.object and re.fullmatch(rf"{NAME}\d+", image.object.name))

    rows_of: dict[Hashable, list[int]] = defaultdict(list)
    for row, image in enumerate(images):
        boxed = image.object and image.object.marker == "box" and not image.tile
        if (boxed or not image.object) and not isinstance(image.content, ImageError):
            rows_of[field_of(image)].append(row)
    fields = list(rows_of.values())
    if hints.tiles:
        return fields, []
    firsts, longest = [images[rows[0]] for rows in fields], hints.precedent.longest_side
    worth = glance_at(firsts, is_worth_opening)
    # The field of a box is larger than a model's images too, without being a slide.
    found = map_ahead(lambda n: kind_of(firsts[n], None if firsts[n].object else longest), worth)
    kinds: dict[int, Kind] = dict(zip(worth, found, strict=True))
    for number, rows in enumerate(fields):
        if is_ours(firsts[number]) or not annotated.isdisjoint(rows):
            kinds[number] = "slide"
    doubted = "large image" if longest else "small pyramid"
    whole = [firsts[n] for n, kind in kinds.items() if kind == doubted and not firsts[n].object]
    notes = [
        f"Taken as one image each: {counted(len(whole), doubted)}, such as {image.name}. "
        "If they are slides, add --tiles."
        for image in whole[:1]
    ]
    return [fields[number] for number in sorted(kinds) if kinds[number] == "slide"], notes


def _apart(images: Sequence[Sample], rows: list[int]) -> list[list[int]]:
    """Keep a slide's boxes together. Each other row of it stands for the whole slide."""
    boxed = [row for row in rows if images[row].object]
    return [[row] for row in rows if not images[row].object] + ([boxed] if boxed else [])


def _require_own_annotations(slides: Sequence[SlideRow]) -> None:
    owners: dict[object, str] = {}
    for slide in slides:
        title = title_of(slide.sample)
        if slide.file and (other := owners.setdefault(slide.file, title)) != title:
            raise DataError(
                f"{slide.file} could be the annotations of both {other} and {title}. Give a table "
                "with the columns 'path' and 'annotations', and 'scene' for a file of several."
            )


def _settle_labels(listed: Dataset, slides: Sequence[SlideRow], guessed: bool) -> set[int]:
    """Number the rows that have no class. Guessed labels count if annotations share one."""
    annotated = [slide for slide in slides if slide.is_annotated]
    labels = listed.labels
    drawn = {region.label.casefold() for slide in annotated for region in slide.regions}
    if guessed and annotated and drawn.isdisjoint(label.casefold() for label in labels):
        labels = [""] * len(labels)
    if faults := [str(slide.fault) for slide in slides if slide.fault and slide.file]:
        raise DataError(itemise("Some annotated slides cannot be used", faults))
    return {row for row, label in enumerate(labels) if not label} - {s.rows[0] for s in annotated}


def _expanded(
    listed: Dataset,
    slides: Sequence[SlideRow],
    left_out: set[int],
    notes: list[str],
    *,
    scoring: bool,
) -> Dataset:
    made: dict[int, list[tuple[Sample, str]]] = {row: [] for row in left_out}
    for slide in slides:
        made |= slide.samples()
    faults = [slide.fault for slide in slides if slide.fault]
    if listed.labels:
        bare = [slide for slide in slides if isinstance(slide.fault, NoTissueError)]
        # Training can do without them, but a test must count a patient who gets no answer.
        made |= {s.rows[0]: [] for s in bare if not (scoring and listed.labels[s.rows[0]])}
        faults = [slide.fault for slide in bare if slide.fault]
    if faults:
        notes.append(itemise("Slides without tiles", list(map(str, faults))))
    rows, images, labels = [], [], []
    for row, image in enumerate(listed.images):
        for sample, label in made.get(row, [(image, "")]):
            rows.append(row)
            images.append(sample)
            labels += [label or listed.labels[row]] if listed.labels else []
    if not rows:
        raise DataError("\n".join(["There is no tile to use.", *notes]))
    if cut := [slide.cutter.size for slide in slides if slide.cutter and not slide.fault]:
        count = counted(sum(bool(image.tile) for image in images), "tile")
        size = "" if all(slide.sample.object for slide in slides) else f" of {cut[0]}"
        notes.insert(0, f"Found {count}{size} in {counted(len(cut), 'slide')}.")
    return replace(listed.take(rows), images=tuple(images), labels=tuple(labels)).noting(*notes)
