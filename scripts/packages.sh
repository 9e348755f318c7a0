# shellcheck shell=bash
# Sourced by the other scripts.

# Installs those of the given Debian packages that are missing, and says so. Uses sudo unless run as root.
require_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed for you. Needed: the equivalents of $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing Debian packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  # One broken source should not stop us; if it matters, the install says so.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

# require_program COMMAND PACKAGE installs the package, unless the command is there already from anywhere.
require_program() {
  command -v "$1" >/dev/null || require_packages "$2"
}

# unpack_package PACKAGE DIR is for one that would start a service if it were installed.
unpack_package() {
  [[ ! -d $2/usr ]] || return 0
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  mkdir -p "$2"
  env -C "$2" apt-get download -qq "$1" 2>/dev/null || { "${as_root[@]}" apt-get update -qq && env -C "$2" apt-get download -qq "$1"; }
  dpkg-deb --extract "$2/$1"_*.deb "$2"
}
