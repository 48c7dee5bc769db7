#!/usr/bin/env python3
"""Times two copies of a command that share all cores, beside one copy alone.

Each is timed as a whole command, with its default threads. Needs h5py.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np

from anisogrid_cli import model_keys, run, write_config

# The side of a volume, the number of volumes, and the training steps.
GRIDS = ((12, 600, 800), (24, 200, 200), (128, 2, 30))


def write_balls(folder: Path, side: int, count: int) -> Path:
    folder.mkdir()
    random = np.random.default_rng(0)
    places = np.moveaxis(np.indices((side,) * 3), 0, -1) / side
    for i in range(count):
        label = np.linalg.norm(places - random.uniform(0.4, 0.6, 3), axis=-1) < 0.3
        with h5py.File(folder / f"{i}.h5", "w") as file:
            file["raw"] = random.normal(label, 0.2).astype("f4")
            file["label"] = label.astype("u1")
    return folder


def seconds_for(commands: list[list[object]]) -> float:
    """Until the last of them has ended."""
    start = time.perf_counter()
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(lambda words: run(*words, "--device", "cpu", "--overwrite"), commands))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    print("| work | volumes | alone, s | two at once, s | ratio |\n" + "|---" * 5 + "|")
    for side, count, steps in GRIDS:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            files = write_balls(folder / "set", side, count)
            data = {"task": "classify", "train": str(files)}
            network = model_keys("multigrid", [1, 16, 32, 64, 3])
            train = {
                "steps": steps,
                "batch": 1,
                "precision": "fp32",
                "augment": ["shift", "gain", "gamma", "noise"],
            }
            config = write_config(folder / "c.toml", data=data, model=network, train=train)
            model = folder / "run0/model.h5"
            works: dict[str, list[list[object]]] = {
                "train": [["train", config, "-o", folder / f"run{i}"] for i in range(2)],
                "predict": [["predict", model, files, "-o", folder / f"out{i}"] for i in range(2)],
                "evaluate": [["evaluate", model, files] for _ in range(2)],
            }
            for work, commands in works.items():
                times = [(seconds_for(commands[:1]), seconds_for(commands)) for _ in range(rounds)]
                alone, both = np.median(times, axis=0)
                print(
                    f"| {work} | {count} of {side}³ | {alone:.2f} | {both:.2f} | {both / alone:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
