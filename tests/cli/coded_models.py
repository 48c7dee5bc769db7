"""Models that take logarithms or differences, or have a floor, and their inputs as NumPy stacks them."""

import datetime

import h5py
import numpy as np

STEPS, SHAPE, HOURS = 7, (6, 9), 5
_FORECAST = {"input": ["walls", "u"], "target": "u", "lead": 1, "differences": True}
_UNIFORM = {"scalars": ["reynolds", "gravity"], "clock": ["hour_of_day", "day_of_year"]}
CODED = {
    "forecast": _FORECAST | _UNIFORM | {"history": [2, 0, 1]},
    "log forecast": _FORECAST | {"history": [0, 1], "target_transform": "log", "normalize": "dataset"},
    "log": {"input": ["walls", "u"], "target": "speed", "target_transform": "log"},
    "poisson": {"input": ["walls", "u"], "target": "speed"},
    "floor": _FORECAST | {"normalize": "volume"},
    "no present": _FORECAST | {"history": [1, 2]},
}


def _write(desk, name, reynolds):
    datasets = {
        "u": desk.random.lognormal(0, 0.7, (STEPS, 2, *SHAPE)).astype("f4"),
        "walls": desk.random.normal(size=SHAPE).astype("f4"),
        "speed": desk.random.lognormal(0, 2, (STEPS, *SHAPE)).astype("f4"),
        "reynolds": reynolds * np.arange(1.0, STEPS + 1),
        "gravity": 9.81,
        "time": HOURS * np.arange(STEPS, dtype="f8"),
    }
    datasets["u"][3, 1, 2, 2] = np.nan
    desk.write(name, **datasets)
    with h5py.File(desk / name, "r+") as file:
        file["time"].make_scale("time")
        file["time"].attrs["units"] = "hours since 2020-02-28"
        file["u"].dims[0].attach_scale(file["time"])
    return datasets


def _stacked(datasets, data, step):
    days = datetime.date(2020, 2, 28).toordinal() + 365 + step * HOURS / 24
    numbers = [np.broadcast_to(datasets[name], STEPS)[step] for name in data.get("scalars", [])]
    for clock in data.get("clock", []):
        angle = 2 * np.pi * days / (1 if clock == "hour_of_day" else 365.2425)
        numbers += [np.sin(angle), np.cos(angle)]
    states = [plane for lag in data.get("history", [0]) for plane in datasets["u"][step - lag]]
    return [datasets["walls"], *states, *(np.full(SHAPE, number) for number in numbers)]


def train_coded(desk, case):
    """Returns a batch of (N, C, 1, Y, X) for run/model.h5, and what `predict` makes of it."""
    data = {"task": "regress", "axes": "tcyx"} | CODED[case]
    _write(desk, "a.h5", 100)
    floor = ["--set", "predict.non_negative=[1]"] if case == "floor" else []
    train = {"steps": 1, "precision": "fp32", "loss": "poisson" if case == "poisson" else None}
    desk.run("train", desk.config(data, train=train), "-o", "run", *floor)
    # The last layer of a forecast starts at zero.
    with h5py.File(desk / "run/model.h5", "r+") as file:
        for array in file["layers/1"].values():
            array[...] = desk.random.normal(0, 0.3, array.shape)
    # Its scalar goes beyond those of training, and must not be clipped.
    datasets = _write(desk, "b.h5", 250)
    expected = desk.predict("b.h5", "--device", "cpu")[2:]
    if floor:
        assert np.nanmin(expected[:, 0]) < 0 == np.nanmin(expected[:, 1])
    batch = np.float32([_stacked(datasets, data, step) for step in range(2, STEPS)])
    return batch[:, :, None], expected
