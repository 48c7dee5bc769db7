"""data.target_transform = "instances", against NumPy and SciPy.

Most of these use a model of one voxel, which copies the classes that its input holds. So a test can draw the
interiors and rims that objects are found from.
"""

import shutil
import tomllib

import h5py
import numpy as np
import pytest
from conftest import Desk
from scipy import ndimage, optimize
from test_mpi import mpi_json
from test_mpi import pytestmark as needs_mpi
from test_report import Page, shades

INTERIOR, RIM = 1, 2
OUTSIDE = 2**31 - 1
INSTANCES = {"target_transform": "instances"}
STEPS = 7  # that seeds grow, for a rim of 2
TILINGS = (["--tile", "5,7,16"], ["--tile", "2,40,11", "--threads", 3], ["--memory", "24M", "--labels-only"])


def cells(random, shape, count, radius=np.inf, spacing=(1, 1, 1)):
    """Balls around random centres, which share what they overlap. With no radius, they fill the volume."""
    centres = np.zeros(shape, int)
    centres.flat[random.choice(centres.size, count, replace=False)] = np.arange(1, count + 1)
    distance, nearest = ndimage.distance_transform_edt(centres == 0, spacing, return_indices=True)
    return np.where(distance <= radius, centres[tuple(nearest)], 0)


def classes_of(ids, depths, known=None, wraps=(False,) * 3):
    """The rim is within an ellipsoid of the voxels whose faces touch another id."""
    known = np.ones(ids.shape, bool) if known is None else known
    inner = tuple(slice(depth, -depth or None) for depth in depths)
    for axis, depth in enumerate(depths):
        width = [(depth, depth) if other == axis else (0, 0) for other in range(3)]
        ids, known = (np.pad(one, width, "wrap" if wraps[axis] else "constant") for one in (ids, known))
    surface = np.zeros(ids.shape, bool)
    for axis in range(3):
        a, k, s = (np.moveaxis(one, axis, 0) for one in (ids, known, surface))
        differs = (a[1:] != a[:-1]) & k[1:] & k[:-1]
        s[1:] |= differs
        s[:-1] |= differs
    radii = np.maximum(np.subtract(depths, 1), 0)
    offsets = np.ogrid[tuple(slice(-r, r + 1) for r in radii)]
    ellipsoid = sum((offset / max(r, 1)) ** 2 for offset, r in zip(offsets, radii, strict=True)) <= 1
    return np.where(ids == 0, 0, INTERIOR + ndimage.binary_dilation(surface, ellipsoid))[inner]


def drawn(classes):
    return np.stack([classes == c for c in range(3)]).astype("f4")


def train_copier(desk, rim=2, **data):
    ids = cells(desk.random, (12, 20, 20), 5, 7)
    desk.write("a.h5", raw=drawn(classes_of(ids, (rim,) * 3)), label=ids)
    keys = INSTANCES | {"rim": rim, "normalize": "none"} | data
    config = desk.config(keys, {"channels": [], "norm": "none"}, {"steps": 0})
    desk.run("train", config, "-o", "run", "--set", "predict.smallest_object=1")
    with h5py.File(desk / "run/model.h5", "a") as file:
        weight = file["layers/0/weight"]
        weight[...] = 0
        weight[-1] = 10 * np.eye(3)  # of the voxel itself


@pytest.fixture(scope="module")
def copier_run(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("copier"))
    train_copier(desk)
    return desk / "run"


@pytest.fixture
def copier(desk, copier_run):
    shutil.copytree(copier_run.parent, desk.folder, dirs_exist_ok=True)
    return desk


def objects_from(desk, classes, *options, **more):
    desk.write("b.h5", raw=drawn(classes), **more)
    return desk.predict("b.h5", *options, dataset="labels")


def blotches(random, shape):
    """Interiors and rims of every size and shape."""
    cover, depth = ndimage.gaussian_filter(random.normal(size=(2, *shape)), (0, 1.5, 1.5, 1.5), mode="wrap")
    return np.where(cover < 0, 0, np.where(depth > 1.2 * depth.std(), INTERIOR, RIM))


