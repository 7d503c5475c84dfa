"""Train `fast` on 50,000 images from an empty cache, then score 5,000 and 50,000.

    python benchmarks/scale.py TABLE [--count N]

The images are altered copies of all folds but the first, on which the model is then tested.
"""

import argparse
from pathlib import Path

import numpy as np
from harness import bioensemble, errors, evenly, scratch, split_first_fold, write_rows
from PIL import Image


def altered_copies(rows, count, folder):
    """Shift, mirror, turn and tint each image in turn, so that no two files are the same."""
    random = np.random.default_rng(0)
    for number in range(count):
        row = rows[number % len(rows)]
        pixels = np.asarray(Image.open(row["path"]).convert("RGB"))
        padded = np.pad(pixels, [(8, 8), (8, 8), (0, 0)], mode="reflect")
        y, x = random.integers(17, size=2)
        moved = padded[y : y + len(pixels), x : x + pixels.shape[1]][:: random.choice([1, -1])]
        tinted = np.rot90(moved, random.integers(4)) * random.uniform(0.97, 1.03, size=3)
        path = folder / f"{number}.png"
        Image.fromarray(tinted.round().clip(0, 255).astype(np.uint8)).save(path, compress_level=0)
        yield row | {"path": str(path)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("--count", type=int, default=50_000)
    options = parser.parse_args()
    known, new = split_first_fold(options.table)
    with scratch() as folder:
        copies = list(altered_copies(known, options.count, folder))
        model = folder / "model"

        def predict(rows):
            table = write_rows(folder / "images.csv", rows)
            return bioensemble("predict", model, table, "-o", folder / "scores.csv")

        table = write_rows(folder / "copies.csv", copies)
        training = bioensemble("train", table, "-o", model, "--preset", "fast")
        predict(new)
        wrong = errors(folder / "scores.csv", new)
        print(f"train on {len(copies)}: {training}; {wrong} errors in {len(new)}", flush=True)
        few, many = predict(evenly(copies, len(copies) // 10)), predict(copies)
    print(f"predict {len(copies) // 10}: {few}\npredict {len(copies)}: {many}")
    print(
        f"{many.seconds / few.seconds:.1f} times the time, "
        f"and {many.gigabytes / few.gigabytes:.2f} times the memory"
    )


if __name__ == "__main__":
    main()
