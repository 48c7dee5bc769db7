"""Stored numbers must mean what they do to netCDF4-python."""

import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
from netcdf_files import write_netcdf

pytestmark = pytest.mark.filterwarnings("ignore:.*(not used since|no unpacking|elementwise)")

KINDS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
VALUES = np.random.default_rng(2).integers(0, 120, (4, 5, 6))


def write(desk, values, attributes=None, written=np.s_[:], **options):
    with netCDF4.Dataset(desk / "a.nc", "w") as file:
        for name, length in zip("zyx", values.shape, strict=True):
            file.createDimension(name, length)
        raw = file.createVariable("raw", values.dtype, tuple("zyx"), **options)
        raw.set_auto_maskandscale(False)
        raw[written] = values[written]
        raw.setncatts(attributes or {})


def assert_read_as(desk, expected, name="a.nc", dataset="raw"):
    found = desk.json("inspect", name, "--dataset", dataset)
    present = np.ma.masked_invalid(np.ma.asarray(expected).astype("f8")).compressed()
    assert found["missing"] == expected.size - present.size
    statistics = [present.min(), present.max(), present.mean()]
    assert [found["min"], found["max"], found["mean"]] == pytest.approx(statistics, rel=1e-6)
    return found


def assert_as_netcdf4(desk, missing, name="a.nc", dataset="raw"):
    with netCDF4.Dataset(desk / name) as file:
        found = assert_read_as(desk, file[dataset][:], name, dataset)
    assert found["missing"] == missing
    return found


@pytest.mark.parametrize("kind", KINDS)
def test_what_was_never_written_is_missing_even_after_nccopy(desk, kind):
    write(desk, VALUES.astype(kind), written=np.s_[:3])
    assert_as_netcdf4(desk, 30)
    subprocess.run(["nccopy", "-k", "nc4", desk / "a.nc", desk / "copy.nc"], check=True)
    # nccopy turns filling off, and then no byte is set aside as a fill.
    assert_as_netcdf4(desk, 0 if kind[1] == "1" else 30, "copy.nc")


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_default_fill_itself_is_missing_and_only_without_another(desk, kind):
    values = VALUES.astype(kind)
    fill = np.array(netCDF4.default_fillvals[kind], kind)
    values[0, 0, :2] = fill
    values[0, 1, 0] = np.nextafter(fill, 0, dtype=kind) if kind[0] == "f" else int(fill) - 1
    write(desk, values)
    assert_as_netcdf4(desk, 2)
    write(desk, values, fill_value=125)
    assert_as_netcdf4(desk, 0)


@pytest.mark.parametrize("kind", ["u1", "i2", "u2"])
def test_plain_hdf5_has_no_default_fill(desk, kind):
    values = np.where(VALUES < 9, netCDF4.default_fillvals[kind], VALUES).astype(kind)
    with h5py.File(desk / "a.h5", "w") as file:
        file.create_dataset("raw", data=values, fillvalue=0)
    assert_read_as(desk, values, "a.h5")


def test_255_in_bytes_is_a_label_if_it_is_a_class_and_never_silently_empties_a_mask(desk):
    label = np.where(VALUES > 60, 255, 0).astype("u1")
    coordinates = {name: (np.arange(length), {}) for name, length in zip("zyx", VALUES.shape, strict=True)}
    write_netcdf(desk / "a.nc", coordinates, raw=VALUES, label=label)
    desk.train(data={"train": "a.nc", "classes": [0, 255]})
    confusion = desk.json("evaluate", "run/model.h5", "a.nc")["confusion"]
    assert np.sum(confusion) == VALUES.size
    done = desk.run("predict", "run/model.h5", "a.nc", "-o", "out", "--set", "data.mask=label")
    assert "a.nc: every voxel is outside the mask" in done.stderr


def test_a_file_from_before_netcdf_marked_its_files(desk):
    write(desk, VALUES.astype("i2"), written=np.s_[:3])
    with h5py.File(desk / "a.nc", "r+") as file:
        del file.attrs["_NCProperties"], file["raw"].attrs["_Netcdf4Coordinates"]
    assert_as_netcdf4(desk, 30)


@pytest.mark.parametrize("kind", ["u1", "i2", "u8", "f4", "f8"])
@pytest.mark.parametrize(
    ("attributes", "low", "high"),
    [
        ({"valid_range": [10, 100]}, 10, 100),
        ({"valid_min": 10}, 10, 200),
        ({"valid_max": 100.0}, 0, 100),
        ({"valid_range": [10, 100], "valid_min": 50, "valid_max": 60}, 10, 100),
        ({"valid_range": [1, 2, 3], "valid_max": 60}, 0, 60),
        ({"valid_range": [10, 100], "scale_factor": -0.5, "add_offset": 7.0}, 10, 100),
        ({"valid_range": "0 to 5", "missing_value": "none"}, 0, 200),
    ],
)
def test_valid_ranges(desk, kind, attributes, low, high):
    write(desk, VALUES.astype(kind), attributes)
    assert_as_netcdf4(desk, np.count_nonzero(np.clip(VALUES, low, high) != VALUES))


def test_bounds_that_the_type_cannot_hold_are_ignored(desk):
    write(desk, VALUES.astype("u1"), {"valid_min": 10.5, "valid_range": [-1, 100], "missing_value": 256 + 7})
    assert_as_netcdf4(desk, 0)


