"""`--positive` with `--sensitivity` or `--specificity`, checked before any long work."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...inputs.spelling import loose, tidy
from ...models.cutoff import Aim
from ...system.errors import DataError, RecipeError

FEWEST_CASES = 10
"""On the side whose share is promised. Fewer say next to nothing about their hardest twentieth."""
_LOWEST_PERCENT = 50


def aim_of(arguments: Mapping[str, Any], earlier: Aim | None = None) -> Aim | None:
    """Take it from a function's arguments, and what they leave out from an earlier model's."""
    positive = arguments.get("positive")
    asked = {m: v for m in ("sensitivity", "specificity") if (v := arguments.get(m)) is not None}
    if len(asked) > 1:
        raise RecipeError("Give only one of --sensitivity and --specificity: each fixes the other.")
    if not asked and (str(positive) == "none" or (positive is None and earlier is None)):
        return None
    if positive is None and earlier is None:
        raise RecipeError(f"--{next(iter(asked))} needs the classes to find. Give --positive.")
    if not asked and earlier is None:
        raise RecipeError(
            "--positive needs an aim, such as --sensitivity 0.95 or --specificity 0.9."
        )
    fields = earlier.model_dump(include=set(Aim.model_fields)) if earlier else {}
    for measure, value in asked.items():
        fields |= {"measure": measure, "target": _share(measure, value)}
    if positive is not None:
        several = isinstance(positive, Iterable) and not isinstance(positive, str)
        fields["positive"] = [tidy(str(name)) for name in (positive if several else [positive])]
    if not fields["positive"]:
        raise RecipeError("--positive names no class.")
    return Aim(**fields)


def _share(measure: str, value: object) -> float:
    """Read 0.95, 95 and "95 %" alike."""
    try:
        number = float(str(value).replace(",", ".").rstrip(" %"))
    except ValueError:
        number = 0
    share = number / 100 if number >= _LOWEST_PERCENT or "%" in str(value) else number
    if not 0 < share < 1:
        raise RecipeError(
            f"--{measure} must be a share between 0 and 1, such as 0.95, not {value!r}. No cut-off "
            "can promise 100 %."
        )
    return round(share, 10)


def among(aim: Aim, classes: Sequence[str]) -> Aim:
    """Spell the positive classes as the data does. Commas part them, unless a class has one."""
    known = {loose(name): name for name in classes} | {tidy(name): name for name in classes}
    words = [
        word for name in aim.positive for word in ([name] if name in known else name.split(","))
    ]
    found = {word: known.get(tidy(word), known.get(loose(word))) for word in words}
    if unknown := [word for word, name in found.items() if name is None]:
        raise DataError(
            f"--positive names {', '.join(map(repr, unknown))}, but the classes are "
            f"{', '.join(map(repr, classes))}."
        )
    positive = tuple(name for name in classes if name in found.values())
    if len(positive) == len(classes):
        raise DataError("--positive names every class. Leave out at least one to be negative.")
    return aim.model_copy(update={"positive": positive})


def require_cases(aim: Aim, labels: Iterable[str], what: str) -> None:
    """Refuse too few on the side that the aim is about. `what` says what has these labels."""
    wanted = aim.measure == "sensitivity"
    if (count := sum((label in aim.positive) == wanted for label in labels)) < FEWEST_CASES:
        raise DataError(
            f"A cut-off for a {aim.measure} needs at least {FEWEST_CASES} "
            f"{'positive' if wanted else 'negative'} {what}, and there are {count}. Add more, or "
            "train with --positive none and set it later with `bioensemble cutoff`."
        )
