"""History, scalars, clocks, trajectories and groups, against the arrays that NumPy stacks."""

import tomllib

import h5py
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from simulated import FORECAST, PLAIN, POINTWISE, drifting, inputs_seen, set_matrix, write_series


def lagged(values, lag, axis=0):
    moved = np.roll(values, lag, axis).astype("f4")
    np.moveaxis(moved, axis, 0)[:lag] = np.nan
    return moved


def test_history_is_stacked_beside_a_static_field(desk):
    series, ground = drifting(desk.random), desk.random.random((6, 7), "f4")
    desk.write("a.h5", raw=series, ground=ground)
    seen = inputs_seen(desk, FORECAST | {"input": ["raw", "ground"], "history": [0, 1, 3]})[:, :, 0]
    assert np.isnan(seen[:, :3]).all()
    assert_array_equal(seen[:3, 3:], [lagged(series, lag)[3:] for lag in (0, 1, 3)])
    assert_array_equal(seen[3, 3:], np.broadcast_to(ground, (9, 6, 7)))
    names = [row["file"] for row in desk.json("evaluate", "run/model.h5", "a.h5")["files"]]
    assert names == [f"a.h5[t={t}]" for t in range(3, 11)]


def test_history_runs_forward_in_time_however_that_is_stored(desk):
    series = drifting(desk.random)
    write_series(desk / "a.h5", series[::-1], start=11, step=-1)
    seen = inputs_seen(desk, FORECAST | {"history": [0, 2]})[:, ::-1, 0]
    assert_array_equal(seen[1], lagged(series, 2))


def test_no_pair_or_history_crosses_trajectories(desk):
    velocity = desk.random.random((3, 5, 4, 6, 2), "f4")
    desk.write("a.h5", raw=velocity)
    seen = inputs_seen(desk, FORECAST | {"axes": "ntyxc", "history": [0, 1]})[:, :, :, 0]
    assert_array_equal(seen[2:], np.moveaxis(lagged(velocity, 1, axis=1), -1, 0))
    set_matrix(desk, np.eye(4, 2))
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    assert len(scores["files"]) == 3 * 3
    errors = np.sqrt(np.mean(np.diff(velocity, axis=1)[:, 1:] ** 2, axis=(0, 1, 2, 3)))
    assert_allclose([channel["rmse"] for channel in scores["channels"]], errors, rtol=1e-5)
    assert scores["skill"] == pytest.approx(0, abs=1e-6)


def test_fields_may_lack_samples_steps_or_components(desk):
    shapes = {"p": (2, 3, 4, 5), "k": (2, 4, 5), "f": (3, 4, 5), "g": (4, 5), "s": (2, 3, 4, 5, 2, 2)}
    fields = {name: desk.random.random(shape, "f4") for name, shape in shapes.items()}
    desk.write("a.h5", **fields)
    seen = inputs_seen(desk, {"input": list(fields), "target": "p", "axes": "ntyxc", "lead": 1})[:, :, :, 0]
    stress = np.moveaxis(fields["s"].reshape(2, 3, 4, 5, 4), -1, 0)
    wanted = np.broadcast_arrays(fields["p"], fields["k"][:, None], fields["f"], fields["g"], *stress)
    assert_array_equal(seen, wanted)


def test_a_field_that_could_be_of_samples_or_of_steps_is_refused_until_it_says(desk):
    ground = desk.random.random((3, 4, 5), "f4")
    desk.write("a.h5", raw=desk.random.random((3, 3, 4, 5)), ground=ground)
    data = FORECAST | {"input": ["raw", "ground"], "axes": "ntyx"}
    assert "time_varying" in desk.refusal("train", desk.config(data), "-o", "run")
    with h5py.File(desk / "a.h5", "r+") as file:
        file["ground"].attrs["sample_varying"] = False
    assert_array_equal(inputs_seen(desk, data)[1, 0, :, 0], ground)


