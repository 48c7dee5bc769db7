"""The peers in PyTorch: the per-axis GCN in several forms, the default multigrid model, and a U-Net."""

import os
import sys
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

Shape = tuple[int, int, int]


def tune_allocator() -> None:
    """Restarts the script with huge pages and a heap that never shrinks, to spare PyTorch page faults."""
    settings = f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 36}"
    if "GLIBC_TUNABLES" not in os.environ:
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | {"GLIBC_TUNABLES": settings})


def grid_edges(shape: Shape) -> list[Tensor]:
    """For each axis, the (2, edges) index of neighbours along it, in both directions."""
    voxels = torch.arange(shape[0] * shape[1] * shape[2]).view(shape)
    edges = []
    for axis in range(3):
        along = voxels.movedim(axis, 0)
        upward = torch.stack([along[:-1].flatten(), along[1:].flatten()])
        edges.append(torch.cat([upward, upward.flip(0)], dim=1))
    return edges


def both_neighbours(h: Tensor, axis: int) -> Tensor:
    """h[v - 1] + h[v + 1] along one axis of a (z, y, x, channels) tensor, with zeros beyond its ends."""
    padded = functional.pad(h, [0, 0] * (3 - axis) + [1, 1])
    before = (slice(None),) * axis
    return padded[(*before, slice(None, -2))] + padded[(*before, slice(2, None))]


class AxisGcn(nn.Module):
    """Takes and returns (z, y, x, channels). Each weight is (3, in, out), as in a model file."""

    def __init__(self, widths: list[int], shape: Shape, form: str = "slices") -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.randn(3, i, o) * i**-0.5 for i, o in pairwise(widths))
        self.biases = nn.ParameterList(torch.zeros(o) for o in widths[1:])
        self.resize(shape, form == "pyg")
        line = torch.tensor([0.0, 1.0, 0.0])
        crosses = [
            torch.einsum("z,y,x->zyx", *(1 - line if a == axis else line for a in range(3)))
            for axis in range(3)
        ]
        self.crosses = torch.stack(crosses)
        self.propagate: Callable[[Tensor, Tensor], Tensor] = getattr(self, f"by_{form}")

    def resize(self, shape: Shape, with_edges: bool = False) -> None:
        self.edges = grid_edges(shape) if with_edges else []
        z, y, x = (both_neighbours(torch.ones(*shape, 1), axis) for axis in range(3))
        self.scale = (z + y + x).clamp(min=1).rsqrt()

    def by_slices(self, h: Tensor, weight: Tensor) -> Tensor:
        _, inputs, outputs = weight.shape
        if inputs <= outputs:
            return torch.cat([both_neighbours(h, axis) for axis in range(3)], dim=-1) @ weight.view(
                -1, outputs
            )
        z, y, x = (h @ torch.cat(tuple(weight), dim=1)).split(outputs, dim=-1)
        return both_neighbours(z, 0) + both_neighbours(y, 1) + both_neighbours(x, 2)

    def by_conv3d(self, h: Tensor, weight: Tensor) -> Tensor:
        kernel = torch.tensordot(weight.transpose(1, 2), self.crosses.to(h.dtype), dims=([0], [0]))
        kernel = kernel.contiguous(memory_format=torch.channels_last_3d)
        return functional.conv3d(h[None].movedim(-1, 1), kernel, padding=1).movedim(1, -1)[0]

    def by_pyg(self, h: Tensor, weight: Tensor) -> Tensor:
        from torch_geometric.nn import SimpleConv  # only this form needs PyG

        nodes = h.flatten(0, 2)
        z, y, x = (
            SimpleConv()(nodes @ matrix, edges) for matrix, edges in zip(weight, self.edges, strict=True)
        )
        return (z + y + x).unflatten(0, h.shape[:3])

    def forward(self, h: Tensor) -> Tensor:
        scale = self.scale.to(h.dtype)
        for i, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            h = self.propagate((h.relu() if i > 0 else h) * scale, weight.to(h.dtype)) * scale + bias.to(
                h.dtype
            )
        return h.float()


class Multigrid:
    """The default multigrid model, from a model file's layers. Takes (z, y, x, channels)."""

    def __init__(self, weights: list[Tensor], biases: list[Tensor], form: str = "conv3d") -> None:
        self.layers = list(zip(weights, biases, strict=True))
        self.form = form

    def layer(self, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        out = functional.linear(h, weight[-1].T, bias) if self.form == "slices" or len(weight) == 1 else None
        if out is None:
            kernel = torch.zeros(3, 3, 3, *weight.shape[1:])
            kernel[::2, 1, 1], kernel[1, ::2, 1], kernel[1, 1, ::2], kernel[1, 1, 1] = weight.split(2)
            kernel = kernel.permute(4, 3, 0, 1, 2).contiguous(memory_format=torch.channels_last_3d)
            return functional.conv3d(h[None].movedim(-1, 1), kernel, bias, padding=1).movedim(1, -1)[0]
        for tap, matrix in enumerate(weight[:-1]):
            axis, upper = divmod(tap, 2)
            length = h.shape[axis] - 1
            out.narrow(axis, 1 - upper, length).add_((h @ matrix).narrow(axis, upper, length))
        return out

    def __call__(self, h: Tensor) -> Tensor:
        layers = iter(self.layers)

        def stage(h: Tensor) -> Tensor:
            for _ in range(2):
                h = self.layer(h, *next(layers)).relu_().add_(h)
            return h

        levels = [stage(self.layer(h, *next(layers)).relu_())]
        for _ in range(2):
            coarse = functional.avg_pool3d(levels[-1][None].movedim(-1, 1), 2, ceil_mode=True)
            levels.append(stage(self.layer(coarse.movedim(1, -1)[0], *next(layers))))
        h = levels.pop()
        for skip in reversed(levels):
            fine = functional.interpolate(self.layer(h, *next(layers))[None].movedim(-1, 1), scale_factor=2)
            z, y, x, _ = skip.shape
            h = stage(skip + fine.movedim(1, -1)[0, :z, :y, :x])
        return self.layer(h, *next(layers))


class UNet(nn.Module):
    """A usual 3-D U-Net, with two normalised 3x3x3 convolutions a level. Takes (z, y, x, channels)."""

    def __init__(self, inputs: int, classes: int, bf16: bool, maps: tuple[int, ...] = (16, 32, 64)) -> None:
        super().__init__()

        def block(first: int, middle: int, last: int) -> nn.Module:
            layers: list[nn.Module] = []
            for i, o in ((first, middle), (middle, last)):
                layers += [nn.GroupNorm(8 if i % 8 == 0 else 1, i), nn.Conv3d(i, o, 3, padding=1), nn.ReLU()]
            return nn.Sequential(*layers)

        self.down = nn.ModuleList(block(i, o // 2, o) for i, o in pairwise((inputs, *maps)))
        self.up = nn.ModuleList(block(fine + coarse, fine, fine) for fine, coarse in pairwise(maps))
        self.head = nn.Conv3d(maps[0], classes, 1)
        self.bf16 = bf16
        self.to(memory_format=torch.channels_last_3d)

    def forward(self, h: Tensor) -> Tensor:
        with torch.autocast(h.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False):
            levels = [self.down[0](h[None].movedim(-1, 1))]
            for block in self.down[1:]:
                levels.append(block(functional.max_pool3d(levels[-1], 2)))
            h = levels.pop()
            for block, skip in zip(reversed(self.up), reversed(levels), strict=True):
                h = block(torch.cat([skip, functional.interpolate(h, skip.shape[2:])], dim=1))
            return self.head(h).movedim(1, -1)[0].float()
