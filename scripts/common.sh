#!/usr/bin/env bash
# Shared by the scripts, which source it from the root of the tree.

die() {
  echo "${0##*/}: $*" >&2
  exit 2
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "scripts/${0##*/}"; }

# Runs a command, and shows what it printed only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 2
  }
}

# Debian 12 is the reference system: it must have every package and every oracle.
is_debian_12() { grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release; }

# Prints those of the packages that apt can install, or has installed. Without apt, prints nothing.
offered_packages() {
  command -v apt-cache >/dev/null || return 0
  LC_ALL=C apt-cache policy "$@" 2>/dev/null |
    awk '/^[^ ]/ { name = $1; sub(/:.*/, "", name) } $1 == "Candidate:" && $2 != "(none)" { print name }'
}

# Prints the address from which apt gets a suite of Debian's, such as bookworm, if it knows one.
# shellcheck disable=SC2016 # apt fills in the format.
mirror_of() {
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $1" | sed -n '1s,/$,,p'
}

# Configures the release preset; arguments go to cmake. Warnings are errors only on Debian 12, so
# that a newer compiler's new warning does not stop a user.
configure_release() {
  local strict=OFF
  if is_debian_12; then strict=ON; fi
  cmake --preset release -DPROFVET_WERROR=$strict "$@"
}

project_version() { sed -n 's/^project(profvet VERSION \([0-9.]*\) .*/\1/p' CMakeLists.txt; }
