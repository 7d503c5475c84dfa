"""One ResNet-18 in eager PyTorch, from files at their own size to a CSV file.

Usage: python resnet.py TABLE OUTPUT
"""

import csv
import itertools
import sys
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image

BATCH = 16  # The quickest of 4 to 64 on a CPU, as is the layout.


@torch.inference_mode()
def score(named_images, output):
    network = torchvision.models.resnet18(num_classes=8).eval()  # Weights do not change the time.
    network.to(memory_format=torch.channels_last)
    with output.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        while batch := list(itertools.islice(named_images, BATCH)):
            names, images = zip(*batch, strict=True)
            pixels = np.stack([image.convert("RGB") for image in images])
            tiles = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225
            probabilities = network(tiles).softmax(dim=1).tolist()
            writer.writerows([name, *row] for name, row in zip(names, probabilities, strict=True))


def main(table, output):
    paths = (row["path"] for row in csv.DictReader(table.read_text("utf-8").splitlines()))
    score(((path, Image.open(path)) for path in paths), output)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
