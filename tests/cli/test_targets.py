"""Losses, label transforms and time steps."""

import tomllib

import h5py
import numpy as np
import pytest


def first_loss(desk, data=None, **train):
    """The untrained model's loss, and its predictions."""
    desk.train(data=data, train={"steps": 1, "learning_rate": 0} | train)
    return desk.metrics()["loss"][0], desk.predict("a.h5")


def test_balanced_weights_are_resolved_and_class_shares_printed(desk):
    label = np.zeros((5, 6, 7), "u1")
    label[0] = 3
    desk.labelled("a.h5", label=label)
    loss, chances = first_loss(desk, class_weights="balanced")
    assert tomllib.loads((desk / "run/config.toml").read_text())["train"]["class_weights"] == [0.625, 2.5]
    assert loss == pytest.approx(
        -(np.log(chances[0, 1:]).mean() + np.log(chances[1, 0]).mean()) / 2, rel=1e-5
    )
    assert "classes: 0 (80%), 3 (20%)" in desk.run("train", "c.toml", "-o", "again").stderr
    assert "class_weights has 3" in desk.refusal(
        "train", "c.toml", "-o", "x", "--set", "train.class_weights=[1,2,3]"
    )


def test_dice_loss_with_an_absent_class_and_sparse_labels(desk):
    label = desk.labelled("a.h5", labels=(0, 1, 9))["label"]
    loss, chances = first_loss(desk, {"classes": [0, 1, 2], "ignore_label": 9}, loss="dice")
    found, truth = chances[1:, label != 9], label[label != 9] == np.array([[1], [2]])
    dice = (2 * (found * truth).sum(1) + 1) / (found.sum(1) + truth.sum(1) + 1)
    assert loss == pytest.approx(1 - dice.mean(), rel=1e-5)


def test_several_labels_at_once(desk):
    raw = desk.random.normal(size=(2, 6, 7, 8))
    desk.write("a.h5", raw=raw, first=raw[0] > 0, second=(raw[1] > 0.5) * 255, counts=raw[0].round())
    data = {"target": ["first", "second"], "validation": "a.h5"}
    summary = desk.train(data=data, train={"loss": "bce", "steps": 150, "learning_rate": 0.05})
    labels, truth = desk.predict("a.h5", dataset="labels"), np.array([raw[0] > 0, raw[1] > 0.5])
    dice = 2 * (labels * truth).sum((1, 2, 3)) / (labels.sum((1, 2, 3)) + truth.sum((1, 2, 3)))
    assert dice.min() > 0.9
    assert [c["dice"] for c in desk.json("evaluate", "run/model.h5", "a.h5")["classes"]] == pytest.approx(
        dice
    )
    assert summary["validation"]["mean_dice"] == pytest.approx(dice.mean())
    assert "cross_entropy" in desk.refusal("train", "c.toml", "-o", "x", "--set", "data.target=counts")


