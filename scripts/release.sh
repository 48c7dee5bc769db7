#!/usr/bin/env bash
# The checks that are too slow for every commit. Run it on an otherwise idle machine. It needs root or
# sudo, and micromamba. The checks of installing take the last commit, not the working tree.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

.ci/run
scripts/test.sh --sanitize
scripts/test.sh --sanitize-threads
# Every GPU architecture, without warnings or register spills.
build build-release anisogrid -DANISOGRID_WERROR=ON
scripts/quickstart.sh
build/anisogrid selftest --rounds 60 --seed "$RANDOM"
ANISOGRID_KILLS=50 /usr/bin/python3 -B -m pytest -q -p no:cacheprovider tests/cli/test_resume.py
ANISOGRID_ROUNDS=6 build/venv/bin/python -B -m pytest -q -p no:cacheprovider tests/python/test_export.py

# The packages to publish, in build/packages, with every GPU architecture.
scripts/check_packages.sh build-release
scripts/in_bare_debian.sh tests/install/bare_packages.sh
# The README's two commands. A root for each, so that neither installs a package that the other forgot.
scripts/in_bare_debian.sh scripts/quickstart.sh
scripts/in_bare_debian.sh scripts/test.sh
scripts/in_bare_debian.sh scripts/check_arm64.sh
scripts/check_conda.sh
scripts/check_wheel.sh
scripts/check_torch.sh

# PYTHON may name an interpreter that already has these packages.
if [[ -z ${PYTHON:-} ]]; then
  need_packages python3-dev
  need_python build/peers imagecodecs tifffile torch torch_geometric h5py nibabel scipy SimpleITK mrcfile zarr
  PYTHON=build/peers/bin/python
fi
"$PYTHON" scripts/check_parity.py
"$PYTHON" scripts/compare_speed.py
PYTHONPATH=build/python "$PYTHON" scripts/compare_layer.py
"$PYTHON" scripts/compare_features.py
"$PYTHON" scripts/compare_files.py
PYTHONPATH=build/python "$PYTHON" scripts/compare_formats.py
"$PYTHON" scripts/compare_ranks.py
"$PYTHON" scripts/compare_tiff.py
"$PYTHON" scripts/measure_objects.py

need_python build/ome ome-zarr h5py
build/ome/bin/python scripts/check_zarr.py
