#!/usr/bin/env bash
# Each format, as machines write it and as people save it.
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

lru=(--policy lru --capacity 2)

# reads_abacb FILE [ARG...]: it holds the keys a b a c b, of which LRU hits one.
reads_abacb() { gives 'requests hits cold_misses' '5 1 3' "${lru[@]}" "$@"; }

test_keys_are_lines_whatever_their_ends() {
    printf '\xEF\xBB\xBFa\r\n\r\n b\t\ra\n  \nc\nb' >keys
    reads_abacb keys
}

test_a_line_may_straddle_blocks() {
    seq -f $'%.0f\r' 30000 >keys
    seq 30000 >>keys
    gives 'requests cold_misses' '60000 30000' "${lru[@]}" keys
    iconv -t UTF-16 keys >wide
    gives 'requests cold_misses' '60000 30000' "${lru[@]}" --encoding UTF-16 wide
}

test_compressed_and_piped_traces_are_read_twice_when_needed() {
    printf '%s\n' key a b a c b | gzip >t.CSV.gz
    reads_abacb t.CSV.gz
    printf '%s\n' a b a c b | xz | gives 'requests hits' '5 2' --policy opt --capacity 2 -
    seq 9000 | gzip | head -c 5000 >cut.gz || true
    refuses 1 'cannot be read' simulate cut.gz
}

test_a_table_gives_the_same_however_it_was_saved() {
    printf 'time,key,size\n0,a,10\n0.5,"b,""",20\n1,a,10\n2,c,30\n2.5,"b,""",20\n' >clean.csv
    printf '%s\r\n' 'Our traffic, by key;;' 'URL;shop.example;;' 'sep=;' '' '"Size"; Time (s) ;note;KEY' \
        '10;0;;a' ';;;' '20.0;0,5;"two' 'lines";"b,"""' 'Size;Time (s);note;Key' \
        '10;1;;a;' '30;2;;c' '20;2,5;;"b,"""' >saved.csv
    printf '%s\t%s\t%s\t%s\n' when x path bytes 2024-03-01T00:59:59+01:00 '' a 10 \
        '2024-03-01 00:00:00' '' b 20 2024-03-01T00:00:00.5Z '' a 10 \
        1709251201000 '' c 30 1709251201.5 '' b 20 >own.tsv
    local fields='requests hits bytes hit_bytes seconds' values='5 1 90 10 2.5'
    gives "$fields" "$values" "${lru[@]}" clean.csv
    gives "$fields" "$values" "${lru[@]}" saved.csv
    gives "$fields" "$values" "${lru[@]}" own.tsv --columns key=path,time=when
}

test_lis_lines_are_ranges_of_blocks() {
    printf '1 2 0 0\n\n1\t1 0 1\r\n3 1 0 2\n2 1 0 3' >t.lis
    reads_abacb t.lis
}

test_binary_records() {
    printf '\0\0\0%b' '\1' '\2' '\1' '\3' '\2' >t.be32
    printf '%b\0\0\0\0\0\0\0' '\1' '\2' '\1' '\3' '\2' >t.be64
    printf '%b\0\0\0%b\0\0\0\0\0\0\0\0\1\0\0--------' '\1' a '\1' b '\2' a '\2' c '\4' b >oracle
    reads_abacb t.be32
    reads_abacb t.be64
    gives 'requests hits bytes seconds' '5 1 1280 3' "${lru[@]}" --format oraclegeneral oracle
    head -c 100 oracle >t.oracleGeneral.bin
    refuses 1 'record 5: it is cut short' simulate t.oracleGeneral.bin
}

test_twitter_keys_may_hold_commas() {
    printf '%s\n' 0,a,1,5,1,get,0 1,a,x,y,5,7,2,gets,0 2,a,x,y,5,7,2,get,0 3,a,1,5,1,cas,60 \
        4,a,1,5,1,get,0 >t
    gives 'requests hits bytes writes invalidation_misses' '4 1 24 1 1' "${lru[@]}" --format twitter t
    gives 'requests hits' '4 2' "${lru[@]}" --format twitter --writes skip t
    gives 'requests hits' '5 3' "${lru[@]}" --format twitter --writes read t
    printf '%s\n' '2024 export' n/a,a,1,5,1,get,0 >t
    refuses 1 "line 2: the time 'n/a'" simulate --format twitter t
}

