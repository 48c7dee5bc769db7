import json

import h5py
import numpy as np
import pytest


def tag(dataset, letters):
    dataset.attrs["axistags"] = json.dumps({"axes": [{"key": letter} for letter in letters]})


def label(dataset, names):
    for dimension, name in zip(dataset.dims, names, strict=True):
        dimension.label = name


def scale(dataset, names):
    for dimension, length, name in zip(dataset.dims, dataset.shape, names, strict=True):
        dataset.file.require_dataset(name, (length,), "f8", data=np.arange(length)).make_scale(name)
        dimension.attach_scale(dataset.file[name])


def declare(desk, name, how, **names):
    with h5py.File(desk / name, "r+") as file:
        for key, value in names.items():
            how(file[key], value)


@pytest.mark.parametrize(
    ("how", "names", "order"),
    [
        (tag, "zyxc", (1, 2, 3, 0)),
        (tag, "xcyz", (3, 0, 2, 1)),
        (label, ["X", "Y", "Z", "channel"], (3, 2, 1, 0)),
        (label, ["", "", "", "c"], (1, 2, 3, 0)),
        (label, ["depth", "height", "width", "channels"], (1, 2, 3, 0)),
        (label, ["n_channels", "z", "y", "x"], (0, 1, 2, 3)),
        (scale, ["band", "lat", "lon", "height"], (0, 2, 3, 1)),
    ],
)
def test_the_files_own_order_holds_for_input_and_target(desk, how, names, order):
    data = desk.labelled("a.h5")
    desk.train()
    desk.write(
        "b.h5", raw=data["raw"].transpose(order), label=data["label"].transpose([d - 1 for d in order if d])
    )
    declare(desk, "b.h5", how, raw=names)
    np.testing.assert_array_equal(desk.predict("b.h5"), desk.predict("a.h5"))
    first, second = desk.json("evaluate", "run/model.h5", "a.h5", "b.h5")["files"]
    assert first["confusion"] == second["confusion"]


def test_the_config_overrules_the_file(desk):
    desk.write("a.h5", raw=np.zeros((2, 3, 4, 5)))
    declare(desk, "a.h5", tag, raw="zyxc")
    words = ("inspect", "a.h5", "--dataset", "raw")
    assert desk.json(*words)["shape"] == [5, 2, 3, 4]
    found = desk.json(*words, "--set", "data.axes=txyz")
    assert (found["shape"], found["volumes"], found["axes_from"]) == ([1, 5, 4, 3], 2, "data.axes")


def test_a_stack_of_images_is_several_volumes(desk):
    desk.write("a.h5", raw=np.zeros((5, 3, 8, 9)))
    declare(desk, "a.h5", label, raw="NCHW")
    found = desk.json("inspect", "a.h5", "--dataset", "raw")
    assert (found["shape"], found["volumes"]) == ([3, 1, 8, 9], 5)


@pytest.mark.parametrize(
    ("shape", "mark", "reason"),
    [
        ((12, 10, 11, 3), lambda raw: None, "zyxc"),
        ((2, 5, 6, 7), lambda raw: raw.attrs.update(MATLAB_class=np.bytes_("double")), "MATLAB"),
        ((2, 5, 6, 7), lambda raw: label(raw, ["lev", "depth", "y", "x"]), "zzyx"),
        ((2, 2, 5, 6, 7), lambda raw: None, "2x2x5x6x7"),
    ],
)
def test_an_ambiguous_order_is_refused_with_the_key(desk, shape, mark, reason):
    desk.write("a.h5", raw=np.zeros(shape), label=np.zeros(shape[:3]))
    with h5py.File(desk / "a.h5", "r+") as file:
        mark(file["raw"])
    found = desk.json("inspect", "a.h5", "--dataset", "raw")
    assert found["shape"] is None
    for message in (found["reason"], desk.refusal("train", desk.config(), "-o", "run")):
        assert reason in message
        assert "data.axes" in message


def test_each_time_step_is_a_volume_of_its_own(desk):
    steps = [desk.labelled(name)["raw"] for name in ("a.h5", "b.h5")]
    desk.train()
    desk.write("series.h5", raw=np.stack(steps, axis=-1))
    declare(desk, "series.h5", tag, raw="czyxt")
    np.testing.assert_array_equal(desk.predict("series.h5"), [desk.predict("a.h5"), desk.predict("b.h5")])


# There are as many steps as planes, so only the mask's names tell t from z.
@pytest.mark.parametrize("axes", [None, "tzyx"])
def test_a_flat_mask_may_change_with_time(desk, axes):
    raw = desk.random.normal(size=(4, 4, 5, 6))
    wet = desk.random.random((4, 5, 6)) < 0.7
    desk.write("a.h5", raw=raw, label=-raw, wet=wet)
    declare(desk, "a.h5", scale, raw=["ocean_time", "s_rho", "eta", "xi"], wet=["ocean_time", "eta", "xi"])
    desk.train(data={"task": "regress", "mask": "wet", "axes": axes})
    assert (np.isfinite(desk.predict("a.h5")) == wet[:, None, None]).all()


def test_the_input_as_its_own_target_needs_a_lead(desk):
    desk.write("a.h5", raw=desk.random.normal(size=(3, 5, 6)), label=h5py.SoftLink("/raw"))
    data = {"task": "regress", "axes": "tyx"}
    assert "data.lead" in desk.refusal("train", desk.config(data), "-o", "run")
    assert "too few" in desk.refusal("train", desk.config(data | {"lead": 3}), "-o", "run")
    assert "2 volumes to train on" in desk.run("train", desk.config(data | {"lead": 1}), "-o", "run").stderr


def test_a_single_candidate_needs_no_name(desk):
    data = desk.labelled("a.h5")
    desk.train()
    expected = desk.predict("a.h5")
    files = {
        "beside_small_things.h5": {"scan/image": data["raw"], "note": "text", "times": np.arange(9)},
        "beside_its_target.h5": {"image": data["raw"], "label": data["label"]},
        "linked.h5": {"detector/data": data["raw"], "data": h5py.SoftLink("/detector/data")},
    }
    for name, datasets in files.items():
        desk.write(name, **datasets)
        np.testing.assert_array_equal(desk.predict(name), expected)
    desk.write("two.h5", first=data["raw"], second=data["raw"])
    assert "(data.input); the file has first, second" in desk.refusal(
        "predict", "run/model.h5", "two.h5", "-o", "p"
    )


def test_input_and_target_in_separate_files_need_no_names(desk):
    data = desk.labelled("a.h5")
    desk.write("set/b.h5", image=data["raw"])
    desk.write("set/b_truth.h5", exported_data=data["label"])
    desk.train()
    desk.train("apart", data={"train": "set", "target": "{stem}_truth.h5"})
    np.testing.assert_array_equal(desk.predict("a.h5", run="apart"), desk.predict("a.h5"))
