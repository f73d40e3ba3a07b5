#!/usr/bin/env bash
# Says hello between two processes, then sends a file to a block server and fetches it back: demo.sh BUILD_DIRECTORY
set -euo pipefail
PATH=$(readlink -f "$1/cli"):$(readlink -f "$1/samples"):$PATH
# shellcheck source=samples/servers.sh
source "$(dirname "$0")/servers.sh"

show() {
  echo "\$ $*"
  "$@"
}

echo "== An ask from one process to another"
start_server hello_server 0
show hello_client "$port"

echo
echo "== A file of 64 MiB, stored durably by another process and fetched back"
head -c 64M /dev/urandom >model.bin
start_server baton serve --dir blocks --port 0
show baton put "127.0.0.1:$port" model model.bin
show baton ls "127.0.0.1:$port"
show baton get "127.0.0.1:$port" model copy.bin
show cmp model.bin copy.bin
echo "The copy is identical."
