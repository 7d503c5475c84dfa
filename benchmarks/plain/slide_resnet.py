"""OpenSlide feeding one ResNet-18 in eager PyTorch, from a table of boxes to a CSV file.

Usage: python -m plain.slide_resnet SLIDE TABLE OUTPUT
"""

import csv
import sys
from pathlib import Path

import openslide

from .resnet import score


def main(path, table, output):
    slide = openslide.OpenSlide(path)

    def read(row):
        left, top, right, bottom = (int(row[name]) for name in ("xmin", "ymin", "xmax", "ymax"))
        return slide.read_region((left, top), 0, (right - left, bottom - top))

    rows = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    score(((row["object"], read(row)) for row in rows), output)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
