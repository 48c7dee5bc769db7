"""The layer's two passes as operators of torch.library.

`options` is the JSON of GridConv's options. `dtype` is that of the products and of the results. A result that
is not asked for is an empty tensor.
"""

import functools
import json
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _core
from ._memory import engine, new_result, operand, strides_for

DTYPES = (torch.float32, torch.bfloat16)


@functools.cache
def conv_of(options: str) -> _core.GridConv:
    return _core.GridConv(**json.loads(options))


def _require(
    name: str, tensor: Tensor | None, shape: tuple[int, ...], dtypes: tuple[torch.dtype, ...], x: Tensor
) -> None:
    if tensor is None:
        return
    if tensor.shape != shape:
        raise ValueError(f"{name} has the shape {tuple(tensor.shape)}; expected {shape}")
    if tensor.dtype not in dtypes:
        raise TypeError(f"{name} is {tensor.dtype}; expected {' or '.join(map(str, dtypes))}")
    if tensor.device != x.device:
        raise ValueError(f"{name} is on {tensor.device}, and the input on {x.device}")


def _output_shape(
    conv: _core.GridConv, x: Tensor, weight: Tensor, mask: Tensor | None, dtype: torch.dtype
) -> tuple[int, ...]:
    """Also checks what both passes take, since the engine is given only addresses."""
    weight_shape = conv.weight_shape
    samples, _, *extent = x.shape
    _require("the input", x, (samples, weight_shape[1], *extent), DTYPES, x)
    _require("the weight", weight, weight_shape, (torch.float32,), x)
    _require("the mask", mask, (samples, *extent), (torch.bool,), x)
    if dtype not in DTYPES:
        raise TypeError(f"the layer cannot compute in {dtype}")
    return (samples, weight_shape[2], *extent)


def _address(tensor: Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()


def _run(
    layer_pass: Callable[..., None],
    conv: _core.GridConv,
    x: Tensor,
    weight: Tensor,
    mask: Tensor | None,
    dtype: torch.dtype,
    *more: object,
) -> None:
    weight = weight.contiguous()
    mask = None if mask is None else mask.contiguous()
    samples, _, *extent = x.shape
    x_operand = operand(x, mask is not None)
    call = ((samples, *extent), dtype == torch.bfloat16, _address(mask), x_operand, weight.data_ptr())
    if x.is_cpu:
        return layer_pass(conv, (torch.get_num_threads(), None), call, *more)

    # PyTorch hands freed memory only to later work on the same stream, so these need not outlive the call.
    scratch: list[Tensor] = []

    def lend(size: int) -> int:
        scratch.append(torch.empty(size, dtype=torch.uint8, device=x.device))
        return scratch[-1].data_ptr()

    with torch.cuda.device(x.device):
        layer_pass(conv, (0, (x.device.index, torch.cuda.current_stream().cuda_stream, lend)), call, *more)


@torch.library.custom_op(
    "anisogrid::grid_conv",
    mutates_args=(),
    device_types=("cpu", "cuda"),
    schema="(Tensor x, Tensor weight, Tensor? bias, Tensor? mask, str options, ScalarType dtype, bool trains)"
    " -> (Tensor, Tensor)",
)
def grid_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    options: str,
    dtype: torch.dtype,
    trains: bool,
) -> tuple[Tensor, Tensor]:
    """The output and, to train through an activation whose output does not tell it, the slope."""
    conv = conv_of(options)
    shape = _output_shape(conv, x, weight, mask, dtype)
    _require("the bias", bias, shape[1:2], (torch.float32,), x)
    bias = None if bias is None else bias.contiguous()
    output = new_result(shape, dtype, x.device, mask is not None)
    slope = new_result(shape, dtype, x.device, mask is not None) if trains and conv.needs_slope else None
    _run(engine.forward, conv, x, weight, mask, dtype, _address(bias), output.data_ptr(), _address(slope))
    return output, weight.new_empty(0) if slope is None else slope


@torch.library.custom_op(
    "anisogrid::grid_conv_backward",
    mutates_args=(),
    device_types=("cpu", "cuda"),
    schema="(Tensor gradient, Tensor x, Tensor weight, Tensor? mask, Tensor? saved, str options,"
    " ScalarType dtype, bool for_input) -> (Tensor, Tensor, Tensor)",
)
def grid_conv_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    mask: Tensor | None,
    saved: Tensor | None,
    options: str,
    dtype: torch.dtype,
    for_input: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the input, the weight and the bias. `saved` is the slope, or else the output."""
    conv, masked = conv_of(options), mask is not None
    shape = _output_shape(conv, x, weight, mask, dtype)
    if saved is None and not conv.is_linear:
        raise ValueError("the gradient of an activation needs what the forward pass saved")
    _require("the gradient", gradient, shape, DTYPES, x)
    _require("what the forward pass saved", saved, shape, DTYPES, x)
    of_x = new_result(tuple(x.shape), dtype, x.device, masked) if for_input else None
    of_weight, of_bias = weight.new_empty(weight.shape), weight.new_empty(shape[1])
    given = operand(gradient, masked)
    told = given if saved is None else operand(saved, masked)
    results = of_weight.data_ptr(), of_bias.data_ptr(), _address(of_x)
    _run(engine.backward, conv, x, weight, mask, dtype, given, told, *results)
    return weight.new_empty(0) if of_x is None else of_x, of_weight, of_bias


def _fake_result(x: Tensor, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return x.new_empty_strided(shape, strides_for(shape), dtype=dtype)


@grid_conv.register_fake
def _fake_forward(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    options: str,
    dtype: torch.dtype,
    trains: bool,
) -> tuple[Tensor, Tensor]:
    conv = conv_of(options)
    shape = _output_shape(conv, x, weight, mask, dtype)
    slope = _fake_result(x, shape, dtype) if trains and conv.needs_slope else weight.new_empty(0)
    return _fake_result(x, shape, dtype), slope


@grid_conv_backward.register_fake
def _fake_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    mask: Tensor | None,
    saved: Tensor | None,
    options: str,
    dtype: torch.dtype,
    for_input: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    of_x = _fake_result(x, tuple(x.shape), dtype) if for_input else weight.new_empty(0)
    return of_x, weight.new_empty(weight.shape), weight.new_empty(weight.shape[2])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    x, weight, _, mask, ctx.options, ctx.dtype, _ = inputs
    conv, (result, slope) = conv_of(ctx.options), output
    ctx.save_for_backward(x, weight, mask, slope if conv.needs_slope else None if conv.is_linear else result)
    ctx.mark_non_differentiable(slope)
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, gradient: Tensor | None, _: object) -> tuple[Tensor | None, ...]:
    if gradient is None:
        return (None,) * 7
    wanted = ctx.needs_input_grad
    gradients = grid_conv_backward(gradient, *ctx.saved_tensors, ctx.options, ctx.dtype, wanted[0])
    return *(each if wanted[i] else None for i, each in enumerate(gradients)), None, None, None, None


def _refuse_second_derivative(*_: object) -> None:
    raise NotImplementedError("GridConv has no second derivative")


grid_conv.register_autograd(_differentiate, setup_context=_save)
grid_conv_backward.register_autograd(_refuse_second_derivative)
