#!/usr/bin/env python3
"""Checks outputs and 20 training steps against PyG's layers and the per-axis model in PyTorch.

Also checks that the forms which the benchmarks time are the same model, with each option.

Needs torch, torch_geometric and h5py. Exits with status 1 if anything differs by more than 1e-4, relative to
the largest value.
"""

import argparse
import tempfile
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Tensor, nn

from anisogrid_cli import run, write_config
from feature_cases import LAYER_OPTIONS
from torch_forms import Gcn, Options, grid_edges, import_pyg

pyg = import_pyg()
GCNConv, RGCNConv, SAGEConv = pyg.GCNConv, pyg.RGCNConv, pyg.SAGEConv

SHAPE = (7, 12, 9)
WIDTHS = [3, 20, 8, 4]
STEPS = 20
TOLERANCE = 1e-4
LAYERS = {
    "GCNConv": {"weights": "shared", "self": "loop", "norm": "symmetric"},
    "RGCNConv": {"weights": "axis", "self": "root", "norm": "relation"},
    "SAGEConv": {"weights": "shared", "self": "root", "norm": "mean"},
    "per-axis": {"weights": "axis", "self": "none", "norm": "symmetric"},
}
OPTIMIZERS: dict[str, tuple[Any, dict[str, float]]] = {
    "sgd": (torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.01}),
    "adam": (torch.optim.Adam, {"weight_decay": 0.01}),
    "adamw": (torch.optim.AdamW, {"weight_decay": 0.1}),
}


class PygStack(nn.Module):
    def __init__(self, kind: str) -> None:
        super().__init__()
        make = {"GCNConv": GCNConv, "SAGEConv": SAGEConv, "RGCNConv": lambda i, o: RGCNConv(i, o, 3)}[kind]
        self.layers = nn.ModuleList(make(i, o) for i, o in pairwise(WIDTHS))
        edges = grid_edges(SHAPE)
        axis_of_edge = torch.cat([torch.full(along.shape[1:], axis) for axis, along in enumerate(edges)])
        self.graph = [torch.cat(edges, dim=1)] + ([axis_of_edge] if kind == "RGCNConv" else [])

    def forward(self, h: Tensor) -> Tensor:
        h = h.flatten(0, 2)
        for i, layer in enumerate(self.layers):
            h = layer(h.relu() if i > 0 else h, *self.graph)
        return h.unflatten(0, SHAPE)


def arrays_of(network: nn.Module) -> list[tuple[Tensor, Tensor]]:
    """Each layer's weight, as (matrices, in, out), and its bias."""
    if isinstance(network, Gcn):
        return list(zip(network.weights, network.biases, strict=True))
    arrays = []
    for layer in network.layers:
        if isinstance(layer, GCNConv):
            arrays.append((layer.lin.weight.T[None], layer.bias))
        elif isinstance(layer, SAGEConv):
            arrays.append((torch.stack([layer.lin_l.weight.T, layer.lin_r.weight.T]), layer.lin_l.bias))
        else:
            arrays.append((torch.cat([layer.weight, layer.root[None]]), layer.bias))
    return arrays


def relative_error(ours: Any, theirs: Tensor) -> float:
    expected = theirs.detach().numpy()
    return float(np.abs(ours - expected).max() / np.abs(expected).max())


