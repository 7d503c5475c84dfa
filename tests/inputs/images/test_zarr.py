import json
import shutil
import tracemalloc
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from bioensemble.inputs.datasets.folders import find_images
from bioensemble.inputs.datasets.given import list_data, samples_of
from bioensemble.inputs.datasets.unlabelled import list_unlabelled
from bioensemble.inputs.grouping.origins import file_codes
from bioensemble.inputs.images.reader import Sample
from bioensemble.inputs.images.scenes import scenes_of
from bioensemble.system.errors import ImageError

from ..writers import noise

CZYX = noise(2, 3, 16, 24, dtype=np.uint16)
VERSIONS = pytest.mark.parametrize("version", ["0.4", "0.5"])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def group(path, version, **metadata):
    attributes = {"ome": {"version": version, **metadata}} if version == "0.5" else metadata
    return zarr.create_group(path, zarr_format=3 if version == "0.5" else 2, attributes=attributes)


def image(path, pixels=CZYX, axes="czyx", version="0.4", level="0", **options):
    scale = [{"type": "scale", "scale": [250] * len(axes)}]
    pyramid = {
        "axes": [{"name": axis, "unit": "nanometer"} for axis in axes],
        "datasets": [{"path": level, "coordinateTransformations": scale}],
    }
    omero = {"channels": [{"label": "DAPI"}, {"label": "GFP"}]}
    made = group(path, version, multiscales=[pyramid], omero=omero)
    made.create_array("0", data=pixels, **options)
    return Path(path)


def plate(path, version):
    group(path, version, plate={"wells": [{"path": "A/1"}, {"path": "B/12"}, {"path": "C/3"}]})
    for row, well in enumerate(["A/1", "B/12"]):
        group(f"{path}/{well}", version, well={"images": [{"path": "0"}, {"path": "1"}]})
        for field in range(2):
            image(f"{path}/{well}/{field}", CZYX[row, field], "yx", version)
    return Path(path)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@VERSIONS
def test_an_image_is_read_from_its_folder_or_a_zip_file(version):
    shards = {"shards": (2, 3, 16, 24)} if version == "0.5" else {}
    folder = image("in/a.zarr", version=version, chunks=(1, 1, 8, 24), **shards)
    flat, nested = shutil.make_archive("a", "zip", folder), shutil.make_archive("b", "zip", "in")
    for content in (folder, Path(flat), Path(nested).read_bytes()):
        with Sample("a", content).open() as opened:
            assert (opened.info.channel_names, opened.info.pixel_size) == (("DAPI", "GFP"), 0.25)
            assert_array_equal(opened.read(stack="2"), np.dstack(CZYX[:, 1]), strict=True)


def test_a_zarr_folder_is_an_image_and_other_zip_files_are_not():
    paths = [image("data/a/1.zarr"), image("data/b/plain", version="0.5")]
    image("data/a/1.zarr/labels/nuclei")
    Path("notes").mkdir()
    other = Path(shutil.make_archive("data/a/notes", "zip", "notes"))
    assert find_images([Path("data")]) == (paths, 1)
    assert tuple(list_data(Path("data")).labels) == ("a", "b")
    assert [sample.content for sample in samples_of("data/a/1.zarr")] == paths[:1]
    with pytest.raises(ImageError, match="is not a TIFF"):
        Sample.of(other).read()


@VERSIONS
def test_a_plate_gives_a_row_for_each_field(version):
    found = list_unlabelled([plate("p1.ome.zarr", version)], groups="well")
    assert [sample.scene for sample in found.images] == [
        "A/1/0",
        "A/1/1",
        "B/12/0",
        "B/12/1",
        "C/3",
    ]
    assert found.groups == ("A1", "A1", "B12", "B12", "C3")
    assert (found.columns["plate"], found.columns["field"]) == (("p1",) * 5, (*"0101", ""))
    assert str(found.relative_paths[2]) == "p1.ome.zarr/B/12/0"
    assert_array_equal(found.images[2].read()[..., 0], CZYX[1, 0])
    with pytest.raises(ImageError, match=r"\(scene C/3\) has no OME metadata"):
        found.images[4].read()


def test_the_series_that_bioformats2raw_writes_are_scenes():
    group("a.zarr", "0.4", **{"bioformats2raw.layout": 3})
    for number in range(2):
        image(f"a.zarr/{number}", CZYX[0, number], "yx")
    read = [scene.read()[..., 0] for scene in scenes_of(Sample.of("a.zarr"))]
    assert_array_equal(read, CZYX[0, :2])


