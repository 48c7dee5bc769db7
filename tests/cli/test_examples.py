import shutil
import tomllib
from pathlib import Path

import pytest

CONFIGS = Path(__file__).parents[2] / "configs"


def test_the_anisotropic_model_beats_the_plain_one_on_the_example(desk):
    desk.run("generate", "-o", "rock", "--shape", "24,30,12")
    assert desk.read("rock/test/rock_4.h5", "raw").shape == (4, 24, 30, 12)
    dice = {}
    for name in ("anisotropic", "plain"):
        desk.run("train", f"rock/rock_{name}.toml", "-o", name, "--set=train.steps=90")
        dice[name] = desk.json("evaluate", f"{name}/model.h5", "rock/test")["mean_dice"]
    assert dice["anisotropic"] > dice["plain"] + 0.05


@pytest.mark.parametrize("name", ["segmentation", "regression"])
def test_the_multigrid_examples_run(desk, name):
    desk.run("generate", "-o", "data/example", "--shape", "10,12,8")
    config = shutil.copytree(CONFIGS, desk / "configs") / f"{name}.toml"
    assert desk.json("train", config, "-o", "run", "--set", "train.steps=2")["validation"]["voxels"] == 960


def test_generate_writes_each_config_with_paths_to_the_volumes_beside_it(desk):
    desk.run("generate", "-o", "rock", "--shape", "4,5,6")
    originals = sorted(CONFIGS.glob("*.toml"))
    assert [path.name for path in sorted((desk / "rock").glob("*.toml"))] == [path.name for path in originals]
    for original in originals:
        expected = tomllib.loads(original.read_text())
        text = (desk / "rock" / original.name).read_text()
        for split in expected["data"].keys() & {"train", "validation", "test"}:
            expected["data"][split] = split
        assert tomllib.loads(text) == expected
        assert "data/example" not in text


def test_generate_keeps_an_edited_config_unless_asked(desk):
    config = desk / "regression.toml"
    config.write_text("mine")
    assert "regression.toml" in desk.refusal("generate", "-o", ".", "--shape", "4,5,6")
    desk.run("generate", "-o", ".", "--shape", "4,5,6", "--overwrite")
    assert 'task = "regress"' in config.read_text()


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
