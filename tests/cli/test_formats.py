"""Every release must open the models and checkpoints of earlier ones. Never make these fixtures again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.mark.parametrize("name", ["gcn", "multigrid"])
def test_a_model_of_format_1_predicts_what_it_did(desk, name):
    desk.run("predict", FORMAT_1 / f"{name}.h5", FORMAT_1 / "volume.h5", "-o", "out")
    expected = desk.read(FORMAT_1 / "volume.h5", f"expected/{name}")
    np.testing.assert_allclose(desk.read("out/volume_predictions.h5", "predictions"), expected, atol=1e-4)


def test_a_checkpoint_of_format_1_resumes_as_it_did(desk):
    for name in ("volume.h5", "run.toml"):
        shutil.copy(FORMAT_1 / name, desk.folder)
    (desk / "run").mkdir()
    shutil.copy(FORMAT_1 / "checkpoint.h5", desk / "run")
    result = desk.json("train", "run.toml", "-o", "run", "--resume", "--set", "train.steps=9")
    assert desk.metrics()["step"].tolist() == [7, 8, 9]
    np.testing.assert_allclose(desk.metrics()["loss"], [1.15398, 1.37358, 1.13553], rtol=1e-3)
    assert result["saved_step"] == 3
