"""`predict`: files and folders in, a table of scores out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from ..inputs.unlabelled import Unlabelled, list_unlabelled
from ..models.ensemble import Ensemble
from ..models.manifest import MANIFEST, Manifest
from ..models.prediction import Prediction
from ..models.scores import require_scores_path, write_scores
from ..models.tally import Tally
from ..system.errors import ModelError, OutputError
from ..system.progress import SILENT, Progress
from ..system.workers import IMAGES_PER_TASK, open_workers
from .journal import Journal, keeping_journal


@dataclass
class _Scoring:
    """A model by its folder, which opens in whichever process scores."""

    folder: Path
    model_id: str
    device: str | None
    int8: bool | None = None

    @cached_property
    def _model(self) -> Ensemble:
        model = Ensemble.load(self.folder, device=self.device, int8=self.int8)
        if model.id != self.model_id:
            raise ModelError(f"{self.folder} has been replaced. Repeat the command.")
        return model

    def settle(self) -> tuple[str, str, bool]:
        """Describe how this process scores, and give the choices that make others do the same."""
        return self._model.setup, self._model.device, bool(self._model.int8)

    def __call__(self, paths: Sequence[Path]) -> Iterator[Prediction]:
        return self._model.stream(paths)


def score_files(
    model: Path,
    inputs: Sequence[Path],
    output: Path,
    *,
    groups: str | None = None,
    device: str | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = SILENT,
) -> tuple[int, int]:
    """Write a row per image. Return how many were scored, and how many got an error instead.

    With `groups`, a second table beside `output` gets a row per group.
    """
    manifest = Manifest.read(model)
    images = list_unlabelled(inputs, groups)
    if output.resolve() == inputs[0].resolve():
        raise OutputError(f"The scores would replace {output}. Name another file with -o.")
    require_scores_path(output)
    if images.groups is not None:
        require_scores_path(_groups_path(output), "group")

    shared = [model / MANIFEST, inputs[0]]
    with open_workers(scheduler, threads=threads, shared=shared, progress=progress) as workers:
        scoring = _Scoring(model, manifest.id, device)
        setup, scoring.device, scoring.int8 = workers.call(scoring.settle)
        scorer = f"Model {manifest.id}, on {setup}."
        for line in (scorer, *images.notes):
            progress.say(line)
        with keeping_journal(output, f"{version('bioensemble')} {scorer}") as journal:
            paths = journal.lacking(images.paths)
            if resumed := len(images.paths) - len(paths):
                progress.say(f"Images whose answers from an unfinished run still hold: {resumed}.")
            predictions = workers.stream(scoring, paths, batch=IMAGES_PER_TASK)
            journal.record(progress.track(predictions, total=len(paths), label="Scoring"))
            failed = _write(output, journal, images, manifest, progress)
    return len(images.paths) - failed, failed


def _write(
    output: Path, journal: Journal, images: Unlabelled, manifest: Manifest, progress: Progress
) -> int:
    if images.groups is None:
        return write_scores(output, journal.answers(images.paths), manifest.classes)
    tallies: defaultdict[str, Tally] = defaultdict(Tally)
    for prediction, group in zip(journal.answers(images.paths), images.groups, strict=True):
        tallies[group].add(prediction)
    answers = journal.answers(images.paths)
    failed = write_scores(output, answers, manifest.classes, group=images.groups)
    write_scores(
        _groups_path(output),
        (tally.conclude(group, manifest.review_below) for group, tally in tallies.items()),
        manifest.classes,
        "group",
        images=[tally.images for tally in tallies.values()],
        failed=[tally.failed for tally in tallies.values()],
        agreement=[tally.agreement for tally in tallies.values()],
    )
    progress.say(f"Groups scored: {len(tallies)}, in {_groups_path(output)}")
    return failed


def _groups_path(output: Path) -> Path:
    return output.with_stem(f"{output.stem}-groups")
