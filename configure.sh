#!/bin/sh
# Sets up .venv with the package and its development tools, then runs the demo or the tests.
set -eu

usage() {
    echo "usage: [PYTHON=python3.13] ./configure.sh [demo | test [pytest options]]"
}

action=${1:-setup}
case $action in
    setup | demo | test) [ $# -eq 0 ] || shift ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
esac

cd "$(dirname "$0")"
venv=$PWD/.venv

.ci/venv .venv "${PYTHON:-$(cat .python-version)}" --editable ".[dev]"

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
