#!/usr/bin/env bash
# Puts the programs that the tests need, and that this machine lacks, into .tools/bin.
# It needs no root, installs nothing on the system and starts no service.
set -euo pipefail

tools="$(cd "$(dirname "$0")/../.." && pwd)/.tools"
mkdir -p "$tools/bin"
PATH="$tools/bin:$PATH"
log="$tools/fetch.log"

installed() { command -v "$1" >/dev/null; }

usable() {
  case $1 in
    docker-compose) docker-compose config --help 2>/dev/null | grep -- --format >/dev/null ;; # Not version 1.
    *) installed "$1" ;;
  esac
}

# link_programs FOLDER NAME...
link_programs() {
  local name
  for name in "${@:2}"; do
    [ ! -x "$1/$name" ] || ln -sf "$1/$name" "$tools/bin/$name"
  done
}

# from_debian PACKAGE PROGRAM...: unpacked, since installing Prometheus would start it.
from_debian() (
  installed apt-get && mkdir -p "$tools/apt/partial" && cd "$tools/apt" || exit
  local own_lists=(-o "Dir::State::Lists=$PWD" -o "Dir::Cache=$PWD")
  apt-get download "$1" || { apt-get "${own_lists[@]}" update && apt-get "${own_lists[@]}" download "$1"; } || exit
  dpkg -x "$1"_*.deb "$tools/debian" && rm "$1"_*.deb && link_programs "$tools/debian/usr/bin" "${@:2}"
)

# from_debian_with_library PACKAGE LIBRARY PROGRAM: LIBRARY is the start of its package's name, which varies by release.
from_debian_with_library() {
  from_debian "$1" || return
  local lists=(-o "Dir::State::Lists=$tools/apt" -o "Dir::Cache=$tools/apt") library folders
  library=$({ apt-cache depends "$1" || true; apt-cache "${lists[@]}" depends "$1" || true; } | grep -o "$2[^ ]*" | tail -n 1)
  from_debian "$library" || return
  folders=$(find "$tools/debian" -name '*.so*' -printf '%h\n' | sort -u | paste -sd:)
  printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$folders" "$tools/debian/usr/bin/$3" >"$tools/bin/$3"
  chmod +x "$tools/bin/$3"
}

# from_conda PACKAGE[=VERSION] PROGRAM...
from_conda() {
  local prefix="$tools/conda/${1%%=*}"
  installed micromamba && rm -rf "$prefix" &&
    micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "$1" &&
    link_programs "$prefix/bin" "${@:2}"
}

from_docker() {
  docker compose version && rm -f "$tools/bin/docker-compose" &&
    printf '#!/bin/sh\nexec docker compose "$@"\n' >"$tools/bin/docker-compose" &&
    chmod +x "$tools/bin/docker-compose"
}

missing=()

# need PROGRAM SOURCE...: try each source until the program is there.
need() {
  local source
  for source in "${@:2}"; do
    usable "$1" && return
    $source >>"$log" 2>&1 || true
    hash -r
  done
  usable "$1" || missing+=("$1")
}

need prometheus "from_debian prometheus prometheus promtool"
need promtool "from_debian promtool promtool" "from_debian prometheus promtool" # Its package varies by release.
need docker-compose from_docker "from_conda docker-compose=5.5.1 docker-compose"
need kustomize "from_conda kustomize=5.8.1 kustomize"
need npm "from_conda nodejs=20 node npm npx"
need openssl "from_conda openssl openssl"
need git
if [ "$(uname)" = Linux ]; then
  need plistutil "from_debian_with_library libplist-utils libplist plistutil"
  need systemd-analyze "from_debian_with_library systemd libsystemd-shared systemd-analyze"
fi

if [ ${#missing[@]} -gt 0 ]; then
  echo "The tests need these programs; install them: ${missing[*]} (apt and micromamba could not: $log)." >&2
  exit 1
fi
