"""Train `fast` from an empty cache beside a fastai baseline, and test both on the first fold.

    python benchmarks/training.py TABLE [--fastai-python PYTHON]

fastai is no dependency of ours: install it here, or name a Python that has it. Our time is the
whole command's, with the report. Theirs leaves out imports and the test.
"""

import argparse
import json
import sys
from pathlib import Path

from harness import PLAIN, bioensemble, errors, measure, read_rows, scratch, write_split


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--fastai-python", default=sys.executable)
    options = parser.parse_args()
    with scratch() as folder:
        training, test = write_split(options.table, folder)
        new = read_rows(test)
        ours = bioensemble("train", training, "-o", folder / "model", "--preset", "fast")
        bioensemble("predict", folder / "model", test, "-o", folder / "scores.csv")
        wrong = errors(folder / "scores.csv", new)
        print(f"fast: {ours}, {wrong} errors in {len(new)}", flush=True)
        baseline = [options.fastai_python, "-P", PLAIN / "fastai_baseline.py"]
        measure(*baseline, training, test, folder / "fastai.json")
        theirs = json.loads((folder / "fastai.json").read_text())
    print(f"fastai: {theirs['seconds']:.1f} s, {theirs['errors']} errors")
    print(
        f"{ours.seconds / theirs['seconds']:.2f} of its time, "
        f"and {wrong / theirs['errors']:.2f} of its errors"
    )


if __name__ == "__main__":
    main()
