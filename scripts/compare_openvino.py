#!/usr/bin/env python3
"""Times prediction with trained models beside a small 3-D U-Net under OpenVINO, in alternating rounds.

The U-Net has 16, 32 and 64 maps and no normalisation. It runs on an array in memory, in fp32, in bf16 and
quantised to int8, and the fastest of those counts. Each model is timed twice: by `bench` on an array of the
same shape, and as a whole `predict --labels-only` command on its scans. Each figure is the best of the
rounds, since a shared machine only ever slows a round down. Needs torch, openvino and nncf.
"""

import argparse
import contextlib
import logging
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nncf
import openvino
import torch

from anisogrid_cli import run
from torch_forms import UNet

Rate = Callable[[], float]  # measures once, in millions of voxels a second


class PlainUNet(UNet):
    """Takes (1, channels, z, y, x), as OpenVINO prefers."""

    def __init__(self) -> None:
        super().__init__(inputs=1, classes=3, bf16=False)
        for block in (*self.down, *self.up):
            for index, layer in enumerate(block):
                if isinstance(layer, torch.nn.GroupNorm):
                    block[index] = torch.nn.Identity()

    def forward(self, h: torch.Tensor) -> torch.Tensor:
        return self.logits(h)


def peer_rates(shape: list[int], avx2: bool) -> dict[str, Rate]:
    if avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"  # read when OpenVINO first compiles a kernel
    nncf.set_log_level(logging.ERROR)
    volume = torch.randn(1, 1, *shape)
    inputs = [volume.numpy()]
    model = openvino.convert_model(torch.export.export(PlainUNet().eval(), (volume,)), input=[1, 1, *shape])
    with contextlib.redirect_stdout(sys.stderr):  # its progress bars
        quantised = nncf.quantize(model, nncf.Dataset(inputs), subset_size=1)

    def rate(request: openvino.InferRequest) -> float:
        seconds = []
        for _ in range(4):
            start = time.perf_counter()
            request.infer(inputs, share_inputs=True, share_outputs=True)
            seconds.append(time.perf_counter() - start)
        return math.prod(shape) / statistics.median(seconds[1:]) / 1e6

    rates: dict[str, Rate] = {}
    for name, form, precision in (
        ("fp32", model, "f32"),
        ("bf16", model, "bf16"),
        ("int8", quantised, "f32"),
    ):
        if avx2 and name == "bf16":
            continue
        settings = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": "LATENCY"}
        rates[name] = partial(rate, openvino.compile_model(form, "CPU", settings).create_infer_request())
    return rates


def voxels_in(scan: Path) -> int:
    datasets = run("inspect", scan)["datasets"]
    return max(int(math.prod(each["shape"][1:]) * each["volumes"]) for each in datasets if each["shape"])


def model_rates(folder: Path, scans: Path, shape: list[int], avx2: bool) -> dict[str, Rate]:
    machine = ["--device", "cpu", *(["--simd", "avx2"] if avx2 else [])]
    model = run("inspect", folder / "model.h5")
    sizes = ["--shape", ",".join(map(str, shape)), "--inputs", model["inputs"], "--outputs", model["outputs"]]
    voxels = sum(map(voxels_in, scans.iterdir()))

    def in_memory() -> float:
        result = run("bench", folder / "config.toml", *sizes, *machine, "--seconds", 0.3)
        return math.prod(shape) / float(result["forward_ms"]) / 1e3

    def from_files() -> float:
        only_labels = ["--labels-only"] if model["head"] == "softmax" else []
        with tempfile.TemporaryDirectory() as outputs:
            start = time.perf_counter()
            run("predict", folder / "model.h5", scans, "-o", outputs, *machine, *only_labels)
            return voxels / (time.perf_counter() - start) / 1e6

    return {f"{folder.name} in memory": in_memory, f"{folder.name} from file to file": from_files}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model",
        type=Path,
        nargs=2,
        action="append",
        required=True,
        metavar=("RUN", "SCANS"),
        help="a run folder, and a folder of scans for its model; repeatable",
    )
    parser.add_argument("--shape", default="96,128,96", help="of the array in memory, in multiples of 4")
    parser.add_argument("--avx2", action="store_true", help="keep both sides to AVX2, which has no bf16")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    shape = [int(length) for length in options.shape.split(",")]

    peers = {f"OpenVINO {name}": rate for name, rate in peer_rates(shape, options.avx2).items()}
    rates = dict(peers)
    for folder, scans in options.model:
        rates |= model_rates(folder, scans, shape, options.avx2)
    best = dict.fromkeys(rates, 0.0)
    for _ in range(options.rounds):
        for name, rate in rates.items():
            best[name] = max(best[name], rate())

    fastest_peer = max(best[name] for name in peers)
    print(f"| what | Mvoxels/s | over the fastest of OpenVINO {openvino.__version__.split('-')[0]} |")
    print("|---" * 3 + "|")
    for name, value in best.items():
        print(f"| {name} | {value:.1f} | {value / fastest_peer:.2f}x |")


if __name__ == "__main__":
    main()
