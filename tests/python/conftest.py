import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from cli.conftest import desk  # noqa: F401
