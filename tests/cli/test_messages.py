"""A message names the file that is at fault, and the true cause."""

import numpy as np
import pytest


def refusal(desk, data=None, train=None):
    return desk.refusal("train", desk.config(data, train=train), "-o", "run")


def test_too_many_labels_name_the_file_that_has_them(desk):
    desk.labelled("set/0.h5")
    desk.labelled("set/1.h5", labels=range(40))
    assert "set/1.h5:/label: the training labels have" in refusal(desk, {"train": "set"})


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("raw", np.nan, "data.input is missing"),
        ("wet", 0, 'the mask "wet"'),
        ("label", np.nan, "has a target"),
    ],
)
def test_nothing_to_train_on_names_the_dataset_that_is_empty(desk, task, name, value, cause):
    desk.labelled("a.h5", **{"wet": np.ones((5, 6, 7))} | {name: np.full((5, 6, 7), value)})
    assert cause in refusal(desk, {"task": task, "mask": "wet"})


def test_a_fault_in_stacked_targets_names_them_all(desk):
    desk.labelled("a.h5", flag=np.ones((5, 6, 7)))
    assert "a.h5:/flag + a.h5:/label: channel 1" in refusal(
        desk, {"target": ["flag", "label"]}, {"loss": "bce"}
    )


def test_a_missing_file_beside_names_who_wanted_it(desk):
    desk.labelled("a.h5")
    message = refusal(desk, {"mask": "{stem}_wet.h5"})
    assert "a_wet.h5: it cannot be opened" in message
    assert "(data.mask of a.h5)" in message


def test_data_in_place_of_a_config(desk):
    desk.labelled("a.h5")
    assert "a.h5 is an HDF5 file, not a config" in desk.refusal("train", "a.h5", "-o", "run")


def test_a_bad_output_folder_is_no_fault_of_the_inputs(desk):
    desk.labelled("a.h5")
    desk.train()
    message = desk.refusal("predict", "run/model.h5", "a.h5", "-o", "c.toml")
    assert "cannot make the output folder c.toml" in message
    assert "a.h5" not in message
