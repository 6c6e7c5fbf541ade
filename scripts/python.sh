# shellcheck shell=bash
# Part of ./dev: the Python package's tools, which live in a virtual environment under build/.

python_env=$PWD/build/python/env
# shellcheck disable=SC2034 # read by ./dev
python_options=(-DTANDEM_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$python_env/bin/python")

# Installs bindings/python/requirements.txt, unless it has already.
need_python() {
    local wanted=bindings/python/requirements.txt
    # shellcheck disable=SC2154 # set in packages.sh
    need_packages "${python_packages[@]}"
    ! cmp -s "$wanted" "$python_env/installed" || return 0
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "the Python package needs Python 3.11 or later. Put a newer python3 first on PATH."
    say "installing Python's tools in build/python"
    python3 -m venv --clear "$python_env"
    "$python_env/bin/pip" install --quiet --no-compile --disable-pip-version-check \
        --requirement "$wanted" >&2
    cp "$wanted" "$python_env/installed"
}

lint_python() {
    local status=0
    "$python_env/bin/ruff" format --quiet --diff || status=1
    "$python_env/bin/ruff" check --quiet || status=1
    "$python_env/bin/mypy" --no-error-summary || status=1
    return "$status"
}

format_python() {
    need_python
    "$python_env/bin/ruff" format --quiet
}

# bench_python [ARG...]
bench_python() {
    # shellcheck disable=SC2154 # set in packages.sh
    need_packages "${library_packages[@]}" "${redis_packages[@]}"
    need_python
    say "building the Python package"
    configure release "${python_options[@]}" -DTANDEM_BUILD_TESTS=OFF -DTANDEM_BUILD_DEMO=OFF
    cmake --build --preset release --target tandem_python >&2
    export PYTHONPATH=$PWD/build/release/bindings/python
    run_with_redis "$python_env/bin/python" "$PWD/bench/python/compare.py" "$@"
}
