#!/usr/bin/env bash
# Cross-builds for arm64, and checks its kernels against the reference under qemu. Debian's arm64 libraries
# replace some native ones, so run it as: scripts/in_bare_debian.sh scripts/check_arm64.sh
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
ischroot || fail "this replaces native libraries; run it as: scripts/in_bare_debian.sh scripts/check_arm64.sh"

dpkg --add-architecture arm64
BUILD_PACKAGES=(g++-aarch64-linux-gnu cmake ninja-build pkgconf:arm64 qemu-user "${HEADER_PACKAGES[@]}"
  "${LIBRARY_PACKAGES[@]/%/:arm64}")
build build-arm64 anisogrid --preset arm64
qemu-aarch64 build-arm64/anisogrid --version
qemu-aarch64 build-arm64/anisogrid selftest --device cpu "$@"
