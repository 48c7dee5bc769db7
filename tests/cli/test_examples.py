import shutil
from pathlib import Path

import pytest

CONFIGS = Path(__file__).parents[2] / "configs"


def test_the_anisotropic_model_beats_the_plain_one_on_the_example(desk):
    desk.run("generate", "-o", "rock", "--shape", "24,30,12")
    assert desk.read("rock/test/rock_4.h5", "raw").shape == (4, 24, 30, 12)
    dice = {}
    for name in ("anisotropic", "plain"):
        settings = ["data.train=rock/train", "data.validation=rock/validation", "train.steps=90"]
        desk.run("train", CONFIGS / f"rock_{name}.toml", "-o", name, *(f"--set={s}" for s in settings))
        dice[name] = desk.json("evaluate", f"{name}/model.h5", "rock/test")["mean_dice"]
    assert dice["anisotropic"] > dice["plain"] + 0.05


@pytest.mark.parametrize("name", ["segmentation", "regression"])
def test_the_multigrid_examples_run(desk, name):
    desk.run("generate", "-o", "data/example", "--shape", "10,12,8")
    config = shutil.copytree(CONFIGS, desk / "configs") / f"{name}.toml"
    assert desk.json("train", config, "-o", "run", "--set", "train.steps=2")["validation"]["voxels"] == 960


def test_bench_needs_no_data(desk):
    (desk / "c.toml").write_text("")
    model = ["--set", "model.architecture=gcn", "--set", "model.channels=[5,7]"]
    result = desk.json(
        "bench", "c.toml", "--shape", "4,5,6", "--inputs", 3, "--outputs", 2, "--seconds", 0, *model
    )
    assert result["model"].startswith("gcn 3-5-7-2")
    assert result["forward_ms"] > 0 and result["step_ms"] > 0


def test_selftest_reports_each_device(desk):
    *devices, gpu = desk.json("selftest", "--rounds", 1)["devices"]
    assert gpu["device"] == "cuda" and gpu["skipped"] and gpu["passed"] == 0
    assert devices
    assert all(device["passed"] > 36 and not device["failures"] for device in devices)
