"""Recipes as users write them: member names, TOML files with grids, and the shipped presets."""

import itertools
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...inputs.text import read_text
from ...models.aggregators import AGGREGATORS
from ...system.errors import RecipeError
from ..members import KINDS, PARSING_ORDER
from ..members.base import Member
from ..members.pretrained import locate, require_known, topology_named
from ..networks.names import LOCAL_DIR
from .schema import Recipe
from .shipped import PRESETS

MAX_MEMBERS = 1000
ROOT_SETTINGS = "prune", "shrink", "aggregator"
"""The fields of a `Recipe` that count only at its root."""

_SETTINGS = {name for kind in KINDS for name in kind.setting_names()}

Settings = Mapping[str, list[Any]]


@dataclass(frozen=True)
class _Scope:
    """What a table inherits from those around it."""

    folder: Path
    """Where relative paths start."""
    settings: Settings = field(default_factory=dict)
    overrides: Settings = field(default_factory=dict)
    """Settings beside a preset's name, which outrank the preset's own."""


def read_preset(name: str) -> Recipe:
    require_known(name.lower(), PRESETS, "preset")
    return read_recipe(PRESETS[name.lower()])


def read_recipe(path: Path) -> Recipe:
    table = _read_toml(path)
    root = _pop_root_settings(table)
    try:
        for key in root.keys() - {"aggregator"}:
            if not isinstance(root[key], bool):
                raise RecipeError(f"{key} is true or false, without quotes, not {root[key]!r}.")
        require_known(str(root.get("aggregator", "mean")), AGGREGATORS, "aggregator")
        return Recipe(parts=_parse_sum(table, _Scope(path.parent)).parts, **root)
    except RecipeError as error:
        raise RecipeError(f"{path}: {error}") from error


def recipe_of(names: Iterable[str]) -> Recipe:
    """Give one vote to each of `ltp`, `resnet18`, `resnet18:gem`, `frozen:resnet18` and so on."""
    return _parse_sum({"members": [name for name in names if name.strip()]}, _Scope(Path()))


def _pop_root_settings(table: dict[str, Any]) -> dict[str, Any]:
    return {key: table.pop(key) for key in ROOT_SETTINGS if key in table}


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")  # As pasted from a web page.
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise RecipeError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, a Windows path in "
            "single ones, and numbers have a decimal point."
        ) from error


def _parse_sum(table: Mapping[str, Any], scope: _Scope) -> Recipe:
    for key in table:
        if key in ROOT_SETTINGS:
            raise RecipeError(f"{key} holds for the whole recipe. Move it to the top of the file.")
        require_known(key, {"members", "without", "description", *_SETTINGS}, "key")
    own = {key: _listed(key, table[key]) for key in table if key in _SETTINGS}
    if "weights" in own:
        own["weights"] = [_parse_weights(files, scope.folder) for files in own["weights"]]
    inner = replace(scope, settings={**scope.settings, **own, **scope.overrides})
    entries = _listed("members", table.get("members", []))
    recipe = Recipe(parts=tuple(_parse_entry(entry, inner) for entry in entries))
    for name in _listed("without", table["without"]) if "without" in table else []:
        recipe = _without(recipe, str(name), scope.folder)
    members = recipe.members
    if not 1 <= len(members) <= MAX_MEMBERS:
        raise RecipeError(f"A sum holds 1 to {MAX_MEMBERS} members, not {len(members)}.")
    for key in own:
        if not any(key in part.setting_names() for member in members for part in member.components):
            raise RecipeError(f"{key!r} applies to none of the members beside it.")
    topologies = {network.topology for network in recipe.networks}
    for files in own.get("weights", []):
        for topology in files if isinstance(files, dict) else ():
            require_known(topology, topologies, "network beside these weights named")
    return recipe


def _parse_weights(files: object, folder: Path) -> str | dict[str, str]:
    """Locate one file for every network, or a table of files by topology."""
    if isinstance(files, str):
        return locate(files, folder)
    if isinstance(files, dict) and files and all(isinstance(f, str) for f in files.values()):
        return {topology_named(name, folder): locate(file, folder) for name, file in files.items()}
    raise RecipeError(
        f"weights is a file in quotes, or a file for each network, not {files!r}. "
        """Write: weights = { "resnet18" = "a.pth", "densenet121.tv_in1k" = "b.pth" }"""
    )


def _without(recipe: Recipe, name: str, folder: Path) -> Recipe:
    """Drop the members and joint members' parts of this name, and tuned ones of this topology."""
    folders: set[str] = set()
    if LOCAL_DIR in name.lower():  # A name holds only the last part of a folder's path.
        named = Recipe(parts=(_parse_entry(name, _Scope(folder)),))
        name, folders = named.members[0].name, {network.topology for network in named.networks}

    def names(member: Member) -> set[str]:
        is_theirs = folders <= {network.topology for network in Recipe(parts=(member,)).networks}
        return member.aliases if is_theirs else set()

    def rest(member: Member) -> Member | None:
        return None if name in names(member) else member

    known = {n for member in recipe.members for m in (member, *member.components) for n in names(m)}
    require_known(name, known, "member to leave out named")
    return recipe.rewrite(rest).rewrite(lambda member: member.rewrite_components(rest))


def _listed(key: str, value: object) -> list[Any]:
    if value == []:
        raise RecipeError(f'{key!r} is empty or missing. A recipe reads: members = ["ltp", "col"]')
    return value if isinstance(value, list) else [value]


def _parse_entry(entry: object, scope: _Scope) -> Member | Recipe:
    if isinstance(entry, dict):
        return _parse_sum(entry, scope)
    if not isinstance(entry, str):
        raise RecipeError(f"A member is a name in quotes or a table in braces, not {entry!r}.")
    name, settings = entry.strip(), scope.settings
    if "," in name:
        raise RecipeError(f"Give each name in {name!r} its own quotes, as in: ['ltp', 'col']")
    if name.lower() in PRESETS:
        table = _read_toml(PRESETS[name.lower()])
        _pop_root_settings(table)  # Whoever names members gets them all.
        return _parse_sum(table, replace(scope, overrides=settings))
    for kind in PARSING_ORDER:
        if (fields := kind.parse(name, scope.folder)) is not None:
            named = {key: [value] for key, value in fields.items()}
            return _expand(kind, {**settings, **named, **scope.overrides})
    examples = ", ".join(kind.example for kind in PARSING_ORDER)
    raise RecipeError(f"{name!r} is not a name like {examples}.")


def _expand(kind: type[Member], settings: Settings) -> Member | Recipe:
    """Make a member for each point of the grid. Together they have one vote."""
    keys = dict.fromkeys([*kind.model_fields, *sorted(kind.setting_names())])
    axes = {key: settings[key] for key in keys if key in settings}
    points = itertools.islice(itertools.product(*axes.values()), MAX_MEMBERS + 1)
    try:
        built = [kind.model_validate(dict(zip(axes, point, strict=True))) for point in points]
    except ValidationError as error:
        fault = error.errors()[0]
        raise RecipeError(f"{fault['loc'][0]} = {fault['input']!r}: {fault['msg']}.") from error
    members = tuple(dict.fromkeys(built))
    return members[0] if len(members) == 1 else Recipe(parts=members)
