#!/usr/bin/env bash
# Checks what the installed libraries define and import. Usage: symbols.sh CASE
# shellcheck source=tests/package/common.sh
source "$(dirname "$0")/common.sh"
install_tandem

# symbols NM_ARG...: sorted names, without their versions. Fails if there are none.
symbols() {
    "$NM" --portability "$@" | awk '!/:$/ && NF { sub(/@.*/, "", $1); print $1 }' | sort -u | grep .
}

# The name before the parenthesis in each declaration that starts with TANDEM_API.
api_functions() {
    find "$includedir" -name '*.h' -exec sed -n '/^TANDEM_API/{:more;/(/!{N;b more};p}' {} + |
        sed -nE 's/^([^(]*[^[:alnum:]_(])?([[:alnum:]_]+)\(.*/\2/p' | sort -u
}

shared_library_exports_exactly_the_api() {
    api_functions >declared
    symbols --dynamic --defined-only "$libdir/libtandem.so" >exported
    diff -u declared exported || fail "libtandem.so's exports differ from the headers"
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
