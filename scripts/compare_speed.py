#!/usr/bin/env python3
"""Times anisogrid beside the fastest PyTorch form of the same per-axis GCN, in alternating rounds.

With --model multigrid, it times a V-cycle of three levels beside a 3-D U-Net instead.

A step is forward, cross-entropy, backward and Adam on the whole grid. Each figure is the best of the rounds'
medians, for both sides, since a shared machine only ever slows a round down. Needs torch. The form pyg is
tried if torch_geometric is installed.
"""

import argparse
import importlib.util
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy

from anisogrid_cli import model_keys, run, write_config
from torch_forms import Gcn, Shape, UNet, tune_allocator

FORMS = ["pyg", "slices", "conv3d", "slices+compile", "conv3d+compile"]
WIDTHS = {"gcn": [[4, 16, 16, 4], [4, 32, 32, 32, 4]], "multigrid": [[1, 16, 32, 64, 3]]}
MEASURES = ("forward", "step")

Work = Callable[[], object]


def median_ms(work: Work, options: argparse.Namespace) -> float:
    times = []
    for _ in range(1 + options.repeats):
        start = time.perf_counter()
        work()
        if options.device != "cpu":
            torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def as_cuda_graph(work: Work) -> Work:
    """Spares PyTorch the cost of launching kernels, as anisogrid's own graph spares it."""
    warm_up = torch.cuda.Stream()
    warm_up.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(warm_up):
        for _ in range(3):
            work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()

    def replay(captured: Work = work) -> None:  # holding `work` keeps the graph's tensors alive
        graph.replay()

    return replay


def torch_work(widths: list[int], shape: Shape, form: str, options: argparse.Namespace) -> dict[str, Work]:
    on_gpu = options.device != "cpu"
    bf16 = options.precision == "bf16"
    with torch.device(options.device):
        if form == "unet":
            network = UNet(widths[0], widths[-1], bf16)
        else:
            network = Gcn(widths, shape, form.removesuffix("+compile"))
        raw = torch.randn(*shape, widths[0], dtype=torch.bfloat16 if bf16 else torch.float32)
        labels = torch.randint(widths[-1], shape).flatten()
    optimizer = torch.optim.Adam(network.parameters(), fused=True, capturable=on_gpu)
    prepare = torch.compile if form.endswith("+compile") else lambda function: function
    forward = prepare(lambda: network(raw))
    # On a GPU, the loss's own mean runs in a single block.
    loss = prepare(lambda: cross_entropy(network(raw).flatten(0, 2), labels, reduction="none").mean())

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    works = {"forward": torch.no_grad()(lambda: forward()), "step": step}
    return {measure: as_cuda_graph(work) if on_gpu else work for measure, work in works.items()}


def compare(widths: list[int], shape: Shape, options: argparse.Namespace, folder: Path) -> None:
    config = write_config(
        folder / "bench.toml",
        model=model_keys(options.model, widths),
        train={"optimizer": "adam", "precision": options.precision},
    )
    sizes = ["--shape", ",".join(map(str, shape)), "--inputs", widths[0], "--outputs", widths[-1]]
    torch.compiler.reset()
    forms = options.forms if options.model == "gcn" else ["unet"]
    works = {form: torch_work(widths, shape, form, options) for form in forms}
    ours: dict[str, list[float]] = {measure: [] for measure in MEASURES}
    theirs: dict[str, list[tuple[float, str]]] = {measure: [] for measure in MEASURES}
    for _ in range(options.rounds):
        result = run("bench", config, *sizes, "--device", options.device)
        for measure in MEASURES:
            ours[measure].append(result[f"{measure}_ms"])
            theirs[measure] += [(median_ms(work[measure], options), form) for form, work in works.items()]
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
    tune_allocator()
    has_pyg = importlib.util.find_spec("torch_geometric") is not None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--widths", type=numbers, nargs="+", help="inputs, hidden widths and classes")
    parser.add_argument("--model", choices=list(WIDTHS), default="gcn")
    parser.add_argument("--shapes", type=numbers, nargs="+", default=[[100, 215, 40]])
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS if has_pyg else FORMS[1:])
    parser.add_argument(
        "--device", default="cpu", help="cpu, or cuda, where each form is replayed as a graph"
    )
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of a PyTorch form in each round")
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    print(
        f"| shape | widths | precision | pass | anisogrid ms | PyTorch {torch.__version__} ms (form) | gain |"
    )
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for z, y, x in options.shapes:
            for widths in options.widths or WIDTHS[options.model]:
                compare(widths, (z, y, x), options, Path(folder))


if __name__ == "__main__":
    main()
