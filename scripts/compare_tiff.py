#!/usr/bin/env python3
"""Checks every codec that tifffile and libtiff share, and times reading a large stack beside tifffile.

Both sides find the stack's least, greatest and mean value, from a file in the page cache. anisogrid is timed
as a whole command, and tifffile without its import. Needs tifffile and imagecodecs.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from anisogrid_cli import run

CODECS: list[tuple[str, dict[str, Any]]] = [
    *[
        (dtype, {"compression": codec, "predictor": predictor, "byteorder": order})
        for codec in ("lzw", "zlib", "zstd", "lzma")
        for dtype, predictor, order in (
            ("u2", True, ">"),
            ("f4", True, "<"),
            ("f2", True, "<"),
            ("i4", False, ">"),
        )
    ],
    ("f8", {"compression": "zlib", "predictor": True}),
    ("u1", {"compression": "packbits"}),
    ("f4", {"compression": "lerc"}),
    ("u1", {"compression": "jpeg"}),
    ("u1", {"compression": "jpeg", "photometric": "rgb"}),
    ("u1", {"compression": "webp", "photometric": "rgb"}),
    ("u2", {"bitspersample": 12}),
]


def by_tifffile(path: Path) -> list[float]:
    values = tifffile.imread(path, maxworkers=len(os.sched_getaffinity(0)))
    return [float(values.min()), float(values.max()), float(values.mean(dtype="f8"))]


def by_anisogrid(path: Path) -> list[float]:
    found = run("inspect", path)
    return [found["min"], found["max"], found["mean"]]


def check_codecs(path: Path) -> None:
    random = np.random.default_rng(0)
    for dtype, options in CODECS:
        values = (random.random((5, 70, 90, 3) if "photometric" in options else (5, 70, 90)) * 250).astype(
            dtype
        )
        for layout in ({"rowsperstrip": 16}, {"tile": (32, 48)}):
            tifffile.imwrite(path, values, **options, **layout)
            if not np.allclose(by_anisogrid(path), by_tifffile(path), rtol=1e-9, atol=0):
                raise SystemExit(f"{dtype} with {options | layout} is read differently")


def seconds_for(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=100, help="of 1024x1024 uint16")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stack.tif")
        check_codecs(path)
        page = np.random.default_rng(0).poisson(400, (1024, 1024)).astype("u2")
        stack = np.broadcast_to(page, (options.slices, *page.shape))
        print("| compression | anisogrid, s | tifffile, s |\n" + "|---" * 3 + "|")
        for codec in (None, "lzw", "zlib"):
            tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "ZYX"}, compression=codec)
            times = [
                [seconds_for(read, path) for read in (by_anisogrid, by_tifffile)]
                for _ in range(options.rounds)
            ]
            print("| {} | {:.2f} | {:.2f} |".format(codec or "none", *np.min(times, axis=0)))


if __name__ == "__main__":
    main()
