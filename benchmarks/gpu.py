"""Train and score on a GPU, and hold its answers to the CPU's.

    python benchmarks/gpu.py TABLE [--preset P]

It trains on all folds but the first, from an empty cache, and tests on that one.
`--device cpu` tries the script without a GPU.
"""

import argparse
from pathlib import Path

from harness import bioensemble, compare, errors, read_rows, scratch, write_split


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    with scratch() as folder:
        training, test = write_split(options.table, folder)
        new = read_rows(test)
        model, device = folder / "model", options.device
        usage = bioensemble(
            "train", training, "-o", model, "--preset", options.preset, "--device", device
        )
        print(f"train on {len(read_rows(training))} images, {device}: {usage}", flush=True)
        tables = folder / "device.csv", folder / "reference.csv"
        for where, scores in zip((device, "cpu"), tables, strict=True):
            arguments = ["predict", model, test, "-o", scores, "--device", where]
            usage = bioensemble(*arguments, BIOENSEMBLE_INT8="false")
            rate = len(new) / usage.seconds
            print(f"predict, {where}: {rate:.1f} images/s, {errors(scores, new)} errors")
        print(compare(*tables))


if __name__ == "__main__":
    main()
