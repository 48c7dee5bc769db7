"""Synthetic scans for the planner, and what it chose for them."""

import tomllib

import h5py
import numpy as np

SHAPE = (36, 36, 36)


def ellipsoid(shape, centre, radii):
    return (((np.moveaxis(np.indices(shape), 0, -1) - centre) / radii) ** 2).sum(-1) < 1


def scattered(desk, shape=SHAPE, radii=4, count=10):
    centres = desk.random.uniform(0, shape, (count, 3))
    return np.any([ellipsoid(shape, centre, radii) for centre in centres], 0)


def write_scan(desk, name, label, shown=None, **more):
    """The image is bright where `shown` is, which is the foreground unless it is given."""
    raw = (label > 0 if shown is None else shown) + 0.2 * desk.random.normal(size=label.shape)
    desk.write(name, raw=raw.astype("f4"), label=label.astype("u1"), **more)


def write_scans(desk, label_of, count=6):
    for i in range(count):
        write_scan(desk, f"scans/{i}.h5", label_of())


def planned(desk, data=None, model=None, train=None):
    return desk.default_config({"train": "scans"} | (data or {}), model, train)


def balls(desk, count=2, **sections):
    write_scans(desk, lambda: scattered(desk), count)
    return planned(desk, **sections)


def choices(desk, config, *options):
    listed = desk.json("explain", config, *options)["choices"]
    return {choice["key"]: tomllib.loads(f"value = {choice['value']}")["value"] for choice in listed}


def resolved(desk, run="run"):
    return tomllib.loads((desk / run / "config.toml").read_text())


def layers_of(path):
    with h5py.File(path) as file:
        layers = [file[f"layers/{i}"] for i in range(len(file["layers"]))]
        return [(layer["weight"][()], layer["bias"][()]) for layer in layers]
