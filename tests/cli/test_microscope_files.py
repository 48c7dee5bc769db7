"""Voxel sizes and channels as microscopes and their converters state them."""

import json
import tomllib

import numpy as np
import pytest
import tifffile
from copying import assert_read_as
from labelled_scans import QUICK, save_ome_zarr

MONO = {"photometric": "minisblack"}
PLAIN = MONO | {"metadata": None}
PAGES = np.arange(10 * 6 * 7, dtype="u2").reshape(10, 6, 7)


def spacing(desk, name):
    return desk.json("inspect", name).get("spacing_um")


def ome_xml(runs="<TiffData/>", start="<OME "):
    return (
        f'<?xml version="1.0"?>{start}xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image>'
        '<Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="7" SizeY="6" SizeC="2" SizeZ="5" SizeT="1">'
        f"{runs}</Pixels></Image></OME>"
    )


def as_two_channels(pages):
    return pages.reshape(-1, 2, 6, 7).swapaxes(0, 1)


@pytest.mark.parametrize(
    ("unit", "sizes"), [("um", [2, 0.5, 0.25]), ("cm", [2e4, 0.5, 0.25]), ("micron", None), ("nm", None)]
)
def test_tags_in_centimetres_beside_imagej_units(desk, unit, sizes):
    text = f"ImageJ=1.51\nslices=10\nunit={unit}\nspacing=2\n"
    tags = {"resolution": (4e4, 2e4), "resolutionunit": "centimeter"}
    tifffile.imwrite(desk / "a.tif", PAGES, description=text, **tags, **PLAIN)
    assert spacing(desk, "a.tif") == (sizes and pytest.approx(sizes))


@pytest.mark.parametrize(
    "options",
    [
        {"software": "SI.VERSION_MAJOR = 2020\nSI.hChannels.channelSave = [1;3]\nSI.b = [1 2 3]"},
        {"description": "frameNumbers = 1\nscanimage.SI.hChannels.channelSave = [1 2]\n"},
        {"description": ome_xml(start="<OME\r\n")},
        {"description": ome_xml(start="<OME\t")},
        {"description": b"\xef\xbb\xbf" + ome_xml().encode()},
    ],
)
def test_channels_in_turn_are_not_slices(desk, copier, options):
    tifffile.imwrite(desk / "a.tif", PAGES, **options, **PLAIN)
    assert_read_as(desk, copier, "a.tif", as_two_channels(PAGES))
    tifffile.imwrite(desk / "b.tif", PAGES[:9], **options, **PLAIN)
    message = desk.refusal("inspect", "b.tif")
    assert "the file has 9 pages" in message or "no page for 1 of them" in message


def test_other_programs_pages(desk, copier):
    tifffile.imwrite(desk / "a.tif", PAGES, software="SI.hChannels.channelSave = 2\nSI.b = [1 2]", **PLAIN)
    assert_read_as(desk, copier, "a.tif", PAGES[None])
    tifffile.imwrite(desk / "b.tif", PAGES[:2], software="PerkinElmer-QPI", **PLAIN)
    assert_read_as(desk, copier, "b.tif", PAGES[:2, None])
    tifffile.imwrite(desk / "c.tif", PAGES, extratags=[(34362, "d", 8, [0.0] * 8, False)], **PLAIN)
    assert "FluoView" in desk.refusal("inspect", "c.tif")


def test_a_part_of_another_acquisition_is_refused(desk, copier):
    runs = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="{count}">'
        f'<UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID></TiffData>'
        for z, count, name in ((0, 6, "a"), (3, 4, "b"))
    )

    def write(name, pages, uuid):
        text = ome_xml(runs, f'<OME UUID="urn:uuid:{uuid}" ')
        tifffile.imwrite(desk / f"{name}.ome.tif", pages, description=text, **PLAIN)

    write("a", PAGES[:6], "a")
    write("b", PAGES[6:], "b")
    assert_read_as(desk, copier, "a.ome.tif", as_two_channels(PAGES))
    write("b", PAGES[6:], "c")
    assert "UUID" in desk.refusal("inspect", "a.ome.tif")


def test_pictures_at_two_magnifications_are_no_volume(desk):
    (desk / "s").mkdir()
    for i, pixels in enumerate((2e4, 2e4, 4e4)):
        tags = {"resolution": (pixels, pixels), "resolutionunit": "centimeter"}
        tifffile.imwrite(desk / f"s/p{i}.tif", PAGES[i], **tags, **PLAIN)
    assert "p0.tif has voxels of 0.5 um and p2.tif of 0.25 um" in desk.refusal("inspect", "s")


def test_an_ome_zarr_axis_without_the_unit_of_the_others_has_no_size(desk):
    save_ome_zarr(desk / "a.zarr", PAGES, [1, 0.1, 0.1])
    assert spacing(desk, "a.zarr") == pytest.approx([1, 0.1, 0.1])
    attributes = json.loads((desk / "a.zarr/.zattrs").read_text())
    del attributes["multiscales"][0]["axes"][0]["unit"]
    (desk / "a.zarr/.zattrs").write_text(json.dumps(attributes))
    assert spacing(desk, "a.zarr") is None


def test_nnunet_keeps_the_spacing_of_a_tiff_beside_it(desk):
    for folder in ("imagesTr", "labelsTr"):
        (desk / "D" / folder).mkdir(parents=True)
    for name in "ab":
        tifffile.imwrite(desk / f"D/imagesTr/{name}_0000.tif", PAGES, **MONO)
        tifffile.imwrite(desk / f"D/labelsTr/{name}.tif", PAGES % 2, **MONO)
        (desk / f"D/imagesTr/{name}.json").write_text('{"spacing": [1, 0.126, 0.126]}')
    description = {"channel_names": {"0": "f"}, "labels": {"background": 0, "cell": 1}, "file_ending": ".tif"}
    (desk / "D/dataset.json").write_text(json.dumps(description))
    desk.run("init", "D", "-o", "c.toml")
    assert tomllib.loads((desk / "c.toml").read_text())["data"]["spacing"] == [1, 0.126, 0.126]
    desk.run("train", "c.toml", "-o", "run", *QUICK)
    (desk / "D/imagesTr/b.json").write_text('{"spacing": [2, 0.126, 0.126]}')
    assert "different spacings" in desk.refusal("init", "D", "-o", "d.toml")
    (desk / "D/imagesTr/b.json").write_text('{"spacing": [2, 0.1')
    assert "b.json" in desk.refusal("init", "D", "-o", "d.toml")
