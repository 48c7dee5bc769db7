"""Values that float32 cannot hold: large offsets, wide integers, packed variables, and extreme magnitudes."""

import h5py
import numpy as np
import pytest

LINEAR = {"channels": [], "weights": "direction", "norm": "none"}
FIT = {"steps": 200, "learning_rate": 0.05}
SHAPE = (8, 9, 10)


def store(desk, name, kind, **datasets):
    """Writes values of about unit size in a wide form, and returns what the file then holds."""
    meant = {}
    with h5py.File(desk / name, "w") as file:
        for key, values in datasets.items():
            if kind == "packed":
                file[key] = np.round(values * 1000).astype("i2")
                file[key].attrs.update(scale_factor=0.001, add_offset=3e8)
                meant[key] = file[key][()] * 0.001 + 3e8
                continue
            offset, scale, dtype = {
                "float64": (1e9, 1, "f8"),
                "int32": (2e9, 20, "i4"),
                "int64": (-4e14, 100, "i8"),
                "huge": (0, 1e45, "f8"),
                "tiny": (0, 1e-50, "f8"),
            }[kind]
            file[key] = (offset + scale * values).astype(dtype)
            meant[key] = file[key][()].astype("f8")
    return meant


@pytest.mark.parametrize("kind", ["float64", "int32", "int64", "packed", "huge", "tiny"])
def test_a_map_between_wide_values_is_learnt_stored_and_scored(desk, kind):
    for name in ("a.h5", "b.h5"):
        raw, unexplained = desk.random.normal(size=(2, *SHAPE))
        truth = store(desk, name, kind, raw=raw, label=2 * raw + 0.2 * unexplained)["label"]
    trained = desk.train(data={"task": "regress", "validation": "b.h5"}, model=LINEAR, train=FIT)
    predicted = desk.predict("b.h5")[0]
    assert predicted.dtype == np.float64
    rmse = np.sqrt(np.mean((predicted - truth) ** 2))
    assert 0.08 < rmse / truth.std() < 0.12
    scores = desk.json("evaluate", "run/model.h5", "b.h5", "--tile", "4,5,10", "--report", "r.html")
    assert scores["rmse"] / rmse == pytest.approx(1, abs=1e-3)
    assert scores["r2"] == pytest.approx(1 - rmse**2 / truth.var(), abs=1e-4)
    assert trained["validation"]["rmse"] / rmse == pytest.approx(1, abs=1e-3)
    both = desk.predict("b.h5", "--ensemble", "run/model.h5")[0]
    np.testing.assert_allclose(both, predicted, rtol=0, atol=1e-3 * rmse)
    if kind != "int32":
        assert "would round away" in desk.refusal(
            "predict", "run/model.h5", "b.h5", "-o", "coarse", "--dtype", "float32"
        )


def test_reports_draw_an_offset_target_from_a_baseline(desk):
    raw = desk.random.normal(size=SHAPE)
    store(desk, "a.h5", "float64", raw=raw, label=2 * raw)
    desk.train(data={"task": "regress"})
    desk.run("evaluate", "run/model.h5", "a.h5", "--report", "r.html")
    for page in ("r.html", "run/report.html"):
        assert "truth \N{MINUS SIGN} 1000000000" in (desk / page).read_text()


@pytest.mark.parametrize("mode", ["robust", "volume", "dataset", "percentile"])
def test_each_normalisation_removes_the_offset_before_rounding(desk, mode):
    raw = 1e9 + desk.random.normal(size=SHAPE)
    desk.write("a.h5", raw=raw, label=np.zeros(SHAPE))
    desk.train(data={"task": "regress", "normalize": mode}, model=LINEAR, train={"steps": 0})
    with h5py.File(desk / "run/model.h5", "r+") as model:
        model["layers/0/weight"][...] = np.eye(7)[6].reshape(7, 1, 1)
    low, high = np.percentile(raw, [1, 99])
    expected = (raw - low) / (high - low) if mode == "percentile" else (raw - raw.mean()) / raw.std()
    np.testing.assert_allclose(desk.predict("a.h5", "--tile", "3,9,4")[0], expected, atol=1e-5)


