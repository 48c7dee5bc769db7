"""TIFF files that tifffile, Pillow or the tests themselves write, read back voxel by voxel."""

import itertools
import struct

import numpy as np
import pytest
import tifffile
from copying import assert_read_as
from PIL import Image

MONO = {"photometric": "minisblack"}
PLAIN = MONO | {"metadata": None}


def random(shape, dtype="u1"):
    return (np.random.default_rng(1).random(shape) * 120).astype(dtype)


def spacing(desk, name, *options):
    return desk.json("inspect", name, *options)["spacing_um"]


def problem(desk, name):
    return desk.refusal("inspect", name)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("i1", {"rowsperstrip": 4}),
        ("u2", {"byteorder": ">", "bigtiff": True}),
        ("i2", {"byteorder": ">", "compression": "zlib", "predictor": True, "rowsperstrip": 7}),
        ("u4", {"compression": "lzma", "tile": (16, 32)}),
        ("i8", {"tile": (48, 16)}),
        ("f2", {"compression": "zlib"}),
        ("f8", {"byteorder": ">"}),
        ("?", {"rowsperstrip": 5}),
        ("?", {"tile": (16, 16)}),
        ("u2", {"tile": (2, 16, 16), "volumetric": True, "compression": "zlib"}),
    ],
)
def test_numbers_in_strips_and_tiles(desk, copier, dtype, options):
    values = random((5, 37, 43)) > 60 if dtype == "?" else random((5, 37, 43), dtype)
    tifffile.imwrite(desk / "a.tif", values, **PLAIN, **options)
    assert_read_as(desk, copier, "a.tif", values[None])


@pytest.mark.parametrize(
    ("dtype", "compression", "predictor"),
    [
        ("u2", "tiff_lzw", 2),
        ("f4", "tiff_adobe_deflate", 3),
        ("u1", "packbits", 1),
        ("u1", "zstd", 2),
        ("?", "group4", 1),
    ],
)
def test_codecs(desk, copier, dtype, compression, predictor):
    values = random((2, 37, 43)) > 60 if dtype == "?" else random((2, 37, 43), dtype)
    first, second = map(Image.fromarray, values)
    tags = {317: predictor} if predictor > 1 else {}
    first.save(desk / "a.tif", compression=compression, tiffinfo=tags, save_all=True, append_images=[second])
    assert_read_as(desk, copier, "a.tif", values[None])


def test_jpeg_gives_red_green_and_blue(desk, copier):
    Image.fromarray(random((40, 48, 3))).convert("YCbCr").save(desk / "a.tif", compression="jpeg")
    decoded = np.asarray(Image.open(desk / "a.tif").convert("RGB"))
    assert_read_as(desk, copier, "a.tif", decoded.transpose(2, 0, 1)[:, None])


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "rowsperstrip": 9}, {"tile": (64, 48)}])
def test_a_page_of_several_blocks(desk, copier, options):
    values = random((331, 257), "f4")
    tifffile.imwrite(desk / "a.tif", values, **options)
    assert_read_as(desk, copier, "a.tif", values[None, None])


def test_samples_are_channels_and_a_palette_is_not_applied(desk, copier):
    values = random((3, 5, 18, 20))
    tifffile.imwrite(desk / "a.tif", values.transpose(1, 2, 3, 0), photometric="rgb", tile=(16, 16))
    assert_read_as(desk, copier, "a.tif", values)
    tifffile.imwrite(desk / "b.tif", values.swapaxes(0, 1), photometric="rgb", planarconfig="separate")
    assert_read_as(desk, copier, "b.tif", values)
    tifffile.imwrite(desk / "c.tif", values[0], photometric="palette", colormap=random((3, 256), "u2"))
    assert_read_as(desk, copier, "c.tif", values[:1])


@pytest.mark.parametrize("options", [{}, {"truncate": True, "byteorder": ">"}, {"compression": "zlib"}])
def test_a_hyperstack(desk, copier, options):
    values = random((2, 3, 5, 6, 7), "u2")
    tifffile.imwrite(
        desk / "a.tif", values.swapaxes(1, 2), imagej=True, metadata={"axes": "TZCYX"}, **options
    )
    assert_read_as(desk, copier, "a.tif", values)


