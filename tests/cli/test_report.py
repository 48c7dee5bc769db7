import base64
import re
import struct
import zlib
from html.parser import HTMLParser

import h5py
import numpy as np
import pytest

COLUMNS = ("input", "truth", "prediction", "error")
RIGHT, MISSED, SPURIOUS, OTHER_CLASS, BLANK = range(5)


class Page(HTMLParser):
    """A report's elements in order, each a dict of its attributes, its `tag` and its own `text`."""

    def __init__(self, path):
        super().__init__()
        self.source = path.read_text()
        self.elements = []
        self.feed(self.source)

    def handle_starttag(self, tag, attrs):
        self.elements.append(dict(attrs) | {"tag": tag, "text": ""})

    def handle_data(self, data):
        if self.elements:
            self.elements[-1]["text"] += data

    def all(self, tag):
        return [element for element in self.elements if element["tag"] == tag]

    def texts(self, tag):
        return [element["text"].strip() for element in self.all(tag)]

    def table(self, corner):
        """The rows of the table with this first heading, without its header."""
        tables = []
        for element in self.elements:
            if element["tag"] == "table":
                tables.append([])
            elif element["tag"] == "tr":
                tables[-1].append([])
            elif element["tag"] in ("th", "td"):
                tables[-1][-1].append(element["text"].strip())
        return next(rows[1:] for rows in tables if rows[0][0] == corner)

    def planes(self):
        """For each row of slices: its axis, its position, and its four images."""
        images = [image for image in self.all("img") if " = " in image["alt"]]
        for i in range(0, len(images), len(COLUMNS)):
            axis, position = images[i]["alt"].split(", ")[-1].split(" = ")
            yield "zyx".index(axis), int(position), dict(zip(COLUMNS, images[i:], strict=False))


def shades(image):
    """The palette indices of an unfiltered PNG."""
    data = base64.b64decode(image["src"].removeprefix("data:image/png;base64,"), validate=True)
    chunks, at = {}, 8
    while at < len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        chunks[kind] = chunks.get(kind, b"") + data[at + 8 : at + 8 + size]
        at += size + 12
    width, height, depth = struct.unpack_from(">IIB", chunks[b"IHDR"])
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), "u1").reshape(height, -1)
    assert not rows[:, 0].any()
    bits = np.unpackbits(rows[:, 1:], axis=1)[:, : width * depth].reshape(height, width, depth)
    return bits @ (1 << np.arange(depth)[::-1])


def evaluated(desk, *words, status=0):
    desk.run("evaluate", "run/model.h5", *words, "--report", "r.html", "--overwrite", status=status)
    return Page(desk / "r.html")


def outcomes(truth, predicted):
    return np.select([truth == predicted, predicted == 0, truth == 0], [RIGHT, MISSED, SPURIOUS], OTHER_CLASS)


@pytest.mark.parametrize(("boundary", "is_tall"), [("open", False), ("periodic", True)])
def test_slices_are_the_truth_and_what_predict_gives_in_true_proportions(desk, boundary, is_tall):
    shape, spacing = (9, 14, 20), (3.0, 5.0 if is_tall else 1.0, 2.0)
    mask = desk.random.random(shape) > 0.1
    truth = desk.labelled("a.h5", shape, mask=mask)["label"]
    desk.train(data={"mask": "mask", "spacing": spacing}, model={"boundary": [boundary] * 3})
    predicted = desk.predict("a.h5", dataset="labels")
    expected = {
        "truth": np.where(mask, truth, 3),
        "prediction": np.where(mask, predicted, 3),
        "error": np.where(mask, outcomes(truth, predicted), BLANK),
    }
    for page in Page(desk / "run/report.html"), evaluated(desk, "a.h5", "--tile", "4,8,8"):
        planes = list(page.planes())
        assert [axis for axis, _, _ in planes] == [0, 1, 2]
        for axis, position, images in planes:
            order = [1, 0] if is_tall and axis == 0 else [0, 1]
            for column, values in expected.items():
                assert np.array_equal(shades(images[column]), values.take(position, axis).transpose(order))
            height, width = np.delete(np.multiply(shape, spacing), axis)[order]
            aspect = float(images["truth"]["style"].split("aspect-ratio:")[1])
            assert aspect == pytest.approx(width / height, rel=1e-4)
        counts = [int(cell["title"].split()[0]) for cell in page.all("td") if "title" in cell]
        assert counts == np.bincount((3 * truth + predicted)[mask], minlength=9).tolist()


