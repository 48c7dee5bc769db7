#!/usr/bin/env bash
# Tests anisogrid.torch on the oldest and the newest PyTorch, with the one build that scripts/test.sh leaves.
#
# Any arguments name interpreters to use instead: Python 3.11, with torch, torch_geometric, h5py and pytest.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

if [[ $# -eq 0 ]]; then
  # torch.compile needs Python's headers, and in 2.4 setuptools too.
  need_packages python3-dev
  need_python build/torch-oldest torch==2.4.0 torch_geometric h5py pytest setuptools
  need_python build/torch-newest torch torch_geometric h5py pytest
  set -- build/torch-oldest/bin/python build/torch-newest/bin/python
fi
for python; do
  PYTHONPATH=$PWD/build/python${PYTHONPATH:+:$PYTHONPATH} "$python" -m pytest -q -p no:cacheprovider tests/pytorch
done
