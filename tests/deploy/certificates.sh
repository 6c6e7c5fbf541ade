#!/usr/bin/env bash
# Makes the tests' certificates in the directory given: NAME.crt and NAME.key for each.
set -euo pipefail
mkdir -p "$1"
cd "$1"

# issue NAME [OPENSSL_REQ_ARG...]
issue() {
    openssl req -config /dev/null -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc \
        -days 3650 -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" "${@:2}" 2>log || {
        cat log >&2
        return 1
    }
}

signed=(-CA ca.crt -CAkey ca.key)
issue ca -addext basicConstraints=critical,CA:TRUE
issue stranger -addext basicConstraints=critical,CA:TRUE
issue loopback "${signed[@]}" -addext subjectAltName=IP:127.0.0.1
issue named "${signed[@]}" -addext subjectAltName=DNS:redis.test
issue client "${signed[@]}"
openssl pkey -in client.key -aes128 -passout pass:secret -out encrypted.key
cat client.crt client.key >client.pem
