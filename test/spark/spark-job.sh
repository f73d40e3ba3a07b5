#!/usr/bin/env bash
# Runs a real Spark job, a driver and two executors, whose shuffle goes through the external shuffle service that
# listens on 127.0.0.1:PORT and can read $TMPDIR. Passes only if the result is right, shuffle bytes were read
# remotely and no task failed.
#
#   spark-job.sh PORT [spark.key=value...]
#
#   SPARK_JOB_SQL=1        adds an SQL aggregation, which fetches in batch mode
#   SPARK_JOB_PAUSE=FILE   after the maps, writes "APP EXECUTOR HOST:PORT" to FILE and waits until FILE is removed
#   SPARK_JOB_TIMEOUT      in seconds (180)
#
# There is no master and no worker, because their web servers cannot be switched off: Job.java gives the driver
# Spark's stock scheduler, and this script starts the executors.
set -euo pipefail
if [[ ! ${1:-} =~ ^[0-9]+$ ]]; then
  echo "usage: $0 PORT [spark.key=value...]" >&2
  exit 2
fi
# shellcheck source=test/spark/lib.sh
source "$(dirname "$0")/lib.sh"

app=app-$(date +%s)-$$
conf=(
  spark.shuffle.service.enabled=true "spark.shuffle.service.port=$1"
  spark.shuffle.readHostLocalDisk=false # Otherwise executors on one host read each other's files.
  spark.ui.enabled=false spark.driver.host=127.0.0.1 spark.driver.bindAddress=127.0.0.1
  spark.executor.memory=512m spark.executor.cores=1 "spark.local.dir=$work"
  "spark.sql.warehouse.dir=$work/warehouse" spark.sql.shuffle.partitions=16
  # Fail at the first fault instead of retrying past it.
  spark.shuffle.registration.maxAttempts=1 spark.shuffle.io.maxRetries=0 spark.task.maxFailures=1
  spark.stage.maxConsecutiveAttempts=1 "${@:2}")

cd "$work"
"${jvm[@]}" "-Djob.app=$app" "${conf[@]/#/-D}" Job "$work/port" >result 2>driver.log &
driver=$!
await_file port "$driver"
executors=()
for id in 1 2; do
  "${jvm[@]}" "${conf[@]/#/-D}" org.apache.spark.executor.CoarseGrainedExecutorBackend --app-id "$app" \
    --executor-id "$id" --driver-url "spark://CoarseGrainedScheduler@127.0.0.1:$(<port)" --cores 1 \
    --hostname 127.0.0.1 --bind-address 127.0.0.1 >"executor$id.log" 2>&1 &
  executors+=($!)
done
while kill -0 "$driver" 2>/dev/null; do
  ((SECONDS < ${SPARK_JOB_TIMEOUT:-180})) || fail "no result within $SECONDS s"
  for executor in "${executors[@]}"; do
    kill -0 "$executor" 2>/dev/null || [[ -s result ]] || fail "an executor ended early"
  done
  sleep 0.1
done
wait "$driver" || fail "the job failed: $(<result)"
echo "spark-job PASS: $(<result)"
