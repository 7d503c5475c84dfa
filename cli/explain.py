"""The `explain` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..system.errors import DataError, ImageError, OutputError
from . import parameters as p
from .score import load_model
from .terminal import Bars, complain, say

if TYPE_CHECKING:
    from ..inputs.images.reader import Sample
    from ..models.ensemble import Ensemble
    from ..models.prediction import Prediction

_KIND = "picture from `explain`"
_NAMED = 5


@p.with_options(p.LAYOUT)
def explain(
    model: p.Model,
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE...", help="An image, its channels' files, or a table."),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The PNG file to write.")
    ],
    field: Annotated[
        str | None, typer.Option(metavar="NAME", help="Part of its file's name, among several.")
    ] = None,
    scene: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which one, in a file of several.")
    ] = None,
    device: p.Device = None,
    **layout: Any,
) -> None:
    """Draw where the model sees an image's class, or colour its objects or tiles by class.

    bioensemble explain my-model cell.png -o why.png
    bioensemble explain my-model fields --masks masks --field B02_s1 -o cells.png
    """
    from ..inputs.datasets.hints import Hints
    from ..inputs.datasets.unlabelled import list_unlabelled
    from ..system.ownership import publishing, require_ours

    if output.suffix.lower() != ".png":
        raise OutputError(f"The picture is a PNG, so name the file {output.stem}.png.")
    require_ours(output, _KIND)
    loaded = load_model(model, device)
    hints = loaded.manifest.suiting(Hints.of(layout))
    samples = _one_field(list_unlabelled(inputs, hints=hints).images, field, scene)
    draw = _draw_objects if any(sample.object for sample in samples) else _draw_image
    draw = _draw_slide if samples[0].tile else draw
    picture, summary = draw(loaded, samples)
    with publishing({output: _KIND}) as (draft,):
        draft.write_bytes(picture)
    say(f"{summary}. Wrote {output}")


def _draw_image(model: "Ensemble", samples: Sequence["Sample"]) -> tuple[bytes, str]:
    from ..models.explanation import explain
    from ..models.prediction import DO_NOT_TRUST
    from ..training.metrics.digits import Digits
    from .drawing import draw

    explanation = explain(model, samples[0])
    prediction = explanation.prediction
    summary = f"{prediction.label}, {Digits().percent(prediction.confidence)}"
    if prediction.novel:
        summary += f". {DO_NOT_TRUST}: the image is unlike the training images"
    return draw(explanation), summary


def _draw_objects(model: "Ensemble", samples: Sequence["Sample"]) -> tuple[bytes, str]:
    from ..models.overview import draw_field
    from .drawing import draw_objects

    predictions, counts = _score_parts(model, samples, "Objects")
    scored = next(s for s, each in zip(samples, predictions, strict=True) if not each.error)
    picture = draw_field(model.manifest, scored, predictions)
    return draw_objects(picture, predictions, model.classes), counts


def _draw_slide(model: "Ensemble", samples: Sequence["Sample"]) -> tuple[bytes, str]:
    from ..models.groups import conclude_group
    from ..models.slide_picture import draw_map

    predictions, counts = _score_parts(model, samples, "Tiles")
    deciding = conclude_group(model.manifest, "", predictions).deciding
    return draw_map(samples[0], predictions, model.classes, deciding), counts


def _score_parts(
    model: "Ensemble", samples: Sequence["Sample"], noun: str
) -> tuple[list["Prediction"], str]:
    """Also count each class."""
    predictions = list(Bars().track(model.stream(samples), total=len(samples), label="Scoring"))
    errors = [prediction.error for prediction in predictions if prediction.error]
    if len(errors) == len(predictions):
        raise ImageError(errors[0])
    if errors:
        complain(f"{noun} that could not be scored: {len(errors)}. The first: {errors[0]}")
    labels = [prediction.label for prediction in predictions]
    return predictions, ", ".join(f"{name}: {labels.count(name)}" for name in model.classes)


def _one_field(samples: Sequence["Sample"], field: str | None, scene: str | None) -> list["Sample"]:
    from ..models.columns import channel_files

    files = {sample.name: [sample.name, *channel_files(sample).values()] for sample in samples}
    names = [name for name, own in files.items() if any((field or "") in file for file in own)]
    exact = [name for name in names if field in (name, Path(name).name, Path(name).stem)]
    if len(names := exact or names) != 1:
        found = f"{len(names)} images" if names else f"no image with {field!r} in its name"
        raise DataError(
            f"`explain` draws one image, but found {found}. Choose one with --field and a part "
            f"of its name: {_some(names or list(files))}."
        )
    chosen = [sample for sample in samples if sample.name == names[0]]
    scenes = list(dict.fromkeys(sample.scene for sample in chosen if sample.scene is not None))
    if scene is not None and not scenes:
        raise DataError(f"{names[0]} is one image, with no scenes. Leave --scene out.")
    if (len(scenes) > 1 or scene is not None) and scene not in scenes:
        raise DataError(f"{names[0]} has the scenes {_some(scenes)}. Choose one with --scene.")
    return [sample for sample in chosen if scene in (None, sample.scene)]


def _some(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return ", ".join(map(repr, names[:_NAMED])) + rest
