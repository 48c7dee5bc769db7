"""Forecasts and rollouts from arrays, against the same from files."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import anisogrid

FORECAST = {"task": "regress", "axes": "ntyxc", "lead": 1, "history": [0, 1], "differences": True}


@pytest.fixture
def series():
    """Of 2 samples, 5 steps, a grid of 4x6 and 3 components."""
    return np.random.default_rng(2).normal(size=(2, 5, 4, 6, 3)).astype("f4")


def trained(config, volumes, data=FORECAST, **options):
    return anisogrid.train(config | {"data": data}, volumes, progress=False, **options)


@pytest.mark.filterwarnings("error::anisogrid.DataWarning")
def test_rollouts_and_spread_are_those_of_the_command_line(desk, config, series):
    model = trained(config, [(series, series)], out=desk / "run")
    other = trained(config, [(series, series)], out=desk / "other", overrides={"train.seed": 5})
    desk.write("a.h5", raw=series)
    options = ["--rollout", 3, "--ensemble", "other/model.h5"]
    expected = [desk.predict("a.h5", *options), desk.read("out/a_predictions.h5", "spread")]
    for given in (series, desk / "a.h5"):
        result = model.predict(given, rollout=3, ensemble=[other])
        assert result.values.shape == (2, 5, 3, 3, 4, 6)
        assert_array_equal([result.values, result.spread], np.squeeze(expected, -3))
    assert np.isnan(result.values[:, 0]).all() and (result.spread[:, 1:] > 0).all()
    single = model.predict(series)
    assert single.spread is None
    assert_array_equal(single.values, model.predict(series, rollout=1).values[:, :, 0])
    scores = desk.json("evaluate", "run/model.h5", "a.h5", "--rollout", 3)["rollout"]
    assert len(scores) == 3
    for given in ([(series, series)], [anisogrid.Sample(series)], desk / "a.h5"):
        assert model.evaluate(given, rollout=3)["rollout"] == scores
    for steps in (0, -1, 1.5):
        with pytest.raises(anisogrid.InputError, match="`rollout`"):
            model.predict(series, rollout=steps)


def test_the_state_is_found_in_a_copy_or_without_a_target(config, series):
    series[1, 2, 3, 4] = np.nan
    expected = trained(config, [(series, series)] * 2).predict(series, rollout=2).values
    for target in (series.copy(), np.asfortranarray(series, "f8"), None):
        model = trained(config, [(series, target), (series, target)])
        assert_allclose(model.predict(series, rollout=2).values, expected, atol=1e-5)
    other = series.copy()
    other[-1, -1, -1, -1, -1] += 1
    model = trained(config, [(series, other)])
    with pytest.raises(anisogrid.InputError, match="regresses some of its own inputs"):
        model.predict(series, rollout=2)
    with pytest.raises(anisogrid.InputError, match="it has no target"):
        model.evaluate([anisogrid.Sample(series)])


def test_one_array_may_hold_several_datasets_unless_they_have_a_history(desk, config, series):
    both = series[0, ..., :2]
    desk.write("a.h5", rain=both[..., 0], u=both[..., 1])
    for names in (["u", "rain"], ["rain", "u"]):
        data = FORECAST | {"axes": "tyxc", "input": names, "target": "u"}
        model = trained(config, desk / "a.h5", data | {"history": None})
        stacked = both if names[0] == "rain" else both[..., ::-1]
        assert_array_equal(*(model.predict(given, rollout=3).values for given in (stacked, desk / "a.h5")))
    with pytest.raises(anisogrid.InputError, match="in the order that the model learnt"):
        trained(config, desk / "a.h5", data).predict(both)


def test_a_model_of_groups_takes_arrays(desk, config, series):
    raw = series[0, ..., 0]
    desk.write("a.h5", **{"run1/raw": raw, "run1/label": 2 * raw})
    model = trained(config, desk / "a.h5", {"task": "regress", "input": "*/raw", "target": "*/label"})
    scores = [model.evaluate(given) for given in ([(raw, 2 * raw)], desk / "a.h5")]
    assert scores[0]["rmse"] == scores[1]["rmse"]


@pytest.mark.parametrize(("key", "value"), [("scalars", ["reynolds"]), ("clock", ["hour_of_day"])])
def test_arrays_have_no_scalars_and_no_dates(config, series, key, value):
    with pytest.raises(anisogrid.InputError, match=f"<train 0>: arrays .* data.{key}.* in a file"):
        trained(config, [(series, series)], FORECAST | {key: value})
