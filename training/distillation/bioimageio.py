"""A student as a BioImage.IO package (https://bioimage.io), by version 0.5 of its model format."""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import yaml
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from ...inputs.images.limits import MIN_SIDE
from ...inputs.preprocessing.intensity import scale
from ...inputs.preprocessing.pixel_formats import EIGHT_BIT
from ...inputs.preprocessing.plan import Preprocessing
from ...models.ensemble import Ensemble
from ...models.extraction import extract
from ...models.files import write_zip
from ...models.manifest import Manifest
from ...models.prediction import DO_NOT_TRUST
from ...models.runtime.session import Graph
from ..graphs.agreement import require_agreement
from .one_graph import INPUT, MARKS, PROBABILITIES, marks_of, one_graph

_FORMAT = "0.5.12"
_WEIGHTS, _MANUAL = "model.onnx", "README.md"
_TOLERANCE = 0.01
"""The test image is rounded to 8 bits on its way through the model's own path."""
_BY_MARK = "So go by the mark `positive`, which is then above 0, and not by the likeliest class."


def write_package(model: Path, path: Path) -> None:
    """Write the zip file, once its graph is seen to answer as the model does in float."""
    manifest = Manifest.read(model)
    files = manifest.verify(model)
    weights, image = one_graph(manifest, files), _test_image(manifest.preprocessing)
    graph = Graph(weights)
    tensors = {INPUT: image} | {name: graph.run({INPUT: image}, name) for name in graph.outputs}
    expected = _probabilities(Ensemble(manifest, files, "cpu", int8=False), image)
    require_agreement(tensors[PROBABILITIES][0], expected, "the package", tolerance=_TOLERANCE)
    contents = {f"test_{name}.npy": _as_npy(values) for name, values in tensors.items()}
    contents |= {_WEIGHTS: weights, _MANUAL: _manual(manifest).encode()}
    description = yaml.safe_dump(_description(manifest, contents), sort_keys=False)
    write_zip({"rdf.yaml": description.encode(), **contents}, path)


def _test_image(plan: Preprocessing) -> NDArray[np.float32]:
    """Make blurred noise in the model's range, so that the package holds no training image."""
    side = round(plan.tiling.side / plan.tiling.scale)
    noise = np.random.default_rng(0).normal(size=(1, plan.channels, side + 9, side + 22))
    blurred = gaussian_filter(noise, 2, axes=(2, 3))
    levels = (128 + 40 * blurred / blurred.std()).clip(0, 255).round()
    low, high = np.array(plan.ranges or [(0, 255)]).T[:, :, None, None]
    return np.asarray(low + levels * (high - low) / 255, np.float32)


def _probabilities(model: Ensemble, image: NDArray[np.float32]) -> NDArray[np.float64]:
    plan, pixels = model.manifest.preprocessing, image[0].transpose(1, 2, 0)
    levels = (scale(pixels, plan.ranges) if plan.ranges else pixels).round().astype(np.uint8)
    plain = plan.model_copy(update={"depth": EIGHT_BIT, "ranges": ()})
    ((prediction,),) = map(model.conclude, extract([levels], plain, model.extractors))
    return np.array(list(prediction.probabilities.values()))


def _as_npy(values: NDArray[np.float32]) -> bytes:
    np.save(content := io.BytesIO(), values)
    return content.getvalue()


def _description(model: Manifest, contents: dict[str, bytes]) -> dict[str, Any]:
    plan = model.preprocessing

    def file(name: str) -> dict[str, str]:
        return {"source": name, "sha256": hashlib.sha256(contents[name]).hexdigest()}

    def tensor(name: str, meaning: str, channels: list[str], *more: object) -> dict[str, Any]:
        return {
            "id": name,
            "description": meaning,
            "axes": [{"type": "batch"}, {"type": "channel", "channel_names": channels}, *more],
            "data": {"type": "float32"},
            "test_tensor": file(f"test_{name}.npy"),
        }

    unit = {"unit": "micrometer", "scale": plan.pixel_size} if plan.pixel_size else {}
    sides = [{"type": "space", "id": a, "size": {"min": MIN_SIDE, "step": 1}, **unit} for a in "yx"]
    channels = list(plan.channel_names) or [f"channel{n + 1}" for n in range(plan.channels)]
    (opset,) = onnx.load_from_string(contents[_WEIGHTS]).opset_import
    return {
        "type": "model",
        "format_version": _FORMAT,
        "name": f"bioensemble {model.id}",
        "description": f"Gives a whole image one of {len(model.classes)} classes.",
        "documentation": file(_MANUAL),
        "tags": ["classification", "2d", "onnx", "bioensemble"],
        "inputs": [
            tensor(INPUT, f"A whole image, in its own {plan.depth} values", channels, *sides)
        ],
        "outputs": [
            tensor(PROBABILITIES, "The probability of each class", list(model.classes)),
            tensor(MARKS, "A value above 0 is a mark", marks_of(model)),
        ],
        "weights": {"onnx": file(_WEIGHTS) | {"opset_version": opset.version}},
    }


def _manual(model: Manifest) -> str:
    plan, held_out = model.preprocessing, model.training.held_out
    licences = [f"{name}: {own or 'not stated'}" for name, own in model.training.licences.items()]
    sizing = (
        f"It is resized whole, and should be at most {plan.tiling.whole_up_to} pixels a side."
        if plan.tiling.whole_up_to
        else "It is cut into tiles, so it must have the training images' magnification."
    )
    paragraphs = [
        f"# bioensemble {model.id}",
        f"Give one whole image, in its own values ({plan.summary()}). {sizing} Do not normalise "
        "it, and switch any tiling off: the graph does both.",
        f"`{PROBABILITIES}` has a value for each class. `{MARKS}` has `review`, above 0 if the "
        "model is unsure, and `novel`, above 0 if the image is unlike the training images. "
        f"{DO_NOT_TRUST} if it is novel. "
        "The graph does not check an image's depth, size or channel order.",
        *([f"{model.cutoff.describe()} {_BY_MARK}"] if model.cutoff else []),
        "## Validation",
        f"{held_out.measure} on {held_out.images:,} held-out images: {held_out.accuracy:.1%}.",
        *held_out.warnings,
        "Compare its answers with your own labels on some of your images before you rely on it.",
        "## Licences",
        f"It has learnt from these pretrained networks. {'; '.join(licences)}.",
    ]
    return "\n\n".join(paragraphs) + "\n"
