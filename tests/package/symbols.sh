#!/usr/bin/env bash
# Checks what the installed libraries define and import. Usage: symbols.sh CASE
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"
install_tandem

# symbols NM_ARG...: sorted names, without their versions. Fails if there are none.
symbols() {
    "$NM" --portability "$@" | awk '!/:$/ && NF { sub(/@.*/, "", $1); print $1 }' | sort -u | grep .
}

# api_functions FIND_TEST...: in those headers, the name that each TANDEM_API declares.
api_functions() {
    find "$includedir" -name '*.h' "$@" -exec sed -n '/^TANDEM_API/{:more;/(/!{N;b more};p}' {} + |
        sed -nE 's/^([^(]*[^[:alnum:]_(])?([[:alnum:]_]+)\(.*/\2/p' | sort -u
}

# check_exports LIBRARY FIND_TEST...
check_exports() {
    api_functions "${@:2}" >declared
    symbols --dynamic --defined-only "$libdir/$1" >exported
    diff -u declared exported || fail "$1's exports differ from the headers"
}

shared_library_exports_exactly_the_api() { check_exports libtandem.so ! -path '*/tandem/feeds/*'; }

feeds_export_exactly_their_api() { check_exports libtandem-feeds.so -path '*/tandem/feeds/*'; }

core_links_no_database_client() {
    local clients='libpq|mariadb|sqlite|rdkafka|rabbitmq|curl'
    "$READELF" --dynamic "$libdir/libtandem-feeds.so" | grep -Ec "$clients" >count
    [[ $(<count) == 6 ]] || fail "the pattern no longer finds the clients"
    if "$READELF" --dynamic "$libdir/libtandem.so" | grep -E "$clients"; then fail "it does"; fi
}

static_library_defines_only_tandem_names() {
    symbols --extern-only --defined-only "$libdir/libtandem.a" >defined
    # A name with a dot is the compiler's: no C program can spell it.
    if grep -Ev '^tandem_|\.' defined; then fail "these names could clash with a user's own"; fi
}

# assert() is allowed: it calls __assert_fail, and only for a bug in Tandem itself.
library_never_prints_exits_or_handles_signals() {
    local prints='stdout|stderr|v?[fd]?w?printf|f?puts|f?putc|putchar|fwrite|perror|psignal'
    local logs='v?syslog|v?warnx?|ERR_print_errors_fp'
    local exits='exit|Exit|quick_exit|abort|v?errx?|error|error_at_line|raise|kill'
    local handles='signal|bsd_signal|sysv_signal|sigaction|sigset|sigignore|siginterrupt'
    symbols --dynamic --undefined-only "$libdir/libtandem.so" >imported
    if grep -Ex "_*($prints|$logs|$exits|$handles)(_chk|_unlocked)?" imported; then
        fail "libtandem.so must not import these"
    fi
}

"$1"
