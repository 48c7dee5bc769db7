#!/usr/bin/env python3
"""Times a training step of the per-axis GCN made of anisogrid.torch.GridConv, beside PyTorch's fastest form.

The step is a plain PyTorch loop's: forward, cross_entropy, backward and Adam. Each side has a process of its
own. GridConv's has the default allocator, as users do, and the other has one that is tuned for PyTorch. They
take turns, and each figure is the best of the rounds' medians. Needs torch and the package anisogrid.
"""

import argparse
import functools
import importlib.util
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise

import torch
from torch import nn

from compare_speed import FORMS, Work, median_ms, numbers, torch_work
from torch_forms import TUNED_ALLOCATOR, Shape

CASES = [
    ("100,215,40", "4,32,32,32,4"),
    ("64,64,64", "3,13,21,5"),
    ("64,64,64", "5,24,49,7"),
    ("32,32,32", "4,32,32,32,4"),
    ("16,16,16", "4,32,32,32,4"),
    ("8,8,8", "4,32,32,32,4"),
]


def layer_step(widths: list[int], shape: Shape, options: argparse.Namespace) -> Work:
    from anisogrid.torch import GridConv  # only one of the processes needs it

    hidden = [GridConv(inputs, outputs, activation="relu") for inputs, outputs in pairwise(widths[:-1])]
    network = nn.Sequential(*hidden, GridConv(widths[-2], widths[-1])).to(options.device)
    raw = torch.randn(1, widths[0], *shape, device=options.device)
    labels = torch.randint(widths[-1], (1, *shape), device=options.device)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast(raw.device.type, torch.bfloat16, enabled=options.precision == "bf16"):
            loss = nn.functional.cross_entropy(network(raw), labels)
        loss.backward()
        optimizer.step()

    return step


@functools.cache
def steps_of_process() -> dict[str, Work]:
    return {}


def time_form(form: str, widths: list[int], shape: Shape, options: argparse.Namespace) -> float:
    steps = steps_of_process()
    if form not in steps:
        is_ours = form == "GridConv"
        steps[form] = (
            layer_step(widths, shape, options)
            if is_ours
            else torch_work(widths, shape, form, options)["step"]
        )
    return median_ms(steps[form], options)


def start_case() -> None:
    steps_of_process().clear()
    torch.compiler.reset()


def start_process() -> ProcessPoolExecutor:
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    process.submit(start_case).result()
    return process


def main() -> None:
    has_pyg = importlib.util.find_spec("torch_geometric") is not None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--case", nargs=2, action="append", metavar=("SHAPE", "WIDTHS"), help="as 8,8,8 4,32,4"
    )
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS if has_pyg else FORMS[1:])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--repeats", type=int, default=3, help="timed steps in each round, for a million voxels"
    )
    options = parser.parse_args()
    ours = start_process()
    os.environ["GLIBC_TUNABLES"] = TUNED_ALLOCATOR
    theirs = start_process()
    print(f"| shape | widths | precision | GridConv ms | PyTorch {torch.__version__} ms (form) | gain |")
    print("|---" * 6 + "|")
    for shape, widths in options.case or CASES:
        z, y, x = numbers(shape)
        repeats = options.repeats * min(max(2**20 // (z * y * x), 1), 20)
        case = numbers(widths), (z, y, x), argparse.Namespace(**vars(options) | {"repeats": repeats})
        our_times, their_times = [], []
        for _ in range(options.rounds):
            our_times.append(ours.submit(time_form, "GridConv", *case).result())
            their_times += [(theirs.submit(time_form, form, *case).result(), form) for form in options.forms]
        our_ms, (their_ms, form) = min(our_times), min(their_times)
        print(
            f"| {z}x{y}x{x} | {widths} | {options.precision} | {our_ms:.3g} | {their_ms:.4g} ({form}) "
            f"| {their_ms / our_ms:.1f}x |",
            flush=True,
        )
        for process in (ours, theirs):
            process.submit(start_case).result()


if __name__ == "__main__":
    main()
