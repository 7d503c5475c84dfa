import csv
from pathlib import Path

import pytest
from PIL import Image
from starlette.testclient import TestClient

from bioensemble.inputs.datasets.hints import Hints
from bioensemble.labelling.options import Options
from bioensemble.labelling.routes import application
from bioensemble.labelling.session import Session


class Page:
    """A session behind its API, and the calls that its page makes."""

    def __init__(self, images, table, *, prepared=False, hints=None, **options):
        options = options if "model" in options else {"members": "col"} | options
        hints = Hints(**hints or {})
        self.table = table
        self.session = Session(Options(images=(images,), output=table, hints=hints, **options))
        self.client = TestClient(application(self.session), base_url="http://localhost:3001")
        if prepared:
            self.session.receive(self.session.preparation()())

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
