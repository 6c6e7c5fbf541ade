# shellcheck shell=bash
# Part of ./dev: what each job needs, by Debian's package names, and how to get it.

core_packages=(gcc libc6-dev cmake ninja-build pkg-config
    libhiredis-dev liburiparser-dev libssl-dev libxxhash-dev uthash-dev)
# With the command and the feeds.
library_packages=("${core_packages[@]}" libarchive-dev libcsv-dev libjansson-dev
    libpq-dev libmariadb-dev libsqlite3-dev librdkafka-dev librabbitmq-dev libcurl4-openssl-dev
    libmicrohttpd-dev libyaml-dev zlib1g-dev libzstd-dev)
demo_packages=(libsqlite3-dev libarchive-dev)
test_packages=(libcmocka-dev libevent-dev liblua5.1-0-dev g++ git jq xz-utils openssl)
python_packages=(python3 python3-dev python3-venv)
database_packages=(postgresql mariadb-server-core mariadb-client-core)
# Not redis-server: that package starts a system service on port 6379. See put_redis_on_path.
redis_packages=(redis-tools)
# shellcheck disable=SC2034 # read by ./dev
all_packages=("${library_packages[@]}" "${demo_packages[@]}" "${test_packages[@]}"
    "${redis_packages[@]}" "${python_packages[@]}" "${database_packages[@]}" ccache)

has_command() { command -v "$1" >/dev/null; }
has_header() { "${CC:-cc}" -E -include "$1" -x c /dev/null &>/dev/null; }
has_module() { pkg-config --exists "$1" 2>/dev/null; }

# Whether what Tandem uses of a package is here, however it was installed.
is_present() {
    case $1 in
    gcc) has_command "${CC:-cc}" ;;
    g++) has_command "${CXX:-c++}" ;;
    xz-utils) has_command xz ;;
    ninja-build) has_command ninja ;;
    redis-tools) has_command redis-server || has_command redis-check-rdb ;;
    libc6-dev) has_header stdio.h ;;
    libxxhash-dev) has_header xxhash.h ;;
    uthash-dev) has_header uthash.h ;;
    libarchive-dev) has_module libarchive ;;
    libcmocka-dev) has_module cmocka ;;
    libevent-dev) has_module libevent ;;
    libhiredis-dev) has_module hiredis ;;
    liblua5.1-0-dev) has_module lua5.1 ;;
    libcsv-dev) has_header csv.h ;;
    libjansson-dev) has_module jansson ;;
    libcurl4-openssl-dev) has_module libcurl ;;
    libmariadb-dev) has_module libmariadb ;;
    libmicrohttpd-dev) has_module libmicrohttpd ;;
    librabbitmq-dev) has_module librabbitmq ;;
    librdkafka-dev) has_module rdkafka ;;
    libzstd-dev) has_module libzstd ;;
    zlib1g-dev) has_module zlib ;;
    libyaml-dev) has_module yaml-0.1 ;;
    mariadb-server-core) has_command mariadbd || [[ -x /usr/sbin/mariadbd ]] ;;
    mariadb-client-core) has_command my_print_defaults ;; # mariadb-install-db runs it
    libpq-dev) has_module libpq ;;
    postgresql) has_command initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ;;
    librocksdb-dev) has_module rocksdb ;;
    maven) has_command mvn ;;
    libsqlite3-dev) has_module sqlite3 ;;
    libssl-dev) has_module libssl ;;
    liburiparser-dev) has_module liburiparser ;;
    python3-dev) has_header "$(python3 -c 'import sysconfig as s; print(s.get_path("include"))' \
        2>/dev/null)/Python.h" ;;
    python3-venv) python3 -c 'import ensurepip' 2>/dev/null ;;
    *) has_command "$1" ;;
    esac
}

# A library cannot be probed until the compiler and pkg-config are here, but dpkg may know it.
is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

install_packages() {
    local package as_root=()
    if ((EUID != 0)); then
        has_command sudo || die "packages are missing. As root, run: apt-get install $*"
        as_root=(sudo)
    fi
    # Ubuntu's needrestart would restart the machine's services afterwards.
    local apt_get=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
        apt-get -qq -o DPkg::Lock::Timeout=120 -o Dpkg::Use-Pty=0)

    say "installing with ${as_root[*]:+sudo }apt-get: $*"
    # One broken third-party source fails the update, though the lists that matter arrived.
    "${apt_get[@]}" update || say "apt-get update failed; trying the package lists as they are"
    for package; do
        apt-cache show "$package" 2>/dev/null | grep '^Version:' >/dev/null ||
            die "apt offers no $package here. Install it another way, or use a release that has" \
                "it: Debian 12, Ubuntu 24.04 (with universe and updates) or later."
    done
    # Unless told otherwise, PostgreSQL's package creates a system cluster and starts it.
    local status=0 no_cluster=/etc/postgresql-common/createcluster.d/tandem-dev.conf
    if [[ " $* " == *" postgresql "* ]]; then
        "${as_root[@]}" mkdir -p "${no_cluster%/*}"
        echo 'create_main_cluster = false' | "${as_root[@]}" tee "$no_cluster" >/dev/null
    fi
    "${apt_get[@]}" install --yes --no-install-recommends --no-remove "$@" >/dev/null || status=$?
    [[ ! -e $no_cluster ]] || "${as_root[@]}" rm "$no_cluster"
    ((status == 0)) || die "apt-get could not install: $*"
}

# need_packages PACKAGE...: returns once all are here, or exits naming those that are not.
need_packages() {
    local package missing=()
    for package; do
        is_present "$package" || is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if [[ -e /etc/debian_version ]] && has_command apt-get; then
        install_packages "${missing[@]}" </dev/null >&2
    else
        die "install your system's equivalents of these Debian packages: ${missing[*]}"
    fi
}

# unpack_packages PACKAGE...: puts their files under build/servers/debian, without what they depend
# on. It is for packages that would start a system service if they were installed.
unpack_packages() {
    local package debs missing=() tree=$PWD/build/servers/debian
    for package; do [[ -e $tree/$package.unpacked ]] || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    has_command apt-get || die "the tests need apt-get, to get Debian's packages ${missing[*]}"
    say "unpacking in build/servers: ${missing[*]}"
    debs=$(mktemp -d)
    (cd "$debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${missing[@]}") >&2 ||
        die "apt-get could not download them. Run apt-get update, and try again."
    mkdir -p "$tree"
    for package in "${missing[@]}"; do
        dpkg-deb --extract "$debs/${package}"_*.deb "$tree"
        touch "$tree/$package.unpacked"
    done
    rm -r "$debs"
}

# Debian's redis-tools holds the whole server as redis-check-rdb: it acts on the name it is run by.
put_redis_on_path() {
    if ! has_command redis-server; then
        mkdir -p build/bin
        ln -sf "$(command -v redis-check-rdb)" build/bin/redis-server
        export PATH=$PWD/build/bin:$PATH
    fi
    local version
    version=$(redis-server --version)
    if [[ $version =~ \ v=(([0-9]+)[0-9.]*) ]] && ((BASH_REMATCH[2] < 7)); then
        die "$(command -v redis-server) is Redis ${BASH_REMATCH[1]}, and Tandem needs 7.0 or" \
            "later. Put a newer redis-server first on PATH."
    fi
}
