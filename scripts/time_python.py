#!/usr/bin/env python3
"""Times Model.predict on arrays, beside the same model's kernels alone, as `anisogrid bench` times them."""

import argparse
import json
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import anisogrid


def median_ms(model: anisogrid.Model, raw: np.ndarray, threads: int, seconds: float) -> float:
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        model.predict(raw, threads=threads, overrides={"predict.clean_up": "none"})
        times.append(time.perf_counter() - start)
    # The first call plans.
    return 1000 * statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the folder of a training run")
    parser.add_argument("shapes", nargs="+", metavar="Z,Y,X")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    options = parser.parse_args()
    # Random values are unlike any training data.
    warnings.simplefilter("ignore", anisogrid.DataWarning)
    model = anisogrid.load(options.run / "model.h5")
    bench = [sys.executable, "-m", "anisogrid", "bench", str(options.run / "config.toml"), "--json"]
    bench += [f"--inputs={model.in_channels}", f"--outputs={model.out_channels}"]
    bench += [f"--threads={options.threads}", f"--seconds={options.seconds}"]
    print(model, "| shape | kernels, ms | predict, ms | ratio |", "|---|---|---|---|", sep="\n")
    for shape in options.shapes:
        kernels = json.loads(subprocess.check_output([*bench, f"--shape={shape}"]))["forward_ms"]
        extent = [int(length) for length in shape.split(",")]
        raw = np.random.default_rng(0).standard_normal((model.in_channels, *extent), dtype=np.float32)
        whole = median_ms(model, raw, options.threads, options.seconds)
        print(f"| {shape.replace(',', 'x')} | {kernels:.3g} | {whole:.3g} | {whole / kernels:.2f} |")


if __name__ == "__main__":
    main()
