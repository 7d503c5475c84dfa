"""Play a person who knows the true labels, through the page's own API.

    python benchmarks/labelling.py accuracy TABLE [--draws 5] [--train]
    python benchmarks/labelling.py mislabels TABLE
    python benchmarks/labelling.py speed TABLE [--count 20000] [--folder DIR]

TABLE has a column `split`. The training part is labelled, and the test part gives the accuracy.
`speed` multiplies the images, into DIR if it is named and does not exist yet.
"""

import argparse
import contextlib
import itertools
import os
import socket
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
from harness import BIOENSEMBLE, Row, read_rows, scratch, write_rows
from PIL import Image, ImageOps

import bioensemble
from bioensemble.inputs.images.reader import as_samples
from bioensemble.labelling.launch import listening, server_for
from bioensemble.labelling.learner import Learner
from bioensemble.labelling.options import Options
from bioensemble.labelling.preparing.features import Preparation
from bioensemble.labelling.preparing.prepared import Chunk, Prepared
from bioensemble.labelling.preparing.space import DIMENSIONS
from bioensemble.labelling.session import Session
from bioensemble.labelling.table.answers import Answer

LABELS = 200


class Person:
    def __init__(self, port: int, truth: Callable[[str], str]) -> None:
        self.client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}/api/", timeout=300, trust_env=False
        )
        self.truth = truth

    def call(self, route: str, **body: object) -> Any:
        reply = self.client.post(route, json=body) if body else self.client.get(route)
        return reply.raise_for_status().json()

    def look(self) -> tuple[Any, float]:
        """Give the next batch, and the seconds until it was there with all its thumbnails."""
        start = time.perf_counter()
        batch = self.call("batch", kind="next")
        for card in batch["cards"]:
            self.client.get(f"thumbnails/{card['id']}").raise_for_status()
        return batch, time.perf_counter() - start

    def answer(self, batch: Any) -> None:
        changes = [{"id": c["id"], "label": self.truth(c["title"])} for c in batch["cards"]]
        self.call("labels", changes=changes)


@contextlib.contextmanager
def seated(session: Session, truth: Callable[[str], str]) -> Iterator[Person]:
    """Serve a session in this process, where its learner can be tried on the test part."""
    server = server_for(session)
    with listening(0) as listener:
        serving = threading.Thread(target=server.run, args=[[listener]])
        serving.start()
        try:
            yield Person(listener.getsockname()[1], truth)
        finally:
            server.should_exit = True
            serving.join()


def split(table: Path) -> tuple[list[Row], list[Row]]:
    rows = read_rows(table)
    return [r for r in rows if r["split"] != "test"], [r for r in rows if r["split"] == "test"]


def by_name(rows: Sequence[Row]) -> Callable[[str], str]:
    labels = {Path(row["path"]).name: row["label"] for row in rows}
    assert len(labels) == len(rows), "The files' names must differ."
    return lambda title: labels[Path(title).name]


def prepare_with(session: Session, test: Sequence[Row]) -> np.ndarray:
    """Prepare the pool and, once the space is fixed, the test part, whose vectors are returned."""
    own, count = session.preparation(), len(session.pool)
    samples = [*own.samples, *as_samples(row["path"] for row in test)]
    everything = Prepared.empty(len(samples))
    for chunk in Preparation(
        samples, [*own.order, *range(count, len(samples))], own.first, own.options
    )():
        assert not (chunk.afresh and max(chunk.rows) >= count), "The training part is too small."
        everything = everything.plus(chunk)
    facts = {row: everything.facts[row] for row in range(count)}
    session.receive([Chunk(facts, {}, {}, list(facts), everything.vectors[:count], afresh=True)])
    return everything.vectors[count:]


