"""The picture that `explain` draws."""

import contextlib
import io
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL.Image import Image

from ..models.explanation import Explanation
from ..models.pictures import FAILED_COLOUR, class_colours, with_heat
from ..models.prediction import DO_NOT_TRUST, Prediction

_BLUE, _ORANGE = "#1f5f99", "#c2570c"
_CLASSES_SHOWN = 8
_LONGEST_NAME = 40


def draw(explanation: Explanation) -> bytes:
    """Give a PNG of the image, its heat map, the probabilities and each member's vote."""
    prediction, picture, heat = explanation.prediction, explanation.picture, explanation.heat
    rows = max(len(prediction.members), min(len(prediction.probabilities), _CLASSES_SHOWN))
    heights = [4.5, 0.7 + 0.26 * rows]
    with _names_as_text():
        figure = Figure(figsize=(10, sum(heights) + 0.5), layout="constrained")
        above, below = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
        figure.suptitle(_title(prediction), fontsize=14, fontweight="bold")
        plain, heated = above.subplots(1, 2)
        plain.imshow(picture)
        plain.set_title(_name(prediction), fontsize=10)
        if heat is None:
            heated.text(0.5, 0.5, "This model has no network,\nand so no map.", ha="center")
        else:
            heated.imshow(with_heat(picture, heat))
            heated.set_title("Where the networks see this class: bright is more", fontsize=10)
        for axes in (plain, heated):
            axes.set_axis_off()
        classes, members = below.subplots(1, 2)
        _draw_probabilities(classes, prediction)
        _draw_votes(members, prediction)
        return _png(figure)


def draw_objects(
    picture: Image, predictions: Sequence[Prediction], classes: Sequence[str]
) -> bytes:
    """Give a PNG of a field with its objects outlined, and each class's colour and count."""
    counts = Counter(prediction.label for prediction in predictions)
    keys = [
        Patch(color=colour, label=f"{counts[name]:,}  {_short(name)}")
        for name, colour in class_colours(classes).items()
        if counts[name] or len(classes) <= _CLASSES_SHOWN
    ]
    if counts[None]:
        keys.append(Patch(color=FAILED_COLOUR, label=f"{counts[None]:,}  could not be scored"))
    review = sum(p.review and not p.error for p in predictions)
    novel = sum(p.novel for p in predictions)
    flags = f"{review:,} to review  ·  {novel:,} novel" + f' ("{DO_NOT_TRUST}")' * bool(novel)
    with _names_as_text():
        height = max(10 * picture.height / max(picture.size) + 0.5, 4)
        figure = Figure(figsize=(13, height), layout="constrained")
        axes = figure.subplots()
        axes.imshow(picture)
        axes.set_title(f"{_name(predictions[0])}  ·  {flags}")
        axes.set_axis_off()
        figure.legend(handles=keys, loc="outside right upper", frameon=False)
        return _png(figure)


@contextlib.contextmanager
def _names_as_text() -> Iterator[None]:
    """A name with dollar signs stays text, and one in a script that the font lacks is drawn."""
    with mpl.rc_context({"text.parse_math": False}), warnings.catch_warnings(action="ignore"):
        yield


def _png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110, metadata={"Software": "bioensemble explain"})
    return content.getvalue()


def _name(prediction: Prediction) -> str:
    return ", ".join(map(_short, filter(None, [prediction.name, prediction.scene])))


def _title(prediction: Prediction) -> str:
    label = _short(str(prediction.label))
    if prediction.novel:
        return f"{DO_NOT_TRUST} ({label}): the image is unlike the training images"
    return f"{label}, {prediction.confidence:.1%}" + "  ·  unsure: review it" * prediction.review


def _draw_probabilities(axes: Axes, prediction: Prediction) -> None:
    ranked = sorted(prediction.probabilities.items(), key=lambda item: -item[1])[:_CLASSES_SHOWN]
    names, values = zip(*ranked, strict=True)
    bars = axes.barh(range(len(names)), values, color=_BLUE, tick_label=list(map(_short, names)))
    axes.bar_label(bars, fmt="{:.1%}", padding=3, fontsize=9)
    axes.set_xlim(0, 1.2)
    _tidy(axes, "Probabilities")


def _draw_votes(axes: Axes, prediction: Prediction) -> None:
    votes = prediction.votes
    colours = [_BLUE if vote == prediction.label else _ORANGE for vote in votes.values()]
    bars = axes.barh(range(len(votes)), 1, color=colours, tick_label=list(map(_short, votes)))
    axes.bar_label(bars, list(map(_short, votes.values())), label_type="center", color="white")
    agreeing = colours.count(_BLUE)
    _tidy(axes, f"Votes: {agreeing} of {len(votes)} members agree")


def _tidy(axes: Axes, title: str) -> None:
    axes.set_title(title, fontsize=10)
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)


def _short(name: str) -> str:
    text = name.encode(errors="replace").decode()
    return text if len(text) <= _LONGEST_NAME else "…" + text[1 - _LONGEST_NAME :]
