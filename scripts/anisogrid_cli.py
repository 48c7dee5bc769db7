"""Runs the anisogrid program from the other scripts."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PROGRAM = os.environ.get("ANISOGRID", str(Path(__file__).parents[1] / "build/anisogrid"))


def run(*words: object, under: Sequence[object] = ()) -> Any:
    """Runs a command, perhaps under a launcher, and returns its JSON result."""
    # An allocator that is tuned for PyTorch is not what users have.
    environment = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
    command = list(map(str, [*under, PROGRAM, *words, "--json"]))
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def model_keys(architecture: str, widths: Sequence[int]) -> dict[str, Any]:
    """The network that torch_forms.py builds for these widths, with nothing left to the planner."""
    channels = list(widths[1:-1])
    keys: dict[str, Any] = {"architecture": architecture, "channels": channels}
    if architecture == "multigrid":
        keys |= {"depth": 2, "stage": "residual", "coarsening": [[2, 2, 2]] * (len(channels) - 1)}
    return keys


def write_config(path: Path, **sections: dict[str, Any]) -> Path:
    lines = []
    for section, keys in sections.items():
        lines += [f"[{section}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    path.write_text("\n".join(lines) + "\n")
    return path
