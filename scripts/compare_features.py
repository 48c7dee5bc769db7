#!/usr/bin/env python3
"""Times a training step with every feature, beside the fastest PyTorch form of it and the machine's roofs.

Each side has the best of its rounds' medians; with augmentation, which only some steps have, of their means.
The roof's time takes each kernel's FLOPs or bytes at the measured peak, whichever is slower.
Rows come worst first, and `--output docs/features.md` puts them in the manual.
A second table times whole commands.

Needs torch, h5py and scipy. The first run spends a quarter of an hour on torch.compile.
"""

import argparse
import multiprocessing
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from anisogrid_cli import PROGRAM, model_keys, run, write_config
from feature_cases import Case, cases
from feature_commands import command_rows
from torch_forms import Gcn, Multigrid, Options, tune_allocator
from torch_training import CLASS_LOSSES, augmented, loss_of

FORMS = ["slices", "conv3d", "slices+compile", "conv3d+compile"]
MOST_PEER_VOXELS = 2048**2  # PyTorch's step takes over 20 GB at 320^3
AUGMENTED_STEPS = 12


@dataclass
class Result:
    case: Case
    kernels: list[dict[str, Any]] = field(default_factory=list)
    ms: float = float("inf")
    least_ms: float = float("inf")
    roofs: tuple[float, float] = (0, 0)  # FLOPs and bytes in a millisecond
    peer: tuple[float, str] = (float("inf"), "")

    @property
    def gain(self) -> float:
        return self.peer[0] / self.ms

    @property
    def flops(self) -> float:
        return sum(row["flops"] for row in self.kernels)


def torch_step(case: Case, form: str) -> Callable[[], None]:
    widths, eager_form = list(case.widths), form.removesuffix("+compile")
    mask = (torch.rand(*case.shape, 1) < 0.8).float() if case.masked else None
    if case.architecture == "gcn":
        network = Gcn(widths, case.shape, eager_form, Options(**case.model), mask)
    else:
        network = Multigrid(widths, case.shape, eager_form)
    raw = torch.randn(
        *case.shape, widths[0], dtype=torch.bfloat16 if case.precision == "bf16" else torch.float32
    )
    target = (
        torch.randint(widths[-1], case.shape)
        if case.loss in CLASS_LOSSES
        else torch.rand(*case.shape, widths[-1])
    )
    if mask is not None:
        target[mask[..., 0] == 0] = -100
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    prepare = torch.compile if form.endswith("+compile") else lambda function: function
    loss = prepare(lambda raw, target: loss_of(case.loss, network(raw), target))

    def step() -> None:
        optimizer.zero_grad()
        loss(*augmented(raw, target, case.augment)).backward()
        optimizer.step()

    step()
    return step


def torch_ms(step: Callable[[], None], case: Case) -> float:
    random.seed(0)
    times: list[float] = []
    while len(times) < (AUGMENTED_STEPS if case.augment else 1) or sum(times) < 400:
        start = time.perf_counter()
        step()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.mean(times) if case.augment else statistics.median(times)


def time_ours(result: Result, folder: Path) -> Result:
    case = result.case
    config = write_config(
        folder / "c.toml",
        data={"task": "classify" if case.loss in (*CLASS_LOSSES, "bce") else "regress"},
        model=model_keys(case.architecture, case.widths) | case.model,
        train={"optimizer": "adam", "loss": case.loss, "augment": case.augment, "precision": case.precision},
    )
    sizes = [
        "--shape",
        ",".join(map(str, case.shape)),
        "--inputs",
        case.widths[0],
        "--outputs",
        case.widths[-1],
    ]
    flags = ["--device", "cpu", "--roofs", "--seconds", 0.5 if case.augment else 0.2]
    flags += ["--masked"] * case.masked + ["--simd", case.simd] * bool(case.simd)
    flags += ["--threads", case.threads] * bool(case.threads)
    timing = run("bench", config, *sizes, *flags)
    result.kernels = result.kernels or run("explain", config, *sizes)["kernels"]
    result.ms = min(result.ms, timing["step_mean_ms" if case.augment else "step_ms"])
    result.least_ms = min(result.least_ms, timing["step_mean_ms" if case.augment else "step_least_ms"])
    result.roofs = highest([result.roofs, (timing["roof_gflops"] * 1e6, timing["roof_gb_per_second"] * 1e6)])
    return result


def highest(roofs: list[tuple[float, float]]) -> tuple[float, float]:
    return max(flops for flops, _ in roofs), max(moved for _, moved in roofs)


def measure(case: Case, forms: list[str], rounds: int) -> Result:
    torch.set_num_threads(case.threads or torch.get_num_threads())
    torch.compiler.reset()
    fits = case.shape[0] * case.shape[1] * case.shape[2] <= MOST_PEER_VOXELS
    steps = {form: torch_step(case, form) for form in forms if fits}
    result = Result(case)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            time_ours(result, Path(folder))
            times = {form: torch_ms(step, case) for form, step in steps.items()}
            result.peer = min([result.peer, *((ms, form) for form, ms in times.items())])
            steps = {form: step for form, step in steps.items() if times[form] < 1.5 * result.peer[0]}
    return result


