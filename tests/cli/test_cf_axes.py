"""Axes and spacing that a file gives by other means than the names of its dimensions."""

import json

import h5py
import numpy as np
import pytest
from netcdf_files import write_netcdf

NORTH, EAST = {"units": "degrees_north"}, {"units": "degrees_east"}
DAYS = {"units": "days since 2000-01-01"}


def inspect(desk, dimensions, *options):
    """`dimensions` gives each one's (length, attributes)."""
    coordinates = {name: (np.arange(length) * 2.0, notes) for name, (length, notes) in dimensions.items()}
    write_netcdf(desk / "a.nc", coordinates, raw=np.zeros([length for length, _ in dimensions.values()]))
    return desk.json("inspect", "a.nc", "--dataset", "raw", *options)


@pytest.mark.parametrize(
    ("attributes", "axes"),
    [
        ([EAST, NORTH, {"units": "hPa"}], "xyz"),
        ([{"units": "degreeE"}, {"units": "m", "positive": "Down"}, {"units": "degrees_N"}], "xzy"),
        ([NORTH, EAST, {"units": "millibars"}], "yxz"),
        ([{"units": "hours"}, EAST, NORTH], "txy"),
        ([{"standard_name": name} for name in ("projection_x_coordinate", "grid_latitude", "time")], "xyt"),
        ([{"units": "m"}, {"units": "degrees"}, {}], "zyx"),
    ],
)
def test_axes_known_only_by_their_attributes(desk, attributes, axes):
    found = inspect(desk, {name: (4, notes) for name, notes in zip("pqr", attributes, strict=True)})
    assert found["axes"] == axes


@pytest.mark.parametrize(
    ("name", "notes"),
    [
        ("number", {}),
        ("member_id", {}),
        ("ens", {}),
        ("run", {"standard_name": "realization"}),
        ("M", {"long_name": "Ensemble Member"}),
    ],
)
def test_members_of_an_ensemble_are_never_a_spatial_axis(desk, name, notes):
    plane = {"lat": (6, NORTH), "lon": (7, EAST)}
    for time in ({}, {"time": (1, DAYS)}):
        found = inspect(desk, {name: (5, notes)} | time | plane)
        assert (found["volumes"], found["shape"]) == (5, [1, 1, 6, 7])
    found = inspect(desk, {name: (1, notes), "time": (3, DAYS), "level": (4, {})} | plane)
    assert (found["volumes"], found["shape"]) == (3, [1, 4, 6, 7])
    both = {name: (5, notes), "time": (3, DAYS)} | plane
    found = inspect(desk, both)
    assert (found["axes"], found["volumes"], found["shape"]) == ("ntyx", 15, [1, 1, 6, 7])
    found = inspect(desk, both, "--set", "data.axes=ctyx")
    assert (found["volumes"], found["shape"]) == (3, [5, 1, 6, 7])


def test_a_number_of_something_is_no_ensemble(desk):
    assert inspect(desk, {"number_of_lines": (5, {}), "number_of_pixels": (6, {})})["axes"] == "yx"


@pytest.mark.parametrize(
    ("resolutions", "units", "spacing"),
    [
        ([0.1, 0.2, 0.5], None, [0.5, 0.2, 0.1]),
        ([4, 8, 0.04], {"x": "nm", "y": "nm", "z": "μm", "c": ""}, [0.04, 0.008, 0.004]),
        ([1, 1, 1], dict.fromkeys("xyz", "pixel"), None),
        ([0.1, 0.2, 0], None, None),
    ],
)
def test_ilastiks_resolution_is_a_spacing(desk, resolutions, units, spacing):
    raw = desk.labelled("a.h5")["raw"]
    desk.train()
    desk.write("b.h5", raw=raw.T)
    with h5py.File(desk / "b.h5", "r+") as file:
        tags = [{"key": key, "resolution": size} for key, size in zip("xyzc", [*resolutions, 0], strict=True)]
        file["raw"].attrs["axistags"] = json.dumps({"axes": tags})
        if units:
            file["raw"].attrs["axis_units"] = json.dumps(units)
    assert desk.json("inspect", "b.h5", "--dataset", "raw")["spacing_um"] == pytest.approx(spacing)
    desk.predict("b.h5")
    with h5py.File(desk / "out/b_predictions.h5") as file:
        written = [tag["resolution"] for tag in json.loads(file["labels"].attrs["axistags"])["axes"]]
    assert written == pytest.approx(spacing or [0, 0, 0])
