#!/usr/bin/env bash
# The operator's commands, on a Redis of this test's own. tests/admin covers the logic behind them.
! grep -q __tsan_init "$1" || exit 77 # none of them starts a thread
[[ ${2-} == --url ]] || exec "$(dirname "$0")/../../scripts/with-redis" bash "$0" "$1"
manual=$(realpath "$(dirname "$0")/../../docs/deployment.md")
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"
export TANDEM_URL=$3 TANDEM_NAME=shop

redis() { redis-cli -u "$TANDEM_URL" "$@"; }

# says CODE FILTER ARG...: the command exits with CODE, and FILTER holds of its JSON.
says() {
    local code=0
    "$tandem" "${@:3}" --json >out 2>err || code=$?
    if [[ $code != "$1" ]] || ! jq --exit-status "$2" out >/dev/null; then
        fail "${*:3}" "expected exit code $1 and $2, got $code and:" "$(cat out err)"
    fi
}

await() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "timed out: $*"
        sleep 0.05
    done
}

test_each_has_help_and_needs_a_redis() {
    local command
    for command in 'get k' 'set k v' 'invalidate k' clear 'explain k' watch top; do
        # shellcheck disable=SC2086 # the words are arguments
        TANDEM_URL='' refuses 2 TANDEM_URL $command
        # shellcheck disable=SC2086
        refuses 3 connecting $command --url "unix://$work/none"
    done
    for command in get set invalidate clear explain watch top doctor; do
        [[ $("$tandem" "$command" --help) == *"Example: tandem $command "*--json* ]] ||
            fail "$command has no example"
    done
    refuses 2 --name get k --name ''
    refuses 2 --within clear lists
    [[ $("$tandem" help get) == 'Usage: tandem get '* ]] || fail 'help get'
    TANDEM_NAME='' says 4 '.key == "k"' --name shop --timeout=9s get k
    says 3 '.acknowledged == false' invalidate k --url "unix://$work/none"
    says 1 '.checks[0].verdict == "broken"' doctor --url "unix://$work/none"
    says 0 '.ok and any(.checks[]; .verdict == "advice")' doctor
}

test_a_mistyped_argument_shows_no_password_or_control() {
    local url=redis://:secret@host
    refuses 2 "option '--ulr...';" get k "--ulr=$url"
    refuses 2 "command '--url...';" "--url=$url"
    refuses 2 "command 'redis://...';" "$url" get k
    refuses 2 "not '--url...'" get k --timeout "--url=$url"
    refuses 2 "'\\x9b\\xe2\\x80\\xae'" $'\x9b\xe2\x80\xae'
    refuses 2 'put -- before' set k -5
}

test_a_closed_output_is_not_mistaken_for_redis() {
    says 0 .stored set orders $'SET obeyed 1\r\n'
    if "$tandem" top >&- 2>err || "$tandem" get orders >&- 2>err; then fail 'it did not fail'; fi
    [[ $(redis exists obeyed) == 0 ]] || fail 'the value was sent to Redis'
    timeout 60 "$tandem" watch 2>err | grep -q subscribed
}

test_any_bytes_go_in_and_come_out() {
    printf 'a\0\xff\n' >value
    "$tandem" set 'k\x00\xfe' --escaped --within a --within b --ttl 1h <value 2>err
    "$tandem" get 'k\x00\xfe' --escaped --within a --namespace b | cmp - value
    says 0 '.value.base64 == "YQD/Cg==" and .key.base64 == "awD+" and .format == "bytes"' \
        get 'k\x00\xfe' --escaped --within a --within b
    says 0 '.stored' set empty ''
    says 0 '.value == "" and .format == "text"' get empty
    refuses 2 backslash get 'k\x0' --escaped
    refuses 2 'not json' set empty '{' --format json
    refuses 2 --ttl set empty x --ttl 0
    says 0 '.status == "hit"' get empty
    refuses 4 "no instance of the cache 'shpo'" get empty --name shpo
}

test_explain_names_the_killer_and_escapes_it() {
    local tag=$'\e[2J\xc2\x9b\xe2\x80\xae\xff\xc0\xaf\\\xc3\xa9'
    says 0 .stored set page '[]' --format json --tag "$tag" --tag other --version 5
    says 1 '.acknowledged and (.stored | not)' set page old --version 4
    says 0 '.valid and .version == 5 and .floor == 5 and .size == 2 and .tags[1] == "other"' \
        explain page
    says 0 '.invalidated == 1' invalidate --tag "$tag"
    says 0 '.state == "dead" and [.killed_by[].kind] == ["tag"]' explain page
    "$tandem" explain page >out
    grep -qF 'Killed by   tag \x1b[2J\xc2\x9b\xe2\x80\xae\xff\xc0\xaf\\é: inv' out || fail "$(<out)"
    says 4 '.status == "miss"' get page
}

