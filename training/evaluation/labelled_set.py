"""Labelled images that a saved model has not seen, with its predictions."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from ...inputs.checking.inspection import Inspection, read_through
from ...inputs.datasets.dataset import Dataset
from ...inputs.datasets.given import Data, dataset_of
from ...inputs.datasets.groups import shared_groups
from ...inputs.datasets.hints import Hints
from ...inputs.datasets.tables.predicted import PREDICTED, repeats_scores
from ...inputs.grouping.bags import labelled_bags, with_one_label_each
from ...inputs.grouping.choice import settle_groups
from ...inputs.grouping.copies import codes_of, joined
from ...inputs.grouping.fingerprints import recognise
from ...inputs.grouping.likeness import Likeness
from ...inputs.grouping.origins import file_codes
from ...inputs.grouping.whole_slides import on_known_slides
from ...inputs.spelling import loose, tidy
from ...models.ensemble import Ensemble
from ...models.groups import conclude_groups
from ...models.manifest import Manifest, Training
from ...models.prediction import Prediction, about_each
from ...system.errors import DataError
from ...system.progress import Progress
from ..metrics.predictions import LabelledPredictions
from ..metrics.summary import Metrics
from .report.subject import Evaluation, Source

_SPLIT = (
    "These figures hold for new images only if none of them shares a patient, slide or other "
    "source with the training images. The model keeps no names, so that is for you to see to."
)
_NO_RECORD = "This model keeps no record of its training images, so any among these went unnoticed."
NO_GROUP = "(none)"
_NAMED = 10


@dataclass(frozen=True)
class ScoredSet:
    """What `evaluate` reports on, and `cutoff` fits to."""

    labelled: LabelledPredictions
    likenesses: Sequence[Likeness]
    grouping: str
    split: Sequence[str]

    def saying(self, labelled: LabelledPredictions, caveat: str) -> Self:
        return replace(self, labelled=labelled, split=[*self.split, caveat])

    def metrics(self, manifest: Manifest) -> Metrics:
        # The cut-off of a model of bags is for groups, and does not decide single tiles.
        cutoff = manifest.cutoff if self.labelled.bags or not manifest.bags else None
        return Metrics.of(self.labelled, ordered=manifest.ordered, split=self.split, cutoff=cutoff)

    def evaluation(
        self,
        command: Literal["evaluate", "cutoff"],
        source: Source,
        model: Ensemble,
        metrics: Metrics,
    ) -> Evaluation:
        return Evaluation(
            command=command,
            source=source,
            model=model,
            labelled=self.labelled,
            metrics=metrics,
            grouping=self.grouping,
            split=self.split,
        )


def list_labelled(
    manifest: Manifest,
    data: Data,
    labels: Iterable[object] | None,
    groups: str | Iterable[object] | None,
    hints: Hints,
) -> Dataset:
    """List a set, or its test part, with its labels spelt as the model does."""
    hints = manifest.suiting(hints)
    dataset = dataset_of(data, labels=labels, groups=groups, part="test", hints=hints)
    return replace(dataset, labels=as_classes(dataset.labels, manifest.classes))


def score_unseen(
    model: Ensemble, dataset: Dataset, progress: Progress, *, anonymous: bool
) -> ScoredSet:
    """Leave out what the model knows, find the groups, and score the rest."""
    training = model.manifest.training
    for note in dataset.notes:
        progress.say(note)
    preprocessing, unit_of, bag_of = model.manifest.preprocessing, {}, {}
    if bags := model.manifest.bags is not None and dataset.grouping != "none":
        patients = labelled_bags(dataset, training.groups_option, training.groups_found)
        dataset = with_one_label_each(patients)
        unit_of = dict(zip(dataset.groups or (), patients.groups or (), strict=True))
        bag_of = dict(zip(map(id, dataset.images), dataset.groups or (), strict=True))
    # A model of ready-cut crops may have learnt from these very objects.
    (found,) = read_through([dataset], preprocessing.stack, progress, cuts=not preprocessing.crop)
    found, notes = _unseen(found, training, bags=bags)
    dataset = _grouped(found, training)
    progress.say(dataset.groups_line())
    shared = shared_groups(dataset, dataset.other_part, dataset.groups_option)

    scoring = progress.track(model.stream(dataset.images), total=len(found.facts), label="Scoring")
    scored = list(about_each(list(scoring), dataset.images, dataset.columns))
    if repeats_scores(dataset.columns, [p.confidence for p in scored], [p.review for p in scored]):
        raise DataError(f"The table {PREDICTED}")
    failures = found.unreadable  # They get a row each, and are in no figure.
    lost_from = [bag_of.get(id(failure.sample), "") for failure in failures]
    names = [*dataset.groups, *lost_from] if dataset.groups else None
    units = codes_of(found.origins)
    if dataset.groups:
        own = codes_of([unit_of.get(group, group) for group in dataset.groups])
        units = own if bags else joined(own, units)
    truths = [*dataset.labels, *(failure.label for failure in failures)]
    unscored = (Prediction.failed("", f.error).about(f.sample, f.columns) for f in failures)
    predictions = [*scored, *unscored]
    answers = conclude_groups(model.manifest, names, predictions) if names else {}
    labelled = LabelledPredictions(
        classes=model.classes,
        predictions=predictions,
        y_true=np.array(list(map(model.classes.index, truths))),
        units=np.pad(units, (0, len(failures))),
        best_members=[training.held_out.best_member] * len(truths),
        images=dataset.images,
        groups=names,
        answers={group: answer for group, answer in answers.items() if group not in ("", NO_GROUP)},
        bags=bags,
    )
    split = [_SPLIT, *notes, *_shared_caveat(shared, anonymous)]
    likenesses = [facts.likeness for facts in found.facts]
    return ScoredSet(labelled, likenesses, dataset.grouping or "none", split)


def trained_on(found: Inspection, digests: str) -> NDArray[np.bool_]:
    """Mark a model's training images, their copies, and the rest of their files."""
    known = recognise([facts.likeness for facts in found.facts], digests)
    known |= on_known_slides(found.dataset.images, digests)
    if cuts := {row: facts.cut for row, facts in enumerate(found.facts) if facts.cut}:
        known[list(cuts)] |= recognise(list(cuts.values()), digests)
    files = file_codes(found.dataset.images)
    return np.isin(files, files[known])


