#!/usr/bin/env python3
"""Times N single-thread MPI ranks beside one single-thread process, in training and in batch prediction.

Both sides do the same work, take turns, and are timed as whole commands. Needs torch, h5py and mpirun.
"""

import argparse
import tempfile
import time
from pathlib import Path

from anisogrid_cli import model_keys, run, write_config
from compare_files import write_crops


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    print(f"| work | one process, s | {options.ranks} ranks, s | gain |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = {"task": "classify", "train": str(write_crops(folder / "set", 400, with_labels=True))}
        model = model_keys("multigrid", [1, 16, 32, 64, 3])
        train = {
            "steps": 250,
            "batch": options.ranks,
            "precision": "fp32",
            "augment": ["shift", "gain", "gamma", "noise"],
        }
        config = write_config(folder / "c.toml", data=data, model=model, train=train)
        works: dict[str, list[object]] = {
            "train": ["train", config, "-o", folder / "run"],
            "predict": ["predict", folder / "run/model.h5", folder / "set", "-o", folder / "out"],
        }
        for work, words in works.items():
            best = [float("inf")] * 2
            for _ in range(options.rounds):
                # One process is kept to one core, since it would read and write beside its computing thread.
                for side, launcher in enumerate(
                    (["taskset", "-c", "0"], ["mpirun", "-n", str(options.ranks)])
                ):
                    start = time.perf_counter()
                    run(*words, "--threads", 1, "--overwrite", under=launcher)
                    best[side] = min(best[side], time.perf_counter() - start)
            print(f"| {work} | {best[0]:.1f} | {best[1]:.1f} | {best[0] / best[1]:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
