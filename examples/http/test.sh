#!/usr/bin/env bash
# Runs two instances of the service, under scripts/with-redis. Usage: test.sh SERVICE --url URL
set -euo pipefail
service=("$@" --port 0)
cd "$(mktemp -d)" # with-redis removes it
pids=() ports=()
trap 'kill "${pids[@]}" 2>/dev/null || true' EXIT

# eventually COMMAND [ARG...]
eventually() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never true: $*" >&2 && exit 1; }
        sleep 0.02
    done
}

# send INSTANCE METHOD PATH [BODY]: leaves the connection open as descriptor 3.
send() {
    local body=${4:-}
    exec 3<>"/dev/tcp/127.0.0.1/${ports[$1]}"
    printf '%s %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s' "$2" "$3" "${#body}" "$body" >&3
}

# answers GLOB INSTANCE METHOD PATH [BODY]
answers() {
    local response
    send "${@:2}"
    response=$(cat <&3)
    echo "${*:2}: ${response%%$'\r'*}"
    # shellcheck disable=SC2053 # it is a pattern
    [[ $response == HTTP/1.?\ $1 ]]
}

for instance in 0 1; do
    "${service[@]}" >"output$instance" &
    pids+=($!)
    eventually grep -qs '^listening on 127\.0\.0\.1:' "output$instance"
    ports+=("$(cut -d: -f2 "output$instance")")
done

answers '404*' 0 GET /items/1
answers '404*' 0 PUT /items/one row
answers '204*' 0 PUT /items/1 first
answers '200*first' 0 GET /items/1
eventually answers '200*X-Cache: local*first' 0 GET /items/1
eventually answers '200*X-Cache: local*first' 1 GET /items/1
answers '204*' 0 PUT /items/1 second
answers '200*second' 0 GET /items/1
eventually answers '200*second' 1 GET /items/1

# Clients that leave before their answers, and then a stop with their loads under way.
for id in {100..120}; do send 0 GET "/items/$id"; done
kill "${pids[@]}"
for pid in "${pids[@]}"; do wait "$pid"; done
pids=()
