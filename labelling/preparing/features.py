"""Features from the cache that training shares, a chunk at a time, as the page's vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...inputs.grouping.fingerprints import recognise
from ...inputs.grouping.whole_slides import on_known_slides
from ...inputs.images.reader import Sample
from ...inputs.preprocessing.plan import Preprocessing
from ...inputs.preprocessing.survey import ImageFacts
from ...models.ensemble import Ensemble
from ...models.extraction import Extracted
from ...system.arrays import Features
from ...system.errors import ImageError, RecipeError
from ...training.cache.features import CachedExtractor
from ...training.data.dataset import CheckedDataset
from ...training.data.training_data import TrainingData
from ...training.distillation.teacher import extractors_of
from ...training.members.extractors import FixedExtractor, Layout
from ...training.members.svm.member import SvmMember
from ...training.recipes.parsing import read_preset, recipe_of
from ...training.recipes.schema import Recipe
from ...training.runtime import Runtime, open_runtime
from ...training.setting_up import sized_for
from ..options import Options
from .glance import Glance, survey_suiting
from .prepared import Chunk, Opinion
from .space import Space

FIRST_CHUNK, _LARGEST_CHUNK = 64, 256
_SPACE_SAMPLES = 1024
"""The space is fitted again with each chunk, until it rests on this many."""


def recipe_for(options: Options) -> Recipe | None:
    """Give the members whose features are used, unless they are a model's."""
    if options.model:
        if options.members:
            raise RecipeError("Give only one of --model and --members.")
        return None
    recipe = recipe_of(options.members.split(",")) if options.members else read_preset("fast")
    for part in (part for member in recipe.members for part in member.components):
        if not isinstance(part, SvmMember):
            raise RecipeError(
                f"{part.name} would have to be tuned after each batch. Name descriptors, encoders "
                "or frozen networks, as in --members frozen:resnet18,let."
            )
    return recipe


@dataclass(frozen=True)
class Preparation:
    """The work, in a form that pickles."""

    samples: Sequence[Sample]
    order: Sequence[int]
    first: Glance
    options: Options

    def __call__(self) -> Iterator[Chunk]:
        recipe, device = recipe_for(self.options), self.options.device
        with open_runtime(needs_torch=bool(recipe and recipe.networks), device=device) as runtime:
            model = None
            if recipe:
                data, extractors = self._of_recipe(recipe, runtime)
            else:
                model = Ensemble.load(self.options.model or "", device=device, int8=False)
                data = self._data(self.first.preprocessing, model.manifest.aggregator)
                extractors = extractors_of(model.manifest, model.whole_graphs(), data, runtime)
            yield from self._chunks(extractors, data, runtime, model)

    def _of_recipe(
        self, recipe: Recipe, runtime: Runtime
    ) -> tuple[TrainingData, list[CachedExtractor]]:
        data = self._data(sized_for(recipe, runtime, self.first.preprocessing), recipe.aggregator)
        parts = dict.fromkeys(part for member in recipe.members for part in member.components)
        return data, [p.extractor(data, runtime) for p in parts if isinstance(p, SvmMember)]

    def _chunks(
        self,
        extractors: Sequence[CachedExtractor],
        data: TrainingData,
        runtime: Runtime,
        model: Ensemble | None,
    ) -> Iterator[Chunk]:
        space: Space | None = None
        held: dict[int, Sequence[Features]] = {}
        judge = _Judge(model, self.samples) if model else None
        for some in _growing(self.order):
            surveyed = survey_suiting([self.samples[row] for row in some], data.preprocessing)
            found = dict(zip(some, surveyed, strict=True))
            faults = {row: str(its) for row, its in found.items() if isinstance(its, ImageError)}
            facts = {row: its for row, its in found.items() if isinstance(its, ImageFacts)}
            if not facts:
                yield Chunk({}, {}, faults, [], np.empty((0, 0), np.float32), afresh=False)
                continue
            tables = runtime.features.tables(extractors, data, self._checked(facts))
            rows, features = list(facts), [table[:, :] for table in tables]
            opinions = judge.opinions(facts, features) if judge else {}
            afresh = len(held) < _SPACE_SAMPLES
            if afresh or space is None:
                held |= zip(rows, zip(*features, strict=True), strict=True)
                rows, features = list(held), list(map(np.stack, zip(*held.values(), strict=True)))
                pairs = zip(extractors, features, strict=True)
                space = Space([_layout(e, its.shape[1]) for e, its in pairs], features)
            yield Chunk(facts, opinions, faults, rows, space.vectors(features), afresh)

    def _data(self, preprocessing: Preprocessing, aggregator: str) -> TrainingData:
        """Extractors learn from, and are checked on, the samples of the first glance."""
        dataset = self._checked(self.first.facts)
        return TrainingData(
            dataset=dataset,
            preprocessing=preprocessing,
            aggregator=aggregator,
            folds=dataset.targets,
            seed=0,
            pretraining=(),
        )

    def _checked(self, facts: dict[int, ImageFacts]) -> CheckedDataset:
        """The cache takes a data set, and asks nothing of its labels or groups."""
        return CheckedDataset(
            images=[self.samples[row] for row in facts],
            facts=list(facts.values()),
            targets=np.zeros(len(facts), np.intp),
            origins=np.arange(len(facts)),
            units=np.arange(len(facts)),
            groups=None,
            grouping="none",
            groups_option=None,
            groups_were_found=False,
            caveats=[],
            test_folds=None,
            classes=("",),
            ordered=False,
            stack=self.first.preprocessing.stack,
            columns={},
        )


def _growing(order: Sequence[int]) -> Iterator[Sequence[int]]:
    """Start small, so that the first guesses come soon."""
    start = 0
    while start < len(order):
        size = min(max(start, FIRST_CHUNK), _LARGEST_CHUNK)
        yield order[start : start + size]
        start += size


def _layout(extractor: CachedExtractor, width: int) -> Layout:
    """Of a saved model's network, only the width is known."""
    return extractor.layout if isinstance(extractor, FixedExtractor) else Layout([width])


class _Judge:
    """The model that the work starts from."""

    def __init__(self, model: Ensemble, samples: Sequence[Sample]) -> None:
        self._model, self._digests = model, model.manifest.training.digests or ""
        # For all at once, since each chunk would read every slide's overview again.
        self._on_its_slides = on_known_slides(samples, self._digests)

    def opinions(
        self, facts: dict[int, ImageFacts], features: Sequence[Features]
    ) -> dict[int, Opinion]:
        is_unusual = self._model.manifest.preprocessing.is_unusual
        images = [
            Extracted(its.name, [f[n, None] for f in features], is_unusual(its))
            for n, its in enumerate(facts.values())
        ]
        known = recognise([its.likeness for its in facts.values()], self._digests)
        known |= self._on_its_slides[list(facts)]
        return {
            row: Opinion(
                np.array(list(said.probabilities.values()), np.float32), said.novel, bool(seen)
            )
            for row, said, seen in zip(facts, self._model.conclude(images), known, strict=True)
        }
