"""predict --measure, against SciPy's measurements of the labels that were written."""

import csv
import itertools

import h5py
import nibabel
import numpy as np
import pytest
from scipy import ndimage
from test_clean_up import GIVEN, blotches, write_blotches
from test_mpi import mpi_json
from test_mpi import pytestmark as needs_mpi
from test_objects import blotches as interiors_and_rims
from test_objects import copier, copier_run, drawn

__all__ = ["blotches", "copier", "copier_run"]  # fixtures

MEASURE = ("-o", "out", "--measure", "m.csv")


def rows_of(desk, name="m.csv"):
    with (desk / name).open(newline="") as file:
        return list(csv.DictReader(file))


def measured(desk, *words, status=0):
    desk.run("predict", "run/model.h5", *words, *MEASURE, status=status)
    return rows_of(desk)


def point(row, name, axes="zyx"):
    return [float(row[f"{name}_{axis}"]) for axis in axes]


def check(row, chosen):
    assert int(row["voxels"]) == chosen.sum() > 0
    assert point(row, "centroid") == pytest.approx(ndimage.center_of_mass(chosen))
    (box,) = ndimage.find_objects(chosen.astype(int))
    assert point(row, "min") == [side.start for side in box]
    assert point(row, "max") == [side.stop - 1 for side in box]


def set_spacing(desk, name, spacing):
    with h5py.File(desk / name, "a") as file:
        file["raw"].attrs["element_size_um"] = spacing


def test_classes_are_measured_after_clean_up_and_alike_in_tiles(blotches):
    rows = measured(blotches, "a.h5", "--set", GIVEN, "--set", 'data.class_names={ 3 = "=a, \\"b\\"" }')
    labels = blotches.read("out/a_predictions.h5", "labels")
    assert [(row["file"], row["label"], row["name"]) for row in rows] == [
        ("a.h5", "3", '\'=a, "b"'),
        ("a.h5", "7", ""),
    ]
    for row in rows:
        check(row, labels == int(row["label"]))
        assert (row["volume"], row["volume_unit"], row["world_min_x"]) == (row["voxels"], "voxels", "")
    rows[0]["name"] = ""
    assert measured(blotches, "a.h5", "--set", GIVEN, "--overwrite", "--tile", "5,7,16") == rows
    assert measured(blotches, "a.h5", "--overwrite") != rows


def test_each_object_has_a_row(copier):
    copier.write("b.h5", raw=drawn(interiors_and_rims(copier.random, (14, 30, 41))))
    rows = measured(copier, "b.h5", "--tile", "5,7,16")
    objects = copier.read("out/b_predictions.h5", "labels")
    assert [int(row["label"]) for row in rows] == list(range(1, objects.max() + 1))
    for row in rows:
        check(row, objects == int(row["label"]))
    assert measured(copier, "b.h5", "--skip-existing") == rows


@pytest.mark.parametrize("kind", ["nii.gz", "nrrd", "mha", "mrc", "tif", "npy", "zarr", "ome.zarr"])
@pytest.mark.parametrize(("axes", "shape"), [("czyx", (9, 9, 9)), ("cyx", (20, 21)), ("ctyx", (3, 20, 21))])
def test_skipped_outputs_are_measured_in_every_format(copier, kind, axes, shape):
    classes = interiors_and_rims(copier.random, (1, *shape)[-3:]).reshape(shape)
    copier.write("b.h5", raw=drawn(classes))
    words = ("b.h5", "--set", f"data.axes={axes}", "--format", kind, "--skip-existing")
    rows = measured(copier, *words)
    assert sum(int(row["voxels"]) for row in rows) == np.count_nonzero(classes)
    (copier / "m.csv").unlink()
    assert copier.json("predict", "run/model.h5", *words, *MEASURE)["files"][0]["skipped"]
    assert rows_of(copier) == rows


@pytest.mark.parametrize(
    ("shape", "spacing", "voxel", "unit"),
    [
        ((6, 9, 9), (2, 0.5, 0.25), 0.25, "um3"),
        ((6, 9, 9), (5000, 1000, 2000), 0.01, "mL"),
        ((6, 9, 9), (2e6, 5e7, 5e7), 5000, "m3"),
        ((1, 9, 9), (7, 0.5, 0.5), 0.25, "um2"),
    ],
)
def test_volumes_are_in_a_unit_that_suits_the_spacing(desk, shape, spacing, voxel, unit):
    desk.labelled("a.h5", shape)
    set_spacing(desk, "a.h5", spacing)
    desk.train(train={"steps": 30, "learning_rate": 0.1})
    for options, size, name in [
        ([], voxel, unit),
        (
            ["--set", "data.spacing=[2,3,5]"],
            *((15, "data.spacing^2") if shape[0] == 1 else (30, "data.spacing^3")),
        ),
    ]:
        for row in measured(desk, "a.h5", "--overwrite", *options):
            assert (float(row["volume"]) / int(row["voxels"]), row["volume_unit"]) == (
                pytest.approx(size),
                name,
            )


