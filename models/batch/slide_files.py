"""What `predict` writes for each slide: a picture of its map and, if asked, its regions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...inputs.images.fields import by_field
from ...inputs.images.reader import Sample
from ...inputs.slides import REGIONS, needing_extra
from ...system.errors import ImageError
from ...system.ownership import is_recorded, recorded_in
from ..file_names import name_files
from ..prediction import Prediction
from ..slide_picture import draw_map
from .geojson import SUFFIX, folder_for
from .journal import Journal

_PICTURE = "picture of a slide's map"


class SlideFiles:
    """A run's one slide has them beside the table, and several have them in folders."""

    def __init__(self, output: Path, samples: Sequence[Sample]) -> None:
        self._slides = [
            [samples[row] for row in rows] for rows in by_field(samples) if samples[rows[0]].tile
        ]
        for_qupath = output.suffix.lower() == SUFFIX
        picture = output.with_name(f"{output.stem}{'' if for_qupath else '-map'}.png")
        places = {_PICTURE: (picture, output.with_name(f"{output.stem}-maps"))}
        places |= {REGIONS: (output, folder_for(output))} if for_qupath else {}
        firsts = [tiles[0] for tiles in self._slides]
        alone = len(firsts) == len({(sample.name, sample.scene) for sample in samples}) == 1
        self._named = {
            kind: [file] if alone else name_files(folder, firsts, file.suffix)
            for kind, (file, folder) in places.items()
        }
        self.files: dict[Path, str] = {}
        """With their kinds. Those of an earlier run are here to be removed."""
        for kind, (file, folder) in places.items():
            earlier = [*recorded_in(folder, kind), *[file] * is_recorded(file, kind)]
            self.files |= dict.fromkeys([*self._named[kind], *earlier], kind)
        self._undrawn: list[str] = []
        if for_qupath and firsts:
            with needing_extra("Regions for QuPath need"):
                import shapely  # noqa: F401

    def draft(
        self,
        drafts: Mapping[Path, Path],
        journal: Journal,
        classes: Sequence[str],
        deciding: Sequence[Prediction],
    ) -> None:
        for number, tiles in enumerate(self._slides):
            answers = list(map(journal.answer, tiles))
            try:
                picture = draw_map(tiles[0], answers, classes, deciding)
                drafts[self._named[_PICTURE][number]].write_bytes(picture)
            except ImageError as error:  # It must not cost the scores.
                self._undrawn.append(f"A picture could not be drawn: {error}")
            if REGIONS in self._named:
                from .regions import draft_regions

                own = [d for d in deciding if (d.name, d.scene) == (tiles[0].name, tiles[0].scene)]
                draft_regions(drafts[self._named[REGIONS][number]], answers, classes, own)

    def describe(self) -> Iterator[str]:
        others = f", and beside it one for each of the other {len(self._slides) - 1} slides"
        for kind, files in self._named.items():
            if files:
                what = "Regions for QuPath" if kind == REGIONS else "Picture of the map"
                yield f"{what}: {files[0]}{others if files[1:] else ''}"
        yield from self._undrawn
