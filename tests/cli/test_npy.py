import pickle

import numpy as np
import pytest
from copying import assert_read_as

VALUES = np.random.default_rng(0).integers(100, size=(2, 5, 6, 7))


@pytest.mark.parametrize(
    ("dtype", "order", "version"),
    [("?", "C", 1), ("i1", "F", 2), (">u2", "F", 1), (">i8", "C", 3), ("<f2", "C", 2), (">f8", "F", 3)],
)
def test_types_orders_and_versions(desk, copier, dtype, order, version):
    values = np.array(VALUES > 50 if dtype == "?" else VALUES, dtype, order=order)
    with open(desk / "a.npy", "wb") as file:
        np.lib.format.write_array(file, values, (version, 0))
    assert_read_as(desk, copier, "a.npy", values)


def test_fortran_order_in_several_blocks(desk, copier):
    values = np.asfortranarray(np.random.default_rng(0).random((30, 40, 50), "f4"))
    np.save(desk / "a.npy", values)
    assert_read_as(desk, copier, "a.npy", values[None], "--tile", "16,16,32")


@pytest.mark.parametrize(("axes", "shape"), [("zyxc", (5, 6, 7, 2)), ("yx", (6, 7)), ("tzyx", (3, 5, 6, 7))])
def test_a_prediction_has_its_input_s_axes(desk, copier, axes, shape):
    values = np.random.default_rng(0).random(shape, "f4")
    np.save(desk / "a.npy", values)
    model = copier(2 if "c" in axes else 1)
    command = ["predict", model, "a.npy", "-o", "out", "--set", f"data.axes={axes}", "--skip-existing"]
    desk.run(*command)
    np.testing.assert_array_equal(np.load(desk / "out/a_predictions.npy", mmap_mode="r"), values, strict=True)
    assert desk.json(*command)["files"][0]["skipped"]


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda file: np.save(file, np.array([{}, []], object)), "pickled"),
        (lambda file: pickle.dump(VALUES, file), "pickle"),
        (lambda file: np.savez(file, VALUES), ".npz"),
        (lambda file: np.save(file, np.zeros(3, "f4,i4")), "records"),
        (lambda file: np.save(file, np.array(["text"])), "<U4"),
        (lambda file: [np.save(file, VALUES), np.save(file, VALUES)], "several arrays"),
        (lambda file: [np.save(file, VALUES), file.truncate(1000)], "truncated"),
        (lambda file: [np.save(file, VALUES), file.truncate(40)], "truncated"),
        (lambda file: file.write(b"\x93NUMPY\1\0\4\0{}  "), "damaged"),
    ],
)
def test_refusals(desk, write, words):
    with open(desk / "a.npy", "wb") as file:
        write(file)
    assert words in desk.refusal("inspect", "a.npy")
