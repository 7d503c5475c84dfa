"""A data set as one folder per class, perhaps under train/, val/ and test/."""

import itertools
import re
from pathlib import Path, PurePosixPath

from ...system.errors import DataError
from ..images.reader import as_samples
from ..spelling import loose, words_of
from .annotated_folders import list_annotated_folder
from .companions import without_companions
from .dataset import Dataset, counted
from .folders import contents, is_image, walk
from .gathering import gather
from .hints import NO_HINTS, Hints
from .train_test import ROLES, role_of

# Beside a folder such as training/, the first kind of name shows a split and the second classes.
_SET_ASIDE = re.compile(
    r"hold(out)?|held(out)?|eval(uation)?|dev|external|unseen|unlabell?ed|pred(ict(ions?)?)?|"
    r"inference|new|extra|archive|old|backup|masks|labels|annotations|results|outputs?"
)
_CONTROL = re.compile(r"controls?|ctrl|sham|untreated|untrained|sedentary|naive|baseline|rest")


def list_class_folders(root: Path, hints: Hints = NO_HINTS) -> Dataset:
    """List every image under its class folder's name."""
    if annotated := list_annotated_folder(root, hints):
        return annotated
    folders, strays, skipped = _contents(root)
    roles = _roles(root, folders) if _is_split(root, folders) else {}
    classes = [] if roles else folders
    for split in filter(roles.get, roles):
        inside, unlabelled, others = _unzipped(split)
        classes, strays, skipped = classes + inside, strays + unlabelled, skipped + others
    homes: dict[Path, Path] = {}
    notes = []
    for folder in classes:
        images, others = walk(folder)
        homes |= dict.fromkeys(images, folder)
        skipped += others
        if not images:
            notes.append(f"{folder} holds no image, so it is not a class.")
    if not homes:
        found = (
            f"images such as {strays[0]} lie outside any" if strays else "there is no image in a"
        )
        raise DataError(
            f"In {root}, {found} class folder. Put each class's images in a sub-folder named "
            "after it, or give a table with the columns 'path' and 'label'. For slides, put each "
            "one's annotations beside it, as GeoJSON of the same name."
        )
    if strays:
        count = counted(len(strays), "image")
        notes.append(f"Left out {count} in no class folder, such as {strays[0]}.")
    if skipped:
        notes.append(f"Skipped {counted(skipped, 'file')} (hidden, or not images).")
    within = [PurePosixPath(*image.parts[len(root.parts) :]) for image in homes]
    everything = Dataset(
        tuple(as_samples(homes)),
        [folder.name for folder in homes.values()],
        relative_paths=within,
        subfolders=[image.parts[len(folder.parts) : -1] for image, folder in homes.items()],
        splits=[f"{path.parts[0]}/" for path in within] if roles else (),
        roles={f"{split.name}/": role for split, role in roles.items()},
        notes=tuple(notes),
    )
    return gather(without_companions(everything), hints)


def _contents(folder: Path) -> tuple[list[Path], list[Path], int]:
    """Leave out links that lead back here, and refuse one to what may have been a class."""
    folders, images, skipped = contents(folder)
    if dead := next((path for path in images if not is_image(path)), None):
        raise DataError(f"The link {dead} leads nowhere. Mend it, or remove it.")
    real = folder.resolve()
    return [path for path in folders if not real.is_relative_to(path.resolve())], images, skipped


def _unzipped(split: Path) -> tuple[list[Path], list[Path], int]:
    """Give a split's contents, also where it was unzipped as train/train/."""
    folders, images, skipped = _contents(split)
    if [folder.name for folder in folders] != [split.name]:
        return folders, images, skipped
    folders, deeper, more = _contents(folders[0])
    return folders, images + deeper, skipped + more


def _is_plain(folder: Path) -> bool:
    return folder.name.strip().lower() in ROLES


def _is_split(root: Path, folders: list[Path]) -> bool:
    """Tell train/ and test/ from classes such as training/ and sedentary/, or else ask."""
    splits = [folder for folder in folders if role_of(folder.name)]
    if not splits:
        return False
    others = [folder for folder in folders if folder not in splits and walk(folder)[0]]
    several = len({role_of(folder.name) for folder in splits}) > 1
    verdict = _several_are_splits(splits, others) if several else _one_is_split(splits, others)
    if verdict is None:
        names = ", ".join(f"{folder.name}/" for folder in splits + others)
        raise DataError(
            f"In {root}, are {names} classes, or parts for training and testing? If classes, "
            "rename them without the words train, val and test. If parts, keep only train/, val/ "
            "and test/, with the same class folders in each. Or give a label table."
        )
    return verdict


def _several_are_splits(splits: list[Path], others: list[Path]) -> bool | None:
    """Judge folders of several roles. Splits share their classes; classes need not share mice."""
    inside = list(map(_subfolders, splits))
    if not any(inside):
        return None if not others and "train" in (role_of(f.name) for f in splits) else False
    rivals = [folder for folder in others if not _is_called(_SET_ASIDE, folder)]
    controls = [folder for folder in rivals if _is_called(_CONTROL, folder)]
    if any(one & other for one, other in itertools.combinations(inside, 2)):
        return None if any(_subfolders(f) & set().union(*inside) for f in controls) else True
    if controls or (rivals and all(inside) and all(map(_subfolders, rivals))):
        return False
    return None if sum(len(names) > 1 for names in inside) > 1 else True


def _one_is_split(splits: list[Path], others: list[Path]) -> bool | None:
    """Judge folders of one role, which is a split if it is alone or beside what was set aside."""
    split = next(filter(_is_plain, splits), splits[0])
    folders, images, _ = _contents(split)
    if images or not folders:
        return False
    if len(splits) == 1 and not others:
        return True
    if not _is_plain(split) or role_of(split.name) != "train":
        return False
    rivals = [folder for folder in others if not _is_called(_SET_ASIDE, folder)]
    if any(_is_called(_CONTROL, folder) for folder in rivals):
        return False
    inside = list(map(_subfolders, rivals))
    if loose(split.name) == "train" or not rivals:  # Unlike training, it is seldom a class.
        return None if any(inside) else True
    return False if all(inside) and not _subfolders(split) & set().union(*inside) else None


def _subfolders(folder: Path) -> set[str]:
    return {loose(sub.name) for sub in _unzipped(folder)[0]}


def _is_called(words: re.Pattern[str], folder: Path) -> bool:
    return any(map(words.fullmatch, words_of(folder.name)))


def _roles(root: Path, folders: list[Path]) -> dict[Path, str | None]:
    """Give each role to its folder. Beside train/, a folder such as train_masks/ has none."""
    roles: dict[Path, str | None] = {}
    for role in ("train", "val", "test"):
        named = [folder for folder in folders if role_of(folder.name) == role]
        plain = list(filter(_is_plain, named))
        if len(named) > 1 and not plain:
            raise DataError(
                f"In {root}, {' and '.join(f'{folder.name}/' for folder in named)} could each be "
                f"the {role} part. Rename the right one to {role}/, or name the folder to use."
            )
        roles |= dict.fromkeys(plain or named, role)
    return roles | {folder: None for folder in folders if folder not in roles}
