#!/usr/bin/env bash
# Tests of whole programs, run by CTest under scripts/with-redis.
# Usage: commands.sh CASE BUILD_DIRECTORY --url URL
set -euo pipefail
tandem=$2/bin/tandem demo=$2/examples/shop/tandem-demo url=$4
cd "$(mktemp -d)" # with-redis removes it

fail() {
    echo "$*" >&2
    exit 1
}

# holds FILTER [JQ_OPTION...]: of the JSON on standard input.
holds() {
    tee result
    jq --exit-status "$@" result >/dev/null || fail "this does not hold: $1"
}

# await COMMAND...
await() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "timed out: $*"
        sleep 0.02
    done
}

redis() { redis-cli -u "$url" "$@"; }

# On a machine so busy that Redis times out, reads rightly go to the loader.
exact='.redis_errors > 0 or'

bench_counts_what_a_trace_must_give() {
    seq 50 | sed p | gzip >trace.gz
    "$tandem" bench trace.gz --instances 1 --local-ttl 0 --load-time 1ms --json |
        holds ".reads == 100 and .l1_hits == 0 and .latency_ns.miss.max >= 1e6
               and ($exact .loads == 50 and .l2_hits == 50)"
    "$tandem" bench --keys 20 --requests 600 --write-percent 2 --tags 4 --instances 3 --json |
        holds '.processes == 3 and .requests == 600 and .writes > 0 and .l1_hits > 0
               and .reads == .l1_hits + .l2_hits + .misses
               and (.latency_ns.invalidation_delay | .count > 0 and 0 < .p50 and .p50 <= .max)'
    # Four clients on four processes share no L1. The size of a key stops at the library's limit.
    printf '%s\n' client,key,key_size {p,q,r,s},a,60000 >trace.csv
    "$tandem" bench trace.csv --instances 4 --json | holds '.reads == 4 and .l1_hits == 0'
    "$tandem" bench --rate 100 --duration 100ms --requests 1000 | tee table
    grep -Eq '^All reads +([1-9]|10) +100.00%( +[0-9.]+ (ns|us|ms|s) *){5}$' table ||
        fail 'it did not keep to its rate'
}

bench_stays_in_its_own_name() {
    redis set theirs 1
    redis monitor >commands &
    await grep -q OK commands
    printf '%s\n' key,op a,get b,set a,delete c,get >trace.csv
    "$tandem" bench trace.csv --url "$url" --json | holds '.reads == 2 and .writes == 2'
    redis echo the-end
    await grep -q the-end commands
    kill $!

    local name
    name=$(jq --raw-output .cache_name result)
    grep -qi "\"del\" \"$name:@k:" commands || fail 'it did not use the given Redis'
    ! grep -Ei '\] "(set|m?get|del|unlink|p?expire|publish|flush|config|keys|scan)[a-z]*"' commands |
        grep -Fv "\"$name:" || fail 'those commands reach outside its name'
    [[ $(redis get theirs) == 1 ]] || fail "another's key has gone"
    [[ $(jq .redis_errors result) != 0 || -z $(redis keys "$name:@k:*") ]] ||
        fail 'it left values behind'
}

# refuses REGEX ARG...
refuses() {
    ! "$tandem" bench --requests 10 "${@:2}" 2>error || fail "it accepted: ${*:2}"
    cat error
    grep -Eq -- "$1" error || fail "the error does not match: $1"
}

bench_names_what_is_wrong() {
    touch empty
    refuses 'no requests' empty
    refuses 'not both' empty --workload zipf
    refuses 'size of 1KiB or more' --capacity 100
    refuses 'needs a trace with times' --speed 2
    refuses 'redis_url must start with' --url nonsense
    refuses 'cannot use Redis: .*nothing.sock' --url "unix://$PWD/nothing.sock"
    mkdir broken
    printf '#!/bin/sh\necho no room\n' >broken/redis-server
    chmod +x broken/redis-server
    PATH=$PWD/broken:$PATH refuses 'cannot start a private Redis: no room'
}

a_real_monitor_is_read() {
    redis monitor >commands &
    await grep -q OK commands
    redis >/dev/null <<'END'
get "a \"key\"\x00\xff\n"
set "a \"key\"\x00\xff\n" "12345\x00" ex 600
mget "a \"key\"\x00\xff\n" other
eval "return redis.call('get', KEYS[1])" 1 "a \"key\"\x00\xff\n"
del "a \"key\"\x00\xff\n"
get "a \"key\"\x00\xff\n"
echo the-end
END
    await grep -q the-end commands
    kill $!
    "$tandem" simulate commands --capacity 100 --json |
        holds '.[0] | .requests == 5 and .hits == 2 and .hit_bytes == 12
               and .invalidation_misses == 1'
}

# A machine that stalls for longer than Redis's timeout causes misses that no simulation can know
# of, so the ratios have three tries. A fault in the model would spoil them all.
a_simulation_predicts_the_demo() {
    local pattern='([0-9]+) lookups, L1 ([0-9.]+)%, L2 ([0-9.]+)%'
    for _ in 1 2 3; do
        "$demo" --url "$url" --seconds 1 --reads 6000 --capture traffic | tee report
        [[ $(<report) =~ $pattern ]] || fail 'the demo gave no ratios'
        "$tandem" simulate traffic --capacity 64MiB --json |
            holds ".[0] | .instances == 4 and .requests == ${BASH_REMATCH[1]}"
        jq --exit-status ".[0] | (.hit_ratio * 100 - ${BASH_REMATCH[2]} | fabs) < 1
                          and (.l2_hit_ratio * 100 - ${BASH_REMATCH[3]} | fabs) < 1" result && return
    done
    fail 'the simulation was a point or more out'
}

"$1"
