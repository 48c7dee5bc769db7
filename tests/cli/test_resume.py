import os
import resource
import shutil
import signal
import time

import h5py
import numpy as np
import pytest

KILLS = int(os.environ.get("ANISOGRID_KILLS", "4"))
RESUME = ("train", "c.toml", "-o", "run", "--resume")


def arrays(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[()]}) if hasattr(item, "shape") else None)
    found.pop("progress/seconds", None)
    return found


def assert_same_run(desk, run, other):
    assert (desk / run / "metrics.csv").read_text() == (desk / other / "metrics.csv").read_text()
    assert (desk / run / "model.h5").read_bytes() == (desk / other / "model.h5").read_bytes()
    np.testing.assert_equal(arrays(desk / run / "checkpoint.h5"), arrays(desk / other / "checkpoint.h5"))


def busy_run(desk, validates=True, **train):
    """A config with every kind of state: Muon, averaging, dropout, augmentation, batches and a best model."""
    for name in ("a.h5", "b.h5", "v.h5"):
        desk.labelled(name, (9, 10, 11))
    data = {"train": ["a.h5", "b.h5"], "validation": "v.h5" if validates else None}
    model = {"architecture": "multigrid", "channels": [4, 6], "depth": 1, "dropout": 0.1}
    desk.default_config(data, model, {"patch": [8, 8, 8], "batch": 2} | train)


def rows(desk):
    path = desk / "run/metrics.csv"
    return path.read_text().count("\n") - 1 if path.exists() else -1


def run_until(desk, row, process):
    while process.poll() is None and rows(desk) < row:
        time.sleep(0.001)


