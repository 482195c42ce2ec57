#!/usr/bin/env bash
# newest_debian.sh ROOT [ARGUMENT...]: runs `make ARGUMENT...` on a copy of the tracked files, in
# ROOT/src. Unless ROOT exists, it is first bootstrapped as Debian unstable, with make and python3.
set -euo pipefail
root=$(realpath "$1")
cd "$(dirname "$0")/.."

# Mounts and processes last only as long as the command, and no folder of the host is mounted.
apart() { unshare --mount --pid --kill-child "$@"; }

if [ ! -e "$root" ]; then
  # Where apt knows no Debian mirror, as on Ubuntu, debootstrap has its own.
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  apart debootstrap --variant=minbase --include=make,python3 sid "$root" ${mirror:+"$mirror"}
  apt-config dump Acquire::http Acquire::https Acquire::Check-Date Acquire::Check-Valid-Until \
    >"$root/etc/apt/apt.conf.d/99host"
fi
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/host-ca.crt"
cp /etc/hosts "$root/etc/hosts"
mkdir -p "$root/src"
git ls-files -z | tar --create --null --files-from - | tar --extract --directory "$root/src"

mapfile -t network < <(env | grep -iE '^(https?_proxy|no_proxy|pip_index_url)=')
apart chroot "$root" env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin "${network[@]}" \
  PIP_CERT=/etc/host-ca.crt PIP_ONLY_BINARY=:all: sh -ec '
    mount -t proc proc /proc
    mount -t sysfs -o ro sysfs /sys
    exec make -C /src "$@"' sh "${@:2}"
