#!/usr/bin/env python3
"""Trains on synthetic stacks of touching objects, and prints how well the objects are found.

    measure_objects.py --seconds 15 --seeds 0 1 2

Each task has four stacks to train on, one to validate and three to test. The config names only the data, the
transform and the time. Fails if the F1 on the crowded nuclei is under 0.95. Needs h5py and scipy.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, spatial

from anisogrid_cli import run, write_config

Triple = tuple[float, float, float]
Shape = tuple[int, int, int]
Floats = NDArray[np.float64]
Ids = NDArray[np.int32]
Stack = tuple[Floats, Ids, Triple]  # the image, its objects and their spacing


def pack_ellipsoids(
    random: np.random.Generator, shape: Shape, spacing: Triple, radii: tuple[float, float], closeness: float
) -> tuple[Ids, Floats]:
    """Throws ellipsoids until few more fit, no closer than that share of the sum of their radii.

    Where two overlap, they share the voxels along a flat contact. The stack's sides cut them. Also returns
    how far each voxel is from its ellipsoid's centre, which is 1 on the surface.
    """
    size = np.multiply(shape, spacing)
    centres, sizes = np.empty((0, 3)), np.empty(0)
    for _ in range(int(12 * size.prod() / np.mean(radii) ** 3)):
        centre, radius = random.uniform(0, size), random.uniform(*radii)
        if np.all(np.linalg.norm(centres - centre, axis=1) > closeness * (sizes + radius)):
            centres, sizes = np.vstack([centres, centre]), np.append(sizes, radius)
    ids, nearest = np.zeros(shape, np.int32), np.ones(shape)
    for number, (centre, radius) in enumerate(zip(centres, sizes, strict=True), 1):
        low = np.maximum((centre - 1.25 * radius) / spacing, 0).astype(int)
        high = np.minimum((centre + 1.25 * radius) / spacing + 1, shape).astype(int)
        box = tuple(map(slice, low, high))
        offsets = np.moveaxis(np.mgrid[box], 0, -1) * spacing - centre
        turn = spatial.transform.Rotation.random(random_state=random).as_matrix()
        distance = np.linalg.norm(offsets @ turn / (radius * random.uniform(0.85, 1.2, 3)), axis=-1)
        ids[box][distance < nearest[box]] = number
        nearest[box] = np.minimum(nearest[box], distance)
    return ids, nearest


def imaged(random: np.random.Generator, light: Floats, blur: Triple, noise: float) -> Floats:
    """With a texture, the microscope's blur, shot noise and the camera's own."""
    texture = ndimage.gaussian_filter(random.normal(size=light.shape), 1.2)
    light = ndimage.gaussian_filter(light * np.exp(0.15 * texture / texture.std()), blur) + 0.1
    image: Floats = light + noise * np.sqrt(light + 0.3) * random.normal(size=light.shape)
    return image


def crowded_nuclei(random: np.random.Generator) -> Stack:
    """Radii of 5 to 8 voxels. The stain fades a little towards a nucleus's surface."""
    spacing = (0.5, 0.5, 0.5)
    ids, distance = pack_ellipsoids(random, (64, 96, 96), spacing, (2.5, 4), 0.85)
    light = random.uniform(0.6, 1.4, ids.max() + 1)[ids] * (ids > 0) * (1 - 0.3 * distance**2)
    return imaged(random, light, (0.8, 0.8, 0.8), 0.1), ids, spacing


def noisy_nuclei(random: np.random.Generator) -> Stack:
    """Radii of 6 to 16 pixels, in slices three times as thick. The stain is even, so no contact is dimmer."""
    spacing = (0.75, 0.25, 0.25)
    ids, _ = pack_ellipsoids(random, (32, 144, 144), spacing, (1.5, 4), 0.9)
    light = random.uniform(0.6, 1.4, ids.max() + 1)[ids] * (ids > 0)
    return imaged(random, light, (0.7, 1.2, 1.2), 0.3), ids, spacing


def tissue(random: np.random.Generator) -> Stack:
    """Cells that fill the stack, with no background. Only their membranes are stained."""
    spacing = (0.5, 0.25, 0.25)
    ids, _ = pack_ellipsoids(random, (40, 120, 120), spacing, (1.5, 3), 0.9)
    ids = ids[tuple(ndimage.distance_transform_edt(ids == 0, spacing, False, True))]
    membranes = ndimage.maximum_filter(ids, 2) != ndimage.minimum_filter(ids, 2)
    return imaged(random, 2.0 * membranes, (0.7, 1, 1), 0.25), ids, spacing


TASKS: dict[str, Callable[[np.random.Generator], Stack]] = {
    "crowded_nuclei": crowded_nuclei,
    "noisy_nuclei": noisy_nuclei,
    "tissue": tissue,
}


def touching_share(ids: Ids) -> float:
    """Of the objects, those that share a face with another."""
    touching = set()
    for axis in range(3):
        rows = np.moveaxis(ids, axis, 0)
        contact = (rows[1:] != rows[:-1]) & (rows[1:] > 0) & (rows[:-1] > 0)
        touching |= {*np.unique(rows[1:][contact]), *np.unique(rows[:-1][contact])}
    return len(touching) / len(np.unique(ids[ids > 0]))


def write_task(name: str, folder: Path) -> float:
    """Returns the share of the objects that touch."""
    shares = []
    for seed, split in enumerate(["train"] * 4 + ["validation"] + ["test"] * 3):
        raw, ids, spacing = TASKS[name](np.random.default_rng(seed))
        shares.append(touching_share(ids))
        (folder / split).mkdir(parents=True, exist_ok=True)
        with h5py.File(folder / split / f"{seed}.h5", "w") as file:
            file["raw"], file["label"] = raw.astype(np.float32), ids
            file["raw"].attrs["element_size_um"] = spacing
    return statistics.mean(shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    data = {"task": "classify", "train": "train", "validation": "validation", "target_transform": "instances"}
    print("task            touching  seed  steps  true  predicted  precision  recall     F1")
    for name in options.tasks:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            touching = write_task(name, folder)
            for seed in options.seeds:
                train = {"max_seconds": options.seconds, "seed": seed}
                config = write_config(folder / "config.toml", data=data, train=train)
                trained = run("train", config, "-o", folder / f"run{seed}")
                scores = run("evaluate", trained["model"], folder / "test")
                print(
                    f"{name:<15} {touching:8.0%} {seed:5} {trained['steps']:6} {scores['true_objects']:5} "
                    f"{scores['predicted_objects']:10} {scores['object_precision']:10.3f} "
                    f"{scores['object_recall']:7.3f} {scores['object_f1']:6.3f}"
                )
                if name == "crowded_nuclei" and scores["object_f1"] < 0.95:
                    raise SystemExit("the F1 on the crowded nuclei is under 0.95")


if __name__ == "__main__":
    main()