def accuracy(table: Path, draws: int, train: bool, members: str | None) -> None:
    known, test = split(table)
    truth, results = np.array([row["label"] for row in test]), []
    for seed in range(draws):
        with scratch() as folder:
            images = write_rows(folder / "images.csv", known, ["path"])
            options = Options(images=(images,), output=folder / "l.csv", members=members, seed=seed)
            session = Session(options)
            with seated(session, by_name(known)) as person:
                results.append(play(person, session, test, train and seed == draws - 1))
        print(
            f"Draw {seed}:", ", ".join(f"{k} {v:.4g}" for k, v in results[-1].items()), flush=True
        )
    print(f"\nMeans of {draws} draws, on {len(truth)} test images")
    for name in results[-1]:
        print(f"  {name}: {statistics.mean(r[name] for r in results if name in r):.1f}")
    shown, within = (sum(r[name] for r in results) for name in ("intervals", "that held"))
    print(f"Of {shown} intervals that were shown, {within} held the test part's accuracy.")


def play(person: Person, session: Session, test: Sequence[Row], train: bool) -> dict[str, float]:
    """Follow the page until it says to stop. The first grid comes before any features do."""
    person.answer(person.call("batch", kind="next"))
    vectors, truth = prepare_with(session, test), np.array([row["label"] for row in test])
    figures: dict[str, float] = {"intervals": 0, "that held": 0}

    def true_accuracy(learner: Learner) -> float:
        guesses = np.array(session.evidence.classes)[learner.scores(vectors).argmax(axis=1)]
        return 100 * float(np.mean(guesses == truth))

    while True:
        outlook, evidence = person.call("outlook"), session.evidence
        true, labels = true_accuracy(evidence.guesser), person.call("state")["labelled"]
        if interval := outlook["accuracy"]["interval"]:
            figures["intervals"] += 1
            figures["that held"] += 100 * interval[0] <= true <= 100 * interval[1]
        if labels == LABELS:  # With those of the random sample.
            figures[f"{LABELS} labels"] = true
            figures["without self-training"] = true_accuracy(evidence.learner)
            if train:
                figures["train --preset fast"] = trained_accuracy(session.store.path, test)
        if outlook["advice"]["stage"] in ("stop", "rare") and labels >= LABELS:
            break
        person.answer(person.call("batch", kind="next"))
    figures |= {"labels at the stop": labels, "accuracy then": true}
    figures["shown then"] = 100 * outlook["accuracy"]["value"]
    drawn = evidence.among_ready([r for r in session.pool.order if r not in evidence.held_out])
    said = {row: Answer(person.truth(session.pool.title(row))) for row in drawn[:LABELS].tolist()}
    at_random = replace(evidence, answers=replace(evidence.answers, by_row=said))
    return figures | {
        f"{LABELS} at random": true_accuracy(at_random.guesser),
        "at random without self-training": true_accuracy(at_random.learner),
    }


def trained_accuracy(table: Path, test: Sequence[Row]) -> float:
    model = bioensemble.train(table, table.with_name("model"), preset="fast")
    answers = model.predict([row["path"] for row in test])
    return 100 * statistics.mean(a.label == r["label"] for a, r in zip(answers, test, strict=True))


def mislabels(table: Path, share: float = 0.05) -> None:
    """Spoil some of the training part's labels, and count those that the page shows."""
    known, random = split(table)[0], np.random.default_rng(0)
    classes, truth = {row["label"] for row in known}, by_name(known)
    spoilt = random.permutation(len(known))[: round(share * len(known))]
    for row in spoilt:
        known[row] = known[row] | {"label": random.choice(sorted(classes - {known[row]["label"]}))}
    with scratch() as folder:
        given = write_rows(folder / "given.csv", known)
        session, shown = Session(Options(images=(given,), output=folder / "l.csv")), []
        session.receive(session.preparation()())
        with seated(session, truth) as person:
            while cards := person.call("batch", kind="suspects")["cards"]:
                shown += [card["label"] != truth(card["title"]) for card in cards]
                answers = [{"id": c["id"], "label": truth(c["title"])} for c in cards]
                person.call("labels", changes=[a | {"rechecked": True} for a in answers])
    print(
        f"Of {len(spoilt)} wrong labels in {len(known)}, {sum(shown)} were in {len(shown)} shown."
    )


