"""Who is admitted, and what is served."""

import io
import re
import socket

import numpy as np
import pytest
import tifffile
from PIL import Image

from bioensemble.labelling import routes


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost:3001", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.example:3001"}, 403),
        ({"Origin": "http://localhost:8888"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"X-Table": "another"}, 409),
    ],
)
def test_only_the_page_itself_reads_or_changes_anything(open_page, few, headers, status):
    page = open_page(few)
    labels = {"changes": [{"id": page.id_of("a.png"), "label": "x"}]}
    replies = [
        page.client.get("/api/state", headers=headers),
        page.client.get(f"/api/thumbnails/{page.id_of('a.png')}", headers=headers),
        page.client.post("/api/labels", json=labels, headers=headers),
    ]
    assert [reply.status_code for reply in replies] == [status] * 3
    assert {reply.headers["cross-origin-resource-policy"] for reply in replies} == {"same-origin"}
    assert page.table.exists() == (status == 200)


def test_nothing_is_served_but_the_page_and_the_named_images(open_page, few):
    client = open_page(few / "a.png").client
    for path in ("/api/thumbnails/b.png", "/api/pictures/0", "/..%2Froutes.py", "/docs"):
        assert client.get(path).status_code in (400, 404)
    assert client.post("/api/classes", content='{"new": "x"}').status_code == 415
    assert client.post("/api/classes", json={"new": "x" * 5_000_000}).status_code == 413
    assert "kind" in client.post("/api/batch", json={"kind": "best"}).json()["detail"]
    assert client.get("/").headers["content-security-policy"].startswith("default-src 'self';")
    for file in routes._PAGE.iterdir():
        text = client.get(f"/{file.name}").raise_for_status().text
        assert not re.search(r"innerHTML|https?://(?!www\.w3\.org)", text)


def test_the_larger_view_shows_a_channel_alone_with_its_contrast(open_page, tmp_path):
    pixels = np.zeros((2, 32, 32), np.uint8)
    pixels[0], pixels[1, :, 16:] = 200, 20
    tifffile.imwrite(
        tmp_path / "a.ome.tif",
        pixels,
        metadata={"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}},
    )
    page = open_page(tmp_path / "a.ome.tif")
    assert page.get("state")["channels"] == ["DAPI", "GFP"]
    reply = page.client.get(f"/api/pictures/{page.id_of('a.ome.tif')}?channel=1&white=40")
    picture = np.asarray(Image.open(io.BytesIO(reply.content)))
    np.testing.assert_allclose(picture[300, [100, 700]], [[0] * 3, [128] * 3], atol=2)


def test_the_command_refuses_before_it_serves(run, few, tmp_path):
    command = "label", few, "-o", tmp_path / "labels.csv"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, said = run(*command, "--port", port)
    assert (status, "Choose another --port" in said) == (2, True)
    status, said = run(*command, "--port", port, "--members", "resnet18:gem")
    assert (status, "frozen:resnet18" in said) == (2, True)
