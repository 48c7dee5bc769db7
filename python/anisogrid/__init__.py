"""Trains and runs anisotropic graph convolutions on 3-D grids, from NumPy arrays or from files.

    model = anisogrid.train({"data": {"task": "classify"}}, train=[(raw, label)], out="run")
    labels = model.predict(raw).labels

``anisogrid.torch`` has the layer for PyTorch.
"""

from pathlib import Path as _Path

from . import _core
from ._core import InputError
from ._core import version as __version__
from ._data import Sample
from ._errors import BatchError, DataWarning
from ._model import Model, empty_cache, load
from ._prediction import Prediction
from ._training import train

__all__ = [
    "BatchError",
    "DataWarning",
    "InputError",
    "Model",
    "Prediction",
    "Sample",
    "__version__",
    "empty_cache",
    "load",
    "train",
]

_core.add_hdf5_plugins(_Path(_core.__file__).parent / "lib" / "anisogrid" / "plugins")
