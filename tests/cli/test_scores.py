"""Scores that must not flatter a worse model, or depend on the memory, the units or the length of a run."""

import csv
import json

import h5py
import numpy as np
import pytest

SHAPE = (6, 8, 12)


def slab(begin, end, shape=SHAPE):
    """Label 1 from x = begin up to end."""
    label = np.zeros(shape, "u1")
    label[..., begin:end] = 1
    return label


@pytest.fixture
def copier(desk):
    """A desk whose model predicts label 1 just where its input is 1."""
    label = desk.random.integers(2, size=SHAPE)
    desk.write("a.h5", raw=label.astype("f4"), label=label)
    desk.train(data={"normalize": "none"}, train={"steps": 150, "learning_rate": 0.1})
    return desk


def write_case(desk, name, predicted, truth, spacing=None):
    desk.write(name, raw=predicted.astype("f4"), label=truth)
    if spacing:
        with h5py.File(desk / name, "r+") as file:
            file["raw"].attrs["element_size_um"] = [spacing] * 3


def evaluate(desk, *words):
    done = desk.run("evaluate", "run/model.h5", *words, "--json")
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize(
    ("spacing", "options", "value", "unit", "shown"),
    [
        (None, [], 6, "voxels", "6.000 voxels"),
        (8000, [], 48000, "um", "48.00 mm"),
        (0.004, [], 0.024, "um", "24.00 nm"),
        (8000, ["--set", "data.spacing=[500,500,500]"], 3000, "data.spacing", "3000 spacing units"),
    ],
)
def test_hd95_comes_with_its_unit_everywhere(copier, spacing, options, value, unit, shown):
    write_case(copier, "b.h5", slab(2, 3), slab(8, 9), spacing)
    scores, _ = evaluate(copier, "b.h5", *options, "--csv", "s.csv", "--report", "s.html")
    for row in (scores, scores["files"][0], next(csv.DictReader((copier / "s.csv").open()))):
        assert (float(row["mean_hd95"]), row["hd95_unit"]) == (pytest.approx(value), unit)
    assert (copier / "s.html").read_text().count(shown) == 3  # overall, the file and the class
    assert copier.run("evaluate", "run/model.h5", "b.h5", *options).stdout.count(shown) == 3


def test_hd95_is_not_averaged_over_different_units(copier):
    write_case(copier, "with.h5", slab(2, 3), slab(8, 9), 1000)
    write_case(copier, "without.h5", slab(2, 3), slab(4, 5))
    scores, notes = evaluate(copier, "with.h5", "without.h5", "--report", "s.html")
    assert [file["mean_hd95"] for file in scores["files"]] == pytest.approx([6000, 2])
    assert scores["mean_hd95"] is scores["classes"][1]["hd95"] is scores["hd95_unit"] is None
    assert "without.h5 has none" in notes and "without.h5 has none" in (copier / "s.html").read_text()
    # A file with nothing to measure has no say.
    write_case(copier, "empty.h5", slab(0, 0), slab(0, 0))
    assert evaluate(copier, "with.h5", "empty.h5")[0]["mean_hd95"] == pytest.approx(6000)


def test_hd95_is_not_averaged_over_only_the_files_that_fit(copier):
    rough = copier.random.integers(2, size=(700, 700, 2), dtype="u1")
    write_case(copier, "rough.h5", rough, rough)
    write_case(copier, "small.h5", slab(2, 3), slab(8, 9))
    scores, notes = evaluate(copier, "rough.h5", "small.h5", "--memory", "32M", "--threads", 1)
    assert [file["mean_hd95"] for file in scores["files"]] == [None, 6]
    assert scores["mean_hd95"] is scores["classes"][1]["hd95"] is None
    assert "no overall hd95" in notes


def test_missing_a_class_altogether_does_not_improve_hd95(copier):
    write_case(copier, "near.h5", slab(2, 3), slab(4, 5))
    write_case(copier, "missed.h5", slab(0, 0), slab(8, 9))
    diagonal = np.linalg.norm(np.array(SHAPE) - 1)
    assert evaluate(copier, "near.h5", "missed.h5")[0]["mean_hd95"] == pytest.approx((2 + diagonal) / 2)


def test_without_foreground_a_false_positive_earns_no_dice_that_a_perfect_model_lacks(copier):
    write_case(copier, "perfect.h5", slab(0, 0), slab(0, 0))
    write_case(copier, "false.h5", slab(2, 3), slab(0, 0))
    (perfect, _), (false, notes) = evaluate(copier, "perfect.h5"), evaluate(copier, "false.h5")
    assert perfect["mean_dice"] is false["mean_dice"] is None and "foreground" in notes
    assert perfect["accuracy"] == 1 > false["accuracy"]
    # Beside a file that has some, it counts against the model.
    write_case(copier, "right.h5", slab(2, 5), slab(2, 5))
    assert evaluate(copier, "right.h5", "false.h5")[0]["mean_dice"] == 0.5


