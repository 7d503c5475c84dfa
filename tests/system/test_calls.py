import os
import random
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bioensemble.system.calls import library_call, own_caller, scoring_call
from bioensemble.system.errors import DataError
from bioensemble.system.process import blas

legacy = np.random.mtrand._rand


def state():
    threads = [library["num_threads"] for library in blas().info()]
    numpy = legacy.get_state()
    filters = list(warnings.filters)
    return dict(os.environ), filters, random.getstate(), numpy[1].tolist(), numpy[2], threads


@library_call
def meddle(then=lambda: None):
    os.environ.setdefault("KMP_INIT_AT_FORK", "yes")
    warnings.filterwarnings("ignore", "meddled")
    random.seed(1)
    legacy.seed(1)
    with blas().limit(limits=3):
        return then()


@library_call
def refuse(message, *_):
    raise DataError("".join(message))


def test_a_call_leaves_the_process_as_it_was_even_if_it_fails():
    before = state()
    meddle()
    assert state() == before
    with pytest.raises(ZeroDivisionError):
        meddle(lambda: 1 / 0)
    assert state() == before


def test_a_call_that_ends_first_takes_nothing_from_one_in_another_thread(monkeypatch):
    monkeypatch.delenv("KMP_INIT_AT_FORK", raising=False)
    before, started, ended = state(), threading.Event(), threading.Event()

    def outlast():
        started.set()
        ended.wait()
        return os.environ.get("KMP_INIT_AT_FORK")

    with ThreadPoolExecutor() as pool:
        later, _ = meddle(lambda: (pool.submit(meddle, outlast), started.wait()))
        ended.set()
    assert later.result() == "yes"
    assert state() == before


@pytest.mark.parametrize(
    ("flags", "python"),
    [
        ("Give them with --class-order.", "Give them with `class_order`."),
        ("--seed is 1 or more. Use --device cpu.", '`seed` is 1 or more. Use device="cpu".'),
        ("Try --groups, or --groups none.", 'Try `groups`, or groups="none".'),
        (r"2 (--groups '(\d)/--seed')", r"2 (groups=r'(\d)/--seed')"),
        ("Use `crossval --like MODEL`, or -o.", "Use `crossval --like MODEL`, or `output`."),
        ("The model's --stack isn't set.", "The model's `stack` isn't set."),
        ("Add --tiles, or --no-stop-early.", "Add tiles=True, or stop_early=False."),
        ("--positive needs --sensitivity 0.95 too.", "`positive` needs sensitivity=0.95 too."),
        ("a/run --seed 3.png and b --stack/c--like are bad", None),
        ("The class ' --seed ' has --no-such thing", None),
    ],
)
def test_errors_name_parameters_in_python_and_flags_on_the_command_line(flags, python):
    with pytest.raises(DataError) as raised:
        meddle(lambda: refuse([flags]))
    assert str(raised.value) == (python or flags)
    with pytest.raises(DataError) as raised, own_caller():
        refuse([flags])
    assert str(raised.value) == flags


def test_an_error_names_the_folder_of_images_as_the_function_does():
    def predict(images, images_in=None):
        refuse(["Name their folder with --images."])

    with pytest.raises(DataError, match="with `images_in`"):
        scoring_call(predict)("table.csv")


def test_scoring_does_not_undo_the_draws_of_the_callers_own_generator():
    draw = scoring_call(list)
    assert draw(legacy.rand() for _ in "ab") != draw(legacy.rand() for _ in "ab")


def test_scoring_keeps_the_variables_and_filters_that_the_caller_sets_meanwhile(monkeypatch):
    def change():
        monkeypatch.setenv("MINE", "kept")
        warnings.filterwarnings("error", "mine")

    before = list(warnings.filters)
    scoring_call(change)()
    assert os.environ["MINE"] == "kept"
    assert (warnings.filters[0][1].pattern, warnings.filters[1:]) == ("mine", before)


def test_a_name_that_the_caller_gave_is_not_respelt():
    with pytest.raises(DataError, match=r"^my --seed is empty: see `seed`$"):
        refuse(["my --seed is empty: see --seed"], "my --seed")
