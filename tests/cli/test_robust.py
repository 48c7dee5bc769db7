"""The default normalisation. Most tests look at what the network is given, through a model that copies it."""

import h5py
import numpy as np
import pytest
from netcdf_files import write_netcdf

SHAPE = (16, 18, 20)
COPYING = {"channels": [], "weights": "direction", "norm": "none"}


def ball(desk, radius=5):
    centre = desk.random.uniform(0.35, 0.65, 3) * SHAPE
    return (np.linalg.norm(np.moveaxis(np.indices(SHAPE), 0, -1) - centre, axis=-1) < radius).astype("u1")


def scan(desk, label, noise=20):
    return (100 + 200.0 * label + noise * desk.random.normal(size=label.shape)).astype("f4")


def padded(values, fill):
    return np.pad(values, [(0, 0), (0, 0), (0, 180)], constant_values=fill)


def with_hot_voxels(values, heat=1e7):
    values = values.copy()
    values[0, 0, :3] = heat
    return values


class Probe:
    """Fits the default normalisation to some volumes, and shows what the network then gets of others."""

    def __init__(self, desk, volumes, task="classify", **data):
        for i, (raw, label) in enumerate(volumes):
            desk.write(f"set/{i}.h5", raw=raw, label=label)
        self.desk, self.task = desk, task
        data = (
            {"train": "set", "task": task} | ({"normalize_target": False} if task == "regress" else {}) | data
        )
        self.said = desk.run("train", desk.config(data, COPYING, {"steps": 0}), "-o", "run").stderr

    def __call__(self, raw, channel=0):
        # A classifier's log odds are the input, made small enough not to saturate.
        gain = 1 if self.task == "regress" else 0.05
        with h5py.File(self.desk / "run/model.h5", "r+") as model:
            weight = np.zeros(model["layers/0/weight"].shape)
            weight[6, channel, 0] = gain
            model["layers/0/weight"][...] = weight
        self.desk.write("new.h5", raw=raw)
        self.warning = self.desk.run("predict", "run/model.h5", "new.h5", "-o", "out", "--overwrite").stderr
        found = self.desk.read("out/new_predictions.h5", "predictions").astype("f8")
        return found[0] if self.task == "regress" else np.log(found[0] / found[1]) / gain


def scans(desk, gains=(1, 1, 1, 1)):
    labels = [ball(desk) for _ in gains]
    return [(gain * scan(desk, label), label) for gain, label in zip(gains, labels, strict=True)]


def standardised(values, volumes):
    everything = np.concatenate([raw.ravel() for raw, _ in volumes]).astype("f8")
    return (values - everything.mean()) / everything.std()


@pytest.mark.parametrize("count", [1, 4])
def test_volumes_that_share_a_scale_keep_it_whatever_they_show(desk, count):
    volumes = scans(desk, [1] * count)
    probe = Probe(desk, volumes)
    assert "one scale for all volumes" in probe.said
    extremes = min(raw.min() for raw, _ in volumes), max(raw.max() for raw, _ in volumes)
    for radius in (0, 2, 9, 30):
        raw = scan(desk, ball(desk, radius))
        np.testing.assert_allclose(probe(raw), standardised(raw.clip(*extremes), volumes), atol=1e-3)
    probe(scan(desk, ball(desk)))
    assert "warning" not in probe.warning


def test_a_set_with_empty_and_full_volumes_still_shares_a_scale(desk):
    labels = [ball(desk, radius) for radius in (0, 0, 0, 2, 5, 10)]
    probe = Probe(desk, [(scan(desk, label, noise=2), label) for label in labels])
    assert "one scale for all volumes" in probe.said
    assert "another scale" not in probe.said
    assert np.median(probe(scan(desk, labels[0], noise=2))) == pytest.approx(
        np.median(probe(scan(desk, labels[4], noise=2))), abs=0.02
    )


