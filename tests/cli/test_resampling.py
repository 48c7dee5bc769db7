"""model.spacing: volumes go to the model's grid, and predictions come back on the file's."""

import json
import os

import h5py
import numpy as np
import pytest
import test_mpi
from test_memory import ON_ONE_CORE, within
from test_streaming import figures, random_model

SMALL = {"architecture": "multigrid", "channels": [4, 4], "depth": 1}
AS_STORED = {"normalize": "none"}
OPEN = (False, False, False)


def write(desk, name, spacing, **datasets):
    desk.write(name, **datasets)
    if spacing is not None:
        with h5py.File(desk / name, "a") as file:
            file["raw"].attrs["element_size_um"] = np.broadcast_to(spacing, 3)


def labelled(desk, name, spacing, shape=(8, 10, 12), **more):
    datasets = desk.labelled(name, shape, **more)
    write(desk, name, spacing, **datasets)
    return datasets


def averaged(line, length, periodic):
    if length <= len(line):
        return np.repeat(line, length).reshape(length, len(line)).mean(1)
    centres = (np.arange(length) + 0.5) * len(line) / length - 0.5
    return np.interp(centres, np.arange(len(line)), line, period=len(line) if periodic else None)


def touched(line, length, _):
    """Counts the old voxels that exist and hold the centre of a new one, or have theirs in it."""
    new, old = np.meshgrid(np.arange(length), np.arange(len(line)), indexing="ij")
    apart = np.abs((2 * new + 1) * len(line) - (2 * old + 1) * length)
    return (apart <= max(length, len(line))) @ line


def along_axes(function, values, shape, periodic):
    values = values.astype("f8")
    for axis in (-3, -2, -1):
        values = np.apply_along_axis(function, axis, values, shape[axis], periodic[axis])
    return values


def resampled(values, shape, periodic=OPEN):
    """The reference. NaN marks a voxel that does not exist."""
    present = ~np.isnan(values)
    sums = along_axes(averaged, np.nan_to_num(values), shape, periodic)
    weights = along_axes(averaged, present, shape, periodic)
    exists = along_axes(touched, present, shape, periodic) > 0
    return np.where(exists, sums / np.where(exists, weights, 1), np.nan)


def random_grids(random):
    """A file's shape and spacing, and its shape at a spacing of 1."""
    shape = random.permutation([random.integers(40, 70), random.integers(6, 30), random.integers(4, 9)])
    spacing = random.choice([1, 0.5, 0.3, 0.7, 1.5, 2, 2.7], 3)
    spacing[0] = random.choice([0.5, 0.6, 1.7])
    return shape, spacing, np.floor(shape * spacing + 0.5).astype(int)


