"""What the default normalisation takes for signal, and what for a fault of the data."""

import h5py
import numpy as np
import pytest
from test_robust import SHAPE, Probe, ball, scan, scans, standardised

FORECAST = {"train": "set", "task": "regress", "axes": "tyx", "lead": 1, "target": "raw"}


def fields(desk):
    return [(values, 2 * values) for values in desk.random.normal(size=(4, *SHAPE)).astype("f4")]


@pytest.mark.parametrize("width", [25, 180])
@pytest.mark.parametrize(("level", "ripple"), [(-1000, 20), (-32768, 0.02), (3000, 20)])
def test_a_scan_that_is_mostly_something_new_keeps_the_shared_scale(desk, width, level, ripple):
    probe = Probe(desk, scans(desk))
    raw = scan(desk, ball(desk))
    usual = probe(raw)
    air = desk.random.normal(level, ripple, (*SHAPE[:2], width))
    np.testing.assert_allclose(probe(np.concatenate([raw, air], 2))[:, :, : SHAPE[2]], usual, atol=1e-3)
    assert "another scale" not in probe.warning


def test_a_shifted_scan_whose_objects_fall_within_the_bounds_is_still_on_another_scale(desk):
    probe = Probe(desk, scans(desk))
    raw = scan(desk, ball(desk))
    np.testing.assert_allclose(probe(raw - 200), probe(raw), rtol=0.15, atol=0.15)


@pytest.mark.parametrize(
    ("place", "height", "ripple"),
    [
        (np.s_[3, 4:8, 4:8], 100, 0.1),
        (np.s_[3, 4:8, 4:8], 100, 0),
        (np.s_[:2, :2, :2], -1e5, 0.1),
        (np.s_[5:7, 9, 9], 1e3, 0.1),
    ],
)
def test_an_extreme_event_reaches_a_regression_whole_and_a_hot_voxel_does_not(desk, place, height, ripple):
    volumes = fields(desk)
    probe = Probe(desk, volumes, "regress")
    raw = desk.random.normal(size=SHAPE)
    raw[place] = height * (1 + ripple * raw[place])
    expected = standardised(raw, volumes)
    raw[12, 12, 12] = 1e9
    seen = probe(raw)
    np.testing.assert_allclose(seen[:12], expected[:12], rtol=1e-4, atol=1e-4)
    assert seen[12, 12, 12] < 1e6


def test_hot_voxels_that_are_neighbours_by_chance_are_no_event(desk):
    raw = desk.random.normal(size=SHAPE)
    raw[::4, ::5, ::5] = desk.random.uniform(1e4, 2e4, (4, 4, 4))
    raw[0, 0, 1] = 1e4
    assert Probe(desk, fields(desk), "regress")(raw).max() < 12


def test_an_event_is_found_where_two_chunks_meet(desk):
    volumes = fields(desk)
    Probe(desk, volumes, "regress")(volumes[0][0])
    raw = desk.random.normal(size=(128, 64, 64)).astype("f4")
    raw[63:65, 9, 9] = 900, 1000
    with h5py.File(desk / "chunked.h5", "w") as file:
        file.create_dataset("raw", data=raw, chunks=(64, 64, 64))
    np.testing.assert_allclose(
        desk.predict("chunked.h5")[0], standardised(raw, volumes), rtol=1e-4, atol=1e-4
    )


def drifting(desk):
    start = desk.random.normal(size=(32, 32))
    return np.stack([np.roll(start, step, 1) for step in range(6)]).astype("f4")


@pytest.mark.parametrize("hot", [[(2, 5, 5)], [(5, 5, 5)], [(2, 5, 5), (3, 20, 20)]])
def test_hot_voxels_in_a_few_steps_do_not_spoil_a_forecast(desk, hot):
    for i in range(4):
        raw = drifting(desk)
        for place in hot if i == 0 else []:
            raw[place] = 1e6
        desk.write(f"set/{i}.h5", raw=raw)
    model = {"channels": [], "weights": "direction", "norm": "none"}
    config = desk.config(FORECAST, model, {"steps": 200, "learning_rate": 0.05})
    assert "for its hot voxels in set/0.h5" in desk.run("train", config, "-o", "run").stderr
    for name in ("input", "target"):
        assert desk.read("run/model.h5", f"normalization/{name}_scale") == pytest.approx(1, abs=0.1)
    desk.write("clean.h5", raw=drifting(desk))
    assert desk.json("evaluate", "run/model.h5", "clean.h5")["r2"] > 0.9
    assert desk.json("evaluate", "run/model.h5", "set/0.h5")["rmse"] > 1e3


