"""A trained model as a module, with its normalisation."""

import os

import torch
from torch import Tensor, nn

from .. import Model, _core, load
from ._coding import Coding
from ._conv import mask_for
from ._network import Network


def _view_of(tensor: Tensor) -> _core.ArrayView:
    array = tensor.numpy(force=True)
    return _core.view_of(array, array.dtype.name, False)


class TrainedModel(nn.Module):
    """What ``predict`` computes, without turning, resampling, the softmax or sigmoid, and the clean-up.

    Attributes:
        network: the part with the weights, from normalised inputs to logits or standardised values.
        head: what makes predictions of the output: ``"softmax"``, ``"sigmoid"``, or ``"linear"`` for nothing.
        classes: with a softmax, the label of each output channel.
        spacing: the voxel size along z, y and x that it was trained at, or None if that is not known.
        orientation: ``"RAS"`` if it was trained on scans that were turned to that, and else None.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        described = _core.describe_network(model._held)
        self.network = Network(described)
        self.head: str = described["head"]
        self.classes: list[int] = described["classes"]
        self.spacing: tuple[float, ...] | None = described["spacing"] and tuple(described["spacing"])
        self.orientation: str | None = described["orientation"]
        self._model = model
        self._coding = Coding(**described["coding"])
        # Not buffers, which `module.bfloat16()` would round.
        self._target_scaling = described["target_offset"], described["target_scale"]
        self._target_dtype = torch.float64 if described["needs_float64"] else torch.float32

    @torch.compiler.disable
    def normalize(self, x: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor | None]:
        """The arguments of ``network``: each sample as ``predict`` would scale it, and the mask.

        A voxel with a value that is not finite is left out of the mask. The library finds the scale, on
        the CPU, and gradients treat it as a constant. Any logarithms and differences are taken first.
        """
        return self._prepared(x, mask)[1:]

    @torch.compiler.disable
    def _prepared(self, x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
        """The encoded input, the same once it is scaled, and the mask."""
        mask = mask_for(x, mask)
        x = x.float() if x.dtype == torch.bfloat16 else x
        if x.is_floating_point() and not x.isfinite().all():
            finite = x.isfinite().all(1)
            mask = finite if mask is None else mask & finite
        x = self._coding.encode(x, mask)
        samples = [self._scaled(sample, None if mask is None else mask[i]) for i, sample in enumerate(x)]
        return x, torch.stack(samples), mask

    def _scaled(self, sample: Tensor, mask: Tensor | None) -> Tensor:
        volume = _core.Sample(_view_of(sample), None, None if mask is None else _view_of(mask), None)
        channels, replacements = _core.input_scaling(self._model._held, volume, torch.get_num_threads())
        exact = sample.to(torch.float64, copy=True)
        for channel, old, new in replacements:
            exact[channel].masked_fill_(exact[channel] == old, new)
        offset, factor, low, high = exact.new_tensor(channels).T[..., None, None, None]
        scaled = exact.sub_(offset).mul_(factor).float().clamp(low.float(), high.float())
        return scaled if mask is None else torch.where(mask, scaled, 0)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Logits, or the values of a regression in the target's units. Outside the mask they are zero.

        Args:
            x: (N, C, Z, Y, X) of any dtype, in the files' units and at the model's spacing and orientation.
                Its channels are the fields with their history, then the scalars, then the clock.
            mask: as for GridConv.
        """
        encoded, scaled, mask = self._prepared(x, mask)
        output = self.network(scaled, mask)
        if not self._target_scaling[0] and not self._coding.changes_outputs:
            return output
        dtype = torch.float64 if self._coding.changes_outputs else self._target_dtype
        output = output.to(dtype)
        if self._target_scaling[0]:
            offset, scale = output.new_tensor(self._target_scaling)[..., None, None, None]
            output = output * scale + offset
        output = self._coding.decode(output, encoded).to(self._target_dtype)
        return output if mask is None else torch.where(mask[:, None], output, 0)


def from_model(model: Model | str | os.PathLike[str]) -> TrainedModel:
    """A trained model, or its file, as a module in evaluation mode, with a copy of its weights."""
    return TrainedModel(model if isinstance(model, Model) else load(model)).eval()
