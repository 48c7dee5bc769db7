import json
import os
import tomllib

import h5py
import numpy as np
import pytest


def init(desk, *words, config="c.toml"):
    """The config as another TOML reader sees it, once train has taken it unedited."""
    desk.run("init", *words, "-o", config)
    desk.run("train", config, "-o", "run", "--overwrite", "--set", "train.steps=1")
    return tomllib.loads((desk / config).read_text())


def noise(desk, *shape):
    return desk.random.normal(size=shape).astype("f4")


def planned_patch(desk, config):
    (patch,) = (c["value"] for c in desk.json("explain", config)["choices"] if c["key"] == "train.patch")
    return json.loads(patch)


def test_a_task_folder_gives_its_splits_classes_and_spacing(desk):
    for name, labels in (("train/a", (0, 3)), ("train/b", (0, 3)), ("val/c", (0, 3, 7))):
        desk.labelled(f"task/{name}.h5", labels=labels)
        with h5py.File(desk / f"task/{name}.h5", "a") as file:
            file["raw"].attrs["element_size_um"] = [2, 0.5, 0.5]
    config = init(desk, "task", config="configs/c.toml")
    assert config["data"] == {
        "task": "classify",
        "train": ["../task/train"],
        "validation": ["../task/val"],
        "input": ["raw"],
        "target": ["label"],
        "classes": [0, 3, 7],
        "normalize": "robust",
    }
    assert not config.get("train")
    assert planned_patch(desk, "configs/c.toml") == "whole"
    assert "# spacing = [2, 0.5, 0.5]" in (desk / "configs/c.toml").read_text()
    result = desk.json("init", "task/train", "task/val", "-o", "d.toml")
    assert (result["training_files"], result["validation_files"], result["spacing"]) == (2, 1, [2, 0.5, 0.5])
    assert result["patch"] is None
    given = desk.json("init", "task", "-o", "e.toml", "--set", "train.patch=[3,4,5]")
    assert given["patch"] == tomllib.loads((desk / "e.toml").read_text())["train"]["patch"] == [3, 4, 5]


def test_a_quantity_is_regressed_within_its_mask_on_patches(desk):
    shape = (40, 180, 160)
    desk.write(
        "a.h5", seismic=noise(desk, *shape), target=noise(desk, *shape), active=np.ones(shape[1:], "u1")
    )
    config = init(desk, "a.h5")
    data = config["data"]
    assert (data["task"], data["input"], data["mask"]) == ("regress", ["seismic"], "active")
    assert data["validation_fraction"] == 0.2
    assert np.prod(planned_patch(desk, "c.toml")) < np.prod(shape) / 2


@pytest.mark.parametrize("labels", ["{stem}_labels.h5", "{stem}-seg.h5", "../labels/{stem}.h5"])
def test_labels_are_found_in_files_beside(desk, labels):
    (desk / "scans").mkdir()
    for stem in "ab":
        desk.write(f"scans/{stem}.h5", stack=noise(desk, 4, 5, 6))
        desk.write("scans/" + labels.format(stem=stem), ids=noise(desk, 4, 5, 6) > 0)
    data = init(desk, *sorted(f"scans/{path.name}" for path in (desk / "scans").iterdir()))["data"]
    assert (data["train"], data["target"]) == (["scans/a.h5", "scans/b.h5"], [labels])


def test_a_mask_is_the_target_if_nothing_else_is_and_no_mask_if_it_hides_a_class(desk):
    raw = noise(desk, 4, 5, 6)
    desk.write("a.h5", image=raw, mask=raw > 0)
    desk.write("b.h5", image=raw, mask=raw > 0, label=raw > 0)
    for name, target in (("a", "mask"), ("b", "label")):
        data = init(desk, f"{name}.h5", config=f"{name}.toml")["data"]
        assert data["target"] == [target] and "mask" not in data


@pytest.mark.parametrize(
    ("shape", "axes"), [((8, 9, 10, 3), "zyxc"), ((3, 9, 10), "cyx"), ((9, 10, 3), "yxc")]
)
def test_the_target_settles_the_axes(desk, shape, axes):
    raw = noise(desk, *shape)
    desk.write("a.h5", raw=raw, label=raw.sum(axes.index("c")) > 0)
    assert init(desk, "a.h5")["data"]["axes"] == axes


