"""The peers in PyTorch: the GCN and a multigrid model in several forms, and a U-Net."""

import importlib
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any, Self

import h5py
import torch
from torch import Tensor, nn
from torch.nn import functional

Shape = tuple[int, int, int]

# Huge pages and a heap that never shrinks, to spare PyTorch page faults.
TUNED_ALLOCATOR = f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={2**36}"


def tune_allocator(*more: str) -> None:
    """Restarts the script with that allocator, and any more of glibc's tunables."""
    if "GLIBC_TUNABLES" not in os.environ:
        tunables = ":".join([TUNED_ALLOCATOR, *more])
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | {"GLIBC_TUNABLES": tunables})


def import_pyg() -> Any:
    """torch_geometric.nn. PyG 2.8 scripts two pooling classes on import, which PyTorch 2.16 cannot."""
    vars(torch.jit).setdefault("script", lambda unscripted: unscripted)
    return importlib.import_module("torch_geometric.nn")


def grid_edges(shape: Shape) -> list[Tensor]:
    """For each axis, the (2, edges) index of neighbours along it, in both directions."""
    voxels = torch.arange(shape[0] * shape[1] * shape[2]).view(shape)
    edges = []
    for axis in range(3):
        along = voxels.movedim(axis, 0)
        upward = torch.stack([along[:-1].flatten(), along[1:].flatten()])
        edges.append(torch.cat([upward, upward.flip(0)], dim=1))
    return edges


@dataclass(frozen=True)
class Options:
    """The keys of [model] that a layer depends on, with the defaults of a gcn."""

    weights: str = "axis"
    self: str = "none"
    norm: str = "symmetric"
    boundary: str = "open"
    activation: str = "relu"
    dilation: int = 1
    dropout: float = 0

    @property
    def groups(options) -> list[list[int]]:
        """The taps of each matrix: z- z+ y- y+ x- x+, and 6 for the voxel itself."""
        size = {"shared": 6, "axis": 2, "direction": 1}[options.weights]
        groups = [list(range(first, first + size)) for first in range(0, 6, size)]
        if options.self == "loop" and options.weights == "shared":
            return [[*groups[0], 6]]
        return groups if options.self == "none" else [*groups, [6]]


GCN = Options()
MULTIGRID = Options(weights="direction", self="root", norm="none")


def total(terms: Iterable[Tensor]) -> Tensor:
    return reduce(torch.add, terms)


def scaled(h: Tensor, scale: Tensor | None) -> Tensor:
    return h if scale is None else h * scale.to(h.dtype)


