"""The single graph prepares an image as the scoring path does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bioensemble.inputs.preprocessing.plan import Preprocessing
from bioensemble.inputs.preprocessing.tiling import Tiling
from bioensemble.models.runtime.session import Graph
from bioensemble.training.distillation.one_graph import INPUT, _Graph

WHOLE = Tiling(side=96, scale=1, whole_up_to=400)
PADDED = WHOLE.model_copy(update={"padded": True})
FIELDS = Tiling(side=32, scale=0.5, whole_up_to=0)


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
    session = Graph(graph.finish(2, {"tiles": (rows, expected[0].size)}))
    found = session.run({INPUT: images.transpose(0, 3, 1, 2).astype(np.float32)})
    assert_allclose(found.reshape(expected.shape), expected, atol=0.02)