@pytest.mark.parametrize(("transform", "voxels"), [("foreground", 4 * 4 * 25), ("boundaries", 4 * 4 * 50)])
def test_instance_labels_become_foreground_or_boundaries(desk, transform, voxels):
    ids = np.zeros((4, 4, 104), "u2")
    ids[..., 1:100:4] = np.arange(1, 26)
    if transform == "boundaries":
        ids = np.broadcast_to(np.arange(104) // 4, ids.shape)
    desk.labelled("a.h5", ids.shape, label=ids)
    assert "data.target_transform" in desk.refusal("train", desk.config(), "-o", "run")
    desk.train(data={"target_transform": transform})
    assert desk.json("evaluate", "run/model.h5", "a.h5")["classes"][1]["voxels"] == voxels


def test_lead_pairs_each_step_with_a_later_one_and_scores_skill(desk):
    first = desk.random.normal(size=(4, 5, 12))
    field = np.array([np.roll(first, t, axis=2) for t in range(7)])
    desk.write("a.h5", u=field, depth=first * 0 + 1)
    data = {"task": "regress", "input": ["u", "depth"], "target": "u", "axes": "tzyx", "lead": 2}
    model = {"channels": [], "weights": "direction", "norm": "none", "dilation": 2, "boundary": "periodic"}
    desk.train(data=data, model=model, train={"steps": 40, "learning_rate": 0.1})
    predicted = desk.predict("a.h5")
    assert predicted.shape == (7, 1, 4, 5, 12)
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    squared = np.square(predicted[:-2, 0] - field[2:]).sum()
    assert [file["file"] for file in scores["files"]] == [f"a.h5[t={t}]" for t in range(5)]
    assert scores["skill"] == pytest.approx(1 - squared / np.square(field[2:] - field[:-2]).sum())
    assert scores["relative_l2"] == pytest.approx(np.sqrt(squared / np.square(field[2:]).sum()), rel=1e-4)
    assert scores["skill"] > 0.9
    assert "data.lead" in desk.refusal("train", "c.toml", "-o", "x", "--set", "data.lead=7")


@pytest.mark.parametrize(("transform", "ignored"), [("boundaries", 0), ("foreground", 1)])
def test_ignore_label_is_an_id_in_the_file_and_never_a_transformed_class(desk, transform, ignored):
    ids = np.broadcast_to(np.arange(12) // 3, (4, 5, 12))
    desk.labelled("a.h5", ids.shape, label=ids)
    desk.train(data={"target_transform": transform, "ignore_label": ignored})
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    assert scores["voxels"] == 4 * 5 * 9
    assert scores["mean_dice"] == scores["classes"][1]["dice"] is not None
    desk.run("train", "run/config.toml", "-o", "again")


def test_the_masks_edge_is_no_boundary(desk):
    ids = np.broadcast_to(np.arange(12) // 4, (4, 5, 12))
    desk.labelled("a.h5", ids.shape, label=ids, mask=ids > 0)
    desk.train(data={"target_transform": "boundaries", "mask": "mask"})
    assert desk.json("evaluate", "run/model.h5", "a.h5")["classes"][1]["voxels"] == 4 * 5 * 2


def test_a_forecast_counts_only_voxels_inside_the_mask_at_both_times(desk):
    field, mask = desk.random.normal(size=(4, 6, 6)), np.ones((4, 6, 6))
    field[2, :3], mask[2, :3] = -9999, 0
    desk.write("a.h5", raw=field, mask=mask)
    desk.train(data={"task": "regress", "target": "raw", "mask": "mask", "axes": "tyx", "lead": 1})
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    assert [file["voxels"] for file in scores["files"]] == [36, 18, 18]
    assert scores["rmse"] < 5


def test_skill_compares_mean_errors_where_the_earlier_target_has_gaps(desk):
    raw, field = desk.random.normal(size=(2, 2, 6, 6))
    field[0, :5] = np.nan
    desk.write("a.h5", raw=raw, label=field)
    desk.train(data={"task": "regress", "axes": "tyx", "lead": 1})
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    assert scores["skill"] == pytest.approx(1 - scores["rmse"] ** 2 / np.nanmean((field[1] - field[0]) ** 2))


def test_each_file_counts_once_in_mean_dice_however_many_steps_it_has(desk):
    for name, steps in (("a", 4), ("b", 1)):
        raw = desk.random.normal(size=(steps, 6, 6))
        desk.write(f"{name}.h5", raw=raw, label=raw > (0 if name == "a" else 1))
    desk.train(data={"axes": "tyx"}, train={"steps": 30})
    scores = desk.json("evaluate", "run/model.h5", "a.h5", "b.h5")
    dices = [volume["mean_dice"] for volume in scores["files"]]
    assert scores["mean_dice"] == pytest.approx((np.mean(dices[:4]) + dices[4]) / 2)


def test_a_huge_label_is_refused_unless_it_is_the_fill_value(desk):
    label = desk.random.integers(2, size=(5, 6, 7)).astype("u8")
    label[0] = 2**64 - 1
    desk.labelled("a.h5", label=label)
    assert "_FillValue" in desk.refusal("train", desk.config(), "-o", "run")
    with h5py.File(desk / "a.h5", "r+") as file:
        file["label"].attrs["_FillValue"] = label.max()
    desk.train()
    assert desk.json("evaluate", "run/model.h5", "a.h5")["voxels"] == 4 * 6 * 7