def test_what_cannot_be_guessed_is_asked_for(desk):
    desk.write("names.h5", p=noise(desk, 4, 5, 6), q=noise(desk, 4, 5, 6), r=noise(desk, 4, 5, 6))
    assert "p (4x5x6), q (4x5x6), r (4x5x6)" in desk.refusal("init", "names.h5", "-o", "c.toml")
    assert "--target" in desk.refusal("init", "names.h5", "--input", "p", "-o", "c.toml")
    data = init(desk, "names.h5", "--input", "p", "--input", "r", "--target", "q", config="n.toml")["data"]
    assert (data["input"], data["target"]) == (["p", "r"], ["q"])

    desk.write("axes.h5", raw=noise(desk, 8, 9, 10, 3), label=noise(desk, 8, 9, 10, 3))
    assert "--axes" in desk.refusal("init", "axes.h5", "-o", "c.toml")
    assert init(desk, "axes.h5", "--axes", "zyxc", config="a.toml")["data"]["task"] == "regress"

    desk.labelled("ids.h5", labels=range(30))
    assert "data.target_transform=boundaries" in desk.refusal("init", "ids.h5", "-o", "c.toml")
    data = init(desk, "ids.h5", "--set", "data.target_transform=foreground", config="f.toml")["data"]
    assert (data["target_transform"], data["classes"]) == ("foreground", [0, 1])
    assert init(desk, "ids.h5", "--task", "classify", config="i.toml")["data"]["classes"] == list(range(30))


def test_overlapping_labels_and_forecasts(desk):
    desk.write("a.h5", raw=noise(desk, 4, 5, 6), label=noise(desk, 2, 4, 5, 6) > 0)
    assert init(desk, "a.h5")["train"]["loss"] == "bce"
    desk.write("t.h5", heat=noise(desk, 6, 5, 6))
    data = init(desk, "t.h5", "--axes", "tyx", "--set", "data.lead=1", config="t.toml")["data"]
    assert data["input"] == data["target"] == ["heat"]


def test_nothing_is_held_out_if_that_would_leave_no_target(desk):
    label = noise(desk, 4, 5, 20)
    label[..., 10:] = np.nan
    desk.write("a.h5", raw=noise(desk, 4, 5, 20), label=label)
    assert "validation_fraction" not in init(desk, "a.h5")["data"]


def test_a_huge_volume_is_sampled_and_many_files_become_their_folder(desk):
    with h5py.File(desk / "huge.h5", "w") as file:
        for name in ("raw", "label"):
            file.create_dataset(name, (8192,) * 3, "u1", chunks=(64,) * 3)
    assert desk.json("init", "huge.h5", "-o", "huge.toml")["classes"] is None
    names = [f"many/{i}.h5" for i in range(12)]
    for name in names:
        desk.labelled(name)
    assert [os.path.normpath(path) for path in init(desk, *names)["data"]["train"]] == ["many"]
    assert init(desk, *names[1:], config="some.toml")["data"]["train"] == names[1:]


def test_odd_names_stay_text(desk):
    odd = 'a "b"\\ #é[1]\n[model]\nbias = false\u2028'
    raw = noise(desk, 4, 5, 6)
    desk.write(f"{odd}/{odd}.h5", raw=raw, label=raw > 0, **{odd: raw})
    config = init(desk, f"{odd}/{odd}.h5")
    assert config["data"]["train"] == [f"{odd}/{odd}.h5"] and config["model"] == {}
    desk.folder /= odd
    init(desk, "*.h5", config="../glob.toml")


def test_a_name_that_is_not_utf8_survives_in_both_configs(desk):
    desk.labelled("a.h5")
    names = [os.fsdecode(b"caf\xe9.h5"), "caf\uefe9.h5"]
    for name in names:
        os.link(desk / "a.h5", desk / name)
    desk.run("init", *names, "--set", "data.validation_fraction=0", "-o", "c.toml")
    desk.run("train", "c.toml", "-o", "run", "--set", "train.steps=1")
    assert "2 volumes" in desk.run("train", "run/config.toml", "-o", "again").stderr
    desk.run("evaluate", "again/model.h5", "a.h5")


def test_nothing_is_overwritten_unasked_and_all_bad_files_are_named(desk):
    desk.labelled("a.h5")
    (desk / "c.toml").write_text("mine")
    assert "--overwrite" in desk.refusal("init", "a.h5", "-o", "c.toml")
    assert "HDF5" in desk.refusal("init", "a.h5", "-o", "a.h5", "--overwrite")
    assert "no effect" in desk.refusal("init", "a.h5", "-o", "d.toml", "--set", "train.momentum=0.9")
    assert init(desk, "a.h5", "--overwrite")["data"]["task"] == "classify"
    desk.write("b.h5", raw=noise(desk, 2, 5, 6, 7))
    (desk / "c.h5").write_text("not HDF5")
    message = desk.refusal("init", ".", "-o", "d.toml")
    assert "b.h5" in message and "c.h5" in message
