#!/bin/sh
# Starts anisogrid with the HDF5 plugins that came with it, wherever it was unpacked.
self=$(readlink -f "$0")
top=${self%/bin/*}
export HDF5_PLUGIN_PATH="${HDF5_PLUGIN_PATH:+$HDF5_PLUGIN_PATH:}$top/lib/anisogrid/plugins"
exec "$top/libexec/anisogrid" "$@"
