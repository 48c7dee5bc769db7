"""Runs a model's graph, as the library describes it, with GridConv for its layers."""

from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._conv import GridConv, mask_for

Triple = tuple[int, int, int]


class _Step(NamedTuple):
    operation: str
    result: int  # a node's number, as the inputs are
    inputs: tuple[int, ...]
    level: int
    layer: int
    factor: Triple
    rate: float
    spent: tuple[int, ...]  # the inputs that no later step reads


def _inside(x: Tensor, mask: Tensor | None) -> Tensor:
    return x if mask is None else torch.where(mask[:, None], x, 0)


def _cells(x: Tensor, factor: Triple) -> Tensor:
    """From (N, C, Z, Y, X) to (N, three axes of cells, three of their children, C), filled up with zeros."""
    (samples, channels, z, y, x_length), (along_z, along_y, along_x) = x.shape, factor
    padding = (0, 0, 0, -x_length % along_x, 0, -y % along_y, 0, -z % along_z)
    padded = functional.pad(x.movedim(1, -1), padding) if any(padding) else x.movedim(1, -1)
    z, y, x_length = padded.shape[1:4]
    split = padded.reshape(samples, z // along_z, along_z, y // along_y, along_y, -1, along_x, channels)
    return split.permute(0, 1, 3, 5, 2, 4, 6, 7)


def _voxels(cells: Tensor, extent: tuple[int, ...]) -> Tensor:
    """Undoes _cells."""
    joined = cells.permute(0, 1, 4, 2, 5, 3, 6, 7).flatten(5, 6).flatten(3, 4).flatten(1, 2)
    return joined[:, : extent[0], : extent[1], : extent[2]].movedim(-1, 1)


def _to_coarse(step: _Step, x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The result and its mask."""
    present = x.new_ones(1, *x.shape[2:]) if mask is None else mask.to(x.dtype)
    children = _cells(present[:, None], step.factor).sum((4, 5, 6))
    cells = _cells(_inside(x, mask), step.factor)
    coarse = cells.flatten(4) if step.operation == "fold" else cells.sum((4, 5, 6)) / children.clamp(min=1)
    return coarse.movedim(-1, 1), None if mask is None else children[..., 0] > 0


def _to_fine(step: _Step, x: Tensor, extent: tuple[int, ...]) -> Tensor:
    coarse = x.movedim(1, -1)
    if step.operation == "unfold":
        return _voxels(coarse.reshape(*coarse.shape[:4], *step.factor, -1), extent)
    return _voxels(coarse[:, :, :, :, None, None, None].expand(-1, -1, -1, -1, *step.factor, -1), extent)


def _layer_of(described: dict[str, Any], dilation: int, activation: str) -> GridConv:
    layer = GridConv(**described["options"], dilation=dilation, activation=activation)
    parameters = torch.frombuffer(described["parameters"], dtype=torch.float32)
    weight, bias = parameters.split([layer.weight.numel(), layer.out_channels])
    state = {"weight": weight.view(layer.weight.shape), "bias": bias}
    layer.load_state_dict({name: state[name] for name in layer.state_dict()})
    return layer


class Network(nn.Module):
    """A model's network alone, from normalised inputs to its last layer's outputs.

    Attributes:
        layers: its GridConv layers, numbered as in the model file.
    """

    def __init__(self, described: dict[str, Any]) -> None:
        super().__init__()
        nodes = described["nodes"]
        readers = Counter([described["output"], *(read for node in nodes for read in node["inputs"])])
        last_reader = {read: number for number, node in enumerate(nodes) for read in node["inputs"]}
        self.layers = nn.ModuleList()
        steps: list[_Step] = []
        for number, node in enumerate(nodes):
            operation, result = node["operation"], number
            if operation == "convolve" and node["layer"] == len(self.layers):
                reader = nodes[last_reader.get(number, number)]
                if readers[number] == 1 and reader["operation"] == "activate":
                    result = last_reader[number]
                layer = described["layers"][node["layer"]]
                self.layers.append(_layer_of(layer, node["dilation"], nodes[result]["activation"]))
            elif number == 0 or any(step.result == number for step in steps[-1:]):
                continue  # the input, or an activation that its layer has taken
            elif operation not in ("add", "dropout", "restrict", "fold", "prolong", "unfold"):
                raise NotImplementedError(f"PyTorch cannot run this model's node {number}, {operation}")
            inputs = tuple(node["inputs"])
            spent = tuple({read for read in inputs if last_reader[read] == number} - {described["output"]})
            factor, rate = tuple(node["factor"]), node["rate"]
            steps.append(
                _Step(operation, result, inputs, node["level"], len(self.layers) - 1, factor, rate, spent)
            )
        self._steps = tuple(steps)
        self._output = described["output"]

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Takes and returns (N, C, Z, Y, X), with the mask as for GridConv."""
        tensors, masks, extents = {0: x}, {0: mask_for(x, mask)}, {0: x.shape[2:]}
        for step in self._steps:
            h = tensors[step.inputs[0]]
            if step.operation == "convolve":
                h = self.layers[step.layer](h, masks[step.level])
            elif step.operation == "add":
                h = h + tensors[step.inputs[1]]
            elif step.operation == "dropout":
                h = functional.dropout(h, step.rate, self.training)
            elif step.operation in ("restrict", "fold"):
                h, masks[step.level] = _to_coarse(step, h, masks[step.level - 1])
                extents[step.level] = h.shape[2:]
            else:
                h = _to_fine(step, h, extents[step.level])
            tensors[step.result] = h
            for spent in step.spent:
                del tensors[spent]
        return _inside(tensors[self._output], masks[0])
