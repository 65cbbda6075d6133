# Sourced by scripts/run and scripts/test: system packages, then Outcrop in .venv.
# Everything that it prints goes to stderr, so that `scripts/run bench --json` stays clean.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# Install these Debian packages if we may; otherwise print the line that would.
need_packages() {
    command -v dpkg-query >/dev/null || return 0
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f='${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID == 0)); then
        apt-get update -qq &&
            DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
    else
        echo "Some system packages are missing. Run: sudo apt-get install ${missing[*]}"
    fi
} >&2

find_python() {
    local python
    for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "Outcrop needs Python 3.11 or newer. Install it, or name it: PYTHON=/path/to/python $0" >&2
    return 1
}

# Install with these extras, unless that was done since pyproject.toml last changed.
install_outcrop() {
    local stamp=$venv/installed-$1.toml python
    cmp -s "$root/pyproject.toml" "$stamp" && return
    if [[ ! -x $venv/bin/python ]]; then
        python=$(find_python)
        "$python" -m venv --without-pip "$venv"
    fi
    echo "Installing Outcrop into $venv"
    if [[ ! -x $venv/bin/pip ]] && ! "$venv/bin/python" -m ensurepip --default-pip >/dev/null; then
        echo "This Python cannot install pip. On Debian, run: sudo apt-get install python3-venv"
        return 1
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "${root}[$1]"
    cp "$root/pyproject.toml" "$stamp"
} >&2

gl_packages=(libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri)
extras=geo,video
