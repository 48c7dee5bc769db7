"""Changes, logarithms, floors and relative errors, which lie between the network and the units of a file."""

import tomllib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from simulated import FORECAST, PLAIN, POINTWISE, drifting, inputs_seen, set_matrix


def train(desk, data, run="run", **keys):
    return desk.json("train", desk.default_config(data, train=keys), "-o", run)


@pytest.mark.parametrize(("offset", "kind"), [(280, "f4"), (1e9, "f8")])
def test_an_untrained_forecast_is_persistence(desk, offset, kind):
    series = drifting(desk.random).astype(kind) + offset
    desk.write("a.h5", raw=series)
    train(desk, FORECAST | {"history": [0, 1]}, steps=0, precision="bf16")
    assert_allclose(desk.predict("a.h5")[1:, 0, 0], series[1:], rtol=0, atol=1e-6)


def test_differences_are_from_the_present(desk):
    series = drifting(desk.random)
    desk.write("a.h5", raw=series)
    seen = inputs_seen(desk, FORECAST | {"history": [0, 2], "differences": True})[:, 2:, 0]
    assert_allclose(seen - series[2:], [series[2:], series[:-2] - series[2:]], atol=1e-6)


def test_a_slow_change_is_learnt(desk):
    start = drifting(desk.random, 1, (12, 12))[0] * 100
    desk.write("a.h5", raw=start + np.arange(20)[:, None, None] * (np.roll(start, 1, 1) - start) * 1e-3)
    train(desk, FORECAST | {"history": [0, 1], "validation_fraction": 0.2}, steps=100)
    assert desk.json("evaluate", "run/model.h5", "a.h5")["skill"] > 0.9


@pytest.mark.parametrize("data", [{"target_transform": "log"}, {}])
@pytest.mark.parametrize("lead", [0, 1])
def test_validation_and_evaluate_are_in_the_files_units(desk, data, lead):
    for name in "a.h5", "b.h5":
        raw = np.exp(2 * drifting(desk.random))
        raw = raw if data else np.maximum(raw - 1, 0)
        desk.write(name, raw=raw, label=raw**2)
    data = FORECAST | data | {"lead": lead, "target": "raw" if lead else "label", "validation": "b.h5"}
    validation = train(desk, data, steps=20)["validation"]
    predicted = desk.predict("b.h5")[: 12 - lead, 0, 0].astype("f8")
    truth = desk.read("b.h5", data["target"])[lead:].astype("f8")
    assert predicted.min() >= 0
    errors, sizes = (np.linalg.norm(values, axis=(1, 2)) for values in (predicted - truth, truth))
    wanted = {
        "rmse": np.sqrt(np.mean((predicted - truth) ** 2)),
        "r2": 1 - np.mean((predicted - truth) ** 2) / truth.var(),
        "mean_relative_l2": np.mean(errors[sizes > 0] / sizes[sizes > 0]),
    }
    for scores in validation, desk.json("evaluate", "run/model.h5", "b.h5"):
        assert {key: scores[key] for key in wanted} == pytest.approx(wanted, rel=1e-3)


def test_log_fits_every_decade(desk):
    raw = desk.random.uniform(-20, -10, (4, 6, 6))
    desk.write("a.h5", raw=raw, label=10**raw)
    data = {"task": "regress", "target_transform": "log"}
    desk.train(data=data, model=POINTWISE, train={"steps": 500, "learning_rate": 0.05})
    assert_allclose(desk.predict("a.h5")[0], 10**raw, rtol=0.01)
    assert "cannot be changed" in desk.refusal(
        "evaluate", "run/model.h5", "a.h5", "--set", "data.target_transform=none"
    )


def test_log_refuses_zero(desk):
    desk.write("a.h5", raw=np.ones((2, 2, 2)), label=np.arange(8.0).reshape(2, 2, 2))
    message = desk.refusal("train", desk.config({"task": "regress", "target_transform": "log"}), "-o", "run")
    assert "a.h5:/label: it holds 0" in message


