import re
import tomllib

import h5py
import numpy as np
import pytest

THREE_LEVELS = {"architecture": "multigrid", "channels": [16, 32, 64]}


def resolved(desk, run="run"):
    return tomllib.loads((desk / run / "config.toml").read_text())


def with_spacing(desk, name, spacing):
    with h5py.File(desk / name, "r+") as file:
        file["raw"].attrs["element_size_um"] = spacing


def test_the_default_model_sees_what_a_gcn_cannot(desk):
    """The label is the input's sign six voxels to the left."""
    raw = desk.random.normal(size=(4, 4, 12)).repeat(4, axis=2)
    desk.write("a.h5", raw=raw, label=np.roll(raw, 6, axis=2) > 0)
    message = desk.run("train", desk.default_config(train={"steps": 150}), "-o", "run").stderr
    assert re.search(r"multigrid 1(-\d+)+-2, weights direction, self root, norm none", message)
    assert "every score is on training data" in message
    assert desk.json("evaluate", "run/model.h5", "a.h5")["accuracy"] > 0.9


def test_defaults_never_mirror_a_label_in_a_corner_and_leave_regression_alone(desk):
    desk.labelled("a.h5", label=np.pad(np.ones((2, 2, 2), int), [(0, 3), (0, 4), (0, 5)]))
    desk.run("train", desk.default_config(), "-o", "run")
    assert not {"flip_z", "flip_y", "flip_x", "turn"} & set(resolved(desk)["train"]["augment"])
    desk.run("train", desk.default_config({"task": "regress"}), "-o", "values")
    assert resolved(desk, "values")["train"]["augment"] == []


def test_coarsening_follows_the_files_spacing_unless_the_config_has_one(desk):
    desk.labelled("a.h5", (16, 16, 16))
    with_spacing(desk, "a.h5", [2.2, 1, 1])
    desk.run("train", desk.default_config(model=THREE_LEVELS), "-o", "run")
    assert resolved(desk)["model"]["coarsening"] == [[1, 2, 2], [2, 2, 2]]
    desk.run("train", desk.default_config({"spacing": [1, 1, 5]}, THREE_LEVELS), "-o", "given")
    assert resolved(desk, "given")["model"]["coarsening"] == [[2, 2, 1], [2, 2, 1]]


@pytest.mark.parametrize(
    ("depths", "unit", "expected"),
    [([9, 6, 3, 0, -3], "metres", [3e6, 1e6, 5e5]), ([0, 1, 3, 6, 10], "m", None), (range(5), "hPa", None)],
)
def test_dimension_scales_give_spacing_only_if_uniform_lengths(desk, depths, unit, expected):
    desk.labelled("a.h5", z=list(depths), y=np.arange(6) / 1e3, x=np.arange(7) * 50)
    with h5py.File(desk / "a.h5", "r+") as file:
        for dimension, (name, units) in enumerate({"z": unit, "y": "km", "x": np.bytes_("cm")}.items(), 1):
            file[name].attrs["units"] = units
            file[name].make_scale()
            file["raw"].dims[dimension].attach_scale(file[name])
    desk.train()
    with h5py.File(desk / "run/model.h5") as model:
        assert model["spacing"][()] == pytest.approx(expected) if expected else "spacing" not in model


