"""init decides what a target means where its values do, and else asks a question that has an answer."""

import re
import shlex
import tomllib

import h5py
import numpy as np
import pytest

SHAPE = (14, 16, 18)
PLACES = [(z, y, x) for z in (3, 10) for y in (3, 8, 13) for x in (3, 9, 14)]


def ball(centre, radius=2.2):
    return sum((axis - c) ** 2 for axis, c in zip(np.indices(SHAPE), centre, strict=True)) <= radius**2


def balls(desk, count, in_order=False):
    """Balls numbered from 1, at random places."""
    places = desk.random.permutation(len(PLACES))[:count]
    return sum((i + 1) * ball(PLACES[p]) for i, p in enumerate(sorted(places) if in_order else places))


def noisy(desk, values):
    return (values + 0.2 * desk.random.normal(size=values.shape)).astype("f4")


def write_set(desk, stored=lambda label: label, files=5):
    """Two classes, which the input tells apart, with the labels as `stored` makes them."""
    for i in range(files):
        label = balls(desk, 2)
        desk.write(f"set/{i}.h5", raw=noisy(desk, label), label=stored(label))


def decided(desk, *options):
    """The config that init writes, once train has taken it."""
    desk.run("init", "set", "-o", "c.toml", "--overwrite", *options)
    desk.run("train", "c.toml", "-o", "run", "--overwrite", "--set", "train.steps=1")
    config = tomllib.loads((desk / "c.toml").read_text())
    return config["data"] | config["train"]


def question(desk, *options):
    """The message, and the options that it offers by what they are for."""
    message = desk.refusal("init", "set", "-o", "asked.toml", *options)
    offers = re.findall(r"^  (--.*?)  +if (.*)$", message, re.MULTILINE)
    return message, {when: shlex.split(words) for words, when in offers}


def answer(desk, purpose, *options):
    [words] = [words for when, words in question(desk, *options)[1].items() if purpose in when]
    return [*options, *words]


@pytest.mark.parametrize(
    ("values", "transform"), [([0, 1.0000001, 1.9999998], None), ([0.004, 1.03, 1.96], "round")]
)
def test_nearly_whole_labels_are_classes(desk, values, transform):
    write_set(desk, lambda label: np.float32(values)[label])
    for options in ((), ("--task", "classify")):
        config = decided(desk, *options)
        assert (config["classes"], config.get("target_transform")) == ([0, 1, 2], transform)


@pytest.mark.parametrize("values", [[0.01, 0.02, 0.05], [0.3, 1.5, 2.7]])
def test_a_quantity_with_few_values_is_regressed(desk, values):
    write_set(desk, lambda label: np.float32(values)[label])
    assert decided(desk)["task"] == "regress"


def test_labels_with_interpolated_edges_are_asked_about(desk):
    write_set(desk, lambda label: 0.7 * label + 0.3 * np.roll(label, 1, axis=2))
    assert decided(desk, *answer(desk, "labels"))["classes"] == [0, 1, 2]
    assert decided(desk, *answer(desk, "quantity"))["task"] == "regress"


@pytest.mark.parametrize(
    ("odd", "options"),
    [(0.5, ()), (0.5, ("--task", "classify")), (255, ()), (7, ("--set", "data.classes=[0,1,2]"))],
)
def test_the_one_file_that_differs_is_named(desk, odd, options):
    write_set(desk, lambda label: label.astype("f4"))
    with h5py.File(desk / "set/3.h5", "r+") as file:
        file["label"][0, 0, 0] = odd
    assert re.match(rf"anisogrid: set/3.h5:/label: .*{odd}", question(desk, *options)[0])


def test_a_wrong_axis_letter_is_blamed_on_the_option(desk):
    write_set(desk)
    assert "data.axes must be made of" in question(desk, "--axes", "qzyx")[0]


def stack(desk, target_of, samples=6):
    labels = np.array([balls(desk, 2) for _ in range(samples)])
    desk.write("set/all.h5", raw=noisy(desk, labels), label=target_of(labels))


def test_a_stack_of_label_maps_holds_samples(desk):
    stack(desk, lambda labels: labels)
    config = decided(desk)
    assert (config["axes"], config["classes"]) == ("tzyx", [0, 1, 2])


@pytest.mark.parametrize("samples", [2, 6])
@pytest.mark.parametrize("target_of", [lambda labels: labels > 0, lambda labels: labels * 0.37])
def test_a_stack_of_masks_or_quantities_is_asked_about(desk, target_of, samples):
    stack(desk, target_of, samples)
    assert decided(desk, *answer(desk, "samples"))["axes"] == "tzyx"
    assert decided(desk, *answer(desk, "channels"))["axes"] == "czyx"


def test_vector_fields_and_named_channels_are_not_asked_about(desk):
    for name in "ab":
        desk.write(
            f"set/{name}.h5", raw=noisy(desk, np.zeros((3, *SHAPE))), label=noisy(desk, np.zeros((3, *SHAPE)))
        )
    assert "axes" not in decided(desk)
    (desk / "set/b.h5").unlink()
    with h5py.File(desk / "set/a.h5", "r+") as file:
        file["raw"].dims[0].label = "channel"
    assert "axes" not in decided(desk)


def channels(label, *values):
    return np.array([label == value for value in values], "u1")


def test_exclusive_channels_are_classes_and_masks_on_a_background_are_not(desk):
    write_set(desk, lambda label: channels(label, 0, 1, 2))
    config = decided(desk)
    assert (config["target_transform"], config["classes"]) == ("one_hot", [0, 1, 2])
    assert desk.predict("set/0.h5", dataset="labels").shape == SHAPE
    write_set(desk, lambda label: channels(label, 1, 2))
    assert decided(desk)["loss"] == "bce"


