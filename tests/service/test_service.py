import base64
import csv
import io
import json
import os
import re
import socket
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import schemathesis
from hypothesis import given, settings
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from schemathesis import checks

from bioensemble.models import Ensemble
from bioensemble.service import limits
from bioensemble.training import train

FORM = {"content-type": "multipart/form-data; boundary=x"}
PART = b'--x\r\nContent-Disposition: form-data; name="images"; filename="a"\r\n\r\n'


def error_of(reply, status):
    assert (reply.status_code, reply.json().keys()) == (status, {"model", "error"})
    assert reply.json()["model"] == reply.headers["x-model"]
    return reply.json()["error"]


def begin_upload(client, length):
    """Send a request's head alone."""
    link = socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)
    lines = ["POST /predict HTTP/1.1", "Host: localhost", f"Content-Length: {length}"]
    lines += [f"X-API-Key: {client.headers['x-api-key']}", f"Content-Type: {FORM['content-type']}"]
    link.sendall("\r\n".join([*lines, "", ""]).encode())
    return link


def counts(client, *, by="label"):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, s.labels.get(by)): s.value for f in families for s in f.samples}


def test_http_python_and_predict_agree(post, paths, model_folder, folders, run, tmp_path):
    model = Ensemble.load(model_folder)
    assert run("predict", model_folder, folders / "new", "-o", tmp_path / "s.csv")[0] == 0
    rows = csv.DictReader((tmp_path / "s.csv").read_text("utf-8-sig").splitlines())
    reply = post(*paths).json()
    assert reply["model"] == model.id
    with ThreadPoolExecutor(8) as pool:
        singles = list(pool.map(lambda path: post(path).json()["predictions"][0], paths))
    answers = zip(paths, model.predict(paths), rows, reply["predictions"], singles, strict=True)
    for path, python, row, batched, single in answers:
        expected = pytest.approx(python.probabilities, abs=1e-5)
        assert {name: float(row[f"p_{name}"]) for name in model.classes} == expected
        assert batched["probabilities"] == expected
        assert single["probabilities"] == expected
        assert (batched["name"], batched["label"]) == (path.name, row["label"])
        for flag in ("review", "novel"):
            assert batched[flag] == getattr(python, flag) == (row[flag] == "true")


def test_a_bad_upload_fails_alone_and_is_never_logged(post, paths, tmp_path, log, client):
    cut = tmp_path / "Smith.png"
    cut.write_bytes(paths[0].read_bytes()[:200])
    bad, good = post(cut, paths[0]).json()["predictions"]
    assert (bad["label"], good["label"], good["error"]) == (None, "fine", None)
    assert bad["error"].startswith("Smith.png")
    assert error_of(post(cut), 422) == error_of(post(cut, route="/explain"), 422) == bad["error"]
    assert "no such route" in error_of(client.get("/Smith.png"), 404)
    assert client.post(
        "/predict", headers={"content-type": "image/png; name=Smith"}
    ).is_client_error
    assert "/predict" in log.read_text()
    assert "Smith" not in log.read_text() + client.get("/metrics").text


def test_text_in_the_file_field_is_refused_and_never_opened(client, paths):
    reply = client.post("/predict", data={"images": str(paths[0])})
    assert "holds text, not a file" in error_of(reply, 400)


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({}, 400),
        ({"json": {"images": []}}, 400),
        ({"files": {"picture": ("a.png", b"")}}, 400),
        ({"files": {"images": ("a.png", b""), "picture": ("b.png", b"")}}, 400),
        ({"content": b"junk", "headers": FORM}, 400),
        ({"content": PART + b"1\r\n" + PART + b"2", "headers": FORM}, 400),
        ({"content": b"junk", "headers": {"content-type": "multipart/form-data"}}, 400),
        ({"files": {"images": ("a.png", b"")}, "params": {"members": "maybe"}}, 400),
        ({"files": [("images", ("a.png", b""))] * (limits.MAX_FILES + 1)}, 413),
    ],
)
def test_a_clients_mistake_gets_a_reason(client, request_, status):
    assert error_of(client.post("/predict", **request_), status)


def test_too_many_pixels_are_refused_from_the_headers(client):
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54, 54, 40, 8000, 8000, 1, 24)
    reply = client.post("/predict", files=[("images", ("a.bmp", header))] * 3)
    assert "192,000,000 pixels" in error_of(reply, 413)


def test_a_header_past_the_limits_of_any_image_fails_alone(client, paths):
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54, 54, 40, 10**5, 10**5, 1, 24)
    files = [("images", ("a.bmp", header)), ("images", ("b.png", paths[0].read_bytes()))]
    giant, good = client.post("/predict", files=files).json()["predictions"]
    assert ("Tile it" in giant["error"], good["label"]) == (True, "fine")


def test_a_body_past_the_limit_is_refused_whether_or_not_it_says_so(client):
    with begin_upload(client, limits.MAX_BODY_BYTES + 1) as link:
        assert link.recv(12) == b"HTTP/1.1 413"
    chunks = iter([PART, *[bytes(1 << 20)] * (limits.MAX_BODY_BYTES >> 20)])
    assert "256 MiB" in error_of(client.post("/predict", content=chunks, headers=FORM), 413)


