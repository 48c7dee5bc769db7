#!/usr/bin/env python3
"""Times `predict` from file to file: beside PyTorch, under a memory limit, and as batches grow.

The peer runs the same trained model, writes the same datasets with the same compression, and must agree.
anisogrid's time is its whole process's; the peer's leaves out starting Python and importing PyTorch.
Needs torch, h5py, nibabel and GNU time, and 11 GB of memory for the peer.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import h5py
import nibabel as nib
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
# A whole CT would take PyTorch 5 GB for each tensor, so it gets such tiles, with a halo of the model's reach.
TILES: dict[str, tuple[Shape, int]] = {"gcn": ((100, 128, 128), 3), "multigrid": ((300, 256, 256), 24)}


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


def as_nifti(folder: Path) -> Path:
    """Replaces the scans with int16 ones of 12 bits in LPS, as a CT scanner's are."""
    random = np.random.default_rng(0)
    for path in sorted(folder.iterdir()):
        with h5py.File(path) as file:
            raw = file["raw"][()].astype("i2")
        raw = 16 * raw + random.integers(-1024, -1008, raw.shape, "i2")
        nib.Nifti1Image(raw.T, np.diag([-1, -1, 1, 1])).to_filename(path.with_suffix(".nii.gz"))
        path.unlink()
    return folder


def train(folder: Path, architecture: str) -> Path:
    data = {"task": "classify", "train": str(write_crops(folder / "train", 8, with_labels=True))}
    data["normalize"] = "volume"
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


def labels_in_tiles(network: Network, values: torch.Tensor, tile: Shape, halo: int) -> torch.Tensor:
    labels = torch.empty(values.shape, dtype=torch.uint8)
    for corner in product(*(range(0, length, size) for length, size in zip(values.shape, tile, strict=True))):
        box = tuple(slice(first, first + size) for first, size in zip(corner, tile, strict=True))
        window = tuple(slice(max(part.start - halo, 0), part.stop + halo) for part in box)
        inner = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, window, strict=True))
        network.resize(values[window].shape)
        labels[box] = network(values[window].contiguous()[..., None])[inner].argmax(-1)
    return labels


@torch.inference_mode()
def predict_with_nibabel(network: Network, inputs: Path, out: Path, tile: Shape, halo: int) -> float:
    out.mkdir(exist_ok=True)
    start = time.perf_counter()
    for path in sorted(inputs.iterdir()):
        image = nib.load(path)
        turn = nib.io_orientation(image.affine)
        raw = torch.from_numpy(
            nib.apply_orientation(np.asarray(image.dataobj), turn).T.astype("f4", order="C")
        )
        deviation, mean = torch.std_mean(raw, correction=0)
        labels = labels_in_tiles(network, raw.sub_(mean).div_(deviation), tile, halo).numpy().T
        back = nib.orientations.ornt_transform(nib.io_orientation(np.eye(4)), turn)
        output = nib.Nifti1Image(nib.apply_orientation(labels, back), image.affine)
        output.to_filename(out / path.name.replace(".nii", "_predictions.nii"))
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


def beside_nibabel(folder: Path, models: dict[str, Path], rounds: int) -> None:
    print(
        "| input | model | anisogrid s | peak MiB | PyTorch and nibabel s (form) | gain |\n"
        + "|---" * 6
        + "|"
    )
    cases = {
        "200 .nii.gz of about 36x50x35": as_nifti(write_crops(folder / "crops", 200)),
        "512x512x300 .nii.gz": as_nifti(write_scan(folder / "ct" / "scan.h5", (300, 512, 512), 0).parent),
    }
    for (name, inputs), (architecture, model) in product(cases.items(), models.items()):
        kind, widths, forms = MODELS[architecture]
        ours, theirs = [], []
        for _, form in product(range(rounds), forms):
            ours.append(predict(model, inputs, folder / "ours", "--set", "data.orientation=RAS"))
            network = kind(widths, (1, 1, 1), form).load(model)
            theirs.append(
                (predict_with_nibabel(network, inputs, folder / "nibabel", *TILES[architecture]), form)
            )
        for output in (folder / "ours").iterdir():
            a, b = (np.asarray(nib.load(path).dataobj) for path in (output, folder / "nibabel" / output.name))
            # Rounding decides where two classes tie.
            if np.count_nonzero(a != b) > 2 + 1e-5 * a.size:
                raise SystemExit(f"{output.name}: {np.count_nonzero(a != b)} labels differ")
        (own, peak), (seconds, form) = min(ours), min(theirs)
        times = f"{own:.2f} | {peak:.0f} | {seconds:.1f} ({form})"
        print(f"| {name} | {architecture} | {times} | {seconds / own:.1f}x |", flush=True)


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
    # These turn off glibc's caches of small blocks. A cached block between two freed tensors stops them from
    # merging, so their memory is not used again, and on the large scan the heap outgrows 23 GB.
    tune_allocator("glibc.malloc.tcache_count=0", "glibc.malloc.mxfast=0")
    parts = {"peer": beside_torch, "nifti": beside_nibabel, "limit": under_a_limit, "growth": as_batches_grow}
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
