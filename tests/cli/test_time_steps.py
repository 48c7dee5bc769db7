"""A lead and a history count steps, so those must be as long as in training, and must not cross a gap."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import FORECAST, PLAIN, POINTWISE, drifting, inputs_seen, set_matrix

HOURS = "hours since 2020-01-01"
DAYS = "days since 2020-01-01"
HISTORY = FORECAST | {"history": [0, 1]}
GROUPED = {"input": "*/raw", "target": "*/raw"}
MONTHS = np.cumsum([0, 31, 29, 31, 30, 31, 30, 31])


def add_series(group, values, times, units):
    group["raw"] = values
    group["time"] = np.asarray(times, "f8")
    group["time"].make_scale("time")
    group["time"].attrs["axis"] = "T"
    if units:
        group["time"].attrs["units"] = units
    group["raw"].dims[0].attach_scale(group["time"])


def write(desk, name, times, units=HOURS):
    values = drifting(desk.random, len(times))
    with h5py.File(desk / name, "w") as file:
        add_series(file, values, times, units)
    return values


@pytest.mark.parametrize(
    ("trained", "same", "other", "units"),
    [
        (0.1 * np.arange(6), 5 + 0.1 * np.arange(4), 0.5 * np.arange(6), None),
        ([0, 1, 2, 3, 50, 51], [7, 8, 9, 11, 12], [0, 6, 12, 18, 30, 36], HOURS),
        (MONTHS, MONTHS[1:4], np.arange(6), DAYS),
    ],
    ids=["without units", "with gaps", "months"],
)
def test_a_history_at_another_step_is_refused(desk, trained, same, other, units):
    for name, times in ("a.h5", trained), ("same.h5", same), ("other.h5", other):
        write(desk, name, times, units)
    desk.train(data=HISTORY | {"train": ["a.h5", "same.h5"]})
    desk.run("evaluate", "run/model.h5", "same.h5")
    assert "counts steps of" in desk.refusal("evaluate", "run/model.h5", "other.h5")
    both = desk.config(HISTORY | {"train": ["a.h5", "other.h5"]})
    assert "other.h5: its time step" in desk.refusal("train", both, "-o", "both")


def test_a_forecast_at_another_step_without_units_gets_a_warning(desk):
    write(desk, "a.h5", 0.1 * np.arange(6), None)
    write(desk, "b.h5", 0.5 * np.arange(6), None)
    desk.train(data=FORECAST)
    assert "forecasts 0.1 ahead" in desk.run("predict", "run/model.h5", "b.h5", "-o", "out").stderr


def test_groups_must_have_one_time_step(desk):
    with h5py.File(desk / "a.h5", "w") as file:
        for name, step in ("a", 1), ("b", 6):
            add_series(file.create_group(name), drifting(desk.random, 5), step * np.arange(5), HOURS)
    assert "another of its groups" in desk.refusal("train", desk.config(HISTORY | GROUPED), "-o", "run")


@pytest.mark.parametrize(
    "times", [[0, 1, 2, 3, 600, 601, 602], [0, 1, 2, 3, 0, 1, 2], [602, 601, 600, 3, 2, 1, 0]]
)
def test_no_lead_or_history_crosses_a_gap(desk, times):
    order = -1 if times[0] > 0 else 1
    series = write(desk, "a.h5", times)[::order]
    earlier = inputs_seen(desk, HISTORY)[1, ::order, 0]
    assert np.isnan(earlier[[0, 4]]).all()
    assert_array_equal(earlier[[1, 2, 3, 5, 6]], series[[0, 1, 2, 4, 5]])
    set_matrix(desk, [[1], [0]])
    errors = series[[2, 3, 6]] - series[[1, 2, 5]]
    assert_allclose(desk.json("evaluate", "run/model.h5", "a.h5")["rmse"], np.sqrt(np.mean(errors**2)), 1e-5)
    assert "1 gap" in desk.run("train", desk.config(HISTORY, train={"unroll": 2}), "-o", "unrolled").stderr


def test_the_forecast_before_a_gap_is_for_the_next_usual_step(desk):
    times = np.array([0, 1, 2, 3, 600, 601, 602])
    write(desk, "a.h5", times)
    desk.train(data=FORECAST)
    assert_array_equal(desk.predict("a.h5", dataset="time"), times + 1)


def test_the_steps_of_an_adaptive_solver_are_no_gaps(desk):
    write(desk, "a.h5", 1.7 ** np.arange(8), None)
    assert not np.isnan(inputs_seen(desk, HISTORY)[:, 1:]).any()


def test_a_short_groups_last_mask_stays(desk):
    groups = {}
    for name, steps in ("a", 6), ("b", 3):
        groups |= {f"{name}/raw": drifting(desk.random, steps), f"{name}/mask": np.ones((steps, 6, 7))}
    desk.write("a.h5", **groups)
    desk.train(data=PLAIN | FORECAST | GROUPED | {"mask": "*/mask"}, model=POINTWISE, train={"steps": 0})
    set_matrix(desk, [[1]])
    from_last = desk.predict("a.h5", "--rollout", 3)[1, 2, :, 0, 0]
    assert_array_equal(from_last, [groups["b/raw"][2]] * 3)


@pytest.mark.parametrize(
    ("epoch", "hour"),
    [("06:00 +0100", 5), ("06:00:00+0530", 0.5), ("06:00 -00:30", 6.5), ("-06:00", 6), ("6:00 1:00", 5)],
)
def test_the_clock_heeds_the_time_zone(desk, epoch, hour):
    write(desk, "a.h5", np.arange(3), f"hours since 2020-01-01 {epoch}")
    sine, cosine = inputs_seen(desk, FORECAST | {"clock": "hour_of_day"})[1:, 0, 0, 0, 0]
    assert_allclose(cosine + 1j * sine, np.exp(2j * np.pi * hour / 24), atol=1e-6)
