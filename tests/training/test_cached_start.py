import subprocess
import sys

import pytest

from bioensemble import train

AGAIN = """
import sys, bioensemble
model = bioensemble.train(sys.argv[1], "again", members="frozen:resnet18", report="report")
print(model.id, *{"torch", "timm", "matplotlib", "onnx_ir"} & sys.modules.keys())
"""


@pytest.mark.heavy
def test_a_cached_training_of_a_frozen_network_loads_no_slow_library(folders, tmp_path):
    model = train(folders / "known", tmp_path / "model", members="frozen:resnet18")
    command = [sys.executable, "-c", AGAIN, folders / "known"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == [model.id]
