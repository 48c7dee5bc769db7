"""The folders of nnU-Net and of the Medical Segmentation Decathlon."""

import json
import os
import shutil
import tomllib

import nibabel as nib
import numpy as np
import pytest
from labelled_scans import QUICK, SHAPE, class_voxels, save, save_case

CASES = ["case_0001", "case_0002", "case_0003"]
VERSION_2 = {
    "channel_names": {"1": "PET", "0": "CT"},
    "labels": {"background": 0, "liver": "1", "tumour": 2},
    "numTraining": 3,
    "file_ending": ".nii.gz",
}
VERSION_1 = {
    "modality": {"0": "CT", "1": "PET"},
    "labels": {"0": "background", "1": "liver", "2": "tumour"},
    "numTraining": 3,
    "training": [{"image": f"./imagesTr/{c}.nii.gz", "label": f"./labelsTr/{c}.nii.gz"} for c in CASES],
}
REGIONS = {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3, "ignore": 4}


def write_folder(desk, description, stacked=False, classes=3):
    """Returns the labels of the test case, which has the name of a training case."""
    for split, name in [*(("Tr", name) for name in CASES), ("Ts", CASES[0])]:
        images = [] if stacked else [f"D/images{split}/{name}_000{c}.nii.gz" for c in (0, 1)]
        truth = save_case(desk, images, f"D/labels{split}/{name}.nii.gz", classes)
        if stacked:
            save(desk, f"D/images{split}/{name}.nii.gz", desk.random.normal(size=(*SHAPE, 2)))
    for file in list((desk / "D").glob("*/*")):
        file.with_name("._" + file.name).write_bytes(b"\0\5\26\7")
    (desk / "D/dataset.json").write_text(json.dumps(description))
    return truth


@pytest.mark.parametrize(
    ("description", "stacked"), [(VERSION_2, False), (VERSION_1, False), (VERSION_1, True)]
)
def test_a_folder_needs_nothing_else(desk, description, stacked):
    truth = write_folder(desk, description, stacked)
    assert "warning" not in desk.run("init", "D", "-o", "c.toml").stderr
    assert tomllib.loads((desk / "c.toml").read_text())["data"]["channel_names"] == ["CT", "PET"]
    desk.run("train", "c.toml", "-o", "run", *QUICK)
    shutil.move(desk / "run/model.h5", desk / "model.h5")
    desk.run("predict", "model.h5", "D/imagesTs", "-o", "out")
    assert os.listdir(desk / "out") == ["case_0001_predictions.nii.gz"]
    scores = desk.json("evaluate", "model.h5", "D/imagesTs")
    assert [part["name"] for part in scores["classes"]] == ["background", "liver", "tumour"]
    assert class_voxels(scores) == np.bincount(truth.ravel()).tolist()


def test_regions_are_scored_and_predicted_as_labels(desk):
    truth = write_folder(desk, VERSION_2 | {"labels": REGIONS, "regions_class_order": [1, 2, 3]}, classes=5)
    found = desk.json("init", "D/imagesTr/", "-o", "c.toml")
    assert (found["classes"], found["ignore_label"]) == ([0, 1, 2, 3], 4)
    assert list(found["class_names"].values()) == ["background", "whole (rest)", "core (rest)", "enhancing"]
    desk.run("train", "c.toml", "-o", "run", *QUICK, "--set", "train.steps=20")
    desk.run("predict", "run/model.h5", "D/imagesTs", "-o", "out")
    predicted = np.asarray(nib.load(desk / "out/case_0001_predictions.nii.gz").dataobj)
    regions = desk.json("evaluate", "run/model.h5", "D/imagesTs")["regions"]
    assert [region["name"] for region in regions] == ["whole", "core", "enhancing"]
    for region in regions:
        sets = [np.isin(labels[truth != 4], REGIONS[region["name"]]) for labels in (truth, predicted)]
        assert region["dice"] == pytest.approx(2 * (sets[0] & sets[1]).sum() / np.sum(sets))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"channel_names": {"0": "CT"}}, "case_0001_0001.nii.gz"),
        ({"channel_names": {"0": "a", "1": "b", "2": "c"}}, "case_0001_0002"),
        ({"channel_names": {"0": "a", "2": "b"}}, "a name for each channel"),
        ({"labels": {"background": 0, "liver": 1}}, "the label 2"),
        ({"labels": {"background": 0, "liver": "one"}}, "not whole numbers"),
        ({"labels": None}, '"labels"'),
        ({"labels": REGIONS, "regions_class_order": [1, 2]}, "3 regions"),
        ({"file_ending": ".png"}, ".png"),
    ],
)
def test_a_description_that_contradicts_the_files_is_refused(desk, change, cause):
    write_folder(desk, VERSION_2 | change)
    assert cause in desk.refusal("init", "D", "-o", "c.toml")


