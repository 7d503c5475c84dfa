"""A saved model's features of some images, through the cache in which its training left them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ...models.files import File, size_of
from ...models.manifest import Manifest, SavedDescriptor
from ...system.errors import RecipeError
from ...system.ownership import hash_file
from ..cache.entries import cache_root
from ..cache.features import CachedExtractor
from ..cache.graphs import cached_graph
from ..data.training_data import TrainingData
from ..members.extractors import DescriptorExtractor, GraphExtractor
from ..members.svm.member import SvmMember
from ..recipes.local_weights import find_weights
from ..recipes.schema import Recipe
from ..runtime import Runtime


def extractors_of(
    model: Manifest, graphs: dict[str, File], data: TrainingData, runtime: Runtime
) -> list[CachedExtractor]:
    """Give one for each of `model.extractors`. `data` has that model's preprocessing."""
    networks = [graphs[saved] for saved in model.extractors if isinstance(saved, str)]
    frozen = dict(_frozen(model, data, runtime)) if _were_made_here(networks, model) else {}

    def extractor(saved: SavedDescriptor | str) -> CachedExtractor:
        if isinstance(saved, SavedDescriptor):
            descriptor = DescriptorExtractor(saved.name, data)
            descriptor.saved = saved  # With what it has learnt.
            return descriptor

        if (digest := model.files[saved]) in frozen:
            return frozen[digest]
        return GraphExtractor(saved, cached_graph(model, graphs, saved), data)

    return list(map(extractor, model.extractors))


def _were_made_here(networks: list[File], model: Manifest) -> bool:
    """Tell whether the cache holds one of these frozen networks, and so perhaps its features."""
    sizes = set(map(size_of, networks))
    exports = (blocks.with_name("network.onnx") for blocks in cache_root().glob("*/*/blocks.json"))
    with contextlib.suppress(OSError):
        return any(size_of(e) in sizes and hash_file(e) in model.files.values() for e in exports)
    return False


def _frozen(
    model: Manifest, data: TrainingData, runtime: Runtime
) -> Iterator[tuple[str, CachedExtractor]]:
    """Yield the recipe's frozen networks by their graphs' hashes, as far as they can be had.

    Training files their features under their pretrained weights, which a model does not name.
    """
    with contextlib.suppress(RecipeError):
        for network in find_weights(Recipe.model_validate(model.training.recipe), Path()).networks:
            if isinstance(network, SvmMember):
                extractor = network.extractor(data, runtime)
                if extractor.entry.exists() and isinstance(extractor.saved, Path):
                    yield hash_file(extractor.saved), extractor