def test_a_hyperstack_whose_channels_are_in_colour(desk, copier):
    values = random((5, 2, 6, 7, 3))
    tifffile.imwrite(desk / "a.tif", values, imagej=True, metadata={"axes": "ZCYXS"})
    assert desk.json("inspect", "a.tif")["shape"] == [6, 5, 6, 7]
    assert_read_as(desk, copier, "a.tif", values.transpose(1, 4, 0, 2, 3).reshape(6, 5, 6, 7))


def described(path, values, description, **options):
    tifffile.imwrite(path, values, description=description, **PLAIN, **options)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        *[
            (b"unit=" + unit + b"\nspacing=3", [3, 0.25, 0.5])
            for unit in (b"micron", b"Microns", rb"\u00B5m", b"\xb5m", "µm".encode(), "μm".encode())
        ],
        (b"unit=nm\nzunit=um\nspacing=3", [3, 0.00025, 0.0005]),
        (b"unit=um\nyunit=mm\nzunit=nm\nspacing=-300", [0.3, 250, 0.5]),
        (b"unit=\\u00C5\nspacing=2", [2e-4, 0.25e-4, 0.5e-4]),
        (b"unit=mm", [1000, 250, 500]),
        (b"unit=cm", None),
        (b"unit=pixel\nspacing=3", None),
        (b"spacing=3", None),
    ],
)
def test_imagej_units(desk, lines, expected):
    described(
        desk / "a.tif", random((5, 6, 7)), b"ImageJ=1.54f\nimages=5\n" + lines + b"\n", resolution=(2, 4)
    )
    assert spacing(desk, "a.tif") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("resolution", "unit", "size"),
    [(72, "inch", None), (300, "inch", None), (37.795, "centimeter", None), (2e4, "centimeter", 0.5)],
)
def test_a_resolution_for_printing_is_no_voxel_size(desk, resolution, unit, size):
    tifffile.imwrite(desk / "a.tif", random((6, 7)), resolution=(resolution,) * 2, resolutionunit=unit)
    assert spacing(desk, "a.tif") == (size and pytest.approx([size] * 3))


@pytest.mark.parametrize("order", ["".join(order) for order in itertools.permutations("TCZ")])
def test_ome_orders(desk, copier, order):
    values = random((2, 3, 5, 6, 7))
    stored = values.transpose(*map("TCZ".index, order), 3, 4)
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm", "PhysicalSizeZ": 2}
    tifffile.imwrite(desk / "a.ome.tif", stored, metadata={"axes": order + "YX"} | sizes, **MONO)
    assert_read_as(desk, copier, "a.ome.tif", values)
    assert spacing(desk, "a.ome.tif") == pytest.approx([2, 0.25, 0.5])


def ome(runs, uuid="", depth=4, width=7):
    sizes = f'SizeX="{width}" SizeY="6" SizeZ="{depth}" SizeC="1" SizeT="1"'
    pixels = f'<o:Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{runs}</o:Pixels>'
    return f'<!-- a comment --><o:OME xmlns:o="ome" UUID="{uuid}"><o:Image>{pixels}</o:Image></o:OME>'


def run_in(name, **attributes):
    listed = " ".join(f'{key}="{value}"' for key, value in attributes.items())
    return f'<o:TiffData {listed}><o:UUID FileName="{name}.ome.tif">\n urn:{name} </o:UUID></o:TiffData>'


def test_tiffdata_places_pages_in_a_renamed_file(desk, copier):
    values = random((5, 6, 7))
    runs = run_in("old", IFD=4) + run_in("old", IFD=1, FirstZ=1, PlaneCount=3)
    described(desk / "a.ome.tif", values, ome(runs))
    assert_read_as(desk, copier, "a.ome.tif", values[None, [4, 1, 2, 3]])


