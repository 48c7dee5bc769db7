import json
import shutil

import numcodecs as nc
import numpy as np
import pytest
import xarray as xr
import zarr
from zarr import codecs
from zarr.codecs import numcodecs as wrapped
from zarr_stores import add_labels, edit, ome_group, ome_image, scale, train_on_noise, translation, weather

pytestmark = pytest.mark.filterwarnings("ignore")

BIG = codecs.BytesCodec(endian="big")
TURNED = codecs.TransposeCodec(order=(1, 2, 0))
NESTED = {"name": "v2", "separator": "/"}


def sharded(inner=None, **options):
    inner = inner or [codecs.BytesCodec(), codecs.ZstdCodec()]
    serializer = codecs.ShardingCodec(chunk_shape=(2, 4, 6), codecs=inner, **options)
    return {"chunks": (4, 8, 12), "serializer": serializer, "compressors": None}


VERSION_2 = [
    *[
        {"dtype": kind}
        for kind in ("?", "i1", "u1", ">i2", "<u2", ">u4", "<i8", ">u8", ">f2", "<f2", ">f4", ">f8")
    ],
    *[{"compressors": nc.Blosc(name, shuffle=i % 3)} for i, name in enumerate(nc.blosc.list_compressors())],
    *[
        {"compressors": codec}
        for codec in (None, nc.Zlib(), nc.GZip(), nc.LZ4(), nc.BZ2(), nc.LZMA(preset=0))
    ],
    {"compressors": nc.Zstd(checksum=True), "order": "F", "dtype": ">i4"},
    {"order": "F", "filters": [nc.Delta("<i2")], "dtype": "<i2", "chunk_key_encoding": NESTED},
    {"filters": [nc.Delta(">i4", astype="<i2"), nc.Shuffle(2)], "dtype": ">i4"},
    {"filters": [nc.Delta("<f4")]},
    {"filters": [nc.FixedScaleOffset(7, 10, "<f4", astype="<i2")]},
    {"filters": [nc.Quantize(1, "<f8", astype="<f4"), nc.CRC32()], "dtype": "<f8"},
    {"filters": [nc.AsType("<f2", "<f4"), nc.Adler32(location="end")]},
    {"filters": [nc.BitRound(5), nc.Zlib()]},
    {"filters": [nc.PackBits()], "dtype": "?"},
    {"fill_value": None, "dtype": "<i2"},
    {"chunks": (1, 2, 3)},
    {"chunks": (16, 32, 32)},
]
VERSION_3 = [
    *[{"dtype": kind} for kind in ("?", "u1", "i2", "u8", "f2", "f8")],
    {"compressors": None, "serializer": BIG, "chunk_key_encoding": {"name": "default", "separator": "."}},
    {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()], "chunk_key_encoding": {"name": "v2"}},
    {
        "compressors": [codecs.Crc32cCodec(), codecs.BloscCodec(shuffle="bitshuffle")],
        "chunk_key_encoding": NESTED,
    },
    {"filters": [TURNED, codecs.TransposeCodec(order=(0, 2, 1))], "serializer": BIG},
    {
        "filters": [wrapped.Delta(dtype="int32")],
        "compressors": [wrapped.Shuffle(), wrapped.LZ4()],
        "dtype": "i4",
    },
    {"filters": [wrapped.FixedScaleOffset(offset=0, scale=10, dtype="float32", astype="int16")]},
    {"fill_value": float("nan")},
    {"chunks": (4, 16, 16), "shards": (8, 32, 16)},
    sharded(),
    sharded(index_location="start"),
    sharded([TURNED, BIG], index_codecs=[BIG]),
    sharded([codecs.ShardingCodec(chunk_shape=(1, 2, 3))]),
    sharded() | {"compressors": codecs.ZstdCodec()},
]


