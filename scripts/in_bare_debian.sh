#!/usr/bin/env bash
# Runs a command as root in a new, minimal Debian, in a clone of the last commit, so that nothing installed here
# can hide a missing package. The packages that CPack left in build/packages are in /packages there.
#
# DEBIAN_SUITE chooses the release, and DEBIAN_MIRROR the mirror: by default apt's own, or else debootstrap's.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"
(($# > 0)) || fail "usage: $0 COMMAND..."
need_packages debootstrap debian-archive-keyring git

# shellcheck disable=SC2016 # apt expands the field
mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
# /tmp often forbids devices, or lives in memory.
root=$(mktemp -d /var/tmp/anisogrid-debian.XXXXXX)
trap '[[ ! -d $root ]] || echo "The Debian root is kept in $root" >&2' EXIT
chmod 755 "$root"

echo "Making a Debian root in $root" >&2
as_root unshare --mount debootstrap --variant=minbase "${DEBIAN_SUITE:-bookworm}" "$root" ${mirror:+"$mirror"} >/dev/null
as_root cp /etc/hosts "$root/etc"
as_root git clone -q "file://$PWD" "$root/anisogrid"
[[ ! -d build/packages ]] || as_root cp -r build/packages "$root/packages"

# The mounts are private to the namespace and end with it, so removing the root cannot reach this machine's files.
# shellcheck disable=SC2016 # the inner shell expands these
as_root unshare --mount --pid --fork sh -ec '
  for folder in dev sys; do mount --rbind /$folder "$0/$folder"; done
  mount -t proc proc "$0/proc"
  chroot "$0" env -i -C /anisogrid PATH=/usr/sbin:/usr/bin HOME=/root "$@"' \
  "$root" ${http_proxy:+"http_proxy=$http_proxy"} "CMAKE_BUILD_PARALLEL_LEVEL=$JOBS" "$@"
as_root rm -rf --one-file-system "$root"
