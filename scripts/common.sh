# shellcheck shell=bash
# What the other scripts share. Sourcing it moves to the top of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

HEADER_PACKAGES=(libcereal-dev libcli11-dev nlohmann-json3-dev)
LIBRARY_PACKAGES=(libhdf5-dev libtomlplusplus-dev libhwy-dev libfmt-dev libdeflate-dev libzstd-dev libpng-dev
  libisal-dev libblosc-dev liblz4-dev liblzma-dev libbz2-dev libtiff-dev libpugixml-dev)
BUILD_PACKAGES=(g++ cmake ninja-build pkg-config "${HEADER_PACKAGES[@]}" "${LIBRARY_PACKAGES[@]}"
  libcharls-dev libgdcm-dev libopenjp2-7-dev libonnx-dev libprotobuf-dev
  libopenmpi-dev openmpi-bin liblzf1 hdf5-plugin-lzf hdf5-filter-plugin hdf5-filter-plugin-blosc-serial bitshuffle)
# From PyPI, to build Python's extension and to run tests/python.
TEST_PACKAGES=(nanobind==3.1.0 numpy==2.4.6 h5py==3.16.0 pytest==9.2.0 onnxruntime==1.32.0 simpleitk==2.6.0
  zarr==3.1.6 numcodecs==0.16.6 xarray==2026.9.0)
JOBS=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

fail() {
  echo "$*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named Debian or Ubuntu packages that are missing.
need_packages() {
  local package missing=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing with apt-get: ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# need_python FOLDER PACKAGE...: a virtual environment with these packages from PyPI.
need_python() {
  local folder=$1
  shift
  [[ $(cat "$folder/packages" 2>/dev/null) != "$*" ]] || return 0
  need_packages python3-venv
  echo "Installing into $folder with pip: $*" >&2
  /usr/bin/python3 -m venv "$folder"
  "$folder/bin/pip" install -q "$@" >&2
  echo "$*" >"$folder/packages"
}

need_test_python() {
  need_packages python3-dev
  need_python build/venv "${TEST_PACKAGES[@]}"
}

# build FOLDER TARGET [CMAKE OPTION...]
build() {
  local folder=$1 target=$2 generator=(-G Ninja)
  shift 2
  need_packages "${BUILD_PACKAGES[@]}"
  [[ ! -e $folder/CMakeCache.txt ]] || generator=()
  cmake -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >&2
  cmake --build "$folder" --target "$target" --parallel "$JOBS" >&2
}