@pytest.mark.parametrize("has_companion", [False, True])
def test_the_files_of_one_ome_tiff_are_one_volume(desk, copier, has_companion):
    values = random((4, 6, 7))
    runs = "".join(run_in(f"p{z}", FirstZ=3 - z) for z in range(4))
    (desk / "set").mkdir()
    (desk / "set/all.companion.ome").write_text(ome(runs))
    for z in range(4):
        pointer = f'<OME UUID="urn:p{z}"><BinaryOnly MetadataFile="all.companion.ome"/></OME>'
        described(
            desk / f"set/p{z}.ome.tif", values[3 - z], pointer if has_companion else ome(runs, f"urn:p{z}")
        )
    assert_read_as(desk, copier, "set/p2.ome.tif", values[None])
    assert len(desk.json("predict", copier(1), "set", "-o", "all")["files"]) == 1
    (desk / "set/p3.ome.tif").unlink()
    assert "p3.ome.tif is missing" in problem(desk, "set/p0.ome.tif")


@pytest.mark.parametrize(("name", "levels"), [("a.ome.tif", {"subifds": 1}), ("a.tif", {})])
def test_a_pyramid_gives_its_full_size(desk, copier, name, levels):
    values = random((5, 32, 32))
    with tifffile.TiffWriter(desk / name) as file:
        file.write(values, metadata={"axes": "ZYX"}, **levels)
        file.write(values[:, ::2, ::2], subfiletype=1)
    assert_read_as(desk, copier, name, values[None])


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
def test_one_of_several_series_must_be_named(desk, copier, name):
    values = random((12, 5, 6, 7))
    with tifffile.TiffWriter(desk / name) as file:
        for volume in values:
            file.write(volume, metadata={"axes": "ZYX"})
    assert len(desk.json("inspect", name)["datasets"]) == 12
    message = desk.run("predict", copier(1), name, "-o", "out", status=2).stderr
    assert "12 series" in message and "data.input" in message
    assert_read_as(desk, copier, name, values[11][None], "--set", "data.input=series_11")
    assert_read_as(desk, copier, name, values[:, None], "--set", "data.input=all")


def test_a_stack_is_not_preferred_to_a_page_beside_it(desk, copier):
    with tifffile.TiffWriter(desk / "a.tif") as file:
        file.write(random((5, 6, 7)), **PLAIN)
        file.write(random((6, 8)), **PLAIN)
    assert "series_1 (6x8)" in desk.run("predict", copier(1), "a.tif", "-o", "out", status=2).stderr


def test_arrays_as_tifffile_saves_them(desk, copier):
    values = random((2, 5, 6, 7))
    tifffile.imwrite(desk / "a.tif", values)
    assert_read_as(desk, copier, "a.tif", values)
    tifffile.imwrite(desk / "b.tif", values.transpose(1, 2, 3, 0), metadata={"axes": "ZYXC"})
    assert_read_as(desk, copier, "b.tif", values)
    tifffile.imwrite(desk / "c.tif", values[0], truncate=True)
    assert_read_as(desk, copier, "c.tif", values[:1])
    for page in values[0]:
        tifffile.imwrite(desk / "d.tif", page, append=True)
    assert_read_as(desk, copier, "d.tif", values[:1])
    tifffile.imwrite(desk / "e.tif", values.swapaxes(0, 1))
    assert "zcyx" in desk.json("inspect", "e.tif")["reason"]


@pytest.mark.parametrize(
    ("shape", "axes"), [((5, 6, 7, 2), "zyxc"), ((5, 6, 7, 1), "zyxc"), ((7, 6, 5), "xyz")]
)
def test_the_voxel_size_of_an_array_without_axes_goes_by_name(desk, shape, axes):
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.25, "PhysicalSizeX": 0.5}
    tifffile.imwrite(desk / "a.tif", random(shape), metadata=sizes)
    assert spacing(desk, "a.tif", "--set", f"data.axes={axes}") == pytest.approx([2, 0.25, 0.5])


