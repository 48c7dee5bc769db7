"""Small scans with labels that their values give away, as nibabel writes them."""

import json

import nibabel as nib
import numpy as np

SHAPE = (6, 7, 5)
LPS = np.array([[-1.5, 0, 0, 40], [0, -1.25, 0, 31.5], [0, 0, 2, -7], [0, 0, 0, 1]])
QUICK = ("--set", "model.architecture=gcn", "--set", "model.channels=[]", "--set", "model.self=root")
QUICK += ("--set", "train.steps=0")


def save(desk, name, values, affine=LPS):
    (desk / name).parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(values, affine), desk / name)


def save_case(desk, images, label=None, classes=3):
    truth = desk.random.integers(classes, size=SHAPE).astype("u1")
    for name in images:
        save(desk, name, (truth * 50 + desk.random.normal(size=SHAPE)).astype("f4"))
    if label:
        save(desk, label, truth)
    return truth


def class_voxels(scores):
    return [part["voxels"] for part in scores["classes"]]


def save_ome_zarr(path, values, scale, **labels):
    """Version 0.4, with one level in one chunk."""
    (path / "0").mkdir(parents=True)
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    array = {"zarr_format": 2, "shape": values.shape, "chunks": values.shape, "dtype": values.dtype.str}
    files = {
        ".zgroup": {"zarr_format": 2},
        ".zattrs": {"multiscales": [{"version": "0.4", "axes": axes, "datasets": [level]}]},
        "0/.zarray": array | {"compressor": None, "filters": None, "fill_value": 0, "order": "C"},
    }
    if labels:
        files |= {"labels/.zgroup": {"zarr_format": 2}, "labels/.zattrs": {"labels": list(labels)}}
    for name, ids in labels.items():
        save_ome_zarr(path / "labels" / name, ids, scale)
    for name, content in files.items():
        (path / name).write_text(json.dumps(content))
    values.tofile(path / "0/0.0.0")