@pytest.mark.parametrize("seed", range(12))
def test_prediction_equals_the_reference_in_one_pass_and_in_tiles(desk, seed):
    random = np.random.default_rng(seed)
    shape, spacing, seen = random_grids(random)
    model = random_model(random, ["gcn", "multigrid"][seed % 2])
    periodic = [boundary == "periodic" for boundary in model["boundary"]]
    classifies = seed % 3 > 0
    labelled(desk, "a.h5", 1)
    data = {"task": "classify" if classifies else "regress", "normalize": "dataset"}
    desk.train(data=data, model=model | {"spacing": 1})
    raw = random.normal(120, 25, size=(2, *shape)).astype("f4")
    raw[:, random.random(shape) < 0.3 * (seed % 4 > 1)] = np.nan
    write(desk, "own.h5", spacing, raw=raw)
    write(desk, "seen.h5", 1, raw=resampled(raw, seen, periodic).astype("f4"))

    options = ("--flip", "zx") if seed % 5 == 0 else ()
    # A floor at zero comes after the resampling, so the reference needs values without one.
    options += () if classifies else ("--set", "predict.non_negative=[]")
    expected = resampled(desk.predict("seen.h5", *options), shape, periodic)
    expected[:, np.isnan(raw[0])] = np.nan
    found = desk.predict("own.h5", *options)
    np.testing.assert_allclose(found, expected, atol=2e-4, rtol=1e-4)
    assert (np.isnan(found) == np.isnan(raw[0])).all()
    if classifies:
        labels = desk.read("out/own_predictions.h5", "labels")
        assert (labels == np.where(np.isnan(raw[0]), 255, found.argmax(0))).all()
        assert (desk.predict("own.h5", "--labels-only", *options, dataset="labels") == labels).all()
    tile = ",".join(map(str, random.integers(5, 20, 3)))
    np.testing.assert_allclose(desk.predict("own.h5", "--tile", tile, *options), found, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_training_sees_what_the_reference_gives(desk, seed):
    random = np.random.default_rng(seed)
    shape, spacing, seen = random_grids(random)
    raw, label = random.normal(size=(2, 2, *shape)).astype("f4")
    mask = random.random(shape) < 0.7
    label[random.random(label.shape) < 0.2] = np.nan
    # What lies outside the mask must not bleed into it.
    write(desk, "own.h5", spacing, raw=np.where(mask, raw, 1e6), label=np.where(mask, label, 1e6), mask=mask)
    raw, label = (resampled(np.where(mask, values, np.nan), seen) for values in (raw, label))
    write(desk, "seen.h5", 1, raw=raw, label=label, mask=~np.isnan(raw[0]))
    for name in ("own", "seen"):
        data = {"task": "regress", "train": f"{name}.h5", "mask": "mask", "normalize_target": False}
        desk.train(name, data=data | AS_STORED, model={"spacing": 1}, train={"patch": "whole"})
    np.testing.assert_allclose(desk.metrics("own")["loss"], desk.metrics("seen")["loss"], rtol=1e-4)


def test_labels_that_were_enlarged_train_as_the_originals_do(desk):
    datasets = labelled(desk, "a.h5", 2, labels=(0, 3, 7, 9))
    write(desk, "fine.h5", [2, 1, 2 / 3], **{k: v.repeat(2, -2).repeat(3, -1) for k, v in datasets.items()})
    for name in ("a", "fine"):
        data = {"train": f"{name}.h5", "ignore_label": 9, "normalize": "dataset"}
        desk.train(name, data=data, model={"spacing": 2})
    np.testing.assert_allclose(desk.metrics("fine")["loss"], desk.metrics("a")["loss"], rtol=1e-4)


@pytest.mark.parametrize("spacing", [0.3, 2.5])
def test_patches_find_a_lone_scribble(desk, spacing):
    label = np.full((30, 30, 30), 9)
    label[22, 5, 10:20], label[22, 5, 20:27] = 0, 1
    write(desk, "a.h5", spacing, raw=desk.random.normal(size=label.shape), label=label)
    desk.train(data={"ignore_label": 9}, model={"spacing": 1}, train={"patch": [4, 4, 4], "steps": 30})
    assert (desk.metrics()["loss"] > 0).all()


def mixed_set(desk, loss):
    for name, spacing in {"a": 1, "b": [2, 0.5, 0.7], "c": 1, "v": [0.4, 1, 1.6], "w": 1}.items():
        shape = (14, 24, 28)
        datasets = desk.labelled(f"{name}.h5", shape, mask=desk.random.random(shape) < 0.9)
        if loss != "cross_entropy":
            datasets["label"] = np.stack([datasets["label"] == 1, datasets["label"] > 0]).astype("f4")
        write(desk, f"{name}.h5", spacing, **datasets)
    data = {"train": ["a.h5", "b.h5", "c.h5"], "validation": ["v.h5", "w.h5"], "mask": "mask"}
    data["task"] = "regress" if loss == "mse" else "classify"
    model = SMALL | {"boundary": ["periodic", "open", "open"]}
    return desk.config(data, model, {"steps": 12, "patch": [8, 12, 12], "loss": loss, "batch": 2})


@pytest.mark.parametrize("loss", ["cross_entropy", "bce", "mse"])
def test_validation_scores_on_the_files_grid_as_evaluate_does(desk, loss):
    run = desk.run("train", mixed_set(desk, loss), "-o", "run", "--json")
    assert "resampling 2 of 5 volumes to the model's spacing, 1 x 1 x 1 um" in run.stderr
    assert "b.h5 from 14x24x28 to 28x12x20" in run.stderr
    assert "spacing = [1.0, 1.0, 1.0]" in (desk / "run/config.toml").read_text()
    words = ("evaluate", "run/model.h5", "v.h5", "w.h5", "--json")
    scored = desk.run(*words, "--report", "r.html")
    assert "resampling 1 of 2 files" in scored.stderr and "warning" not in scored.stderr
    overall, validation = json.loads(scored.stdout), json.loads(run.stdout)["validation"]
    assert overall["voxels"] == validation["voxels"] == sum(desk.read(f"{n}.h5", "mask").sum() for n in "vw")
    for key in ("rmse", "mae", "r2") if loss == "mse" else ("mean_dice", "accuracy"):
        assert validation[key] == pytest.approx(overall[key], rel=1e-3)
    tiled = json.loads(desk.run(*words, "--tile", "5,9,11").stdout)
    np.testing.assert_allclose(figures(tiled), figures(overall), rtol=1e-3)


def test_clean_up_is_scored_on_the_files_grid(desk):
    words = ("train", mixed_set(desk, "cross_entropy"), "-o", "run", "--set", "predict.clean_up={ 2 = 1 }")
    validation = desk.json(*words)["validation"]
    overall = desk.json("evaluate", "run/model.h5", "v.h5", "w.h5")
    for key in ("voxels", "mean_dice", "accuracy"):
        assert validation[key] == pytest.approx(overall[key], rel=1e-3)


def test_ranks_stream_and_predict_what_one_process_does(desk):
    if test_mpi.pytestmark.args[0]:
        pytest.skip("needs MPI")
    config = mixed_set(desk, "cross_entropy")
    alone = desk.json("train", config, "-o", "run")
    shared = test_mpi.mpi_json(desk, 2, "train", config, "-o", "ranks")
    np.testing.assert_allclose(desk.metrics("ranks")["loss"], desk.metrics()["loss"], rtol=1e-3)
    assert shared["validation"]["accuracy"] == pytest.approx(alone["validation"]["accuracy"], rel=1e-2)
    test_mpi.mpi_json(desk, 2, "predict", "run/model.h5", "v.h5", "-o", "shared", "--tile", "6,8,9")
    found = desk.read("shared/v_predictions.h5", "predictions")
    np.testing.assert_allclose(found, desk.predict("v.h5"), atol=1e-5)


def test_a_resumed_run_keeps_its_spacing(desk):
    config = mixed_set(desk, "cross_entropy")
    steady = ("--set", "train.schedule=constant")
    desk.run("train", config, "-o", "whole", *steady)
    desk.run("train", config, "-o", "run", *steady, "--set", "train.steps=5")
    assert "model.spacing was" in desk.refusal(
        "train", config, "-o", "run", "--resume", "--set", "model.spacing=2"
    )
    desk.run("train", config, "-o", "run", *steady, "--resume")
    assert desk.metrics()["loss"].tolist() == desk.metrics("whole")["loss"].tolist()


def test_members_of_an_ensemble_each_have_their_own_grid(desk):
    labelled(desk, "a.h5", 1, (12, 20, 22))
    spacings = {"native": "native", "coarse": [1, 2, 3], "fine": 0.6}
    for name, spacing in spacings.items():
        desk.train(name, model=SMALL | {"spacing": spacing})
    expected = np.mean([desk.predict("a.h5", run=name) for name in spacings], axis=0)
    others = ("--ensemble", "coarse/model.h5", "--ensemble", "fine/model.h5")
    for tile in ((), ("--tile", "5,7,9")):
        np.testing.assert_allclose(desk.predict("a.h5", *others, *tile, run="native"), expected, atol=1e-5)


def test_labels_alone_of_a_large_fine_scan_are_its_likeliest_classes(desk):
    labelled(desk, "a.h5", 1)
    desk.train(model=SMALL | {"spacing": 1})
    write(desk, "fine.h5", [0.3, 0.2, 0.1], raw=desk.random.normal(120, 99, size=(2, 23, 41, 1100)))
    likeliest = desk.predict("fine.h5").argmax(0)
    assert len(np.unique(likeliest)) > 1
    assert (desk.predict("fine.h5", "--labels-only", dataset="labels") == likeliest).all()


def test_labels_do_not_depend_on_which_other_files_are_resampled(desk):
    labelled(desk, "a.h5", 1)
    labelled(desk, "b.h5", 2)
    desk.train(model=SMALL | {"spacing": 1})
    alone = [desk.predict(name, "--labels-only", dataset="labels") for name in ("a.h5", "b.h5")]
    for options in (["--labels-only"], []):
        batch = desk.json("predict", "run/model.h5", "a.h5", "b.h5", "-o", "out", "--overwrite", *options)
        for file, expected in zip(batch["files"], alone, strict=True):
            assert (desk.read(file["output"], "labels") == expected).all()


def test_a_small_difference_and_a_pictures_depth_are_left_alone(desk):
    raw = labelled(desk, "a.h5", 1)["raw"]
    desk.train(model=SMALL)
    write(desk, "near.h5", [1.04, 0.96, 1], raw=raw)
    assert (desk.predict("near.h5") == desk.predict("a.h5")).all()
    write(desk, "one.h5", [1, 1.04, 2], raw=raw)
    write(desk, "flat.h5", [1000, 1, 1], raw=raw[:, :1])
    said = desk.run("predict", "run/model.h5", "one.h5", "flat.h5", "near.h5", "-o", "p").stderr
    assert "resampling 1 of 3 files" in said and "one.h5 from 8x10x12 to 8x10x24" in said


def test_only_the_variety_that_training_had_is_left_alone(desk):
    for name, spacing in {"a": 1, "b": 1, "c": [1.2, 1, 1], "d": [1, 2, 1]}.items():
        labelled(desk, f"set/{name}.h5", spacing)
    said = desk.run("train", desk.config({"train": "set"}, SMALL), "-o", "run").stderr
    assert "resampling 1 of 4 volumes" in said and "d.h5 from 8x10x12 to 8x20x12" in said
    assert desk.read("run/model.h5", "spacing_range").tolist() == [[1, 1.2], [1, 1], [1, 1]]
    labelled(desk, "new.h5", [1.15, 1.2, 0.83])
    assert "from 8x10x12 to 8x12x10" in desk.run("evaluate", "run/model.h5", "new.h5").stderr


@pytest.mark.parametrize("model", [{}, SMALL | {"spacing": "native"}], ids=["gcn", "native"])
def test_a_model_that_does_not_resample_says_that_spacings_differ(desk, model):
    raw = labelled(desk, "a.h5", 1)["raw"]
    labelled(desk, "b.h5", 1)
    labelled(desk, "c.h5", 0.5)
    said = desk.run("train", desk.config({"train": "?.h5"}, model), "-o", "run").stderr
    assert "are not resampled" in said and "c.h5" in said and "resampling" not in said
    write(desk, "fine.h5", 0.5, raw=raw)
    assert (desk.predict("fine.h5") == desk.predict("a.h5")).all()


def test_a_file_without_a_spacing_has_that_of_training(desk):
    raw = labelled(desk, "a.h5", 3)["raw"]
    desk.train(model=SMALL | {"spacing": 6})
    write(desk, "bare.h5", None, raw=raw)
    said = desk.run("predict", "run/model.h5", "bare.h5", "-o", "p").stderr
    assert "warning: these have no spacing" in said and "to 4x5x6" in said
    assert (desk.predict("bare.h5") == desk.predict("a.h5")).all()


def test_without_any_spacing_the_unit_is_a_voxel(desk):
    raw = labelled(desk, "a.h5", None)["raw"]
    desk.train("plain", model=SMALL)
    assert 'spacing = "native"' in (desk / "plain/config.toml").read_text()
    assert "to 8x5x6" in desk.run("train", desk.config(model={"spacing": [1, 2, 2]}), "-o", "run").stderr
    write(desk, "measured.h5", 700, raw=raw)
    assert (desk.predict("measured.h5") == desk.predict("a.h5")).all()


def test_data_spacing_sets_the_unit_and_overrules_the_files(desk):
    labelled(desk, "a.h5", 1000)
    labelled(desk, "fine.h5", 500)
    desk.train(data={"spacing": [2, 1, 1]}, model=SMALL)
    words = ("evaluate", "run/model.h5", "fine.h5")
    said = desk.run(*words).stderr
    assert "resampling" not in said and "warning: fine.h5: its spacing is 500 x 500 x 500" in said
    said = desk.run(*words, "--set", "data.spacing=[1,0.5,0.5]").stderr
    assert "to 4x5x6" in said and "warning" not in said


@pytest.mark.parametrize("wrong", [1e-3, 10, 1e3, 1e30])
def test_a_wrong_unit_is_refused_and_spares_the_other_files(desk, wrong):
    for name, spacing in {"a": 1, "b": 1, "wrong": wrong}.items():
        labelled(desk, f"{name}.h5", spacing)
    desk.train(model=SMALL)
    for words in (
        ("train", desk.config({"train": "*.h5"}, SMALL), "-o", "other"),
        ("predict", "run/model.h5", "wrong.h5", "-o", "out"),
    ):
        message = desk.refusal(*words)
        assert "wrong.h5: its spacing is" in message and "another unit" in message
    desk.run("predict", "run/model.h5", "wrong.h5", "a.h5", "-o", "out", status=2)
    assert [path.name for path in (desk / "out").iterdir()] == ["a_predictions.h5"]


def test_a_doubtful_unit_gets_a_warning(desk):
    labelled(desk, "a.h5", 1)
    labelled(desk, "small.h5", 0.1)
    desk.train(model=SMALL)
    assert "check their unit: small.h5" in desk.run("evaluate", "run/model.h5", "small.h5").stderr


@pytest.mark.parametrize(("spacing", "kept"), [(1.5, "2.0"), (20, "20.0")])
def test_fine_tuning_keeps_the_spacing_for_similar_scans(desk, spacing, kept):
    labelled(desk, "a.h5", 1)
    desk.train("first", model=SMALL | {"spacing": 2})
    labelled(desk, "a.h5", spacing)
    desk.train(model=SMALL, train={"start_from": "first/model.h5"})
    assert f"spacing = [{kept}, {kept}, {kept}]" in (desk / "run/config.toml").read_text()


@pytest.mark.skipif("ANISOGRID_SANITIZED" in os.environ, reason="ASan reserves terabytes")
@pytest.mark.parametrize(
    ("shape", "spacing"), [((256, 256, 256), 1 / 16), ((24, 24, 24), 7)], ids=["fine", "coarse"]
)
def test_memory_stays_within_the_budget_at_a_large_ratio(desk, shape, spacing):
    labelled(desk, "a.h5", 1)
    desk.train("resamples", data=AS_STORED, model={"spacing": 1})
    with h5py.File(desk / "large.h5", "w") as file:
        raw = file.create_dataset("raw", (2, *shape), "u1", chunks=(1, 24, 24, 24), fillvalue=100)
        raw.attrs["element_size_um"] = [spacing] * 3
        file.create_dataset("label", shape, "u1", chunks=(24, 24, 24))
    words = ("resamples/model.h5", "large.h5", "--memory", "64M", *ON_ONE_CORE)
    assert "resampling" in desk.run("predict", *words, "-o", "out", "--labels-only", **within(100)).stderr
    assert desk.read("out/large_predictions.h5", "labels").shape == shape
