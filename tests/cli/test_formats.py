"""Every release must open the models and checkpoints of earlier ones. Never make these fixtures again.

Release 0.1.0 wrote those in format1, whose volumes serve all formats.
Each folder's expected.h5 has what the program that wrote it gave.
"""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

HERE = Path(__file__).parent
VOLUMES = HERE / "format1"

pytestmark = pytest.mark.parametrize(
    "folder", [HERE / "format1", HERE / "format2"], ids=lambda path: path.name
)


@pytest.mark.parametrize("name", ["gcn_classify", "gcn_regress", "multigrid_classify", "multigrid_regress"])
def test_a_stored_model_predicts_what_it_did(desk, folder, name):
    desk.run("predict", folder / f"{name}.h5", VOLUMES / "b.h5", "-o", "out")
    expected = desk.read(folder / "expected.h5", f"{name}/predictions")
    found = desk.read("out/b_predictions.h5", "predictions")
    assert found.dtype == expected.dtype
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("name", ["gcn_regress", "multigrid_classify"])
def test_a_stored_checkpoint_resumes_as_it_did(desk, folder, name):
    for file in (VOLUMES / "a.h5", VOLUMES / "b.h5", folder / f"{name}.toml"):
        shutil.copy(file, desk.folder)
    (desk / "run").mkdir()
    shutil.copy(folder / f"{name}_checkpoint.h5", desk / "run/checkpoint.h5")
    result = desk.json("train", f"{name}.toml", "-o", "run", "--resume", "--set", "train.steps=9")
    assert desk.metrics()["step"].tolist() == [7, 8, 9]
    losses = desk.read(folder / "expected.h5", f"{name}/resumed_losses")
    np.testing.assert_allclose(desk.metrics()["loss"], losses, rtol=1e-3)
    assert result["saved_step"] == desk.read(folder / "expected.h5", f"{name}/resumed_saved_step")


def test_outputs_of_the_first_release_are_still_recognised(desk, folder):
    """--skip-existing goes by this digest, which is the one that release 0.1.0 wrote."""
    desk.run("predict", folder / "multigrid_classify.h5", VOLUMES / "a.h5", "-o", "out", "--labels-only")
    with h5py.File(desk / "out/a_predictions.h5") as file:
        assert (file.attrs["model_digest"] == "2b299c707aded359") == (folder == VOLUMES)
