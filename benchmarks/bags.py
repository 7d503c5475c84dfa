"""Train with --bags on bags of colorectal tiles, and test on bags of other tiles.

    python benchmarks/bags.py DATA/colorectal.csv [--preset fast] [--seed 0] [CASE ...]

There are 80 bags of 40 tiles to train on, half of them positive, and no tile is in two. The 200
test bags are drawn from the table's first fold, which no training bag touches, so they share tiles
with each other. The cases share the cache of features that BIOENSEMBLE_CACHE names.
"Own" figures are those of training's report, on its held-out bags.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from cached import predict, survey
from harness import scratch, split_first_fold, write_rows
from sklearn.metrics import roc_auc_score

import bioensemble
from bioensemble.models.groups import conclude_groups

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


def run(case, known, new, tiles, preset, seed):
    random = np.random.default_rng(seed)
    with scratch() as folder:
        given = bags_of(known, KNOWN, case, random, reuse=False)
        table = write_rows(folder / "known.csv", given, ["path", "label", "bag"])
        options = {"bags": True, "groups": "bag", "preset": preset, "anonymous": True}
        model = bioensemble.train(table, folder / "model", report=folder / "report", **options)
        own = json.loads((folder / "report/metrics.json").read_text())
        scored = dict(zip((row["path"] for row in new), predict(model, tiles), strict=True))

    rows = list(bags_of(new, NEW, case, random, reuse=True))
    groups, drawn = [row["bag"] for row in rows], [scored[row["path"]] for row in rows]
    answers = conclude_groups(model.manifest, groups, drawn).values()
    truth = np.array([row["label"] for row in rows[::SIZE]])
    auc = roc_auc_score(truth == "positive", [a.probabilities["positive"] for a in answers])
    shares = [
        np.mean(truth == [a.label for a in answers]),
        own["accuracy"],
        np.mean([a.confidence for a in answers]),
        np.mean([a.review for a in answers]),
        np.mean([a.novel for a in answers]),
    ]
    cells = [case, f"{auc:.3f}", f"{own['auc']:.3f}", *(f"{100 * s:.1f} %" for s in shares)]
    print("|", " | ".join(cells), "|", model.manifest.bags.aggregator.describe(model.classes), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    known, new = split_first_fold(options.table)
    tiles = survey(new)
    print("| Case | AUC | Own | Accuracy | Own | Confidence | Review | Novel | Aggregator |")
    print("|---" * 9 + "|")
    for case in options.cases:
        run(case, known, new, tiles, options.preset, options.seed)


if __name__ == "__main__":
    main()