def test_scores_are_against_the_unrounded_truth_whatever_the_model(desk):
    values = desk.random.uniform(0, 1e9, SHAPE)
    desk.write("a.h5", raw=values, label=values)
    data = {"task": "regress", "normalize": "none", "normalize_target": False}
    desk.train(data=data, model=LINEAR, train={"steps": 0})
    with h5py.File(desk / "run/model.h5", "r+") as model:
        model["layers/0/weight"][...] = np.eye(7)[6].reshape(7, 1, 1)
    rounding = np.sqrt(np.mean((values - values.astype("f4")) ** 2))
    assert desk.json("evaluate", "run/model.h5", "a.h5")["rmse"] == pytest.approx(rounding)


def test_skill_compares_with_the_unrounded_earlier_step(desk):
    series = 1e9 + desk.random.normal(size=(6, *SHAPE)).cumsum(axis=0)
    desk.write("a.h5", raw=series)
    desk.train(data={"task": "regress", "target": "raw", "axes": "tzyx", "lead": 1}, model=LINEAR, train=FIT)
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    assert scores["rmse"] == pytest.approx(1, abs=0.05)
    assert scores["skill"] == pytest.approx(1 - scores["rmse"] ** 2 / np.mean(np.diff(series, axis=0) ** 2))


def test_a_change_below_float32_is_a_change(desk):
    raw = desk.random.normal(size=SHAPE)
    store(desk, "a.h5", "float64", raw=raw, label=raw)
    desk.train(data={"task": "regress"})
    desk.predict("a.h5")
    store(desk, "a.h5", "float64", raw=-raw, label=raw)
    assert "has changed" in desk.refusal("train", "c.toml", "-o", "run", "--resume")
    assert "other data" in desk.refusal("predict", "run/model.h5", "a.h5", "-o", "out", "--skip-existing")


def test_inspect_shows_the_digits_that_differ(desk):
    desk.write("a.h5", raw=1e12 + np.array([[0.25, 0.75]]))
    assert "1000000000000.25 to 1000000000000.75" in desk.run("inspect", "a.h5", "--dataset", "raw").stdout


def test_wide_labels_stay_apart(desk):
    labels = (2**40, 2**40 + 1, 2**53)
    truth = desk.labelled("a.h5", labels=labels)["label"]
    desk.train(train={"steps": 100})
    assert np.mean(desk.predict("a.h5", dataset="labels") == truth) > 0.9
    desk.labelled("a.h5", labels=(0, 2**53, 2**53 + 1))
    assert "the limit for a label" in desk.refusal("train", "c.toml", "-o", "other")


@pytest.mark.parametrize(("dtype", "first"), [("u8", 2**63 + 5), ("i8", 2**60), ("i8", -(2**62))])
def test_object_ids_past_53_bits_have_their_boundaries(desk, dtype, first):
    ids = np.full(SHAPE, first, dtype)
    ids[:, :, 5:] = first + 1
    desk.write("a.h5", raw=desk.random.normal(size=SHAPE), label=ids)
    desk.train(data={"target_transform": "boundaries"})
    confusion = desk.json("evaluate", "run/model.h5", "a.h5", "--tile", "8,9,5")["confusion"]
    assert np.sum(confusion, axis=1).tolist() == [8 * 9 * 8, 8 * 9 * 2]


def test_only_the_very_id_is_background_or_ignored(desk):
    ids = np.broadcast_to(np.array([2**60] * 5 + [2**60 + 1] * 3 + [2**62, 2**62 + 1]), SHAPE)
    desk.write("a.h5", raw=desk.random.normal(size=SHAPE), label=ids)
    desk.train(data={"target_transform": "foreground", "background": 2**60, "ignore_label": 2**62})
    confusion = desk.json("evaluate", "run/model.h5", "a.h5")["confusion"]
    assert np.sum(confusion, axis=1).tolist() == [8 * 9 * 5, 8 * 9 * 4]
