#!/usr/bin/env bash
# The chaos test: run.sh [--seconds N] [--seed N] [--pace SECONDS]. It runs in namespaces of its own, so that it changes
# nothing about this machine's network, and every process and device that it made goes when it ends.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
as_root=()
((EUID == 0)) || as_root=(--map-root-user)
PATH=$PATH:/usr/sbin:/sbin exec unshare "${as_root[@]}" --net --pid --mount-proc --fork --kill-child \
  python3 -B "$here/chaos.py" --node "${BATON_BUILD:-$here/../../build/default}/test/chaos/chaos_node" "$@"