def test_missing_and_surplus_files_are_told_of(desk):
    write_folder(desk, VERSION_1 | {"modality": {"0": "CT"}}, stacked=True)
    assert "2 channels, but data.channel_names has 1" in desk.refusal("init", "D", "-o", "c.toml")
    (desk / "D/dataset.json").write_text('{"labels": ')
    assert "not valid JSON" in desk.refusal("init", "D", "-o", "c.toml")
    (desk / "D/dataset.json").write_text(json.dumps(VERSION_1))
    os.rename(desk / "D/imagesTr/case_0003.nii.gz", desk / "D/imagesTr/extra.nii.gz")
    result = desk.run("init", "D", "-o", "c.toml", "--json")
    assert "lacks: case_0003" in result.stderr and "does not list them: extra" in result.stderr
    assert json.loads(result.stdout)["training_files"] == 2
    (desk / "D/labelsTr/case_0002.nii.gz").unlink()
    assert "labelsTr/case_0002" in desk.refusal("init", "D", "-o", "d.toml")


def test_folders_that_are_links_keep_their_neighbours(desk):
    write_folder(desk, VERSION_2)
    for name, target in (("imagesTr", "big/scans"), ("labelsTr", "drawn")):
        (desk / target).parent.mkdir(exist_ok=True)
        os.rename(desk / "D" / name, desk / target)
        os.symlink(desk / target, desk / "D" / name)
    desk.run("init", "D", "-o", "c.toml")
    desk.run("train", "c.toml", "-o", "run", *QUICK)


def test_a_folder_of_labels_that_is_named_follows_the_split_too(desk):
    write_folder(desk, VERSION_2)
    found = desk.json("init", "D/imagesTr", "--target", "D/labelsTr", "-o", "c.toml")
    assert found["target"] == ["../labels{split}/{case}"]
    assert tomllib.loads((desk / "c.toml").read_text())["data"]["target"] == ["../labels{split}/{case}"]


def test_the_first_fold_is_validated_on(desk):
    write_folder(desk, VERSION_2)

    def init(*options):
        desk.run("init", "D", "-o", "c.toml", "--overwrite", *options)
        return (desk / "c.toml").read_text()

    assert "folds are not used" in init()
    splits = desk / "D/splits_final.json"
    splits.write_text(json.dumps([{"train": CASES[::2], "val": CASES[1:2]}, {"train": CASES, "val": []}]))
    assert "splits_final.json is not used" in init("--set", "data.validation_fraction=0.3")
    data = tomllib.loads(init())["data"]
    assert data["train"] == [f"D/imagesTr/{name}_0000.nii.gz" for name in CASES[::2]]
    assert np.ravel(data["validation"]).tolist() == ["D/imagesTr/case_0002_0000.nii.gz"]
    desk.run("train", "c.toml", "-o", "run", *QUICK)
    for held, cause in (([CASES[0]], "on both sides"), (["other"], "imagesTr lacks"), ("a", "should list")):
        splits.write_text(json.dumps([{"train": CASES[:2], "val": held}]))
        assert cause in desk.refusal("init", "D", "-o", "d.toml")
