"""What is offered, what is guessed, and what the accuracy rests on."""

import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.class_weight import compute_sample_weight

from bioensemble.labelling.choosing import suspects
from bioensemble.labelling.learner import Learner
from bioensemble.labelling.options import Options
from bioensemble.labelling.preparing.prepared import Opinion
from bioensemble.labelling.session import Session
from bioensemble.system.errors import DataError
from bioensemble.training import train

from ..slides import annotated_slides, picture, write_svs

COLOURS = "red", "green", "blue"


def truth(title):
    return title.partition(".")[0]


def titles(batch):
    return [card["title"] for card in batch["cards"]]


def test_the_learner_is_kernel_ridge_regression_with_a_column_for_each_class():
    random = np.random.default_rng(0)
    vectors, new = np.split(random.normal(0, 0.3, (40, 6)).astype(np.float32), [30])
    targets = random.choice([0, 2, 3], 30)
    oracle = KernelRidge(alpha=1 / 50, kernel="rbf", gamma=0.35).fit(
        vectors,
        np.eye(5)[targets][:, [0, 2, 3]] - 1 / 3,
        compute_sample_weight("balanced", targets),
    )
    scores = Learner(vectors, targets, 5).scores(new)
    np.testing.assert_allclose(scores[:, [0, 2, 3]], oracle.predict(new) + 1 / 3, atol=1e-4)
    assert not scores[:, [1, 4]].any()


def test_a_model_counts_for_as_much_as_it_is_right():
    random, targets = np.random.default_rng(0), np.arange(30) % 3
    vectors = (np.eye(3)[targets] + random.normal(0, 0.3, (30, 3))).astype(np.float32)
    right, wrong = (np.eye(3, dtype=np.float32)[(targets + n) % 3] for n in (0, 1))
    assert Learner(vectors, targets, 3, right).model_share == pytest.approx(1)
    assert Learner(vectors, targets, 3, wrong).model_share < 0.1


def test_the_first_grid_needs_no_features_and_has_the_rare_class(open_page, painted):
    batch = open_page(painted).batch()
    assert (batch["kind"], len(set(titles(batch)))) == ("varied", 20)
    assert set(map(truth, titles(batch))) == set(COLOURS)
    assert not any(card["guess"] for card in batch["cards"])


def test_a_person_is_led_from_a_varied_start_to_a_measured_end(open_page, painted):
    page, kinds, drawn = open_page(painted, prepared=True), [], set()
    while page.get("outlook")["advice"]["stage"] not in ("stop", "rare"):
        before, batch = page.get("state")["labelled"], page.batch()
        kinds.append(batch["kind"])
        guesses = [card["guess"] for card in batch["cards"]]
        wanted = list(map(truth, titles(batch))) if batch["kind"] == "doubtful" else [None] * 20
        assert guesses == wanted
        assert page.get("state")["labelled"] == before  # A guess is no label.
        drawn |= set(titles(batch)) if batch["kind"] == "random" else set()
        page.answer(batch, truth)
    assert kinds == ["varied", *["doubtful"] * 3, "random", "doubtful", *["random"] * 2]
    assert {r["path"].rpartition("/")[2] for r in page.rows() if r["random_sample"]} == drawn
    accuracy = page.get("outlook")["accuracy"]
    assert (accuracy["value"], accuracy["samples"]) == (1, 60)
    assert accuracy["interval"] == pytest.approx(binomtest(60, 60).proportion_ci(method="wilson"))


def test_the_guesser_learns_from_sure_guesses_but_not_from_the_random_sample(open_page, painted):
    page = open_page(painted, prepared=True)
    pool = page.session.pool
    rows = page.session.evidence.unanswered[:100]
    page.post("labels", changes=[{"id": pool.ids[r], "label": truth(pool.title(r))} for r in rows])
    evidence = page.session.evidence
    learnt = {vector.tobytes() for vector in evidence.guesser._vectors}
    assert len(learnt) == 100 + 140 * 3 // 4
    assert learnt.isdisjoint(its.tobytes() for its in evidence.prepared.vectors[pool.reserved])
    assert len(page.rows()) == 100


def test_the_random_sample_is_never_learnt_from_even_after_a_restart(open_page, painted):
    page = open_page(painted, prepared=True)
    page.answer(page.batch(), truth)
    sample = page.batch(kind="random")
    assert titles(open_page(painted).batch(kind="random")) == titles(sample)
    page.answer(sample, lambda _: "nonsense")
    for restarted in (page, open_page(painted, prepared=True, seed=1)):
        fitted = {restarted.session.pool.title(row) for row in restarted.session.evidence.fitted}
        assert fitted.isdisjoint(titles(sample))
        accuracy = restarted.get("outlook")["accuracy"]
        assert (accuracy["value"], accuracy["samples"]) == (0, 20)


@pytest.mark.parametrize(("groups", "expected"), [(None, 0), ("none", 1)])
def test_accuracy_is_measured_apart_by_patient(open_page, paint, tmp_path, groups, expected):
    """Neighbouring colours have opposite classes, so only a patient's own labels tell them."""
    rows = ["path,label,patient"]
    for number in range(120):
        patient = number % 6
        paint(tmp_path / "in" / f"{number}.png", [30 + 38 * patient] * 3)
        rows.append(f"in/{number}.png,{'ab'[patient % 2]},P{patient}")
    (tmp_path / "given.csv").write_text("\n".join(rows))
    accuracy = open_page(tmp_path / "given.csv", prepared=True, groups=groups).get("outlook")[
        "accuracy"
    ]
    assert accuracy["value"] == pytest.approx(expected, abs=0.25)
    assert ("column 'patient'" in " ".join(accuracy["notes"])) == (groups is None)


