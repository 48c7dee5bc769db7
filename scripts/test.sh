#!/usr/bin/env bash
# Builds and runs the tests. With --sanitize, in a build of its own under ASan and UBSan.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

folder=build
options=()
if [[ ${1:-} == --sanitize ]]; then
  folder=build-sanitize
  options=(-DANISOGRID_SANITIZE=ON -DCMAKE_BUILD_TYPE=None "-DCMAKE_CXX_FLAGS=-O1 -g1")
fi
need_packages python3-h5py python3-pytest
build $folder all "${options[@]}"
ctest --test-dir $folder --output-on-failure --parallel 2
