"""The ``anisogrid`` command. It is outside the package, since importing NumPy would slow its start."""

import os
import signal
import sys


def main() -> None:
    """Replaces this process by the program that came with the package."""
    top = os.path.join(os.path.dirname(__file__), "anisogrid")
    # The wheel's own plugins come first, since any others are linked to another copy of HDF5.
    plugins = [os.path.join(top, "lib", "anisogrid", "plugins"), os.environ.get("HDF5_PLUGIN_PATH")]
    os.environ["HDF5_PLUGIN_PATH"] = os.pathsep.join(filter(None, plugins))
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(top, "bin", "anisogrid"), ["anisogrid", *sys.argv[1:]])
