"""Zarr under MPI and a limit on memory. tests/python has the tests against zarr-python and xarray."""

import json

import numpy as np
import pytest
import test_mpi
from test_memory import ON_ONE_CORE, within


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@test_mpi.pytestmark
@pytest.mark.parametrize("kind", ["zarr", "ome-zarr"])
def test_ranks_write_the_store_that_one_process_does(desk, kind):
    desk.labelled("a.h5", (12, 20, 24))
    desk.train()
    words = ("predict", "run/model.h5", "a.h5", "--format", kind, "--tile", "6,8,8")
    desk.run(*words, "-o", "one")
    test_mpi.mpi_json(desk, 3, *words, "-o", "three")
    assert len(files_in(desk / "one")) > 18
    assert files_in(desk / "three") == files_in(desk / "one")


def test_a_store_larger_than_the_memory_is_streamed(desk):
    desk.write("a.h5", raw=desk.random.random((4, 5, 6)), label=desk.random.integers(2, size=(4, 5, 6)))
    desk.train(model={"channels": [2]})
    layout = {"shape": [192, 256, 256], "chunks": [32, 32, 32], "dtype": "<f8", "order": "C"}  # 96 MB
    (desk / "big.zarr").mkdir()
    (desk / "big.zarr/.zarray").write_text(json.dumps(layout | {"zarr_format": 2, "fill_value": 0.5}))
    (desk / "big.zarr/5.7.7").write_bytes(np.full(32**3, np.nan).tobytes())
    limit = ("--memory", "32M", *ON_ONE_CORE)
    desk.run("predict", "run/model.h5", "big.zarr", "-o", "out", "--labels-only", *limit, **within(64))
    found = desk.json("inspect", "out/big_predictions.zarr", "--dataset", "labels")
    assert (found["shape"], found["missing"]) == ([1, 192, 256, 256], 32**3)
