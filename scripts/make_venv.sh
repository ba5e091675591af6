#!/bin/sh
# Creates .venv with the pinned versions and this checkout. In an existing .venv, no other package is removed.
set -eu

if [ -x .venv/bin/python ]; then
    if ! PYTHON=.venv/bin/python sh scripts/find_python.sh >/dev/null 2>&1; then
        echo ".venv is not Python 3.10. Delete it and run the same command again." >&2
        exit 1
    fi
else
    python=$(sh scripts/find_python.sh)
    "$python" -m venv .venv || { rm -f .venv/bin/python; exit 1; }
fi

# uv installs the requirements much faster than pip, which takes minutes.
PATH="$PWD/.venv/bin:$PATH"
uv --version >/dev/null 2>&1 || .venv/bin/python -m pip install --quiet uv
# Without bytecode, importing Rasa takes 25 s, and every time where PYTHONDONTWRITEBYTECODE is set.
uv pip install --compile-bytecode --python .venv/bin/python --requirement requirements.txt --editable .
