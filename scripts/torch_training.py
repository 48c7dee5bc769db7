"""The peers' losses and augmentations in PyTorch, as docs/training.md defines them."""

import math
import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

CLASS_LOSSES = ("cross_entropy", "dice", "cross_entropy_dice", "focal")
ELEMENT_LOSSES = {
    "bce": functional.binary_cross_entropy_with_logits,
    "mse": functional.mse_loss,
    "mae": functional.l1_loss,
    "huber": functional.huber_loss,
}


def loss_of(kind: str, output: Tensor, target: Tensor) -> Tensor:
    """Labels of -100 are not counted."""
    if kind in ELEMENT_LOSSES:
        return ELEMENT_LOSSES[kind](output, target)
    logs, labels = output.flatten(0, 2).log_softmax(1), target.flatten()
    # On a GPU, the loss's own mean runs in a single block.
    entropy = functional.nll_loss(logs, labels, reduction="none")
    if kind == "cross_entropy":
        return entropy.mean()
    if kind == "focal":
        return ((1 - (-entropy).exp()).square() * entropy).mean()
    chances, truth = logs.exp(), labels[:, None] == torch.arange(logs.shape[1], device=labels.device)
    dice = 1 - ((2 * (chances * truth).sum(0) + 1) / ((chances + truth).sum(0) + 1))[1:].mean()
    return dice if kind == "dice" else dice + entropy.mean()


def warped(raw: Tensor, labels: Tensor, kinds: Sequence[str]) -> tuple[Tensor, Tensor]:
    matrix = torch.eye(3, 4)
    for a, b in ((0, 1), (0, 2), (1, 2)) if "rotate" in kinds else ():
        angle = math.radians(random.uniform(-15, 15))
        plane = torch.tensor([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        matrix[[a, b]] = plane @ matrix[[a, b]]
    zoom = 1.2 ** random.uniform(-1, 1) if "scale" in kinds else 1
    points = functional.affine_grid(zoom * matrix[None], [1, 1, *labels.shape], align_corners=False)
    if "elastic" in kinds:
        knots = torch.empty(1, 3, 4, 4, 4).uniform_(-0.1, 0.1)
        points += functional.interpolate(knots, labels.shape, mode="trilinear").movedim(1, -1)
    raw = functional.grid_sample(raw[None].movedim(-1, 1), points, align_corners=False)
    labels = functional.grid_sample(labels[None, None].float(), points, "nearest", align_corners=False)
    return raw.movedim(1, -1)[0].contiguous(), labels[0, 0].long()


def augmented(raw: Tensor, labels: Tensor, kinds: Sequence[str]) -> tuple[Tensor, Tensor]:
    def happens(kind: str, chance: float) -> bool:
        return kind in kinds and random.random() < chance

    for plane in ((1, 2), (0, 2), (0, 1)):
        if happens("turn", 0.75):
            turns = random.randint(1, 3)
            raw, labels = raw.rot90(turns, plane), labels.rot90(turns, plane)
    if axes := [axis for axis in range(3) if happens(f"flip_{'zyx'[axis]}", 0.5)]:
        raw, labels = raw.flip(axes), labels.flip(axes)
    if warps := [kind for kind in ("rotate", "scale", "elastic") if happens(kind, 0.25)]:
        raw, labels = warped(raw, labels, warps)
    if happens("blur", 0.2):
        share = random.uniform(0, 1 / 7)
        raw = (1 - 6 * share) * raw + share * sum(raw.roll(s, axis) for axis in range(3) for s in (-1, 1))
    if happens("gamma", 0.3):
        raw = ((raw + 1).clamp_(min=0) / 2).pow_(1.4 ** random.uniform(-1, 1)).mul_(2).sub_(1)
    if happens("gain", 0.5):
        raw = (raw * 1.3 ** random.uniform(-1, 1)).add_(random.uniform(-0.25, 0.25))
    if happens("noise", 0.2):
        raw = raw.add(torch.randn_like(raw), alpha=random.uniform(0, 0.2))
    return raw.contiguous(), labels.contiguous()
