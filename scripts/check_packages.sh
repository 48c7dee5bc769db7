#!/usr/bin/env bash
# Makes the .deb and the .tar.gz in build/packages, and tries each, and `cmake --install`, outside the checkout.
# The argument is the build folder to take them from (default: build).
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
need_packages dpkg-dev file
folder=${1:-build}
build "$folder" anisogrid

filters=(lzf blosc lz4 bzip2 bitshuffle)
top=$(mktemp -d)
trap 'rm -rf "$top"' EXIT
rm -rf build/packages
cpack --config "$folder/CPackConfig.cmake" -B "$PWD/build/packages" >/dev/null
rm -r build/packages/_CPack_Packages

cmake --install "$folder" --prefix "$top/prefix" >/dev/null
dpkg-deb --extract build/packages/*.deb "$top/deb"
mkdir "$top/moved here"
tar -xf build/packages/*.tar.gz -C "$top/moved here" --strip-components 1
ln -s "moved here/bin/anisogrid" "$top/link"

for prefix in "$top/prefix" "$top/deb/usr" "$top/moved here"; do
  for file in share/anisogrid/configs/segmentation.toml share/doc/anisogrid/{LICENSE,docs/install.md}; do
    [[ -s $prefix/$file ]] || fail "$prefix/$file is missing"
  done
  tests/install/try.sh "$prefix/bin/anisogrid" "${filters[@]}"
done

depends=$(dpkg-deb --field build/packages/*.deb Depends)
[[ $depends == *libgdcm*libhdf5*liblzf1*hdf5-plugin-lzf* && $depends != *mpi* ]] || fail "The .deb depends on: $depends"

# This machine has every library and plugin, so ask the loader which ones the .tar.gz took.
for filter in "${filters[@]}"; do
  LD_DEBUG=libs "$top/link" inspect tests/install/filters.h5 --dataset "$filter" 2>>"$top/loaded" >/dev/null
done
LD_DEBUG=libs "$top/link" inspect tests/install/compressed.dcm 2>>"$top/loaded" >/dev/null
grep -q 'calling init: .*/moved here/.*libhdf5' "$top/loaded" || fail "The .tar.gz did not load its own HDF5"
if grep 'calling init:' "$top/loaded" | grep -Ev '/moved here/|/(ld-linux|lib(c|m|dl|rt|pthread|resolv)\.so)'; then
  fail "The .tar.gz took those from the host"
fi
