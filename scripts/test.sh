#!/usr/bin/env bash
# Builds and runs the tests. With --sanitize, in a build of its own under ASan and UBSan. Any other
# arguments go to CMake.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

folder=build
options=(-DANISOGRID_TESTS=ON)
if [[ ${1:-} == --sanitize ]]; then
  folder=build-sanitize
  options=(--preset sanitize)
else
  options+=("$@")
fi
need_packages doctest-dev libboost-context-dev python3-h5py python3-pytest python3-pytest-xdist python3-nibabel python3-tifffile
build $folder all "${options[@]}"
ctest --test-dir $folder --output-on-failure --parallel 2
