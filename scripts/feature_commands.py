"""The part of compare_features.py that times whole commands: start-up, scoring, saving and denormals."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import h5py
import numpy as np
import torch
from scipy import ndimage

from anisogrid_cli import run, write_config
from compare_files import MODELS, train, write_crops, write_scan
from torch_forms import Gcn, Multigrid

Row = tuple[str, float, float | None]  # what, anisogrid's ms, and the peer's

PEER_PROCESS = """
import sys; from pathlib import Path; from compare_files import MODELS, predict_with_torch
architecture, model, inputs, out = sys.argv[1:]
kind, widths, forms = MODELS[architecture]
predict_with_torch(kind(widths, (1, 1, 1), forms[0]).load(model), Path(inputs), Path(out))
"""


def best_ms(work: Callable[..., object], *arguments: object, rounds: int = 3) -> float:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work(*arguments)
        times.append(1e3 * (time.perf_counter() - start))
    return min(times)


def predict_in_python(*arguments: object) -> None:
    subprocess.run(
        [sys.executable, "-B", "-c", PEER_PROCESS, *map(str, arguments)],
        cwd=Path(__file__).parent,
        check=True,
    )


@torch.inference_mode()
def evaluate_with_torch(model: Path, scan: Path) -> float:
    """Returns the mean hd95."""
    with h5py.File(scan) as file:
        raw, truth = torch.from_numpy(file["raw"][()]).float(), file["label"][()]
    network = Gcn(MODELS["gcn"][1], raw.shape, "conv3d").load(model)
    labels = network(((raw - raw.mean()) / raw.std(correction=0))[..., None]).argmax(-1).numpy()
    np.bincount((3 * truth + labels).ravel())
    distances = []
    for label in (1, 2):
        a, b = (inside & ~ndimage.binary_erosion(inside) for inside in (truth == label, labels == label))
        distances.append(
            max(np.percentile(ndimage.distance_transform_edt(~to)[at], 95) for at, to in ((a, b), (b, a)))
        )
    return float(np.mean(distances))


def save_with_torch(state: object, path: Path) -> None:
    with path.with_suffix(".part").open("wb") as file:
        torch.save(state, file)
        file.flush()
        os.fsync(file.fileno())
    path.with_suffix(".part").replace(path)


def command_rows(folder: Path) -> Iterator[Row]:
    models = {architecture: train(folder, architecture) for architecture in MODELS}
    small, out = write_crops(folder / "small", 1), ("-o", folder / "out", "--overwrite")
    for architecture, model in models.items():
        yield (
            f"predict one small file, {architecture}",
            best_ms(run, "predict", model, small, *out, rounds=20),
            best_ms(predict_in_python, architecture, model, small, folder / "theirs", rounds=2),
        )

    scan = write_scan(folder / "scored" / "scan.h5", (64, 192, 192), 1, with_labels=True)
    evaluate = ("evaluate", models["gcn"], scan)
    np.testing.assert_allclose(
        run(*evaluate)["mean_hd95"], evaluate_with_torch(models["gcn"], scan), rtol=0.01
    )
    yield (
        "evaluate 64x192x192 with hd95",
        best_ms(run, *evaluate),
        best_ms(evaluate_with_torch, models["gcn"], scan),
    )
    yield (
        "the same with a report",
        best_ms(run, *evaluate, "--report", folder / "r.html", "--overwrite"),
        None,
    )

    steps = 50
    training = (
        "train",
        folder / "c.toml",
        "-o",
        folder / "run",
        "--overwrite",
        "--set",
        f"train.steps={steps}",
    )
    plain = best_ms(run, *training)
    yield f"train {steps} multigrid steps, with its checkpoint and report", plain, None
    # By the run's own clock, since a profile then goes on to measure the roofs.
    turns = [[1e3 * run(*training, *flags)["seconds"] for flags in ([], ["--profile"])] for _ in range(10)]
    yield "its training alone", min(without for without, _ in turns), None
    yield "the same with --profile", min(profiled for _, profiled in turns), None
    weights = Multigrid(MODELS["multigrid"][1], (8, 8, 8), "conv3d").state_dict()
    state = [{name: array.clone() for name, array in weights.items()} for _ in range(5)]
    yield (
        "one more checkpoint, with its model and a trial step",
        (best_ms(run, *training, "--set", "train.checkpoint_every=1") - plain) / steps,
        best_ms(save_with_torch, state, folder / "checkpoint.pt", rounds=10),
    )

    data = {"task": "regress", "train": "v.h5", "normalize": "none", "normalize_target": False}
    config = write_config(
        folder / "v.toml", data=data, model={"architecture": "gcn", "bias": False}, train={"steps": steps}
    )
    for name, scale in (("ordinary values", 1), ("denormal activations and gradients", 1e-38)):
        with h5py.File(folder / "v.h5", "w") as file:
            file["raw"], file["label"] = (
                np.random.default_rng(0).normal(0, scale, (2, 64, 64, 64)).astype("f4")
            )
        yield (
            f"train {steps} gcn steps on {name}",
            best_ms(run, "train", config, "-o", folder / "run", "--overwrite"),
            None,
        )
