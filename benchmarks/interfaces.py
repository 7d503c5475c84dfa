"""The time of every command and Python call, on a few images and on many.

    python benchmarks/interfaces.py TABLE commands -o DIR
    python benchmarks/interfaces.py TABLE python -o DIR

The table needs `path`, `label` and `fold`. Models are trained on all folds but the first, and used
on that. `commands` leaves a model in DIR for `python`. Commands are timed from start to exit, and
calls in a process that has made each once. `serving.py routes` times the routes, and `labelling.py`
and `distillation.py` the two commands that are not here.
"""

import argparse
import os
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import BIOENSEMBLE, Row, evenly, measure, split_first_fold, write_rows
from PIL import Image

import bioensemble
from bioensemble.service.local import running_service, serve_command

FEW = 80
LARGE_SIDE = 3000


@dataclass(frozen=True)
class Inputs:
    folder: Path
    known: list[Row]
    new: list[Row]
    side: int
    """Of the one image that is scored alone."""

    def write(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_rows(self.folder / "known.csv", self.known)
        write_rows(self.folder / "new.csv", self.new)
        image = Image.open(self.new[0]["path"]).resize((self.side, self.side))
        image.save(self.folder / "one.tif")


def commands(inputs: Inputs, preset: str) -> dict[str, float]:
    """In this order, so that all but the first training find the cache full."""
    positive = inputs.known[0]["label"]
    training = ["known.csv", "--preset", preset, "--groups", "none"]
    lines = {
        "--help": ["--help"],
        "list": ["list"],
        "check": ["check", "known.csv"],
        "train": ["train", *training, "-o", "model"],
        "train, cached": ["train", *training, "-o", "model"],
        "crossval, cached": ["crossval", *training, "-o", "folds"],
        "info": ["info", "model"],
        "export": ["export", "model", "-o", "model.zip"],
        "package": ["package", "model", "--cpu"],
        "predict": ["predict", "model", "new.csv", "-o", "scores.csv"],
        "predict, one image": ["predict", "model", "one.tif", "-o", "one.csv"],
        "explain, one image": ["explain", "model", "one.tif", "-o", "why.png"],
        "evaluate": ["evaluate", "model", "new.csv", "-o", "results"],
        "cutoff": [
            *("cutoff", "model", "new.csv", "-o", "screen"),
            *("--positive", positive, "--specificity", "0.8"),
        ],
    }
    os.chdir(inputs.folder)
    homes = {"BIOENSEMBLE_CACHE": Path("cache").resolve(), "BENTOML_HOME": Path("bentos").resolve()}
    with Path("log").open("w") as log:
        seconds = {
            name: measure(*BIOENSEMBLE, *line, output=log, **homes).seconds
            for name, line in lines.items()
        }
    start = time.perf_counter()
    with running_service(serve_command(Path("model"))):
        return seconds | {"serve, until ready": time.perf_counter() - start}


def calls(inputs: Inputs, preset: str) -> dict[str, float]:
    os.chdir(inputs.folder)
    os.environ["BIOENSEMBLE_CACHE"] = str(Path("cache").resolve())
    model = bioensemble.Ensemble.load("model")
    known, labels = ([row[column] for row in inputs.known] for column in ("path", "label"))
    paths = [row["path"] for row in inputs.new]
    arrays = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    one, groups = np.asarray(Image.open("one.tif")), np.arange(len(paths)) % 10
    predictions = model.predict(paths)
    classifier = bioensemble.EnsembleClassifier(preset=preset)
    timed: dict[str, Callable[[], object]] = {
        "check": lambda: bioensemble.check("known.csv"),
        "EnsembleClassifier.fit, cached": lambda: classifier.fit(known, labels),
        "EnsembleClassifier.predict": lambda: classifier.predict(paths),
        "DescriptorTransformer": lambda: bioensemble.DescriptorTransformer().fit_transform(paths),
        "load": lambda: bioensemble.Ensemble.load("model"),
        "export": lambda: model.export("model.zip"),
        "pickle, there and back": lambda: pickle.loads(pickle.dumps(model)),
        "predict": lambda: model.predict(paths),
        "predict, arrays": lambda: model.predict(arrays),
        "predict, an array at a time": lambda: list(map(model.predict, arrays)),
        "predict, one image": lambda: model.predict(one),
        "stream": lambda: list(model.stream(iter(arrays))),
        "predict_groups": lambda: model.predict_groups(paths, groups),
        "embed": lambda: model.embed(paths),
        "to_pandas": predictions.to_pandas,
        "evaluate": lambda: bioensemble.evaluate(model, "new.csv", "results"),
    }
    return {name: _second_time(call) for name, call in timed.items()}


def _second_time(call: Callable[[], object]) -> float:
    call()
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("interface", choices=["commands", "python"])
    parser.add_argument("--output", "-o", type=Path, required=True)
    parser.add_argument("--preset", default="fast")
    options = parser.parse_args()

    known, new = split_first_fold(options.table)
    folder, side = options.output.resolve(), Image.open(new[0]["path"]).width
    few = Inputs(folder / "few", evenly(known, FEW), evenly(new, FEW), side)
    many = Inputs(folder / "many", known, new, LARGE_SIDE)
    columns = []
    for inputs in (few, many):
        inputs.write()
        columns.append(
            (calls if options.interface == "python" else commands)(inputs, options.preset)
        )
    print(f"Seconds: {FEW} images; then {len(known)} to train on, {len(new)} to use, or one large")
    for name in columns[0]:
        print(f"{name:32}" + "".join(f"{column[name]:8.2f}" for column in columns))


if __name__ == "__main__":
    main()
