"""What compare_features.py times: one change at a time from a base case, and some cases drawn at random."""

import random
from dataclasses import dataclass, field
from typing import Any

WIDTHS = (1, 3, 8, 16, 24, 48, 64, 128)
SHAPES = ((8, 8, 8), (37, 101, 13), (1, 2048, 2048), (512, 512, 3), (160, 160, 160), (320, 320, 320))
LAYER_OPTIONS: dict[str, list[Any]] = {
    "weights": ["shared", "direction"],
    "self": ["loop", "root"],
    "norm": ["mean", "relation", "none"],
    "boundary": ["periodic"],
    "dilation": [4],
    "dropout": [0.2],
    "activation": ["leaky_relu", "gelu", "tanh", "none"],
}
LOSSES = ("dice", "cross_entropy_dice", "focal", "bce", "mse", "mae", "huber")
AUGMENTATIONS = (
    "flip_z",
    "flip_y",
    "flip_x",
    "turn",
    "rotate",
    "scale",
    "elastic",
    "blur",
    "gamma",
    "gain",
    "noise",
)


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    widths: tuple[int, ...] = (4, 32, 32, 4)
    shape: tuple[int, int, int] = (64, 64, 64)
    architecture: str = "gcn"
    model: dict[str, Any] = field(default_factory=dict)
    loss: str = "cross_entropy"
    augment: tuple[str, ...] = ()
    precision: str = "fp32"
    masked: bool = False
    simd: str | None = None
    threads: int | None = None


def drawn(generator: random.Random) -> Case:
    z, y = (round(2 ** generator.uniform(2, 7.5)) for _ in "zy")
    shape = (z, y, max(2, round(2 ** generator.uniform(15, 19) / z / y)))
    widths = (
        generator.randint(1, 8),
        *(generator.randint(6, 72) for _ in range(2)),
        generator.randint(2, 12),
    )
    return Case("random", f"{','.join(map(str, widths))} on {'x'.join(map(str, shape))}", widths, shape)


def cases(seed: int, random_cases: int) -> list[Case]:
    generator = random.Random(seed)
    multigrid: dict[str, Any] = {
        "widths": (1, 16, 32, 64, 3),
        "shape": (48, 48, 48),
        "architecture": "multigrid",
    }
    return [
        Case("base", "4,32,32,4 on 64x64x64"),
        *(Case("width", str(width), (4, width, width, 4)) for width in WIDTHS),
        Case("width", "100 classes", (4, 32, 32, 100)),
        *(Case("shape", "x".join(map(str, shape)), (4, 16, 16, 4), shape) for shape in SHAPES),
        *(
            Case("option", f"{key} {value}", model={key: value})
            for key, values in LAYER_OPTIONS.items()
            for value in values
        ),
        Case("option", "mask", masked=True),
        *(Case("loss", loss, loss=loss) for loss in LOSSES),
        *(Case("augment", kind, augment=(kind,)) for kind in AUGMENTATIONS),
        Case("multigrid", "48x48x48", **multigrid, loss="cross_entropy_dice"),
        Case("machine", "AVX2", simd="avx2"),
        Case("machine", "1 thread", threads=1),
        Case("bf16", "4,32,32,32,4 on 100x215x40", (4, 32, 32, 32, 4), (100, 215, 40), precision="bf16"),
        Case("bf16", "multigrid", **multigrid, loss="cross_entropy_dice", precision="bf16"),
        *(drawn(generator) for _ in range(random_cases)),
    ]