@pytest.mark.parametrize("gains", [(1, 1, 1, 1), (1, 20, 300, 4000)])
@pytest.mark.parametrize("fill", [-32768, 0, 1e30])
def test_hot_voxels_and_padding_change_little_else_and_are_bounded(desk, gains, fill):
    probe = Probe(desk, scans(desk, gains))
    raw = 0.5 * scan(desk, ball(desk)) if gains[1] > 1 else scan(desk, ball(desk))
    clean = probe(raw)
    assert "warning" not in probe.warning
    seen = probe(padded(with_hot_voxels(raw), fill))
    np.testing.assert_allclose(seen[1:, :, : SHAPE[2]], clean[1:], rtol=0.1, atol=0.1)
    assert np.abs(seen).max() < 5
    np.testing.assert_allclose(seen[:, :, SHAPE[2] :], np.median(clean), atol=0.1)
    assert f"padded with {fill:g}, which is read as background" in probe.warning
    assert "warning: new.h5: once normalised, channel 0 has values from" in probe.warning


@pytest.mark.parametrize("gains", [(1, 1, 1, 1), (1, 20, 300, 4000)])
@pytest.mark.parametrize("task", ["classify", "regress"])
def test_hot_voxels_and_padding_in_training_files_do_not_set_the_scale(desk, gains, task):
    volumes = scans(desk, gains)
    dirty = [(padded(with_hot_voxels(raw, 1e12), -1e9), padded(label, 0)) for raw, label in volumes]
    probe = Probe(desk, dirty, task)
    seen = probe(dirty[0][0])
    np.testing.assert_allclose(
        seen[1:, :, : SHAPE[2]], standardised(volumes[0][0], volumes[:1])[1:], rtol=0.2, atol=0.2
    )
    assert np.abs(seen).max() < 10


def test_saturated_objects_are_no_padding(desk):
    volumes = scans(desk)
    raw = scan(desk, ball(desk)).clip(max=270)
    np.testing.assert_allclose(Probe(desk, volumes)(raw)[raw == 270], standardised(270, volumes), atol=1e-3)


def test_a_few_counts_of_background_are_not_on_another_scale(desk):
    labels = [ball(desk) for _ in range(4)]
    probe = Probe(desk, [(desk.random.poisson(0.1 + 9 * label), label) for label in labels])
    one_count = probe(np.ones(SHAPE))[0, 0, 0]
    counts = desk.random.poisson(0.1, SHAPE)
    np.testing.assert_allclose(probe(counts)[counts == 1], one_count, atol=1e-4)
    assert "another scale" not in probe.warning


def test_noiseless_volumes_are_on_one_scale(desk):
    labels = [ball(desk, radius) for radius in range(2, 10)]
    assert "another scale" not in Probe(desk, [(0.7 * label, label) for label in labels]).said


def test_scans_whose_scales_differ_are_each_brought_to_one(desk):
    probe = Probe(desk, scans(desk, (1, 3, 200, 4000)))
    assert "a scale for each volume" in probe.said
    raw = scan(desk, ball(desk))
    usual = probe(raw)
    assert usual.std() == pytest.approx(1, abs=0.1)
    for gain in (1e-3, 1e6):
        np.testing.assert_allclose(probe(gain * raw), usual, atol=1e-3)
    background = probe(50 * scan(desk, ball(desk, 0)))
    assert background.mean() == pytest.approx(np.median(usual), abs=0.1)
    assert background.std() == pytest.approx(usual[raw < 200].std(), rel=0.2)


def test_the_margin_around_a_stripped_skull_changes_nothing(desk):
    def head(gain):
        label = ball(desk, 4)
        return gain * scan(desk, label) * (ball(desk, 9) | label), label

    probe = Probe(desk, [head(gain) for gain in (1, 10, 100, 1000)])
    raw, _ = head(5)
    np.testing.assert_allclose(probe(padded(raw, 0))[:, :, : SHAPE[2]], probe(raw), rtol=0.1, atol=0.1)


@pytest.mark.parametrize(("gain", "offset"), [(4000, 0), (1 / 4000, 0), (0.5, 0), (1, 1024)])
def test_a_volume_on_another_scale_is_brought_to_that_of_training_with_a_warning(desk, gain, offset):
    probe = Probe(desk, scans(desk))
    raw = scan(desk, ball(desk))
    usual = probe(raw)
    np.testing.assert_allclose(probe(gain * raw + offset), usual, rtol=0.15, atol=0.15)
    assert "seems to be on another scale" in probe.warning


