"""These tests need PyTorch and PyG, so scripts/check_torch.sh runs them, and CI does not."""

import sys
from pathlib import Path

import pytest
import torch

sys.path.append(str(Path(__file__).parents[1]))

from cli.conftest import Desk

# PyG 2.8 applies it to two pooling classes as it is imported, and PyTorch 2.16 no longer has it.
vars(torch.jit).setdefault("script", lambda unscripted: unscripted)


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)