class Stencil:
    """A layer's propagation on one grid, in one form. Tensors are (z, y, x, channels)."""

    def __init__(self, options: Options, shape: Shape, form: str, mask: Tensor | None = None) -> None:
        self.options, self.groups, self.shape = options, options.groups, shape
        self.edges = grid_edges(shape) if form == "pyg" else []
        self.propagate: Callable[[Tensor, Tensor, Tensor], Tensor] = getattr(self, f"by_{form}")
        self.before, self.after = mask, None
        self.shares: list[Tensor | None] = [None] * len(self.groups)
        present = torch.ones(1, 1, 1, 1).expand(*shape, 1) if mask is None else mask
        if options.norm == "relation" and options.weights == "axis":
            self.shares = [1 / self.gather(present, group).clamp(min=1) for group in self.groups]
        elif options.norm != "none" and (options.norm, options.weights) != ("relation", "direction"):
            degree = self.gather(present, list(range(7 if options.self == "loop" else 6))).clamp(min=1)
            self.after = degree.rsqrt() if options.norm == "symmetric" else 1 / degree
            self.before = scaled(self.after, mask) if options.norm == "symmetric" else mask
        # A root term is not normalised, so it can only join the others where they are not either.
        self.root_apart = options.self == "root" and self.after is not None
        self.groups = self.groups[: len(self.groups) - self.root_apart]
        self.crosses = torch.zeros(len(self.groups), 3, 3, 3)
        for cross, group in zip(self.crosses, self.groups, strict=True):
            for axis, upper in (divmod(tap, 2) for tap in group):
                cross[tuple(2 * upper if a == axis else 1 for a in range(3))] = axis == 3 or shape[axis] > 1

    def gather(self, h: Tensor, taps: list[int]) -> Tensor:
        step, terms = self.options.dilation, [h] if 6 in taps else []
        for axis in range(3):
            sides = [tap % 2 for tap in taps if tap // 2 == axis and self.shape[axis] > 1]
            if self.options.boundary == "periodic":
                terms += [h.roll(-step if upper else step, axis) for upper in sides]
            elif sides:
                padded = functional.pad(h, [0, 0] * (3 - axis) + [step, step])
                terms += [padded.narrow(axis, 2 * step * upper, h.shape[axis]) for upper in sides]
        return total(terms) if terms else torch.zeros_like(h)

    def gather_each(self, tensors: Iterable[Tensor]) -> list[Tensor]:
        parts = zip(tensors, self.groups, self.shares, strict=False)
        return [scaled(self.gather(h, group), share) for h, group, share in parts]

    def by_slices(self, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        _, inputs, outputs = weight.shape
        if inputs > outputs:
            return self.finish(
                total(self.gather_each((h @ torch.cat(tuple(weight), 1)).split(outputs, -1))), bias
            )
        return self.finish(torch.cat(self.gather_each(repeat(h)), -1) @ weight.flatten(0, 1), bias)

    def by_shifts(self, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """Adds each product into place. For the multigrid model's layers only."""
        out = functional.linear(h, weight[-1].T, bias)
        for tap, matrix in enumerate(weight[:-1]):
            axis, upper = divmod(tap, 2)
            length = h.shape[axis] - 1
            out.narrow(axis, 1 - upper, length).add_((h @ matrix).narrow(axis, upper, length))
        return out

    def by_conv3d(self, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        if self.shares[0] is not None:
            return self.by_slices(h, weight, bias)
        kernel = torch.tensordot(weight.transpose(1, 2), self.crosses.to(h.dtype), dims=([0], [0]))
        kernel = kernel[(..., *(slice(None) if length > 1 else slice(1, 2) for length in self.shape))]
        kernel = kernel.contiguous(memory_format=torch.channels_last_3d)
        h, step = h[None].movedim(-1, 1), self.options.dilation
        padding = [step * (length > 1) for length in self.shape]
        if self.options.boundary == "periodic":
            h, padding = functional.pad(h, [p for p in padding[::-1] for _ in "-+"], "circular"), [0]
        out = functional.conv3d(h, kernel, bias if self.after is None else None, 1, padding, step).movedim(
            1, -1
        )[0]
        return out if self.after is None else self.finish(out, bias)

    def by_pyg(self, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """For a gcn's default options only."""
        nodes, conv = h.flatten(0, 2), import_pyg().SimpleConv()  # only this form needs PyG
        out = total(conv(nodes @ matrix, edges) for matrix, edges in zip(weight, self.edges, strict=True))
        return self.finish(out.unflatten(0, self.shape), bias)

    def finish(self, h: Tensor, bias: Tensor) -> Tensor:
        return scaled(h, self.after) + bias

    def __call__(self, h: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        weight, bias = weight.to(h.dtype), bias.to(h.dtype)
        out = self.propagate(scaled(h, self.before), weight[: len(self.groups)], bias)
        return out + h @ weight[-1] if self.root_apart else out


class Network(nn.Module):
    """Takes and returns (z, y, x, channels). Each weight is (matrices, in, out), as in a model file."""

    def __init__(self, sizes: list[Shape], options: Options, form: str) -> None:
        super().__init__()
        self.weights = nn.ParameterList(torch.randn(m, i, o) * (m * i) ** -0.5 for m, i, o in sizes)
        self.biases = nn.ParameterList(torch.zeros(o) for _, _, o in sizes)
        self.options, self.form = options, form

    def resize(self, shape: Shape) -> None:
        raise NotImplementedError

    def load(self, model: Path | str) -> Self:
        with h5py.File(model) as file:
            for name, parameters in (("weight", self.weights), ("bias", self.biases)):
                for i, parameter in enumerate(parameters):
                    parameter.data = torch.tensor(file[f"layers/{i}/{name}"][()])
        return self

    def activate(self, h: Tensor) -> Tensor:
        kind = self.options.activation
        return h if kind == "none" else h.relu_() if kind == "relu" else getattr(functional, kind)(h)


class Gcn(Network):
    def __init__(
        self,
        widths: list[int],
        shape: Shape,
        form: str = "slices",
        options: Options = GCN,
        mask: Tensor | None = None,
    ) -> None:
        super().__init__([(len(options.groups), i, o) for i, o in pairwise(widths)], options, form)
        self.mask = mask
        self.resize(shape)

    def resize(self, shape: Shape) -> None:
        self.stencil = Stencil(self.options, shape, self.form, self.mask)

    def forward(self, h: Tensor) -> Tensor:
        for i, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if i > 0:
                h = functional.dropout(self.activate(h), self.options.dropout, torch.is_grad_enabled())
            h = self.stencil(h, weight, bias)
        return h.float()


class Multigrid(Network):
    """A V-cycle without a stem, of residual stages of depth 2, that is coarsened along every axis."""

    def __init__(self, widths: list[int], shape: Shape, form: str) -> None:
        inputs, *levels, outputs = widths
        sizes = [(7, inputs, levels[0])] + [(7, levels[0], levels[0])] * 2
        for before, width in pairwise(levels + levels[-2::-1]):
            sizes += [(1, before, width)] + [(7, width, width)] * 2
        super().__init__([*sizes, (1, levels[0], outputs)], MULTIGRID, form)
        self.coarse_levels = len(levels) - 1
        self.resize(shape)

    def resize(self, shape: Shape) -> None:
        shapes = [[-(-length // 2**level) for length in shape] for level in range(self.coarse_levels + 1)]
        self.stencils = [Stencil(self.options, (z, y, x), self.form) for z, y, x in shapes]

    def forward(self, h: Tensor) -> Tensor:
        layers = iter(list(zip(self.weights, self.biases, strict=True)))

        def pointwise(h: Tensor) -> Tensor:
            weight, bias = next(layers)
            return functional.linear(h, weight[0].T.to(h.dtype), bias.to(h.dtype))

        def stage(h: Tensor, level: int) -> Tensor:
            for _ in range(2):
                branch = self.activate(self.stencils[level](h, *next(layers)))
                h = branch + h if torch.is_grad_enabled() else branch.add_(h)
            return h

        levels = [stage(self.activate(self.stencils[0](h, *next(layers))), 0)]
        for level in range(1, self.coarse_levels + 1):
            coarse = functional.avg_pool3d(levels[-1][None].movedim(-1, 1).float(), 2, ceil_mode=True)
            levels.append(stage(pointwise(coarse.movedim(1, -1)[0].to(h.dtype)), level))
        h = levels.pop()
        for level, skip in reversed(list(enumerate(levels))):
            fine = functional.interpolate(pointwise(h)[None].movedim(-1, 1), scale_factor=2)
            z, y, x, _ = skip.shape
            h = stage(skip + fine.movedim(1, -1)[0, :z, :y, :x], level)
        return pointwise(h).float()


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

    def logits(self, h: Tensor) -> Tensor:
        """Takes and gives (samples, channels, z, y, x)."""
        levels = [self.down[0](h)]
        for block in self.down[1:]:
            levels.append(block(functional.max_pool3d(levels[-1], 2)))
        h = levels.pop()
        for block, skip in zip(reversed(self.up), reversed(levels), strict=True):
            h = block(torch.cat([skip, functional.interpolate(h, skip.shape[2:])], dim=1))
        return self.head(h)

    def forward(self, h: Tensor) -> Tensor:
        with torch.autocast(h.device.type, torch.bfloat16, enabled=self.bf16, cache_enabled=False):
            return self.logits(h[None].movedim(-1, 1)).movedim(1, -1)[0].float()
