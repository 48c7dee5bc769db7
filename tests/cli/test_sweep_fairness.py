"""A sweep ranks only runs on today's data, all scored alike."""

import os
import signal

import h5py
import numpy as np
import pytest


def config(desk, sweep, data=None, train=None, model=None):
    path = desk / desk.config({"train": "set", "validation_fraction": 0.3} | (data or {}), model, train)
    path.write_text(f"{path.read_text()}\n[sweep]\n{sweep}\n")


def scores(desk, folder):
    return [
        run["score"] for row in desk.json("sweep", "c.toml", "-o", folder)["ranking"] for run in row["runs"]
    ]


def write_set(desk, labels=(0, 1, 2)):
    for name in "abcd":
        plain = desk.labelled(f"set/{name}.h5", labels=labels)
        desk.write(f"beside/{name}.h5", **plain, mask=desk.random.random((5, 6, 7)) < 0.8)


@pytest.mark.parametrize(("key", "dataset"), [("input", "raw"), ("target", "label"), ("mask", "mask")])
def test_runs_are_done_again_when_values_change_and_only_then(desk, key, dataset):
    write_set(desk)
    config(desk, "seeds = [0, 1]", {key: f"../beside/{{stem}}.h5:/{dataset}"})
    first = scores(desk, "s")

    def mirror():
        """Leaves each file's size and time as they were."""
        for path in (desk / "beside").iterdir():
            before = path.stat()
            with h5py.File(path, "r+") as file:
                file[dataset][...] = file[dataset][()][..., ::-1]
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    mirror()
    assert scores(desk, "s") == scores(desk, "fresh") != first
    mirror()
    (desk / "set/a.h5").touch()
    assert "2 already finished" in desk.run("sweep", "c.toml", "-o", "s").stderr
    assert scores(desk, "s") == first


def test_runs_are_done_again_when_their_starting_model_changes(desk):
    write_set(desk)
    base = {"train": "set"}
    desk.train("base", data=base)
    config(desk, "seeds = [0]", train={"start_from": "base/model.h5"})
    first = scores(desk, "s")
    desk.run("train", "base/config.toml", "-o", "other", "--set", "train.steps=60")
    (desk / "other/model.h5").replace(desk / "base/model.h5")
    assert scores(desk, "s") == scores(desk, "fresh") != first


def test_nothing_is_ranked_if_the_data_changes_during_the_sweep(desk):
    write_set(desk)
    config(desk, "train.steps = [1, 400, 2]", train={"validate_every": 1})
    # A line a step fills the small pipe, so the second run cannot end before the labels change.
    with desk.start("sweep", "c.toml", "-o", "s", pipesize=4096) as process:
        next(line for line in process.stderr if line.startswith("step 5:"))
        process.send_signal(signal.SIGSTOP)
        desk.labelled("new.h5")
        (desk / "new.h5").replace(desk / "set/b.h5")
        process.send_signal(signal.SIGCONT)
        message = process.communicate()[1]
    assert process.returncode == 2 and "nothing is ranked: set/b.h5" in message
    assert not (desk / "s/ranking.csv").exists()
    assert "0 already finished" in desk.run("sweep", "c.toml", "-o", "s").stderr


@pytest.mark.parametrize(
    ("sweep", "data", "cause"),
    [
        ("data.validation_fraction = [0.25, 0.5]", {}, "on different data"),
        ("data.validation = ['beside/a.h5', 'beside/b.h5']", {}, "on different data"),
        ("data.train = ['set', 'set/[bcd].h5']\nfolds = 2", {}, "on different data"),
        (
            "model.boundary = ['open', ['open', 'open', 'periodic']]",
            {"train": "set/a.h5"},
            "on different data",
        ),
        ("data.mask = ['', 'mask']", {"train": "beside"}, "different voxels"),
        ("data.ignore_label = [1, 2]", {}, "different voxels"),
        ("data.input = ['raw', 'gaps']", {"train": "gaps.h5"}, "different voxels"),
        ("data.target_transform = ['foreground', 'boundaries']", {}, "different targets"),
        ("data.background = [0, 1]", {}, "different classes"),
    ],
)
def test_settings_that_would_be_scored_differently_are_refused(desk, sweep, data, cause):
    write_set(desk)
    desk.labelled("gaps.h5", gaps=np.where(desk.random.random((5, 6, 7)) < 0.5, np.nan, 1))
    config(desk, f"{sweep}\ntrain.clip = [1, 2]", data)
    message = desk.refusal("sweep", "c.toml", "-o", "s")
    assert cause in message and sweep.split()[0] in message and "train.clip" not in message


@pytest.mark.parametrize(
    ("sweep", "data"),
    [
        ("data.train = ['set', 'set/a.h5']", {"validation": "beside/a.h5"}),
        ("data.validation_fraction = [0.2, 0.3]", {}),
        ("data.input = ['raw', ['raw', '../beside/{stem}.h5:/mask']]", {}),
        ("data.normalize = ['volume', 'dataset']", {}),
        ("model.boundary = ['open', 'periodic']", {"train": "set/a.h5"}),
        ("train.loss = ['dice', 'bce']", {}),
        ("train.seed = [1, 2]", {}),
    ],
)
def test_settings_that_are_scored_alike_are_ranked(desk, sweep, data):
    write_set(desk, labels=(0, 255))
    config(desk, sweep, data)
    assert len(scores(desk, "s")) == 2
