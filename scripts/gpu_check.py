#!/usr/bin/env python3
"""Checks and times anisogrid on a GPU, from the bundle that gpu_bundle.sh packs, and prints one table.

With --device cpu it rehearses the same steps. Steps have time limits, so the table always comes.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAM = HERE / "anisogrid"
HEADLINE_WIDTHS = "4,32,32,32,4"

Row = tuple[str, str, str]


class Checks:
    def __init__(self, device: str, seconds: float, folder: Path) -> None:
        self.device = device
        self.folder = folder
        self.deadline = time.monotonic() + seconds
        self.precisions = ["fp32"] if device == "cpu" else ["fp32", "bf16"]

    def step(self, name: str, seconds: float, words: list[object], describe: Callable[[str], str]) -> Row:
        """Runs one command, for at most `seconds`. `describe` turns its output into the table's detail."""
        print(f"running: {name}", file=sys.stderr, flush=True)
        process = subprocess.Popen(
            list(map(str, words)),
            cwd=self.folder,
            env=os.environ | {"ANISOGRID": str(PROGRAM)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        try:
            out, err = process.communicate(timeout=max(0, min(seconds, self.deadline - time.monotonic())))
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return name, "TIMED OUT", ""
        if "Device not supported" in out + err:
            return name, "skipped", "the tool does not support this device"
        if process.returncode != 0:
            print(out, err, file=sys.stderr)
            return name, "FAILED", (err or out or "?").strip().splitlines()[-1][:100]
        return name, "ok", describe(out)

    def selftest(self, rounds: int) -> list[object]:
        return [PROGRAM, "selftest", "--device", self.device, "--rounds", rounds]

    def correctness(self) -> Iterator[Row]:
        yield self.step("case table", 40, self.selftest(5), lambda out: "; ".join(out.splitlines()))
        unit_tests: list[object] = [HERE / "anisogrid_tests", f"--device={self.device}"]
        yield self.step("unit tests", 30, unit_tests, lambda out: out.splitlines()[-3].replace("|", ","))
        for tool in ("memcheck", "racecheck", "synccheck"):
            name = f"compute-sanitizer {tool}"
            sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
            if self.device == "cpu" or not sanitizer:
                yield name, "skipped", "needs a GPU and compute-sanitizer"
                continue
            # The slower tools get the few cases that reach every kernel.
            cases = self.selftest(1) if tool == "memcheck" else [*unit_tests, "--test-case=*each kernel*"]
            words = [sanitizer, "--tool", tool, "--error-exitcode", 1, *cases]
            yield self.step(name, 50, words, lambda out: out.splitlines()[-1].strip("= "))

    def training(self) -> Iterator[Row]:
        def describe(out: str) -> str:
            run = json.loads(out)
            return (
                f"Dice {run['validation']['mean_dice']:.4f}, {run['voxels_per_second'] / 1e6:.0f} Mvoxels/s"
            )

        yield self.step("generate", 20, [PROGRAM, "generate", "-o", "rock"], lambda out: "")
        for precision in self.precisions:
            settings = [
                "data.train=rock/train",
                "data.validation=rock/validation",
                f"train.precision={precision}",
            ]
            words: list[object] = [PROGRAM, "train", HERE / "configs/rock_anisotropic.toml", "-o", precision]
            words += ["--device", self.device, "--json", *(f"--set={setting}" for setting in settings)]
            yield self.step(f"training, {precision}", 40, words, describe)

    def speed(self) -> Iterator[Row]:
        def describe(out: str) -> str:
            cells = [line.strip("| ").split(" | ")[-4:] for line in out.splitlines()[2:]]
            return "; ".join(
                f"{name} {ours} ms, PyTorch {theirs}: {gain}" for name, ours, theirs, gain in cells
            )

        # Compiling is most of PyTorch's time here, so only the headline shape tries the compiled forms.
        eager = ["--forms", "slices", "conv3d"]
        runs = [
            ("100,215,40", "gcn", [*eager, "slices+compile", "conv3d+compile"]),
            ("35,50,35", "gcn", eager),
            ("48,48,48", "multigrid", []),
        ]
        if self.device != "cpu":
            runs.append(("256,256,256", "gcn", eager))
        # The quick ones go first, and leave what they do not use to the rest.
        pending = list(product(reversed(runs), self.precisions))
        for done, ((shape, model, forms), precision) in enumerate(pending):
            words: list[object] = [sys.executable, HERE / "compare_speed.py", "--device", self.device, *forms]
            words += ["--model", model, "--shapes", shape, "--precision", precision, "--rounds", 1]
            words += ["--widths", HEADLINE_WIDTHS] if model == "gcn" else []
            share = (self.deadline - time.monotonic()) / (len(pending) - done)
            yield self.step(f"{model}, {shape}, {precision}", share, words, describe)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--seconds", type=float, default=470, help="the limit for everything")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(options.device, options.seconds, Path(folder))
        rows = [*checks.correctness(), *checks.training(), *checks.speed()]
    for name, status, detail in [("check", "status", "detail"), *rows]:
        print(f"{name:30}{status:11}{detail}")
    sys.exit(any(status not in ("ok", "skipped") for _, status, _ in rows))


if __name__ == "__main__":
    main()
