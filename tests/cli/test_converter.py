import subprocess
import sys
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
import tifffile

SCRIPT = Path(__file__).parents[2] / "scripts/to_hdf5.py"
ZYX = np.arange(5 * 6 * 7, dtype="u2").reshape(5, 6, 7)


def convert(desk, *words, status=0):
    done = subprocess.run(
        [sys.executable, SCRIPT, *words, "-o", "h5"], cwd=desk.folder, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stderr


def spacing(desk, name):
    with h5py.File(desk / f"h5/{name}.h5") as file:
        return file["raw"].attrs["element_size_um"].tolist()


def test_nifti_folders_are_paired_and_brought_to_one_orientation(desk):
    for folder in ("images", "labels"):
        (desk / folder).mkdir()
        (desk / folder / "._a.nii.gz").write_bytes(b"junk")
        values = ZYX if folder == "images" else ZYX % 3
        nibabel.Nifti1Image(values.T, np.diag([0.5, 1, 2, 1])).to_filename(desk / folder / "a.nii.gz")
        nibabel.Nifti1Image(values.T[::-1], np.diag([-0.5, 1, 2, 1])).to_filename(desk / folder / "b.nii")
    convert(desk, "images", "--labels", "labels")
    for name in "ab":
        np.testing.assert_array_equal(desk.read(f"h5/{name}.h5", "raw"), ZYX)
        np.testing.assert_array_equal(desk.read(f"h5/{name}.h5", "label"), ZYX % 3)
        assert spacing(desk, name) == [2000, 1000, 500]
    desk.train(data={"train": "h5"})
    assert "--overwrite" in convert(desk, "images", status=2)


def test_imagej_ome_and_plain_tiffs(desk):
    zcyx = np.stack([ZYX, ZYX + 1], axis=1)
    metadata = {"axes": "ZCYX", "spacing": 3.0, "unit": "um"}
    tifffile.imwrite(desk / "fiji.tif", zcyx, imagej=True, resolution=(4, 2), metadata=metadata)
    sizes = {"PhysicalSizeZ": 900, "PhysicalSizeZUnit": "nm", "PhysicalSizeY": 0.2, "PhysicalSizeX": 0.1}
    tifffile.imwrite(desk / "scope.ome.tif", ZYX, metadata={"axes": "ZYX"} | sizes)
    tifffile.imwrite(desk / "plain.TIF", ZYX)
    convert(desk, ".")
    np.testing.assert_array_equal(desk.read("h5/fiji.h5", "raw"), [ZYX, ZYX + 1])
    np.testing.assert_array_equal(desk.read("h5/plain.h5", "raw"), ZYX)
    assert spacing(desk, "fiji") == [3, 0.5, 0.25]
    assert spacing(desk, "scope.ome") == pytest.approx([0.9, 0.2, 0.1])


def test_npy_with_given_spacing_and_mismatched_labels(desk):
    np.save(desk / "a.npy", ZYX)
    np.save(desk / "mask.npy", ZYX.T)
    assert "(7, 6, 5)" in convert(desk, "a.npy", "--labels", "mask.npy", status=2)
    convert(desk, "a.npy", "--spacing", "2", "1", "1")
    assert spacing(desk, "a") == [2, 1, 1]
