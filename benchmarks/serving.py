"""The service beside `predict`, each route's time, and a soak with bursts and a killed worker.

    python benchmarks/serving.py MODEL IMAGES throughput
    python benchmarks/serving.py MODEL IMAGES routes
    python benchmarks/serving.py MODEL IMAGES soak --seconds 600

It starts its own service on loopback, and holds every answer to what Python gives for that image.
The clients share the service's cores, so they are lean: each keeps one connection open, and writes
requests to it that were encoded beforehand. Real ones run on other computers.
"""

import argparse
import asyncio
import contextlib
import io
import itertools
import json
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
from PIL import Image

from bioensemble.inputs.datasets.folders import find_images
from bioensemble.models import Ensemble
from bioensemble.models.batch.tables import draft_scores
from bioensemble.service.limits import MAX_EXPLAINED_FILES, MAX_FILES, MAX_REQUESTS
from bioensemble.service.local import running_service, serve_command

CLIENTS = 16
_LENGTH = re.compile(rb"content-length: (\d+)")


@dataclass(frozen=True)
class Case:
    """An upload, with the probabilities that it must get, or None if it must be refused."""

    name: str
    request: bytes
    expected: dict[str, float] | None


def case_of(
    client: httpx.Client, name: str, content: bytes, expected: dict[str, float] | None = None
) -> Case:
    request = client.build_request("POST", "/predict", files={"images": (name, content)})
    head = [b"POST /predict HTTP/1.1", *map(b": ".join, request.headers.raw)]
    return Case(name, b"\r\n".join([*head, b"", request.read()]), expected)


@dataclass
class Load:
    """Sends uploads without a pause, and keeps count of what came back."""

    url: httpx.URL
    outcomes: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)

    def run(self, cases: Iterable[Case], clients: int) -> "Load":
        async def all_clients(shared: Iterator[Case]) -> None:
            await asyncio.gather(*(self._client(shared) for _ in range(clients)))

        asyncio.run(all_clients(iter(cases)))
        return self

    async def _client(self, cases: Iterator[Case]) -> None:
        reader, writer = await asyncio.open_connection(self.url.host, self.url.port)
        with contextlib.closing(writer):
            for case in cases:
                start = time.perf_counter()
                writer.write(case.request)
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                body = await reader.readexactly(int(_LENGTH.findall(head)[0]))
                self.seconds.append(time.perf_counter() - start)
                self.outcomes[_outcome(case, head, json.loads(body))] += 1

    def __str__(self) -> str:
        p50, p99 = 1000 * np.percentile(self.seconds, [50, 99])
        return f"{dict(self.outcomes)}, p50 {p50:.0f} ms, p99 {p99:.0f} ms"


def _outcome(case: Case, head: bytes, body: dict[str, Any]) -> str:
    status = int(head.split()[1])
    if status == 429 and b"retry-after" in head:
        return "turned away"
    if status == 422 and not case.expected and body["error"].startswith(case.name):
        return "rightly refused"
    if status == 200 and case.expected and (entry := body["predictions"][0])["name"] == case.name:
        gaps = [abs(entry["probabilities"][name] - p) for name, p in case.expected.items()]
        if max(gaps) < 1e-4:
            return "right"
    return f"WRONG, status {status}"


def worker() -> psutil.Process:
    return next(p for p in psutil.Process().children(recursive=True) if "--fd" in p.cmdline())


@contextlib.contextmanager
def timed(spent: list[np.ndarray]) -> Iterator[None]:
    """Note the seconds on the clock, of this process's CPU, and of the worker's."""

    def now() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time(), sum(served.cpu_times()[:2])])

    served = worker()
    start = now()
    yield
    spent.append(now() - start)


def throughput(
    model: Ensemble, paths: list[Path], cases: list[Case], url: httpx.URL, rounds: int
) -> None:
    """Take turns, so that a change in the machine's speed falls on both alike."""
    Load(url).run(cases[:CLIENTS], CLIENTS)
    load, directly, over_http = Load(url), [], []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder, timed(directly):
            answers = model.stream(paths, members=False)
            draft_scores(Path(folder, "scores.csv"), answers, model.classes)
        with timed(over_http):
            load.run(cases, CLIENTS)
    direct, own, _ = 1000 * np.median(directly, axis=0) / len(paths)
    served, clients, service = 1000 * np.median(over_http, axis=0) / len(cases)
    print(f"predict: {1000 / direct:.1f} images/s")
    print(f"{CLIENTS} clients: {1000 / served:.1f} images/s, {direct / served:.0%} of that; {load}")
    print(f"CPU ms an image: predict {own:.2f}; service {service:.2f} and clients {clients:.2f}")
    print(f"1 client: {Load(url).run(cases[:50], 1)}")


