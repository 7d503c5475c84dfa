"""A row for each scene of a file, and one for each image of an OME-TIFF set."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from ...images.reader import Sample
from ...images.scenes import ListedScene, list_scenes
from ..dataset import Dataset
from ..groups import find_column


def with_scenes(listed: Dataset) -> Dataset:
    """Put its scenes in place of each file, or the one that a `scene` column names."""
    files = {_identity(sample): sample for sample in listed.images}
    found = list_scenes(list(files.values()))
    if not found:
        return listed
    scenes_in = {file: found[number] for number, file in enumerate(files) if number in found}
    cells = listed.columns.get(find_column(listed.columns, "scene") or "", ())
    rows: list[int] = []
    scenes: list[ListedScene] = []
    first_named: dict[object, str] = {}
    for row, sample in enumerate(listed.images):
        held = scenes_in.get(_identity(sample), [ListedScene(sample)])
        for scene in _named(held, cells[row]) if cells else held:
            image = scene.sample.file_set, scene.name, listed.labels and listed.labels[row]
            if len(image[0]) < 2 or first_named.setdefault(image, sample.name) == sample.name:
                rows.append(row)
                scenes.append(scene)
    images = [
        replace(listed.images[row], scene=own.scene, file_set=own.file_set, well=own.well)
        for row, (own, _, _) in zip(rows, scenes, strict=True)
    ]
    return _with_places(replace(listed.take(rows), images=tuple(images)), scenes)


def with_scenes_in_paths(dataset: Dataset) -> Dataset:
    """Let patterns and the search for groups see a scene's name, which is often its well."""
    if not dataset.relative_paths or not any(image.scene for image in dataset.images):
        return dataset
    paths = [
        PurePosixPath(f"{path}/{image.scene}") if image.scene else path
        for path, image in zip(dataset.relative_paths, dataset.images, strict=True)
    ]
    return replace(dataset, relative_paths=paths)


def _identity(sample: Sample) -> object:
    """A table may list a file once for each of its objects or scenes."""
    return (sample.name, sample.scene) if isinstance(sample.content, Path) else sample


def _named(scenes: list[ListedScene], cell: str) -> list[ListedScene]:
    """A name that the file lacks is left for its reader to refuse."""
    if not cell or scenes[0].sample.scene is None:
        return scenes
    unknown = ListedScene(replace(scenes[0].sample, scene=cell, file_set=()))
    return [scene for scene in scenes if scene.name == cell] or [unknown]


def _with_places(dataset: Dataset, scenes: list[ListedScene]) -> Dataset:
    """Add the plate, well and field, unless the user's table has a column of that name."""
    paths = list(map(str, dataset.relative_paths)) or [image.name for image in dataset.images]
    places = [
        {"plate": path.removesuffix(".zip").removesuffix(".zarr").removesuffix(".ome")}
        | {**scene.place}
        if "well" in scene.place
        else scene.place
        for path, scene in zip(paths, scenes, strict=True)
    ]
    names = dict.fromkeys(name for place in places for name in place)
    added = {
        name: tuple(place.get(name, "") for place in places)
        for name in names
        if not find_column(dataset.columns, name)
    }
    return replace(dataset, columns={**dataset.columns, **added})
