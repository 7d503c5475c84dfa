"""Adapt a model to other laboratories with a few of their images, and test it on the rest.

    python benchmarks/adaptation.py MODEL DATA/wbc-zheng.csv [--column source] [--labels 30]

Each value of the column is a laboratory, with an adapted model of its own for each seeded draw.
Beside it stand the first model as it is, and `fast` trained on the same few images alone. That
needs three images of a class, so it goes without the classes that have fewer.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from cached import predict, survey
from harness import read_rows, scratch

from bioensemble import Ensemble, train
from bioensemble.training.data.splits import MIN_CLASS_SIZE

WAYS = ["unadapted", "alone", "adapted"]


def trained(way, first, rows, folder):
    if way == "alone":
        sizes = Counter(row["label"] for row in rows)
        rows = [row for row in rows if sizes[row["label"]] >= MIN_CLASS_SIZE]
    paths, labels = [row["path"] for row in rows], [row["label"] for row in rows]
    options = {"preset": "fast"} if way == "alone" else {"adapt": first}
    return train(paths, folder, labels=labels, groups="none", **options)


def figures(model, predictions, truth):
    right = np.array([p.label for p in predictions]) == truth
    review = np.array([p.review for p in predictions])
    return {
        "Accuracy": right.mean(),
        "Mean class accuracy": np.mean([right[truth == c].mean() for c in set(truth)]),
        "Own estimate": model.manifest.training.held_out.accuracy,
        "Mean confidence": np.mean([p.confidence for p in predictions]),
        "For review": review.mean(),
        "Mistakes caught": review[~right].mean(),
        "Novel": np.mean([p.novel for p in predictions]),
    }


def run(way, options, rows):
    """Yield the figures of each draw from one laboratory."""
    paths, truth = [row["path"] for row in rows], np.array([row["label"] for row in rows])
    if way == "unadapted":
        model = Ensemble.load(options.model)
        predictions = model.predict(paths)
    else:
        images = survey(rows)
    for seed in options.seeds:
        order = np.random.default_rng(seed).permutation(len(rows))
        given, others = np.split(order, [options.labels])
        with scratch() as folder:
            if way != "unadapted":
                model = trained(way, options.model, [rows[n] for n in given], folder / "model")
                predictions = predict(model, images)
            yield figures(model, [predictions[n] for n in others], truth[others])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("table", type=Path)
    parser.add_argument("--column", default="source")
    parser.add_argument("--only", nargs="*", help="some of the column's values")
    parser.add_argument("--labels", type=int, default=30)
    parser.add_argument("--seeds", nargs="*", type=int, default=range(5))
    parser.add_argument("--ways", nargs="*", choices=WAYS, default=WAYS)
    options = parser.parse_args()

    table = read_rows(options.table)
    for way in options.ways:
        means = []
        for lab in options.only or sorted({row[options.column] for row in table}):
            draws = list(run(way, options, [row for row in table if row[options.column] == lab]))
            mean = {name: 100 * np.mean([draw[name] for draw in draws]) for name in draws[0]}
            each = ", ".join(f"{100 * draw['Accuracy']:.1f}" for draw in draws)
            listed = "; ".join(f"{name} {value:.1f}" for name, value in mean.items())
            print(f"{way}, {lab}: {listed}. Draws: {each}", flush=True)
            means.append(mean["Accuracy"])
        print(f"{way}: {np.mean(means):.1f} %, the mean of the laboratories", flush=True)


if __name__ == "__main__":
    main()
