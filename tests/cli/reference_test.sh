#!/usr/bin/env bash
# Checks hit counts against other simulators' on published traces, which are not in this repository.
# TANDEM_TRACES names their folder; docs/simulate.md says what it holds.
[[ -n ${TANDEM_TRACES:-} ]] || exit 77
traces=$(realpath "$TANDEM_TRACES")
# shellcheck source=tests/cli/common.sh
source "$(dirname "$0")/common.sh"

test_lru_and_opt_match_exactly() {
    local trace requests capacity lru opt rows=0
    while IFS=, read -r trace requests _ capacity lru _ _ _ _ _ _ opt _; do
        gives 'requests hits' "$requests $lru $requests $opt" "$traces/$trace.txt.xz" \
            --policy lru,opt --shards 1 --capacity "$capacity"
        rows=$((rows + 1))
    done < <(tail -n +2 "$traces/reference.csv")
    ((rows)) || fail "no rows in $traces/reference.csv"
}

test_each_format_matches_exactly() {
    local file counting requests unique capacity hits options rows=0
    while IFS=, read -r file counting requests unique capacity hits; do
        case $counting in
        *only*) options=(--writes skip) ;;
        *once) options=(--writes read --columns count=) ;;
        *) options=(--writes read) ;;
        esac
        [[ $file != twitter* ]] || options+=(--format twitter)
        gives 'requests cold_misses hits' "$requests $unique ${hits%$'\r'}" "$traces/formats/$file" \
            --policy lru --shards 1 --capacity "$capacity" --ttl 0 "${options[@]}"
        rows=$((rows + 1))
    done < <(tail -n +2 "$traces/formats/expected.csv")
    ((rows)) || fail "no rows in $traces/formats/expected.csv"
}

run_tests
