"""`predict`: files and folders in, a table of scores out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from ...inputs.datasets.hints import NO_HINTS, Hints
from ...inputs.datasets.tiles.cutting import slides_as_groups
from ...inputs.datasets.unlabelled import list_unlabelled
from ...inputs.images.fields import by_field, decoded_with
from ...inputs.images.reader import Sample
from ...system.errors import ModelError, OutputError
from ...system.progress import SILENT, Progress
from ...system.settings import settings
from ...system.threads import using_threads
from ...system.workers import IMAGES_PER_TASK, open_workers
from ..ensemble import Ensemble
from ..groups import with_bags
from ..manifest import Manifest
from ..prediction import Prediction
from .journal import keeping_journal
from .results import Results
from .totals import Totals, seldom_found


@dataclass
class _Scoring:
    """A model by its path, which opens in whichever process scores."""

    folder: Path
    model_id: str
    device: str | None
    stop_early: bool
    int8: bool | None = None

    @cached_property
    def _model(self) -> Ensemble:
        model = Ensemble.load(
            self.folder, device=self.device, int8=self.int8, stop_early=self.stop_early, lazy=True
        )
        if model.id != self.model_id:
            raise ModelError(f"{self.folder} has been replaced. Repeat the command.")
        return model

    def settle(self) -> tuple[str, str, bool]:
        """Describe how this process scores, and give the choices that make others do the same."""
        return self._model.runs_on, self._model.device, bool(self._model.int8)

    def __call__(self, samples: Sequence[Sample]) -> Iterator[Prediction]:
        # They are in the order of their fields.
        return self._model.stream(iter(samples), members=False)


def score_files(
    model: Path,
    inputs: Sequence[Path],
    output: Path,
    *,
    groups: str | None = None,
    hints: Hints = NO_HINTS,
    device: str | None = None,
    stop_early: bool | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> tuple[int, int]:
    """Write a row per sample. Return how many were scored, and how many got an error instead.

    With `groups`, a second table beside `output` gets a row per group.
    """
    manifest = Manifest.read(model)
    hints = manifest.suiting(hints).model_copy(update={"progress": progress})
    with using_threads(threads):
        listed = with_bags(list_unlabelled(inputs, groups, hints), manifest)
    listed = listed if groups else slides_as_groups(listed)
    results = Results(output, listed, manifest)
    samples = listed.images
    masks = {sample.object.mask for sample in samples if sample.object}
    needed = {file.resolve() for file in (inputs[0], *masks) if isinstance(file, Path)}
    if replaced := next((path for path in results.files if path.resolve() in needed), None):
        raise OutputError(f"The scores would replace {replaced}. Name another file with -o.")
    results.claim()
    noun = "Objects" if any(sample.object for sample in samples) else "Images"
    noun = "Tiles" if any(sample.tile for sample in samples) else noun

    shared = [model, inputs[0], *filter(None, [hints.images, hints.masks])]
    with open_workers(scheduler, threads=threads, shared=shared, progress=progress) as workers:
        stop_early = settings().stop_early if stop_early is None else stop_early
        scoring = _Scoring(model, manifest.id, device, stop_early)
        runs_on, scoring.device, scoring.int8 = workers.call(scoring.settle)
        scorer = f"Model {manifest.id}, on {runs_on}."
        for line in (scorer, *listed.notes):
            progress.say(line)
        with keeping_journal(results.table, f"{version('bioensemble')} {scorer}") as journal:
            due = journal.lacking(samples[row] for rows in by_field(samples) for row in rows)
            if resumed := len(samples) - len(due):
                progress.say(f"{noun} whose answers from an unfinished run still hold: {resumed}.")
            predictions = workers.stream(scoring, due, batch=IMAGES_PER_TASK, together=decoded_with)
            journal.record(due, progress.track(predictions, total=len(due), label="Scoring"))
            total, answers = results.write(journal)
    bags = Totals(answers) if manifest.bags and answers else None
    for line in (
        *results.describe(),
        f"{noun} scored: {total.images}, in {results.table}",
        *total.summarise(manifest.classes, manifest.training.held_out.false_alarms, bags),
        *seldom_found(manifest.training.held_out.per_class),
    ):
        progress.say(line)
    return total.images, total.failed
