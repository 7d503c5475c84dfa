"""One answer for each patient, slide or well, from the predictions of its images."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

from ..inputs.datasets.dataset import Dataset
from ..inputs.grouping.bags import unlabelled_bags
from .batch.totals import Totals
from .manifest import Manifest
from .prediction import Prediction

DECIDING = "deciding_tiles"


def conclude_group(manifest: Manifest, group: str, images: Sequence[Prediction]) -> Prediction:
    """Follow the rule of a model of bags, or else take the mean probabilities."""
    if manifest.bags:
        return manifest.bags.conclude(group, images, manifest.review_below, manifest.cutoff)
    return Totals(images).conclude(group, manifest.review_below, manifest.cutoff)


def conclude_groups(
    manifest: Manifest, groups: Iterable[str], images: Iterable[Prediction]
) -> dict[str, Prediction]:
    """Answer for the groups in the order in which they come. `groups` has one for each image."""
    by_group = defaultdict(list)
    for group, image in zip(groups, images, strict=True):
        by_group[group].append(image)
    return {group: conclude_group(manifest, group, own) for group, own in by_group.items()}


def with_bags(listed: Dataset, manifest: Manifest) -> Dataset:
    """Find the groups that a model of bags answers for, unless the user named them or none."""
    if not manifest.bags or listed.grouping is not None or not listed.images:
        return listed
    option, trusted = manifest.training.groups_option, manifest.training.groups_found
    found = unlabelled_bags(listed, option, trusted, finest=manifest.bags.finest)
    return found.noting(found.groups_line())


def with_deciding_tiles(answer: Prediction) -> Prediction:
    """Name them in a column, for a table of groups."""
    if not answer.deciding:
        return answer
    named = "; ".join(map(name_tile, answer.deciding))
    return replace(answer, columns=answer.columns | {DECIDING: named})


def name_tile(tile: Prediction) -> str:
    """Give its file's name, and for a part of a file the place of its top left corner."""
    name = PurePath(tile.name).name + (f" scene {tile.scene}" if tile.scene else "")
    return f"{name} at x={tile.object.box.xmin} y={tile.object.box.ymin}" if tile.object else name
