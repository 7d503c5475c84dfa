"""Names for the files that are written one to a field or slide."""

import re
from collections.abc import Sequence
from os.path import commonprefix
from pathlib import Path, PurePath

from ..inputs.images.reader import Sample

_UNFIT = re.compile(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]|^\.')
"""In a file's name, on some system."""
_LONGEST_NAME = 200


def name_files(folder: Path, fields: Sequence[Sample], suffix: str) -> list[Path]:
    """Name each after its image, with the folders and the scene that tell it from the others."""
    paths = [PurePath(field.name) for field in fields]
    shared = len(commonprefix([path.parent.parts for path in paths]))  # noqa: RUF071
    taken: set[str] = set()
    files = []
    for field, path in zip(fields, paths, strict=True):
        parts = [*path.parent.parts[shared:], path.stem, field.scene]
        whole = _UNFIT.sub("_", "_".join(filter(None, parts)))
        name = stem = whole.encode()[-_LONGEST_NAME:].decode(errors="ignore")
        number = 1
        while name.casefold() in taken:
            name = f"{stem} ({(number := number + 1)})"
        taken.add(name.casefold())
        files.append(folder / (name + suffix))
    return files