def test_one_training_volume_on_another_scale_does_not_spoil_the_rest(desk):
    volumes = scans(desk, [1] * 15 + [1000])
    probe = Probe(desk, volumes)
    assert "are brought to theirs: set/15.h5" in probe.said
    np.testing.assert_allclose(probe(volumes[0][0]), standardised(volumes[0][0], volumes[:15]), atol=0.05)


def test_levels_that_tell_the_classes_apart_are_kept(desk):
    labels = [np.full(SHAPE, level, "u1") for level in (0, 1, 0, 1)]
    volumes = [(scan(desk, label), label) for label in labels]
    probe = Probe(desk, volumes)
    for raw, _ in volumes[:2]:
        np.testing.assert_allclose(probe(raw), standardised(raw, volumes), atol=1e-3)


def test_rare_bright_classes_are_within_the_bounds_and_hot_voxels_are_not(desk):
    def spots():
        label = desk.random.choice(3, size=SHAPE, p=[0.994, 0.003, 0.003]).astype("u1")
        return scan(desk, label, noise=0.2), label

    volumes = [spots() for _ in range(4)]
    for i, (raw, label) in enumerate(volumes):
        desk.write(f"set/{i}.h5", raw=with_hot_voxels(raw), label=label)
    desk.train(data={"train": "set"}, train={"steps": 0})
    offset, scale, bounds = (
        desk.read("run/model.h5", f"normalization/input_{name}")[0] for name in ("offset", "scale", "bounds")
    )
    assert 501 < offset + scale * bounds[1] < 1000
    assert bounds[1] <= 32


def test_each_channel_decides_for_itself(desk):
    def channels(gain, ones):
        label = ball(desk)
        mask = np.zeros(SHAPE)
        mask.flat[desk.random.choice(mask.size, ones, replace=False)] = 1
        return np.stack([scan(desk, label), gain * scan(desk, label), mask, np.full(SHAPE, 7)]), label

    volumes = [channels(gain, ones) for gain, ones in ((1, 5), (50, 1), (700, 0), (4000, 9))]
    probe = Probe(desk, volumes)
    assert "a scale for each volume in channel 1, and one for all volumes in the rest" in probe.said
    (sparse, _), (dense, _) = channels(9, 2), channels(9, 3000)
    seen = probe(sparse, 2)
    step = seen.max() - seen.min()
    assert 1 <= step <= 32.1
    for raw in (sparse, dense):
        np.testing.assert_allclose(probe(raw, 2), seen.min() + step * raw[2], atol=1e-3)
    assert probe(sparse, 1).std() == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(probe(sparse, 3), 0, atol=1e-5)


