"""The report in a browser: on A4, and on a phone."""

import base64
import io
import unicodedata
from collections import defaultdict

import numpy as np
import pypdf
import pytest

A4 = {"paperWidth": 8.27, "paperHeight": 11.69}
LONG = "Atypical squamous cells of undetermined significance, type"
SMALLEST_POINTS = 6


def printed(browser, folder):
    """Print the report, and give each piece of text on a sheet as (y, x, points, text)."""
    browser.get((folder / "report.html").as_uri())
    content = base64.b64decode(browser.execute_cdp_cmd("Page.printToPDF", A4)["data"])
    (folder / "report.pdf").write_bytes(content)
    pieces = []
    for number, sheet in enumerate(pypdf.PdfReader(io.BytesIO(content)).pages):

        def note(text, outer, inner, font, size, number=number, box=sheet.mediabox):
            scale, _, _, _, x, y = pypdf.mult(inner, outer)
            if text.strip() and 0 < x < box.width and 0 < y < box.height:
                words = unicodedata.normalize("NFKC", text.strip())
                pieces.append((round(1000 * number - y), x, scale * size, words))

        sheet.extract_text(visitor_text=note)
    return pieces


def lines_of(pieces):
    lines = defaultdict(list)
    for y, _, _, text in sorted(pieces):
        lines[y] += text.split()
    return list(lines.values())


def holds(lines, wanted):
    return any(line[-len(wanted) :] == wanted for line in lines)


def test_a_printed_report_of_20_classes_has_every_column(browser, made_up, tmp_path):
    classes = [f"{LONG} {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    # The first and the last row have a count of their own in every column.
    counts = np.diag(np.full(20, 5))
    counts[0], counts[-1] = np.arange(21, 41), np.arange(41, 61)
    cells = np.repeat(np.arange(400), counts.ravel())
    made_up(tmp_path, classes, cells // 20, cells % 20)

    pieces = printed(browser, tmp_path)
    lines = lines_of(pieces)
    for row in (range(1, 21), counts[0], counts[-1]):
        assert holds(lines, list(map(str, row)))
    assert min(size for _, _, size, text in pieces if text in ("40", "60")) >= SMALLEST_POINTS
    figure = browser.find("#confusion")[0].get_property("textContent").replace(" ", "")
    assert all(name.replace(" ", "") in figure for name in classes)


FITS = """
    const outside = (part, whole) => {
        const a = part.getBoundingClientRect(), b = whole.getBoundingClientRect();
        return a.left < b.left - 1 || a.right > b.right + 1 || a.bottom > b.bottom + 1;
    };
    const all = selector => [...document.querySelectorAll(selector)];
    const cut = all("svg text").filter(text => outside(text, text.ownerSVGElement));
    const wide = all(arguments[0]).filter(box => box.scrollWidth > box.clientWidth + 1);
    const turned = all("[transform]").filter(text => /[^ -~]/.test(text.textContent));
    return [...cut, ...wide, ...turned].map(e => e.textContent.slice(0, 60));
"""


@pytest.mark.heavy
@pytest.mark.parametrize("count", [2, 20, 121])
def test_nothing_is_cut_off_or_turned_whatever_the_classes(count, browser, made_up, tmp_path):
    stems = [
        LONG,
        "不能排除高级别鳞状上皮内病变的非典型鳞状细胞",
        "hydromedusae_solmundella_partial_dark",
    ]
    classes = [f"{stems[n % 3]} {n}" for n in range(count)]
    truths = np.repeat(range(count), 8)
    made_up(tmp_path, classes, truths, np.where(np.arange(len(truths)) % 8, truths, truths[::-1]))
    browser.get((tmp_path / "report.html").as_uri())
    # On a phone a table may scroll, but not the page. On paper, nothing can.
    for media, width, whole in (("screen", 390, "html"), ("print", 688, "html, .scroll")):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
        assert browser.execute_script(FITS, whole) == []
    if count == 121:
        last = browser.find("#confusion-list tr")[-1].text
        assert " ".join(last.split()) == f"121 {classes[120]} 7 of 8 {classes[0]} (1)"
