"""Runs the anisogrid program from the other scripts."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

PROGRAM = os.environ.get("ANISOGRID", str(Path(__file__).parents[1] / "build/anisogrid"))


def run(*words: object) -> Any:
    """Runs a command, and returns its JSON result."""
    done = subprocess.run([PROGRAM, *map(str, words), "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def write_config(path: Path, **sections: dict[str, Any]) -> Path:
    lines = []
    for section, keys in sections.items():
        lines += [f"[{section}]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items())]
    path.write_text("\n".join(lines) + "\n")
    return path
