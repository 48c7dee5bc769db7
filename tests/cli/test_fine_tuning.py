"""What a run inherits from train.start_from, and that its model can always be opened."""

import tomllib

import numpy as np
import pytest
from simulated import FORECAST, drifting, write_series

START = {"start_from": "run/model.h5"}
REGRESS = {"task": "regress"}


def resolved(desk, run):
    return tomllib.loads((desk / run / "config.toml").read_text())


@pytest.mark.parametrize(
    "model",
    [
        {"architecture": "gcn", "channels": [5, 5], "dilation": 2, "residual": True, "norm": "none"},
        {"architecture": "multigrid", "channels": [4, 4], "boundary": "periodic", "weights": "axis"},
    ],
)
def test_the_whole_network_is_kept_and_resumes(desk, model):
    desk.labelled("a.h5", (8, 8, 8))
    desk.train(model=model)
    config = desk.default_config(model={"architecture": model["architecture"]}, train=START | {"steps": 0})
    desk.run("train", config, "-o", "tuned")
    np.testing.assert_array_equal(desk.predict("a.h5", run="tuned"), desk.predict("a.h5"))
    desk.run("train", config, "-o", "tuned", "--resume", "--set", "train.steps=2")
    assert resolved(desk, "tuned")["model"] == resolved(desk, "run")["model"]


def test_a_field_is_tuned_as_it_was_trained(desk):
    desk.write("a.h5", raw=drifting(desk.random, shape=(40, 40)))
    desk.run("train", desk.default_config(FORECAST), "-o", "run")
    desk.run("train", desk.default_config(FORECAST, train=START), "-o", "tuned")
    for key in "learning_rate", "batch":
        assert resolved(desk, "tuned")["train"][key] == resolved(desk, "run")["train"][key]


def write_long_tail(desk, lowest=0.01):
    raw = desk.random.normal(size=(16, 16, 16))
    label = np.exp(2 * desk.random.normal(size=raw.shape))
    label[:3] = lowest
    desk.write("a.h5", raw=raw, label=label)


def test_a_logarithm_does_not_inherit_the_poisson_loss(desk):
    write_long_tail(desk)
    desk.run("train", desk.default_config(REGRESS), "-o", "run")
    assert resolved(desk, "run")["train"]["loss"] == "poisson"
    desk.run("train", desk.default_config(REGRESS | {"target_transform": "log"}, train=START), "-o", "tuned")
    assert (desk.predict("a.h5", run="tuned") > 0).all()


@pytest.mark.parametrize(("lowest", "data"), [(-0.5, {}), (0.01, {"target_transform": "log"})])
def test_a_floor_alone_does_not_bring_the_poisson_loss(desk, lowest, data):
    write_long_tail(desk, lowest)
    desk.run("train", desk.default_config(REGRESS | data), "-o", "run", "--set", "predict.non_negative=[0]")
    assert resolved(desk, "run")["train"]["loss"] != "poisson"
    assert (desk.predict("a.h5") >= 0).all()


def test_an_inherited_key_that_contradicts_a_given_one_is_refused_before_training(desk):
    write_series(desk / "a.h5", drifting(desk.random))
    desk.train(data=FORECAST | {"clock": "hour_of_day"})
    config = desk.config(FORECAST | {"normalize": "volume"}, train=START)
    assert "would erase" in desk.refusal("train", config, "-o", "tuned")
