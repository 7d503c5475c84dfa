"""`report.html`: one file that loads nothing and runs nothing."""

import json
from collections.abc import Iterator

import jinja2

from ....models.local_paths import path_hider
from ....models.prediction import DO_NOT_TRUST
from ...members.base import Member
from ...metrics.comparison import FEWEST_PAIRS
from ...metrics.intervals import FEWEST_UNITS, RESAMPLES
from ...recipes.schema import Recipe
from .costs import measure_costs
from .gallery import list_mistakes, list_right_bags
from .plots import plot_reliability, plot_review
from .subject import Evaluation
from .verdict import percent, reach_verdict

_MEASURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Mean class accuracy",
    "macro_f1": "Macro F1",
    "kappa": "Kappa",
    "quadratic_kappa": "Quadratic kappa",
    "auc": "AUC",
}
_LARGEST_GRID = 40
_MOST_GROUPS = 200


def render_report(evaluation: Evaluation, *, anonymous: bool) -> bytes:
    """With `anonymous`, the page holds no image and no name of a file or group."""
    images, metrics = evaluation.labelled.scored(), evaluation.metrics
    labelled, manifest = evaluation.labelled.judged.scored(), evaluation.model.manifest
    costs, whole_cost = measure_costs(evaluation.model, images.images)
    shown = None if anonymous else manifest.preprocessing
    doubted, mistakes = list_mistakes(images, shown)
    groups = sorted(metrics.per_group.items(), key=lambda item: item[1].accuracy)[:_MOST_GROUPS]
    hide_paths = path_hider(manifest)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        # Markup, a kind of str, is what macros return, and their values have passed here.
        finalize=lambda value: hide_paths(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = percent
    page = templates.get_template("report.html").render(
        anonymous=anonymous,
        command=evaluation.command,
        grouping=None if anonymous or not groups else evaluation.grouping,
        notes=evaluation.notes,
        manifest=manifest,
        runs_on=evaluation.model.runs_on,
        metrics=metrics,
        do_not_trust=DO_NOT_TRUST,
        verdict=reach_verdict(evaluation, metrics),
        measures=_MEASURES,
        groups=[(f"Group {n}" if anonymous else g, r) for n, (g, r) in enumerate(groups, start=1)],
        costs=costs,
        whole_cost=whole_cost,
        reliability=plot_reliability(labelled),
        review=plot_review(labelled),
        doubted=doubted,
        mistakes=mistakes,
        right_bags=list_right_bags(images, shown) if images.bags else None,
        units=f"{metrics.unit}s",
        recipe="\n".join(_outline(Recipe.model_validate(manifest.training.recipe))),
        resamples=RESAMPLES,
        fewest_units=FEWEST_UNITS,
        fewest_pairs=FEWEST_PAIRS,
        largest_grid=_LARGEST_GRID,
    )
    return page.encode(errors="backslashreplace")


def _outline(part: Member | Recipe, indent: str = "") -> Iterator[str]:
    if isinstance(part, Recipe):
        yield f"{indent}sum{', pruned by held-out scores' if part.prune else ''}"
        for inner in part.parts:
            yield from _outline(inner, indent + "    ")
        return
    settings = part.settings.items()
    listed = " ".join(f"{key}={json.dumps(value)}" for key, value in settings if value is not None)
    yield f"{indent}{part.name}  {listed}"
