#!/usr/bin/env bash
# Packs the program, its tests, their libraries and the PyTorch comparisons into build/anisogrid-gpu-check.tar.gz,
# for a machine that has an NVIDIA driver and PyTorch and nothing else. There:
#
#   tar xf anisogrid-gpu-check.tar.gz && python3 anisogrid-gpu-check/gpu_check.py
#
# Arguments are further files to include.
extras=()
for file in "$@"; do extras+=("$(realpath "$file")"); done
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
need_packages doctest-dev libboost-context-dev patchelf
build build all -DANISOGRID_TESTS=ON

bundle=build/anisogrid-gpu-check
rm -rf $bundle
mkdir -p $bundle/lib
cp build/anisogrid build/anisogrid_tests scripts/*.py "${extras[@]}" $bundle
cp -r configs $bundle

# The C library stays the other machine's own, so that must be at least as new as this one's.
ldd build/anisogrid build/anisogrid_tests | awk '$2 == "=>" { print $3 }' | sort -u |
  grep -Ev '/lib(c|m|dl|rt|pthread|resolv)\.so' | xargs cp -L -t $bundle/lib
strip $bundle/anisogrid $bundle/anisogrid_tests
# shellcheck disable=SC2016 # the loader expands $ORIGIN
patchelf --force-rpath --set-rpath '$ORIGIN/lib' $bundle/anisogrid $bundle/anisogrid_tests

tar -czf $bundle.tar.gz -C build "$(basename $bundle)"
du -h $bundle.tar.gz
