"""The first steps of `train` and `crossval`, in which all that can be refused is."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..inputs.datasets.dataset import Dataset
from ..inputs.preprocessing.plan import Preprocessing
from ..models.cutoff import Aim
from ..models.manifest import Manifest
from ..system.arrays import Rows
from ..system.errors import DataError
from ..system.progress import Progress
from .adaptation.classes import respelt, with_classes
from .adaptation.first_model import open_first_model
from .adaptation.folds import adaptation_folds
from .adaptation.preprocessing import adapted_preprocessing
from .cutoff.aim import among, require_cases
from .data.bags import Bags, ListedBags
from .data.dataset import CheckedDataset, order_classes, require_sound
from .data.first_model import FirstModel
from .data.pretraining import read_pretraining
from .data.splits import ALWAYS_TRAIN, in_inner_fold, inner_folds
from .data.training_data import TrainingData
from .options import Options
from .recipes.schema import Recipe
from .runtime import Runtime, open_runtime


@dataclass(frozen=True)
class Setup:
    """What the models of a run are made from."""

    recipe: Recipe
    runtime: Runtime
    dataset: CheckedDataset
    pretraining: list[CheckedDataset]
    seed: int
    first: FirstModel | None = None
    aim: Aim | None = None

    def plan(self, dataset: CheckedDataset) -> TrainingData:
        """Plan one model, on the whole data set or a part of it."""
        if self.first:
            first, say = self.first.manifest, self.runtime.progress.say
            preprocessing = adapted_preprocessing(dataset, first.preprocessing, say)
            folds = adaptation_folds(dataset, first, self.seed)
        else:
            preprocessing = sized_for(self.recipe, self.runtime, dataset.fit_preprocessing())
            folds = inner_folds(dataset, self.seed)
        if self.aim:
            self._require_cases(self.aim, dataset, folds)
        return TrainingData(
            dataset=dataset,
            preprocessing=preprocessing,
            aggregator=self.recipe.aggregator,
            folds=folds,
            seed=self.seed,
            pretraining=self.pretraining,
            first=self.first,
        )

    def _require_cases(self, aim: Aim, dataset: CheckedDataset, folds: Rows) -> None:
        """A cut-off is fitted on the folds that any tuned network holds out, or else on all."""
        bags, targets = Bags.of(dataset, folds) if dataset.bags else None, dataset.targets
        targets, folds = (bags.targets, bags.folds) if bags else (targets, folds)
        own = [m.held_out_fold for m in self.recipe.members if m.held_out_fold is not None]
        held = np.any([in_inner_fold(folds, n) for n in own] or [folds != ALWAYS_TRAIN], axis=0)
        labels = (dataset.classes[target] for target in targets[held])
        require_cases(aim, labels, "held-out groups" if bags else "held-out images")


def sized_for(recipe: Recipe, runtime: Runtime, preprocessing: Preprocessing) -> Preprocessing:
    """Give networks the side that they want, and descriptors the recipe's scale."""
    parts = [part for member in recipe.members for part in member.components]
    tiling = preprocessing.tiling.at_least(max(part.wanted_side(runtime) for part in parts))
    scale = tiling.descriptor_scale if recipe.shrink else 1.0
    return preprocessing.model_copy(update={"tiling": tiling, "descriptor_scale": scale})


@contextlib.contextmanager
def setting_up(
    dataset: Dataset, options: Options, progress: Progress, folds: str | None = None
) -> Iterator[Setup]:
    """Go from the quick checks to the slow: the recipe, the labels, the weights, the images."""
    recipe = options.read_recipe(progress.say)
    if bags := ListedBags.of(dataset, options.groups_found) if options.bags else None:
        dataset = bags.dataset
    if options.adapt:
        dataset = respelt(dataset, Manifest.read(options.adapt))
    own_order = None if options.adapt else options.class_order  # Else it is of both labs' classes.
    classes = order_classes(dataset, own_order)
    earlier = Manifest.read(options.adapt).classes if options.adapt else ()
    aim = options.aim and among(options.aim, list(dict.fromkeys([*earlier, *classes])))
    if options.needs_objects and not any(image.object for image in dataset.images):
        verb, option = ("adapt", "--adapt") if options.adapt else ("retrain", "--like")
        raise DataError(
            f"The model to {verb} is one of objects in fields, but this data marks none. Give "
            f"--masks, or a table of boxes or points. To train on whole images, leave out {option}."
        )
    runtime_options = options.model_dump(include={"device", "threads", "scheduler", "time_limit"})
    networks = recipe.networks
    needs_torch = any(member.held_out_fold is not None for member in recipe.members)
    with open_runtime(needs_torch=needs_torch, progress=progress, **runtime_options) as runtime:
        for network in progress.track(networks, total=len(networks), label="Fetching weights"):
            network.fingerprint(runtime)
        first = open_first_model(options.adapt) if options.adapt else None
        found = require_sound(
            dataset,
            stack=options.stack,
            folds=folds,
            trusted=options.groups_found,
            bags=options.bags,
            progress=progress,
        )
        if options.needs_groups and found.dataset.groups is None:
            raise DataError(
                "The model to retrain kept groups apart, but this data names none. Give them "
                "with --groups, or pass --groups none."
            )
        checked = CheckedDataset.of(found, options.stack, own_order, folds)
        if first:
            checked = with_classes(checked, first.manifest, options.class_order)
        checked = bags.checked(found, checked) if bags else checked
        pretraining = [read_pretraining(s, found, checked, progress) for s in options.pretrain_on]
        yield Setup(recipe, runtime, checked, pretraining, options.seed, first, aim)