def routes(client: httpx.Client, paths: list[Path], rounds: int) -> None:
    """The large image is a tile enlarged, and its mask has 400 objects."""

    def tiff(image: Image.Image) -> tuple[str, bytes]:
        image.save(content := io.BytesIO(), "TIFF")
        return "field.tif", content.getvalue()

    tiles = [("images", (path.name, path.read_bytes())) for path in paths[:MAX_FILES]]
    large = ("images", tiff(Image.open(paths[0]).resize((3000, 3000))))
    labels = np.arange(1, 401, dtype=np.uint16).reshape(20, 20).repeat(150, 0).repeat(150, 1)
    objects = [large, ("masks", tiff(Image.fromarray(labels)))]
    calls = [(route, "", None) for route in ("/readyz", "/", "/model", "/docs.json", "/metrics")]
    for route, most in (("/predict", MAX_FILES), ("/explain", MAX_EXPLAINED_FILES)):
        sent = {"a tile": tiles[:1], f"{len(tiles[:most])} tiles": tiles[:most]}
        sent |= {"3000 x 3000": [large], "400 objects": objects}
        calls += [(route, title, files) for title, files in sent.items()]
    for route, title, files in calls:
        spent, repeats = [], 20 if not files or files == tiles[:1] else 1
        for _ in range(rounds):
            with timed(spent):
                for _ in range(repeats):
                    reply = client.request("POST" if files else "GET", route, files=files)
        clock, _, cpu = 1000 * np.median(spent, axis=0) / repeats
        size = len(reply.raise_for_status().content) / 1000
        print(f"{route:11}{title:12}{clock:9.1f} ms,{cpu:9.1f} of CPU,{size:7.0f} kB", flush=True)


def soak(cases: list[Case], bad: list[Case], url: httpx.URL, seconds: float) -> None:
    def mixed(seconds: float) -> Iterable[Case]:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            yield random.choice(bad if random.random() < 0.1 else cases)

    def report(title: str, load: Load) -> None:
        print(f"{title}: {load}, worker {worker().memory_info().rss / 1e6:.0f} MB", flush=True)

    for tenth in range(1, 11):
        report(f"To {seconds * tenth / 10:.0f} s", Load(url).run(mixed(seconds / 10), CLIENTS))
    burst = 10 * MAX_REQUESTS
    for _ in range(3):
        report(f"{burst} at once", Load(url).run(itertools.islice(mixed(600), burst), burst))
    worker().kill()
    report("After killing the worker", Load(url).run(cases[:CLIENTS], CLIENTS))


def spoilt(content: bytes) -> bytes:
    return random.choice([content[: len(content) // 2], b"", random.randbytes(5000)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("test", choices=["throughput", "routes", "soak"])
    parser.add_argument("--count", type=int, default=1000, help="how many of the images to use")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median is given")
    parser.add_argument("--seconds", type=float, default=600, help="of the soak")
    options = parser.parse_args()

    random.seed(0)
    found, _ = find_images([options.images])
    paths = random.sample(found, min(options.count, len(found)))
    with running_service(serve_command(options.model)) as client:
        if options.test == "routes":
            return routes(client, paths, options.rounds)
        model = Ensemble.load(options.model)
        files = {f"{number}{path.suffix}": path.read_bytes() for number, path in enumerate(paths)}
        answers = zip(files.items(), model.stream(paths, members=False), strict=True)
        cases = [case_of(client, *file, answer.probabilities) for file, answer in answers]
        if options.test == "throughput":
            return throughput(model, paths, cases, client.base_url, options.rounds)
        bad = [case_of(client, f"bad-{name}", spoilt(content)) for name, content in files.items()]
        return soak(cases, bad, client.base_url, options.seconds)


if __name__ == "__main__":
    main()