def test_exclusive_channels_with_gaps_are_asked_about(desk):
    write_set(desk, lambda label: channels(label, 0, 1))
    assert decided(desk, *answer(desk, "unlabelled"))["classes"] == [0, 1]
    assert decided(desk, *answer(desk, "background"))["classes"] == [-1, 0, 1]
    assert decided(desk, *answer(desk, "overlap"))["loss"] == "bce"


@pytest.mark.parametrize(
    ("counts", "in_order", "background"),
    [
        ([2, 5, 3, 4, 7, 3], False, 0),
        ([2, 5, 3, 4, 7, 3], True, 0),
        ([3] * 12, True, 0),
        ([2] * 8, False, 0),
        ([6], False, 0),
        ([4, 6, 5], False, -1),
        ([4, 6, 5], False, 255),
    ],
)
def test_a_few_numbered_objects_are_asked_about(desk, counts, in_order, background):
    for i, count in enumerate(counts):
        ids = balls(desk, count, in_order)
        desk.write(f"set/{i}.h5", raw=noisy(desk, ids > 0), label=np.where(ids > 0, ids, background))
    config = decided(desk, *answer(desk, "find the objects"))
    assert (config["classes"], config.get("background", 0)) == ([0, 1], background)
    objects = desk.json("evaluate", "run/model.h5", "set/0.h5")["classes"][1]["voxels"]
    assert objects == counts[0] * ball(PLACES[0]).sum()
    if background == 0:
        assert len(decided(desk, *answer(desk, "each is a class"))["classes"]) == max(counts) + 1


@pytest.mark.parametrize("files", [1, 6])
def test_classes_that_differ_in_brightness_are_not_objects(desk, files):
    write_set(desk, files=files)
    assert decided(desk)["classes"] == [0, 1, 2]


def test_like_organs_in_their_usual_places_are_not_objects(desk):
    for i in range(6):
        left, right = desk.random.uniform(-1, 1, (2, 3)) + np.array([(7, 8, 4), (7, 8, 13)])
        label = ball(left) + 2 * ball(right)
        desk.write(f"set/{i}.h5", raw=noisy(desk, label > 0), label=label)
    assert decided(desk)["classes"] == [0, 1, 2]


def test_two_touching_parts_of_one_organ_are_not_objects(desk):
    label = ball((7, 8, 9), 5) * (1 + (np.arange(18) > 9))
    desk.write("set/a.h5", raw=noisy(desk, label > 0), label=label)
    assert decided(desk)["classes"] == [0, 1, 2]


def test_many_objects_in_one_file_are_asked_about_however_bright_each_is(desk):
    ids = balls(desk, 9)
    desk.write("set/a.h5", raw=noisy(desk, np.append(0, desk.random.uniform(0.5, 5, 9))[ids]), label=ids)
    assert decided(desk, *answer(desk, "their boundaries"))["target_transform"] == "boundaries"


def test_numbered_cells_without_a_background_are_asked_about(desk):
    for i in range(4):
        cells = 1 + desk.random.permutation(8).reshape(2, 2, 2).repeat(5, 0).repeat(6, 1).repeat(7, 2)
        desk.write(f"set/{i}.h5", raw=noisy(desk, cells != np.roll(cells, 1, 0)), label=cells)
    assert decided(desk, *answer(desk, "their boundaries"))["classes"] == [0, 1]


def hide(marker, where):
    hidden = np.zeros(SHAPE, bool)
    hidden[where] = True
    return lambda label: np.where(hidden, marker, label)


def scribbles(marker, shift=0):
    kept = np.zeros(SHAPE, bool)
    kept[3::7, 3::5] = True
    return lambda label: np.where(kept, label + shift, marker)


@pytest.mark.parametrize(
    ("stored", "marker", "classes"),
    [
        (hide(255, np.s_[:4, :4]), 255, [0, 1, 2]),
        (hide(65535, np.s_[:4, :4]), 65535, [0, 1, 2]),
        (hide(-1, np.s_[:4, :4]), -1, [0, 1, 2]),
        (hide(3, np.s_[::2]), 3, [0, 1, 2]),
        (hide(3, np.indices(SHAPE).sum(0) % 3 == 0), 3, [0, 1, 2]),
        (scribbles(3), 3, [0, 1, 2]),
        (scribbles(0, shift=1), 0, [1, 2, 3]),
    ],
)
def test_a_label_that_may_mark_unlabelled_voxels_is_asked_about(desk, stored, marker, classes):
    write_set(desk, stored)
    config = decided(desk, *answer(desk, "unlabelled"))
    assert (config["ignore_label"], config["classes"]) == (marker, classes)
    for purpose in ("a class like", "the background"):
        assert decided(desk, *answer(desk, purpose))["classes"] == sorted([*classes, marker])


@pytest.mark.parametrize("values", [[0, 255, 255], [-1, 1, 1], [0, 128, 255], [1, 2, 3]])
def test_usual_codes_are_classes(desk, values):
    write_set(desk, lambda label: np.array(values)[label])
    assert decided(desk)["classes"] == sorted(set(values))


@pytest.mark.parametrize("marker", [-1, 255])
def test_a_marker_among_object_ids_is_asked_about(desk, marker):
    write_set(desk, hide(marker, np.s_[:4, :4]))
    config = decided(desk, *answer(desk, "unlabelled", "--set", "data.target_transform=foreground"))
    assert config["ignore_label"] == marker and "background" not in config


def test_of_two_labels_the_lower_is_not_simply_the_background(desk):
    write_set(desk, lambda label: np.where(label > 0, 1, 2))
    _, offers = question(desk)
    assert decided(desk, *offers["it is the background"])["background"] == 2
    write_set(desk, lambda label: np.where(label > 0, 2, 1))
    assert decided(desk)["classes"] == [1, 2]
