"""The presets' files. Naming them needs none of the libraries that members do."""

import tomllib
from pathlib import Path

PRESETS = {
    path.stem: path for path in sorted((Path(__file__).parents[1] / "presets").glob("*.toml"))
}


def describe_preset(name: str) -> str:
    return str(tomllib.loads(PRESETS[name].read_text("utf-8"))["description"])
