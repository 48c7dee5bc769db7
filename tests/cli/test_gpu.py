"""The program on a GPU, played by the host stand-in."""

import os

import numpy as np
import pytest

STANDIN = os.environ.get("ANISOGRID_STANDIN")
pytestmark = pytest.mark.skipif(not STANDIN, reason="ANISOGRID_STANDIN names no program")


@pytest.fixture
def gpu(desk, monkeypatch):
    """Switches the desk to the stand-in, with the given settings."""

    def switch(**settings):
        desk.program = STANDIN
        for name, value in settings.items():
            monkeypatch.setenv(f"ANISOGRID_STANDIN_{name.upper()}", str(value))

    return switch


def test_auto_takes_the_gpu_and_models_move_both_ways(desk, gpu):
    desk.labelled("a.h5", mask=desk.random.random((5, 6, 7)) < 0.8)
    config = desk.config(
        {"mask": "mask", "validation": "a.h5"}, {"dropout": 0.1}, {"optimizer": "sgd", "batch": 2}
    )
    gpu()
    assert "device: cuda:0 (host stand-in, 1 SM), fp32" in desk.run("train", config, "-o", "gpu").stderr
    assert "device: cpu" in desk.run("train", config, "-o", "cpu", "--device", "cpu").stderr
    np.testing.assert_allclose(desk.metrics("gpu")["loss"], desk.metrics("cpu")["loss"], rtol=1e-5)
    crossed = desk.predict("a.h5", "--device", "cpu", run="gpu"), desk.predict("a.h5", run="cpu")
    np.testing.assert_allclose(*crossed, atol=1e-5)


def test_bf16_is_close_to_fp32_and_falls_back_where_there_is_none(desk, gpu):
    desk.labelled("a.h5")
    gpu()
    desk.train(train={"precision": "bf16"})
    difference = abs(
        desk.predict("a.h5") - desk.predict("a.h5", "--device", "cpu", "--set", "train.precision=fp32")
    ).max()
    assert 1e-5 < difference < 2e-2
    gpu(major=7)
    assert "fp32, since it has no bf16" in desk.run("evaluate", "run/model.h5", "a.h5").stderr


@pytest.mark.parametrize("order", ["forward", "reverse"])
def test_data_that_does_not_fit_is_streamed_with_the_same_result(desk, gpu, order):
    desk.labelled("a.h5", (30, 60, 60), mask=desk.random.random((30, 60, 60)) < 0.8)
    config = desk.config({"mask": "mask"}, train={"patch": [4, 5, 6], "steps": 6})
    gpu(order=order)
    assert "streamed" not in desk.run("train", config, "-o", "resident").stderr
    gpu(memory=2_000_000)
    assert "streamed" in desk.run("train", config, "-o", "streamed").stderr
    assert (desk / "streamed/model.h5").read_bytes() == (desk / "resident/model.h5").read_bytes()


def test_a_small_gpu_predicts_in_tiles_and_names_what_training_needs(desk, gpu):
    desk.labelled("a.h5", (12, 24, 24))
    desk.train(model={"channels": [16], "boundary": "periodic"}, train={"steps": 0})
    expected = desk.predict("a.h5")
    gpu(memory=1_000_000)
    np.testing.assert_allclose(desk.predict("a.h5"), expected, atol=1e-5)
    message = desk.refusal("train", "c.toml", "-o", "again")
    assert "kB of memory" in message and "train.patch" in message


def test_a_gpu_that_disagrees_with_the_cpu_is_an_error(desk, gpu):
    desk.labelled("a.h5")
    gpu(faulty=1)
    assert (
        "does not compute what the CPU does" in desk.run("train", desk.config(), "-o", "run", status=1).stderr
    )
    assert not (desk / "run").exists()
    assert "has 1 GPU" in desk.refusal("train", "c.toml", "-o", "run", "--device", "cuda:1")


def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_an_error(desk):
    desk.labelled("a.h5")
    assert "device: cpu" in desk.run("train", desk.config(), "-o", "run").stderr
    assert "--device cuda: " in desk.refusal("evaluate", "run/model.h5", "a.h5", "--device", "cuda")


def test_the_default_recipe_with_warps_matches_the_cpu(desk, gpu):
    desk.labelled("a.h5", (9, 10, 11))
    train = {
        "patch": [6, 8, 8],
        "steps": 8,
        "optimizer": "sgd",
        "augment": ["turn", "rotate", "elastic", "gamma", "noise", "blur"],
    }
    config = desk.config(model={"architecture": "multigrid", "channels": [4, 8], "depth": 1}, train=train)
    gpu()
    for device in ("cpu", "cuda"):
        desk.run("train", config, "-o", device, "--device", device)
    np.testing.assert_allclose(desk.metrics("cuda")["loss"], desk.metrics("cpu")["loss"], rtol=1e-4)


def test_auto_says_that_the_driver_is_too_old_and_nothing_where_there_is_none(desk, gpu):
    desk.labelled("a.h5")
    gpu(driver=11080)
    notes = desk.run("train", desk.config(), "-o", "run").stderr
    assert "device: cpu" in notes and "driver is too old: it runs CUDA 11.8" in notes
    assert "too old" in desk.refusal("evaluate", "run/model.h5", "a.h5", "--device", "cuda")
    gpu(driver=0)
    assert "driver" not in desk.run("evaluate", "run/model.h5", "a.h5").stderr
    assert "no NVIDIA driver" in desk.refusal("evaluate", "run/model.h5", "a.h5", "--device", "cuda")