def matches(truth, predicted):
    """The numbers of true objects, of predicted ones, and of pairs in the best assignment."""
    (true_ids, rows), (ids, columns) = (
        np.unique(np.append(0, one), return_inverse=True) for one in (truth, predicted)
    )
    both = np.zeros((len(true_ids), len(ids)))
    np.add.at(both, (rows[1:], columns[1:]), 1)
    iou = both / np.maximum(both.sum(0) + both.sum(1, keepdims=True) - both, 1)
    is_match = iou[true_ids != 0][:, ids != 0] >= 0.5
    return *is_match.shape, is_match[optimize.linear_sum_assignment(is_match, maximize=True)].sum()


def counts_in(scores):
    return scores["true_objects"], scores["predicted_objects"], scores["matched_objects"]


@pytest.mark.parametrize(
    ("rim", "spacing", "depths", "shape"),
    [
        (1, (1, 1, 1), (1, 1, 1), (9, 20, 23)),
        (4, (2.1, 1, 1.02), (2, 4, 4), (12, 30, 33)),
        (3, (9, 1, 1), (0, 3, 3), (1, 40, 43)),
    ],
)
def test_the_classes_are_those_of_scipy_in_any_box(desk, rim, spacing, depths, shape):
    train_copier(desk, rim)
    ids = cells(desk.random, shape, 7, 11, spacing)
    known, mask = (ndimage.uniform_filter(desk.random.random(shape), 3) > 0.42 for _ in range(2))
    wraps = (False, False, True)
    classes = classes_of(ids, depths, known & mask, wraps)
    # Neighbouring ids are the same double.
    stored = np.where(known, np.where(ids > 0, ids + 2**62, 5), 9)
    desk.write("b.h5", raw=drawn(classes), label=stored, mask=mask)
    keys = ["mask=mask", "background=5", "ignore_label=9", f"spacing={list(spacing)}"]
    options = [word for key in keys for word in ("--set", f"data.{key}")]
    options += ["--set", 'model.boundary=["open", "open", "periodic"]']
    expected = np.diag(np.bincount(classes[known & mask]))
    assert expected.diagonal().min() > 0
    for tile in ([], ["--tile", "4,7,5"]):
        scores = desk.json("evaluate", "run/model.h5", "b.h5", *options, *tile)
        assert scores["confusion"] == expected.tolist()
        assert scores["true_objects"] == len(np.unique(ids[known & mask & (ids > 0)]))


def test_each_voxel_goes_to_a_nearest_seed_and_none_is_lost(copier):
    classes = blotches(copier.random, (14, 30, 41))
    objects = objects_from(copier, classes)
    assert np.array_equal(objects > 0, classes > 0)
    numbers, firsts = np.unique(objects, return_index=True)
    assert np.array_equal(numbers, np.arange(len(numbers))) and np.all(np.diff(firsts[1:]) > 0)

    pieces, _ = ndimage.label(classes == INTERIOR)
    seeds = np.flatnonzero(np.bincount(pieces.ravel()) >= 4)[1:]
    owners = [np.unique(objects[pieces == seed]).item() for seed in seeds]
    assert 10 < len(set(owners)) == len(seeds) < pieces.max()
    distances = np.full((len(seeds), *classes.shape), np.inf)
    for distance, seed in zip(distances, seeds, strict=True):
        reached = pieces == seed
        for step in range(STEPS + 1):
            distance[reached] = np.minimum(distance[reached], step)
            reached = ndimage.binary_dilation(reached, mask=classes > 0)
    least = distances.min(axis=0)
    for distance, owner in zip(distances, owners, strict=True):
        assert np.array_equal(distance[objects == owner], least[objects == owner])

    unreached, count = ndimage.label((classes > 0) & np.isinf(least))
    kinds = set()
    for piece in (unreached == number for number in range(1, count + 1)):
        number = np.unique(objects[piece]).item()
        beside = set(objects[ndimage.binary_dilation(piece) & ~piece]) - {0}
        joins = bool(beside) and piece.sum() < STEPS**2
        assert number in beside if joins else np.array_equal(objects == number, piece)
        kinds.add((bool(beside), joins))
    assert len(kinds) == 3


