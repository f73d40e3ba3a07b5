#!/usr/bin/env bash
# Builds hello world and a block fetch outside the checkout, against each way to get Baton, and runs them.
#
#   run.sh [static] [shared] [fetched]   default: all three
#
# static and shared each try find_package and pkg-config; shared takes its files from the Debian package. fetched uses
# FetchContent on the checkout's last commit, and builds with clang.
set -euo pipefail
root=$(readlink -f "$(dirname "$0")/../..")
(($#)) || set -- static shared fetched
# shellcheck source=samples/servers.sh
source "$root/samples/servers.sh"

programs=(hello_server hello_client block_fetch)
cp -r "$root/test/package/consumer" .
for program in "${programs[@]}"; do cp "$root/samples/$program.cpp" consumer; done
head -c 3000001 /dev/urandom >model.bin

quietly() {
  "$@" >log 2>&1 || {
    cat log >&2
    echo "FAIL: $*" >&2
    return 1
  }
}

try_programs() {
  quietly start_server "$1/hello_server" 0
  [[ $("$1/hello_client" "$port") == "hi, neo" ]]
  quietly start_server "$1/block_fetch" serve 0 model.bin
  quietly "$1/block_fetch" fetch "$port" "$1/copy.bin"
  cmp model.bin "$1/copy.bin"
  echo "ok: $1 ($SECONDS s)"
}

# with_cmake DIRECTORY [CMAKE OPTION...]
with_cmake() {
  quietly cmake -S consumer -B "$@" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
  quietly ninja -C "$1" -j "$(nproc)"
  try_programs "$1"
}

# with_pkg_config DIRECTORY PREFIX
with_pkg_config() {
  local flags module
  module=$(find "$2" -name baton.pc)
  flags=$(PKG_CONFIG_PATH=${module%/*} pkg-config --cflags --libs baton)
  mkdir "$1"
  # shellcheck disable=SC2086 # pkg-config prints a list of words.
  printf '%s\n' "${programs[@]}" |
    xargs -P "$(nproc)" -I @ g++ -std=c++20 consumer/@.cpp -o "$1/@" $flags "-Wl,-rpath,${module%/*}/.."
  try_programs "$1"
}

# try_installation KIND: both kinds pass through one prefix, so that ccache compiles the programs once.
try_installation() {
  mv "$1" prefix
  quietly prefix/bin/baton --version
  with_cmake "$1-find_package" "-DCMAKE_PREFIX_PATH=$work/prefix"
  "$1-find_package/optional_targets"
  with_pkg_config "$1-pkg-config" "$work/prefix"
  rm -r prefix
}

static() {
  quietly cmake -S "$root" --preset default
  quietly ninja -C "$root/build/default" -j "$(nproc)" baton_cli baton_metrics baton_testkit
  quietly cmake --install "$root/build/default" --prefix "$work/static"
  try_installation static
}

shared() {
  local deb depends package
  quietly "$root/dev" package
  deb=$(find "$root/build/package" -maxdepth 1 -name '*.deb' | sort -V | tail -n 1)
  depends=$(dpkg-deb --field "$deb" Depends)
  for package in libcaf-core libuv1 libisal libssl libsasl2-modules libcereal-dev libexpected-dev; do
    [[ $depends == *"$package"* ]] || { echo "FAIL: $package is not among: $depends" >&2 && return 1; }
  done
  dpkg-deb --extract "$deb" unpacked
  mv unpacked/usr shared
  try_installation shared
}

fetched() {
  with_cmake FetchContent "-DBATON_URL=file://$root" "-DBATON_COMMIT=$(git -C "$root" rev-parse HEAD)" \
    -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0 \
    -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
}

for way; do
  case $way in
    static | shared | fetched) "$way" ;;
    *) echo "there is no way named $way; there are static, shared and fetched" >&2 && exit 2 ;;
  esac
done