def test_a_prediction_overlays_a_stack_that_is_read_in_another_order(desk, copier):
    values = random((5, 6, 7))
    stated = {"axes": "ZYX", "unit": "um", "spacing": 3}
    tifffile.imwrite(desk / "a.tif", values, imagej=True, resolution=(2, 4), metadata=stated)
    desk.run("predict", copier(1), "a.tif", "-o", "out", "--set", "data.axes=xyz")
    np.testing.assert_array_equal(tifffile.imread(desk / "out/a_predictions.tif"), values)
    assert spacing(desk, "out/a_predictions.tif") == pytest.approx([3, 0.25, 0.5])


def test_every_second_slice_does_not_keep_the_spacing_of_all(desk):
    (desk / "stack").mkdir()
    for z, page in enumerate(random((5, 6, 7))):
        stated = {"unit": "um", "spacing": 3}
        tifffile.imwrite(desk / f"stack/s{z}.tif", page, imagej=True, resolution=(2, 4), metadata=stated)
    assert spacing(desk, "stack") == pytest.approx([3, 0.25, 0.5])
    for z in (1, 3):
        (desk / f"stack/s{z}.tif").unlink()
    assert "go up by 2, so they may lie the 3 um apart" in problem(desk, "stack")


def write_slices(desk, names, values):
    (desk / "stack").mkdir(exist_ok=True)
    for i, (name, page) in enumerate(zip(names, values, strict=True)):
        options = [{}, {"compression": "zlib"}, {"tile": (16, 16)}, {"byteorder": ">"}][i % 4]
        tifffile.imwrite(desk / "stack" / name, page, **options)


def test_a_folder_of_slices_is_in_the_order_of_its_numbers(desk, copier):
    values = random((12, 20, 37), "u2")
    write_slices(desk, [f"scan7_{2 * z}.tif" for z in range(12)], values)
    (desk / "stack/._scan7_0.tif").write_text("left by macOS")
    assert_read_as(desk, copier, "stack", values[None])
    assert len(desk.json("predict", copier(1), "stack/*.tif", "-o", "each")["files"]) == 12


def test_slices_may_be_numbered_by_channel_too(desk, copier):
    values = random((2, 3, 6, 7))
    names = [f"a_z{z:02}_ch{c:02}.tif" for c in range(2) for z in range(3)]
    write_slices(desk, names, values.reshape(6, 6, 7))
    assert_read_as(desk, copier, "stack", values)
    (desk / "stack" / names[-1]).unlink()
    assert "missing after a_z02_ch00.tif" in problem(desk, "stack")


@pytest.mark.parametrize(
    ("name", "shape", "words"),
    [
        ("s_6.tif", (6, 7), "missing between s_3.tif and s_6.tif"),
        ("s_4.tif", (6, 8), "s_4.tif is 6x8"),
        ("s_4.tif", (2, 6, 7), "s_4.tif is a stack"),
        ("s_03.tif", (6, 7), "the same number"),
        ("preview.tif", (6, 7), "not named like s_1.tif: preview.tif"),
    ],
)
def test_a_slice_that_does_not_fit_is_named(desk, name, shape, words):
    write_slices(desk, ["s_1.tif", "s_2.tif", "s_3.tif", name], [*random((3, 6, 7)), random(shape)])
    assert words in problem(desk, "stack")


