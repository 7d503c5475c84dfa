"""Make one class rare in a training part, and set the default labels against a cut-off's.

    python benchmarks/screening.py malaria.csv Parasitized [--preset fast] [--draws 3]

The table needs a column `split`. Each draw keeps other positives, one to nine negatives.
"""

import argparse
import random
from pathlib import Path

import numpy as np
from harness import read_rows, scratch, write_rows

import bioensemble


def rates(called, truth):
    return f"{100 * called[truth].mean():.1f} | {100 * (1 - called[~truth].mean()):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("positive")
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--sensitivity", type=float, default=0.95)
    parser.add_argument("--draws", type=int, default=1)
    options = parser.parse_args()
    rows, positive = read_rows(options.table), options.positive
    known, new = ([row for row in rows if row["split"] == part] for part in ("train", "test"))
    negatives = [row for row in known if row["label"] != positive]
    positives = [row for row in known if row["label"] == positive]
    truth = np.array([row["label"] == positive for row in new])
    columns = [column for column in rows[0] if column != "split"]
    aim = {"positive": positive, "sensitivity": options.sensitivity}

    print(
        "| Draw | Likeliest class: sensitivity | Specificity | Cut-off: sensitivity | Specificity |"
    )
    print("|---" * 5 + "|")
    for draw in range(options.draws):
        kept = random.Random(draw).sample(positives, round(len(negatives) / 9))
        with scratch() as folder:
            table = write_rows(folder / "known.csv", [*negatives, *kept], columns)
            model = bioensemble.train(table, folder / "model", preset=options.preset, **aim)
            answers = model.predict([row["path"] for row in new])
        likeliest = [max(a.probabilities, key=a.probabilities.get) for a in answers]
        both = np.array([likeliest, [answer.label for answer in answers]]) == positive
        print(f"| {draw + 1} | {rates(both[0], truth)} | {rates(both[1], truth)} |", flush=True)


if __name__ == "__main__":
    main()