test_meta_rows_repeat() {
    printf '%s\n' key,op,size,op_count,key_size 0a,GET,8,3,40 0a,DELETE,0,1,40 0a,GET_LEASE,8,2,40 >t
    gives 'requests hits writes' '5 3 1' "${lru[@]}" --format meta t
}

test_a_format_is_known_without_its_name() {
    printf '%s\r\n' $'\xEF\xBB\xBFOur traffic' '' 'Size;URL;note' 1\;{a,b,a,c,b}\; >table
    printf '%s\n' 0,{a,b,a,c,b},1,5,1,get,0 | tee twitter.csv >twitter
    printf '%s 1 0 0\n' 1 2 1 3 2 >lis
    local file
    for file in table twitter lis; do reads_abacb - <"$file"; done
    reads_abacb twitter.csv
    gives requests 7 "${lru[@]}" --format keys table
    "$tandem" simulate table >out
    grep -Fxq 'Columns: Size, key=URL. Not used: note (see --columns).' out || fail "$(<out)"
    printf '%s\n' 'id|size' '1 1 0' 'id|size' c '1 1 0' >keys
    reads_abacb keys
}

# warns TEXT ARG...: on standard error, or not at all if TEXT is empty.
warns() {
    "$tandem" simulate --quiet "${@:2}" >out 2>err
    [[ $(<err) == *"$1"* && (-n $1 || ! -s err) ]] ||
        fail "simulate ${*:2}" "expected '$1', got: $(<err)"
}

test_a_doubtful_reading_is_pointed_out() {
    printf '%s\n' n,path 1,a 2,b 3,a 4,c 5,b >t
    warns 'each whole line is taken as a key' t
    warns '' t --format keys
    reads_abacb t --columns key=path
    printf '%s\n' key,time,size a,45352.5,10 a,45353, >t.csv
    warns "may be a spreadsheet's date" t.csv
    grep -q 'For 1 read with no size' out || fail "$(<out)"
    sed -i s/time/time_days/ t.csv
    warns '' t.csv
    gives seconds 43200 "${lru[@]}" t.csv
}

test_a_monitored_value_may_be_longer_than_other_lines() {
    printf '1.5 [0 a:1] "%s" "k"%s\n' SET " \"$(printf %01100000d 0)\"" GET '' >t
    gives 'requests bytes' '1 1100000' "${lru[@]}" t
}

# bad FILE MESSAGE CONTENTS
bad() {
    printf '%b' "$3" >"$1"
    refuses 1 "$1$2" simulate "$1"
}

test_a_bad_line_is_reported_with_its_number() {
    bad t.csv ": line 5: the size '1.024' is not" 'title\r\nkey,size\r\n\r\na,1\r\nb,1.024\r\n'
    bad t.csv ": line 2: the op 'fly?[2J' is not" 'key,op\na,fly\e[2J\n'
    bad t.csv ": line 3: the time '01/02/2024' is not" 'key,time\na,1\nb,01/02/2024\n'
    bad t.csv ': line 3: it has 3 cells' 'key,size\na,1\nb,1,000\n'
    bad t.csv ': line 2: it has 1 cell,' 'key,size\na\n'
    bad t.csv ': line 2: the key is empty' 'key,size\n,1\n'
    bad t.csv ': line 2: a quote is never closed' 'key,size\n"a,1\nb,1\n'
    bad t.csv ': found no header' 'a,1\nb,2\n'
    bad t.be64 ': record 1: it is cut short' 'abc'
    bad t.lis ": line 2: '7 -1' is not" '1 1 0 0\n7 -1\n'
    bad t ': line 2: it has a NUL byte' 'a\nb\0\n'
    bad t ': line 1: the key is 4097 bytes' "$(printf %04097d 0)"
    bad t ' has no reads' ''
    bad t ' has no reads' 'key,size\n'
    head -c 2000000 /dev/zero | tr '\0' a >t
    refuses 1 'line 1: it is longer' simulate t
    printf 'a\nb\n\xFF\n' >t
    refuses 1 'line 3: it is not in the encoding' simulate t --encoding UTF-8
}

run_tests
