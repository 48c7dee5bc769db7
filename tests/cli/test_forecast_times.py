"""xarray must see when a forecast is for, and in what units."""

import cftime
import numpy as np
import pytest
import xarray
from netcdf_files import write_netcdf

HOURS = {"units": "hours since 2000-01-01 00:00:00", "calendar": "standard"}
PLANE = {
    "lat": (np.arange(4.0), {"units": "degrees_north"}),
    "lon": (np.arange(5.0), {"units": "degrees_east"}),
}
START = np.datetime64("2000-01-01", "ns")
HOUR = np.timedelta64(1, "h")


def write(desk, name, times, notes=HOURS, dimension="time"):
    raw, label = desk.random.normal(size=(2, len(times), 4, 5)).astype("f4")
    units = {"raw": {"units": "K"}, "label": {"units": "mm h-1"}}
    write_netcdf(desk / name, {dimension: (times, notes)} | PLANE, units, raw=raw, label=label)


def train(desk, **keys):
    return desk.train(data={"task": "regress", "train": "a.nc", "lead": 2} | keys)


def forecast(desk, name, **options):
    output = desk.json("predict", "run/model.h5", name, "-o", "out")["files"][0]["output"]
    return xarray.load_dataset(desk / output, engine="netcdf4", **options)


@pytest.mark.parametrize(
    ("times", "notes", "hours"),
    [
        (6 * np.arange(6, dtype="i4"), HOURS, 6 * np.arange(6)),
        (6.0 * np.arange(6)[::-1], HOURS, 6 * np.arange(6)[::-1]),
        (np.array([30.0]), HOURS, [30]),
        (np.array([0.0, 6, 12, 48]), HOURS, [0, 6, 12, 48]),
        (np.arange(3.0), {"units": "days since 2000-01-02"}, [24, 48, 72]),
    ],
)
def test_a_forecast_reaches_as_far_as_it_did_in_training(desk, times, notes, hours):
    write(desk, "a.nc", 6.0 * np.arange(6))
    train(desk)
    write(desk, "b.nc", times, notes)
    found = forecast(desk, "b.nc")
    predictions = found["predictions"]
    assert (predictions.dims, predictions.units, found.lead) == (
        ("time", "c", "z", "lat", "lon"),
        "mm h-1",
        2,
    )
    starts = START + np.array(hours) * HOUR
    np.testing.assert_array_equal(predictions["forecast_reference_time"], starts)
    np.testing.assert_array_equal(predictions["time"], starts + 12 * HOUR)
    assert (predictions["forecast_period"] == 12 * HOUR).all()


@pytest.mark.parametrize("order", [1, -1])
def test_xarray_finds_the_error_that_evaluate_reports(desk, order):
    write(desk, "a.nc", np.arange(7.0)[::order] / 24, {"units": "days since 1990-03-01"})
    train(desk)
    error = forecast(desk, "a.nc")["predictions"] - xarray.load_dataset(desk / "a.nc")["label"]
    assert error.sizes["time"] == 5
    reported = desk.json("evaluate", "run/model.h5", "a.nc")["rmse"]
    assert float(np.sqrt((error**2).mean())) == pytest.approx(reported, rel=1e-5)


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "julian", "all_leap"])
@pytest.mark.parametrize(
    ("share", "shift", "months"), [(0, 0, 1), (0.5, 0, 1), (0, 14, 1), (1, -1, 1), (0, 0, 12)]
)
def test_calendar_months_go_on_past_the_end_of_the_file(desk, calendar, share, shift, months):
    notes = {"units": "days since 1850-1-1", "calendar": calendar}

    def start(month):
        date = cftime.datetime(1999 + month // 12, month % 12 + 1, 1, calendar=calendar)
        return cftime.date2num(date, notes["units"], calendar)

    times = [(1 - share) * start(m) + share * start(m + 1) + shift for m in 7 + months * np.arange(9)]
    write(desk, "a.nc", np.array(times[:6], "f8"), notes)
    train(desk, lead=3)
    np.testing.assert_array_equal(forecast(desk, "a.nc", decode_times=False)["time"], times[3:])


def test_an_unknown_valid_time_is_not_made_up(desk):
    write(desk, "a.nc", np.array([0.0, 1, 3, 7]))
    train(desk)
    write(desk, "b.nc", np.array([5.0]))
    found = forecast(desk, "b.nc")
    assert "time" not in found.variables
    assert found["forecast_reference_time"] == START + 5 * HOUR


def test_a_simulations_own_clock(desk):
    write(desk, "a.nc", 0.25 * np.arange(5), {}, "t")
    train(desk, target="raw")
    found = forecast(desk, "a.nc")
    np.testing.assert_array_equal(found["t"], 0.5 + 0.25 * np.arange(5))
    assert found["predictions"].units == "K"


def test_without_a_lead_the_times_stay_and_each_channel_has_its_units(desk):
    write(desk, "a.nc", np.arange(3.0))
    write(desk, "a_more.nc", np.arange(3.0))
    train(desk, lead=0, target=["label", "{stem}_more.nc:/raw"])
    found = forecast(desk, "a.nc")
    np.testing.assert_array_equal(found["time"], START + np.arange(3) * HOUR)
    assert "forecast_period" not in found.variables
    assert found["predictions"].channel_units == "mm h-1; K"


def test_other_time_steps_are_pointed_out(desk):
    write(desk, "a.nc", np.arange(4.0))
    write(desk, "b.nc", 6 * np.arange(4.0))
    train(desk)
    assert "7200 s ahead" in desk.run("evaluate", "run/model.h5", "b.nc").stderr
    config = desk.config({"task": "regress", "train": ["a.nc", "b.nc"], "lead": 1})
    assert "21600 s in b.nc" in desk.run("train", config, "-o", "both").stderr


def test_members_of_an_ensemble_are_no_series_to_forecast(desk):
    write(desk, "a.nc", np.arange(4), {}, "member")
    config = desk.config({"task": "regress", "train": "a.nc", "lead": 1})
    assert "members of an ensemble" in desk.refusal("train", config, "-o", "run")
