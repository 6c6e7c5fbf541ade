#!/usr/bin/env bash
# The example of docs/cpp.md compiles, as C++20, against the installed headers alone.
# shellcheck source=tests/package/common.sh
source "$TANDEM_SOURCE_DIR/tests/package/common.sh"
install_tandem
awk '/^```/ { inside = /cpp$/; next } inside' "$TANDEM_SOURCE_DIR/docs/cpp.md" | grep . >example.cpp
"$CXX" -std=c++20 -Wall -Wextra -pedantic -Werror -I"$includedir" -fsyntax-only example.cpp