def test_every_encoding_gives_the_values_that_zarr_python_reads(desk):
    train_on_noise(desk)
    cases = [(2, case) for case in VERSION_2] + [(3, case) for case in VERSION_3]
    for i, (version, case) in enumerate(cases):
        shape = tuple(int(length) for length in desk.random.integers((5, 9, 17), (7, 13, 20)))
        options = {"dtype": "f4", "chunks": (4, 11, 16), "fill_value": 1} | case
        array = zarr.create_array(desk / f"stores/{i}.zarr", shape=shape, zarr_format=version, **options)
        values = desk.random.uniform(0, 100, (*shape[:2], 16))
        # The chunks past that are never written.
        array[..., :16] = values > 50 if array.dtype == bool else values.astype(array.dtype)
        desk.write(f"twins/{i}.h5", raw=zarr.open_array(desk / f"stores/{i}.zarr")[...])
    desk.run("predict", "run/model.h5", "stores", "-o", "got", "--format", "hdf5")
    desk.run("predict", "run/model.h5", "twins", "-o", "expected")
    for i, case in enumerate(cases):
        got, expected = (
            desk.read(f"{side}/{i}_predictions.h5", "predictions") for side in ("got", "expected")
        )
        assert np.nanstd(expected) > 0
        np.testing.assert_array_equal(got, expected, err_msg=str(case))


def assert_figures(found, values):
    values = np.asarray(values, "f8")
    assert found["missing"] == np.isnan(values).sum()
    expected = [np.nanmin(values), np.nanmax(values), np.nanmean(values)]
    np.testing.assert_allclose([found["min"], found["max"], found["mean"]], expected, rtol=1e-7)


@pytest.mark.parametrize("version", [2, 3])
def test_packing_and_missing_values_are_those_of_xarray(desk, version):
    values = desk.random.integers(0, 4, (4, 5, 6)).astype("f8")
    values[:2] = np.nan
    encodings = {
        "packed": {"dtype": "i2", "scale_factor": 0.25, "add_offset": -3.0, "_FillValue": -32768},
        "floats": {"dtype": "f4", "_FillValue": -999.9},
        "nans": {},
        "zeros": {"dtype": "u2", "_FillValue": 0},
        "marked": {"dtype": "i1", "missing_value": -1},
    }
    axes = ("depth", "y", "x")
    data = xr.Dataset(dict.fromkeys(encodings, (axes, values)), attrs={"odd": [float("inf"), 'a "NaN"']})
    data["counts"] = (axes, np.nan_to_num(values).astype("i4"))
    data = data.assign_coords(
        {name: (name, np.arange(data.sizes[name]) * (i + 2), {"units": "mm"}) for i, name in enumerate(axes)}
    )
    encodings = {
        name: encoding | {"chunks": (2, 5, 6)} for name, encoding in (encodings | {"counts": {}}).items()
    }
    data.to_zarr(desk / "a.zarr", zarr_format=version, encoding=encodings)
    for name, expected in xr.open_zarr(desk / "a.zarr", chunks=None).items():
        found = desk.json("inspect", "a.zarr", "--dataset", name)
        assert_figures(found, expected)
        assert found["spacing"] == [2000, 3000, 4000]


@pytest.mark.parametrize("version", [2, 3])
def test_a_nested_group_inherits_coordinates_and_stale_consolidated_metadata_is_passed_over(desk, version):
    root = xr.Dataset(coords={"p": ("p", [0.0, 5, 10], {"units": "m", "axis": "X"})})
    inner = xr.Dataset({"v": (("p", "row"), desk.random.random((3, 4)))})
    xr.DataTree.from_dict({"/": root, "run/fine": inner}).to_zarr(desk / "a.zarr", zarr_format=version)
    array = zarr.open_array(desk / "a.zarr/run/fine/v", mode="a")
    array.append(np.full((3, 2), 9.0), axis=1)
    for words in (("a.zarr", "--dataset", "run/fine/v"), ("a.zarr/run/fine/v/",)):
        found = desk.json("inspect", *words)
        assert_figures(found, array[...])
        assert found["axes"] == "xy"


