"""The logarithms, differences and floors between a file's quantities and those that a network learns."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .._core import InputError

_NONE = -1


def _with_partners(values: Tensor, sign: int, source: Tensor, partners: list[int]) -> Tensor:
    """Adds the source's channel ``partners[c]``, times the sign, to each channel c that has a partner."""
    paired = [c for c, partner in enumerate(partners) if partner != _NONE]
    if not paired:
        return values
    result = values.clone()
    result[:, paired] = values[:, paired] + sign * source[:, [partners[c] for c in paired]].to(values.dtype)
    return result


@dataclass(frozen=True)
class Coding:
    """Applies the tables of src/model/coding_tables.h to tensors of (N, C, Z, Y, X)."""

    logarithms: list[int]
    subtrahends: list[int]
    bases: list[int]
    means: list[float]
    largest_exponent: float
    exponentiates: bool
    floors: list[int]

    @property
    def changes_outputs(self) -> bool:
        return self.exponentiates or bool(self.floors or self.means) or max(self.bases) != _NONE

    def encode(self, x: Tensor, mask: Tensor | None) -> Tensor:
        if x.shape[1] != len(self.subtrahends):
            raise InputError(
                f"x has {x.shape[1]} channels, but the model takes {len(self.subtrahends)}, "
                "counting any history, scalars and clock"
            )
        if not self.logarithms and max(self.subtrahends + self.bases) == _NONE:
            return x
        x = x.to(torch.float32 if x.dtype == torch.float32 else torch.float64, copy=True)
        if mask is not None:
            # A NaN that the mask hides would still reach the gradients.
            x = torch.where(mask[:, None], x, 1)
        if self.logarithms:
            state = x[:, self.logarithms]
            if (state <= 0).any():
                raise InputError(
                    f'x holds {state.min().item():g}, but data.target_transform = "log" needs values over 0; '
                    "if that marks missing values, give a mask"
                )
            x[:, self.logarithms] = state.log()
        return _with_partners(x, -1, x, self.subtrahends)

    def decode(self, outputs: Tensor, encoded: Tensor) -> Tensor:
        """``outputs`` are no longer standardised."""
        values = _with_partners(outputs, 1, encoded, self.bases)
        if self.exponentiates:
            values = values.exp()
        if self.means:
            means = values.new_tensor(self.means)[:, None, None, None]
            values = means * (values / means - 1).clamp(max=self.largest_exponent).exp()
        if not self.floors:
            return values
        lowest = [0 if c in self.floors else -torch.inf for c in range(len(self.bases))]
        return values.clamp(min=values.new_tensor(lowest)[:, None, None, None])
