#!/usr/bin/env bash
# Tests Spark's TLS and secret handshakes, in both directions, against Apache Spark: spark.sh [CASE...]
set -euo pipefail
cases=(sasl aes aes_v2 gcm tls tls_and_sasl service)
(($# == 0)) || cases=("$@")
mine=$(dirname "$(readlink -f "$0")")
# shellcheck source=test/spark/lib.sh
source "$mine/../spark/lib.sh"
baton=$build/cli/baton

"$baton" keygen >"$work/key"
head -c 300000 /dev/urandom >"$work/sent"
authenticate=(-Dspark.authenticate=true "-Dspark.authenticate.secret=$(<"$work/key")")
encrypt=("${authenticate[@]}" -Dspark.network.crypto.{enabled=true,saslFallback=false})
spark_auth=(--secret-file "$work/key" --spark-auth)

"$mine/make-certificates.sh" "$work"
openssl pkcs12 -export -in "$work/server.pem" -inkey "$work/server.key" -passout pass:secret -out "$work/keys.p12"
keytool -importcert -noprompt -file "$work/ca.pem" -keystore "$work/trust.p12" -storepass secret 2>/dev/null
ssl=(-Dspark.ssl.rpc.{enabled=true,protocol=TLSv1.3})
certificates=(--tls-cert "$work/client.pem" --tls-key "$work/client.key" --tls-ca "$work/ca.pem")

# put_and_get ADDRESS FLAGS...
put_and_get() {
  "$baton" put "$1" test_block "$work/sent" "${@:2}" >/dev/null
  "$baton" get "$1" test_block - "${@:2}" | cmp - "$work/sent"
}

# refused WORDS COMMAND...
refused() {
  local said
  if said=$("${@:2}" 2>&1) || [[ $said != *"$1"* ]]; then fail "expected a refusal with \"$1\", and got: $said"; fi
}

# With $flags for Baton and $options for the JVM: Spark's client against Baton, then Baton's against Spark.
both_ways() {
  start_server peer "${jvm[@]}" "${options[@]}" SparkPeer serve 0
  local spark=$server spark_port=$port as_client=()
  start_server serve "$baton" serve --port 0 "${flags[@]}"
  "${jvm[@]}" "${options[@]}" SparkPeer roundtrip 127.0.0.1 "$port"
  put_and_get "127.0.0.1:$port" "${flags[@]}" # Baton's own peers share the port.
  stop_server
  if [[ ${flags[*]} == *--spark-auth* ]]; then
    as_client=(--spark-app-id spark-peer)
    refused "refused Spark's handshake" "$baton" get "127.0.0.1:$spark_port" test_block - "${as_client[@]}" \
      "${flags[@]:2}" --secret-file <("$baton" keygen)
  fi
  put_and_get "127.0.0.1:$spark_port" "${flags[@]}" "${as_client[@]}"
  server=$spark stop_server || true
}

sasl() {
  flags=("${spark_auth[@]}") options=("${authenticate[@]}")
  both_ways
}

aes() {
  flags=("${spark_auth[@]}" --spark-encrypt) options=("${encrypt[@]}")
  both_ways
}

aes_v2() {
  flags=("${spark_auth[@]}" --spark-encrypt --spark-engine-version 2)
  options=("${encrypt[@]}" -Dspark.network.crypto.authEngineVersion=2)
  both_ways
}

# Spark 4.1.2 decrypts only the first message of a GCM connection, so each direction gets one request.
gcm() {
  local version spark deadline=$((SECONDS + 120))
  for version in 1 2; do
    flags=("${spark_auth[@]}" --spark-encrypt --spark-cipher gcm --spark-engine-version "$version")
    options=("${encrypt[@]}" -Dspark.network.crypto.{cipher=AES/GCM/NoPadding,authEngineVersion="$version"})
    start_server serve "$baton" serve --port 0 "${flags[@]}"
    "${jvm[@]}" "${options[@]}" SparkPeer bench-upload 127.0.0.1 "$port" 100000 1 1 >/dev/null 2>&1 &
    spark=$!
    until [[ $("$baton" ls "127.0.0.1:$port" "${flags[@]}") == *test_bench_100000_0* ]]; do
      ((SECONDS < deadline)) || fail "Spark's upload did not arrive"
      sleep 0.1
    done
    server=$spark stop_server KILL || true
    stop_server

    start_server peer "${jvm[@]}" "${options[@]}" SparkPeer serve 0
    refused "no block named test_absent" "$baton" get "127.0.0.1:$port" test_absent - "${flags[@]}" --spark-app-id app
    stop_server || true
  done
}

tls() {
  flags=("${certificates[@]}")
  options=("${ssl[@]}" -Dspark.ssl.rpc.{keyStore="$work/keys.p12",trustStore="$work/trust.p12"}
    -Dspark.ssl.rpc.{keyStore,key,trustStore}Password=secret)
  both_ways
}

# Set up with PEM files, Spark's client shows no certificate and trusts those in its own chain. Spark 4.1.2 gives Netty
# no host name to verify, so that even two Sparks need the check switched off.
tls_and_sasl() {
  cat "$work/server.pem" "$work/ca.pem" >"$work/chain.pem"
  flags=("${spark_auth[@]}" "${certificates[@]}")
  options=("${authenticate[@]}" "${ssl[@]}" -Dio.netty.handler.ssl.defaultEndpointVerificationAlgorithm=NONE
    -Dspark.ssl.rpc.{openSslEnabled=true,privateKey="$work/server.key",certChain="$work/chain.pem"})
  both_ways
}

# The shuffle service lets the right secret in, and tells the others why not.
service() {
  start_server service "$baton" shuffle-service --root "$work" --port 0 "${spark_auth[@]}"
  "${jvm[@]}" "${encrypt[@]}" ShufflePeer check "$port" "$work" >"$work/check.log" || fail "the service's answers differ"
  refused "different secrets" "${jvm[@]}" "${authenticate[@]}" -Dspark.authenticate.secret=another-secret-than-that \
    ShufflePeer check "$port" "$work/wrong"
  refused "needs spark.authenticate" "${jvm[@]}" ShufflePeer check "$port" "$work/none"
  stop_server
}

run_cases "${cases[@]}"
