"""Distil `standard`, and set its student beside it and beside the same network on labels alone.

    python benchmarks/distillation.py TEACHERS -o DIR [--sets colorectal pbc] [--speed]

TEACHERS is the folder of `accuracy.py`, whose split, model, test scores and cache are used. Each
finished step stays in DIR, so the same command goes on after a kill. `--speed` times the colorectal
student against one eager ResNet-18, and needs an idle machine.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from accuracy import print_row
from harness import errors, measure, read_rows, scratch, write_rows

from bioensemble import distill
from bioensemble.models.batch.scoring import score_files
from bioensemble.training.distillation import tuning
from bioensemble.training.distillation.lessons import Lessons

SETS = ["colorectal", "pbc", "malaria"]
TITLES = {
    "teacher": "`standard`",
    "student": "Its student",
    "network": "The same network on labels alone",
    "labels": "That network with the student's kernel machine",
}


def teach(teacher, output, cache):
    start = time.process_time()
    with mock.patch.dict(os.environ, BIOENSEMBLE_CACHE=str(cache)):
        model = distill(teacher / "model", teacher / "known.csv", output)
    print(f"{output}: {time.process_time() - start:.0f} CPU s", file=sys.stderr)
    return model


def from_labels(teacher, data, runtime):
    """Lessons that hold nothing of the teacher: smoothed labels, and no features."""
    targets = data.dataset.targets
    smoothed = np.eye(len(teacher.classes))[targets] + 1e-3
    smoothed /= smoothed.sum(axis=1, keepdims=True)
    return Lessons(smoothed, targets, np.empty((len(targets), 0)), np.zeros(len(targets), bool))


def teach_labels_alone(teacher, folder):
    """All else is as for the student. The network also answers by the head of its tuning."""
    with (
        scratch() as cache,
        mock.patch.object(Lessons, "of", from_labels),
        mock.patch.object(tuning, "fine_tune", wraps=tuning.fine_tune) as tuned,
    ):
        model = teach(teacher, folder / "labels", cache)
    network, plan = tuned.call_args.args[0].eval(), model.manifest.preprocessing
    rows = read_rows(teacher / "new.csv")
    with torch.inference_mode():
        for row in rows:
            logits = network(torch.from_numpy(plan.tiling.tiles(plan.load(row["path"]))))
            row["label"] = model.classes[logits.mean(dim=0).argmax()]
    write_rows(folder / "network.csv", rows)


def run(teacher, folder):
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "student").exists():
        teach(teacher, folder / "student", os.environ.get("BIOENSEMBLE_CACHE", teacher / "cache"))
    if not (folder / "network.csv").exists():
        teach_labels_alone(teacher, folder)
    for name in ("student", "labels"):
        if not (scores := folder / f"{name}.csv").exists():
            score_files(folder / name, [teacher / "new.csv"], scores)


def accuracy(scores, teacher):
    if not scores.exists():
        return None
    truth = read_rows(teacher / "new.csv")
    return 100 - 100 * errors(scores, truth) / len(truth)


def time_student(teacher, folder):
    rows = [row for part in ("known.csv", "new.csv") for row in read_rows(teacher / part)]
    table, script = write_rows(folder / "all.csv", rows), Path(__file__).with_name("scoring.py")
    measure(sys.executable, script, folder / "student", table, "resnet", output=sys.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("teachers", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--sets", nargs="*", default=SETS)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()

    def teacher(name):
        return options.teachers / f"standard-{name}"

    for name in options.sets:
        run(teacher(name), options.output / name)

    shown = list(dict.fromkeys([*SETS, *options.sets]))
    print_row("", shown, "")
    print("|---" * (len(shown) + 1) + "|")
    for model, title in TITLES.items():
        tables = [
            teacher(n) / "scores.csv" if model == "teacher" else options.output / n / f"{model}.csv"
            for n in shown
        ]
        print_row(title, list(map(accuracy, tables, map(teacher, shown))), ".1f")
    if options.speed:
        sys.stdout.flush()
        time_student(teacher("colorectal"), options.output / "colorectal")


if __name__ == "__main__":
    main()
