import h5py
import numpy as np
import pytest
import xarray as xr
import zarr
from zarr_stores import add_labels, ome_image, scale, train_on_noise, translation, weather

pytestmark = pytest.mark.filterwarnings("ignore")

PREDICT = ("predict", "run/model.h5")


def ome_of(path):
    attributes = zarr.open_group(path, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


@pytest.mark.parametrize("version", [2, 3])
def test_a_prediction_opens_in_xarray_with_the_coordinates_of_its_input(desk, version):
    train_on_noise(desk, "classify")
    data = weather(desk.random) - 230
    data.heat.attrs["grid_mapping"] = "crs"
    data.heat[0, 1, 2] = np.nan
    data.to_zarr(desk / "w.zarr", zarr_format=version)
    desk.run(*PREDICT, "w.zarr", "-o", "out", "--tile", "1,4,4")
    desk.write("twin.h5", raw=data.heat.transpose("time", "lat", "lon").values[:, ::-1])
    desk.run(*PREDICT, "twin.h5", "-o", "out", "--set", "data.axes=tyx")

    assert zarr.open_group(desk / "out/w_predictions.zarr").metadata.zarr_format == version
    found = xr.open_zarr(desk / "out/w_predictions.zarr", chunks=None, consolidated=True)
    assert found.identical(xr.open_zarr(desk / "out/w_predictions.zarr", chunks=None, consolidated=False))
    assert found.labels.dims == data.heat.dims
    assert found.labels.coords.to_dataset().drop_attrs(deep=False).identical(data.coords.to_dataset())
    assert found.labels.grid_mapping == "crs"
    assert list(found.c) == [0, 4]
    np.testing.assert_array_equal(found.labels.isnull(), data.heat.isnull())
    expected = desk.read("out/twin_predictions.h5", "predictions")[:, :, 0, ::-1]
    np.testing.assert_allclose(found.predictions.transpose("time", "c", "lat", "lon"), expected, atol=1e-6)


@pytest.mark.parametrize("version", [2, 3])
def test_a_forecast_has_the_times_that_it_is_for(desk, version):
    data = weather(desk.random)
    data.to_zarr(desk / "w.zarr", zarr_format=version)
    desk.train(data={"task": "regress", "train": "w.zarr", "lead": 2})
    ome_image(desk / "film.zarr", data.heat.values, version, "tyx", [scale(5, 1, 1)])
    desk.run(*PREDICT, "w.zarr", "film.zarr", "-o", "out")
    found = xr.open_zarr(desk / "out/w_predictions.zarr", chunks=None).predictions
    np.testing.assert_array_equal(found.time, data.time + np.timedelta64(12, "h"))
    np.testing.assert_array_equal(found.forecast_reference_time, data.time)
    assert found.units == "K"
    assert dict((found - data.heat).sizes) == {"time": 3, "c": 1, "lon": 7, "lat": 6}
    level = ome_of(desk / "out/film_predictions.zarr")["multiscales"][0]["datasets"][0]
    assert level["coordinateTransformations"] == [scale(5, 1, 1), translation(10, 0, 0)]


def test_coordinates_of_text_and_of_numpy_dates_are_kept(desk):
    train_on_noise(desk)
    group = zarr.open_group(desk / "s.zarr")
    days = np.arange("2021-03-01", "2021-03-03", dtype="M8[D]").astype("M8[s]")
    group.create_array("v", data=desk.random.random((2, 3, 4)), dimension_names=("when", "site", "bin"))
    group.create_array("when", data=days, dimension_names=("when",))
    group.create_array("site", shape=(3,), dtype=str, dimension_names=("site",))[:] = ["a", "b", "c"]
    desk.run(*PREDICT, "s.zarr", "-o", "out")
    found = xr.open_zarr(desk / "out/s_predictions.zarr", chunks=None).predictions
    assert found.dims == ("when", "c", "site", "bin")
    assert list(found.site.values) == ["a", "b", "c"]
    np.testing.assert_array_equal(found.when, days)


@pytest.mark.parametrize(("version", "axes"), [(2, "tczyx"), (3, "czyx"), (2, "yx"), (3, "xyz")])
def test_an_ome_image_gives_a_label_image_with_its_transforms(desk, version, axes):
    train_on_noise(desk, "classify")
    lengths = {"t": 2, "c": 1, "z": 5, "y": 6, "x": 9}
    values = desk.random.normal(50, 30, [lengths[name] for name in axes])
    numbers = dict(zip("tczyx", desk.random.uniform(1, 2, (5, 3)).tolist(), strict=True)) | {"c": [1, 0, 1]}

    def transforms(names):
        sizes, shifts, factors = zip(*(numbers[name] for name in names), strict=True)
        return [scale(*sizes), translation(*shifts)], [scale(*factors)]

    ome_image(desk / "i.ome.zarr", values, version, axes, *transforms(axes), "nanometer")
    add_labels(desk / "i.ome.zarr", version, axes, cells=values.astype("i4"))
    desk.write("twin.h5", raw=values)
    desk.run(*PREDICT, "i.ome.zarr", "-o", "out", "--probabilities", "--tile", "4,4,4")
    desk.run(*PREDICT, "twin.h5", "-o", "out", "--set", f"data.axes={axes}")

    time, space = axes[: axes.count("t")], axes.lstrip("tc")
    for stem, names, dataset in (
        ("predictions", time + space, "labels"),
        ("probabilities", time + "c" + space, "predictions"),
    ):
        path = desk / f"out/i_{stem}.ome.zarr"
        ome = ome_of(path)
        (image,) = ome["multiscales"]
        assert (image if version == 2 else ome)["version"] == {2: "0.4", 3: "0.5"}[version]
        assert ("image-label" in ome) == (dataset == "labels")
        assert [(axis["name"], axis.get("unit")) for axis in image["axes"]] == [
            (name, "nanometer" if name in space else None) for name in names
        ]
        own, shared = transforms(names)
        assert image["datasets"] == [{"path": "0", "coordinateTransformations": own}]
        assert image["coordinateTransformations"] == shared
        expected = desk.read("out/twin_predictions.h5", dataset)
        expected = expected.T if axes == "xyz" else expected
        expected = np.moveaxis(expected, -1, 0) if names == "cxyz" else expected
        found = zarr.open_group(path, mode="r")["0"]
        assert found.ndim == len(names) and expected.std() > 0
        np.testing.assert_allclose(found[...], expected.reshape(found.shape), atol=1e-6)


# The smallest chunks do not compress.
@pytest.mark.parametrize(("compression", "tile"), [("gzip", 32), ("gzip", 4), ("zstd:12", 32), ("none", 32)])
def test_hdf5_is_predicted_as_either_kind_of_store_with_any_compression(desk, compression, tile):
    train_on_noise(desk, "classify")
    raw = desk.random.normal(50, 30, (2, tile, 2 * tile + 1))
    raw[:, :, tile - 1 :] = -100
    desk.write("b.h5", raw=raw)
    with h5py.File(desk / "b.h5", "a") as file:
        file["raw"].attrs["element_size_um"] = [3, 2, 1.5]
    command = (*PREDICT, "b.h5", "-o", "out", "--tile", f"2,{tile},{tile}")
    desk.run(*command)
    for kind in ("zarr", "ome-zarr"):
        desk.run(*command, "--format", kind, "--compression", compression)
    found = xr.open_zarr(desk / "out/b_predictions.zarr", chunks=None)
    for name in ("labels", "predictions"):
        np.testing.assert_array_equal(found[name], desk.read("out/b_predictions.h5", name))
    np.testing.assert_array_equal(zarr.open_array(desk / "out/b_predictions.ome.zarr/0"), found.labels)
    for array in ("ome.zarr", "zarr/labels"):
        assert desk.json("inspect", f"out/b_predictions.{array}")["spacing"] == [3, 2, 1.5]


def test_only_an_untouched_prediction_is_ever_replaced(desk):
    train_on_noise(desk, "classify")
    ome_image(desk / "i.zarr", desk.random.normal(50, 30, (4, 6, 8)))
    command, output = (*PREDICT, "i.zarr", "-o", "out"), desk / "out/i_predictions.zarr"
    desk.run(*command, "--tile", "2,2,4")
    assert "already exists" in desk.refusal(*command)
    assert "already predicted" in desk.run(*command, "--skip-existing").stderr
    desk.run(*command, "--overwrite")
    assert [path.name for path in (output / "0").glob("*/*/*")] == ["0"]

    add_labels(output, 2, corrected=np.ones((4, 6, 8), "u1"))
    assert 'did not write its "labels"' in desk.refusal(*command, "--overwrite")
    output.rename(desk / "kept")
    ome_image(output, np.ones((2, 2, 2)))
    assert "did not write it" in desk.refusal(*command, "--overwrite")
    (output / ".zgroup").unlink()
    assert "did not write it" in desk.refusal(*command, "--overwrite")


def test_a_failure_half_way_leaves_no_store(desk):
    train_on_noise(desk)
    values = desk.random.random((3, 20, 20))
    zarr.create_array(desk / "s.zarr", data=values, chunks=(1, 20, 20), dimension_names=list("tyx"))
    (desk / "s.zarr/c/2/0/0").write_bytes(b"cut short")
    assert "c/2/0/0 is truncated or damaged" in desk.run(*PREDICT, "s.zarr", "-o", "out", status=2).stderr
    assert not list((desk / "out").iterdir())
