"""Forecasts that are fed their own predictions, against the same recurrence in NumPy."""

import h5py
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from simulated import FORECAST, PLAIN, POINTWISE, drifting, set_matrix, write_series

FORCED = FORECAST | {"input": ["raw", "heat", "ground"], "history": [0, 2], "lead": 2, "scalars": "gain"}
WEIGHTS = [0.9, -0.2, 0.5, 0.1, 1, 0.3]


def write_forced(desk, steps=9):
    fields = {name: desk.random.random((steps, 4, 5), "f4") for name in ("raw", "heat")}
    fields |= {"ground": desk.random.random((4, 5), "f4"), "gain": desk.random.random(steps)}
    desk.write("a.h5", **fields)
    return fields


def rolled_out(fields, count, weights=WEIGHTS):
    """Of FORCED, as (start, step, y, x). What the file does not have is NaN."""
    steps = len(fields["raw"])

    def at(name, t):
        return fields[name][t] if 0 <= t < steps else np.nan

    result = np.empty((steps, count, 4, 5))
    for start in range(steps):
        before, now = at("raw", start - 2), at("raw", start)
        for step, t in enumerate(range(start, start + 2 * count, 2)):
            terms = now, before, at("heat", t), at("heat", t - 2), fields["ground"], at("gain", t)
            before, now = now, sum(weight * term for weight, term in zip(weights, terms, strict=True))
            result[start, step] = now
    return result


def train_forced(desk, run="run", weights=WEIGHTS):
    desk.train(run, data=PLAIN | FORCED, model=POINTWISE, train={"steps": 0})
    set_matrix(desk, np.array(weights)[:, None], run)


def test_a_rollout_reads_forcings_and_never_the_future_state(desk):
    fields = write_forced(desk)
    train_forced(desk)
    predicted = desk.predict("a.h5", "--rollout", 4)
    assert predicted.shape == (9, 4, 1, 1, 4, 5)
    assert_allclose(predicted[:, :, 0, 0], rolled_out(fields, 4), rtol=1e-5)
    assert_array_equal(predicted[:, 0], desk.predict("a.h5"))


def test_each_lead_is_scored_beside_persistence(desk):
    fields = write_forced(desk)
    train_forced(desk)
    scores = desk.json("evaluate", "run/model.h5", "a.h5", "--rollout", 3, "--report", "page.html")
    assert [step["lead"] for step in scores["rollout"]] == [2, 4, 6]
    for index, step in enumerate(scores["rollout"]):
        lead, raw = step["lead"], fields["raw"]
        error = np.mean((rolled_out(fields, 3)[2:-lead, index] - raw[2 + lead :]) ** 2)
        unchanged = np.mean((raw[2:-lead] - raw[2 + lead :]) ** 2)
        assert [step["rmse"], step["skill"]] == pytest.approx([error**0.5, 1 - error / unchanged], rel=1e-5)
    assert scores["rmse"] == scores["rollout"][0]["rmse"]
    assert "persistence" in (desk / "page.html").read_text()
    assert "at most 3 steps" in desk.refusal("evaluate", "run/model.h5", "a.h5", "--rollout", 4)


def test_each_member_goes_on_from_its_own_predictions(desk):
    fields = write_forced(desk)
    other = [1.5, *WEIGHTS[1:]]
    train_forced(desk)
    train_forced(desk, "other", other)
    members = [rolled_out(fields, 3), rolled_out(fields, 3, other)]
    mean = desk.predict("a.h5", "--rollout", 3, "--ensemble", "other/model.h5")
    assert_allclose(mean[:, :, 0, 0], np.mean(members, 0), rtol=1e-5)
    assert_allclose(desk.read("out/a_predictions.h5", "spread")[:, :, 0, 0], np.std(members, 0), atol=1e-5)


def test_a_rollout_is_prediction_again_and_again_in_any_tiles_and_memory(desk):
    desk.write("a.h5", raw=np.exp(drifting(desk.random, 6, (12, 12))))
    data = FORECAST | {"history": [0, 1], "target_transform": "log"}
    desk.run("train", desk.default_config(data, {"boundary": "periodic"}, {"steps": 10}), "-o", "run")
    series = np.exp(drifting(desk.random, 2, (500, 512)))
    desk.write("b.h5", raw=series)
    whole = desk.predict("b.h5", "--rollout", 4, "--compression", "none")[1, :, 0, 0]
    # The three states that are kept take 6 MB, over a quarter of this memory.
    tiled = desk.predict("b.h5", "--rollout", 4, "--compression", "none", "--memory", "22M", "--threads", 1)
    assert_array_equal(tiled[1, :, 0, 0], whole)
    desk.write("c.h5", raw=whole[1:3])
    assert_allclose(desk.predict("c.h5")[1, 0, 0], whole[3], rtol=1e-4)


