"""`check --draw`: each slide with the tiles that would be used, in their classes' colours."""

from collections.abc import Sequence
from pathlib import Path

from ...inputs.datasets.dataset import Dataset, counted
from ...inputs.images.fields import by_field
from ...models.file_names import name_files
from ...models.slide_picture import draw_labelled
from ...system.ownership import publishing, recorded_in, require_all_ours

_KIND = "picture from `check`"


def draw_slides(folder: Path, parts: Sequence[Dataset]) -> str:
    """Write the pictures in place of earlier ones, and give a line on them."""
    slides = [
        part.take(rows)
        for part in parts
        for rows in by_field(part.images)
        if part.images[rows[0]].tile
    ]
    if not slides:
        return "There is no slide to draw."
    classes = sorted({label for part in parts for label in part.labels})
    named = name_files(folder, [slide.images[0] for slide in slides], ".png")
    files = dict.fromkeys([*named, *recorded_in(folder, _KIND)], _KIND)
    require_all_ours(files, "name another folder with --draw")
    with publishing(files) as drafts:
        for slide, draft in zip(slides, drafts, strict=False):
            draft.write_bytes(draw_labelled(slide.images, slide.labels, classes))
    return f"Drew the tiles of {counted(len(slides), 'slide')} in {folder}."
