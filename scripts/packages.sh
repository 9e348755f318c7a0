# shellcheck shell=bash
# Sourced by the other scripts.

# See require_boost.
[[ ! -d build/boost/usr ]] || export Boost_ROOT=$PWD/build/boost/usr

is_installed() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

# Installs those of the given Debian packages that are missing, and says so. It fails rather than remove any. Uses sudo
# unless run as root.
require_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed for you. Needed: the equivalents of $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing Debian packages: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  # One broken source should not stop us; if it matters, the install says so.
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-remove --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null || {
    echo "Could not install them, and removed nothing. To see why: apt-get install --simulate ${missing[*]}" >&2
    return 1
  }
}

is_debian_12() { grep -qs '^12' /etc/debian_version; }

# Debian 12's plain Boost packages are too old. The headers of two versions cannot be installed together, so beside
# another, ours are unpacked into build/boost.
require_boost() {
  if ! is_debian_12; then
    require_packages libboost-dev libboost-{container,json,system,url}-dev
    return
  fi
  local headers=(libboost1.81-dev libboost-{container,json,system,url}1.81-dev)
  local libraries=(libboost-{container,json,system,url}1.81.0)
  local others
  others=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' 'libboost1.*-dev' 2>/dev/null || true)
  if grep -v 1.81 <<<"$others" | grep -q '^installed'; then
    require_packages "${libraries[@]}"
    unpack_packages build/boost "${headers[@]}" "${libraries[@]}"
    export Boost_ROOT=$PWD/build/boost/usr
  else
    require_packages "${headers[@]}"
  fi
}

# require_program COMMAND PACKAGE installs the package, unless the command is there already from anywhere.
require_program() {
  command -v "$1" >/dev/null || require_packages "$2"
}

# unpack_packages DIR PACKAGE... is for those that would start a service, or displace others, if they were installed.
unpack_packages() {
  [[ ! -d $1/usr ]] || return 0
  local archive as_root=()
  ((EUID == 0)) || as_root=(sudo)
  mkdir -p "$1"
  env -C "$1" apt-get download -qq "${@:2}" 2>/dev/null ||
    { "${as_root[@]}" apt-get update -qq && env -C "$1" apt-get download -qq "${@:2}"; }
  for archive in "$1"/*.deb; do dpkg-deb --extract "$archive" "$1/unpacked"; done
  mv "$1/unpacked/usr" "$1/" # Last, so that an interrupted run is repeated.
}

# RocketMQ's gRPC client needs a newer Go than Debian has. Any Go can download one, since it is published as a module.
require_go() {
  require_program go golang-go
  local version=1.25.5 unpacked=$PWD/build/go
  if printf 'go1.25\n%s\n' "$(go env GOVERSION)" | sort --version-sort --check=quiet; then return; fi
  if [[ ! -d $unpacked ]]; then
    local module
    module=golang.org/toolchain@v0.0.1-go$version.linux-$(go env GOARCH)
    go mod download "$module"
    mkdir -p "$unpacked.new"
    cp -rT "$(go env GOMODCACHE)/$module" "$unpacked.new"
    chmod -R u+wx "$unpacked.new" # A module keeps no file modes.
    mv "$unpacked.new" "$unpacked"
  fi
  export PATH=$unpacked/bin:$PATH GOROOT=$unpacked
}

# Debian 12's plain Rust packages are too old, and have newer ones beside them whose names have this in them.
rust_suffix() { if is_debian_12; then echo -web; fi; }

# The broker's consensus library is in Rust.
require_rust() {
  local version
  version=$(cargo --version 2>/dev/null | cut -d' ' -f2) || true
  printf '1.75\n%s\n' "$version" | sort --version-sort --check=quiet || require_packages "cargo$(rust_suffix)"
}
