"""Commands under a hard limit on their memory, beyond which they would fail with status 1."""

import json
import os
import resource

import h5py
import numpy as np
import pytest

pytestmark = pytest.mark.skipif("ANISOGRID_SANITIZED" in os.environ, reason="ASan reserves terabytes")

ON_ONE_CORE = ("--device", "cpu", "--threads", 1)
WIDE = {"weights": "direction", "channels": [4096] * 3}  # 0.9 GB of weights


def within(megabytes):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2)}


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (("train", "-o", "run", "--memory", "8G", *ON_ONE_CORE), 2),
        (("train", "-o", "run", "--memory", "20G", "--set", "train.patch=whole", *ON_ONE_CORE), 2),
        (("sweep", "-o", "sweep", "--memory", "8G", "--set", "sweep.seeds=[0]", *ON_ONE_CORE), 1),
        (("bench", "--shape", "200,200,200", "--memory", "20G", *ON_ONE_CORE), 2),
    ],
    ids=["weights", "activations", "sweep", "bench"],
)
def test_a_model_that_cannot_fit_is_refused_before_it_is_made_or_any_voxel_is_read(desk, words, status):
    with h5py.File(desk / "a.h5", "w") as file:
        file.create_dataset("label", (100,) * 3, "u1", chunks=True)
        raw = file.create_dataset("raw", (100,) * 3, "f4", chunks=(50,) * 3, compression=1)
        if words[0] == "train":
            raw.id.write_direct_chunk((0, 0, 0), b"not gzip")
    config = desk.config({"validation": "a.h5"}, WIDE, {"patch": [8, 8, 8]})
    notes = desk.run(words[0], config, *words[1:], status=status, **within(100)).stderr
    assert "GB of memory" in notes and "model.channels" in notes


def test_explain_tells_the_memory_of_such_a_model_without_taking_it(desk):
    desk.labelled("a.h5")
    result = json.loads(desk.run("explain", desk.config(model=WIDE), "--json", **within(100)).stdout)
    assert result["memory_bytes"] > 5 * 2 * 7 * 4096**2 * 4


def test_stored_weights_are_not_read_unless_they_fit(desk):
    desk.labelled("a.h5", (2, 2, 2), labels=(0, 1))
    model = WIDE | {"channels": [2048, 1024]}  # 56 MB of weights
    desk.train(model=model, train={"steps": 0, "optimizer": "sgd"})
    for words in (
        ("predict", "run/model.h5", "a.h5", "-o", "out"),
        ("evaluate", "run/model.h5", "a.h5"),
        ("train", "c.toml", "-o", "run", "--resume"),
        ("train", "c.toml", "-o", "tuned", "--set", "train.start_from=run/model.h5"),
    ):
        assert (
            "MB of memory"
            in desk.run(*words, "--memory", "100M", *ON_ONE_CORE, status=2, **within(50)).stderr
        )


def test_many_classes_make_the_tiles_of_validation_smaller(desk):
    """The probabilities of the validation volume would take a gigabyte."""
    desk.labelled("a.h5")
    desk.labelled("v.h5", (100, 100, 100))
    config = desk.config({"classes": list(range(255)), "validation": "v.h5"}, train={"steps": 1})
    words = ("train", config, "-o", "run", "--memory", "500M", "--json", *ON_ONE_CORE)
    assert json.loads(desk.run(*words, **within(600)).stdout)["validation"]["voxels"] == 100**3


def test_many_volumes_of_many_classes_are_scored_within_the_memory(desk):
    classes, volumes = 256, 120  # whose confusion matrices, in full, take 60 MB
    label = desk.random.integers(classes, size=(volumes, 2, 3, 4))
    desk.write("a.h5", raw=desk.random.normal(size=label.shape), label=label)
    data = {"axes": "tzyx", "classes": list(range(classes)), "validation": "a.h5"}
    limit = ("--memory", "32M", *ON_ONE_CORE)
    desk.run("train", desk.config(data), "-o", "run", *limit, **within(64))
    outputs = ("--json", "--csv", "s.csv", "--report", "s.html")
    scores = json.loads(desk.run("evaluate", "run/model.h5", "a.h5", *outputs, *limit, **within(64)).stdout)
    found = desk.predict("a.h5", dataset="labels").reshape(label.shape)
    expected = np.zeros((volumes, classes, classes), int)
    np.add.at(expected, (np.indices(label.shape)[0], label, found), 1)
    np.testing.assert_array_equal([file["confusion"] for file in scores["files"]], expected)
    np.testing.assert_array_equal(scores["confusion"], expected.sum(0))
    assert (desk / "s.csv").read_text().count("\n") == 1 + volumes
