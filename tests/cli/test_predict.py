import resource
import signal

import h5py
import numpy as np
import pytest


def identity_model(desk, channels, **data):
    """A model whose predictions are its normalised input."""
    for path in list(desk.folder.glob("*.h5")):
        with h5py.File(path, "r+") as file:
            file["label"] = file["raw"][()]
    desk.train(
        data={"task": "regress", "normalize_target": False} | data,
        model={"channels": []},
        train={"steps": 0},
    )
    with h5py.File(desk / "run/model.h5", "r+") as model:
        model["layers/0/weight"][...] = [np.zeros((channels, channels))] * 3 + [np.eye(channels)]


def test_weights_written_with_h5py_give_a_cross_shaped_convolution(desk):
    raw = desk.random.normal(size=(2, 4, 5, 6))
    desk.write("a.h5", raw=raw, label=raw[0])
    desk.train(
        data={"task": "regress", "normalize": "none", "normalize_target": False},
        model={"channels": [], "weights": "direction", "norm": "none"},
        train={"steps": 0},
    )
    weight = desk.random.normal(size=(7, 2, 1))
    with h5py.File(desk / "run/model.h5", "r+") as model:
        model["layers/0/weight"][...] = weight
        del model["layers/0/bias"]
        model["layers/0/bias"] = [0.5]
    padded = np.pad(raw, [(0, 0), (1, 1), (1, 1), (1, 1)])
    taps = [np.roll(padded, shift, axis) for axis in (1, 2, 3) for shift in (1, -1)] + [padded]
    expected = np.einsum("tizyx,tio->ozyx", taps, weight)[:, 1:-1, 1:-1, 1:-1] + 0.5
    np.testing.assert_allclose(desk.predict("a.h5"), expected, atol=1e-5)


@pytest.mark.parametrize("mode", ["volume", "dataset", "percentile", "peak", "none"])
def test_normalisation_is_over_the_mask(desk, mode):
    volumes = {}
    for name, scale in (("a.h5", 1), ("b.h5", 7), ("new.h5", 3)):
        raw = (desk.random.gamma(2, scale, size=(2, 5, 6, 7)) + 10).astype("f4")
        mask = desk.random.random((5, 6, 7)) < 0.7
        raw[:, ~mask] = 1e9
        desk.write(name, raw=raw, mask=mask)
        volumes[name] = raw[:, mask].astype("f8")
    identity_model(desk, 2, train=["a.h5", "b.h5"], mask="mask", normalize=mode)
    own, pooled = volumes["new.h5"], np.hstack([volumes["a.h5"], volumes["b.h5"]])
    low, high = np.percentile(own, [1, 99], axis=1)
    offset, scale = {
        "volume": (own.mean(1), own.std(1)),
        "dataset": (pooled.mean(1), pooled.std(1)),
        "percentile": (low, high - low),
        "peak": (0, np.linalg.norm(own, axis=0).max()),
        "none": (0, 1),
    }[mode]
    predicted = desk.predict("new.h5")
    np.testing.assert_allclose(predicted[:, mask].T, (own.T - offset) / scale, atol=1e-5)
    assert np.isnan(predicted[:, ~mask]).all()


@pytest.mark.parametrize("mode", ["volume", "dataset", "percentile"])
def test_a_constant_channel_is_harmless(desk, mode):
    desk.write("a.h5", raw=np.full((1, 3, 4, 5), 0.1))
    identity_model(desk, 1, normalize=mode)
    assert (desk.predict("a.h5") == 0).all()


@pytest.mark.parametrize(("labels", "dtype"), [((0, 1), "u1"), ((0, 255), "u2"), ((-1, 70000), "i8")])
def test_labels_outside_the_mask_have_the_recorded_fill_value(desk, labels, dtype):
    mask = desk.random.random((6, 7)) < 0.5
    desk.labelled("a.h5", labels=labels, mask=mask)
    with h5py.File(desk / "a.h5", "r+") as file:
        file["raw"].attrs["element_size_um"] = [3, 1, 1]
    desk.train(data={"mask": "mask"})
    probabilities = desk.predict("a.h5")
    with h5py.File(desk / "out/a_predictions.h5") as file:
        found = file["labels"]
        assert found.dtype == dtype
        assert found.fillvalue == found.attrs["_FillValue"] not in labels
        assert (found[()][:, ~mask] == found.fillvalue).all()
        assert (found[()] == np.array(labels)[probabilities.argmax(0)])[:, mask].all()
        assert found.attrs["element_size_um"].tolist() == [3, 1, 1]
    np.testing.assert_allclose(probabilities.sum(0)[:, mask], 1, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_tiles_leave_no_seams(desk, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 24, 3).tolist())
    desk.labelled("a.h5", shape, mask=random.random(shape) < 0.85)
    model = {
        "channels": [5, 5],
        "boundary": random.choice(["open", "periodic"], 3).tolist(),
        "norm": ["symmetric", "symmetric", "mean", "relation"][seed % 4],
        "dilation": random.integers(1, 3, 3).tolist(),
    }
    desk.train(data={"mask": "mask"}, model=model)
    tile = ",".join(map(str, random.integers(2, 8, 3)))
    np.testing.assert_allclose(desk.predict("a.h5", "--tile", tile), desk.predict("a.h5"), atol=1e-6)
    tiled, whole = (desk.json("evaluate", "run/model.h5", "a.h5", *more) for more in (["--tile", tile], []))
    assert tiled["confusion"] == whole["confusion"]


def test_little_memory_gives_the_same_predictions(desk):
    desk.labelled("a.h5", (20, 30, 40))
    desk.train(model={"channels": [64, 64]}, train={"steps": 0})
    np.testing.assert_allclose(desk.predict("a.h5", "--memory", "4M"), desk.predict("a.h5"), atol=1e-6)
    assert "--memory" in desk.refusal("predict", "run/model.h5", "a.h5", "-o", "p", "--memory", "100K")


def test_a_failed_write_leaves_the_old_output(desk):
    desk.labelled("a.h5", (20, 30, 40))
    desk.train()
    desk.predict("a.h5")
    before = desk.contents()

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    words = ("predict", "run/model.h5", "a.h5", "-o", "out", "--overwrite")
    assert "cannot write out/a_predictions.h5" in desk.run(*words, status=1, preexec_fn=small_disk).stderr
    assert desk.contents() == before


def test_an_ensemble_must_predict_the_same_quantity(desk):
    desk.labelled("a.h5", salt=desk.random.normal(size=(5, 6, 7)))
    desk.train(data={"task": "regress"})
    desk.train("other", data={"task": "regress", "target": "salt"})
    more = ("--ensemble", "other/model.h5")
    assert "data.target" in desk.refusal("predict", "run/model.h5", "a.h5", "-o", "out", *more)
    mean = (desk.predict("a.h5") + desk.predict("a.h5", run="other")) / 2
    np.testing.assert_allclose(desk.predict("a.h5", *more, "--set", "data.target=salt"), mean, atol=1e-5)
