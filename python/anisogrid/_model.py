import os

from . import _core


class Model:
    """A trained model, held in memory."""

    def __init__(self, held: _core.Model) -> None:
        self._held = held


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model file, such as ``run/model.h5``."""
    return Model(_core.load_model(path))