@pytest.mark.parametrize("kind", ["event", "recurring", "caused"])
def test_real_peaks_of_a_target_are_kept(desk, kind):
    volumes = fields(desk)
    for raw, target in volumes if kind == "recurring" else volumes[:1]:
        place = np.s_[4:6, 4:6, 4] if kind == "event" else np.s_[4, 4, 4]
        target[place] += 400
        raw[place] += 10 * (kind == "caused")
    probe = Probe(desk, volumes, "regress", normalize_target=True)
    assert "hot voxels" not in probe.said
    deviation = np.std([target for _, target in volumes], dtype="f8")
    assert desk.read("run/model.h5", "normalization/target_scale") == pytest.approx(deviation)


@pytest.mark.parametrize(("power", "shared"), [(0, False), (0.15, True), (0.5, True), (-1, True)])
def test_a_regression_shares_a_scale_only_if_its_target_follows_the_gain(desk, power, shared):
    gains = (1, 30, 4000, 2, 500, 100)
    labels = [ball(desk, radius) for radius in ((3, 4, 5, 3, 4, 6) if power == 0 else [4] * 6)]
    volumes = [
        (g * scan(desk, label), float(g) ** power * label) for g, label in zip(gains, labels, strict=True)
    ]
    assert ("one scale for all volumes" in Probe(desk, volumes, "regress").said) == shared


def test_an_unevenly_lit_empty_field_is_not_stretched_though_dim_objects_are(desk):
    def image(background, label, signal=300.0):
        return desk.random.poisson(background + signal * label)

    labels = [ball(desk, 4) for _ in range(6)]
    backgrounds = (100, 130, 90, 160, 110, 200)
    probe = Probe(
        desk, [(image(level, label), label) for level, label in zip(backgrounds, labels, strict=True)]
    )
    label = labels[0]
    usual = probe(image(130, label))
    per_count = (usual[label == 1].mean() - usual[label == 0].mean()) / 300
    for slope in (0.2, 0.4):
        empty = image(130 * np.linspace(1 - slope, 1 + slope, SHAPE[2]), 0 * label)
        seen = probe(empty)
        assert seen.mean() == pytest.approx(usual[label == 0].mean(), abs=0.1)
        assert seen.std() == pytest.approx(per_count * empty.std(), rel=0.25)
    assert probe(image(130, label, 150.0))[label == 1].mean() == pytest.approx(
        usual[label == 1].mean(), rel=0.15
    )


@pytest.mark.parametrize("padded", [("raw", "label"), ("label",)])
def test_a_fill_value_in_a_target_must_be_declared(desk, padded):
    for i, (raw, label) in enumerate(fields(desk)):
        datasets = {"raw": raw, "label": label}
        for name in padded:
            datasets[name][:, :, :3] = -9999
        desk.write(f"set/{i}.h5", **datasets)
    data = {"train": "set", "task": "regress"}
    message = desk.refusal("train", desk.config(data), "-o", "run")
    assert "-9999" in message
    assert "_FillValue" in message
    desk.train("as_it_is", data=data | {"normalize": "dataset"})
    for i in range(4):
        with h5py.File(desk / f"set/{i}.h5", "r+") as file:
            for name in padded:
                file[name].attrs["_FillValue"] = np.float32(-9999)
    desk.train(data=data)
    assert desk.read("run/model.h5", "normalization/target_scale") == pytest.approx(2, rel=0.05)


def test_zeros_around_a_target_are_no_fill_value(desk):
    volumes = [(raw, (1000 + target) * ball(desk, 8)) for raw, target in fields(desk)]
    Probe(desk, volumes, "regress", normalize_target=True)
    mean = np.mean([target for _, target in volumes], dtype="f8")
    assert desk.read("run/model.h5", "normalization/target_offset") == pytest.approx(mean)
