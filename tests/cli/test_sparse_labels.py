"""Training on scribbles, validating on dense labels, and scores that say when they cover only scribbles."""

import numpy as np
import pytest

SHAPE = (6, 10, 10)


def write_scribbled(desk, name, keep=("scribble", "label")):
    datasets = desk.labelled(name, SHAPE)
    datasets["scribble"] = np.full(SHAPE, 4)
    datasets["scribble"][:, 3] = datasets["label"][:, 3]
    desk.write(name, **{key: datasets[key] for key in ("raw", *keep)})


SCRIBBLES = {"target": "scribble", "ignore_label": 4}


def test_validation_and_evaluate_use_the_validation_target(desk):
    write_scribbled(desk, "a.h5", ["scribble"])
    write_scribbled(desk, "v.h5", ["label"])
    write_scribbled(desk, "both.h5")
    trained = desk.train(data=SCRIBBLES | {"validation": "v.h5", "validation_target": "label"})["validation"]
    assert (trained["voxels"], trained["sparse_labels"], trained["unlabelled"]) == (600, False, 0)
    assert desk.json("evaluate", "run/model.h5", "v.h5")["confusion"] == trained["confusion"]
    assert "sparse" not in desk.run("evaluate", "run/model.h5", "both.h5").stdout
    assert "sparse" not in (desk / "run/report.html").read_text()

    assert "data.validation_target" in desk.run("evaluate", "run/model.h5", "a.h5", status=2).stderr
    assert desk.json("evaluate", "run/model.h5", "both.h5", "--set", "data.target=scribble")["voxels"] == 60


@pytest.mark.parametrize("files", [1, 4])
def test_held_out_data_has_the_validation_target(desk, files):
    for file in range(files):
        write_scribbled(desk, f"scans/{file}.h5")
    data = SCRIBBLES | {"train": "scans", "validation_fraction": 0.25, "validation_target": "label"}
    trained = desk.train(data=data)["validation"]
    assert trained["unlabelled"] == 0
    assert trained["voxels"] >= (600 if files > 1 else 120)


def test_a_validation_target_may_lie_in_a_file_beside(desk):
    write_scribbled(desk, "a.h5", ["scribble"])
    desk.write("val/v_dense.h5", label=desk.labelled("val/v.h5", SHAPE)["label"])
    data = SCRIBBLES | {"validation": "val", "validation_target": "{stem}_dense.h5:/label"}
    assert desk.train(data=data)["validation"]["voxels"] == 600
    assert desk.json("evaluate", "run/model.h5", "val")["voxels"] == 600


def test_a_sweep_compares_training_targets_on_one_validation_target(desk):
    for name in ("a.h5", "v.h5"):
        write_scribbled(desk, name)
    desk.config(data=SCRIBBLES | {"validation": "v.h5", "validation_target": "label"})
    with (desk / "c.toml").open("a") as config:
        config.write('\n[sweep]\ndata.target = ["scribble", "label"]\n')
        config.write('predict.clean_up = ["none", { foreground = 1 }]\n')
    assert desk.json("sweep", "c.toml", "-o", "sweep")["finished"] == 4


def test_a_score_over_scribbles_says_so(desk):
    for name in ("a.h5", "v.h5"):
        write_scribbled(desk, name)
    config = desk.config(data=SCRIBBLES | {"validation": "v.h5"})
    texts = [desk.run("train", config, "-o", "run").stdout, (desk / "run/report.html").read_text()]
    texts.append(desk.run("evaluate", "run/model.h5", "v.h5", "--report", "page.html").stdout)
    texts.append((desk / "page.html").read_text())
    for text in texts:
        assert "sparse labels" in text
        assert "10% of" in text
    evaluated = desk.json("evaluate", "run/model.h5", "v.h5")
    for scores in (desk.json("train", config, "-o", "again")["validation"], evaluated, evaluated["files"][0]):
        assert (scores["sparse_labels"], scores["unlabelled"]) == (True, pytest.approx(0.9))


def test_voxels_outside_the_mask_are_not_unlabelled(desk):
    desk.labelled("a.h5", SHAPE, mask=np.broadcast_to(np.arange(10) < 2, SHAPE))
    desk.train(data={"mask": "mask"})
    assert desk.json("evaluate", "run/model.h5", "a.h5")["unlabelled"] == 0
