import numpy as np


def said(desk, data, **train):
    return desk.run("train", desk.config(data, train=train), "-o", "run").stderr


def test_a_fraction_takes_whole_files_first(desk):
    for i in range(10):
        desk.labelled(f"set/{i}.h5")
    message = said(desk, {"train": "set", "validation_fraction": 0.2})
    assert "8 volumes to train on and 2 to validate" in message and "validation: 2 of 10 files" in message
    assert "warning" not in message


def test_then_the_last_time_steps_with_a_gap_for_the_lead(desk):
    desk.write("a.h5", raw=desk.random.normal(size=(12, 3, 4, 5)))
    data = {"task": "regress", "target": "raw", "axes": "tzyx", "lead": 1, "validation_fraction": 0.3}
    message = said(desk, data)
    assert "7 volumes to train on and 3 to validate" in message and "the last 3 time steps" in message


def test_then_a_slab_with_a_gap(desk):
    label = desk.labelled("a.h5", (5, 40, 7))["label"]
    config = desk.config({"validation_fraction": 0.25})
    assert "the slab y = 30 to 39, after a gap of 2" in desk.run("train", config, "-o", "said").stderr
    confusion = desk.json("train", config, "-o", "run")["validation"]["confusion"]
    assert np.sum(confusion, axis=1).tolist() == np.bincount(label[:, 30:].ravel()).tolist()


def test_a_copy_of_a_training_file_is_an_overlap(desk):
    desk.write("copy.h5", **desk.labelled("a.h5"))
    assert "also trained on: copy.h5" in said(desk, {"validation": "copy.h5"})


def test_patience_stops_a_run_that_no_longer_gains(desk):
    desk.labelled("a.h5")
    desk.labelled("v.h5")
    assert "stopped early" in said(
        desk, {"validation": "v.h5"}, steps=99, learning_rate=0, validate_every=2, patience=3
    )
    assert desk.metrics()["step"][-1] == 8
