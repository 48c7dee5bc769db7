#!/usr/bin/env bash
# For scripts/in_bare_debian.sh: the .tar.gz with nothing installed and no root, then the .deb with what it depends on.
set -euo pipefail
try=$(dirname "$0")/try.sh

tar -xf /packages/*.tar.gz -C /opt --strip-components 1
setpriv --reuid nobody --regid nogroup --clear-groups "$try" /opt/bin/anisogrid lzf blosc lz4 bzip2 bitshuffle

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends /packages/*.deb >/dev/null
"$try" anisogrid lzf blosc lz4 bzip2

# Again, with what it recommends.
apt-get remove -y -qq anisogrid >/dev/null
apt-get install -y -qq /packages/*.deb >/dev/null
command -v mpirun
"$try" anisogrid bitshuffle