def test_a_small_memory_shrinks_the_box_around_the_labels_and_changes_no_result(desk):
    label = np.zeros((40, 60, 60), "u1")
    label[30:36, 6:12, 44:50] = 1
    raw = (label + desk.random.normal(size=label.shape)).astype("f4")
    desk.write("a.h5", raw=raw, label=label)
    config = desk.config(data={"validation": "a.h5"}, train={"patch": [16, 16, 16]})
    desk.run("train", config, "-o", "ample")
    desk.run("train", config, "-o", "run", "--memory", "32M")
    assert (desk / "run/metrics.csv").read_text() == (desk / "ample/metrics.csv").read_text()
    assert "The whole volume" in Page(desk / "ample/report.html").source
    page = Page(desk / "run/report.html")
    box = [slice(int(a), int(b)) for a, b in re.findall(r"[zyx] (\d+):(\d+)", page.source)]
    assert len(box) == 3 and label[tuple(box)].size < label.size / 2
    predicted = desk.predict("a.h5", dataset="labels")
    for axis, position, images in page.planes():
        plane = tuple(position if i == axis else box[i] for i in range(3))
        assert label[plane].sum() == 36
        assert np.array_equal(shades(images["truth"]), label[plane])
        assert np.array_equal(shades(images["prediction"]), predicted[plane])


def test_regression_is_drawn_and_scored_in_the_files_units(desk):
    raw = desk.random.normal(size=(1, 12, 15)).astype("f4")
    truth = 500 + 40 * raw
    truth[0, :2] = np.nan
    desk.write("a.h5", raw=raw, label=truth)
    desk.train(data={"task": "regress", "axes": "zyx"}, train={"steps": 20})
    error = (desk.predict("a.h5").reshape(truth.shape) - truth)[0]
    for page in Page(desk / "run/report.html"), evaluated(desk, "a.h5"):
        [(_, _, images)] = page.planes()
        drawn = shades(images["error"])
        assert np.array_equal(drawn == 255, np.isnan(error))
        assert np.nanmax(abs(drawn - 255 * (0.5 + error / np.nanmax(abs(error)) / 2))) <= 1.01
        [[_, voxels, rmse, *_]] = page.table("channel")
        assert (int(voxels), float(rmse)) == (150, pytest.approx(np.sqrt(np.nanmean(error**2)), rel=1e-3))
        assert "Channel 0, 150 voxels" in page.texts("figcaption")


