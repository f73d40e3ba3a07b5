#!/usr/bin/env bash
# Prints the directory of Apache Spark: SPARK_HOME, or else a copy that is installed on first use.
set -euo pipefail

if [[ -n ${SPARK_HOME:-} ]]; then
  if ! compgen -G "$SPARK_HOME/jars/spark-core_*.jar" >/dev/null; then
    echo "SPARK_HOME is $SPARK_HOME, which has no jars/spark-core_*.jar" >&2
    exit 1
  fi
  readlink -f "$SPARK_HOME"
  exit
fi

version=4.1.2
prefix=$HOME/.cache/baton/spark
if [[ ! -f $prefix/pyspark/jars/spark-core_2.13-$version.jar ]]; then
  if ! command -v micromamba >/dev/null; then
    cat >&2 <<EOF
Apache Spark is needed, and micromamba, which would install it, is not on the PATH. Do one of these:
  - unpack Spark $version from the Apache Spark project's downloads, and set SPARK_HOME to it
  - run "pip install pyspark==$version", and set SPARK_HOME to the directory of the pyspark package
  - install micromamba, and run this again
EOF
    exit 1
  fi
  echo "installing Spark $version in $prefix" >&2
  # Installed beside its place and then moved, so that an interrupted install is never taken for a whole one.
  rm -rf "$prefix.partial"
  micromamba create --yes --quiet --prefix "$prefix.partial" --channel conda-forge --no-deps "pyspark=$version" >&2
  rm -rf "$prefix"
  mv "$prefix.partial" "$prefix"
fi
echo "$prefix/pyspark"
