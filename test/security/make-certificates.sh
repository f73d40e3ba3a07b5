#!/usr/bin/env bash
# Makes the tests' certificates in a directory: NAME.pem and NAME.key for each name below.
set -euo pipefail
mkdir -p "$1"
cd "$1"

new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc)

# authority NAME
authority() {
  openssl req -x509 "${new_key[@]}" -days 9000 -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" 2>/dev/null
}

# leaf NAME AUTHORITY DAYS SUBJECT ALTERNATIVE_NAMES
leaf() {
  openssl req "${new_key[@]}" -subj "$4" -addext "subjectAltName=$5" -keyout "$1.key" 2>/dev/null |
    openssl x509 -req -copy_extensions copy -CA "$2.pem" -CAkey "$2.key" -days "$3" -out "$1.pem" 2>/dev/null
}

here=DNS:localhost,IP:127.0.0.1
authority ca
authority other-ca
leaf server ca 9000 /CN=server "$here"
leaf client ca 9000 /CN=client "$here"
leaf expired ca -1 /CN=expired "$here"
leaf untrusted other-ca 9000 /CN=untrusted "$here"
leaf elsewhere ca 9000 /CN=elsewhere DNS:elsewhere.invalid
leaf workload ca 9000 /O=tests URI:spiffe://tests.invalid/workload
openssl pkey -in server.key -aes128 -passout pass:locked -out locked.key
