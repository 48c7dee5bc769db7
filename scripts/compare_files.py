#!/usr/bin/env python3
"""Times `predict` from file to file: beside PyTorch with h5py, under a memory limit, and as batches grow.

The peer runs the same trained model, writes the same datasets with the same compression, and must agree.
anisogrid's time is its whole process's; the peer's leaves out starting Python and importing PyTorch.
Needs torch, h5py and GNU time.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
import torch
from torch.nn import functional

from anisogrid_cli import model_keys, run, write_config
from torch_forms import Gcn, Multigrid, Network, Shape, tune_allocator

# The peer's class, its widths, and its fastest forms on volumes of many shapes.
MODELS: dict[str, tuple[Callable[[list[int], Shape, str], Network], list[int], list[str]]] = {
    "gcn": (Gcn, [1, 16, 16, 3], ["slices", "conv3d"]),
    "multigrid": (Multigrid, [1, 16, 32, 64, 3], ["shifts", "conv3d"]),
}


def write_scan(path: Path, shape: Shape, seed: int, with_labels: bool = False) -> Path:
    """Noisy uint8 blobs of three kinds, with gzip in chunks of h5py's choosing."""
    torch.manual_seed(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        raw = file.create_dataset("raw", shape, "u1", compression="gzip", compression_opts=1)
        for z in range(0, shape[0], 64):
            slab = (min(64, shape[0] - z), *shape[1:])
            field = functional.interpolate(
                torch.randn(1, 1, *(2 + length // 16 for length in slab)), slab, mode="trilinear"
            )[0, 0]
            labels = (field > 0.4).byte() + (field > 0.9).byte()
            raw[z : z + slab[0]] = (70 + 40 * labels + 20 * torch.randn(slab)).clamp(0, 255).byte().numpy()
        if with_labels:
            file["label"] = labels.numpy()
    return path


def write_crops(folder: Path, count: int, with_labels: bool = False) -> Path:
    """Of the sizes that the Decathlon's hippocampus scans have."""
    random = np.random.default_rng(0)
    for i in range(count):
        z, y, x = random.integers((31, 44, 28), (42, 58, 44)).tolist()
        write_scan(folder / f"crop_{i}.h5", (z, y, x), i, with_labels)
    return folder


def train(folder: Path, architecture: str) -> Path:
    data = {"task": "classify", "train": str(write_crops(folder / "train", 8, with_labels=True))}
    model = model_keys(architecture, MODELS[architecture][1])
    config = write_config(folder / "c.toml", data=data, model=model, train={"precision": "fp32"})
    return Path(run("train", config, "-o", folder / architecture, "--set", "train.steps=150")["model"])


@torch.inference_mode()
def predict_with_torch(network: Network, inputs: Path, out: Path) -> float:
    out.mkdir(exist_ok=True)
    start = time.perf_counter()
    for path in sorted(inputs.iterdir()):
        with h5py.File(path) as file:
            raw = torch.from_numpy(file["raw"][()]).float()
        deviation, mean = torch.std_mean(raw, correction=0)
        network.resize(raw.shape)
        scores = network(((raw - mean) / deviation)[..., None])
        probabilities = scores.movedim(-1, 0).contiguous().softmax(0)
        chunk = tuple(-(-length // -(-length // 64)) for length in raw.shape)
        with h5py.File(out / f"{path.stem}_predictions.h5", "w") as file:
            gzip = {"compression": "gzip", "compression_opts": 1}
            file.create_dataset("predictions", data=probabilities, chunks=(1, *chunk), shuffle=True, **gzip)
            file.create_dataset("labels", data=scores.argmax(-1).byte(), chunks=chunk, **gzip)
    return time.perf_counter() - start


def predict(model: Path, inputs: Path, out: Path, *options: str) -> tuple[float, float]:
    """Returns the seconds and the peak resident MiB."""
    shutil.rmtree(out, ignore_errors=True)
    log = out.parent / "time.txt"
    start = time.perf_counter()
    run("predict", model, inputs, "-o", out, *options, under=["/usr/bin/time", "-f", "%M", "-o", log])
    return time.perf_counter() - start, int(log.read_text()) / 1024


def beside_torch(folder: Path, models: dict[str, Path], rounds: int) -> None:
    print("| input | model | anisogrid s | PyTorch and h5py s (form) | gain |\n" + "|---" * 5 + "|")
    cases = {
        "200 files of about 36x50x35": write_crops(folder / "200", 200),
        "256x256x256": write_scan(folder / "256" / "scan.h5", (256, 256, 256), 0).parent,
    }
    for name, inputs in cases.items():
        for architecture, model in models.items():
            kind, widths, forms = MODELS[architecture]
            ours, theirs = [], []
            for _ in range(rounds):
                for form in forms:
                    ours.append(predict(model, inputs, folder / "ours")[0])
                    network = kind(widths, (1, 1, 1), form).load(model)
                    theirs.append((predict_with_torch(network, inputs, folder / "theirs"), form))
            output = next((folder / "ours").iterdir()).name
            with h5py.File(folder / "ours" / output) as a, h5py.File(folder / "theirs" / output) as b:
                np.testing.assert_allclose(a["predictions"], b["predictions"], atol=1e-4)
            seconds, form = min(theirs)
            gain = seconds / min(ours)
            print(
                f"| {name} | {architecture} | {min(ours):.2f} | {seconds:.1f} ({form}) | {gain:.1f}x |",
                flush=True,
            )


def under_a_limit(folder: Path, models: dict[str, Path], rounds: int) -> None:
    print("| model | s | Mvoxels/s | in memory | share | peak MiB |\n" + "|---" * 6 + "|")
    scan = write_scan(folder / "large" / "scan.h5", (512, 1024, 1024), 0)
    for architecture, model in models.items():
        bench = ["bench", model.parent / "config.toml", "--inputs", 1, "--outputs", 3, "--seconds", 0.1]
        streamed, in_memory = [], []
        for _ in range(rounds):
            for side in (96, 160):
                in_memory.append(
                    side**3 / run(*bench, "--shape", f"{side},{side},{side}")["forward_ms"] / 1e3
                )
            streamed.append(predict(model, scan, folder / "ours", "--memory", "1G", "--labels-only"))
        seconds, peak = min(streamed)[0], max(peak for _, peak in streamed)
        rate, roof = 2**29 / seconds / 1e6, max(in_memory)
        print(
            f"| {architecture} | {seconds:.1f} | {rate:.1f} | {roof:.1f} | {rate / roof:.0%} | {peak:.0f} |",
            flush=True,
        )


def as_batches_grow(folder: Path, models: dict[str, Path], rounds: int) -> None:
    print("| input | s | peak MiB |\n" + "|---" * 3 + "|")
    cases = {f"{count} files": write_crops(folder / str(count), count) for count in (200, 2000)}
    for depth in (256, 2560):
        cases[f"{depth}x256x256"] = write_scan(folder / str(depth) / "scan.h5", (depth, 256, 256), 0)
    for name, inputs in cases.items():
        seconds, peak = min(predict(models["gcn"], inputs, folder / "ours") for _ in range(rounds))
        print(f"| {name} | {seconds:.2f} | {peak:.0f} |", flush=True)


def main() -> None:
    tune_allocator()
    parts = {"peer": beside_torch, "limit": under_a_limit, "growth": as_batches_grow}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        models = {architecture: train(Path(name), architecture) for architecture in MODELS}
        for part in options.parts:
            parts[part](Path(name), models, options.rounds)
            print()


if __name__ == "__main__":
    main()
