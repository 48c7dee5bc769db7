"""Tensors in the kernels' layout, and the engine that the operators share."""

import ctypes
import functools
from pathlib import Path

import torch
from torch import Tensor

from .. import _core

# The attribute by which a storage says that it was made for a result, and so has the kernels' padding.
# Strides alone cannot tell: a slice of a wider tensor has the same ones, with other values in the gaps.
_MADE_FOR = "_anisogrid_result"


def _openmp_entry() -> int:
    """The address of GOMP_parallel in the OpenMP runtime that PyTorch has loaded, or 0 if it has none."""
    if not torch.backends.openmp.is_available():
        return 0
    # A library's handle also finds the symbols of those that it needs, whatever they have been renamed to.
    entry = ctypes.CDLL(str(Path(torch._C.__file__))).GOMP_parallel
    return ctypes.cast(entry, ctypes.c_void_p).value or 0


engine = _core.LayerEngine(_openmp_entry())


def empty_cache() -> None:
    """Frees the CPU memory that the layers keep for their next results. Tensors in use are not affected."""
    engine.clear()


def strides_for(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Channels last, with the channels padded."""
    _, channels, z, y, x = shape
    pitch = _core.pitch_of(int(channels))
    return (z * y * x * pitch, 1, y * x * pitch, x * pitch, pitch)


@functools.lru_cache(maxsize=256)
def _layout_for(shape: tuple[int, ...], dtype: torch.dtype) -> tuple[int, tuple[int, ...]]:
    samples, channels, *extent = shape
    return _core.result_bytes((samples, *extent), channels, dtype == torch.bfloat16), strides_for(shape)


def new_result(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device, masked: bool) -> Tensor:
    size, strides = _layout_for(shape, dtype)
    if device.type == "cpu":
        storage = torch.from_dlpack(engine.allocate(size)).untyped_storage()
    else:
        storage = torch.empty(size, dtype=torch.uint8, device=device).untyped_storage()
    setattr(storage, _MADE_FOR, (shape, dtype, masked))
    # Not as_strided: autograd forbids changing an operator's result in place if that is a view.
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, shape, strides)


def operand(tensor: Tensor, masked: bool) -> tuple[int, bool, tuple[int, ...], bool]:
    """As the engine takes it. A result that was made without a mask may be NaN outside this one."""
    shape, dtype, was_masked = getattr(tensor.untyped_storage(), _MADE_FOR, (None, None, False))
    is_padded = (
        shape == tensor.shape
        and dtype == tensor.dtype
        and tensor.storage_offset() == 0
        and was_masked >= masked
    )
    return tensor.data_ptr(), tensor.dtype == torch.bfloat16, tensor.stride(), is_padded
