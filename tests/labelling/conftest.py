import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from starlette.testclient import TestClient

from bioensemble.inputs.datasets.hints import Hints
from bioensemble.labelling.options import Options
from bioensemble.labelling.routes import application
from bioensemble.labelling.session import Session

CHUNKS = {}
"""Of each set of images that has been prepared."""


class Page:
    """A session behind its API, and the calls that its page makes."""

    def __init__(self, images, table, *, prepared=False, hints=None, **options):
        options = options if "model" in options else {"members": "col"} | options
        hints = Hints(**hints or {})
        self.table = table
        self.session = Session(Options(images=(images,), output=table, hints=hints, **options))
        self.client = TestClient(application(self.session), base_url="http://localhost:3001")
        if prepared:
            key = *self.session.pool.ids, options.get("model")
            if key not in CHUNKS:
                CHUNKS[key] = list(self.session.preparation()())
            self.session.receive(CHUNKS[key])

    def get(self, route):
        return self.client.get(f"/api/{route}").raise_for_status().json()

    def post(self, route, **body):
        return self.client.post(f"/api/{route}", json=body)

    def batch(self, **wish):
        return self.post("batch", **wish).raise_for_status().json()

    def id_of(self, title):
        pool = self.session.pool
        return next(pool.ids[row] for row in range(len(pool)) if pool.title(row) == title)

    def say(self, title, **answer):
        return self.post("labels", changes=[{"id": self.id_of(title), **answer}])

    def answer(self, batch, truth):
        changes = [{"id": card["id"], "label": truth(card["title"])} for card in batch["cards"]]
        return self.post("labels", changes=changes).raise_for_status().json()

    def counts(self):
        return {own["name"]: own["count"] for own in self.get("state")["classes"]}

    def rows(self):
        return list(csv.DictReader(self.table.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def open_page(tmp_path):
    def open_page(images, table=tmp_path / "labels.csv", **options):
        return Page(Path(images), table, **options)

    return open_page


@pytest.fixture
def few(tmp_path, textures):
    """The unlabelled images a.png to h.png, in a folder beside the table."""
    (tmp_path / "images").mkdir()
    for name, image in zip("abcdefgh", textures({"": 8}, side=32)[0], strict=True):
        Image.fromarray(image).save(tmp_path / "images" / f"{name}.png")
    return tmp_path / "images"


@pytest.fixture(scope="session")
def paint():
    """Save a noisy image of about this colour."""

    def paint(path, colour):
        random = np.random.default_rng(list(path.name.encode()))
        pixels = random.normal(random.normal(colour, 6), 12, (32, 32, 3))
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)

    return paint


@pytest.fixture(scope="session")
def painted(tmp_path_factory, paint):
    """300 images such as red.17.png, of which few are blue."""
    root = tmp_path_factory.mktemp("painted")
    for channel, (name, count) in enumerate({"red": 180, "green": 105, "blue": 15}.items()):
        for number in range(count):
            paint(root / f"{name}.{number}.png", 90 + 80 * np.eye(3)[channel])
    return root
