"""The flow example, and the commands of docs/forecasting.md as they stand there."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

PAGE = (Path(__file__).parents[2] / "docs/forecasting.md").read_text()
SHORTER = {
    "generate": ["--shape=22,16,16"],
    "train": [
        "--set=model.architecture=multigrid",
        "--set=model.channels=[16,16]",
        "--set=train.steps=200",
        "--set=train.batch=4",
    ],
}


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_from_the_flow_to_a_rollout_in_xarray(desk, monkeypatch):
    commands = [shlex.split(line)[1:] for line in PAGE.splitlines() if line.startswith("    anisogrid ")]
    assert [words[0] for words in commands] == ["generate", "init", "train", "evaluate", "predict"]
    for words in commands:
        desk.run(*words, *SHORTER.get(words[0], []))
    assert (desk / "flow/forecast.toml").read_text().endswith(block("toml"))
    found = tomllib.loads((desk / "found.toml").read_text())["data"]
    for key in ("input", "lead", "scalars"):
        assert found[key] == tomllib.loads(block("toml"))["data"][key]
    assert "Error against lead" in (desk / "rollout.html").read_text()

    monkeypatch.chdir(desk.folder)
    names = {}
    exec(block("python"), names)
    truth = names["truth"].values
    persistence = np.sqrt(np.mean((truth[1:21] - truth[0]) ** 2, axis=(1, 2)))
    assert names["rmse"].dims == ("lead",)
    assert np.all(names["rmse"].values[:3] < 0.7 * persistence[:3])


def test_the_flow_has_no_divergence_and_keeps_its_dye(desk):
    desk.run("generate", "--example", "flow", "-o", "flow", "--shape", "9,12,20")
    assert [path.name for path in (desk / "flow").glob("*.toml")] == ["forecast.toml"]
    for index in range(20):
        dye, u, v = (desk.read(f"flow/train/flow_{index}.h5", name) for name in ("tracer", "u", "v"))
        assert (
            dye.shape == (9, 12, 20) and dye[0].min() - 1e-6 <= dye.min() < dye.max() <= dye[0].max() + 1e-6
        )
        assert_allclose(dye.mean((1, 2)), dye[0].mean(), rtol=1e-5)
        assert np.all(np.diff(dye.std((1, 2))) < 0)
        # Around each corner, from the four cells that share it.
        along_x, along_y = np.roll(u, -1, 1) - u, np.roll(v, -1, 0) - v
        assert_allclose(along_x + np.roll(along_x, -1, 0), -along_y - np.roll(along_y, -1, 1), atol=1e-5)
    assert "rock or flow" in desk.refusal("generate", "--example", "smoke", "-o", "other")
