# shellcheck shell=bash
# Part of ./dev: runs the tests that use a server against releases that are newer than Debian's.

servers_dir=$PWD/build/servers

# from_conda PACKAGE: installs its newest release in a directory of its own, unless it is there.
from_conda() {
    [[ ! -e $servers_dir/$1/installed ]] || return 0
    has_command micromamba || die "test-servers needs micromamba, to get $1 from conda-forge"
    say "installing $1 from conda-forge"
    micromamba create --quiet --yes --root-prefix "$servers_dir/mamba" --prefix "$servers_dir/$1" \
        --override-channels --channel conda-forge "$1" >&2
    touch "$servers_dir/$1/installed"
}

# Debian has no MySQL. Without it the tests say that they skipped it, and run on MariaDB.
want_mysql() {
    if has_command micromamba; then
        from_conda mysql-server
    else
        say "skipping the tests on MySQL, which micromamba would install"
    fi
}

# Debian has no Kafka. Without it the tests run on librdkafka's mock cluster, and say so.
want_kafka() {
    local pom=tests/feeds/kafka.pom.xml
    ! cmp -s "$pom" "$servers_dir/kafka/installed" || return 0
    if ! has_command mvn; then
        say "testing Kafka on a mock cluster, since a broker needs Java and Maven"
        return
    fi
    say "fetching Kafka with Maven"
    rm -rf "$servers_dir/kafka"
    MAVEN_OPTS="${MAVEN_OPTS-} -XX:TieredStopAtLevel=1" mvn --quiet --batch-mode --file "$pom" \
        org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
        "-DoutputDirectory=$servers_dir/kafka" >&2
    cp "$pom" "$servers_dir/kafka/installed"
}

# RabbitMQ, Erlang and Varnish would each start a system service, so they are only unpacked.
want_brokers_and_gateway() {
    want_kafka
    if ! has_command apt-get; then
        say "skipping the tests on RabbitMQ and Varnish, which come from Debian's packages"
        return
    fi
    need_packages libedit2 libjemalloc2 libncursesw6 libpcre2-8-0 procps
    unpack_packages varnish varnish-modules libvarnishapi3 rabbitmq-server \
        erlang-{base,asn1,crypto,eldap,inets,mnesia,os-mon,public-key,runtime-tools,ssl} \
        erlang-{syntax-tools,tools,xmerl}
}

# It checks the alert rules. Without it those tests say that they skipped.
want_promtool() { has_command promtool || ! has_command apt-get || unpack_packages prometheus; }

command_test-servers() {
    local server
    (($#)) || set -- redis valkey
    for server; do
        [[ $server =~ ^(redis|valkey)$ ]] || usage_error "unknown server ${server@Q}"
    done
    # shellcheck disable=SC2154 # set in packages.sh
    need_packages "${library_packages[@]}" "${test_packages[@]}"

    from_conda libhiredis
    export PKG_CONFIG_PATH=$servers_dir/libhiredis/lib/pkgconfig
    say "building with hiredis $(pkg-config --modversion hiredis)"
    configure release -B "$servers_dir/tree" -DTANDEM_BUILD_DEMO=OFF -DTANDEM_BUILD_BENCH=OFF
    cmake --build "$servers_dir/tree" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2

    for server; do
        from_conda "$server-server"
        # Only the server goes on PATH: its directory holds other programs too, such as openssl.
        mkdir -p "$servers_dir/bin"
        ln -sf "$servers_dir/$server-server/bin/$server-server" "$servers_dir/bin/redis-server"
        say "testing against $("$servers_dir/bin/redis-server" --version)"
        PATH=$servers_dir/bin:$PATH ctest --test-dir "$servers_dir/tree" --parallel 4 \
            --output-on-failure --no-tests=error --tests-regex '^(api|deploy|redis|wire)'
    done
}
