# Sourced by the other scripts. `environment EXTRA` goes to the checkout, installs the project with that
# extra into .venv unless it is there already, and puts .venv first on PATH.
environment() {
    cd "$(dirname "${BASH_SOURCE[0]}")/.."
    local python=${PYTHON:-python3} stamp=".venv/installed-$1"
    if ! cmp -s setup.cfg "$stamp"; then
        if ! "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))'; then
            echo "labelsift needs Python 3.11 to 3.14: name one in PYTHON" >&2
            exit 1
        fi
        echo "installing labelsift[$1] into .venv" >&2
        [ -x .venv/bin/python ] || "$python" -m venv .venv
        .venv/bin/python -m pip install --quiet --no-compile --editable ".[$1]"
        cp setup.cfg "$stamp"
    fi
    export PATH="$PWD/.venv/bin:$PATH"
    # Compiling only what gets imported saves most of the installation's time.
    unset PYTHONDONTWRITEBYTECODE
}
