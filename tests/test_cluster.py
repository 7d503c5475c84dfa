"""A real scheduler, which cannot import bioensemble, and two worker processes, on loopback."""

import contextlib
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
import timm
from distributed import Client
from safetensors.torch import save_file

from bioensemble.models.batch import scoring as batch
from bioensemble.models.manifest import Manifest
from bioensemble.system import cluster
from bioensemble.system.errors import ClusterError, RecipeError
from bioensemble.system.progress import SILENT, Progress
from bioensemble.system.workers import open_workers
from bioensemble.training import train
from bioensemble.training.cache import entries as cache
from bioensemble.training.evaluation.crossval import crossval
from bioensemble.training.graphs import external
from bioensemble.training.members.cnn import loop
from bioensemble.training.members.svm import task as svm_task

DASK_WITHOUT_BIOENSEMBLE = """
import runpy, sys
sys.modules["bioensemble"] = None
runpy.run_module("dask", run_name="__main__")
"""


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """Give the scheduler's address and the workers, which start elsewhere with another cache."""
    folder = tmp_path_factory.mktemp("dask")
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", folder / "scheduler.json"]
    variables = os.environ | {"BIOENSEMBLE_CACHE": str(folder / "unused")}
    with contextlib.ExitStack() as stack:

        def start(*arguments, program=("-m", "dask")):
            command = [sys.executable, *program, *arguments, *common]
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=variables))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0", program=("-c", DASK_WITHOUT_BIOENSEMBLE))
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(scheduler_file=folder / "scheduler.json") as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, workers


@pytest.fixture
def spread(dask, folders, tmp_path, monkeypatch):
    """Run something here and then on the cluster, where this process may fit nothing."""
    monkeypatch.chdir(folders)

    def spread(work):
        monkeypatch.setenv("BIOENSEMBLE_CACHE", str(tmp_path / "local-cache"))
        work(tmp_path / "local", threads=1)
        monkeypatch.delenv("BIOENSEMBLE_CACHE")
        monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path / "default-cache")
        monkeypatch.delattr(svm_task, "fit_head")
        monkeypatch.delattr(loop, "fine_tune")
        work(tmp_path / "spread", threads=1, scheduler=dask[0])
        return tmp_path / "local", tmp_path / "spread"

    return spread


@pytest.mark.parametrize(
    "members",
    ["joint:lbp+col,hog", pytest.param("frozen:resnet18,resnet18", marks=pytest.mark.heavy)],
)
def test_training_gives_the_same_model(spread, members):
    options = {"members": members, "epochs": 4}
    local, remote = spread(lambda output, **where: train("known", output, **options, **where))
    assert (local / "manifest.json").read_bytes() == (remote / "manifest.json").read_bytes()
    assert len(Manifest.read(remote).members) == 2


@pytest.mark.heavy
def test_workers_find_the_weights_beside_a_large_graph(spread, tmp_path, monkeypatch):
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "w.safetensors")
    recipe = tmp_path / "r.toml"
    recipe.write_text('members = "frozen:test_resnet"\nweights = "w.safetensors"')
    monkeypatch.setattr(external, "LARGEST_GRAPH", 1000)
    local, remote = spread(lambda output, **where: train("known", output, recipe=recipe, **where))
    assert Manifest.read(local) == Manifest.read(remote)
    assert Manifest.read(remote).weights


def test_cross_validation_gives_the_same_scores(spread):
    options = {"members": "lbp,col", "folds": 3}
    local, remote = spread(lambda output, **where: crossval("known", output, **options, **where))
    assert (local / "scores.csv").read_bytes() == (remote / "scores.csv").read_bytes()


def test_a_worker_that_cannot_see_the_files_is_named(dask):
    with (
        open_workers(dask[0], threads=None, shared=[Path("gone")], progress=SILENT) as workers,
        pytest.raises(ClusterError, match="cannot see gone"),
    ):
        workers.call(os.getpid)


def test_an_address_without_a_scheduler_is_refused(run, folders, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECTING_SECONDS", 0.2)
    status, output = run("train", folders, "-o", tmp_path, "--scheduler", "tcp://127.0.0.1:0")
    assert (status, "Cannot reach a Dask scheduler" in output) == (2, True)
    with pytest.raises(RecipeError, match="does not go with"):
        train(folders, tmp_path, scheduler="tcp://127.0.0.1:0", time_limit=5)


def test_predicting_gives_the_same_table_though_a_worker_is_killed(
    dask, folders, tmp_path, monkeypatch
):
    class Killing(Progress):
        def track(self, items, *, total, label):
            yield next(items)
            dask[1][0].kill()
            yield from items

    monkeypatch.chdir(folders)
    monkeypatch.setattr(batch, "IMAGES_PER_TASK", 16)
    train("known", tmp_path / "model", members="lbp,let")
    (tmp_path / "broken.png").touch()
    inputs = [*[Path("new"), Path("known")] * 5, tmp_path / "broken.png"]
    runs = {"local.csv": {}, "spread.csv": {"scheduler": dask[0], "progress": Killing()}}
    for name, options in runs.items():
        assert batch.score_files(tmp_path / "model", inputs, tmp_path / name, **options) == (315, 1)
    assert dask[1][0].wait() != 0
    assert (tmp_path / "local.csv").read_bytes() == (tmp_path / "spread.csv").read_bytes()


def test_a_task_grows_rather_than_divide_a_field(dask):
    with open_workers(dask[0], threads=1, shared=[], progress=SILENT) as workers:
        pairs = workers.stream(itertools.pairwise, "aAabcCd", batch=2, together=str.lower)
        assert list(map("".join, pairs)) == ["aA", "Aa", "bc", "cC"]
