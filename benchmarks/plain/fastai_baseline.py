"""What a fastai tutorial would train: ResNet-18 with `fine_tune(4)`.

Usage: python fastai_baseline.py TRAINING_TABLE TEST_TABLE OUTPUT

It writes the seconds that training took, and the errors on the test table, as JSON.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from fastai.vision import all as fv


def main(training, test, output):
    fv.set_seed(0)
    start = time.perf_counter()
    rows, tested = pd.read_csv(training), pd.read_csv(test)
    loaders = fv.DataBlock(
        blocks=(fv.ImageBlock, fv.CategoryBlock),
        get_x=fv.ColReader("path"),
        get_y=fv.ColReader("label"),
        splitter=fv.IndexSplitter([]),  # It trains on every row, and spends no time on validation.
        batch_tfms=fv.aug_transforms(flip_vert=True),
    ).dataloaders(rows, bs=32, num_workers=0)
    learner = fv.vision_learner(loaders, "resnet18.tv_in1k")
    with learner.no_bar():
        learner.fine_tune(4)
        seconds = time.perf_counter() - start
        probabilities, _ = learner.get_preds(dl=loaders.test_dl(tested))
    labels = [loaders.vocab[number] for number in probabilities.argmax(dim=1).tolist()]
    output.write_text(json.dumps({"seconds": seconds, "errors": int(sum(labels != tested.label))}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
