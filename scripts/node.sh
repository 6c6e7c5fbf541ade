# shellcheck shell=bash
# Part of ./dev: the Node binding's tools, lint and benchmarks.

node_tools=$PWD/bindings/node/node_modules/.bin

has_current_node() {
    has_command node && node --eval '
        const [major, minor] = process.versions.node.split(".").map(Number);
        process.exit(major > 20 || (major === 20 && minor >= 19) ? 0 : 1)'
}

# npm_install DIRECTORY: what its lock file lists, unless that is there. No package's scripts run.
npm_install() {
    ! cmp --silent "$1/package-lock.json" "$1/node_modules/.installed" || return 0
    has_current_node || die "the Node binding's tools need Node 20.19 or later: put one on PATH."
    need_packages npm
    say "installing with npm: $1"
    npm ci --prefix "$1" --ignore-scripts --no-audit --no-fund --loglevel=error >&2
    cp "$1/package-lock.json" "$1/node_modules/.installed"
}

# CMake builds and tests the addon once it finds the headers that this brings.
need_node() { npm_install bindings/node; }

# Debian 12 has Node 18, and all the rest builds and is tested there. The lint insists on Node.
want_node() {
    if has_current_node; then
        need_node
    else
        say "leaving out the Node binding and its tests: they need Node 20.19 or later on PATH"
    fi
}

# prettier OPTION
prettier() {
    "$node_tools/prettier" "$1" --log-level=warn --config bindings/node/.prettierrc.json \
        '{bindings/node,bench/node,bench/wide,tests/docs,tests/languages}/**/*.{js,mjs,ts,mts}'
}

lint_node() {
    local status=0
    prettier --check || status=1
    "$node_tools/eslint" --config bindings/node/eslint.config.mjs --max-warnings=0 . || status=1
    "$node_tools/tsc" --project bindings/node || status=1
    return "$status"
}

bench_node() {
    # shellcheck disable=SC2154 # set in packages.sh
    need_packages "${library_packages[@]}" "${redis_packages[@]}"
    need_node
    npm_install bench/node
    say "building the addon"
    configure release -DTANDEM_BUILD_TESTS=OFF -DTANDEM_BUILD_DEMO=OFF \
        -DTANDEM_NODE_HEADERS="$PWD/bindings/node/node_modules/node-api-headers/include"
    cmake --build --preset release --target tandem_node >&2
    export TANDEMCACHE_ADDON=$PWD/build/release/bindings/node/tandem.node
    run_with_redis node "$PWD/bench/node/main.mjs" "$@"
}
