"""Time `predict` beside a plain rival, from files to CSV, each as a whole command.

    python benchmarks/scoring.py MODEL TABLE resnet
    python benchmarks/scoring.py MODEL TABLE members --count 500

The rival is one ResNet-18 in eager PyTorch, or the model's own members run plainly. Each command
also runs on one image, which tells its start-up from its steady rate.
"""

import argparse
import sys
from pathlib import Path

from harness import PLAIN, bioensemble, evenly, measure, read_rows, scratch, write_rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("rival", choices=["resnet", "members"])
    parser.add_argument("--count", type=int, default=5000)
    options = parser.parse_args()
    model, rows = options.model, evenly(read_rows(options.table), options.count)

    def rival(table, output):
        arguments = [model, table, output] if options.rival == "members" else [table, output]
        return measure(
            sys.executable, "-m", f"plain.{options.rival}", *arguments, PYTHONPATH=PLAIN.parent
        )

    def ours(table, output):
        return bioensemble("predict", model, table, "-o", output, "--device", "cpu")

    rates = {}
    for name, run in {options.rival: rival, "bioensemble": ours}.items():
        with scratch() as folder:
            one, many = (
                run(write_rows(folder / "images.csv", part), folder / "scores.csv")
                for part in (rows[:1], rows)
            )
        rates[name] = len(rows) / many.seconds, (len(rows) - 1) / (many.seconds - one.seconds)
        print(f"{name}: {many}; {rates[name][0]:.1f} images/s, {rates[name][1]:.1f} once started")
    whole, steady = (a / b for a, b in zip(rates["bioensemble"], rates[options.rival], strict=True))
    print(f"{whole:.2f} times as fast, and {steady:.2f} once started, on {len(rows)} images")


if __name__ == "__main__":
    main()
