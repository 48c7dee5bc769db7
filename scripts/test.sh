#!/usr/bin/env bash
# Builds and runs the tests. With --sanitize, in a build of its own under ASan and UBSan; --sanitize-units is the
# quicker part of that. --sanitize-threads runs the unit tests under ThreadSanitizer.
# Any other arguments go to CMake.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

folder=build
targets=all
tests=.
options=(-DANISOGRID_TESTS=ON -DANISOGRID_PYTHON=ON -DPython_EXECUTABLE="$PWD/build/venv/bin/python" "$@")
if [[ ${1:-} == --sanitize* ]]; then
  folder=build-sanitize
  options=(--preset sanitize)
fi
if [[ ${1:-} == --sanitize-units ]]; then
  targets=unit_tests
  tests='cpu|forward|oldest'
fi
if [[ ${1:-} == --sanitize-threads ]]; then
  folder=build-threads
  options=(--preset threads)
  targets=anisogrid_tests
  tests=cpu
fi
need_packages doctest-dev libboost-context-dev python3-h5py python3-pytest python3-pytest-xdist python3-nibabel python3-tifffile \
  python3-netcdf4 python3-pil python3-scipy python3-xarray python3-pydicom python3-mrcfile netcdf-bin
[[ $folder != build ]] || need_test_python
build $folder $targets "${options[@]}"
ctest --test-dir $folder --output-on-failure --parallel 2 --tests-regex "$tests"
