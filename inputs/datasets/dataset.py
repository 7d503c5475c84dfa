"""The images of a data set, as a folder, a table or Python lists them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar

from ...system.errors import DataError
from ..images.reader import ImageSource, Sample, as_samples
from ..spelling import class_names, group_names, is_missing, is_text, loose, tidy
from .groups import columns_named, describe_columns, find_column, join_parts, read_parts

T = TypeVar("T")


@dataclass(frozen=True)
class Dataset:
    """Images that have not been opened. Each sequence has an entry for every image, or none."""

    images: Sequence[Sample]
    labels: Sequence[str] = ()
    groups: tuple[str, ...] | None = None
    grouping: str | None = None
    """Where the groups came from, in plain words, or "none". None leaves them to be found."""
    groups_option: str | None = None
    """The --groups that gives them, whether it was typed or found."""
    group_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The parts of the groups, such as plate and well, under their columns' or brackets' names."""
    columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """A table's columns besides paths and labels."""
    relative_paths: Sequence[PurePosixPath] = ()
    """Each path from the root folder, or as the table has it. Groups are found in these."""
    subfolders: Sequence[tuple[str, ...]] = ()
    """The folders between each image's class folder and the image."""
    splits: Sequence[str] = ()
    """In a divided set, the split that each image is in, such as `Training/`."""
    roles: Mapping[str, str | None] = field(default_factory=dict)
    """Whether each split is train, val, test or none of them."""
    notes: tuple[str, ...] = ()
    """Lines for the user on what was used and what was skipped."""
    other_part: "Dataset | None" = None
    """With the training or the test part of a divided set, the other of the two."""

    @classmethod
    def unlabelled(cls, samples: Sequence[Sample]) -> Self:
        """Take a list of images, which has paths only if they all are files."""
        paths = [PurePosixPath(Path(sample.name).as_posix()) for sample in samples]
        on_disk = all(sample.files for sample in samples)
        return cls(tuple(samples), relative_paths=paths if on_disk else ())

    @classmethod
    def of(
        cls,
        images: Iterable[ImageSource],
        labels: Iterable[object],
        groups: Iterable[object] | None = None,
    ) -> Self:
        """Pair images with labels, and with groups or "none". Both become text."""
        samples = tuple(as_samples(images))
        if not samples:
            raise DataError("There are no images. Give at least one path or array.")
        names = class_names(_as_text(labels, "label", samples))
        dataset = replace(cls.unlabelled(samples), labels=names)
        if groups is None or (isinstance(groups, str) and groups == "none"):
            return dataset.grouped(groups)
        return dataset.among(groups)

    def among(self, groups: Iterable[object]) -> Self:
        """Take a group for each image."""
        given = group_names(_as_text(groups, "group", self.images))
        return replace(self, groups=given, grouping="the list that was given")

    @property
    def paths(self) -> list[Path]:
        """Of the images that are files."""
        return [image.content for image in self.images if isinstance(image.content, Path)]

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def grouped(self, option: str | None) -> Self:
        """Follow --groups, if it was given: columns, a pattern or `none`."""
        if option is None:
            return self
        if not is_text(option):
            raise DataError(f"--groups {option!r} is not in UTF-8. Put a dot for each such letter.")
        if loose(option) == "none":
            return replace(self, groups=None, grouping="none", groups_option=option)
        parts = read_parts(self, option)
        groups, grouping = join_parts(parts), "the part of the paths that --groups names"
        if columns := columns_named(self.columns, option):
            grouping = f"column{'s' * (len(columns) > 1)} {' and '.join(map(repr, columns))}"
            for column, cells in parts.items():
                _require_filled(column, cells, self.relative_paths)
        elif "" in groups:
            path = self.relative_paths[groups.index("")]
            raise DataError(f"--groups '{option}' finds no group in {path}. Change it to fit.")
        named = {name: cells for name, cells in parts.items() if name}
        return replace(
            self, groups=groups, group_columns=named, grouping=grouping, groups_option=option
        )

    def groups_line(self) -> str:
        """Say where the groups came from, with examples: this is for the terminal only."""
        if self.groups is None:
            return "Groups: none."
        names = sorted(set(self.groups))
        option = f" (--groups '{self.groups_option}')" if self.groups_option else ""
        return (
            f"Groups: {len(names)}, from {self.grouping}{option}, such as {', '.join(names[:3])}."
        )

    def take(self, rows: Sequence[int]) -> Self:
        """Keep some of the images."""

        def some(values: Sequence[T]) -> tuple[T, ...]:
            return tuple(values[row] for row in rows) if values else ()

        return replace(
            self,
            images=some(self.images),
            labels=some(self.labels),
            groups=self.groups and some(self.groups),
            group_columns={name: some(cells) for name, cells in self.group_columns.items()},
            columns={name: some(cells) for name, cells in self.columns.items()},
            relative_paths=some(self.relative_paths),
            subfolders=some(self.subfolders),
            splits=some(self.splits),
        )

    def column(self, name: str) -> tuple[str, ...]:
        """Give a column that has no empty cell, by its name in any case."""
        found = find_column(self.columns, name)
        if found is None:
            raise DataError(f"There is no column {name!r}. {describe_columns(self.columns)}")
        cells = group_names(self.columns[found])
        _require_filled(found, cells, [image.name for image in self.images])
        return cells


def counted(count: int, noun: str) -> str:
    """Write "1 file" or "1,200 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _require_filled(column: str, cells: Sequence[str], images: Sequence[object]) -> None:
    if "" in cells:
        raise DataError(
            f"The column {column!r} has a gap for {images[cells.index('')]} "
            f"({counted(cells.count(''), 'row')} in all). Fill it in, or delete those rows."
        )


def _as_text(values: Iterable[object], kind: str, images: Sequence[Sample]) -> list[str]:
    given = list(values)
    if len(given) != len(images):
        counts = f"{counted(len(images), 'image')} but {counted(len(given), kind)}"
        raise DataError(f"Found {counts}. Give one each.")
    for image, value in zip(images, given, strict=True):
        if is_missing(value) or not tidy(str(value)):
            raise DataError(
                f"{image.name} has no {kind}, only {value!r}. Give it one, or leave it out."
            )
    return list(map(str, given))
