import numpy as np
import pytest


def test_class_scores_match_numpy(desk):
    labels = (1, 2, 4)
    desk.labelled("a.h5", labels=(*labels, 9))
    truths = [desk.labelled(f"v/{i}.h5", (4, 5 + i, 6), (*labels, 9))["label"] for i in range(2)]
    desk.train(data={"ignore_label": 9}, train={"steps": 10})
    scores = desk.json("evaluate", "run/model.h5", "v")
    dices, pooled = [], 0
    for i, truth in enumerate(truths):
        found = desk.predict(f"v/{i}.h5", dataset="labels")
        confusion = np.array([[((truth == t) & (found == p)).sum() for p in labels] for t in labels])
        both, either = confusion.diagonal(), confusion.sum(0) + confusion.sum(1)
        file = scores["files"][i]
        assert file["confusion"] == confusion.tolist()
        assert [c["dice"] for c in file["classes"]] == pytest.approx(2 * both / either)
        assert [c["iou"] for c in file["classes"]] == pytest.approx(both / (either - both))
        dices.append((2 * both / either)[1:].mean())
        pooled += confusion
    assert scores["mean_dice"] == pytest.approx(np.mean(dices))
    assert scores["accuracy"] == pytest.approx(pooled.trace() / pooled.sum())
    assert f"{np.mean(dices):#.4g}" in desk.run("evaluate", "run/model.h5", "v").stdout


def test_a_class_absent_from_truth_and_prediction_is_left_out(desk):
    desk.labelled("a.h5", labels=(0, 1))
    desk.train(data={"classes": [0, 1, 5]}, train={"steps": 100, "learning_rate": 0.05})
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    assert scores["classes"][2]["dice"] is None
    assert scores["mean_dice"] == scores["classes"][1]["dice"]


def test_regression_scores_match_numpy(desk):
    truths = []
    for i in range(2):
        label = desk.random.normal([[[[50 * i]]], [[[-3]]]], [[[[9]]], [[[0.1]]]], size=(2, 4, 5, 6 + i))
        label[desk.random.random(label.shape) < 0.2] = np.nan
        desk.labelled(f"v/{i}.h5", label.shape[1:], label=label)
        truths.append(label.reshape(2, -1))
    desk.train(data={"task": "regress", "train": "v"})
    truth = np.hstack(truths)
    error = np.hstack([desk.predict(f"v/{i}.h5").reshape(2, -1) for i in range(2)]) - truth
    expected = {
        "rmse": np.sqrt(np.nanmean(error**2, 1)),
        "mae": np.nanmean(abs(error), 1),
        "r2": 1 - np.nanmean(error**2, 1) / np.nanvar(truth, 1),
    }
    scores = desk.json("evaluate", "run/model.h5", "v")
    for name, values in expected.items():
        assert [channel[name] for channel in scores["channels"]] == pytest.approx(values, rel=1e-4)
        assert scores[name] == pytest.approx(values.mean(), rel=1e-4)


def surface_points(inside, spacing):
    padded = np.pad(inside, 1)
    enclosed = np.all([np.roll(padded, step, axis) for axis in range(3) for step in (1, -1)], axis=0)
    return np.argwhere(inside & ~enclosed[1:-1, 1:-1, 1:-1]) * spacing


@pytest.mark.parametrize("seed", range(3))
def test_hausdorff_precision_and_recall_match_brute_force(desk, seed):
    random = np.random.default_rng(seed)
    shape, spacing = (9, 12, 14), random.uniform(0.5, 3, 3)
    places = np.moveaxis(np.indices(shape), 0, -1)
    seen, truth = (np.linalg.norm(places - random.uniform(3, 8, 3), axis=-1) < radius for radius in (3, 4.5))
    desk.write("a.h5", raw=seen, label=seen)
    desk.write("b.h5", raw=seen ^ (random.random(shape) < 0.02), label=truth)
    desk.train(data={"spacing": spacing.tolist()}, train={"steps": 60, "learning_rate": 0.1})
    found = desk.predict("b.h5", dataset="labels") == 1
    distances = np.linalg.norm(
        surface_points(found, spacing)[:, None] - surface_points(truth, spacing), axis=-1
    )
    scores = desk.json("evaluate", "run/model.h5", "b.h5")
    assert scores["mean_hd95"] == pytest.approx(
        max(np.percentile(distances.min(axis), 95) for axis in (0, 1))
    )
    assert scores["classes"][1]["precision"] == pytest.approx(truth[found].mean())
    assert scores["classes"][1]["recall"] == pytest.approx(found[truth].mean())


def test_narrow_tiles_give_the_same_hausdorff_distance(desk):
    desk.labelled("a.h5", (5, 6, 60))
    desk.train(train={"steps": 60, "learning_rate": 0.05})
    words = ("evaluate", "run/model.h5", "a.h5")
    assert desk.json(*words, "--tile", "5,6,1")["mean_hd95"] == desk.json(*words)["mean_hd95"] is not None


def test_the_csv_has_the_figures_of_a_single_label(desk):
    desk.labelled("a.h5", labels=(0, 1))
    desk.train(train={"loss": "bce"})
    scores = desk.json("evaluate", "run/model.h5", "a.h5", "--csv", "scores.csv")
    row = np.genfromtxt(desk / "scores.csv", delimiter=",", names=True)
    assert row["recall_0"] == pytest.approx(scores["classes"][0]["recall"])


def test_a_csv_that_cannot_be_written_is_refused_before_any_scoring(desk):
    desk.labelled("a.h5")
    desk.labelled("unseen.h5", labels=(0, 9))
    desk.train()
    message = desk.refusal("evaluate", "run/model.h5", "unseen.h5", "a.h5", "--csv", "c.toml/scores.csv")
    assert "cannot make the output folder" in message
    assert "label 9" not in message