def speed(table: Path, count: int, kept: Path | None) -> None:
    rows = read_rows(table)
    with scratch() as folder:
        if not (images := kept or folder / "images").exists():
            multiply(rows, count, images)

        def truth(title: str) -> str:
            return rows[int(Path(title).stem) % len(rows)]["label"]

        time_command(images, folder, truth)
        time_when_ready(images, folder, truth)


def multiply(rows: Sequence[Row], count: int, folder: Path) -> None:
    """Make distinct files of the real images, each copy with a further pixel cut from its edges."""
    folder.mkdir()
    for first, row in enumerate(rows):
        with Image.open(row["path"]) as image:
            for copy, number in enumerate(range(first, count, len(rows))):
                ImageOps.crop(image, copy).save(folder / f"{number}{Path(row['path']).suffix}")


def time_command(images: Path, folder: Path, truth: Callable[[str], str]) -> None:
    """Time the command from its start with an empty cache, while it prepares the images."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*BIOENSEMBLE, "label", images, "-o", folder / "l.csv", f"--port={port}"]
    environment = os.environ | {"BIOENSEMBLE_CACHE": str(folder / "cache")}
    person, start = Person(port, truth), time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not answers(person):
                time.sleep(0.05)
            batch, _ = person.look()
            cpu = sum(psutil.Process(process.pid).cpu_times()[:2])
            print(
                f"First grid: {time.perf_counter() - start:.1f} s ({cpu:.1f} s of CPU)", flush=True
            )
            person.answer(batch)
            times, guessed = [], 0
            while guessed < 6:
                person.call("outlook")
                time.sleep(3)  # Far quicker than a person.
                batch, seconds = person.look()
                times.append(seconds)
                if guessed or batch["kind"] == "doubtful":
                    if not guessed:
                        print(f"First guesses: {time.perf_counter() - start:.0f} s", flush=True)
                    person.answer(batch)
                    guessed += 1
                state = person.call("state")
                assert not state["trouble"], state["trouble"]
            print(f"Next batches, with up to {state['prepared']:,} ready: {spread(times)}")
        finally:
            process.terminate()


def answers(person: Person) -> bool:
    with contextlib.suppress(httpx.TransportError):
        return bool(person.call("state"))
    return False


def time_when_ready(images: Path, folder: Path, truth: Callable[[str], str]) -> None:
    """Time batches with every image ready. The vectors are noise, of the true length."""
    session = Session(Options(images=(images,), output=folder / "ready.csv"))
    rows, facts = (
        range(len(session.pool)),
        itertools.cycle(session.preparation().first.facts.values()),
    )
    vectors = np.random.default_rng(0).normal(0, (2 * DIMENSIONS) ** -0.5, (len(rows), DIMENSIONS))
    own = {row: replace(next(facts), digest=str(row)) for row in rows}
    session.receive([Chunk(own, {}, {}, list(rows), vectors.astype(np.float32), afresh=True)])
    with seated(session, truth) as person:
        for labels in (LABELS, 1000, 5000):
            some = session.evidence.unanswered[: max(labels - len(session.evidence.taught), 0)]
            pool = session.pool
            person.answer({"cards": [{"id": pool.ids[r], "title": pool.title(r)} for r in some]})
            person.answer(person.call("batch", kind="random"))
            times, cpu = [], []
            while len(times) < 3:
                start = time.process_time()
                batch, seconds = person.look()
                if batch["kind"] == "doubtful":
                    times.append(seconds)
                    cpu.append(time.process_time() - start)
                person.answer(batch)
            print(
                f"All {len(rows):,} ready, {labels:,} labels: {spread(times)} (CPU: {spread(cpu)})"
            )


def spread(seconds: Sequence[float]) -> str:
    return f"median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=["accuracy", "mislabels", "speed"])
    parser.add_argument("table", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--members")
    parser.add_argument("--train", action="store_true", help="Also train on the last draw's table.")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()
    if given.part == "accuracy":
        accuracy(given.table, given.draws, given.train, given.members)
    elif given.part == "mislabels":
        mislabels(given.table)
    else:
        speed(given.table, given.count, given.folder)


if __name__ == "__main__":
    main()
