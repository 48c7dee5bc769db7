import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core


@dataclass(frozen=True, eq=False)
class Prediction:
    """What a model predicts for one volume, on the input's own grid.

    The axes of space are the input's, in its order. Before them come those that there are of: the
    samples, the time steps, the steps of a rollout, and the channels.

    Attributes:
        labels: the class or the object at each voxel, or None if the model regresses. Outside the mask it is
            the largest number of its type.
        values: for each channel, a class's probability or the regressed value, or None with ``labels_only``.
            Outside the mask it is NaN.
        spread: for an ensemble that regresses, its members' standard deviation around ``values``; else None.
    """

    # Any stands for None, so that callers, who know their model's task, need not rule that out.
    labels: NDArray[Any] | Any
    values: NDArray[Any] | Any
    spread: NDArray[Any] | Any = None

    def __repr__(self) -> str:
        arrays = (f"{name}=<{a.dtype} {a.shape}>" for name, a in vars(self).items() if a is not None)
        return f"Prediction({', '.join(arrays)})"


def _like_input(result: _core.ResultArray | None, input_axes: str) -> NDArray[Any] | None:
    """A view of the result, which always has z, y and x in that order."""
    if result is None:
        return None
    dtype, shape, axes = np.dtype(result.dtype), result.shape, result.axes
    array = result.bytes(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
    wanted = [axis for axis in axes if axis not in "zyx"] + [axis for axis in input_axes if axis in "zyx"]
    absent = [axis for axis in axes if axis not in wanted]
    return array.transpose([axes.index(axis) for axis in absent + wanted])[(0,) * len(absent)]


def prediction_of(arrays: dict[str, _core.ResultArray], input_axes: str) -> Prediction:
    names = ("labels", "predictions", "spread")
    return Prediction(*(_like_input(arrays.get(name), input_axes) for name in names))
