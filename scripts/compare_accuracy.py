#!/usr/bin/env python3
"""Trains each config for several lengths of time, adds the scores to a CSV file, and plots that.

    compare_accuracy.py docs/accuracy.csv heart.toml organs.toml --seconds 30 120 --seeds 0 1 2

A task is named after its config, which should hold only [data]. Rows of other programs can be added to the
file by hand. The plot goes beside it, as SVG. Needs matplotlib.
"""

import argparse
import csv
import itertools
import math
import statistics
import tempfile
import time
import tomllib
from collections import defaultdict
from pathlib import Path

from matplotlib import pyplot, rcParams
from matplotlib.lines import Line2D

from anisogrid_cli import run

COLUMNS = ["task", "program", "budget_s", "seed", "process_s", "steps", "metric", "score"]
METRICS = {"mean_dice": "mean Dice", "mae": "MAE", "mean_relative_l2": "mean relative L2", "skill": "skill"}
PANELS_IN_A_ROW = 4


def measure(config: Path, seconds: int, seed: int, metric: str) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        keys = ["--set", f"train.max_seconds={seconds}", "--set", f"train.seed={seed}"]
        start = time.perf_counter()
        steps = run("train", config, "-o", folder, *keys)["steps"]
        elapsed = time.perf_counter() - start
        # A short run validates on only a part of a large set.
        data = tomllib.loads(config.read_text())["data"]
        scores = run("evaluate", Path(folder) / "model.h5", config.parent / data["validation"])
    return [config.stem, "anisogrid", seconds, seed, f"{elapsed:.1f}", steps, metric, f"{scores[metric]:.4f}"]


def plot(table: Path) -> None:
    scores: dict[tuple[str, str], dict[str, dict[int, list[float]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    with table.open() as file:
        for row in csv.DictReader(file):
            scores[row["task"], row["metric"]][row["program"]][int(row["budget_s"])].append(
                float(row["score"])
            )
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "anisogrid"})
    rows, columns = math.ceil(len(scores) / PANELS_IN_A_ROW), min(len(scores), PANELS_IN_A_ROW)
    figure = pyplot.figure(figsize=(2.8 * columns, 3 * rows), layout="constrained")
    lines: dict[str, Line2D] = {}
    colours: dict[str, str] = {}
    for number, ((task, metric), programs) in enumerate(scores.items(), start=1):
        panel = figure.add_subplot(rows, columns, number)
        for program, by_time in programs.items():
            times = sorted(by_time)
            means = [statistics.mean(by_time[t]) for t in times]
            colour = colours.setdefault(program, f"C{len(colours)}")
            (lines[program],) = panel.semilogx(times, means, "o-", color=colour, label=program)
        ticks = sorted({t for by_time in programs.values() for t in by_time})
        panel.set_xticks(ticks, ticks)
        panel.minorticks_off()
        panel.set(title=task, xlabel="seconds", ylabel=METRICS[metric])
    figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=len(lines), frameon=False)
    figure.savefig(table.with_suffix(".svg"), metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("configs", type=Path, nargs="*")
    parser.add_argument("--seconds", type=int, nargs="+", default=[30])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--metric", choices=METRICS, default="mean_dice")
    options = parser.parse_args()
    with options.table.open("a", newline="", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        if file.tell() == 0:
            writer.writerow(COLUMNS)
        for seconds, config, seed in itertools.product(options.seconds, options.configs, options.seeds):
            writer.writerow(measure(config, seconds, seed, options.metric))
    plot(options.table)


if __name__ == "__main__":
    main()
