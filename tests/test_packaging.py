"""What is installed, or built into a bento, holds all that it needs."""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bioensemble.service.launch import SERVICE
from bioensemble.service.local import running_service
from bioensemble.service.packaging import copy_code

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
SETUPTOOLS = PYPROJECT["tool"]["setuptools"]
BENTOFILE = yaml.safe_load((ROOT / "bentofile.yaml").read_text())

# Imported inside functions that the service never calls.
NOT_FOR_SCORING = {"distributed", "openpyxl", "openslide", "pandas", "pyarrow", "shapely"}


def packages():
    """Map each package in the checkout to its folder."""
    named = {folder: name for name, folder in SETUPTOOLS["package-dir"].items()}
    found = {}
    for top in (path.parent for path in ROOT.glob("*/__init__.py")):
        for folder in (path.parent for path in top.rglob("__init__.py")):
            found[".".join([named[top.name], *folder.relative_to(top).parts])] = folder
    return found


def imports(module, path):
    """Give the dotted names that a file imports, inside its functions too."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not (node.module or "").startswith("bioensemble"), "A bento renames the package."
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((source, alias.name) for alias in node.names)


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements}


def test_pyproject_lists_every_package():
    assert set(SETUPTOOLS["packages"]) == set(packages())


def test_pyproject_lists_every_data_file():
    patterns, listed, present = SETUPTOOLS["package-data"], set(), set()
    for name, folder in packages().items():
        listed |= {*folder.glob("*.py")}
        listed |= {path for p in patterns["*"] + patterns.get(name, []) for path in folder.glob(p)}
        present |= {path for path in folder.rglob("[!.]*") if "__pycache__" not in path.parts}
    assert {path for path in present - listed if path.is_file()} == set()


def test_the_bento_has_each_module_and_requirement_that_scoring_imports(tmp_path):
    copy_code(tmp_path / "bioensemble")
    files = {
        ".".join(path.relative_to(tmp_path).with_suffix("").parts).removesuffix(".__init__"): path
        for path in tmp_path.rglob("*.py")
    }
    # Readers and descriptors may be imported by name, which no import statement shows.
    by_name = ("bioensemble.inputs.images", "bioensemble.features")
    waiting = {SERVICE.partition(":")[0], *(name for name in files if name.startswith(by_name))}
    seen, libraries = set(), set()
    while waiting:
        seen.add(module := waiting.pop())
        assert module in files
        needed = {module.rpartition(".")[0] or module}
        for source, name in imports(module, files[module]):
            if source.partition(".")[0] == "bioensemble":
                needed |= {source} | ({f"{source}.{name}"} & files.keys())
            else:
                libraries.add(source.partition(".")[0])
        waiting |= needed - seen

    implied = [r for r in metadata.requires("bentoml") if "extra ==" not in r]
    required = names([*BENTOFILE["python"]["packages"], "bentoml", *implied, "pydantic-core"])
    providers = metadata.packages_distributions()
    libraries -= sys.stdlib_module_names | NOT_FOR_SCORING
    assert {"numpy", "fastapi", "tifffile"} <= libraries
    assert {name for name in libraries if not names(providers[name]) & required} == set()


def test_the_bentofile_names_our_service_and_the_projects_own_versions():
    def versions(lines):
        return {(r.name, str(r.specifier)) for r in map(Requirement, lines)}

    project = PYPROJECT["project"]
    ours = versions([*project["dependencies"], *project["optional-dependencies"]["microscopy"]])
    assert BENTOFILE["service"] == SERVICE
    assert versions(BENTOFILE["python"]["packages"]) <= ours


@pytest.mark.heavy
def test_an_installed_wheel_runs_the_demo_and_builds_a_bento_that_serves(tmp_path, monkeypatch):
    def run(*command):
        return subprocess.check_output(command, text=True)

    # From a copy, since setuptools would put what an earlier build left into the wheel.
    clutter = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "bioensemble-demo")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=clutter)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("BENTOML_HOME", str(tmp_path / "bentoml"))
    monkeypatch.setenv("BENTOML_DO_NOT_TRACK", "true")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", source)
    shutil.rmtree(source)

    venv.create("venv", symlinks=os.name != "nt")
    places = sysconfig.get_paths("venv", {"base": str(tmp_path / "venv")})
    python, command = Path(places["scripts"], "python"), Path(places["scripts"], "bioensemble")
    (wheel,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # This lends our dependencies, but does not run the hook of the checkout's editable install.
    Path(places["purelib"], "lent.pth").write_text(sysconfig.get_path("purelib"))
    where = run(python, "-c", "import bioensemble.training as t; print(t.__file__)")
    assert where.startswith(places["purelib"])

    tile, label = re.search(r"POST \S+ with (.+): (\w+),", run(command, "demo", "demo")).groups()
    tag = re.search(r"Built (\S+)", run(command, "package", "demo/model", "--cpu"))[1]
    shutil.rmtree("demo/model")
    with running_service([python, "-m", "bentoml", "serve", tag]) as client:
        reply = client.post("/predict", files={"images": Path(tile).read_bytes()})
    assert reply.json()["predictions"][0]["label"] == label
