"""The tables with which commands close."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..models.local_paths import path_hider
from ..models.manifest import ClassRecall, Distillation, Interval, Manifest
from ..training.metrics.caveats import member_caveats, split_line, stopping_lines
from ..training.metrics.digits import Digits
from .terminal import complain, say, show_table

if TYPE_CHECKING:
    from ..training.metrics.summary import Metrics


def show_held_out(manifest: Manifest) -> None:
    training = manifest.training
    held_out, hide = training.held_out, path_hider(manifest)
    digits = Digits.for_data(held_out.images, held_out.interval)
    percent, rough = digits.percent, Digits().percent
    judged = "groups" if manifest.bags else "images"
    if held_out.per_class and held_out.truth == "labels":
        _show_classes(held_out.per_class, f"Held-out {judged}")
    _show_share(
        f"{held_out.measure} on {held_out.images:,} held-out {judged}",
        held_out.accuracy,
        held_out.images,
        held_out.interval,
    )
    if held_out.balanced_accuracy is not None and held_out.truth == "labels":
        say(f"Mean class accuracy: {percent(held_out.balanced_accuracy)}")
    if manifest.bags:
        say(f"A group's answer comes from {manifest.bags.aggregator.describe(manifest.classes)}.")
    if manifest.cutoff:
        say(manifest.cutoff.describe())
    _show_sides(held_out.sides)
    if training.adapted_from:
        say(
            f"Adapted from model {training.adapted_from}. All figures are of the new lab's images. "
            "To see what adapting gained, `evaluate` that model on them."
        )
    if training.distillation:
        _show_distillation(training.distillation, held_out.accuracy, digits)
    for warning in held_out.warnings or [split_line(training.groups, training.grouping)]:
        say(warning)
    part = {name: f" of {count}" for name, count in held_out.member_images.items()}
    rows = [
        (hide(m.name), m.kind, percent(held_out.members[m.name]) + part.get(m.name, ""))
        for m in manifest.members
    ]
    rows.append((_whole(manifest.cutoff), "", percent(held_out.accuracy)))
    show_table(["Member", "Kind", f"{held_out.measure} alone"], rows)
    say(
        f"Marked for review, since their confidence was under {rough(manifest.review_below)}: "
        f"{rough(held_out.reviewed)} of these {judged}. Marked as novel, though they belong to "
        f"the data: {rough(held_out.false_alarms)}."
    )
    for caveat in (*stopping_lines(manifest), *member_caveats(training)):
        say(hide(caveat))


def finish_with_metrics(metrics: "Metrics", folder: Path) -> None:
    interval, tested = metrics.intervals["accuracy"], f"{metrics.images:,} test {metrics.unit}s"
    percent = Digits.for_data(metrics.images, interval).percent
    _show_classes(metrics.per_class, f"Test {metrics.unit}s")
    _show_share(f"Accuracy on {tested}", metrics.accuracy, metrics.images, interval)
    say(f"Mean class accuracy: {percent(metrics.balanced_accuracy)}")
    _show_sides(metrics.cutoff.sides if metrics.cutoff else {})
    if groups := metrics.by_group:
        title = f"Accuracy on {groups.groups:,} groups, with one answer each"
        _show_share(title, groups.accuracy, groups.groups, groups.intervals["accuracy"])
    for caveat in metrics.caveats:
        say(caveat)
    part = {m: f" of {n}" * (n < metrics.images) for m, n in metrics.member_images.items()}
    rows = [(name, percent(accuracy) + part[name]) for name, accuracy in metrics.members.items()]
    rows.append((_whole(metrics.cutoff), percent(metrics.accuracy)))
    show_table(["Member", "Accuracy alone"], rows)
    of_groups = ", scores-groups.csv" * bool(metrics.by_group or metrics.unit == "group")
    say(f"Wrote report.html, metrics.json{of_groups} and scores.csv in {folder}")
    if metrics.failed:
        complain(f"Images that could not be scored, and are in no figure: {metrics.failed}.")
        raise typer.Exit(1)


def _show_distillation(record: Distillation, accuracy: float, digits: Digits) -> None:
    percent = digits.percent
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


def _show_classes(results: Mapping[str, ClassRecall], images: str) -> None:
    rows = []
    for name, result in results.items():
        own = Digits.for_data(result.images, result.recall_interval)
        span = own.span(result.recall_interval) if result.recall_interval else ""
        rows.append((name, f"{result.images:,}", own.percent(result.recall), span))
    show_table(["Class", images, "Found (recall)", "95 % interval"], rows)


def _show_sides(sides: Mapping[str, ClassRecall]) -> None:
    meanings = {
        "sensitivity": "positives that were found",
        "specificity": "others that were cleared",
    }
    for name, side in sides.items():
        title = f"{name.title()}, the share of {side.images:,} {meanings[name]}"
        _show_share(title, side.recall, side.images, side.recall_interval)


def _show_share(title: str, share: float | None, count: int, interval: Interval | None) -> None:
    say(f"{title}: {Digits.for_data(count, interval).with_span(share, interval)}")


def _whole(cutoff: object) -> str:
    return "ensemble, with its cut-off" if cutoff else "ensemble"
