"""Voxel sizes and channels as microscopes and their converters state them."""

import itertools
import json
import struct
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


def scanimage(desk, pages, description="frameNumberAcquisition = 1\n", **settings):
    """hStackManager's settings need no prefix."""
    names = {name: name.replace("_", ".") if "_" in name else f"hStackManager.{name}" for name in settings}
    lines = ["SI.hChannels.channelSave = [1;2]", *(f"SI.{names[k]} = {v}" for k, v in settings.items())]
    tifffile.imwrite(desk / "a.tif", pages, software="\n".join(lines), description=description, **PLAIN)


FRAMES = np.arange(12 * 2 * 6 * 7, dtype="i2").reshape(12, 2, 6, 7)
FAST = {"stackMode": "'fast'", "actualNumSlices": 3, "numFramesPerVolume": 3, "framesPerSlice": "Inf"}
FAST |= {"numFramesPerVolumeWithFlyback": 4}


@pytest.mark.parametrize(
    ("settings", "frames"),
    [
        ({"enable": "false", "actualNumSlices": 4, "framesPerSlice": 12}, np.arange(12)[:, None]),
        ({"numSlices": 1, "framesPerSlice": "Inf"}, np.arange(12)[:, None]),
        ({"numSlices": 12, "framesPerSlice": 8, "hScan2D_logAverageFactor": 8}, np.arange(12)),
        ({"stackMode": "'slow'", "actualNumSlices": 4, "framesPerSlice": 3}, np.arange(12).reshape(4, 3).T),
        (FAST, np.arange(12).reshape(3, 4)[:, :3]),
        (
            {"numSlices": 5, "hFastZ_enable": "true", "hFastZ_numFramesPerVolume": 6},
            np.arange(12).reshape(2, 6)[:, :5],
        ),
    ],
)
def test_scanimage_frames_are_slices_or_time_points(desk, copier, settings, frames):
    scanimage(desk, FRAMES.reshape(-1, 6, 7), **settings)
    assert_read_as(desk, copier, "a.tif", FRAMES[frames].swapaxes(-3, -4))


def test_scanimage_frames_that_are_not_whole_volumes_are_refused(desk):
    pages = FRAMES.reshape(-1, 6, 7)
    scanimage(desk, pages[:20], **FAST)
    assert "10 frames, and each volume takes 4" in desk.refusal("inspect", "a.tif")
    scanimage(desk, pages, "frameNumberAcquisition = 31\n", **FAST)
    assert "starts at frame 31" in desk.refusal("inspect", "a.tif")
    old = "state.acq.numberOfChannelsSave=2\rstate.acq.numberOfZSlices=4\r"
    tifffile.imwrite(desk / "a.tif", pages, description=old, **PLAIN)
    assert "12 frames are not one for each of its 4 slices" in desk.refusal("inspect", "a.tif")


def save_ndtiff(folder, images, per_file=7, word=483729):
    """`images` are pairs of axes and pixels, in the order in which they were taken."""
    folder.mkdir(exist_ok=True)
    index = b""
    for first in range(0, len(images), per_file):
        name = f"a_NDTiffStack_{first // per_file}.tif".replace("_0", "")
        part = images[first : first + per_file]
        content = b"II" + struct.pack("<HIIIIII", 42, 36, word, 3, 3, 2355492, 8) + b'{"a": 1}'
        for number, (axes, pixels) in enumerate(part, 1):
            start = len(content) + 2 + 8 * 12 + 4
            tags = {256: 7, 257: 6, 258: 16, 262: 1, 273: start, 278: 6, 279: pixels.nbytes}
            content += struct.pack("<H", 8) + b"".join(struct.pack("<HHII", t, 4, 1, tags[t]) for t in tags)
            content += struct.pack("<HHII", 51123, 2, 8, 28)  # the image's metadata
            content += struct.pack("<I", (start + pixels.nbytes) * (number < len(part))) + pixels.tobytes()
            for text in (json.dumps(axes), name):
                index += struct.pack("<I", len(text)) + text.encode()
            index += struct.pack("<8I", start, 7, 6, 1, 0, 0, 0, 0)
        (folder / name).write_bytes(content)
    (folder / "NDTiff.index").write_bytes(index)


def test_ndtiff_is_read_by_its_index(desk, copier):
    places = itertools.product(range(2), ("GFP", "DAPI"), (-1, 0, 1))
    images = [
        ({"time": t, "channel": c, "z": z}, pixels)
        for (t, c, z), pixels in zip(places, FRAMES[:, 0].astype("u2"), strict=True)
    ]
    save_ndtiff(desk / "d", images)
    with tifffile.TiffFile(desk / "d/a_NDTiffStack.tif") as file:
        assert file.series[0].axes == "TCZYX"
        values = file.asarray()
    assert_read_as(desk, copier, "d/a_NDTiffStack_1.tif", values)
    assert len(desk.json("predict", copier(2), "d", "-o", "all")["files"]) == 1

    wells = [({"position": axes["time"]} | axes | {"time": 0}, pixels) for axes, pixels in images]
    save_ndtiff(desk / "d", wells[:-1])
    assert_read_as(desk, copier, "d/a_NDTiffStack.tif", values[0], "--set", "data.input=series_0")
    save_ndtiff(desk / "d", images[:-1])
    assert "no image for 1 of those" in desk.refusal("inspect", "d/a_NDTiffStack.tif")
    index = (desk / "d/NDTiff.index").read_bytes()
    (desk / "d/NDTiff.index").write_bytes(index[:-9])
    assert "NDTiff.index: it is truncated" in desk.refusal("inspect", "d/a_NDTiffStack.tif")
    (desk / "d/NDTiff.index").unlink()
    assert "NDTiff.index that says" in desk.refusal("inspect", "d/a_NDTiffStack.tif")
    save_ndtiff(desk / "d", images, word=54773648)
    assert "Micro-Manager saved it" in desk.refusal("inspect", "d/a_NDTiffStack.tif")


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
