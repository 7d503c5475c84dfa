"""`report.html`: one file that loads nothing and runs nothing."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import jinja2

from ....inputs.datasets.dataset import counted
from ....models.cutoff import threshold_in_percent
from ....models.local_paths import path_hider
from ....models.prediction import DO_NOT_TRUST
from ...members.base import Member
from ...metrics.comparison import FEWEST_PAIRS
from ...metrics.digits import Digits, listed
from ...metrics.intervals import FEWEST_UNITS, RESAMPLES
from ...recipes.schema import Recipe
from .costs import Costs
from .gallery import Gallery
from .matrices import agreement_matrix, confusion_matrix
from .methods import Methods
from .subject import Evaluation
from .svg import Drawing
from .verdict import Verdict

_MOST_GROUPS = 60
_PREVALENCES = 0.01, 0.05, 0.2, 0.5


def render_report(
    evaluation: Evaluation,
    figures: Mapping[str, Drawing],
    costs: Costs,
    folder: Path,
    *,
    strangers: int | None,
) -> bytes:
    """`strangers` counts the folder's other files, and is None unless results are anonymous."""
    metrics, manifest = evaluation.metrics, evaluation.model.manifest
    gallery, hide_paths = Gallery(evaluation, folder), path_hider(manifest)
    doubted, mistakes = gallery.mistakes()
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        # Markup, a kind of str, is what macros return, and their values have passed here.
        finalize=lambda value: hide_paths(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": evaluation.digits.percent,
        "rough": Digits().percent,
        "threshold": threshold_in_percent,
        "number": "{:,}".format,
        "counted": counted,
        "listed": listed,
        "as_file": _as_file,
    }
    templates.globals |= {
        "run": evaluation,
        "metrics": metrics,
        "manifest": manifest,
        "noun": evaluation.noun,
        "digits": evaluation.digits,
        "digits_for": Digits.for_data,
        "figures": figures,
        "do_not_trust": DO_NOT_TRUST,
        "confusion_matrix": confusion_matrix,
    }
    page = templates.get_template("report.html").render(
        anonymous=strangers is not None,
        strangers=strangers,
        verdict=Verdict(evaluation),
        methods=Methods(evaluation),
        folds=sorted(metrics.per_fold.items(), key=lambda item: _in_natural_order(item[0])),
        groups=sorted(metrics.per_group.items(), key=lambda item: item[1].accuracy)[:_MOST_GROUPS],
        agreement=agreement_matrix(metrics.yules_q),
        costs=costs,
        root=gallery.root,
        doubted=doubted,
        mistakes=mistakes,
        right_bags=gallery.right_bags() if evaluation.labelled.bags else None,
        recipe="\n".join(_outline(Recipe.model_validate(manifest.training.recipe))),
        prevalences=_PREVALENCES,
        resamples=RESAMPLES,
        fewest_units=FEWEST_UNITS,
        fewest_pairs=FEWEST_PAIRS,
    )
    return page.encode(errors="backslashreplace")


def _as_file(drawing: Drawing) -> str:
    """Hold the file in its link, so that it can be saved from a page that was sent on its own."""
    return "data:image/svg+xml;base64," + base64.b64encode(str(drawing).encode()).decode()


def _in_natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _outline(part: Member | Recipe, indent: str = "") -> Iterator[str]:
    if isinstance(part, Recipe):
        yield f"{indent}sum{', pruned by held-out scores' if part.prune else ''}"
        for inner in part.parts:
            yield from _outline(inner, indent + "    ")
        return
    settings = part.settings.items()
    given = " ".join(f"{key}={json.dumps(value)}" for key, value in settings if value is not None)
    yield f"{indent}{part.name}  {given}"
