#!/usr/bin/env bash
# Builds anisogrid, then generates the example and trains, evaluates and predicts with both example models.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
build build anisogrid

show() {
  printf '\n$ anisogrid %s\n' "$*"
  build/anisogrid "$@"
}

show generate -o data/example --overwrite
for model in plain anisotropic; do
  show train configs/rock_$model.toml -o runs/quickstart/$model --overwrite
  show evaluate runs/quickstart/$model/model.h5 data/example/test
done
show predict runs/quickstart/anisotropic/model.h5 data/example/test -o runs/quickstart/predictions --overwrite
