"""The names of classes and channels, and regions."""

import csv
import html
import shutil

import numpy as np
import pytest

NAMES = {0: "air", 1: '=1+1, "<b>liver</b>"', 2: "Läsion"}
NAMING = ("--set", """data.class_names={ 0 = "air", 1 = '=1+1, "<b>liver</b>"', 2 = "Läsion" }""")


def test_names_travel_with_the_model_and_stay_text(desk):
    desk.labelled("a.h5")
    log = desk.run("train", desk.config({"validation": "a.h5"}), "-o", "run", *NAMING).stderr
    assert "2 Läsion (" in log
    shutil.copy(desk / "run/model.h5", desk / "model.h5")
    text = desk.run("evaluate", "model.h5", "a.h5", "--csv", "t.csv", "--report", "r.html").stdout
    assert text.count(f"1 {NAMES[1]}") == 2  # the scores, and the confusion matrix
    scores = desk.json("evaluate", "model.h5", "a.h5")
    for listed in (scores, scores["files"][0]):
        assert {part["label"]: part["name"] for part in listed["classes"]} == NAMES
    (row,) = csv.DictReader((desk / "t.csv").read_text().splitlines())
    assert (row["name_1"], row["name_2"]) == ("'" + NAMES[1], NAMES[2])
    assert float(row["dice_2"]) == pytest.approx(scores["classes"][2]["dice"])
    for page in ("r.html", "run/report.html"):
        content = (desk / page).read_text()
        assert "<b>liver" not in content
        assert content.count("1 " + html.escape(NAMES[1])) >= 4  # the scores, the matrix twice, and a legend


def test_a_region_scores_as_its_classes_would_if_they_were_merged(desk):
    from scipy import ndimage

    shape = (9, 12, 14)
    field = ndimage.gaussian_filter(desk.random.normal(size=shape), 1.5)
    truth = np.digitize(field, np.quantile(field, [0.5, 0.7, 0.9]))
    desk.write("a.h5", raw=truth + desk.random.normal(size=shape) * 0.5, label=truth * 2)
    regions = {"whole": [2, 4, 6], "core": [4, 6], "a, b": [6]}
    config = desk.config({"validation": "a.h5"}, train={"steps": 60, "learning_rate": 0.05})
    text = (desk / config).read_text()
    listed = ", ".join(f'"{name}" = {labels}' for name, labels in regions.items())
    (desk / config).write_text(text.replace("[model]", f"regions = {{ {listed} }}\n[model]"))
    trained = desk.json("train", config, "-o", "run")
    predicted = desk.predict("a.h5", dataset="labels")
    scores = desk.json("evaluate", "run/model.h5", "a.h5", "--tile", "4,5,6", "--csv", "t.csv")
    assert [region["name"] for region in scores["regions"]] == list(regions)
    for region in scores["regions"]:
        sets = [np.isin(labels, regions[region["name"]]) for labels in (truth * 2, predicted)]
        assert region["dice"] == pytest.approx(2 * (sets[0] & sets[1]).sum() / np.sum(sets))
        first, second = (inside & ~ndimage.binary_erosion(inside) for inside in sets)
        distances = (
            ndimage.distance_transform_edt(~first)[second],
            ndimage.distance_transform_edt(~second)[first],
        )
        assert region["hd95"] == pytest.approx(max(np.percentile(side, 95) for side in distances))
    mean = np.mean([region["dice"] for region in scores["regions"]])
    assert scores["mean_dice"] == pytest.approx(mean)
    assert trained["validation"]["mean_dice"] == pytest.approx(mean)
    (row,) = csv.DictReader((desk / "t.csv").read_text().splitlines())
    assert float(row["dice_region_a, b"]) == pytest.approx(scores["regions"][2]["dice"])


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('data.class_names=["a", "b"]', "a table by label"),
        ("data.class_names={ liver = 1 }", "takes labels"),
        ('data.class_names={ 1 = "a\\nb" }', "one line"),
        ("data.regions={ all = [1, 7] }", "the label 7"),
        ("data.regions={ all = [] }", "no label"),
        ('data.channel_names=["CT"]', "2 channels, but data.channel_names has 1"),
    ],
)
def test_names_that_do_not_fit_are_refused(desk, setting, cause):
    desk.labelled("a.h5")
    assert cause in desk.refusal("train", desk.config(), "-o", "run", "--set", setting)


def test_ct_keeps_one_scale_where_another_channel_would_not(desk):
    for index, gain in enumerate((1, 10, 100, 1000)):
        label = desk.random.integers(2, size=(12, 20, 20))
        desk.write(
            f"scans/{index}.h5", raw=(desk.random.normal(5, 1, label.shape) + label) * gain, label=label
        )
    for name, choice in (("MR", "a scale for each volume"), ("ct", "one scale for all volumes")):
        config = desk.config({"train": "scans", "channel_names": name})
        assert choice in desk.run("train", config, "-o", name).stderr