def test_labels_that_overlap_and_time_steps_in_the_files_own_axes(desk):
    raw = ndimage.gaussian_filter(desk.random.normal(size=(3, 9, 8, 7, 2)), (0, 1, 1, 1, 0)).astype("f4")
    desk.write("a.h5", raw=raw, label=np.stack([raw[..., 0] > 0, raw[..., 1] > 0, raw[..., 0] > 9], axis=-1))
    desk.train(data={"axes": "txyzc"}, train={"loss": "bce", "steps": 40, "learning_rate": 0.1})
    rows = measured(desk, "a.h5", "--tile", "4,4,4")
    labels = desk.read("out/a_predictions.h5", "labels")
    assert [(int(row["t"]), int(row["label"])) for row in rows] == list(np.ndindex(3, 3))
    for row in rows:
        if row["label"] == "2":
            assert (row["voxels"], row["volume"], row["centroid_x"], row["max_z"]) == ("0", "0", "", "")
        else:
            check(row, labels[int(row["t"]), int(row["label"])] == 1)
    assert measured(desk, "a.h5", "--skip-existing") == rows


def test_what_wraps_around_an_axis_has_no_centroid_along_it(copier):
    classes = np.zeros((5, 5, 9), int)
    classes[1, 2, [0, 1, 8]] = 2
    copier.write("b.h5", raw=drawn(classes))
    (row,) = measured(copier, "b.h5", "--set", f"model.boundary={['periodic'] * 3}")
    assert [row[f"centroid_{axis}"] for axis in "zyx"] == ["1", "2", ""]


def test_a_batch_that_goes_on_has_rows_for_all_files_but_those_that_fail(blotches):
    for name in ("-b.h5", "c.h5"):
        write_blotches(blotches, f"in/{name}", (5, 12, 13))
    expected = measured(blotches, "in", "a.h5")
    assert [row["file"] for row in expected[::2]] == ["in/-b.h5", "in/c.h5", "a.h5"]
    (blotches / "out/c_predictions.h5").unlink()
    (blotches / "in/bad.h5").write_text("no volume")
    assert measured(blotches, "in", "a.h5", "--skip-existing", status=2) == expected
    assert not list(blotches.folder.glob(".*"))


def test_no_file_is_lost_to_the_table(blotches):
    def refusal(table, *options):
        return blotches.refusal("predict", "run/model.h5", "a.h5", "-o", "out", "--measure", table, *options)

    for options in ([], ["--skip-existing"]):
        assert "already exists" in refusal("c.toml", *options)
    for table in ("a.h5", "run/model.h5", "out/a_predictions.h5", "out"):
        assert "already uses" in refusal(table, "--overwrite")
    assert "not a folder" in refusal("run", "--overwrite")
    blotches.train("values", data={"task": "regress"})
    assert "regresses" in blotches.refusal("predict", "values/model.h5", "a.h5", *MEASURE)


@needs_mpi
def test_ranks_write_the_same_table(blotches):
    for i in range(4):
        write_blotches(blotches, f"in/{i}.h5", (5, 12, 13))
    words = ("a.h5", "in", "--set", GIVEN, "--tile", "5,16,16")
    expected = measured(blotches, *words)
    for name in ("a", "1", "2"):
        (blotches / f"out/{name}_predictions.h5").unlink()
    (blotches / "m.csv").unlink()
    mpi_json(blotches, 2, "predict", "run/model.h5", *words, *MEASURE, "--skip-existing")
    assert rows_of(blotches) == expected


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_tilted_scan_is_measured_in_millilitres_and_in_the_world(desk, order):
    raw = ndimage.gaussian_filter(desk.random.normal(size=(12, 11, 9)), 1).astype("f4")
    desk.write("a.h5", raw=raw, label=np.digitize(raw, [0.15, 0.3]))
    desk.train(data={"orientation": "RAS"}, model={"channels": []}, train={"steps": 60, "learning_rate": 0.3})
    affine = np.eye(4)
    affine[:3] = [[-0.8, 0.1, 0, 40], [0.1, 0.8, 0.5, -7], [0, 0, 2.5, 120]]
    affine[:, :3] = affine[:, order]
    nibabel.Nifti1Image(raw, affine).to_filename(desk / "scan.nii.gz")
    rows = measured(desk, "scan.nii.gz", "--tile", "4,8,8")
    labels = np.asarray(nibabel.load(desk / "out/scan_predictions.nii.gz").dataobj)
    assert len(rows) == 2
    for row in rows:
        chosen = labels == int(row["label"])
        check(row, chosen.T)
        assert (row["volume_unit"], row["world_unit"], row["world_axes"]) == ("mL", "mm", "RAS")
        assert float(row["volume"]) == pytest.approx(chosen.sum() * abs(np.linalg.det(affine)) / 1000)
        indices = np.argwhere(chosen)
        centroid = nibabel.affines.apply_affine(affine, indices).mean(axis=0)
        assert point(row, "world_centroid", "xyz") == pytest.approx(centroid, abs=1e-4)
        corners = itertools.product(*zip(indices.min(axis=0), indices.max(axis=0), strict=True))
        corners = nibabel.affines.apply_affine(affine, list(corners))
        assert point(row, "world_min", "xyz") == pytest.approx(corners.min(axis=0), abs=1e-4)
        assert point(row, "world_max", "xyz") == pytest.approx(corners.max(axis=0), abs=1e-4)
    assert measured(desk, "scan.nii.gz", "--skip-existing") == rows
    for _ in range(2):
        assert measured(desk, "scan.nii.gz", "--format", "hdf5", "--skip-existing") == rows
