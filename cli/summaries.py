"""The tables with which commands close."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..models.local_paths import path_hider
from ..models.manifest import ClassRecall, Distillation, Interval, Manifest
from ..training.metrics.caveats import member_caveats, split_line, stopping_lines
from .terminal import complain, percent, say, show_table

if TYPE_CHECKING:
    from ..training.metrics.summary import Metrics


def show_held_out(manifest: Manifest) -> None:
    training = manifest.training
    held_out, hide = training.held_out, path_hider(manifest)
    judged = "groups" if manifest.bags else "images"
    if held_out.per_class and held_out.truth == "labels":
        _show_classes(held_out.per_class, f"Held-out {judged}", held_out.balanced_accuracy)
    _show_accuracy(
        held_out.accuracy,
        held_out.interval,
        f"{held_out.images} held-out {judged}",
        held_out.measure,
    )
    if manifest.bags:
        say(f"A group's answer comes from {manifest.bags.aggregator.describe(manifest.classes)}.")
    if manifest.cutoff:
        say(manifest.cutoff.describe())
    if training.adapted_from:
        say(f"Adapted from model {training.adapted_from}. All figures are of the new lab's images.")
    if training.distillation:
        _show_distillation(training.distillation, held_out.accuracy)
    for warning in held_out.warnings or [split_line(training.groups, training.grouping)]:
        say(warning)
    part = {name: f" of {count}" for name, count in held_out.member_images.items()}
    rows = [
        (hide(m.name), m.kind, percent(held_out.members[m.name]) + part.get(m.name, ""))
        for m in manifest.members
    ]
    rows.append(("ensemble", "", percent(held_out.accuracy)))
    show_table(["Member", "Kind", held_out.measure], rows)
    say(
        f"Marked for review: a confidence under {percent(manifest.review_below)}, as "
        f"{percent(held_out.reviewed)} of these had. False alarms for novel images: "
        f"{percent(held_out.false_alarms)}."
    )
    for caveat in (*stopping_lines(manifest), *member_caveats(training)):
        say(hide(caveat))


def finish_with_metrics(metrics: "Metrics", folder: Path) -> None:
    _show_classes(metrics.per_class, f"Test {metrics.unit}s", metrics.balanced_accuracy)
    tested = f"{metrics.images} test {metrics.unit}s"
    _show_accuracy(metrics.accuracy, metrics.intervals["accuracy"], tested)
    if groups := metrics.by_group:
        tested = f"{groups.groups} groups, with one answer each"
        _show_accuracy(groups.accuracy, groups.intervals["accuracy"], tested)
    for caveat in metrics.caveats:
        say(caveat)
    part = {m: f" of {n}" * (n < metrics.images) for m, n in metrics.member_images.items()}
    rows = [(name, percent(accuracy) + part[name]) for name, accuracy in metrics.members.items()]
    show_table(["Member", "Accuracy"], [*rows, ("ensemble", percent(metrics.accuracy))])
    of_groups = ", scores-groups.csv" * bool(metrics.by_group or metrics.unit == "group")
    say(f"Wrote report.html, metrics.json{of_groups} and scores.csv in {folder}")
    if metrics.failed:
        complain(f"Images that could not be scored, and are in no figure: {metrics.failed}.")
        raise typer.Exit(1)


def _show_distillation(record: Distillation, accuracy: float) -> None:
    if record.teacher_accuracy is not None:
        ends = " to ".join(f"{100 * end:.1f}" for end in record.loss_interval or ())
        say(
            f"Neither it nor its teacher was fitted to their labels. The teacher gets "
            f"{percent(record.teacher_accuracy)} right, so the student loses "
            f"{100 * (record.teacher_accuracy - accuracy):.1f} points"
            f"{f' (95 % interval {ends})' * bool(ends)}. They agree on {percent(record.agreement)}."
        )
    say(
        f"It is the student of model {record.teacher}, taught on {record.labelled:,} labelled and "
        f"{record.unlabelled:,} unlabelled images."
    )


def _show_classes(results: Mapping[str, ClassRecall], images: str, mean: float | None) -> None:
    rows = [
        (name, r.images, "" if r.recall is None else percent(r.recall), _span(r.recall_interval))
        for name, r in results.items()
    ]
    show_table(["Class", images, "Found (recall)", "95 % interval"], rows)
    if mean is not None:
        say(f"Mean class accuracy: {percent(mean)}")


def _show_accuracy(
    accuracy: float, interval: Interval | None, images: str, measure: str = "Accuracy"
) -> None:
    span = f" (95 % interval {_span(interval)})" if interval else ""
    say(f"{measure} on {images}: {percent(accuracy)}{span}")


def _span(interval: Interval | None) -> str:
    return " to ".join(map(percent, interval or ()))
