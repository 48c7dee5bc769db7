"""The package gives what the command line gives."""

import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import SimpleITK as itk

import anisogrid

MULTIGRID = {"architecture": "multigrid", "channels": [4, 8], "depth": 1}


def assert_as_in_file(prediction, desk, file):
    with h5py.File(desk / file) as written:
        for array, name in ((prediction.values, "predictions"), (prediction.labels, "labels")):
            if name in written:
                np.testing.assert_array_equal(array, written[name], strict=True)
            else:
                assert array is None


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_arrays_give_the_bits_of_files(desk, task):
    pairs = [desk.labelled(name, shape=(9, 10, 11)) for name in ("a.h5", "b.h5", "v.h5")]
    a, b, v = ((pair["raw"], pair["label"]) for pair in pairs)
    files = {"task": task, "train": ["a.h5", "b.h5"], "validation": "v.h5"}
    summary = desk.train(data=files, model=MULTIGRID | {"self": None}, train={"steps": 6})
    config = {"data": {"task": task}, "model": MULTIGRID, "train": {"steps": 6}}
    model = anisogrid.train(config, [a, b], [v], desk / "own")

    model.save(desk / "saved.h5")
    for file in ("own/model.h5", "saved.h5"):
        assert (desk / file).read_bytes() == (desk / "run/model.h5").read_bytes()
    assert model.summary["validation"] == summary["validation"]
    assert model.report == (desk / "own/report.html").read_text()

    desk.predict("v.h5")
    for tile in (None, None, (4, 6, 8)):
        assert_as_in_file(model.predict(v[0], tile=tile), desk, "out/v_predictions.h5")
    desk.predict("v.h5", "--flip", "yx")
    assert_as_in_file(model.predict(v[0], flip="yx"), desk, "out/v_predictions.h5")
    scores = desk.json("evaluate", "run/model.h5", "a.h5", "v.h5")
    for i, file in enumerate(scores["files"]):
        file["file"] = f"<sample {i}>"
    assert model.evaluate([a, v]) == scores


def test_paths(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    for name in ("a.h5", "new/b.h5", "new/c.h5"):
        desk.labelled(name)
    desk.train()
    for i, arguments in enumerate([{}, {"train": "a.h5"}, {"train": desk.folder.glob("a.*")}]):
        anisogrid.train("c.toml", out=f"own{i}", **arguments)
        assert (desk / f"own{i}/model.h5").read_bytes() == (desk / "run/model.h5").read_bytes()

    model = anisogrid.load("run/model.h5")
    assert model.evaluate("new", csv="scores.csv") == desk.json("evaluate", "run/model.h5", "new")
    assert len((desk / "scores.csv").read_text().splitlines()) == 3
    desk.run("predict", "run/model.h5", "new", "-o", "out")
    assert model.predict("new/*.h5", out="own") == [desk / f"own/{stem}_predictions.h5" for stem in "bc"]
    assert_as_in_file(model.predict(Path("new/b.h5")), desk, "out/b_predictions.h5")
    for stem, prediction in zip("bc", model.predict("new"), strict=True):
        assert_as_in_file(prediction, desk, f"out/{stem}_predictions.h5")
        assert_as_in_file(prediction, desk, f"own/{stem}_predictions.h5")
    assert len(model.predict("new/b*.h5")) == 1


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"labels_only": True}, ["--labels-only"]),
        ({"dtype": np.float16, "tile": np.array([4, 5, 3])}, ["--dtype", "float16", "--tile", "4,5,3"]),
        ({"dtype": "uint8", "memory": "200M", "threads": 1}, ["--dtype", "uint8"]),
        ({"ensemble": ["other/model.h5"]}, ["--ensemble", "other/model.h5"]),
        ({"overrides": {"predict": {"clean_up": {1: 1}}}}, ["--set", "predict.clean_up={1=1}"]),
    ],
)
def test_options(desk, monkeypatch, options, flags):
    monkeypatch.chdir(desk.folder)
    raw = desk.labelled("a.h5")["raw"]
    desk.train()
    desk.train("other", train={"seed": 1})
    desk.predict("a.h5", *flags, dataset="labels")
    assert_as_in_file(anisogrid.load("run/model.h5").predict(raw, **options), desk, "out/a_predictions.h5")


