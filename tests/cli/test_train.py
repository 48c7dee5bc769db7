import os
import pty
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest


def test_learns_from_files_of_many_shapes_and_keeps_the_users_labels(desk):
    labels = (-3, 7, 255)
    for i, shape in enumerate([(5, 6, 7), (1, 12, 9), (8, 3, 11)]):
        desk.labelled(f"train/{i}.h5", shape, labels)
    held_out = desk.labelled("val/v.h5", (6, 7, 8), labels)
    summary = desk.train(
        data={"train": "train", "validation": "val/*.h5"}, train={"steps": 200, "learning_rate": 0.05}
    )
    assert summary["validation"]["mean_dice"] > 0.9
    assert (desk.predict("val/v.h5", dataset="labels") == held_out["label"]).mean() > 0.9
    assert desk.metrics()["step"].tolist() == list(range(1, 201))


def test_the_model_is_the_best_on_validation(desk):
    learned = desk.labelled("a.h5")
    desk.write("v.h5", raw=learned["raw"], label=(learned["label"] + 1) % 3)
    summary = desk.train(
        data={"validation": "v.h5"}, train={"steps": 60, "validate_every": 5, "learning_rate": 0.05}
    )
    scores = desk.metrics()["validation_mean_dice"]
    assert np.isfinite(scores).sum() == 12
    assert summary["saved_step"] < 60
    assert desk.json("evaluate", "run/model.h5", "v.h5")["mean_dice"] == pytest.approx(np.nanmax(scores))


def test_regression_is_in_the_files_units(desk):
    raw = desk.random.normal(size=(2, 6, 7, 8))
    desk.write("a.h5", raw=raw, p=1e5 + 300 * raw[0], q=1e-6 * (raw[0] - raw[1]))
    desk.train(
        data={"task": "regress", "target": ["p", "q"]},
        model={"channels": []},
        train={"steps": 300, "learning_rate": 0.05},
    )
    predicted = desk.predict("a.h5")
    np.testing.assert_allclose(predicted[0], 1e5 + 300 * raw[0], atol=3)
    np.testing.assert_allclose(predicted[1], 1e-6 * (raw[0] - raw[1]), atol=1e-8)


def test_a_seed_gives_the_same_bytes_at_any_thread_count_and_from_the_resolved_config(desk):
    desk.labelled("a.h5", (12, 30, 31))
    desk.labelled("v.h5")
    config = desk.config({"validation": "v.h5"}, {"dropout": 0.2}, {"patch": [9, 20, 20], "batch": 2})
    desk.run("train", config, "-o", "one", "--threads", 1)
    desk.run("train", config, "-o", "three", "--threads", 3, "--memory", "200M")
    desk.run("train", "one/config.toml", "-o", "again")
    desk.run("train", config, "-o", "other", "--set", "train.seed=1")
    for name in ("model.h5", "metrics.csv"):
        assert len({(desk / run / name).read_bytes() for run in ("one", "three", "again")}) == 1
    assert desk.metrics("other")["loss"][0] != desk.metrics("one")["loss"][0]


def test_start_from_takes_weights_classes_and_scaling(desk):
    first = desk.labelled("a.h5")
    desk.write("b.h5", raw=first["raw"] * 2, label=first["label"] % 2)
    desk.train(train={"steps": 20})
    desk.train("tuned", data={"train": "b.h5"}, train={"steps": 0, "start_from": "run/model.h5"})
    np.testing.assert_array_equal(desk.predict("b.h5", run="tuned"), desk.predict("b.h5"))
    wider = desk.config(model={"channels": [7]}, train={"start_from": "run/model.h5"})
    assert "gcn 2-6-3" in desk.refusal("train", wider, "-o", "wider")


