#!/usr/bin/env python3
"""Times anisogrid beside the fastest PyTorch form of the same per-axis GCN, in alternating rounds.

A step is forward, cross-entropy, backward and Adam on the whole grid. Each figure is the best of the rounds'
medians, for both sides, since a shared machine only ever slows a round down. Needs torch. The form pyg is
tried if torch_geometric is installed.
"""

import argparse
import importlib.util
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from anisogrid_cli import run, write_config
from torch_forms import AxisGcn, Shape

# PyTorch maps large buffers afresh in every step. Huge pages and a heap that never shrinks spare it that.
MALLOC_SETTINGS = f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 36}"
FORMS = ["pyg", "slices", "conv3d", "slices+compile", "conv3d+compile"]
MEASURES = ("forward", "step")

Work = Callable[[], object]


def median_ms(work: Work, repeats: int) -> float:
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        work()
        if torch.get_default_device().type == "cuda":
            torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def torch_work(widths: list[int], shape: Shape, form: str, dtype: torch.dtype) -> dict[str, Work]:
    network = AxisGcn(widths, shape, form.removesuffix("+compile"))
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    raw, labels = torch.randn(*shape, widths[0]).to(dtype), torch.randint(widths[-1], shape)
    prepare = torch.compile if form.endswith("+compile") else lambda function: function
    forward = prepare(lambda: network(raw))
    loss = prepare(lambda: torch.nn.functional.cross_entropy(network(raw).flatten(0, 2), labels.flatten()))

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return {"forward": torch.no_grad()(lambda: forward()), "step": step}


def compare(widths: list[int], shape: Shape, options: argparse.Namespace, folder: Path) -> None:
    config = write_config(
        folder / "bench.toml",
        model={"architecture": "gcn", "channels": widths[1:-1]},
        train={"optimizer": "adam", "precision": options.precision},
    )
    sizes = ["--shape", ",".join(map(str, shape)), "--inputs", widths[0], "--outputs", widths[-1]]
    dtype = torch.bfloat16 if options.precision == "bf16" else torch.float32
    torch.compiler.reset()
    works = {form: torch_work(widths, shape, form, dtype) for form in options.forms}
    ours: dict[str, list[float]] = {measure: [] for measure in MEASURES}
    theirs: dict[str, list[tuple[float, str]]] = {measure: [] for measure in MEASURES}
    for _ in range(options.rounds):
        result = run("bench", config, *sizes, "--device", options.device)
        for measure in MEASURES:
            ours[measure].append(result[f"{measure}_ms"])
            theirs[measure] += [
                (median_ms(work[measure], options.repeats), form) for form, work in works.items()
            ]
    for measure in MEASURES:
        our_ms, (their_ms, form) = min(ours[measure]), min(theirs[measure])
        print(
            f"| {'x'.join(map(str, shape))} | {','.join(map(str, widths))} | {options.precision} | {measure} "
            f"| {our_ms:.3g} | {their_ms:.4g} ({form}) | {their_ms / our_ms:.1f}x |",
            flush=True,
        )


def numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def main() -> None:
    if "GLIBC_TUNABLES" not in os.environ:
        os.execve(
            sys.executable, [sys.executable, *sys.argv], os.environ | {"GLIBC_TUNABLES": MALLOC_SETTINGS}
        )
    has_pyg = importlib.util.find_spec("torch_geometric") is not None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=numbers, nargs="+", default=[[4, 16, 16, 4], [4, 32, 32, 32, 4]])
    parser.add_argument("--shapes", type=numbers, nargs="+", default=[[100, 215, 40]])
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS if has_pyg else FORMS[1:])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of a PyTorch form in each round")
    options = parser.parse_args()
    torch.set_default_device(options.device)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    print(
        f"| shape | widths | precision | pass | anisogrid ms | PyTorch {torch.__version__} ms (form) | gain |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for z, y, x in options.shapes:
            for widths in options.widths:
                compare(widths, (z, y, x), options, Path(folder))


if __name__ == "__main__":
    main()
