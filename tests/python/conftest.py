import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[1]))

from cli.conftest import desk  # noqa: F401


@pytest.fixture
def scan():
    """An input of two channels, whose first tells the label, and the labels."""
    random = np.random.default_rng(1)
    label = random.integers(3, size=(5, 6, 7))
    raw = random.normal(size=(2, *label.shape)) * 0.2
    raw[0] += label
    return np.round(raw * 30 + 100).astype("f4"), label


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return {
        "data": {"task": "classify"},
        "model": {"architecture": "gcn", "channels": [6], "self": "root"},
        "train": {"steps": 3},
    }


@pytest.fixture
def model(config, scan):
    import anisogrid

    return anisogrid.train(config, [scan], progress=False)