def test_named_samples_beside_time_need_no_axes(desk):
    values = xarray.DataArray(desk.random.random((2, 4, 3, 5), "f4"), dims=("run", "time", "y", "x"))
    values.to_dataset(name="raw").to_netcdf(desk / "a.h5")
    assert_array_equal(inputs_seen(desk, FORECAST | {"axes": None})[0, :, :, 0], values)


def test_scalars_of_every_kind(desk):
    table = desk.random.random((2, 3))
    desk.write("a.h5", raw=desk.random.random((2, 3, 4, 5)), one=7, each=[1, 2], step=[3, 4, 5], both=table)
    with h5py.File(desk / "a.h5", "r+") as file:
        file.attrs["root"] = 0.25
        file["raw"].attrs["own"] = [8, 9]
    names = ["one", "each", "step", "both", "root", "own"]
    seen = inputs_seen(desk, FORECAST | {"axes": "ntyx", "scalars": names})[1:, :, :, 0]
    wanted = np.array(np.broadcast_arrays(7, [[1], [2]], [3, 4, 5], table, 0.25, [[8], [9]]), "f4")
    assert_array_equal(seen, np.broadcast_to(wanted[..., None, None], seen.shape))


@pytest.mark.parametrize(
    ("values", "data", "words"),
    [
        ([1, 2, 3], {}, "3x1 or as 1x3"),
        ([1, 2], {}, "3 samples of 3 steps"),
        (1, {"scalars": ["other"]}, 'no dataset or numeric attribute "other"'),
        (1, {"normalize": "volume"}, "would erase"),
    ],
)
def test_scalars_in_doubt_are_refused(desk, values, data, words):
    desk.write("a.h5", raw=desk.random.random((3, 3, 4, 5)), rate=values)
    config = desk.config(FORECAST | {"axes": "ntyx", "scalars": ["rate"]} | data)
    assert words in desk.refusal("train", config, "-o", "run")


def test_a_scalar_is_standardised_and_never_clipped(desk):
    known, new = np.linspace(1e3, 2e3, 8), np.array([-9999, 0, 3e4])
    for name, rates in ("a.h5", known), ("b.h5", new):
        raw = desk.random.normal(size=(len(rates), 4, 4))
        desk.write(name, raw=raw, label=raw + 1, rate=rates)
    data = {"task": "regress", "axes": "nyx", "scalars": "rate", "normalize_target": False}
    desk.train(data=data, model=POINTWISE)
    set_matrix(desk, [[0], [1]])
    assert_allclose(desk.predict("b.h5")[:, 0, 0, 1, 1], (new - known.mean()) / known.std(), rtol=1e-5)


def test_groups_of_different_sizes_are_samples(desk):
    series = {f"run{n}": drifting(desk.random, steps, shape) for n, steps, shape in
              ((2, 4, (4, 5)), (10, 3, (5, 3)), (11, 4, (5, 5)))}  # fmt: skip
    desk.write("a.h5", **{f"{name}/raw": values for name, values in series.items()})
    with h5py.File(desk / "a.h5", "r+") as file:
        for n, name in enumerate(series):
            file[name].attrs["rate"] = n
    seen = inputs_seen(desk, FORECAST | {"input": "*/raw", "target": "*/raw", "scalars": "rate"})[:, :, :, 0]
    for n, values in enumerate(series.values()):
        box = (n, *map(slice, values.shape))
        assert_array_equal(seen[0][box], values)
        assert_array_equal(seen[1][box], n)
        assert np.isfinite(seen[0, n]).sum() == values.size
    with h5py.File(desk / "out/a_predictions.h5") as file:
        assert file.attrs["groups"].split() in (list(series), [name.encode() for name in series])
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    assert scores["voxels"] == sum(values[1:].size for values in series.values())
    assert scores["files"][0]["file"] == "a.h5[n=run2, t=0]"


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({}, 'no dataset "b/label"'),
        ({"b/label": np.zeros((2, 3, 3))}, "in the group b, data.target is 2x3x3"),
    ],
)
def test_a_group_without_its_target_is_refused(desk, more, words):
    values = desk.random.random((2, 3, 4))
    desk.write("a.h5", **{"a/raw": values, "a/label": values, "b/raw": values} | more)
    config = desk.config(PLAIN | {"input": "*/raw", "target": "*/label"})
    assert words in desk.refusal("train", config, "-o", "run")


