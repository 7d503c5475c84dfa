"""The files that one run of `predict` writes, which belong together."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...inputs.datasets.dataset import Dataset
from ...inputs.datasets.tiles.cutting import BY_SLIDE
from ...inputs.images.fields import by_field
from ...system.ownership import is_recorded, publishing, recorded_in, require_all_ours
from ..file_names import name_files
from ..groups import conclude_group, with_deciding_tiles
from ..manifest import Manifest
from ..prediction import Prediction, about_each
from . import geojson
from .formats import writer_for
from .journal import Journal
from .plate_map import draft_plate_map
from .slide_files import SlideFiles
from .tables import GROUP_SCORES, SCORES, draft_scores
from .totals import Totals
from .wells import find_wells

_PLATE_MAP = "plate map"
_OF_GROUPS = ("images", "failed")


class Results:
    """Named and claimed before any work, and written from the journal after it."""

    def __init__(self, output: Path, samples: Dataset, manifest: Manifest) -> None:
        self._samples, self._manifest = samples, manifest
        for_qupath = output.suffix.lower() == geojson.SUFFIX
        self.table = output.with_name(f"{output.stem}-scores.csv") if for_qupath else output
        writer_for(self.table)
        self._group_table = self.table.with_stem(f"{self.table.stem}-groups")
        self._map = self.table.with_name(f"{self.table.stem}-plates.svg")

        first_rows = {group: row for row, group in enumerate(samples.groups or ())}
        self._groups = list(first_rows)
        self._parts = {
            name: [cells[row] for row in first_rows.values()]
            for name, cells in samples.group_columns.items()
        }
        self._wells = find_wells(self._groups, self._parts) if self._groups else None

        self.files = {self.table: SCORES}
        """With their kinds. Those of an earlier run that would go stale are here to be removed."""
        if self._groups or is_recorded(self._group_table, GROUP_SCORES):
            self.files[self._group_table] = GROUP_SCORES
        if self._wells or is_recorded(self._map, _PLATE_MAP):
            self.files[self._map] = _PLATE_MAP
        self._fields, images = {}, samples.images
        if for_qupath:
            geojson.require_parts(output, images)
            fields = [r for r in by_field(images) if images[r[0]].object and not images[r[0]].tile]
            alone = len(fields) == len({(image.name, image.scene) for image in images}) == 1
            folder, firsts = geojson.folder_for(output), [images[rows[0]] for rows in fields]
            named = [output] if alone else name_files(folder, firsts, geojson.SUFFIX)
            self._fields = dict(zip(named, fields, strict=True))
            earlier = recorded_in(folder, geojson.DETECTIONS)
            earlier += [output] if is_recorded(output, geojson.DETECTIONS) else []
            self.files |= dict.fromkeys([*named, *earlier], geojson.DETECTIONS)
        self._slides = SlideFiles(output, images)
        self.files |= self._slides.files

    def claim(self) -> None:
        require_all_ours(self.files, "name another file with -o")

    def write(self, journal: Journal) -> tuple[Totals, list[Prediction]]:
        """Put every file in place, and give the run's totals and the groups' answers."""
        with publishing(self.files) as written:
            drafts = dict(zip(self.files, written, strict=True))
            total, by_group = self._draft_table(drafts[self.table], journal)
            found = self._conclude(journal, by_group) if by_group else []
            if found:
                self._draft_groups(drafts, by_group, found)
            deciding = [tile for answer in found for tile in answer.deciding]
            self._slides.draft(drafts, journal, self._manifest.classes, deciding)
            for path, rows in self._fields.items():
                answers = (journal.answer(self._samples.images[row]) for row in rows)
                geojson.draft_detections(drafts[path], answers, self._manifest.classes)
        return total, found

    def describe(self) -> Iterator[str]:
        """Say what was written besides the table."""
        if self._groups:
            yield f"Groups scored: {len(self._groups)}, in {self._group_table}"
        elif self._group_table.exists():
            yield f"{self._group_table} is not from this run, and is left alone."
        if self._wells:
            yield f"Plate map of each class's share: {self._map}"
        if files := list(self._fields):
            others = f", and beside it a file for each of the other {len(files) - 1} fields"
            yield f"Detections for QuPath: {files[0]}{others if files[1:] else ''}"
        yield from self._slides.describe()

    def _draft_table(self, draft: Path, journal: Journal) -> tuple[Totals, dict[str, Totals]]:
        images, groups, columns = self._samples.images, self._samples.groups, self._samples.columns
        total, by_group = Totals(), defaultdict[str, Totals](Totals)

        def counted() -> Iterator[Prediction]:
            answers = about_each(map(journal.answer, images), images, columns)
            for row, prediction in enumerate(answers):
                total.add(prediction)
                if groups:
                    by_group[groups[row]].add(prediction)
                yield prediction

        further: dict[str, Any] = {"group": groups} if groups else {}
        draft_scores(
            draft,
            counted(),
            self._manifest.classes,
            "path",
            preview=about_each((Prediction("") for _ in images), images, columns),
            **further,
        )
        return total, by_group

    def _conclude(self, journal: Journal, by_group: Mapping[str, Totals]) -> list[Prediction]:
        """Answer for each group. A rule for bags needs all its tiles, one group's at a time."""
        model = self._manifest
        if model.bags is None:
            return [by_group[g].conclude(g, model.review_below, model.cutoff) for g in self._groups]
        tiles = defaultdict(list)
        for group, sample in zip(self._samples.groups or (), self._samples.images, strict=True):
            tiles[group].append(sample)
        return [
            conclude_group(model, group, [journal.answer(tile).about(tile) for tile in own])
            for group, own in tiles.items()
        ]

    def _draft_groups(
        self, drafts: Mapping[Path, Path], by_group: Mapping[str, Totals], found: list[Prediction]
    ) -> None:
        classes, totals = self._manifest.classes, [by_group[group] for group in self._groups]
        counts = {name: [each.count(name) for each in totals] for name in classes}
        parts = self._parts if len(self._parts) > 1 else {}
        answers = (
            with_deciding_tiles(
                replace(answer, columns={n: cells[row] for n, cells in parts.items()})
            )
            for row, answer in enumerate(found)
        )
        further: dict[str, Any] = {n: [getattr(each, n) for each in totals] for n in _OF_GROUPS}
        if not self._manifest.bags:  # Few tiles need show a bag's label.
            further["agreement"] = list(map(Totals.agreement, totals, found))
        if self._samples.grouping == BY_SLIDE or any(each.areas.tissue for each in totals):
            for each in totals:
                known = each.areas.tissue or not (each.images or each.failed)
                for name, area in each.areas.cells(classes).items():
                    further.setdefault(name, []).append(area if known else None)
        draft = drafts[self._group_table]
        draft_scores(draft, answers, classes, "group", counts=counts, **further)
        if self._wells:
            draft_plate_map(drafts[self._map], self._wells, counts)
