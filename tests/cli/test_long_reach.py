"""Models that reach far, which are cut at a coarse level so that their tiles need only a short halo."""

import json
import re

import h5py
import numpy as np
import pytest
from test_gpu import STANDIN
from test_memory import ON_ONE_CORE, within
from test_memory import pytestmark as needs_hard_limits
from test_mpi import finish, start
from test_mpi import pytestmark as needs_mpi

FIVE_LEVELS = {
    "architecture": "multigrid",
    "channels": [4, 4, 6, 6, 8],
    "depth": 1,
    "coarsening": [[2, 2, 2]] * 4,
}
CUT = "in three passes"


def predict(desk, *options, name="a.h5"):
    """The probabilities, and whether the model was cut."""
    said = desk.run("predict", "run/model.h5", name, "-o", "out", "--overwrite", *options).stderr
    return desk.read(f"out/{name[:-3]}_predictions.h5", "predictions"), CUT in said


def trained(desk, shape=(9, 70, 150), precision="fp32", **model):
    mask = desk.random.random(shape) < 0.9
    mask[:, : shape[1] // 3, 40:90] = False
    desk.labelled("a.h5", shape, mask=mask)
    desk.train(data={"mask": "mask"}, model=FIVE_LEVELS | model, train={"precision": precision})


@pytest.mark.parametrize(("boundary", "precision"), [("open", "bf16"), ("periodic", "fp32")])
def test_cut_tiles_give_the_bits_of_one_pass(desk, boundary, precision):
    trained(desk, precision=precision, boundary=boundary)
    desk.train(
        "shallow", data={"mask": "mask"}, model=FIVE_LEVELS | {"channels": [4, 4], "coarsening": [[1, 2, 2]]}
    )
    for options in ((), ("--flip", "yx"), ("--ensemble", "shallow/model.h5")):
        whole, is_cut = predict(desk, "--tile", "9,70,150", *options)
        assert not is_cut
        tiled, is_cut = predict(desk, "--tile", "9,19,27", *options)
        assert is_cut
        np.testing.assert_array_equal(tiled, whole)


def test_a_model_without_levels_joins_one_that_is_cut(desk):
    trained(desk)
    (desk / "run").rename(desk / "deep")
    desk.train(data={"mask": "mask"})
    tiled, is_cut = predict(desk, "--tile", "9,19,27", "--ensemble", "deep/model.h5")
    assert is_cut
    whole, _ = predict(desk, "--tile", "9,70,150", "--ensemble", "deep/model.h5")
    np.testing.assert_allclose(tiled, whole, atol=1e-6)


def test_evaluate_scores_and_draws_the_same_through_a_cut(desk):
    trained(desk)
    desk.labelled("small.h5", mask=np.ones((5, 6, 7), bool))
    words = ("evaluate", "run/model.h5", "a.h5", "small.h5", "--json")
    whole = desk.run(*words, "--tile", "9,70,150", "--report", "whole.html")
    tiled = desk.run(*words, "--tile", "9,16,24", "--report", "tiled.html")
    assert CUT in tiled.stderr and json.loads(tiled.stdout) == json.loads(whole.stdout)
    images = [
        re.findall(r"data:image/png[^\"']*", (desk / f"{n}.html").read_text()) for n in ("whole", "tiled")
    ]
    assert images[0] and images[0] == images[1]


@needs_hard_limits
def test_a_volume_that_plain_tiles_could_not_fit_stays_within_the_memory(desk):
    """A plain tile's window would be the whole volume, whose plan takes over 200 MB."""
    desk.labelled("a.h5", (32, 32, 32))
    desk.train(model=FIVE_LEVELS | {"channels": [8, 8, 8, 8, 8]})
    desk.labelled("large.h5", (120, 128, 136))
    words = ("predict", "run/model.h5", "large.h5", "-o", "limited", "--memory", "64M", *ON_ONE_CORE)
    assert CUT in desk.run(*words, **within(96)).stderr
    whole, _ = predict(desk, "--tile", "120,128,136", name="large.h5")
    np.testing.assert_array_equal(desk.read("limited/large_predictions.h5", "predictions"), whole)


@needs_mpi
def test_ranks_share_all_three_passes(desk):
    trained(desk, boundary="periodic")
    whole, _ = predict(desk, "--tile", "9,70,150")
    words = ("predict", "run/model.h5", "a.h5", "-o", "shared", "--tile", "8,20,28", "--threads", 1)
    assert CUT in finish(start(desk, 3, *words))[1]
    np.testing.assert_array_equal(desk.read("shared/a_predictions.h5", "predictions"), whole)


@pytest.mark.skipif(not STANDIN, reason="ANISOGRID_STANDIN names no program")
def test_a_gpu_gives_the_bits_of_one_pass(desk):
    trained(desk, (110, 110, 2), "bf16")
    desk.program = STANDIN
    tiled, is_cut = predict(desk, "--tile", "24,24,2")
    assert is_cut
    np.testing.assert_array_equal(tiled, predict(desk, "--tile", "110,110,2")[0])


def test_validation_through_a_cut_scores_as_evaluate_does(desk):
    """The volume is too large for one of validation's tiles, and a plain tile would be mostly halo."""
    desk.labelled("a.h5", (16, 16, 16), mask=np.ones((16, 16, 16), bool))
    shape = (200, 208, 216)
    label = desk.random.integers(3, size=shape, dtype="u1")
    with h5py.File(desk / "large.h5", "w") as file:
        file["raw"] = np.stack([label * 30 + 100, desk.random.integers(90, 110, shape, "u1")])
        file["label"] = label
        file["mask"] = desk.random.integers(10, size=shape, dtype="u1") > 0
    config = desk.config(
        {"validation": "large.h5", "mask": "mask"}, FIVE_LEVELS, {"steps": 20, "validate_every": 20}
    )
    validation = desk.json("train", config, "-o", "run")["validation"]
    scores = desk.json("evaluate", "run/model.h5", "large.h5")
    assert validation["accuracy"] == scores["accuracy"] and validation["mean_dice"] == scores["mean_dice"]


def test_the_report_shows_slices_though_cells_are_large(desk):
    desk.labelled("a.h5", (100, 100, 100))
    model = FIVE_LEVELS | {"channels": [16] * 6, "coarsening": [[2, 2, 2]] * 5}
    desk.train(model=model, train={"steps": 1, "patch": [32, 32, 32]})
    page = (desk / "run/report.html").read_text()
    sides = [int(end) - int(first) for first, end in re.findall(r"[zyx] (\d+):(\d+)", page)[:3]]
    assert np.prod(sides) >= 32**3 * 2
