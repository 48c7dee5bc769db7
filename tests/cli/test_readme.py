"""The README's commands for your own files, as they stand there."""

import csv
import json
import shlex
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from labelled_scans import LPS, save, save_ome_zarr

README = Path(__file__).parents[2] / "README.md"
SHORT_RUN = ("model.architecture=multigrid", "model.channels=[8,8]", "train.steps=150", "train.patch=16")


def follow(desk, word):
    """Runs the block of commands that has the word, with a short training."""
    (block,) = (part for part in README.read_text().split("\n\n") if part.startswith("    ") and word in part)
    commands = [shlex.split(line, comments=True) for line in block.splitlines()]
    assert [words[1] for words in commands] == ["init", "train", "predict"]
    for _, *words in commands:
        desk.run(*words, *(f"--set={key}" for key in SHORT_RUN if words[0] == "train"))


def balls(shape, centres, radius):
    distances = np.linalg.norm(np.indices(shape)[None] - np.reshape(centres, (-1, 3, 1, 1, 1)), axis=1)
    return np.where(distances.min(0) <= radius, distances.argmin(0) + 1, 0).astype("u2")


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_from_an_nnu_net_folder_to_masks_and_volumes(desk):
    for index, split in enumerate(["Tr"] * 5 + ["Ts"]):
        truth = balls((20, 18, 16), desk.random.uniform(6, 10, 3), 5)
        scan = desk.random.normal(-50, 10, truth.shape) + 150 * truth
        save(desk, f"Dataset009_Spleen/images{split}/spleen_{index}_0000.nii.gz", scan.astype("i2"))
        if split == "Tr":
            save(desk, f"Dataset009_Spleen/labelsTr/spleen_{index}.nii.gz", truth)
    description = {"channel_names": {"0": "CT"}, "labels": {"background": 0, "spleen": 1}, "numTraining": 5}
    (desk / "Dataset009_Spleen/dataset.json").write_text(json.dumps(description))
    follow(desk, "Dataset009_Spleen")
    mask = nib.load(desk / "masks/spleen_5_predictions.nii.gz")
    assert np.allclose(mask.affine, LPS)
    assert np.sum(mask.get_fdata() != truth) < 0.05 * truth.sum()
    (row,) = rows_of(desk / "volumes.csv")
    assert (row["name"], row["volume_unit"]) == ("spleen", "mL")
    assert float(row["volume"]) == pytest.approx(mask.get_fdata().sum() * 1.5 * 1.25 * 2 / 1000)


def test_from_an_ome_zarr_to_counted_objects(desk):
    for name, counts in (("labelled", (2, 3, 5)), ("new", (1, 2, 3))):
        centres = np.indices(counts).reshape(3, -1).T * 12 + 5.5
        ids = balls([12 * count for count in counts], centres + desk.random.uniform(-1, 1, centres.shape), 4)
        stack = desk.random.normal(100, 10, ids.shape) + 100 * (ids > 0)
        labels = {"nuclei": ids} if name == "labelled" else {}
        save_ome_zarr(desk / f"{name}.ome.zarr", stack.astype("u2"), [0.5, 0.5, 0.5], **labels)
    follow(desk, "labelled.ome.zarr")
    assert (desk / "objects/new_predictions.ome.zarr").is_dir()
    rows = rows_of(desk / "objects.csv")
    assert [row["volume_unit"] for row in rows] == ["um3"] * 6
    assert sum(float(row["volume"]) for row in rows) == pytest.approx(np.sum(ids > 0) / 8, rel=0.1)
