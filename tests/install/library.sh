#!/usr/bin/env bash
# library.sh BUILD: installs the library of that build folder, and builds the project in consumer/ against it. That
# must write the same model as the program, and print nothing that it did not print itself.
set -euo pipefail
build=$(realpath "$1")
consumer=$(realpath "$(dirname "$0")/consumer")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

cmake --install "$build" --prefix prefix --component library
cmake -S "$consumer" -B example -DCMAKE_PREFIX_PATH="$folder/prefix"
cmake --build example

"$build/anisogrid" generate -o rock --shape 8,10,6
example/example >output 2>errors || { cat errors; exit 1; }
test ! -s errors
grep '^mean Dice: 0\.' output
test -s predictions/rock_4_predictions.h5

"$build/anisogrid" train rock/rock_anisotropic.toml -o same --set train.steps=20
cmp run/metrics.csv same/metrics.csv
cmp run/model.h5 same/model.h5
