import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from bioensemble.models import Ensemble

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", ["format-2/rgb", "format-2/ome"])
def test_a_released_model_opens_and_answers_the_same(name):
    expected = json.loads((RELEASED / name / "expected.json").read_text())
    model = Ensemble.load(RELEASED / name / "model")
    assert model.id == expected["id"]
    found = {Path(p.name).name: p for p in model.predict(RELEASED / name / "images")}
    assert found.keys() == expected["answers"].keys()
    for image, answer in expected["answers"].items():
        assert found[image].probabilities == pytest.approx(answer.pop("probabilities"), abs=1e-4)
        assert {field: getattr(found[image], field) for field in answer} == answer


def test_a_released_model_marks_what_it_knows_to_be_outside_its_training_set():
    folder = RELEASED / "format-2/rgb"
    preprocessing = Ensemble.load(folder / "model").manifest.preprocessing
    tile = np.asarray(Image.open(folder / "images/fine.png"))
    images = [tile, np.tile(tile, (3, 3, 1)), tile[..., 0]]
    assert [preprocessing.prepare(image).unusual for image in images] == [False, True, True]


def test_scoring_a_file_waits_for_no_part_of_scipy(tmp_path):
    """Importing one takes a fifth of the whole command. The first run may have to compile."""
    script = """
import sys
from pathlib import Path
from bioensemble.cli.score import predict
predict(Path(sys.argv[1]), [Path(sys.argv[2])], Path("scores.csv"))
print([n for n in ("special", "ndimage", "linalg", "sparse") if f"scipy.{n}" in sys.modules])
"""
    model, image = (RELEASED / "format-2/rgb" / name for name in ("model", "images/fine.png"))
    Ensemble.load(model).predict(image)
    command = [sys.executable, "-c", script, model, image]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[-1] == "[]"
