import os
import re
import time
from pathlib import Path

import h5py
import numpy as np
import pytest


def write_chunked(desk, name, chunk, **datasets):
    with h5py.File(desk / name, "w") as file:
        for key, values in datasets.items():
            chunks = tuple(np.minimum((1, 1, *chunk)[-values.ndim :], values.shape))
            file.create_dataset(key, data=values, chunks=chunks, compression="gzip", compression_opts=1)


def peak_kilobytes(process):
    """Waits for the process. Its ru_maxrss would count this one's memory too."""
    peak = 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = int(found[1])
        time.sleep(0.05)
    return peak


def random_model(random, architecture):
    model = {
        "architecture": architecture,
        "boundary": random.choice(["open", "periodic"], 3).tolist(),
        "weights": random.choice(["shared", "axis", "direction"]),
        "self": random.choice(["none", "loop", "root"]),
        "norm": random.choice(["symmetric", "symmetric", "mean", "relation", "none"]),
    }
    if architecture == "gcn":
        layers = int(random.integers(1, 5))
        return model | {"channels": [5] * (layers - 1), "dilation": random.integers(1, 5, layers).tolist()}
    levels = int(random.integers(2, 4))
    coarsening = [random.permutation([2, *random.integers(1, 3, 2)]).tolist() for _ in range(levels - 1)]
    return model | {"channels": [4] * levels, "depth": int(random.integers(1, 3)), "coarsening": coarsening}


def figures(scores):
    """Every number of an evaluation, in order."""
    if isinstance(scores, dict | list):
        parts = scores.values() if isinstance(scores, dict) else scores
        return [number for part in parts for number in figures(part)]
    return [] if isinstance(scores, str) else [np.nan if scores is None else scores]


@pytest.mark.parametrize("architecture", ["gcn", "multigrid"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("ANISOGRID_TILE_CASES", "16"))))
def test_tiled_equals_untiled(desk, architecture, seed):
    random = np.random.default_rng(seed)
    # One axis is far longer than any halo, so that its windows are really cut.
    shape = random.permutation([random.integers(70, 150), random.integers(1, 50), random.integers(1, 8)])
    raw = random.gamma(2, size=(2, *shape)).astype("f4")
    raw[0][random.random(shape) < 0.02 * (seed % 2)] = np.nan
    mask = random.random(shape if seed % 4 else shape[1:]) < 0.9
    head = ["softmax", "linear", "sigmoid"][seed % 3]
    label = {"softmax": np.digitize(raw[1], [1, 4]), "linear": raw[::-1] * 3, "sigmoid": raw > 3}[head]
    write_chunked(desk, "a.h5", random.integers(3, 40, 3), raw=raw, label=label, mask=mask)
    desk.train(
        data={
            "task": "regress" if head == "linear" else "classify",
            "mask": "mask" if random.random() < 0.6 else None,
            "normalize": random.choice(["robust", "volume", "dataset", "percentile", "peak"]),
            "axes": "czyx",
        },
        model=random_model(random, architecture),
        train={"loss": "bce" if head == "sigmoid" else None},
    )
    flips = ["--flip", random.choice(["z", "y", "x", "zx"])] if random.random() < 0.4 else []
    tile = [random.integers(length // 6 + 1, length // 2 + 2) for length in shape]
    whole, tiled = (["--tile", ",".join(map(str, size)), *flips] for size in (shape, tile))
    expected = desk.predict("a.h5", *whole)
    assert np.nanstd(expected) > 1e-3
    np.testing.assert_allclose(desk.predict("a.h5", *tiled), expected, atol=1e-5)
    first, second = (figures(desk.json("evaluate", "run/model.h5", "a.h5", *how)) for how in (whole, tiled))
    np.testing.assert_allclose(second, first, rtol=1e-5, atol=1e-6)


def test_boundaries_are_scored_alike_in_tiles(desk):
    ids = desk.random.integers(0, 40, (3, 4, 5)).repeat(4, 0).repeat(4, 1).repeat(4, 2)
    desk.labelled("a.h5", ids.shape, label=ids, mask=desk.random.random(ids.shape) < 0.9)
    desk.train(data={"target_transform": "boundaries", "mask": "mask"})
    whole, tiled = (
        desk.json("evaluate", "run/model.h5", "a.h5", "--tile", tile) for tile in ("12,16,20", "4,3,8")
    )
    assert tiled == whole


@pytest.mark.parametrize(
    ("data", "architecture"),
    [
        ({}, "multigrid"),
        ({"target_transform": "boundaries", "mask": "mask"}, "multigrid"),
        ({"task": "regress", "target": "field", "mask": "mask"}, "gcn"),
        ({"task": "regress", "target": "raw", "lead": 1, "normalize": "percentile"}, "gcn"),
    ],
)
def test_training_from_files_gives_the_weights_of_training_in_memory(desk, data, architecture):
    for name, shape in (("a.h5", (10, 48, 60, 70)), ("b.h5", (2, 20, 24, 28))):
        raw = desk.random.integers(0, 200, shape, "u1")
        mask = desk.random.random(shape) < 0.9
        write_chunked(desk, name, (16, 16, 32), raw=raw, label=raw // 70, field=np.sqrt(raw), mask=mask)
    config = desk.config(
        data | {"axes": "tzyx", "validation": "b.h5"},
        {"architecture": architecture, "channels": [4, 4]},
        {"steps": 12, "batch": 2, "patch": [12, 16, 16], "validate_every": 4}
        | ({"augment": ["flip_x", "rotate"], "warp_chance": 0.8, "warp_until": 0.5} if not data else {}),
    )
    assert "streamed" not in desk.run("train", config, "-o", "held").stderr
    assert "streamed from their files" in desk.run("train", config, "-o", "read", "--memory", "11M").stderr
    for name in ("model.h5", "metrics.csv"):
        assert (desk / "read" / name).read_bytes() == (desk / "held" / name).read_bytes()


@pytest.mark.skipif("ANISOGRID_SANITIZED" in os.environ, reason="too slow, and sanitizers take memory")
def test_a_volume_of_more_than_2_to_the_31_voxels_in_little_memory(desk):
    corner = desk.random.integers(0, 2, (4, 32, 32), "u1")
    desk.write("a.h5", raw=corner * 200, label=corner)
    desk.train(data={"normalize": "none"}, model={"channels": []}, train={"steps": 0})
    with h5py.File(desk / "run/model.h5", "r+") as model:
        model["layers/0/weight"][...] = [[[0, 0]]] * 3 + [[[0, 1]]]
        model["layers/0/bias"][...] = [100, 0]
    with h5py.File(desk / "large.h5", "w") as file:
        raw = file.create_dataset("raw", (2052, 1024, 1024), "u1", chunks=(4, 256, 256))
        raw[-4:, -32:, -32:] = corner * 200
    words = ("predict", "run/model.h5", "large.h5", "-o", "out", "--labels-only", "--memory", "200M")
    process = desk.start(*words, stdout=None, stderr=None)
    assert 0 < peak_kilobytes(process) < 1.2 * 200 * 1024
    assert process.returncode == 0
    with h5py.File(desk / "out/large_predictions.h5") as file:
        np.testing.assert_array_equal(file["labels"][-4:, -32:, -32:], corner)
        assert file["labels"][-4:].sum() == corner.sum()
        assert not file["labels"][:4].any()