@pytest.mark.parametrize("bounds", [[185.16, 331.16], [150, 400]])
def test_a_range_in_unpacked_units_hides_nothing(desk, bounds):
    write(
        desk,
        VALUES.astype("i2"),
        {"scale_factor": 0.01, "add_offset": 250.0, "valid_range": np.float32(bounds)},
    )
    assert_read_as(desk, VALUES * 0.01 + 250)


@pytest.mark.parametrize("word", ["true", "True"])
@pytest.mark.parametrize("size", [1, 2, 4])
def test_unsigned_applies_to_values_fills_and_ranges(desk, word, size):
    values = (VALUES - 60).astype(f"i{size}")
    values[0, 0, 0] = netCDF4.default_fillvals[f"i{size}"]
    write(desk, values, {"_Unsigned": word})
    assert assert_as_netcdf4(desk, 0)["min"] >= 0
    write(desk, values, {"_Unsigned": word, "valid_range": np.array([3, -9], values.dtype)}, fill_value=-20)
    assert_as_netcdf4(desk, np.isin(values, [-20, *range(-8, 3)]).sum())


@pytest.mark.parametrize(
    ("marks", "is_hdf4"),
    [
        ({}, False),
        ({"calibrated_nt": np.int32(22)}, True),
        ({"HDF4_OBJECT_TYPE": "SDS"}, True),
        ({"packing_convention": "non-netCDF"}, True),
        ({"packing_convention": "netCDF", "calibrated_nt": np.int32(22)}, False),
    ],
)
def test_hdf4_subtracts_its_offset_first(desk, marks, is_hdf4):
    desk.write("a.h5", raw=VALUES.astype("i2"))
    with h5py.File(desk / "a.h5", "r+") as file:
        file["raw"].attrs.update(scale_factor=0.01, add_offset=-15000.0, **marks)
    assert_read_as(desk, 0.01 * (VALUES + 15000) if is_hdf4 else 0.01 * VALUES - 15000, "a.h5")


@pytest.mark.parametrize(
    "attributes",
    [
        {"scale_factor": [2.0, 4.0, 4.0]},
        {"scale_factor": 0.5, "add_offset": [10, 20, 30]},
        {"scale_factor": "half", "add_offset": 3.0},
    ],
)
def test_attributes_that_only_share_a_name_pack_nothing(desk, attributes):
    write(desk, VALUES.astype("i2"), attributes)
    assert assert_as_netcdf4(desk, 0)["max"] == VALUES.max()


def test_one_integer_as_scale_factor_packs_only_in_netcdf(desk):
    write(desk, VALUES.astype("i2"), {"scale_factor": 2})
    assert assert_as_netcdf4(desk, 0)["max"] == 2 * VALUES.max()
    desk.write("a.h5", raw=VALUES)
    with h5py.File(desk / "a.h5", "r+") as file:
        file["raw"].attrs["scale_factor"] = 2
    assert_read_as(desk, VALUES, "a.h5")


def test_packing_written_as_text(desk):
    write(desk, VALUES.astype("i2"), {"scale_factor": "0.25", "add_offset": "-3"})
    assert_read_as(desk, VALUES / 4 - 3)


@pytest.mark.parametrize("zlib", [False, True])
def test_a_variable_is_as_long_as_its_unlimited_dimensions(desk, zlib):
    values = desk.random.normal(size=(5, 30, 40)).astype("f4")
    with netCDF4.Dataset(desk / "a.nc", "w") as file:
        for name, length in {"time": None, "y": None, "x": 40}.items():
            file.createDimension(name, length)
        file.createVariable("time", "f8", ["time"])[:2] = [0, 1]
        for name, part in {"raw": np.s_[:5, :30], "label": np.s_[:3, :25], "unwritten": None}.items():
            variable = file.createVariable(name, "f4", ["time", "y", "x"], zlib=zlib, chunksizes=(2, 20, 40))
            if part:
                variable[part] = values[part]
    absent = values.size - 3 * 25 * 40
    found = desk.json("inspect", "a.nc", "--dataset", "label")
    assert (found["volumes"], found["shape"], found["missing"]) == (5, [1, 1, 30, 40], absent)
    assert found["mean"] == pytest.approx(values[:3, :25].mean(dtype="f8"))
    assert desk.json("inspect", "a.nc", "--dataset", "unwritten")["missing"] == values.size
    desk.train(data={"task": "regress", "train": "a.nc"})
    predicted = desk.predict("a.nc", "--set", "data.input=label")[:, 0, 0]
    assert np.isfinite(predicted[:3, :25]).all()
    assert np.isnan(predicted).sum() == absent


def test_255_in_bytes_does_not_vanish_while_the_classes_are_being_found(desk):
    label = np.array([0, 128, 255], "u1")[(VALUES > 40).astype(int) + (VALUES > 80)]
    coordinates = {name: (np.arange(length), {}) for name, length in zip("zyx", VALUES.shape, strict=True)}
    write_netcdf(desk / "a.nc", coordinates, raw=VALUES, label=label)
    desk.train(data={"train": "a.nc"})
    confusion = desk.json("evaluate", "run/model.h5", "a.nc")["confusion"]
    assert np.sum(confusion, axis=1).tolist() == [np.sum(label == value) for value in (0, 128, 255)]
    desk.train("unwritten", data={"train": "a.nc", "ignore_label": 255})
    assert np.sum(desk.json("evaluate", "unwritten/model.h5", "a.nc")["confusion"]) == np.sum(label != 255)