@pytest.mark.parametrize("boundary", ["open", "periodic"])
def test_objects_and_their_numbers_are_the_same_in_any_tiles(copier, boundary):
    shape = (6, 23, 150)
    classes, mask = blotches(copier.random, shape), copier.random.random(shape) > 0.03
    keys = ["--set", f"model.boundary={[boundary] * 3}", "--set", "data.mask=mask"]
    keys += ["--set", "predict.smallest_object=20"]
    whole = objects_from(copier, classes, *keys, mask=mask)
    assert np.array_equal(whole == OUTSIDE, ~mask) and whole[mask].max() > 20
    for options in TILINGS:
        assert np.array_equal(copier.predict("b.h5", *keys, *options, dataset="labels"), whole)


def test_an_object_wraps_around_a_periodic_axis(copier):
    ids = np.roll(np.pad(cells(copier.random, (10, 14, 14), 2), 3), (8, 10, 2), (0, 1, 2))
    classes = classes_of(ids, (2, 2, 2), wraps=(True,) * 3)
    assert objects_from(copier, classes).max() > 2
    objects = objects_from(copier, classes, "--set", f"model.boundary={['periodic'] * 3}")
    assert matches(ids, objects) == (2, 2, 2)


@pytest.mark.parametrize("radius", [8, np.inf], ids=["nuclei", "no background"])
def test_touching_objects_get_their_true_volumes(copier, radius):
    centres = 8 + 13 * np.argwhere(np.ones((2, 3, 3))) + copier.random.uniform(-1.5, 1.5, (18, 3))
    distances = np.linalg.norm(np.moveaxis(np.indices((30, 43, 43)), 0, -1)[..., None, :] - centres, axis=-1)
    ids = np.where(distances.min(axis=-1) <= radius, 1 + distances.argmin(axis=-1), 0)
    objects = objects_from(copier, classes_of(ids, (2, 2, 2)))
    assert matches(ids, objects) == (18, 18, 18) and np.array_equal(objects > 0, ids > 0)
    # The classes do not say which of two objects a voxel that is as near to both belongs to.
    volumes = np.bincount(objects.ravel())[objects[tuple(centres.round().astype(int).T)]]
    errors = np.abs(volumes / np.bincount(ids.ravel())[1:] - 1)
    assert errors.mean() < 0.02 and errors.max() < 0.05


def test_small_objects_need_no_interior_and_specks_are_dropped(copier):
    classes = np.zeros((9, 9, 30), int)
    classes[3:6, 3:6, 2:5] = classes[4, 4, 8:12] = classes[0, 4, 15:19] = classes[0, 4, 25] = RIM
    assert np.bincount(objects_from(copier, classes).ravel())[1:].tolist() == [4, 1, 27, 4]
    kept = objects_from(copier, classes, "--set", "predict.smallest_object=16")
    assert np.bincount(kept.ravel())[1:].tolist() == [4, 27]


