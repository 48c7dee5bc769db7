"""Anisotropic graph convolutions on 3-D grids."""

from ._core import InputError
from ._core import version as __version__
from ._model import Model, load

__all__ = ["InputError", "Model", "__version__", "load"]
