import h5py
import numpy as np
import pytest


@pytest.fixture
def clean(desk):
    """A trained model, a volume of whole numbers, and the model's predictions for it."""
    raw = desk.labelled("a.h5")["raw"].round().clip(0, 255)
    desk.train()
    desk.write("clean.h5", raw=raw)
    return raw, desk.predict("clean.h5")


@pytest.mark.parametrize("dtype", ["u1", ">i2", "u8", "f2", ">f8"])
def test_every_number_type_reads_the_same(desk, clean, dtype):
    with h5py.File(desk / "b.h5", "w") as file:
        file.create_dataset("raw", data=clean[0].astype(dtype), compression="gzip", shuffle=True)
    np.testing.assert_array_equal(desk.predict("b.h5"), clean[1])


def test_axes_stacked_inputs_and_files_beside(desk, clean):
    raw, expected = clean
    desk.write("last.h5", raw=raw.transpose(3, 2, 1, 0))
    np.testing.assert_array_equal(desk.predict("last.h5", "--set", "data.axes=xyzc"), expected)
    desk.write("split/é 1.h5", **{"group/first": raw[0]})
    desk.write("split/é 1_more.h5", second=raw[1])
    names = 'data.input=["group/first", "{stem}_more.h5:/second"]'
    np.testing.assert_array_equal(desk.predict("split", "--set", names), expected)


def test_a_complex_number_is_two_channels(desk, clean):
    desk.write("b.h5", raw=(clean[0][0] + 1j * clean[0][1]).astype(">c8"))
    np.testing.assert_array_equal(desk.predict("b.h5"), clean[1])


@pytest.mark.parametrize("chunks", [(1, 1, 1, 1), (2, 2, 4, 3), (1, 5, 6, 7), (4, 9, 9, 9)])
def test_any_chunks_read_the_same(desk, clean, chunks):
    with h5py.File(desk / "b.h5", "w") as file:
        file.create_dataset("raw", data=clean[0], chunks=chunks, maxshape=(None,) * 4, compression="gzip")
    np.testing.assert_array_equal(desk.predict("b.h5"), clean[1])


@pytest.mark.parametrize("labels", [(0, 255), (1, 2, 4), (-3, 0, 5), (0.0, 2.0, 1e6)])
def test_labels_may_be_any_whole_numbers(desk, labels):
    truth = desk.labelled("a.h5", labels=labels)["label"]
    desk.train(train={"steps": 150})
    assert (desk.predict("a.h5", dataset="labels") == truth).mean() > 0.9


def test_channels_past_the_limit_are_refused(desk):
    desk.write("a.h5", raw=np.zeros((4097, 1, 1, 2)), label=[0, 1])
    assert "the limit is 4096" in desk.refusal("train", desk.config({"axes": "czyx"}), "-o", "run")


def test_packed_and_missing_values(desk, clean):
    raw = clean[0]
    packed = ((raw - 100) * 2).astype("i2")
    packed[1, 2, 3, 4] = -999
    desk.write("packed.h5", raw=packed)
    with h5py.File(desk / "packed.h5", "r+") as file:
        file["raw"].attrs.update(scale_factor=0.5, add_offset=100, _FillValue=np.int16(-999))
    desk.write("masked.h5", raw=raw, mask=packed[1] != -999)
    desk.write("nan.h5", raw=np.where(packed == -999, np.nan, raw))
    expected = desk.predict("masked.h5", "--set", "data.mask=mask")
    assert np.isnan(expected).sum() == 3
    np.testing.assert_array_equal(desk.predict("packed.h5"), expected)
    np.testing.assert_array_equal(desk.predict("nan.h5"), expected)
    assert "1 voxel with a missing" in desk.run("predict", "run/model.h5", "nan.h5", "-o", "p").stderr


@pytest.mark.parametrize("shape", [(30,), (6, 7)])
def test_one_and_two_dimensions(desk, shape):
    desk.write("a.h5", raw=desk.random.normal(size=shape), label=desk.random.random(shape) < 0.5)
    desk.train()
    assert desk.predict("a.h5").shape == (2, *(1,) * (3 - len(shape)), *shape)


def test_a_glob_works_from_a_folder_with_brackets_and_skips_predictions(desk):
    desk.labelled("set [1]/a.h5")
    config = desk.config({"train": "*.h5"}, name="set [1]/c.toml")
    desk.run("train", config, "-o", "run")
    desk.run("predict", "run/model.h5", "set [1]", "-o", "set [1]")
    assert "1 volume to train on" in desk.run("train", config, "-o", "again").stderr


def test_a_sweep_may_hold_keys_of_tune(desk):
    desk.labelled("a.h5")
    path = desk / desk.config({"validation_fraction": 0.3})
    path.write_text(path.read_text() + '\n[sweep]\ntune.order = ["gather", "multiply"]\n')
    ranking = desk.json("sweep", path, "-o", "s")["ranking"]
    assert sorted(row["values"]["tune.order"] for row in ranking) == ["gather", "multiply"]