@pytest.mark.parametrize("seed", range(8))
def test_tiles_leave_no_seams(desk, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.permutation([[72, 75, 96, 90][seed % 4], *random.integers(1, 14, 2)]).tolist())
    desk.labelled("a.h5", shape, mask=random.random(shape) < 0.9)
    model = {
        "architecture": "multigrid",
        "channels": [4, 5, 6],
        "depth": 1,
        "boundary": ["open", "periodic"][seed // 4],
        "norm": ["none", "symmetric"][seed // 2 % 2],
    }
    desk.train(data={"mask": "mask"}, model=model)
    tile = ",".join(map(str, random.integers(5, 15, 3)))
    np.testing.assert_allclose(desk.predict("a.h5", "--tile", tile), desk.predict("a.h5"), atol=1e-6)


def test_prediction_warns_of_unfamiliar_spacing_and_intensities(desk):
    raw = desk.labelled("a.h5")["raw"]
    with_spacing(desk, "a.h5", [2, 1, 1])
    desk.train()
    desk.write("bright.h5", raw=raw * 50)
    desk.write("fine.h5", raw=raw)
    with_spacing(desk, "fine.h5", [1, 1, 1])
    said = {
        name: desk.run("predict", "run/model.h5", f"{name}.h5", "-o", "p").stderr
        for name in ("a", "bright", "fine")
    }
    assert "warning" not in said["a"]
    assert "warning: bright.h5: channel 0 has mean" in said["bright"]
    desk.train("fixed", data={"normalize": "dataset"})
    desk.write("brighter.h5", raw=raw + 150)
    warning = desk.run("predict", "fixed/model.h5", "brighter.h5", "-o", "p").stderr
    assert "warning: brighter.h5: once normalised, channel 0 has mean" in warning
    assert "warning: fine.h5: its spacing is 1 x 1 x 1, where training had 2 x 1 x 1" in said["fine"]
    with h5py.File(desk / "p/fine_predictions.h5") as file:
        assert file["labels"].attrs["element_size_um"].tolist() == [1, 1, 1]


def test_every_augmentation_repeats_at_any_thread_count(desk):
    desk.labelled("a.h5", (20, 21, 22))
    kinds = [
        "shift",
        "flip_z",
        "flip_y",
        "flip_x",
        "turn",
        "rotate",
        "scale",
        "elastic",
        "gain",
        "gamma",
        "noise",
        "blur",
    ]
    config = desk.default_config(train={"steps": 12, "patch": [9, 16, 18], "augment": kinds})
    for threads in (1, 3):
        desk.run("train", config, "-o", threads, "--threads", threads)
    assert (desk / "1/model.h5").read_bytes() == (desk / "3/model.h5").read_bytes()


def test_fine_tuning_for_other_classes_starts_only_the_last_layer_afresh(desk):
    desk.labelled("a.h5", (8, 8, 8))
    desk.run("train", desk.default_config(model=THREE_LEVELS), "-o", "run")
    desk.labelled("a.h5", (4, 20, 20), labels=(0, 5))
    config = desk.default_config(train={"steps": 0, "start_from": "run/model.h5"})
    assert "a new last layer" in desk.run("train", config, "-o", "tuned").stderr
    np.testing.assert_array_equal(
        *(desk.read(f"{run}/model.h5", "layers/14/weight") for run in ("run", "tuned"))
    )
    assert desk.read("tuned/model.h5", "layers/15/weight").shape == (1, 16, 2)
    assert resolved(desk, "tuned")["model"]["coarsening"] == resolved(desk)["model"]["coarsening"]


def test_flips_and_ensembles_are_plain_averages(desk):
    data = desk.labelled("a.h5")
    desk.write("mirrored.h5", raw=data["raw"][..., ::-1])
    model = {"weights": "direction"}
    desk.train(model=model)
    desk.train("other", model=model, data={"normalize": "percentile"}, train={"seed": 1})
    plain, other = desk.predict("a.h5"), desk.predict("a.h5", run="other")
    flipped = (plain + desk.predict("mirrored.h5")[..., ::-1]) / 2
    np.testing.assert_allclose(desk.predict("a.h5", "--flip", "x", "--tile", "3,3,3"), flipped, atol=1e-6)
    np.testing.assert_allclose(
        desk.predict("a.h5", "--ensemble", "other/model.h5"), (plain + other) / 2, atol=1e-6
    )
    scores = desk.json("evaluate", "run/model.h5", "a.h5", "--ensemble", "other/model.h5")
    assert scores["accuracy"] == pytest.approx(((plain + other).argmax(0) == data["label"]).mean())
    desk.train("values", data={"task": "regress"})
    assert "--ensemble" in desk.refusal("evaluate", "run/model.h5", "a.h5", "--ensemble", "values/model.h5")


def test_an_ensemble_must_read_the_same_datasets(desk):
    desk.labelled("a.h5", extra=desk.random.normal(size=(5, 6, 7)))
    desk.train(data={"input": ["raw", "extra"]})
    desk.train("other", data={"input": ["extra", "raw"]})
    assert "input datasets" in desk.refusal(
        "evaluate", "run/model.h5", "a.h5", "--ensemble", "other/model.h5"
    )


def test_spacing_from_the_config_is_compared_like_with_like(desk):
    desk.labelled("a.h5")
    with_spacing(desk, "a.h5", [1, 1, 1])
    desk.train(data={"spacing": [5, 1, 1]})
    words = ("evaluate", "run/model.h5", "a.h5")
    assert "warning" not in desk.run(*words).stderr
    assert "its spacing is 1 x 1 x 1" in desk.run(*words, "--set", "data.spacing=1").stderr
