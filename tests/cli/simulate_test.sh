#!/usr/bin/env bash
# What a simulation says, on traces short enough to follow by hand.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

causes='hits cold_misses capacity_misses expiry_misses invalidation_misses'

table() { printf '%s\n' "$@" >t.csv; }

# holds FILTER ARG...: jq finds FILTER true of the results.
holds() {
    "$tandem" simulate --quiet --json "${@:2}" >out
    jq -e "$1" out >/dev/null || fail "simulate ${*:2}" "not true: $1" "$(<out)"
}

test_results_come_in_the_order_given() {
    printf '%s\n' a b c a b c >t
    gives 'policy capacity unit hits' 'opt 2 entries 2 opt 65536 bytes 3 lru 2 entries 0 lru 65536 bytes 3' \
        t --policy opt,lru --capacity 2,64KiB
    holds '.[0].capacity > 0' t --capacity 18446744073709551615
}

test_an_entry_expires_at_its_ttl_and_not_before() {
    table time,key,ttl 0,a,10 9.999,a,10 10,a,10 19.999,a,10
    gives "$causes" '2 1 0 1 0 2 1 0 1 0' t.csv --capacity 9 --policy default,opt
    gives "$causes" '3 1 0 0 0' t.csv --capacity 9 --ttl 0
    gives "$causes" '1 1 0 2 0' t.csv --capacity 9 --local-ttl 1s
}

test_writes_drop_what_they_cover_and_no_more() {
    table op,key,tags 'get,a,x y' get,b,y get,c, invalidate_tag,x, 'get,a,x y' get,b,y \
        delete,b, get,b,y get,c, clear,, get,c, get,c,
    gives "$causes writes" '3 3 0 0 3 3 3 3 0 0 3 3' t.csv --capacity 9 --policy default,opt
}

test_instances_share_l2_and_a_copy_ends_with_its_record() {
    table time,client,op,key,size 0,p,get,a,5 8,q,get,a,5 9,q,get,a,5 10,q,get,a,5 \
        11,p,set,a,7 12,q,get,a,7
    gives 'hits l2_hits l2_hit_bytes loads' '1 2 12 2' t.csv --capacity 9 --instances 2 --ttl 10
    table key a b a
    gives 'l2_hits loads' '1 2' t.csv --capacity 1 --l2-capacity 2
    gives 'l2_hits loads loads_per_second' '0 3 50' t.csv --capacity 1 --l2-capacity 1 --rate 50
}

test_a_value_too_large_for_l1_is_never_a_hit() {
    table key,size a,400000 a,400000 b,600000 b,600000 c,4000000000 c,4000000000
    gives 'hits hit_bytes' '1 400000 1 400000' t.csv --capacity 1MiB --policy default,opt
}

test_shards_default_to_the_librarys() {
    table key a
    gives shards '1 16' t.csv --capacity 1MiB,64MiB
    gives shards 4 t.csv --capacity 64MiB --shards 4
}

test_a_sweep_ends_where_all_fits_and_recommends_the_knee() {
    gives 'capacity hits recommended' '1 0 false 2 0 false 5 0 false 10 90 true 20 90 false' \
        --workload loop --keys 10 --requests 100 --policy lru
}

test_workloads_follow_their_seed_and_their_shape() {
    local small=(--keys 1000 --requests 20k --capacity 100 --policy 'default,lru,opt')
    holds '.[0].hits > .[1].hits and .[2].hits > .[0].hits' --workload zipf "${small[@]}"
    local first second
    first=$(jq -r '[.[].hits] | join(" ")' out)
    gives hits "$first" --workload zipf "${small[@]}" --threads 1
    holds "$(jq '.[1].hits' out) != .[1].hits" --workload zipf "${small[@]}" --seed 2
    second=$(jq '.[1].hits' out)
    holds '.[0].cold_misses > 4000' --workload scan "${small[@]}"
    holds ".[1].hits < $second" --workload shifting "${small[@]}" --seed 2
    # With one entry, a hit is the same key twice in a row: 0.8 * 0.8 + 0.2 * 0.2.
    holds '.[0].hit_ratio | . > 0.66 and . < 0.70' --workload zipf --keys 2 --skew 2 --capacity 1 \
        --requests 20k
}

test_csv_and_table_say_what_json_does() {
    table key a b a a
    "$tandem" simulate t.csv --capacity 2 --csv | cut -d, -f1,2,7,8 >out
    [[ $(<out) == $'policy,capacity,requests,hits\ndefault,2,4,2' ]] || fail "$(<out)"
    "$tandem" simulate t.csv --capacity 2 >out
    grep -Eq '^default +2 +50.00% +5,000 +50.00% +0.00%' out || fail "$(<out)"
}

test_a_traces_name_stays_text() {
    local name=$'<img src=x>&\e[2J\xC2\x9B.txt'
    printf '%s\n' a b a >"$name"
    "$tandem" simulate "$name" --policy lru,opt --report page.html >out
    grep -Fq '<img src=x>&?[2J??.txt' out || fail "$(<out)"
    grep -Fq '<h1>&#60;img src=x&#62;&#38;?[2J??.txt</h1>' page.html || fail "$(<page.html)"
    grep -q '<polyline' page.html || fail "the page has no curve"
    if grep -Ew '<img|<script|https?|nan|inf' page.html; then fail "the page is not clean"; fi
}

test_mistakes_are_named() {
    table key a
    refuses 2 'unknown command' simulat
    refuses 2 "unknown option '--size'" simulate t.csv --size 1
    refuses 2 "not '10,0'" simulate t.csv --capacity 10,0
    refuses 2 'too small' simulate t.csv --capacity 100B
    refuses 2 "unknown policy 'fifo'" simulate t.csv --policy lru,fifo
    refuses 2 'power of two' simulate t.csv --shards 3
    refuses 2 'not both' simulate t.csv --workload zipf
    refuses 2 'needs --workload' simulate t.csv --requests 5
    refuses 2 'need --workload' simulate t.csv --skew 2
    refuses 2 'need a trace' simulate --workload zipf --format csv
    refuses 2 "unknown format 'x'" simulate t.csv --format x
    refuses 2 "unknown encoding 'x'" simulate t.csv --encoding x
    refuses 2 'ROLE=NAME' simulate t.csv --columns x=y
    refuses 2 "unknown format 'x'" bench t.csv --format x
    refuses 2 'need --workload' bench t.csv --write-percent 5
    refuses 2 "unknown workload 'x'" bench --workload x
    refuses 2 'default or lru' bench --policy opt
    refuses 2 'above 0' bench --ttl 0
    refuses 2 'the trace itself' simulate t.csv --report ./t.csv
    refuses 1 'missing: No such file' simulate missing
    if "$tandem" simulate t.csv >/dev/full 2>err; then fail "a failed write went unnoticed"; fi
}

run_tests