@pytest.mark.parametrize(
    ("loss", "trained", "held"), [(None, (0, 1), (0,)), ("bce", (0, 1), (0,)), (None, (0, 1, 2), (0, 1))]
)
def test_validation_that_lacks_the_classes_neither_picks_nor_stops(desk, loss, trained, held):
    desk.labelled("a.h5", labels=trained)
    # Its labels have nothing to do with its input, so learning only makes its scores worse.
    desk.write("v.h5", raw=desk.labelled("v.h5", labels=trained)["raw"], label=np.full((5, 6, 7), held[-1]))
    train = {"steps": 60, "learning_rate": 0.05, "validate_every": 1, "patience": 5, "loss": loss}
    done = desk.run("train", desk.config({"validation": "v.h5"}, train=train), "-o", "run", "--json")
    result = json.loads(done.stdout)
    assert result["saved_step"] == result["steps"] == 60
    assert "warning: validation has no voxel of" in done.stderr


def add_sweep(desk, config, lines):
    with open(desk / config, "a") as file:
        file.write(f"\n[sweep]\n{lines}\n")
    return config


def test_a_sweep_does_not_rank_by_dice_without_foreground(desk):
    desk.labelled("a.h5", labels=(0, 1))
    desk.labelled("v.h5", labels=(0,))
    config = add_sweep(desk, desk.config({"validation": "v.h5"}), "train.steps = [0, 20]")
    assert "no foreground" in desk.run("sweep", config, "-o", "sweep", status=2).stderr
    assert len(list(desk.folder.glob("sweep/runs/*"))) == 1


def test_a_fold_without_foreground_counts_for_no_combination(desk):
    for i, labels in enumerate([(0, 1), (0, 1), (0,)]):
        desk.labelled(f"set/{i}.h5", labels=labels)
    config = add_sweep(desk, desk.config({"train": "set"}), "train.steps = [0, 20]\nfolds = 3")
    for row in desk.json("sweep", config, "-o", "sweep")["ranking"]:
        scores = [run["score"] for run in row["runs"] if run["score"] is not None]
        assert len(scores) == 2 and row["mean"] == pytest.approx(np.mean(scores))


def write_large(desk, name, side, label):
    """Of one label but for a corner. Chunks that are never written take no room."""
    (desk / name).parent.mkdir(exist_ok=True)
    with h5py.File(desk / name, "w") as file:
        for key, kind in (("raw", "f4"), ("label", "u1")):
            file.create_dataset(key, (side,) * 3, kind, chunks=(32,) * 3)[:8, :8, :8] = label


def large_validation_config(desk, labels):
    label = desk.random.integers(4, size=SHAPE)
    desk.write("a.h5", raw=label.astype("f4"), label=label)
    for i, (side, own) in enumerate(labels):
        write_large(desk, f"v/{i:02}.h5", side, own)
    return desk.config({"validation": "v", "normalize": "none"}, {"channels": [2]}, {"steps": 1})


def test_thinning_keeps_each_phase_alike_and_a_rare_label(desk):
    # Twice the limit, in which every second file would be of one phase.
    labels = [(128, 3 if i == 5 else 1 + i % 2) for i in range(16)]
    result = desk.json("train", large_validation_config(desk, labels), "-o", "run")["validation"]
    first, second, rare = (part["voxels"] // 8**3 for part in result["classes"][1:])
    assert result["voxels"] == 2**24 and rare == 1 and min(first, second) >= 3


def test_thinning_takes_the_foreground_of_each_of_a_few_large_volumes(desk):
    config = large_validation_config(desk, [(264, 1), (264, 2)])
    result = desk.json("train", config, "-o", "run")["validation"]
    assert result["voxels"] <= 2**24 and [part["voxels"] for part in result["classes"][1:3]] == [8**3] * 2
    desk.run("train", config, "-o", "run", "--resume", "--set", "train.steps=2")


@pytest.mark.parametrize(("inside", "is_thinned"), [(40, False), (260, True)])
def test_thinning_counts_only_the_box_of_the_mask(desk, inside, is_thinned):
    desk.labelled("a.h5", mask=np.ones((5, 6, 7), bool))
    with h5py.File(desk / "v.h5", "w") as file:
        file.create_dataset("raw", (2, 264, 264, 264), "u1", chunks=True, fillvalue=100)
        file.create_dataset("label", (264,) * 3, "u1", chunks=True)[-9:, -9:, -9:] = 1
        file.create_dataset("mask", (264,) * 3, "u1", chunks=True)[-inside:, -inside:, -inside:] = 1
    config = desk.config({"validation": "v.h5", "mask": "mask"}, train={"steps": 1})
    done = desk.run("train", config, "-o", "run", "--json")
    scores = json.loads(done.stdout)["validation"]
    assert ("validation: only" in done.stderr) == is_thinned
    assert 2**22 < scores["voxels"] <= 2**24 if is_thinned else scores["voxels"] == inside**3
    assert scores["classes"][1]["voxels"] == 9**3


def test_a_sweep_ranks_on_all_validation_data_though_its_runs_thin_it(desk):
    config = large_validation_config(desk, [(128, 1 + i % 3) for i in range(9)])
    add_sweep(desk, config, 'seeds = [0]\nmetric = "mean_iou"')
    steps = (
        "--set",
        "train.steps=100",
        "--set",
        "train.learning_rate=0.1",
        "--set",
        "train.validate_every=100",
    )
    (run,) = desk.json("sweep", config, "-o", "sweep", *steps)["ranking"][0]["runs"]
    whole = desk.json("evaluate", f"{run['folder']}/model.h5", "v")
    assert run["score"] == pytest.approx(whole["mean_iou"], rel=1e-9) and run["score"] > 0
