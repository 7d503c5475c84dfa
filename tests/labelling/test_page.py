"""The page in a browser, against the command itself."""

import socket
import subprocess
import sys

import httpx
import psutil
import pytest
from selenium.webdriver import ActionChains, Keys

from bioensemble.inputs.datasets.given import read_dataset

pytestmark = pytest.mark.heavy

ODD = "=<img src=x>"
CARDS = """return [...document.querySelectorAll(".card")].map((card) => [
    card.title, ...[".label", ".guess span"].map((chip) => card.querySelector(chip)?.textContent)
])"""


class Command:
    """`label`, which comes back at the same address."""

    def __init__(self, images, table):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url, self.table = f"http://127.0.0.1:{port}/", table
        arguments = "label", images, "-o", table, "--members=col", f"--port={port}"
        self._line = [sys.executable, "-Pm", "bioensemble.cli", *arguments]

    def start(self):
        self.process = subprocess.Popen(self._line, stdout=subprocess.PIPE, text=True)
        assert any(self.url.rstrip("/") in line for line in self.process.stdout)

    def kill(self):
        children = (
            psutil.Process(self.process.pid).children() if self.process.poll() is None else []
        )
        self.process.kill()
        self.process.communicate()
        return children

    def labels(self):
        dataset = read_dataset(self.table)
        return dict(zip((path.name for path in dataset.paths), dataset.labels, strict=True))


class Person:
    def __init__(self, browser):
        self.browser, self.until = browser, browser.until

    def text(self, selector):
        return self.browser.find_element("css selector", selector).text

    def sees(self, selector, text):
        self.until(lambda: text in self.text(selector))

    def press(self, *keys, shift=False):
        chain = ActionChains(self.browser)
        chain = chain.key_down(Keys.SHIFT) if shift else chain
        chain.send_keys(*keys).key_up(Keys.SHIFT).perform()

    def cards(self):
        """Give each card's title, label and guess."""
        return self.browser.execute_script(CARDS)

    def shown(self):
        return {title: label for title, label, _ in self.cards() if label}

    def opens(self, url):
        self.browser.get(url)
        self.until(self.cards)


@pytest.fixture
def command(painted, tmp_path):
    command = Command(painted, tmp_path / "labels.csv")
    command.start()
    yield command
    command.kill()


def test_a_biologist_labels_by_keyboard_and_loses_nothing_to_a_kill(browser, command):
    person = Person(browser)
    person.opens(command.url)
    names = {"red": "red", "green": "green", "blue": ODD}
    person.press(Keys.ESCAPE, "c", *(name + Keys.ENTER for name in names.values()), Keys.ENTER)
    person.sees("#classes", ODD)
    first = [title for title, *_ in person.cards()]
    person.press(*(str(list(names).index(title.partition(".")[0]) + 1) for title in first))
    person.sees("#counts", "20 of 300")
    expected = {title: names[title.partition(".")[0]] for title in first}
    assert command.labels() == expected == person.shown()

    # A guess is a label only once it is accepted, and undo takes that back.
    person.until(lambda: not person.text("#preparing"))
    person.press("n")
    person.sees("#title", "teach most")
    second = person.cards()
    assert [guess for *_, guess in second] == [names[t.partition(".")[0]] + "?" for t, *_ in second]
    person.press(Keys.ENTER, "u", Keys.ENTER, "z")
    person.press(Keys.RIGHT, Keys.RIGHT, shift=True)
    person.press("2")
    person.sees("#counts", "24 of 300 images labelled, 1")
    expected |= {second[0][0]: second[0][2][:-1]} | {title: "green" for title, *_ in second[2:5]}
    assert command.labels() == expected

    # The larger view follows the cursor, and labels work in it.
    person.press("v", "h", "+")
    picture = browser.find_element("css selector", "#stage img")
    person.until(lambda: "white=235&surroundings=false&channel=0" in picture.get_attribute("src"))
    person.until(lambda: picture.get_property("naturalWidth") == 768)
    person.press("1", Keys.ESCAPE)
    person.until(lambda: browser.switch_to.active_element.get_attribute("title") == second[6][0])
    person.press(Keys.LEFT, "r", "rot", Keys.ENTER)
    person.until(lambda: person.shown()[second[5][0]] == "rot")
    expected = {t: label.replace("red", "rot") for t, label in expected.items()}
    expected[second[5][0]] = "rot"
    assert command.labels() == expected

    # What is typed while the command is dead waits in the tab, also through a reload.
    children = command.kill()
    person.press(Keys.RIGHT, "3", "3")
    person.sees("#saved", "2 labels not saved yet")
    assert "start it again" in person.text("#alert")
    assert command.labels() == expected
    assert not psutil.wait_procs(children, timeout=60)[1]
    command.start()
    person.sees("#saved", "All saved")
    expected |= {title: ODD for title, *_ in second[6:8]}
    assert command.labels() == expected
    before = person.cards()
    person.opens(command.url)
    assert person.cards() == before
    person.press("z")
    person.sees("#counts", f"{len(expected) - 1} of 300")

    # Another tab's label shows here.
    card = browser.find_elements("css selector", ".card")[-1].get_attribute("data-id")
    change = {"changes": [{"id": card, "label": "new"}]}
    httpx.post(f"{command.url}api/labels", json=change, trust_env=False, timeout=60)
    person.until(lambda: person.shown().get(second[-1][0]) == "new")
    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert all(entry["name"].startswith(command.url) for entry in loaded)
    assert not browser.find_elements("css selector", "img[src=x]")
