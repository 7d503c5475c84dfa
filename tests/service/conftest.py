import shutil

import pytest

from bioensemble.service.local import running_service, serve_command

KEY = "a-test-key"


@pytest.fixture(scope="session")
def served(model_folder, tmp_path_factory):
    """A copy of the model, which tests may retrain while it is served."""
    return shutil.copytree(model_folder, tmp_path_factory.mktemp("served") / "model")


@pytest.fixture(scope="session")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("log") / "service.log"


@pytest.fixture(scope="session")
def client(served, log):
    """A client that holds the key of a service on loopback."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIOENSEMBLE_API_KEY", KEY)
        with running_service(serve_command(served), log) as client:
            patch.undo()
            yield client


@pytest.fixture(scope="session")
def paths(folders):
    return sorted((folders / "new").rglob("*.png"))


@pytest.fixture(scope="session")
def post(client):
    def post(*paths, route="/predict"):
        return client.post(route, files=[("images", (p.name, p.read_bytes())) for p in paths])

    return post
