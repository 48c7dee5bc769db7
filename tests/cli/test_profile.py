import json
import os
import tomllib

import numpy as np
import pytest


def kernels_of(plan, name):
    return [row for row in plan["kernels"] if row["kernel"] == name]


def test_explain_counts_a_step_as_by_hand(desk):
    config = desk.config(model={"channels": [16], "self": "none", "norm": "none", "dilation": [1, 3]})
    plan = desk.json("explain", config, "--inputs", 4, "--outputs", 2, "--shape", "10,20,30")
    voxels = 6000
    first, second = kernels_of(plan, "forward")
    assert (first["channels"], first["shape"], second["channels"]) == ("4>16", [10, 20, 30], "16>2")
    assert first["flops"] == voxels * 2 * (6 * 4 + 3 * 4 * 16)
    assert first["bytes"] == voxels * (4 * 4 + 2 + 16 * 4)
    assert [row["order"] for row in kernels_of(plan, "backward")] == [
        "gather the gradient, both gradients",
        "gather the input, weight gradient",
    ]
    assert plan["flops"] == sum(row["flops"] for row in plan["kernels"])
    assert plan["reach"] == [4, 4, 4]
    assert 1 < plan["memory_bytes"] / (voxels * 4 * (4 + 16 + 2 + 1)) < 1.3


def test_explain_counts_nothing_along_an_axis_of_length_one(desk):
    config = desk.config(model={"channels": [16], "self": "none", "norm": "none"})
    plan = desk.json("explain", config, "--inputs", 4, "--outputs", 2, "--shape", "1,20,30")
    assert kernels_of(plan, "forward")[0]["flops"] == 600 * 2 * (4 * 4 + 2 * 4 * 16)
    assert kernels_of(plan, "backward")[0]["flops"] == 600 * 2 * (4 * 2 + 2 * 2 * 2 * 16)


def test_the_reach_of_a_model_is_how_far_a_change_spreads(desk):
    raw = desk.labelled("a.h5", (1, 1, 200))["raw"]
    model = {"architecture": "multigrid", "channels": [16, 32, 64], "activation": "tanh"}
    desk.run("train", desk.default_config({"normalize": "dataset"}, model), "-o", "run")
    plan = desk.json("explain", "run/model.h5")
    assert [len(kernels_of(plan, name)) for name in ("restrict", "prolong", "backward")] == [2, 2, 0]
    assert kernels_of(desk.json("explain", "c.toml"), "loss")[0]["shape"] == [1, 1, 200]
    before = desk.predict("a.h5")
    raw[..., 100:104] += 50
    desk.write("a.h5", raw=raw)
    changed = np.flatnonzero((desk.predict("a.h5") != before).any(axis=(0, 1, 2)))
    assert plan["reach"][2] - 4 < 100 - changed[0] <= plan["reach"][2]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_profiles_add_up_and_change_nothing(desk, device):
    if device == "cuda":
        desk.program = os.environ.get("ANISOGRID_STANDIN") or pytest.skip("needs the stand-in")
    desk.labelled("a.h5")
    config = desk.config(train={"steps": 9})
    desk.run("train", config, "-o", "plain", "--device", device)
    options = ("--device", device, "--profile", "--trace", "trace.json", "--overwrite")
    trained = desk.json("train", config, "-o", "run", *options)["profile"]
    assert (desk / "run/model.h5").read_bytes() == (desk / "plain/model.h5").read_bytes()
    predicted = desk.json("predict", "run/model.h5", "a.h5", "-o", "out", "--tile", "5,6,2", *options)[
        "profile"
    ]
    for profile, kernel, calls in ((trained, "update", 9), (predicted, "forward 2>6", 4)):
        rows = profile["rows"]
        assert sum(row["seconds"] for row in rows) == pytest.approx(profile["wall_seconds"])
        assert {row["phase"] for row in rows if row["seconds"] > 0} >= {
            "planning",
            "reading",
            "computing",
            "writing",
        }
        assert [row["calls"] for row in rows if row["kernel"] == kernel] == [calls]
        assert min(profile["roof_gflops"], profile["roof_gb_per_second"]) > 0
    events = json.loads((desk / "trace.json").read_text())["traceEvents"]
    assert sum(event["name"] == "decode" for event in events) == 4
    assert "trace.json already exists" in desk.refusal("train", config, "-o", "new", "--trace", "trace.json")


