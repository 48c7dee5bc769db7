#!/usr/bin/env bash
# Makes the wheel in build/wheel, and tries it outside the checkout: with only NumPy, and then beside packages that
# have their own HDF5, ITK and OpenMP, imported in either order. Then it installs the last commit with pip's git+file.
#
# PYTHON may name a Python 3.11 that has h5py, SimpleITK and PyTorch. CMAKE_ARGS may hold options for the builds.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
need_packages "${BUILD_PACKAGES[@]}" git python3-dev python3-venv
if [[ -z ${PYTHON:-} ]]; then
  need_python build/neighbours h5py SimpleITK torch
  PYTHON=$PWD/build/neighbours/bin/python
fi

checkout=$PWD
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
/usr/bin/python3 -m venv "$top/venv"
bin=$top/venv/bin
rm -rf build/wheel
"$bin/pip" wheel -q --no-deps . -w build/wheel

cd "$top"
"$bin/pip" install -q "$checkout"/build/wheel/*.whl
installed=$("$bin/pip" freeze | sed 's/[= ].*//' | xargs)
[[ $installed == "anisogrid numpy" ]] || fail "The wheel installed: $installed"
"$checkout/tests/install/try.sh" "$bin/anisogrid" lzf blosc lz4 bzip2 bitshuffle
"$bin/python" "$checkout/tests/install/wheel.py" anisogrid

# This machine has every library, so ask the loader which ones each file of the wheel would take.
package=$(echo "$top"/venv/lib/python3*/site-packages/anisogrid)
find "$package" -type f \( -name '*.so*' -o -name anisogrid \) ! -name '*_mpi.so' -exec ldd {} + >needed
if grep '=>' needed | grep -Ev "=> $package/|lib(c|m|mvec|dl|rt|pthread|resolv|util|gcc_s|stdc\+\+)\.so"; then
  fail "The wheel takes those from the host"
fi

"$bin/pip" install -q --no-deps --target elsewhere "$checkout"/build/wheel/*.whl
PYTHONPATH=elsewhere "$PYTHON" "$checkout/tests/install/wheel.py" anisogrid h5py SimpleITK torch
PYTHONPATH=elsewhere "$PYTHON" "$checkout/tests/install/wheel.py" torch SimpleITK h5py anisogrid

"$bin/pip" install -q --no-compile ipykernel
"$bin/python" "$checkout/tests/install/notebook.py"

"$bin/pip" install -q --no-deps --force-reinstall "git+file://$checkout"
"$bin/python" "$checkout/tests/install/wheel.py" anisogrid