def test_consolidated_metadata_stands_in_for_lost_files_and_shows_lost_arrays(desk):
    data = weather(desk.random)
    data.to_zarr(desk / "a.zarr", zarr_format=2, encoding={"heat": {"scale_factor": 2.0}})
    for name in (".zarray", ".zattrs"):
        (desk / "a.zarr/heat" / name).unlink()
    assert_figures(desk.json("inspect", "a.zarr", "--dataset", "heat"), data.heat)
    shutil.rmtree(desk / "a.zarr/area")
    assert "the store is incomplete" in desk.refusal("inspect", "a.zarr", "--dataset", "area")
    (desk / "a.zarr/.zmetadata").unlink()
    assert "it has chunks, but no zarr.json or .zarray" in desk.refusal(
        "inspect", "a.zarr", "--dataset", "heat"
    )


def test_a_label_of_zero_is_a_class_though_it_is_the_fill_value(desk):
    group = zarr.open_group(desk / "a.zarr", zarr_format=2)
    label = desk.random.integers(3, size=(4, 5, 6))
    for name, values in {"raw": label + 1.0, "label": label}.items():
        group.create_array(name, data=values, fill_value=0, attributes={"_ARRAY_DIMENSIONS": list("zyx")})
    desk.train(data={"train": "a.zarr"})
    assert list(desk.read("run/model.h5", "classes")) == [0, 1, 2]


@pytest.mark.parametrize("version", [2, 3])
def test_an_ome_image_is_its_first_level_with_both_scales(desk, version):
    values = desk.random.integers(0, 5, (2, 3, 4, 6, 8)).astype("u2")
    own = [scale(9, 1, 500, 100, 200), translation(0, 0, 1, 2, 3)]
    ome_image(desk / "a.zarr", values, version, "tczyx", own, [scale(1, 1, 2, 3, 1)], "nanometer")
    found = desk.json("inspect", "a.zarr")
    assert_figures(found, values)
    assert (found["axes"], found["shape"]) == ("tczyx", [3, 4, 6, 8])
    np.testing.assert_allclose(found["spacing"], [1, 0.3, 0.2])
    for words in (("a.zarr", "--dataset", "s1"), ("a.zarr/s1",)):
        np.testing.assert_allclose(desk.json("inspect", *words)["spacing"], [1, 0.6, 0.4])


def test_a_scale_of_one_with_no_unit_is_no_spacing(desk):
    for name, own in (("ones", None), ("sized", [scale(2, 1, 1)])):
        ome_image(desk / f"{name}.zarr", np.ones((2, 4, 6)), own=own, unit=None)
    found = desk.json("inspect", "ones.zarr")
    assert (found["spacing"], found["spacing_um"]) == ([1, 1, 1], None)
    assert desk.json("inspect", "sized.zarr")["spacing_um"] == [2, 1, 1]


def test_an_image_of_version_0_2_has_fixed_axes_and_unannounced_folders(desk):
    values = desk.random.integers(1, 9, (1, 2, 3, 4, 5))
    group = ome_group(desk / "a.zarr", 2, {"multiscales": [{"version": "0.2", "datasets": [{"path": "0"}]}]})
    group.create_array("0", data=values, chunks=(1, 1, 1, 4, 5), chunk_key_encoding=NESTED)
    edit(desk / "a.zarr/0/.zarray", lambda metadata: metadata.pop("dimension_separator"))
    found = desk.json("inspect", "a.zarr")
    assert_figures(found, values)
    assert found["axes"] == "tczyx"


def test_label_images_are_targets_whatever_the_layout(desk):
    desk.write("a.h5", **{"raw": (raw := desk.random.random((4, 6, 8))), "label": (cells := (raw > 0.5) * 7)})
    ome_group(desk / "wrapped.zarr", 2, {"bioformats2raw.layout": 3})
    for path, version, level in (("plain.zarr", 3, "s"), ("wrapped.zarr/0", 2, "")):
        ome_image(desk / path, raw[None], version, "czyx", level=level)
        add_labels(desk / path, version, other=cells * 0, cells=cells)
    assert desk.json("inspect", "wrapped.zarr")["other_datasets"] == ["labels/other", "labels/cells"]
    desk.train(data={"train": "plain.zarr", "target": "labels/cells"})
    scores = desk.json("evaluate", "run/model.h5", "plain.zarr", "wrapped.zarr")["files"]
    twin = desk.json("evaluate", "run/model.h5", "a.h5", "--set", "data.target=label")["files"][0]
    assert [file["confusion"] for file in scores] == [twin["confusion"]] * 2
    message = desk.refusal("evaluate", "run/model.h5", "plain.zarr", "--set", "data.target=labels/cell")
    assert "the store has image, labels/other, labels/cells" in message