@pytest.mark.parametrize("from_config", [False, True])
def test_spacing_resamples_as_a_files_does(desk, config, from_config):
    given = desk.labelled("a.h5", shape=(8, 10, 12))
    raw = given["raw"]
    config["model"] = MULTIGRID
    if from_config:
        config["data"]["spacing"] = [1, 1, 1]
    model = anisogrid.train(config, [(raw, given["label"])], out=desk / "run", spacing=1)
    desk.predict("a.h5", "--set", "data.spacing=[2,1,1]")
    for prediction in (model.predict(raw, (2, 1, 1)), model.predict(desk / "a.h5", (2, 1, 1))):
        assert_as_in_file(prediction, desk, "out/a_predictions.h5")
    assert not np.array_equal(model.predict(raw, 1).values, prediction.values)


def test_a_dict_may_hold_what_python_users_have(desk, config):
    name = os.fsdecode(b'caf\xe9 "1"\\.h5')
    desk.labelled("a.h5")
    (desk / "a.h5").rename(desk / name)
    config["data"] |= {"train": [desk / name], "classes": np.arange(3, dtype="u1"), "mask": None}
    config["model"] |= {"channels": (np.int64(6),), "bias": np.True_}
    config |= {"train.learning_rate": np.float32(0.03), "train.patch": range(3, 6)}
    resolved = anisogrid.train(config, overrides={"train.steps": np.array(2)}).config
    assert resolved["data"]["classes"] == [0, 1, 2] and resolved["model"]["channels"] == [6]
    assert [resolved["train"][key] for key in ("learning_rate", "patch", "steps")] == [0.03, [3, 4, 5], 2]


def test_messages_are_the_command_lines(desk, config, monkeypatch):
    monkeypatch.chdir(desk.folder)
    desk.labelled("a.h5")
    desk.write("bad.h5", raw=np.zeros((3, 4, 5, 6)))
    desk.train()
    model = anisogrid.load("run/model.h5")
    for call, words in [
        (lambda: model.predict("bad.h5"), ["predict", "run/model.h5", "bad.h5", "-o", "out"]),
        (lambda: model.evaluate("absent.h5"), ["evaluate", "run/model.h5", "absent.h5"]),
        (lambda: anisogrid.load("a.h5"), ["evaluate", "a.h5", "a.h5"]),
    ]:
        with pytest.raises(anisogrid.InputError) as caught:
            call()
        assert desk.refusal(*words) == f"anisogrid: {caught.value}\n"

    with pytest.raises(ValueError, match="another folder with `out`, or pass `resume` or `overwrite`"):
        anisogrid.train("c.toml", out="run")
    with pytest.raises(anisogrid.InputError, match="give `csv` another name"):
        model.evaluate("a.h5", csv="c.toml")
    with pytest.raises(anisogrid.InputError, match=r"^config: unknown key train\.step; .* train\.steps$"):
        anisogrid.train(config | {"train": {"step": 1}}, "a.h5")
    with pytest.raises(anisogrid.InputError, match=r"no file matches caf\\xe9"):
        model.predict(os.fsdecode(b"caf\xe9"))
    with pytest.raises(anisogrid.InputError, match="not a model"):
        model.save("a.h5")


def test_a_bad_volume_fails_the_call_but_not_the_others(model, scan):
    raw, label = scan
    with pytest.raises(anisogrid.BatchError, match=r"<sample 1>.*1 channel") as caught:
        model.predict([raw, raw[0]])
    good, bad = caught.value.result
    assert bad is None and np.array_equal(good.values, model.predict(raw).values)
    with pytest.raises(anisogrid.BatchError) as caught:
        model.evaluate([scan, (raw, label + 7)])
    assert list(caught.value.failures) == ["<sample 1>"]
    assert caught.value.result["mean_dice"] == model.evaluate(scan)["mean_dice"]


