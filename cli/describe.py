"""The commands that only describe: `info` and `list`."""

from enum import StrEnum
from typing import Annotated

import typer

from . import parameters as p
from .terminal import say, show_table


class Catalog(StrEnum):
    DESCRIPTORS = "descriptors"
    TOPOLOGIES = "topologies"
    ENCODERS = "encoders"
    POOLINGS = "poolings"
    PRESETS = "presets"


def info(model: p.Model) -> None:
    """Describe a model: its classes, the images that it takes, and how good it is.

    bioensemble info my-model
    """
    from ..models.files import size_of
    from ..models.local_paths import path_hider
    from ..models.manifest import Manifest
    from .summaries import show_held_out

    manifest = Manifest.read(model)
    training = manifest.training
    megabytes = sum(map(size_of, manifest.verify(model).values())) / 1e6
    say(f"Model {manifest.id}: format {manifest.format_version}, {megabytes:.1f} MB")
    show_held_out(manifest)
    say(f"Images: {manifest.preprocessing.summary()}")
    say(f"Sizes: {manifest.preprocessing.tiling.summary()}")
    for how, quick in (("int8 on a CPU", manifest.int8), ("float16 on a GPU", manifest.float16)):
        if names := ", ".join(saved.name for saved in quick.values()):
            say(f"In {how}: {path_hider(manifest)(names)}")
    title = "Class, in order of grade" if manifest.ordered else "Class"
    show_table([title, "Training images"], training.images_per_class.items())
    if training.licences:
        licences = [(name, licence or "not stated") for name, licence in training.licences.items()]
        show_table(["Pretrained network", "Licence"], licences)
    versions = ", ".join(f"{name} {number}" for name, number in training.versions.items())
    rounds = "in two rounds, " if training.two_rounds else ""
    say(f"Trained {rounds}with seed {training.seed}, by {versions}.")


def list_names(
    what: Annotated[
        Catalog | None,
        typer.Argument(metavar="[WHAT]", help=f"One of {', '.join(Catalog)}. Default: all."),
    ] = None,
) -> None:
    """List what --members, --preset and recipes can name.

    bioensemble list presets
    """
    for catalog in [what] if what else list(Catalog):
        show_table([catalog.title(), ""], _summaries(catalog).items())


def _summaries(catalog: Catalog) -> dict[str, str]:
    from ..features.catalog import DESCRIPTORS
    from ..training.networks.names import ENCODERS, POOLINGS, TOPOLOGIES
    from ..training.recipes.shipped import PRESETS, describe_preset

    match catalog:
        case Catalog.DESCRIPTORS:
            return {
                name: f"{str(d.__doc__).splitlines()[0]} {sum(d.blocks(3)):,} values on RGB."
                for name, d in DESCRIPTORS.items()
            }
        case Catalog.TOPOLOGIES:
            return {name: topology.summary for name, topology in TOPOLOGIES.items()}
        case Catalog.ENCODERS:
            return {f"encoder:{name}": f"{e.summary}. {e.licence}" for name, e in ENCODERS.items()}
        case Catalog.POOLINGS:
            return POOLINGS
        case Catalog.PRESETS:
            return {name: describe_preset(name) for name in PRESETS}
