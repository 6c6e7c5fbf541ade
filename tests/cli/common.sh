# shellcheck shell=bash
# Gives a test an empty directory and the command, which is its first argument.
set -euo pipefail
export LC_ALL=C

tandem=$(realpath "$1")
work=$(mktemp -d -t tandem-cli.XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# gives 'FIELD...' 'VALUE...' ARG...: those fields of each result of simulating, in one list.
gives() {
    local got
    got=$("$tandem" simulate --quiet --json "${@:3}" | jq -r "[.[] | .${1// /, .}] | join(\" \")")
    [[ $got == "$2" ]] || fail "simulate ${*:3}" "$1: got '$got', expected '$2'"
}

# refuses CODE TEXT ARG...: the command exits with CODE, and prints only a message that has TEXT.
refuses() {
    local code=0
    "$tandem" "${@:3}" >out 2>err || code=$?
    [[ $code == "$1" && ! -s out && $(<err) == *"$2"* ]] ||
        fail "${*:3}" "expected exit code $1 and '$2', got $code and:" "$(cat out err)"
}

# Runs each function whose name starts with test_.
run_tests() {
    local name
    for name in $(compgen -A function test_); do
        echo "$name"
        "$name" </dev/null
    done
}