@pytest.mark.parametrize("version", [2, 3])
def test_every_image_of_a_plate_or_a_conversion_is_predicted(desk, version):
    train_on_noise(desk)
    ome_group(desk / "plate.zarr", version, {"plate": {"wells": [{"path": "A/1"}, {"path": "B/2"}]}})
    for well, fields in (("A/1", "01"), ("B/2", "0")):
        ome_group(
            desk / "plate.zarr" / well, version, {"well": {"images": [{"path": name} for name in fields]}}
        )
    ome_group(desk / "lif.ome.zarr", version, {"bioformats2raw.layout": 3})
    images = {
        "plate.zarr/A/1/0": "plate_A_1_0",
        "plate.zarr/A/1/1": "plate_A_1_1",
        "plate.zarr/B/2/0": "plate_B_2_0",
        "lif.ome.zarr/0": "lif_0",
        "lif.ome.zarr/1": "lif_1",
    }
    for depth, path in enumerate(images, 1):
        ome_image(desk / path, desk.random.random((depth, 4, 4)), version, level="")
    desk.run("predict", "run/model.h5", "plate.zarr", "lif.ome.zarr", "-o", "out")
    assert len(list((desk / "out").iterdir())) == len(images)
    for depth, stem in enumerate(images.values(), 1):
        assert zarr.open_group(desk / f"out/{stem}_predictions.ome.zarr")["0"].shape == (depth, 4, 4)
    assert [found["dataset"] for found in desk.json("inspect", "lif.ome.zarr")["datasets"]] == [
        "/0/image",
        "/1/image",
    ]
    shutil.rmtree(desk / "lif.ome.zarr/0")
    shutil.rmtree(desk / "plate.zarr/B")
    assert 'the series "0", which is missing' in desk.refusal(
        "predict", "run/model.h5", "lif.ome.zarr", "-o", "new"
    )
    assert 'the well "B/2", which is missing' in desk.refusal(
        "predict", "run/model.h5", "plate.zarr", "-o", "new"
    )


@pytest.mark.parametrize(
    ("version", "options", "cause"),
    [
        (2, {"compressors": None}, "bytes, and the array's metadata calls for 1536"),
        (2, {"compressors": nc.Blosc()}, "that its blosc header states"),
        *[
            (2, {"compressors": codec}, f"{codec.codec_id} cannot decompress")
            for codec in (nc.Zstd(), nc.GZip(), nc.Zlib(), nc.LZ4(), nc.BZ2(), nc.LZMA(preset=0))
        ],
        (
            3,
            {"compressors": [codecs.Crc32cCodec(), codecs.GzipCodec(), codecs.Crc32cCodec()]},
            "crc32c checksum does not match",
        ),
        (3, sharded(), "checksum of its index does not match"),
        (3, sharded(index_location="start"), "its index puts a chunk of"),
    ],
)
def test_a_truncated_chunk_is_named(desk, version, options, cause):
    values = desk.random.random((4, 8, 24), "f4")
    zarr.create_array(desk / "a.zarr", data=values, zarr_format=version, **{"chunks": (4, 8, 12)} | options)
    key = "0.0.1" if version == 2 else "c/0/0/1"
    whole = (desk / "a.zarr" / key).read_bytes()
    for length in (3, len(whole) - 9):
        (desk / "a.zarr" / key).write_bytes(whole[:length])
        message = desk.refusal("inspect", "a.zarr")
        assert f"{key} is truncated or damaged" in message
    assert cause in message


def test_a_chunk_whose_link_leads_nowhere_is_not_taken_for_fill(desk):
    zarr.create_array(desk / "a.zarr", data=np.ones((4, 4)), chunks=(2, 4), zarr_format=2)
    (desk / "a.zarr/1.0").unlink()
    assert "1 of 2 files absent, and read as 0" in desk.run("inspect", "a.zarr").stdout
    (desk / "a.zarr/1.0").symlink_to("not_fetched")
    assert "a.zarr/1.0" in desk.refusal("inspect", "a.zarr")


