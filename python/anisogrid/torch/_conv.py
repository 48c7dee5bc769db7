import json
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.forward_ad import unpack_dual

from ._operators import conv_of, grid_conv


def mask_for(x: Tensor, mask: Tensor | None) -> Tensor | None:
    """As booleans of the shape (N, Z, Y, X)."""
    if x.dim() != 5:
        raise ValueError(
            f"the input has the shape {tuple(x.shape)}; expected (N, C, Z, Y, X), with a length of 1 for an "
            "axis that the data lacks"
        )
    if mask is None:
        return None
    samples, extent = x.shape[0], x.shape[2:]
    if mask.shape[-3:] != extent or mask.shape[:-3] not in ((), (1,), (1, 1), (samples,), (samples, 1)):
        raise ValueError(
            f"the mask has the shape {tuple(mask.shape)}, and the input {tuple(x.shape)}; expected "
            "(Z, Y, X), (N, Z, Y, X) or (N, 1, Z, Y, X)"
        )
    return mask.bool().reshape(-1, *extent).expand(samples, *extent)


def _refuse_tangents(*tensors: Tensor | None) -> None:
    """torch.library would drop them without a word, and the derivative would come out as zero."""
    for tensor in tensors:
        if tensor is not None and unpack_dual(tensor).tangent is not None:
            raise NotImplementedError("GridConv has no forward-mode derivative")


def _option(name: str) -> Any:
    return property(lambda layer: json.loads(layer._options)[name], doc="As given to the constructor.")


class GridConv(nn.Module):
    """A graph convolution over each voxel's six neighbours, with its activation, in one kernel.

    ``out[v] = activation(bias + sum over the taps t of v, landing on u: c(t, v) * x[u] @ weight[matrix(t)])``

    Args:
        in_channels: of the input, which is (N, C, Z, Y, X).
        out_channels: of the output.
        weights: a matrix for each ``"axis"``, one for each ``"direction"``, or one that is ``"shared"``.
        self_term: the voxel's own value enters as a ``"loop"`` that is normalised like its neighbours, as a
            ``"root"`` that is not, or not at all: ``"none"``.
        norm: the coefficients c: ``"symmetric"``, ``"mean"``, ``"relation"`` or ``"none"``.
        boundary: ``"open"`` or ``"periodic"``, or one of those for each of z, y and x.
        dilation: how many voxels away the neighbours are.
        activation: ``"none"``, ``"relu"``, ``"leaky_relu"``, ``"gelu"`` or ``"tanh"``.
        bias: whether to learn one.
        axes: those that have taps, such as ``"yx"``. With ``""`` and a root term, the layer is pointwise.

    Attributes:
        weight: (matrices, in, out), in the order z, y, x, lower neighbour first and self matrix last.
        bias: (out), or None.
    """

    # Read-only, since a change would not reach the kernels.
    in_channels = _option("in_channels")
    out_channels = _option("out_channels")
    weights = _option("weights")
    self_term = _option("self_term")
    norm = _option("norm")
    boundary = _option("boundary")
    dilation = _option("dilation")
    activation = _option("activation")
    axes = _option("axes")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weights: str = "axis",
        self_term: str = "none",
        norm: str = "symmetric",
        boundary: str | Sequence[str] = "open",
        dilation: int = 1,
        activation: str = "none",
        bias: bool = True,
        *,
        axes: str = "zyx",
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        boundaries = [boundary] * 3 if isinstance(boundary, str) else list(boundary)
        if len(boundaries) != 3:
            raise ValueError(f"boundary is {boundary}; expected one word, or one for each of z, y and x")
        words = {
            "weights": weights,
            "self_term": self_term,
            "norm": norm,
            "activation": activation,
            "axes": axes,
        }
        counts = {"in_channels": in_channels, "out_channels": out_channels, "dilation": dilation}
        self._options = json.dumps(
            {name: operator.index(count) for name, count in counts.items()}
            | {name: word if isinstance(word, str) else repr(word) for name, word in words.items()}
            | {"boundary": list(map(str, boundaries))}
        )
        self.weight = nn.Parameter(
            torch.empty(conv_of(self._options).weight_shape, device=device, dtype=dtype)
        )
        self.register_parameter("bias", nn.Parameter(self.weight.new_empty(out_channels)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """He's initialisation, corrected for the norm, and a bias of zero."""
        nn.init.normal_(self.weight, std=conv_of(self._options).initial_deviation)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Applies the layer.

        Args:
            x: (N, C, Z, Y, X), in float32 or bfloat16, with any strides.
            mask: (Z, Y, X), (N, Z, Y, X) or (N, 1, Z, Y, X). Where it is zero there is no voxel: the input is
                ignored, and the output is zero.

        Returns:
            (N, out_channels, Z, Y, X), with its channels last in memory.
        """
        if not torch.compiler.is_compiling():
            _refuse_tangents(x, self.weight, self.bias)
        mask, dtype, device = mask_for(x, mask), x.dtype, x.device.type
        # The kernels convert the input as they read it, and take the weights in float32, so autocast's own
        # casts would only cost time and precision. They have no float16.
        if device != "meta" and torch.is_autocast_enabled(device) and dtype != torch.float64:
            dtype = torch.bfloat16 if torch.get_autocast_dtype(device) == torch.bfloat16 else torch.float32
            x = x.float() if x.dtype == torch.float16 else x
        bias = None if self.bias is None else self.bias.float()
        return grid_conv(x, self.weight.float(), bias, mask, self._options, dtype, torch.is_grad_enabled())[0]

    def extra_repr(self) -> str:
        options = json.loads(self._options) | {"bias": self.bias is not None}
        channels = f"{options.pop('in_channels')}, {options.pop('out_channels')}"
        return ", ".join([channels, *(f"{name}={value!r}" for name, value in options.items())])
