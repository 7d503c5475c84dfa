"""A data set as a folder of slides, whose classes are in their annotations."""

from pathlib import Path, PurePosixPath

from ..images.reader import as_samples
from .companions import without_companions
from .dataset import Dataset
from .folders import walk
from .gathering import gather
from .hints import Hints
from .tiles.annotation_files import COLUMN, find_annotations, has_json
from .train_test import ROLES, role_of


def list_annotated_folder(root: Path, hints: Hints) -> Dataset | None:
    """List the slides at any depth, perhaps under train/ and test/, unless none has annotations.

    A slide's label is its first folder's name, which `with_tiles` judges by the annotations.
    """
    if not (hints.reads_annotations and has_json(root)):
        return None
    return _list_slides(root, walk(root)[0], hints)


def list_annotated_slide(path: Path, hints: Hints) -> Dataset | None:
    return _list_slides(path.parent, [path], hints)


def _list_slides(root: Path, paths: list[Path], hints: Hints) -> Dataset | None:
    within = [PurePosixPath(path.relative_to(root).as_posix()) for path in paths]
    listed = without_companions(Dataset(tuple(as_samples(paths)), relative_paths=within))
    folders = [path.parts[:-1] for path in listed.relative_paths]
    files = find_annotations(listed.images, (), hints, any_image=not any(folders))
    if not files:
        return None
    divided = all(own and own[0].lower() in ROLES for own in folders)
    splits = [f"{own[0]}/" for own in folders] if divided else []
    annotated = Dataset(
        listed.images,
        ["".join(own[divided:][:1]) for own in folders],
        columns={COLUMN: tuple(str(files.get(row, "")) for row in range(len(folders)))},
        relative_paths=listed.relative_paths,
        splits=splits,
        roles={split: role_of(split) for split in splits},
        notes=listed.notes,
    )
    return gather(annotated, hints, guessed_labels=True)
