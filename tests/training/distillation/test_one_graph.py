"""The single graph prepares an image as the scoring path does."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from bioensemble.inputs.preprocessing.plan import Preprocessing
from bioensemble.inputs.preprocessing.tiling import Tiling
from bioensemble.models.cutoff import Cutoff
from bioensemble.models.prediction import Prediction
from bioensemble.models.runtime.session import Graph
from bioensemble.training.distillation.one_graph import INPUT, _Graph

WHOLE = Tiling(side=96, scale=1, whole_up_to=400)
PADDED = WHOLE.model_copy(update={"padded": True})
FIELDS = Tiling(side=32, scale=0.5, whole_up_to=0)


def versions(content):
    model = onnx.load_from_string(content)
    return model.opset_import[0].version, model.ir_version


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize(
    ("tiling", "shape"),
    [
        (WHOLE, (150, 131)),
        (WHOLE, (96, 96)),
        (WHOLE, (20, 28)),
        (PADDED, (41, 120)),
        (PADDED, (90, 24)),
        (FIELDS, (150, 201)),
        (FIELDS, (128, 64)),
        (FIELDS, (50, 170)),
    ],
)
def test_its_tiles_are_those_of_preprocessing(tiling, shape, deep):
    scaling = {"depth": "16-bit", "ranges": ((100, 3000), (0, 3500))} if deep else {}
    plan = Preprocessing(channels=2, tiling=tiling, **scaling)
    top, dtype = (4000, np.uint16) if deep else (256, np.uint8)
    images = np.random.default_rng(0).integers(top, size=(2, *shape, 2), dtype=dtype)
    expected = np.concatenate([tiling.tiles(plan.load(image)) for image in images])

    graph = _Graph({})
    rows = graph.apply("Flatten", graph.tiles(INPUT, plan))
    content = graph.finish(2, {"tiles": (rows, expected[0].size)})
    assert versions(content) == (17, 8)
    found = Graph(content).run({INPUT: images.transpose(0, 3, 1, 2).astype(np.float32)})
    assert_allclose(found.reshape(expected.shape), expected, atol=0.02)


@pytest.mark.parametrize("threshold", [0.1, 0.8])
def test_it_decides_by_a_cutoff_as_a_model_does(threshold):
    aim = {"positive": ("a", "c"), "measure": "sensitivity", "target": 0.9}
    cutoff, classes = Cutoff(**aim, threshold=threshold, cases=10), "abcd"
    rows = np.random.default_rng(0).dirichlet([1] * 4, 200).astype(np.float32)
    plain = (Prediction.of("", classes, row, {}, review=False, novel=False) for row in rows)
    expected = [[p.label in "ac", p.review] for p in map(cutoff.decide, plain)]

    graph = _Graph({})
    marks = graph.decided(graph.apply("Flatten", INPUT), np.isin([*classes], ["a", "c"]), threshold)
    content = graph.finish(4, {"marks": (graph.apply("Concat", *marks, axis=1), 2)})
    assert (Graph(content).run({INPUT: rows[..., None, None]}) > 0).tolist() == expected


@pytest.mark.parametrize(("operator", "more"), [("Gelu", []), ("Pad", [[0, 0], None, [1]])])
def test_what_an_old_opset_lacks_keeps_the_new_one(operator, more):
    graph = _Graph({})
    inputs = ["" if value is None else graph.whole(value) for value in more]
    value = graph.apply(operator, graph.apply("Flatten", INPUT), *inputs)
    assert versions(graph.finish(1, {"value": (value, 1)})) == (20, 10)
