"""How `train` holds its volumes, and what it leaves out of those with a mask."""

import h5py
import numpy as np
import pytest


def ball(shape, centre, radius):
    return sum((axis - at) ** 2 for axis, at in zip(np.indices(shape), centre, strict=True)) < radius**2


def write_stored_as(desk, name, kind, shape):
    """Values that do not compress, and that float32 would take more room for than the file does."""
    numbers = desk.random.integers(-30_000, 30_000, (2, *shape))
    with h5py.File(desk / name, "w") as file:
        for key, values in (("raw", numbers), ("label", numbers[0])):
            file[key] = (values / 1000).astype("f2") if kind == "float16" else values.astype("i2")
            if kind == "packed":
                file[key].attrs.update(scale_factor=1e-3, add_offset=1e6, _FillValue=np.int16(17))


@pytest.mark.parametrize("kind", ["int16", "float16", "packed"])
def test_volumes_are_held_in_the_memory_that_their_stored_type_takes(desk, kind):
    for i in range(24):
        write_stored_as(desk, f"{i}.h5", kind, (64, 64, 64))  # 38 MB in all, and 76 MB as float32
    config = desk.config({"task": "regress", "train": "*.h5"}, train={"patch": 8, "steps": 30})
    assert "streamed" not in desk.run("train", config, "-o", "held", "--memory", "76M", "--threads", 2).stderr
    assert "streamed from their files" in desk.run("train", config, "-o", "read", "--memory", "32M").stderr
    assert (desk / "read/model.h5").read_bytes() == (desk / "held/model.h5").read_bytes()


def test_only_what_lies_within_the_mask_is_read_and_held(desk):
    shape = (128, 256, 256)
    with h5py.File(desk / "a.h5", "w") as file:
        file["mask"] = ball(shape, (40, 100, 90), 25)
        for key in ("raw", "label"):
            dataset = file.create_dataset(key, shape, "f4", chunks=(32, 64, 64), compression=1)
            dataset[:96, 64:128, 64:128] = desk.random.normal(size=(96, 64, 64))
            dataset.id.write_direct_chunk((96, 0, 0), b"not gzip")
    config = desk.config({"task": "regress", "mask": "mask"}, train={"patch": 8})
    assert "streamed" not in desk.run("train", config, "-o", "run", "--memory", "32M", "--threads", 2).stderr
    assert "does not decompress" in desk.refusal("train", desk.config({"task": "regress"}), "-o", "whole")


@pytest.mark.parametrize("seed", range(8))
def test_validation_within_the_mask_scores_as_evaluate_does_on_the_whole(desk, seed):
    random = np.random.default_rng(seed)
    shape = random.integers(20, 45, 3)
    raw = random.normal(size=shape).astype("f4")
    mask = ball(shape, random.integers(0, shape), random.integers(2, 12))
    desk.write("a.h5", raw=raw, label=np.roll(raw, 1, 0) + raw, mask=mask)
    model = {
        "boundary": random.choice(["open", "open", "periodic"], 3).tolist(),
        "norm": random.choice(["symmetric", "mean", "relation", "none"]),
    }
    model |= {"architecture": "multigrid", "channels": [4] * 4} if seed % 4 else {"dilation": [5, 2]}
    data = {"task": "regress", "mask": "mask", "validation": "a.h5"}
    validated = desk.train(data=data, model=model, train={"precision": "fp32"})["validation"]
    evaluated = desk.json("evaluate", "run/model.h5", "a.h5")
    assert validated["rmse"] == pytest.approx(evaluated["rmse"], rel=1e-5)
