"""A tile is compared with the same place in the array that its slide was written from."""

from dataclasses import replace

import numpy as np
import psutil
import pydicom
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

from bioensemble.inputs.datasets.hints import Hints
from bioensemble.inputs.datasets.unlabelled import list_unlabelled
from bioensemble.inputs.images import limits
from bioensemble.inputs.images.objects import Box, Tile
from bioensemble.inputs.images.reader import Sample
from bioensemble.inputs.preprocessing.survey import survey_images
from bioensemble.inputs.slides.overview import read_overview
from bioensemble.inputs.slides.recognition import kind_of
from bioensemble.system.errors import ImageError

from ...slides import CELL, cells_of, damage, halved, picture, write_ome, write_svs
from .scanners import write_mirax, write_ndpi

RGB = picture()
DEEP = np.random.default_rng(0).integers(4096, size=(384, 640, 5), dtype=np.uint16)
STAINS = ["DAPI", "CD3", "CD8", "CK", "Ki67"]
BOX = Box(100, 70, 260, 230)


def write_zarr(path, pixels, **more):
    group, datasets = zarr.open_group(path, mode="w"), []
    for number, level in enumerate((pixels, halved(pixels))):
        group.create_array(str(number), data=level.transpose(2, 0, 1).copy(), chunks=(2, 150, 200))
        scale = {"type": "scale", "scale": [1, *[2**number * 1000] * 2]}
        datasets.append({"path": str(number), "coordinateTransformations": [scale]})
    axes = [{"name": "c"}, *({"name": axis, "unit": "nanometer"} for axis in "yx")]
    group.attrs["ome"] = {"multiscales": [{"axes": axes, "datasets": datasets, **more}]}
    return path


def write_pages(path, pixels):
    """A pyramid whose levels are just further pages, with the colours stored apart."""
    with tifffile.TiffWriter(path, byteorder=">", bigtiff=True) as file:
        for level in (pixels, halved(pixels)):
            planes = level.transpose(2, 0, 1)
            file.write(planes, tile=(32, 32), photometric="rgb", planarconfig="separate")
    return path


