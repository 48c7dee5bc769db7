#!/usr/bin/env python3
"""Fails if an include points up: at a folder that comes later than the including file's own.

The order of the folders under src/ is that of their add_folder lines in src/CMakeLists.txt.
It also fails if code includes from a file format's folder, where it should use the storage interface.
"""

import re
import sys
from pathlib import Path

KERNEL_FOLDERS = ["api", "threads", "math", "cpu", "cuda"]
SUFFIXES = {".h", ".cpp", ".cuh", ".cu"}
# The table of formats, and the model and checkpoint files, which are always HDF5. Python's extension
# says where the wheel has HDF5's plugins.
FORMAT_USERS = ("src/data/formats.cpp", "src/model/", "src/train/checkpoint.", "src/python/commands.cpp")


def reaches_into_format(file: Path, included: Path) -> bool:
    is_of_format = included.parent.parent == Path("src/storage")
    return is_of_format and included.parent not in file.parents and not str(file).startswith(FORMAT_USERS)


def wrong_includes(root: Path) -> list[str]:
    listed = re.findall(r"^add_folder\(([\w/]+)", (root / "src/CMakeLists.txt").read_text(), re.MULTILINE)
    # Python's extension and the MPI module are loaded at run time, so nothing may include them.
    order = [Path("kernels", name) for name in KERNEL_FOLDERS] + [
        Path("src", name) for name in [*listed, "python", "mpi"]
    ]

    def rank(file: Path) -> int:
        """The place of the innermost listed folder that holds the file."""
        for folder in file.parents:
            if folder in order:
                return order.index(folder)
        sys.exit(f"{file} is in no folder that src/CMakeLists.txt or this script lists")

    faults = []
    for path in sorted([*root.glob("kernels/**/*"), *root.glob("src/**/*")]):
        if path.suffix not in SUFFIXES:
            continue
        file = path.relative_to(root)
        for name in re.findall(r'^#include "([^"]+)"', path.read_text(), re.MULTILINE):
            for included in (Path(name), "src" / Path(name)):
                if (root / included).is_file() and rank(included) > rank(file):
                    faults.append(f"{file} includes {included}, which points up")
                elif reaches_into_format(file, included):
                    faults.append(f"{file} includes {included}, which belongs to one file format")
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(wrong_includes(Path(__file__).resolve().parent.parent)) or None)