def test_average_weights_saves_the_running_average(desk):
    desk.labelled("a.h5")
    average = 0
    for steps in (1, 2, 3):
        desk.train(f"r{steps}", train={"steps": steps, "schedule": "constant"})
        average += (desk.read(f"r{steps}/model.h5", "layers/0/weight") - average) * 10 / (steps + 9)
    desk.train(train={"schedule": "constant", "average_weights": True})
    np.testing.assert_allclose(desk.read("run/model.h5", "layers/0/weight"), average, atol=1e-6)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_model(desk):
    desk.labelled("a.h5")
    train = {"steps": 500, "optimizer": "sgd", "learning_rate": 1e3, "schedule": "constant"}
    config = desk.config({"task": "regress"}, {"activation": "none"}, train)
    message = desk.run("train", config, "-o", "run", status=1).stderr
    losses = desk.metrics()["loss"]
    assert f"not finite at step {len(losses) + 1}" in message
    assert np.isfinite(losses).all()
    desk.run("train", config, "-o", "short", "--set", f"train.steps={len(losses) - 1}")
    np.testing.assert_array_equal(desk.predict("a.h5"), desk.predict("a.h5", run="short"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_model(desk, number):
    desk.labelled("a.h5")
    process = desk.start("train", desk.config(train={"steps": 10**9}), "-o", "run")
    assert any(line.startswith("training:") for line in process.stderr)
    process.send_signal(number)
    process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert np.isfinite(desk.predict("a.h5")).all()


def test_max_seconds_alone_lays_the_schedule_over_the_time(desk):
    desk.labelled("a.h5")
    desk.train(train={"steps": None, "max_seconds": 2})
    rates = desk.metrics()["learning_rate"]
    assert rates[-1] < rates.max() / 2


def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(desk):
    desk.labelled("a.h5")
    plain = desk.run("train", desk.config(), "-o", "plain").stderr
    assert "\r" not in plain and "\x1b" not in plain
    assert all(word in plain for word in ("gcn 2-6-3", "step 3/3", "loss", "voxels/s", "left"))
    ours, theirs = pty.openpty()
    desk.run("train", desk.config(), "-o", "bar", stderr=theirs)
    assert b"[###" in os.read(ours, 1 << 16)


def test_the_model_file_has_the_documented_layout(desk):
    desk.labelled("a.h5")
    desk.train(data={"spacing": [2, 0.5, 0.5]}, train={"steps": 0})
    with h5py.File(desk / "run/model.h5") as model:
        assert model.attrs["format_version"] == 2
        weight = model["layers/1/weight"]
        assert (weight.shape, weight.dtype, weight.fletcher32) == ((4, 6, 3), "f4", True)
        assert model["layers/0/bias"].shape == (6,)
        assert model["classes"][()].tolist() == [0, 1, 2]
        assert model["spacing"][()].tolist() == [2, 0.5, 0.5]
        resolved = (desk / "run/config.toml").read_text()
        assert model["config"][0].decode() == resolved.replace('train = ["../a.h5"]\n', "")
    assert sorted(path.name for path in (desk / "run").iterdir()) == [
        "checkpoint.h5",
        "config.toml",
        "metrics.csv",
        "model.h5",
        "report.html",
    ]


def test_start_from_keeps_unscaled_targets_unscaled(desk):
    desk.labelled("a.h5", labels=(400, 500))
    desk.train(data={"task": "regress", "normalize_target": False})
    desk.train("tuned", data={"task": "regress"}, train={"steps": 0, "start_from": "run/model.h5"})
    np.testing.assert_array_equal(desk.predict("a.h5", run="tuned"), desk.predict("a.h5"))


def test_weights_that_the_last_step_ruined_are_not_saved(desk):
    desk.labelled("a.h5")
    config = desk.config({"task": "regress"}, train={"steps": 1, "optimizer": "sgd", "learning_rate": 1e30})
    assert "weights of step 0" in desk.run("train", config, "-o", "run", status=1).stderr
    assert np.isfinite(desk.predict("a.h5")).all()


def test_bf16_on_the_cpu_follows_fp32_and_repeats_or_says_that_it_has_none(desk):
    desk.labelled("a.h5", (12, 20, 30))
    config = desk.default_config(train={"steps": 20, "precision": "bf16", "augment": ["rotate", "gain"]})
    said = desk.run("train", config, "-o", "run", "--threads", 1).stderr
    desk.run("train", config, "-o", "again", "--threads", 3)
    assert (desk / "run/metrics.csv").read_text() == (desk / "again/metrics.csv").read_text()
    desk.run("train", config, "-o", "plain", "--set", "train.precision=fp32")
    difference = abs(desk.metrics()["loss"] / desk.metrics("plain")["loss"] - 1).max()
    assert difference == 0 if "would not be faster" in said else 0 < difference < 0.05
    assert ("would not be faster" in said) == ("avx512_bf16" not in Path("/proc/cpuinfo").read_text())
