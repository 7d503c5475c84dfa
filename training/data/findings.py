"""`check`: what a data set holds, and whether it can be trained on."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...inputs.checking.inspection import inspect
from ...inputs.datasets.given import Data, Where, dataset_of
from ...inputs.datasets.hints import Hints
from ...inputs.images.stacks import parse_stack
from ...system.calls import library_call
from ...system.errors import LONG_LIST, DataError
from ...system.progress import SILENT, Progress
from .bags import ListedBags
from .dataset import CheckedDataset, as_one_class
from .slide_pictures import draw_slides
from .splits import inner_folds, never_held_out


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What `check` returns. It counts readable images, of the training part if there is one."""

    faults: list[str]
    """What stops training."""
    test_faults: list[str]
    """What is wrong with the test part."""
    notes: list[str]
    """On groups, on what was left out, and on how images will be preprocessed."""
    classes: Counter[str]
    """The number of images in each class."""
    test_classes: Counter[str]
    """The same for the test part."""
    groups: dict[str, Counter[str]]
    """The images of each class in each group."""
    copies: list[list[str]]
    """The names of images that are copies of each other."""
    sizes: Counter[tuple[int, int]]
    """The number of images of each width and height."""
    depths: Counter[str]
    """The number of each bit depth."""
    channels: Counter[int]
    """The number with each count of channels."""


@library_call
def check(
    data: Data,
    *,
    labels: Iterable[object] | None = None,
    groups: str | Iterable[object] | None = None,
    bags: bool | None = None,
    images: Where | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    channels: str | None = None,
    masks: Where | None = None,
    object_size: int | None = None,
    pixel_size: float | None = None,
    tiles: bool | None = None,
    tile_size: float | None = None,
    stack: str | None = None,
    draw: Where | None = None,
    progress: Progress | None = None,
) -> Findings:
    """Read every image as `train` would, and say what would stop or mislead it.

    It returns `Findings`, in which faults of single images are listed and not raised.
    `train` describes the other parameters.

    Args:
        draw: A folder for a picture of each slide, with the tiles that would be used.

    Example:
        >>> ready = not bioensemble.check("my-images").faults
    """
    stack = parse_stack(stack)
    dataset = dataset_of(data, labels=labels, groups=groups, part="train", hints=Hints.of(locals()))
    if listed := ListedBags.of(dataset) if bags else None:
        dataset = listed.dataset
    found = inspect(dataset, stack=stack, progress=progress or SILENT)
    dataset, test, preprocessing = found.dataset, found.test_part, found.plan(stack)
    faults = (as_one_class(found) if bags else found).faults(preprocessing, most=LONG_LIST)
    notes = [*dataset.notes, dataset.groups_line(), *found.notes, *found.caveats]
    if preprocessing:
        try:
            checked = CheckedDataset.of(found)
            checked = listed.checked(found, checked) if listed else checked
            notes += checked.caveats[len(found.caveats) :]
            notes += never_held_out(checked, inner_folds(checked, seed=0))
        except DataError as error:
            faults.append(str(error))
        notes += [f"Images: {preprocessing.summary()}", f"Tiles: {preprocessing.tiling.summary()}"]
    if draw is not None:
        notes.append(draw_slides(Path(draw), [dataset, *([test.dataset] if test else [])]))
    test_classes = Counter(test.dataset.labels if test else ())
    test = as_one_class(test) if test and bags else test
    test_faults = test.faults(preprocessing, most=LONG_LIST) if test else []
    if unknown := sorted(test_classes.keys() - set(dataset.labels)):
        test_faults.append(f"Classes that are never trained on: {', '.join(map(repr, unknown))}.")
    per_group: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for group, label in sorted(zip(dataset.groups or (), dataset.labels, strict=False)):
        per_group[group][label] += 1
    return Findings(
        faults=faults,
        test_faults=test_faults,
        notes=notes,
        classes=Counter(dataset.labels),
        test_classes=test_classes,
        groups=dict(per_group),
        copies=found.copy_sets(),
        sizes=Counter((facts.width, facts.height) for facts in found.facts),
        depths=Counter(facts.form.depth for facts in found.facts),
        channels=Counter(facts.channels for facts in found.facts),
    )
