"""Opening the first lab's model, and the recipe that adapts it."""

from pathlib import Path

from ...models.manifest import Manifest
from ...system.errors import OutputError
from ..cache.graphs import cached_graph
from ..data.first_model import FirstModel, members_by_name
from ..members.svm.adapted import AdaptedMember
from ..recipes.schema import Recipe


def require_other_folder(model: Path | None, output: Path) -> None:
    """Without its images, the first model could not be made again."""
    if model and model.resolve() == output.resolve():
        raise OutputError(f"The adapted model would replace {model}. Name another folder with -o.")


def open_first_model(model: Path) -> FirstModel:
    """Verify a folder or zip file, and take its members' graphs."""
    manifest = Manifest.read(model)
    files, names = manifest.verify(model), {name for m in manifest.members for name in m.files}
    return FirstModel(manifest, {name: cached_graph(manifest, files, name) for name in names})


def adapting_recipe(first: Manifest) -> Recipe:
    """Keep the first model's tree of sums. It is pruned, as members differ in how they travel."""
    saved = Recipe.model_validate(first.training.recipe)
    names, adapted = saved.names(), {n: AdaptedMember(of=n) for n in members_by_name(first)}
    tree = saved.rewrite(lambda member: adapted.get(names[member]))
    # A recipe's names may have changed since the model was saved.
    renamed = [member for member in adapted.values() if member not in tree.members]
    return tree.model_copy(update={"parts": (*tree.parts, *renamed), "prune": True})
