"""An image and its labels whose headers differ, and a model that reads the label off each voxel."""

import itertools

import nibabel as nib
import numpy as np
import pytest
from labelled_scans import LPS, QUICK, SHAPE, save, save_case
from scipy.spatial.transform import Rotation

OBLIQUE = nib.affines.from_matvec(Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix(), [3, 4, 5]) @ LPS
DATA = {"input": "{case}", "target": "{case}_seg", "normalize": "dataset"}


@pytest.fixture
def reader(desk):
    truth = save_case(desk, ["a.nii"], "a_seg.nii")
    sections = {"model": {"channels": []}, "train": {"steps": 150, "learning_rate": 0.1}}
    desk.train(data=DATA | {"train": "a.nii"}, **sections)
    assert desk.json("evaluate", "run/model.h5", "a.nii")["accuracy"] == 1
    return truth


def moved(affine, by=(0, 0, 0), scale=1):
    return affine @ nib.affines.from_matvec(np.eye(3) * scale, by)


def test_labels_that_lie_where_their_image_does_are_matched(desk, reader):
    def add(name, truth, label, affine):
        save(desk, f"all/{name}.nii", truth.astype("f4") * 50, OBLIQUE)
        save(desk, f"all/{name}_seg.nii", label, affine)

    orders = itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3))
    for index, (order, signs) in enumerate(orders):
        turned = nib.Nifti1Image(reader, OBLIQUE).as_reoriented(np.column_stack([order, signs]))
        add(index, reader, np.asarray(turned.dataobj), turned.affine)
    add("rounded", reader, reader, OBLIQUE.round(3))
    add("larger", reader, np.pad(reader, 2, constant_values=1), moved(OBLIQUE, (-2, -2, -2)))
    inner = reader[1:5, 2:, :3]
    add(
        "cropped", np.pad(inner, [(1, 1), (2, 0), (0, 2)]), inner[::-1], moved(OBLIQUE, (4, 2, 0), (-1, 1, 1))
    )
    add("finer", reader, np.kron(reader, np.ones((3, 3, 3), "u1")), moved(OBLIQUE, [-1 / 3] * 3, 1 / 3))
    coarse = reader[:3, :4, :3]
    add("coarser", np.kron(coarse, np.ones((2, 2, 2)))[:6, :7, :5], coarse, moved(OBLIQUE, [0.5] * 3, 2))
    for tile in ("9,9,9", "2,3,4"):
        scores = desk.json("evaluate", "run/model.h5", "all", "--tile", tile)
        assert [file["file"] for file in scores["files"] if file["accuracy"] != 1] == []
        assert scores["voxels"] == 53 * np.prod(SHAPE)
    assert desk.run("evaluate", "run/model.h5", "all").stderr.count("matched in space") == 51
    log = desk.run("train", desk.config(DATA | {"train": "all"}), "-o", "again").stderr
    assert "matched in space" in log and "46 more files" in log


def test_an_identity_affine_never_mirrors_a_label(desk, reader):
    # The label's header even covers the same voxel centres, the other way round.
    flipped = nib.affines.from_matvec(np.diag([-1, -1, 1]), [SHAPE[0] - 1, SHAPE[1] - 1, 0])
    for affine in (LPS, flipped):
        save(desk, "b.nii", reader.astype("f4") * 50, affine)
        save(desk, "b_seg.nii", reader, np.eye(4))
        for words in (("evaluate", "run/model.h5", "b.nii"), ("init", "b.nii", "-o", "d.toml")):
            message = desk.refusal(*words)
            assert all(part in message for part in ("LPS", "RAS, from (0, 0, 0)", "data.pair_by_index"))
    # Its spacing is not the model's, which a gcn does not mind.
    result = desk.run("evaluate", "run/model.h5", "b.nii", "--set", "data.pair_by_index=true", "--json")
    assert "voxel by voxel" in result.stderr and '"accuracy": 1.0' in result.stdout


@pytest.mark.parametrize(
    "affine", [moved(LPS, (0.5, 0, 0)), moved(LPS, (0, 1, 0)), moved(LPS, scale=(1, 1, 1.2)), OBLIQUE]
)
def test_labels_that_lie_elsewhere_are_refused(desk, affine):
    truth = save_case(desk, ["a.nii"])
    save(desk, "a_seg.nii", truth, affine)
    message = desk.refusal("train", desk.config(DATA | {"train": "a.nii"}), "-o", "run")
    assert "cannot be matched in space" in message and "6x7x5 voxels of 1.5 x 1.25 x 2 mm" in message


def test_a_further_input_is_turned_but_neither_resampled_nor_padded(desk):
    save_case(desk, ["a_t1.nii", "a_t2.nii"], "a_seg.nii")
    desk.train(data=DATA | {"train": "a_t1.nii", "input": ["{case}_t1", "{case}_t2"]})

    def probabilities():
        desk.run("predict", "run/model.h5", "a_t1.nii", "-o", "out", "--probabilities", "--overwrite")
        return nib.load(desk / "out/a_probabilities.nii", mmap=False).get_fdata()

    expected = probabilities()
    second = nib.load(desk / "a_t2.nii", mmap=False)
    values = second.get_fdata(dtype="f4")
    nib.save(second.as_reoriented([[2, -1], [0, 1], [1, -1]]), desk / "a_t2.nii")
    assert np.array_equal(probabilities(), expected)
    for part, affine, cause in (
        (values[::2], moved(LPS, (0.5, 0, 0), (2, 1, 1)), "resolutions differ"),
        (values[1:], moved(LPS, (1, 0, 0)), "only a part"),
    ):
        save(desk, "a_t2.nii", part, affine)
        assert cause in desk.refusal("predict", "run/model.h5", "a_t1.nii", "-o", "other")


def test_a_label_without_geometry_is_paired_only_on_request(desk):
    desk.write("a_seg.h5", ids=save_case(desk, ["a.nii"]).T)
    command = ("train", desk.config(DATA | {"train": "a.nii"}), "-o", "run", *QUICK)
    assert "only one of a.nii and a_seg.h5" in desk.refusal(*command)
    assert "warning: a_seg.h5" in desk.run(*command, "--set=data.pair_by_index=true").stderr
