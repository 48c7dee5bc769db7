import pytest

import anisogrid


def test_a_file_that_is_no_model_is_an_input_error(desk):
    desk.labelled("a.h5")
    desk.train()
    assert isinstance(anisogrid.load(desk / "run/model.h5"), anisogrid.Model)
    with pytest.raises(anisogrid.InputError, match=r"a\.h5"):
        anisogrid.load(desk / "a.h5")