def test_whole_trajectories_are_held_out(desk):
    desk.write("a.h5", raw=desk.random.random((5, 4, 3, 3)))
    config = desk.config(FORECAST | {"axes": "ntyx", "validation_fraction": 0.4})
    log = desk.run("train", config, "-o", "run").stderr
    assert "the last 2 of 5 samples" in log
    assert "9 volumes to train on and 6 to validate" in log


@pytest.mark.parametrize(
    "units", ["hours since 2020-02-28 18:00:00", "hours since 2020-02-28T23:30:00+05:30"]
)
def test_the_clock_tells_the_hour_and_the_day(desk, units):
    write_series(desk / "a.h5", drifting(desk.random), units, step=7)
    seen = inputs_seen(desk, FORECAST | {"clock": ["hour_of_day", "day_of_year"]})[1:, :, 0, 0, 0]
    hours = 18 + 7 * np.arange(12)
    assert_allclose(seen[1] + 1j * seen[0], np.exp(2j * np.pi * hours / 24), atol=1e-6)
    assert_allclose(seen[3] + 1j * seen[2], np.exp(2j * np.pi * (58 + hours / 24) / 366), atol=0.02)


@pytest.mark.parametrize(("swing", "clock"), [(2, ["hour_of_day"]), (0, None)])
def test_a_clock_is_added_where_the_target_follows_it(desk, swing, clock):
    hours = np.arange(96)[:, None, None]
    write_series(desk / "a.h5", desk.random.normal(size=(96, 3, 3)) + swing * np.sin(hours * np.pi / 12 + 1))
    desk.run("train", desk.default_config(FORECAST | {"lead": 3}), "-o", "run")
    assert tomllib.loads((desk / "run/config.toml").read_text())["data"].get("clock") == clock
    desk.write("undated.h5", raw=np.zeros((4, 3, 3)))
    done = desk.run("predict", "run/model.h5", "undated.h5", "-o", "out", status=2 if clock else 0)
    assert ("no time coordinate" in done.stderr) == bool(clock)


@pytest.mark.parametrize(("drift", "first_column"), [(20, 0), (0, 24)], ids=["under a drift", "in one part"])
def test_a_hidden_daily_cycle_gets_a_clock(desk, drift, first_column):
    hours = np.arange(240)[:, None, None]
    series = desk.random.normal(size=(240, 8, 40)) + drift * np.sin(hours / 50)
    series[..., first_column:] += 2 * np.sin(hours * np.pi / 12)
    write_series(desk / "a.h5", series)
    desk.run("train", desk.default_config(FORECAST), "-o", "run")
    assert tomllib.loads((desk / "run/config.toml").read_text())["data"]["clock"] == ["hour_of_day"]


def test_a_groups_scalar_needs_one_number_or_one_for_each_of_its_steps(desk):
    desk.write("a.h5", **{"a/raw": drifting(desk.random), "a/weights": [1.0, 2, 3]})
    data = FORECAST | {"input": "*/raw", "target": "*/raw", "scalars": ["weights"]}
    assert "one for each sample or step" in desk.refusal("train", desk.config(data), "-o", "run")


@pytest.mark.parametrize(
    ("pattern", "scalars", "name"),
    [
        ("sim/u_*", {"sim/re": [100.0, 200]}, "sim/re"),
        ("*/fields/u", {"0/re": 100, "1/re": 200, "re": 7}, "re"),
    ],
)
def test_each_group_gets_its_own_scalar(desk, pattern, scalars, name):
    desk.write("a.h5", **{pattern.replace("*", i): drifting(desk.random) for i in "01"}, **scalars)
    seen = inputs_seen(desk, FORECAST | {"input": pattern, "target": pattern, "scalars": [name]})
    assert_array_equal(seen[1, :, :, 0, 0, 0], [[100] * 12, [200] * 12])