def test_the_stamp_changes_with_a_chunk_of_its_own_field_only():
    first, second, *_ = scenes_of(Sample.of(plate("p.zarr", "0.5")))
    before = first.stamp(), second.stamp()
    zarr.open_array("p.zarr/A/1/1/0", mode="r+")[0, 0] = 1
    image("p.zarr/A/1/0/labels/nuclei")
    assert (first.stamp() == before[0], second.stamp() == before[1]) == (True, False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shape": [2, 3, 90_000, 90_000]}, "past the limit of 67,108,864 pixels"),
        ({"shape": [2, 3, 4000, 4000], "chunks": [1, 1, 1, 1]}, "limit of 1,048,576 chunks"),
        ({"compressor": {"id": "pickle"}}, "cannot be read.*pickle"),
        ({"filters": [{"id": "base64"}]}, r"no decoder for \(Zarr codec base64\)"),
        ({"compressor": {"id": "zlib"}}, "is damaged"),
    ],
)
def test_a_header_is_judged_before_it_is_followed(changes, message):
    edit(image("a.zarr") / "0/.zarray", **changes)
    with pytest.raises(ImageError, match=message):
        Sample.of("a.zarr").read(stack="max")


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *(("0.4", name) for name in ("blosc", "bz2", "gzip", "lz4", "lzma", "zlib", "zstd")),
        *(("0.5", name) for name in ("blosc", "gzip", "zstd")),
    ],
)
def test_a_chunk_inflates_no_further_than_its_shape_needs(version, name):
    codec = numcodecs.get_codec({"id": name} | ({"preset": 0} if name == "lzma" else {}))
    named = codec if version == "0.4" else getattr(zarr.codecs, f"{name.title()}Codec")()
    sample = Sample.of(image("a.zarr", CZYX[0, 0], "yx", version, compressors=named))
    assert_array_equal(sample.read()[..., 0], CZYX[0, 0], strict=True)
    chunk = Path("a.zarr/0", "0.0" if version == "0.4" else "c/0/0")
    chunk.write_bytes(codec.encode(bytes(2**24)))
    assert peak_bytes_in_refusing(sample) < 2**22


def test_a_chunk_in_a_shard_is_capped_too():
    wide = np.ones((4096, 4096), np.uint8)
    folder = image("a.zarr", wide, "yx", "0.5", chunks=wide.shape, shards=wide.shape)
    header = folder / "0/zarr.json"
    header.write_text(header.read_text().replace("4096", "16"))
    assert peak_bytes_in_refusing(Sample.of(folder)) < 2**22


def test_filters_may_widen_a_chunk():
    filters = [numcodecs.Delta("u2", astype="i8"), numcodecs.CRC32()]
    folder = image("a.zarr", plane := noise(256, 256, dtype=np.uint16), "yx", filters=filters)
    assert_array_equal(Sample.of(folder).read()[..., 0], plane, strict=True)


def peak_bytes_in_refusing(sample):
    tracemalloc.start()
    try:
        with pytest.raises(ImageError, match="is damaged"):
            sample.read()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_metadata_never_leads_out_of_the_folder(tmp_path):
    image("other.zarr")
    for number, level in enumerate(["../other.zarr/0", f"{tmp_path}/other.zarr/0"]):
        with pytest.raises(ImageError, match="cannot be read"):
            Sample.of(image(f"{number}.zarr", level=level)).read(stack="max")


@pytest.mark.real_data
def test_real_zarr_folders_equal_their_librarys_reading(real_data):
    samples = list_unlabelled([real_data / "formats/zarr"]).images
    assert len(samples) == 11  # Seven images, and a plate of four fields.
    for sample in samples:
        stored = zarr.open_group(sample.content / (sample.scene or ""), mode="r")
        (pyramid,) = stored.attrs.get("ome", stored.attrs)["multiscales"]
        axes = [axis["name"] for axis in pyramid["axes"]]
        pixels = stored[pyramid["datasets"][0]["path"]][:]
        pixels = pixels.max(axis=tuple(n for n, axis in enumerate(axes) if axis in "tz"))
        expected = np.dstack(pixels if "c" in axes else [pixels])
        assert_array_equal(sample.read(stack="max"), expected, strict=True)


def test_a_split_may_part_a_plates_wells_but_not_a_wells_fields():
    rows = [f"{plate(name, '0.4')},A/1/0,a" for name in "pq"]
    rows += [f"p,{scene},b" for scene in ("B/12/0", "A/1/1", "B/12/1")]
    Path("t.csv").write_text("\n".join(["path,scene,label", *rows]))
    assert file_codes(list_data(Path("t.csv")).images).tolist() == [0, 1, 2, 0, 2]