def test_only_a_quantity_that_is_bounded_at_zero_gets_a_floor(desk):
    raw = desk.random.normal(size=(3, 8, 8, 8))
    rain, warmth, wind = np.maximum(raw[0], 0), 15 + 3 * raw[1], raw[2]
    desk.write("a.h5", raw=raw, label=np.array([rain, warmth, wind]))
    train(desk, {"task": "regress"}, steps=30)
    assert tomllib.loads((desk / "run/config.toml").read_text())["predict"]["non_negative"] == [0]
    free = desk.predict("a.h5", "--set", "predict.non_negative=[]")
    assert free[0].min() < 0
    assert_allclose(desk.predict("a.h5"), [np.maximum(free[0], 0), free[1], free[2]], atol=1e-5)


def test_the_relative_loss_is_the_relative_error(desk):
    raw = desk.random.random((4, 5, 6))
    desk.write("a.h5", raw=raw, label=raw**2 + 3)
    loss = desk.train(data={"task": "regress"}, train={"steps": 1, "loss": "relative_l2", "learning_rate": 0})
    assert loss["loss"] == pytest.approx(
        desk.json("evaluate", "run/model.h5", "a.h5")["relative_l2"], rel=1e-5
    )


@pytest.mark.parametrize("name", ["a.h5", "a.npy"])
def test_an_ensemble_writes_its_spread(desk, name):
    raw = desk.random.random((4, 5, 6), "f4")
    desk.write("a.h5", raw=raw, label=raw + 1)
    np.save(desk / "a.npy", raw)
    for run, factor in ("run", 1), ("b", 2), ("c", 6):
        desk.train(run, data=PLAIN, model=POINTWISE, train={"steps": 0})
        set_matrix(desk, [[factor]], run)
    members = ["--ensemble", "b/model.h5", "--ensemble", "c/model.h5"]
    (written,) = desk.json("predict", "run/model.h5", name, "-o", "out", *members)["files"]
    if name == "a.h5":
        mean, spread = (desk.read(written["output"], key)[0] for key in ("predictions", "spread"))
    else:
        mean, spread = (np.load(desk / written[key]) for key in ("output", "spread"))
    assert_allclose([mean, spread], [3 * raw, np.std([1, 2, 6]) * raw], rtol=1e-6)


def test_evaluate_prints_a_row_for_each_file(desk):
    desk.write("a.h5", raw=drifting(desk.random))
    desk.train(data=FORECAST)
    rows = desk.run("evaluate", "run/model.h5", "a.h5").stdout.splitlines()
    assert_array_equal([row.split()[0] for row in rows], ["file", "a.h5", "overall"])
    assert "(11 volumes)" in rows[1]


def test_the_poisson_loss_fits_the_mean_of_a_long_tail(desk):
    raw = desk.random.normal(size=(20, 30, 30))
    desk.write("a.h5", raw=raw, label=desk.random.poisson(np.exp(1.5 * raw - 1)).astype("f4") / 1000)
    keys = {"loss": "poisson", "steps": 300, "learning_rate": 0.05}
    desk.train(data={"task": "regress"}, model=POINTWISE, train=keys)
    assert_allclose(desk.predict("a.h5")[0], np.exp(1.5 * raw - 1) / 1000, rtol=0.2)
    desk.write("a.h5", raw=raw, label=raw + 1)
    assert "none below" in desk.refusal("train", "c.toml", "-o", "other")


@pytest.mark.parametrize("augment", [[], ["flip_x", "flip_y", "turn"]])
def test_a_batch_in_one_pass_is_the_mean_of_its_samples(desk, augment):
    raw = desk.random.normal(size=(8, 7, 7))
    mask = np.ones((7, 7))
    mask[2:4, 3] = 0
    desk.write("a.h5", raw=raw, label=raw**2, mask=mask)
    data = {"task": "regress", "axes": "nyx", "mask": "mask"}
    keys = {"batch": 4, "loss": "mse", "augment": augment, "precision": "fp32", "optimizer": "sgd"}
    # A dropout that drops nothing in practice keeps the samples apart.
    for run, dropout in ("run", 0), ("apart", 1e-12):
        config = desk.default_config(data, {"dropout": dropout}, keys)
        rows = desk.json("train", config, "-o", run, "--profile")["profile"]["rows"]
        calls = sum(row["calls"] for row in rows if row["kernel"] == "loss")
        assert (calls >= 12) == bool(dropout)
    assert_allclose(desk.metrics()["loss"], desk.metrics("apart")["loss"], rtol=1e-5)
    assert_allclose(desk.predict("a.h5"), desk.predict("a.h5", run="apart"), atol=1e-4)
