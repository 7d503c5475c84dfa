"""What `train` and `crossval` are asked for, resolved and checked before any long work."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from ..inputs.datasets.hints import Precedent
from ..inputs.images.stacks import parse_stack
from ..inputs.spelling import tidy
from ..models.cutoff import Aim
from ..models.manifest import Manifest
from ..system.errors import RecipeError
from ..system.schema import Schema, describe_option
from .adaptation.first_model import adapting_recipe
from .cutoff.aim import aim_of
from .recipes.local_weights import find_weights, remember_weights
from .recipes.parsing import read_preset, read_recipe, recipe_of
from .recipes.schema import Recipe


def _split(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _several(value: Any) -> Any:
    return [value] if isinstance(value, str | os.PathLike) else value


_Word = Annotated[str, BeforeValidator(lambda word: tidy(str(word)))]


class Options(Schema):
    """The parameters of `train`, which describes them, that say what to train."""

    preset: str | None = None
    recipe: Path | None = None
    members: Annotated[list[str], BeforeValidator(_split)] | None = None
    like: Path | None = None
    adapt: Path | None = None
    groups: Any = None
    bags: bool = False
    epochs: int | None = Field(default=None, ge=1)
    time_limit: float | None = Field(default=None, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**32)
    class_order: Annotated[list[_Word], BeforeValidator(_split)] | None = None
    stack: Annotated[str | None, BeforeValidator(parse_stack)] = None
    pretrain_on: Annotated[list[Path], BeforeValidator(_several)] = Field(default_factory=list)
    device: str | None = None
    threads: int | None = None
    scheduler: str | None = None
    aim: Aim | None = None
    needs_groups: bool = False
    """Whether the model to retrain had groups, which were not named anew."""
    needs_objects: bool = False
    """Whether that model is one of objects in fields."""
    groups_found: str | None = None
    """That model's record of where its groups were found."""
    precedent: Precedent | None = None
    """How that model's data was read."""

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """Take them from a function's arguments, with the defaults of the model that they name."""
        given = {k: v for k, v in arguments.items() if k in cls.model_fields and v is not None}
        ways = [key for key in ("preset", "recipe", "members", "like", "adapt") if key in given]
        if len(ways) > 1:
            raise RecipeError(f"Give only one of --{' and --'.join(ways)}.")
        if "scheduler" in given and "time_limit" in given:
            raise RecipeError(
                "--time-limit does not go with --scheduler. A run that is stopped resumes when you "
                "repeat it."
            )
        try:
            named = cls(adapt=given.get("adapt"), like=given.get("like"))
            inherited: dict[str, Any] = {}
            if named.adapt:
                inherited = _for_adapting(named.adapt, given)
            elif named.like:
                inherited = _inherited(named.like, given, arguments.get("labels"))
            given["aim"] = aim_of(arguments, inherited.get("aim"))
            return cls(**inherited | given)
        except ValidationError as error:
            raise RecipeError(describe_option(error)) from error

    def read_recipe(self, say: Callable[[str], None]) -> Recipe:
        if self.adapt:
            return adapting_recipe(Manifest.read(self.adapt))
        if self.like:
            saved = Recipe.model_validate(Manifest.read(self.like).training.recipe)
            recipe = find_weights(saved, self.like)
        elif self.members is not None:
            recipe = recipe_of(self.members)
        elif self.recipe:
            recipe = read_recipe(self.recipe)
        else:
            recipe = read_preset(self.preset or "standard")
        if self.bags:
            recipe = _without_tuned_networks(recipe, say)
        if self.epochs:
            recipe = recipe.with_setting("epochs", self.epochs)
        if "kappa" in recipe.values_of("loss") and not self.class_order:
            raise RecipeError("The kappa loss is for ordered grades. Give them with --class-order.")
        return remember_weights(self._settle_rounds(recipe, say))

    def _settle_rounds(self, recipe: Recipe, say: Callable[[str], None]) -> Recipe:
        """Match the recipe to whether there are data sets for a first round."""
        marks = recipe.values_of("two_round")
        if self.pretrain_on:
            if not marks:
                raise RecipeError("--pretrain-on needs a fine-tuned network among the members.")
            return recipe if any(marks) else recipe.with_setting("two_round", True)
        if marks.count(True) == len(recipe.members):
            raise RecipeError(
                "Every member is tuned in two rounds. Name data sets with --pretrain-on."
            )
        if any(marks):
            say(
                f"Without --pretrain-on, the {marks.count(True)} members that are tuned in two "
                "rounds are left out, and the one-round half is trained."
            )
        return recipe.rewrite(lambda member: None if member.settings.get("two_round") else member)


def _without_tuned_networks(recipe: Recipe, say: Callable[[str], None]) -> Recipe:
    """They would learn from tiles that do not show their label, and hold out too few bags."""
    kept = recipe.rewrite(lambda member: member if member.held_out_fold is None else None)
    if not kept.members:
        raise RecipeError(
            "--bags trains no fine-tuned network. Name a frozen one, such as frozen:resnet18, or "
            "leave out --bags if every tile shows its label."
        )
    if dropped := [name for member, name in recipe.names().items() if member not in kept.members]:
        say(f"With --bags, the fine-tuned networks are left out: {', '.join(dropped)}.")
    return kept


def _for_adapting(adapt: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """Take over how a model's images are read. The new lab's groups are its own."""
    model = Manifest.read(adapt)
    if model.bags or given.get("bags"):
        raise RecipeError(
            "--adapt needs a label for each image or tile, in both labs, so it does not go with "
            "bags. Train on the new lab's groups with --bags alone, or with --like."
        )
    for option in ("epochs", "pretrain_on"):
        if given.get(option):
            raise RecipeError(f"--adapt tunes no network. Leave --{option.replace('_', '-')} out.")
    return {
        "needs_objects": model.preprocessing.crop is not None,
        "precedent": model.precedent,
        "stack": model.preprocessing.stack,
        "aim": model.cutoff,
    }


def _inherited(like: Path, given: Mapping[str, Any], labels: object) -> dict[str, Any]:
    """Take over the choices that shaped a model, so that retraining forgets none of them."""
    model = Manifest.read(like)
    if model.training.distillation:
        raise RecipeError(
            f"{like} is the student of another model, without which it cannot be made again. "
            "Give its teacher to --like, and then `distill` the new model."
        )
    if model.training.adapted_from:
        raise RecipeError(
            f"{like} was adapted from model {model.training.adapted_from}, without which it cannot "
            "be made again. Give either of them to --adapt, in place of --like."
        )
    if model.training.two_rounds and not given.get("pretrain_on"):
        raise RecipeError(
            f"{like} was tuned in two rounds. Name the data sets for the first round "
            "again, with --pretrain-on."
        )
    return {
        "seed": model.training.seed,
        "groups": model.training.groups_option if labels is None else None,
        "bags": model.bags is not None,
        "needs_groups": model.training.groups is not None and "groups" not in given,
        "needs_objects": model.preprocessing.crop is not None,
        "groups_found": model.training.groups_found,
        "precedent": model.precedent,
        "stack": model.preprocessing.stack,
        "aim": model.cutoff,
        "class_order": model.classes if model.ordered else None,
    }