def test_changes_of_intensity_leave_scalars_alone(desk):
    # The first channel's weights are zero, so only the scalar can change the loss.
    desk.write(
        "a.h5", raw=desk.random.normal(size=(4, 6, 6)), label=desk.random.integers(2, size=(4, 6, 6)), age=3
    )
    data = {"normalize": "none", "scalars": ["age"]}
    desk.train(data=data, model=POINTWISE, train={"steps": 0})
    set_matrix(desk, [[0, 0], [1, -1]])
    keys = {"start_from": "run/model.h5", "steps": 20, "optimizer": "sgd", "learning_rate": 1e-12}
    for run, augment in ("plain", []), ("changed", ["gain", "gamma", "noise"]):
        desk.train(run, data=data, model=POINTWISE, train=keys | {"augment": augment})
    assert_allclose(desk.metrics("changed")["loss"], desk.metrics("plain")["loss"], rtol=1e-5)


def test_history_is_masked_as_its_own_step_was(desk):
    series = drifting(desk.random)
    mask = desk.random.random(series.shape) > 0.3
    desk.write("a.h5", raw=series, mask=mask)
    seen = inputs_seen(desk, FORECAST | {"history": [0, 1], "mask": "mask"})[1, 1:, 0]
    assert_array_equal(seen, np.where(mask[1:] & mask[:-1], series[:-1], np.nan))


@pytest.mark.parametrize("data", [{"history": [0, 1]}, {"history": [1], "lead": 0}])
def test_history_at_another_time_step_is_refused(desk, data):
    write_series(desk / "a.h5", drifting(desk.random))
    write_series(desk / "b.h5", drifting(desk.random), step=6)
    desk.train(data=FORECAST | data)
    both = desk.config(FORECAST | data | {"train": ["a.h5", "b.h5"]})
    assert "b.h5: its time step" in desk.refusal("train", both, "-o", "other")
    assert "counts steps of 3600 s" in desk.refusal("predict", "run/model.h5", "b.h5", "-o", "out")


def test_a_run_with_named_channels_resumes_with_the_clock_that_it_chose(desk):
    write_series(
        desk / "a.h5",
        desk.random.normal(size=(96, 3, 3)) + 2 * np.sin(np.arange(96) * np.pi / 12)[:, None, None],
    )
    config = desk.default_config(FORECAST | {"channel_names": ["heat"]})
    desk.run("train", config, "-o", "run")
    desk.run("train", config, "-o", "run", "--resume")
    desk.run("train", config, "-o", "tuned", "--set", "train.start_from=run/model.h5")
    assert "heat, sin(hour_of_day), cos(hour_of_day)" in desk.run("inspect", "tuned/model.h5").stdout


def test_a_clock_that_hardly_moved_in_training_has_the_scale_of_a_whole_turn(desk):
    write_series(desk / "a.h5", drifting(desk.random), start=18, step=24)
    desk.train(data=FORECAST | {"clock": ["hour_of_day", "day_of_year"]})
    assert_allclose(desk.json("inspect", "run/model.h5")["input_scale"][1:], 0.5**0.5)


def test_files_of_series_that_are_not_kept_open_give_the_same_model(desk):
    for i in range(72):
        desk.write(f"many/{i}.h5", raw=desk.random.normal(size=(3, 2, 2)))
    for run, memory in (("few", "256M"), ("most", "2G")):
        desk.run("train", desk.config(FORECAST | {"train": "many"}), "-o", run, "--memory", memory)
    assert_array_equal(*(desk.read(f"{run}/model.h5", "layers/0/weight") for run in ("few", "most")))
