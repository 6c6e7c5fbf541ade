# shellcheck shell=bash
# Gives a test an empty directory outside the tree. CMakeLists.txt sets the capitalized variables.
set -euo pipefail
export LC_ALL=C

work=$(mktemp -d -t tandem-package.XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"

prefix=$work/installed
# shellcheck disable=SC2034 # read by the tests
libdir=$prefix/$TANDEM_LIBDIR includedir=$prefix/$TANDEM_INCLUDEDIR

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# DESTDIR puts the files elsewhere than the prefix they are told, so only a relocatable package
# works. Naming the component keeps the install_manifest.txt of a real installation intact.
install_tandem() {
    DESTDIR=$work "$CMAKE" --install "$TANDEM_BINARY_DIR" --prefix /installed \
        --component Unspecified
}
