"""Time `predict` beside a rival, from files to CSV, each as a whole command.

    python benchmarks/scoring.py MODEL TABLE resnet
    python benchmarks/scoring.py MODEL TABLE members --count 500
    python benchmarks/scoring.py MODEL TABLE no-stop-early

The rival is one ResNet-18 in eager PyTorch, the model's own members run plainly, or `predict` with
all members on every image. Each command also runs on one image, which tells its start-up from its
steady rate. On a busy machine, `--cpu` counts CPU seconds in place of those on the clock.
"""

import argparse
import functools
import math
import sys
from pathlib import Path

import numpy as np
from harness import PLAIN, bioensemble, errors, evenly, measure, read_rows, scratch, write_rows

from bioensemble.training.metrics.measures import calibration_error


def quality(scores, truth):
    """Say how right the answers are, and how well their probabilities are calibrated."""
    found = read_rows(scores)
    pairs = list(zip(found, (row["label"] for row in truth), strict=True))
    loss = -np.mean([math.log(max(float(row[f"p_{label}"]), 1e-9)) for row, label in pairs])
    right = np.array([row["label"] == label for row, label in pairs])
    gap = calibration_error(np.array([float(row["confidence"]) for row in found]), right)
    marks = [sum(row[mark].lower() == "true" for row in found) for mark in ("review", "novel")]
    return (
        f"{errors(scores, truth)} errors, log loss {loss:.3f}, calibration error {100 * gap:.1f} "
        "%, {} to review, {} novel".format(*marks)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("rival", choices=["resnet", "members", "no-stop-early"])
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    model, rows = options.model, evenly(read_rows(options.table), options.count)

    def plain(table, output):
        arguments = [model, table, output] if options.rival == "members" else [table, output]
        return measure(
            sys.executable, "-m", f"plain.{options.rival}", *arguments, PYTHONPATH=PLAIN.parent
        )

    def ours(table, output, option="--stop-early"):
        return bioensemble("predict", model, table, "-o", output, "--device", "cpu", option)

    whole_ensemble = functools.partial(ours, option="--no-stop-early")
    rival = whole_ensemble if options.rival == "no-stop-early" else plain
    rates, unit = {}, "CPU s" if options.cpu else "s"
    for name, run in {options.rival: rival, "bioensemble": ours}.items():
        with scratch() as folder:
            usages = [
                run(write_rows(folder / "images.csv", part), folder / "scores.csv")
                for part in (rows[:1], rows)
            ]
            wrong = "" if run is plain else f"; {quality(folder / 'scores.csv', rows)}"
        one, many = (usage.cpu_seconds if options.cpu else usage.seconds for usage in usages)
        rates[name] = len(rows) / many, (len(rows) - 1) / (many - one)
        print(
            f"{name}: {many:.1f} {unit}, {one:.2f} for one image, {usages[1].gigabytes:.2f} GB; "
            f"{rates[name][0]:.1f} images a second, {rates[name][1]:.1f} once started{wrong}"
        )
    whole, steady = (a / b for a, b in zip(rates["bioensemble"], rates[options.rival], strict=True))
    print(f"{whole:.2f} times as fast, and {steady:.2f} once started, on {len(rows)} images")


if __name__ == "__main__":
    main()
