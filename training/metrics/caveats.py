"""What a figure does and does not show, in plain words."""

from ...models.manifest import Manifest, Training
from ..data.dataset import CheckedDataset


def split_line(groups: int | None, grouping: str) -> str:
    if groups is None:
        return (
            "No groups were kept apart. If several images come from one patient, slide or plate, "
            "accuracy on a new one may be far lower: name them with --groups."
        )
    return f"Groups were kept apart: {groups}, from {grouping}."


def split_lines(dataset: CheckedDataset) -> list[str]:
    whole = ["The objects and scenes of each file stayed together."] if dataset.has_parts else []
    whole = [] if dataset.bags else whole
    return [" ".join([*whole, split_line(dataset.group_count, dataset.grouping)]), *dataset.caveats]


def stopping_lines(manifest: Manifest) -> list[str]:
    share = sum(stage.share for stage in manifest.stages)
    line = (
        f"It stops early: {100 * share:.0f} % of held-out images needed only its cheaper parts, "
        "and its figures are those of such answers. --no-stop-early has all members decide."
    )
    return [line] if manifest.stages else []


def member_caveats(training: Training) -> list[str]:
    return [
        *(f"{name} was left out: {reason}." for name, reason in training.left_out.items()),
        *(f"{name} has {n} votes." for name, n in training.votes.items()),
        *(f"{name} was tuned for less than its schedule." for name in training.shortened),
    ]
