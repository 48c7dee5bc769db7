#!/usr/bin/env bash
# try.sh PROGRAM FILTER...: uses an installed anisogrid from an empty folder, and reads each format, and data
# compressed with each filter. Where there is an mpirun, it trains on two ranks too. It needs nothing but a shell, so it
# runs in a bare root.
set -euo pipefail
program=$1
shift
# A dataset for each filter, written by h5py: (arange(2048) % 8).reshape(8, 16, 16).
filters=$(realpath "$(dirname "$0")/filters.h5")
# Likewise, in JPEG 2000, by SimpleITK.
dicom=$(realpath "$(dirname "$0")/compressed.dcm")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
exec 3>&2 >log 2>&1
trap 'cat log >&3; echo "$program failed at: $BASH_COMMAND" >&3' ERR

"$program" generate -o rock --shape 8,10,6
"$program" train rock/rock_anisotropic.toml -o run --set train.steps=3
"$program" predict run/model.h5 rock/test -o predictions
test -s predictions/rock_4_predictions.h5
"$program" export run/model.h5 -o rock.onnx

for extension in nii.gz nrrd mha mrc tif npy ome.zarr; do
  "$program" predict run/model.h5 rock/test -o formats --format $extension
  "$program" inspect formats/rock_4_predictions.$extension --json | grep '"mean"' >>means
done
test "$(sort -u means | wc -l)" = 1
"$program" inspect "$dicom" --json | grep '"mean": 3.5,'

for filter in "$@"; do
  "$program" inspect "$filters" --dataset "$filter" --json >"$filter.json"
  grep '"mean": 3.5,' "$filter.json"
done

ranks="no mpirun"
if command -v mpirun; then
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  mpirun -n 2 --oversubscribe "$program" train rock/rock_anisotropic.toml -o ranks --set train.steps=3 --device cpu
  # The batch is the number of ranks only if they joined one job.
  grep -x 'batch = 2' ranks/config.toml
  ranks="2 ranks"
fi
echo "$program works: $*; $ranks" >&3
