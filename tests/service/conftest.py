import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from bioensemble.service.local import running_service, serve_command

KEY = "a-test-key"


class Browser(webdriver.Chrome):
    def __init__(self, downloads):
        options = webdriver.ChromeOptions()
        for argument in ("headless", "no-sandbox", "no-proxy-server", "disable-dev-shm-usage"):
            options.add_argument(f"--{argument}")
        options.add_argument("--window-size=1200,1000")
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        super().__init__(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.table = downloads / "scores.csv"

    def find(self, selector):
        return self.find_elements("css selector", selector)

    def until(self, test):
        WebDriverWait(self, 60, 0.1).until(lambda _: test())

    def press(self, *keys):
        webdriver.ActionChains(self).send_keys(*keys).perform()

    def download(self):
        self.table.unlink(missing_ok=True)
        self.find("#download")[0].send_keys(webdriver.Keys.ENTER)
        self.until(lambda: self.table.exists() and self.table.stat().st_size)
        return self.table.read_bytes()


@pytest.fixture
def browser(tmp_path):
    if not shutil.which("chromedriver"):
        pytest.skip("Needs Chromium's driver")
    with Browser(tmp_path) as browser:
        yield browser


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