@pytest.mark.parametrize("validates", [True, False])
def test_kills_at_any_moment_change_nothing(desk, validates):
    steps = 60 * KILLS
    busy_run(desk, validates, steps=steps, checkpoint_every=7)
    whole = desk.json("train", "c.toml", "-o", "whole")
    random = np.random.default_rng(int(validates))
    for row in [-1, *sorted(random.integers(steps - 20, size=KILLS - 1))]:
        process = desk.start(*RESUME)
        run_until(desk, row, process)
        time.sleep(random.uniform(0, 0.02))
        process.kill()
        process.communicate()
    resumed = desk.json(*RESUME)
    assert_same_run(desk, "run", "whole")
    assert [resumed[key] for key in ("loss", "saved_step", "validation")] == [
        whole[key] for key in ("loss", "saved_step", "validation")
    ]
    assert sorted(os.listdir(desk / "run")) == sorted(os.listdir(desk / "whole"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_every_step_and_a_second_process_is_kept_out(desk, number):
    # The planner would choose these by the number of steps, which differs between the two runs.
    planned = {"learning_rate": 0.01, "precision": "fp32", "augment": ["shift", "gain", "gamma", "noise"]}
    busy_run(desk, steps=10**6, schedule="constant", validate_every=50, **planned)
    process = desk.start(*RESUME)
    run_until(desk, 1, process)
    assert "another process" in desk.run(*RESUME, status=2).stderr
    assert "another process" in desk.run("train", "c.toml", "-o", "run", "--overwrite", status=2).stderr
    process.send_signal(number)
    assert "--resume" in process.communicate()[1]
    assert process.returncode == 128 + number
    steps = rows(desk)
    assert arrays(desk / "run/checkpoint.h5")["progress/steps"] == [steps]
    shorter = ("--set", f"train.steps={steps + 9}")
    desk.run(*RESUME, *shorter)
    desk.run("train", "c.toml", "-o", "whole", *shorter)
    assert (desk / "run/metrics.csv").read_text() == (desk / "whole/metrics.csv").read_text()


def test_a_finished_run_stays_as_it_is(desk):
    busy_run(desk, steps=30)
    first = desk.json(*RESUME)
    shutil.copytree(desk / "run", desk / "before")
    assert desk.json(*RESUME)["validation"] == first["validation"]
    assert_same_run(desk, "run", "before")


@pytest.mark.parametrize("schedule", ["cosine", "polynomial"])
def test_extending_a_run_does_not_make_the_rate_jump(desk, schedule):
    busy_run(desk, steps=100, schedule=schedule, learning_rate=1e-2)
    desk.run(*RESUME)
    assert "already taken 100" in desk.refusal(*RESUME, "--set", "train.steps=50")
    desk.run(*RESUME, "--set", "train.steps=400")
    metrics = desk.metrics()
    assert metrics["step"].tolist() == list(range(1, 401))
    assert np.abs(np.diff(metrics["learning_rate"][10:])).max() < 5e-4
    assert metrics["learning_rate"][100:].max() > 5e-3
    assert metrics["learning_rate"][-1] < 1e-4


def test_a_run_over_time_goes_on_only_when_given_more(desk):
    busy_run(desk, steps=None, max_seconds=0.3)
    steps = desk.json(*RESUME)["steps"]
    assert desk.json(*RESUME)["steps"] == steps
    assert "used up train.max_seconds" in desk.refusal(*RESUME, "--set", f"train.steps={steps + 5}")
    more = desk.json(*RESUME, "--set", f"train.steps={steps + 5}", "--set", "train.max_seconds=1000")
    assert more["steps"] == rows(desk) == steps + 5


def test_changes_are_named_but_moving_and_rechunking_are_none(desk):
    busy_run(desk, steps=5)
    desk.run(*RESUME)
    assert "train.learning_rate was 0.01, and is 0.5" in desk.refusal(
        *RESUME, "--set", "train.learning_rate=0.5"
    )
    assert "had 3 volumes, and has 2" in desk.refusal(*RESUME, "--set", "data.train=a.h5")
    assert "another order" in desk.refusal(*RESUME, "--set", 'data.train=["b.h5", "a.h5"]')
    with h5py.File(desk / "b.h5") as old, h5py.File(desk / "moved.h5", "w") as new:
        new.create_dataset("raw", data=old["raw"][()].astype("f8"), chunks=(1, 5, 10, 11), compression="gzip")
        new["label"] = old["label"][()].astype("u1")
    desk.run(*RESUME, "--set", 'data.train=["a.h5", "moved.h5"]')
    for name, dataset in (("b.h5", "raw"), ("v.h5", "label")):
        with h5py.File(desk / name, "r+") as file:
            file[dataset][..., 3, 4, 5] = (file[dataset][..., 3, 4, 5] + 1) % 3
        assert name in desk.refusal(*RESUME)


def test_a_fine_tuned_run_no_longer_needs_the_model_that_it_started_from(desk):
    desk.labelled("a.h5")
    desk.train("base", data={"task": "regress"})
    desk.write("a.h5", **{name: 3 * values for name, values in desk.labelled("a.h5").items()})
    desk.train(data={"task": "regress"}, train={"start_from": "base/model.h5"})
    shutil.copytree(desk / "run", desk / "before")
    desk.train("other", data={"task": "regress"})
    shutil.copy(desk / "other/model.h5", desk / "base")
    desk.config({"task": "regress"}, train={"start_from": "base/model.h5"})
    desk.run(*RESUME)
    shutil.rmtree(desk / "base")
    desk.run(*RESUME)
    assert_same_run(desk, "run", "before")


def test_a_full_disk_keeps_the_previous_checkpoint(desk):
    busy_run(desk, steps=5)
    desk.run(*RESUME)
    before = desk.contents()

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    message = desk.run(*RESUME, "--set", "train.steps=9", status=1, preexec_fn=small_disk).stderr
    assert "cannot write run/checkpoint.h5" in message
    assert desk.contents() == before


def test_damaged_newer_and_mistaken_files_are_refused(desk):
    busy_run(desk, steps=5)
    desk.run(*RESUME)
    path = desk / "run/checkpoint.h5"
    assert "not an anisogrid model" in desk.refusal("predict", path, "a.h5", "-o", "out")
    whole = path.read_bytes()
    with h5py.File(path) as file:
        place = file["state/second_moment"].id.get_chunk_info(0).byte_offset + 40
    path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
    assert "may be damaged" in desk.refusal(*RESUME)
    path.write_bytes(whole[: len(whole) // 2])
    assert "truncated" in desk.refusal(*RESUME)
    path.write_bytes(whole)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    assert "checkpoint format 99" in desk.refusal(*RESUME)


def test_without_a_checkpoint_it_starts_afresh_and_keeps_the_old_files(desk):
    busy_run(desk, steps=5)
    desk.run(*RESUME)
    (desk / "run/checkpoint.h5").unlink()
    old = {path.name: path.read_bytes() for path in (desk / "run").iterdir()}
    desk.run(*RESUME, "--set", "train.steps=3")
    assert rows(desk) == 3
    assert {path.name: path.read_bytes() for path in (desk / "run/previous").iterdir()} == old


def test_the_problems_of_all_files_are_reported_at_once(desk):
    desk.labelled("set/a.h5")
    desk.labelled("set/fractions.h5", label=np.full((5, 6, 7), 0.5))
    desk.write("set/unlabelled.h5", raw=np.zeros((2, 5, 6, 7)))
    (desk / "set/text.h5").write_text("no")
    desk.labelled("v.h5", labels=(0, 9))
    message = desk.refusal("train", desk.config({"train": "set", "validation": "v.h5"}), "-o", "run")
    assert "4 problems" in message
    assert all(name in message for name in ("fractions.h5", "unlabelled.h5", "text.h5", "v.h5"))