def test_a_warning_is_pythons_and_points_at_the_caller(model, scan, capfd):
    with pytest.warns(anisogrid.DataWarning, match="^<sample 0>: channel") as caught:
        model.predict(scan[0] * 1000)
    assert caught[0].filename == __file__
    assert capfd.readouterr() == ("", "")


def test_the_command(desk):
    ran = subprocess.run([sys.executable, "-m", "anisogrid", "--version"], capture_output=True, text=True)
    assert ran.stdout == desk.run("--version").stdout
    assert ran.stdout.startswith(f"anisogrid {anisogrid.__version__}\n")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_larger_tiles_of_later_calls_give_the_same_bits(desk, precision):
    desk.labelled("a.h5")
    desk.train(model=MULTIGRID | {"channels": [8, 8, 8], "self": None}, train={"precision": precision})
    raw = desk.labelled("b.h5", shape=(40, 90, 100))["raw"]
    desk.predict("b.h5", "--compression", "none")
    model = anisogrid.load(desk / "run/model.h5")
    for _ in range(2):
        assert_as_in_file(model.predict(raw), desk, "out/b_predictions.h5")


def test_time_steps(desk, config):
    series = desk.random.normal(size=(4, 2, 3, 5, 6)).astype("f4")
    desk.write("a.h5", raw=series)
    config["data"] = {"task": "regress", "axes": "tczyx", "lead": 1}
    model = anisogrid.train(config, [(series, series)], out=desk / "run")
    desk.predict("a.h5")
    assert_as_in_file(model.predict(series), desk, "out/a_predictions.h5")


def test_a_scan_comes_back_as_it_is_stored(desk, config):
    raw = desk.random.normal(size=(5, 6, 7)).astype("f4")
    model = anisogrid.train(config, [(raw, raw > 0)], overrides={"train.steps": 30})
    image = itk.GetImageFromArray(raw)
    image.SetDirection((0, 0, 1, -1, 0, 0, 0, 1, 0))
    itk.WriteImage(image, desk / "scan.nrrd")
    for overrides in ({"data.orientation": "stored"}, {"data.orientation": "RAS"}):
        (output,) = model.predict(desk / "scan.nrrd", out=desk / "out", overwrite=True, overrides=overrides)
        labels = model.predict(desk / "scan.nrrd", overrides=overrides).labels
        np.testing.assert_array_equal(labels, itk.GetArrayFromImage(itk.ReadImage(output)))
        assert 0 < labels.mean() < 1


def test_export(desk, model):
    model.save(desk / "model.h5")
    desk.run("export", "model.h5", "-o", "same.onnx")
    model.export(desk / "own.onnx")
    assert (desk / "own.onnx").read_bytes() == (desk / "same.onnx").read_bytes()
    with pytest.raises(anisogrid.InputError, match="`overwrite`"):
        model.export(desk / "own.onnx")


def test_objects_and_their_measurements(desk, config):
    ids = np.zeros((6, 12, 12), "u2")
    ids[1:5, 1:6, 1:6], ids[1:5, 6:11, 4:10] = 1, 2
    raw = (ids > 0) + desk.random.normal(size=ids.shape).astype("f4") / 10
    desk.write("a.h5", raw=raw)
    config["data"]["target_transform"] = "instances"
    model = anisogrid.train(config, [(raw, ids)], out=desk / "run", overrides={"train.steps": 200})
    desk.predict("a.h5", "--measure", "same.csv", dataset="labels")
    for _ in range(2):
        prediction = model.predict(raw, measure=desk / "own.csv", overwrite=True)
        assert_as_in_file(prediction, desk, "out/a_predictions.h5")
    assert prediction.labels.max() > 0
    same = (desk / "same.csv").read_text()
    assert (desk / "own.csv").read_text() == same.replace("a.h5", "<sample 0>")
