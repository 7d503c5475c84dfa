"""Train with --bags on bags of colorectal tiles, and test on bags of other tiles.

    python benchmarks/bags.py DATA/colorectal.csv [--preset fast] [--seed 0] [CASE ...]

There are 80 bags of 40 tiles to train on, half of them positive, and no tile is in two. The 200
test bags are drawn from the table's first fold, which no training bag touches, so they share tiles
with each other. The cases share the cache of features that BIOENSEMBLE_CACHE names.
"""

import argparse
from pathlib import Path

import numpy as np
from harness import scratch, split_first_fold, write_rows

import bioensemble

SIZE, KNOWN, NEW = 40, 80, 200
CASES = {  # The telling classes, and how many of their tiles a negative and a positive bag hold.
    "two": ({"01_TUMOR"}, 0, 2),
    "four": ({"01_TUMOR"}, 0, 4),
    "shuffled": ({"01_TUMOR"}, 0, 2),
    "diffuse": ({"01_TUMOR", "02_STROMA", "03_COMPLEX", "04_LYMPHO"}, 16, 24),
}


def bags_of(rows, count, case, random, *, reuse):
    kinds, *held = CASES[case]
    pools = [[row["path"] for row in rows if (row["label"] in kinds) == k] for k in (True, False)]
    positive = np.arange(count) % 2
    labels = random.permutation(positive) if case == "shuffled" else positive
    for bag in range(count):
        if reuse or not bag:
            telling, others = (iter(random.permutation(pool)) for pool in pools)
        for place in range(SIZE):
            path = next(telling if place < held[positive[bag]] else others)
            yield {"path": path, "label": ("negative", "positive")[labels[bag]], "bag": bag}


def run(case, known, new, preset, seed):
    random, columns = np.random.default_rng(seed), ["path", "label", "bag"]
    with scratch() as folder:
        known = write_rows(
            folder / "k.csv", bags_of(known, KNOWN, case, random, reuse=False), columns
        )
        new = write_rows(folder / "n.csv", bags_of(new, NEW, case, random, reuse=True), columns)
        model = bioensemble.train(known, folder / "model", bags=True, groups="bag", preset=preset)
        metrics = bioensemble.evaluate(model, new, folder / "results")
    shares = model.manifest.training.held_out.accuracy, metrics.accuracy, metrics.review.share
    aggregator = model.manifest.bags.aggregator.describe(model.classes)
    cells = [case, f"{metrics.auc:.3f}", *(f"{100 * share:.1f} %" for share in shares), aggregator]
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    known, new = split_first_fold(options.table)
    print("| Case | AUC | Accuracy claimed | On test bags | For review | Aggregator |")
    print("|---|---|---|---|---|---|")
    for case in options.cases:
        run(case, known, new, options.preset, options.seed)


if __name__ == "__main__":
    main()
