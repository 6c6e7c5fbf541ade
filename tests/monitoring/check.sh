#!/usr/bin/env bash
# Checks the alert rules and the dashboard. Usage: check.sh CASE PAGE_PROGRAM
set -euo pipefail
cd "$(dirname "$0")/../.."
page=$2
PATH=$PATH:${TANDEM_SERVERS:-$PWD/build/servers}/debian/usr/bin

need_promtool() {
    command -v promtool >/dev/null && return
    echo "skipped: there is no promtool. ./dev test gets one where there is apt-get"
    exit 77
}

alerts_fire_when_they_should() {
    need_promtool
    promtool check rules --lint-fatal monitoring/alerts.yml
    promtool test rules tests/monitoring/alerts_test.yml
}

promtool_accepts_real_metrics() {
    need_promtool
    "$page" caches | promtool check metrics
    "$page" worker | promtool check metrics
}

# promtool parses them as recording rules, in JSON, which is YAML too.
dashboard_queries_are_valid() {
    need_promtool
    jq '{groups: [{name: "dashboard", rules: [.. | .expr? // empty | gsub("[$]__rate_interval"; "5m")
        | {record: "query", expr: .}]}]}' monitoring/dashboard.json |
        promtool check rules --lint=none /dev/stdin | grep 'SUCCESS: [1-9]'
}

# Each metric, and each value of a label. A recording rule's name has a colon before "tandem".
all_that_is_named_exists() {
    local text names name status=0
    text=$("$page" worker)
    names=$(cat monitoring/* |
        tr -d "\\" | grep -oP '(?<![:\w])tandem_\w+|(tier|cause)="\w+"' | sort -u)
    for name in $names; do
        grep -qE "^${name}[{ ]|,$name}" <<<"$text" && continue
        echo "nothing reports $name"
        status=1
    done
    return "$status"
}

"$1"