def test_scores_are_those_of_the_best_assignment(copier):
    expected = []
    for name in ("b.h5", "c.h5"):
        ids = cells(copier.random, (12, 40, 40), 40, 6)
        truth = np.roll(np.where(ids % 9 == 0, ids // 9, ids), 2, axis=2) * 1000
        copier.write(name, raw=drawn(classes_of(ids, (2, 2, 2))), label=truth)
        expected.append(matches(truth, copier.predict(name, dataset="labels")))
    scores = copier.json("evaluate", "run/model.h5", "b.h5", "c.h5", "--tile", "5,16,16", "--csv", "s.csv")
    assert [counts_in(file) for file in scores["files"]] == expected
    true, predicted, matched = np.sum(expected, axis=0)
    assert counts_in(scores) == (true, predicted, matched) and 0 < matched < min(true, predicted)
    assert scores["object_precision"] == pytest.approx(matched / predicted)
    assert scores["object_recall"] == pytest.approx(matched / true)
    assert scores["object_f1"] == pytest.approx(2 * matched / (true + predicted))
    table = np.genfromtxt(copier / "s.csv", delimiter=",", names=True)
    assert table["matched_objects"].tolist() == [counts[2] for counts in expected]
    text = copier.run("evaluate", "run/model.h5", "b.h5", "c.h5").stdout
    assert (
        "object F1" in text and [str(true), str(predicted), str(matched)] == text.splitlines()[3].split()[4:7]
    )


def test_half_is_a_match_and_objects_on_unlabelled_voxels_do_not_count(copier):
    classes, truth = np.zeros((2, 3, 3, 30), int)
    classes[1, 1, 1:5] = classes[1, 1, 8:13] = classes[1, 1, 16:20] = classes[1, 1, 24:28] = RIM
    truth[1, 1, 1:3], truth[1, 1, 3:5], truth[1, 1, 8:10] = 1, 2, 3
    truth[1, 1, 16:19] = truth[1, 1, 24] = -1
    copier.write("b.h5", raw=drawn(classes), label=truth)
    scores = copier.json("evaluate", "run/model.h5", "b.h5", "--set", "data.ignore_label=-1")
    assert counts_in(scores) == (3, 3, 1)


def write_nuclei(desk, name, shape=(16, 40, 40), spacing=(1, 1, 1), radius=6):
    ids = cells(desk.random, shape, 14, radius, spacing)
    raw = np.array([0, 1, 0.5])[
        classes_of(ids, [round(1 / side) for side in spacing])
    ] + 0.1 * desk.random.normal(size=shape)
    desk.write(name, raw=raw.astype("f4"), label=ids, mask=np.indices(shape)[1] > 2)
    with h5py.File(desk / name, "a") as file:
        file["raw"].attrs["element_size_um"] = spacing
    return ids


@pytest.mark.parametrize("spacing", [(1, 1, 1), (1, 0.5, 0.5)], ids=["as trained", "resampled"])
def test_a_run_reports_the_objects_that_evaluate_finds(desk, spacing):
    write_nuclei(desk, "a.h5")
    write_nuclei(desk, "v.h5", tuple(np.divide((16, 40, 40), spacing).astype(int)), spacing)
    data = INSTANCES | {"validation": "v.h5", "mask": "mask", "rim": 1}
    train = {"steps": 60, "patch": [16, 24, 24], "precision": "fp32"}
    config = desk.default_config(data, {"architecture": "multigrid", "channels": [8]}, train)
    validation = desk.json("train", config, "-o", "run")["validation"]
    scores = desk.json("evaluate", "run/model.h5", "v.h5")
    assert counts_in(validation) == counts_in(scores) and scores["object_f1"] > 0.8
    assert validation["confusion"] == scores["confusion"]
    assert "validation object F1" in Page(desk / "run/report.html").texts("dt")
    assert "object_f1" in desk.run("train", config, "-o", "run", "--resume").stdout


def test_reports_draw_each_object_in_a_colour(copier):
    ids = copier.read("a.h5", "label")
    copier.train(
        "tuned",
        data=INSTANCES | {"rim": 2},
        model={"channels": [], "norm": "none"},
        train={"steps": 0, "start_from": "run/model.h5"},
    )
    objects = copier.predict("a.h5", dataset="labels")
    copier.run("evaluate", "run/model.h5", "a.h5", "--tile", "5,8,8", "--report", "r.html")
    for page in Page(copier / "tuned/report.html"), Page(copier / "r.html"):
        planes = list(page.planes())
        assert len(planes) == 3
        for axis, position, images in planes:
            for column, numbers in {"truth": ids, "prediction": objects}.items():
                assert np.array_equal(
                    shades(images[column]), np.where(numbers, numbers + 1, 0).take(position, axis)
                )


@pytest.mark.parametrize(("radius", "rim"), [(3, 1), (6, 2), (15, 4)])
def test_the_rim_and_the_smallest_object_follow_the_training_objects(desk, radius, rim):
    ball = np.linalg.norm(np.indices((2 * radius + 3,) * 3) - radius - 1, axis=0) <= radius
    ids = np.kron(np.arange(1, 13).reshape(2, 2, 3), ball)
    desk.write("a.h5", raw=(ids > 0).astype("u1"), label=ids)
    desk.train(data=INSTANCES, train={"steps": 0})
    config = tomllib.loads((desk / "run/config.toml").read_text())
    assert (config["data"]["rim"], config["predict"]["smallest_object"]) == (rim, ball.sum() // 4)


def test_init_offers_it_with_or_without_a_background(desk):
    for radius in (6, np.inf):
        write_nuclei(desk, "set/a.h5", radius=radius)
        assert "data.target_transform=instances" in desk.refusal("init", "set", "-o", "made.toml")
        desk.run("init", "set", "-o", "c.toml", "--overwrite", "--set", "data.target_transform=instances")
        assert "background" not in tomllib.loads((desk / "c.toml").read_text())["data"]
        trained = desk.json("train", "c.toml", "-o", "run", "--overwrite", "--set", "train.steps=1")
        assert trained["validation"]["true_objects"] > 0


def test_labels_and_keys_that_do_not_suit_objects(copier):
    def refusal(data, train=None):
        return copier.refusal("train", copier.config(data, train=train), "-o", "other")

    assert "data.rim" in refusal({"rim": 2})
    assert "bce" in refusal(INSTANCES, {"loss": "bce"})
    assert "data.classes" in refusal(INSTANCES | {"classes": [0, 1]})
    raw = copier.read("a.h5", "raw")
    copier.write("a.h5", raw=raw, label=raw[1] * 0.5)
    assert "whole numbers" in refusal(INSTANCES)
    copier.write("a.h5", raw=raw, label=-raw[1])
    assert "data.ignore_label = -1" in refusal(INSTANCES)
    copier.write("a.h5", raw=raw, label=raw[1] * 0)
    assert "no object" in refusal(INSTANCES)
    copier.write("a.h5", raw=raw, label=raw[1])
    assert "id of its own" in copier.run("train", copier.config(INSTANCES), "-o", "binary").stderr
    words = ("predict", "run/model.h5", "a.h5", "-o", "out", "--set")
    assert "smallest_object" in copier.refusal(*words, "predict.clean_up={ foreground = 0.5 }")
    classes = copier.predict("a.h5", "--set", "data.target_transform=none", dataset="labels")
    assert np.array_equal(classes, raw.argmax(axis=0))
    copier.train("classes")
    words = ("predict", "classes/model.h5", "a.h5", "-o", "other", "--set", "data.target_transform=instances")
    assert "trained with" in copier.refusal(*words)


def test_too_many_objects_for_the_memory_fail_their_file(copier):
    classes = np.zeros((40, 100, 100), int)
    classes[::2, ::2, ::2] = RIM
    assert objects_from(copier, classes, "--labels-only").max() == classes.size // 8
    words = ("predict", "run/model.h5", "b.h5", "-o", "small", "--memory", "18M", "--threads", 1)
    assert "objects do not fit" in copier.run(*words, status=2).stderr


@needs_mpi
def test_ranks_find_the_same_objects(copier):
    classes = blotches(copier.random, (14, 30, 41))
    whole = objects_from(copier, classes, label=ndimage.label(classes)[0])
    mpi_json(copier, 2, "predict", "run/model.h5", "b.h5", "-o", "ranks", "--tile", "5,16,16")
    assert np.array_equal(copier.read("ranks/b_predictions.h5", "labels"), whole)
    scores = mpi_json(copier, 2, "evaluate", "run/model.h5", "b.h5", "--tile", "5,16,16")
    assert counts_in(scores) == matches(ndimage.label(classes)[0], whole)
