"""The way that a file stores an axis must not change the physical result."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from netcdf_files import write_netcdf

FORMAT_1 = Path(__file__).parent / "format1"
SHAPE = (5, 9, 10, 11)
COORDINATES = {
    "time": (6.0 * np.arange(5), {"units": "hours since 2000-01-01"}),
    "z": (2.0 * np.arange(9), {"units": "m"}),
    "y": (np.linspace(-20, 25, 10), {"units": "degrees_north"}),
    "x": ((340 + 5.0 * np.arange(11)) % 360, {"units": "degrees_east"}),
}
# A matrix for each direction, and coarse cells that do not divide the grid, both tell an axis's ends apart.
MODEL = {"architecture": "multigrid", "channels": [4, 4], "depth": 1, "weights": "direction", "self": None}


def flip(values, names):
    """Along those of these axes that it has. They count from its end."""
    axes = [list(COORDINATES).index(name) - 4 for name in names]
    return np.flip(values, [axis for axis in axes if axis >= -values.ndim])


def write(desk, name, reverse=(), coordinates=COORDINATES, **variables):
    stored = {key: (at[::-1] if key in reverse else at, notes) for key, (at, notes) in coordinates.items()}
    write_netcdf(desk / name, stored, **{key: flip(values, reverse) for key, values in variables.items()})


@pytest.fixture
def data(desk):
    raw, label = desk.random.normal(size=(2, *SHAPE)).astype("f4")
    data = {"raw": raw, "label": label, "wet": (desk.random.random(SHAPE[2:]) < 0.8).astype("i1")}
    write(desk, "a.nc", **data)
    return data


def train(desk, run="run", **keys):
    keys = {"task": "regress", "train": "a.nc", "mask": "wet", "lead": 1} | keys
    return desk.train(run, data=keys, model=MODEL)


def predict(desk, name, *options, **keys):
    return desk.predict(name, *options, **keys)[:, 0]


def rmse(desk, name, *options):
    return desk.json("evaluate", "run/model.h5", name, *options)["rmse"]


@pytest.mark.parametrize("reverse", [["time"], ["z"], ["y"], ["x"], list(COORDINATES)])
def test_a_reversed_file_gives_the_same_result_on_its_own_grid(desk, data, reverse):
    train(desk)
    write(desk, "b.nc", reverse, **data)
    expected = predict(desk, "a.nc")
    for options in ((), ("--tile", "4,4,6")):
        np.testing.assert_allclose(flip(predict(desk, "b.nc", *options), reverse), expected, atol=1e-5)
    y = COORDINATES["y"][0]
    np.testing.assert_array_equal(desk.read("out/b_predictions.h5", "y"), y[::-1] if "y" in reverse else y)
    assert rmse(desk, "b.nc") == pytest.approx(rmse(desk, "a.nc"), rel=1e-5)
    averaged = predict(desk, "a.nc", "--flip", "y")
    np.testing.assert_allclose(flip(predict(desk, "b.nc", "--flip", "y"), reverse), averaged, atol=1e-5)


def test_labels_come_back_on_the_files_own_grid(desk, data):
    data["label"] = (data["raw"] > 0).astype("i2")
    write(desk, "a.nc", **data)
    write(desk, "b.nc", ["y", "x"], **data)
    train(desk, task="classify", lead=0)
    expected = desk.predict("a.nc", "--labels-only", dataset="labels")
    assert len(np.unique(expected)) == 3
    found = desk.predict("b.nc", "--labels-only", dataset="labels")
    np.testing.assert_array_equal(flip(found, ["y", "x"]), expected)


def test_a_target_and_a_mask_beside_are_lined_up_with_the_input(desk, data):
    train(desk)
    write(desk, "b.nc", raw=data["raw"])
    write(desk, "b_label.nc", ["time", "z", "y"], label=data["label"])
    write(desk, "b_wet.nc", ["x"], wet=data["wet"])
    train(desk, "beside", train="b.nc", target="{stem}_label.nc", mask="{stem}_wet.nc")
    np.testing.assert_allclose(predict(desk, "b.nc", run="beside"), predict(desk, "a.nc"), atol=1e-5)


@pytest.mark.parametrize("positions", [None, np.arange(10)])
def test_a_target_without_real_coordinates_follows_the_input(desk, data, positions):
    train(desk)
    write(desk, "b.nc", ["y"], **data)
    if positions is None:
        desk.write("b_label.nc", label=flip(data["label"], ["y"]))
    else:
        write(
            desk,
            "b_label.nc",
            coordinates=COORDINATES | {"y": (positions, {})},
            label=flip(data["label"], ["y"]),
        )
    beside = rmse(desk, "b.nc", "--set", "data.target={stem}_label.nc")
    assert beside == pytest.approx(rmse(desk, "a.nc"), rel=1e-5)


@pytest.mark.parametrize("memory", ["1G", "24M"])
def test_training_files_may_run_either_way(desk, data, memory):
    for folder, reverse in {"alike": [], "mixed": list(COORDINATES)}.items():
        write(desk, f"{folder}/0.nc", **data)
        write(desk, f"{folder}/1.nc", reverse, **(data | {"raw": data["label"], "label": data["raw"]}))
        config = desk.config({"task": "regress", "train": folder, "lead": 1}, MODEL, {"patch": 6, "steps": 6})
        desk.run("train", config, "-o", f"{folder}_run", "--memory", memory)
    np.testing.assert_allclose(
        desk.metrics("mixed_run")["loss"], desk.metrics("alike_run")["loss"], rtol=1e-4
    )


def test_a_model_keeps_the_direction_of_its_training_files(desk, data):
    write(desk, "down.nc", ["y"], **data)
    desk.write("plain.h5", raw=flip(data["raw"], ["y"])[0], wet=flip(data["wet"], ["y"]))
    train(desk, "up")
    train(desk, train="down.nc")
    assert 'direction = ["ascending", "descending", "ascending"]' in (desk / "run/config.toml").read_text()
    expected = predict(desk, "down.nc")
    np.testing.assert_allclose(flip(predict(desk, "a.nc"), ["y"]), expected, atol=1e-5)
    np.testing.assert_allclose(desk.predict("plain.h5")[0], expected[0], atol=1e-5)
    mean = (predict(desk, "down.nc", run="up") + expected) / 2
    np.testing.assert_allclose(predict(desk, "down.nc", "--ensemble", "up/model.h5"), mean, atol=1e-5)
    keys = {"task": "regress", "train": "a.nc", "mask": "wet", "lead": 1}
    desk.train("tuned", data=keys, model=MODEL, train={"start_from": "run/model.h5", "steps": 0})
    np.testing.assert_allclose(predict(desk, "down.nc", run="tuned"), expected, atol=1e-5)


@pytest.mark.parametrize("notes", [{"units": "m", "positive": "down"}, {"units": "hPa"}])
def test_depths_and_pressures_that_grow_run_downward(desk, data, notes):
    train(desk)
    write(desk, "b.nc", ["z"], COORDINATES | {"z": (100 - COORDINATES["z"][0], notes)}, **data)
    assert desk.read("b.nc", "z")[0] < desk.read("b.nc", "z")[1]
    np.testing.assert_allclose(flip(predict(desk, "b.nc"), ["z"]), predict(desk, "a.nc"), atol=1e-5)


def test_skip_existing_notices_new_coordinates(desk, data):
    train(desk)
    words = ("predict", "run/model.h5", "a.nc", "-o", "out", "--skip-existing")
    desk.run(*words)
    assert "skipping 1 file" in desk.run(*words).stderr
    with h5py.File(desk / "a.nc", "r+") as file:
        file["y"][:] = file["y"][:][::-1]
    assert "made from other data" in desk.refusal(*words)


def copy_with_descending_coordinates(desk, name):
    """By their units, which release 0.1.0 did not go by, the last two axes are also the other way round."""
    shutil.copy(FORMAT_1 / name, desk.folder)
    with h5py.File(desk / name, "r+") as file:
        for axis, scale, units in ((2, "p", "degrees_east"), (3, "q", "degrees_north")):
            file[scale] = -np.arange(file["raw"].shape[axis])
            file[scale].attrs["units"] = units
            file["raw"].dims[axis].attach_scale(file[scale])


def test_a_run_of_format_1_reads_files_as_it_learnt_them(desk):
    name = "multigrid_classify"
    for file in ("a.h5", "b.h5"):
        copy_with_descending_coordinates(desk, file)
    model = FORMAT_1 / f"{name}.h5"
    assert "data.direction" in desk.run("predict", model, "b.h5", "-o", "out").stderr
    expected = desk.read(FORMAT_1 / "expected.h5", f"{name}/predictions")
    np.testing.assert_allclose(desk.read("out/b_predictions.h5", "predictions"), expected, atol=1e-4)
    copy, original = desk.json("evaluate", model, "b.h5", FORMAT_1 / "b.h5")["files"]
    assert copy["confusion"] == original["confusion"]

    shutil.copy(FORMAT_1 / f"{name}.toml", desk.folder)
    (desk / "run").mkdir()
    shutil.copy(FORMAT_1 / f"{name}_checkpoint.h5", desk / "run/checkpoint.h5")
    desk.run("train", f"{name}.toml", "-o", "run", "--resume", "--set", "train.steps=9")
    losses = desk.read(FORMAT_1 / "expected.h5", f"{name}/resumed_losses")
    np.testing.assert_allclose(desk.metrics()["loss"], losses, rtol=1e-3)


@pytest.mark.parametrize(
    ("longitudes", "is_same_grid"),
    [
        (np.arange(8) * 45.0 + 22.5, True),  # staggered
        ((np.arange(8) * 45.0 + 180) % 360 - 180, True),  # the same places by other numbers
        (np.arange(8) * 45.0 - 180, False),
        (np.roll(np.arange(8) * 45.0, 3), False),
        (np.arange(8) * 45.0 + 45, False),
    ],
)
def test_a_target_at_other_positions_is_never_paired_with_the_input(desk, longitudes, is_same_grid):
    def grid(positions):
        north, east = {"units": "degrees_north"}, {"units": "degrees_east"}
        return {"lat": (np.arange(6.0), north), "lon": (positions, east)}

    values = desk.random.normal(size=(6, 8)).astype("f4")
    write_netcdf(desk / "a.nc", grid(np.arange(8) * 45.0), raw=values)
    write_netcdf(desk / "a_y.nc", grid(longitudes), label=2 * values)
    config = desk.config(data={"task": "regress", "train": "a.nc", "target": "{stem}_y.nc:/label"})
    if is_same_grid:
        desk.run("train", config, "-o", "run")
    else:
        assert "a_y.nc:/label: along x it has the position" in desk.refusal("train", config, "-o", "run")
