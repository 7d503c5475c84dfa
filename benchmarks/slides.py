"""Areas and speed on whole slides that are laid out of the colorectal tiles and glass.

    python benchmarks/slides.py DATA/colorectal.csv FOLDER [train] [areas] [speed] [--preset fast]

`train` learns from four annotated slides, made of all folds but the first. `areas` scores three
slides made of the first fold, also at twice the resolution. `speed` times `predict` on a vast
slide, on its tiles as JPEG files, and beside OpenSlide feeding one eager ResNet-18, which is told
where the tissue is. Slides, the model and the areas that FOLDER has already are used again.
"""

import argparse
import csv
import sys
from pathlib import Path

import openslide
from harness import PLAIN, bioensemble, measure, read_rows, scratch, split_first_fold
from mosaics import Mosaic

TRAINING_SLIDES, TEST_SLIDES = 4, 3
CELLS = 875
"""Of tissue on each of those slides: a quarter of the training tiles, or all the test tiles."""
PARTS = ("train", "areas", "speed")


def written(path, mosaic, zoom=1):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        mosaic.write_slide(path, zoom)
    return path


def train(known, folder, preset):
    for number in range(TRAINING_SLIDES):
        mosaic = Mosaic(known[number::TRAINING_SLIDES], CELLS, seed=number)
        slide = written(folder / "known" / f"slide{number + 1}.svs", mosaic)
        mosaic.write_annotations(slide.with_suffix(".geojson"))
    usage = bioensemble("train", folder / "known", "-o", folder / "model", "--preset", preset)
    print(f"Trained in {usage.cpu_seconds:.0f} CPU s, {usage.gigabytes:.2f} GB\n")


def areas(new, folder):
    mosaics = [Mosaic(new, CELLS, seed=100 + number) for number in range(TEST_SLIDES)]
    found = []
    for zoom in (1, 2):
        slides, output = folder / f"new-{zoom}x", folder / f"areas-{zoom}x.csv"
        for number, mosaic in enumerate(mosaics):
            written(slides / f"slide{number + 1}.svs", mosaic, zoom)
        if not output.exists():
            bioensemble("predict", folder / "model", slides, "-o", output)
        groups = output.with_stem(f"{output.stem}-groups").read_text("utf-8-sig")
        found.append(list(csv.DictReader(groups.splitlines())))
    print("In % of the true tissue:\n")
    print("| Slide | Tissue | Unsure | Novel | Worst class's error | Worst change at 2x |")
    print("|---|---|---|---|---|---|")
    for number, (mosaic, once, twice) in enumerate(zip(mosaics, *found, strict=True), start=1):
        truth = mosaic.areas()
        errors = [float(once[f"area_{name}"]) - area for name, area in truth.items()]
        changes = [float(twice[f"area_{name}"]) - float(once[f"area_{name}"]) for name in truth]
        figures = [float(once[f"{name}_area"]) for name in ("tissue", "unsure", "novel")]
        figures += [max(map(abs, each)) for each in (errors, changes)]
        cells = (f"{100 * figure / sum(truth.values()):.1f}" for figure in figures)
        print("|", " | ".join([str(number), *cells]), "|", flush=True)


def cut_to_files(slide, tiles, folder):
    if not folder.exists():
        draft = folder.with_suffix(".part")
        draft.mkdir(exist_ok=True)
        with openslide.OpenSlide(slide) as opened:
            for number, row in enumerate(tiles):
                left, top, right = (int(row[name]) for name in ("xmin", "ymin", "xmax"))
                tile = opened.read_region((left, top), 0, (right - left,) * 2)
                tile.convert("RGB").save(draft / f"{number:06}.jpg", quality=95)
        draft.replace(folder)
    return folder


def speed(new, folder, side, cells):
    slide = written(folder / f"vast-{side}-{cells}.svs", Mosaic(new, cells, seed=200, side=side))
    with scratch() as results:

        def ours(source, name):
            output = results / f"{name}.csv"
            return bioensemble("predict", folder / "model", source, "-o", output, "--device", "cpu")

        usages = {"The slide": ours(slide, "slide")}
        tiles = read_rows(results / "slide.csv")
        files = cut_to_files(slide, tiles, folder / f"{slide.stem}-tiles")
        usages["Its tiles as files"] = ours(files, "files")
        rival = [sys.executable, "-m", "plain.slide_resnet", slide, results / "slide.csv"]
        usages["OpenSlide and ResNet-18"] = measure(
            *rival, results / "rival.csv", PYTHONPATH=PLAIN.parent
        )
    print(f"\n{len(tiles):,} tiles with tissue, on a slide of {side:,} pixels a side:\n")
    print("| | Tiles a second | Tiles a CPU second | GB |\n|---|---|---|---|")
    for title, usage in usages.items():
        rates = (f"{len(tiles) / seconds:.1f}" for seconds in (usage.seconds, usage.cpu_seconds))
        print("|", " | ".join([title, *rates, f"{usage.gigabytes:.2f}"]), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Of {PARTS}. Default: all.")
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--side", type=int, default=40_000, help="Of the vast slide, in pixels.")
    parser.add_argument("--cells", type=int, default=5575, help="Its tissue, in colorectal tiles.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part {min(unknown)}.")
    (known, new), parts = split_first_fold(options.table), options.parts or PARTS
    folder = options.folder.absolute()

    if not (folder / "model").exists():
        train(known, folder, options.preset)
    if "areas" in parts:
        areas(new, folder)
    if "speed" in parts:
        speed(new, folder, options.side, options.cells)


if __name__ == "__main__":
    main()
