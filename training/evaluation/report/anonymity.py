"""A run without anything that could tell whose images it had."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ....models.local_paths import path_hider
from ....models.prediction import Prediction
from .subject import Evaluation

T = TypeVar("T")

_FAILED = "It could not be scored."


def anonymised(evaluation: Evaluation) -> Evaluation:
    """Number the images, groups and folds, and keep nothing else of them but their answers.

    All files of the folder are made from what this gives, so none can hold more.
    """
    labelled, metrics, noun = evaluation.labelled, evaluation.metrics, evaluation.source.noun
    groups = _numbered([*(labelled.groups or ()), *(labelled.answers or ())], "Group ")
    folds = _numbered(labelled.folds or (), "")  # A column of folds may be that of the patients.
    nameless = replace(
        labelled,
        predictions=[_bare(p, f"{noun} {n}") for n, p in enumerate(labelled.predictions, start=1)],
        images=(),
        groups=labelled.groups and [groups[name] for name in labelled.groups],
        folds=labelled.folds and [folds[name] for name in labelled.folds],
        answers={groups[g]: _bare(p, groups[g]) for g, p in (labelled.answers or {}).items()},
    )
    cutoff = metrics.cutoff
    figures = {
        "per_group": _renamed(metrics.per_group, groups),
        "folds": _renamed(metrics.folds, folds),
        "per_fold": _renamed(metrics.per_fold, folds),
        "cutoff": cutoff and cutoff.model_copy(update={"folds": _renamed(cutoff.folds, folds)}),
    }
    return replace(
        evaluation,
        source=replace(evaluation.source, name=None),
        labelled=nameless,
        metrics=metrics.model_copy(update=figures),
        folds=_renamed(evaluation.folds, folds),
    )


def without_paths(evaluation: Evaluation) -> Evaluation:
    """Take the folders of their weights, which a model of format 2 holds, out of members' names."""
    metrics, hide = evaluation.metrics, path_hider(evaluation.model.manifest)
    names, best = {name: hide(name) for name in metrics.members}, metrics.against_best
    changes = {
        "members": _renamed(metrics.members, names),
        "member_images": _renamed(metrics.member_images, names),
        "ensemble_beside": _renamed(metrics.ensemble_beside, names),
        "yules_q": {names[one]: _renamed(row, names) for one, row in metrics.yules_q.items()},
        "against_best": best.model_copy(update={"members": tuple(map(hide, best.members))}),
    }
    return replace(evaluation, metrics=metrics.model_copy(update=changes))


def _numbered(names: Sequence[str], prefix: str) -> dict[str, str]:
    """Folds that are numbered already, and few, stay as they are."""
    distinct = dict.fromkeys(names)
    if not prefix and set(distinct) <= set(map(str, range(len(distinct) + 1))):
        return {name: name for name in distinct}
    numbers = {name: f"{prefix}{n}" for n, name in enumerate(filter(None, distinct), start=1)}
    return numbers | {"": ""}


def _renamed(results: Mapping[str, T], names: Mapping[str, str]) -> dict[str, T]:
    """Follow the order of `names`, since an alphabetical one would hint at the old names."""
    return {new: results[old] for old, new in names.items() if old in results}


def _bare(said: Prediction, name: str) -> Prediction:
    return Prediction(
        name,
        label=said.label,
        confidence=said.confidence,
        probabilities=said.probabilities,
        members=said.members,
        review=said.review,
        novel=said.novel,
        error=said.error and _FAILED,
    )
