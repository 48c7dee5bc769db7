#!/usr/bin/env bash
# Clones the last commit from its git URL, builds and installs it with environment.yml, and tries it with the clone
# gone. Needs micromamba.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
command -v micromamba >/dev/null || fail "This needs micromamba: https://mamba.readthedocs.io"

top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
inside() { micromamba run --prefix "$top/environment" "$@"; }

git clone -q "file://$PWD" "$top/clone"
micromamba create -y -q --prefix "$top/environment" -f "$top/clone/environment.yml"
inside cmake -S "$top/clone" --preset conda
inside cmake --build "$top/clone/build-conda" --parallel "$JOBS" --target install
rm -rf "$top/clone"

inside anisogrid --version
inside anisogrid selftest
inside tests/install/try.sh anisogrid blosc lz4 bzip2 bitshuffle
