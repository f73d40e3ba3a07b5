#!/usr/bin/env bash
# Tests the baton command against Apache Spark.
#
#   run.sh [CASE...]   default: all of them
#
#   BATON_SERVER_FLAGS   added to "baton serve" and "baton shuffle-service"
#   BATON_CLIENT_FLAGS   added to "baton put" and "baton get"
#
# lib.sh has more settings.
set -euo pipefail
cases=(spark_client spark_server spark_service service_client job job_sql job_old_protocol job_to_file job_restart)
for name; do
  if [[ " ${cases[*]} " != *" $name "* ]]; then
    echo "no case is named $name; there are: ${cases[*]}" >&2
    exit 2
  fi
done
(($# == 0)) || cases=("$@")

# shellcheck source=test/spark/lib.sh
source "$(dirname "$0")/lib.sh"
baton=$build/cli/baton
read -ra server_flags <<<"${BATON_SERVER_FLAGS:-}"
read -ra client_flags <<<"${BATON_CLIENT_FLAGS:-}"
export TMPDIR=$work

client() { "$baton" "$@" "${client_flags[@]}"; }

# refused WORDS ARGUMENTS...: the command fails, and says why.
refused() {
  local said status=0
  said=$(client "${@:2}" 2>&1) || status=$?
  [[ $status == 1 && $said == *"$1"* ]] || fail "baton ${*:2}: expected \"$1\", got status $status and: $said"
}

# there_and_back ADDRESS [PUT FLAGS...]
there_and_back() {
  local size
  for size in 0 1 70000 9000001; do
    head -c "$size" /dev/urandom >"$work/sent"
    client put "$1" "test_$size" "$work/sent" "${@:2}" >/dev/null
    client get "$1" "test_$size" "$work/back" >/dev/null
    cmp "$work/sent" "$work/back"
  done
}

start_service() {
  start_server service "$baton" shuffle-service --root "$work" --state "$work/state" --port "${1:-0}" "${server_flags[@]}"
}

# Runs the job in the background until its maps are done. Sets $job, $app, and $executor_id and the address $executor.
pause_job() {
  SPARK_JOB_PAUSE=$work/pause "$here/spark-job.sh" "$port" "$@" &
  job=$!
  await_file "$work/pause" "$job"
  read -r app executor_id executor <"$work/pause"
}

finish_job() {
  rm -f "$work/pause"
  wait "$job"
}

spark_client() {
  start_server serve "$baton" serve --dir "$work/store" --port 0 "${server_flags[@]}"
  "${jvm[@]}" SparkPeer roundtrip 127.0.0.1 "$port" shuffle
  stop_server
}

spark_server() {
  start_server peer "${jvm[@]}" SparkPeer serve 0 file
  there_and_back "127.0.0.1:$port"
  client put "127.0.0.1:$port" shuffle_1_2_3 - <"$work/sent" >/dev/null
  client get "127.0.0.1:$port" shuffle_1_2_3 - | cmp - "$work/sent"
  refused test_missing get "127.0.0.1:$port" test_missing "$work/missing"
  [[ ! -e $work/missing ]] || fail "a missing block left a file"
  refused 'test_<text>' put "127.0.0.1:$port" model "$work/sent"
  stop_server || true
}

spark_service() {
  start_server peer "${jvm[@]}" ShufflePeer serve "$work/files"
  local expected ids=(--spark-app-id spark-peer --spark-executor-id 1)
  for expected in "$work"/files/expected/*; do
    client get "127.0.0.1:$port" "${expected##*/}" - "${ids[@]}" | cmp - "$expected"
  done
  refused shuffle_0_9_0.index get "127.0.0.1:$port" shuffle_0_9_0 - "${ids[@]}"
  refused "not registered" get "127.0.0.1:$port" shuffle_0_0_0 -
  stop_server || true
}

service_client() {
  start_service
  "${jvm[@]}" ShufflePeer check "$port" "$work"
  stop_server
}

job() {
  start_service
  pause_job
  there_and_back "$executor"
  client put "$executor" test_9000001 "$work/sent" >/dev/null
  refused "other content" put "$executor" test_1 "$work/sent"
  finish_job
  stop_server
}

job_sql() {
  start_service
  SPARK_JOB_SQL=1 "$here/spark-job.sh" "$port"
  stop_server
}

job_old_protocol() {
  start_service
  pause_job spark.shuffle.useOldFetchProtocol=true
  # Here a map's id is its number, so the executor's own copy of a partition can be found, and set beside the service's.
  local map compared=0
  for map in {0..7}; do
    client get "$executor" "shuffle_0_${map}_1" "$work/direct" >/dev/null 2>&1 || continue
    client get "127.0.0.1:$port" "shuffle_0_${map}_1" - --spark-app-id "$app" --spark-executor-id "$executor_id" |
      cmp - "$work/direct"
    compared=$((compared + 1))
  done
  ((compared > 0)) || fail "the executor gave none of its shuffle blocks"
  finish_job
  stop_server
}

job_to_file() {
  start_service
  pause_job spark.network.maxRemoteBlockSizeFetchToMem=1 spark.serializer=org.apache.spark.serializer.KryoSerializer
  there_and_back "$executor" --spark-serializer kryo --level memory
  finish_job
  stop_server
}

job_restart() {
  start_service
  pause_job spark.shuffle.io.maxRetries=30 spark.shuffle.io.retryWait=1s
  stop_server KILL || true
  # The reducers start while there is no service, and its successor knows their executors only from the state.
  rm "$work/pause"
  local deadline=$((SECONDS + 60))
  until grep -qs 'Failed to connect' "$work"/baton-spark.*/executor?.log; do
    ((SECONDS < deadline)) || fail "no reducer missed the service"
    sleep 0.05
  done
  start_service "$port"
  finish_job
  stop_server
}

run_cases "${cases[@]}"
