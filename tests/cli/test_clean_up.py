"""predict.clean_up: what it drops, against SciPy's components, and when a run chooses it."""

import json

import h5py
import numpy as np
import pytest
from scipy import ndimage
from test_mpi import mpi_json
from test_mpi import pytestmark as needs_mpi

OUTSIDE = 255
RULE = {"foreground": 0.05, 3: 1, 7: 0.3}
GIVEN = "predict.clean_up={ foreground = 0.05, 3 = 1, classes = 0.3 }"
OFF = "predict.clean_up=none"


def cleaned(labels, rule):
    labels = labels.copy()
    for part, share in rule.items():
        chosen = (labels != 0) & (labels != OUTSIDE) if part == "foreground" else labels == part
        numbers, _ = ndimage.label(chosen, np.ones((3, 3, 3)))
        sizes = np.bincount(numbers.ravel())
        labels[chosen & (sizes[numbers] < share * sizes[1:].max())] = 0
    return labels


def write_blotches(desk, name, shape=(14, 30, 41)):
    """Many components of every size, of the classes 3 and 7, in a mask with holes."""
    raw = ndimage.gaussian_filter(desk.random.normal(size=(2, *shape)), (0, 1, 1, 1), mode="wrap")
    raw = (raw / raw.std()).astype("f4")
    label = np.where(raw[0] > 1.4, np.where(raw[1] > 0, 3, 7), 0)
    desk.write(name, raw=raw, label=label, mask=desk.random.random(shape) > 0.05)


@pytest.fixture
def blotches(desk):
    write_blotches(desk, "a.h5")
    model = {"channels": [], "norm": "none"}
    desk.train(data={"mask": "mask"}, model=model, train={"steps": 100, "learning_rate": 0.3})
    return desk


def test_labels_are_cleaned_alike_in_any_tiles_and_probabilities_are_not(blotches):
    raw = blotches.predict("a.h5", dataset="labels")
    probabilities = blotches.read("out/a_predictions.h5", "predictions")
    expected = cleaned(raw, RULE)
    assert 0 < np.isin(expected, (3, 7)).sum() < np.isin(cleaned(raw, {"foreground": 0.05}), (3, 7)).sum()
    for options in ([], ["--tile", "5,7,16"], ["--tile", "14,1,41", "--labels-only"], ["--memory", "12M"]):
        assert np.array_equal(blotches.predict("a.h5", "--set", GIVEN, *options, dataset="labels"), expected)
    np.testing.assert_allclose(blotches.predict("a.h5", "--set", GIVEN), probabilities, atol=1e-6)


def test_evaluate_scores_the_cleaned_labels(blotches):
    labels = blotches.predict("a.h5", "--set", GIVEN, dataset="labels")
    with h5py.File(blotches / "a.h5") as file:
        blotches.write("b.h5", raw=file["raw"][()], mask=file["mask"][()], label=labels)
    for options in ([], ["--tile", "5,7,16", "--report", "page.html"]):
        scores = blotches.json("evaluate", "run/model.h5", "b.h5", "--set", GIVEN, *options)
        assert (scores["accuracy"], scores["mean_hd95"]) == (1, 0)
    assert blotches.json("evaluate", "run/model.h5", "b.h5")["accuracy"] < 1


def test_components_wrap_around_periodic_axes(blotches):
    options = ("--set", GIVEN, "--set", "model.boundary=periodic")
    labels = blotches.predict("a.h5", *options, dataset="labels")
    roll = {"shift": (6, 11, 20), "axis": (-3, -2, -1)}
    blotches.write("b.h5", **{name: np.roll(blotches.read("a.h5", name), **roll) for name in ("raw", "mask")})
    rolled = blotches.predict("b.h5", *options, "--tile", "5,7,16", dataset="labels")
    assert np.array_equal(rolled, np.roll(labels, **roll))


def test_an_ensemble_takes_its_mildest_rule(blotches):
    for run, rule in (("strict", "{ foreground = 0.5, 3 = 1 }"), ("mild", "{ foreground = 0.05, 7 = 1 }")):
        blotches.run("train", "c.toml", "-o", run, "--set", f"predict.clean_up={rule}")
    both = ("--ensemble", "mild/model.h5")
    raw = blotches.predict("a.h5", *both, "--set", OFF, run="strict", dataset="labels")
    labels = blotches.predict("a.h5", *both, run="strict", dataset="labels")
    assert np.array_equal(labels, cleaned(raw, {"foreground": 0.05}))
    assert not np.array_equal(labels, raw)


@needs_mpi
def test_ranks_that_share_a_volume_clean_it_as_one_does(blotches):
    expected = blotches.predict("a.h5", "--set", GIVEN, dataset="labels")
    mpi_json(blotches, 2, "predict", "run/model.h5", "a.h5", "-o", "two", "--set", GIVEN, "--tile", "5,7,16")
    assert np.array_equal(blotches.read("two/a_predictions.h5", "labels"), expected)


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ("largest", '"auto", "none" or a table'),
        ("{ foreground = 2 }", "at most 1"),
        ("{ liver = 1 }", "liver"),
        ("{ 5 = 1 }", "the classes are 0, 3, 7"),
        ("{ 0 = 1 }", "background"),
        ("auto", "only training"),
    ],
)
def test_bad_rules_are_refused(blotches, value, problem):
    words = ("predict", "run/model.h5", "a.h5", "-o", "out", "--set", f"predict.clean_up={value}")
    assert problem in blotches.refusal(*words)


