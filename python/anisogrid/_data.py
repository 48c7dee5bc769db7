"""Volumes as users give them: paths, or arrays of any kind."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._core import InputError
from ._settings import PathLike

Spacing: TypeAlias = float | Sequence[float] | NDArray[Any]

_TORCH_FLOATS = ("torch.float16", "torch.float32", "torch.float64")
# np.dtype.name gives the same words, but is slow.
_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


class Sample(NamedTuple):
    """A volume in memory. A plain tuple of its first members does as well, such as ``(raw, label)``.

    Attributes:
        input: (C,) Z, Y, X, unless the config has ``data.axes``.
        target: the labels or values to learn or to score against. A forecast of the input itself needs none.
        mask: zero where there is no voxel.
        spacing: the voxel size along z, y and x, in micrometres.
    """

    input: ArrayLike
    target: ArrayLike | None = None
    mask: ArrayLike | None = None
    spacing: Spacing | None = None


Volumes: TypeAlias = PathLike | Sample | tuple[Any, ...] | Iterable[PathLike | Sample | tuple[Any, ...]]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_array(value: object) -> bool:
    return hasattr(value, "__array__")


def as_array(given: Any, place: str) -> NDArray[Any]:
    """The same memory, unless the library could not read it there."""
    if is_path(given):
        raise InputError(
            f"{place} is a path among arrays; give all arrays, or give the file that has the input, and name "
            "the other files in data.target and data.mask"
        )
    if hasattr(given, "detach"):  # PyTorch's tensors, which may need gradients, or be on a GPU
        given = given.detach().cpu()
        # NumPy has neither bfloat16 nor floats of one byte.
        if given.is_floating_point() and str(given.dtype) not in _TORCH_FLOATS:
            given = given.float()
        given = given.numpy(force=True)
    try:
        array = np.asanyarray(given)
    except ValueError as error:
        raise InputError(f"{place} is no array: {error}") from None
    kind = array.dtype.kind
    # Such as a long double, or the bfloat16 of ml_dtypes.
    if kind not in "biu" and array.dtype.char not in "efdFD":
        if kind not in "fc" and not np.can_cast(array.dtype, np.float64):
            raise InputError(f"{place} has the type {array.dtype}, and must hold numbers")
        array = array.astype(np.complex128 if kind == "c" else np.float64)
    return array


def view_of(given: Any, place: str, missing: float) -> _core.ArrayView:
    """The hidden values of a masked array become ``missing``."""
    array = as_array(given, place)
    # Naming numpy.ma would import it, which takes longer than a small prediction.
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        array = np.ma.filled(array.astype(np.result_type(array.dtype, np.float32), copy=False), missing)
    dtype = array.dtype
    name = "bool" if dtype.kind == "b" else f"{_KINDS[dtype.kind]}{8 * dtype.itemsize}"
    return _core.view_of(array, name, not dtype.isnative)


def as_spacing(spacing: Spacing | None) -> list[float] | None:
    if spacing is None:
        return None
    try:
        # Through their text, as in a config.
        sizes = [float(str(size)) for size in np.atleast_1d(spacing)]
    except ValueError:
        sizes = []
    if len(sizes) not in (1, 3):
        raise InputError(f"`spacing` {spacing!r}: expected one number, or three for z, y and x")
    return sizes if len(sizes) == 3 else sizes * 3


def library_sample(sample: Sample, name: str) -> _core.Sample:
    # The library leaves out a voxel whose input is NaN, and does not count one whose target is.
    return _core.Sample(
        view_of(sample.input, f"{name}: its input", np.nan),
        None if sample.target is None else view_of(sample.target, f"{name}: its target", np.nan),
        None if sample.mask is None else view_of(sample.mask, f"{name}: its mask", 0),
        as_spacing(sample.spacing),
    )


def library_samples(samples: Sequence[Sample], word: str) -> list[_core.Sample]:
    """``word`` is what the library's messages call them."""
    return [library_sample(sample, f"<{word} {i}>") for i, sample in enumerate(samples)]


def split(items: Sequence[Any], name: str) -> tuple[list[str], list[Any]]:
    """The paths, and the other items. One of the two is empty."""
    paths = [os.path.expanduser(item) for item in items if is_path(item)]
    if not items:
        raise InputError(f"`{name}` is empty")
    if 0 < len(paths) < len(items):
        raise InputError(f"`{name}` has both paths and arrays; give one kind")
    return paths, [] if paths else list(items)


def labelled_volumes(given: Any, name: str, spacing: Spacing | None) -> tuple[list[str], list[Sample]]:
    """The paths or the samples of an argument of ``train`` or ``evaluate``."""
    expected = f"`{name}` must be paths, or a list of (input, target) or (input, target, mask)"
    if (
        is_path(given)
        or isinstance(given, Sample)
        or (isinstance(given, tuple) and any(map(is_array, given)))
    ):
        given = [given]
    # Iterating over an array would take its planes for samples.
    if is_array(given) or isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(expected)
    paths, items = split(list(given), name)
    if not all(isinstance(item, tuple | list) and 2 <= len(item) <= len(Sample._fields) for item in items):
        raise InputError(expected)
    samples = [Sample(*item) for item in items]
    return paths, [each._replace(spacing=spacing) if each.spacing is None else each for each in samples]
