"""Small simulations, and a linear model of them that NumPy can run too."""

import h5py
import numpy as np
from scipy import ndimage

PLAIN = {"task": "regress", "normalize": "none", "normalize_target": False}
FORECAST = {"task": "regress", "target": "raw", "axes": "tyx", "lead": 1}
POINTWISE = {"channels": [], "weights": "shared"}


def drifting(random, steps=12, shape=(6, 7)):
    """A smooth field that moves along x, and wanders."""
    frames = [ndimage.gaussian_filter(random.normal(size=shape), 1, mode="wrap") * 4]
    for _ in range(steps - 1):
        frames.append(0.5 * (frames[-1] + np.roll(frames[-1], 1, -1)) + 0.05 * random.normal(size=shape))
    return np.array(frames, "f4")


def set_matrix(desk, matrix, run="run"):
    """Makes a model of POINTWISE multiply each voxel's inputs by the matrix."""
    matrix = np.asarray(matrix, "f4")
    with h5py.File(desk / run / "model.h5", "r+") as model:
        model["layers/0/weight"][...] = [np.zeros_like(matrix), matrix]
        model["layers/0/bias"][...] = 0


def inputs_seen(desk, data, name="a.h5"):
    """Every channel that a model is given, as (channel, the output's other axes)."""
    desk.train(data=PLAIN | data, model=POINTWISE, train={"steps": 0})
    inputs, outputs = desk.read("run/model.h5", "channels")
    channels = []
    for row in np.eye(inputs):
        set_matrix(desk, np.tile(row[:, None], outputs))
        channels.append(desk.predict(name)[..., 0, :, :, :])
    return np.array(channels)


def write_series(path, values, units="hours since 2020-02-28 18:00:00", start=0, step=1):
    with h5py.File(path, "w") as file:
        file["raw"] = values
        file["raw"].attrs["units"] = "K"
        file["time"] = start + step * np.arange(len(values), dtype="f8")
        file["time"].make_scale("time")
        file["time"].attrs["units"] = units
        file["raw"].dims[0].attach_scale(file["time"])