@pytest.mark.parametrize("kind", ["lognormal", "cauchy", "sources", "amplitudes"])
def test_heavy_tails_reach_a_regression_whole(desk, kind):
    def field(amplitude):
        values = {
            "lognormal": desk.random.lognormal(0, 2.5, SHAPE),
            "cauchy": desk.random.standard_cauchy(SHAPE),
            "sources": desk.random.normal(size=SHAPE) + 1e4 * (desk.random.random(SHAPE) < 0.002),
            "amplitudes": amplitude * desk.random.normal(size=SHAPE),
        }[kind].astype("f4")
        return values, 2 * np.roll(values, 1, axis=0)

    volumes = [field(amplitude) for amplitude in (1, 10, 100, 1000)]
    probe = Probe(desk, volumes, "regress")
    for raw in (volumes[0][0], field(1e5)[0], 20 * field(1)[0]):
        np.testing.assert_allclose(probe(raw), standardised(raw, volumes), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_point_sources_reach_a_regression_whole_though_its_target_is_smooth(desk, noise):
    def sources():
        raw = noise * desk.random.normal(size=SHAPE)
        potential = np.zeros(SHAPE)
        for strength in (1, desk.random.uniform(40, 45), desk.random.uniform(100, 110)):
            place = tuple(desk.random.integers(SHAPE))
            raw[place] += strength
            distance = np.linalg.norm(np.moveaxis(np.indices(SHAPE), 0, -1) - place, axis=-1)
            potential += strength / (1 + distance)
        return raw, potential

    volumes = [sources() for _ in range(4)]
    raw, _ = sources()
    np.testing.assert_allclose(Probe(desk, volumes, "regress")(raw), standardised(raw, volumes), atol=1e-4)


def test_a_heavy_tail_is_kept_even_if_the_target_has_none(desk):
    fields = [desk.random.lognormal(0, 2, SHAPE) for _ in range(5)]
    volumes = [(values, np.log(values)) for values in fields[:4]]
    np.testing.assert_allclose(
        Probe(desk, volumes, "regress")(fields[4]), standardised(fields[4], volumes), atol=1e-4
    )


def test_a_regression_bounds_a_hot_voxel_and_warns(desk):
    volumes = scans(desk)
    probe = Probe(desk, volumes, "regress")
    seen = probe(with_hot_voxels(volumes[0][0]))
    np.testing.assert_allclose(seen[1:], standardised(volumes[0][0], volumes)[1:], atol=1e-5)
    assert seen.max() < 12
    assert "warning" in probe.warning


def test_the_warning_fires_under_normalisation_by_volume_too(desk):
    probe = Probe(desk, scans(desk), normalize="volume")
    probe(with_hot_voxels(scan(desk, ball(desk))))
    assert "warning: new.h5: once normalised" in probe.warning


def test_the_scale_of_a_volume_does_not_depend_on_how_it_is_stored_or_read(desk):
    Probe(desk, scans(desk, (1, 20, 300, 4000)))(scan(desk, ball(desk)))
    raw = np.tile(with_hot_voxels(scan(desk, ball(desk))), (5, 5, 5))
    raw += desk.random.normal(size=raw.shape)
    desk.write("plain.h5", raw=raw)
    with h5py.File(desk / "chunked.h5", "w") as file:
        file.create_dataset("raw", data=raw, chunks=(70, 60, 33))
    expected = desk.predict("plain.h5", "--threads", "1")
    np.testing.assert_array_equal(desk.predict("chunked.h5", "--threads", "2", "--memory", "32M"), expected)


def test_a_file_that_runs_the_other_way_gets_the_same_scale(desk):
    def write(name, step, raw, label):
        coordinates = {
            axis: (np.arange(n)[::step], {"units": "m"}) for axis, n in zip("zyx", SHAPE, strict=True)
        }
        backwards = np.s_[::step, ::step, ::step]
        write_netcdf(desk / name, coordinates, raw=raw[backwards], label=label[backwards])

    volumes = scans(desk, (1, 4000))
    for name, step, volume in (("a.nc", 1, 0), ("b.nc", 1, 1), ("reversed.nc", -1, 1)):
        write(name, step, *volumes[volume])
    desk.train(data={"train": ["a.nc", "b.nc"]})
    np.testing.assert_allclose(
        desk.predict("reversed.nc")[:, ::-1, ::-1, ::-1], desk.predict("b.nc"), atol=1e-6
    )


def test_fine_tuning_keeps_the_scale_unless_the_new_volumes_have_another(desk):
    Probe(desk, scans(desk))
    for name, gain in (("alike", 1), ("other", 500)):
        for i, (raw, label) in enumerate(scans(desk, [gain] * 2)):
            desk.write(f"{name}/{i}.h5", raw=raw, label=label)
        desk.train(f"{name}_run", data={"train": name}, model=COPYING, train={"start_from": "run/model.h5"})
    first, alike, other = (
        desk.read(f"{run}/model.h5", "normalization/input_scale") for run in ("run", "alike_run", "other_run")
    )
    assert alike == first
    assert other == pytest.approx(500 * first, rel=0.1)


def test_the_default_model_finds_objects_beside_hot_voxels_and_padding_and_none_in_background(desk):
    for i, (raw, label) in enumerate(scans(desk)):
        desk.write(f"set/{i}.h5", raw=raw, label=label)
    desk.run("train", desk.default_config({"train": "set"}, train={"steps": 60}), "-o", "run")
    label = ball(desk)
    desk.write("dirty.h5", raw=padded(with_hot_voxels(scan(desk, label)), -32768), label=padded(label, 0))
    assert desk.json("evaluate", "run/model.h5", "dirty.h5")["mean_dice"] > 0.95
    desk.write("empty.h5", raw=scan(desk, ball(desk, 0)))
    assert desk.predict("empty.h5", dataset="labels").sum() == 0
