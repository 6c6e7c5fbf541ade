# shellcheck shell=bash
# shellcheck disable=SC2154 # set in packages.sh and python.sh
# Part of ./dev: the feeds' torture test and benchmarks, which share the servers of tests/feeds.

# prepare_feeds TARGET...: builds them, the command and the Python package, and exports their places.
prepare_feeds() {
    need_packages "${library_packages[@]}" "${redis_packages[@]}" "${database_packages[@]}"
    need_python
    want_mysql
    say "building the command and the Python package"
    configure release "${python_options[@]}" -DTANDEM_BUILD_TESTS=OFF -DTANDEM_BUILD_DEMO=OFF
    cmake --build --preset release --target tandem_cli tandem_python "$@" >&2
    put_redis_on_path
    export TANDEM_BUILD=$PWD/build/release PYTHONDONTWRITEBYTECODE=1
    export PYTHONPATH=$PWD/tests/feeds:$TANDEM_BUILD/bindings/python
}

# torture_feeds [ARG...]
torture_feeds() {
    prepare_feeds
    want_brokers_and_gateway
    exec "$python_env/bin/python" -m torture "$@"
}

# bench_feeds [ARG...]
bench_feeds() {
    prepare_feeds tandem-row-by-row
    exec "$python_env/bin/python" bench/feeds/main.py "$@"
}
