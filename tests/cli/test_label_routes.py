"""Labels that are stored in another form train, score and predict as the plain map of them does."""

import numpy as np
import pytest

SHAPE = (5, 6, 7)


def outcome(desk, run, name, data=None, **train):
    config = {"train": name, "validation": name} | (data or {})
    summary = desk.train(run, data=config, train={"steps": 8, "foreground": 0.5, "patch": 4} | train)
    scores = desk.json("evaluate", f"{run}/model.h5", name)
    return [
        summary["loss"],
        summary["validation"]["mean_dice"],
        [scores[key] for key in ("mean_dice", "mean_hd95", "voxels", "classes")],
        desk.predict(name, run=run, dataset="labels").tolist(),
    ]


def test_float_rounding_needs_no_key_and_scaled_labels_are_rounded_on_request(desk):
    plain = desk.labelled("plain.h5")
    expected = outcome(desk, "plain", "plain.h5")
    desk.write("near.h5", raw=plain["raw"], label=np.float32([1e-8, 0.99999994, 2.0000002])[plain["label"]])
    assert outcome(desk, "near", "near.h5") == expected
    desk.write("scaled.h5", raw=plain["raw"], label=np.float32([-0.01, 1.02, 1.97])[plain["label"]])
    assert '"round"' in desk.refusal("train", desk.config({"train": "scaled.h5"}), "-o", "x")
    assert outcome(desk, "scaled", "scaled.h5", {"target_transform": "round"}) == expected


def test_one_hot_channels_and_datasets_are_classes(desk):
    plain = desk.labelled("plain.h5")
    expected = outcome(desk, "plain", "plain.h5")
    hot = plain["label"] == np.arange(3).reshape(3, 1, 1, 1)
    desk.write("hot.h5", raw=plain["raw"], label=hot, a=hot[0] * 255, b=hot[1:] * 0.8 + 0.1, two=hot[:2])
    one_hot = {"target_transform": "one_hot"}
    assert outcome(desk, "hot", "hot.h5", one_hot) == expected
    assert outcome(desk, "split", "hot.h5", one_hot | {"target": ["a", "b"]}) == expected

    evaluate = ("evaluate", "hot/model.h5", "hot.h5", "--set")
    assert "hot.h5:/two: it has 2 channels" in desk.refusal(*evaluate, "data.target=two")
    assert "channels 0 and 1 are both set" in desk.refusal(*evaluate, 'data.target=["a", "two"]')
    desk.write("fewer.h5", raw=plain["raw"], label=hot[1:])
    both = desk.config(one_hot | {"train": ["hot.h5", "fewer.h5"]})
    assert "fewer.h5:/label: it has 2 channels" in desk.refusal("train", both, "-o", "x")
    assert "one_hot" in desk.refusal("train", desk.config({"train": "hot.h5"}), "-o", "x")


@pytest.mark.parametrize("keys", [{}, {"ignore_label": -1}])
def test_a_voxel_with_no_channel_set_has_the_label_minus_one(desk, keys):
    plain = desk.labelled("plain.h5", labels=(-1, 0, 1))
    desk.write("hot.h5", raw=plain["raw"], label=np.array([plain["label"] == 0, plain["label"] == 1]))
    expected = outcome(desk, "plain", "plain.h5", keys)
    assert outcome(desk, "hot", "hot.h5", keys | {"target_transform": "one_hot"}) == expected


def test_one_hot_channels_may_mark_unlabelled_voxels(desk):
    plain = desk.labelled("plain.h5", labels=(0, 1, 255))
    hot = np.where(plain["label"] == 255, 255, [plain["label"] == 0, plain["label"] == 1])
    desk.write("hot.h5", raw=plain["raw"], label=hot)
    expected = outcome(desk, "plain", "plain.h5", {"ignore_label": 255})
    assert outcome(desk, "hot", "hot.h5", {"ignore_label": 255, "target_transform": "one_hot"}) == expected


def test_a_one_hot_target_of_many_channels_is_decoded_in_parts(desk):
    label = desk.labelled("a.h5", (20, 31, 33), labels=range(60))["label"]
    desk.train(data={"classes": list(range(60))}, train={"steps": 1})
    desk.write("hot.h5", raw=desk.read("a.h5", "raw"), label=label == np.arange(60).reshape(60, 1, 1, 1))
    hot = desk.json("evaluate", "run/model.h5", "hot.h5", "--set", "data.target_transform=one_hot")
    assert hot["confusion"] == desk.json("evaluate", "run/model.h5", "a.h5")["confusion"]


@pytest.mark.parametrize(("background", "loss"), [(-1, "dice"), (1, "dice"), (65535, "dice"), (-1, "bce")])
def test_objects_on_any_background_become_foreground(desk, background, loss):
    plain = desk.labelled("plain.h5", labels=(0, 1))
    ids = np.where(plain["label"], 2 * desk.random.integers(40, size=SHAPE), background)
    desk.write("ids.h5", raw=plain["raw"], label=ids)
    data = {"target_transform": "foreground", "background": background}
    assert outcome(desk, "ids", "ids.h5", data, loss=loss) == outcome(desk, "plain", "plain.h5", loss=loss)
    desk.run("train", "ids/config.toml", "-o", "ids", "--resume")


@pytest.mark.parametrize("ids", [(-1, 0, 1, 2), (1, 2, 3)])
def test_a_background_that_may_not_be_0_must_be_named(desk, ids):
    desk.labelled("a.h5", labels=ids)
    assert "data.background" in desk.refusal(
        "train", desk.config({"target_transform": "foreground"}), "-o", "r"
    )