def test_metadata_that_is_unknown_or_contradictory_is_named(desk):
    for version in (2, 3):
        ome_image(desk / f"{version}.zarr", np.ones((2, 4, 6), "u1"), version)
    grid = {"name": "regular", "configuration": {"chunk_shape": [2, 4, 5]}}
    shards = {"chunk_shape": [2, 3, 6], "codecs": ["bytes"], "index_codecs": ["bytes"]}
    image = json.loads((desk / "2.zarr/.zattrs").read_text())["multiscales"][0]

    def with_transform(transform):
        return {"multiscales": [image | {"coordinateTransformations": [transform]}]}

    for name, change, cause in [
        ("2.zarr/s0/.zarray", {"compressor": {"id": "imagecodecs_jpegxl"}}, 'codec "imagecodecs_jpegxl"'),
        ("2.zarr/s0/.zarray", {"filters": [{"id": "zfpy"}]}, 'codec "zfpy"'),
        ("2.zarr/s0/.zarray", {"dtype": "<f16"}, 'data type is "<f16"'),
        ("2.zarr/s0/.zarray", {"dtype": "<u2"}, "gives 48 bytes, and the array's metadata calls for 96"),
        ("2.zarr/s0/.zarray", {"chunks": [2, 4]}, "chunks of 2x4 cannot tile"),
        ("2.zarr/s0/.zarray", {"chunks": [2**20] * 3}, "over the limit"),
        ("2.zarr/s0/.zarray", {"shape": [2, -4, 6]}, '"shape" is [2,-4,6]'),
        ("2.zarr/s0/.zarray", {"fill_value": 256}, "fill value is 256, which is no uint8"),
        ("2.zarr/s0/.zarray", {"dimension_separator": "/"}, 'names like "0/0/0", but one of them is "0.0.0"'),
        ("2.zarr/s0/.zarray", {"zarr_format": 1}, '"zarr_format" is 1'),
        ("2.zarr/.zattrs", {"multiscales": [image | {"axes": ["y", "x"]}]}, 'has the axes ["y","x"]'),
        ("2.zarr/.zattrs", {"multiscales": [image | {"datasets": [{"path": "9"}]}]}, '"9", is missing'),
        ("2.zarr/.zattrs", with_transform(scale(1, 1)), "3 dimensions, but its scale is [1,1]"),
        ("2.zarr/.zattrs", with_transform({"type": "affine"}), 'of the type "affine"'),
        ("3.zarr/s0/zarr.json", {"data_type": "bfloat16"}, '"bfloat16"'),
        ("3.zarr/s0/zarr.json", {"chunk_grid": {"name": "rectilinear"}}, '"rectilinear"'),
        ("3.zarr/s0/zarr.json", {"chunk_grid": grid}, "truncated or damaged"),
        ("3.zarr/s0/zarr.json", {"storage_transformers": [{"name": "manifest"}]}, '"manifest"'),
        ("3.zarr/s0/zarr.json", {"offset": [1, 0, 0]}, 'the field "offset"'),
        ("3.zarr/s0/zarr.json", {"dimension_names": list("xyz")}, 'named ["x","y","z"], but its image'),
        (
            "3.zarr/s0/zarr.json",
            {"codecs": [{"name": "sharding_indexed", "configuration": shards}]},
            "cannot be divided",
        ),
        ("3.zarr/zarr.json", None, "zarr.json: it is truncated or damaged"),
    ]:
        whole = (desk / name).read_text()
        (desk / name).write_text(json.dumps(json.loads(whole) | change) if change else whole[:-20])
        assert cause in desk.refusal("inspect", name.split("/")[0])
        (desk / name).write_text(whole)


def test_a_coordinate_of_another_length_is_refused(desk):
    train_on_noise(desk)
    weather(desk.random).to_zarr(desk / "w.zarr")
    zarr.open_array(desk / "w.zarr/time", mode="a").resize((4,))
    message = desk.refusal("predict", "run/model.h5", "w.zarr", "-o", "out")
    assert "dimension time is 5 long, but the coordinate of that name has 4 values" in message
