# shellcheck shell=bash
# What the scripts that run Spark share. Sourcing it makes $work, compiles the Java here, and arranges that
# background jobs end and $work goes when the script exits (SPARK_KEEP=1 keeps it).
#
#   BATON_BUILD     the build directory (build/default)
#   SPARK_SETTINGS  "spark.key=value ..." for every JVM

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
build=$(readlink -m "${BATON_BUILD:-$here/../../build/default}")
SPARK_HOME=$("$here/spark-home.sh")
export SPARK_HOME BATON_BUILD=$build SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1
unset SPARK_LOCAL_DIRS
work=$(readlink -f "$(mktemp -d -t baton-spark.XXXXXX)")

cleanup() {
  local pid
  for pid in $(jobs -pr); do kill -TERM "$pid" 2>/dev/null || true; done
  wait 2>/dev/null || true
  if [[ -n ${SPARK_KEEP:-} ]]; then echo "kept $work" >&2; else rm -rf "$work"; fi
}
trap cleanup EXIT
trap 'exit 1' INT TERM HUP

fail() {
  grep -shE 'ERROR|Exception|error|warning' "$work"/*.log | cut -c1-300 | head -n 12 >&2 || true
  echo "FAIL: $1" >&2
  exit 1
}

classes=$build/spark-classes/$({ echo "$SPARK_HOME" && cat "$here"/*.java; } | sha256sum | cut -c1-16)
if [[ ! -d $classes ]]; then
  mkdir -p "$classes.$$"
  javac -J-XX:TieredStopAtLevel=1 -proc:none -Xlint:all,-path,-classfile -Werror -cp "$SPARK_HOME/jars/*" \
    -d "$classes.$$" "$here"/*.java
  mv -T "$classes.$$" "$classes" 2>/dev/null || rm -rf "$classes.$$"
fi

# Starts a JVM that is tuned to start quickly: "${jvm[@]}" [-Dspark.key=value...] CLASS ARGUMENTS...
read -ra settings <<<"${SPARK_SETTINGS:-}"
jvm=(java -Xmx600m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData "-Djava.io.tmpdir=$work"
  -Djava.net.preferIPv4Stack=true -Dio.netty.tryReflectionSetAccessible=true
  -cp "$classes:$here/resources:$SPARK_HOME/jars/*" "${settings[@]/#/-D}")
for package in java.lang java.lang.invoke java.io java.net java.nio java.util java.util.concurrent sun.nio.ch \
  sun.util.calendar; do
  jvm+=("--add-opens=java.base/$package=ALL-UNNAMED")
done

# await_file FILE PID: waits until the process has written FILE.
await_file() {
  local deadline=$((SECONDS + 120))
  until [[ -s $1 ]]; do
    if ! kill -0 "$2" 2>/dev/null || ((SECONDS > deadline)); then [[ -s $1 ]] || fail "nothing came in $1"; fi
    sleep 0.05
  done
}

# start_server NAME COMMAND...: runs a server whose first line ends in its port. Sets $server and $port.
start_server() {
  local name=$1
  shift
  : >"$work/$name.out"
  "$@" >"$work/$name.out" 2>>"$work/$name.log" &
  server=$!
  await_file "$work/$name.out" "$server"
  # shellcheck disable=SC2034 # For the script that sources this.
  port=$(head -n 1 "$work/$name.out" | grep -oE '[0-9]+$')
}

# stop_server [SIGNAL]: ends $server, and returns its exit status.
stop_server() {
  kill "-${1:-TERM}" "$server"
  wait "$server" 2>/dev/null
}

# run_cases FUNCTION...
run_cases() {
  local name began
  for name; do
    began=$SECONDS
    echo "--- $name"
    "$name"
    echo "--- $name passed in $((SECONDS - began)) s"
  done
  echo "all $# cases passed in $SECONDS s"
}
