"""Distil `standard`, and set its student beside it and beside the same network on labels alone.

    python benchmarks/distillation.py TEACHERS -o DIR [--sets colorectal pbc] [--speed]

TEACHERS is the folder of `accuracy.py`, whose split, model, test scores and cache are used. Each
finished step stays in DIR, so the same command goes on after a kill. `--speed` times the colorectal
student against one eager ResNet-18, and needs an idle machine.
"""

import argparse
import json
import os
import sys
from pathlib import Path

from accuracy import print_row
from harness import BIOENSEMBLE, errors, measure, read_rows, write_rows

from bioensemble.models.manifest import Manifest
from bioensemble.training.distillation.distiller import NETWORK, SIDE, TUNING

SETS = ["colorectal", "pbc", "malaria"]
TITLES = {
    "teacher": "`standard`",
    "student": "Its student",
    "labels": "The network on labels alone",
}


def run(teacher, folder):
    """Both networks hold out the same fold, and see as many tiles."""
    folder.mkdir(parents=True, exist_ok=True)
    cache = os.environ.get("BIOENSEMBLE_CACHE", teacher / "cache")
    known, new, recipe = teacher / "known.csv", teacher / "new.csv", folder / "labels.toml"
    settings = {"members": NETWORK, "side": SIDE, **TUNING}
    recipe.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items()))
    option = Manifest.read(teacher / "model").training.groups_option
    commands = {
        "student": ["distill", teacher / "model", known],
        "labels": ["train", known, "--recipe", recipe, *(["--groups", option] if option else [])],
    }
    for name, command in commands.items():
        model, scores = folder / name, folder / f"{name}.csv"
        if not model.exists():
            measure(*BIOENSEMBLE, *command, "-o", model, BIOENSEMBLE_CACHE=cache)
        if not scores.exists():
            measure(*BIOENSEMBLE, "predict", model, new, "-o", scores)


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