def measure_apart(case: Case, forms: list[str], rounds: int) -> Result:
    """PyTorch fixes its instruction set and threads when it starts."""
    before = dict(os.environ)
    if case.simd:
        os.environ.update(
            ATEN_CPU_CAPABILITY=case.simd,
            ONEDNN_MAX_CPU_ISA=case.simd.upper(),
            MKL_ENABLE_INSTRUCTIONS=case.simd.upper(),
        )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = pool.submit(measure, case, forms, rounds).result()
    os.environ.clear()
    os.environ.update(before)
    return result


def row_of(result: Result, results: list[Result]) -> str:
    case, (peer_ms, form) = result.case, result.peer
    alike = [
        other.roofs for other in results if (other.case.simd, other.case.threads) == (case.simd, case.threads)
    ]
    flops, moved = highest(alike)
    flops *= 2 if case.precision == "bf16" else 1
    roof_ms = sum(max(row["flops"] / flops, row["bytes"] / moved) for row in result.kernels)
    base, excess = results[0], ""
    if base.case.group == "base" and case.group in ("option", "loss", "augment"):
        excess = f"{result.least_ms / base.least_ms / max(result.flops / base.flops, 1) - 1:+.0%}"
    cells = [
        f"{case.group}: {case.name}",
        figure(result.ms),
        f"{figure(peer_ms)} ({form})" if form else "",
        f"{result.gain:.1f}x" if form else "",
        f"{roof_ms / result.least_ms:.0%}",
        f"{result.flops / flops / result.least_ms:.0%}",
        excess,
    ]
    return f"| {' | '.join(cells)} |"


def figure(ms: float) -> str:
    return f"{ms:.3g}" if ms < 100 else f"{ms:.0f}"


def page_of(rows: list[str], gains: list[float], seed: int, ours: str, peer: str) -> str:
    lines = [
        "# A training step with each feature",
        "",
        f"Written by `scripts/compare_features.py --seed {seed}`, with {ours} and {peer}.",
        "[performance.md](performance.md#every-feature) explains the rows and columns.",
        "",
    ]
    if gains:
        lines += [
            f"The geometric mean of the {len(gains)} gains is {statistics.geometric_mean(gains):.1f}x.",
            "",
        ]
    lines += ["| step | ms | PyTorch ms (form) | gain | of roof | of FMA roof | excess |", "|---" * 7 + "|"]
    return "\n".join([*lines, *rows, ""])


def compare_steps(options: argparse.Namespace, folder: Path) -> None:
    results: list[Result] = []
    for case in cases(options.seed, options.random_cases):
        if re.search(options.only, f"{case.group}: {case.name}"):
            results.append(
                (measure_apart if case.simd or case.threads else measure)(case, options.forms, options.rounds)
            )
            print(row_of(results[-1], results), file=sys.stderr, flush=True)
    # A slow minute can cover all rounds of a case. The columns that have no peer get two more looks.
    for result in results * 2:
        again = time_ours(Result(result.case, result.kernels), folder)
        result.least_ms = min(result.least_ms, again.least_ms)
        result.roofs = highest([result.roofs, again.roofs])
    worst_first = sorted(results, key=lambda result: result.gain)
    page = page_of(
        [row_of(result, results) for result in worst_first],
        [result.gain for result in results if result.peer[1]],
        options.seed,
        ours=subprocess.check_output([PROGRAM, "--version"], text=True).splitlines()[0],
        peer="PyTorch " + ".".join(torch.__version__.split(".")[:2]),
    )
    print(page)
    if options.output:
        options.output.write_text(page)
    if results:
        flops, moved = highest([result.roofs for result in results])
        print(f"Roofs: {flops / 1e6:.0f} GFLOP/s and {moved / 1e6:.0f} GB/s.\n")


def compare_commands(folder: Path) -> None:
    print("| command | ms | PyTorch ms | gain |\n" + "|---" * 4 + "|")
    for name, ours, theirs in command_rows(folder):
        beside = f"{figure(theirs)} | {theirs / ours:.1f}x" if theirs else " | "
        print(f"| {name} | {figure(ours)} | {beside} |", flush=True)


def main() -> None:
    tune_allocator()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="a pattern in the names of the steps to time, or 'commands'"
    )
    parser.add_argument("--forms", nargs="*", choices=FORMS, default=FORMS, help="none times anisogrid alone")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--random-cases", type=int, default=3)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--output", type=Path, help="also write the table of steps to this Markdown file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compare_steps(options, Path(folder))
        if re.search(options.only, "commands"):
            compare_commands(Path(folder))


if __name__ == "__main__":
    main()