@pytest.mark.parametrize("trace", ["run/model.h5", "a.h5", "c.toml", "folder.json", "a.h5/in/trace.json"])
def test_a_trace_that_has_no_place_is_refused_before_the_work(desk, trace):
    desk.labelled("a.h5")
    (desk / "folder.json").mkdir()
    words = ("train", desk.config(), "-o", "run", "--overwrite", "--trace", trace)
    assert f"--trace {trace}" in desk.refusal(*words)


def test_bench_tells_planning_and_the_first_call_from_the_rest(desk):
    result = desk.json("bench", desk.config(), "--shape", "8,8,8", "--seconds", 0.01)
    assert min(result[key] for key in ("planning_ms", "step_first_ms", "forward_first_ms")) > 0
    for name in ("forward", "step"):
        assert result[f"{name}_least_ms"] <= result[f"{name}_ms"] <= result[f"{name}_most_ms"]
        assert result[f"{name}_least_ms"] < result[f"{name}_mean_ms"] < result[f"{name}_most_ms"]
    assert result["voxels"] == 512
    assert not {"roof_gflops", "profile"} & result.keys()


def test_bench_masks_a_fifth_and_measures_the_roofs(desk):
    result = desk.json("bench", desk.config(), "--shape", "20,20,25", "--seconds", 0, "--masked", "--roofs")
    assert result["voxels"] == pytest.approx(8000, abs=160)  # four deviations
    assert min(result["roof_gflops"], result["roof_gb_per_second"]) > 0


def test_bench_profiles_and_traces_every_call(desk):
    words = ("bench", desk.config(), "--shape", "8,8,8", "--seconds", 0, "--trace", "new/trace.json")
    result = desk.json(*words, "--profile")
    rows = {row["kernel"] or row["phase"]: row for row in result["profile"]["rows"]}
    steps, passes = (result[f"{name}_runs"] + 2 for name in ("step", "forward"))  # with the two warm-ups
    assert (rows["update"]["calls"], rows["forward 4>6"]["calls"]) == (steps, steps + passes)
    assert rows["planning"]["seconds"] > 0

    trace = desk / "new/trace.json"
    trace.write_text("mine")
    assert "already exists" in desk.refusal(*words)
    assert "profile" not in desk.json(*words, "--overwrite")
    assert sum(event["name"] == "update" for event in json.loads(trace.read_text())["traceEvents"]) == steps


def test_the_version_lists_back_ends_and_libraries(desk):
    lines = desk.run("--version").stdout.splitlines()
    assert [line.split(":")[0] for line in lines[1:]] == ["cpu", "cuda", "mpi", "libraries"]
    assert "HDF5" in lines[-1]


def test_tuning_prints_lines_that_pin_the_winners(desk):
    desk.labelled("a.h5", (9, 10, 11))
    config = desk.config(model={"channels": [40]})
    result = desk.json(
        "bench", config, "--shape", "40,48,48", "--inputs", 2, "--outputs", 3, "--seconds", 0.001, "--tune"
    )
    pinned = tomllib.loads(result["config"])["tune"]
    for key in ("order", "tile"):
        tried = [row for row in result["candidates"] if row["key"] == f"tune.{key}"]
        assert len(tried) > 1
        assert pinned[key] == min(tried, key=lambda row: row["ms"])["value"]
    (desk / config).write_text((desk / config).read_text() + "\n" + result["config"])
    desk.run("train", config, "-o", "run")
    orders = [("--set", f"tune.order={order}") for order in ("gather", "multiply")]
    assert [len(kernels_of(desk.json("explain", "run/model.h5", *order), "forward")) for order in orders] == [
        2,
        3,
    ]
    np.testing.assert_allclose(*(desk.predict("a.h5", *order) for order in orders), atol=1e-6)
