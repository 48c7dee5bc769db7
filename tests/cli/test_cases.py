"""Cases that are several files, and how init finds them."""

import os
import shutil

import numpy as np
import pytest
from labelled_scans import LPS, QUICK, SHAPE, class_voxels, save, save_case, save_ome_zarr

LAYOUTS = {
    "folders": (["images/{}.nii.gz"], "labels/{}.nii.gz", "images"),
    "suffix": (["{}.nii.gz"], "{}_seg.nii", ""),
    "prefix": (["img/img{}.nii"], "label/label{}.nii", "img"),
    "modalities": (["{}_flair.nii", "{}_t1.nii", "{}_t1ce.nii"], "{}_seg.nii", ""),
    "folder each": (["{0}/{0}-t1n.nii.gz", "{0}/{0}-t2w.nii.gz"], "{0}/{0}-seg.nii.gz", ""),
    "same names": (["{}/imaging.nii.gz"], "{}/segmentation.nii.gz", ""),
    "folder for each modality": (["t1/{}.nii", "t2/{}.nii"], "masks/{}.nii", "t1"),
    "nested": (["{0}/anat/{0}_T1w.nii"], "{0}/anat/{0}_label.nii", ""),
}


def lay_out(desk, folder, names, images, label):
    return [
        save_case(
            desk, [f"{folder}/{image.format(name)}" for image in images], f"{folder}/{label.format(name)}"
        )
        for name in names
    ]


def quick_model(desk, *arguments):
    found = desk.json("init", *arguments, "-o", "c.toml", "--set", "data.classes=[0,1,2]")
    desk.run("train", "c.toml", "-o", "run", *QUICK)
    shutil.move(desk / "run/model.h5", desk / "model.h5")
    return found


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_found_and_its_model_takes_another_folder(desk, layout):
    images, label, inner = LAYOUTS[layout]
    lay_out(desk, "secret", ["1", "2", "10"], images, label)
    truths = lay_out(desk, "new", ["1", "7"], images, label)
    found = quick_model(desk, "secret")
    assert (found["training_files"], len(found["input"])) == (3, len(images))
    assert b"secret" not in (desk / "model.h5").read_bytes()
    scores = desk.json("evaluate", "model.h5", f"new/{inner}")
    assert [class_voxels(file) for file in scores["files"]] == [
        np.bincount(t.ravel()).tolist() for t in truths
    ]
    # As a shell would expand it.
    desk.run("predict", "model.h5", *sorted(map(str, (desk / "new" / inner).iterdir())), "-o", "out")
    assert sorted(name.split(".")[0] for name in os.listdir(desk / "out")) == [
        "1_predictions",
        "7_predictions",
    ]


def test_a_model_of_one_input_takes_any_file_and_is_told_its_labels(desk):
    lay_out(desk, "all", "ab", *LAYOUTS["same names"][:2])
    quick_model(desk, "all")
    truth = save_case(desk, ["x/head.nii"], "truth/head.nii.gz")
    assert (
        desk.json("predict", "model.h5", "x", "-o", "out")["files"][0]["output"] == "out/head_predictions.nii"
    )
    assert "data.target" in desk.refusal("evaluate", "model.h5", "x")
    scores = desk.json("evaluate", "model.h5", "x", "--set", "data.target=../truth/{case}")
    assert class_voxels(scores) == np.bincount(truth.ravel()).tolist()
    save(desk, "truth/head.nii", truth)
    assert "head.nii.gz" in desk.refusal("evaluate", "model.h5", "x", "--set", "data.target=../truth/{case}")


def test_a_case_that_lacks_a_file_is_named(desk):
    images, label, _ = LAYOUTS["modalities"]
    lay_out(desk, "all", ["p1", "p2", "p3", "p4", "p5"], images, label)
    quick_model(desk, "all")
    for name in ("p1_flair", "p2_t1ce", "p3_seg"):
        (desk / f"all/{name}.nii").unlink()
    message = desk.refusal("init", "all", "-o", "d.toml")
    assert all(name in message for name in ("p1_flair", "p2_t1ce", "p3_seg"))
    desk.run("predict", "model.h5", "all", "-o", "out", status=2)
    assert sorted(os.listdir(desk / "out")) == [f"p{i}_predictions.nii" for i in (3, 4, 5)]
    save_case(desk, ["scan.nii"])
    assert "{case}_flair" in desk.refusal("predict", "model.h5", "scan.nii", "-o", "other")


def test_init_asks_where_names_do_not_tell_and_takes_the_answer(desk):
    lay_out(desk, "all", "abc", ["{}/before.nii", "{}/after.nii"], "{}/drawn.nii")
    assert "'{case}/after', '{case}/before', '{case}/drawn'" in desk.refusal("init", "all", "-o", "c.toml")
    quick_model(desk, "all", "--input", "{case}/after", "--target", "{case}/drawn")
    shutil.move(desk / "model.h5", desk / "run/model.h5")
    assert len(desk.json("predict", "run/model.h5", "all", "-o", "out")["files"]) == 3


@pytest.mark.parametrize(
    ("image", "label", "names"),
    [
        ("Smith_John.nii", "labels.nii", "1"),
        ("smith_ct.nii", "Segmentation-label.nii", "1"),
        ("visit{}/Smith.nii", "visit{}/Smith_seg.nii", "12"),
        ("images/4711023_img{}.nii", "labels/4711023_seg{}.nii", "12"),
    ],
)
def test_a_name_that_all_cases_share_stays_out_of_the_model(desk, image, label, names):
    lay_out(desk, "all", names, [image], label)
    quick_model(desk, "all")
    stored = (desk / "model.h5").read_bytes().lower()
    assert b"smith" not in stored and b"4711023" not in stored
    save_case(desk, ["new/other.nii"])
    desk.run("predict", "model.h5", "new", "-o", "out")
    assert os.listdir(desk / "out") == ["other_predictions.nii"]


