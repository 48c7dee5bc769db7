"""Model files that a release wrote must open in every later one. Never make these fixtures again."""

from pathlib import Path

import numpy as np
import pytest

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.mark.parametrize("name", ["gcn", "multigrid"])
def test_a_model_of_format_1_predicts_what_it_did(desk, name):
    desk.run("predict", FORMAT_1 / f"{name}.h5", FORMAT_1 / "volume.h5", "-o", "out")
    expected = desk.read(FORMAT_1 / "volume.h5", f"expected/{name}")
    np.testing.assert_allclose(desk.read("out/volume_predictions.h5", "predictions"), expected, atol=1e-4)
