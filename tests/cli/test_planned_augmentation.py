"""The planner mirrors, turns and warps patches only as far as the data allows."""

import numpy as np
import pytest
from planned_scans import (
    SHAPE,
    balls,
    choices,
    ellipsoid,
    planned,
    resolved,
    scattered,
    write_scan,
    write_scans,
)

FLIPS = {"flip_z", "flip_y", "flip_x"}


def augmentation(desk):
    return set(choices(desk, planned(desk))["train.augment"])


def test_scattered_balls_are_mirrored_and_turned(desk):
    write_scans(desk, lambda: scattered(desk))
    assert augmentation(desk) >= FLIPS | {"turn"}


def near(desk, centre):
    return ellipsoid(SHAPE, centre + desk.random.uniform(-1, 1, 3), 5)


def test_a_left_and_a_right_class_are_not_swapped(desk):
    write_scans(desk, lambda: near(desk, (17.5, 17.5, 9)) + 2 * near(desk, (17.5, 17.5, 26)))
    assert augmentation(desk) & (FLIPS | {"turn"}) == {"flip_z", "flip_y"}


def test_an_organ_on_one_side_stays_there(desk):
    write_scans(desk, lambda: near(desk, (17.5, 9, 17.5)))
    assert augmentation(desk) & (FLIPS | {"turn"}) == {"flip_z", "flip_x"}


@pytest.mark.parametrize("shift", [1, 3])
def test_a_label_that_is_shifted_against_its_image_is_not_mirrored_that_way(desk, shift):
    for i in range(6):
        shown = scattered(desk)
        write_scan(desk, f"scans/{i}.h5", np.roll(shown, shift, 0), shown)
    assert augmentation(desk) & (FLIPS | {"turn"}) == {"flip_y", "flip_x"}


def test_classes_that_differ_by_orientation_are_not_turned(desk):
    def rods():
        along_y, along_x = (scattered(desk, radii=radii, count=8) for radii in ((2, 9, 2), (2, 2, 9)))
        return np.where(along_y, 1, 2 * along_x)

    write_scans(desk, rods)
    assert augmentation(desk) & (FLIPS | {"turn"}) == FLIPS


def test_a_label_that_depends_on_a_slant_is_not_mirrored_in_its_plane(desk):
    for i in range(4):
        field = desk.random.normal(size=SHAPE)
        for axis in [0, 1, 2] * 4:
            field = field + np.roll(field, 1, axis) + np.roll(field, -1, axis)
        slant = np.gradient(np.gradient(field, axis=1), axis=2)
        desk.write(f"scans/{i}.h5", raw=field.astype("f4"), label=(slant > 0).astype("u1"))
    assert augmentation(desk) & (FLIPS | {"turn"}) == {"flip_z"}


LONG = {"steps": 5000}


def posed_pairs(desk, most_degrees):
    """Two thick classes side by side, whose pair is turned about z."""
    shape = (30, 64, 64)
    for i, angle in enumerate(np.radians(np.linspace(-most_degrees, most_degrees, 8))):
        arm = 14 * np.array([0, np.sin(angle), np.cos(angle)])
        first, second = (ellipsoid(shape, np.array(shape) / 2 + way * arm, 12) for way in (-1, 1))
        write_scan(desk, f"scans/{i}.h5", first + 2 * second)


@pytest.mark.parametrize(("most_degrees", "least", "most"), [(0, 15, 15), (45, 55, 65)])
def test_patches_are_rotated_as_far_as_the_pose_varies(desk, most_degrees, least, most):
    posed_pairs(desk, most_degrees)
    about_z, about_y, _ = choices(desk, planned(desk, train=LONG))["train.rotation"]
    assert least <= about_z <= most and about_y == 15
    assert "rotate" not in augmentation(desk)


def test_a_size_of_warps_turns_them_on_or_is_refused(desk):
    config = balls(desk, train={"rotation": 40})
    assert "rotate" in choices(desk, config)["train.augment"]
    assert "train.rotation" in desk.refusal("train", config, "-o", "run", "--set=train.augment=['noise']")


def test_a_resumed_run_keeps_the_sizes_of_its_warps(desk):
    config = balls(desk, train={"rotation": 40})
    desk.run("train", config, "-o", "run")
    before = resolved(desk)["train"]
    assert before.keys() >= {"zoom", "warp_chance", "warp_until"}
    desk.run("train", config, "-o", "run", "--resume", "--set=train.steps=5")
    assert resolved(desk)["train"] | {"steps": 3, "validate_every": 0} == before | {"validate_every": 0}


def spread(field, times):
    for axis in [0, 1, 2] * times:
        field = (field + np.roll(field, 1, axis) + np.roll(field, -1, axis)) / 3
    return field / field.std()


@pytest.mark.parametrize(
    ("fields", "flips"),
    [
        (lambda a, b: (a, spread(a, 6)), FLIPS),
        (lambda a, b: (a, np.roll(spread(a, 6), 2, 1)), {"flip_z", "flip_x"}),
        (lambda a, b: (a, spread(a, 6) + np.linspace(-1, 1, SHAPE[2])), {"flip_z", "flip_y"}),
        (lambda a, b: (np.stack([a, b]), spread(a * b, 6)), set()),
        (lambda a, b: (a, np.stack([spread(a, 6), spread(a, 9)])), set()),
    ],
    ids=["symmetric", "drifting", "sloping", "vector input", "vector target"],
)
def test_values_are_mirrored_only_where_that_keeps_their_meaning(desk, fields, flips):
    for i in range(8):
        raw, label = fields(*(spread(desk.random.normal(size=SHAPE), 1) for _ in range(2)))
        desk.write(f"scans/{i}.h5", raw=raw.astype("f4"), label=label.astype("f4"))
    chosen = choices(desk, planned(desk, {"task": "regress"}, train=LONG))
    assert set(chosen["train.augment"]) & FLIPS == flips