def test_mislabels_are_shown_until_they_are_corrected_or_kept(open_page, painted, tmp_path):
    wrong = {"red.3.png": "green", "green.8.png": "blue", "blue.2.png": "red"}
    rows = [
        f"{path},{wrong.get(path.name, truth(path.name))}" for path in sorted(painted.iterdir())
    ]
    (tmp_path / "given.csv").write_text("\n".join(["path,label", *rows]))
    page = open_page(tmp_path / "given.csv")
    first, *later = page.session.preparation()()
    page.session.receive([first])
    assert not page.batch()["cards"]  # Too few are ready to judge by.
    page.session.receive(later)
    found = {card["title"]: card["guess"] for card in page.batch()["cards"]}
    assert found == {title: truth(title) for title in wrong}
    page.say("red.3.png", label="red", rechecked=True)
    page.say("green.8.png", label="blue", rechecked=True)
    assert titles(page.batch(kind="suspects")) == ["blue.2.png"]


def test_more_like_this_finds_the_rare_class_and_skipped_ones_stay_away(open_page, painted):
    page = open_page(painted, prepared=True)
    alike = page.batch(kind="similar", ids=[page.id_of("blue.0.png")])
    assert set(map(truth, titles(alike)[:8])) == {"blue"}
    page.answer(page.batch(), truth)
    offered = page.batch()
    again = page.batch(skipped=[card["id"] for card in offered["cards"]])
    assert set(titles(again)).isdisjoint(titles(offered))


def test_copies_are_asked_once_and_faulty_images_not_at_all(open_page, few):
    shutil.copy(few / "a.png", few / "copy.png")
    (few / "broken.png").write_text("no picture")
    page = open_page(few, prepared=True, groups="(png)")
    state, shown = page.get("state"), titles(page.batch())
    assert (state["unusable"], "broken.png" in state["first_fault"]) == (1, True)
    assert len(shown) == 8
    assert "from one group" in page.get("outlook")["accuracy"]["notes"][0]


def test_a_model_brings_its_classes_and_guesses_but_no_labels(open_page, painted, tmp_path):
    known = [painted / f"{name}.{number}.png" for name in COLOURS for number in range(12)]
    labels = [truth(path.name) for path in known]
    train(known, tmp_path / "model", labels=labels, groups="none", members=["col"])
    page = open_page(painted, model=tmp_path / "model", prepared=True)
    page.post("classes", old="red", new="rot")
    assert page.counts() == {"blue": 0, "green": 0, "rot": 0}
    page = open_page(painted, model=tmp_path / "model", prepared=True)
    batch = page.batch()
    renamed = [truth(title).replace("red", "rot") for title in titles(batch)]
    assert [card["guess"] for card in batch["cards"]] == renamed
    page.answer(batch, truth)
    sample = page.batch(kind="random")
    page.answer(sample, truth)
    new = set(titles(sample)) - {path.name for path in known}
    assert page.get("outlook")["accuracy"]["samples"] == len(new) < 20
    assert page.get("state")["command"].endswith(f"--adapt {tmp_path / 'model'}")


def test_a_model_cannot_vouch_for_the_labels_that_it_was_trained_on(open_page, painted, tmp_path):
    wrong = {"red.3.png": "green", "green.8.png": "red"}
    paths = [painted / f"{name}.{number}.png" for name in COLOURS[:2] for number in range(30)]
    rows = [f"{path},{wrong.get(path.name, truth(path.name))}" for path in paths]
    (tmp_path / "given.csv").write_text("\n".join(["path,label", *rows]))
    page = open_page(tmp_path / "given.csv", prepared=True)
    evidence = page.session.evidence
    by_heart = np.eye(2, dtype=np.float32)[evidence.targets]
    opinions = {row: Opinion(its, False, trained_on=True) for row, its in enumerate(by_heart)}
    prepared = replace(evidence.prepared, opinions=opinions)
    found = suspects(replace(evidence, prepared=prepared, model_classes=evidence.classes))
    assert set(map(evidence.pool.title, found)) == set(wrong)


def test_one_slide_is_warned_of_before_any_label_since_train_would_refuse_it(open_page, tmp_path):
    (slides := tmp_path / "slides").mkdir()
    write_svs(slides / "a.svs", picture())
    hints = {"tile_size": 64}
    options = Options(images=(slides,), output=tmp_path / "labels.csv", hints=hints)
    Session(options, progress := Mock(track=lambda steps, **_: steps))
    page = open_page(slides, hints=hints)
    warning = page.get("state")["warning"]
    assert "from one slide" in warning
    progress.say.assert_any_call(f"Warning: {warning}")
    ids = page.session.pool.ids
    page.post("labels", changes=[{"id": id_, "label": "ab"[n % 2]} for n, id_ in enumerate(ids)])
    with pytest.raises(DataError, match="too few slides"):
        train(page.table, tmp_path / "model", members=["col"])

    write_svs(slides / "b.svs", picture(seed=1))
    state = open_page(slides, hints=hints).get("state")
    assert (state["warning"], state["labelled"]) == (None, len(ids))


def test_a_model_knows_its_training_slides_wherever_their_tiles_are_cut(open_page, tmp_path):
    slides = annotated_slides(tmp_path / "slides")
    for regions in slides.glob("*.geojson"):  # Training's tiles then lie off the page's grid.
        regions.write_text(regions.read_text().replace("64", "71"))
    train(slides, tmp_path / "model", members="lbp")
    write_svs(slides / "new.svs", picture(["RRRFF.", "RRRFF.", "......", "FF...R"], seed=9))
    session = open_page(slides, model=tmp_path / "model", prepared=True).session
    opinions = session.evidence.prepared.opinions
    known = {(session.pool.title(row)[:3], its.trained_on) for row, its in opinions.items()}
    assert known == {("sca", True), ("new", False)}