def write_dicom(folder, pixels):
    folder.mkdir()
    series, study = pydicom.uid.generate_uid(), pydicom.uid.generate_uid()
    for number, level in enumerate((pixels, halved(pixels))):
        rows, columns = (side // 64 for side in level.shape[:2])
        frames = level.reshape(rows, 64, columns, 64, 3).swapaxes(1, 2).reshape(-1, 64, 64, 3)
        file, measures, shared = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
        file.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
        file.set_pixel_data(frames, "RGB", 8)
        file.SeriesInstanceUID, file.StudyInstanceUID = series, study
        file.ImageType = ["DERIVED", "PRIMARY", "VOLUME", "RESAMPLED" if number else "NONE"]
        file.DimensionOrganizationType, file.TotalPixelMatrixFocalPlanes = "TILED_FULL", 1
        file.TotalPixelMatrixRows, file.TotalPixelMatrixColumns = level.shape[:2]
        measures.PixelSpacing = [0.001 * 2**number] * 2
        shared.PixelMeasuresSequence, file.SharedFunctionalGroupsSequence = [measures], [shared]
        file.save_as(folder / f"{9 - number}.dcm", enforce_file_format=True)
    return folder / "9.dcm"


PYRAMIDS = {
    "a.svs": (write_svs, RGB),
    "a.ome.tif": (write_ome, RGB),
    "stains.ome.tif": (lambda path, pixels: write_ome(path, pixels, names=STAINS), DEEP),
    "a.zarr": (write_zarr, DEEP),
    "pages.tif": (write_pages, RGB),
    "dicom": (write_dicom, RGB),
    "a.mrxs": (write_mirax, RGB),
}


def tile_of(source, box=BOX, side=None):
    shape = (side, side) if side else box.shape
    tile = Tile("tile 1", box, shape=shape, pixel_size=1, cell=box, area=0)
    return replace(Sample.of(source), object=tile)


@pytest.mark.parametrize("name", PYRAMIDS)
def test_a_tile_is_read_from_the_coarsest_level_that_has_its_detail(name, tmp_path):
    write, pixels = PYRAMIDS[name]
    path = write(tmp_path / name, pixels)
    assert_array_equal(tile_of(path).read(), pixels[BOX.slices])
    assert_array_equal(tile_of(path, side=80).read(), halved(pixels)[35:115, 50:130])
    quartered = tile_of(path, side=40).read().astype(int)
    assert np.abs(quartered - halved(halved(pixels)[35:115, 50:130])).max() <= 1
    corner = Box(600, 344, 640, 384)
    assert_array_equal(tile_of(path, corner).read(), pixels[corner.slices])
    with Sample.of(path).open_slide() as slide:
        assert [level.downsample for level in slide.levels] == [1, 2]
        assert slide.info.pixel_size == (None if name == "pages.tif" else 1)
    assert kind_of(Sample.of(path), longest=96) == "slide"


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_plain_tiff_past_the_limit_is_a_slide_and_is_read_by_its_strips(
    compression, tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_PIXELS", 200**2)
    path, pixels = tmp_path / "a.tif", DEEP[..., :3]
    tifffile.imwrite(path, pixels, photometric="rgb", compression=compression, byteorder=">")
    assert kind_of(Sample.of(path)) == "slide"
    assert_array_equal(tile_of(path).read(), pixels[BOX.slices])


def test_a_stack_and_a_file_for_each_channel_are_read_by_region(tmp_path):
    planes = DEEP.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "z.ome.tif", planes, tile=(64, 64), metadata={"axes": "ZYX"})
    assert_array_equal(
        tile_of(tmp_path / "z.ome.tif").read(stack="max")[..., 0], DEEP[BOX.slices].max(axis=2)
    )
    for number in (0, 1):
        tifffile.imwrite(tmp_path / f"{number}.tif", planes[number], tile=(64, 64))
    joined = Sample.of_channels("a", {n: Sample.of(tmp_path / f"{n}.tif") for n in "01"})
    assert_array_equal(tile_of(joined).read(), DEEP[BOX.slices][..., :2])


def test_a_picture_is_tiled_the_way_up_that_it_is_seen(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "a.png", exif=exif)
    box = Box(500, 300, 640, 384)
    assert_array_equal(tile_of(tmp_path / "a.png", box).read(), RGB[box.slices])


@pytest.mark.parametrize("name", ["a.svs", "a.ome.tif"])
def test_damage_in_one_level_is_made_good_from_a_finer_and_costs_no_other_tile(name, tmp_path):
    path = PYRAMIDS[name][0](tmp_path / name, RGB)
    damage(path, 100, 100, level=1)
    with Sample.of(path).open_slide() as slide:
        overview = read_overview(slide, 2)
    assert not overview.damaged.any()
    assert np.abs(overview.pixels.astype(int) - halved(RGB)).max() <= 1
    damage(path, 10, 10)
    spoilt, sound = survey_images([tile_of(path, Box(0, 0, 32, 32)), tile_of(path)])
    assert "is damaged" in str(spoilt)
    assert sound.digest == survey_images([Sample("", RGB[BOX.slices], pixel_size=1)])[0].digest
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_the_files_of_a_dicom_slide_are_one_slide(tmp_path):
    write_dicom(tmp_path / "scan", RGB)
    listed = list_unlabelled([tmp_path], hints=Hints(tile_size=CELL))
    assert {(s.name, s.tile.box[:2]) for s in listed.images} == {
        (str(tmp_path / "scan" / "9.dcm"), corner) for corner in cells_of()
    }


def test_ndpi_and_mirax_slides_have_the_tiles_of_their_scanned_areas(tmp_path):
    paths = write_mirax(tmp_path / "a.mrxs", RGB), write_ndpi(tmp_path / "b.ndpi", RGB)
    listed = list_unlabelled([tmp_path], hints=Hints(tile_size=CELL))
    assert {(s.name, s.tile.box[:2]) for s in listed.images} == {
        (str(path), corner) for path in paths for corner in cells_of()
    }
    assert np.abs(tile_of(paths[1]).read().astype(int) - RGB[BOX.slices]).max() <= 4  # JPEG.


def test_the_label_and_macro_pictures_of_a_converted_slide_are_no_slides(tmp_path):
    series = {"": RGB, "label image": RGB[:90, :90], "macro mask image": RGB[:60, :200]}
    zarr.create_group(tmp_path / "a.zarr", attributes={"ome": {"bioformats2raw.layout": 3}})
    with tifffile.TiffWriter(tmp_path / "b.ome.tif", ome=True) as file:
        for number, (name, pixels) in enumerate(series.items()):
            write_zarr(tmp_path / "a.zarr" / str(number), pixels, name=name)
            file.write(pixels, tile=(64, 64), metadata={"Name": name})
    listed = list_unlabelled([tmp_path], hints=Hints(tiles=True, tile_size=CELL, pixel_size=1))
    assert [(s.scene, s.tile.box[:2]) for s in listed.images] == 2 * [(None, c) for c in cells_of()]


def test_the_preview_of_a_mirax_slide_is_never_taken_for_the_slide(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.mrxs", "JPEG")
    (sample,) = list_unlabelled([tmp_path]).images
    with pytest.raises(ImageError, match="needs its folder a/ beside it"):
        sample.read()


def test_a_pyramid_of_a_fields_size_is_taken_whole_with_a_note(tmp_path):
    write_ome(tmp_path / "a.ome.tif", RGB)
    listed = list_unlabelled([tmp_path])
    assert [sample.tile for sample in listed.images] == [None]
    assert "If they are slides, add --tiles" in listed.notes[0]


def test_the_tiles_at_a_slides_edges_are_whole_and_their_areas_add_up_to_it(tmp_path):
    write_svs(tmp_path / "a.svs", picture(["FFF"] * 2)[:100, :150].repeat(4, 0).repeat(4, 1), 0.25)
    tiles = [s.tile for s in list_unlabelled([tmp_path], hints=Hints(tile_size=64)).images]
    assert {(tile.box.shape, tile.shape) for tile in tiles} == {((256, 256), (128, 128))}
    assert tiles[-1].box == (344, 144, 600, 400)
    assert sum(tile.area for tile in tiles) == pytest.approx(0.15 * 0.1)
