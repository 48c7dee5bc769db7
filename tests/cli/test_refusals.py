import h5py
import numpy as np
import pytest

SHAPE = (5, 6, 7)
COUNT = np.arange(210).reshape(SHAPE)


@pytest.mark.parametrize(
    ("datasets", "data", "words"),
    [
        ({}, {"train": "none/*.h5"}, ["data.train", "no file matches"]),
        ({}, {"train": "c.toml"}, ["c.toml", "not an HDF5 file"]),
        ({}, {"input": "image"}, ["a.h5", '"image" (data.input)', "label, raw"]),
        ({}, {"mask": "raw"}, ["a.h5:/raw", "data.mask"]),
        ({}, {"classes": [0, 1]}, ["a.h5:/label", "label 2", "data.classes"]),
        ({}, {"background": 8}, ["data.background", "0, 1, 2"]),
        ({"label": np.zeros((5, 6, 8))}, {}, ["a.h5:/label", "5x6x8", "5x6x7"]),
        ({"raw": np.zeros((*SHAPE, 2))}, {}, ["data.axes"]),
        ({"raw": np.zeros((1, 1, 2, *SHAPE))}, {}, ["a.h5:/raw", "1x1x2x5x6x7"]),
        ({"raw": np.zeros((0, 6, 7))}, {}, ["a.h5:/raw", "empty"]),
        ({"raw": np.full(SHAPE, b"text")}, {}, ["a.h5:/raw", "numbers"]),
        ({"label": COUNT / 4}, {}, ["a.h5:/label", "0.25", "regress"]),
        ({"label": COUNT}, {}, ["a.h5:/label", "210 different", "data.classes"]),
        ({"label": COUNT * 0}, {}, ["a.h5:/label", "only 0"]),
        ({"label": COUNT * np.nan}, {"task": "regress"}, ["a.h5:/label", "no voxel"]),
    ],
)
def test_bad_training_data(desk, datasets, data, words):
    desk.labelled("a.h5", **datasets)
    message = desk.refusal("train", desk.config(data), "-o", "run")
    assert all(word in message for word in words), message


def test_channels_that_differ_are_refused_before_anything_is_written(desk):
    desk.labelled("a.h5")
    desk.labelled("b.h5", raw=np.zeros((3, *SHAPE)))
    assert "b.h5: data.input gives 3 channels" in desk.refusal(
        "train", desk.config({"validation": "b.h5"}), "-o", "run"
    )
    desk.train()
    assert "the model has 2" in desk.refusal("predict", "run/model.h5", "b.h5", "-o", "out")


def test_truncated_and_enormous_files(desk):
    desk.labelled("a.h5")
    (desk / "a.h5").write_bytes((desk / "a.h5").read_bytes()[:3000])
    assert "truncated" in desk.refusal("train", desk.config(), "-o", "run")
    with h5py.File(desk / "a.h5", "w") as file:
        for name in ("raw", "label"):
            file.create_dataset(name, (10**5, 10**5, 10**5), "u1", chunks=(8, 8, 8))
    assert "limits" in desk.refusal("train", desk.config(), "-o", "run")


def test_too_little_memory_names_the_key_to_change(desk):
    desk.labelled("a.h5", (20, 30, 40))
    assert "train.patch" in desk.refusal("train", desk.config(), "-o", "run", "--memory", "1M")


def test_a_file_as_the_run_folder_is_refused_before_the_data_is_read(desk):
    (desk / "a.h5").write_text("not HDF5")
    assert "cannot make the output folder" in desk.refusal("train", desk.config(), "-o", "a.h5")


def test_nothing_is_overwritten_unasked(desk):
    desk.labelled("a.h5")
    desk.labelled("other/a.h5")
    desk.train()
    desk.predict("a.h5")
    assert "--overwrite" in desk.refusal("train", "c.toml", "-o", "run")
    assert "--overwrite" in desk.refusal("predict", "run/model.h5", "a.h5", "-o", "out")
    (desk / "other/metrics.csv").write_text("mine")
    assert "metrics.csv" in desk.refusal("train", "c.toml", "-o", "other")
    desk.run("train", "c.toml", "-o", "run", "--overwrite")


def test_damaged_models(desk):
    desk.labelled("a.h5")
    desk.train()
    path = desk / "run/model.h5"
    whole = path.read_bytes()
    words = ("evaluate", "run/model.h5", "a.h5")

    def refusal_after(change):
        path.write_bytes(whole)
        with h5py.File(path, "r+") as model:
            change(model)
        return desk.refusal(*words)

    def transpose(model):
        model["layers/0/weight"] = model.pop("layers/0/weight")[()].swapaxes(1, 2)

    weight = desk.read("run/model.h5", "layers/0/weight").tobytes()
    assert "4x6x2, but the model needs 4x2x6" in refusal_after(transpose)
    assert "newer release" in refusal_after(lambda model: model.attrs.modify("format_version", 99))
    assert "NaN" in refusal_after(lambda model: model["layers/1/bias"].write_direct(np.full(3, np.nan)))
    path.write_bytes(whole.replace(weight, bytes([weight[0] ^ 1]) + weight[1:]))
    assert "/layers/0/weight: it cannot be read" in desk.refusal(*words)
    assert "not an anisogrid model" in desk.refusal("evaluate", "a.h5", "a.h5")
    path.write_bytes(whole)
    assert "cannot be changed" in desk.refusal(*words, "--set", "model.norm=mean")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "no command"),
        (["fit"], "fit"),
        (["train", "c.toml"], "--output"),
        (["train", "gone.toml", "-o", "run"], "gone.toml"),
        (["bench", "c.toml", "--shape", "3,4"], "Z,Y,X"),
        (["bench", "c.toml", "--shape", "9999,9999,9999"], "limit"),
        (["bench", "c.toml", "--shape", "999,999,999", "--memory", "1G"], "memory"),
        (["bench", "c.toml", "--memory", "12"], "512M"),
        (["bench", "c.toml", "--device", "tpu"], "tpu"),
        (["bench", "c.toml", "--device", "cuda:99"], "cuda:99"),
        (["bench", "c.toml", "--simd", "mmx"], "mmx"),
    ],
)
def test_bad_usage(desk, words, cause):
    desk.config()
    assert cause in desk.refusal(*words)
