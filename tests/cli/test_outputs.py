import json

import h5py
import numpy as np
import pytest

OUTPUT = "out/a_predictions.h5"


@pytest.fixture
def plain(desk):
    """The probabilities and labels of a masked volume that spans several chunks."""
    shape = (3, 70, 600)
    desk.labelled("a.h5", shape, labels=(1, 2, 4), mask=desk.random.random(shape) < 0.9)
    desk.train(data={"mask": "mask"})
    return desk.predict("a.h5", "--compression", "none"), desk.read(OUTPUT, "labels")


def train_identity(desk):
    desk.write("a.h5", raw=np.ones(9), label=np.ones(9))
    data = {"task": "regress", "normalize": "none", "normalize_target": False}
    desk.train(data=data, model={"channels": []}, train={"steps": 0})
    with h5py.File(desk / "run/model.h5", "r+") as model:
        model["layers/0/weight"][:, 0, 0] = [0, 0, 0, 1]


def test_compression_loses_nothing(desk, plain):
    for options, kind, level in (([], "gzip", 1), (["--compression", "gzip:6"], "gzip", 6)):
        np.testing.assert_array_equal(desk.predict("a.h5", *options), plain[0])
        with h5py.File(desk / OUTPUT) as file:
            assert (file["labels"].compression, file["labels"].compression_opts) == (kind, level)
            np.testing.assert_array_equal(file["labels"], plain[1])
    expected = desk.json("inspect", OUTPUT, "--dataset", "predictions")
    desk.run("predict", "run/model.h5", "a.h5", "-o", "zstd", "--compression", "zstd:3")
    found = desk.json("inspect", "zstd/a_predictions.h5", "--dataset", "predictions")
    assert found == expected | {"storage": expected["storage"].replace("gzip", "zstd")}


def test_smaller_outputs(desk, plain):
    probabilities, labels = plain
    np.testing.assert_array_equal(desk.predict("a.h5", "--dtype", "float16"), probabilities.astype("f2"))
    steps = desk.predict("a.h5", "--dtype", "uint8")
    assert steps.dtype == "u1"
    np.testing.assert_allclose(steps, np.nan_to_num(probabilities) * 255, rtol=0, atol=0.5001)
    np.testing.assert_array_equal(desk.predict("a.h5", "--labels-only", dataset="labels"), labels)
    with h5py.File(desk / OUTPUT) as file:
        assert list(file) == ["labels"]


def test_float16_reads_and_rounds_as_numpy_does(desk):
    train_identity(desk)
    every = np.arange(1 << 16, dtype="u2").view("f2")
    desk.write("every.h5", raw=every)
    expected = np.where(np.isfinite(every), every.astype("f4"), np.nan)
    np.testing.assert_array_equal(desk.predict("every.h5").ravel(), expected)

    exact = np.unique(expected[np.isfinite(expected)])
    ties = (exact[1:] + exact[:-1]) / 2
    values = np.hstack([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)]).astype("f4")
    desk.write("near.h5", raw=values)
    np.testing.assert_array_equal(desk.predict("near.h5", "--dtype", "float16").ravel(), values.astype("f2"))


def test_formats_that_would_lose_the_result_are_refused(desk):
    train_identity(desk)
    desk.write("a.h5", raw=[1, 1e5, 1])
    words = ("predict", "run/model.h5", "a.h5", "-o", "out")
    for option in (["--labels-only"], ["--dtype", "uint8"], ["--dtype", "f2"]):
        assert option[0] in desk.refusal(*words, *option)
    for level in ("10", "", "99999999999"):
        assert "--compression" in desk.refusal(*words, "--compression", f"gzip:{level}")
    assert "largest float16" in desk.run(*words, "--dtype", "float16", status=2).stderr
    assert not list(desk.folder.glob("out/*"))


def test_axes_spacing_scales_and_the_model_are_recorded(desk):
    raw = desk.labelled("a.h5", labels=(1, 2, 4))["raw"]
    desk.train()
    scales = {"time": ([3, 9], "days since 2000-1-1"), "x": (np.arange(7) * 0.5, "mm")}
    with h5py.File(desk / "a.h5", "w") as file:
        file["raw"] = np.stack([raw.T] * 2)
        file["raw"].attrs["element_size_um"] = [3, 2, 500]
        for dimension, letter in zip(file["raw"].dims, "txyzc", strict=True):
            dimension.label = letter
        for dimension, (name, (values, units)) in enumerate(scales.items()):
            file[name] = values
            file[name].attrs["units"] = units
            file["raw"].dims[dimension].attach_scale(file[name])
    desk.predict("a.h5")
    with h5py.File(desk / OUTPUT) as file:
        assert file.attrs["model"] == str((desk / "run/model.h5").resolve())
        assert file.attrs["input_axes"] == "txyzc"
        for name, letters in (("predictions", "tczyx"), ("labels", "tzyx")):
            found = file[name]
            assert "".join(axis["key"] for axis in json.loads(found.attrs["axistags"])["axes"]) == letters
            assert "".join(dimension.label for dimension in found.dims) == letters
            assert found.attrs["element_size_um"].tolist() == [3, 2, 500]
            for dimension, (values, units) in zip((0, found.ndim - 1), scales.values(), strict=True):
                np.testing.assert_array_equal(found.dims[dimension][0], values)
                assert found.dims[dimension][0].attrs["units"] == units
            # NetCDF's readers want a scale on every dimension, or on none.
            assert tuple(len(dimension[0]) for dimension in found.dims) == found.shape
        assert file["predictions"].dims[1][0][()].tolist() == [1, 2, 4]
