import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets. Tests that ask for it are skipped without one."""
    folder = os.environ.get("BIOENSEMBLE_TEST_DATA")
    if not folder:
        pytest.skip("BIOENSEMBLE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keep the tests out of the user's cache and off any GPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIOENSEMBLE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("BIOENSEMBLE_DEVICE", "cpu")
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BIOENSEMBLE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def textures():
    """Make (images, labels): noise blurred more for each class, so that texture tells them."""

    def make(counts, *, seed=0, side=48, channels=3):
        random = np.random.default_rng(seed)
        images, labels = [], []
        for index, (label, count) in enumerate(counts.items()):
            for _ in range(count):
                noise = random.normal(size=(side, side, channels))
                field = gaussian_filter(noise, (1.5 * index, 1.5 * index, 0))
                images.append((128 + 35 * field / field.std()).clip(0, 255).astype(np.uint8))
                labels.append(label)
        return images, labels

    return make


@pytest.fixture(scope="session")
def save_folders():
    """Write images as ROOT/LABEL/N.png."""

    def save(root, images, labels):
        for number, (image, label) in enumerate(zip(images, labels, strict=True)):
            (root / label).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(root / label / f"{number:03}.png")
        return root

    return save


@pytest.fixture(scope="session")
def folders(tmp_path_factory, textures, save_folders):
    """Unbalanced class folders to train on, and others to test on."""
    root = tmp_path_factory.mktemp("images")
    save_folders(root / "known", *textures({"fine": 20, "medium": 15, "rough": 7}))
    save_folders(root / "new", *textures({"fine": 7, "medium": 7, "rough": 7}, seed=1))
    return root


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, folders):
    """A model with every kind of member."""
    from bioensemble.training import train

    folder = tmp_path_factory.mktemp("trained") / "model"
    members = ["ltp", "col", "frozen:resnet18", "joint:resnet18+col", "resnet18:gem"]
    train(folders / "known", folder, members=members, epochs=6)
    return folder


@pytest.fixture
def listener():
    """A Progress that keeps what it is told, and the total of each bar."""
    from bioensemble.system.progress import Progress

    class Listener(Progress):
        def __init__(self):
            self.lines, self.bars = [], []

        def track(self, items, *, total, label):
            self.bars.append((label, total))
            yield from items

        def say(self, message):
            self.lines.append(message)

    return Listener()


@pytest.fixture
def run(capsys):
    """Run the command line in this process, giving its exit status and all that it printed."""
    from bioensemble.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def browser(tmp_path):
    """Headless Chromium, for the scoring page and the labelling page."""
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("Needs Chromium's driver")
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    class Browser(webdriver.Chrome):
        table = tmp_path / "scores.csv"

        def find(self, selector):
            return self.find_elements("css selector", selector)

        def until(self, test):
            WebDriverWait(self, 180, 0.1).until(lambda _: test())

        def press(self, *keys):
            webdriver.ActionChains(self).send_keys(*keys).perform()

        def download(self):
            self.table.unlink(missing_ok=True)
            self.find("#download")[0].send_keys(webdriver.Keys.ENTER)
            self.until(lambda: self.table.exists() and self.table.stat().st_size)
            return self.table.read_bytes()

    options = webdriver.ChromeOptions()
    for argument in ("headless", "no-sandbox", "no-proxy-server", "disable-dev-shm-usage"):
        options.add_argument(f"--{argument}")
    options.add_argument("--window-size=1200,1000")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with Browser(options, webdriver.ChromeService(driver)) as browser:
        yield browser