test_input_may_be_untidy_or_long() {
    local key
    for key in a b c; do says 0 .stored set "$key" x --within in --tag "t$key"; done
    says 2 '.invalidated == 2 and .skipped == 1' invalidate --within in \
        < <(printf '\xef\xbb\xbfkey a\r\n\r\nc\ntag tb')
    grep -q 'line 3' err || fail "$(<err)"
    says 4 true get a --within in
    says 4 true get b --within in
    says 0 true get c --within in
    says 0 '.invalidated == 12001' invalidate --within in --key - < <(seq 100000 111999 && echo c)
    says 4 true get c --within in
    for key in a 'a ' b c $'d\re'; do says 0 .stored set "$key" x; done
    says 0 true invalidate < <(printf ' key  c\t\n \nkey d\re\n')
    says 0 true invalidate --key - < <(printf 'a \r' && seq 20000 | tr '\n' '\r' && printf b)
    for key in a 'a ' b c $'d\re'; do says 4 true get "$key"; done
    refuses 2 UTF-16 invalidate --key - < <(printf '\xff\xfea\0')
    refuses 2 'too long' invalidate --key - < <(head -c 70000 /dev/zero)
    refuses 2 'say what' invalidate

    says 0 .stored set a x --within in
    says 0 .stored set a x
    says 0 .acknowledged clear --within in
    says 4 true get a --within in
    says 0 true get a
    says 0 .acknowledged clear
    says 4 true get a
}

test_a_refused_announcement_is_not_acknowledged() {
    redis acl setuser mute on '>secret' '~*' +@all >/dev/null
    refuses 3 channel invalidate k --url "${TANDEM_URL/\/\//\/\/mute:secret@}"
}

test_the_manuals_onlooker_may_look() {
    local rules url=${TANDEM_URL/\/\//\/\/onlooker:PASSWORD@}
    read -rd '' -a rules < <(grep -A1 '^ACL SETUSER onlooker' "$manual") || true
    redis "${rules[@]}" >/dev/null
    says 0 .stored set seen x --tag t
    says 0 .valid explain seen --url "$url"
    says 0 .instances top --url "$url"
    says 0 '.event == "subscribed"' watch --duration 1s --url "$url"
    refuses 3 NOPERM clear --url "$url"
}

# The pipe stays open, so each name must be sent as it comes.
test_watch_sees_a_slow_pipe() {
    "$tandem" watch --json --count 2 --duration 2m >seen 2>err &
    local watcher=$!
    await grep -q subscribed seen
    { echo first && await grep -q first seen && echo second; } |
        "$tandem" invalidate - --within in >out 2>err
    wait "$watcher"
    jq --exit-status --slurp '.[2] | .name == "second" and .within == ["in"]
        and (.sender | test(":[0-9]+$"))' seen >/dev/null || fail "$(<seen)"
}

# report ID MS_AGO LINE...: of an instance.
report() {
    redis zadd shop:@i "$(($(date +%s%3N) - $2))" "$1" >/dev/null
    printf '%s\n' TI1 "${@:3}" | redis -x set "shop:@i:$1" >/dev/null
}

test_settings_come_from_the_instance_that_reads() {
    report dead 30000 process:a:1 schema:1 +misses:9000,900
    report old 0 process:b:1 schema:2 +misses:900,0
    report serving 0 process:c:1 schema:3 +misses:9,9
    report worker -1000 process:d:1 schema:0
    says 0 '.read_schema == 3' explain k
    redis del shop:@i >/dev/null
}

test_top_shows_a_report() {
    says 0 '.instances == []' top
    report id 0 $'process:web\e:7' window_ms:2000 +local_hits:900,6 +redis_hits:50,3 \
        +misses:50,1 =subscribed:0 complaint:refused
    says 0 '.instances[0] | .hit_ratio == 0.9 and .l1_hit_ratio == 0.6 and .reads_per_second == 5
        and .stats.local_hits == 900' top
    "$tandem" top >out
    grep -Eq '^web\\x1b:7 +(unsubscribed|silent) .* 90.0 +60.0 +30.0 ' out || fail "$(<out)"
    report id 0 =subscribed:1 +misses:50,50 +redis_errors:50,50
    says 0 '.instances[0].health | . == "degraded" or . == "silent"' top
    report id 0 =subscribed:1 +misses:5000,5000 +redis_errors:50,5
    says 0 '.instances[0].health != "degraded"' top
    redis del shop:@i >/dev/null
}

run_tests
