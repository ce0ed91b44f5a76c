#!/bin/sh
# Sets up .venv with the package and its development tools, then runs the demo or the tests.
set -eu

usage() {
    echo "usage: [PYTHON=python3.12] ./configure.sh [demo | test [pytest options]]"
}

action=${1:-setup}
case $action in
    setup | demo | test) [ $# -eq 0 ] || shift ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
esac

cd "$(dirname "$0")"
venv=$PWD/.venv

# An existing environment keeps its interpreter until PYTHON names another.
if [ -n "${PYTHON:-}" ] || ! "$venv/bin/python" -c "" 2>/dev/null; then
    python=${PYTHON:-python3}
else
    python=$venv/bin/python
fi
if ! "$python" -c "import sys; sys.exit(sys.version_info < (3, 10))" 2>/dev/null; then
    echo "configure.sh: '$python' is not Python 3.10 or later; set PYTHON to one that is." >&2
    exit 1
fi

identity="$("$python" -c "import sys; print(sys.base_prefix, sys.version)") $PWD"
if [ "$(cat "$venv/.identity" 2>/dev/null)" != "$identity" ]; then
    # The base interpreter, since the one in .venv is about to be cleared away.
    base=$("$python" -c "import sys; print(sys._base_executable)")
    "$base" -m venv --clear "$venv"
    echo "$identity" >"$venv/.identity"
fi
if ! cmp -s pyproject.toml "$venv/.installed"; then
    echo "Installing into .venv; the first time takes a few minutes." >&2
    # The pip that comes with Python 3.11 cannot reconcile s3fs with moto.
    "$venv/bin/python" -m pip install --quiet --upgrade pip
    "$venv/bin/python" -m pip install --quiet --editable ".[dev]"
    cp pyproject.toml "$venv/.installed"
fi

cat >.bazelrc <<END
# Written by configure.sh, so that Bazel uses the packages in .venv.
build --noincompatible_use_python_toolchains
build --python_path="$venv/bin/python"
build --experimental_convenience_symlinks=ignore
test --test_output=errors
END

case $action in
    setup) echo "Ready. Activate with: . .venv/bin/activate" ;;
    demo) exec "$venv/bin/python" examples/demo.py "$@" ;;
    test) exec "$venv/bin/python" -m pytest --numprocesses 2 "$@" ;;
esac
