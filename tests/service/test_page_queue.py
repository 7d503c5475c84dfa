"""The page loses nothing when its service stops, comes back, or wants a key."""

import csv
import shutil
import socket
import threading
from unittest.mock import Mock

import pytest
import uvicorn
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from bioensemble.models.prediction import DO_NOT_TRUST
from bioensemble.service.auth import Gate
from bioensemble.service.batching import Scorer
from bioensemble.service.routes import api
from bioensemble.system.settings import Settings
from bioensemble.system.timing import Timer
from bioensemble.training import train

pytestmark = pytest.mark.heavy

LEAVING_IS_ASKED = "return !dispatchEvent(new Event('beforeunload', { cancelable: true }))"


class Service:
    """The routes behind their gate, on a port that stays theirs from one start to the next."""

    def __init__(self):
        self.port, self.server = 0, None

    def start(self, model, *, key="", images=None):
        """After scoring `images`, it drops its connections as a killed service does."""
        monitor = Timer()
        monitor.count = Mock()
        api.state.scorer = Scorer(model, monitor)
        gate = Gate(api, Settings.model_construct(api_key=key), lambda: model.id)

        async def app(scope, receive, send):
            if monitor.count.call_count != images:
                await gate(scope, receive, send)
                return
            self.server.should_exit = True
            for connection in list(self.server.server_state.connections):
                connection.transport.abort()

        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
        self.thread = threading.Thread(target=self.server.run, args=[[listener]])
        self.thread.start()
        return f"http://127.0.0.1:{self.port}"

    def stop(self):
        self.server.should_exit = True
        self.thread.join()


@pytest.fixture
def service():
    yield (service := Service())
    service.stop()


@pytest.fixture(scope="module")
def models(folders, tmp_path_factory):
    return [
        train(folders / "known", tmp_path_factory.mktemp(m), members=[m]) for m in ("ltp", "col")
    ]


def give(browser, paths):
    browser.find("#files")[0].send_keys("\n".join(map(str, paths)))


def wait_for(browser, selector, text):
    browser.until(lambda: text in browser.find(selector)[0].text)


def rows_of(browser):
    return list(csv.DictReader(browser.download().decode("utf-8-sig").splitlines()))


def test_the_queue_outlasts_a_stop_a_late_key_and_another_model(browser, service, models, paths):
    model, other = models
    paths = paths[::2]
    browser.get(service.start(model, key="first", images=4))
    wait_for(browser, "#notice", "needs an API key")
    give(browser, paths)
    browser.find("#key")[0].send_keys("wröng☃", Keys.ENTER)
    wait_for(browser, "#notice", "That key is wrong. The 11 waiting files are kept.")
    browser.find("#key")[0].send_keys("first", Keys.ENTER)

    wait_for(browser, "#notice", "does not answer. It may have stopped. The 7 waiting files")
    assert browser.find("#status")[0].text.endswith("0 failed, 7 to go")
    assert [row["error"] for row in rows_of(browser)] == [""] * 4 + ["Not scored yet."] * 7
    give(browser, paths)
    wait_for(browser, "#left-out", "11 files already here")

    service.stop()
    service.start(model, key="first", images=3)  # Nobody presses anything.
    wait_for(browser, "#notice", "The 4 waiting files")

    service.stop()
    service.start(model, key="second")
    wait_for(browser, "#notice", "That key is wrong")
    service.stop()
    browser.find("#key")[0].send_keys("second", Keys.ENTER)
    wait_for(browser, "#notice", "does not answer")

    service.start(other, key="second")
    wait_for(browser, "#notice", f"another model, {other.id}")
    assert browser.find("#status")[0].text.startswith("7 scored")
    service.stop()
    wait_for(browser, "#notice", "does not answer")
    service.start(model, key="second")
    browser.execute_script("document.getElementById('retry').click()")
    wait_for(browser, "#status", "11 scored")
    assert not browser.find("#notice")[0].is_displayed()
    assert [(row["path"], float(row["p_fine"])) for row in rows_of(browser)] == [
        (path.name, pytest.approx(answer.probabilities["fine"], abs=1e-5))
        for path, answer in zip(paths, model.predict(paths), strict=True)
    ]


def test_results_are_only_replaced_or_erased_when_the_user_agrees(browser, service, models, paths):
    model, other = models
    browser.get(service.start(model))
    assert not browser.execute_script(LEAVING_IS_ASKED)
    give(browser, paths[:1])
    wait_for(browser, "#status", "1 scored")
    assert browser.execute_script(LEAVING_IS_ASKED)
    assert browser.find("footer a")[0].get_attribute("target") == "_blank"

    service.stop()
    service.start(other)
    give(browser, paths[1:2])
    wait_for(browser, "#notice", "another model")
    browser.find("#rescore")[0].click()
    browser.switch_to.alert.accept()
    wait_for(browser, "#status", "2 scored")
    assert other.id in browser.find("#about")[0].text
    assert [float(row["p_fine"]) for row in rows_of(browser)] == pytest.approx(
        [answer.probabilities["fine"] for answer in other.predict(paths[:2])], abs=1e-5
    )

    for answer, tiles in (("dismiss", 2), ("accept", 0)):
        browser.find("#clear")[0].click()
        getattr(browser.switch_to.alert, answer)()
        assert len(browser.find(".tile")) == tiles


def test_a_dropped_folder_gives_its_images_which_can_be_filtered(
    browser, service, models, paths, tmp_path
):
    def shown():
        return [name.text for name in browser.find(".tile:not([hidden]) .name")]

    for name in ("w2/a.png", "w10/a.png", "w2/._a.png", "notes.txt", "x.zarr/0/0.0"):
        (tmp_path / "run" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(paths[0], tmp_path / "run" / name)
    for number in range(120):  # A browser lists 100 at a time.
        (tmp_path / f"run/{number}.log").touch()
    Image.new("RGB", (48, 48), "red").save(tmp_path / "run/red.png")
    browser.get(service.start(models[0]))
    data = {"items": [], "files": [str(tmp_path / "run")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": 50, "y": 50, "data": data}
        browser.execute_cdp_cmd("Input.dispatchDragEvent", event)
    browser.until(lambda: browser.find("#status")[0].text.endswith("1 novel, 1 failed"))
    assert browser.find("#left-out")[0].text == "Left out: 122 other files."
    names = ["run/red.png", "run/w2/a.png", "run/w10/a.png", "run/x.zarr"]
    assert [row["path"] for row in rows_of(browser)] == names

    Select(browser.find("[name=mark]")[0]).select_by_value("novel")
    assert (shown(), browser.find(".novel .headline")[0].text) == (["red.png"], DO_NOT_TRUST)
    Select(browser.find("[name=mark]")[0]).select_by_value("")
    browser.find("[name=text]")[0].send_keys("W10")
    assert shown() == ["a.png"]

    browser.find("#folder")[0].send_keys(str(tmp_path / "run"))
    wait_for(browser, "#left-out", "3 files already here")
    for well, shade in (("one", 0), ("two", 9)):  # Alike in name and size, and still two images.
        (tmp_path / well).mkdir()
        Image.new("RGB", (48, 48), shade).save(tmp_path / well / "b.bmp")
        give(browser, [tmp_path / well / "b.bmp"])
    wait_for(browser, "#status", "5 scored")
