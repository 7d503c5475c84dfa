import re

import numpy as np
import tifffile
from PIL import Image
from selenium.webdriver import Keys

from bioensemble.models import Prediction
from bioensemble.models.batch.tables import draft_scores

ODD_NAME = """=1;+<img src=x>,"é".tif"""
NOT_IMAGES = [
    *(f"{start}a" for start in [*"=+-@\uff1d\uff0b\uff0d\uff20' \t\u3000", "'=", "' ", '" =']),
    *(f"a{mark}=b" for mark in ",;\t\r\n "),
]
DROP = """
    const dataTransfer = new DataTransfer();
    for (const name of arguments[0]) dataTransfer.items.add(new File(["no picture"], name));
    document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
"""


def test_a_biologist_signs_in_scores_a_tiff_and_downloads_the_table(
    browser, client, post, paths, tmp_path
):
    find, until, press = browser.find, browser.until, browser.press

    browser.get(str(client.base_url))
    until(lambda: "needs an API key" in find("#notice")[0].text)
    press("wrong", Keys.ENTER)
    until(lambda: "is wrong" in find("#notice")[0].text)
    press(client.headers["x-api-key"], Keys.ENTER)
    until(lambda: browser.switch_to.active_element.text == "Choose images")
    described = client.get("/model").json()
    assert [name.text for name in find("#recalls th")] == ["fine", "medium", "rough"]
    assert f"of {described['per_class']['rough']['images']} found" in find("#recalls td")[2].text
    assert [item.text.split() for item in find("#warnings li")] == [
        warning.split() for warning in described["warnings"]
    ]
    assert find("header")[0].text.count("No groups were kept apart.") == 1

    Image.open(paths[-1]).save(tmp_path / ODD_NAME)
    find("#files")[0].send_keys(str(tmp_path / ODD_NAME))
    browser.execute_script(DROP, ["notes.txt"])
    until(lambda: find("#status")[0].text.endswith("1 failed"))
    assert [name.text for name in find(".name")] == [ODD_NAME, "notes.txt"]
    assert [headline.text for headline in find(".headline")] == ["rough", "Failed"]
    find(".tile")[0].send_keys(Keys.ENTER)
    assert (find("h2")[0].text, find(".label")[0].text) == (ODD_NAME, "rough")
    until(lambda: [img.get_property("naturalWidth") for img in find("figure img")] == [512, 512])
    assert (len(find("dialog progress")), len(find(".votes tr"))) == (3, 5)
    press(Keys.ARROW_RIGHT)
    assert "is not a TIFF" in find(".message")[0].text
    press(Keys.ESCAPE)

    # The page writes the table itself, so that it can be saved after the service has stopped.
    browser.execute_script(DROP, NOT_IMAGES)
    until(lambda: find("#status")[0].text.endswith(f"{1 + len(NOT_IMAGES)} failed"))
    table = browser.download()
    (entry,) = post(tmp_path / ODD_NAME, route="/explain").json()["predictions"]
    fields = {
        key: entry[key] for key in ("label", "confidence", "probabilities", "review", "novel")
    }
    errors = [remark.get_property("textContent") for remark in find(".failed .remark")]
    failures = map(Prediction.failed, ["notes.txt", *NOT_IMAGES], errors)
    draft_scores(
        tmp_path / "ours.csv", [Prediction(ODD_NAME, **fields), *failures], described["classes"]
    )
    assert table == (tmp_path / "ours.csv").read_bytes()
    loaded = browser.execute_script(
        "return performance.getEntriesByType('resource').map(r => r.name)"
    )
    assert all(url.removeprefix("blob:").startswith(str(client.base_url)) for url in loaded)


def test_a_biologist_sends_channel_files_with_a_mask_and_a_file_of_scenes(
    browser, client, paths, tmp_path
):
    find, until = browser.find, browser.until
    fine, rough = (np.asarray(Image.open(path)) for path in (paths[0], paths[-1]))
    channels = [tmp_path / f"field_w{number}.png" for number in (1, 2, 3)]
    for number, path in enumerate(channels):
        Image.fromarray(np.hstack([fine, rough, rough])[..., number]).save(path)
    labels = np.uint8([[1, 2, 3]]).repeat(48, axis=0).repeat(48, axis=1)
    Image.fromarray(labels).save(tmp_path / "mask.png")
    with tifffile.TiffWriter(tmp_path / "two.ome.tif") as file:
        for name, pixels in {"<b>left": fine, "right": rough}.items():
            file.write(pixels, photometric="rgb", metadata={"Name": name})

    browser.get(str(client.base_url))
    until(lambda: "needs an API key" in find("#notice")[0].text)
    find("#key")[0].send_keys(client.headers["x-api-key"], Keys.ENTER)
    until(lambda: find("#about")[0].text)
    find("#together summary")[0].click()
    find("#channels")[0].send_keys("\n".join(map(str, channels)))
    find("#objects")[0].send_keys(str(tmp_path / "mask.png"))
    find("#field button")[0].click()
    find("#files")[0].send_keys(str(tmp_path / "two.ome.tif"))
    until(lambda: re.fullmatch("5 scored.* 0 failed", find("#status")[0].text))
    find(".tile")[0].click()
    assert [row.text for row in find(".counts tr")] == ["fine 1", "medium 0", "rough 2"]
    until(lambda: find(".outlined")[0].get_property("naturalWidth") == 1280)
    browser.press(Keys.ESCAPE)
    assert [name.text for name in find(".name")][1:] == [
        "two.ome.tif: <b>left",
        "two.ome.tif: right",
    ]
    assert [label.text for label in find(".headline")][1:] == ["fine", "rough"]

    lines = browser.download().decode("utf-8-sig").splitlines()
    assert lines[0].endswith("p_rough,scene,object,xmin,ymin,xmax,ymax,path_1,path_2,path_3")
    assert lines[2].endswith(",,2,48,0,96,48,field_w1.png,field_w2.png,field_w3.png")
    assert lines[5].endswith(",right,,,,,,,,")
