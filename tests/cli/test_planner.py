"""What the planner promises. No test depends on the widths or the patch that its rules come to."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest
from planned_scans import (
    SHAPE,
    balls,
    choices,
    layers_of,
    planned,
    resolved,
    scattered,
    write_scan,
)

FORMAT_1 = Path(__file__).parent / "format1"
NETWORK = ("channels", "depth", "stage", "stem", "coarsening", "taps")


def network_of(config):
    return {key: config["model"].get(key) for key in NETWORK}


def bits(desk, run):
    return [array.tobytes() for layer in layers_of(desk / run / "model.h5") for array in layer]


def plan_lines(text):
    return re.findall(r"plan: ((?:model|train)\.\w+) = (.+?): (.+)", text)


def test_train_and_explain_print_each_choice_with_a_reason(desk):
    config = balls(desk)
    listed = [tuple(choice.values()) for choice in desk.json("explain", config)["choices"]]
    assert plan_lines(desk.run("explain", config).stdout) == listed
    assert plan_lines(desk.run("train", config, "-o", "run").stderr) == listed
    assert all(len(reason.split()) >= 3 for _, _, reason in listed)
    chosen = choices(desk, config)
    assert chosen.keys() >= {
        *(f"model.{key}" for key in ("spacing", "channels", "depth", "stage", "stem", "coarsening")),
        *(f"train.{key}" for key in ("patch", "batch", "loss", "learning_rate", "augment", "precision")),
    }
    written = resolved(desk)
    for key, value in chosen.items():
        section, name = key.split(".")
        assert written[section][name] == value, key


@pytest.mark.parametrize(
    "given",
    [
        {
            "model.channels": [5, 7],
            "model.architecture": "multigrid",
            "train.batch": 3,
            "train.loss": "focal",
        },
        {"model.depth": 3, "model.stem": [1, 2, 1], "train.precision": "bf16"},
        {"model.coarsening": [[1, 2, 1]], "train.augment": ["blur"], "train.learning_rate": 0.00123},
        {"model.taps": ["x", "zy"], "model.stage": "plain", "train.dice_prior": [7, 9]},
        {"model.stage": "residual", "train.patch": [9, 11, 13], "train.foreground": 0.11},
    ],
    ids=lambda given: next(iter(given)),
)
def test_a_key_that_the_user_sets_wins(desk, given):
    settings = [f"--set={key}={json.dumps(value)}" for key, value in given.items()]
    said = desk.run("train", balls(desk, train={"steps": 1}), "-o", "run", *settings).stderr
    chosen = {key for key, _, _ in plan_lines(said)}
    assert chosen and not chosen & given.keys()
    written = resolved(desk)
    assert {key: written[key.split(".")[0]][key.split(".")[1]] for key in given} == given


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_the_resolved_config_repeats_the_run(desk, task):
    desk.run("train", balls(desk, data={"task": task}), "-o", "run")
    assert not plan_lines(desk.run("train", "run/config.toml", "-o", "again").stderr)
    assert resolved(desk, "again") == resolved(desk)
    assert bits(desk, "again") == bits(desk, "run")


def test_with_steps_the_plan_follows_neither_threads_nor_memory(desk):
    config = balls(desk)
    desk.run("train", config, "-o", "run", "--threads", 1)
    for options in (("--threads", 3), ("--memory", "200M")):
        desk.run("train", config, "-o", "other", "--overwrite", *options)
        assert resolved(desk, "other") == resolved(desk)
        assert bits(desk, "other") == bits(desk, "run")


def test_without_a_budget_it_picks_one_and_says_how_long_that_takes(desk):
    config = balls(desk, train={"steps": None})
    steps = next(c for c in desk.json("explain", config)["choices"] if c["key"] == "train.steps")
    assert int(steps["value"]) > 0 and re.search(r"about [1-9]\d* s", steps["reason"])
    assert "train.steps" not in choices(desk, config, "--set", "train.max_seconds=5")


def test_a_resumed_run_keeps_its_plan_when_its_time_changes(desk):
    config = balls(desk, train={"steps": None, "max_seconds": 0.3})
    desk.run("train", config, "-o", "run")
    before = resolved(desk)
    longer = ("--set", "train.max_seconds=100000")
    assert choices(desk, config, *longer)["model.channels"] != before["model"]["channels"]
    process = desk.start("train", config, "-o", "run", "--resume", *longer)
    said = next((line for line in process.stderr if "resuming after step" in line), None)
    process.terminate()
    rest = process.communicate(timeout=60)[1]
    assert said, rest
    before["train"]["max_seconds"] = 100000
    assert resolved(desk) == before


def test_start_from_takes_the_network_of_its_model(desk):
    config = balls(desk)
    odd = ["--set=model.channels=[5,7]", "--set=model.depth=3", "--set=model.stem=[1,2,1]"]
    desk.run("train", config, "-o", "first", "--set=model.architecture=multigrid", *odd)
    desk.run("train", config, "-o", "run", "--set=train.start_from=first/model.h5", "--set=train.steps=0")
    assert network_of(resolved(desk)) == network_of(resolved(desk, "first"))
    assert bits(desk, "run") == bits(desk, "first")


def test_the_runs_of_a_sweep_are_planned_as_train_plans_them(desk):
    write_scan(desk, "b.h5", scattered(desk))
    config = balls(desk, data={"validation": "b.h5"})
    with (desk / config).open("a") as file:
        file.write("\n[sweep]\ntrain.weight_decay = [0.0, 0.2]\n")
    ranking = desk.json("sweep", config, "-o", "s")["ranking"]
    assert len(ranking) == 2
    for row in ranking:
        decay = f"--set=train.weight_decay={row['values']['train.weight_decay']}"
        assert plan_lines(desk.run("train", config, "-o", "run", "--overwrite", decay).stderr)
        folder = row["runs"][0]["folder"]
        assert all(resolved(desk, folder)[part] == resolved(desk)[part] for part in ("model", "train"))
        assert bits(desk, folder) == bits(desk, "run")


@pytest.mark.parametrize("name", ["multigrid_classify", "multigrid_regress", "gcn_classify"])
@pytest.mark.parametrize("are_large", [False, True])
def test_a_resolved_config_of_the_first_release_builds_its_network(desk, name, are_large):
    """Large, smooth volumes with thick slices are those that the planner would build another network for."""
    stored = FORMAT_1 / f"{name}.h5"
    text = desk.read(stored, "config")[0].decode()
    data = tomllib.loads(text)["data"]
    for volume in ("a.h5", "b.h5"):
        shutil.copy(FORMAT_1 / volume, desk.folder)
        with h5py.File(desk / volume, "r+") as file:
            for key in list(file) if are_large else []:
                values = file.pop(key)[()]
                file[key] = values.repeat(4, -3).repeat(8, -2).repeat(8, -1)
                file[key].attrs["element_size_um"] = [6, 1, 1]
    (desk / "c.toml").write_text(text)
    files = ["--set=data.train=a.h5", *["--set=data.validation=b.h5"] * bool(data.get("validation"))]
    desk.run("train", "c.toml", "-o", "run", *files)
    built, old = desk.json("explain", "run/model.h5"), desk.json("explain", stored)
    assert (built["model"], built["nodes"]) == (old["model"], old["nodes"])
    shapes = [[weight.shape for weight, _ in layers_of(path)] for path in (desk / "run/model.h5", stored)]
    assert shapes[0] == shapes[1]


def test_many_tiny_volumes_do_not_shrink_the_patch_of_the_large_ones(desk):
    for i, length in enumerate([8, 8, 8, 64, 64]):
        write_scan(desk, f"scans/{i}.h5", scattered(desk, (length,) * 3))
    assert min(choices(desk, planned(desk))["train.patch"]) >= 24


def test_a_target_that_is_mostly_zero_is_fitted_by_its_mean(desk):
    def loss(floor):
        for i in range(2):
            z, y, x = np.indices(SHAPE) / 5 + i
            target = np.maximum(np.sin(z) + np.sin(y) + np.sin(x), floor)
            desk.write(f"scans/{i}.h5", raw=desk.random.normal(size=SHAPE), label=target)
        return choices(desk, planned(desk, {"task": "regress"}))["train.loss"]

    assert (loss(-np.inf), loss(0)) == ("mae", "mse")


def test_fine_tuning_keeps_the_spacing_that_its_model_works_at(desk):
    config = balls(desk)
    desk.run("train", config, "-o", "first", "--set=model.spacing=2")
    desk.run("train", config, "-o", "run", f"--set=train.start_from={desk / 'first/model.h5'}")
    assert resolved(desk)["model"]["spacing"] == [2, 2, 2]


def test_patches_stay_within_the_box_of_the_mask(desk):
    """A patch of the box's size is then the box, wherever its centre is drawn."""
    label = scattered(desk, (16, 16, 16), count=4)
    write_scan(desk, "box.h5", label, mask=np.ones(label.shape, "u1"))
    padded = {key: np.pad(desk.read("box.h5", key), 16) for key in ("raw", "label", "mask")}
    desk.write("padded.h5", **padded)
    for name in ("box", "padded"):
        config = planned(
            desk,
            {"train": f"{name}.h5", "mask": "mask", "normalize": "none"},
            train={"steps": 6, "patch": [16, 16, 16], "augment": [], "loss": "cross_entropy"},
        )
        desk.run("train", config, "-o", name)
    assert network_of(resolved(desk, "padded")) == network_of(resolved(desk, "box"))
    np.testing.assert_allclose(desk.metrics("padded")["loss"], desk.metrics("box")["loss"], rtol=1e-5)