@pytest.mark.parametrize(
    "options",
    [{}, {"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True, "compression": "zlib"}],
)
def test_truncation_is_noticed_anywhere(desk, options):
    tifffile.imwrite(desk / "a.tif", random((5, 30, 30)), **options)
    whole = (desk / "a.tif").read_bytes()
    for size in (6, 100, len(whole) // 2, len(whole) - 60):
        (desk / "cut.tif").write_bytes(whole[:size])
        assert "truncated" in problem(desk, "cut.tif"), size


@pytest.mark.parametrize(
    ("description", "words"),
    [
        ("ImageJ=1.54\nimages=6\nslices=3\nchannels=2\n", "has 6 pages, but the file has 5"),
        ("ImageJ=1.54\nslices=-5\n", "slices=-5"),
        ('{"shape": [5, 7, 6]}', "the shape 5x7x6, but its page is 6x7"),
        (ome("<o:TiffData/>", depth=8), "no page for 3 of them, the first at T=0, C=0, Z=5"),
        (ome("<o:TiffData/>", width=9), "6x9"),
        (ome('<o:TiffData IFD="3" PlaneCount="4"/>'), "needs 7 pages"),
        (ome("<o:TiffData>"), "OME-XML is damaged"),
    ],
)
def test_contradictions_are_named(desk, description, words):
    described(desk / "a.tif", random((5, 6, 7)), description)
    assert words in problem(desk, "a.tif")


def test_values_that_cannot_be_decoded_are_refused(desk):
    tifffile.imwrite(desk / "a.tif", random((30, 30)), compression="zlib", predictor=True)
    with tifffile.TiffFile(desk / "a.tif") as file:
        codec, values = file.pages[0].tags["Compression"].valueoffset, file.pages[0].dataoffsets[0]
    for at, number, words in [
        (codec, 34712, "JPEG 2000"),
        (codec, 32773, "predictor"),
        (values + 99, 0, "page 1"),
    ]:
        changed = bytearray((desk / "a.tif").read_bytes())
        struct.pack_into("<H", changed, at, number)
        (desk / "b.tif").write_bytes(changed)
        assert words in problem(desk, "b.tif")


@pytest.mark.parametrize("compression", ["gzip", "none"])
def test_a_prediction_is_a_hyperstack_with_the_input_s_calibration(desk, copier, compression):
    values = random((2, 5, 3, 6, 7))
    stated = {"unit": "nm", "zunit": "um", "spacing": 0.3, "finterval": 1.5, "tunit": "min", "xorigin": 4.5}
    tifffile.imwrite(
        desk / "a.tif", values, imagej=True, resolution=(2, 4), metadata={"axes": "TZCYX"} | stated
    )
    command = ["predict", copier(3), "a.tif", "-o", "out", "--compression", compression, "--skip-existing"]
    desk.run(*command)
    with tifffile.TiffFile(desk / "out/a_predictions.tif") as file:
        assert file.series[0].axes == "TZCYX"
        assert file.imagej_metadata.items() >= stated.items()
        assert file.pages[0].get_resolution() == (2, 4)
        np.testing.assert_array_equal(file.asarray(), values)
    assert desk.json(*command)["files"][0]["skipped"]


def test_a_prediction_of_an_ome_tiff_keeps_its_order_and_sizes(desk, copier):
    values = random((3, 2, 5, 6, 7))
    stated = {"PhysicalSizeX": 0.5, "PhysicalSizeZ": 250.0, "PhysicalSizeZUnit": "nm", "TimeIncrement": 2.0}
    tifffile.imwrite(desk / "a.ome.tif", values, metadata={"axes": "CTZYX", "Name": "secret"} | stated)
    desk.run("predict", copier(3), "a.ome.tif", "-o", "out")
    with tifffile.TiffFile(desk / "out/a_predictions.ome.tif") as file:
        assert file.series[0].axes == "CTZYX"
        assert tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"].items() >= stated.items()
        assert "secret" not in file.ome_metadata
        np.testing.assert_array_equal(file.asarray(), values)


def test_labels_come_back_as_tiff_after_training_on_tiff(desk):
    label = random((5, 12, 14)) // 60
    tifffile.imwrite(desk / "a.tif", label * 50 + 9)
    tifffile.imwrite(desk / "a_mask.tif", label > 0)
    desk.train(data={"train": "a.tif", "target": "{stem}_mask.tif"}, train={"steps": 60})
    desk.run("predict", "run/model.h5", "a.tif", "-o", "out", "--probabilities")
    np.testing.assert_array_equal(tifffile.imread(desk / "out/a_predictions.tif"), label)
    np.testing.assert_array_equal(tifffile.imread(desk / "out/a_probabilities.tif").argmax(1), label)
