# shellcheck shell=bash
# Sourced by the scripts beside it: makes virtual environments and keeps them current.
# Each step leaves a stamp only when it has finished, so the next run resumes an interrupted one.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv

# shellcheck source=packaging/system.sh
source "$root/packaging/system.sh"

# once STAMP INPUTS COMMAND...
# Runs the command, with its output on stderr, unless it has succeeded with these inputs.
once() {
    local stamp=$1 inputs=$2
    shift 2
    if [[ -f $stamp && $(<"$stamp") == "$inputs" ]]; then
        return 0
    fi
    rm -f "$stamp"
    "$@" >&2 && printf '%s\n' "$inputs" >"$stamp"
}

find_supported_python() {
    local python
    for python in python3 python3.{15..11} python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return 0
        fi
    done
    say "Python 3.11 or newer is needed, and none is on PATH. Install one and run this again."
    return 1
}

create_venv() {
    local python
    python=$(find_supported_python) || return
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        install_packages "python3.$("$python" -c 'import sys; print(sys.version_info[1])')-venv" ||
            return
    fi
    say "Creating $1"
    "$python" -m venv --clear "$1"
}

# ensure_venv FOLDER
# Starts afresh if the folder has moved or its interpreter is gone, as either breaks it.
ensure_venv() {
    [[ -x $1/bin/python ]] || rm -f "$1/.created"
    once "$1/.created" "$1" create_venv "$1"
}

# pip_install VENV WHAT ARGUMENT...
pip_install() {
    say "Installing $2"
    "$1/bin/python" -m pip install --quiet --disable-pip-version-check --no-input "${@:3}" </dev/null
}

# ensure_project LOCK_FILE
# Leaves the locked packages in .venv, and the project as an editable install.
ensure_project() {
    local lock=$1 name=${1##*/}
    ensure_venv "$venv" &&
        once "$venv/.$name" "$(cksum <"$lock")" \
            pip_install "$venv" "the packages in $name" --require-hashes -r "$lock" &&
        once "$venv/.project" "$(cksum <"$root/pyproject.toml")" \
            pip_install "$venv" "GPU Deck" --no-deps --editable "$root"
}
