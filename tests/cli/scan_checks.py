"""What the tests of scans share: an oblique affine, and a check of every voxel that a model is given."""

import nibabel as nib
import numpy as np
import pytest
from nibabel.eulerangles import euler2mat

OBLIQUE = nib.affines.from_matvec(euler2mat(0.2, -0.1, 0.15) * [0.5, 1.25, 3], [-20.5, 31, 7.25])
TO_LPS = np.diag([-1, -1, 1, 1])


def noise(desk, *shape, dtype="i2"):
    return desk.random.integers(100, size=shape).astype(dtype)


def train_probe(desk, channels=1, task="regress"):
    """A model whose output changes if any voxel is moved, or any axis mirrored."""
    raw = noise(desk, channels, 4, 5, 6)
    desk.write("a.h5", raw=raw, label=raw[0] // 34)
    desk.train(
        data={"task": task, "spacing": [1, 1, 1], "orientation": "RAS"},
        model={"weights": "direction", "activation": "none"},
    )


def predict_file(desk, name, *options):
    result = desk.json("predict", "run/model.h5", name, "-o", "out", "--overwrite", *options)
    return desk / result["files"][0]["output"]


def assert_read_as(desk, name, values, affine=None):
    """`values` are ([c,] z, y, x) as the file stores them, and `affine` is to RAS in mm, if it is a scan."""
    found = desk.json("inspect", name)
    expected = [np.nanmin(values), np.nanmax(values), np.nanmean(values, dtype="f8")]
    assert [found["min"], found["max"], found["mean"]] == pytest.approx(expected, rel=1e-6)
    assert ("orientation" in found) == (affine is not None)
    if not (desk / "run").exists():
        train_probe(desk, len(values) if values.ndim == 4 else 1)
    output = nib.load(predict_file(desk, name, "--format", "nii"))
    if affine is not None:
        np.testing.assert_allclose(found["affine_mm"], affine[:3], atol=1e-4)
        output = nib.as_closest_canonical(output)
        values = nib.apply_orientation(values.T, nib.io_orientation(affine)).T
    desk.write("same.h5", raw=values)
    same = desk.predict("same.h5")[0]
    np.testing.assert_allclose(output.get_fdata().T.reshape(same.shape), same, atol=1e-4)
    return found


def assert_every_cut_is_refused(desk, name, opened=None, count=12):
    whole = (desk / name).read_bytes()
    for length in {*np.linspace(0, len(whole) - 2, count, dtype=int)}:
        (desk / name).write_bytes(whole[:length])
        message = desk.run("inspect", opened or name, status=2).stderr
        assert "truncated" in message or "is not a" in message, (length, message)
    (desk / name).write_bytes(whole)
