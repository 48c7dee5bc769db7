"""`inspect` of a model."""

from pathlib import Path

import numpy as np


def test_a_classifier_tells_its_classes_and_its_scores(desk):
    desk.labelled("a.h5", labels=(0, 4, 7))
    desk.labelled("secret.h5", labels=(0, 4, 7))
    data = {"validation": "secret.h5", "spacing": [3, 1, 1], "channel_names": ["T1", "T2"]}
    config = desk.config(data=data, model={"boundary": ["open", "open", "periodic"]}, train={"steps": 20})
    names = ["--set", 'data.class_names={ 4 = "liver" }', "--set", "data.regions={ both = [4, 7] }"]
    trained = desk.json("train", config, "-o", "run", *names)
    card = desk.json("inspect", "run/model.h5")
    assert (card["inputs"], card["classes"], card["class_names"]) == (2, [0, 4, 7], {"4": "liver"})
    assert (card["spacing"], card["spacing_unit"]) == ([3, 1, 1], "data.spacing")
    assert card["step"] == trained["saved_step"]
    scores, expected = card["validation"], trained["validation"]
    assert scores["mean_dice"] == expected["mean_dice"]
    for group in ("classes", "regions"):
        for stored, own in zip(scores[group], expected[group], strict=True):
            assert "dice" in stored and stored.items() <= own.items()
    assert any(dataset["dataset"] == "/layers/0/weight" for dataset in card["datasets"])
    text = desk.run("inspect", "run/model.h5").stdout
    for words in (
        "2 channels: T1, T2",
        "3 x 1 x 1",
        "periodic     x",
        "class 4 liver",
        "region both",
        "mean_dice",
    ):
        assert words in text
    assert "secret" not in text + str(card)


def test_a_model_without_scores_says_so(desk):
    raw = desk.labelled("a.h5")["raw"]
    desk.write("a.h5", raw=raw, label=raw[0])
    desk.train(data={"task": "regress"})
    assert desk.json("inspect", "run/model.h5")["validation"] is None
    assert "step 3, which were not validated" in desk.run("inspect", "run/model.h5").stdout
    assert "no scores" in desk.run("inspect", Path(__file__).parent / "format1/gcn_classify.h5").stdout


def test_a_model_of_objects_has_their_scores(desk):
    ids = np.zeros((9, 10, 20), int)
    ids[1:8, 1:8, 1:9], ids[1:8, 2:9, 11:19] = 5, 9
    for name in ("a.h5", "b.h5"):
        desk.write(name, raw=(ids > 0) + desk.random.normal(0, 0.1, ids.shape), label=ids)
    trained = desk.train(data={"validation": "b.h5", "target_transform": "instances"}, train={"steps": 40})
    overall = {
        key: value for key, value in trained["validation"].items() if "object" in key and value is not None
    }
    assert overall and overall.items() <= desk.json("inspect", "run/model.h5")["validation"].items()
    assert "class 2 their rim" in desk.run("inspect", "run/model.h5").stdout
