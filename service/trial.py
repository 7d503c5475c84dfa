"""Choosing the device in a process of its own.

Trying CUDA makes a context, which holds memory of the GPU until its process ends. The process that
starts the service lasts as long as the service does, and scores nothing.
"""

import os
import subprocess
import sys
from typing import cast

from ..models.runtime.session import scoring_device
from ..system.devices import Device
from ..system.errors import BioensembleError, DeviceError
from ..system.settings import settings


def workers_device(requested: str | None = None) -> Device:
    """Give the device that a worker would score on, or raise what it would fail with."""
    if (requested := requested or settings().device) == "cpu":
        return "cpu"
    trial = subprocess.run(
        [sys.executable, "-Pm", __name__, requested],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # A bento is not installed.
        stdout=subprocess.PIPE,
        text=True,
    )
    if trial.returncode:
        crash = f"Trying CUDA ended with status {trial.returncode}. Use --device cpu."
        raise DeviceError(trial.stdout.strip() or crash)
    return cast(Device, trial.stdout.split()[-1])


if __name__ == "__main__":
    try:
        print(scoring_device(sys.argv[1]))
    except BioensembleError as error:
        print(error)
        sys.exit(2)
