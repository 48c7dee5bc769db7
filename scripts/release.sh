#!/usr/bin/env bash
# The checks that are too slow for every commit. Run it on an otherwise idle machine.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

.ci/run
# Every GPU architecture, without warnings or register spills.
build build-release anisogrid -DANISOGRID_WERROR=ON
scripts/quickstart.sh
build/anisogrid selftest --rounds 60 --seed "$RANDOM"

# PYTHON may name an interpreter that already has these packages.
if [[ -z ${PYTHON:-} ]]; then
  need_packages python3-dev
  need_python build/peers torch torch_geometric h5py
  PYTHON=build/peers/bin/python
fi
"$PYTHON" scripts/check_parity.py
"$PYTHON" scripts/compare_speed.py
