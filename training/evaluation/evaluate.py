"""`evaluate`: a saved model against labelled images."""

from collections.abc import Iterable
from pathlib import Path

from ...inputs.datasets.given import Data, Where
from ...inputs.datasets.hints import Hints
from ...models.ensemble import Ensemble
from ...system.calls import library_call
from ...system.progress import SILENT, Progress
from ..metrics.summary import Metrics
from .labelled_set import list_labelled, score_unseen
from .report.files import require_results_path, write_results
from .report.subject import Source


@library_call
def evaluate(
    model: Ensemble | Where,
    data: Data,
    output: Where,
    *,
    labels: Iterable[object] | None = None,
    groups: str | Iterable[object] | None = None,
    images: Where | None = None,
    path_column: str | None = None,
    label_column: str | None = None,
    channels: str | None = None,
    masks: Where | None = None,
    object_size: int | None = None,
    pixel_size: float | None = None,
    tiles: bool | None = None,
    tile_size: float | None = None,
    anonymous: bool = False,
    progress: Progress | None = None,
) -> Metrics:
    """Measure a model on labelled images that it has not seen, and write the results in `output`.

    It returns the figures of `metrics.json`. `train` describes the other parameters.

    Args:
        model: An open model, or its folder.
        output: The folder for the report and its tables.

    Example:
        >>> metrics = bioensemble.evaluate("my-model", "test-images", "results")
        >>> recalls = {name: result.recall for name, result in metrics.per_class.items()}
    """
    require_results_path(Path(output), data)
    model = model if isinstance(model, Ensemble) else Ensemble.load(model)
    dataset = list_labelled(model.manifest, data, labels, groups, Hints.of(locals()))
    scored = score_unseen(model, dataset, progress or SILENT, anonymous=anonymous)
    source = Source.of(data, dataset, "test")
    evaluation = scored.evaluation("evaluate", source, model, scored.metrics(model.manifest))
    return write_results(Path(output), evaluation, anonymous=anonymous)
