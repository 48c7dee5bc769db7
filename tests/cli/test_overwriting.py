"""No command replaces what it reads, and one that fails leaves the earlier results."""

import os
import resource
import signal
import tomllib

import h5py
import pytest

TRAIN = ("train", "c.toml", "-o", "run")
SWEEP = ("sweep", "c.toml", "-o", "run")
DIVERGE = ("--set", "train.learning_rate=1e30")


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def small_disk(size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


def keep_raw_in(desk, way, source):
    """Makes a.h5 a volume whose input is really in `source`."""
    datasets = desk.labelled(source)
    if way in ("symbolic", "hard"):
        return (os.symlink if way == "symbolic" else os.link)(desk / source, desk / "a.h5")
    desk.write("a.h5", label=datasets["label"])
    with h5py.File(desk / "a.h5", "r+") as file:
        if way == "external":
            file["raw"] = h5py.ExternalLink(source, "raw")
        else:
            layout = h5py.VirtualLayout(datasets["raw"].shape, "f4")
            layout[...] = h5py.VirtualSource(source, "raw", datasets["raw"].shape)
            file.create_virtual_dataset("raw", layout)


@pytest.mark.parametrize("way", ["symbolic", "hard", "external", "virtual"])
def test_data_is_not_replaced_whatever_leads_to_it(desk, way):
    keep_raw_in(desk, way, "run/model.h5")
    desk.config()
    os.symlink("run", desk / "alias")
    for folder in ("run", "alias", "new/../run/.", desk / "run"):
        for flag in ("--overwrite", "--resume"):
            assert "this command reads it" in desk.refusal("train", "c.toml", "-o", folder, flag)

    desk.train("other")
    assert "run/model.h5" in desk.refusal(
        "evaluate", "other/model.h5", "a.h5", "--csv", "run/model.h5", "--overwrite"
    )
    (desk / "a.h5").unlink()
    keep_raw_in(desk, way, "run/a_predictions.h5")
    assert "also needs" in desk.refusal("predict", "other/model.h5", "a.h5", "-o", "alias", "--overwrite")


def test_labels_beside_validation_data_and_the_starting_model_are_not_replaced(desk):
    desk.labelled("a.h5")
    desk.train()
    assert "train.start_from" in desk.refusal(*TRAIN, "--overwrite", "--set", "train.start_from=run/model.h5")
    desk.labelled("run/checkpoint.h5")
    for key in ("data.target=run/checkpoint.h5:/label", "data.validation=run/checkpoint.h5"):
        assert "run/checkpoint.h5 would be replaced" in desk.refusal(*TRAIN, "--overwrite", "--set", key)


def test_a_way_through_a_missing_folder_does_not_hide_a_run(desk):
    desk.labelled("a.h5")
    desk.train()
    assert "already exists" in desk.refusal("train", "c.toml", "-o", "new/../run")


def test_a_config_in_its_own_run_folder_stays(desk):
    desk.labelled("a.h5")
    text = (desk / desk.config(name="config.toml")).read_text()
    (desk / ".lock").write_text("mine")
    for steps, flags in enumerate(([], ["--overwrite"], ["--resume"]), 1):
        desk.run("train", "config.toml", "-o", ".", *flags, "--set", f"train.steps={steps}")
        assert (desk / "config.toml").read_text() == text
        assert tomllib.loads((desk / "config.resolved.toml").read_text())["train"]["steps"] == steps
    assert (desk / ".lock").read_text() == "mine"
    assert "this command's config" in desk.refusal("train", "config.resolved.toml", "-o", ".", "--overwrite")


def test_a_run_goes_on_from_its_resolved_config(desk):
    desk.labelled("a.h5")
    desk.train()
    names = files_in(desk / "run").keys()
    desk.run("train", "run/config.toml", "-o", "run", "--resume", "--set", "train.steps=5")
    assert desk.json("train", "run/config.toml", "-o", "run", "--resume")["steps"] == 5
    assert files_in(desk / "run").keys() == names


def test_text_never_replaces_a_config_hdf5_or_a_pipe(desk):
    desk.labelled("a.h5")
    desk.labelled("data.json")
    desk.train()
    desk.config(name="c.json")
    os.mkfifo(desk / "pipe")
    for command in (("train", "c.json", "-o", "new"), ("bench", "c.json")):
        assert "that is the config" in desk.refusal(*command, "--trace", "./c.json", "--overwrite")
    predict = ("predict", "run/model.h5", "data.json", "-o", "out", "--overwrite")
    assert "HDF5" in desk.refusal(*predict, "--trace", "data.json")
    evaluate = ("evaluate", "run/model.h5", "a.h5", "--overwrite")
    assert "HDF5" in desk.refusal(*evaluate, "--report", "run/checkpoint.h5")
    assert "a pipe" in desk.refusal(*evaluate, "--csv", "pipe")
    assert "a pipe" in desk.refusal("init", "a.h5", "-o", "pipe", "--overwrite")


def test_a_failed_overwrite_leaves_the_old_run_and_a_finished_one_only_the_new(desk):
    desk.labelled("a.h5")
    desk.train()
    (desk / "run/notes.txt").write_text("mine")
    old = files_in(desk / "run")
    desk.run(*TRAIN, "--overwrite", status=1, preexec_fn=small_disk(500))
    assert files_in(desk / "run") == old
    assert "now in run/failed" in desk.run(*TRAIN, "--overwrite", *DIVERGE, status=1).stderr
    assert old.items() < files_in(desk / "run").items()
    desk.run("evaluate", "run/failed/model.h5", "a.h5")
    before = files_in(desk / "run")
    desk.run(*TRAIN, "--overwrite", "--set", "train.seed=1")
    new = files_in(desk / "run")
    assert new.keys() == before.keys() and new["model.h5"] != old["model.h5"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_overwrite_keeps_both_runs(desk, number):
    desk.labelled("a.h5")
    desk.train()
    old = files_in(desk / "run")
    with desk.start(*TRAIN, "--overwrite", "--set", "train.steps=1e9") as process:
        next(line for line in process.stderr if line.startswith("training:"))
        process.send_signal(number)
        process.communicate()
    assert files_in(desk / "run/previous") == old
    assert (
        "resuming after"
        in desk.run(*TRAIN, "--resume", "--set", "train.steps=1e9", "--set", "train.max_seconds=1e-3").stderr
    )


def swept(desk):
    desk.labelled("a.h5")
    desk.labelled("b.h5")
    config = desk / desk.config({"validation": "b.h5"})
    config.write_text(config.read_text() + "\n[sweep]\nseeds = [0, 1]\n")
    return desk / desk.json(*SWEEP)["ranking"][0]["runs"][0]["folder"]


def test_a_sweep_replaces_only_its_own_files(desk):
    (desk / "run").mkdir()
    folder = swept(desk)
    (folder / "previous").mkdir()
    mine = [folder / "notes.txt", folder / "previous/model.h5", desk / "run/runs/plan.txt"]
    for path in mine:
        path.write_text("mine")
    names, written = files_in(desk / "run").keys(), (folder / "model.h5").stat().st_mtime_ns
    desk.run(*SWEEP, "--overwrite")
    assert files_in(desk / "run").keys() == names and (folder / "model.h5").stat().st_mtime_ns > written
    assert all(path.read_text() == "mine" for path in mine)

    (desk / "runs.csv").write_text("mine")
    desk.run("sweep", "c.toml", "-o", ".", "--overwrite")
    assert (desk / "previous/runs.csv").read_text() == "mine"
    (desk / "c.toml").rename(desk / "ranking.csv")
    assert "the config" in desk.refusal("sweep", "ranking.csv", "-o", ".", "--overwrite")


@pytest.mark.parametrize("size", [500, 12_000])
def test_a_failed_overwrite_leaves_the_old_sweep(desk, size):
    swept(desk)
    old = files_in(desk / "run")
    desk.run(*SWEEP, "--overwrite", status=1, preexec_fn=small_disk(size))
    assert old.items() <= files_in(desk / "run").items()
    assert "2 already finished" in desk.run(*SWEEP).stderr


@pytest.mark.parametrize("name", ["model.h5", "checkpoint.h5", "a_predictions.h5"])
def test_data_that_only_has_an_outputs_name_is_never_replaced(desk, name):
    desk.labelled("a.h5")
    desk.train()
    desk.labelled(f"geology/{name}")
    command = ("predict", "run/model.h5", "a.h5") if name.startswith("a_") else ("train", "c.toml")
    assert "anisogrid did not write it" in desk.refusal(*command, "-o", "geology", "--overwrite")
    (desk / "geology" / name).write_bytes((desk / "a.h5").read_bytes()[:999])
    assert "cannot be opened" in desk.refusal(*command, "-o", "geology", "--overwrite")
