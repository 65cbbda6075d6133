# Sourced by the other scripts. Sets $root to the checkout, and $python to Python 3.11 or newer.
# shellcheck shell=sh

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)

try_python() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null >/dev/null 2>&1 &&
        python=$1
}

find_python() {
    if [ -n "${PYTHON:-}" ]; then
        try_python "$PYTHON"
        return
    fi
    for name in "$root/.venv/bin/python" python3 python3.15 python3.14 python3.13 python3.12 \
        python3.11 python; do
        try_python "$name" && return
    done
    command -v uv >/dev/null || return
    echo "Asking uv for Python 3.13, which it downloads if necessary" >&2
    try_python "$(uv run --no-project --python 3.13 python -c 'import sys; print(sys.executable)')"
}

if ! find_python; then
    echo "outcrop: Python 3.11 or newer is needed${PYTHON:+, and PYTHON=$PYTHON is not one}." \
        "Install it or uv, or name it: PYTHON=/path/to/python $0" >&2
    exit 1
fi