def test_an_unused_modality_is_not_taken_for_a_case(desk):
    lay_out(desk, "all", "ab", *LAYOUTS["modalities"][:2])
    assert quick_model(desk, "all", "--input", "{case}_t1")["target"] == ["{case}_seg"]
    result = desk.run("predict", "model.h5", "all", "-o", "out")
    assert sorted(os.listdir(desk / "out")) == ["a_predictions.nii", "b_predictions.nii"]
    assert "leaving out 4 files" in result.stderr


@pytest.mark.parametrize(
    ("images", "label", "words", "cases"),
    [
        (["scans/{}.nii"], "drawn/{}.nii", ["d/scans", "--target", "d/drawn"], 2),
        (["scans/{}.nii"], "labels/{}.nii", ["d/scans"], 2),
        (["scans/{}.nii"], "labels/{}.nii", ["d/scans", "d/labels"], 2),
        (["{0}/{0}_frame1.nii"], "{0}/{0}_frame1_gt.nii", ["d/*/*frame?.nii"], 2),
        (["{}/scan.nii"], "{}/drawn.nii", ["d/a/scan.nii", "--target", "d/a/drawn.nii"], 1),
        (["{}/scan.nii"], "{}/labels.nii", ["d/a"], 1),
    ],
)
def test_files_may_be_given_as_people_type_them(desk, images, label, words, cases):
    lay_out(desk, "d", "ab", images, label)
    assert quick_model(desk, *words)["training_files"] == cases


def test_only_the_folders_own_neighbour_is_taken_for_its_labels(desk):
    for folder in ("labels_of_another_study", "labelsTr"):
        lay_out(desk, "d", "ab", ["imagesTs/{}.nii"], folder + "/{}.nii")
    assert "nothing says where the labels" in desk.refusal("init", "d/imagesTs", "-o", "c.toml")
    lay_out(desk, "d", "ab", [], "labelsTs/{}.nii")
    assert quick_model(desk, "d/imagesTs")["target"] == ["../labels{split}/{case}"]


def test_tiff_stacks_pair_up_and_sweep(desk):
    import tifffile

    (desk / "all").mkdir()
    for name in ("well A1", "well A2"):
        truth = desk.random.integers(2, size=SHAPE).astype("u1")
        tifffile.imwrite(desk / f"all/{name}.tif", truth.astype("u2") * 900, photometric="minisblack")
        tifffile.imwrite(desk / f"all/{name}_masks.tif", truth, photometric="minisblack")
    desk.run("init", "all", "-o", "c.toml")
    ranking = desk.json("sweep", "c.toml", "-o", "sweep", *QUICK, "--set", "sweep.seeds=[0,1]")
    assert (ranking["finished"], ranking["failed"]) == (2, 0)


def test_inspect_shows_the_files_of_a_case(desk):
    lay_out(desk, "d", "a", *LAYOUTS["folders"][:2])
    shown = desk.json("inspect", "d/images/a.nii.gz", "--set", "data.target=../labels/{case}")
    assert [dataset["dataset"] for dataset in shown["datasets"]] == [
        "d/images/a.nii.gz",
        "d/images/../labels/a.nii.gz",
    ]


@pytest.mark.parametrize(
    ("images", "label"),
    [("{}", "{}_seg.nii.gz"), ("{}/ct", "{}/label.nii.gz"), ("{}", "{}/label.nii"), ("ct/{}", "gt/{}.nii")],
)
def test_a_dicom_series_takes_a_nifti_label_that_runs_the_other_way(desk, images, label):
    from test_dicom import series

    for name in ("p1", "p2"):
        truth = desk.random.integers(3, size=SHAPE).astype("u1")
        folder = f"all/{images.format(name)}"
        (desk / folder).mkdir(parents=True)
        series(desk, truth.T.astype("i2") * 50, affine=LPS, folder=folder)
        mirror = np.array([[-1, 0, 0, SHAPE[0] - 1], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        save(desk, f"all/{label.format(name)}", truth[::-1], LPS @ mirror)
    assert desk.json("init", "all", "-o", "c.toml", "--task", "classify")["training_files"] == 2
    learning = ("--set", "train.steps=150", "--set", "train.learning_rate=0.1")
    assert desk.json("train", "c.toml", "-o", "run", *QUICK, *learning)["validation"]["accuracy"] == 1


def test_an_ome_zarr_has_its_labels_within(desk):
    truth = desk.random.integers(3, size=SHAPE).astype("u1")
    for name in "ab":
        save_ome_zarr(desk / f"all/{name}.ome.zarr", truth.astype("f4"), [2, 1, 1], cells=truth)
    assert quick_model(desk, "all")["target"] == ["labels/cells"]
    save_ome_zarr(desk / "two.zarr", truth.astype("f4"), [2, 1, 1], cells=truth, nuclei=truth // 2)
    assert "labels/cells, labels/nuclei" in desk.refusal("init", "two.zarr", "-o", "d.toml")
    assert class_voxels(desk.json("evaluate", "model.h5", "two.zarr")) == np.bincount(truth.ravel()).tolist()