def _unseen(found: Inspection, training: Training, *, bags: bool) -> tuple[Inspection, list[str]]:
    """Leave out what the model was trained on, and say so."""
    if not found.facts:
        raise DataError(f"No image could be scored. The first: {found.unreadable[0].error}")
    unrecorded = [_NO_RECORD] * (training.digests is None)
    if not (digests := (training.digests or "") + training.cutoff_digests):
        return found, unrecorded
    known, notes = trained_on(found, digests), []
    learnt = "was trained on" + ", or its cut-off set on" * bool(training.cutoff_digests)
    if bags:  # A bag that is mostly known is a training patient, whose other tiles are not new.
        groups = codes_of(found.dataset.groups or ())
        shares = np.bincount(groups, known) / np.bincount(groups)
        known |= shares[groups] >= 0.5
        if partly := np.sum((shares > 0) & (shares < 0.5)):
            notes.append(
                f"Groups that were judged without tiles which the model was trained on: {partly}. "
                "If they are of its training patients, that flatters these figures."
            )
    new = np.flatnonzero(~known).tolist()
    seen = len(found.facts) - len(new)
    if seen and not any(found.facts[row].likeness.digest for row in new):
        raise DataError(
            f"The model {learnt} these images, so they cannot show how good it is. "
            "Give new images, or measure its recipe on these with `crossval --like MODEL`."
        )
    note = f"Images that the model {learnt}, which are in no figure: {seen:,}."
    return found.take(new), [*[note, *notes] * bool(seen), *unrecorded]


def _grouped(found: Inspection, training: Training) -> Dataset:
    """Find groups as asked, or else as in training or by default. A test set need not have any."""
    dataset = found.dataset
    if dataset.grouping is not None:
        return dataset
    with contextlib.suppress(DataError):
        if training.groups and training.groups_option:
            return dataset.grouped(training.groups_option)
    with contextlib.suppress(DataError):
        likenesses, origins = [facts.likeness for facts in found.facts], codes_of(found.origins)
        dataset, _ = settle_groups(dataset, likenesses, origins, trusted=training.groups_found)
    return replace(dataset, groups=dataset.groups and tuple(g or NO_GROUP for g in dataset.groups))


def as_classes(labels: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """Spell tidy labels as the model does."""
    known = {tidy(name): name for name in classes}
    if unknown := sorted(set(labels) - set(known)):
        alike = {loose(name): name for name in classes}
        advice = [
            f" {label!r} differs from {alike[loose(label)]!r} only by case: spell them alike."
            for label in unknown
            if loose(label) in alike
        ]
        raise DataError(
            f"The data has labels that the model does not know: {', '.join(map(repr, unknown))}. "
            f"Its classes are {', '.join(map(repr, classes))}.{''.join(advice)}"
        )
    return tuple(known[label] for label in labels)


def _shared_caveat(groups: Sequence[str], anonymous: bool) -> list[str]:
    if not groups:
        return []
    more = f" and {len(groups) - _NAMED} more" if len(groups) > _NAMED else ""
    which = len(groups) if anonymous else ", ".join(map(repr, groups[:_NAMED])) + more
    return [
        f"Groups in both the training and the test part, which flatters these figures: {which}."
    ]
