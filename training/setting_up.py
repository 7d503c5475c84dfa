"""The first steps of `train` and `crossval`, in which all that can be refused is."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from ..inputs.datasets.dataset import Dataset
from ..inputs.preprocessing.plan import Preprocessing
from ..system.errors import DataError
from ..system.progress import Progress
from .data.bags import ListedBags
from .data.dataset import CheckedDataset, order_classes, require_sound
from .data.pretraining import read_pretraining
from .data.splits import inner_folds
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

    def plan(self, dataset: CheckedDataset) -> TrainingData:
        """Plan one model, on the whole data set or a part of it."""
        return TrainingData(
            dataset=dataset,
            preprocessing=sized_for(self.recipe, self.runtime, dataset.fit_preprocessing()),
            aggregator=self.recipe.aggregator,
            folds=inner_folds(dataset, self.seed),
            seed=self.seed,
            pretraining=self.pretraining,
        )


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
    order_classes(dataset, options.class_order)
    if options.needs_objects and not any(image.object for image in dataset.images):
        raise DataError(
            "The model to retrain is one of objects in fields, but this data marks none. Give "
            "--masks, or a table of boxes or points. To train on whole images, leave out --like."
        )
    runtime_options = options.model_dump(include={"device", "threads", "scheduler", "time_limit"})
    networks = recipe.networks
    with open_runtime(needs_torch=bool(networks), progress=progress, **runtime_options) as runtime:
        for network in progress.track(networks, total=len(networks), label="Fetching weights"):
            network.fingerprint(runtime)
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
        checked = CheckedDataset.of(found, options.stack, options.class_order, folds)
        checked = bags.checked(found, checked) if bags else checked
        pretraining = [read_pretraining(s, found, checked, progress) for s in options.pretrain_on]
        yield Setup(recipe, runtime, checked, pretraining, options.seed)