def check(folder: Path, kind: str, task: str, optimizer: str, device: str) -> list[float]:
    """The errors of the first output, of the losses, and of the final weights."""
    torch.manual_seed(0)
    network = Gcn(WIDTHS, SHAPE) if kind == "per-axis" else PygStack(kind)
    classify = task == "classify"
    raw = torch.randn(*SHAPE, WIDTHS[0])
    values = raw.roll(1, 0) @ torch.randn(WIDTHS[0], WIDTHS[-1])
    target = values.argmax(-1) if classify else values
    volume = folder / "volume.h5"
    with h5py.File(volume, "w") as file:
        file["raw"] = raw.movedim(-1, 0)
        file["label"] = target if classify else target.movedim(-1, 0)

    make_optimizer, settings = OPTIMIZERS[optimizer]
    config = write_config(
        folder / "config.toml",
        data={"task": task, "train": volume.name, "normalize": "none", "normalize_target": classify},
        model={"architecture": "gcn", "channels": WIDTHS[1:-1], **LAYERS[kind]},
        train={
            "steps": STEPS,
            "optimizer": optimizer,
            "learning_rate": 0.01,
            "schedule": "constant",
            **settings,
        },
    )
    start = run("train", config, "-o", folder / "start", "--set", "train.steps=0")["model"]
    with h5py.File(start, "r+") as model:
        for i, (weight, bias) in enumerate(arrays_of(network)):
            model[f"layers/{i}/weight"][...] = weight.detach()
            model[f"layers/{i}/bias"][...] = bias.detach()
    with h5py.File(
        run("predict", start, volume, "-o", folder, "--device", device)["files"][0]["output"]
    ) as file:
        output = network(raw).movedim(-1, 0)
        output_error = relative_error(file["predictions"][()], output.softmax(0) if classify else output)

    trained = run(
        "train", config, "-o", folder / "run", "--set", f"train.start_from={start}", "--device", device
    )
    torch_optimizer = make_optimizer(network.parameters(), lr=0.01, **settings)
    criterion = nn.CrossEntropyLoss() if classify else nn.MSELoss()
    losses = []
    for _ in range(STEPS):
        torch_optimizer.zero_grad()
        losses.append(criterion(network(raw).flatten(0, 2), target.flatten(0, 2)))
        losses[-1].backward()
        torch_optimizer.step()
    our_losses = np.genfromtxt(folder / "run/metrics.csv", delimiter=",", names=True)["loss"]
    with h5py.File(trained["model"]) as model:
        weight_errors = [
            relative_error(model[f"layers/{i}/{name}"][()], array)
            for i, arrays in enumerate(arrays_of(network))
            for name, array in zip(("weight", "bias"), arrays, strict=True)
        ]
    return [output_error, relative_error(our_losses, torch.stack(losses)), float(np.max(weight_errors))]


def check_peer(folder: Path, options: dict[str, Any], device: str) -> float:
    """The error of the benchmarks' PyTorch forms with these options, inside a mask."""
    raw, mask = torch.randn(*SHAPE, WIDTHS[0]), (torch.rand(*SHAPE, 1) < 0.8).float()
    volume = folder / "volume.h5"
    with h5py.File(volume, "w") as file:
        file["raw"], file["label"], file["mask"] = (
            raw.movedim(-1, 0),
            torch.randn(WIDTHS[-1], *SHAPE),
            mask[..., 0],
        )
    config = write_config(
        folder / "config.toml",
        data={
            "task": "regress",
            "train": volume.name,
            "mask": "mask",
            "axes": "czyx",
            "normalize": "none",
            "normalize_target": False,
        },
        model={"architecture": "gcn", "channels": WIDTHS[1:-1], **options},
        train={"steps": 0},
    )
    model = run("train", config, "-o", folder / "run")["model"]
    with h5py.File(
        run("predict", model, volume, "-o", folder, "--device", device)["files"][0]["output"]
    ) as file:
        ours = np.nan_to_num(file["predictions"][()])
    peers = [Gcn(WIDTHS, SHAPE, form, Options(**options), mask).load(model) for form in ("slices", "conv3d")]
    with torch.no_grad():
        return max(relative_error(ours, (peer(raw) * mask).movedim(-1, 0)) for peer in peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", help="where anisogrid runs")
    device = parser.parse_args().device
    print(f"{'layer':10}{'task':10}{'optimizer':10}{'output':>10}{'losses':>10}{'weights':>10}")
    errors = []
    for kind, task, optimizer in product(LAYERS, ("classify", "regress"), OPTIMIZERS):
        with tempfile.TemporaryDirectory() as folder:
            errors.append(check(Path(folder), kind, task, optimizer, device))
        print(f"{kind:10}{task:10}{optimizer:10}" + "".join(f"{error:10.1e}" for error in errors[-1]))
    for key, values in LAYER_OPTIONS.items():
        for value in values:
            with tempfile.TemporaryDirectory() as folder:
                errors.append([check_peer(Path(folder), {key: value}, device)])
            print(f"{f'{key} = {value}':30}{errors[-1][0]:10.1e}")
    if not np.max(np.concatenate(errors)) <= TOLERANCE:
        raise SystemExit(f"the largest error is over {TOLERANCE}")


if __name__ == "__main__":
    main()
