#!/usr/bin/env bash
# Runs libFuzzer targets, all at once, and fails on any finding.
#
#   run.sh                        a short pass with a fixed seed, from the built-in inputs alone
#   run.sh SECONDS [TARGET...]    a long one, whose corpus grows in build/fuzz-long/corpus
#
# A finding is left in the build directory's findings/. Replay it with:
#   BATON_FUZZ_TARGET=TARGET build/fuzz/test/fuzz/baton_fuzz FILE
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."

# In memory if possible, since some targets write files for each input.
work=$(mktemp -d -p /dev/shm baton-fuzz.XXXXXX 2>/dev/null || mktemp -d)
trap 'jobs -pr | xargs -r kill; rm -rf "$work"' EXIT

# Optimising takes longer than the short pass lasts.
if (($# == 0)); then
  build=build/fuzz level=-O0 corpora=$work/corpus
  options=(-seed=1 -runs=20000 -max_total_time=12)
else
  build=build/fuzz-long level=-O1 corpora=build/fuzz-long/corpus
  options=("-max_total_time=$1")
  shift
fi
cmake --preset fuzz -B "$build" "-DCMAKE_CXX_FLAGS_DEBUG=$level -g1" --log-level=WARNING >/dev/null
ninja -C "$build" -j "$(nproc)" baton_fuzz
fuzzer=$build/test/fuzz/baton_fuzz
findings=$build/findings
if (($# == 0)); then mapfile -t targets < <("$fuzzer"); else targets=("$@"); fi

# Leaks are looked for at the end: with other threads at work, libFuzzer would look after most inputs.
options+=(-detect_leaks=0 -entropic=0 -max_len=8192 -timeout=120 -malloc_limit_mb=64 -print_final_stats=1
  -print_funcs=0 -len_control=0)
ASAN_OPTIONS=quarantine_size_mb=32:external_symbolizer_path=$(command -v llvm-symbolizer || command -v addr2line)
export ASAN_OPTIONS UBSAN_OPTIONS=print_stacktrace=1

declare -A pids
for target in "${targets[@]}"; do
  mkdir -p "$corpora/$target" "$findings"
  TMPDIR=$work BATON_FUZZ_TARGET=$target BATON_FUZZ_SEEDS=$corpora/$target \
    "$fuzzer" "${options[@]}" "-artifact_prefix=$findings/$target-" "$corpora/$target" >"$findings/$target.log" 2>&1 &
  pids[$target]=$!
done

status=0
for target in "${targets[@]}"; do
  if wait "${pids[$target]}"; then
    awk -v target="$target" '/ cov: /{for (i = 1; i < NF; ++i) if ($i == "cov:") edges = $(i + 1)}
      /number_of_executed_units/{printf "ok   %-15s %9d executions %6d edges\n", target, $2, edges}' "$findings/$target.log"
  else
    grep -v '^#[0-9]' "$findings/$target.log" | tail -n 60
    echo "FAIL $target: see $findings/$target.log"
    status=1
  fi
done
exit "$status"
