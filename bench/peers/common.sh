# shellcheck shell=bash
# Sourced by the scripts that start the peers.
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
peers=$root/build/peers
# shellcheck source=scripts/packages.sh
source "$root/scripts/packages.sh"

# fetch_jars PROFILE puts that class path of pom.xml into $peers/PROFILE.
fetch_jars() {
  [[ -f $peers/$1/fetched && $peers/$1/fetched -nt $root/bench/peers/pom.xml ]] && return
  require_program javac default-jdk-headless
  require_program mvn maven
  rm -rf "${peers:?}/$1"
  mvn --batch-mode --quiet --file "$root/bench/peers/pom.xml" -P "$1" -DoutputDirectory="$peers/$1" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
  touch "$peers/$1/fetched"
}

# Each peer has some port that it opens on every interface, or some host that it looks up.
require_only_loopback() {
  [[ $(ip -oneline link show up | grep -vc LOOPBACK) == 0 ]] && return
  echo "Run this in a network namespace that has only loopback, as bench/compare does." >&2
  exit 1
}
