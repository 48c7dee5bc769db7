"""Up to 255 classes that recur across files need no list, while ids and quantities are still questioned."""

import h5py
import numpy as np
import pytest

CELLS = (4, 8, 8)


def write_atlas(desk, count, files=3, numbering=lambda file, labels: labels):
    """Cubes of 4 voxels, each of one label. A cube has the same place and brightness in every file."""
    places = np.random.default_rng(1).permutation(np.prod(CELLS))
    cubes = np.where(places < count, places, 0).reshape(CELLS)
    index = np.kron(cubes, np.ones((4, 4, 4), int))
    for file in range(files):
        raw = (index + desk.random.normal(size=index.shape) * 0.1).astype("f4")
        desk.write(f"scans/{file}.h5", raw=raw, label=numbering(file, np.arange(count))[index].astype("i2"))
    return desk.config(data={"train": "scans", "validation_fraction": 0.3})


@pytest.mark.parametrize("count", [100, 255])
def test_many_classes_go_from_init_to_predictions(desk, count):
    config = write_atlas(desk, count)
    assert desk.json("init", "scans", "-o", "made.toml")["classes"] == list(range(count))
    trained = desk.json("train", config, "-o", "run")
    assert [row["label"] for row in trained["validation"]["classes"]] == list(range(count))

    labels = desk.predict("scans/0.h5", dataset="labels")
    with h5py.File(desk / "out/0_predictions.h5") as file:
        assert labels.dtype == np.uint8
        assert np.array_equal(labels, file["predictions"][()].argmax(0))
    scores = desk.json("evaluate", "run/model.h5", "scans/0.h5", "--report", "page.html")
    expected = np.zeros((count, count), int)
    np.add.at(expected, (desk.read("scans/0.h5", "label"), labels), 1)
    assert np.array_equal(scores["confusion"], expected)
    for page in ("page.html", "run/report.html"):
        assert f">{count - 1}</t" in (desk / page).read_text()


def shuffled(file, labels):
    return np.r_[0, np.random.default_rng(file).permutation(labels[1:])]


def unique_ids(file, labels):
    return np.where(labels > 0, labels + 50 * file, 0)


@pytest.mark.parametrize(
    ("atlas", "doubt"),
    [
        ({"count": 40, "numbering": shuffled}, "nothing in the input or their places tells them apart"),
        ({"count": 40, "numbering": unique_ids}, "do not recur"),
        ({"count": 40, "files": 1}, "one file cannot show"),
        ({"count": 256}, "over 255"),
    ],
)
def test_labels_that_may_be_ids_must_be_listed(desk, atlas, doubt):
    config = write_atlas(desk, **atlas)
    message = desk.refusal("train", config, "-o", "run")
    assert doubt in message
    assert "data.classes" in message
    assert "target_transform=foreground" in desk.refusal("init", "scans", "-o", "made.toml")


@pytest.mark.parametrize("noise", [0, 30])
def test_init_asks_about_a_quantity_in_whole_numbers(desk, noise):
    ramp = np.broadcast_to(np.arange(200) // 4, (6, 10, 200))
    for file in range(3):
        values = np.clip(ramp + desk.random.normal(size=ramp.shape) * noise, 0, 200)
        desk.write(f"scans/{file}.h5", raw=values.astype("f4"), label=values.round().astype("u1"))
    assert "--task regress" in desk.refusal("init", "scans", "-o", "made.toml")
