"""Tune, train and score on a GPU, and hold its answers to the CPU's.

    python benchmarks/gpu.py [TABLE] [--members A,B]

Without a table it makes its own images. Tuning is timed alone, from random weights, and needs only
torch. If ONNX Runtime has CUDA too, `train` runs on all folds but the first, from an empty cache,
and `predict` on that one. `--device cpu` tries the script without a GPU.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from harness import bioensemble, compare, errors, read_rows, scratch, write_rows, write_split
from PIL import Image
from scipy.ndimage import gaussian_filter

from bioensemble.inputs.datasets.dataset import Dataset
from bioensemble.models.runtime.session import scoring_device
from bioensemble.system.errors import DeviceError
from bioensemble.training.data.dataset import CheckedDataset, require_sound
from bioensemble.training.hardware import tuning_device, using_torch
from bioensemble.training.members.cnn.loop import fine_tune
from bioensemble.training.members.cnn.member import CnnMember
from bioensemble.training.members.cnn.tiles import TileDataset
from bioensemble.training.networks.topologies import create_network

CLASSES, FOLDS = 4, 5


def make_images(folder, count, side):
    """Write noise that is blurred a little more for each class, and a table of it."""
    random, rows = np.random.default_rng(0), []
    for number in range(count):
        label, path = number % CLASSES, folder / f"{number}.png"
        blur = 1 + 0.25 * label + random.normal(0, 0.05)
        field = gaussian_filter(random.normal(size=(side, side, 3)), (blur, blur, 0))
        Image.fromarray((128 + 35 * field / field.std()).clip(0, 255).astype(np.uint8)).save(path)
        rows.append({"path": path, "label": f"blur{label}", "fold": number % FOLDS})
    return write_rows(folder / "images.csv", rows, ("path", "label", "fold"))


def time_tuning(rows, topology, epochs, device):
    paths, labels = ([row[column] for row in rows] for column in ("path", "label"))
    images = CheckedDataset.of(require_sound(Dataset.of(paths, labels)))
    tiles = TileDataset.of(images, images.fit_preprocessing())
    channels = tiles.images[0].preprocessing.channels
    for count in (1, epochs):  # The first sets the libraries up.
        network = create_network(topology, classes=tiles.classes, in_chans=channels)
        start = time.perf_counter()
        fine_tune(network, CnnMember(topology=topology, epochs=count), tiles, device=device, seed=0)
    rate = epochs * tiles.tiles_per_epoch / (time.perf_counter() - start)
    peak = f", {torch.cuda.max_memory_allocated() / 1e9:.1f} GB" if device == "cuda" else ""
    print(f"tuning {topology}, {device}: {rate:.0f} tiles/s{peak}", flush=True)


def train_and_score(training, test, members, device):
    folder, new = training.parent, read_rows(test)
    model = folder / "model"
    usage = bioensemble("train", training, "-o", model, "--members", members, "--device", device)
    print(f"train on {len(read_rows(training))} images, {device}: {usage}", flush=True)
    reference = folder / "cpu-float32.csv"
    for where, bits in dict.fromkeys([("cpu", 32), (device, 32), (device, 16)]):
        scores = folder / f"{where}-float{bits}.csv"
        arguments = ["predict", model, test, "-o", scores, "--device", where]
        usage = bioensemble(*arguments, BIOENSEMBLE_INT8=False, BIOENSEMBLE_FLOAT16=bits == 16)
        rate, wrong = len(new) / usage.seconds, errors(scores, new)
        print(f"predict, {where}, float{bits} allowed: {rate:.1f} images/s, {wrong} errors")
        print(f"  against the first: {compare(scores, reference)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path, nargs="?")
    parser.add_argument("--count", type=int, default=2000, help="of the images that it makes")
    parser.add_argument("--side", type=int, default=224, help="of the images that it makes")
    parser.add_argument("--topology", default="resnet18", help="which is tuned alone")
    parser.add_argument("--epochs", type=int, default=5, help="of that tuning")
    parser.add_argument("--members", default="standard")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    with scratch() as folder:
        try:
            device = tuning_device(options.device)
            table = options.table or make_images(folder, options.count, options.side)
            training, test = write_split(table, folder)
            with using_torch():
                time_tuning(read_rows(training), options.topology, options.epochs, device)
            scoring_device(device)
        except DeviceError as error:
            parser.exit(message=f"Nothing more is measured. {error}\n")
        train_and_score(training, test, options.members, device)


if __name__ == "__main__":
    main()