def test_outputs_subtract_from_the_truth_in_xarray(desk):
    times = np.datetime64("2021-03-01", "ns") + np.arange(6) * np.timedelta64(3, "h")
    dimensions = "run", "time", "component", "eta_rho", "xi_rho"
    values = desk.random.random((2, 6, 2, 4, 5), "f4")
    coordinates = {"time": times, "component": ["u", "v"]}
    truth = xarray.DataArray(values, coordinates, dimensions, "raw", {"units": "m/s"})
    truth.to_netcdf(desk / "a.nc")
    desk.train(data=PLAIN | FORECAST | {"train": "a.nc", "axes": None}, model=POINTWISE, train={"steps": 0})
    set_matrix(desk, 2 * np.eye(2))

    def opened(*options):
        desk.predict("a.nc", *options)
        return xarray.load_dataset(desk / "out/a_predictions.h5", engine="netcdf4")["predictions"]

    assert_allclose((opened() - truth).squeeze(), 2 * values[:, :-1] - values[:, 1:])
    rollout = opened("--rollout", 3)
    assert rollout.attrs["units"] == "m/s"
    assert_array_equal(rollout.time, times[:, None] + np.arange(1, 4) * np.timedelta64(3, "h"))
    known = rollout.isel(forecast_reference_time=slice(3))
    error = (known - truth.sel(time=known.time)).squeeze()
    assert_allclose(error[:, 1, 2], 8 * values[:, 1] - values[:, 4])


def test_the_clock_goes_on_past_the_files_end(desk):
    write_series(desk / "a.h5", drifting(desk.random), step=5)
    desk.train(data=PLAIN | FORECAST | {"clock": "hour_of_day"}, model=POINTWISE, train={"steps": 0})
    set_matrix(desk, [[0], [1], [0]])
    write_series(desk / "b.h5", drifting(desk.random, 1))
    predicted = desk.predict("b.h5", "--rollout", 5)[0, :, 0, 0, 0, 0]
    assert_allclose(predicted, np.sin((18 + 5 * np.arange(5)) * np.pi / 12), atol=1e-6)


def test_a_rollout_that_diverges_is_an_error(desk):
    desk.write("a.h5", raw=drifting(desk.random))
    desk.train(data=PLAIN | FORECAST, model=POINTWISE, train={"steps": 0})
    set_matrix(desk, [[1e8]])
    assert (
        "diverges at its step 4"
        in desk.run("evaluate", "run/model.h5", "a.h5", "--rollout", 8, status=2).stderr
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"lead": 0, "target": "other"}, "no data.lead"),
        ({"target": "other"}, "none of them"),
        ({"lead": 2, "history": [0, 1]}, "multiples of"),
    ],
)
def test_a_model_that_cannot_be_fed_back_is_refused(desk, data, words):
    desk.write("a.h5", raw=drifting(desk.random), other=drifting(desk.random))
    desk.train(data=FORECAST | data)
    assert words in desk.refusal("predict", "run/model.h5", "a.h5", "-o", "out", "--rollout", 2)
    assert "train.unroll" in desk.refusal(
        "train", desk.config(FORECAST | data, train={"unroll": 2}), "-o", "b"
    )


@pytest.mark.parametrize("differences", [False, True])
def test_unrolled_training_descends_the_gradient_of_the_whole_rollout(desk, differences):
    series = drifting(desk.random, 5).astype("f8") * 3 + 1
    desk.write("a.h5", raw=series)
    data = FORECAST | {"history": [0, 1], "differences": differences, "normalize": "dataset"}
    keys = {"unroll": 3, "batch": 3, "optimizer": "sgd", "learning_rate": 1, "schedule": "constant"}
    desk.train("start", data=data, model=POINTWISE, train=keys | {"steps": 0})
    set_matrix(desk, [[0.6], [-0.3]], "start")
    result = desk.train(data=data, model=POINTWISE, train=keys | {"steps": 1, "start_from": "start/model.h5"})
    with h5py.File(desk / "run/model.h5") as model:
        after = model["layers/0/weight"][1, :, 0]
        offsets, scales, offset, scale = (
            model[f"normalization/{name}"][()]
            for name in ("input_offset", "input_scale", "target_offset", "target_scale")
        )

    def loss(weights):
        total = 0
        for start in 1, 2, 3:
            before, now = series[start - 1 : start + 1]
            for truth in series[start + 1 :]:
                base = now if differences else 0
                inputs = (np.stack([now, before - base], -1) - offsets) / scales
                before, now = now, base + inputs @ weights * scale + offset
                total += np.mean(((now - truth) / scale) ** 2)
        return total / 9

    weights = np.array([0.6, -0.3])
    gradient = [(loss(weights + 1e-6 * way) - loss(weights - 1e-6 * way)) / 2e-6 for way in np.eye(2)]
    assert result["loss"] == pytest.approx(loss(weights), rel=1e-5)
    assert_allclose(weights - after, gradient, rtol=1e-4)


def test_a_changed_future_forcing_is_other_data(desk):
    fields = write_forced(desk)
    train_forced(desk)
    fields["raw"][3:] = np.nan
    desk.write("a.h5", **fields)
    words = "predict", "run/model.h5", "a.h5", "-o", "out", "--rollout", 3, "--skip-existing"
    desk.run(*words)
    assert desk.json(*words)["files"][0]["skipped"]
    desk.write("a.h5", **fields | {"gain": fields["gain"] + (np.arange(9) == 6)})
    assert "other data" in desk.run(*words, status=2).stderr