def test_a_full_service_says_when_to_come_back_and_frees_abandoned_places(client, post, paths):
    links = [begin_upload(client, 1000) for _ in range(limits.MAX_REQUESTS)]
    while (full := post(paths[0])).is_success and len(links) < 2 * limits.MAX_REQUESTS:
        links.append(begin_upload(client, 1000))  # In case that request took one's place.
    assert "is full" in error_of(full, 429)
    assert (full.headers["retry-after"], client.get("/readyz").status_code) == ("2", 200)
    for link in links:
        link.close()
    time.sleep(int(full.headers["retry-after"]))
    assert post(paths[0]).is_success


def test_explain_and_member_scores(post, paths):
    (plain,) = post(paths[0]).json()["predictions"]
    (voted,) = post(paths[0], route="/predict?members=true").json()["predictions"]
    (drawn,) = post(paths[0], route="/explain").json()["predictions"]
    assert plain["members"] is None
    assert voted["members"]["ltp"]["label"] == drawn["members"]["ltp"]["label"] == "fine"
    for url in (drawn["preview"], drawn["heat_map"]):
        assert Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).size == (512, 512)


def test_metrics_count_classes_flags_and_stages(client, post, paths, tmp_path):
    Image.new("RGB", (48, 48), "red").save(tmp_path / "red.png")
    before = counts(client)
    answers = post(paths[0], paths[1], tmp_path / "red.png").json()["predictions"]
    after = counts(client)
    expected = {
        ("bioensemble_predictions_total", "fine"): sum(a["label"] == "fine" for a in answers),
        ("bioensemble_review_total", None): sum(a["review"] for a in answers),
        ("bioensemble_novel_total", None): 1,
    }
    assert {key: after[key] - before[key] for key in expected} == expected
    stages = {stage for name, stage in counts(client, by="stage") if "stage_seconds" in name}
    assert stages == {"reading", "descriptors", "networks", "fusion"}


@pytest.mark.parametrize(
    ("route", "status"),
    [("/model", 401), ("/metrics", 401), ("/readyz", 200), ("/", 200), ("/docs.json", 200)],
)
def test_only_the_probes_and_the_empty_page_do_without_the_key(client, route, status):
    assert client.get(route, headers={"x-api-key": "wrong"}).status_code == status
    bearer = {"x-api-key": "", "authorization": f"bearer {client.headers['x-api-key']}"}
    assert client.get(route, headers=bearer).status_code == 200


def test_a_route_takes_its_own_method_alone_and_no_page_of_a_library_is_served(client):
    wrong = client.get("/predict")
    assert (error_of(wrong, 405), wrong.headers["allow"]) == ("This route takes POST.", "POST")
    for route in ("/docs", "/redoc", "/openapi.json", "/schema.json", "/model/"):
        assert "no such route" in error_of(client.get(route), 404)
    for route in ("/", "/page.js", "/model", "/docs.json", "/readyz"):
        assert (
            client.head(route).headers["content-type"] == client.get(route).headers["content-type"]
        )


def test_the_description_leads_with_the_classes(client, model_folder):
    described = client.get("/model").json()
    saved = json.loads((model_folder / "manifest.json").read_bytes())["training"]["held_out"]
    figures = ["per_class", "balanced_accuracy", "accuracy", "interval", "warnings"]
    assert list(described)[:7] == ["model", "classes", *figures]
    assert [described[key] for key in figures] == [saved[key] for key in figures]
    assert list(described["per_class"]) == described["classes"]
    assert described["held_out"] == saved


def test_retraining_into_the_served_folder_changes_no_answer(post, paths, served, folders, client):
    before = post(paths[0]).json()
    assert train(folders / "known", served, members=["col"]).id != before["model"]
    assert post(paths[0]).json() == before
    described = client.get("/model").json()
    assert (described["model"], described["device"]) == (before["model"], "cpu")


def test_generated_requests_get_the_replies_that_the_description_promises(client, paths):
    schema = schemathesis.openapi.from_dict(client.get("/docs.json").json())
    conforms = [
        checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    tried = []
    for path, operations in schema.raw_schema["paths"].items():

        @settings(max_examples=15, deadline=None, derandomize=True, database=None)
        @given(case=schema[path][next(iter(operations))].as_strategy())
        def call(case):
            headers = {"X-API-Key": client.headers["x-api-key"]}
            case.call_and_validate(str(client.base_url), headers=headers, checks=conforms)
            tried.append(case.path)

        call()
    assert set(tried) == set(schema.raw_schema["paths"])
    for route in ("/predict", "/explain"):
        request = client.build_request("POST", route, files={"images": paths[0].read_bytes()})
        request.read()
        assert schema[route]["POST"].is_valid_response(client.send(request).raise_for_status())


@pytest.mark.parametrize("language", ["sh", "python"])
def test_the_manuals_clients_run(client, paths, tmp_path, language):
    page = (Path(__file__).parents[2] / "docs/reference/service.md").read_text("utf-8")
    code = re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1]
    for name, path in {"a.png": paths[0], "b.png": paths[-1]}.items():
        (tmp_path / name).write_bytes(path.read_bytes())
    output = subprocess.check_output(
        [
            "sh" if language == "sh" else sys.executable,
            "-c",
            code.replace("3000", str(client.base_url.port)),
        ],
        cwd=tmp_path,
        env=os.environ | {"BIOENSEMBLE_API_KEY": client.headers["x-api-key"], "no_proxy": "*"},
        text=True,
    )
    assert re.search(r"a\.png\W+(label\W+)?fine.*b\.png\W+(label\W+)?rough", output, re.DOTALL)


def test_a_port_in_use_is_refused(client, model_folder, run):
    status, output = run("serve", model_folder, "--port", client.base_url.port)
    assert status == 2
    assert "Choose another --host or --port" in output
