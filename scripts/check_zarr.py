#!/usr/bin/env python3
"""Checks OME-Zarr against its reference library, in both directions, and then times Zarr.

It needs ome-zarr, which brings zarr and ome-zarr-models, and h5py.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numcodecs
import numpy as np
import zarr
from ome_zarr.format import FormatV04, FormatV05
from ome_zarr.io import parse_url
from ome_zarr.reader import Label, Multiscales, Reader
from ome_zarr.writer import write_multiscale, write_multiscale_labels
from ome_zarr_models import open_ome_zarr

from anisogrid_cli import run, write_config

AXES = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]


def transforms(level: int) -> list[dict[str, Any]]:
    return [
        {"type": "scale", "scale": [2.0, 0.5 * 2**level, 0.25 * 2**level]},
        {"type": "translation", "translation": [10.0, -3.0, 7.5]},
    ]


def check_round_trip(folder: Path, version: Any) -> None:
    store = f"v{version.version}.ome.zarr"
    cells = np.random.default_rng(0).integers(2, size=(10, 32, 48)).astype("u1")
    raw = (cells * 100.0 + np.random.default_rng(1).normal(200, 10, cells.shape)).astype("u2")
    group = zarr.open_group(folder / store, mode="w", zarr_format=version.zarr_format)
    options = {"fmt": version, "axes": AXES, "coordinate_transformations": [transforms(0), transforms(1)]}
    write_multiscale([raw, raw[:, ::2, ::2]], group, **options)
    write_multiscale_labels([cells, cells[:, ::2, ::2]], group, "cells", **options)
    (source, *_) = Reader(parse_url(folder / store))()

    config = write_config(
        folder / "config.toml",
        data={"task": "classify", "train": store, "target": "labels/cells"},
        model={"architecture": "gcn", "channels": [8], "self": "root"},
        train={"steps": 200, "learning_rate": 0.02},
    )
    run("train", config, "-o", folder / "run", "--overwrite")
    run("predict", folder / "run/model.h5", folder / store, "-o", folder / "out", "--probabilities")
    nodes = {}
    for kind in ("predictions", "probabilities"):
        path = folder / "out" / store.replace(".ome", f"_{kind}.ome")
        # This raises unless the metadata meets the specification.
        model = open_ome_zarr(zarr.open_group(path, mode="r"), version=version.version)
        (nodes[kind],) = Reader(parse_url(path))()
        assert nodes[kind].load(Multiscales) and bool(nodes[kind].load(Label)) == (kind == "predictions")
        print(f"OME-Zarr {version.version}: the {kind} are a valid {type(model).__name__}")
    labels = nodes["predictions"]
    assert labels.metadata["axes"] == source.metadata["axes"]
    assert labels.metadata["coordinateTransformations"] == source.metadata["coordinateTransformations"][:1]
    assert np.mean(np.asarray(labels.data[0]) == cells) > 0.99
    assert np.array_equal(np.asarray(nodes["probabilities"].data[0]).argmax(0), np.asarray(labels.data[0]))


def best_time(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def summarise_in_python(path: Path) -> None:
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            values = file["raw"][...]
    else:
        values = np.asarray(zarr.open_array(path, mode="r"))
    values.min(), values.max(), values.mean()


def time_stores(folder: Path, shape: tuple[int, ...], repeats: int) -> None:
    """Of a dim image with shot noise, with the model of the last round trip."""
    plane = 220 + 100 * (np.sin(np.arange(shape[1])[:, None] / 9) * np.sin(np.arange(shape[2]) / 7) > 0.3)
    raw = np.empty(shape, "u2")
    for z in range(shape[0]):
        raw[z] = plane + np.random.default_rng(z).integers(-20, 20, shape[1:], "i2")
    store = partial(zarr.create_array, data=raw, chunks=(64, 64, 64))
    store(folder / "blosc_lz4.zarr", zarr_format=2, compressors=numcodecs.Blosc("lz4"))
    store(folder / "sharded_zstd.zarr", shards=(256, 256, 256))
    store(
        folder / "gzip.zarr",
        zarr_format=2,
        filters=[numcodecs.Shuffle(2)],
        compressors=numcodecs.Zlib(1),
    )
    with h5py.File(folder / "gzip.h5", "w") as file:
        file.create_dataset("raw", data=raw, chunks=(64, 64, 64), shuffle=True, compression=1)
    options = ("--overwrite", "--labels-only", "--memory", "256M")
    print("| file | `inspect`, s | Python, s | `predict`, s |\n|---|---|---|---|")
    for name in ("blosc_lz4.zarr", "sharded_zstd.zarr", "gzip.zarr", "gzip.h5"):
        dataset = ("--dataset", "raw") if name.endswith(".h5") else ()
        works = (
            partial(run, "inspect", folder / name, *dataset),
            partial(summarise_in_python, folder / name),
            partial(run, "predict", folder / "run/model.h5", folder / name, "-o", folder / "timed", *options),
        )
        print(
            "|", name, "|", " | ".join(f"{best_time(work, repeats):.2f}" for work in works), "|", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=(256, 768, 768), help="of the timed volume")
    parser.add_argument("--repeats", type=int, default=2, help="of each timing; 0 for none")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for version in (FormatV04(), FormatV05()):
            check_round_trip(Path(name), version)
        if arguments.repeats > 0:
            time_stores(Path(name), tuple(arguments.shape), arguments.repeats)


if __name__ == "__main__":
    main()