def test_several_labels_are_drawn_one_by_one(desk):
    raw = desk.random.normal(size=(4, 6, 7, 8)).astype("f4")
    desk.write("a.h5", raw=raw, label=(raw > 0).astype("u1"))
    desk.train(train={"loss": "bce"})
    probabilities = desk.predict("a.h5")
    truth, predicted = (raw > 0).reshape(4, -1), (probabilities > 0.5).reshape(4, -1)
    dice = 2 * (truth & predicted).sum(1) / (truth.sum(1) + predicted.sum(1))
    for page in Page(desk / "run/report.html"), evaluated(desk, "a.h5"):
        planes = list(page.planes())
        assert len(planes) == 9 and "The first 3 of 4 channels" in page.source
        for i, (axis, position, images) in enumerate(planes):
            expected = 255 * probabilities[i // 3].take(position, axis)
            assert abs(shades(images["prediction"]) - expected).max() <= 1.01
        assert [float(row[2]) for row in page.table("label")] == pytest.approx(dice, abs=1e-4)


def test_a_line_of_a_thousand_classes_with_no_steps(desk):
    label = np.arange(2000).reshape(1, 1, -1) // 2
    desk.write("a.h5", raw=label.astype("f4"), label=label)
    desk.train(data={"axes": "zyx", "classes": list(range(1000))}, train={"steps": 0})
    for page in Page(desk / "run/report.html"), evaluated(desk, "a.h5"):
        assert len(page.table("class")) == 1000
        assert [shades(image).shape for image in page.all("img")] == [(1000, 1000)]
        assert len(page.all("polyline")) == 4
        assert len(page.source) < 400_000


def test_curves_are_thinned_and_keep_their_extremes(desk):
    desk.labelled("a.h5", (2, 2, 2))
    desk.train(data={"validation": "a.h5"}, train={"steps": 4096, "validate_every": 512})
    page = Page(desk / "run/report.html")
    heights = [
        np.array([float(point.split(",")[1]) for point in line["points"].split()])
        for line in (page.all("polyline")[0], page.all("polygon")[0])
    ]
    loss = desk.metrics()["loss"].reshape(512, 8)
    expected = np.log(np.concatenate([loss.mean(1), loss.min(1)[::-1], loss.max(1)]))
    drawn = np.concatenate(heights)
    assert abs(np.polyval(np.polyfit(expected, drawn, 1), expected) - drawn).max() < 0.1
    dice = desk.metrics()["validation_mean_dice"][511::512]
    dots = [text.split(": ") for text in page.texts("title")[1:9]]
    assert np.allclose(np.array(dots, float), np.column_stack([np.arange(1, 9) * 512, dice]), atol=1e-5)
    assert "refresh" not in page.source


def test_weights_by_axis(desk):
    desk.labelled("a.h5")
    desk.train(model={"weights": "direction"}, train={"steps": 30})
    with h5py.File(desk / "run/model.h5") as file:
        layers = [file[f"layers/{i}/weight"][()] for i in range(2)]
    remarks = [text for text in Page(desk / "run/report.html").texts("small") if "self" in text]
    for weights, remark in zip(layers, remarks, strict=True):
        expected = [np.sqrt(np.mean(part**2)) for part in np.split(weights, [2, 4, 6])]
        assert [float(part.split()[1]) for part in remark.split(" · ")] == pytest.approx(expected, rel=1e-3)


def test_files_come_worst_first_and_only_the_worst_are_sliced(desk):
    desk.labelled("a.h5", (12, 12, 12))
    desk.train(train={"steps": 200})
    spoiled = {"b.h5": 2, "c.h5": 0, "d.h5": 4, "e.h5": 1, "f.h5": 3}
    for name, planes in spoiled.items():
        datasets = desk.labelled(name, (5, 12, 12))
        datasets["label"][:planes] = (datasets["label"][:planes] + 1) % 3
        desk.write(name, **datasets)
    desk.labelled("g.h5", labels=(0, 7))
    page = evaluated(desk, *spoiled, "g.h5", status=2)
    assert page.table("file")[0][0] == "g.h5"
    names = [text for text in page.texts("td") if text in spoiled]
    assert names == sorted(spoiled, key=spoiled.get, reverse=True)
    assert [text for text in page.texts("h2") if "Slices" in text] == [f"Slices of {n}" for n in names[:3]]


def test_names_stay_text_and_nothing_is_fetched(desk):
    name, dataset = '<b id="x">&amp;\'.h5', "<script>alert(1)<"
    datasets = desk.labelled("a.h5")
    desk.write(name, **{dataset: datasets["raw"], "label": datasets["label"]})
    desk.train(data={"train": name, "input": dataset})
    for page in Page(desk / "run/report.html"), evaluated(desk, name):
        assert any(text.endswith(name) for text in page.texts("h2"))
        assert dataset in page.texts("pre")[0]
        assert not page.all("script") and not any("id" in element for element in page.elements)
        links = [element[key] for element in page.elements for key in ("src", "href") if key in element]
        assert links and all(link.startswith("data:image/png") for link in links)


def test_no_file_is_lost_to_a_report(desk):
    desk.labelled("a.h5")
    desk.train()
    command = ("evaluate", "run/model.h5", "a.h5", "--report")
    assert "--overwrite" in desk.refusal(*command, "run/report.html")
    assert "folder" in desk.refusal(*command, "run", "--overwrite")
    for words in ["./a.h5"], ["run/model.h5"], ["out", "--csv", "out"]:
        assert "already uses" in desk.refusal(*command, *words, "--overwrite")