def write_organs(desk, files=10, paired=()):
    """A bright cube of class 1, and a small bright decoy that no short-sighted model can tell from it.

    In the files of `paired`, the small one is a second true object.
    """
    for file in range(files + 4):
        label = np.zeros((14, 16, 24), "u1")
        label[2:12, 2:12, 1:11] = 1
        bright = label.copy()
        bright[4:8, 5:9, 17:21] = 1
        raw = (bright + desk.random.normal(size=label.shape) * 0.05).astype("f4")
        folder = "train" if file < files else "val"
        desk.write(f"{folder}/{file}.h5", raw=raw, label=bright if file in paired else label)
    model = {"architecture": "multigrid", "channels": [4], "depth": 1}
    train = {"steps": 40, "loss": "cross_entropy_dice", "augment": ["shift", "gain", "gamma", "noise"]}
    return desk.default_config({"train": "train", "validation": "val"}, model, train)


def stored_config(desk, run="run"):
    return desk.read(f"{run}/model.h5", "config").tobytes().decode()


def test_a_run_keeps_a_clean_up_that_gains_and_reports_the_score_with_it(desk):
    done = desk.run("train", write_organs(desk), "-o", "run", "--json")
    assert "clean-up: predict.clean_up = { foreground = 0." in done.stderr
    assert "clean_up = { foreground = 0." in stored_config(desk)
    scores = desk.json("evaluate", "run/model.h5", "val")
    assert json.loads(done.stdout)["validation"]["confusion"] == scores["confusion"]
    assert (
        scores["mean_dice"] > desk.json("evaluate", "run/model.h5", "val", "--set", OFF)["mean_dice"] + 0.005
    )
    assert not desk.predict("val/10.h5", dataset="labels")[:, :, 14:].any()

    model = (desk / "run/model.h5").read_bytes()
    desk.run("train", "c.toml", "-o", "run", "--resume")
    assert (desk / "run/model.h5").read_bytes() == model


@needs_mpi
def test_ranks_choose_the_clean_up_together(desk):
    trained = mpi_json(desk, 2, "train", write_organs(desk), "-o", "run")
    assert "clean_up = { foreground = 0." in stored_config(desk)
    assert trained["validation"]["confusion"] == desk.json("evaluate", "run/model.h5", "val")["confusion"]


def test_one_second_object_in_the_training_labels_rules_it_out(desk):
    done = desk.run("train", write_organs(desk, paired=[3]), "-o", "run")
    assert "clean-up: none, since the labels do not rule out" in done.stderr
    assert "clean_up" not in stored_config(desk)


def test_a_class_that_only_scribbles_show_rules_it_out(desk):
    config = write_organs(desk)
    for path in (desk / "train").iterdir():
        with h5py.File(path, "r+") as file:
            scribble = np.where(desk.random.random(file["label"].shape) < 0.2, file["label"], OUTSIDE)
            scribble[11:13, 13:15, 20:22] = 2
            file["scribble"] = scribble.astype("u1")
    keys = ["target=scribble", "validation_target=label", f"ignore_label={OUTSIDE}"]
    done = desk.run(
        "train", config, "-o", "run", "--set=train.steps=100", *(f"--set=data.{key}" for key in keys)
    )
    assert "clean-up" in done.stderr
    assert "foreground = " not in stored_config(desk).partition("[predict]")[2]


def test_there_is_none_without_a_gain(desk):
    done = desk.run("train", write_organs(desk, paired=range(14)), "-o", "run", "--set", "train.steps=200")
    assert "clean-up: none, since dropping small components gains nothing" in done.stderr


@pytest.mark.parametrize("sections", [{"data": {"validation": None}}, {"model": {"architecture": "gcn"}}])
def test_there_is_none_without_validation_or_for_a_gcn(desk, sections):
    write_organs(desk)
    data = {"train": "train", "validation": "val"} | sections.get("data", {})
    model = {"architecture": "multigrid", "channels": [4]} | sections.get("model", {})
    assert "clean-up" not in desk.run("train", desk.config(data, model, {"steps": 40}), "-o", "run").stderr
    assert "clean_up" not in stored_config(desk)


def test_components_that_outgrow_the_memory_fail_their_file(blotches):
    raw = np.zeros((2, 60, 90, 90), "f4")
    raw[0] = -1
    raw[0, ::3, ::3, ::3] = 100
    blotches.write(
        "specks.h5", raw=raw + blotches.random.normal(size=raw.shape) * 0.1, mask=np.ones(raw.shape[1:])
    )
    words = ("predict", "run/model.h5", "specks.h5", "-o", "out", "--set", GIVEN, "--memory")
    assert "specks.h5: its predicted labels have too many" in blotches.run(*words, "20M", status=2).stderr
    assert not (blotches / "out/specks_predictions.h5").exists()
    blotches.run(*words, "500M")


def test_holes_in_the_mask_are_not_components(blotches):
    raw = np.full((2, 60, 90, 90), -1, "f4")
    mask = np.ones(raw.shape[1:])
    mask[::3, ::3, ::3] = 0
    blotches.write("holes.h5", raw=raw + blotches.random.normal(size=raw.shape) * 0.1, mask=mask)
    labels = blotches.predict("holes.h5", "--set", GIVEN, "--memory", "20M", dataset="labels")
    assert np.array_equal(labels == OUTSIDE, mask == 0)
