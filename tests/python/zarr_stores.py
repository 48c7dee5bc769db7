"""Stores for the tests of Zarr, written by zarr-python and xarray."""

import json

import numpy as np
import xarray as xr
import zarr

KINDS = {"t": "time", "c": "channel"}


def scale(*values):
    return {"type": "scale", "scale": list(values)}


def translation(*values):
    return {"type": "translation", "translation": list(values)}


def ome_group(path, version, attributes):
    group = zarr.open_group(path, mode="a", zarr_format=version)
    group.attrs.update(attributes if version == 2 else {"ome": attributes | {"version": "0.5"}})
    return group


def ome_image(path, values, version=2, axes="zyx", own=None, shared=None, unit="micrometer", level="s"):
    """Of two levels, with the names of dimensions that ngff-zarr and OME-Zarr 0.3 add for xarray."""
    own = own or [scale(*[1.0] * len(axes))]
    steps = [2 if name in "yx" else 1 for name in axes]
    coarse = [scale(*(np.array(own[0]["scale"]) * steps).tolist())]
    multiscale = {
        "axes": [
            {"name": name, "type": KINDS.get(name, "space")}
            | ({"unit": unit} if unit and name not in KINDS else {})
            for name in axes
        ],
        "datasets": [
            {"path": f"{level}{i}", "coordinateTransformations": transforms}
            for i, transforms in enumerate((own, coarse))
        ],
    }
    multiscale |= {"coordinateTransformations": shared} if shared else {}
    group = ome_group(
        path, version, {"multiscales": [multiscale | ({"version": "0.4"} if version == 2 else {})]}
    )
    names = (
        {"dimension_names": list(axes)} if version == 3 else {"attributes": {"_ARRAY_DIMENSIONS": list(axes)}}
    )
    for i, data in enumerate((values, values[tuple(slice(None, None, step) for step in steps)])):
        group.create_array(f"{level}{i}", data=np.ascontiguousarray(data), fill_value=0, **names)


def add_labels(path, version, axes="zyx", own=None, **images):
    ome_group(path / "labels", version, {"labels": list(images)})
    for name, values in images.items():
        ome_image(path / "labels" / name, values, version, axes, own)


def weather(random, steps=5):
    """Stored with x before y, and with coordinates of every kind."""
    shape = (steps, 7, 6)
    return xr.Dataset(
        {
            "heat": (
                ("time", "lon", "lat"),
                random.normal(280, 5, shape),
                {"units": "K", "grid_mapping": "crs"},
            )
        },
        {
            "time": np.datetime64("2020-01-01", "ns") + np.arange(steps) * np.timedelta64(6, "h"),
            "lon": ("lon", np.linspace(3, 9, 7, dtype="f4"), {"units": "degrees_east"}),
            "lat": ("lat", np.linspace(50, 45, 6), {"units": "degrees_north"}),
            "area": (("lon", "lat"), random.random(shape[1:])),
            "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
        },
    )


def edit(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


def train_on_noise(desk, task="regress"):
    """A model of one input, whose outputs differ wherever its inputs do."""
    raw = desk.random.normal(50, 30, (5, 6, 7))
    desk.write("a.h5", raw=raw, label=raw if task == "regress" else (raw > 50) * 4)
    desk.train(data={"task": task, "normalize": "dataset"}, model={"activation": "gelu"}, train={"steps": 30})
